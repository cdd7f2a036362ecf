//! Values of any type: pointers that stay valid, records, and initialisers.

use super::Generator;
use super::places::{Lifetime, Place, STATIC};
use super::profile::Feature;
use super::types::{Pointer, Type};

impl Pointer {
    /// Whether it may point to something with these qualifiers.
    fn admits(&self, is_writable: bool, space: &str) -> bool {
        (self.is_const || is_writable) && (self.space == space || self.space.is_empty())
    }
}

impl Generator {
    /// An expression that converts to `of`, which is not an array. Pointers' targets live as long as `reach`.
    pub(super) fn value(&mut self, of: &Type, reach: Lifetime, depth: u32) -> String {
        match of {
            Type::Bool if !self.is_constant && self.random.percent(60) => self.condition(depth.saturating_sub(1)),
            Type::Integer(integer) if self.is_constant || self.random.percent(12) => self.constant(*integer).text,
            Type::Integer(_) | Type::Bool | Type::Field(..) => self.integer(depth).text,
            Type::Float => self.float(depth),
            Type::Pointer(pointer) => self.pointer(pointer, if pointer.is_lasting { STATIC } else { reach }, depth),
            Type::Record(_) | Type::Array(..) => self.record(of, depth),
        }
    }

    pub(super) fn initialiser(&mut self, of: &Type, reach: Lifetime, depth: u32) -> String {
        match of {
            Type::Record(_) if !self.is_constant && self.random.percent(40) => self.record(of, depth),
            Type::Record(_) | Type::Array(..) => self.list(of, depth),
            _ => self.value(of, reach, depth),
        }
    }

    /// An initialiser in braces. It may leave integers out, which makes them zero.
    fn list(&mut self, of: &Type, depth: u32) -> String {
        let parts: Vec<(String, &Type)> = match of {
            Type::Array(element, length) => (0..*length).map(|index| (format!("[{index}]"), &**element)).collect(),
            Type::Record(record) => {
                let members = record.members.iter().take(if record.is_union { 1 } else { usize::MAX });
                members.enumerate().map(|(index, member)| (format!(".m{index}"), member)).collect()
            }
            _ => Vec::new(),
        };
        let has_pointers = of.leads_to(&|of| matches!(of, Type::Pointer(_)));
        let most = if self.is_constant { 40 } else { 4 };
        let is_sparse = !has_pointers && (parts.len() > most || self.random.percent(15));
        let kept = if is_sparse { self.random.within(1..=parts.len().min(most) as u32) as usize } else { parts.len() };
        let is_designated = is_sparse && self.random.percent(40);
        let skipped = if is_designated { self.random.within(0..=(parts.len() - kept) as u32) as usize } else { 0 };
        let was_constant = self.is_constant;
        self.is_constant |= self.random.percent(40);
        let items = parts.iter().skip(skipped).take(kept).map(|(designator, part)| {
            let item = self.initialiser(part, STATIC, depth.saturating_sub(1).min(1));
            if is_designated { format!("{designator} = {item}") } else { item }
        });
        let text = format!("{{ {} }}", items.collect::<Vec<String>>().join(", "));
        self.is_constant = was_constant;
        text
    }

    fn record(&mut self, of: &Type, depth: u32) -> String {
        self.body.spend(of.bytes());
        match self.random.below(8) {
            0 if depth > 0 => {
                format!("({} ? {} : {})", self.condition(0), self.record(of, depth - 1), self.record(of, depth - 1))
            }
            1..3 if let Some(call) = self.pure_call_for(&|result| result == of, STATIC, depth) => call.0,
            0..7 if let Some(place) = self.readable(depth, &|found| found == of) => place.text,
            _ => format!("({of}){}", self.list(of, depth)),
        }
    }

    fn pointer(&mut self, pointer: &Pointer, reach: Lifetime, depth: u32) -> String {
        let of = Type::Pointer(pointer.clone().into());
        let found = match self.random.below(10) {
            _ if self.is_constant => None,
            0 | 1 if depth > 0 => {
                let (condition, [yes, no]) = (self.condition(0), [(); 2].map(|()| self.pointer(pointer, reach, 0)));
                Some(format!("({condition} ? ({of}){yes} : ({of}){no})"))
            }
            2 => self.pure_call_for(&|result| *result == of, reach, depth).map(|call| call.0),
            3..7 => self.copy_of_pointer(pointer, reach, depth),
            _ => None,
        };
        let text = found.or_else(|| self.address(pointer, reach, depth)).unwrap_or_else(|| self.new_target(pointer));
        if self.is_constant || !self.has_by_chance(Feature::Disguises, 30) {
            return text;
        }
        let disguise = self.random.pick(&["const void *", "const u8 *", "__UINTPTR_TYPE__"]);
        format!("(({of})(const void *)({disguise})(const void *){text})")
    }

    fn copy_of_pointer(&mut self, pointer: &Pointer, reach: Lifetime, depth: u32) -> Option<String> {
        let spare = |of: &Type| match of {
            Type::Pointer(found) if found.target == pointer.target && pointer.admits(!found.is_const, found.space) => {
                found.extent.checked_sub(pointer.extent)
            }
            _ => None,
        };
        let place = self.place(depth, &|of| spare(of).is_some(), &|place| place.reach <= reach)?;
        Some(match spare(&place.of)? {
            0 => place.text,
            spare => format!("({} + ({}))", place.text, self.index(spare + 1, depth)),
        })
    }

    fn address(&mut self, pointer: &Pointer, reach: Lifetime, depth: u32) -> Option<String> {
        let spare = |of: &Type| match of {
            Type::Array(element, length) if **element == pointer.target => length.checked_sub(pointer.extent),
            _ => None,
        };
        let is_wanted = |of: &Type| spare(of).is_some() || (pointer.extent == 1 && *of == pointer.target);
        let is_fit = |place: &Place| {
            place.is_addressable
                && !place.is_volatile
                && place.lifetime <= reach
                && pointer.admits(place.is_writable, place.space)
        };
        let place = self.place(depth, &is_wanted, &is_fit)?;
        Some(match spare(&place.of) {
            None => format!("(&{})", place.text),
            Some(0) => place.text,
            Some(spare) => format!("(&{}[{}])", place.text, self.index(spare + 1, depth)),
        })
    }

    /// Declares something for the pointer to point to.
    fn new_target(&mut self, pointer: &Pointer) -> String {
        let of = Type::array(pointer.target.clone(), pointer.extent + self.random.below(3));
        let is_const = pointer.is_const && (pointer.space == "__code" || self.random.percent(30));
        let space = match pointer.space {
            "" => self.space(is_const, of.bytes()),
            space => space,
        };
        self.declare_global(of, is_const, space).text
    }

    /// Whether two pointers are equal. Neither is ever just past an object.
    pub(super) fn pointer_test(&mut self, depth: u32) -> Option<String> {
        let place = self.readable(depth, &|of| matches!(of, Type::Pointer(_)))?;
        let (operator, other) = (self.random.pick(&["==", "!="]), self.value(&place.of, Lifetime::MAX, 0));
        Some(format!("({} {operator} ({}){other})", place.text, place.of))
    }
}
