use quickcheck::QuickCheck;

use super::{Atom, Atoms, Operator, Step, Sum, UNIT, are_equal};

const MASKS: [u16; 4] = [0xFFFF, 0xFF, 0xFF, 1];
const NUMBERS: [u16; 14] = [0, 1, 4, 7, 8, 15, 0x1F, 0x80, 0xFF, 0x0FF0, 0x5A, 0xFF00, 0xFF03, 0xFFFF];
/// The first of `NUMBERS` that is no count of a shift.
const COUNTS: usize = 6;

fn leaves() -> Vec<Step> {
    NUMBERS.map(Step::Number).into_iter().chain(MASKS.map(Step::Unknown)).collect()
}

fn steps_of(recipe: &[(u8, u8, u8)]) -> Vec<Step> {
    use Operator::*;
    let mut steps = leaves();
    for &(operator, left, right) in recipe {
        let earlier = |choice: u8| match usize::from(choice) % 8 {
            back @ ..4 => steps.len() - 1 - back,
            unknown => NUMBERS.len() + unknown - 4,
        };
        let operators =
            [Add, Add, Subtract, Subtract, And, And, Or, Xor, ShiftLeft, ShiftRight, IsZero, Multiply, Choose];
        let operator = operators[usize::from(operator) % operators.len()];
        let second = match operator {
            ShiftLeft | ShiftRight => usize::from(right) % COUNTS,
            _ if right < 128 => usize::from(right) % NUMBERS.len(),
            _ => earlier(right),
        };
        steps.push(Step::Apply(operator, [earlier(left), second, earlier(left / 8)]));
    }
    steps
}

/// The exact sum of each step has the step's value, and its bounds hold.
fn sums_have_their_steps_values(recipe: Vec<(u8, u8, u8)>, inputs: (u16, u16, u16, u16)) -> bool {
    let steps = steps_of(&recipe);
    let mut inputs = <[u16; 4]>::from(inputs).into_iter();
    let mut numbers: Vec<u16> = Vec::new();
    for &step in &steps {
        numbers.push(match step {
            Step::Number(number) => number,
            Step::Unknown(mask) | Step::Congruent(.., mask) => inputs.next().unwrap() & mask,
            Step::Apply(operator, arguments) => operator.apply(arguments.map(|position| numbers[position])),
        });
    }
    let mut atoms = Atoms::new();
    let values: Vec<_> = atoms.values(&steps).iter().map(|value| atoms.exact(value)).collect();
    let mut in_order: Vec<(&Atom, &usize)> = atoms.numbers.iter().collect();
    in_order.sort_by_key(|&(_, number)| number);
    let total = |sum: &Sum, known: &[i64]| -> i64 { sum.iter().map(|(&atom, times)| times * known[atom]).sum() };
    let mut known = vec![1; UNIT + 1];
    for (atom, _) in in_order {
        known.push(match atom {
            Atom::Unknown(position) => numbers[*position].into(),
            Atom::Result(operator, sums) => operator.apply(sums.each_ref().map(|sum| total(sum, &known) as u16)).into(),
            Atom::Quotient(sum, count) => total(sum, &known) >> count,
        });
    }
    values
        .iter()
        .zip(numbers.into_iter().map(i64::from))
        .all(|(value, number)| total(&value.sum, &known) == number && (value.least..=value.most).contains(&number))
}

#[test]
fn sums_are_right() {
    QuickCheck::new().tests(5_000).quickcheck(sums_have_their_steps_values as fn(_, _) -> bool);
}

#[test]
fn a_word_less_a_byte_has_the_high_byte_that_the_borrow_gives() {
    use Operator::*;
    let mut steps = leaves();
    let number = |wanted: u16| NUMBERS.iter().position(|&number| number == wanted).unwrap();
    let mut apply = |operator: Operator, first: usize, second: usize| {
        steps.push(Step::Apply(operator, [first, second, 0]));
        steps.len() - 1
    };
    let (word, byte) = (NUMBERS.len(), NUMBERS.len() + 1);
    let difference = apply(Subtract, word, byte);
    let wide = apply(ShiftRight, difference, number(8));
    let (low, high) = (apply(And, word, number(0xFF)), apply(ShiftRight, word, number(8)));
    let low = apply(Subtract, low, byte);
    let borrow = apply(ShiftRight, low, number(8));
    let borrow = apply(And, borrow, number(1));
    let narrow = apply(Subtract, high, borrow);
    let narrow = apply(And, narrow, number(0xFF));
    assert!(are_equal(&(steps.clone(), [wide, narrow])));
    assert!(!are_equal(&(steps, [wide, high])));
}

#[test]
fn a_sum_that_would_overflow_proves_nothing() {
    let mut steps = leaves();
    let mut last = NUMBERS.len();
    for _ in 0..100 {
        steps.push(Step::Apply(Operator::Add, [last, last, 0]));
        last = steps.len() - 1;
    }
    assert!(!are_equal(&(steps, [last, 1])));
}
