//! Cuts an object into pieces at the borders of its accesses, and turns each access into accesses of whole pieces.

use std::collections::BTreeSet;
use std::ops::Range;

use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use takt_semantics::chip::Family;
use takt_semantics::operators::Width;
use takt_semantics::rtl::{Base, Function, Memory, Operand, Operation};

use crate::analysis::{DirectAccess, Mentions, direct_target};
use crate::optimise::edit::{Emitter, rewrite_block};

/// Where only copies and fills reach, pieces are this wide.
const PLAIN_PIECE: u32 = 2;

/// The offsets at which pieces start or end.
#[derive(Clone, Debug, Default)]
pub struct Cuts(pub BTreeSet<u32>);

impl Cuts {
    /// `None` if the object escapes or an access leaves it.
    pub fn of(mentions: &Mentions, size: u32) -> Option<Self> {
        let mut cuts = BTreeSet::from([0, size]);
        for access in &mentions.accesses {
            let start = u32::try_from(access.offset).ok().filter(|start| start + access.size <= size)?;
            cuts.extend([start, start + access.size]);
        }
        (!mentions.escapes).then_some(Self(cuts))
    }

    /// Cuts up the stretches that no load or store covers, which may be of any length.
    pub fn cut_plain_stretches(&mut self, accesses: &[DirectAccess]) {
        let covers = |piece: &Range<u32>, access: &DirectAccess| {
            (access.offset.cast_unsigned()..access.offset.cast_unsigned() + access.size).contains(&piece.start)
        };
        let is_plain = |piece: &Range<u32>| {
            let mut covering = accesses.iter().filter(|access| covers(piece, access)).peekable();
            covering.peek().is_some() && covering.all(|access| !access.is_scalar)
        };
        let plain: Vec<Range<u32>> =
            self.pieces(0..u32::MAX).filter(|piece| piece.len() > 4 && is_plain(piece)).collect();
        self.0.extend(plain.into_iter().flat_map(|piece| piece.step_by(PLAIN_PIECE as usize)));
    }

    /// The pieces of a range whose ends are cuts.
    pub fn pieces(&self, range: Range<u32>) -> impl Iterator<Item = Range<u32>> {
        let cuts = self.0.range(range.start..=range.end);
        cuts.clone().zip(cuts.skip(1)).map(|(&start, &end)| start..end)
    }
}

/// Afterwards each mention of these objects is a load or a store of exactly one piece.
pub fn access_by_pieces(function: &mut Function, objects: &FxHashMap<Base, Cuts>) -> bool {
    let mut changed = false;
    for block in function.blocks.ids().collect::<Vec<_>>() {
        changed |= rewrite_block(function, block, |emitter, operation| {
            Cutter { emitter, objects }.operation(operation).is_some()
        });
    }
    changed
}

/// The parts of an access, each as its start within the access and its width.
type Parts = SmallVec<[(u32, Width); 4]>;

struct Cutter<'a, 'b> {
    emitter: &'a mut Emitter<'b>,
    objects: &'a FxHashMap<Base, Cuts>,
}

impl Cutter<'_, '_> {
    /// `None` if the operation stays as it is.
    fn operation(&mut self, operation: &Operation) -> Option<()> {
        match *operation {
            Operation::Load { result, source, .. } => {
                let width = self.emitter.widths[result];
                self.parts(source, width.into()).filter(|parts| parts.len() > 1)?;
                let value = self.load(source, width);
                self.emitter.copy(result, value);
            }
            Operation::Store { target, value, .. } => {
                let parts = self.parts(target, self.emitter.width(value).into()).filter(|parts| parts.len() > 1)?;
                for (start, width) in parts {
                    let part = self.emitter.bytes(value, start as Width, width);
                    self.emitter.store(moved(target, start), part);
                }
            }
            Operation::Fill { target, value, size } => {
                for (start, width) in self.parts(target, size)? {
                    let part = self.emitter.concatenate(&vec![value; width.into()]);
                    self.emitter.store(moved(target, start), part);
                }
            }
            // The two sides overlap exactly or not at all, so the parts may be copied one by one.
            Operation::Copy { target, source, size } => {
                for (start, width) in self.parts(target, size).or_else(|| self.parts(source, size))? {
                    let part = self.load(moved(source, start), width);
                    self.emitter.store(moved(target, start), part);
                }
            }
            _ => return None,
        }
        Some(())
    }

    /// `None` if the access is not of an object that is being cut.
    fn parts(&self, memory: Memory, size: u32) -> Option<Parts> {
        let (base, offset) = direct_target(memory)?;
        let first = offset.cast_unsigned();
        Some(
            self.objects
                .get(&base)?
                .pieces(first..first + size)
                .map(|piece| (piece.start - first, piece.len() as Width))
                .collect(),
        )
    }

    /// The bytes may start and end inside pieces.
    fn load(&mut self, source: Memory, width: Width) -> Operand {
        let Some((cuts, offset)) =
            direct_target(source).and_then(|(base, offset)| Some((self.objects.get(&base)?, offset)))
        else {
            return self.emitter.load(source, width);
        };
        let wanted = offset.cast_unsigned()..offset.cast_unsigned() + u32::from(width);
        let first = cuts.0.range(..=wanted.start).next_back().copied().unwrap_or(0);
        let mut parts: SmallVec<[Operand; 4]> = SmallVec::new();
        for piece in cuts.pieces(first..u32::MAX).take_while(|piece| piece.start < wanted.end) {
            let whole = self.emitter.load(moved(source, piece.start.wrapping_sub(wanted.start)), piece.len() as Width);
            let used = piece.start.max(wanted.start)..piece.end.min(wanted.end);
            parts.push(self.emitter.bytes(whole, (used.start - piece.start) as Width, used.len() as Width));
        }
        self.emitter.concatenate(&parts)
    }
}

fn moved(memory: Memory, distance: u32) -> Memory {
    Memory { offset: memory.offset.wrapping_add(distance as i16), ..memory }
}

/// The start of an object, through an unqualified pointer.
pub fn start_of(base: Base, family: Family) -> Memory {
    let space = family.default_space();
    Memory { space, pointer: Operand::Address { base, offset: 0, width: family.pointer_bytes(space) }, offset: 0 }
}
