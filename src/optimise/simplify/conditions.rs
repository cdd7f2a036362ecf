//! Rules for comparisons. A constant goes on the right.

use takt_semantics::operators::Comparison::{
    AtLeastSigned, AtLeastUnsigned, Equal, LessSigned, LessUnsigned, NotEqual,
};
use takt_semantics::operators::{Binary, Comparison, Width, mask};
use takt_semantics::rtl::{Condition, Expression, Operand};

use super::Rule;
use super::builder::{Builder, defined};
use super::constants;

/// Each rule makes a condition simpler, so this is seldom reached.
const MAX_STEPS: usize = 16;

pub enum Outcome {
    Known(bool),
    Depends(Condition),
}

impl Builder<'_> {
    pub(super) fn simplify_condition(&mut self, condition: Condition) -> Outcome {
        let mut condition = Condition { left: defined(condition.left), right: defined(condition.right), ..condition };
        for _ in 0..MAX_STEPS {
            let Condition { comparison, left, right } = condition;
            let known = constants::decide(condition, self.globals)
                .or_else(|| (left == right).then(|| comparison.holds(0, 0, 1)))
                .or_else(|| self.fact(left).compare(comparison, self.fact(right)));
            if let Some(outcome) = known {
                return Outcome::Known(outcome);
            }
            match self.simpler_condition(condition) {
                Some(simpler) => condition = simpler,
                None => break,
            }
        }
        Outcome::Depends(condition)
    }

    pub(super) fn simplify_test(&mut self, condition: Condition) -> Option<Operand> {
        match self.simplify_condition(condition) {
            Outcome::Known(outcome) => Some(Operand::Constant(outcome.into(), 1)),
            Outcome::Depends(simpler) if simpler != condition => Some(self.build(Expression::Test(simpler), 1)),
            Outcome::Depends(Condition { comparison, left, right: Operand::Constant(0, _) })
                if comparison.is_equality() && self.fact(left).high == 1 =>
            {
                let flag = self.resize(left, 1);
                Some(Rule::TestOfFlag.gives(self.by_constant(Binary::Xor, flag, (comparison == Equal).into())))
            }
            Outcome::Depends(_) => None,
        }
    }

    pub(super) fn simplify_select(
        &mut self,
        condition: Condition,
        then: Operand,
        otherwise: Operand,
        width: Width,
    ) -> Option<Operand> {
        match self.simplify_condition(condition) {
            _ if then == otherwise => Some(Rule::SameChoice.gives(then)),
            Outcome::Known(outcome) => Some(Rule::SameChoice.gives(if outcome { then } else { otherwise })),
            Outcome::Depends(simpler) => {
                (simpler != condition).then(|| self.build(Expression::Select(simpler, then, otherwise), width))
            }
        }
    }

    /// The condition's outcome is not known from its operands' facts.
    fn simpler_condition(&mut self, condition: Condition) -> Option<Condition> {
        let Condition { comparison, left, right } = condition;
        if let Operand::Constant(constant, width) = left {
            // c < x is x >= c + 1, and c >= x is x < c + 1. Neither is open if c is the largest number.
            Rule::ConstantOnRight.fire();
            return Some(if comparison.is_equality() {
                Condition { comparison, left: right, right: left }
            } else {
                Condition {
                    comparison: comparison.negated(),
                    left: right,
                    right: Operand::constant(constant.wrapping_add(1), width),
                }
            });
        }
        if comparison.is_signed() && self.fact(left).is_non_negative() && self.fact(right).is_non_negative() {
            return Some(
                Rule::UnsignedComparison.gives(Condition { comparison: unsigned_comparison(comparison), ..condition }),
            );
        }
        self.narrower_condition(condition).or_else(|| match right {
            Operand::Constant(constant, width) => self.against_constant(comparison, left, constant, width),
            _ => None,
        })
    }

    /// Extended operands compare as their sources do.
    fn narrower_condition(&mut self, Condition { comparison, left, right }: Condition) -> Option<Condition> {
        let width = self.width(left);
        let source_width = |operand: Operand| match self.expression(operand) {
            Some(Expression::Resize(inner) | Expression::SignExtend(inner)) => self.width(inner).min(width),
            _ if operand.as_constant().is_some() => 1,
            _ => width,
        };
        let sources = source_width(left).max(source_width(right));
        let (left_fact, right_fact) = (self.fact(left), self.fact(right));
        let unsigned = left_fact.unsigned_bytes().max(right_fact.unsigned_bytes()).max(sources);
        let signed = left_fact.signed_bytes().max(right_fact.signed_bytes()).max(sources);
        // Sign extension keeps the unsigned order too.
        let (narrow, comparison) =
            if unsigned <= signed { (unsigned, unsigned_comparison(comparison)) } else { (signed, comparison) };
        (narrow < width).then(|| {
            Rule::NarrowComparison.gives(Condition {
                comparison,
                left: self.resize(left, narrow),
                right: self.resize(right, narrow),
            })
        })
    }

    fn against_constant(
        &mut self,
        comparison: Comparison,
        left: Operand,
        constant: u64,
        width: Width,
    ) -> Option<Condition> {
        let against = |comparison: Comparison, left: Operand, constant: u64| {
            Some(Condition { comparison, left, right: Operand::constant(constant, width) })
        };
        let sign = mask(width) ^ mask(width) >> 1;
        match (comparison, constant) {
            (LessUnsigned, 1) => return Rule::EdgeOfRange.gives(against(Equal, left, 0)),
            (AtLeastUnsigned, 1) => return Rule::EdgeOfRange.gives(against(NotEqual, left, 0)),
            (LessUnsigned, _) if constant == sign => return Rule::EdgeOfRange.gives(against(AtLeastSigned, left, 0)),
            (AtLeastUnsigned, _) if constant == sign => return Rule::EdgeOfRange.gives(against(LessSigned, left, 0)),
            (Equal | NotEqual, _) => {}
            _ => return None,
        }
        if constant.is_power_of_two() && self.fact(left).possible_ones() == constant {
            return Rule::SingleBit.gives(against(comparison.negated(), left, 0));
        }
        if let Some(Expression::Test(test)) = self.expression(left) {
            Rule::TestOfFlag.fire();
            return Some(if comparison == NotEqual {
                test
            } else {
                Condition { comparison: test.comparison.negated(), ..test }
            });
        }
        match (self.sole_expression(left)?, constant) {
            (Expression::Binary(Binary::Subtract | Binary::Xor, left, right), 0) => {
                Some(Rule::EqualDifference.gives(Condition { comparison, left, right }))
            }
            (Expression::Binary(Binary::Add, inner, Operand::Constant(addend, _)), _) => {
                Rule::EqualDifference.gives(against(comparison, inner, constant.wrapping_sub(addend)))
            }
            (Expression::Binary(Binary::Xor, inner, Operand::Constant(bits, _)), _) => {
                Rule::EqualDifference.gives(against(comparison, inner, constant ^ bits))
            }
            (Expression::Binary(Binary::ShiftRightUnsigned, inner, Operand::Constant(count, _)), 0) => {
                Rule::ShiftedToZero.gives(against(
                    if comparison == Equal { LessUnsigned } else { AtLeastUnsigned },
                    inner,
                    1 << count,
                ))
            }
            (Expression::Binary(Binary::And, inner, Operand::Constant(bits, _)), 0) => {
                let masked = Rule::MaskAtSource.gives(self.mask_at_source(inner, bits)?);
                Some(Condition { comparison, left: masked, right: Operand::Constant(0, self.width(masked)) })
            }
            _ => None,
        }
    }

    /// For a test of `operand & bits` against zero: the same bits, masked where they were before a shift.
    fn mask_at_source(&mut self, operand: Operand, bits: u64) -> Option<Operand> {
        let shifted = match self.sole_expression(operand)? {
            Expression::Resize(inner) if self.width(inner) > self.width(operand) => inner,
            _ => operand,
        };
        self.sole_expression(shifted)?;
        match self.with_constant(shifted)? {
            (Binary::ShiftRightUnsigned, source, count) if !count.is_multiple_of(8) => {
                Some(self.by_constant(Binary::And, source, bits << count))
            }
            (Binary::ShiftLeft, source, count) => Some(self.by_constant(Binary::And, source, bits >> count)),
            _ => None,
        }
    }
}

/// What the comparison is on operands that are not negative.
pub fn unsigned_comparison(comparison: Comparison) -> Comparison {
    match comparison {
        LessSigned => LessUnsigned,
        AtLeastSigned => AtLeastUnsigned,
        Equal | NotEqual | LessUnsigned | AtLeastUnsigned => comparison,
    }
}
