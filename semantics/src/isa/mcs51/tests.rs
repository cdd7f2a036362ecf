use super::*;
use crate::chip::Chip;
use crate::isa::timing::Situation;
use crate::isa::{Decoded, Flow, Machine};

fn decode(bytes: &[u8]) -> Option<Decoded> {
    INSTRUCTION_SET.decode(bytes, 0x1000)
}

/// Runs straight-line code from reset.
fn run(mut code: &[u8]) -> Machine {
    let mut machine = Machine::new(&Chip::named("8052").unwrap(), 0);
    while let Some(decoded) = decode(code) {
        assert_eq!(machine.execute(&decoded.instruction), Flow::Next);
        code = &code[decoded.form.bytes..];
    }
    machine
}

#[test]
fn rows_are_in_the_order_of_the_opcodes() {
    for (row, definition) in INSTRUCTION_SET.definitions.iter().enumerate() {
        assert_eq!(definition.opcode.index(), row);
    }
}

#[test]
fn only_a5_is_reserved() {
    let reserved: Vec<u8> = (0..=255).filter(|&first| decode(&[first, 0, 0]).is_none()).collect();
    assert_eq!(reserved, [0xA5]);
}

#[test]
fn encoding_inverts_decoding() {
    fn holds(second: u8, third: u8) -> bool {
        (0..=255).filter_map(|first| Some((first, decode(&[first, second, third])?))).all(|(first, decoded)| {
            decoded
                .instruction
                .encode(0x1000)
                .is_some_and(|bytes| *bytes == [first, second, third][..decoded.form.bytes])
        })
    }
    quickcheck::quickcheck(holds as fn(u8, u8) -> bool);
}

#[test]
fn arithmetic_sets_the_flags() {
    let outcome = |code: &[u8]| {
        let mut machine = run(code);
        (*machine.register(A), *machine.flags() & !PARITY)
    };
    assert_eq!(outcome(&[0x74, 0xC3, 0x24, 0xAA]), (0x6D, CARRY | OVERFLOW));
    assert_eq!(outcome(&[0xD3, 0x74, 0xC9, 0x94, 0x54]), (0x74, OVERFLOW));
    assert_eq!(outcome(&[0x74, 0x10, 0x94, 0x21]), (0xEF, CARRY | HALF_CARRY));
    assert_eq!(outcome(&[0x74, 0x56, 0x24, 0x68, 0xD4]), (0x24, CARRY | OVERFLOW));
}

#[test]
fn parity_follows_the_accumulator_whatever_is_written() {
    // mov a, #7; mov psw, #0; mov r0, psw
    assert_eq!(*run(&[0x74, 0x07, 0x75, 0xD0, 0x00, 0xA8, 0xD0]).register(r(0)), PARITY);
}

#[test]
fn indirect_addresses_reach_upper_ram_and_direct_ones_do_not() {
    // mov r0, #0x90; mov @r0, #1; mov 0x90, #2
    let machine = run(&[0x78, 0x90, 0x76, 0x01, 0x75, 0x90, 0x02]);
    assert_eq!((machine.data[0x90], machine.special[0x90]), (1, 2));
}

/// A row for each high half of the opcode.
#[test]
fn the_classic_core_takes_the_manuals_cycles() {
    let expected = [
        "1221111111111111",
        "2221111111111111",
        "2221111111111111",
        "2221111111111111",
        "2212111111111111",
        "2212111111111111",
        "2212111111111111",
        "2222121111111111",
        "2222422222222222",
        "2222111111111111",
        "22124-2222222222",
        "2211222222222222",
        "2211111111111111",
        "2211121122222222",
        "2222111111111111",
        "2222111111111111",
    ];
    let timing = Chip::named("8052").unwrap().timing();
    for taken in [false, true] {
        let cycles = |opcode: u8| match decode(&[opcode, 0, 0]) {
            Some(decoded) => timing.cycles(&decoded, Situation { taken, ..Situation::default() }).to_string(),
            None => "-".into(),
        };
        assert_eq!((0..=255).map(cycles).collect::<String>(), expected.concat());
    }
}
