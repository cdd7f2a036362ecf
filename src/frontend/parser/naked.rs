//! What assembly means for the function and the file around it.
//!
//! A naked function that holds only assembly is a routine, assembled with the file's other assembly. So is an 8051
//! function whose assembly has further entries. Any other is compiled as usual, and its statements get the parameters
//! and give the result where the peer's convention has them.

use std::sync::Arc;

use rustc_hash::FxHashMap;
use takt_semantics::chip::Family;
use takt_semantics::clight::Inlining;
use takt_semantics::data::Space;
use takt_semantics::foreign::{Input, SourceLine, Term};
use takt_semantics::intrinsics::Intrinsic;
use takt_semantics::isa::{Physical, mcs51};
use takt_semantics::source::Place;

use super::Parser;
use super::scopes::Binding;
use crate::assembler::{self, fragment::without_escapes};
use crate::frontend::assembly::{Foreign, InlineId, Value, start_up};
use crate::frontend::lexer::Token;
use crate::frontend::names::{self, Name};
use crate::frontend::report::Checked;
use crate::frontend::sources::Span;
use crate::frontend::symbols::{Body, Definition, Properties, Strength, SymbolId};
use crate::frontend::target::Integer;
use crate::frontend::tree::{Expression, ExpressionKind, Function, Statement, StatementKind};
use crate::frontend::types::{Qualifiers, Type};
use crate::peers;

/// The assembly of the file that is being read.
#[derive(Default)]
pub struct OpenAssembly {
    /// What is outside functions, and the routines.
    pub outside: Vec<SourceLine>,
    /// The names that the routines have for their operands.
    operands: Vec<(String, Value)>,
    routines: Vec<(SymbolId, Strength, String)>,
    /// The statements of the function that is being read, and those of the earlier ones.
    pub in_function: Vec<InlineId>,
    finished: Vec<(SymbolId, InlineId)>,
    /// Makes names unique.
    pub count: usize,
}

/// Whether the statement has no code.
fn is_idle(statement: &Statement, function: &Function) -> bool {
    match &statement.kind {
        StatementKind::Evaluate(value) => {
            !value.has_effects || matches!(value.kind, ExpressionKind::Intrinsic(Intrinsic::Barrier))
        }
        StatementKind::Declare(_) => true,
        &StatementKind::Label(label) => !function.labels[label].is_target,
        _ => false,
    }
}

fn is_return(line: &SourceLine) -> bool {
    matches!(&*assembler::mnemonic(line), "ret" | "reti")
}

impl Parser<'_, '_> {
    /// `start` is the position of the function's first token. `None` if it has become a routine.
    pub(super) fn finish_function(
        &mut self,
        symbol: SymbolId,
        strength: Strength,
        mut function: Function,
        statements: &[InlineId],
        start: usize,
    ) -> Checked<Option<Function>> {
        let (properties, result) = (self.check.symbols[symbol].properties, self.function.result);
        if statements.is_empty() && properties.section.is_none() {
            return Ok(Some(function));
        }
        let section = properties.section.map(|name| self.text(name));
        let active: Vec<&Statement> = function.body.iter().filter(|statement| !is_idle(statement, &function)).collect();
        let inline =
            |statement: &&Statement| if let StatementKind::Assembly(id) = statement.kind { Some(id) } else { None };
        // A `return` after the assembly only keeps the compiler quiet.
        let is_dummy = |last: &&Statement| matches!(&last.kind, StatementKind::Return(value) if value.as_ref().is_none_or(|value| !value.has_effects));
        let core = &active[..active.len() - usize::from(properties.is_naked && active.last().is_some_and(is_dummy))];
        let is_bare = |id: &InlineId| {
            self.check.assembly.statements[*id].inputs.is_empty()
                && self.check.assembly.statements[*id].outputs.is_empty()
        };
        let bare: Option<Vec<InlineId>> = core.iter().map(|statement| inline(statement).filter(is_bare)).collect();
        let is_routine = properties.is_naked || properties.handler.is_none() && self.has_entries(statements);
        if let Some(ids) = bare.filter(|ids| is_routine && !ids.is_empty()) {
            // `reti()` is a `return`.
            let returns = matches!(active[active.len() - 1].kind, StatementKind::Return(None));
            if returns && self.check.types.family == Family::Avr || !properties.is_naked {
                let is_handler =
                    properties.handler.is_some() || self.text(self.check.symbols[symbol].name).starts_with("__vector_");
                let place = self.check.report.place(function.closing_brace);
                let text = if is_handler { "reti" } else { "ret" }.into();
                self.check.assembly.statements[ids[ids.len() - 1]].text.push(SourceLine { place, text });
            }
            self.add_routine(symbol, strength, &ids, section);
            return Ok(None);
        }
        if let Some(stage) = section.as_deref().and_then(start_up::stage).filter(|_| properties.is_naked) {
            self.check.symbols[symbol].properties.constructor_priority = Some(start_up::constructor_priority(stage));
        }
        let (first, last) = (core.first().and_then(inline), core.last().and_then(inline));
        let follows_peer = properties.is_naked || self.check.types.family == Family::Mcs51;
        for &id in statements {
            self.open_assembly.finished.push((symbol, id));
            if self.check.assembly.statements[id]
                .inputs
                .iter()
                .any(|(input, _)| matches!(input, Input::Constant { .. }))
            {
                // Only its callers know the constant.
                self.check.symbols[symbol].properties.inlining = Inlining::Always;
            }
            let text = &self.check.assembly.statements[id].text;
            if follows_peer || !properties.never_returns && assembler::ends_with_jump(text, Family::Avr) {
                self.give_result(id, result, properties, Some(id) == last, function.closing_brace);
            }
        }
        if let Some(first) = first.filter(|_| follows_peer) {
            self.pass_parameters(first, &function, properties.is_naked);
        }
        if self.check.types.family == Family::Mcs51 && !statements.is_empty() {
            self.share_working_registers(statements, start)?;
            self.share_only_variable(statements, function.closing_brace);
            self.copy_parameters(symbol, &mut function, statements);
        }
        Ok(Some(function))
    }

