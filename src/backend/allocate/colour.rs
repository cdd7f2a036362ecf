//! Gives webs their registers. A web takes a free register, or one whose holders can move, or else the place of
//! lesser webs, or else comes apart; a single register that can do none of these is left without a colour.

use std::collections::BinaryHeap;
use std::rc::Rc;

use cranelift_entity::{EntityRef, SecondaryMap};
use takt_semantics::isa::{Physical, Register, RegisterName, RegisterSet};

use super::Context;
use super::constraints::Pinned;
use super::interference::Graph;
use super::rewrite::Draft;
use super::webs::{self, Member, WebId, Webs, first_bytes};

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
const NEIGHBOURS_PER_REFUSAL: usize = 128;

/// A web's registers, and each of their neighbours once for the byte that it meets.
struct Members {
    own: Vec<Member>,
    neighbours: Vec<Member>,
}

struct Colouring<'a> {
    graph: &'a Graph,
    webs: Webs,
    /// Best first.
    order: Vec<Physical>,
    /// By register index. A physical register has itself.
    colours: Vec<Option<Physical>>,
    /// The web through which each register has its colour.
    owners: Vec<Option<WebId>>,
    queue: BinaryHeap<(bool, u64, WebId)>,
    refusals: SecondaryMap<WebId, u32>,
    /// The same for moving aside, weighted by the web's neighbours.
    stays: SecondaryMap<WebId, u32>,
    members: SecondaryMap<WebId, Option<Rc<Members>>>,
    /// By register index and byte: the web that has last listed it as a neighbour.
    met_by: Vec<[Option<WebId>; 2]>,
    /// For `holders`, by web and the low bits of a choice. A web is in the way of at most three, in a row.
    is_listed: Vec<[bool; 4]>,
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
        is_listed: vec![[false; 4]; webs.all.len()],
        webs,
        order,
        colours: (0..draft.roles.len()).map(|index| Register::from_index(index).as_physical()).collect(),
        owners: vec![None; draft.roles.len()],
        queue: BinaryHeap::new(),
        refusals: SecondaryMap::new(),
        stays: SecondaryMap::new(),
        members: SecondaryMap::new(),
        met_by: vec![[None; 2]; draft.roles.len()],
    };
    colouring.webs.roots.clone().into_iter().for_each(|id| colouring.enqueue(id));
    let mut is_complete = true;
    while let Some((.., id)) = colouring.queue.pop() {
        let members = colouring.members(id);
        let first = colouring.best_free(id, &members).or_else(|| {
            let holders = colouring.holders(colouring.webs.all[id].class, &members);
            colouring.move_aside(id, &members, &holders).or_else(|| colouring.make_room(id, &holders))
        });
        if let Some(first) = first {
            colouring.paint(id, &members, Some(first));
        } else if let Some(halves) = colouring.webs.all[id].halves() {
            colouring.members[id] = None;
            halves.into_iter().for_each(|half| colouring.enqueue(half));
        } else if colouring.webs.all[id].is_fixed() {
            return None;
        } else if gives_up {
            return Some(colouring.colours);
        } else {
            is_complete = false;
        }
    }
    if is_complete {
        colouring.improve();
    }
    Some(colouring.colours)
}

