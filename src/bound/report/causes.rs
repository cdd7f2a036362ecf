//! Says what has no bound, and which fact would give it one.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use takt_semantics::chip::Family;
use takt_semantics::data::FunctionId;
use takt_semantics::intrinsics::Intrinsic;
use takt_semantics::rtl::{Operand, Operation, Terminator, Value};
use takt_semantics::source::Place;

use super::{Obstacle, ObstacleKind, Reporter, Spot};
use crate::analysis::accesses;
use crate::bound::execution::Cause;
use crate::bound::model::Model;
use crate::bound::model::nesting::CycleId;
use crate::bound::timers::UNBOUNDED;

impl Reporter<'_> {
    pub(super) fn obstacle(&self, kind: ObstacleKind, place: Place, message: String, fact: Option<String>) -> Obstacle {
        Obstacle {
            kind,
            spot: Spot::at(place, self.sources),
            message,
            min_cycles_per_turn: None,
            max_cycles_per_turn: None,
            fact,
        }
    }

    /// A loop that is met in several contexts is named once.
    pub(super) fn obstacles(&self, causes: &[Cause]) -> Vec<Obstacle> {
        let mut loops: BTreeMap<(FunctionId, CycleId), (bool, u64, u64)> = BTreeMap::new();
        let mut obstacles = Vec::new();
        for cause in causes.iter().collect::<BTreeSet<&Cause>>() {
            match *cause {
                Cause::Loop { function, cycle, has_exit, turn } => {
                    let all = loops.entry((function, cycle)).or_insert((has_exit, turn.0, turn.1));
                    *all = (all.0 || has_exit, all.1.min(turn.0), all.2.max(turn.1));
                }
                Cause::Recursion(id) => {
                    let (place, name) = (self.analysis.model.program.functions[id].place, self.name(id));
                    let message = format!("no bound was found for the depth of `{name}`");
                    obstacles.push(self.obstacle(
                        ObstacleKind::Recursion,
                        place,
                        message,
                        Some(format!("recursion {name} max N")),
                    ));
                }
                Cause::Assembly(id) => {
                    let place = self.analysis.model.program.functions[id].place;
                    let fact = place.is_known().then(|| format!("loop {} max N", self.location(place)));
                    obstacles.push(self.obstacle(
                        ObstacleKind::Loop,
                        place,
                        "this assembly has a loop with no constant count".into(),
                        fact,
                    ));
                }
                Cause::Callback(id) | Cause::Tangle(id) => {
                    let what = match cause {
                        Cause::Callback(_) => "calls C",
                        _ => "is recursive or has very many branches",
                    };
                    let place = self.analysis.model.program.functions[id].place;
                    let message = format!("this assembly {what}, which is not followed");
                    obstacles.push(self.obstacle(ObstacleKind::Limit, place, message, None));
                }
                Cause::Limit => {
                    let message = "the analysis reached its limit; `--function` gives one function all of it".into();
                    obstacles.push(self.obstacle(ObstacleKind::Limit, Place::default(), message, None));
                }
            }
        }
        for ((id, cycle), (has_exit, least, most)) in loops {
            let plan = &self.analysis.model.plans[id].loops[cycle];
            let (kind, what) = match () {
                () if !has_exit => (ObstacleKind::Endless, "never ends"),
                () if waits(self.analysis.model, id, cycle) => {
                    (ObstacleKind::Wait, "waits for hardware or for a volatile object")
                }
                () => (ObstacleKind::Loop, "has no count that could be found"),
            };
            let statement = if plan.label.is_some() { "loop" } else { "cycle of `goto`s" };
            let fact = plan.label.filter(|_| has_exit).map(|_| format!("loop {} max N", self.location(plan.place)));
            let obstacle =
                self.obstacle(kind, plan.place, format!("this {statement} in `{}` {what}", self.name(id)), fact);
            obstacles.push(Obstacle {
                min_cycles_per_turn: Some(least),
                max_cycles_per_turn: Some(most).filter(|&most| most != UNBOUNDED),
                ..obstacle
            });
        }
        obstacles.sort_by_key(|obstacle| obstacle.spot.place);
        obstacles
    }

    /// As a fact names it.
    fn location(&self, place: Place) -> String {
        let name = self.sources.name(place.file);
        let short = Path::new(name).file_name().map_or(name.into(), |short| short.to_string_lossy());
        let is_ambiguous = self
            .sources
            .files()
            .any(|other| self.sources.name(other) != name && Path::new(self.sources.name(other)).ends_with(&*short));
        let shares_line = self
            .analysis
            .facts
            .loops
            .values()
            .any(|other| (other.place.file, other.place.line) == (place.file, place.line) && other.place != place);
        let column = if shares_line { format!(":{}", place.column) } else { String::new() };
        format!("{}:{}{column}", if is_ambiguous { name } else { &short }, place.line)
    }

    /// Where the core may stop for a time that no instruction accounts for, and whether it sleeps there.
    pub(super) fn pauses(&self) -> Vec<(Place, bool)> {
        let (model, chip) = (self.analysis.model, self.analysis.machine.chip);
        // The EEPROM holds a classic AVR, and PCON's lowest bits stop an 8051.
        let (register, bits) = if chip.family == Family::Avr { ("EECR", 0b11) } else { ("PCON", 0b11) };
        let address = chip.register(register).map(|register| u64::from(register.location.address));
        let mut pauses = Vec::new();
        for (_, function) in model.program.functions.iter().filter(|&(id, _)| self.analysis.is_reached(id)) {
            for instruction in function.blocks.values().flat_map(|block| &block.instructions) {
                let written = accesses(function, &instruction.operation)
                    .into_iter()
                    .find(|access| access.writes && access.volatile);
                let target = written.and_then(|access| match access.memory.pointer {
                    Operand::Constant(address, _) => address.checked_add_signed(access.memory.offset.into()),
                    Operand::Address { base: takt_semantics::rtl::Base::Global(id), .. } => {
                        model.program.globals[id].address.map(u64::from)
                    }
                    _ => None,
                });
                let may_set = match instruction.operation {
                    Operation::Update { operator: takt_semantics::operators::Binary::And, .. } => false,
                    Operation::Store { value, .. } | Operation::Update { value, .. } => {
                        value.as_constant().is_none_or(|value| value & bits != 0)
                    }
                    _ => false,
                };
                if instruction.operation == Operation::Intrinsic(Intrinsic::Sleep) {
                    pauses.push((instruction.place, true));
                } else if may_set && target.is_some() && target == address {
                    pauses.push((instruction.place, chip.family == Family::Mcs51));
                }
            }
        }
        pauses.sort_unstable();
        pauses.dedup();
        pauses
    }
}