    /// Whether 8051 assembly has a label that C has declared, and so may call.
    fn has_entries(&mut self, statements: &[InlineId]) -> bool {
        let texts = statements.iter().map(|&id| &self.check.assembly.statements[id].text);
        let texts = texts.filter(|_| self.check.types.family == Family::Mcs51);
        let labels: Vec<String> = texts.flat_map(|text| assembler::labels(text, false)).collect();
        labels
            .iter()
            .filter(|label| label.starts_with('_'))
            .any(|label| self.linked.contains_key(&self.check.name_in_c(label)))
    }

    fn add_routine(&mut self, symbol: SymbolId, strength: Strength, statements: &[InlineId], section: Option<String>) {
        let (label, properties) =
            (self.check.name_in_assembly(self.check.symbols[symbol].name), self.check.symbols[symbol].properties);
        let place =
            self.check.assembly.statements[statements[0]].text.first().map_or_else(Place::default, |line| line.place);
        let line = |text: String| SourceLine { place, text };
        let (opening, closing) = match self.check.types.family {
            Family::Avr => {
                (format!(".pushsection {}", section.unwrap_or_else(|| format!(".text.{label}"))), ".popsection")
            }
            Family::Mcs51 => (format!(".area CSEG.{label} (CODE)"), ".area CSEG (CODE)"),
        };
        let open = &mut self.open_assembly;
        open.outside.extend(
            [line(opening), line(format!("{label}:"))]
                .into_iter()
                .chain(bank_names(properties.bank, place).filter(|_| properties.bank != 0)),
        );
        for &id in statements {
            let inline = &self.check.assembly.statements[id];
            open.outside.extend(inline.text.iter().map(without_escapes));
            open.operands.extend(inline.names.iter().cloned());
        }
        open.outside.push(line(closing.into()));
        open.outside.extend(bank_names(0, place).filter(|_| properties.bank != 0));
        open.routines.push((symbol, strength, label));
    }

