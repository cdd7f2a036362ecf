//! Replaces a switch whose arms only choose constants by a look-up in a table in flash.

use takt_semantics::data::Globals;
use takt_semantics::marks::Marks;
use takt_semantics::operators::{Binary, Comparison, mask};
use takt_semantics::rtl::{Arm, Block, BlockId, Condition, Edge, Function, Operand, Program, Terminator};

use crate::optimise::context::each_function;
use crate::optimise::edit::{Emitter, append, entry_width, look_up, new_table};
use crate::options::Options;

const MIN_ARMS: usize = 4;
/// An arm's code is about this long, so a table may have this many bytes for each.
const BYTES_PER_ARM: u64 = 6;

pub fn run(program: &mut Program, options: &Options) {
    let mut changed = Vec::new();
    for (id, function) in program.functions.iter_mut() {
        for block in function.blocks.ids().collect::<Vec<_>>() {
            changed.extend(tabulate(function, block, &mut program.globals, &mut program.marks).map(|()| id));
        }
    }
    each_function(program, options, |id, _, _| changed.contains(&id));
}

fn tabulate(function: &mut Function, block: BlockId, globals: &mut Globals, marks: &mut Marks) -> Option<()> {
    let Terminator::Switch { value, arms } = &function.blocks[block].terminator else { return None };
    let (value, width, place) = (*value, function.width(*value), function.blocks[block].place);
    // The first arm is part of the table if it is short and chooses constants too. The last is the default.
    let (default, rest) = arms.split_last().filter(|(_, rest)| rest.len() >= MIN_ARMS)?;
    let is_default = |arm: &Arm| arm.edge.target == default.edge.target && arm.edge.arguments == default.edge.arguments;
    let (below, inside) = rest.split_at(usize::from(is_default(&rest[0]) && rest[1].first > 1));
    let (first, count) = (inside[0].first, default.first - inside[0].first);
    let model = &inside[0].edge;
    let varies = |index: &usize| inside.iter().any(|arm| arm.edge.arguments[*index] != model.arguments[*index]);
    if inside.iter().any(|arm| arm.edge.target != model.target)
        || count > BYTES_PER_ARM * inside.len() as u64
        || count > mask(1)
    {
        return None;
    }
    let column = |index: usize| {
        let entry = |number: u64| {
            inside[inside.partition_point(|arm| arm.first <= number) - 1].edge.arguments[index].as_constant()
        };
        Some((index, (first..first + count).map(entry).collect::<Option<Vec<u64>>>()?))
    };
    let columns: Vec<(usize, Vec<u64>)> =
        (0..model.arguments.len()).filter(varies).map(column).collect::<Option<_>>()?;
    let row_bytes: u64 = columns.iter().map(|(_, entries)| u64::from(entry_width(entries))).sum();
    if row_bytes * count > (BYTES_PER_ARM + row_bytes) * inside.len() as u64 {
        return None;
    }
    let found = marks.ghost_of_paths(inside.iter().map(|arm| &arm.edge.marks[..]))?;
    let missed = marks.ghost_of_paths(below.iter().chain([default]).map(|arm| &arm.edge.marks[..]))?;
    let (mut onward, otherwise) =
        (Edge { marks: Vec::new(), ..model.clone() }, Edge { marks: vec![missed], ..default.edge.clone() });

    let index = append(function, block, |emitter| emitter.with_constant(Binary::Subtract, value, first));
    let mut emitter = Emitter::new(&mut function.widths, place);
    for (argument, entries) in columns {
        let table = new_table(globals, format!("{}.cases", function.name), place, &entries);
        let entry = look_up(&mut emitter, globals, table, index, entries.len());
        onward.arguments[argument] = emitter.resize(entry, emitter.width(onward.arguments[argument]));
    }
    let instructions = emitter.instructions;
    let target = function.blocks.push(Block {
        parameters: Vec::new(),
        instructions,
        terminator: Terminator::Goto(onward),
        place,
    });
    let condition =
        Condition { comparison: Comparison::LessUnsigned, left: index, right: Operand::Constant(count, width) };
    function.blocks[block].terminator =
        Terminator::Branch { condition, then: Edge { marks: vec![found], ..Edge::to(target) }, otherwise };
    Some(())
}
