//! What each instruction does.

use super::flag::{ARITHMETIC, CARRY, HALF_CARRY, INTERRUPT, LOGIC, NEGATIVE, OVERFLOW, SHIFT, SIGN, TRANSFER, ZERO};
use super::{EIND, Opcode, RAMPZ, SREG, Z};
use crate::data::{Location, Space};
use crate::isa::{Flow, Machine, Operand, Physical, RegisterName};

/// The operands must be of the kinds that one of the opcode's forms admits.
#[inline]
pub fn execute<R: RegisterName>(machine: &mut Machine, opcode: Opcode, operands: &[Operand<R, u32>; 3]) -> Flow {
    use Opcode::*;
    let [first, second, third] = operands;
    let mut core = Core(machine);
    match opcode {
        Add => core.update(first, second, |core, left, right| core.add(left, right, false)),
        Adc => core.update(first, second, |core, left, right| core.add(left, right, core.is_set(CARRY))),
        Lsl => core.update(first, first, |core, left, right| core.add(left, right, false)),
        Rol => core.update(first, first, |core, left, right| core.add(left, right, core.is_set(CARRY))),
        Sub | Subi => core.update(first, second, Core::subtract),
        Sbc | Sbci => core.update(first, second, Core::subtract_on),
        Fill => core.update(first, first, Core::subtract_on),
        Cp | Cpi => _ = core.compute(first, second, Core::subtract),
        Cpc => _ = core.compute(first, second, Core::subtract_on),
        Neg => core.update(first, first, |core, value, _| core.subtract(0, value)),
        And | Andi => core.update(first, second, |core, left, right| core.logic(left & right, false)),
        Or | Ori => core.update(first, second, |core, left, right| core.logic(left | right, false)),
        Eor => core.update(first, second, |core, left, right| core.logic(left ^ right, false)),
        Tst => _ = core.compute(first, first, |core, value, _| core.logic(value, false)),
        Clr => core.update(first, first, |core, _, _| core.logic(0, false)),
        Inc => core.update(first, first, |core, value, _| core.logic(value.wrapping_add(1), value == 0x7F)),
        Dec => core.update(first, first, |core, value, _| core.logic(value.wrapping_sub(1), value == 0x80)),
        Com => core.update(first, first, |core, value, _| {
            core.set_flags(CARRY, CARRY);
            core.logic(!value, false)
        }),
        Swap => core.update(first, first, |_, value, _| value.rotate_left(4)),
        Lsr => core.update(first, first, |core, value, _| core.shift_right(value, false)),
        Asr => core.update(first, first, |core, value, _| core.shift_right(value, value >= 0x80)),
        Ror => core.update(first, first, |core, value, _| core.shift_right(value, core.is_set(CARRY))),
        Adiw => core.step_word(first, constant(second) as i16),
        Sbiw => core.step_word(first, -(constant(second) as i16)),

        Mul => core.multiply(first, second, [false, false], 0),
        Muls => core.multiply(first, second, [true, true], 0),
        Mulsu => core.multiply(first, second, [true, false], 0),
        Fmul => core.multiply(first, second, [false, false], 1),
        Fmuls => core.multiply(first, second, [true, true], 1),
        Fmulsu => core.multiply(first, second, [true, false], 1),

        Bld => {
            core.update(first, second, |core, value, bit| value & !(1 << bit) | u8::from(core.is_set(TRANSFER)) << bit)
        }
        Bst => {
            let is_set = core.bit(first, second);
            core.set_flags(TRANSFER, when(is_set, TRANSFER));
        }
        Cbi => core.update(first, second, |_, value, bit| value & !(1 << bit)),
        Sbi => core.update(first, second, |_, value, bit| value | 1 << bit),

        Sec => core.set_flags(CARRY, CARRY),
        Sez => core.set_flags(ZERO, ZERO),
        Sen => core.set_flags(NEGATIVE, NEGATIVE),
        Sev => core.set_flags(OVERFLOW, OVERFLOW),
        Ses => core.set_flags(SIGN, SIGN),
        Seh => core.set_flags(HALF_CARRY, HALF_CARRY),
        Set => core.set_flags(TRANSFER, TRANSFER),
        Sei => core.set_flags(INTERRUPT, INTERRUPT),
        Clc => core.set_flags(CARRY, 0),
        Clz => core.set_flags(ZERO, 0),
        Cln => core.set_flags(NEGATIVE, 0),
        Clv => core.set_flags(OVERFLOW, 0),
        Cls => core.set_flags(SIGN, 0),
        Clh => core.set_flags(HALF_CARRY, 0),
        Clt => core.set_flags(TRANSFER, 0),
        Cli => core.set_flags(INTERRUPT, 0),

        Mov | Ldi | In | Out | Lds | Sts => {
            let value = core.read(second);
            core.write(first, value);
        }
        Movw => {
            let value = core.pair(second);
            core.set_pair(first, value);
        }
        Ld => core.load(first, second, Mode::Displace(0), Space::Data),
        LdIncrement => core.load(first, second, Mode::Increment, Space::Data),
        LdDecrement => core.load(first, second, Mode::Decrement, Space::Data),
        Ldd => core.load(first, second, Mode::Displace(constant(third) as u16), Space::Data),
        St => core.store(first, Mode::Displace(0), second),
        StIncrement => core.store(first, Mode::Increment, second),
        StDecrement => core.store(first, Mode::Decrement, second),
        Std => core.store(first, Mode::Displace(constant(second) as u16), third),
        Push => {
            let value = core.read(first);
            core.0.push(value);
        }
        Pop => {
            let value = core.0.pop();
            core.write(first, value);
        }
        Lpm => core.load(first, second, Mode::Displace(0), Space::Code),
        LpmIncrement => core.load(first, second, Mode::Increment, Space::Code),
        LpmImplied => core.load(&R0, &pair(Z), Mode::Displace(0), Space::Code),
        Elpm => core.load_extended(first, 0),
        ElpmIncrement => core.load_extended(first, 1),
        ElpmImplied => core.load_extended(&R0, 0),

        Brcs => return branch(core.is_set(CARRY), first),
        Breq => return branch(core.is_set(ZERO), first),
        Brmi => return branch(core.is_set(NEGATIVE), first),
        Brvs => return branch(core.is_set(OVERFLOW), first),
        Brlt => return branch(core.is_set(SIGN), first),
        Brhs => return branch(core.is_set(HALF_CARRY), first),
        Brts => return branch(core.is_set(TRANSFER), first),
        Brie => return branch(core.is_set(INTERRUPT), first),
        Brcc => return branch(!core.is_set(CARRY), first),
        Brne => return branch(!core.is_set(ZERO), first),
        Brpl => return branch(!core.is_set(NEGATIVE), first),
        Brvc => return branch(!core.is_set(OVERFLOW), first),
        Brge => return branch(!core.is_set(SIGN), first),
        Brhc => return branch(!core.is_set(HALF_CARRY), first),
        Brtc => return branch(!core.is_set(TRANSFER), first),
        Brid => return branch(!core.is_set(INTERRUPT), first),
        Cpse => return skip(core.read(first) == core.read(second)),
        Sbrc | Sbic => return skip(!core.bit(first, second)),
        Sbrs | Sbis => return skip(core.bit(first, second)),

        Rjmp | Jmp => return Flow::Jump(constant(first)),
        Ijmp => return Flow::Jump(2 * u32::from(core.pair(&pair(Z)))),
        Eijmp => return Flow::Jump(2 * core.extended_z(EIND)),
        Rcall | Call => return Flow::Call(constant(first)),
        Icall => return Flow::Call(2 * u32::from(core.pair(&pair(Z)))),
        Eicall => return Flow::Call(2 * core.extended_z(EIND)),
        Ret => return Flow::Return,
        Reti => {
            core.set_flags(INTERRUPT, INTERRUPT);
            return Flow::Return;
        }
        Nop | Sleep | Break | Wdr | Spm => {}
    }
    Flow::Next
}

