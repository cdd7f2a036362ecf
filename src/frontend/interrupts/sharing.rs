//! Finds the accesses that another context can interrupt and conflict with, and makes them volatile.

use std::collections::BTreeSet;

use cranelift_entity::PrimaryMap;
use rustc_hash::{FxHashMap, FxHashSet};
use takt_semantics::chip::Family;
use takt_semantics::clight::{
    Child, ChildMut, Expression, ExpressionKind, Local, LocalId, Lvalue, LvalueKind, Program, Statement, StatementKind,
    Type, for_each_statement,
};
use takt_semantics::data::{FunctionId, Space};
use takt_semantics::operators::{Binary, Comparison};
use takt_semantics::source::Place;

use super::points_to::{Context, Contexts, Instance, Object};
use crate::frontend::build::{self, BYTE, WORD};
use crate::pieces::pieces;

/// An aggregate of more bytes is copied by a loop.
const MOST_SPELLED_BYTES: u32 = 8;

/// Some bytes of an object that a context may read or write.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Use {
    context: Context,
    start: u32,
    end: u32,
    writes: bool,
}

pub struct Conflicts<'a> {
    pub contexts: &'a Contexts,
    uses: FxHashMap<Object, BTreeSet<Use>>,
    /// For each context, those that can interrupt it.
    interrupters: Vec<Vec<Context>>,
}

impl<'a> Conflicts<'a> {
    pub fn of(program: &Program, contexts: &'a Contexts) -> Self {
        let handlers = &program.roots.handlers;
        let among = |ids: &[FunctionId]| -> Vec<Context> {
            (1..).zip(handlers).filter(|(_, other)| ids.contains(&other.function)).map(|(context, _)| context).collect()
        };
        let of_handlers = handlers.iter().map(|handler| among(&handler.interrupted_by));
        let interrupters = std::iter::once((1..=handlers.len()).collect()).chain(of_handlers).collect();
        // Each activation has locals of its own, which another can find only through a static object.
        let published: FxHashSet<Object> = contexts.published().into_iter().collect();
        let is_reachable = |object: &Object| match *object {
            Object::Global(id) => !program.globals[id].read_only,
            Object::Local(..) | Object::Allocated(_) => published.contains(object),
            Object::Number | Object::Hardware | Object::Function(_) | Object::Result(_) => false,
        };
        let mut uses: FxHashMap<Object, BTreeSet<Use>> = FxHashMap::default();
        for instance in contexts.instances() {
            for_each_statement(&program.functions[instance.1].body, &mut |statement| {
                for object in contexts.touched_by_assembly(instance, &statement.kind).into_iter().filter(is_reachable) {
                    uses.entry(object).or_default().insert(Use {
                        context: instance.0,
                        start: 0,
                        end: u32::MAX,
                        writes: true,
                    });
                }
                for (lvalue, writes) in accesses(&statement.kind) {
                    let (start, end) = extent(program, lvalue);
                    for object in contexts.objects(instance, lvalue).into_iter().filter(is_reachable) {
                        uses.entry(object).or_default().insert(Use { context: instance.0, start, end, writes });
                    }
                }
            });
        }
        Self { contexts, uses, interrupters }
    }

    /// The contexts that can interrupt an access and touch the same bytes, where one of the two writes them.
    pub fn rivals(&self, program: &Program, instance: Instance, lvalue: &Lvalue, writes: bool) -> Vec<Context> {
        let (start, end) = extent(program, lvalue);
        let objects = self.contexts.objects(instance, lvalue);
        let uses = objects.iter().filter_map(|object| self.uses.get(object)).flatten();
        let clashing = uses.filter(|other| (writes || other.writes) && other.start < end && start < other.end);
        clashing.map(|other| other.context).filter(|other| self.interrupters[instance.0].contains(other)).collect()
    }

    fn is_shared(&self, program: &Program, id: FunctionId, lvalue: &Lvalue, writes: bool) -> bool {
        let mut running = self.contexts.functions.iter().enumerate().filter(|(_, ids)| ids.contains(&id));
        running.any(|(context, _)| !self.rivals(program, (context, id), lvalue, writes).is_empty())
    }
}

/// What a statement itself reads and writes, volatile or not.
pub fn accesses(kind: &StatementKind) -> Vec<(&Lvalue, bool)> {
    let mut found = match kind {
        StatementKind::VolatileRead { source, .. } => vec![(source, false)],
        StatementKind::Assign { target, .. }
        | StatementKind::Clear(target)
        | StatementKind::VolatileWrite { target, .. }
        | StatementKind::VolatileUpdate { target, .. }
        | StatementKind::Call { result: Some(target), .. } => vec![(target, true)],
        _ => Vec::new(),
    };
    let mut pending: Vec<Child<'_>> = kind.children().into_vec();
    while let Some(child) = pending.pop() {
        if let Child::Expression(Expression { kind: ExpressionKind::Read(source), .. }) = child {
            found.push((source, false));
        }
        pending.extend(child.children());
    }
    found
}

