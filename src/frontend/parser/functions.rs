//! Function definitions.

use std::rc::Rc;

use cranelift_entity::EntityRef;
use rustc_hash::FxHashMap;

use super::Parser;
use super::declarators::{Declarator, Naming, Parameters};
use super::labels::{Labels, OpenSwitch};
use super::scopes::Binding;
use super::specifiers::Specifiers;
use crate::frontend::checker::{Checker, Purpose};
use crate::frontend::names::{self, Name};
use crate::frontend::report::Checked;
use crate::frontend::sources::Span;
use crate::frontend::symbols::{Body, Definition, Strength};
use crate::frontend::tree::{Function, LabelId, Statement, StatementKind, VariableId};
use crate::frontend::types::{Signature, Type};
use crate::frontend::warnings::Warning;

/// The function whose body is being read.
pub struct OpenFunction {
    /// `None` outside a function.
    pub name: Option<Name>,
    pub result: Type,
    pub rest: Option<VariableId>,
    pub labels: Labels,
    /// How many named labels and cases there have been.
    pub placed_labels: usize,
    /// The position of the `;` of the latest expression statement.
    pub last_expression_end: usize,
    pub break_to: Option<LabelId>,
    pub continue_to: Option<LabelId>,
    pub switch: Option<OpenSwitch>,
    /// Holds the level of the stack above the arrays of variable length that are in scope.
    pub stack_level: VariableId,
    pub variable_arrays: usize,
}

impl OpenFunction {
    pub fn outside(checker: &mut Checker<'_>) -> Self {
        Self {
            name: None,
            result: Type::VOID,
            rest: None,
            labels: Labels::default(),
            placed_labels: 0,
            last_expression_end: 0,
            break_to: None,
            continue_to: None,
            switch: None,
            stack_level: checker.new_variable(None, Type::SIZE, Span::default()),
            variable_arrays: 0,
        }
    }
}

impl Parser<'_, '_> {
    /// function-definition: specifiers declarator declaration* `{` block-item* `}`
    pub(super) fn function_definition(
        &mut self,
        specifiers: &Specifiers,
        mut declarator: Declarator,
        mut list: Parameters,
    ) -> Checked<()> {
        let name = declarator.token;
        if !self.is_at_file_scope() || specifiers.storage == Some(names::TYPEDEF) {
            return Err(self.error(name.span, "a function cannot be defined here; is a `}` missing above?"));
        }
        let mut body: Vec<Statement> = list.lengths.drain(..).map(Statement::from).collect();
        if !list.old_style.is_empty() {
            list.scope = self.scoped(|this| this.old_style_parameters(&mut declarator, &mut list, &mut body))?.1;
        }
        let linked = self.declare_linked(specifiers, &declarator)?;
        let result = self.check.types.signature(declarator.ty).map_or(Type::VOID, |signature| signature.result);
        if !result.is_void() {
            self.object_size(result, name.span)?;
        }
        for &parameter in &list.variables {
            self.object_size(self.check.variables[parameter].ty, self.check.variables[parameter].span)?;
        }
        let bytes = self.check.types.pointer_to(Type::CHAR);
        let rest = list.is_variadic.then(|| self.check.new_variable(None, bytes, name.span));
        let open = OpenFunction { name: Some(name.name), result, rest, ..OpenFunction::outside(self.check) };
        let stack_base = open.stack_level;
        let outside = std::mem::replace(&mut self.function, open);
        self.check.features = Default::default();
        let outcome = self.block_scope(&mut Vec::new(), |this, _| {
            this.reopen(list.scope);
            this.expect(names::OPEN_BRACE)?;
            this.block_items(&mut body)
        });
        let open = std::mem::replace(&mut self.function, outside);
        outcome?;
        let (labels, addressed_labels) = open.labels.finish(self.check.report);
        let (closing_brace, features) = (self.previous().span, self.check.features);
        if name.name == names::MAIN && result == Type::INT {
            let zero = self.check.constant(0, Type::INT, closing_brace);
            body.push(Statement { kind: StatementKind::Return(Some(zero)), span: closing_brace });
        }
        let stack_base_if_used = (open.variable_arrays > 0).then_some(stack_base);
        let function = Function {
            parameters: list.variables,
            rest,
            body,
            closing_brace,
            labels,
            addressed_labels,
            stack_base: stack_base_if_used,
            features,
        };
        self.review(&function, result, stack_base);
        let strength = match (linked.is_weak, linked.is_inline && self.check.symbols[linked.symbol].is_external) {
            (true, _) => Strength::Weak,
            (false, true) => Strength::Inline,
            (false, false) => Strength::Strong,
        };
        let references = std::mem::take(&mut self.check.references);
        let body = Body::Function(Rc::new(function));
        self.check.define(linked.symbol, Definition { ty: declarator.ty, span: name.span, strength, references, body });
        Ok(())
    }

