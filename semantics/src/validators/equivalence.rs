//! Shows that a pass kept the trace, for all inputs.
//!
//! The function before the pass and the function after it run side by side on symbolic values. Each runs on its own to
//! its next *pause*: a branch that is not a closed conditional, a table, a call, a return or the stop. There they must
//! have passed the same marks, made the same volatile accesses and stores, and be about to do the same thing with
//! provably equal values. So the two walks are a simulation, and equal traces follow by induction over the pauses and
//! over the depth of calls.
//!
//! Where paths have joined, the walk keeps one pair of states that describes all arrivals: values that differ become
//! new unknowns, the same unknown for values that were equal on every arrival. It starts over from there until no
//! arrival is new. An arrival only splits unknowns, so that ends.
//!
//! Nothing here knows what a pass does, except that allocation may add spills and saved registers. It assumes that
//! the source program reaches neither those bytes nor the registers through a pointer, and that no stack overflows.

use std::collections::BTreeSet;

use rustc_hash::FxHashMap;

use super::flow::{Flow, analyse, last_join};
use super::listing::{Callee, Node, NodeId};
use super::shared::{Effort, Shared};
use super::side::{Private, Side, mirrored_stack_pointer};
use super::store::{Key, Store};
use super::subject::{Routine, Subject, reached};
use super::summary::{Stores, Summary};
use crate::chip::Family;
use crate::data::{FunctionId, Global, Space};
use crate::isa::{Control, Physical, RegisterName, RegisterSet, State, Watch, Word, avr};
use crate::symbolic::{Term, TermId};
use crate::trace::Malformed;

const MEMORIES: [Key; 3] = [Key::Memory(Space::Data), Key::Memory(Space::External), Key::Memory(Space::Special)];
/// A quick walk merges after so many. Else it would run a chain of cases that fall through once from each.
const JOINS_IN_A_ROW: usize = 12;
/// What is tried if the first walk finds no proof, the cheapest first.
const LATER_ATTEMPTS: [(Merging, Effort); 4] = [
    (Merging::AtPauses, Effort::Quick),
    (Merging::AtJoins, Effort::Thorough),
    (Merging::AtPauses, Effort::Thorough),
    (Merging::AtJoins, Effort::Exhaustive),
];

/// `before` is ERTL or LTL; `after` is the same, or the next IR.
pub fn check_equivalent(before: &Subject<'_>, after: &Subject<'_>) -> Result<(), Malformed> {
    let object = |function: &str, reason: &str| Malformed { function: function.into(), reason: reason.into() };
    for (id, old) in before.globals.iter() {
        if after
            .globals
            .get(id)
            .is_none_or(|new| *new != Global { address: old.address.or(new.address), ..old.clone() })
        {
            return Err(object(&old.name, "the object changed"));
        }
    }
    let constants = |subject: &Subject<'_>| -> Vec<(Physical, u8)> {
        let is_constant = |name: Physical| subject.world.chip.family == Family::Avr && !subject.written.contains(name);
        subject.reserved.iter().filter(|&(&name, _)| is_constant(name)).map(|(&name, &value)| (name, value)).collect()
    };
    if (before.entry, before.address_taken, constants(before)) != (after.entry, after.address_taken, constants(after)) {
        return Err(object("start-up", "the entry, the functions that pointers reach, or a reserved register changed"));
    }
    if before.roots != after.roots {
        return Err(object("start-up", "the handlers changed"));
    }
    if before.marks != after.marks {
        return Err(object("start-up", "the labels or ghosts changed"));
    }
    let reserved = before.reserved.keys().chain(after.reserved.keys()).copied().collect();
    before.routines.check_each(true, |id, old| {
        let new = after.routines.get(id).filter(|new| new.convention == old.convention);
        let new = new.ok_or_else(|| object(old.name, "the function is gone, or its convention changed"))?;
        let calls_alike = |node: &Node| match node {
            Node::Call { callee, .. } => before.changed_by(callee) == after.changed_by(callee),
            _ => true,
        };
        if before.is_ertl == after.is_ertl && old.listing == new.listing && old.listing.nodes.values().all(calls_alike)
        {
            return Ok(());
        }
        let flows = [(before, old), (after, new)]
            .map(|(subject, routine)| routine.flow.get_or_init(|| analyse(subject, routine)));
        let attempt = |merging: Merging, effort: Effort| {
            let shared = &Shared::new(effort);
            let private = (before.is_ertl && !after.is_ertl).then(|| private(before, after, id));
            let preserved = old.convention.preserved.iter().map(|name| (name, shared.terms.variable(0xFF))).collect();
            Walk { subjects: [before, after], routines: [old, new], id, shared, flows, private, preserved, reserved }
                .run(&constants(before), merging)
        };
        attempt(Merging::AtJoins, Effort::Quick).or_else(|reason| {
            let is_proved = LATER_ATTEMPTS.into_iter().any(|(merging, effort)| attempt(merging, effort).is_ok());
            if is_proved { Ok(()) } else { Err(object(old.name, &reason)) }
        })
    })
}

