//! Which points of the source each site of the image stands for.

use cranelift_entity::{PrimaryMap, SecondaryMap};
use rustc_hash::FxHashMap;
use takt_semantics::chip::Chip;
use takt_semantics::clight;
use takt_semantics::costs::{Automaton, End, Site, SiteId, SiteKind, Stretch, StretchId};
use takt_semantics::data::FunctionId;
use takt_semantics::image::Image;
use takt_semantics::marks::{Label, LabelKind, LabelOrigin, Mark};
use takt_semantics::source::Place;

use super::outline::Outline;
use crate::frontend::Sources;
use crate::pipeline::Compilation;
use crate::wording::label_kind;

/// The start-up code's points have no place.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Point {
    pub place: Place,
    pub kind: PointKind,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum PointKind {
    Reset,
    Label(Label),
    /// A ghost: one cost for all paths through the labels from `first` to `last`, which lie on these lines.
    Region {
        first: Label,
        last: Label,
        lines: (u32, u32),
    },
    Library(FunctionId),
    AfterCall,
}

impl Point {
    pub fn reset() -> Self {
        Self { place: Place::default(), kind: PointKind::Reset }
    }

    pub fn covers(&self) -> Option<(u32, u32)> {
        if let PointKind::Region { lines, .. } = self.kind { Some(lines) } else { None }
    }
}

pub struct Points<'a> {
    pub chip: &'a Chip,
    pub sources: &'a Sources,
    pub source: &'a clight::Program,
    pub image: &'a Image,
    pub automaton: &'a Automaton,
    pub outline: Outline,
    /// The point of each of a site's marks; `None` within the library.
    passed: PrimaryMap<SiteId, Vec<Option<Point>>>,
    library_calls: SecondaryMap<StretchId, Option<Point>>,
}

impl<'a> Points<'a> {
    pub fn new(compilation: &'a Compilation) -> Option<Self> {
        let source = compilation.products.labelled.as_deref()?;
        let mut points = Self {
            chip: &compilation.options.chip,
            sources: &compilation.sources,
            source,
            image: compilation.image()?,
            automaton: compilation.products.automaton.as_ref()?,
            outline: Outline::new(source),
            passed: PrimaryMap::new(),
            library_calls: SecondaryMap::new(),
        };
        // A `default` has a label for each gap between the cases, and they are one point.
        let cases = source.marks.labels.iter().rev().filter(|(_, origin)| origin.kind == LabelKind::Case);
        let cases: FxHashMap<Place, Label> = cases.map(|(label, origin)| (origin.place, label)).collect();
        points.passed = points.automaton.sites.values().map(|site| points.of_site(site, &cases)).collect();
        points.library_calls =
            points.automaton.stretches.iter().map(|(id, stretch)| (id, points.find_library_call(stretch))).collect();
        Some(points)
    }

    pub fn passed(&self, site: SiteId) -> &[Option<Point>] {
        &self.passed[site]
    }

    /// The point that pays for the site's stretches. `None` within the library.
    pub fn tail(&self, site: SiteId) -> Option<&Point> {
        self.passed[site].last()?.as_ref()
    }

    /// Whether the site has a point of the user's source.
    pub fn is_visible(&self, site: SiteId) -> bool {
        self.passed[site].iter().any(Option::is_some)
    }

    /// The call into the library that begins where the stretch ends.
    pub fn library_call(&self, stretch: StretchId) -> Option<Point> {
        self.library_calls[stretch]
    }

