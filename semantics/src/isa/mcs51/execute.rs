//! What each instruction does.

use super::{A, CARRY, HALF_CARRY, OVERFLOW, Opcode, P2, PARITY, PSW, SP};
use crate::data::{Location, Space};
use crate::isa::{Flow, Machine, Operand, RegisterName};

/// The four ports, whose latches are all ones at reset.
const PORTS: [usize; 4] = [0x80, 0x90, 0xA0, 0xB0];

pub fn reset(machine: &mut Machine) {
    machine.special = [0; 256];
    machine.special[SP.index()] = 0x07;
    PORTS.into_iter().for_each(|port| machine.special[port] = 0xFF);
}

/// The operands must be those of one of the opcode's forms.
#[inline]
pub fn execute<R: RegisterName>(machine: &mut Machine, opcode: Opcode, operands: &[Operand<R, u32>; 3]) -> Flow {
    let &[first, second, third] = operands;
    let carry = *machine.flags() & CARRY != 0;
    match opcode {
        Opcode::Nop => {}
        Opcode::Mov => {
            let value = read(machine, second);
            write(machine, first, value);
        }
        Opcode::MovPointer => write_pair(machine, first, constant(second) as u16),
        Opcode::MovxLoad | Opcode::MovxLoadPaged => {
            let location = external(machine, second);
            let value = machine.load(location);
            write(machine, first, value);
        }
        Opcode::MovxStore | Opcode::MovxStorePaged => {
            let (location, value) = (external(machine, first), read(machine, second));
            machine.store(location, value);
        }
        Opcode::Movc | Opcode::MovcRelative => {
            let base = if opcode == Opcode::Movc { read_pair(machine, second) } else { machine.next_address as u16 };
            let address = base.wrapping_add(read(machine, first).into()).into();
            let value = machine.load(Location { space: Space::Code, address });
            write(machine, first, value);
        }
        // SP rises before the operand is read, so `push sp` pushes the new value.
        Opcode::Push => {
            let address = (machine.stack_pointer() + 1) & 0xFF;
            machine.set_stack_pointer(address);
            let value = read(machine, first);
            if let Some(cell) = machine.cell(Location { space: Space::Data, address }) {
                *cell = value;
            }
        }
        Opcode::Pop => {
            let value = machine.pop();
            write(machine, first, value);
        }
        Opcode::Xch | Opcode::Xchd => {
            let (left, right) = (read(machine, first), read(machine, second));
            let difference = (left ^ right) & if opcode == Opcode::Xch { 0xFF } else { 0x0F };
            write(machine, second, right ^ difference);
            write(machine, first, left ^ difference);
        }
        Opcode::Add => add(machine, first, second, false, false),
        Opcode::Addc => add(machine, first, second, carry, false),
        Opcode::Subb => add(machine, first, second, carry, true),
        Opcode::Inc => _ = modify(machine, first, |value| value.wrapping_add(1)),
        Opcode::Dec => _ = modify(machine, first, |value| value.wrapping_sub(1)),
        Opcode::IncPointer => {
            let pointer = read_pair(machine, first);
            write_pair(machine, first, pointer.wrapping_add(1));
        }
        Opcode::Mul => {
            let [low, high] = (u16::from(read(machine, first)) * u16::from(read(machine, second))).to_le_bytes();
            write(machine, first, low);
            write(machine, second, high);
            set_flags(machine, CARRY | OVERFLOW, if high != 0 { OVERFLOW } else { 0 });
        }
        // The manual leaves A and B undefined after a division by zero; here they keep their values.
        Opcode::Div => {
            let (dividend, divisor) = (read(machine, first), read(machine, second));
            write(machine, first, dividend.checked_div(divisor).unwrap_or(dividend));
            write(machine, second, dividend.checked_rem(divisor).unwrap_or(divisor));
            set_flags(machine, CARRY | OVERFLOW, if divisor == 0 { OVERFLOW } else { 0 });
        }
        Opcode::Da => {
            let mut sum = u16::from(read(machine, first));
            if sum & 0x0F > 9 || *machine.flags() & HALF_CARRY != 0 {
                sum += 0x06;
            }
            if sum > 0x9F || carry {
                sum += 0x60;
            }
            write(machine, first, sum as u8);
            set_carry(machine, carry || sum > 0xFF);
        }
        Opcode::Anl => combine(machine, first, second, |left, right| left & right),
        Opcode::Orl => combine(machine, first, second, |left, right| left | right),
        Opcode::Xrl => combine(machine, first, second, |left, right| left ^ right),
        Opcode::Clr => write(machine, first, 0),
        Opcode::Cpl => _ = modify(machine, first, |value| !value),
        Opcode::Rl => _ = modify(machine, first, |value| value.rotate_left(1)),
        Opcode::Rr => _ = modify(machine, first, |value| value.rotate_right(1)),
        Opcode::Swap => _ = modify(machine, first, |value| value.rotate_left(4)),
        Opcode::Rlc => {
            let old = modify(machine, first, |value| value << 1 | u8::from(carry));
            set_carry(machine, old & 0x80 != 0);
        }
        Opcode::Rrc => {
            let old = modify(machine, first, |value| value >> 1 | u8::from(carry) << 7);
            set_carry(machine, old & 1 != 0);
        }
        Opcode::ClrCarry => set_carry(machine, false),
        Opcode::SetCarry => set_carry(machine, true),
        Opcode::CplCarry => set_carry(machine, !carry),
        Opcode::ClrBit => _ = modify(machine, first, |value| value & !bit_mask(first)),
        Opcode::SetBit => _ = modify(machine, first, |value| value | bit_mask(first)),
        Opcode::CplBit => _ = modify(machine, first, |value| value ^ bit_mask(first)),
        Opcode::StoreCarry => {
            modify(machine, first, |value| if carry { value | bit_mask(first) } else { value & !bit_mask(first) });
        }
        Opcode::LoadCarry => carry_from_bit(machine, first, |bit| bit),
        Opcode::AnlCarry => carry_from_bit(machine, first, |bit| carry && bit),
        Opcode::AnlCarryNot => carry_from_bit(machine, first, |bit| carry && !bit),
        Opcode::OrlCarry => carry_from_bit(machine, first, |bit| carry || bit),
        Opcode::OrlCarryNot => carry_from_bit(machine, first, |bit| carry || !bit),
        Opcode::Jc => return branch(carry, first),
        Opcode::Jnc => return branch(!carry, first),
        Opcode::Jb => return branch(read(machine, first) & bit_mask(first) != 0, second),
        Opcode::Jnb => return branch(read(machine, first) & bit_mask(first) == 0, second),
        Opcode::Jbc => {
            let old = modify(machine, first, |value| value & !bit_mask(first));
            return branch(old & bit_mask(first) != 0, second);
        }
        Opcode::Jz => return branch(read(machine, first) == 0, second),
        Opcode::Jnz => return branch(read(machine, first) != 0, second),
        Opcode::Cjne => {
            let (left, right) = (read(machine, first), read(machine, second));
            set_carry(machine, left < right);
            return branch(left != right, third);
        }
        Opcode::Djnz => return branch(modify(machine, first, |value| value.wrapping_sub(1)) != 1, second),
        Opcode::Sjmp | Opcode::Ajmp | Opcode::Ljmp => return branch(true, first),
        Opcode::JmpIndexed => {
            return Flow::Jump(read_pair(machine, second).wrapping_add(read(machine, first).into()).into());
        }
        Opcode::Acall | Opcode::Lcall => return Flow::Call(constant(first) & 0xFFFF),
        Opcode::Ret | Opcode::Reti => return Flow::Return,
    }
    Flow::Next
}