fn private(before: &Subject<'_>, after: &Subject<'_>, id: FunctionId) -> Private {
    let world = after.world;
    let added =
        after.globals.iter().filter(|&(global, object)| object.owner == Some(id) && !before.globals.contains(global));
    let spills = added.filter_map(|(global, object)| {
        world.addresses.globals[global].map(|start| start.address..start.address + object.size)
    });
    let space = if world.chip.family == Family::Avr { Space::Data } else { Space::External };
    Private { space, spills: spills.collect(), external_stack: world.external_stack }
}

/// A position for each side.
type Point = [NodeId; 2];

struct Walk<'a> {
    subjects: [&'a Subject<'a>; 2],
    routines: [&'a Routine<'a>; 2],
    id: FunctionId,
    shared: &'a Shared,
    flows: [&'a Flow; 2],
    /// Set if the pass is allocation.
    private: Option<Private>,
    preserved: Vec<(Physical, TermId)>,
    /// By either side.
    reserved: RegisterSet,
}

/// Where arrivals are merged. Either choice is sound.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Merging {
    /// Where both sides have a join. This keeps how values are related within a block.
    AtJoins,
    /// At the pause after the first side's join. This allows code to have moved across the join.
    AtPauses,
}

impl Walk<'_> {
    fn run(&self, constants: &[(Physical, u8)], merging: Merging) -> Result<(), String> {
        let start = self.routines.map(|routine| routine.listing.entry);
        let entry = self.entry(start, constants);
        let mut summaries: FxHashMap<(Point, bool), Summary> = FxHashMap::default();
        let mut stale: BTreeSet<(u32, (Point, bool))> = BTreeSet::new();
        let most_joins = if self.shared.is_thorough() { usize::MAX } else { JOINS_IN_A_ROW };
        // With each point goes whether it is a join at which the walk has just merged.
        let mut direct = vec![((start, false), entry.clone())];
        while let Some(((point, has_merged), [first, second])) =
            direct.pop().or_else(|| stale.pop_first().map(|(_, key)| (key, summaries[&key].stores.clone())))
        {
            let mut sides = [self.side(0, first), self.side(1, second)];
            let joins = [0, 1].map(|side| {
                last_join(&self.routines[side].listing, self.flows[side], point[side], !has_merged, most_joins)
            });
            let mut position = point;
            let mut is_at_joins = false;
            if let (Merging::AtJoins, [Some(first), Some(second)]) = (merging, joins) {
                position = [sides[0].run(point[0], Some(first))?, sides[1].run(point[1], Some(second))?];
                is_at_joins =
                    sides[1].approved == sides[1].store.saved.len() && self.agree_on_history(&mut sides).is_ok();
            }
            let successors = if is_at_joins {
                vec![position]
            } else {
                let pauses = [sides[0].run(position[0], None)?, sides[1].run(position[1], None)?];
                self.pause(&mut sides, pauses, &entry)?
            };
            for next in successors {
                let (key, stores) =
                    ((next, is_at_joins), [0, 1].map(|side| self.keep_live(side, &sides[side].store, next[side])));
                if joins[0].is_none() {
                    direct.push((key, stores));
                    continue;
                }
                let stores = self.spelled_alike(stores);
                let is_new = match summaries.get_mut(&key) {
                    Some(summary) => summary.widen(&self.shared.terms, stores)?,
                    None => summaries.insert(key, Summary::new(&self.shared.terms, stores)).is_none(),
                };
                stale.extend(is_new.then_some((self.flows[0][next[0]].rank, key)));
            }
        }
        Ok(())
    }

    /// A summary keeps only equalities that are spelled out, so a thorough walk looks for more before it merges.
    fn spelled_alike(&self, [first, mut second]: Stores) -> Stores {
        let differing: Vec<Key> =
            first.values.differences(&second.values).filter(|_| self.shared.is_thorough()).collect();
        for key in differing {
            if let Some((one, other)) = first.values.get(key).zip(second.values.get(key))
                && self.shared.proves(one, other)
            {
                second.values.insert(key, one);
            }
        }
        [first, second]
    }

    /// Requires the same events and stores so far, and starts a new stretch of the trace.
    fn agree_on_history(&self, sides: &mut [Side<'_>; 2]) -> Result<(), String> {
        self.agree(sides, [Key::Trace], "the marks or volatile accesses differ")?;
        self.agree(sides, MEMORIES, "the stores differ")?;
        sides.iter_mut().for_each(|side| side.put(Key::Trace, TermId::ZERO));
        Ok(())
    }

    fn side(&self, side: usize, store: Store) -> Side<'_> {
        Side {
            shared: self.shared,
            index: side,
            chip: self.subjects[side].world.chip,
            listing: &self.routines[side].listing,
            flow: self.flows[side],
            preserved: &self.preserved,
            private: self.private.as_ref().filter(|_| side == 1),
            approved: store.saved.len(),
            store,
            assumptions: Vec::new(),
            watch: Watch::NONE,
            wanted_flags: 0,
        }
    }

    /// Both sides start alike, with the return address on the stack.
    fn entry(&self, start: Point, constants: &[(Physical, u8)]) -> Stores {
        let terms = &self.shared.terms;
        let reserved = registers(self.reserved.iter());
        let live = [0, 1].into_iter().flat_map(|side| self.flows[side][start[side]].live.iter().copied());
        let keys = live.chain(reserved).chain(MEMORIES).chain([Key::StackPointer]);
        let mut side = self.side(0, Store::default());
        keys.for_each(|key| side.put(key, terms.variable(key.mask())));
        side.put(Key::Trace, TermId::ZERO);
        self.preserved.iter().for_each(|&(name, value)| side.put(Key::Register(name.into()), value));
        constants.iter().for_each(|&(name, value)| side.set(name, Term::number(value.into())));
        if side.chip.family == Family::Mcs51 {
            let entered = mirrored_stack_pointer(terms.term(terms.variable(0xFF)));
            side.put(Key::StackPointer, (entered + Term::number(2)).id);
        }
        (0..2).for_each(|_| side.push_byte(terms.term(terms.variable(0xFF))));
        let second = side.store.clone();
        // What allocation puts on a stack at the entry lies above ERTL's frame. Any guess of its size is sound, since
        // ERTL is right wherever its stack starts.
        if self.private.is_some() {
            let listing = &self.routines[1].listing;
            let pushes =
                std::iter::successors(Some(listing.entry), |&id| listing.nodes[id].successors().first().copied())
                    .take_while(|&id| {
                        listing.nodes[id].instruction().is_some_and(|push| {
                            push.opcode == avr::Opcode::Push.into()
                                && self.preserved.iter().any(|&(name, _)| push.accesses()[0].0 == name.into())
                        })
                    });
            let (count, pointer) = (pushes.take(self.preserved.len()).count() as u16, side.value(Key::StackPointer));
            side.put(Key::StackPointer, (terms.term(pointer) - Term::number(count)).id);
        }
        [side.store, second]
    }

    fn keep_live(&self, side: usize, store: &Store, at: NodeId) -> Store {
        let mut live = self.flows[side][at].live.iter().peekable();
        let mut kept = store.clone();
        kept.values.retain(|key| match key {
            Key::Register(name) if name.as_physical().is_some_and(|name| self.reserved.contains(name)) => true,
            Key::Register(_) | Key::Flag(_) => {
                while live.next_if(|&&earlier| earlier < key).is_some() {}
                live.peek() == Some(&&key)
            }
            Key::Memory(_) | Key::Trace | Key::StackPointer | Key::Spill(_) => true,
        });
        kept
    }

    /// Checks that the sides agree at a pause, takes them past it, and returns where they may go on.
    fn pause(&self, sides: &mut [Side<'_>; 2], at: Point, entry: &Stores) -> Result<Vec<Point>, String> {
        let terms = &self.shared.terms;
        let set = sides[0].chip.family.instruction_set();
        let nodes = [0, 1].map(|side| &self.routines[side].listing.nodes[at[side]]);
        let next = match nodes {
            [
                &Node::Branch { test, watch, ways },
                &Node::Branch { test: other, watch: other_watch, ways: mut others },
            ] => {
                let (first, second) =
                    (sides[0].condition(at[0], &test, watch)?, sides[1].condition(at[1], &other, other_watch)?);
                if !self.shared.proves(first, second) {
                    require(
                        self.shared.proves(first, terms.term(second).flipped().id),
                        "a branch tests something else",
                    )?;
                    others.reverse();
                }
                let is_possible = |&way: &usize| first.as_number().is_none_or(|taken| (taken == 1) == (way == 0));
                (0..2).filter(is_possible).map(|way| [ways[way], others[way]]).collect()
            }
            [Node::Table(first), Node::Table(second)] => {
                self.agree(sides, registers([set.table_index]), "a table's index differs")?;
                sides.iter_mut().for_each(|side| {
                    side.forget(self.subjects[0].world.chip.family.instruction_set().table_registers())
                });
                first
                    .iter()
                    .zip(second.iter())
                    .map(|(&first, &second)| [first, second])
                    .collect::<BTreeSet<Point>>()
                    .into_iter()
                    .collect()
            }
            [&Node::Mark { mark, next }, &Node::Mark { mark: other, next: other_next }] => {
                require(mark == other, "the marks differ")?;
                vec![[next, other_next]]
            }
            [Node::Call { next, .. }, Node::Call { next: other, .. }] => vec![[*next, *other]],
            [Node::Return, Node::Return] => Vec::new(),
            [Node::Stop, Node::Stop] => {
                self.agree(sides, [Key::Trace], "the marks or volatile accesses differ")?;
                return self.agree(sides, registers(set.exit_value), "the exit value differs").map(|()| Vec::new());
            }
            _ => return Err("control goes another way".into()),
        };
        self.agree_on_history(sides)?;
        self.check_saved(sides, matches!(nodes[0], Node::Call { .. }))?;
        match nodes {
            [
                &Node::Call { callee, arguments, results, .. },
                &Node::Call { callee: other, arguments: passed, results: returned, .. },
            ] => {
                // Assembly does not say what an indirect call passes.
                require(
                    matches!(other, Callee::Through(_)) || (arguments, results) == (passed, returned),
                    "a call passes other registers",
                )?;
                self.call(sides, at, [callee, other], arguments, results)?;
            }
            [Node::Return, _] => self.leave(sides, entry)?,
            _ => {}
        }
        Ok(next)
    }

    /// Requires equal values, and gives them one spelling.
    fn agree(
        &self,
        sides: &mut [Side<'_>; 2],
        keys: impl IntoIterator<Item = Key>,
        complaint: &str,
    ) -> Result<(), String> {
        keys.into_iter().try_for_each(|key| {
            let (first, second) = (sides[0].value(key), sides[1].value(key));
            require(self.shared.proves(first, second), complaint).map(|()| sides[1].put(key, first))
        })
    }

    /// Whatever is on the stacks, and the reserved registers, must be alike. Allocation has rules of its own for both.
    fn agree_on_stacks(&self, sides: &mut [Side<'_>; 2]) -> Result<(), String> {
        let external = self.private.as_ref().and_then(|private| private.external_stack);
        let reserved =
            self.subjects[0].reserved.keys().copied().filter(|name| external.is_none_or(|pair| !pair.contains(name)));
        self.agree(sides, registers(reserved), "a reserved register differs")?;
        if self.private.is_none() {
            self.agree(sides, [Key::StackPointer], "the stack pointer differs")?;
            require(self.same_bytes(&sides[0].store.stack, &sides[1].store.stack), "the stack differs")?;
        }
        Ok(())
    }

    fn same_bytes(&self, first: &[[TermId; 2]], second: &[[TermId; 2]]) -> bool {
        first.len() == second.len()
            && first
                .iter()
                .flatten()
                .zip(second.iter().flatten())
                .all(|(&one, &other)| self.shared.terms.are_equal(one, other))
    }

    /// Allocation may save bytes in external RAM only for a call, and only between the two sides' stack pointers.
    /// There they are clear of ERTL's frames and of the callee's.
    fn check_saved(&self, sides: &mut [Side<'_>; 2], is_call: bool) -> Result<(), String> {
        let Some(pair) = self.private.as_ref().and_then(|private| private.external_stack) else { return Ok(()) };
        let [top, bottom] = [0, 1].map(|side| sides[side].pair_value(pair));
        let size = self.shared.distance(bottom, top).filter(|&size| size == 0 || is_call && size > 0);
        let size = size.ok_or("the external stack pointer differs")?;
        let offset = |&[address, _]: &[TermId; 2]| {
            self.shared.distance(bottom, address).filter(|offset| (0..size).contains(offset))
        };
        let offsets: BTreeSet<i16> = sides[1].store.saved.iter().filter_map(offset).collect();
        require(offsets.len() == sides[1].store.saved.len(), "there is a store that the source does not make")
    }

    fn call(
        &self,
        sides: &mut [Side<'_>; 2],
        at: Point,
        callees: [Callee; 2],
        arguments: RegisterSet,
        results: RegisterSet,
    ) -> Result<(), String> {
        let terms = &self.shared.terms;
        let mut pointer = |side: usize| match callees[side] {
            Callee::Direct(id) => Err(Some(id)),
            Callee::Pointer => Ok(sides[side].pair_value(sides[side].chip.family.instruction_set().call_pointer)),
            Callee::Through(instruction) => match sides[side].execute(at[side], &instruction, Watch::NONE) {
                Control::JumpThrough { page, pointer } | Control::CallThrough { page, pointer }
                    if page.id == TermId::ZERO =>
                {
                    Ok(pointer.id)
                }
                _ => Err(None),
            },
        };
        let is_same = match (pointer(0), pointer(1)) {
            (Ok(first), Ok(second)) => terms.are_equal(first, second),
            (first, second) => first == second,
        };
        require(is_same, "another function is called")?;
        self.agree(sides, registers(arguments.iter()), "an argument differs")?;
        self.agree_on_stacks(sides)?;
        let subject = self.subjects[1];
        if reached(&callees[1], subject.address_taken)
            .iter()
            .any(|&callee| callee == self.id || subject.reach.leads(callee, self.id))
        {
            sides[1].store.values.retain(|key| !matches!(key, Key::Spill(_)));
        }
        (0..2).for_each(|side| sides[side].forget(self.subjects[side].changed_by(&callees[side])));
        for key in registers(results.iter()).chain(MEMORIES) {
            let value = terms.variable(key.mask());
            sides.iter_mut().for_each(|side| side.put(key, value));
        }
        Ok(())
    }

    fn leave(&self, sides: &mut [Side<'_>; 2], entry: &Stores) -> Result<(), String> {
        let results = self.routines[0].convention.results.iter().flatten().copied();
        self.agree(sides, registers(results), "a result differs")?;
        self.agree(sides, registers(self.preserved.iter().map(|&(name, _)| name)), "a preserved register differs")?;
        self.agree_on_stacks(sides)?;
        // Later passes only have to keep this.
        for (side, entry) in sides.iter_mut().zip(entry).filter(|_| self.private.is_some()) {
            let kept = self.subjects[1].reserved.keys().copied().chain(self.preserved.iter().map(|&(name, _)| name));
            let mut keys = registers(kept).chain([Key::StackPointer]);
            require(
                keys.all(|key| {
                    entry.values.get(key).is_some_and(|old| self.shared.terms.are_equal(side.value(key), old))
                }),
                "a stack pointer or register is not restored",
            )?;
            require(self.same_bytes(&side.store.stack, &entry.stack), "the return address is not on top of the stack")?;
        }
        Ok(())
    }
}

fn registers(names: impl IntoIterator<Item = Physical>) -> impl Iterator<Item = Key> {
    names.into_iter().map(|name| Key::Register(name.into()))
}

fn require(holds: bool, complaint: &str) -> Result<(), String> {
    if holds { Ok(()) } else { Err(complaint.into()) }
}
