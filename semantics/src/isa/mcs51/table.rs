//! Every encoding, with what it reads and writes.

use super::{A, B, CARRY, DPL, HALF_CARRY, OVERFLOW, Opcode, P2, r};
use crate::isa::Role::{Modify, Read, Write};
use crate::isa::{Definition, Effect, Field, Reach, define};

const ACCUMULATOR: Field = Field::Register(A);
const BANKED: Field = Field::Register(r(0));
const INDIRECT: Field = Field::Indirect(r(0));
const POINTER: Field = Field::Pair(DPL);
const DATA: Field = Field::Immediate;
const DIRECT: Field = Field::Direct;
const BIT: Field = Field::Bit;
const RELATIVE: Field = Field::Target(Reach::Relative);

const ARITHMETIC: u8 = CARRY | HALF_CARRY | OVERFLOW;

/// The four forms that combine A with a source, in one row of the opcode map.
macro_rules! into_accumulator {
    ($opcode:ident, $name:literal, $row:literal) => {
        define(Opcode::$opcode, [Modify, Read])
            .form(concat!($name, " {a}, {Rn}"), concat!($row, " 1bbb"), [ACCUMULATOR, BANKED])
            .form(concat!($name, " {a}, {@Ri}"), concat!($row, " 011b"), [ACCUMULATOR, INDIRECT])
            .form(concat!($name, " {a}, {#data}"), concat!($row, " 0100 bbbb bbbb"), [ACCUMULATOR, DATA])
            .form(concat!($name, " {a}, {direct}"), concat!($row, " 0101 bbbb bbbb"), [ACCUMULATOR, DIRECT])
    };
}

/// The logical operations can also leave their result in a direct byte.
macro_rules! logical {
    ($opcode:ident, $name:literal, $row:literal) => {
        into_accumulator!($opcode, $name, $row)
            .form(concat!($name, " {direct}, {a}"), concat!($row, " 0010 aaaa aaaa"), [DIRECT, ACCUMULATOR])
            .form(concat!($name, " {direct}, {#data}"), concat!($row, " 0011 aaaa aaaa bbbb bbbb"), [DIRECT, DATA])
    };
}

macro_rules! step {
    ($opcode:ident, $name:literal, $row:literal) => {
        define(Opcode::$opcode, [Modify])
            .form(concat!($name, " {a}"), concat!($row, " 0100"), [ACCUMULATOR])
            .form(concat!($name, " {Rn}"), concat!($row, " 1aaa"), [BANKED])
            .form(concat!($name, " {@Ri}"), concat!($row, " 011a"), [INDIRECT])
            .form(concat!($name, " {direct}"), concat!($row, " 0101 aaaa aaaa"), [DIRECT])
    };
}

pub(super) fn definitions() -> Vec<Definition> {
    [transfers(), arithmetic(), bits(), control()].into_iter().flatten().collect()
}

