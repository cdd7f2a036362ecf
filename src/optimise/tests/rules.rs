//! Holds the simplifier's rules against `operators`, on small expressions that are dense in what the rules match.

use cranelift_entity::{PrimaryMap, SecondaryMap};
use takt_semantics::chip::Family;
use takt_semantics::data::Globals;
use takt_semantics::marks::Marks;
use takt_semantics::operators::{Binary, Width, bits};
use takt_semantics::rtl::{
    Block, Condition, Expression, Function, Inlining, Instruction, Operand, Operation, Terminator, Value,
};
use takt_semantics::source::Place;
use takt_semantics::table::Table;

use super::generate::Random;
use super::seeds;
use crate::analysis::tests::{COMPARISONS, OPERATORS};
use crate::optimise::context::Context;
use crate::optimise::edit::{Emitter, Extension};
use crate::optimise::simplify::{self, constants};
use crate::optimise::widths::narrow;
use crate::options::Level;

const EXPRESSIONS_PER_SEED: u64 = 100;
const SAMPLES: usize = 48;

/// A function of two parameters whose result is a chain of a few operations.
fn expression(random: &mut Random, width: Width) -> Function {
    let mut widths = PrimaryMap::new();
    let parameters: Vec<Value> = vec![widths.push(width), widths.push(width)];
    let mut emitter = Emitter::new(&mut widths, Place::default());
    let mut values: Vec<Operand> = parameters.iter().map(|&parameter| parameter.into()).collect();
    for _ in 0..2 + random.below(4) {
        let (last, other) = (values[values.len() - 1], random.pick(&values));
        let width = emitter.width(last);
        let other = match random.below(2) {
            0 => Operand::Constant(random.number(width), width),
            _ => emitter.convert(other, width, random.pick(&[Extension::Zero, Extension::Sign])),
        };
        let (left, right) = if random.below(4) == 0 { (other, last) } else { (last, other) };
        values.push(match (random.below(8), random.pick(&OPERATORS)) {
            (0, _) => {
                emitter.convert(last, random.pick(&[1, 2, 3, 4]), random.pick(&[Extension::Zero, Extension::Sign]))
            }
            (1, _) => {
                emitter.compute(Expression::Test(Condition { comparison: random.pick(&COMPARISONS), left, right }), 1)
            }
            (2, _) => emitter.binary(random.pick(&[Binary::And, Binary::Or, Binary::Add]), left, right),
            (_, operator) if operator.is_shift() => {
                let count = random.pick(&[1, 3, 4, 7, 8, 15, 16, 31]) % bits(width);
                emitter.with_constant(operator, last, count.into())
            }
            (_, operator) => emitter.binary(operator, left, right),
        });
    }
    let (instructions, result) = (emitter.instructions, values[values.len() - 1]);
    returning(parameters, widths, instructions, result)
}

pub fn returning(
    parameters: Vec<Value>,
    widths: PrimaryMap<Value, Width>,
    instructions: Vec<Instruction>,
    result: Operand,
) -> Function {
    let (place, mut blocks) = (Place::default(), Table::default());
    let entry = blocks.push(Block { parameters, instructions, terminator: Terminator::Return(vec![result]), place });
    let (name, inlining, slots) = ("expression".into(), Inlining::Free, Table::default());
    let mut function = Function {
        name,
        place,
        inlining,
        linkage: Default::default(),
        results: Vec::new(),
        entry,
        blocks,
        widths,
        slots,
    };
    function.results.push(function.width(result));
    function
}

/// `None` for undefined behaviour.
fn evaluate(
    function: &Function,
    arguments: [u64; 2],
    values: &mut SecondaryMap<Value, Option<Operand>>,
) -> Option<Operand> {
    let block = &function.blocks[function.entry];
    block.parameters.iter().zip(arguments).for_each(|(&parameter, argument)| {
        values[parameter] = Some(Operand::Constant(argument, function.widths[parameter]))
    });
    let known = |values: &SecondaryMap<Value, Option<Operand>>, operand: Operand| {
        operand.as_value().and_then(|value| values[value]).unwrap_or(operand)
    };
    for instruction in &block.instructions {
        let Operation::Compute { result, mut expression } = instruction.operation else { return None };
        expression.each_operand_mut(|operand| *operand = known(values, *operand));
        values[result] = Some(constants::evaluate(expression, function.widths[result], &Globals::default())?);
    }
    Some(known(values, *block.terminator.operands()[0]))
}

pub fn assert_agrees(original: &Function, inputs: impl Iterator<Item = [u64; 2]>) {
    let (globals, mut marks) = (Globals::default(), Marks::default());
    let mut context = Context {
        family: Family::Avr,
        level: Level::Speed,
        globals: &globals,
        marks: &mut marks,
        signatures: SecondaryMap::new().into(),
    };
    let mut simplified = original.clone();
    simplify::function(&mut simplified, &mut context);
    narrow::by_demand(&mut simplified);
    simplify::function(&mut simplified, &mut context);
    let mut values = SecondaryMap::new();
    for arguments in inputs.filter(|_| simplified != *original) {
        if let Some(expected) = evaluate(original, arguments, &mut values) {
            assert_eq!(
                evaluate(&simplified, arguments, &mut values),
                Some(expected),
                "on {arguments:?}\n{original}\n{simplified}"
            );
        }
    }
}

#[test]
fn rules_hold_on_samples_of_every_width() {
    for seed in seeds() {
        let mut random = Random(seed);
        for _ in 0..EXPRESSIONS_PER_SEED {
            let width = random.pick(&[1, 2, 2, 3, 4, 8]);
            let function = expression(&mut random, width);
            assert_agrees(&function, (0..SAMPLES).map(|_| [random.number(width), random.number(width)]));
        }
    }
}
