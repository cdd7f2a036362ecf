//! The well-formedness rules of RTL. The interpreter and the back end rely on all of them.

use cranelift_entity::{EntityRef, SecondaryMap};
use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::SmallVec;

use super::{
    Base, Block, BlockId, Condition, Dominance, Edge, Expression, Function, Memory, Operand, Operation, Program,
    Terminator, Value,
};
use crate::chip::Chip;
use crate::data::Space;
use crate::marks::{Label, Mark, Marks, Paths};
use crate::objects::{check_arms, check_globals, check_space, require};
use crate::operators::{Binary, Width, bits, mask};
use crate::table::BLOCKS_WORTH_SHARING;
use crate::trace::Malformed;

type Checked<T = ()> = Result<T, String>;

pub fn program(program: &Program, chip: &Chip) -> Result<(), Malformed> {
    let entry = program.functions.get(program.entry);
    require(program.family == chip.family, "the program is for another family")
        .and(require(entry.is_some(), "the entry function does not exist"))
        .map_err(|reason| Malformed { function: String::new(), reason })?;
    check_globals(program.family, &program.globals, program.entry, |id| program.functions.contains(id))?;
    let blame = |function: &Function, reason: String| Malformed { function: function.name.clone(), reason };
    // Calls look at their callees' signatures, so those come first.
    for function in program.functions.values() {
        check_outline(function).map_err(|reason| blame(function, reason))?;
    }
    let blocks: usize = program.functions.values().map(|function| function.blocks.bound()).sum();
    program.functions.check_each(blocks >= BLOCKS_WORTH_SHARING, |id, function| {
        let checker = Checker { program, function, is_entry: id == program.entry };
        checker.function().map_err(|reason| blame(function, reason))
    })
}

fn check_outline(function: &Function) -> Checked {
    require(function.blocks.contains(function.entry), "the entry block does not exist")?;
    require(function.results.iter().all(|&width| is_width(width)), "a result has no valid width")?;
    function.blocks.values().flat_map(definitions).try_for_each(|(value, _)| match function.widths.get(value) {
        Some(&width) if is_width(width) => Ok(()),
        _ => Err(format!("{value} has no valid width")),
    })
}

fn is_width(width: Width) -> bool {
    (1..=8).contains(&width)
}

/// The values that a block defines, each with the index of the first instruction that may use it.
fn definitions(block: &Block) -> impl Iterator<Item = (Value, usize)> {
    let results =
        block.instructions.iter().enumerate().flat_map(|(index, instruction)| {
            instruction.operation.results().iter().map(move |&value| (value, index + 1))
        });
    block.parameters.iter().map(|&value| (value, 0)).chain(results)
}

struct Checker<'a> {
    program: &'a Program,
    function: &'a Function,
    is_entry: bool,
}

