//! Assembly in Clight: statements, sections, and the functions through which C and assembly call each other.

use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;
use std::sync::Arc;

use cranelift_entity::EntityRef;
use takt_semantics::chip::Family;
use takt_semantics::clight::{
    self, Expression, ExpressionKind, Inlining, LocalId, Lvalue, LvalueKind, StatementKind, Type,
};
use takt_semantics::data::{FunctionId, Symbol};
use takt_semantics::foreign::{self, Gate, Input, Origin, SourceLine, StatementId, Term};
use takt_semantics::isa::{Physical, RegisterSet};
use takt_semantics::source::Place;

use super::Program;
use super::build::{self, BYTE};
use super::function::Builder;
use crate::frontend::assembly::{Foreign, InlineId, Value};
use crate::frontend::symbols::SymbolId;
use crate::frontend::tree;
use crate::frontend::types::Signature;
use crate::peers;

/// What the text of a call or a handler's jump names its target.
const TARGET: &str = "__takt_target";

/// The parts of a `foreign::Statement` that differ between its uses.
#[derive(Default)]
pub(super) struct Draft {
    pub text: Vec<SourceLine>,
    pub prelude: Arc<[SourceLine]>,
    pub names: Vec<(String, Value)>,
    pub inputs: Vec<(Input, Expression)>,
    pub outputs: Vec<(Vec<Physical>, LocalId)>,
    pub clobbers: RegisterSet,
    pub touches_memory: bool,
    pub is_handler: bool,
}

impl Program<'_, '_> {
    pub(super) fn assembly_statement(&mut self, draft: Draft, place: Place) -> StatementKind {
        let (mut reached, mut pending) = (BTreeSet::new(), Vec::new());
        pending.extend(draft.names.iter().flat_map(|(_, value)| value.symbols()).map(|(&symbol, _)| symbol));
        while let Some(symbol) = pending.pop().map(|symbol| self.check.resolve(symbol)) {
            if reached.insert(symbol) && self.check.foreign(symbol).is_some() {
                pending.extend(
                    self.check
                        .definition(symbol)
                        .iter()
                        .flat_map(|definition| &definition.references)
                        .map(|used| used.symbol),
                );
            }
        }
        let (mut mentioned, mut gates, mut handlers) = (BTreeSet::new(), BTreeMap::new(), Vec::new());
        for symbol in reached {
            if let Ok(Term::Address(Origin::Symbol(Symbol::Global(id)), _)) = self.address_for_assembly(symbol, 0) {
                mentioned.insert(id);
            }
            gates.extend(self.foreign.gates.get(&symbol).map(|gate| (gate.function, gate.convention.clone())));
            handlers.extend(self.handlers.get(&symbol).filter(|_| self.check.foreign(symbol).is_none()));
        }
        let mention = |id| Expression {
            ty: Type::Pointer(self.globals[id].space),
            kind: ExpressionKind::Address(Lvalue {
                ty: self.shapes.array(BYTE, 0, self.check.types.family),
                kind: LvalueKind::Global(id),
            }),
        };
        let mentions = mentioned.into_iter().map(mention).collect();
        let names = draft
            .names
            .into_iter()
            .filter_map(|(name, value)| Some((name, self.value_for_assembly(&value, 0).ok()?)))
            .collect();
        let ((operands, inputs), (registers, outputs)) =
            (draft.inputs.into_iter().unzip(), draft.outputs.into_iter().unzip());
        self.foreign.statements += 1;
        let statement = foreign::Statement {
            id: StatementId::new(self.foreign.statements - 1),
            place,
            // Each function is given its own once it has an id.
            function: FunctionId::new(0),
            prelude: draft.prelude,
            text: draft.text,
            inputs: operands,
            outputs: registers,
            clobbers: draft.clobbers,
            touches_memory: draft.touches_memory,
            is_handler: draft.is_handler,
            names,
            gates: gates.into_iter().collect(),
            handlers,
        };
        StatementKind::Assembly { statement: Arc::new(statement), outputs, inputs, mentions }
    }

