//! Why one point of the source has more than one cost.

use std::collections::{BTreeMap, BTreeSet};

use takt_semantics::costs::{End, SiteId};
use takt_semantics::source::Place;

use super::Reason;
use super::points::{Point, PointKind, Points};

/// One way from one copy of a point to the next point.
pub struct Variant<'a> {
    pub cycles: u64,
    pub site: SiteId,
    /// The points that can come just before; `None` for the library, a return or the reset.
    pub previous: Vec<Option<&'a Point>>,
    pub next: Next<'a>,
}

#[derive(Clone, Copy)]
pub enum Next<'a> {
    Point(&'a Point),
    Library,
    Return,
    Stop,
}

impl<'a> Next<'a> {
    pub fn at(point: Option<&'a Point>) -> Self {
        point.map_or(Self::Library, Self::Point)
    }

    pub fn of(points: &'a Points<'_>, end: &End) -> Self {
        match end {
            End::Site { site, .. } => Self::at(points.passed(*site).first().and_then(Option::as_ref)),
            End::Return => Self::Return,
            End::Stop => Self::Stop,
        }
    }
}

/// Something that can tell variants apart.
#[derive(Clone, Copy)]
enum Circumstance {
    Host,
    Iteration,
    PreviousLine,
    Copy,
    NextLine,
    NextPoint,
}

/// From the simplest.
const EXPLANATIONS: &[&[Circumstance]] = {
    use Circumstance::{Copy, Host, Iteration, NextLine, NextPoint, PreviousLine};
    &[
        &[NextLine],
        &[NextPoint],
        &[Host],
        &[Iteration],
        &[PreviousLine],
        &[Host, NextLine],
        &[Host, NextPoint],
        &[Iteration, NextLine],
        &[Iteration, NextPoint],
        &[Host, Iteration],
        &[Copy],
        &[PreviousLine, NextLine],
        &[Copy, NextLine],
        &[Copy, NextPoint],
    ]
};

/// Uses the simplest explanation under which no phrase has two costs.
pub fn explain(points: &Points<'_>, point: &Point, variants: &[Variant<'_>]) -> Vec<Reason> {
    let costs: BTreeSet<u64> = variants.iter().map(|variant| variant.cycles).collect();
    if costs.len() < 2 {
        return Vec::new();
    }
    let address = |site: SiteId| (points.automaton.sites[site].address, site);
    let copies: BTreeSet<(u32, SiteId)> = variants.iter().map(|variant| address(variant.site)).collect();
    let copies = (1..).zip(copies).map(|(number, (_, site))| (site, number)).collect();
    let subject = Subject { points, point, copies };
    let phrases = EXPLANATIONS.iter().find_map(|circumstances| subject.phrases(circumstances, variants));
    let reason = |cycles: u64| {
        let when = phrases.as_ref().map_or("on some paths".into(), |phrases| alternatives(&phrases[&cycles]));
        Reason { cycles, when }
    };
    costs.into_iter().map(reason).collect()
}

/// Says once the words that all the phrases begin with: "to line 3 or 4".
fn alternatives(phrases: &[String]) -> String {
    let stem = |phrase: &str| phrase.trim_end_matches(|symbol: char| symbol.is_ascii_digit()).len();
    let first = &phrases[0][..stem(&phrases[0])];
    let is_common = first.ends_with(' ') && phrases.iter().all(|phrase| &phrase[..stem(phrase)] == first);
    let skipped = if is_common { first.len() } else { 0 };
    let words: Vec<&str> = phrases.iter().map(|phrase| &phrase[skipped..]).collect();
    match words.split_last() {
        Some((last, rest @ [_, ..])) => format!("{}{} or {last}", &first[..skipped], rest.join(", ")),
        _ => phrases[0].clone(),
    }
}

struct Subject<'a> {
    points: &'a Points<'a>,
    point: &'a Point,
    /// The point's sites, numbered by address.
    copies: BTreeMap<SiteId, usize>,
}