    /// Makes the function return after a statement that ends with a return or a jump away, or that ends the function.
    fn give_result(&mut self, id: InlineId, result: Type, properties: Properties, is_last: bool, span: Span) {
        let (is_bit, is_naked) = (properties.returns_bit, properties.is_naked);
        let family = self.check.types.family;
        let text = &mut self.check.assembly.statements[id].text;
        *text = assembler::statements(text, family == Family::Avr);
        let ends_with_return = text.last().is_some_and(is_return);
        let jumps = assembler::jumps_out(text, family == Family::Avr);
        let ends_with_jump = assembler::ends_with_jump(text, family);
        let leaves_early = !jumps.is_empty() || text[..text.len().saturating_sub(1)].iter().any(is_return);
        if let Some(&jump) = jumps.first().filter(|_| is_naked && !is_last && !ends_with_jump) {
            let reason =
                "this may jump out of a naked function that also holds C; put the jump at the end of a statement";
            let place = text[jump].place;
            return self.check.report.error_at(place, reason);
        }
        if ends_with_jump || is_last && leaves_early {
            // It becomes a subroutine of its own, so that each return, wherever that is, leads to the function's.
            let line = |words: &str| SourceLine { place: text[0].place, text: words.into() };
            let (call, jump) = if family == Family::Avr { ("rcall", "rjmp") } else { ("lcall", "ljmp") };
            let opening = [format!("{call} __takt_body"), format!("{jump} __takt_end"), "__takt_body:".into()]
                .map(|words| line(&words));
            let closing = [line("ret"), line("__takt_end:")];
            text.splice(..0, opening);
            text.extend(closing.into_iter().skip(ends_with_return.into()));
        } else if let Some(line) = text.last_mut().filter(|_| ends_with_return) {
            line.text.truncate(line.text.rfind(':').map_or(0, |colon| colon + 1));
        } else if !is_last || result.is_void() {
            return;
        }
        if is_bit {
            text.extend(peers::carry_to_result(self.check.report.place(span)));
        }
        let registers = self
            .check
            .types
            .size(result)
            .filter(|_| !result.is_void())
            .and_then(|size| peers::convention(family, &[], Some(size)));
        let value = registers.and_then(|mut gate| gate.results.pop()).map(|registers| {
            let variable = self.check.new_variable(None, result.unqualified(), span);
            let target = self.check.variable(variable, span);
            self.check.assembly.statements[id].outputs.push((registers, target));
            self.check.read_variable(variable, span)
        });
        self.check.assembly.statements[id].returns = Some(value);
    }

    /// The statement that starts a function finds the parameters in their registers, if it names one of those.
    fn pass_parameters(&mut self, id: InlineId, function: &Function, is_naked: bool) {
        let family = self.check.types.family;
        let parameters =
            &function.parameters[..function.parameters.len().min(if family == Family::Avr { usize::MAX } else { 1 })];
        let sizes: Vec<u32> = parameters
            .iter()
            .map(|&parameter| self.check.types.size(self.check.variables[parameter].ty).unwrap_or(0))
            .collect();
        let Some(gate) =
            peers::convention(family, &sizes, None).filter(|_| sizes.iter().all(|size| (1..=8).contains(size)))
        else {
            return;
        };
        let words = assembler::words(&self.check.assembly.statements[id].text, false);
        let may_read = |word: &String| {
            let word = word.to_ascii_lowercase();
            let stem = word.trim_start_matches('_').split('.').next().unwrap_or_default();
            ["a", "acc", "ab", "b", "dpl", "dph", "dptr", "r4", "r5", "r6", "r7"].contains(&stem)
                || word.starts_with('_')
        };
        for (registers, &parameter) in gate.parameters.into_iter().zip(parameters) {
            let is_free = self.check.assembly.statements[id]
                .inputs
                .iter()
                .all(|(input, _)| input.registers().iter().all(|own| !registers.contains(own)));
            if is_free && (is_naked || words.iter().any(may_read)) {
                let value = self.check.read_variable(parameter, function.closing_brace);
                self.check.assembly.statements[id].inputs.push((Input::Registers(registers), value));
            }
        }
    }

    /// SDCC keeps a function's only variable in R7 if it is a byte. Assembly that first reads R7 counts on that.
    fn share_only_variable(&mut self, statements: &[InlineId], span: Span) {
        let own = self.check.variables.iter().skip(self.function.first_variable.as_u32() as usize);
        let named: Vec<_> = own.filter(|(_, variable)| variable.name.is_some()).map(|(id, it)| (id, it.ty)).collect();
        let reads = |&id: &InlineId| assembler::first_reads_r7(&self.check.assembly.statements[id].text);
        let users: Vec<(InlineId, bool)> = statements.iter().filter_map(|id| Some((*id, reads(id)?))).collect();
        let (&[(variable, ty)], [(_, true), ..]) = (&named[..], &users[..]) else { return };
        if self.check.types.size(ty) != Some(1) {
            return;
        }
        for (id, _) in users {
            let (target, value) = (self.check.variable(variable, span), self.check.read_variable(variable, span));
            let (inline, registers) = (&mut self.check.assembly.statements[id], vec![Physical(Physical::BANK + 7)]);
            inline.inputs.push((Input::Registers(registers.clone()), value));
            inline.outputs.push((registers, target));
        }
    }

