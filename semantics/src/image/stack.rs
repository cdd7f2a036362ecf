//! Watches the stacks of a running image: how deep they get, and whether they leave their room.

use std::ops::Range;

use super::Image;
use crate::chip::{Chip, Family};
use crate::data::Space;
use crate::isa::{Effect, Instruction, Machine, Opcode, Operand, Physical, mcs51};

/// The AVR's SPL. Code writes SPH first, so the pointer is whole again after a write to this one.
const AVR_STACK_LOW: u32 = 0x5D;

/// Whether the stack pointer is worth a look after this instruction.
pub(super) fn may_move(instruction: &Instruction<Physical, u32>) -> bool {
    let pointer = match instruction.opcode.family() {
        Family::Avr => AVR_STACK_LOW,
        Family::Mcs51 => mcs51::SP.0.into(),
    };
    matches!(instruction.opcode.definition().effect, Effect::Call | Effect::Other)
        || instruction.roles().any(|(operand, role)| operand == Operand::Address(pointer) && role.writes())
}

pub(super) struct Stacks {
    family: Family,
    /// The hardware stack pointer when that stack is empty.
    base: u32,
    deepest: u32,
    /// The objects in `Space::Data`. Without a certificate they are not known, and no depth is an error.
    objects: Option<Vec<Range<u32>>>,
    ram: Range<u32>,
    /// The most bytes that the hardware stack may hold.
    room: u32,
    external: Option<External>,
}

struct External {
    pointer: [Physical; 2],
    /// The end of the objects in external RAM, and of that RAM.
    floor: u32,
    top: u32,
    /// It is not looked at before start-up has set its pointer, which is before the first mark.
    armed: bool,
    deepest: u32,
}

impl Stacks {
    pub fn new(chip: &Chip, machine: &Machine, image: Option<&Image>) -> Self {
        let objects = |image: &Image, space: Space| -> Vec<Range<u32>> {
            image.static_ram.iter().filter(|(own, _)| *own == space).map(|(_, range)| range.clone()).collect()
        };
        let external = image.and_then(|image| {
            let floor = objects(image, Space::External).last().map_or(0, |range| range.end);
            Some(External { pointer: image.external_stack?, floor, top: chip.external_bytes, armed: false, deepest: 0 })
        });
        let objects = image.map(|image| objects(image, Space::Data));
        let mut stacks =
            Self { family: chip.family, base: 0, deepest: 0, objects, ram: chip.ram.clone(), room: 0, external };
        stacks.rebase(if chip.family == Family::Avr { chip.ram.end - 1 } else { machine.stack_pointer() });
        stacks
    }

    /// The most bytes that the hardware stack has held, and the most that the external one has.
    pub fn deepest(&self) -> (u32, u32) {
        (self.deepest, self.external.as_ref().map_or(0, |external| external.deepest))
    }

    /// Looks at the hardware stack after an instruction for which `may_move` holds.
    #[inline]
    pub fn observe(&mut self, machine: &Machine, instruction: &Instruction<Physical, u32>) -> Result<(), String> {
        let pointer = machine.stack_pointer();
        if let (Opcode::Mcs51(mcs51::Opcode::Mov), Operand::Immediate(_)) =
            (instruction.opcode, instruction.operands[1])
        {
            self.rebase(pointer);
        }
        let depth = match self.family {
            Family::Avr => self.base.checked_sub(pointer),
            Family::Mcs51 => pointer.checked_sub(self.base),
        };
        self.deepest = self.deepest.max(depth.unwrap_or(0));
        match depth {
            _ if self.objects.is_none() => Ok(()),
            Some(depth) if depth <= self.room => Ok(()),
            _ => Err(format!("stack overflow: the stack has room for {} bytes", self.room)),
        }
    }

    /// Looks at the external stack. Called at each mark, where its pointer is never half written.
    #[inline]
    pub fn arm_external(&mut self, machine: &mut Machine) -> Result<(), String> {
        if let Some(external) = &mut self.external {
            external.armed = true;
        }
        self.observe_external(machine)
    }

    /// Looks at the external stack after a store, which is the first thing that can do harm.
    #[inline]
    pub fn observe_external(&mut self, machine: &mut Machine) -> Result<(), String> {
        let Some(external) = self.external.as_mut().filter(|external| external.armed) else { return Ok(()) };
        let pointer = u16::from_le_bytes(external.pointer.map(|register| *machine.register(register)));
        let depth = u32::from((external.top as u16).wrapping_sub(pointer));
        let room = external.top - external.floor;
        if depth > room {
            return Err(format!("stack overflow: the stack in external RAM has room for {room} bytes"));
        }
        external.deepest = external.deepest.max(depth);
        Ok(())
    }

    fn rebase(&mut self, base: u32) {
        let objects = self.objects.iter().flatten();
        self.base = base;
        self.room = match self.family {
            Family::Avr => {
                let below = objects.filter(|range| range.start <= base).map(|range| range.end);
                (base + 1).saturating_sub(below.fold(self.ram.start, u32::max))
            }
            Family::Mcs51 => {
                let above = objects.filter(|range| range.end > base + 1).map(|range| range.start);
                above.fold(self.ram.end, u32::min).saturating_sub(base + 1)
            }
        };
    }
}
