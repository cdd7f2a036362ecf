//! Which objects each pointer may point into, and which each function may read and write.
//!
//! The analysis is whole-program and inclusion-based, and ignores control flow, fields and types. A pointer keeps its
//! object through copies, `Resize`, `Offset`, calls and memory. An address that enters arithmetic, is compared with
//! a number other than zero, or reaches the hardware is *exposed*; a pointer made from a number is *wild*, and may
//! point into any exposed object, or at memory outside the program's objects.

use cranelift_entity::{EntityRef, SecondaryMap};
use fixedbitset::FixedBitSet;
use rustc_hash::{FxHashMap, FxHashSet};
use takt_semantics::data::{FunctionId, Initial, Symbol};
use takt_semantics::rtl::{
    Base, Condition, Expression, Function, Memory, Operand, Operation, Program, Terminator, Value,
};

use super::{CallGraph, accesses};

/// Stands for wild pointers' targets that are not objects, and for all that `Allocate` gives.
const WILD: usize = 0;

/// A set of objects.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Objects(FixedBitSet);

impl Objects {
    pub fn overlaps(&self, other: &Self) -> bool {
        !self.0.is_disjoint(&other.0)
    }

    pub fn add(&mut self, other: &Self) {
        self.0.union_with(&other.0);
    }

    pub fn remove(&mut self, other: &Self) {
        self.0.difference_with(&other.0);
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_clear()
    }

    fn single(object: usize) -> Self {
        let mut set = Self::default();
        set.0.grow_and_insert(object);
        set
    }
}

/// What a piece of code may do, its callees included.
#[derive(Clone, Debug, Default)]
pub struct Effects {
    pub reads: Objects,
    pub writes: Objects,
    /// What it reads or writes with a volatile access.
    pub volatile: Objects,
}

impl Effects {
    pub fn add(&mut self, other: &Self) {
        self.reads.add(&other.reads);
        self.writes.add(&other.writes);
        self.volatile.add(&other.volatile);
    }
}

pub struct Aliases {
    numbering: Numbering,
    /// For each node, an index into `sets`.
    targets: Vec<u32>,
    /// First the set of each single object, then the other sets that occur.
    sets: Vec<Objects>,
    /// Of a pointer of which nothing is known.
    everything: Objects,
    effects: SecondaryMap<FunctionId, Effects>,
    of_indirect_calls: Effects,
    of_barriers: Effects,
}

impl Aliases {
    pub fn of(program: &Program, calls: &CallGraph) -> Self {
        let numbering = Numbering::of(program);
        let mut solver = Solver::new(&numbering);
        solver.add_program(program, calls);
        solver.solve();
        let (targets, sets) = solver.finish();
        let everything = Objects((0..numbering.objects).collect());
        let of_barriers = Effects { reads: everything.clone(), writes: everything.clone(), ..Effects::default() };
        let mut aliases = Self {
            of_barriers,
            numbering,
            targets,
            sets,
            everything,
            effects: SecondaryMap::new(),
            of_indirect_calls: Effects::default(),
        };
        aliases.find_effects(program, calls);
        aliases
    }

    /// The objects that a pointer in function `id` may point into.
    pub fn targets(&self, id: FunctionId, pointer: Operand) -> &Objects {
        match pointer {
            Operand::Value(value) => {
                self.numbering.value(id, value).map_or(&self.everything, |node| &self.sets[self.targets[node] as usize])
            }
            Operand::Address { base, .. } => self.object(id, base),
            Operand::Constant(..) | Operand::Undefined(_) => &self.sets[WILD],
        }
    }

    pub fn object(&self, id: FunctionId, base: Base) -> &Objects {
        self.numbering.object(id, base).map_or(&self.everything, |object| &self.sets[object])
    }

    /// All that a pointer made from a number may reach.
    pub fn exposed(&self) -> &Objects {
        &self.sets[WILD]
    }

    pub fn of_call(&self, callee: Operand) -> &Effects {
        callee.as_function().map_or(&self.of_indirect_calls, |id| &self.effects[id])
    }

    /// What a call may do, or what a barrier must be taken to do.
    pub fn of_opaque(&self, operation: &Operation) -> Option<&Effects> {
        match *operation {
            Operation::Call { callee, .. } => Some(self.of_call(callee)),
            Operation::Intrinsic(intrinsic) if intrinsic.is_barrier() => Some(&self.of_barriers),
            _ => None,
        }
    }

