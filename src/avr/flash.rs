//! Leaves read-only objects in flash, where they need no RAM and no copying, if every pointer to them is known.

use cranelift_entity::{EntityRef, SecondaryMap};
use petgraph::unionfind::UnionFind;
use rustc_hash::FxHashSet;
use takt_semantics::data::{FunctionId, GlobalId, Initial, Space, Symbol};
use takt_semantics::operators::Binary;
use takt_semantics::rtl::{Base, Condition, Expression, Function, Operand, Operation, Program, Terminator};

use crate::analysis::CallGraph;
use crate::options::{Level, Options};
use crate::pass::Refusal;

/// The class of whatever must stay a number, or a pointer into RAM.
const RAM: usize = 0;

pub fn run(program: &mut Program, options: &Options) -> Result<(), Refusal> {
    let in_ram = program.globals.values().filter(|global| global.space == Space::Data && global.owner.is_none());
    let is_tight = in_ram.map(|global| u64::from(global.size)).sum::<u64>() > options.chip.ram.len() as u64 / 2;
    // `lpm` is slower than `ld`, and has neither displacements nor a choice of pointer.
    if options.level == Level::Speed && !is_tight {
        return Ok(());
    }
    let classes = Classes::of(program);
    let mut is_in_flash = vec![false; classes.sets.len()];
    for (id, global) in program.globals.iter_mut() {
        let class = classes.sets.find(Classes::global(id));
        if class != classes.sets.find(RAM) {
            (global.space, is_in_flash[class]) = (Space::Code, true);
        }
    }
    for (id, function) in program.functions.iter_mut() {
        for instruction in function.blocks.values_mut().flat_map(|block| &mut block.instructions) {
            if let Operation::Load { source, .. } | Operation::Copy { source, .. } = &mut instruction.operation
                && is_in_flash[classes.sets.find(classes.node(id, source.pointer))]
            {
                source.space = Space::Code;
            }
        }
    }
    Ok(())
}

/// Objects and values that must be in one space, because pointers to them meet.
struct Classes {
    sets: UnionFind<usize>,
    /// Each function's nodes are its results, then its values.
    first_results: SecondaryMap<FunctionId, usize>,
    first_values: SecondaryMap<FunctionId, usize>,
    /// The nodes that may be null, and those that take part in arithmetic. Where one class has both, a distance may
    /// be a whole address.
    nullable: Vec<usize>,
    measured: Vec<usize>,
}

impl Classes {
    fn of(program: &Program) -> Self {
        let (mut first_results, mut first_values) = (SecondaryMap::new(), SecondaryMap::new());
        let mut count = 1 + program.globals.bound();
        for (id, function) in program.functions.iter() {
            (first_results[id], first_values[id]) = (count, count + function.results.len());
            count = first_values[id] + function.widths.len();
        }
        let mut classes = Self {
            sets: UnionFind::new(count),
            first_results,
            first_values,
            nullable: Vec::new(),
            measured: Vec::new(),
        };
        for (id, global) in program.globals.iter() {
            let can_move = global.read_only && global.space == Space::Data && global.address.is_none();
            match &global.initial {
                Initial::Bytes { .. } if can_move => {}
                _ => _ = classes.sets.union(Self::global(id), RAM),
            }
            let Initial::Bytes { relocations, .. } = &global.initial else { continue };
            for relocation in relocations {
                if let Symbol::Global(target) = relocation.symbol {
                    classes.sets.union(Self::global(target), RAM);
                }
            }
        }
        let calls = CallGraph::of(program);
        for (id, function) in program.functions.iter() {
            classes.function(program, id, function);
            if calls.is_address_taken(id) {
                function.parameters().iter().for_each(|&parameter| classes.join(id, parameter.into(), RAM));
                (classes.first_results[id]..classes.first_values[id])
                    .for_each(|result| _ = classes.sets.union(result, RAM));
            }
        }
        let nullable: FxHashSet<usize> = classes.nullable.iter().map(|&node| classes.sets.find(node)).collect();
        classes.measured.retain(|&node| nullable.contains(&classes.sets.find(node)));
        classes.measured.iter().for_each(|&node| _ = classes.sets.union(node, RAM));
        classes
    }

