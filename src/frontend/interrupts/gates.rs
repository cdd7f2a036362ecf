//! The register bits that let interrupts through, and what a statement does to such bits.

use takt_semantics::chip::{Chip, Family, Series};
use takt_semantics::clight::{
    Child, Expression, ExpressionKind, Lvalue, LvalueKind, Program, StatementKind, Type, for_each_statement,
};
use takt_semantics::data::{Location, Space};
use takt_semantics::intrinsics::Intrinsic;
use takt_semantics::isa::{avr, mcs51};
use takt_semantics::operators::Binary;

use super::assembly::Powers;

/// Some bits of one byte of a register.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Gate {
    pub location: Location,
    pub mask: u8,
}

/// The bit without which no interrupt comes.
pub fn master(chip: &Chip) -> Gate {
    let location = match chip.family {
        Family::Avr => Location { space: Space::Data, address: avr::SREG - avr::IO_BASE + chip.features.io_base() },
        Family::Mcs51 => Location { space: Space::Special, address: mcs51::IE.0.into() },
    };
    Gate { location, mask: 0x80 }
}

/// Whether an lvalue is the master bit, or the register that holds it.
pub fn is_master(program: &Program, master: Gate, lvalue: &Lvalue) -> bool {
    let holder = fixed_location(program, lvalue).map(Location::holder);
    holder.is_some_and(|(byte, bit)| byte == master.location && bit.is_none_or(|bit| 1 << bit == master.mask))
}

/// Whether some function takes the address of the register that holds the master bit, other than to access it there.
pub fn is_master_addressed(program: &Program, master: Gate) -> bool {
    fn has_address(program: &Program, master: Gate, child: Child<'_>) -> bool {
        match child {
            Child::Lvalue(lvalue) if fixed_location(program, lvalue).is_some() => false,
            Child::Expression(Expression { kind: ExpressionKind::Address(lvalue), .. })
                if is_master(program, master, lvalue) =>
            {
                true
            }
            Child::Expression(pointer @ Expression { ty: Type::Pointer(_), .. })
                if constant(pointer) == Some(master.location.address.into()) =>
            {
                true
            }
            _ => child.children().into_iter().any(|child| has_address(program, master, child)),
        }
    }
    let mut is_addressed = false;
    for function in program.functions.values() {
        for_each_statement(&function.body, &mut |statement| {
            is_addressed |= statement.kind.children().into_iter().any(|child| has_address(program, master, child));
        });
    }
    is_addressed
}

/// Whether any statement may set the master bit.
pub fn may_open(program: &Program, chip: &Chip) -> bool {
    let mut opens = false;
    for function in program.functions.values() {
        for_each_statement(&function.body, &mut |statement| {
            opens |= Powers::of(program, chip, &statement.kind).opens(chip)
                || Change::of(program, chip, &statement.kind).iter().any(|change| change.may_set(master(chip)));
        });
    }
    opens
}

/// For each vector, bits of which one must be set before it can come. `None` where they are not known.
pub struct Gates(Vec<Option<Vec<Gate>>>);

/// The 8051's vectors that have a bit in IE and in IP, on every part.
pub const STANDARD_VECTORS: u8 = 5;

/// How the classic AVRs name the enable bit of a vector. `#` is the number of the peripheral, if the vector has one.
const ENABLE_BITS: [(&str, &str); 20] = [
    ("INT#", "INT#"),
    ("PCINT#", "PCIE# PCIE"),
    ("TIMER#_OVF TIM#_OVF", "TOIE#"),
    ("TIMER#_COMP", "OCIE#"),
    ("TIMER#_COMPA TIM#_COMPA", "OCIE#A"),
    ("TIMER#_COMPB TIM#_COMPB", "OCIE#B"),
    ("TIMER#_COMPC", "OCIE#C"),
    ("TIMER#_CAPT TIM#_CAPT", "ICIE# TICIE#"),
    ("USART#_RX USART#_RXC", "RXCIE#"),
    ("USART#_TX USART#_TXC", "TXCIE#"),
    ("USART#_UDRE", "UDRIE#"),
    ("SPI#_STC", "SPIE#"),
    ("TWI#", "TWIE#"),
    ("ADC", "ADIE"),
    ("ANALOG_COMP ANA_COMP", "ACIE"),
    ("EE_READY EE_RDY", "EERIE"),
    ("SPM_READY SPM_RDY SPM_Ready", "SPMIE"),
    ("WDT", "WDIE WDTIE"),
    ("USI_START USI_STR", "USISIE"),
    ("USI_OVF USI_OVERFLOW", "USIOIE"),
];