    /// Where the function's C names A, B, DPL or DPH, its assembly gets and gives their values.
    fn share_working_registers(&mut self, statements: &[InlineId], start: usize) -> Checked<()> {
        let named = |token: &Token| match self.ordinary.get(token.name)? {
            Binding::Register(address, ty) => match ty.qualifiers.space? {
                Space::Bit => Some((Physical(address as u16 & !7), token.span)),
                _ => Some((Physical(address as u16), token.span)),
            },
            _ => None,
        };
        let mut named: Vec<(Physical, Span)> = self.tokens_of_c(start).iter().filter_map(named).collect();
        let flags = named.iter().copied().find(|&(register, _)| register == mcs51::PSW);
        named.retain(|(register, _)| [mcs51::A, mcs51::B, mcs51::DPL, mcs51::DPH].contains(register));
        named.sort_by_key(|&(register, _)| register);
        named.dedup_by_key(|&mut (register, _)| register);
        let ty = Type::integer(Integer::UnsignedChar).qualified(Qualifiers {
            is_volatile: true,
            space: Some(Space::Special),
            ..Qualifiers::NONE
        });
        for (register, span) in named {
            let lvalue = self.use_register(register.0.into(), ty, span)?;
            let value = self.check.read(lvalue.clone());
            for &id in statements {
                let inline = &mut self.check.assembly.statements[id];
                if inline.inputs.iter().all(|(input, _)| !input.registers().contains(&register)) {
                    inline.inputs.push((Input::Registers(vec![register]), value.clone()));
                }
                if inline.returns.is_none() {
                    inline.outputs.push((vec![register], lvalue.clone()));
                }
            }
        }
        let Some((register, span)) = flags else { return Ok(()) };
        let lvalue = self.use_register(register.0.into(), ty, span)?;
        statements.iter().try_for_each(|&id| self.share_flags(id, &lvalue))
    }

    /// Carries C's CY, AC and OV into a statement that may use them, and out again, in a register that it is not given.
    /// The rest of PSW is the chip's.
    fn share_flags(&mut self, id: InlineId, status: &Expression) -> Checked<()> {
        const INSTRUCTIONS: &str = "add addc subb da mul div rlc rrc cjne jc jnc acall lcall";
        const OPERANDS: &str = "c cy ac ov psw";
        let is_among = |list: &str, word: &str| list.split(' ').any(|known| known.eq_ignore_ascii_case(word));
        let value = self.check.read(status.clone());
        let inline = &mut self.check.assembly.statements[id];
        let is_flag =
            |word: &String| is_among(OPERANDS, word.trim_start_matches('_').split('.').next().unwrap_or_default());
        if !assembler::words(&inline.text, false).iter().any(is_flag)
            && !assembler::statements(&inline.text, false)
                .iter()
                .any(|line| is_among(INSTRUCTIONS, &assembler::mnemonic(line)))
        {
            return Ok(());
        }
        let is_taken = |register: &Physical| {
            inline.inputs.iter().any(|(input, _)| input.registers().contains(register))
                || inline.outputs.iter().any(|(registers, _)| registers.contains(register))
        };
        let carriers = [(mcs51::B, "b"), (mcs51::DPH, "dph"), (mcs51::DPL, "dpl")];
        let Some((carrier, name)) = carriers.into_iter().find(|(register, _)| !is_taken(register)) else {
            return Err(
                self.error(status.span, "this function's assembly has no register left in which to get the flags")
            );
        };
        let place = inline.text[0].place;
        let lines = |text: String| {
            text.lines().map(|text| SourceLine { place, text: text.into() }).collect::<Vec<SourceLine>>()
        };
        inline
            .text
            .splice(..0, lines(format!("anl psw, #0x3B\nxch a, {name}\nanl a, #0xC4\norl psw, a\nxch a, {name}")));
        inline.inputs.push((Input::Registers(vec![carrier]), value));
        if inline.returns.is_none() {
            inline.text.extend(lines(format!("mov {name}, psw")));
            inline.outputs.push((vec![carrier], status.clone()));
        }
        Ok(())
    }

    /// The tokens of C from `start` on, without those of `__asm` blocks.
    fn tokens_of_c(&self, start: usize) -> Vec<Token> {
        let (mut is_inside, tokens) = (false, &self.tokens[start..self.position]);
        let is_c = |pair: &&[Token]| {
            is_inside |= pair[0].name == names::ASM && pair[1].name != names::OPEN_PAREN;
            is_inside &= self.check.report.names.bytes(pair[0].name) != b"__endasm";
            !is_inside
        };
        tokens.windows(2).filter(is_c).map(|pair| pair[0]).collect()
    }