    fn global(id: GlobalId) -> usize {
        1 + id.index()
    }

    fn node(&self, function: FunctionId, operand: Operand) -> usize {
        match operand {
            Operand::Value(value) => self.first_values[function] + value.index(),
            Operand::Address { base: Base::Global(id), width: 2, .. } => Self::global(id),
            _ => RAM,
        }
    }

    /// Null belongs to every space.
    fn join(&mut self, function: FunctionId, operand: Operand, node: usize) {
        match operand {
            Operand::Constant(0, _) => self.nullable.push(node),
            Operand::Undefined(_) => {}
            Operand::Address { base: Base::Global(id), width, .. } if width != 2 => {
                _ = self.sets.union(Self::global(id), RAM)
            }
            _ => _ = self.sets.union(self.node(function, operand), node),
        }
    }

    fn compare(&mut self, function: FunctionId, condition: Condition) {
        if condition.right.as_constant() != Some(0) {
            self.join(function, condition.left, self.node(function, condition.right));
            self.join(function, condition.right, self.node(function, condition.left));
        }
    }

    fn function(&mut self, program: &Program, id: FunctionId, function: &Function) {
        function.operations().for_each(|operation| self.operation(program, id, operation));
        for terminator in function.blocks.values().map(|block| &block.terminator) {
            for edge in terminator.edges() {
                for (&parameter, &argument) in function.blocks[edge.target].parameters.iter().zip(&edge.arguments) {
                    self.join(id, argument, self.node(id, parameter.into()));
                }
            }
            match terminator {
                Terminator::Branch { condition, .. } => self.compare(id, *condition),
                Terminator::Return(values) => {
                    (self.first_results[id]..).zip(values).for_each(|(result, &value)| self.join(id, value, result));
                }
                _ => terminator.operands().into_iter().for_each(|&operand| self.join(id, operand, RAM)),
            }
        }
    }

    fn operation(&mut self, program: &Program, id: FunctionId, operation: &Operation) {
        match *operation {
            Operation::Compute { result, expression: Expression::Offset(pointer, distance) } => {
                self.join(id, result.into(), self.node(id, pointer));
                self.measured.push(self.node(id, pointer));
                return self.join(id, distance, RAM);
            }
            Operation::Compute { result, expression: Expression::Select(condition, then, otherwise) } => {
                [then, otherwise].into_iter().for_each(|choice| self.join(id, choice, self.node(id, result.into())));
                return self.compare(id, condition);
            }
            Operation::Call { ref results, callee, ref arguments } if let Some(callee) = callee.as_function() => {
                for (&parameter, &argument) in program.functions[callee].parameters().iter().zip(arguments) {
                    self.join(id, argument, self.node(callee, parameter.into()));
                }
                return (self.first_results[callee]..)
                    .zip(results)
                    .for_each(|(node, &result)| self.join(id, result.into(), node));
            }
            Operation::Compute { expression: Expression::Test(condition), .. } => self.compare(id, condition),
            // The difference of two pointers into one object is the same in any space.
            Operation::Compute { expression: Expression::Binary(Binary::Subtract, left, right), .. } => {
                self.join(id, left, self.node(id, right));
                self.join(id, right, self.node(id, left));
                self.measured.push(self.node(id, left));
            }
            Operation::Load { volatile: false, .. } => {}
            Operation::Copy { target, .. } => self.join(id, target.pointer, RAM),
            _ => operation.operands().into_iter().for_each(|&operand| self.join(id, operand, RAM)),
        }
        operation.results().iter().for_each(|&result| self.join(id, result.into(), RAM));
    }
}
