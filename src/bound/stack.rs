//! The worst stack of a whole program, handlers included, and the room that it has.

use std::collections::BTreeMap;

use takt_semantics::chip::{Chip, Family};
use takt_semantics::data::{FunctionId, Space};
use takt_semantics::image::Image;
use takt_semantics::roots::Roots;
use takt_semantics::routines::{Depth, Routines};
use takt_semantics::source::Place;

use super::machine::routines;
use crate::pipeline::Compilation;

const PAGE_BYTES: u32 = 256;

const MCS51_POINTER_AT_RESET: u16 = 7;
/// With more handlers that can be interrupted, all are taken to be active at once.
const MAX_ORDERED_HANDLERS: usize = 12;

/// What the decoded image alone says of the stacks. Every build works this out.
#[derive(Clone, Debug)]
pub struct StackUse {
    /// With each handler active at most once.
    pub worst: Depth,
    /// The RAM that the stacks can grow into.
    pub room: Depth,
    /// Why `worst` has no bound.
    pub obstacle: Option<(Place, String)>,
    /// The handlers that may interrupt themselves, to any depth.
    pub reentrant: Vec<FunctionId>,
}

impl StackUse {
    pub fn of(compilation: &Compilation) -> Option<Self> {
        let (image, chip) = (compilation.image()?, &compilation.options.chip);
        let roots = &compilation.products.labelled.as_ref()?.roots;
        let routines = crate::guard::with_deep_stack(|| routines(image, chip));
        let mut handlers: BTreeMap<FunctionId, Depth> = BTreeMap::new();
        for &(vector, routine) in &routines.handlers {
            let own = Depth { internal: chip.features.pc_bytes.into(), external: 0 } + routines.all[routine].deepest;
            if let Some(handler) = roots.at_vector(vector) {
                let known = handlers.entry(handler.function).or_default();
                *known = known.max(own);
            }
        }
        let worst = routines.all[routines.reset].deepest + nested(roots, &handlers, |_| 1).0;
        Some(Self {
            worst,
            room: room(image, chip, &routines),
            obstacle: obstacle(&routines, image).filter(|_| !worst.is_bounded()),
            reentrant: reentrant(roots).collect(),
        })
    }
}

/// The handlers that may start again before they have returned.
pub fn reentrant(roots: &Roots) -> impl Iterator<Item = FunctionId> {
    roots
        .handlers
        .iter()
        .filter(|handler| handler.interrupted_by.contains(&handler.function))
        .map(|handler| handler.function)
}