fn transfers() -> Vec<Definition> {
    use Opcode::*;
    vec![
        define(Nop, []).effect(Effect::Other).form("nop", "0000 0000", []),
        define(Mov, [Write, Read])
            .effect(Effect::Copy)
            .form("mov {a}, {Rn}", "1110 1bbb", [ACCUMULATOR, BANKED])
            .form("mov {a}, {@Ri}", "1110 011b", [ACCUMULATOR, INDIRECT])
            .form("mov {a}, {#data}", "0111 0100 bbbb bbbb", [ACCUMULATOR, DATA])
            .form("mov {Rn}, {a}", "1111 1aaa", [BANKED, ACCUMULATOR])
            .form("mov {Rn}, {#data}", "0111 1aaa bbbb bbbb", [BANKED, DATA])
            .form("mov {@Ri}, {a}", "1111 011a", [INDIRECT, ACCUMULATOR])
            .form("mov {@Ri}, {#data}", "0111 011a bbbb bbbb", [INDIRECT, DATA])
            .form("mov {a}, {direct}", "1110 0101 bbbb bbbb", [ACCUMULATOR, DIRECT])
            .form("mov {direct}, {a}", "1111 0101 aaaa aaaa", [DIRECT, ACCUMULATOR])
            .form("mov {Rn}, {direct}", "1010 1aaa bbbb bbbb", [BANKED, DIRECT])
            .form("mov {direct}, {Rn}", "1000 1bbb aaaa aaaa", [DIRECT, BANKED])
            .form("mov {@Ri}, {direct}", "1010 011a bbbb bbbb", [INDIRECT, DIRECT])
            .form("mov {direct}, {@Ri}", "1000 011b aaaa aaaa", [DIRECT, INDIRECT])
            .form("mov {direct}, {#data}", "0111 0101 aaaa aaaa bbbb bbbb", [DIRECT, DATA])
            .form("mov {direct}, {direct}", "1000 0101 bbbb bbbb aaaa aaaa", [DIRECT, DIRECT]),
        define(MovPointer, [Write, Read]).effect(Effect::Copy).form(
            "mov {dptr}, {#data16}",
            "1001 0000 bbbb bbbb bbbb bbbb",
            [POINTER, DATA],
        ),
        define(MovxLoad, [Write, Read]).effect(Effect::Load).form(
            "movx {a}, @{dptr}",
            "1110 0000",
            [ACCUMULATOR, POINTER],
        ),
        define(MovxStore, [Read, Read]).effect(Effect::Store).form(
            "movx @{dptr}, {a}",
            "1111 0000",
            [POINTER, ACCUMULATOR],
        ),
        define(MovxLoadPaged, [Write, Read]).implies(P2, Read).effect(Effect::Load).form(
            "movx {a}, @{Ri}",
            "1110 001b",
            [ACCUMULATOR, BANKED],
        ),
        define(MovxStorePaged, [Read, Read]).implies(P2, Read).effect(Effect::Store).form(
            "movx @{Ri}, {a}",
            "1111 001a",
            [BANKED, ACCUMULATOR],
        ),
        define(Movc, [Modify, Read]).effect(Effect::Load).form(
            "movc {a}, @a+{dptr}",
            "1001 0011",
            [ACCUMULATOR, POINTER],
        ),
        define(MovcRelative, [Modify]).effect(Effect::Load).form("movc {a}, @a+pc", "1000 0011", [ACCUMULATOR]),
        define(Push, [Read]).effect(Effect::Other).form("push {direct}", "1100 0000 aaaa aaaa", [DIRECT]),
        define(Pop, [Write]).effect(Effect::Other).form("pop {direct}", "1101 0000 aaaa aaaa", [DIRECT]),
        define(Xch, [Modify, Modify])
            .form("xch {a}, {Rn}", "1100 1bbb", [ACCUMULATOR, BANKED])
            .form("xch {a}, {@Ri}", "1100 011b", [ACCUMULATOR, INDIRECT])
            .form("xch {a}, {direct}", "1100 0101 bbbb bbbb", [ACCUMULATOR, DIRECT]),
        define(Xchd, [Modify, Modify]).form("xchd {a}, {@Ri}", "1101 011b", [ACCUMULATOR, INDIRECT]),
    ]
}

fn arithmetic() -> Vec<Definition> {
    use Opcode::*;
    let unary = |opcode: Opcode, syntax: &'static str, pattern: &str| {
        define(opcode, [Modify]).form(syntax, pattern, [ACCUMULATOR])
    };
    let product = |opcode: Opcode, syntax: &'static str, pattern: &str| {
        define(opcode, [Modify, Modify]).flags(0, CARRY | OVERFLOW).form(
            syntax,
            pattern,
            [ACCUMULATOR, Field::Register(B)],
        )
    };
    vec![
        into_accumulator!(Add, "add", "0010").flags(0, ARITHMETIC),
        into_accumulator!(Addc, "addc", "0011").flags(CARRY, ARITHMETIC),
        into_accumulator!(Subb, "subb", "1001").flags(CARRY, ARITHMETIC),
        step!(Inc, "inc", "0000"),
        step!(Dec, "dec", "0001"),
        define(IncPointer, [Modify]).form("inc {dptr}", "1010 0011", [POINTER]),
        product(Mul, "mul {a}{b}", "1010 0100"),
        product(Div, "div {a}{b}", "1000 0100"),
        unary(Da, "da {a}", "1101 0100").flags(CARRY | HALF_CARRY, CARRY),
        logical!(Anl, "anl", "0101"),
        logical!(Orl, "orl", "0100"),
        logical!(Xrl, "xrl", "0110"),
        define(Clr, [Write]).form("clr {a}", "1110 0100", [ACCUMULATOR]),
        unary(Cpl, "cpl {a}", "1111 0100"),
        unary(Rl, "rl {a}", "0010 0011"),
        unary(Rlc, "rlc {a}", "0011 0011").flags(CARRY, CARRY),
        unary(Rr, "rr {a}", "0000 0011"),
        unary(Rrc, "rrc {a}", "0001 0011").flags(CARRY, CARRY),
        unary(Swap, "swap {a}", "1100 0100"),
    ]
}