    /// The registers of a function's parameters and result, as the peer has them.
    pub(super) fn peer_convention(&mut self, function: SymbolId, signature: &Signature) -> Option<Gate> {
        let (family, types) = (self.family(), &self.check.types);
        let takes_bits = self.check.symbols[function].properties.takes_bits;
        let in_registers = signature.parameters.iter().take(if family == Family::Avr { usize::MAX } else { 1 });
        let size = |ty| types.size(ty).filter(|size| (1..=8).contains(size));
        let parameters = in_registers
            .map(|&ty| size(ty))
            .collect::<Option<Vec<u32>>>()
            .filter(|_| !signature.is_variadic && !takes_bits);
        let result = if signature.result.is_void() { Some(None) } else { size(signature.result).map(Some) };
        let convention =
            parameters.zip(result).and_then(|(parameters, result)| peers::convention(family, &parameters, result));
        if convention.is_none() {
            let symbol = &self.check.symbols[function];
            let span = symbol
                .declarations
                .first()
                .map(|&(_, span)| span)
                .or(symbol.definition.as_ref().map(|definition| definition.span));
            let name = self.check.report.text(symbol.name);
            let what = match (takes_bits, signature.is_variadic) {
                (true, _) => "a `__bit`",
                (_, true) => "variable arguments this way",
                _ => "more than fits the argument registers",
            };
            let message = format!("a call between C and assembly cannot pass {what}, as one of `{name}` would");
            self.check.report.error(span, message);
        }
        convention
    }

    /// What C calls in place of a routine, or what an interrupt runs.
    pub(super) fn routine(&mut self, symbol: SymbolId, is_handler: bool) -> clight::Function {
        self.routine_for(symbol, is_handler, None)
    }

    /// What one call of a variadic routine calls in its place. `signature` becomes that of the call.
    pub(super) fn variadic_routine(
        &mut self,
        symbol: SymbolId,
        signature: &mut Rc<Signature>,
        arguments: &[tree::Expression],
    ) -> Option<FunctionId> {
        self.check
            .foreign(symbol)
            .filter(|_| signature.is_variadic && self.family() == Family::Avr && !self.is_missing(symbol))?;
        let further = arguments.iter().skip(signature.parameters.len()).map(|argument| argument.ty);
        let parameters = signature.parameters.iter().copied().chain(further).collect();
        *signature = Rc::new(Signature { parameters, is_variadic: false, ..**signature });
        let routine = self.routine_for(symbol, false, Some(signature.clone()));
        Some(self.functions.push(routine))
    }

