//! Initialisers: braces, designators and elided braces become a flat list of items.

use rustc_hash::FxHashMap;

use super::Parser;
use crate::frontend::checker::Purpose;
use crate::frontend::lexer::TokenKind;
use crate::frontend::report::Checked;
use crate::frontend::sources::Span;
use crate::frontend::tree::{Content, Expression, Item};
use crate::frontend::types::{BitField, Length, Type};
use crate::frontend::warnings::Warning;
use crate::frontend::{limits, names};

/// A part of the object.
#[derive(Clone, Copy)]
struct Slot {
    ty: Type,
    offset: u32,
    bits: Option<BitField>,
}

/// An aggregate, and which of its elements or members is next. A scalar has itself as its only part.
struct Level {
    slot: Slot,
    index: u32,
}

/// `[first ... last]`, at a position in the stack of levels.
struct Range {
    level: usize,
    extra: u32,
    stride: u32,
}

#[derive(Default)]
struct Progress {
    items: Vec<Item>,
    /// No item so far reaches past this offset.
    end: u32,
    /// The member that each union holds, by the union's offset and type.
    union_members: FxHashMap<(u32, Type), u32>,
}

impl Parser<'_, '_> {
    /// initialiser: assignment | `{` (designation? initialiser),* `}`
    ///
    /// Also returns the type, in which an array has gained its length.
    pub(super) fn initialiser(&mut self, ty: Type, span: Span) -> Checked<(Vec<Item>, Type)> {
        let unsized_element = self.check.types.array(ty).filter(|&(_, length)| length == Length::Unknown);
        self.object_size(unsized_element.map_or(ty, |(element, _)| element), span)?;
        let (whole, mut progress) = (Slot { ty, offset: 0, bits: None }, Progress::default());
        let length = if self.at(names::OPEN_BRACE) {
            self.braced(whole, &mut progress)?
        } else {
            let value = self.assignment()?;
            if self.check.types.is_array(ty) && !self.is_string_for(ty, &value) {
                return Err(self.check.type_error(value.span, "expected a list in braces to initialise", ty));
            }
            self.store(whole, value, &mut progress)?
        };
        let ty =
            unsized_element.map_or(Ok(ty), |(element, _)| self.array_type(element, Length::Known(length), span))?;
        if !self.check.context.is_static && Some(progress.end) > self.check.types.size(ty) {
            return Err(self.error(span, "only a static object can give its flexible array member a value"));
        }
        Ok((progress.items, ty))
    }

    /// Returns how many parts of the slot the list reaches.
    fn braced(&mut self, slot: Slot, progress: &mut Progress) -> Checked<u32> {
        let open = self.next();
        self.clear(slot, progress)?;
        let (mut levels, mut length) = (vec![Level { slot, index: 0 }], 0);
        while !self.at(names::CLOSE_BRACE) {
            let ranges = self.designation(&mut levels, progress)?;
            let first_item = progress.items.len();
            let reached = self.nested(|this| this.element(&mut levels, progress))?;
            for range in ranges.iter().rev() {
                self.repeat(range, first_item, progress)?;
                levels[range.level].index += range.extra;
                levels[range.level + 1..].iter_mut().for_each(|inner| inner.slot.offset += range.extra * range.stride);
            }
            length = length.max(reached.unwrap_or(levels[0].index.saturating_add(1)));
            self.step(&mut levels);
            if !self.take(names::COMMA) {
                break;
            }
        }
        if progress.items.is_empty() && self.check.types.is_scalar(slot.ty) {
            let zero = self.check.constant(0, slot.ty.unqualified(), open.span);
            self.add(Item { offset: slot.offset, content: Content::Value(zero, slot.bits) }, progress)?;
        }
        self.expect(names::CLOSE_BRACE).map(|()| length)
    }

    /// Moves to the next part, leaving the aggregates with elided braces that are full.
    fn step(&self, levels: &mut Vec<Level>) {
        while let Some(level) = levels.last_mut() {
            let is_union = self.check.types.layout(level.slot.ty).is_some_and(|layout| layout.is_union);
            level.index = if is_union { u32::MAX } else { level.index.saturating_add(1) };
            if self.part(level).is_some() || levels.len() == 1 {
                return;
            }
            levels.pop();
        }
    }

