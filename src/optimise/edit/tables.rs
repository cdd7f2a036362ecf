//! Tables of constants in flash.

use takt_semantics::data::{Global, GlobalId, Globals, Initial, Space};
use takt_semantics::operators::Width;
use takt_semantics::rtl::{Base, Expression, Memory, Operand};
use takt_semantics::source::Place;

use super::Emitter;
use crate::analysis::bytes_for;

pub fn entry_width(entries: &[u64]) -> Width {
    bytes_for(entries.iter().copied().max().unwrap_or(0))
}

/// The table has the lowest bytes of all entries, then the next ones, and so on: an index then needs no scaling.
pub fn new_table(globals: &mut Globals, name: String, place: Place, entries: &[u64]) -> GlobalId {
    let planes = (0..entry_width(entries)).map(usize::from);
    let bytes: Vec<u8> = planes.flat_map(|plane| entries.iter().map(move |entry| entry.to_le_bytes()[plane])).collect();
    let (size, initial) = (bytes.len() as u32, Initial::Bytes { bytes, relocations: Vec::new() });
    globals.push(Global {
        name,
        place,
        size,
        alignment: 1,
        space: Space::Code,
        address: None,
        read_only: true,
        initial,
        owner: None,
    })
}

/// The entry at `index`, which fits a byte, of a table with `count` entries.
pub fn look_up(emitter: &mut Emitter, globals: &Globals, table: GlobalId, index: Operand, count: usize) -> Operand {
    let index = emitter.resize(index, 1);
    let index = emitter.resize(index, 2);
    let plane = |start: u32| {
        let start = Operand::Address { base: Base::Global(table), offset: start as i16, width: 2 };
        let pointer = emitter.compute(Expression::Offset(start, index), 2);
        emitter.load(Memory { space: Space::Code, pointer, offset: 0 }, 1)
    };
    let bytes: Vec<Operand> = (0..globals[table].size).step_by(count).map(plane).collect();
    emitter.concatenate(&bytes)
}