/// The program counter has 16 bits, so a relative target wraps.
#[inline]
fn branch<R: RegisterName>(taken: bool, target: Operand<R, u32>) -> Flow {
    if taken { Flow::Jump(constant(target) & 0xFFFF) } else { Flow::Next }
}

#[inline]
fn constant<R: RegisterName>(operand: Operand<R, u32>) -> u32 {
    match operand {
        Operand::Immediate(value) | Operand::Target(value) => value,
        _ => unreachable!("the form has a constant here"),
    }
}

#[inline]
fn bit_mask<R: RegisterName>(operand: Operand<R, u32>) -> u8 {
    match operand {
        Operand::RegisterBit(_, bit) | Operand::AddressBit(_, bit) => 1 << bit,
        _ => unreachable!("the form has a bit here"),
    }
}

#[inline]
fn direct(address: u32) -> Location {
    Location { space: if address < 0x80 { Space::Data } else { Space::Special }, address }
}

#[inline]
fn indirect<R: RegisterName>(machine: &mut Machine, pointer: R) -> Location {
    Location { space: Space::Data, address: (*machine.register(pointer)).into() }
}

#[inline]
fn external<R: RegisterName>(machine: &mut Machine, pointer: Operand<R, u32>) -> Location {
    let address = match pointer {
        Operand::Register(low) => u16::from_le_bytes([*machine.register(low), *machine.register(P2)]),
        pair => read_pair(machine, pair),
    };
    Location { space: Space::External, address: address.into() }
}

