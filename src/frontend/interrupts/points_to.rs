//! Which functions each context may run, and which objects each of their values may point into.
//!
//! The analysis is inclusion-based, and ignores control flow and fields. Each context has its own copy of every local,
//! so a function that two contexts call does not mix their pointers. An address stays with a value through integer
//! arithmetic and through hardware registers.

use std::collections::BTreeSet;

use fixedbitset::FixedBitSet;
use rustc_hash::FxHashMap;
use takt_semantics::chip::Chip;
use takt_semantics::clight::{
    Child, Expression, ExpressionKind, LocalId, Lvalue, LvalueKind, Program, StatementKind, for_each_statement,
};
use takt_semantics::data::{FunctionId, GlobalId, Initial, Symbol};

use super::gates::{Gate, constant, is_master, master};
use crate::peers;

/// 0 is `main`, and the handlers follow in the order of the roots.
pub type Context = usize;

/// A function, as one context runs it.
pub type Instance = (Context, FunctionId);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Object {
    /// No object: it marks a value that may be anything but an address or a saved status register.
    Number,
    /// Whatever is at a constant address.
    Hardware,
    Global(GlobalId),
    Function(FunctionId),
    Local(Instance, LocalId),
    /// All that the function takes with `Allocate`.
    Allocated(Instance),
    Result(Instance),
}

/// Objects whose address is taken, by their index in `Contexts::addressed`.
type Targets = FixedBitSet;

const NUMBER: usize = 0;

pub struct Contexts {
    /// What each context may run.
    pub functions: Vec<BTreeSet<FunctionId>>,
    master: Gate,
    /// Any assembly may then keep addresses in those, which count as hardware.
    has_register_variables: bool,
    addressed: Vec<Object>,
    indices: FxHashMap<Object, usize>,
    contents: FxHashMap<Object, Targets>,
    has_grown: bool,
}

impl Contexts {
    pub fn of(program: &Program, chip: &Chip) -> Self {
        let starts = std::iter::once(program.entry).chain(program.roots.handler_functions());
        let mut contexts = Self {
            functions: starts.map(|id| [id].into()).collect(),
            master: master(chip),
            has_register_variables: !peers::register_variables(&program.globals, chip.family).is_empty(),
            addressed: Vec::new(),
            indices: FxHashMap::default(),
            contents: FxHashMap::default(),
            has_grown: true,
        };
        contexts.functions[0].extend(program.roots.kept_functions());
        contexts.seed(program);
        // Addresses flow down calls and up returns, so the sweeps take turns in direction.
        let mut is_backward = false;
        while std::mem::take(&mut contexts.has_grown) {
            let mut instances: Vec<Instance> = contexts.instances().collect();
            if is_backward {
                instances.reverse();
            }
            is_backward = !is_backward;
            while let Some(instance) = instances.pop() {
                for_each_statement(&program.functions[instance.1].body, &mut |statement| {
                    contexts.statement(program, instance, &statement.kind, &mut instances);
                });
            }
        }
        contexts
    }

    pub fn instances(&self) -> impl Iterator<Item = Instance> {
        self.functions.iter().enumerate().flat_map(|(context, ids)| ids.iter().map(move |&id| (context, id)))
    }

    /// The objects that an lvalue may be a part of.
    pub fn objects(&self, instance: Instance, lvalue: &Lvalue) -> Vec<Object> {
        match &lvalue.kind {
            LvalueKind::Local(id) => vec![Object::Local(instance, *id)],
            LvalueKind::Global(id) => vec![Object::Global(*id)],
            LvalueKind::Part(whole, _) => self.objects(instance, whole),
            LvalueKind::Dereference(pointer) if constant(pointer).is_some() => vec![Object::Hardware],
            LvalueKind::Dereference(pointer) => self.targets(instance, pointer).collect(),
        }
    }

    /// The objects and functions that a value may point to.
    pub fn targets(&self, instance: Instance, value: &Expression) -> impl Iterator<Item = Object> {
        self.value(instance, value).into_ones().filter(|&index| index != NUMBER).map(|index| self.addressed[index])
    }

    pub fn callees(&self, instance: Instance, callee: &Expression) -> Vec<FunctionId> {
        let function = |object: Object| if let Object::Function(id) = object { Some(id) } else { None };
        self.targets(instance, callee).filter_map(function).collect()
    }

    /// Whether the value can be other than an address, or what this context has read from the status register.
    pub fn may_be_number(&self, instance: Instance, value: &Expression) -> bool {
        self.value(instance, value).contains(NUMBER)
    }