impl Checker<'_> {
    fn function(&self) -> Checked {
        require(!self.is_entry || self.function.parameters().is_empty(), "the entry function has parameters")?;
        for (id, block) in self.function.blocks.iter() {
            for instruction in &block.instructions {
                let operation = &instruction.operation;
                self.operation(operation).map_err(|reason| format!("{id}: `{operation}`: {reason}"))?;
            }
            self.terminator(&block.terminator).map_err(|reason| format!("{id}: `{}`: {reason}", block.terminator))?;
        }
        self.single_assignment()
    }

    /// Each value is defined once, and where it dominates its uses. Nothing is asked of uses that cannot be reached.
    fn single_assignment(&self) -> Checked {
        let blocks = &self.function.blocks;
        let mut defined: SecondaryMap<Value, Option<(BlockId, usize)>> = SecondaryMap::new();
        defined.resize(self.function.widths.len());
        let mut successors: Vec<SmallVec<[usize; 2]>> = vec![SmallVec::new(); blocks.bound()];
        for (id, block) in blocks.iter() {
            block.terminator.edges().iter().for_each(|edge| successors[id.index()].push(edge.target.index()));
            for (value, from) in definitions(block) {
                if defined[value].replace((id, from)).is_some() {
                    return Err(format!("{id}: {value} is defined twice"));
                }
            }
        }
        let dominance = Dominance::new(&successors, self.function.entry.index());
        for (id, block) in blocks.iter().filter(|(id, _)| dominance.is_reachable(id.index())) {
            let check = |operand: &Operand, index: usize| match operand.as_value().map(|value| defined[value]) {
                None => Ok(()),
                Some(None) => Err(format!("{id}: {operand} is never defined")),
                Some(Some((home, from))) if home == id && from <= index => Ok(()),
                Some(Some((home, _))) if home != id && dominance.dominates(home.index(), id.index()) => Ok(()),
                Some(Some((home, _))) => {
                    Err(format!("{id}: the definition of {operand} in {home} does not dominate its use"))
                }
            };
            for (index, instruction) in block.instructions.iter().enumerate() {
                instruction.operation.operands().into_iter().try_for_each(|operand| check(operand, index))?;
            }
            let arguments = block.terminator.edges().into_iter().flat_map(|edge| &edge.arguments);
            (block.terminator.operands().into_iter().chain(arguments))
                .try_for_each(|operand| check(operand, block.instructions.len()))?;
        }
        Ok(())
    }

    fn operation(&self, operation: &Operation) -> Checked {
        let (family, widths) = (self.program.family, &self.function.widths);
        match *operation {
            Operation::Compute { result, expression } => self.expression(expression, widths[result]),
            Operation::Load { source, .. } => self.memory(source),
            Operation::Store { target, value, .. } => self.memory(target).and(self.width(value).map(drop)),
            Operation::Update { target, operator, value } => {
                require(
                    matches!(operator, Binary::And | Binary::Or | Binary::Xor | Binary::Add),
                    "no instruction applies the operator in place",
                )?;
                self.memory(target).and(self.expect(value, 1))
            }
            Operation::Copy { target, source, .. } => self.memory(target).and(self.memory(source)),
            Operation::Fill { target, value, .. } => self.memory(target).and(self.expect(value, 1)),
            Operation::Call { ref results, callee, ref arguments } => {
                self.expect(callee, 2)?;
                let Some(id) = callee.as_function() else {
                    return arguments.iter().try_for_each(|&argument| self.width(argument).map(drop));
                };
                let callee = &self.program.functions[id];
                self.expect_all(arguments, callee.parameters().iter().map(|&value| callee.widths[value]))?;
                let received = results.iter().map(|&value| widths[value]);
                require(received.eq(callee.results.iter().copied()), "the results do not match the callee's")
            }
            Operation::Mark(mark) => self.mark(mark),
            Operation::Allocate { result, size } => {
                self.expect(size, 2).and(self.expect(result.into(), family.pointer_bytes(family.default_space())))
            }
            Operation::Intrinsic(_) => Ok(()),
            Operation::SaveStack { result } => self.expect(result.into(), 2),
            Operation::RestoreStack { saved } => self.expect(saved, 2),
        }
    }

    fn expression(&self, expression: Expression, width: Width) -> Checked {
        match expression {
            Expression::Resize(operand) => self.width(operand).map(drop),
            Expression::SignExtend(operand) => require(self.width(operand)? < width, "the result is not wider"),
            Expression::Binary(operator, left, right) if operator.is_shift() => {
                let is_small = right.as_constant().is_some_and(|count| count < bits(width).into());
                require(operator != Binary::RotateLeft || is_small, "the count is not a constant below the width")?;
                self.expect(left, width).and(self.width(right).map(drop))
            }
            Expression::Binary(_, left, right) => self.expect(left, width).and(self.expect(right, width)),
            Expression::Offset(pointer, distance) => {
                require(width <= self.widest_pointer(), "the result is wider than a pointer")?;
                self.expect(pointer, width).and(self.expect(distance, width.min(2)))
            }
            Expression::Test(condition) => {
                self.condition(condition).and(require(width == 1, "the result is not a byte"))
            }
            Expression::Select(condition, then, otherwise) => {
                self.condition(condition).and(self.expect(then, width)).and(self.expect(otherwise, width))
            }
        }
    }

    fn terminator(&self, terminator: &Terminator) -> Checked {
        let edges = terminator.edges();
        edges.iter().try_for_each(|edge| self.edge(edge))?;
        match terminator {
            Terminator::Goto(_) => Ok(()),
            Terminator::Branch { condition, .. } => {
                self.condition(*condition).and(check_distinct(&self.program.marks, &edges))
            }
            Terminator::Switch { value, arms } => {
                check_arms(arms.iter().map(|arm| arm.first), self.width(*value)?)?;
                check_distinct(&self.program.marks, &edges)
            }
            Terminator::Return(values) => {
                require(!self.is_entry, "the entry function returns")?;
                self.expect_all(values, self.function.results.iter().copied())
            }
            Terminator::Exit(value) => self.expect(*value, 2),
        }
    }

    fn edge(&self, edge: &Edge) -> Checked {
        let target = self.function.blocks.get(edge.target).ok_or("the target does not exist")?;
        require(edge.target != self.function.entry, "an edge leads to the entry block")?;
        edge.marks.iter().try_for_each(|&mark| self.mark(mark))?;
        self.expect_all(&edge.arguments, target.parameters.iter().map(|&value| self.function.widths[value]))
    }

    fn mark(&self, mark: Mark) -> Checked {
        let exists = match mark {
            Mark::Label(label) => self.program.marks.labels.is_valid(label),
            Mark::Ghost(ghost) => self.program.marks.ghosts.get(ghost).is_some_and(|paths| !paths.states.is_empty()),
        };
        require(exists, "the mark does not exist")
    }

    fn condition(&self, condition: Condition) -> Checked {
        self.expect(condition.right, self.width(condition.left)?)
    }

    fn memory(&self, memory: Memory) -> Checked {
        check_space(self.program.family, memory.space)?;
        let is_computed = memory.pointer.as_value().is_some();
        require(
            !matches!(memory.space, Space::Special | Space::Bit) || !is_computed,
            "a register or bit is reached through a variable",
        )?;
        self.expect(memory.pointer, self.program.family.pointer_bytes(memory.space))
    }

    fn expect_all(&self, operands: &[Operand], widths: impl ExactSizeIterator<Item = Width>) -> Checked {
        if operands.len() != widths.len() {
            return Err(format!("{} values are passed where {} are expected", operands.len(), widths.len()));
        }
        operands.iter().zip(widths).try_for_each(|(&operand, width)| self.expect(operand, width))
    }

    #[inline]
    fn expect(&self, operand: Operand, expected: Width) -> Checked {
        match self.width(operand)? {
            width if width == expected => Ok(()),
            width => Err(format!("{operand} has {width} bytes where {expected} are expected")),
        }
    }

    /// The width of an operand that is itself well formed.
    #[inline]
    fn width(&self, operand: Operand) -> Checked<Width> {
        let is_valid = match operand {
            Operand::Value(value) => self.function.widths.get(value).is_some_and(|&width| is_width(width)),
            Operand::Constant(bits, width) => is_width(width) && bits <= mask(width),
            Operand::Address { base, width, .. } => {
                let exists = match base {
                    Base::Global(id) => self.program.globals.contains(id),
                    Base::Function(id) => self.program.functions.contains(id) && id != self.program.entry,
                    Base::Slot(id) => self.function.slots.contains(id),
                };
                if !exists {
                    return Err(format!("{base} does not exist, or may not be referred to"));
                }
                let is_far = matches!(base, Base::Global(id) if self.program.globals[id].space == Space::Far);
                (1..=if is_far { 3 } else { self.widest_pointer() }).contains(&width)
            }
            Operand::Undefined(width) => is_width(width),
        };
        if is_valid { Ok(self.function.width(operand)) } else { Err(format!("{operand} does not fit a valid width")) }
    }

    fn widest_pointer(&self) -> Width {
        self.program.family.pointer_bytes(self.program.family.default_space())
    }
}

