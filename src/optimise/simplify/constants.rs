//! Evaluates expressions and loads whose operands are numbers or constant addresses.

use takt_semantics::data::{GlobalId, Globals, Initial, Symbol};
use takt_semantics::operators::{Binary, Comparison, Width, mask, signed};
use takt_semantics::rtl::{Base, Condition, Edge, Expression, Memory, Operand, Terminator};

use crate::analysis::{direct_target, little_endian};

/// `None` if the result is not a constant operand, or is undefined behaviour.
pub fn evaluate(expression: Expression, width: Width, globals: &Globals) -> Option<Operand> {
    use Operand::{Address, Constant};
    match expression {
        Expression::Resize(Constant(bits, _)) => Some(Operand::constant(bits, width)),
        Expression::Resize(Address { base, offset, width: from }) if width <= from => {
            Some(Address { base, offset, width })
        }
        Expression::SignExtend(Constant(bits, from)) => {
            Some(Operand::constant(signed(bits, from).cast_unsigned(), width))
        }
        Expression::Binary(operator, Constant(left, _), Constant(right, _)) => {
            Some(Constant(operator.apply(left, right, width)?, width))
        }
        Expression::Binary(
            Binary::Subtract,
            Address { base, offset, .. },
            Address { base: other, offset: start, .. },
        ) if base == other && width <= 2 => Some(Operand::constant(offset.wrapping_sub(start) as u64, width)),
        Expression::Offset(Constant(pointer, _), Constant(distance, _)) => {
            Some(Operand::constant(pointer & !0xFFFF | pointer.wrapping_add(distance) & 0xFFFF, width))
        }
        Expression::Offset(Address { base, offset, width }, Constant(distance, from)) => {
            Some(Address { base, offset: offset.wrapping_add(signed(distance, from) as i16), width })
        }
        Expression::Test(condition) => Some(Constant(decide(condition, globals)?.into(), width)),
        Expression::Select(condition, then, otherwise) => {
            Some(if decide(condition, globals)? { then } else { otherwise })
        }
        _ => None,
    }
}

pub fn decide(Condition { comparison, left, right }: Condition, globals: &Globals) -> Option<bool> {
    let unequal = comparison.is_equality().then_some(comparison == Comparison::NotEqual);
    // How far the address may go and still be inside what it names. A fixed address may be anything, even zero.
    let size = |base: Base| match base {
        Base::Global(id) => globals[id].address.is_none().then_some(globals[id].size),
        Base::Function(_) | Base::Slot(_) => Some(1),
    };
    let is_inside =
        |base: Base, offset: i16| size(base).is_some_and(|size| u32::try_from(offset).is_ok_and(|at| at < size));
    match (left, right) {
        (Operand::Constant(left, width), Operand::Constant(right, _)) => Some(comparison.holds(left, right, width)),
        (Operand::Address { base, offset, width }, Operand::Address { base: other, offset: end, .. })
            if base == other =>
        {
            let is_ordered = width >= 2 && !comparison.is_signed() && offset >= 0 && end >= 0;
            let low = |offset: i16| offset as u64 & mask(width.min(2));
            (comparison.is_equality() || is_ordered).then(|| comparison.holds(low(offset), low(end), 2))
        }
        (Operand::Address { base, offset, width: 2.. }, Operand::Constant(0, _))
        | (Operand::Constant(0, _), Operand::Address { base, offset, width: 2.. }) => {
            unequal.filter(|_| is_inside(base, offset) || matches!(base, Base::Slot(_)) && offset >= 0)
        }
        (Operand::Address { base, offset, width: 2.. }, Operand::Address { base: other, offset: end, .. }) => {
            unequal.filter(|_| is_inside(base, offset) && is_inside(other, end))
        }
        _ => None,
    }
}

/// What a load from a constant address in read-only data gives.
pub fn load(source: Memory, width: Width, globals: &Globals) -> Option<Operand> {
    let (Base::Global(id), offset) = direct_target(source)? else { return None };
    if !globals[id].read_only || globals[id].address.is_some() {
        return None;
    }
    initial_value(globals, id, offset.try_into().ok()?, width)
}

/// What some bytes of an object hold at reset, if one operand can say it.
pub fn initial_value(globals: &Globals, id: GlobalId, offset: u32, width: Width) -> Option<Operand> {
    let Initial::Bytes { bytes, relocations } = &globals[id].initial else { return None };
    let end = offset + u32::from(width);
    let bytes = bytes.get(offset as usize..end as usize)?;
    match relocations.iter().find(|found| found.offset < end && offset < found.offset + u32::from(found.bytes)) {
        None => Some(Operand::Constant(little_endian(bytes), width)),
        Some(relocation) if relocation.offset == offset && relocation.bytes >= width => {
            let base = match relocation.symbol {
                Symbol::Global(id) => Base::Global(id),
                Symbol::Function(id) => Base::Function(id),
            };
            Some(Operand::Address { base, offset: relocation.addend as i16, width })
        }
        Some(_) => None,
    }
}

/// The edge that a terminator takes, given what its operands are.
pub fn taken_edge<'a>(
    terminator: &'a Terminator,
    known: impl Fn(Operand) -> Operand,
    globals: &Globals,
) -> Option<&'a Edge> {
    match terminator {
        Terminator::Goto(edge) => Some(edge),
        Terminator::Branch { condition, then, otherwise } => {
            let condition = Condition { left: known(condition.left), right: known(condition.right), ..*condition };
            Some(if decide(condition, globals)? { then } else { otherwise })
        }
        Terminator::Switch { value, arms } => {
            let value = known(*value).as_constant()?;
            Some(&arms[arms.partition_point(|arm| arm.first <= value) - 1].edge)
        }
        Terminator::Return(_) | Terminator::Exit(_) => None,
    }
}
