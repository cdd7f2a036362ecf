//! Tries a question on inputs before the solver gets it, which costs far less than a circuit. Most questions have the
//! answer no, and many of the others are plain arithmetic, or have so few inputs that all can be tried.

use super::proof::{Question, Step};
use super::{Operator, linear};

const LANES: usize = 64;
const ROUNDS: usize = 4;
/// The most bits of unknowns for which every input is tried.
const MOST_BITS: u32 = 16;

/// A step's values for several inputs.
type Lanes = [u16; LANES];

/// Whether the two steps are equal for all inputs, if that shows without the solver.
pub(super) fn evaluate(question: &Question) -> Option<bool> {
    match sample(question)? {
        true if linear::are_equal(question) => Some(true),
        true => enumerate(question),
        false => Some(false),
    }
}

/// Whether the two steps are equal for every input, if there are few. Each unknown bit is one bit of a counter, whose
/// lowest bits number the lanes.
fn enumerate(question @ (steps, _): &Question) -> Option<bool> {
    let masks = || steps.iter().filter_map(|&step| if let Step::Unknown(mask) = step { Some(mask) } else { None });
    let bits = Some(masks().map(u16::count_ones).sum::<u32>()).filter(|&bits| bits <= MOST_BITS)?;
    let inputs = |counter: usize| {
        masks().scan(counter, |rest, mask| {
            let places = (0..16).filter(|place| mask >> place & 1 != 0);
            Some(places.fold(0, |input, place| input | (std::mem::replace(rest, *rest >> 1) as u16 & 1) << place))
        })
    };
    let of_lanes: Vec<Vec<u16>> = (0..LANES).map(|lane| inputs(lane).collect()).collect();
    let low: Vec<Lanes> =
        (0..of_lanes[0].len()).map(|index| std::array::from_fn(|lane| of_lanes[lane][index])).collect();
    let mut values = Vec::with_capacity(steps.len());
    for counter in (0..1 << bits).step_by(LANES) {
        let mut unknowns = low.iter().zip(inputs(counter)).map(|(low, high)| low.map(|low| low | high));
        if !agree(question, &mut values, |_| unknowns.next().expect("each unknown has its inputs"))? {
            return Some(false);
        }
    }
    Some(true)
}

/// Whether the two steps are equal for some likely inputs.
fn sample(question @ (steps, _): &Question) -> Option<bool> {
    let numbers = steps.iter().filter_map(|&step| if let Step::Number(number) = step { Some(number) } else { None });
    // Tests are for equality with these, or carry near them.
    let edges: Vec<u16> = numbers
        .chain([0])
        .flat_map(|number| [number, number.wrapping_neg(), number.wrapping_sub(1), !number])
        .collect();
    let mut state = 0x9E37_79B9_7F4A_7C15_u64;
    let mut input = |lane: usize| {
        state = state.wrapping_mul(0x5851_F42D_4C95_7F2D).wrapping_add(1);
        // In some lanes most inputs are alike, so that tests of several bytes hold too.
        match (state >> 61 < (lane % 8) as u64, lane / 8 % 4) {
            (true, 0 | 1) => 0,
            (true, 2) => u16::MAX,
            _ if state >> 60 & 1 == 0 => edges[(state >> 20) as usize % edges.len()],
            _ => (state >> 40) as u16,
        }
    };
    let mut values = Vec::with_capacity(steps.len());
    for _ in 0..ROUNDS {
        if !agree(question, &mut values, |mask| std::array::from_fn(|lane| input(lane) & mask))? {
            return Some(false);
        }
    }
    Some(true)
}

/// `unknown` gives the inputs of each unknown in turn, from its mask. `None` if a step has no fixed meaning.
fn agree(
    (steps, [left, right]): &Question,
    values: &mut Vec<Lanes>,
    mut unknown: impl FnMut(u16) -> Lanes,
) -> Option<bool> {
    values.clear();
    for &step in steps {
        values.push(match step {
            Step::Number(number) => [number; LANES],
            Step::Unknown(mask) => unknown(mask),
            Step::Apply(operator, arguments) => apply(operator, arguments.map(|position| &values[position])),
            Step::Congruent(..) => return None,
        });
    }
    Some(values[*left] == values[*right])
}

/// Each common operator has a loop of its own, which can then use vector instructions.
fn apply(operator: Operator, [first, second, third]: [&Lanes; 3]) -> Lanes {
    macro_rules! lanes {
        ($operator:expr, $second:expr) => {
            std::array::from_fn(|lane| $operator.apply([first[lane], $second(lane), third[lane]]))
        };
    }
    let (own, count) = (|lane: usize| second[lane], |_| second[0]);
    match operator {
        Operator::Add => lanes!(Operator::Add, own),
        Operator::Subtract => lanes!(Operator::Subtract, own),
        Operator::And => lanes!(Operator::And, own),
        Operator::Or => lanes!(Operator::Or, own),
        Operator::Xor => lanes!(Operator::Xor, own),
        Operator::ShiftLeft => lanes!(Operator::ShiftLeft, count),
        Operator::ShiftRight => lanes!(Operator::ShiftRight, count),
        _ => lanes!(operator, own),
    }
}