    /// The part that is next, if there is one.
    fn part(&self, level: &Level) -> Option<Slot> {
        let (types, Level { slot, index }) = (&self.check.types, level);
        if let Some((ty, length)) = types.array(slot.ty) {
            let length = if let Length::Known(length) = length { length } else { limits::OBJECT_BYTES + 1 };
            let distance = index.checked_mul(types.size(ty)?).filter(|_| *index < length)?;
            Some(Slot { ty, offset: slot.offset.saturating_add(distance), bits: None })
        } else if let Some(layout) = types.layout(slot.ty).filter(|_| !types.is_number(slot.ty)) {
            let member = layout.members.get(*index as usize)?;
            Some(Slot { ty: member.ty, offset: slot.offset + member.offset, bits: member.bits })
        } else {
            (*index == 0).then_some(*slot)
        }
    }

    /// The part that is next, ready for a value. A union forgets any other member that it held.
    fn enter(&mut self, levels: &[Level], progress: &mut Progress) -> Checked<Option<Slot>> {
        let level = &levels[levels.len() - 1];
        let Some(part) = self.part(level) else { return Ok(None) };
        if part.offset > limits::OBJECT_BYTES {
            return Err(self
                .error(self.peek().span, format!("this object exceeds the limit of {} bytes", limits::OBJECT_BYTES)));
        } else if self.check.types.layout(level.slot.ty).is_some_and(|layout| layout.is_union) {
            let held = progress.union_members.insert((level.slot.offset, level.slot.ty), level.index);
            if held.is_some_and(|held| held != level.index) {
                self.clear(level.slot, progress)?;
            }
        }
        Ok(Some(part))
    }

    /// Reads one initialiser of a list. If it is a string for the whole array, returns its length.
    fn element(&mut self, levels: &mut Vec<Level>, progress: &mut Progress) -> Checked<Option<u32>> {
        let first = self.peek();
        if self.at(names::OPEN_BRACE) {
            let part = self
                .enter(levels, progress)?
                .ok_or_else(|| self.error(first.span, "there is no room for this initialiser"))?;
            return self.braced(part, progress).map(|_| None);
        }
        let value = self.assignment()?;
        if let [only @ Level { index: 0, .. }] = &mut levels[..]
            && self.is_string_for(only.slot.ty, &value)
        {
            only.index = u32::MAX - 1;
            return self.store(only.slot, value, progress).map(Some);
        }
        while let Some(part) = self.enter(levels, progress)? {
            let types = &mut self.check.types;
            let is_aggregate = types.is_array(part.ty) || types.is_record(part.ty) && !types.is_number(part.ty);
            if !is_aggregate
                || types.is_record(value.ty) && value.ty.id == part.ty.id
                || self.is_string_for(part.ty, &value)
            {
                return self.store(part, value, progress).map(|_| None);
            }
            levels.push(Level { slot: part, index: 0 });
        }
        self.report().warn(
            Warning::ExcessInitialisers,
            value.span,
            "there is no room for this initialiser, so it is ignored",
        );
        Ok(Some(0))
    }

    /// designation: (`.` name | `[` constant (`...` constant)? `]`)+ `=` | name `:`
    fn designation(&mut self, levels: &mut Vec<Level>, progress: &mut Progress) -> Checked<Vec<Range>> {
        let mut ranges = Vec::new();
        if self.peek().kind == TokenKind::Identifier && self.peek_ahead(1).name == names::COLON {
            levels.truncate(1);
            self.member_designator(levels, progress)?;
            return self.expect(names::COLON).map(|()| ranges);
        }
        let start = self.position;
        while self.at(names::DOT) || self.at(names::OPEN_BRACKET) {
            if self.position == start {
                levels.truncate(1);
            } else {
                self.descend(levels, progress)?;
            }
            if self.take(names::DOT) {
                self.member_designator(levels, progress)?;
            } else {
                ranges.extend(self.index_designator(levels)?);
            }
        }
        // Old GNU C leaves out the `=` after an index.
        if self.position > start && !self.take(names::ASSIGN) && self.previous().name != names::CLOSE_BRACKET {
            return Err(self.expected("`=`"));
        }
        Ok(ranges)
    }

    fn descend(&mut self, levels: &mut Vec<Level>, progress: &mut Progress) -> Checked<()> {
        let slot = self.enter(levels, progress)?.ok_or_else(|| self.expected("a value"))?;
        levels.push(Level { slot, index: 0 });
        Ok(())
    }

    fn member_designator(&mut self, levels: &mut Vec<Level>, progress: &mut Progress) -> Checked<()> {
        let name = self.identifier()?;
        self.check.find_member(levels[levels.len() - 1].slot.ty, name)?;
        while let Some(level) = levels.last_mut()
            && let Some(layout) = self.check.types.layout(level.slot.ty)
        {
            let position = layout.positions[&name.name];
            level.index = position as u32;
            if layout.members[position].name.is_some() {
                break;
            }
            self.descend(levels, progress)?;
        }
        Ok(())
    }

