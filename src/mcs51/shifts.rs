//! Turns a shift by a variable count into a choice of whole bytes, and a multiplication by a power of two from a table.

use takt_semantics::data::{Global, GlobalId, Globals, Initial, Space};
use takt_semantics::operators::{Binary, Comparison, bits};
use takt_semantics::rtl::{Base, Condition, Expression, Memory, Operand, Operation, Program};
use takt_semantics::source::Place;

use crate::analysis::{Facts, Flow};
use crate::optimise::edit::{Emitter, rewrite_block};
use crate::options::Options;
use crate::pass::{Pass, Refusal};

pub const SCALE: Pass<Program> = Pass { name: "scale-shifts", run };

fn run(program: &mut Program, _: &Options) -> Result<(), Refusal> {
    let mut tables = Tables { globals: &mut program.globals, made: [None; 2] };
    for function in program.functions.values_mut() {
        if !function.operations().any(|operation| variable_shift(operation).is_some()) {
            continue;
        }
        let flow = Flow::of(function);
        let facts = Facts::of(function, &flow);
        for &block in &flow.order {
            rewrite_block(function, block, |emitter, operation| {
                let Some((operator, value, count)) = variable_shift(operation) else { return false };
                let width = emitter.width(value);
                let most = facts.at(block, count).high.min((bits(width) - 1).into());
                // One step is cheaper than a product, and a shift to the right needs a spare byte.
                if most <= 1 || width == 8 && operator != Binary::ShiftLeft {
                    return false;
                }
                let count = Count { byte: emitter.resize(count, 1), most };
                let shifted = match operator {
                    Binary::ShiftLeft => count.shift_left(emitter, &mut tables, value),
                    Binary::ShiftRightUnsigned => count.shift_right(emitter, &mut tables, value),
                    _ => {
                        let sign = emitter.with_constant(operator, value, (bits(width) - 1).into());
                        let flipped = emitter.binary(Binary::Xor, value, sign);
                        let shifted = count.shift_right(emitter, &mut tables, flipped);
                        emitter.binary(Binary::Xor, shifted, sign)
                    }
                };
                emitter.copy(operation.results()[0], shifted);
                true
            });
        }
    }
    Ok(())
}

fn variable_shift(operation: &Operation) -> Option<(Binary, Operand, Operand)> {
    match *operation {
        Operation::Compute { expression: Expression::Binary(operator, value, count @ Operand::Value(_)), .. } => {
            operator.is_shift().then_some((operator, value, count))
        }
        _ => None,
    }
}

/// The powers of two that fit a byte, rising and falling. Each is made when it is first needed.
struct Tables<'a> {
    globals: &'a mut Globals,
    made: [Option<GlobalId>; 2],
}

impl Tables<'_> {
    fn address(&mut self, falling: bool) -> Operand {
        let id = *self.made[usize::from(falling)].get_or_insert_with(|| {
            let bytes = (0..8).map(|index| if falling { 0x80 >> index } else { 1 << index }).collect();
            self.globals.push(Global {
                name: "powers of two".into(),
                place: Place::default(),
                size: 8,
                alignment: 1,
                space: Space::Code,
                address: None,
                read_only: true,
                initial: Initial::Bytes { bytes, relocations: Vec::new() },
                owner: None,
            })
        });
        Operand::Address { base: Base::Global(id), offset: 0, width: 2 }
    }
}

struct Count {
    byte: Operand,
    most: u64,
}

impl Count {
    fn shift_left(&self, emitter: &mut Emitter, tables: &mut Tables<'_>, value: Operand) -> Operand {
        let product = self.scale(emitter, tables.address(false), value);
        self.by_bytes(emitter, Binary::ShiftLeft, product)
    }

    /// `x >> k` is `x * 2^(7 - k) >> 7`, in one more byte.
    fn shift_right(&self, emitter: &mut Emitter, tables: &mut Tables<'_>, value: Operand) -> Operand {
        let width = emitter.width(value);
        let moved = self.by_bytes(emitter, Binary::ShiftRightUnsigned, value);
        let wide = emitter.resize(moved, width + 1);
        let product = self.scale(emitter, tables.address(true), wide);
        let shifted = emitter.with_constant(Binary::ShiftRightUnsigned, product, 7);
        emitter.resize(shifted, width)
    }

    /// Multiplies by the table's entry for the low three bits of the count.
    fn scale(&self, emitter: &mut Emitter, table: Operand, value: Operand) -> Operand {
        let low = if self.most < 8 { self.byte } else { emitter.with_constant(Binary::And, self.byte, 7) };
        let index = emitter.resize(low, 2);
        let pointer = emitter.compute(Expression::Offset(table, index), 2);
        let power = emitter.load(Memory { space: Space::Code, pointer, offset: 0 }, 1);
        let factor = emitter.resize(power, emitter.width(value));
        emitter.binary(Binary::Multiply, value, factor)
    }

    /// Shifts by the count without its low three bits.
    fn by_bytes(&self, emitter: &mut Emitter, operator: Binary, value: Operand) -> Operand {
        [32, 16, 8].into_iter().filter(|&step| step <= self.most).fold(value, |value, step| {
            let left = emitter.with_constant(Binary::And, self.byte, step);
            let condition = Condition { comparison: Comparison::NotEqual, left, right: Operand::constant(0, 1) };
            let shifted = emitter.with_constant(operator, value, step);
            emitter.compute(Expression::Select(condition, shifted, value), emitter.width(value))
        })
    }
}