/// The most that handlers take together, and those of the deepest chain, outermost first. `copies` says how often each may be active at once.
pub fn nested(
    roots: &Roots,
    handlers: &BTreeMap<FunctionId, Depth>,
    copies: impl Fn(FunctionId) -> u64,
) -> (Depth, Vec<FunctionId>) {
    // The external stack's pointer may be half written when an interrupt comes, and so a page too low.
    let with_page = |(&id, &own): (&FunctionId, &Depth)| {
        (id, own + Depth { internal: 0, external: if own.external > 0 { PAGE_BYTES } else { 0 } })
    };
    let handlers: BTreeMap<FunctionId, Depth> = handlers.iter().map(with_page).collect();
    let interrupts = |inner: FunctionId, outer: FunctionId| {
        roots.handler(outer).is_some_and(|outer| outer.interrupted_by.contains(&inner))
    };
    let all_copies = |id: FunctionId| {
        let scale = |bytes: u32| u32::try_from(u64::from(bytes).saturating_mul(copies(id))).unwrap_or(Depth::UNBOUNDED);
        Depth { internal: scale(handlers[&id].internal), external: scale(handlers[&id].external) }
    };
    let (open, closed): (Vec<FunctionId>, Vec<FunctionId>) =
        handlers.keys().partition(|&&outer| handlers.keys().any(|&inner| interrupts(inner, outer)));
    let mut worst = (Depth::default(), Vec::new());
    // A chain may end in one handler that nothing interrupts.
    let mut consider = |depth: Depth, chain: &[FunctionId], innermost: Option<FunctionId>| {
        let able = closed.iter().filter(|&&inner| innermost.is_none_or(|outer| interrupts(inner, outer)));
        for last in able.map(Some).chain([None]) {
            let whole = depth + last.map(|id| handlers[id]).unwrap_or_default();
            if total(whole) > total(worst.0) {
                worst.1 = chain.iter().chain(last).copied().collect();
            }
            worst.0 = worst.0.max(whole);
        }
    };
    if open.len() > MAX_ORDERED_HANDLERS || open.iter().any(|&id| copies(id) > 1) {
        consider(open.iter().fold(Depth::default(), |sum, &id| sum + all_copies(id)), &open, None);
        return worst;
    }
    // Chains with the same handlers and the same innermost one are alike.
    let mut chains: BTreeMap<(u32, Option<FunctionId>), Vec<FunctionId>> = [((0, None), Vec::new())].into();
    while !chains.is_empty() {
        for ((members, innermost), chain) in std::mem::take(&mut chains) {
            consider(chain.iter().fold(Depth::default(), |sum, id| sum + handlers[id]), &chain, innermost);
            for (index, &id) in open.iter().enumerate().filter(|(index, _)| members >> index & 1 == 0) {
                if innermost.is_none_or(|outer| interrupts(id, outer)) {
                    chains.insert((members | 1 << index, Some(id)), [&chain[..], &[id]].concat());
                }
            }
        }
    }
    worst
}

/// Both stacks together.
pub fn total(depth: Depth) -> u64 {
    u64::from(depth.internal) + u64::from(depth.external)
}

pub fn room(image: &Image, chip: &Chip, routines: &Routines) -> Depth {
    let objects = |space: Space| image.static_ram.iter().filter(move |(own, _)| *own == space).map(|(_, range)| range);
    // The largest gap between objects, which is where start-up puts the external stack.
    let largest_gap = |space: Space, start: u32, end: u32| {
        let starts = [start].into_iter().chain(objects(space).map(|range| range.end.max(start)));
        starts
            .zip(objects(space).map(|range| range.start).chain([end]))
            .map(|(from, to)| to.min(end).saturating_sub(from))
            .max()
            .unwrap_or(0)
    };
    let internal = match chip.family {
        Family::Avr => {
            chip.ram.end
                - objects(Space::Data)
                    .filter(|range| range.start < chip.ram.end)
                    .map(|range| range.end.min(chip.ram.end))
                    .fold(chip.ram.start, u32::max)
        }
        Family::Mcs51 => {
            let first = u32::from(routines.base.unwrap_or(MCS51_POINTER_AT_RESET)) + 1;
            let above = objects(Space::Data).filter(|range| range.end > first).map(|range| range.start);
            above.fold(chip.ram.end, u32::min).saturating_sub(first)
        }
    };
    let external = chip.external_ram();
    Depth {
        internal,
        external: image
            .external_stack
            .map_or(0, |_| largest_gap(Space::External, external.start, external.end.min(0xFFFF))),
    }
}

fn obstacle(routines: &Routines, image: &Image) -> Option<(Place, String)> {
    let certificate = &image.certificate;
    let described = |address: u32, what: &str| {
        let nameless = if image.addresses.foreign.holds(address) { "assembly" } else { "start-up" };
        let name = certificate.function_at(address).map_or(nameless.into(), |function| format!("`{}`", function.name));
        (certificate.notes.get(&address).map(|notes| notes.place).unwrap_or_default(), format!("{name} {what}"))
    };
    let irregular = routines.all.values().find_map(|routine| routine.irregular);
    let recursive = routines.all.values().find(|routine| routine.closes_cycle && !routine.deepest.is_bounded());
    irregular
        .map(|(address, _)| described(address, "moves the stack pointer by an amount that varies"))
        .or_else(|| Some(described(recursive?.entry.0, "is recursive")))
}
