//! The values and objects that can decide a branch. The analysis computes nothing else.

use cranelift_entity::SecondaryMap;
use takt_semantics::data::FunctionId;
use takt_semantics::rtl::{Function, Operand, Operation, Program, Terminator, Value};

use crate::analysis::{Aliases, CallGraph, Objects, accesses};

pub struct Slice {
    pub values: SecondaryMap<FunctionId, SecondaryMap<Value, bool>>,
    /// Whether any caller needs a function's results.
    pub results: SecondaryMap<FunctionId, bool>,
    pub objects: Objects,
    is_changed: bool,
}

impl Slice {
    /// It has `objects` in any case.
    pub fn of(program: &Program, calls: &CallGraph, aliases: &Aliases, objects: Objects) -> Self {
        let (values, results) = Default::default();
        let mut slice = Self { values, results, objects, is_changed: true };
        while std::mem::take(&mut slice.is_changed) {
            let objects = slice.objects.clone();
            for id in calls.bottom_up() {
                let mut is_changed = std::mem::replace(&mut slice.is_changed, true);
                while std::mem::take(&mut slice.is_changed) {
                    slice.sweep(program, calls, aliases, id);
                    is_changed |= slice.is_changed;
                }
                slice.is_changed = is_changed;
            }
            slice.is_changed |= objects != slice.objects;
        }
        slice
    }

    /// Whether an operation has to be run.
    pub fn needs(&self, aliases: &Aliases, id: FunctionId, function: &Function, operation: &Operation) -> bool {
        match operation {
            Operation::Compute { result, .. } | Operation::Load { result, .. } => self.values[id][*result],
            _ => {
                let mut written = accesses(function, operation).into_iter().filter(|access| access.writes).peekable();
                // A constant address is the hardware's.
                written.peek().is_none()
                    || written.any(|access| {
                        access.memory.pointer.as_constant().is_none()
                            && aliases.targets(id, access.memory.pointer).overlaps(&self.objects)
                    })
            }
        }
    }

    fn sweep(&mut self, program: &Program, calls: &CallGraph, aliases: &Aliases, id: FunctionId) {
        let function = &program.functions[id];
        for block in function.blocks.values().collect::<Vec<_>>().into_iter().rev() {
            let decides = match block.terminator {
                Terminator::Return(_) => self.results[id],
                Terminator::Exit(_) => false,
                Terminator::Goto(_) | Terminator::Branch { .. } | Terminator::Switch { .. } => true,
            };
            block.terminator.operands().into_iter().filter(|_| decides).for_each(|&operand| self.add(id, operand));
            for edge in block.terminator.edges() {
                for (&parameter, &argument) in function.blocks[edge.target].parameters.iter().zip(&edge.arguments) {
                    if self.values[id][parameter] {
                        self.add(id, argument);
                    }
                }
            }
            for operation in block.instructions.iter().rev().map(|instruction| &instruction.operation) {
                if let Operation::Call { results, callee, arguments } = operation {
                    self.add(id, *callee);
                    let direct = callee.as_function();
                    for &target in if direct.is_some() { direct.as_slice() } else { &calls.address_taken } {
                        self.add_call(id, results, arguments, target, &program.functions[target]);
                    }
                } else if self.needs(aliases, id, function, operation) {
                    operation.each_operand(|&operand| self.add(id, operand));
                    for access in
                        accesses(function, operation).iter().filter(|access| !access.writes && !access.volatile)
                    {
                        self.objects.add(aliases.targets(id, access.memory.pointer));
                    }
                }
            }
        }
    }

    fn add_call(
        &mut self,
        id: FunctionId,
        results: &[Value],
        arguments: &[Operand],
        target: FunctionId,
        callee: &Function,
    ) {
        if results.iter().any(|&result| self.values[id][result]) {
            self.is_changed |= !std::mem::replace(&mut self.results[target], true);
        }
        for (&parameter, &argument) in callee.parameters().iter().zip(arguments) {
            if self.values[target][parameter] {
                self.add(id, argument);
            }
        }
    }

    fn add(&mut self, id: FunctionId, operand: Operand) {
        if let Some(value) = operand.as_value() {
            self.is_changed |= !std::mem::replace(&mut self.values[id][value], true);
        }
    }
}
