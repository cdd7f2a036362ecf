//! Gives webs their registers. A web takes a free register, or one whose holders can move, or else the place of
//! lesser webs, or else comes apart; a single register that can do none of these is left without a colour.

use std::collections::BinaryHeap;
use std::rc::Rc;

use cranelift_entity::SecondaryMap;
use smallvec::SmallVec;
use takt_semantics::isa::{Physical, RegisterName};

use super::Context;
use super::constraints::Pinned;
use super::interference::Graph;
use super::occupancy::{Occupancy, Rivals};
use super::rewrite::Draft;
use super::webs::{self, Member, WebId, Webs};

/// Webs with this few choices go first, whatever their priority.
const SCARCE: u32 = 4;
/// How many other registers are tried for a web that has one, and how many webs may move for it.
const MOST_CHOICES: usize = 2;
const MOST_MOVED: usize = 12;
/// The same for a web that finds no register free.
const MOST_TRIED: usize = 6;
const MOST_ASIDE: usize = 4;
/// A web that has been asked to make way so often in vain is not asked again. One that spans a long function is in the
/// way of every other, and each attempt takes time with its length.
const MOST_REFUSALS: u32 = 64;
const NEIGHBOURS_PER_REFUSAL: u32 = 128;

type Holders = SmallVec<[WebId; 8]>;

struct Members {
    own: SmallVec<[Member; 4]>,
    rivals: Rivals,
}

struct Colouring<'a> {
    graph: &'a Graph,
    webs: Webs,
    /// Best first.
    order: Vec<Physical>,
    occupancy: Occupancy,
    /// The web through which each register has its colour.
    owners: Vec<Option<WebId>>,
    queue: BinaryHeap<(bool, u64, WebId)>,
    refusals: SecondaryMap<WebId, u32>,
    /// The same for moving aside, weighted by the web's neighbours.
    stays: SecondaryMap<WebId, u32>,
    members: SecondaryMap<WebId, Option<Rc<Members>>>,
    /// For `holders`.
    is_listed: SecondaryMap<WebId, bool>,
}

/// The colours by register index; `None` if a register that must have one has none. With `gives_up`, the first register
/// that finds none ends the search.
pub fn assign(
    context: &Context<'_>,
    draft: &Draft,
    graph: &Graph,
    pinned: &[Pinned],
    gives_up: bool,
) -> Option<Vec<Option<Physical>>> {
    let mut order = context.order.clone();
    order.sort_by_key(|&register| draft.function.convention.preserved.contains(register));
    let webs = webs::build(context, draft, graph, pinned);
    let mut colouring = Colouring {
        graph,
        is_listed: SecondaryMap::new(),
        webs,
        order,
        occupancy: Occupancy::new(draft.roles.len()),
        owners: vec![None; draft.roles.len()],
        queue: BinaryHeap::new(),
        refusals: SecondaryMap::new(),
        stays: SecondaryMap::new(),
        members: SecondaryMap::new(),
    };
    colouring.webs.roots.clone().into_iter().for_each(|id| colouring.enqueue(id));
    let mut is_complete = true;
    while let Some((.., id)) = colouring.queue.pop() {
        let members = colouring.members(id);
        let first = (colouring.best_free(id, &members))
            .or_else(|| colouring.move_aside(id, &members))
            .or_else(|| colouring.make_room(id, &members));
        if let Some(first) = first {
            colouring.paint(id, &members, Some(first));
        } else if let Some(halves) = colouring.webs.all[id].halves() {
            colouring.members[id] = None;
            halves.into_iter().for_each(|half| colouring.enqueue(half));
        } else if colouring.webs.all[id].is_fixed() {
            return None;
        } else if gives_up {
            return Some(colouring.occupancy.colours);
        } else {
            is_complete = false;
        }
    }
    if is_complete {
        colouring.improve();
    }
    Some(colouring.occupancy.colours)
}