/// The labels that follow a choice tell which edge it took: no path of one edge's first mark starts another's.
fn check_distinct(marks: &Marks, edges: &[&Edge]) -> Checked {
    if let [one, other] = edges
        && let (Some(Mark::Label(one)), Some(Mark::Label(other))) = (one.marks.first(), other.marks.first())
        && one != other
    {
        return Ok(());
    }
    let mut starting_with: FxHashMap<Label, SmallVec<[Mark; 2]>> = FxHashMap::default();
    for edge in edges {
        let &mark = edge.marks.first().ok_or("an edge has no mark")?;
        let firsts: SmallVec<[Label; 2]> = match mark {
            Mark::Label(label) => SmallVec::from_slice(&[label]),
            Mark::Ghost(ghost) => marks.ghosts[ghost].states[0].keys().copied().collect(),
        };
        for label in firsts {
            let rivals = starting_with.entry(label).or_default();
            let clashes = |&&rival: &&Mark| match (mark, rival) {
                (Mark::Ghost(one), Mark::Ghost(other)) => overlap(&marks.ghosts[one], &marks.ghosts[other]),
                (Mark::Label(_), _) | (_, Mark::Label(_)) => true,
            };
            if let Some(rival) = rivals.iter().find(clashes) {
                return Err(format!("the edges that start with {rival} and {mark} cannot be told apart"));
            }
            rivals.push(mark);
        }
    }
    Ok(())
}

/// Whether a path of one ghost is a prefix of a path of the other.
fn overlap(one: &Paths, other: &Paths) -> bool {
    let mut seen: FxHashSet<(usize, usize)> = FxHashSet::default();
    let mut pending = vec![(0, 0)];
    while let Some((left, right)) = pending.pop() {
        let (left, right) = (&one.states[left], &other.states[right]);
        if left.is_empty() || right.is_empty() {
            return true;
        }
        let shared = left.iter().filter_map(|(label, &next)| Some((next, *right.get(label)?)));
        pending.extend(shared.filter(|&pair| seen.insert(pair)));
    }
    false
}
