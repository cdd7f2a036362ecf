//! Lengthens jumps, calls and branches until each reaches its target. Nothing shrinks, so this ends.

use rustc_hash::FxHashSet;
use takt_semantics::asm::{Line, Notes, Program};
use takt_semantics::isa::{Base, Effect, Instruction};

use super::Target;
use super::assembly::{Assembly, at, instructions};
use super::positions::Positions;
use crate::options::Options;
use crate::pass::Refusal;

pub fn run(program: &mut Program, _: &Options) -> Result<(), Refusal> {
    let target = super::target(program.family);
    let entries: FxHashSet<Base> =
        instructions(&mut program.lines).flat_map(|(_, notes)| notes.targets.clone()).collect();
    let mut changed = true;
    while std::mem::take(&mut changed) {
        let positions = Positions::of(program);
        let mut assembly = Assembly { anchor_bound: program.anchor_bound, ..Assembly::default() };
        // Entries of a table must keep their size, so they go through jumps that follow the table.
        let mut relays: Vec<Line> = Vec::new();
        let mut is_entry = false;
        for (line, &address) in std::mem::take(&mut program.lines).into_iter().zip(&positions.lines) {
            let follows_entry_anchor = std::mem::replace(
                &mut is_entry,
                matches!(line, Line::Anchor(anchor) if entries.contains(&Base::Anchor(anchor))),
            );
            if !is_entry && !follows_entry_anchor {
                assembly.lines.append(&mut relays);
            }
            match line {
                Line::Instruction(instruction, notes)
                    if let Some(far) = instruction.target()
                        && positions.encode(&instruction, address).is_none() =>
                {
                    assembly.place = notes.place;
                    if follows_entry_anchor && target.widen(&instruction).is_some() {
                        let relay = assembly.fresh_anchor();
                        relays.push(Line::Anchor(relay));
                        relays.push(Line::Instruction(
                            target.jump(far),
                            Box::new(Notes { place: notes.place, ..Notes::default() }),
                        ));
                        *assembly.emit(instruction.with_target(at(relay))) = *notes;
                        changed = true;
                    } else {
                        changed |= lengthen(target, &mut assembly, instruction, *notes);
                    }
                }
                line => assembly.lines.push(line),
            }
        }
        assembly.lines.append(&mut relays);
        (program.lines, program.anchor_bound) = (assembly.lines, assembly.anchor_bound);
    }
    Ok(())
}

/// Whether it wrote something longer. What has no longer form is left for the assembler to report.
fn lengthen(target: &dyn Target, assembly: &mut Assembly, instruction: Instruction, notes: Notes<Base>) -> bool {
    let Some(far) = instruction.target().filter(|_| instruction.opcode.definition().effect == Effect::Branch) else {
        let longer = target.widen(&instruction);
        *assembly.emit(longer.unwrap_or(instruction)) = notes;
        return longer.is_some();
    };
    let after = assembly.fresh_anchor();
    if let Some(inverse) = target.invert(&instruction) {
        *assembly.emit(inverse.with_target(at(after))) =
            Notes { jumping: notes.falling, falling: notes.jumping, ..notes };
    } else {
        let relay = assembly.fresh_anchor();
        *assembly.emit(instruction.with_target(at(relay))) = notes;
        assembly.emit(target.jump(at(after)));
        assembly.bind(relay);
    }
    assembly.emit(target.jump(far));
    assembly.bind(after);
    true
}
