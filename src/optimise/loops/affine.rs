//! Runs a loop symbolically, with each bit an exclusive or of input bits. Checksums, shift registers and bit
//! reversals are such functions, even where they branch: `if (b) x ^= k` is `x ^ b * k`.

use rustc_hash::FxHashMap;
use takt_semantics::operators::{Binary, Comparison, Width, bits};
use takt_semantics::rtl::{BlockId, Condition, Edge, Expression, Function, Operand, Operation, Terminator, Value};

use super::Loops;
use crate::analysis::LoopId;

/// How many blocks may be run in all.
const MAX_STEPS: u32 = 400;
/// The bit of a [`Bit`] that stands for the constant 1. The others stand for input bits.
pub const ONE: Bit = 1 << 127;
const MAX_INPUT_BYTES: usize = 15;

/// The exclusive or of the terms that are set.
pub type Bit = u128;
/// The lowest bit is first.
pub type Bits = Vec<Bit>;
pub type State = FxHashMap<Value, Bits>;

pub struct Outcome {
    /// Input byte `n` is this byte of this value, and is the terms from `8 * n` on.
    pub inputs: Vec<(Value, Width)>,
    /// As the loop is left. A value that depends on the path in any other way is absent.
    pub state: State,
    pub trips: u32,
}

/// `None` unless the loop only computes, is left only at its latch, and has a constant count.
pub fn run(function: &Function, loops: &Loops, id: LoopId) -> Option<Outcome> {
    let mut machine = Machine { function, loops, id, inputs: Vec::new(), steps: 0 };
    let mut state = State::default();
    let mut edge = function.blocks[loops.preheader(id)].terminator.edges()[0];
    for trips in 1.. {
        state = machine.follow(edge, state)?;
        let Terminator::Branch { condition, then, otherwise } = &function.blocks[loops.latch(id)].terminator else {
            return None;
        };
        edge = match machine.test(*condition, &state)? {
            ONE => then,
            0 => otherwise,
            _ => return None,
        };
        if edge.target != loops.header(id) {
            return Some(Outcome { inputs: machine.inputs, state, trips });
        }
    }
    None
}

struct Machine<'a> {
    function: &'a Function,
    loops: &'a Loops,
    id: LoopId,
    inputs: Vec<(Value, Width)>,
    steps: u32,
}

impl Machine<'_> {
    /// Runs from the edge to the end of the latch's instructions.
    fn follow(&mut self, edge: &Edge, mut state: State) -> Option<State> {
        self.steps += 1;
        if self.steps > MAX_STEPS || !self.loops.flow.is_in_loop(edge.target, self.id) {
            return None;
        }
        let arguments: Vec<Bits> =
            edge.arguments.iter().map(|&argument| self.read(argument, &state)).collect::<Option<_>>()?;
        state.extend(self.function.blocks[edge.target].parameters.iter().copied().zip(arguments));
        self.block(edge.target, state)
    }

    fn block(&mut self, id: BlockId, mut state: State) -> Option<State> {
        let block = &self.function.blocks[id];
        for instruction in &block.instructions {
            match instruction.operation {
                Operation::Mark(_) => {}
                Operation::Compute { result, expression } => {
                    let value = self.evaluate(expression, self.function.widths[result], &state)?;
                    state.insert(result, value);
                }
                _ => return None,
            }
        }
        match &block.terminator {
            _ if id == self.loops.latch(self.id) => Some(state),
            Terminator::Goto(edge) => self.follow(edge, state),
            Terminator::Branch { condition, then, otherwise } => match self.test(*condition, &state)? {
                ONE => self.follow(then, state),
                0 => self.follow(otherwise, state),
                bit => Some(choose(bit, self.follow(then, state.clone())?, self.follow(otherwise, state)?)),
            },
            Terminator::Switch { .. } | Terminator::Return(_) | Terminator::Exit(_) => None,
        }
    }

    fn read(&mut self, operand: Operand, state: &State) -> Option<Bits> {
        match operand {
            Operand::Constant(number, width) => Some(constant(number, width)),
            Operand::Value(value) if !self.loops.is_invariant(operand, self.id) => state.get(&value).cloned(),
            Operand::Value(value) => {
                let width = self.function.widths[value];
                let first = self.inputs.iter().position(|&(input, _)| input == value).unwrap_or_else(|| {
                    self.inputs.extend((0..width).map(|byte| (value, byte)));
                    self.inputs.len() - usize::from(width)
                });
                (self.inputs.len() <= MAX_INPUT_BYTES)
                    .then(|| (0..bits(width)).map(|bit| 1 << (8 * first as u32 + bit)).collect())
            }
            Operand::Address { .. } | Operand::Undefined(_) => None,
        }
    }

    fn evaluate(&mut self, expression: Expression, width: Width, state: &State) -> Option<Bits> {
        let (mut low, fill) = match expression {
            Expression::Resize(operand) => (self.read(operand, state)?, 0),
            Expression::SignExtend(operand) => {
                let low = self.read(operand, state)?;
                let sign = low[low.len() - 1];
                (low, sign)
            }
            Expression::Binary(operator, left, right) => {
                (binary(operator, &self.read(left, state)?, &self.read(right, state)?)?, 0)
            }
            Expression::Test(condition) => (vec![self.test(condition, state)?], 0),
            Expression::Offset(..) | Expression::Select(..) => return None,
        };
        low.resize(bits(width) as usize, fill);
        Some(low)
    }

    /// The bit that is 1 if the condition holds.
    fn test(&mut self, Condition { comparison, left, right }: Condition, state: &State) -> Option<Bit> {
        let (left, right) = (self.read(left, state)?, self.read(right, state)?);
        if let (Some(one), Some(other)) = (number(&left), number(&right)) {
            return Some(if comparison.holds(one, other, (left.len() / 8) as Width) { ONE } else { 0 });
        }
        match comparison {
            Comparison::LessSigned | Comparison::AtLeastSigned if number(&right) == Some(0) => {
                Some(left[left.len() - 1] ^ if comparison == Comparison::LessSigned { 0 } else { ONE })
            }
            Comparison::Equal | Comparison::NotEqual => {
                let differences: Bits = left.iter().zip(right).map(|(left, right)| left ^ right).collect();
                Some(sole_bit(&differences)? ^ if comparison == Comparison::NotEqual { 0 } else { ONE })
            }
            _ => None,
        }
    }
}

