//! Encoding and decoding are inverses, on both families.

use quickcheck::{Gen, QuickCheck, TestResult};

use super::{Field, Instruction, Operand, Physical, Reach};
use crate::chip::Family;

const FAMILIES: [Family; 2] = [Family::Avr, Family::Mcs51];

fn check(property: impl quickcheck::Testable) {
    QuickCheck::new().rng(Gen::from_size_and_seed(100, 1)).tests(20_000).max_tests(1_000_000).quickcheck(property);
}

#[test]
fn decoded_bytes_encode_to_themselves() {
    fn property(word: u32, address: u16) -> bool {
        // Far enough up that no relative target lies before address 0, where there is nothing to assemble a jump to.
        let (bytes, address) = (word.to_le_bytes(), u32::from(address & !1).max(0x1000));
        FAMILIES.into_iter().filter_map(|family| family.instruction_set().decode(&bytes, address)).all(|decoded| {
            decoded.instruction.encode(address).is_some_and(|encoded| encoded[..] == bytes[..decoded.form.bytes])
        })
    }
    check(property as fn(u32, u16) -> bool);
}

#[test]
fn encoded_instructions_decode_to_themselves() {
    fn property(choice: u16, numbers: (u8, u8, u8), address: u16) -> TestResult {
        let set = FAMILIES[usize::from(choice % 2)].instruction_set();
        let forms: Vec<_> =
            set.definitions.iter().flat_map(|row| row.forms.iter().map(|form| (row.opcode, form))).collect();
        let (opcode, form) = forms[usize::from(choice / 2) % forms.len()];
        let address = u32::from(address & 0x7FFE) + 0x100;
        let mut instruction = Instruction { opcode, operands: [Operand::None; 3] };
        for (position, (&field, number)) in form.fields.iter().zip(<[u8; 3]>::from(numbers)).enumerate() {
            let choices = form.registers(position);
            let register = || choices.iter().nth(usize::from(number) % choices.count() as usize).unwrap();
            let scaled = u32::from(number) >> (address / 2 % 8);
            instruction.operands[position] = match field {
                Field::Register(_) => Operand::Register(register()),
                Field::Pair(_) => Operand::Pair(register(), Physical(register().0 + 1)),
                Field::Indirect(_) => Operand::Indirect(register()),
                Field::Immediate => Operand::Immediate(scaled),
                Field::Address(base) => Operand::Address(base + scaled),
                Field::Direct => Operand::Address(number.into()),
                Field::Bit => Operand::AddressBit(u32::from(number & 0xF8 | 0x80), number % 8),
                Field::Target(Reach::Absolute) => Operand::Target(u32::from(number) * 254),
                Field::Target(_) => Operand::Target(address + u32::from(number & !1) - 0x80),
            };
        }
        let Some(bytes) = instruction.encode(address) else { return TestResult::discard() };
        let decoded = set.decode(&bytes, address).unwrap();
        // An alias, and `ldd` or `std` with no displacement, share their bytes with a plainer instruction.
        let shares_bytes = form.is_alias() || decoded.form.mask.count_ones() > form.mask.count_ones();
        TestResult::from_bool(if shares_bytes {
            decoded.instruction.encode(address) == Some(bytes)
        } else {
            decoded.instruction == instruction
        })
    }
    check(property as fn(u16, (u8, u8, u8), u16) -> TestResult);
}