/// Writing a bit keeps the rest of its byte, so the role is `Modify`.
fn bits() -> Vec<Definition> {
    use Opcode::*;
    let combine = |opcode: Opcode, syntax: &'static str, pattern: &str| {
        define(opcode, [Read]).flags(CARRY, CARRY).form(syntax, pattern, [BIT])
    };
    vec![
        define(ClrCarry, []).flags(0, CARRY).form("clr c", "1100 0011", []),
        define(SetCarry, []).flags(0, CARRY).form("setb c", "1101 0011", []),
        define(CplCarry, []).flags(CARRY, CARRY).form("cpl c", "1011 0011", []),
        define(ClrBit, [Modify]).form("clr {bit}", "1100 0010 aaaa aaaa", [BIT]),
        define(SetBit, [Modify]).form("setb {bit}", "1101 0010 aaaa aaaa", [BIT]),
        define(CplBit, [Modify]).form("cpl {bit}", "1011 0010 aaaa aaaa", [BIT]),
        define(LoadCarry, [Read]).flags(0, CARRY).form("mov c, {bit}", "1010 0010 aaaa aaaa", [BIT]),
        define(StoreCarry, [Modify]).flags(CARRY, 0).form("mov {bit}, c", "1001 0010 aaaa aaaa", [BIT]),
        combine(AnlCarry, "anl c, {bit}", "1000 0010 aaaa aaaa"),
        combine(AnlCarryNot, "anl c, /{bit}", "1011 0000 aaaa aaaa"),
        combine(OrlCarry, "orl c, {bit}", "0111 0010 aaaa aaaa"),
        combine(OrlCarryNot, "orl c, /{bit}", "1010 0000 aaaa aaaa"),
    ]
}

fn control() -> Vec<Definition> {
    use Effect::{Branch, Call, Jump, Return};
    use Opcode::*;
    let (page, absolute) = (Field::Target(Reach::Page), Field::Target(Reach::Absolute));
    vec![
        define(Jc, [Read]).flags(CARRY, 0).effect(Branch).form("jc {rel}", "0100 0000 aaaa aaaa", [RELATIVE]),
        define(Jnc, [Read]).flags(CARRY, 0).effect(Branch).form("jnc {rel}", "0101 0000 aaaa aaaa", [RELATIVE]),
        define(Jb, [Read, Read]).effect(Branch).form(
            "jb {bit}, {rel}",
            "0010 0000 aaaa aaaa bbbb bbbb",
            [BIT, RELATIVE],
        ),
        define(Jnb, [Read, Read]).effect(Branch).form(
            "jnb {bit}, {rel}",
            "0011 0000 aaaa aaaa bbbb bbbb",
            [BIT, RELATIVE],
        ),
        define(Jbc, [Modify, Read]).effect(Branch).form(
            "jbc {bit}, {rel}",
            "0001 0000 aaaa aaaa bbbb bbbb",
            [BIT, RELATIVE],
        ),
        define(Jz, [Read, Read]).effect(Branch).form("jz {a}, {rel}", "0110 0000 bbbb bbbb", [ACCUMULATOR, RELATIVE]),
        define(Jnz, [Read, Read]).effect(Branch).form("jnz {a}, {rel}", "0111 0000 bbbb bbbb", [ACCUMULATOR, RELATIVE]),
        define(Cjne, [Read, Read, Read])
            .flags(0, CARRY)
            .effect(Branch)
            .form("cjne {a}, {#data}, {rel}", "1011 0100 bbbb bbbb cccc cccc", [ACCUMULATOR, DATA, RELATIVE])
            .form("cjne {Rn}, {#data}, {rel}", "1011 1aaa bbbb bbbb cccc cccc", [BANKED, DATA, RELATIVE])
            .form("cjne {@Ri}, {#data}, {rel}", "1011 011a bbbb bbbb cccc cccc", [INDIRECT, DATA, RELATIVE])
            .form("cjne {a}, {direct}, {rel}", "1011 0101 bbbb bbbb cccc cccc", [ACCUMULATOR, DIRECT, RELATIVE]),
        define(Djnz, [Modify, Read])
            .effect(Branch)
            .form("djnz {Rn}, {rel}", "1101 1aaa bbbb bbbb", [BANKED, RELATIVE])
            .form("djnz {direct}, {rel}", "1101 0101 aaaa aaaa bbbb bbbb", [DIRECT, RELATIVE]),
        define(Sjmp, [Read]).effect(Jump).form("sjmp {rel}", "1000 0000 aaaa aaaa", [RELATIVE]),
        define(Ajmp, [Read]).effect(Jump).form("ajmp {addr11}", "aaa0 0001 aaaa aaaa", [page]),
        define(Ljmp, [Read]).effect(Jump).form("ljmp {addr16}", "0000 0010 aaaa aaaa aaaa aaaa", [absolute]),
        define(JmpIndexed, [Read, Read]).effect(Jump).form("jmp @{a}+{dptr}", "0111 0011", [ACCUMULATOR, POINTER]),
        define(Acall, [Read]).effect(Call).form("acall {addr11}", "aaa1 0001 aaaa aaaa", [page]),
        define(Lcall, [Read]).effect(Call).form("lcall {addr16}", "0001 0010 aaaa aaaa aaaa aaaa", [absolute]),
        define(Ret, []).effect(Return).form("ret", "0010 0010", []),
        define(Reti, []).effect(Return).form("reti", "0011 0010", []),
    ]
}