impl Colouring<'_> {
    fn enqueue(&mut self, id: WebId) {
        let web = &self.webs.all[id];
        // The bits of positive floats sort as their values do.
        self.queue.push((web.class.count() <= SCARCE, web.priority.to_bits(), id));
    }

    fn members(&mut self, id: WebId) -> Rc<Members> {
        let gather = || {
            let own = self.webs.members(id);
            Rc::new(Members { rivals: self.occupancy.rivals(&self.graph.neighbours, &own), own })
        };
        self.members[id].get_or_insert_with(gather).clone()
    }

    fn paint(&mut self, id: WebId, members: &Members, first: Option<Physical>) {
        for &(register, distance) in &members.own {
            self.occupancy.paint(register, first.map(|first| Physical(first.0 + distance)));
            self.owners[register.index()] = first.map(|_| id);
        }
    }

    /// For each choice of first byte, how many copies it saves.
    fn savings(&self, members: &Members) -> [f64; Physical::COUNT] {
        let mut savings = [0.0; Physical::COUNT];
        for &(register, distance) in &members.own {
            for &(partner, weight) in &self.graph.node(register).partners {
                if let Some(first) =
                    self.occupancy.colours[partner.index()].and_then(|colour| colour.0.checked_sub(distance))
                {
                    savings[usize::from(first)] += weight;
                }
            }
        }
        savings
    }

    /// Of the choices that no coloured neighbour rules out, the first that saves most copies.
    fn best_free(&self, id: WebId, members: &Members) -> Option<Physical> {
        let (class, savings) = (&self.webs.all[id].class, self.savings(members));
        let mut best: Option<Physical> = None;
        for &choice in self.order.iter().filter(|&&choice| class.contains(choice)) {
            if best.is_none_or(|best| savings[choice.index()] > savings[best.index()])
                && self.occupancy.all_in_way(&members.rivals, choice, |_| false)
            {
                best = Some(choice);
            }
        }
        best
    }

    /// The webs in the way of a choice, sorted. `None` if there are more than `most`, or their priorities add up to
    /// `limit`.
    fn holders(&mut self, members: &Members, choice: Physical, most: usize, limit: f64) -> Option<Holders> {
        let (mut holders, mut loss) = (Holders::new(), 0.0);
        let is_within = self.occupancy.all_in_way(&members.rivals, choice, |rival| {
            let owner = self.owners[rival.index()].expect("it has a colour");
            if !std::mem::replace(&mut self.is_listed[owner], true) {
                holders.push(owner);
                loss += self.webs.all[owner].priority;
            }
            holders.len() <= most && loss < limit
        });
        holders.iter().for_each(|&holder| self.is_listed[holder] = false);
        is_within.then(|| {
            holders.sort_unstable();
            holders
        })
    }

    /// Frees a choice whose few holders can all go to other registers that save them as many copies.
    fn move_aside(&mut self, id: WebId, members: &Members) -> Option<Physical> {
        let choices = self.webs.all[id].class.iter();
        let mut groups: Vec<(Physical, Holders)> = choices
            .filter_map(|choice| Some((choice, self.holders(members, choice, MOST_ASIDE, f64::INFINITY)?)))
            .collect();
        groups.sort_by_key(|(_, group)| group.len());
        for (choice, group) in groups.into_iter().take(MOST_TRIED) {
            if group.iter().any(|&holder| self.stays[holder] >= MOST_REFUSALS) {
                continue;
            }
            let (mut homes, mut loss) = (Vec::new(), 0.0);
            for holder in group {
                let own = self.members(holder);
                let home = self.first_of(&own).expect("holders have colours");
                self.paint(holder, &own, None);
                loss += self.savings(&own)[home.index()];
                homes.push((holder, own, home));
            }
            self.paint(id, members, Some(choice));
            let fits = homes.iter().all(|(holder, own, _)| {
                let first = self.best_free(*holder, own);
                first.inspect(|first| loss -= self.savings(own)[first.index()]);
                self.paint(*holder, own, first);
                first.is_some()
            });
            if fits && loss <= 1e-6 {
                return Some(choice);
            }
            self.paint(id, members, None);
            for (holder, own, home) in &homes {
                self.paint(*holder, own, Some(*home));
                self.stays[*holder] += own.rivals.count() / NEIGHBOURS_PER_REFUSAL;
            }
        }
        None
    }

    /// Frees the choice whose holders matter least, if they all matter less than this web.
    fn make_room(&mut self, id: WebId, members: &Members) -> Option<Physical> {
        let (mut cheapest, mut least) = (None, self.webs.all[id].priority);
        for choice in self.webs.all[id].class.iter() {
            let Some(group) = self.holders(members, choice, usize::MAX, least) else { continue };
            let loss: f64 = group.iter().map(|&holder| self.webs.all[holder].priority).sum();
            if loss < least {
                (cheapest, least) = (Some((choice, group)), loss);
            }
        }
        let (choice, group) = cheapest?;
        for holder in group {
            let members = self.members(holder);
            self.paint(holder, &members, None);
            self.enqueue(holder);
        }
        Some(choice)
    }

    /// Lets each web move to a register that saves more copies, now that all its partners have colours.
    fn improve(&mut self) {
        let mut coloured: Vec<WebId> = self.owners.iter().flatten().copied().collect();
        coloured.sort_unstable();
        coloured.dedup();
        for &id in coloured.iter().chain(coloured.iter().rev()) {
            let members = self.members(id);
            let savings = self.savings(&members);
            let Some(current) = self.first_of(&members) else { continue };
            let mut better: Vec<Physical> = self.webs.all[id]
                .class
                .iter()
                .filter(|&choice| savings[choice.index()] > 0.0 && choice != current)
                .collect();
            better.sort_by(|left, right| savings[right.index()].total_cmp(&savings[left.index()]));
            better.into_iter().take(MOST_CHOICES).find_map(|choice| self.try_move(id, &members, choice));
        }
    }

    fn first_of(&self, members: &Members) -> Option<Physical> {
        self.occupancy.colours[members.own[0].0.index()].map(|colour| Physical(colour.0 - members.own[0].1))
    }

    /// Moves a web, and those in its way to other registers, if that saves copies in all.
    fn try_move(&mut self, id: WebId, members: &Members, choice: Physical) -> Option<()> {
        let mut moving = vec![id];
        moving.extend(self.holders(members, choice, MOST_MOVED - 1, f64::INFINITY)?);
        moving[1..].iter().all(|&holder| self.refusals[holder] < MOST_REFUSALS).then_some(())?;
        let mut homes = Vec::new();
        let mut gain = 0.0;
        for &web in &moving {
            let members = self.members(web);
            let home = self.first_of(&members).expect("holders have colours");
            self.paint(web, &members, None);
            gain -= self.savings(&members)[home.index()];
            homes.push((web, members, home));
        }
        for (web, members, _) in &homes {
            let first = if *web == id { Some(choice) } else { self.best_free(*web, members) };
            gain += first.map_or(f64::NEG_INFINITY, |first| self.savings(members)[first.index()]);
            self.paint(*web, members, first);
        }
        if gain > 1e-6 {
            return Some(());
        }
        homes.iter().for_each(|(web, members, home)| self.paint(*web, members, Some(*home)));
        // The longest is the one that took the time.
        let longest = moving[1..].iter().max_by_key(|&&holder| self.webs.all[holder].length)?;
        self.refusals[*longest] += 1;
        None
    }
}
