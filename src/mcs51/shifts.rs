//! Turns a shift by a variable count into a choice of whole bytes, and a multiplication by a power of two from a table.
//! The shifts of a constant are a table themselves.

use std::collections::BTreeMap;

use takt_semantics::data::{Global, GlobalId, Globals, Initial, Space};
use takt_semantics::operators::{Binary, Comparison, Width, bits};
use takt_semantics::rtl::{Base, Condition, Expression, Memory, Operand, Operation, Program};
use takt_semantics::source::Place;

use crate::analysis::{Facts, Flow};
use crate::optimise::edit::{Emitter, rewrite_block};
use crate::options::{Level, Options};
use crate::pass::{Pass, Refusal};

pub const SCALE: Pass<Program> = Pass { name: "scale-shifts", run };

fn run(program: &mut Program, options: &Options) -> Result<(), Refusal> {
    let mut tables = Tables { globals: &mut program.globals, made: BTreeMap::new() };
    let largest_table = if options.level == Level::Speed { 128 } else { 8 };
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
                let constant = value.as_constant().filter(|_| (most + 1) * u64::from(width) <= largest_table);
                let shifted = match operator {
                    _ if let Some(constant) = constant => {
                        let table = tables.shifts_of(operator, constant, width, most.max(7));
                        look_up(emitter, table, count.byte, width)
                    }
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

/// The tables so far, by their bytes.
struct Tables<'a> {
    globals: &'a mut Globals,
    made: BTreeMap<Vec<u8>, GlobalId>,
}

impl Tables<'_> {
    /// A constant shifted by each count up to `most`.
    fn shifts_of(&mut self, operator: Binary, constant: u64, width: Width, most: u64) -> Operand {
        let entries = (0..=most).map(|count| operator.apply(constant, count, width).unwrap_or(0).to_le_bytes());
        let bytes: Vec<u8> = entries.flat_map(|entry| entry.into_iter().take(width.into())).collect();
        let id = *self.made.entry(bytes).or_insert_with_key(|bytes| {
            self.globals.push(Global {
                name: "shifted".into(),
                place: Place::default(),
                size: bytes.len() as u32,
                alignment: 1,
                space: Space::Code,
                address: None,
                read_only: true,
                initial: Initial::Bytes { bytes: bytes.clone(), relocations: Vec::new() },
                owner: None,
            })
        });
        Operand::Address { base: Base::Global(id), offset: 0, width: 2 }
    }
}

fn look_up(emitter: &mut Emitter, table: Operand, index: Operand, width: Width) -> Operand {
    let wide = emitter.resize(index, 2);
    let distance = if width == 1 { wide } else { emitter.with_constant(Binary::Multiply, wide, width.into()) };
    let pointer = emitter.compute(Expression::Offset(table, distance), 2);
    emitter.load(Memory { space: Space::Code, pointer, offset: 0 }, width)
}

struct Count {
    byte: Operand,
    most: u64,
}

impl Count {
    fn shift_left(&self, emitter: &mut Emitter, tables: &mut Tables<'_>, value: Operand) -> Operand {
        let product = self.scale(emitter, tables.shifts_of(Binary::ShiftLeft, 1, 1, 7), value);
        self.by_bytes(emitter, Binary::ShiftLeft, product)
    }

    /// `x >> k` is `x * 2^(7 - k) >> 7`, in one more byte.
    fn shift_right(&self, emitter: &mut Emitter, tables: &mut Tables<'_>, value: Operand) -> Operand {
        let width = emitter.width(value);
        let moved = self.by_bytes(emitter, Binary::ShiftRightUnsigned, value);
        let wide = emitter.resize(moved, width + 1);
        let product = self.scale(emitter, tables.shifts_of(Binary::ShiftRightUnsigned, 0x80, 1, 7), wide);
        let shifted = emitter.with_constant(Binary::ShiftRightUnsigned, product, 7);
        emitter.resize(shifted, width)
    }

    /// Multiplies by the table's entry for the low three bits of the count.
    fn scale(&self, emitter: &mut Emitter, table: Operand, value: Operand) -> Operand {
        let low = if self.most < 8 { self.byte } else { emitter.with_constant(Binary::And, self.byte, 7) };
        let power = look_up(emitter, table, low, 1);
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