/// The bit that all bits are, but for those that are 0.
fn sole_bit(value: &[Bit]) -> Option<Bit> {
    let first = value.iter().copied().find(|&bit| bit != 0).unwrap_or(0);
    value.iter().all(|&bit| bit == 0 || bit == first).then_some(first)
}

fn constant(number: u64, width: Width) -> Bits {
    (0..bits(width)).map(|index| if number >> index & 1 == 1 { ONE } else { 0 }).collect()
}

fn number(value: &[Bit]) -> Option<u64> {
    value.iter().rev().try_fold(0, |high, &bit| (bit & !ONE == 0).then_some(high << 1 | u64::from(bit == ONE)))
}

/// Keeps the values that differ between the two states by a constant.
fn choose(bit: Bit, then: State, mut otherwise: State) -> State {
    let mix = |(&then, otherwise): (&Bit, &Bit)| match then ^ otherwise {
        0 => Some(then),
        ONE => Some(otherwise ^ bit),
        _ => None,
    };
    let mixed = |(value, then): (Value, Bits)| {
        Some((value, then.iter().zip(&otherwise.remove(&value)?).map(mix).collect::<Option<Bits>>()?))
    };
    then.into_iter().filter_map(mixed).collect()
}

fn binary(operator: Binary, left: &[Bit], right: &[Bit]) -> Option<Bits> {
    let (length, width) = (left.len(), (left.len() / 8) as Width);
    if let (Some(left), Some(right)) = (number(left), number(right)) {
        return Some(constant(operator.apply(left, right, width)?, width));
    }
    let bitwise = |combine: fn(Bit, Bit) -> Option<Bit>| {
        left.iter().zip(right).map(|(&left, &right)| combine(left, right)).collect()
    };
    let count = || number(right).map(|count| count as usize).filter(|&count| count < length);
    let moved = |source: &dyn Fn(usize) -> Option<usize>| {
        Some((0..length).map(|index| source(index).and_then(|from| left.get(from)).map_or(0, |&bit| bit)).collect())
    };
    match operator {
        Binary::Xor => bitwise(|left, right| Some(left ^ right)),
        Binary::And => bitwise(and),
        Binary::Or => bitwise(|left, right| Some(left ^ right ^ and(left, right)?)),
        Binary::Add => bitwise(|left, right| (left == 0 || right == 0).then_some(left ^ right)),
        // A flag that is negated or multiplied is a mask.
        Binary::Subtract if number(left) == Some(0) && number(&right[1..]) == Some(0) => Some(vec![right[0]; length]),
        Binary::Multiply if number(&left[1..]) == Some(0) => right.iter().map(|&bit| and(left[0], bit)).collect(),
        Binary::ShiftLeft => count().and_then(|count| moved(&|index| index.checked_sub(count))),
        Binary::ShiftRightUnsigned => count().and_then(|count| moved(&|index| Some(index + count))),
        Binary::ShiftRightSigned => count().and_then(|count| moved(&|index| Some((index + count).min(length - 1)))),
        Binary::RotateLeft => count().and_then(|count| moved(&|index| Some((index + length - count) % length))),
        _ => None,
    }
}

fn and(left: Bit, right: Bit) -> Option<Bit> {
    match (left, right) {
        (0, _) | (_, 0) => Some(0),
        (ONE, other) | (other, ONE) => Some(other),
        _ => (left == right).then_some(left),
    }
}
