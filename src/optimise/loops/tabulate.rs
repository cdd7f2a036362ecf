//! Replaces a loop that only shifts and mixes bits, a constant number of times, by a look-up in a table of 256 entries.
//!
//! The result is an exclusive or of what each input byte contributes. A byte that is only moved needs no table, and
//! bytes that contribute alike share one look-up.

use std::collections::BTreeSet;

use rustc_hash::FxHashMap;
use takt_semantics::data::{FunctionId, GlobalId, Globals};
use takt_semantics::marks::Marks;
use takt_semantics::operators::{Binary, Width};
use takt_semantics::rtl::{Function, Operand, Program, Value};

use super::Loops;
use super::affine::{self, Bit, ONE, Outcome};
use crate::analysis::{CallGraph, LoopId};
use crate::optimise::context::each_function;
use crate::optimise::cost::{Profile, block_frequencies, blocks_size};
use crate::optimise::edit::{Emitter, Substitution, append, look_up, new_table, remove_unreachable};
use crate::options::Options;

/// The tables of one program may take this share of the flash.
const FLASH_SHARE: u32 = 16;
/// How many bytes of a table weigh as much as an instruction. They are limited by their own share of the flash.
const BYTES_PER_INSTRUCTION: u32 = 8;
/// About what a look-up costs, for each byte of an entry and besides.
const CYCLES_PER_BYTE: u32 = 4;
const CYCLES: u32 = 5;

/// What each bit of an input byte adds to the result.
type Columns = [u64; 8];

pub fn run(program: &mut Program, options: &Options) {
    let profile = Profile::of(&program.functions, &CallGraph::of(program), program.entry, options);
    let room = (options.chip.flash_bytes / FLASH_SHARE).min(2 * profile.room);
    let mut tables = Tables { made: FxHashMap::default(), globals: &mut program.globals, room };
    let mut changed: Vec<FunctionId> = Vec::new();
    for (id, function) in program.functions.iter_mut() {
        while let Some(loops) = Loops::prepare(function) {
            changed.push(id);
            let frequencies = block_frequencies(function, &loops.flow);
            let mut innermost = loops.flow.loops.keys().filter(|&each| loops.flow.loops[each].is_innermost);
            let is_worth = |each: LoopId, cycles: u32, bytes: u32| {
                profile.is_worth(
                    profile.calls[id] * frequencies[loops.preheader(each)] * cycles as f32,
                    bytes / BYTES_PER_INSTRUCTION,
                )
            };
            if !innermost
                .any(|each| replace(function, &loops, each, &mut tables, &mut program.marks, is_worth).is_some())
            {
                break;
            }
        }
    }
    each_function(program, options, |id, _, _| changed.contains(&id));
}

struct Tables<'a> {
    made: FxHashMap<Columns, GlobalId>,
    globals: &'a mut Globals,
    /// In bytes.
    room: u32,
}

fn replace(
    function: &mut Function,
    loops: &Loops,
    id: LoopId,
    tables: &mut Tables,
    marks: &mut Marks,
    is_worth: impl Fn(LoopId, u32, u32) -> bool,
) -> Option<()> {
    let Outcome { inputs, state, trips } = affine::run(function, loops, id)?;
    let [result] = loops.results(function, id)[..] else { return None };
    let (bits, width) = (state.get(&result)?, function.widths[result]);
    let contribution = |term: Bit| bits.iter().rev().fold(0, |high, &bit| high << 1 | u64::from(bit & term != 0));
    let columns: Vec<Columns> =
        (0..inputs.len()).map(|byte| std::array::from_fn(|bit| contribution(1 << (8 * byte + bit)))).collect();
    let [mixed] = columns
        .iter()
        .copied()
        .filter(|&columns| moved_to(columns).is_none())
        .collect::<BTreeSet<_>>()
        .into_iter()
        .collect::<Vec<_>>()[..]
    else {
        return None;
    };
    let entries: Vec<u64> = (0..=u8::MAX)
        .map(|index| (0..8).filter(|bit| index >> bit & 1 == 1).fold(0, |sum, bit| sum ^ mixed[bit]))
        .collect();
    let bytes = if tables.made.contains_key(&mixed) { 0 } else { 256 * u32::from(width) };
    let saved = (trips * blocks_size(function, &loops.flow.loops[id].blocks) * 3 / 4)
        .checked_sub(CYCLES + CYCLES_PER_BYTE * u32::from(width))?;
    if bytes > tables.room || !is_worth(id, saved, bytes) {
        return None;
    }
    loops.skip(function, id, marks)?;
    tables.room -= bytes;
    let table = *tables
        .made
        .entry(mixed)
        .or_insert_with(|| new_table(tables.globals, format!("{}.mixed", function.name), function.place, &entries));
    let value = append(function, loops.preheader(id), |emitter| {
        let byte = |emitter: &mut Emitter, &(input, index): &(Value, Width)| emitter.bytes(input.into(), index, 1);
        let (mut index, mut sum) = (Operand::Constant(0, 1), Operand::Constant(contribution(ONE), width));
        for (input, &columns) in inputs.iter().zip(&columns).filter(|(_, columns)| **columns != [0; 8]) {
            let byte = byte(emitter, input);
            if let Some(shift) = moved_to(columns) {
                let wide = emitter.resize(byte, width);
                let placed = emitter.with_constant(Binary::ShiftLeft, wide, shift.into());
                sum = emitter.binary(Binary::Xor, sum, placed);
            } else {
                index = emitter.binary(Binary::Xor, index, byte);
            }
        }
        let entry = look_up(emitter, tables.globals, table, index, entries.len());
        let entry = emitter.resize(entry, width);
        emitter.binary(Binary::Xor, sum, entry)
    });
    remove_unreachable(function);
    let mut substitution = Substitution::default();
    substitution.replace(result, value);
    substitution.apply(function);
    Some(())
}

/// How far left a byte is shifted, if that is all that happens to it, or it is lost.
fn moved_to(columns: Columns) -> Option<u32> {
    let is_moved =
        columns == [0; 8] || columns[0].is_power_of_two() && (0..8).all(|bit| columns[bit] == columns[0] << bit);
    is_moved.then(|| columns[0].trailing_zeros())
}
