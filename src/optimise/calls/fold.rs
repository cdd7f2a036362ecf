//! Runs, at build time, a call whose arguments are constants and which touches nothing but read-only data.
//! The call is replaced by its results and by the very marks that it passed.

use rustc_hash::FxHashMap;
use takt_semantics::data::{FunctionId, Globals};
use takt_semantics::marks::Mark;
use takt_semantics::rtl::{Memory, Operand, Operation, Program, Terminator, Value};

use super::is_portable_constant;
use crate::analysis::Flow;
use crate::optimise::context::{Context, Functions};
use crate::optimise::edit::rewrite_block;
use crate::optimise::simplify::{self, constants};
use crate::options::Options;

/// How many instructions and jumps one call may take.
const MAX_STEPS: usize = 2000;
const MAX_DEPTH: usize = 16;

pub fn run(program: &mut Program, options: &Options) {
    let (functions, mut context) = Context::split(program, options);
    for id in functions.ids().collect::<Vec<_>>() {
        let Some(mut function) = functions.remove(id) else { continue };
        let mut changed = false;
        // The results of one call are often the arguments of the next.
        let mut known: FxHashMap<Value, Operand> = FxHashMap::default();
        for block in Flow::of(&function).order {
            changed |= rewrite_block(&mut function, block, |emitter, operation| {
                let Operation::Call { results, callee, arguments } = operation else { return false };
                let mut run = Run { functions, globals: context.globals, marks: Vec::new(), steps: 0 };
                let Some(values) = run.call(*callee, resolve_all(&known, arguments), 0) else { return false };
                if context.marks.any_waits(&run.marks) {
                    return false;
                }
                // A ghost of one path says the same in one event.
                let ghost = (run.marks.len() > 1).then(|| context.marks.ghost_of_paths([&run.marks[..]])).flatten();
                ghost
                    .map_or(run.marks, |ghost| vec![ghost])
                    .into_iter()
                    .for_each(|mark| emitter.push(Operation::Mark(mark)));
                for (&result, value) in results.iter().zip(values) {
                    emitter.copy(result, value);
                    known.insert(result, value);
                }
                true
            });
        }
        if changed {
            simplify::function(&mut function, &mut context);
        }
        functions.insert(id, function);
    }
}

struct Run<'a> {
    functions: &'a Functions,
    globals: &'a Globals,
    marks: Vec<Mark>,
    steps: usize,
}

type Values = FxHashMap<Value, Operand>;

fn resolve(values: &Values, operand: Operand) -> Operand {
    operand.as_value().and_then(|value| values.get(&value).copied()).unwrap_or(operand)
}

fn resolve_all(values: &Values, operands: &[Operand]) -> Vec<Operand> {
    operands.iter().map(|&operand| resolve(values, operand)).collect()
}

impl Run<'_> {
    /// `None` if the call has an effect, depends on what is not known, or takes too long.
    fn call(&mut self, callee: Operand, arguments: Vec<Operand>, depth: usize) -> Option<Vec<Operand>> {
        let id: FunctionId = callee.as_function()?;
        let function = self.functions.get(id).filter(|_| depth < MAX_DEPTH)?;
        let widths = function.parameters().iter().map(|&parameter| function.widths[parameter]);
        if !arguments.iter().all(|&argument| is_portable_constant(argument))
            || !widths.eq(arguments.iter().map(|&argument| function.width(argument)))
        {
            return None;
        }
        let mut values: Values = function.parameters().iter().copied().zip(arguments).collect();
        let mut block = &function.blocks[function.entry];
        while self.steps < MAX_STEPS {
            self.steps += block.instructions.len() + 1;
            for instruction in &block.instructions {
                let results = match instruction.operation {
                    Operation::Compute { result, mut expression } => {
                        expression.each_operand_mut(|operand| *operand = resolve(&values, *operand));
                        vec![constants::evaluate(expression, function.widths[result], self.globals)?]
                    }
                    Operation::Load { result, source, volatile: false } => {
                        let source = Memory { pointer: resolve(&values, source.pointer), ..source };
                        vec![constants::load(source, function.widths[result], self.globals)?]
                    }
                    Operation::Call { callee, ref arguments, .. } if callee.as_function().is_some() => {
                        self.call(callee, resolve_all(&values, arguments), depth + 1)?
                    }
                    Operation::Mark(mark) => {
                        self.marks.push(mark);
                        continue;
                    }
                    _ => return None,
                };
                values.extend(instruction.operation.results().iter().copied().zip(results));
            }
            let edge = match &block.terminator {
                Terminator::Return(results) => {
                    return Some(resolve_all(&values, results))
                        .filter(|results| results.iter().copied().all(is_portable_constant));
                }
                terminator => constants::taken_edge(terminator, |operand| resolve(&values, operand), self.globals)?,
            };
            self.marks.extend(&edge.marks);
            block = &function.blocks[edge.target];
            let arguments = resolve_all(&values, &edge.arguments);
            values.extend(block.parameters.iter().copied().zip(arguments));
        }
        None
    }
}
