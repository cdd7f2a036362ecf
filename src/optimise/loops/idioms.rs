//! Replaces a loop that only fills or copies a constant number of bytes by one operation, and a ghost.

use takt_semantics::marks::Marks;
use takt_semantics::rtl::{Function, Memory, Operand, Operation, Program};

use super::Loops;
use super::evolution::Evolution;
use crate::analysis::{Definitions, Facts, LoopId, Root};
use crate::optimise::context::{Context, each_function};
use crate::optimise::edit::{append, remove_unreachable};
use crate::options::Options;

/// The count is found by running the loop's test.
const MAX_TRIPS: u32 = 1 << 13;

pub fn run(program: &mut Program, options: &Options) {
    each_function(program, options, |_, function, context| recognise(function, context));
}

/// Returns whether the function is left to be simplified.
pub fn recognise(function: &mut Function, context: &mut Context) -> bool {
    let has_candidate =
        function.blocks.iter().any(|(id, block)| block.terminator.edges().iter().any(|edge| edge.target == id));
    let Some(loops) = has_candidate.then(|| Loops::prepare(function)).flatten() else { return false };
    let definitions = Definitions::of(function);
    let candidates = loops
        .flow
        .loops
        .keys()
        .filter_map(|id| Idiom::of(function, Evolution::of(function, &loops, id, &definitions), context));
    let idioms: Vec<Idiom> = candidates.collect();
    if !idioms.is_empty() {
        let facts = Facts::of(function, &loops.flow);
        idioms.into_iter().for_each(|idiom| _ = idiom.replace(function, &facts, context.marks));
        remove_unreachable(function);
    }
    true
}

struct Idiom<'a> {
    evolution: Evolution<'a>,
    target: Memory,
    source: Source,
    /// The bytes of one iteration.
    size: u32,
    trips: u32,
}

#[derive(Clone, Copy)]
enum Source {
    Byte(Operand),
    Memory(Memory),
}

impl<'a> Idiom<'a> {
    fn of(function: &Function, evolution: Evolution<'a>, context: &Context) -> Option<Self> {
        let Evolution { loops, id, definitions, .. } = evolution;
        let [block] = loops.flow.loops[id].blocks[..] else { return None };
        let operations = function.blocks[block].instructions.iter().map(|instruction| &instruction.operation);
        let effects: Vec<&Operation> = operations
            .filter(|operation| !matches!(operation, Operation::Compute { .. } | Operation::Mark(_)))
            .collect();
        let (target, value, source) = match effects[..] {
            [&Operation::Store { target, value, volatile: false }] => {
                (target, value, Source::Byte(repeated_byte(value, function, loops, id)?))
            }
            [
                &Operation::Load { result, source, volatile: false },
                &Operation::Store { target, value, volatile: false },
            ] if value == result.into() => {
                let is_own = |memory: Memory| match definitions.address(memory) {
                    address if address.global().is_some_and(|id| context.globals[id].address.is_some()) => None,
                    address => matches!(address.root, Root::Object(_)).then_some(address.root),
                };
                let are_apart = is_own(source).zip(is_own(target)).is_some_and(|(source, target)| source != target);
                are_apart.then_some((target, value, Source::Memory(source)))?
            }
            _ => return None,
        };
        let trips = evolution.constant_trips(function, block, MAX_TRIPS, context.globals)?;
        loops.results(function, id).is_empty().then(|| Self {
            evolution,
            target,
            source,
            size: function.width(value).into(),
            trips,
        })
    }

    fn replace(self, function: &mut Function, facts: &Facts, marks: &mut Marks) -> Option<()> {
        let Self { evolution, target, source, size, trips } = self;
        let Evolution { loops, id, .. } = evolution;
        let rises = |memory: Memory| evolution.step(memory.pointer, facts) == Some(size.into());
        if !rises(target)
            || matches!(source, Source::Memory(source) if !rises(source))
            || size * trips > i16::MAX as u32
        {
            return None;
        }
        loops.skip(function, id, marks)?;
        append(function, loops.preheader(id), |emitter| {
            let mut first =
                |memory: Memory| Memory { pointer: evolution.emit_first(emitter, memory.pointer), ..memory };
            let (target, size) = (first(target), size * trips);
            let operation = match source {
                Source::Byte(value) => Operation::Fill { target, value, size },
                Source::Memory(source) => Operation::Copy { target, source: first(source), size },
            };
            emitter.push(operation);
        });
        Some(())
    }
}

/// The byte that each byte of the stored value is, in every iteration.
fn repeated_byte(value: Operand, function: &Function, loops: &Loops, id: LoopId) -> Option<Operand> {
    match value {
        Operand::Constant(bits, width) => {
            let bytes = bits.to_le_bytes();
            bytes[..width.into()].iter().all(|&byte| byte == bytes[0]).then(|| Operand::constant(bits, 1))
        }
        _ => (function.width(value) == 1 && loops.is_invariant(value, id)).then_some(value),
    }
}