    /// With `stacked`, arguments of those types are pushed, as avr-gcc pushes all those of a variadic function.
    fn routine_for(&mut self, symbol: SymbolId, is_handler: bool, stacked: Option<Rc<Signature>>) -> clight::Function {
        let (name, definition) =
            (self.check.report.text(self.check.symbols[symbol].name).into_owned(), self.check.definition(symbol));
        let place = definition
            .filter(|definition| definition.span != Default::default())
            .map_or_else(Place::default, |definition| self.check.report.place(definition.span));
        let signature = stacked.clone().or_else(|| self.check.types.signature(definition?.ty));
        if self.is_missing(symbol) {
            return self.missing_function(name, place, signature);
        }
        let is_anchor = matches!(self.check.foreign(symbol).map(|foreign| &**foreign), Some(Foreign::Anchor));
        let mnemonic = match (self.family(), self.linked.chip.features.jmp, is_handler) {
            (Family::Mcs51, _, true) => "ljmp",
            (Family::Mcs51, _, false) => "lcall",
            (Family::Avr, true, true) => "jmp",
            (Family::Avr, true, false) => "call",
            (Family::Avr, false, true) => "rjmp",
            (Family::Avr, false, false) => "rcall",
        };
        let text = Vec::from_iter((!is_anchor).then(|| SourceLine { place, text: format!("{mnemonic} {TARGET}") }));
        let mut draft =
            Draft { text, names: vec![(TARGET.into(), Term::Address(symbol, 0))], is_handler, ..Draft::default() };
        Builder::synthesise(self, name, place, Inlining::Always, |builder| {
            let Some(signature) = signature else { return (Vec::new(), None) };
            let convention = builder.program.peer_convention(symbol, &signature);
            let types: Vec<Type> = signature.parameters.iter().map(|&ty| builder.program.ty(ty)).collect();
            let parameters: Vec<LocalId> = types.into_iter().map(|ty| builder.new_local(ty)).collect();
            let result = builder.result_type(signature.result);
            let Some(mut convention) = convention else { return (parameters, result) };
            if builder.program.check.symbols[symbol].properties.returns_bit {
                draft.text.extend(peers::carry_to_result(place));
            }
            if stacked.is_some() {
                let bytes = convention.parameters.concat();
                let line = |text: String| SourceLine { place, text };
                draft.text.splice(..0, bytes.iter().rev().map(|register| line(format!("push r{}", register.0))));
                draft.text.extend(bytes.iter().map(|_| line("pop r0".into())));
            }
            for (position, &parameter) in parameters.iter().enumerate() {
                let value = build::read(builder.local(parameter));
                if let Some(registers) = convention.parameters.get(position) {
                    draft.inputs.push((Input::Registers(registers.clone()), builder.as_scalar(value)));
                }
                if let Some(object) = builder.parameter_object(symbol, position, builder.local(parameter).ty) {
                    builder.assign(object, build::read(builder.local(parameter)));
                }
            }
            let output = convention
                .results
                .pop()
                .map(|registers| (builder.new_local(build::unsigned(registers.len() as u8)), registers));
            draft.outputs.extend(output.iter().map(|(local, registers)| (registers.clone(), *local)));
            builder.emit_assembly(draft);
            let value =
                output.zip(result).map(|((local, _), ty)| builder.scalar_as(build::read(builder.local(local)), ty));
            builder.emit(StatementKind::Return(value));
            (parameters, result)
        })
    }

    fn is_missing(&self, symbol: SymbolId) -> bool {
        matches!(self.check.foreign(symbol).map(|foreign| &**foreign), Some(Foreign::Missing))
    }

    fn missing_function(&mut self, name: String, place: Place, signature: Option<Rc<Signature>>) -> clight::Function {
        let text = vec![SourceLine { place, text: format!(".word {name}") }];
        Builder::synthesise(self, name, place, Inlining::Never, |builder| {
            builder.emit_assembly(Draft { text, ..Draft::default() });
            let Some(signature) = signature else { return (Vec::new(), None) };
            let mut types: Vec<Type> = signature.parameters.iter().map(|&ty| builder.program.ty(ty)).collect();
            types.extend(signature.is_variadic.then(|| Type::Pointer(builder.program.family().default_space())));
            (types.into_iter().map(|ty| builder.new_local(ty)).collect(), builder.result_type(signature.result))
        })
    }

    /// What assembly calls in place of a function of C.
    pub(super) fn gate(
        &mut self,
        symbol: SymbolId,
        callee: FunctionId,
        signature: &Signature,
        convention: &Gate,
    ) -> clight::Function {
        let name = format!("{}.gate", self.check.report.text(self.check.symbols[symbol].name));
        let place = self
            .check
            .definition(symbol)
            .map_or_else(Place::default, |definition| self.check.report.place(definition.span));
        Builder::synthesise(self, name, place, Inlining::Never, |builder| {
            let unsigned = |registers: &Vec<Physical>| build::unsigned(registers.len() as u8);
            let parameters: Vec<LocalId> =
                convention.parameters.iter().map(|registers| builder.new_local(unsigned(registers))).collect();
            let mut arguments = Vec::new();
            for (position, &ty) in signature.parameters.iter().enumerate() {
                let ty = builder.program.ty(ty);
                arguments.push(match (parameters.get(position), builder.parameter_object(symbol, position, ty)) {
                    (Some(&parameter), _) => builder.scalar_as(build::read(builder.local(parameter)), ty),
                    (None, Some(object)) => build::read(object),
                    (None, None) => builder
                        .scalar_as(build::constant(0, build::unsigned(builder.program.size_of(ty).min(8) as u8)), ty),
                });
            }
            let returns = builder.result_type(signature.result);
            let result = returns.map(|ty| builder.temporary(ty));
            let callee = Expression { ty: Type::FunctionPointer, kind: ExpressionKind::Function(callee) };
            builder.emit(StatementKind::Call { result: result.clone(), returns, callee, arguments });
            let value = result.map(|result| builder.as_scalar(build::read(result)));
            let ty = value.as_ref().map(|value| value.ty);
            builder.emit(StatementKind::Return(value));
            (parameters, ty)
        })
    }
}