    /// What all the program's accesses do, from whichever root they are reached. A barrier makes none.
    pub fn of_program(&self, program: &Program) -> Effects {
        let mut effects = Effects::default();
        for (id, function) in program.functions.iter() {
            function.operations().for_each(|operation| self.add_accesses(id, function, operation, &mut effects));
        }
        for id in program.roots.kept_globals() {
            effects.volatile.add(self.object(program.entry, Base::Global(id)));
        }
        effects
    }

    /// Adds what an operation of function `id` may do.
    pub fn add_effects(&self, id: FunctionId, function: &Function, operation: &Operation, effects: &mut Effects) {
        if let Some(opaque) = self.of_opaque(operation) {
            effects.add(opaque);
        }
        self.add_accesses(id, function, operation, effects);
    }

    fn add_accesses(&self, id: FunctionId, function: &Function, operation: &Operation, effects: &mut Effects) {
        for access in accesses(function, operation) {
            let targets = self.targets(id, access.memory.pointer);
            if access.writes { &mut effects.writes } else { &mut effects.reads }.add(targets);
            if access.volatile {
                effects.volatile.add(targets);
            }
        }
    }

    fn find_effects(&mut self, program: &Program, calls: &CallGraph) {
        for component in &calls.components {
            let mut effects = Effects::default();
            for &id in component {
                let function = &program.functions[id];
                function.operations().for_each(|operation| self.add_effects(id, function, operation, &mut effects));
            }
            // Whatever an indirect call may reach is in this component or an earlier one.
            for &id in component {
                if calls.is_address_taken(id) {
                    self.of_indirect_calls.add(&effects);
                }
                self.effects[id] = effects.clone();
            }
        }
    }
}

/// Nodes are: the contents of each object, then each function's values and results.
struct Numbering {
    objects: usize,
    nodes: usize,
    globals: usize,
    functions: SecondaryMap<FunctionId, Numbers>,
}

#[derive(Clone, Copy, Default)]
struct Numbers {
    first_slot: usize,
    slots: usize,
    first_value: usize,
    values: usize,
}

impl Numbering {
    fn of(program: &Program) -> Self {
        let mut functions: SecondaryMap<FunctionId, Numbers> = SecondaryMap::new();
        let mut objects = 1 + program.globals.bound();
        for (id, function) in program.functions.iter() {
            (functions[id].first_slot, functions[id].slots) = (objects, function.slots.bound());
            objects += function.slots.bound();
        }
        let mut nodes = objects;
        for (id, function) in program.functions.iter() {
            (functions[id].first_value, functions[id].values) = (nodes, function.widths.len());
            nodes += function.widths.len() + function.results.len();
        }
        Self { objects, nodes, globals: program.globals.bound(), functions }
    }

    /// `None` for an object that is younger than the analysis.
    fn object(&self, id: FunctionId, base: Base) -> Option<usize> {
        let Numbers { first_slot, slots, .. } = self.functions[id];
        match base {
            Base::Global(global) => (global.index() < self.globals).then_some(1 + global.index()),
            Base::Slot(slot) => (slot.index() < slots).then_some(first_slot + slot.index()),
            Base::Function(_) => Some(WILD),
        }
    }

    fn value(&self, id: FunctionId, value: Value) -> Option<usize> {
        let Numbers { first_value, values, .. } = self.functions[id];
        (value.index() < values).then_some(first_value + value.index())
    }

    fn result(&self, id: FunctionId, index: usize) -> usize {
        self.functions[id].first_value + self.functions[id].values + index
    }
}

#[derive(Clone, Default)]
struct Node {
    targets: FixedBitSet,
    /// The targets that have not been passed on yet.
    fresh: Vec<usize>,
    flows_to: Vec<usize>,
    /// Nodes that receive, and that are stored in, what this one points to.
    loaded_into: Vec<usize>,
    stored_from: Vec<usize>,
    /// Nodes that are exposed if this one may be a number: a search could then find their addresses.
    compared_with: Vec<usize>,
}

/// The contents of `WILD` double as the set of exposed objects.
struct Solver<'a> {
    numbering: &'a Numbering,
    nodes: Vec<Node>,
    /// A node that holds only a wild pointer.
    number: usize,
    /// The node for a constant address, by object.
    addresses: FxHashMap<usize, usize>,
    through_memory: FxHashSet<(usize, usize)>,
    pending: Vec<usize>,
}

impl<'a> Solver<'a> {
    fn new(numbering: &'a Numbering) -> Self {
        let nodes = vec![Node::default(); numbering.nodes];
        let (addresses, through_memory) = Default::default();
        let mut solver = Self { numbering, nodes, number: 0, addresses, through_memory, pending: Vec::new() };
        solver.number = solver.address_node(WILD);
        solver.insert(WILD, WILD);
        solver
    }