    /// Of the calls that a stretch enters, those that the library makes after the user's last one.
    pub fn inner_calls<'c>(&self, calls: &'c [SiteId]) -> &'c [SiteId] {
        &calls[calls.iter().rposition(|&call| self.is_visible(call)).map_or(0, |index| index + 1)..]
    }

    pub fn is_library(&self, function: FunctionId) -> bool {
        let place = self.source.functions.get(function).map(|function| function.place);
        function != self.source.entry && place.is_some_and(|place| self.is_in_runtime(place))
    }

    fn is_in_runtime(&self, place: Place) -> bool {
        place.is_known() && self.sources.is_runtime(place.file)
    }

    pub fn origin(&self, label: Label) -> LabelOrigin {
        self.source.marks.labels[label]
    }

    /// The function whose source has the point.
    pub fn function_of(&self, point: &Point) -> Option<FunctionId> {
        match point.kind {
            PointKind::Label(label) | PointKind::Region { first: label, .. } => Some(self.origin(label).function),
            PointKind::Library(_) | PointKind::AfterCall => self.outline.caller_at(point.place),
            PointKind::Reset => None,
        }
    }

    pub fn kind_name(&self, point: &Point) -> &'static str {
        match point.kind {
            PointKind::Reset => "reset",
            PointKind::Label(label) => {
                self.outline.loop_parts.get(&label).copied().unwrap_or(label_kind(self.origin(label).kind))
            }
            PointKind::Region { .. } => "any path",
            PointKind::Library(_) => "library",
            PointKind::AfterCall => "after call",
        }
    }

    /// A label after a loop takes the loop's own place if no code follows. It is then the last point of that line.
    pub fn ends_its_line(&self, point: &Point) -> bool {
        matches!(point.kind, PointKind::Label(label) if self.origin(label).kind == LabelKind::AfterLoop)
            && self.outline.loop_places.contains(&point.place)
    }

    pub fn callee_name(&self, point: &Point) -> Option<&'a str> {
        let PointKind::Library(callee) = point.kind else { return None };
        Some(&self.source.functions[callee].name)
    }

    fn of_site(&self, site: &Site, cases: &FxHashMap<Place, Label>) -> Vec<Option<Point>> {
        match &site.kind {
            SiteKind::Reset => vec![Some(Point::reset())],
            SiteKind::Marks(marks) => marks.iter().map(|&mark| self.of_mark(mark, cases)).collect(),
            SiteKind::AfterCall(address) => {
                let place = self.image.certificate.notes.get(address).map_or_else(Place::default, |notes| notes.place);
                let caller = self.outline.caller_at(place).filter(|_| place.is_known()).or(site.function);
                let is_hidden = caller.is_some_and(|caller| self.is_library(caller));
                let place = if caller == Some(self.source.entry) { Place::default() } else { place };
                vec![(!is_hidden).then_some(Point { place, kind: PointKind::AfterCall })]
            }
        }
    }

    fn of_mark(&self, mark: Mark, cases: &FxHashMap<Place, Label>) -> Option<Point> {
        let is_visible = |label: &Label| !self.is_library(self.origin(*label).function);
        let place_of = |label: Label| match self.origin(label) {
            origin if origin.function == self.source.entry => Place::default(),
            origin => origin.place,
        };
        match mark {
            Mark::Label(label) => {
                let LabelOrigin { kind, place, .. } = self.origin(label);
                let label = if kind == LabelKind::Case { cases[&place] } else { label };
                is_visible(&label).then(|| Point { place: place_of(label), kind: PointKind::Label(label) })
            }
            Mark::Ghost(ghost) => {
                let states = &self.image.certificate.marks.ghosts[ghost].states;
                let steps = states.iter().map(|state| state.keys().copied().filter(is_visible));
                let first = steps.clone().find_map(|labels| labels.min_by_key(|&label| place_of(label)))?;
                let function = self.origin(first).function;
                let own: Vec<Label> =
                    steps.flatten().filter(|&label| self.origin(label).function == function).collect();
                let lines = || own.iter().map(|&label| place_of(label).line);
                let kind =
                    PointKind::Region { first, last: *own.iter().max()?, lines: (lines().min()?, lines().max()?) };
                Some(Point { place: place_of(first), kind })
            }
        }
    }

    fn find_library_call(&self, stretch: &Stretch) -> Option<Point> {
        let End::Site { site, calls } = &stretch.end else { return None };
        let Site { kind: SiteKind::Marks(marks), function: host, .. } = &self.automaton.sites[*site] else {
            return None;
        };
        let passed = self.passed(*site);
        let start = passed.iter().rposition(Option::is_some).map_or(0, |index| index + 1);
        let first = match *marks.get(start)? {
            Mark::Label(label) => label,
            Mark::Ghost(ghost) => *self.image.certificate.marks.ghosts[ghost].states.first()?.keys().next()?,
        };
        let LabelOrigin { kind: LabelKind::Entry, function: callee, .. } = self.origin(first) else { return None };
        let at = |place: Place| Point { place, kind: PointKind::Library(callee) };
        let call = calls.iter().rev().find_map(|&call| self.tail(call));
        let latest = passed[..start].last().and_then(Option::as_ref);
        if let Some(call) = call.filter(|_| latest.is_none()) {
            return Some(at(call.place));
        }
        // The call was inlined or became a jump, so only the source can tell where it is.
        let latest = latest.or(self.tail(stretch.from))?;
        let place = match latest.kind {
            _ if !latest.place.is_known() => None,
            PointKind::Label(label) | PointKind::Region { last: label, .. } => {
                self.outline.call_after_label(label, callee, *host)
            }
            PointKind::AfterCall => self.outline.call_after_call(latest.place, callee, *host),
            PointKind::Reset | PointKind::Library(_) => None,
        };
        // A function that the library calls back may return into another call that the library makes.
        Some(place.unwrap_or(latest.place)).filter(|&place| !self.is_in_runtime(place)).map(at)
    }
}