const R0: Operand<Physical, u32> = Operand::Register(Physical(0));

const fn pair(low: Physical) -> Operand<Physical, u32> {
    Operand::Pair(low, Physical(low.0 + 1))
}

#[inline]
fn constant<R>(operand: &Operand<R, u32>) -> u32 {
    match *operand {
        Operand::Immediate(value) | Operand::Target(value) => value,
        _ => unreachable!("the form has a constant here"),
    }
}

#[inline]
fn branch<R>(taken: bool, target: &Operand<R, u32>) -> Flow {
    if taken { Flow::Jump(constant(target)) } else { Flow::Next }
}

#[inline]
fn skip(taken: bool) -> Flow {
    if taken { Flow::Skip } else { Flow::Next }
}

#[inline]
fn when(condition: bool, flag: u8) -> u8 {
    if condition { flag } else { 0 }
}

/// The flags of `LOGIC`.
#[inline]
fn outcome(is_zero: bool, is_negative: bool, overflows: bool) -> u8 {
    when(is_zero, ZERO) | when(is_negative, NEGATIVE) | when(overflows, OVERFLOW) | when(is_negative != overflows, SIGN)
}

/// How an access uses its pointer.
#[derive(Clone, Copy)]
enum Mode {
    Displace(u16),
    /// After the access.
    Increment,
    /// Before the access.
    Decrement,
}