impl Colouring<'_> {
    fn enqueue(&mut self, id: WebId) {
        let web = &self.webs.all[id];
        // The bits of positive floats sort as their values do.
        self.queue.push((web.class.count() <= SCARCE, web.priority().to_bits(), id));
    }

    fn members(&mut self, id: WebId) -> Rc<Members> {
        let gather = || {
            let (own, mut neighbours) = (self.webs.members(id), Vec::new());
            for &(register, distance) in &own {
                for &other in &self.graph.node(register).neighbours {
                    if self.met_by[other.index()][usize::from(distance)].replace(id) != Some(id) {
                        neighbours.push((other, distance));
                    }
                }
            }
            Rc::new(Members { own, neighbours })
        };
        self.members[id].get_or_insert_with(gather).clone()
    }

    fn paint(&mut self, id: WebId, members: &Members, first: Option<Physical>) {
        for &(register, distance) in &members.own {
            self.colours[register.index()] = first.map(|first| Physical(first.0 + distance));
            self.owners[register.index()] = first.map(|_| id);
        }
    }

    /// The choices that no coloured neighbour rules out.
    fn free(&self, id: WebId, members: &Members) -> RegisterSet {
        let mut taken = [RegisterSet::default(); 2];
        for &(other, distance) in &members.neighbours {
            self.colours[other.index()].into_iter().for_each(|colour| taken[usize::from(distance)].insert(colour));
        }
        self.webs.all[id].class - taken[0] - first_bytes(taken[1], 1)
    }

    /// For each choice of first byte, how many copies it saves.
    fn savings(&self, members: &Members) -> [f64; Physical::COUNT] {
        let mut savings = [0.0; Physical::COUNT];
        for &(register, distance) in &members.own {
            for &(partner, weight) in &self.graph.node(register).partners {
                if let Some(first) = self.colours[partner.index()].and_then(|colour| colour.0.checked_sub(distance)) {
                    savings[usize::from(first)] += weight;
                }
            }
        }
        savings
    }

    fn best_free(&self, id: WebId, members: &Members) -> Option<Physical> {
        let free = Some(self.free(id, members)).filter(|free| !free.is_empty())?;
        let savings = self.savings(members);
        let choices = self.order.iter().copied().filter(|&choice| free.contains(choice));
        choices.min_by(|left, right| savings[right.index()].total_cmp(&savings[left.index()]))
    }

    /// For each of these choices of first byte, the webs that are in the way. Sorted.
    fn holders(&mut self, choices: RegisterSet, members: &Members) -> Vec<(Physical, WebId)> {
        let mut holders: Vec<(Physical, WebId)> = Vec::new();
        for &(other, distance) in &members.neighbours {
            let first = self.colours[other.index()].and_then(|colour| colour.0.checked_sub(distance)).map(Physical);
            if let Some((first, owner)) = first.filter(|&first| choices.contains(first)).zip(self.owners[other.index()])
                && !std::mem::replace(&mut self.is_listed[owner.index()][first.index() % 4], true)
            {
                holders.push((first, owner));
            }
        }
        holders.iter().for_each(|(_, owner)| self.is_listed[owner.index()] = [false; 4]);
        holders.sort_unstable_by_key(|&(first, owner)| u64::from(first.0) << 32 | u64::from(owner.as_u32()));
        holders
    }

    /// Frees a choice whose few holders can all go to other registers that save them as many copies.
    fn move_aside(&mut self, id: WebId, members: &Members, holders: &[(Physical, WebId)]) -> Option<Physical> {
        let mut groups: Vec<&[(Physical, WebId)]> = holders.chunk_by(|left, right| left.0 == right.0).collect();
        groups.sort_by_key(|group| group.len());
        let groups = groups.into_iter().take_while(|group| group.len() <= MOST_ASIDE).take(MOST_TRIED);
        for group in groups {
            if group.iter().any(|&(_, holder)| self.stays[holder] >= MOST_REFUSALS) {
                continue;
            }
            let (choice, mut homes, mut loss) = (group[0].0, Vec::new(), 0.0);
            for &(_, holder) in group {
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
                self.stays[*holder] += (own.neighbours.len() / NEIGHBOURS_PER_REFUSAL) as u32;
            }
        }
        None
    }

    /// Frees the choice whose holders matter least, if they all matter less than this web.
    fn make_room(&mut self, id: WebId, holders: &[(Physical, WebId)]) -> Option<Physical> {
        let priority = self.webs.all[id].priority();
        let loss = |group: &[(Physical, WebId)]| -> f64 {
            group.iter().map(|&(_, holder)| self.webs.all[holder].priority()).sum()
        };
        let groups = holders.chunk_by(|left, right| left.0 == right.0);
        let cheapest =
            groups.min_by(|left, right| loss(left).total_cmp(&loss(right))).filter(|group| loss(group) < priority)?;
        for &(_, holder) in cheapest {
            let members = self.members(holder);
            self.paint(holder, &members, None);
            self.enqueue(holder);
        }
        Some(cheapest[0].0)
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
        self.colours[members.own[0].0.index()].map(|colour| Physical(colour.0 - members.own[0].1))
    }

    /// Moves a web, and those in its way to other registers, if that saves copies in all.
    fn try_move(&mut self, id: WebId, members: &Members, choice: Physical) -> Option<()> {
        let mut moving = vec![id];
        moving.extend(self.holders([choice].into_iter().collect(), members).into_iter().map(|(_, holder)| holder));
        let may_yield = moving[1..].iter().all(|&holder| self.refusals[holder] < MOST_REFUSALS);
        (moving.len() <= MOST_MOVED && may_yield).then_some(())?;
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
