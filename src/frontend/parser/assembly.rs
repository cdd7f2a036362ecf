//! GNU's `asm` statement. Only an empty template is supported: programs use one as a barrier or to hide a value.

use super::Parser;
use crate::frontend::lexer::{Token, TokenKind};
use crate::frontend::names;
use crate::frontend::report::Checked;
use crate::frontend::tree::{Expression, Statement};

impl Parser<'_, '_> {
    /// `asm` qualifier* `(` string (`:` outputs (`:` inputs (`:` clobbers)?)?)? `) ;`
    pub(super) fn assembly(&mut self, keyword: Token, code: &mut Vec<Statement>) -> Checked<()> {
        while self.take(names::VOLATILE) || self.take(names::INLINE) {}
        let is_empty = self.at(names::OPEN_PAREN) && self.peek_ahead(1).kind == TokenKind::String && {
            self.next();
            self.plain_string()?.trim_ascii().is_empty()
        };
        if !is_empty {
            return Err(self.error(keyword.span, "inline assembly is not supported"));
        }
        let mut outputs: Vec<Option<Expression>> =
            self.operands()?.into_iter().map(|(_, output)| Some(output)).collect();
        for (constraint, input) in self.operands()? {
            // An input that is tied to an output passes through to it.
            let tied =
                constraint.first().and_then(|digit| outputs.get_mut(usize::from(digit.wrapping_sub(b'0')))?.take());
            code.push(match tied {
                Some(output) => {
                    let (ty, span) = (output.ty, input.span);
                    let value = self.check.cast(input, ty, span)?;
                    self.check.assign(output, value)?.into()
                }
                None => input.into(),
            });
        }
        code.extend(outputs.into_iter().flatten().map(Statement::from));
        if self.take(names::COLON) {
            while self.peek().kind == TokenKind::String || self.at(names::COMMA) {
                self.next();
            }
        }
        self.expect(names::CLOSE_PAREN)?;
        self.expect_semicolon()
    }

    /// (`:` ((`[` name `]`)? string `(` expression `)`),*)?
    fn operands(&mut self) -> Checked<Vec<(Vec<u8>, Expression)>> {
        let mut operands = Vec::new();
        let mut has_more = self.take(names::COLON) && !self.at(names::COLON) && !self.at(names::CLOSE_PAREN);
        while has_more {
            if self.take(names::OPEN_BRACKET) {
                self.identifier()?;
                self.expect(names::CLOSE_BRACKET)?;
            }
            operands.push((self.plain_string()?, self.parenthesised(Self::expression)?));
            has_more = self.take(names::COMMA);
        }
        Ok(operands)
    }
}
