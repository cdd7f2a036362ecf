//! The expression of an `#if`, in 64-bit arithmetic.

use super::Preprocessor;
use crate::frontend::arithmetic::{Format, Operator};
use crate::frontend::lexer::{Token, TokenKind};
use crate::frontend::literals::{self, Encoding, Number};
use crate::frontend::names::{self, Name};
use crate::frontend::report::Checked;
use crate::frontend::sources::Span;
use crate::frontend::target;

#[derive(Clone, Copy)]
struct Value {
    bits: u64,
    signed: bool,
}

impl From<bool> for Value {
    fn from(truth: bool) -> Self {
        Self { bits: truth.into(), signed: true }
    }
}

/// The tokens still to be read, last first, above an `End`.
type Input = Vec<Token>;

fn peek(input: &Input) -> Token {
    input[input.len() - 1]
}

fn take(input: &mut Input, name: Name) -> bool {
    input.pop_if(|token| token.name == name).is_some()
}

/// Each function takes `is_live`, which is false in an operand whose value cannot matter.
impl Preprocessor<'_> {
    pub(super) fn condition(&mut self, tokens: &[Token], directive: Span) -> Checked<u64> {
        self.in_condition = true;
        let expanded = self.expand_all(tokens, directive);
        self.in_condition = false;
        let mut input = expanded?;
        input.push(Token::end(tokens.last().map_or(directive, |last| last.span)));
        input.reverse();
        let value = self.choice(&mut input, true)?;
        match peek(&input) {
            Token { kind: TokenKind::End, .. } => Ok(value.bits),
            Token { name: names::OPEN_PAREN, span, .. } => {
                Err(self.report.error(span, "what precedes this `(` is not a macro that takes arguments"))
            }
            extra => Err(self.report.error(extra.span, "expected an operator")),
        }
    }

    fn expect(&mut self, input: &mut Input, name: Name) -> Checked<()> {
        if take(input, name) {
            return Ok(());
        }
        Err(self.report.error(peek(input).span, format!("expected `{}`", self.report.text(name))))
    }

    fn choice(&mut self, input: &mut Input, is_live: bool) -> Checked<Value> {
        let test = self.infix(input, 0, is_live)?;
        if !take(input, names::QUESTION) {
            return Ok(test);
        }
        self.nested(peek(input).span, |this| {
            let then = this.choice(input, is_live && test.bits != 0)?;
            this.expect(input, names::COLON)?;
            let otherwise = this.choice(input, is_live && test.bits == 0)?;
            Ok(Value {
                bits: if test.bits != 0 { then.bits } else { otherwise.bits },
                signed: then.signed && otherwise.signed,
            })
        })
    }

    /// Operators that bind more tightly than `floor`.
    fn infix(&mut self, input: &mut Input, floor: u8, is_live: bool) -> Checked<Value> {
        let mut left = self.prefix(input, is_live)?;
        while let token = peek(input)
            && let Some((operator, precedence)) = Operator::infix(token.name)
            && precedence > floor
        {
            input.pop();
            let is_decided = operator.is_logical() && (left.bits != 0) == (operator == Operator::LogicalOr);
            let right = self.infix(input, precedence, is_live && !is_decided)?;
            let format = Format { width: 8, signed: left.signed && (right.signed || operator.is_shift()) };
            let bits = match operator.exact(&format.value(left.bits).into(), &format.value(right.bits).into()) {
                Some(exact) => format.wrap_exact(&exact),
                None if !is_live => 0,
                None if operator.is_shift() => {
                    return Err(self.report.error(token.span, "the shift count is out of range"));
                }
                None => return Err(self.report.error(token.span, "division by zero")),
            };
            left = Value { bits, signed: format.signed || operator.is_comparison() || operator.is_logical() };
        }
        Ok(left)
    }

    fn prefix(&mut self, input: &mut Input, is_live: bool) -> Checked<Value> {
        let token = peek(input);
        input.pop_if(|token| token.kind != TokenKind::End);
        self.spend_on_text(self.report.names.bytes(token.name).len(), token.span)?;
        match (token.kind, token.name) {
            (TokenKind::Identifier, name) => Ok((name == names::TRUE).into()),
            (TokenKind::Number, _) => match literals::number(token, self.report)? {
                (Number::Integer(literal), false) => Ok(Value {
                    bits: literal.value,
                    signed: !literal.is_unsigned && i64::try_from(literal.value).is_ok(),
                }),
                _ => Err(self.report.error(token.span, "the preprocessor has only integers")),
            },
            (TokenKind::Character, name) => {
                let family = self.environment.family;
                let unit = target::character_type(family, Encoding::of(self.report.names.bytes(name))).format(family);
                let value = literals::character(token, unit.width, unit.signed, self.report)?;
                Ok(Value { bits: value.cast_unsigned(), signed: true })
            }
            (_, names::OPEN_PAREN) => {
                let value = self.nested(token.span, |this| this.choice(input, is_live))?;
                self.expect(input, names::CLOSE_PAREN).map(|()| value)
            }
            (_, operator @ (names::PLUS | names::MINUS | names::TILDE | names::NOT)) => {
                let value = self.nested(token.span, |this| this.prefix(input, is_live))?;
                Ok(match operator {
                    names::MINUS => Value { bits: value.bits.wrapping_neg(), ..value },
                    names::TILDE => Value { bits: !value.bits, ..value },
                    names::NOT => (value.bits == 0).into(),
                    _ => value,
                })
            }
            _ => Err(self.report.error(token.span, "expected a value in this condition")),
        }
    }
}