    /// The function starts by copying each parameter to its `_f_PARM_n`, if its assembly names that.
    fn copy_parameters(&mut self, symbol: SymbolId, function: &mut Function, statements: &[InlineId]) {
        let own = self.check.name_in_assembly(self.check.symbols[symbol].name);
        let words: Vec<String> = statements
            .iter()
            .flat_map(|&id| assembler::words(&self.check.assembly.statements[id].text, false))
            .collect();
        for (position, &parameter) in function.parameters.iter().enumerate() {
            let (name, span) = (format!("{own}_PARM_{}", position + 1), self.check.variables[parameter].span);
            if words.contains(&name)
                && let Term::Address(object, _) = self.check.import(&name, &|_| Some(Term::Address(symbol, 0)))
            {
                let ty = self.check.variables[parameter].ty.unqualified();
                let placed = ty.qualified(Qualifiers { space: Some(Space::Data), ..Qualifiers::NONE });
                self.check.define(
                    object,
                    Definition {
                        ty: placed,
                        span,
                        strength: Strength::Tentative,
                        references: Vec::new(),
                        body: Body::Zeros,
                    },
                );
                let (target, value) = (
                    self.check.use_symbol(object, placed, span).into(),
                    self.check.read_variable(parameter, span).into(),
                );
                function.body.insert(0, self.check.make(ExpressionKind::Assign { target, value }, ty, span).into());
            }
        }
    }

    /// Assembles what is outside functions, and says what the names in each statement stand for.
    pub(super) fn finish_assembly(&mut self) {
        let open = std::mem::take(&mut self.open_assembly);
        if open.outside.is_empty() && open.finished.is_empty() {
            return;
        }
        let Ok(unit) = self.check.assemble(&open.outside, &mut self.reader.environment) else { return };
        let registers = self.ordinary.iter().filter_map(|(name, binding)| match binding {
            Binding::Register(address, _) => Some((name, Term::Number((address & 0xFF).into()))),
            _ => None,
        });
        let linked = self.linked.iter().map(|(&name, linked)| (name, Term::Address(linked.symbol, 0)));
        let mut declared: FxHashMap<Name, Value> = linked.chain(registers).collect();
        declared.extend(open.operands.into_iter().map(|(name, value)| (self.check.name_in_c(&name), value)));
        let visible = |name: Name| declared.get(&name).cloned();
        let labels: Vec<&str> = open.routines.iter().map(|(.., label)| label.as_str()).collect();
        let defined = self.check.add_unit(&unit, &visible, &labels);
        for (symbol, strength, label) in open.routines {
            if let Some((value, definition)) = defined.get(&*label).zip(unit.definitions.get(&*label)) {
                self.check.define_foreign(symbol, Foreign::Value(value.clone()), strength, definition.place);
            }
        }
        let (prelude, is_gnu): (Arc<[SourceLine]>, _) =
            (unit.prelude.as_slice().into(), self.check.types.family == Family::Avr);
        for (function, id) in open.finished {
            let mut inline = std::mem::take(&mut self.check.assembly.statements[id]);
            let place = inline.text.first().map_or_else(Place::default, |line| line.place);
            inline.text.splice(
                ..0,
                bank_names(self.check.symbols[function].properties.bank, place)
                    .filter(|_| self.check.symbols[function].properties.bank != 0),
            );
            for word in assembler::words(&[&unit.prelude[..], &inline.text[..]].concat(), is_gnu) {
                if inline.names.iter().all(|(name, _)| *name != word) {
                    let value = defined.get(&*word).cloned().unwrap_or_else(|| self.check.import(&word, &visible));
                    inline.names.push((word, value));
                }
            }
            let references = self.check.assembly_references(inline.names.iter().map(|(_, value)| value), place);
            self.check.symbols[function]
                .definition
                .iter_mut()
                .for_each(|definition| definition.references.extend(&references));
            inline.prelude = prelude.clone();
            self.check.assembly.statements[id] = inline;
        }
    }
}

/// `ar0` to `ar7` are the direct addresses of the registers in a function's bank.
fn bank_names(bank: u8, place: Place) -> impl Iterator<Item = SourceLine> {
    (0..8).map(move |number| SourceLine { place, text: format!("ar{number} = {}", 8 * bank + number) })
}