impl Gates {
    pub fn of(chip: &Chip) -> Self {
        let bits: Vec<(String, Gate)> = match (chip.family, chip.features.series) {
            (Family::Avr, Series::Classic) => named_bits(chip, |_| true),
            (Family::Mcs51, _) => named_bits(chip, holds_enable_bits),
            _ => Vec::new(),
        };
        let of_vector = |number: u32| {
            let gates: Vec<Gate> = match (chip.family, chip.features.series) {
                (Family::Mcs51, _) if number < STANDARD_VECTORS.into() => {
                    vec![Gate { mask: 1 << number, ..master(chip) }]
                }
                (Family::Mcs51, _) => further_enable_bits(chip, chip.vectors.name(number)?, &bits),
                (Family::Avr, Series::Classic) => enable_bits(chip.vectors.name(number)?, &bits),
                (Family::Avr, _) => registers_of_peripheral(chip, chip.vectors.name(number)?),
            };
            Some(gates).filter(|gates| !gates.is_empty())
        };
        Self((0..chip.vectors.count()).map(of_vector).collect())
    }

    pub fn of_vector(&self, vector: u8) -> Option<&[Gate]> {
        self.0.get(usize::from(vector))?.as_deref()
    }
}

fn named_bits(chip: &Chip, is_wanted: fn(&str) -> bool) -> Vec<(String, Gate)> {
    let registers = chip.registers().iter().filter(|register| register.bytes == 1 && is_wanted(&register.name));
    let bits = registers.flat_map(|register| {
        let bits = register.fields.iter().flat_map(|field| field.bits());
        bits.map(|(name, position)| (name, Gate { location: register.location, mask: 1 << position }))
    });
    bits.collect()
}

/// Where the vector has no number, a bit of any number counts.
fn enable_bits(vector: &str, bits: &[(String, Gate)]) -> Vec<Gate> {
    let number = |pattern: &str, name: &'_ str| -> Option<String> {
        let Some((before, after)) = pattern.split_once('#') else { return (pattern == name).then(String::new) };
        let digits = name.strip_prefix(before)?.strip_suffix(after)?;
        digits.bytes().all(|byte| byte.is_ascii_digit()).then(|| digits.into())
    };
    let row = ENABLE_BITS
        .iter()
        .find_map(|(vectors, names)| Some((vectors.split(' ').find_map(|pattern| number(pattern, vector))?, names)));
    let Some((wanted, names)) = row else { return Vec::new() };
    let fits = |name: &str| {
        let mut numbers = names.split(' ').filter_map(|pattern| number(pattern, name));
        numbers.any(|own| wanted.is_empty() || own.is_empty() || own == wanted)
    };
    bits.iter().filter(|(name, _)| fits(name)).map(|&(_, gate)| gate).collect()
}

fn holds_enable_bits(register: &str) -> bool {
    ["IE", "EIE", "EICON", "INT_CLKO", "CMOD", "CCAPM", "AUXINTIF"].iter().any(|start| register.starts_with(start))
}

/// For a vector that the first 8051 did not have: the bit of an enable register that is named after it. Without one, it
/// takes any bit of such a register that is not another vector's.
fn further_enable_bits(chip: &Chip, vector: &str, bits: &[(String, Gate)]) -> Vec<Gate> {
    let named_after = |vector: &str| {
        let short = vector.replace("TF", "T").replace("SI", "S");
        let names = [format!("E{short}"), format!("EI{vector}"), format!("IE_{}", vector.replace("SI", "UART"))];
        bits.iter().find(|(name, _)| names.contains(name)).map(|&(_, gate)| gate)
    };
    if let Some(gate) = named_after(vector) {
        return vec![gate];
    }
    let standard = Gate { mask: master(chip).mask | ((1 << STANDARD_VECTORS) - 1), ..master(chip) };
    let others = chip.vectors.iter().filter_map(|other| named_after(&other.name)).chain([standard]);
    let taken: Vec<Gate> = others.collect();
    let registers = chip.registers().iter().filter(|register| holds_enable_bits(&register.name));
    let rest = |location: Location| {
        let own = taken.iter().filter(|gate| gate.location == location);
        Gate { location, mask: own.fold(0xFF, |mask, gate| mask & !gate.mask) }
    };
    registers.map(|register| rest(register.location)).collect()
}