    fn index_designator(&mut self, levels: &mut [Level]) -> Checked<Option<Range>> {
        let (open, level) = (self.next(), levels.len() - 1);
        let ty = levels[level].slot.ty;
        let (element, length) = match self.check.types.array(ty) {
            Some((element, Length::Known(length @ 1..))) => (element, length),
            Some((element, Length::Unknown)) => (element, limits::OBJECT_BYTES),
            _ => return Err(self.check.type_error(open.span, "there are no elements in", ty)),
        };
        let stride = self.check.types.size(element).unwrap_or(0);
        let greatest = (length - 1).min(limits::OBJECT_BYTES / stride.max(1));
        let first = self.bounded_constant(0..=greatest, "this index")?;
        let last =
            if self.take(names::ELLIPSIS) { self.bounded_constant(first..=greatest, "this index")? } else { first };
        levels[level].index = first;
        self.expect(names::CLOSE_BRACKET)?;
        Ok((last > first).then_some(Range { level, extra: last - first, stride }))
    }

    /// Repeats the items from `first_item` on for the other elements of a range. Each value is computed once.
    fn repeat(&mut self, range: &Range, first_item: usize, progress: &mut Progress) -> Checked<()> {
        let mut pattern = Vec::new();
        for item in &mut progress.items[first_item..] {
            if self.check.context.is_static {
                // This refuses what is not a constant, which could be a tree of any size.
                self.check.image(&[Item { offset: 0, ..item.clone() }], 0, self.peek().span)?;
                pattern.push(item.clone());
            } else if let Content::Value(value, bits) = &mut item.content
                && value.constant().is_none()
            {
                let (temporary, saving) = self.check.save(value.clone());
                let copy = self.check.read_variable(temporary, value.span);
                pattern.push(Item { offset: item.offset, content: Content::Value(copy, *bits) });
                *value = saving;
            } else {
                pattern.push(item.clone());
            }
        }
        for distance in (1..=range.extra).map(|step| step * range.stride) {
            for item in &pattern {
                self.spend(item.value().map_or(1, |value| value.depth))?;
                self.add(Item { offset: item.offset + distance, ..item.clone() }, progress)?;
            }
        }
        self.spend(range.extra / 64)
    }

    fn spend(&mut self, values: u32) -> Checked<()> {
        self.check.spend(values, self.previous().span)
    }

    fn add(&mut self, item: Item, progress: &mut Progress) -> Checked<()> {
        let end = item.end(&self.check.types);
        self.spend((end - item.offset) / 64)?;
        progress.end = progress.end.max(end);
        progress.items.push(item);
        Ok(())
    }

    /// Undoes what earlier items put in a slot.
    fn clear(&mut self, slot: Slot, progress: &mut Progress) -> Checked<()> {
        match self.check.types.size(slot.ty) {
            Some(size) if slot.offset < progress.end && slot.bits.is_none() => {
                self.add(Item { offset: slot.offset, content: Content::Zeros(size) }, progress)
            }
            _ => Ok(()),
        }
    }

    fn is_string_for(&self, ty: Type, value: &Expression) -> bool {
        let types = &self.check.types;
        let unit = |array: Type| {
            types.array(array).filter(|&(unit, _)| types.is_integer(unit)).and_then(|(unit, _)| types.size(unit))
        };
        unit(ty).is_some() && unit(ty) == unit(value.ty) && self.check.literal_bytes(value).is_some()
    }

    /// Puts a value, or a string for an array, in a slot. Returns the length of such a string.
    fn store(&mut self, slot: Slot, value: Expression, progress: &mut Progress) -> Checked<u32> {
        let Some((element, _)) = self.check.types.array(slot.ty) else {
            let value = self.check.convert_implicitly(value, slot.ty, Purpose::Initialiser)?;
            return self
                .add(Item { offset: slot.offset, content: Content::Value(value, slot.bits) }, progress)
                .map(|()| 1);
        };
        let mut bytes = self.check.literal_bytes(&value).unwrap_or_default().to_vec();
        let (unit, length) = (self.check.types.size(element).unwrap_or(1), bytes.len() as u32);
        let room = self.check.types.size(slot.ty).unwrap_or(length);
        if length > room + unit {
            let message = format!("this string is too long for `{}`", self.check.show(slot.ty));
            self.report().warn(Warning::ExcessInitialisers, value.span, message);
        }
        bytes.truncate(room as usize);
        self.clear(slot, progress)?;
        self.add(Item { offset: slot.offset, content: Content::Bytes(bytes) }, progress).map(|()| length / unit)
    }
}