    /// The objects that a statement of assembly may read and write. It has none if it is another statement.
    pub fn touched_by_assembly(&self, instance: Instance, kind: &StatementKind) -> Vec<Object> {
        let known = self.known_to_assembly(instance, kind).into_ones().filter(|&index| index != NUMBER);
        known.map(|index| self.addressed[index]).collect()
    }

    /// The addresses that assembly is given or names. If it has a `memory` clobber, or names an object or a routine,
    /// also those that it can find from there.
    fn known_to_assembly(&self, instance: Instance, kind: &StatementKind) -> Targets {
        let mut known = Targets::with_capacity(self.addressed.len());
        let StatementKind::Assembly { statement, inputs, mentions, .. } = kind else { return known };
        inputs.iter().chain(mentions).for_each(|value| known.union_with(&self.value(instance, value)));
        self.register_holder().and_then(|holder| self.contents.get(&holder)).inspect(|held| known.union_with(held));
        let follows = statement.touches_memory || !mentions.is_empty();
        let holders = known.ones().filter(|_| follows).map(|index| self.addressed[index]).collect();
        self.follow(holders, known)
    }

    fn register_holder(&self) -> Option<Object> {
        self.has_register_variables.then_some(Object::Hardware)
    }

    /// Adds to `found` all that the holders lead to.
    fn follow(&self, mut holders: Vec<Object>, mut found: Targets) -> Targets {
        while let Some(holder) = holders.pop() {
            let held = self.contents.get(&holder).into_iter().flat_map(Targets::ones);
            holders.extend(held.filter(|&index| !found.put(index)).map(|index| self.addressed[index]));
        }
        found
    }

    /// The objects that can be found from a static one, and so from any activation.
    pub fn published(&self) -> Vec<Object> {
        let is_static = |object: &&Object| matches!(object, Object::Global(_) | Object::Hardware);
        let holders = self.contents.keys().filter(is_static).copied().collect();
        let found = self.follow(holders, Targets::with_capacity(self.addressed.len()));
        found.ones().map(|index| self.addressed[index]).collect()
    }

    fn seed(&mut self, program: &Program) {
        let number = self.address_of(Object::Number);
        self.add(Object::Hardware, &number);
        self.address_of(Object::Hardware);
        for (id, global) in program.globals.iter() {
            self.add(Object::Global(id), &number);
            let Initial::Bytes { relocations, .. } = &global.initial else { continue };
            for relocation in relocations {
                let address = self.address_of(match relocation.symbol {
                    Symbol::Global(id) => Object::Global(id),
                    Symbol::Function(id) => Object::Function(id),
                });
                self.add(Object::Global(id), &address);
            }
        }
    }

    /// Functions that the context is newly seen to run are added to `pending`.
    fn statement(&mut self, program: &Program, instance: Instance, kind: &StatementKind, pending: &mut Vec<Instance>) {
        kind.children().into_iter().for_each(|child| self.note_addresses(instance, child));
        match kind {
            StatementKind::Assign { target, value } | StatementKind::VolatileWrite { target, value } => {
                self.store(instance, target, &self.value(instance, value));
            }
            StatementKind::Clear(target) | StatementKind::VolatileUpdate { target, .. } => {
                self.store(instance, target, &only(NUMBER));
            }
            StatementKind::VolatileRead { source, .. } if is_master(program, self.master, source) => {}
            StatementKind::VolatileRead { result, source } => {
                self.add(Object::Local(instance, *result), &self.load(instance, source));
            }
            StatementKind::Call { result, callee, arguments, .. } => {
                for id in self.callees(instance, callee) {
                    let called = self.enter(instance.0, id, pending);
                    for (argument, &parameter) in arguments.iter().zip(&program.functions[id].parameters) {
                        self.add(Object::Local(called, parameter), &self.value(instance, argument));
                    }
                    if let Some((target, value)) = result.as_ref().zip(self.contents.get(&Object::Result(called))) {
                        self.store(instance, target, &value.clone());
                    }
                }
            }
            StatementKind::Assembly { statement, outputs, .. } => {
                let mut known = self.known_to_assembly(instance, kind);
                known.grow_and_insert(NUMBER);
                let written = self.touched_by_assembly(instance, kind).into_iter().chain(self.register_holder());
                let mut holders: Vec<Object> =
                    written.chain(outputs.iter().map(|&id| Object::Local(instance, id))).collect();
                for &(id, _) in &statement.gates {
                    let called = self.enter(instance.0, id, pending);
                    holders.extend(program.functions[id].parameters.iter().map(|&local| Object::Local(called, local)));
                    self.contents.get(&Object::Result(called)).into_iter().for_each(|held| known.union_with(held));
                }
                holders.into_iter().for_each(|holder| self.add(holder, &known));
            }
            StatementKind::Return(Some(value)) => self.add(Object::Result(instance), &self.value(instance, value)),
            StatementKind::Allocate { result, .. } => {
                let address = self.address_of(Object::Allocated(instance));
                self.add(Object::Local(instance, *result), &address);
            }
            _ => {}
        }
    }