    fn fresh_node(&mut self) -> usize {
        self.nodes.push(Node::default());
        self.nodes.len() - 1
    }

    fn address_node(&mut self, object: usize) -> usize {
        self.addresses.get(&object).copied().unwrap_or_else(|| {
            let node = self.fresh_node();
            self.addresses.insert(object, node);
            self.insert(node, object);
            node
        })
    }

    fn node(&mut self, id: FunctionId, operand: Operand) -> Option<usize> {
        match operand {
            Operand::Value(value) => self.numbering.value(id, value),
            Operand::Address { base, .. } => Some(self.address_node(self.numbering.object(id, base)?)),
            Operand::Constant(0, _) | Operand::Undefined(_) => None,
            Operand::Constant(..) => Some(self.number),
        }
    }

    fn pointer_node(&mut self, id: FunctionId, memory: Memory) -> usize {
        self.node(id, memory.pointer).unwrap_or(self.number)
    }

    fn flow(&mut self, id: FunctionId, from: Operand, to: usize) {
        if let Some(from) = self.node(id, from) {
            self.nodes[from].flows_to.push(to);
        }
    }

    fn flow_to_value(&mut self, id: FunctionId, from: Operand, owner: FunctionId, to: Value) {
        if let Some(to) = self.numbering.value(owner, to) {
            self.flow(id, from, to);
        }
    }

    fn insert(&mut self, node: usize, object: usize) {
        let entry = &mut self.nodes[node];
        if !entry.targets.contains(object) {
            entry.targets.grow_and_insert(object);
            if entry.fresh.is_empty() {
                self.pending.push(node);
            }
            entry.fresh.push(object);
        }
    }

    fn add_program(&mut self, program: &Program, calls: &CallGraph) {
        let object = |base: Base| self.numbering.object(program.entry, base).unwrap_or(WILD);
        let mut seeds: Vec<(usize, usize)> =
            program.roots.kept_globals().map(|id| (WILD, object(Base::Global(id)))).collect();
        for (id, global) in program.globals.iter() {
            let holder = object(Base::Global(id));
            if global.address.is_some() {
                seeds.push((WILD, holder));
            }
            let Initial::Bytes { bytes, relocations } = &global.initial else { continue };
            if bytes.iter().any(|&byte| byte != 0) {
                seeds.push((holder, WILD));
            }
            seeds.extend(relocations.iter().map(|relocation| match relocation.symbol {
                Symbol::Global(target) => (holder, object(Base::Global(target))),
                Symbol::Function(_) => (holder, WILD),
            }));
        }
        seeds.into_iter().for_each(|(node, object)| self.insert(node, object));
        for (id, function) in program.functions.iter() {
            function.operations().for_each(|operation| self.add_operation(program, calls, id, operation));
            for block in function.blocks.values() {
                for edge in block.terminator.edges() {
                    for (&argument, &parameter) in edge.arguments.iter().zip(&function.blocks[edge.target].parameters) {
                        self.flow_to_value(id, argument, id, parameter);
                    }
                }
                match block.terminator {
                    Terminator::Branch { condition, .. } => self.compare(id, condition),
                    Terminator::Switch { value, .. } => self.flow(id, value, WILD),
                    Terminator::Goto(_) | Terminator::Return(_) | Terminator::Exit(_) => {}
                }
                if let Terminator::Return(values) = &block.terminator {
                    (0..)
                        .zip(values)
                        .for_each(|(index, &value)| self.flow(id, value, self.numbering.result(id, index)));
                }
            }
        }
    }