/// On the newer AVRs a vector and the registers of its peripheral start with the same name.
fn registers_of_peripheral(chip: &Chip, vector: &str) -> Vec<Gate> {
    let Some((peripheral, _)) = vector.split_once('_') else { return Vec::new() };
    let own = chip.registers().iter().filter(|register| register.name.split('_').next() == Some(peripheral));
    let controls = own.filter(|register| register.name.contains("CTRL") || register.name.contains("CONFIG"));
    controls.map(|register| Gate { location: register.location, mask: 0xFF }).collect()
}

/// What a write does to one byte of a register.
#[derive(Clone, Copy, Debug)]
pub struct Change {
    pub location: Location,
    /// The bits that it may set, and those that may keep their values.
    pub set: u8,
    pub kept: u8,
    /// Whether the source gives the value as a constant.
    pub is_constant: bool,
}

impl Change {
    /// The writes of a statement to constant addresses.
    pub fn of(program: &Program, chip: &Chip, kind: &StatementKind) -> Vec<Self> {
        let (target, operator, value) = match kind {
            &StatementKind::Intrinsic(Intrinsic::Interrupts(are_on)) => return vec![Self::of_master(chip, are_on)],
            StatementKind::VolatileWrite { target, value } | StatementKind::Assign { target, value } => {
                (target, None, value)
            }
            StatementKind::VolatileUpdate { target, operator, value } => (target, Some(*operator), value),
            _ => return Vec::new(),
        };
        let Some(first) = fixed_location(program, target) else { return Vec::new() };
        let (is_constant, bits) = (constant(value).is_some(), possible_bits(value));
        if let (location, Some(position)) = first.holder() {
            let (mask, may_be_set) = (1 << position, bits != 0);
            let is_kept = operator.is_some_and(|operator| operator != Binary::And || may_be_set);
            let set = if may_be_set && operator != Some(Binary::And) { mask } else { 0 };
            return vec![Self { location, set, kept: if is_kept { 0xFF } else { !mask }, is_constant }];
        }
        let of_byte = |index: u32| {
            let byte = bits.checked_shr(8 * index).unwrap_or(u64::MAX) as u8;
            let (set, kept) = match operator {
                None => (byte, 0),
                Some(Binary::And) => (0, byte),
                Some(Binary::Or | Binary::Xor) => (byte, 0xFF),
                Some(_) => (0xFF, 0),
            };
            Self { location: Location { address: first.address + index, ..first }, set, kept, is_constant }
        };
        (0..program.size_of(target.ty)).map(of_byte).collect()
    }

    pub fn of_master(chip: &Chip, is_set: bool) -> Self {
        let Gate { location, mask } = master(chip);
        Self { location, set: if is_set { mask } else { 0 }, kept: !mask, is_constant: true }
    }

    pub fn may_set(&self, gate: Gate) -> bool {
        self.location == gate.location && self.set & gate.mask != 0
    }
}

/// The address of an lvalue, if the source fixes it.
pub fn fixed_location(program: &Program, lvalue: &Lvalue) -> Option<Location> {
    let address = match &lvalue.kind {
        LvalueKind::Local(_) => return None,
        LvalueKind::Global(id) => program.globals[*id].address?,
        LvalueKind::Part(whole, offset) => fixed_location(program, whole)?.address + offset,
        LvalueKind::Dereference(pointer) => constant(pointer)? as u32 & 0xFFFF,
    };
    Some(Location { space: program.space_of(lvalue), address })
}

/// The value of a constant, or of a pointer that is made of constants.
pub fn constant(expression: &Expression) -> Option<u64> {
    match &expression.kind {
        ExpressionKind::Constant(bits) => Some(*bits),
        ExpressionKind::Cast(operand) if matches!(expression.ty, Type::Pointer(_)) => constant(operand),
        ExpressionKind::Offset(pointer, distance) => Some((constant(pointer)? + constant(distance)?) & 0xFFFF),
        _ => None,
    }
}

/// The bits that may be set.
fn possible_bits(expression: &Expression) -> u64 {
    match &expression.kind {
        ExpressionKind::Constant(bits) => *bits,
        ExpressionKind::Cast(operand) if !operand.ty.is_signed() => possible_bits(operand),
        ExpressionKind::Cast(operand) => possible_bits(operand) | !0xFF,
        ExpressionKind::Binary(Binary::And, left, right) => possible_bits(left) & possible_bits(right),
        ExpressionKind::Binary(Binary::Or, left, right) => possible_bits(left) | possible_bits(right),
        _ => u64::MAX,
    }
}