/// The bytes of its object that an lvalue may be: all of them, if a pointer leads there.
fn extent(program: &Program, lvalue: &Lvalue) -> (u32, u32) {
    fn start(lvalue: &Lvalue) -> Option<u32> {
        match &lvalue.kind {
            LvalueKind::Local(_) | LvalueKind::Global(_) => Some(0),
            LvalueKind::Part(whole, offset) => Some(start(whole)? + offset),
            LvalueKind::Dereference(_) => None,
        }
    }
    start(lvalue).map_or((0, u32::MAX), |start| (start, start + program.size_of(lvalue.ty)))
}

pub fn protect(program: &mut Program, conflicts: &Conflicts<'_>) {
    let running: BTreeSet<FunctionId> = conflicts.contexts.instances().map(|(_, id)| id).collect();
    for id in running {
        let function = &mut program.functions[id];
        let (mut body, locals) = (std::mem::take(&mut function.body), function.locals.clone());
        let mut rewriter = Rewriter { program, conflicts, id, locals, code: Vec::new(), place: Place::default() };
        rewriter.statements(&mut body);
        let locals = rewriter.locals;
        (program.functions[id].body, program.functions[id].locals) = (body, locals);
    }
}

struct Rewriter<'a> {
    program: &'a Program,
    conflicts: &'a Conflicts<'a>,
    id: FunctionId,
    locals: PrimaryMap<LocalId, Local>,
    code: Vec<Statement>,
    place: Place,
}