    fn add_operation(&mut self, program: &Program, calls: &CallGraph, id: FunctionId, operation: &Operation) {
        let results: Vec<usize> =
            operation.results().iter().filter_map(|&value| self.numbering.value(id, value)).collect();
        match *operation {
            Operation::Compute { expression, .. } => self.add_expression(id, expression, results[0]),
            Operation::Load { source, .. } => {
                let pointer = self.pointer_node(id, source);
                self.nodes[pointer].loaded_into.push(results[0]);
            }
            Operation::Store { target, value, .. } | Operation::Fill { target, value, .. } => {
                let (pointer, value) = (self.pointer_node(id, target), self.node(id, value));
                self.nodes[pointer].stored_from.extend(value);
            }
            Operation::Update { target, value, .. } => {
                let pointer = self.pointer_node(id, target);
                self.nodes[pointer].stored_from.push(self.number);
                self.flow(id, value, WILD);
            }
            Operation::Copy { target, source, .. } => {
                let (target, source, bytes) =
                    (self.pointer_node(id, target), self.pointer_node(id, source), self.fresh_node());
                self.nodes[source].loaded_into.push(bytes);
                self.nodes[target].stored_from.push(bytes);
            }
            Operation::Call { callee, ref arguments, .. } => {
                let direct = callee.as_function();
                for &target in if direct.is_some() { direct.as_slice() } else { &calls.address_taken } {
                    let function = &program.functions[target];
                    for (&argument, &parameter) in arguments.iter().zip(function.parameters()) {
                        self.flow_to_value(id, argument, target, parameter);
                    }
                    for (index, &result) in results.iter().enumerate().take(function.results.len()) {
                        self.nodes[self.numbering.result(target, index)].flows_to.push(result);
                    }
                }
            }
            Operation::Allocate { .. } => self.insert(results[0], WILD),
            Operation::Mark(_)
            | Operation::Intrinsic(_)
            | Operation::SaveStack { .. }
            | Operation::RestoreStack { .. } => {}
        }
    }

    fn add_expression(&mut self, id: FunctionId, expression: Expression, result: usize) {
        match expression {
            Expression::Resize(source) => self.flow(id, source, result),
            Expression::Offset(pointer, distance) => {
                // A step from the null pointer makes a pointer from a number.
                self.flow(id, if pointer.as_constant().is_some() { Operand::Constant(1, 1) } else { pointer }, result);
                self.flow(id, distance, WILD);
            }
            Expression::Select(condition, then, otherwise) => {
                self.compare(id, condition);
                self.flow(id, then, result);
                self.flow(id, otherwise, result);
            }
            Expression::SignExtend(_) | Expression::Binary(..) => {
                expression.each_operand(|&operand| self.flow(id, operand, WILD));
                self.insert(result, WILD);
            }
            Expression::Test(condition) => {
                self.compare(id, condition);
                self.insert(result, WILD);
            }
        }
    }

    fn compare(&mut self, id: FunctionId, condition: Condition) {
        if let (Some(left), Some(right)) = (self.node(id, condition.left), self.node(id, condition.right)) {
            self.nodes[left].compared_with.push(right);
            self.nodes[right].compared_with.push(left);
        }
    }

    fn solve(&mut self) {
        while let Some(node) = self.pending.pop() {
            for object in std::mem::take(&mut self.nodes[node].fresh) {
                if node == WILD {
                    // A wild pointer may read what an exposed object holds, and write any exposed address there.
                    self.connect(object, WILD);
                    self.insert(object, WILD);
                }
                if object == WILD {
                    std::mem::take(&mut self.nodes[node].compared_with)
                        .into_iter()
                        .for_each(|other| self.connect(other, WILD));
                }
                for index in 0..self.nodes[node].flows_to.len() {
                    self.insert(self.nodes[node].flows_to[index], object);
                }
                for index in 0..self.nodes[node].loaded_into.len() {
                    self.connect(
                        if object == WILD { self.number } else { object },
                        self.nodes[node].loaded_into[index],
                    );
                }
                for index in 0..self.nodes[node].stored_from.len() {
                    self.connect(self.nodes[node].stored_from[index], object);
                }
            }
        }
    }

    fn connect(&mut self, from: usize, to: usize) {
        if from != to && self.through_memory.insert((from, to)) {
            self.nodes[from].flows_to.push(to);
            self.nodes[from].targets.clone().ones().for_each(|object| self.insert(to, object));
        }
    }

    /// The distinct sets, and each node's index among them. Wild pointers get all exposed objects, and so do those
    /// with no target, which can only be null.
    fn finish(self) -> (Vec<u32>, Vec<Objects>) {
        let exposed = Objects(self.nodes[WILD].targets.clone());
        let mut sets: Vec<Objects> = (0..self.numbering.objects).map(Objects::single).collect();
        sets[WILD] = exposed.clone();
        let mut indices: FxHashMap<Vec<usize>, u32> = FxHashMap::default();
        let index_of = |node: Node| match node.targets.count_ones(..) {
            0 | 1 => node.targets.minimum().unwrap_or(WILD) as u32,
            _ => *indices.entry(node.targets.ones().collect()).or_insert_with(|| {
                let mut set = Objects(node.targets);
                if set.0.contains(WILD) {
                    set.add(&exposed);
                }
                sets.push(set);
                sets.len() as u32 - 1
            }),
        };
        let targets = self.nodes.into_iter().take(self.numbering.nodes).map(index_of).collect();
        (targets, sets)
    }
}
