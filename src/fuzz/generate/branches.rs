//! Conditionals, switches and jumps. Every jump leaves scopes, or enters one at its start.

use std::collections::BTreeSet;

use super::Generator;
use super::places::Place;
use super::profile::Feature;
use super::types::{Integer, Type};

impl Generator {
    fn braced(&mut self, opening: &str) {
        emit!(self, "{}", format!("{opening} {{").trim_start());
        self.block();
        self.line("}");
    }

    pub(super) fn if_statement(&mut self) -> Option<()> {
        emit!(self, "if {} {{", self.test());
        self.block();
        while self.body.statements_left > 0 && self.random.percent(15) {
            emit!(self, "}} else if {} {{", self.test());
            self.block();
        }
        if self.random.percent(45) {
            self.line("} else {");
            self.block();
        }
        self.line("}");
        Some(())
    }

    pub(super) fn early_exit(&mut self) -> Option<()> {
        let exit = self.random.choose(&self.body.exits).cloned().filter(|_| self.random.percent(80));
        if exit.is_none() && !self.body.may_return {
            return None;
        }
        emit!(self, "if {} {{", self.test());
        if self.random.percent(30) {
            self.block();
        }
        match exit {
            Some(exit) => emit!(self, "{exit};"),
            None => self.return_statement(),
        }
        self.line("}");
        Some(())
    }

    /// Writes something within which these statements may be used to leave.
    pub(super) fn with_exits(&mut self, exits: &[&str], contents: impl FnOnce(&mut Self)) {
        let outer = self.body.exits.len();
        self.body.exits.extend(exits.iter().map(|&exit| exit.into()));
        contents(self);
        self.body.exits.truncate(outer);
    }

    /// A test whose outcome is known on each way into it.
    pub(super) fn flag(&mut self) -> Option<()> {
        let (name, of) = (self.name("flag"), self.integer_type());
        emit!(self, "{of} {name} = 0;");
        for value in 1..=self.random.within(1..=2) {
            emit!(self, "if {} {{", self.test());
            self.block_with(Vec::new(), |this| (0..this.random.below(2)).for_each(|_| this.statement()));
            emit!(self, "{name} = {value};");
            self.line("}");
        }
        self.braced(&format!("if ({name} {} {})", self.random.pick(&["==", "!="]), self.random.below(2)));
        Some(())
    }

    pub(super) fn null_test(&mut self) -> Option<()> {
        let (name, of) = (self.name("p"), self.pointer_type(false));
        let (condition, target) = (self.condition(0), self.value(&of, self.body.depth, 1));
        emit!(self, "{} = {condition} ? ({of}){target} : 0;", of.declare(&name));
        emit!(self, "if ({name}{}) {{", self.random.maybe(50, " != 0"));
        let pointer = Place::variable(&name, of, self.body.depth).protected();
        self.block_with(vec![pointer.clone()], |this| {
            this.some_statements();
            this.observe(&pointer);
        });
        self.line("}");
        Some(())
    }

    pub(super) fn switch(&mut self) -> Option<()> {
        let (count, subject) = (self.random.pick(&[1, 2, 3, 4, 5, 6, 8, 12, 20]), self.integer(1));
        let (of, is_dense) = (subject.of.promoted(), self.random.percent(65));
        let span = u32::next_power_of_two(count + self.random.below(3));
        let base = if self.random.percent(50) { 0 } else { self.edge_value(subject.of) };
        let case = |_| {
            if is_dense { of.wrap(base + i128::from(self.random.below(span))) } else { self.edge_value(subject.of) }
        };
        let cases: Vec<i128> = (0..count + count / 2).map(case).collect::<BTreeSet<i128>>().into_iter().collect();
        match is_dense && self.random.percent(80) {
            true => {
                emit!(self, "switch (({subject} & {}) + {}) {{", span * self.random.within(1..=2) - 1, of.literal(base))
            }
            false => emit!(self, "switch ({subject}) {{"),
        }
        let mut labels: Vec<String> = Vec::new();
        for (index, &case) in cases.iter().enumerate() {
            let room = cases.get(index + 1).map_or(of.greatest(), |next| next - 1) - case;
            labels.push(match room > 0 && self.has_by_chance(Feature::Extensions, 40) {
                true => format!("case {} ... {}:", of.literal(case), of.literal(case + room.min(40))),
                false => format!("case {}:", of.literal(case)),
            });
        }
        if self.random.percent(70) {
            labels.insert(self.random.within(0..=labels.len() as u32) as usize, "default:".into());
        }
        // Arms that only choose a value can become a table.
        let chosen = self.writable(&Type::is_integer).filter(|_| self.random.percent(30));
        self.with_exits(&["break"], |this| labels.iter().for_each(|label| this.arm(label, chosen.as_ref())));
        self.line("break;");
        self.line("}");
        Some(())
    }