impl Rewriter<'_> {
    fn statements(&mut self, statements: &mut Vec<Statement>) {
        let outer = std::mem::take(&mut self.code);
        for Statement { place, mut kind } in statements.drain(..) {
            kind.bodies_mut().into_iter().flatten().for_each(|body| self.statements(body));
            self.place = place;
            self.statement(kind);
        }
        *statements = std::mem::replace(&mut self.code, outer);
    }

    fn statement(&mut self, mut kind: StatementKind) {
        // The analysis knows nothing of the temporaries that will stand in the target's address.
        let is_target_shared = match &kind {
            StatementKind::Assign { target, .. }
            | StatementKind::Clear(target)
            | StatementKind::Call { result: Some(target), .. } => self.is_shared(target, true),
            _ => false,
        };
        match kind {
            // The place of a result is found after the call.
            StatementKind::Call { ref mut result, .. }
                if result.as_ref().is_some_and(|it| is_target_shared || self.reads_shared(it)) =>
            {
                let Some(mut target) = result.take() else { return };
                let returned = self.temporary(target.ty);
                *result = Some(returned.clone());
                self.statement_with_plain_target(kind);
                self.hoist(ChildMut::Lvalue(&mut target));
                self.copy(target, is_target_shared, Some(build::read(returned)), false);
            }
            // An 8051 does this in one instruction, which no interrupt splits.
            StatementKind::Assign { target, value }
                if is_target_shared && let Some((operator, operand)) = as_update(self.program, &target, &value) =>
            {
                self.statement_with_plain_target(StatementKind::VolatileUpdate { target, operator, value: operand });
            }
            StatementKind::Assign { mut target, mut value } if is_target_shared => {
                self.hoist(ChildMut::Expression(&mut value));
                self.hoist(ChildMut::Lvalue(&mut target));
                self.copy(target, true, Some(value), false);
            }
            StatementKind::Clear(mut target) if is_target_shared => {
                self.hoist(ChildMut::Lvalue(&mut target));
                self.copy(target, true, None, false);
            }
            _ => self.statement_with_plain_target(kind),
        }
    }

    fn statement_with_plain_target(&mut self, mut kind: StatementKind) {
        kind.children_mut().into_iter().for_each(|child| self.hoist(child));
        self.emit(kind);
    }

    fn is_shared(&self, lvalue: &Lvalue, writes: bool) -> bool {
        self.conflicts.is_shared(self.program, self.id, lvalue, writes)
    }

    /// Whether finding an lvalue reads anything that is shared.
    fn reads_shared(&self, lvalue: &Lvalue) -> bool {
        let reads = StatementKind::Clear(lvalue.clone());
        accesses(&reads).into_iter().any(|(source, writes)| !writes && self.is_shared(source, false))
    }

    /// Moves the shared reads within `child` to statements of their own.
    fn hoist(&mut self, child: ChildMut<'_>) {
        match child {
            ChildMut::Expression(Expression { kind: ExpressionKind::Read(source), .. }) => {
                let is_shared = self.is_shared(source, false);
                self.hoist(ChildMut::Lvalue(source));
                if is_shared {
                    let copy = self.temporary(source.ty);
                    let source = std::mem::replace(source, copy.clone());
                    self.copy(copy, false, Some(build::read(source)), true);
                }
            }
            _ => child.children().into_iter().for_each(|inner| self.hoist(inner)),
        }
    }

    /// Sets `target` to `value`, or to zero. A volatile value is a read, and then the target is a temporary.
    fn copy(&mut self, target: Lvalue, writes_volatile: bool, value: Option<Expression>, reads_volatile: bool) {
        let (ty, size) = (target.ty, self.program.size_of(target.ty));
        if ty.is_aggregate() && (writes_volatile || reads_volatile) {
            let source = value.map(build::holder);
            if size > MOST_SPELLED_BYTES {
                return self.copy_by_loop(target, writes_volatile, source, reads_volatile);
            }
            for piece in pieces(self.program, ty) {
                let part = |whole: &Lvalue| build::part(whole.clone(), piece.offset, piece.ty);
                let value = source.as_ref().map(|source| build::read(part(source)));
                self.copy(part(&target), writes_volatile, value, reads_volatile);
            }
            return;
        }
        let mut value = value.unwrap_or(build::constant(0, ty));
        if reads_volatile {
            let result = if let LvalueKind::Local(id) = target.kind { id } else { self.local(ty) };
            self.emit(StatementKind::VolatileRead { result, source: build::holder(value) });
            if target.kind == LvalueKind::Local(result) {
                return;
            }
            value = build::read(Lvalue { ty, kind: LvalueKind::Local(result) });
        }
        self.emit(match writes_volatile {
            true => StatementKind::VolatileWrite { target, value },
            false => StatementKind::Assign { target, value },
        });
    }

    fn copy_by_loop(&mut self, target: Lvalue, writes_volatile: bool, source: Option<Lvalue>, reads_volatile: bool) {
        let (size, index) = (self.program.size_of(target.ty), self.temporary(WORD));
        let mut byte_of = |whole: Lvalue| {
            let ty = Type::Pointer(self.program.space_of(&whole));
            let pointer = self.temporary(ty);
            let value = Expression { ty, kind: ExpressionKind::Address(whole) };
            self.emit(StatementKind::Assign { target: pointer.clone(), value });
            build::dereference(build::offset(build::read(pointer), build::read(index.clone())), BYTE)
        };
        let (target, value) = (byte_of(target), source.map(byte_of).map(build::read));
        self.emit(StatementKind::Clear(index.clone()));
        let outer = std::mem::take(&mut self.code);
        self.copy(target, writes_volatile, value, reads_volatile);
        let next = build::with_constant(Binary::Add, build::read(index.clone()), 1);
        self.emit(StatementKind::Assign { target: index.clone(), value: next });
        let condition = build::compare(Comparison::Equal, build::read(index), build::constant(size.into(), WORD), BYTE);
        let then = vec![Statement { place: self.place, kind: StatementKind::Break }];
        self.emit(StatementKind::If { condition, then, otherwise: Vec::new() });
        let body = std::mem::replace(&mut self.code, outer);
        self.emit(StatementKind::Loop { body, step: Vec::new() });
    }

    fn local(&mut self, ty: Type) -> LocalId {
        self.locals.push(Local { name: String::new(), ty })
    }

    fn temporary(&mut self, ty: Type) -> Lvalue {
        Lvalue { ty, kind: LvalueKind::Local(self.local(ty)) }
    }

    fn emit(&mut self, kind: StatementKind) {
        self.code.push(Statement { place: self.place, kind });
    }
}

/// The operator and the byte with which `value` changes the byte `target` in place, if that is what it does.
fn as_update(program: &Program, target: &Lvalue, value: &Expression) -> Option<(Binary, Expression)> {
    fn without_casts(mut value: &Expression) -> &Expression {
        while let (ExpressionKind::Cast(inner), Type::Integer { .. }) = (&value.kind, value.ty) {
            value = inner;
        }
        value
    }
    let ExpressionKind::Binary(operator, left, right) = &without_casts(value).kind else { return None };
    let is_target = matches!(&without_casts(left).kind, ExpressionKind::Read(source) if source == target);
    let is_byte = matches!(target.ty, Type::Integer { width: 1, .. }) && program.space_of(target) != Space::Bit;
    match (operator, build::as_constant(right)) {
        _ if !is_target || !is_byte || program.family != Family::Mcs51 => None,
        (Binary::And | Binary::Or | Binary::Xor, _) => {
            Some((*operator, build::cast(Expression::clone(right), target.ty)))
        }
        (Binary::Add, Some(1)) => Some((Binary::Add, build::constant(1, target.ty))),
        (Binary::Subtract, Some(1)) => Some((Binary::Add, build::constant(0xFF, target.ty))),
        _ => None,
    }
}
