//! Which bits of each value can affect what the function does.
//!
//! The analysis is purely structural: it looks at operators and constant operands, never at what is known of a value.
//! So all undemanded bits may hold garbage at once.

use cranelift_entity::SecondaryMap;
use takt_semantics::data::FunctionId;
use takt_semantics::operators::{Binary, Width, bits, mask};
use takt_semantics::rtl::{Expression, Function, Operand, Operation, Terminator, Value};

/// Effects, calls, terminators and comparisons demand all of their operands. A computation or a plain load with no
/// demanded bit demands nothing.
pub fn demanded_bits(function: &Function) -> SecondaryMap<Value, u64> {
    demanded_bits_given(function, |_| u64::MAX, |_, _| u64::MAX)
}

/// As [`demanded_bits`], given what callers demand of each result, and each function of each parameter.
pub fn demanded_bits_given(
    function: &Function,
    of_result: impl Fn(usize) -> u64,
    of_parameter: impl Fn(FunctionId, usize) -> u64,
) -> SecondaryMap<Value, u64> {
    let mut demand = Demand { function, bits: SecondaryMap::new(), pending: Vec::new() };
    let mut definitions: SecondaryMap<Value, Option<&Operation>> = SecondaryMap::new();
    let mut arguments: Vec<(Value, Value)> = Vec::new();
    demand.bits.resize(function.widths.len());
    definitions.resize(function.widths.len());
    for block in function.blocks.values() {
        for operation in block.instructions.iter().map(|instruction| &instruction.operation) {
            match operation {
                Operation::Compute { result, .. } | Operation::Load { result, volatile: false, .. } => {
                    definitions[*result] = Some(operation);
                }
                Operation::Call { callee, arguments, .. } if let Some(callee) = callee.as_function() => {
                    for (index, &argument) in arguments.iter().enumerate() {
                        demand.add(argument, of_parameter(callee, index));
                    }
                }
                _ => demand.operands(operation),
            }
        }
        let returns = matches!(block.terminator, Terminator::Return(_));
        for (index, &operand) in block.terminator.operands().into_iter().enumerate() {
            demand.add(operand, if returns { of_result(index) } else { u64::MAX });
        }
        for edge in block.terminator.edges() {
            let pairs = function.blocks[edge.target].parameters.iter().zip(&edge.arguments);
            arguments.extend(pairs.filter_map(|(&parameter, argument)| Some((parameter, argument.as_value()?))));
        }
    }
    arguments.sort_unstable();
    while let Some(value) = demand.pending.pop() {
        let wanted = demand.bits[value];
        match definitions[value] {
            Some(Operation::Compute { expression, .. }) => {
                demand.expression(expression, wanted, function.widths[value])
            }
            Some(load) => demand.operands(load),
            None => {
                let first = arguments.partition_point(|&(parameter, _)| parameter < value);
                for &(_, argument) in arguments[first..].iter().take_while(|&&(parameter, _)| parameter == value) {
                    demand.add(argument.into(), wanted);
                }
            }
        }
    }
    demand.bits
}

struct Demand<'a> {
    function: &'a Function,
    bits: SecondaryMap<Value, u64>,
    /// Values whose demand has grown.
    pending: Vec<Value>,
}

impl Demand<'_> {
    fn add(&mut self, operand: Operand, wanted: u64) {
        let Operand::Value(value) = operand else { return };
        let wanted = wanted & mask(self.function.widths[value]);
        if wanted & !self.bits[value] != 0 {
            self.bits[value] |= wanted;
            self.pending.push(value);
        }
    }

    fn operands(&mut self, operation: &Operation) {
        operation.each_operand(|&operand| self.add(operand, u64::MAX));
    }

    fn expression(&mut self, expression: &Expression, wanted: u64, width: Width) {
        match *expression {
            Expression::Resize(operand) => self.add(operand, wanted),
            Expression::SignExtend(operand) => {
                let low = mask(self.function.width(operand));
                self.add(operand, if wanted > low { wanted | sign_bit(low) } else { wanted });
            }
            Expression::Binary(operator, left, right) => {
                self.add(left, operand_demand(operator, right.as_constant(), wanted, width));
                let of_right = if operator.is_shift() {
                    u64::MAX
                } else {
                    operand_demand(operator, left.as_constant(), wanted, width)
                };
                self.add(right, of_right);
            }
            Expression::Offset(pointer, distance) => {
                let address = at_and_below(wanted & 0xFFFF);
                self.add(pointer, wanted | address);
                self.add(distance, address);
            }
            Expression::Test(condition) => {
                self.add(condition.left, u64::MAX);
                self.add(condition.right, u64::MAX);
            }
            Expression::Select(condition, then, otherwise) => {
                self.add(condition.left, u64::MAX);
                self.add(condition.right, u64::MAX);
                self.add(then, wanted);
                self.add(otherwise, wanted);
            }
        }
    }
}

/// The bits of one operand that decide the `wanted` bits of the result. `other` is the other operand, if it is a
/// constant. Not for the count of a shift.
fn operand_demand(operator: Binary, other: Option<u64>, wanted: u64, width: Width) -> u64 {
    let all = mask(width);
    let count = other.filter(|&count| count < bits(width).into());
    match (operator, other, count) {
        (Binary::And, Some(constant), _) => wanted & constant,
        (Binary::Or, Some(constant), _) => wanted & !constant,
        (Binary::And | Binary::Or | Binary::Xor, ..) => wanted,
        (Binary::ShiftLeft, _, Some(count)) => wanted >> count,
        (Binary::ShiftRightUnsigned, _, Some(count)) => wanted << count,
        (Binary::ShiftRightSigned, _, Some(count)) if wanted > all >> count => wanted << count | sign_bit(all),
        (Binary::ShiftRightSigned, _, Some(count)) => wanted << count,
        (Binary::RotateLeft, _, Some(count)) => wanted >> count | wanted.unbounded_shl(bits(width) - count as u32),
        (Binary::Add | Binary::Subtract | Binary::Multiply | Binary::ShiftLeft, ..) => at_and_below(wanted),
        _ => all,
    }
}

/// Carries move up, so a bit of a sum or product depends on all the bits up to it.
fn at_and_below(wanted: u64) -> u64 {
    u64::MAX.unbounded_shr(wanted.leading_zeros())
}

fn sign_bit(all: u64) -> u64 {
    all ^ all >> 1
}