    fn arm(&mut self, label: &str, chosen: Option<&Place>) {
        match chosen {
            _ if self.random.percent(20) => return self.line(label),
            Some(place) => emit!(self, "{label} {} = {};", place.text, self.constant(self.integer_type())),
            None if self.body.statements_left > 0 => self.braced(label),
            None => {
                self.line(label);
                self.mix(&self.constant(Integer::BYTE).text, 1);
            }
        }
        if self.random.percent(80) {
            self.line("break;");
        }
    }

    pub(super) fn state_machine(&mut self) -> Option<()> {
        let (trips, states) = (self.trips()?, self.random.within(2..=5));
        let (state, counter) = (self.name("state"), self.name("k"));
        emit!(self, "{} {state} = {};", self.integer_type(), self.index(states, 1));
        emit!(self, "for (u8 {counter} = {trips}; {counter} > 0; {counter}--) {{");
        emit!(self, "switch ({state}) {{");
        self.repeated(trips, |this| {
            for case in 0..states {
                this.braced(&format!("case {case}:"));
                let [first, second] = [(); 2].map(|()| this.random.below(states));
                emit!(this, "{state} = {} ? {first} : {second};", this.condition(0));
                this.line("break;");
            }
        });
        self.line("}");
        self.line("}");
        Some(())
    }

    pub(super) fn jumps(&mut self) -> Option<()> {
        let (top, middle) = (self.name("top"), self.name("on"));
        let leave = format!("goto {middle}");
        let Some(trips) = self.trips().filter(|_| self.random.percent(60)) else {
            self.line("{");
            self.with_exits(&[&leave, &leave], |this| {
                this.block_with(Vec::new(), |this| {
                    this.some_statements();
                    this.early_exit();
                    this.statement();
                });
            });
            self.line("}");
            emit!(self, "{middle}:;");
            return Some(());
        };
        // A loop with two ways in.
        let counter = self.name("k");
        emit!(self, "u8 {counter} = 0;");
        if self.random.percent(70) {
            emit!(self, "if {} {leave};", self.test());
        }
        self.repeated(trips, |this| {
            this.with_exits(&[&leave], |this| this.braced(&format!("{top}:")));
            this.braced(&format!("{middle}:"));
        });
        emit!(self, "if (++{counter} < {trips}) goto {top};");
        Some(())
    }

    pub(super) fn computed_goto(&mut self) -> Option<()> {
        let (table, end) = (self.name("targets"), self.name("end"));
        let labels: Vec<String> = (0..self.random.within(2..=4)).map(|_| self.name("at")).collect();
        if self.has(Feature::DynamicFrames) {
            // It could enter the scope of a variable-length array, as far as a compiler can tell.
            return None;
        }
        emit!(self, "static void *const {table}[] = {{ &&{} }};", labels.join(", &&"));
        emit!(self, "goto *{table}[{}];", self.below(labels.len() as u32, 1));
        for label in labels {
            self.braced(&format!("{label}:"));
            if self.random.percent(70) {
                emit!(self, "goto {end};");
            }
        }
        emit!(self, "{end}:;");
        Some(())
    }
}
