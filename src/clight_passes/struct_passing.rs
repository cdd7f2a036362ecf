//! Makes the passing of structs and unions explicit.
//!
//! Afterwards no parameter is an aggregate, and an aggregate result is small enough to come back in registers, one for
//! each of its `pieces`. How a value travels depends only on its type and the family, so a call through a pointer
//! agrees with every function that it may reach.

use cranelift_entity::{PrimaryMap, SecondaryMap};
use rustc_hash::FxHashMap;
use takt_semantics::chip::Family;
use takt_semantics::clight::{
    Child, ChildMut, Expression, ExpressionKind, Function, Local, LocalId, Lvalue, LvalueKind, Program, Statement,
    StatementKind, Type,
};
use takt_semantics::data::FunctionId;

use crate::options::Options;
use crate::pass::Refusal;
use crate::pieces::{Piece, pieces};

/// The largest aggregates, in bytes, that travel as scalars.
struct Limits {
    parameter: u32,
    result: u32,
}

impl Limits {
    fn of(family: Family) -> Self {
        match family {
            Family::Avr => Self { parameter: 16, result: 8 },
            Family::Mcs51 => Self { parameter: 12, result: 8 },
        }
    }
}

enum Passing {
    Unchanged,
    Flattened(Vec<Piece>),
    /// As a pointer to a copy that the caller makes, and that the callee may change.
    ByPointer,
}

pub fn run(program: &mut Program, _: &Options) -> Result<(), Refusal> {
    let ids: Vec<FunctionId> = program.functions.ids().collect();
    for id in ids {
        if let Some(mut function) = program.functions.remove(id) {
            rewrite(program, &mut function);
            program.functions.insert(id, function);
        }
    }
    Ok(())
}

fn rewrite(program: &Program, function: &mut Function) {
    let mut rewriter = Rewriter {
        program,
        limits: Limits::of(program.family),
        pointer: Type::Pointer(program.family.default_space()),
        has_address: locals_with_address(function),
        locals: &mut function.locals,
        hidden_result: None,
        by_pointer: SecondaryMap::new(),
        buffers: FxHashMap::default(),
    };
    let originals = std::mem::take(&mut function.parameters);
    if function.result.take_if(|&mut ty| rewriter.is_hidden(ty)).is_some() {
        rewriter.hidden_result = Some(rewriter.temporary(rewriter.pointer));
        function.parameters.extend(rewriter.hidden_result);
    }
    let mut prologue = Vec::new();
    for id in originals {
        let ty = rewriter.locals[id].ty;
        match rewriter.passing(ty) {
            Passing::Unchanged => function.parameters.push(id),
            Passing::ByPointer => {
                (rewriter.locals[id].ty, rewriter.by_pointer[id]) = (rewriter.pointer, true);
                function.parameters.push(id);
            }
            Passing::Flattened(pieces) => {
                for piece in pieces {
                    let parameter = rewriter.temporary(piece.ty);
                    let (target, value) = (part(local(id, ty), piece), read(local(parameter, piece.ty)));
                    prologue.push(Statement { place: function.place, kind: StatementKind::Assign { target, value } });
                    function.parameters.push(parameter);
                }
            }
        }
    }
    rewriter.statements(&mut function.body);
    let start = usize::from(function.body.first().is_some_and(|first| matches!(first.kind, StatementKind::Cost(_))));
    function.body.splice(start..start, prologue);
}

fn locals_with_address(function: &Function) -> SecondaryMap<LocalId, bool> {
    let mut has_address = SecondaryMap::new();
    function.for_each_child(|child| {
        if let Child::Expression(Expression { kind: ExpressionKind::Address(lvalue), .. }) = child
            && let Some(id) = lvalue.root_local()
        {
            has_address[id] = true;
        }
    });
    has_address
}

struct Rewriter<'a> {
    program: &'a Program,
    limits: Limits,
    pointer: Type,
    locals: &'a mut PrimaryMap<LocalId, Local>,
    has_address: SecondaryMap<LocalId, bool>,
    hidden_result: Option<LocalId>,
    /// The parameters that now point to their values.
    by_pointer: SecondaryMap<LocalId, bool>,
    /// The nth copy of a type that a call needs. It is in use only during the call, so all calls share it.
    buffers: FxHashMap<(Type, usize), LocalId>,
}