impl Subject<'_> {
    /// The phrases for each cost. `None` if a circumstance is unknown, or a phrase would have two costs.
    fn phrases(&self, circumstances: &[Circumstance], variants: &[Variant<'_>]) -> Option<BTreeMap<u64, Vec<String>>> {
        let mut costs: BTreeMap<String, u64> = BTreeMap::new();
        let mut phrases: BTreeMap<u64, Vec<String>> = BTreeMap::new();
        for variant in variants {
            for &previous in &variant.previous {
                let parts = circumstances.iter().map(|&circumstance| self.describe(circumstance, variant, previous));
                let phrase = parts.collect::<Option<Vec<String>>>()?.join(" ");
                match costs.insert(phrase.clone(), variant.cycles) {
                    None => phrases.entry(variant.cycles).or_default().push(phrase),
                    Some(cycles) if cycles != variant.cycles => return None,
                    Some(_) => {}
                }
            }
        }
        phrases
            .values_mut()
            .for_each(|phrases| phrases.sort_by(|one, other| (one.len(), one).cmp(&(other.len(), other))));
        Some(phrases)
    }

    fn describe(&self, circumstance: Circumstance, variant: &Variant<'_>, previous: Option<&Point>) -> Option<String> {
        Some(match (circumstance, variant.next) {
            (Circumstance::Host, _) => self.host(variant.site)?,
            (Circumstance::Iteration, _) => self.iteration(previous?)?.into(),
            (Circumstance::PreviousLine, _) => format!("after {}", self.line(previous?.place)),
            (Circumstance::Copy, _) => format!("in copy {}", self.copies[&variant.site]),
            (Circumstance::NextLine, Next::Point(next)) => format!("to {}", self.line(next.place)),
            (Circumstance::NextPoint, Next::Point(next)) => {
                format!("to \"{}\" on {}", self.points.kind_name(next), self.line(next.place))
            }
            (_, Next::Library) => "to the library".into(),
            (_, Next::Return) => "to the return".into(),
            (_, Next::Stop) => "to the stop".into(),
        })
    }

    fn line(&self, place: Place) -> String {
        match place {
            _ if !place.is_known() => "the start-up code".into(),
            _ if self.point.place.is_known() && place.file == self.point.place.file => format!("line {}", place.line),
            _ => format!("{}:{}", self.points.sources.name(place.file), place.line),
        }
    }

    fn host(&self, site: SiteId) -> Option<String> {
        let Points { automaton, source, image, .. } = self.points;
        let host = automaton.sites[site].function?;
        Some(match source.functions.get(host) {
            _ if Some(host) == self.points.function_of(self.point) => "when called".into(),
            // The entry function only calls `main`, so what it holds came with that.
            _ if host == source.entry => "inlined in `main`".into(),
            Some(function) => format!("inlined in `{}`", function.name),
            None => format!("in `{}`", image.certificate.functions.iter().find(|function| function.id == host)?.name),
        })
    }

    /// For the head of a loop, when it is reached from a label of its own function.
    fn iteration(&self, previous: &Point) -> Option<&'static str> {
        let (PointKind::Label(head), PointKind::Label(before) | PointKind::Region { last: before, .. }) =
            (self.point.kind, previous.kind)
        else {
            return None;
        };
        let within = self.points.outline.loops.get(&head)?;
        let is_comparable = self.points.origin(before).function == self.points.origin(head).function;
        is_comparable.then(|| if within.contains(&before) { "in later iterations" } else { "in the first iteration" })
    }
}

#[cfg(test)]
mod tests {
    use super::alternatives;

    #[test]
    fn alternatives_share_their_first_words_only_where_all_have_them() {
        let join =
            |phrases: &[&str]| alternatives(&phrases.iter().map(|&phrase| phrase.into()).collect::<Vec<String>>());
        assert_eq!(join(&["to line 3"]), "to line 3");
        assert_eq!(join(&["in copy 1", "in copy 2", "in copy 10"]), "in copy 1, 2 or 10");
        assert_eq!(join(&["to line 3", "to the return"]), "to line 3 or to the return");
    }
}
