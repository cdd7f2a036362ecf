//! Computes each value in no more bytes than are demanded of it. The bytes above become zeros that nothing looks at.

use takt_semantics::operators::{Binary, Width, bits};
use takt_semantics::rtl::{BlockId, Expression, Function, Operand, Operation, Program, Value};

use crate::analysis::{bytes_for, demanded_bits};
use crate::optimise::context::each_function;
use crate::optimise::edit::{Emitter, Extension, append, rewrite_block};
use crate::options::Options;

pub fn run(program: &mut Program, options: &Options) {
    each_function(program, options, |_, function, _| by_demand(function));
}

pub fn by_demand(function: &mut Function) -> bool {
    let demanded = demanded_bits(function);
    let mut changed = false;
    for block in function.blocks.ids().collect::<Vec<_>>() {
        changed |= rewrite_block(function, block, |emitter, operation| {
            let narrow = match *operation {
                Operation::Compute { result, expression } => {
                    compute(emitter, expression, emitter.widths[result], demanded[result])
                }
                // The back end reads only the demanded bytes, and whole loads are easier to recognise.
                Operation::Load { result, volatile: false, .. } if demanded[result] == 0 => {
                    Some(Operand::Constant(0, 1))
                }
                _ => None,
            };
            narrow.map(|narrow| emitter.copy(operation.results()[0], narrow)).is_some()
        });
    }
    changed | narrow_parameters(function, |parameter| (bytes_for(demanded[parameter]), Extension::Zero))
}

fn compute(emitter: &mut Emitter, expression: Expression, width: Width, demanded: u64) -> Option<Operand> {
    let needed = bytes_for(demanded);
    match expression {
        _ if demanded == 0 => Some(Operand::Constant(0, width)),
        // A mask that changes no demanded bit is idle.
        Expression::Binary(Binary::And, left, Operand::Constant(mask, _)) if demanded & !mask == 0 => Some(left),
        Expression::Binary(Binary::Or | Binary::Xor, left, Operand::Constant(mask, _)) if demanded & mask == 0 => {
            Some(left)
        }
        Expression::Binary(
            operator @ (Binary::ShiftRightUnsigned | Binary::ShiftRightSigned),
            left,
            Operand::Constant(count, _),
        ) => {
            // Only if the bits that the shift brings in are not demanded.
            let highest = u64::from(64 - demanded.leading_zeros()) + count;
            let needed = highest.div_ceil(8) as Width;
            (highest <= bits(width).into() && (needed < width || operator == Binary::ShiftRightSigned)).then(|| {
                let source = emitter.resize(left, needed);
                emitter.with_constant(Binary::ShiftRightUnsigned, source, count)
            })
        }
        Expression::SignExtend(source) if needed < width => Some(emitter.convert(source, needed, Extension::Sign)),
        // A variable count may reach past the narrow width.
        Expression::Binary(Binary::ShiftLeft, _, Operand::Value(_)) => None,
        _ if needed < width => low_bytes(emitter, expression, needed),
        _ => None,
    }
}

/// The low `width` bytes of an expression's result, computed from the low bytes of its operands, if it allows that.
/// A variable count of a left shift must be below `width` in bits.
pub fn low_bytes(emitter: &mut Emitter, expression: Expression, width: Width) -> Option<Operand> {
    let narrow = match expression {
        Expression::Binary(Binary::ShiftLeft, _, Operand::Constant(count, _)) if count >= bits(width).into() => {
            return Some(Operand::Constant(0, width));
        }
        Expression::Binary(Binary::ShiftLeft, left, count) => {
            Expression::Binary(Binary::ShiftLeft, emitter.resize(left, width), count)
        }
        Expression::Binary(operator, left, right) if !operator.is_shift() && !operator.is_division() => {
            Expression::Binary(operator, emitter.resize(left, width), emitter.resize(right, width))
        }
        Expression::Offset(pointer, distance) => {
            Expression::Offset(emitter.resize(pointer, width), emitter.resize(distance, width))
        }
        Expression::Select(condition, then, otherwise) => {
            Expression::Select(condition, emitter.resize(then, width), emitter.resize(otherwise, width))
        }
        _ => return None,
    };
    Some(emitter.compute(narrow, width))
}

/// Gives each block parameter the width that `choose` says, if that is less, and extends it on entry.
pub fn narrow_parameters(function: &mut Function, choose: impl Fn(Value) -> (Width, Extension)) -> bool {
    let blocks: Vec<BlockId> = function.blocks.ids().collect();
    let mut changed = false;
    for &block in blocks.iter().filter(|&&block| block != function.entry) {
        let code = &mut function.blocks[block];
        let mut emitter = Emitter::new(&mut function.widths, code.place);
        for parameter in &mut code.parameters {
            let (width, extension) = choose(*parameter);
            if width < emitter.widths[*parameter] {
                let narrow = emitter.widths.push(width);
                emitter.define(std::mem::replace(parameter, narrow), narrow.into(), extension);
                changed = true;
            }
        }
        code.instructions.splice(0..0, emitter.instructions);
    }
    for block in blocks.into_iter().filter(|_| changed) {
        let wanted = function.blocks[block]
            .terminator
            .edges()
            .into_iter()
            .flat_map(|edge| edge.arguments.iter().zip(&function.blocks[edge.target].parameters));
        let wanted: Vec<(Operand, Width)> =
            wanted.map(|(&argument, &parameter)| (argument, function.widths[parameter])).collect();
        let narrowed: Vec<Operand> = append(function, block, |emitter| {
            wanted.into_iter().map(|(argument, width)| emitter.resize(argument, width)).collect()
        });
        let arguments = function.blocks[block].terminator.edges_mut().into_iter().flat_map(|edge| &mut edge.arguments);
        arguments.zip(narrowed).for_each(|(argument, narrow)| *argument = narrow);
    }
    changed
}
