//! Instructions to bytes and back, by the table.

use smallvec::SmallVec;

use super::{Field, Form, Instruction, InstructionSet, Operand, Physical, Reach};

pub type Encoded = SmallVec<[u8; 4]>;

#[derive(Clone, Copy)]
pub struct Decoded {
    /// Direct and bit addresses appear as `Address` and `AddressBit`, never as registers.
    pub instruction: Instruction<Physical, u32>,
    pub form: &'static Form,
}

impl Instruction<Physical, u32> {
    /// Its bytes at `address`. `None` if no form admits the operands, or a constant is out of range.
    pub fn encode(&self, address: u32) -> Option<Encoded> {
        let form = self.form()?;
        let unit = self.opcode.family().instruction_set().unit;
        let next = (address + form.bytes as u32) / unit as u32;
        let mut word = form.bits;
        for (position, &field) in form.fields.iter().enumerate() {
            let width = form.holes[position].count_ones();
            let bits = match (self.operands[position], field) {
                (Operand::Register(name) | Operand::Pair(name, _) | Operand::Indirect(name), _) => {
                    form.register_bits(position, name)?
                }
                (Operand::RegisterBit(name, bit), _) => form.register_bits(position, name)? + u32::from(bit),
                (Operand::AddressBit(byte, bit), _) => {
                    form.register_bits(position, Physical(u8::try_from(byte).ok()?.into()))? + u32::from(bit)
                }
                (Operand::Address(value), Field::Address(base)) => value.checked_sub(base)?,
                (Operand::Target(target), Field::Target(reach)) if target % unit as u32 == 0 => {
                    target_bits(reach, target / unit as u32, next, width)?
                }
                (Operand::Immediate(value) | Operand::Address(value), _) => value,
                (Operand::Target(_) | Operand::None, _) => return None,
            };
            if bits >> width != 0 {
                return None;
            }
            word |= deposit(bits, form.holes[position]) | if position == 0 { deposit(bits, form.echo) } else { 0 };
        }
        let highest_first = &word.to_be_bytes()[4 - form.bytes..];
        Some(highest_first.chunks(unit).flat_map(|unit| unit.iter().rev().copied()).collect())
    }
}

fn target_bits(reach: Reach, target: u32, next: u32, width: u32) -> Option<u32> {
    let low = (1 << width) - 1;
    match reach {
        Reach::Relative => {
            let distance = target.wrapping_sub(next);
            (distance.wrapping_add(1 << (width - 1)) <= low).then_some(distance & low)
        }
        Reach::Page => (target >> width == next >> width).then_some(target & low),
        Reach::Absolute => Some(target),
    }
}

impl InstructionSet {
    /// The instruction at the start of `bytes`, which lie at `address`. `None` if it is reserved or cut short.
    /// A relative target before address 0 wraps around 2^32.
    pub fn decode(&'static self, bytes: &[u8], address: u32) -> Option<Decoded> {
        let read = |length: usize| -> Option<u32> {
            let units = bytes.get(..length)?.chunks(self.unit);
            Some(units.flat_map(|unit| unit.iter().rev()).fold(0, |word, &byte| word << 8 | u32::from(byte)))
        };
        let (row, choice) = self.decoder.get_or_init(|| self.first_units())[read(self.unit)? as usize]?;
        let definition = &self.definitions[usize::from(row)];
        let form = &definition.forms[usize::from(choice)];
        let word = read(form.bytes)?;
        let next = (address + form.bytes as u32) / self.unit as u32;
        let mut operands = [Operand::None; 3];
        for (position, &field) in form.fields.iter().enumerate() {
            let (bits, width) = (extract(word, form.holes[position]), form.holes[position].count_ones());
            let register = |first: Physical, distance: u32| Physical(first.0 + distance as u16);
            operands[position] = match field {
                Field::Register(first) => Operand::Register(register(first, bits)),
                Field::Pair(first) => Operand::Pair(register(first, 2 * bits), register(first, 2 * bits + 1)),
                Field::Indirect(first) => Operand::Indirect(register(first, bits)),
                Field::Immediate => Operand::Immediate(bits),
                Field::Address(base) => Operand::Address(base + bits),
                Field::Direct => Operand::Address(bits),
                Field::Bit => {
                    Operand::AddressBit(if bits < 0x80 { 0x20 + bits / 8 } else { bits & !7 }, bits as u8 & 7)
                }
                Field::Target(reach) => {
                    let target = match reach {
                        Reach::Relative => {
                            next.wrapping_add_signed((bits << (32 - width)).cast_signed() >> (32 - width))
                        }
                        Reach::Page => next >> width << width | bits,
                        Reach::Absolute => bits,
                    };
                    Operand::Target(target.wrapping_mul(self.unit as u32))
                }
            };
        }
        Some(Decoded { instruction: Instruction { opcode: definition.opcode, operands }, form })
    }

    /// Where two forms match one unit, the one with more fixed bits wins: `ld r0, Y` over `ldd r0, Y+0`.
    fn first_units(&self) -> Vec<Option<(u8, u8)>> {
        let mut forms: Vec<(u8, u8, &Form)> = Vec::new();
        for (row, definition) in (0..).zip(&self.definitions) {
            forms.extend((0..).zip(&definition.forms).map(|(choice, form)| (row, choice, form)));
        }
        forms.retain(|(.., form)| !form.is_alias());
        forms.sort_by_key(|(.., form)| form.mask.count_ones());
        let mut table = vec![None; 1 << (8 * self.unit)];
        for (row, choice, form) in forms {
            let rest = 8 * (form.bytes - self.unit);
            let (bits, free) = (form.bits >> rest, !(form.mask >> rest) & (table.len() as u32 - 1));
            for subset in std::iter::successors(Some(free), |&subset| Some(subset.checked_sub(1)? & free)) {
                table[(bits | subset) as usize] = Some((row, choice));
            }
        }
        table
    }
}

/// The set bits of `mask`, lowest first.
fn positions(mask: u32) -> impl Iterator<Item = u32> {
    std::iter::successors(Some(mask), |rest| Some(rest & rest.wrapping_sub(1)))
        .take_while(|&rest| rest != 0)
        .map(u32::trailing_zeros)
}

fn deposit(value: u32, mask: u32) -> u32 {
    positions(mask).enumerate().fold(0, |word, (index, position)| word | (value >> index & 1) << position)
}

fn extract(word: u32, mask: u32) -> u32 {
    positions(mask).enumerate().fold(0, |value, (index, position)| value | (word >> position & 1) << index)
}