impl Builder<'_, '_, '_> {
    fn emit_assembly(&mut self, draft: Draft) {
        let statement = self.program.assembly_statement(draft, self.place);
        self.emit(statement);
    }

    /// A struct goes in registers as the integer with its bytes.
    fn as_scalar(&mut self, value: Expression) -> Expression {
        let integer = build::unsigned(self.program.size_of(value.ty) as u8);
        if value.ty.is_aggregate() { build::read(build::part(build::holder(value), 0, integer)) } else { value }
    }

    fn scalar_as(&mut self, value: Expression, ty: Type) -> Expression {
        if !ty.is_aggregate() {
            return build::cast(value, ty);
        }
        let holder = self.temporary(ty);
        self.assign(build::part(holder.clone(), 0, value.ty), value);
        build::read(holder)
    }

    /// SDCC's `_f_PARM_n`, if assembly names it.
    fn parameter_object(&mut self, function: SymbolId, position: usize, ty: Type) -> Option<Lvalue> {
        let object = *self.program.check.assembly.parameters.get(&(function, position))?;
        self.label_lvalue(object, ty).or_else(|| match self.program.symbol(object)? {
            Symbol::Global(id) => Some(Lvalue { ty, kind: LvalueKind::Global(id) }),
            Symbol::Function(_) => None,
        })
    }

    /// The object at a label of assembly, if the symbol is one.
    pub fn label_lvalue(&mut self, symbol: SymbolId, ty: Type) -> Option<Lvalue> {
        let pointer = match self.program.label(symbol)? {
            (Some(id), offset) => {
                let whole = self.program.shapes.array(BYTE, self.program.globals[id].size, self.program.family());
                let start = self.address(
                    Lvalue { ty: whole, kind: LvalueKind::Global(id) },
                    Type::Pointer(self.program.globals[id].space),
                );
                build::offset(start, build::constant(u64::from(offset as u16), build::WORD))
            }
            (None, address) => {
                let declared = self.program.check.definition(symbol)?.ty.qualifiers.space;
                let space = declared.unwrap_or(takt_semantics::data::Space::Data);
                let width = self.program.family().pointer_bytes(space);
                build::constant(address.cast_unsigned() & takt_semantics::operators::mask(width), Type::Pointer(space))
            }
        };
        Some(build::dereference(pointer, ty))
    }

    pub fn inline_assembly(&mut self, id: InlineId) {
        let inline = self.program.check.assembly.statements[id].clone();
        let mut draft = Draft {
            text: inline.text,
            prelude: inline.prelude,
            names: inline.names,
            clobbers: inline.clobbers,
            touches_memory: inline.touches_memory,
            ..Draft::default()
        };
        let has_effects = inline.inputs.iter().any(|(_, value)| value.has_effects);
        for (input, value) in inline.inputs {
            let value = self.value(&value);
            let value = self.as_scalar(value);
            draft.inputs.push((input, if has_effects { self.freeze(value) } else { value }));
        }
        let locals: Vec<LocalId> = inline
            .outputs
            .iter()
            .map(|(registers, _)| self.new_local(build::unsigned(registers.len() as u8)))
            .collect();
        draft.outputs =
            inline.outputs.iter().map(|(registers, _)| registers.clone()).zip(locals.iter().copied()).collect();
        self.emit_assembly(draft);
        for ((_, target), local) in inline.outputs.iter().zip(locals) {
            let access = self.access(target);
            let value = self.scalar_as(build::read(self.local(local)), access.lvalue.ty);
            self.store(&access, value, None);
        }
        if let Some(value) = inline.returns {
            let value = value.map(|value| self.value(&value));
            self.leave(value);
        }
    }
}
