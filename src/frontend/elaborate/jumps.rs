//! `setjmp` and `longjmp`, as ordinary returns.
//!
//! Each running function that calls `setjmp` has a number: how many such are running, itself included. `setjmp` saves
//! that and the number of its call site in the buffer. `longjmp` copies both to globals, sets a flag and returns. After
//! a call that may have set the flag, the caller tests it and returns too, until the function with the saved number
//! clears the flag and jumps to the site.

use takt_semantics::clight::{self, Arm, LocalId, Lvalue, StatementKind, TargetId};

use takt_semantics::operators::{Binary, Comparison};
use takt_semantics::source::Place;

use super::build::{self, BYTE, INT, WORD};
use super::function::Builder;
use crate::frontend::symbols::SymbolId;
use crate::frontend::tree::Expression;

/// The globals.
#[derive(Clone)]
pub struct State {
    /// How many functions that call `setjmp` are running.
    running: Lvalue,
    is_unwinding: Lvalue,
    activation: Lvalue,
    site: Lvalue,
    value: Lvalue,
}

/// One call of `setjmp`.
struct Site {
    target: TargetId,
    result: Lvalue,
    stack_level: LocalId,
    place: Place,
}

#[derive(Default)]
pub struct Jumps {
    /// Holds this activation's number, if the function calls `setjmp`.
    activation: Option<Lvalue>,
    sites: Vec<Site>,
    /// Where the function goes when a jump is under way.
    handler: Option<TargetId>,
}

impl Builder<'_, '_, '_> {
    fn jump_state(&mut self) -> State {
        if let Some(state) = &self.program.jump_state {
            return state.clone();
        }
        let mut global = |name: &str, ty: clight::Type| {
            self.program.hidden_global(format!("__takt_jump_{name}"), ty, Place::default())
        };
        let state = State {
            running: global("running", WORD),
            is_unwinding: global("is_unwinding", BYTE),
            activation: global("activation", WORD),
            site: global("site", WORD),
            value: global("value", INT),
        };
        self.program.jump_state.insert(state).clone()
    }

    pub fn begin_activation(&mut self) {
        if self.tree.is_some_and(|tree| tree.features.calls_setjmp) {
            let running = self.jump_state().running;
            let number = self.in_temporary(build::with_constant(Binary::Add, build::read(running.clone()), 1));
            self.assign(running, build::read(number.clone()));
            self.jumps.activation = Some(number);
        }
    }

    /// Returns from the function.
    pub fn leave(&mut self, value: Option<clight::Expression>) {
        if let Some(number) = self.jumps.activation.clone() {
            let running = self.jump_state().running;
            self.assign(running, build::with_constant(Binary::Subtract, build::read(number), 1));
        }
        self.emit(StatementKind::Return(value));
    }

    /// The two words of a `jmp_buf`.
    fn buffer(&mut self, pointer: &Expression) -> [Lvalue; 2] {
        let pointer = self.value(pointer);
        let ty = self.program.shapes.array(WORD, 2, self.program.family());
        let buffer = build::dereference(self.freeze(pointer), ty);
        [0, 2].map(|offset| build::part(buffer.clone(), offset, WORD))
    }

    pub fn set_jump(&mut self, buffer: &Expression) -> clight::Expression {
        let [activation, site] = self.buffer(buffer);
        let number = self.jumps.activation.clone().map_or(build::constant(0, WORD), build::read);
        self.assign(activation, number);
        self.assign(site, build::constant(self.jumps.sites.len() as u64 & 0xFFFF, WORD));
        let (result, target, stack_level) =
            (self.in_temporary(build::constant(0, INT)), self.new_target(), self.new_local(WORD));
        if self.tree.is_some_and(|tree| tree.features.allocates) {
            self.emit(StatementKind::SaveStack(stack_level));
        }
        self.emit(StatementKind::Target(target));
        self.jumps.sites.push(Site { target, result: result.clone(), stack_level, place: self.place });
        build::read(result)
    }

    pub fn long_jump(&mut self, buffer: &Expression, value: &Expression) {
        let ([activation, site], value, state) = (self.buffer(buffer), self.value(value), self.jump_state());
        // `setjmp` gives 1 in place of 0.
        let is_zero = build::compare(Comparison::Equal, value.clone(), build::constant(0, INT), INT);
        self.assign(state.value, build::binary(Binary::Or, value, is_zero));
        self.assign(state.activation, build::read(activation));
        self.assign(state.site, build::read(site));
        self.assign(state.is_unwinding, build::constant(1, BYTE));
        let handler = self.handler();
        self.emit(StatementKind::Goto(handler));
    }

    fn handler(&mut self) -> TargetId {
        let handler = self.jumps.handler.unwrap_or_else(|| self.new_target());
        *self.jumps.handler.insert(handler)
    }

    /// Whether a call of this function, or through a pointer, may return with a jump under way.
    pub fn may_unwind(&self, callee: Option<SymbolId>) -> bool {
        self.tree.is_some()
            && self.program.linked.unwinding.contains(&callee.map(|symbol| self.program.check.resolve(symbol)))
    }

    /// The test after such a call.
    pub fn follow_jump(&mut self) {
        let (condition, handler) = (build::read(self.jump_state().is_unwinding), self.handler());
        self.emit(StatementKind::If {
            condition,
            then: self.single(StatementKind::Goto(handler)),
            otherwise: Vec::new(),
        });
    }

    /// Emits the handler, after the function's last statement.
    pub fn land_jumps(&mut self) {
        let Some(handler) = self.jumps.handler else { return };
        self.emit(StatementKind::Target(handler));
        let (sites, state) = (std::mem::take(&mut self.jumps.sites), self.jump_state());
        if let Some(number) = self.jumps.activation.clone().filter(|_| !sites.is_empty()) {
            let condition = build::compare(
                Comparison::Equal,
                build::read(state.activation.clone()),
                build::read(number.clone()),
                BYTE,
            );
            let then = self.collect(|this| this.resume(&sites, number, state));
            self.emit(StatementKind::If { condition, then, otherwise: Vec::new() });
        }
        self.emit(StatementKind::Return(None));
    }

    fn resume(&mut self, sites: &[Site], number: Lvalue, state: State) {
        self.assign(state.is_unwinding, build::constant(0, BYTE));
        self.assign(state.running, build::read(number));
        let arms: Vec<Arm> = (0..)
            .zip(sites)
            .map(|(first, site)| Arm { first, place: site.place, label: None, target: self.new_target() })
            .collect();
        self.emit(StatementKind::Switch { value: build::read(state.site), arms: arms.clone() });
        for (site, arm) in sites.iter().zip(arms) {
            self.emit(StatementKind::Target(arm.target));
            if self.tree.is_some_and(|tree| tree.features.allocates) {
                self.emit(StatementKind::RestoreStack(site.stack_level));
            }
            self.assign(site.result.clone(), build::read(state.value.clone()));
            self.emit(StatementKind::Goto(site.target));
        }
    }
}