/// Whether a way out of a loop depends on a volatile read within it.
fn waits(model: &Model, id: FunctionId, cycle: CycleId) -> bool {
    let (function, plan) = (&model.program.functions[id], &model.plans[id]);
    let blocks = || plan.nesting.blocks(cycle).iter().map(|&block| &function.blocks[block]);
    let decides =
        |terminator: &&Terminator| terminator.edges().iter().any(|edge| !plan.nesting.contains(cycle, edge.target));
    let tested = blocks().map(|block| &block.terminator).filter(decides).flat_map(|terminator| terminator.operands());
    let mut pending: Vec<Value> = tested.filter_map(|operand| operand.as_value()).collect();
    let mut seen: BTreeSet<Value> = pending.iter().copied().collect();
    while let Some(value) = pending.pop() {
        let mut operations = blocks().flat_map(|block| &block.instructions).map(|instruction| &instruction.operation);
        let sources: Vec<Operand> = match operations.find(|operation| operation.results().contains(&value)) {
            Some(Operation::Load { volatile: true, .. }) => return true,
            Some(call @ Operation::Call { .. })
                if model.callees(function, call).iter().any(|&callee| !model.effects[callee].volatile.is_empty()) =>
            {
                return true;
            }
            Some(operation) => operation.operands().into_iter().copied().collect(),
            None => {
                let edges = blocks().flat_map(|block| block.terminator.edges());
                let pairs = edges.flat_map(|edge| function.blocks[edge.target].parameters.iter().zip(&edge.arguments));
                pairs.filter(|(parameter, _)| **parameter == value).map(|(_, &argument)| argument).collect()
            }
        };
        pending.extend(sources.into_iter().filter_map(Operand::as_value).filter(|&source| seen.insert(source)));
    }
    false
}