/// For a bit operand, its whole byte.
#[inline(always)]
fn read<R: RegisterName>(machine: &mut Machine, operand: Operand<R, u32>) -> u8 {
    match operand {
        Operand::Register(name) | Operand::RegisterBit(name, _) => {
            if name.index() == PSW.index() {
                refresh_parity(machine);
            }
            *machine.register(name)
        }
        Operand::Address(address) | Operand::AddressBit(address, _) => {
            if address as usize == PSW.index() {
                refresh_parity(machine);
            }
            machine.load(direct(address))
        }
        Operand::Indirect(pointer) => {
            let location = indirect(machine, pointer);
            machine.load(location)
        }
        Operand::Immediate(value) => value as u8,
        Operand::None | Operand::Pair(..) | Operand::Target(_) => unreachable!("the form has a byte here"),
    }
}

#[inline(always)]
fn write<R: RegisterName>(machine: &mut Machine, operand: Operand<R, u32>, value: u8) {
    match operand {
        Operand::Register(name) | Operand::RegisterBit(name, _) => *machine.register(name) = value,
        Operand::Address(address) | Operand::AddressBit(address, _) => machine.store(direct(address), value),
        Operand::Indirect(pointer) => {
            let location = indirect(machine, pointer);
            machine.store(location, value);
        }
        Operand::None | Operand::Pair(..) | Operand::Immediate(_) | Operand::Target(_) => {
            unreachable!("the form has a writable byte here")
        }
    }
}

/// Returns the old value.
#[inline]
fn modify<R: RegisterName>(machine: &mut Machine, operand: Operand<R, u32>, change: impl FnOnce(u8) -> u8) -> u8 {
    let old = read(machine, operand);
    write(machine, operand, change(old));
    old
}

#[inline]
fn combine<R: RegisterName>(
    machine: &mut Machine,
    target: Operand<R, u32>,
    source: Operand<R, u32>,
    operator: impl FnOnce(u8, u8) -> u8,
) {
    let right = read(machine, source);
    modify(machine, target, |left| operator(left, right));
}

#[inline]
fn read_pair<R: RegisterName>(machine: &mut Machine, operand: Operand<R, u32>) -> u16 {
    let Operand::Pair(low, high) = operand else { unreachable!("the form has DPTR here") };
    u16::from_le_bytes([*machine.register(low), *machine.register(high)])
}

#[inline]
fn write_pair<R: RegisterName>(machine: &mut Machine, operand: Operand<R, u32>, value: u16) {
    for (name, byte) in operand.registers().zip(value.to_le_bytes()) {
        *machine.register(name) = byte;
    }
}

/// Bit n of `left ^ right ^ result` is the carry, or the borrow, into position n.
#[inline]
fn add<R: RegisterName>(
    machine: &mut Machine,
    target: Operand<R, u32>,
    source: Operand<R, u32>,
    carry: bool,
    subtract: bool,
) {
    let (left, right) = (u16::from(read(machine, target)), u16::from(read(machine, source)));
    let term = right + u16::from(carry);
    let result = if subtract { left.wrapping_sub(term) } else { left + term };
    let carry_into = |position: u8| (left ^ right ^ result) >> position & 1 != 0;
    let flag = |set: bool, mask: u8| if set { mask } else { 0 };
    let flags =
        flag(carry_into(8), CARRY) | flag(carry_into(4), HALF_CARRY) | flag(carry_into(8) != carry_into(7), OVERFLOW);
    write(machine, target, result as u8);
    set_flags(machine, CARRY | HALF_CARRY | OVERFLOW, flags);
}

#[inline]
fn carry_from_bit<R: RegisterName>(machine: &mut Machine, bit: Operand<R, u32>, rule: impl FnOnce(bool) -> bool) {
    let value = read(machine, bit) & bit_mask(bit) != 0;
    set_carry(machine, rule(value));
}

#[inline]
fn set_carry(machine: &mut Machine, value: bool) {
    set_flags(machine, CARRY, if value { CARRY } else { 0 });
}

#[inline]
fn set_flags(machine: &mut Machine, mask: u8, flags: u8) {
    let status = &mut machine.special[PSW.index()];
    *status = *status & !mask | flags;
}

/// PSW.P follows A. Only a read of PSW can tell, so it is brought up to date there.
fn refresh_parity(machine: &mut Machine) {
    let odd = machine.special[A.index()].count_ones() % 2 == 1;
    set_flags(machine, PARITY, if odd { PARITY } else { 0 });
}