impl Rewriter<'_> {
    fn passing(&self, ty: Type) -> Passing {
        match ty {
            Type::Aggregate(_) if self.program.size_of(ty) > self.limits.parameter => Passing::ByPointer,
            Type::Aggregate(_) => Passing::Flattened(pieces(self.program, ty)),
            Type::Integer { .. } | Type::Pointer(_) | Type::FunctionPointer => Passing::Unchanged,
        }
    }

    /// Whether a result is written through a pointer, which is the first argument.
    fn is_hidden(&self, result: Type) -> bool {
        result.is_aggregate() && self.program.size_of(result) > self.limits.result
    }

    fn statements(&mut self, statements: &mut Vec<Statement>) {
        let mut kinds = Vec::new();
        for Statement { place, mut kind } in std::mem::take(statements) {
            kind.bodies_mut().into_iter().flatten().for_each(|body| self.statements(body));
            match (kind, self.hidden_result) {
                (StatementKind::Call { result, returns, callee, arguments }, _) => {
                    self.call(result, returns, callee, arguments, &mut kinds);
                }
                (StatementKind::Return(Some(value)), Some(pointer)) => {
                    let target = self.through(pointer, value.ty);
                    kinds.extend([StatementKind::Assign { target, value }, StatementKind::Return(None)]);
                }
                (kind, _) => kinds.push(kind),
            }
            for mut kind in kinds.drain(..) {
                kind.children_mut().into_iter().for_each(|child| self.redirect(child));
                statements.push(Statement { place, kind });
            }
        }
    }

    fn call(
        &mut self,
        mut result: Option<Lvalue>,
        mut returns: Option<Type>,
        callee: Expression,
        originals: Vec<Expression>,
        output: &mut Vec<StatementKind>,
    ) {
        let mut in_use = Vec::new();
        let mut arguments = Vec::new();
        let mut copy_out = None;
        if let Some(ty) = returns.take_if(|&mut ty| self.is_hidden(ty)) {
            // The callee could see any other target while it runs, as in `s = f(&s)`.
            let is_private = |target: &mut Lvalue| target.root_local().is_some_and(|id| !self.has_address[id]);
            let home = result.take_if(is_private).unwrap_or_else(|| self.buffer(ty, &mut in_use));
            copy_out = result.take().map(|target| StatementKind::Assign { target, value: read(home.clone()) });
            arguments.push(self.address(home));
        }
        for value in originals {
            match (self.passing(value.ty), &value.kind) {
                (Passing::Flattened(pieces), ExpressionKind::Read(whole)) => {
                    arguments.extend(pieces.into_iter().map(|piece| read(part(whole.clone(), piece))));
                }
                (Passing::ByPointer, _) => {
                    let target = self.buffer(value.ty, &mut in_use);
                    arguments.push(self.address(target.clone()));
                    output.push(StatementKind::Assign { target, value });
                }
                (Passing::Unchanged | Passing::Flattened(_), _) => arguments.push(value),
            }
        }
        output.push(StatementKind::Call { result, returns, callee, arguments });
        output.extend(copy_out);
    }

    /// Makes uses of a parameter that now points to its value go through the pointer.
    fn redirect(&self, mut child: ChildMut<'_>) {
        if let ChildMut::Lvalue(lvalue) = &mut child
            && let LvalueKind::Local(id) = lvalue.kind
            && self.by_pointer[id]
        {
            **lvalue = self.through(id, lvalue.ty);
        } else {
            child.children().into_iter().for_each(|child| self.redirect(child));
        }
    }

    fn buffer(&mut self, ty: Type, in_use: &mut Vec<Type>) -> Lvalue {
        let key = (ty, in_use.iter().filter(|&&other| other == ty).count());
        in_use.push(ty);
        local(*self.buffers.entry(key).or_insert_with(|| self.locals.push(Local { name: String::new(), ty })), ty)
    }

    fn temporary(&mut self, ty: Type) -> LocalId {
        self.locals.push(Local { name: String::new(), ty })
    }

    fn through(&self, pointer: LocalId, ty: Type) -> Lvalue {
        Lvalue { ty, kind: LvalueKind::Dereference(Box::new(read(local(pointer, self.pointer)))) }
    }

    fn address(&self, lvalue: Lvalue) -> Expression {
        Expression { ty: self.pointer, kind: ExpressionKind::Address(lvalue) }
    }
}

fn local(id: LocalId, ty: Type) -> Lvalue {
    Lvalue { ty, kind: LvalueKind::Local(id) }
}

fn part(whole: Lvalue, piece: Piece) -> Lvalue {
    Lvalue { ty: piece.ty, kind: LvalueKind::Part(Box::new(whole), piece.offset) }
}

fn read(lvalue: Lvalue) -> Expression {
    Expression { ty: lvalue.ty, kind: ExpressionKind::Read(lvalue) }
}
