//! Who calls whom.

use cranelift_entity::SecondaryMap;
use petgraph::algo::kosaraju_scc;
use petgraph::graph::{DiGraph, NodeIndex};
use takt_semantics::contexts::Contexts;
use takt_semantics::data::{FunctionId, Initial, Symbol};
use takt_semantics::rtl::{Base, Function, Linkage, Operand, Operation, Program};

#[derive(Clone, Debug)]
pub struct CallGraph {
    /// The functions whose address is used, in code or data, other than to call them directly. Sorted.
    pub address_taken: Vec<FunctionId>,
    /// The functions that interrupts run.
    pub handlers: Vec<FunctionId>,
    pub contexts: Contexts,
    /// The strongly connected components, callees before their callers.
    pub components: Vec<Vec<FunctionId>>,
    nodes: SecondaryMap<FunctionId, Node>,
}

#[derive(Clone, Debug, Default)]
struct Node {
    callees: Vec<FunctionId>,
    direct_calls: u32,
    is_shared_with_assembly: bool,
    component: usize,
}

impl CallGraph {
    pub fn of(program: &Program) -> Self {
        let address_taken = taken_addresses(program);
        let mut nodes: SecondaryMap<FunctionId, Node> = SecondaryMap::new();
        let mut graph: DiGraph<FunctionId, ()> = DiGraph::new();
        let mut indices: SecondaryMap<FunctionId, NodeIndex> = SecondaryMap::new();
        for id in program.functions.ids() {
            indices[id] = graph.add_node(id);
        }
        for (id, function) in program.functions.iter() {
            let mut callees = Vec::new();
            let mut calls_indirectly = false;
            for operation in function.operations() {
                let Operation::Call { callee, .. } = operation else { continue };
                match callee.as_function() {
                    Some(callee) => {
                        nodes[callee].direct_calls += 1;
                        callees.push(callee);
                    }
                    None => calls_indirectly = true,
                }
            }
            if calls_indirectly {
                callees.extend(&address_taken);
            }
            callees.sort_unstable();
            callees.dedup();
            for &callee in &callees {
                graph.add_edge(indices[id], indices[callee], ());
            }
            nodes[id].callees = callees;
            nodes[id].is_shared_with_assembly = function.linkage != Linkage::Own;
        }
        let components: Vec<Vec<FunctionId>> =
            kosaraju_scc(&graph).iter().map(|members| members.iter().map(|&index| graph[index]).collect()).collect();
        for (component, members) in components.iter().enumerate() {
            members.iter().for_each(|&id| nodes[id].component = component);
        }
        let contexts = Contexts::of(program.entry, &program.roots, |id| nodes[id].callees.iter().copied());
        Self { contexts, address_taken, handlers: program.roots.handler_functions().collect(), components, nodes }
    }

    /// Sorted. An indirect call may reach any function whose address is taken.
    pub fn callees(&self, id: FunctionId) -> &[FunctionId] {
        &self.nodes[id].callees
    }

    /// How many instructions call the function by name.
    pub fn direct_calls(&self, id: FunctionId) -> u32 {
        self.nodes[id].direct_calls
    }

    /// Also true of a function that assembly calls or stands for, since its signature cannot change either.
    pub fn is_address_taken(&self, id: FunctionId) -> bool {
        self.nodes[id].is_shared_with_assembly || self.address_taken.binary_search(&id).is_ok()
    }

    /// The function's index in `components`.
    pub fn component(&self, id: FunctionId) -> usize {
        self.nodes[id].component
    }

    /// Whether the function may be active twice at once.
    pub fn is_recursive(&self, id: FunctionId) -> bool {
        self.components[self.component(id)].len() > 1 || self.callees(id).binary_search(&id).is_ok()
    }

    /// Whether it may be active twice at once, through calls or through an interrupt, so that its frame is on a stack.
    pub fn is_reentrant(&self, id: FunctionId) -> bool {
        self.is_recursive(id) || self.contexts.is_shared(id)
    }

    /// Every function, after those that it calls unless they also call it.
    pub fn bottom_up(&self) -> impl DoubleEndedIterator<Item = FunctionId> {
        self.components.iter().flatten().copied()
    }
}

fn taken_addresses(program: &Program) -> Vec<FunctionId> {
    let mut taken: Vec<FunctionId> = program.roots.kept_functions().collect();
    for global in program.globals.values() {
        if let Initial::Bytes { relocations, .. } = &global.initial {
            taken.extend(relocations.iter().filter_map(|relocation| match relocation.symbol {
                Symbol::Function(id) => Some(id),
                Symbol::Global(_) => None,
            }));
        }
    }
    for function in program.functions.values() {
        visit_data_operands(function, |operand| {
            if let Operand::Address { base: Base::Function(id), .. } = *operand {
                taken.push(id);
            }
        });
    }
    taken.sort_unstable();
    taken.dedup();
    taken
}

/// Visits every operand but the callees of direct calls.
fn visit_data_operands(function: &Function, mut visit: impl FnMut(&Operand)) {
    for operation in function.operations() {
        match operation {
            Operation::Call { callee, arguments, .. } if callee.as_function().is_some() => {
                arguments.iter().for_each(&mut visit);
            }
            _ => operation.each_operand(&mut visit),
        }
    }
    for block in function.blocks.values() {
        block.terminator.each_operand(&mut visit);
        block.terminator.edges().into_iter().flat_map(|edge| &edge.arguments).for_each(&mut visit);
    }
}
