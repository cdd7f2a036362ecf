use std::num::Wrapping;

use quickcheck::quickcheck;

use super::{Operator, Term, Terms};
use crate::isa::Word;

/// Builds values from earlier ones as `recipe` says. The constants are those that the identities look for.
fn compute<W: Word>(inputs: [W; 3], recipe: &[(u8, u8, u8)], choose: impl Fn(W, W, W) -> W) -> Vec<W> {
    let mut values = inputs.to_vec();
    for &(operator, left, right) in recipe {
        let earlier = |choice: u8| values[values.len() - 1 - usize::from(choice) % values.len().min(5)];
        let number = W::number([0, 1, 0xFF, 0xFF00, 0x0F, 0x80, 0xFFFF][usize::from(right) % 7]);
        let (first, second) = (earlier(left), if right % 2 == 0 { earlier(right) } else { number });
        let count = [8, 8, 1, 4, 0][usize::from(right) % 5];
        values.push(match operator % 12 {
            0 => first + second,
            1 => first - second,
            2 => first * second,
            3 | 4 => first & second,
            5 => first | second,
            6 => first ^ second,
            7 => first << count,
            8 => first >> count,
            9 => first.is_zero(),
            10 => first.quotient(second),
            _ => choose(inputs[2] ^ W::number((left >> 7).into()), first, second),
        });
    }
    values
}

fn inputs(terms: &Terms) -> [Term<'_>; 3] {
    [0xFFFF, 0xFF, 1].map(|mask| terms.term(terms.variable(mask)))
}

quickcheck! {
    fn identities_keep_values(recipe: Vec<(u8, u8, u8)>) -> bool {
        let terms = Terms::default();
        let inputs = inputs(&terms);
        let symbolic = compute(inputs, &recipe, |bit, then, otherwise| {
            terms.term(terms.apply(Operator::Choose, [bit.id, then.id, otherwise.id]))
        });
        (0..16).all(|lane| {
            let numbers = inputs.map(|input| Wrapping(terms.samples(input.id)[lane]));
            let concrete = compute(numbers, &recipe, |bit, then, otherwise| if bit.0 == 1 { then } else { otherwise });
            symbolic.iter().zip(concrete).all(|(term, value)| {
                terms.samples(term.id)[lane] == value.0 && value.0 & !terms.possible(term.id) == 0
            })
        })
    }
}

#[test]
fn proves_a_carry_chain_equal_to_a_wide_sum() {
    let terms = Terms::default();
    let [low, high] = [(); 2].map(|()| terms.term(terms.variable(0xFF)));
    let wide = ((low | high << 8) + Term::number(5)) >> 8;
    let borrow = (low - Term::number(0xFB)).bit(8);
    assert!(terms.are_equal(wide.id, (high - Term::number(0xFF) - borrow).low().id));
    assert!(!terms.are_equal(wide.id, high.id));
}

#[test]
fn a_difference_that_samples_miss_is_still_found() {
    let terms = Terms::default();
    let [word, ..] = inputs(&terms);
    let nearly = word ^ (word ^ Term::number(0x1234)).is_zero();
    assert_eq!(terms.samples(word.id), terms.samples(nearly.id));
    assert!(!terms.are_equal(word.id, nearly.id));
}

#[test]
fn a_difference_at_one_input_is_found_wherever_the_unknown_bits_lie() {
    for masks in [[0x00FF, 0x00FF], [0xA5A5, 0x0FF0], [0x8001, 0x0002], [0x0000, 0xFFFF], [0x01FF, 0xFF00]] {
        for pattern in [0, 0xFFFF, 0x5A3C, 0xC1E7] {
            let terms = Terms::default();
            let [one, other] = masks.map(|mask| terms.term(terms.variable(mask)));
            // No constant of the question is near the input, so sampling does not find it.
            let [first, second] = [(one, masks[0]), (other, masks[1])].map(|(value, mask)| {
                ((value + (value << 3)) ^ Term::number((pattern & mask).wrapping_mul(9))).is_zero()
            });
            let sum = one + other;
            let nearly = sum ^ first & second;
            assert!(!terms.are_equal_at_length(sum.id, nearly.id), "{masks:x?} at {pattern:x}");
            assert!(terms.are_equal_at_length(sum.id, ((one ^ other) + ((one & other) << 1)).id));
        }
    }
}

#[test]
fn the_solver_knows_each_operator() {
    let terms = Terms::default();
    let [word, byte, bit] = inputs(&terms);
    let chosen = terms.term(terms.apply(Operator::Choose, [bit.id, word.id, byte.id]));
    let mask = Term::number(0) - bit;
    for (left, right) in [
        (word + byte, (word ^ byte) + ((word & byte) << 1)),
        (word - byte, word + (byte ^ Term::number(0xFFFF)) + Term::number(1)),
        (byte * Term::number(5), (byte << 2) + byte),
        (word | byte, word + byte - (word & byte)),
        (byte.is_zero(), (byte - Term::number(1)) >> 15),
        (chosen, byte ^ (word ^ byte) & mask),
    ] {
        assert_eq!(terms.decide_equal(left.id, right.id, u64::MAX), Some(true));
        assert_eq!(terms.decide_equal(left.id, (right + bit).id, u64::MAX), Some(false));
    }
}

#[test]
fn products_of_equal_operands_are_equal_at_length() {
    let terms = Terms::default();
    let [_, byte, _] = inputs(&terms);
    let (carry, is_full) = ((byte + Term::number(1)) >> 8, (byte ^ Term::number(0xFF)).is_zero());
    let nearly = is_full | (byte ^ Term::number(0x5B)).is_zero();
    assert!(terms.are_equal_at_length((byte * carry).id, (is_full * byte).id));
    assert_eq!(terms.samples((byte * carry).id), terms.samples((byte * nearly).id));
    assert!(!terms.are_equal_at_length((byte * carry).id, (byte * nearly).id));
}

#[test]
fn a_square_is_the_same_however_its_carry_was_found() {
    let terms = Terms::default();
    let [_, byte, _] = inputs(&terms);
    let difference = byte - Term::number(0xFF);
    let (low, square) = (difference.low(), difference.low() * difference.low());
    let borrowed = (Term::number(0) - Term::number(0xFF) - difference.bit(8)).low();
    let shared = ((square >> 8) + (low * borrowed).low()).low();
    let [first, second] = [borrowed, (byte + Term::number(1)) >> 8].map(|high| (shared + (low * high).low()).low());
    assert!(terms.are_equal_at_length(first.id, second.id));
}