    fn enter(&mut self, context: Context, id: FunctionId, pending: &mut Vec<Instance>) -> Instance {
        if self.functions[context].insert(id) {
            pending.push((context, id));
            self.has_grown = true;
        }
        (context, id)
    }

    /// Gives an index to each object whose address is taken here.
    fn note_addresses(&mut self, instance: Instance, child: Child<'_>) {
        child.children().into_iter().for_each(|inner| self.note_addresses(instance, inner));
        let Child::Expression(expression) = child else { return };
        match &expression.kind {
            ExpressionKind::Function(id) => _ = self.address_of(Object::Function(*id)),
            ExpressionKind::Address(lvalue) => {
                self.objects(instance, lvalue).into_iter().for_each(|object| _ = self.address_of(object));
            }
            _ => {}
        }
    }

    fn address_of(&mut self, object: Object) -> Targets {
        only(*self.indices.entry(object).or_insert_with(|| {
            self.addressed.push(object);
            self.addressed.len() - 1
        }))
    }

    fn value(&self, instance: Instance, expression: &Expression) -> Targets {
        match &expression.kind {
            ExpressionKind::Constant(_) | ExpressionKind::Compare(..) => only(NUMBER),
            ExpressionKind::Read(lvalue) => self.load(instance, lvalue),
            ExpressionKind::Address(lvalue) => self.address(instance, lvalue),
            ExpressionKind::Function(id) => only(self.indices[&Object::Function(*id)]),
            ExpressionKind::Cast(operand) => self.value(instance, operand),
            // An offset from a number may be an address that was held in an integer.
            ExpressionKind::Offset(pointer, _) if constant(pointer).is_none() => self.value(instance, pointer),
            ExpressionKind::Offset(left, right) | ExpressionKind::Binary(_, left, right) => {
                let mut targets = self.value(instance, left);
                targets.union_with(&self.value(instance, right));
                targets.grow_and_insert(NUMBER);
                targets
            }
        }
    }

    fn address(&self, instance: Instance, lvalue: &Lvalue) -> Targets {
        match &lvalue.kind {
            LvalueKind::Local(id) => only(self.indices[&Object::Local(instance, *id)]),
            LvalueKind::Global(id) => only(self.indices[&Object::Global(*id)]),
            LvalueKind::Part(whole, _) => self.address(instance, whole),
            LvalueKind::Dereference(pointer) => self.value(instance, pointer),
        }
    }

    /// A pointer that reaches no object reads hardware.
    fn load(&self, instance: Instance, lvalue: &Lvalue) -> Targets {
        let objects = self.objects(instance, lvalue);
        let mut targets =
            if objects.is_empty() && self.is_numeric(instance, lvalue) { only(NUMBER) } else { Targets::new() };
        objects.iter().filter_map(|object| self.contents.get(object)).for_each(|held| targets.union_with(held));
        targets
    }

    /// Whether the lvalue is reached through a pointer that may have been made from a number.
    pub fn is_numeric(&self, instance: Instance, lvalue: &Lvalue) -> bool {
        match &lvalue.kind {
            LvalueKind::Local(_) | LvalueKind::Global(_) => false,
            LvalueKind::Part(whole, _) => self.is_numeric(instance, whole),
            LvalueKind::Dereference(pointer) => self.may_be_number(instance, pointer),
        }
    }

    fn store(&mut self, instance: Instance, target: &Lvalue, value: &Targets) {
        self.objects(instance, target).into_iter().for_each(|object| self.add(object, value));
    }

    fn add(&mut self, object: Object, value: &Targets) {
        let held = self.contents.entry(object).or_default();
        if !value.is_subset(held) {
            held.union_with(value);
            self.has_grown = true;
        }
    }
}

fn only(index: usize) -> Targets {
    let mut targets = Targets::new();
    targets.grow_and_insert(index);
    targets
}
