//! Which virtual registers must differ, which would best be the same, and what each is worth.

use smallvec::SmallVec;
use takt_semantics::ertl::Block;
use takt_semantics::graph::{Action, Terminator};
use takt_semantics::isa::{Instruction, Operand, Physical, Register, RegisterName, RegisterSet, Role};

use super::Context;
use super::neighbours::Neighbours;
use super::rewrite::{Draft, Extent};
use crate::backend::liveness::{Live, Liveness};
use crate::backend::shape::{self, Frequencies};
use crate::options::Level;

#[derive(Clone, Default)]
pub struct Node {
    /// The physical registers that it cannot have.
    pub blocked: RegisterSet,
    /// The registers that it is copied to or from, with how often.
    pub partners: SmallVec<[(Register, f64); 2]>,
    /// How often it is accessed; zero if it does not occur.
    pub accesses: f64,
    /// How often by more than a copy to or from a register that could be spilled with it.
    pub uses: f64,
    /// At how many instructions it is live.
    pub length: u32,
    pub crosses_reentry: bool,
}

/// Two copies in a row, which may become one if each side is a pair.
pub struct DoubleCopy {
    pub targets: [Register; 2],
    pub sources: [Register; 2],
    pub frequency: f64,
}

#[derive(Default)]
pub struct Graph {
    nodes: Vec<Node>,
    /// The virtual registers that must differ.
    pub neighbours: Neighbours,
    /// The same, until all are known.
    pairs: Vec<[Register; 2]>,
    pub double_copies: Vec<DoubleCopy>,
}

impl Graph {
    pub fn of(context: &Context<'_>, draft: &Draft) -> Self {
        let function = &draft.function;
        let flow = shape::flow(function);
        let (frequencies, liveness) = (Frequencies::of(function, &flow), Liveness::of(function, context.family));
        let mut graph = Self { nodes: vec![Node::default(); function.register_bound], ..Self::default() };
        let mut live = Live::new(function.register_bound);
        for &id in &flow.order {
            let block = &function.blocks[id];
            let frequency = match context.options.level_of(&function.name) {
                Level::Size => 1.0 + frequencies.blocks[id].sqrt() / 64.0,
                Level::Plain | Level::Speed => frequencies.blocks[id],
            };
            liveness.after_terminator(function, id, &mut live);
            match &block.terminator {
                Terminator::Branch { test, .. } => graph.add_instruction(draft, test, &live, frequency),
                Terminator::Table { .. } => {
                    graph.block_live(&live, context.family.instruction_set().table_registers(), false)
                }
                Terminator::Goto(_) | Terminator::Return | Terminator::Stop => {}
            }
            liveness.before_terminator(function, id, &mut live);
            for statement in block.statements.iter().rev() {
                match &statement.action {
                    Action::Execute(instruction, _) => graph.add_instruction(draft, instruction, &live, frequency),
                    Action::Call(call) => {
                        let (changed, reenters) = context.effect_of(call);
                        graph.block_live(&live, changed, reenters);
                    }
                    Action::Mark(_) | Action::Frame(_) => {}
                }
                live.step_back(&statement.action);
            }
            graph.add_double_copies(block, frequency);
        }
        graph.neighbours = Neighbours::of_pairs(&std::mem::take(&mut graph.pairs), function.register_bound);
        graph
    }

    pub fn node(&self, register: Register) -> &Node {
        &self.nodes[register.index()]
    }

    /// The virtual registers that occur.
    pub fn registers(&self) -> impl Iterator<Item = Register> {
        (Physical::COUNT..self.nodes.len())
            .map(Register::from_index)
            .filter(|&register| self.node(register).accesses > 0.0)
    }

    fn block_live(&mut self, live: &Live<Register>, changed: RegisterSet, reenters: bool) {
        for register in live.registers() {
            self.nodes[register.index()].blocked |= changed;
            self.nodes[register.index()].crosses_reentry |= reenters;
        }
    }

    /// `live` is what is live after the instruction.
    fn add_instruction(
        &mut self,
        draft: &Draft,
        instruction: &Instruction<Register>,
        live: &Live<Register>,
        frequency: f64,
    ) {
        let (accesses, copy) = (instruction.accesses(), instruction.as_copy());
        let original = |register: Register| draft.roles[register.index()].original;
        live.registers().iter().for_each(|register| self.nodes[register.index()].length += 1);
        // An AVR pointer that steps must not be the instruction's data as well.
        let steps_pair =
            instruction.roles().any(|(operand, role)| matches!(operand, Operand::Pair(..)) && role == Role::Modify);
        let is_free_copy = copy.is_some_and(|(target, source)| draft.can_spill(target) && draft.can_spill(source));
        for &(register, role) in &accesses {
            self.nodes[register.index()].accesses += frequency;
            self.nodes[register.index()].uses += if is_free_copy { 0.0 } else { frequency };
            if !role.writes() {
                continue;
            }
            let copied = copy.map(|(_, source)| original(source));
            for &other in live.registers() {
                if copied.is_none_or(|copied| original(other) != copied) {
                    self.separate(register, other);
                }
            }
            for &(other, _) in accesses.iter().filter(|(_, role)| role.writes() || steps_pair) {
                self.separate(register, other);
            }
        }
        if let Some((target, source)) = copy {
            // A copy that serves a constrained operand is the last to be given up.
            let is_fixed =
                [target, source].iter().any(|register| draft.roles[register.index()].extent == Extent::Fixed);
            let weight = if is_fixed { frequency * 1.01 } else { frequency };
            self.nodes[target.index()].partners.push((source, weight));
            self.nodes[source.index()].partners.push((target, weight));
        }
    }

    fn separate(&mut self, left: Register, right: Register) {
        match (left.as_physical(), right.as_physical()) {
            (None, None) if left != right => self.pairs.push([left, right]),
            (None, Some(physical)) => self.nodes[left.index()].blocked.insert(physical),
            (Some(physical), None) => self.nodes[right.index()].blocked.insert(physical),
            _ => {}
        }
    }

    fn add_double_copies(&mut self, block: &Block, frequency: f64) {
        let mut previous = None;
        for statement in &block.statements {
            let copy =
                if let Action::Execute(instruction, _) = &statement.action { instruction.as_copy() } else { None };
            match (previous.take(), copy) {
                (Some((low, from_low)), Some((high, from_high))) if from_low != from_high => {
                    self.double_copies.push(DoubleCopy {
                        targets: [low, high],
                        sources: [from_low, from_high],
                        frequency,
                    });
                }
                _ => previous = copy,
            }
        }
    }
}