struct Core<'a>(&'a mut Machine);

impl Core<'_> {
    #[inline]
    fn read<R: RegisterName>(&mut self, operand: &Operand<R, u32>) -> u8 {
        match *operand {
            Operand::Register(name) => *self.0.register(name),
            Operand::Address(address) => self.0.load(Location { space: Space::Data, address }),
            _ => constant(operand) as u8,
        }
    }

    #[inline]
    fn write<R: RegisterName>(&mut self, operand: &Operand<R, u32>, value: u8) {
        match *operand {
            Operand::Register(name) => *self.0.register(name) = value,
            Operand::Address(address) => self.0.store(Location { space: Space::Data, address }, value),
            _ => unreachable!("the form has a register or an address here"),
        }
    }

    #[inline]
    fn pair<R: RegisterName>(&mut self, operand: &Operand<R, u32>) -> u16 {
        let Operand::Pair(low, high) = *operand else { unreachable!("the form has a pair here") };
        u16::from_le_bytes([*self.0.register(low), *self.0.register(high)])
    }

    #[inline]
    fn set_pair<R: RegisterName>(&mut self, operand: &Operand<R, u32>, value: u16) {
        let Operand::Pair(low, high) = *operand else { unreachable!("the form has a pair here") };
        *self.0.register(low) = value as u8;
        *self.0.register(high) = (value >> 8) as u8;
    }

    #[inline]
    fn bit<R: RegisterName>(&mut self, byte: &Operand<R, u32>, number: &Operand<R, u32>) -> bool {
        self.read(byte) >> constant(number) & 1 != 0
    }

    #[inline]
    fn is_set(&self, flag: u8) -> bool {
        self.0.data[SREG as usize] & flag != 0
    }

    #[inline]
    fn set_flags(&mut self, mask: u8, values: u8) {
        let status = &mut self.0.data[SREG as usize];
        *status = *status & !mask | values;
    }

    #[inline]
    fn compute<R: RegisterName>(
        &mut self,
        left: &Operand<R, u32>,
        right: &Operand<R, u32>,
        operation: impl FnOnce(&mut Self, u8, u8) -> u8,
    ) -> u8 {
        let (left, right) = (self.read(left), self.read(right));
        operation(self, left, right)
    }

    #[inline]
    fn update<R: RegisterName>(
        &mut self,
        left: &Operand<R, u32>,
        right: &Operand<R, u32>,
        operation: impl FnOnce(&mut Self, u8, u8) -> u8,
    ) {
        let result = self.compute(left, right, operation);
        self.write(left, result);
    }

    #[inline]
    fn add(&mut self, left: u8, right: u8, carry: bool) -> u8 {
        let sum = u16::from(left) + u16::from(right) + u16::from(carry);
        self.arithmetic(sum, left ^ right, true)
    }

    #[inline]
    fn subtract(&mut self, left: u8, right: u8) -> u8 {
        self.arithmetic(u16::from(left).wrapping_sub(right.into()), left ^ right, true)
    }

    /// A later byte of a subtraction: it takes the borrow, and is zero only if the earlier bytes were.
    #[inline]
    fn subtract_on(&mut self, left: u8, right: u8) -> u8 {
        let difference = u16::from(left).wrapping_sub(u16::from(right) + u16::from(self.is_set(CARRY)));
        self.arithmetic(difference, left ^ right, self.is_set(ZERO))
    }

    /// The carry or borrow into each bit is what the result has beyond the exclusive or of the operands.
    #[inline]
    fn arithmetic(&mut self, wide: u16, without_carries: u8, may_be_zero: bool) -> u8 {
        let carry_into = |bit: u32| (wide ^ u16::from(without_carries)) >> bit & 1 != 0;
        let result = wide as u8;
        let flags = outcome(result == 0 && may_be_zero, result >= 0x80, carry_into(7) != carry_into(8));
        self.set_flags(ARITHMETIC, flags | when(carry_into(8), CARRY) | when(carry_into(4), HALF_CARRY));
        result
    }

    #[inline]
    fn logic(&mut self, result: u8, overflows: bool) -> u8 {
        self.set_flags(LOGIC, outcome(result == 0, result >= 0x80, overflows));
        result
    }

    #[inline]
    fn shift_right(&mut self, value: u8, top: bool) -> u8 {
        let (result, carry) = (value >> 1 | u8::from(top) << 7, value & 1 != 0);
        self.set_flags(SHIFT, outcome(result == 0, top, top != carry) | when(carry, CARRY));
        result
    }

    #[inline]
    fn step_word<R: RegisterName>(&mut self, operand: &Operand<R, u32>, step: i16) {
        let value = self.pair(operand);
        let (result, carry) = value.overflowing_add_signed(step);
        let overflows = value.cast_signed().checked_add(step).is_none();
        self.set_flags(SHIFT, outcome(result == 0, result >= 0x8000, overflows) | when(carry, CARRY));
        self.set_pair(operand, result);
    }

    #[inline]
    fn multiply<R: RegisterName>(
        &mut self,
        left: &Operand<R, u32>,
        right: &Operand<R, u32>,
        signed: [bool; 2],
        shift: u32,
    ) {
        let widen = |value: u8, signed: bool| if signed { i32::from(value.cast_signed()) } else { i32::from(value) };
        let product = (widen(self.read(left), signed[0]) * widen(self.read(right), signed[1])) as u16;
        self.set_flags(CARRY | ZERO, when(product >= 0x8000, CARRY) | when(product << shift == 0, ZERO));
        self.set_pair(&pair(Physical(0)), product << shift);
    }

    #[inline]
    fn address<R: RegisterName>(&mut self, pointer: &Operand<R, u32>, mode: Mode) -> u32 {
        let value = self.pair(pointer);
        u32::from(match mode {
            Mode::Displace(distance) => value.wrapping_add(distance),
            Mode::Increment => {
                self.set_pair(pointer, value.wrapping_add(1));
                value
            }
            Mode::Decrement => {
                self.set_pair(pointer, value.wrapping_sub(1));
                value.wrapping_sub(1)
            }
        })
    }

    #[inline]
    fn load<R: RegisterName>(&mut self, target: &Operand<R, u32>, pointer: &Operand<R, u32>, mode: Mode, space: Space) {
        let address = self.address(pointer, mode);
        let value = self.0.load(Location { space, address });
        self.write(target, value);
    }

    #[inline]
    fn store<R: RegisterName>(&mut self, pointer: &Operand<R, u32>, mode: Mode, source: &Operand<R, u32>) {
        let value = self.read(source);
        let address = self.address(pointer, mode);
        self.0.store(Location { space: Space::Data, address }, value);
    }

    /// Z, with the I/O register at `high` as its third byte.
    fn extended_z(&mut self, high: u32) -> u32 {
        u32::from(self.0.data[high as usize]) << 16 | u32::from(self.pair(&pair(Z)))
    }

    fn load_extended<R: RegisterName>(&mut self, target: &Operand<R, u32>, step: u32) {
        let address = self.extended_z(RAMPZ);
        let value = self.0.load(Location { space: Space::Code, address });
        self.set_pair(&pair(Z), (address + step) as u16);
        self.0.data[RAMPZ as usize] = ((address + step) >> 16) as u8;
        self.write(target, value);
    }
}