    /// Reads the declarations after an old-style list. Each parameter arrives promoted, or as an earlier prototype
    /// says, and is converted on entry.
    fn old_style_parameters(
        &mut self,
        declarator: &mut Declarator,
        list: &mut Parameters,
        entry: &mut Vec<Statement>,
    ) -> Checked<()> {
        let (lengths, mut declared) = (self.pending_lengths.len(), FxHashMap::default());
        while !self.at(names::OPEN_BRACE) {
            let specifiers = self.specifiers()?;
            loop {
                let variable = self.parameter(&specifiers, Naming::Named)?;
                declared.insert(self.check.variables[variable].name, variable);
                if !self.take(names::COMMA) {
                    break;
                }
            }
            self.expect_semicolon()?;
        }
        let earlier = self.linked.get(&declarator.token.name).and_then(|linked| self.check.types.signature(linked.ty));
        let prototype =
            earlier.filter(|earlier| earlier.has_prototype && earlier.parameters.len() == list.old_style.len());
        let mut parameters = Vec::new();
        for (position, &name) in list.old_style.iter().enumerate() {
            let variable = declared.remove(&Some(name.name)).unwrap_or_else(|| {
                self.report().warn(Warning::ImplicitInt, name.span, "no type is given, so `int` is assumed");
                let variable = self.check.new_variable(Some(name.name), Type::INT, name.span);
                self.declare(name, Binding::Variable(variable));
                variable
            });
            let own = self.check.variables[variable].ty;
            let passed =
                prototype.as_ref().map_or(self.check.types.promoted_argument(own), |known| known.parameters[position]);
            let incoming = self.check.new_variable(None, passed, name.span);
            let value = self.check.variable(incoming, name.span);
            let value = self.check.convert_implicitly(value, own, Purpose::Argument)?;
            entry.push(self.check.set_variable(variable, value).into());
            list.variables.push(incoming);
            parameters.push(passed);
        }
        if let Some(&stray) = declared.values().min() {
            return Err(self.error(self.check.variables[stray].span, "this name is not in the list of parameters"));
        }
        entry.extend(self.pending_lengths.drain(lengths..).map(Statement::from));
        let result = self.check.types.signature(declarator.ty).map_or(Type::INT, |signature| signature.result);
        declarator.ty =
            self.check.types.function(Signature { result, parameters, is_variadic: false, has_prototype: false });
        Ok(())
    }

    /// Gives the warnings that need the whole function. Its variables are those after `first_variable`.
    fn review(&mut self, function: &Function, result: Type, first_variable: VariableId) {
        if self.check.report.without_errors().is_err() || self.check.report.is_in_runtime(function.closing_brace) {
            return;
        }
        if self.check.follow_control(function) && !result.is_void() {
            self.report().warn(
                Warning::ReturnType,
                function.closing_brace,
                "control can reach the end without returning a value",
            );
        }
        for variable in self.check.variables.values().skip(first_variable.index()).filter(|variable| !variable.is_used)
        {
            if let Some(name) = variable.name {
                let message = format!("`{}` is never used", self.check.report.text(name));
                self.check.report.warn(Warning::UnusedVariable, variable.span, message);
            }
        }
    }
}
