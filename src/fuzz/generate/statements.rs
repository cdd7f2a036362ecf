//! Blocks, assignments and the checksum.

use super::expressions::{COMPARISONS, Number};
use super::places::{Place, STATIC};
use super::profile::Feature::{self, Basics};
use super::types::{Integer, Type};
use super::{Choice, Generator};

/// Every value that is mixed in shows in the trace at once.
pub const CHECKSUM: &str = "\
static u16 sum;
volatile u16 checksum;
__attribute__((noinline)) static void mix(u16 x) { checksum = sum = (sum << 5 | sum >> 11) + x; }";

const MIX_32: &str = "__attribute__((noinline)) static void mix32(u32 x) { mix(x); mix(x >> 16); }";
const MIX_64: &str = "__attribute__((noinline)) static void mix64(u64 x) { mix32(x); mix32(x >> 32); }";
const MIX_FLOAT: &str =
    "static void mix_float(float x) { union { float f; u32 n; } u = { x }; mix32(x == x ? u.n : 1); }";

/// Keeps the stack within the smallest chip's RAM.
const MAX_FRAME_BYTES: u32 = 300;
const MAX_NESTING: u32 = 7;

type Make = fn(&mut Generator) -> Option<()>;

const SIMPLE: [Choice<Make>; 19] = [
    (30, Basics, |this| this.assignment().map(|(text, _)| emit!(this, "{text};"))),
    (14, Basics, Generator::declaration),
    (10, Basics, Generator::call_statement),
    (4, Basics, Generator::observation),
    (3, Basics, Generator::kept_effect),
    (8, Feature::Pointers, Generator::copy),
    (6, Feature::Records, Generator::copy),
    (8, Feature::Floats, Generator::copy),
    (8, Feature::Disguises, Generator::copy_bytes),
    (12, Feature::Ports, Generator::port_access),
    (2, Feature::Idioms, Generator::swap),
    (6, Feature::Idioms, Generator::diamond),
    (3, Feature::Idioms, Generator::small_update),
    (2, Feature::Idioms, Generator::bit_loop),
    (3, Feature::Switches, Generator::look_up),
    (3, Feature::Arrays, Generator::copy_loop),
    (8, Feature::Strings, Generator::block_operation),
    (3, Feature::Builtins, Generator::checked_arithmetic),
    (3, Feature::FunctionPointers, Generator::retarget),
];

const COMPOUND: [Choice<Make>; 14] = [
    (20, Basics, Generator::if_statement),
    (6, Basics, Generator::early_exit),
    (3, Basics, Generator::flag),
    (25, Feature::Loops, Generator::counted_loop),
    (10, Feature::Arrays, Generator::array_loop),
    (6, Feature::Pointers, Generator::pointer_loop),
    (3, Feature::Pointers, Generator::null_test),
    (2, Feature::Pointers, Generator::linked_list),
    (14, Feature::Switches, Generator::switch),
    (3, Feature::Switches, Generator::state_machine),
    (14, Feature::Gotos, Generator::jumps),
    (3, Feature::Extensions, Generator::computed_goto),
    (14, Feature::DynamicFrames, Generator::dynamic_array),
    (20, Feature::Library, Generator::library_call),
];

impl Generator {
    /// Braces at the ends of a line set the indentation.
    pub(super) fn line(&mut self, text: &str) {
        let body = &mut self.body;
        body.indentation -= usize::from(text.starts_with('}'));
        body.text += &format!("{}{text}\n", "    ".repeat(body.indentation));
        body.indentation += usize::from(text.ends_with('{'));
        self.may_read_volatile = !body.is_pure;
    }

    pub(super) fn statement(&mut self) {
        self.body.statements_left = self.body.statements_left.saturating_sub(1);
        let may_nest = self.body.statements_left > 0 && self.body.depth < MAX_NESTING;
        for _ in 0..4 {
            let make = if may_nest && self.random.percent(40) { self.choose(&COMPOUND) } else { self.choose(&SIMPLE) };
            if make(self).is_some() {
                return;
            }
        }
    }

    /// The inside of a pair of braces.
    pub(super) fn block(&mut self) {
        self.block_with(Vec::new(), Self::some_statements);
    }

    pub(super) fn some_statements(&mut self) {
        self.statement();
        let most = self.random.pick(&[0, 1, 1, 2, 3, self.body.statements_left / 2]);
        (0..most.min(self.body.statements_left)).for_each(|_| self.statement());
    }

    /// A scope that starts with `visible` in it, and ends by using what it has declared.
    pub(super) fn block_with(&mut self, visible: Vec<Place>, contents: impl FnOnce(&mut Self)) {
        let outer = self.body.locals.len();
        self.body.locals.extend(visible);
        let own = self.body.locals.len();
        self.body.depth += 1;
        contents(self);
        self.use_locals(own);
        self.body.depth -= 1;
        self.body.locals.truncate(outer);
    }

    /// Makes most locals matter, from the one with this index on.
    pub(super) fn use_locals(&mut self, first: usize) {
        let used: Vec<Place> = self.body.locals[first..].iter().filter(|_| self.random.percent(85)).cloned().collect();
        used.iter().for_each(|local| self.observe(local));
    }

    /// Folds an object into the checksum, or in a pure function into its result.
    pub(super) fn observe(&mut self, place: &Place) {
        let text = &place.text;
        self.body.spend(4);
        match &place.of {
            Type::Array(element, length) if *length > 16 || self.body.weight > 1 || self.random.percent(30) => {
                let index = self.index(*length, 1);
                self.observe(&place.part(format!("{text}[{index}]"), element));
            }
            Type::Array(element, length) => {
                let index = self.name("k");
                emit!(self, "for (u8 {index} = 0; {index} < {length}; {index}++) {{");
                self.repeated(*length, |this| this.observe(&place.part(format!("{text}[{index}]"), element)));
                self.line("}");
            }
            Type::Record(record) => {
                let members = record.members.iter().take(if record.is_union { 1 } else { usize::MAX });
                members.enumerate().for_each(|(index, member)| self.observe(&place.member(index, member)));
            }
            Type::Pointer(pointer) if pointer.target.is_integer() => {
                self.observe(&place.part(format!("(*{text})"), &pointer.target));
            }
            Type::Pointer(_) => {}
            Type::Float if self.body.is_pure => emit!(self, "own += {text} < 1.0f;"),
            Type::Float => {
                self.helpers.extend([MIX_32, MIX_FLOAT]);
                emit!(self, "mix_float({text});");
            }
            Type::Integer(_) | Type::Bool | Type::Field(..) => self.mix(text, place.of.bytes()),
        }
    }

    pub(super) fn mix(&mut self, text: &str, bytes: u32) {
        let function = match bytes {
            _ if self.body.is_pure => return emit!(self, "own {}= {text};", self.random.pick(&["+", "^", "-"])),
            8 => "mix64",
            4 => "mix32",
            _ => "mix",
        };
        self.helpers.extend(&[MIX_32, MIX_64][..bytes as usize / 4]);
        emit!(self, "{function}({text});");
    }

    fn observation(&mut self) -> Option<()> {
        let number = self.integer(self.profile.depth);
        self.mix(&number.text, number.of.bits / 8);
        Some(())
    }

    fn declaration(&mut self) -> Option<()> {
        let of = self.object_type(self.random.percent(15));
        let room = if self.body.is_recursive { MAX_FRAME_BYTES / 4 } else { MAX_FRAME_BYTES };
        (self.body.frame_bytes + of.bytes() <= room).then(|| drop(self.declare_local(of)))
    }

    /// An expression that changes one integer, and the type of its value.
    fn assignment(&mut self) -> Option<(String, Integer)> {
        let place = self.writable(&Type::is_integer)?;
        let (target, of, depth) = (&place.text, place.of.as_integer()?, self.profile.depth);
        self.body.spend(of.bits / 8);
        let text = match self.random.below(10) {
            0 if place.of != Type::Bool => match (self.random.pick(&["++", "--"]), self.random.percent(50)) {
                (step, true) => format!("{target}{step}"),
                (step, false) => format!("{step}{target}"),
            },
            0..6 => {
                let operator = self.random.pick(&self.profile.operators);
                format!("{target} {operator}= {}", self.right_operand(operator, of, depth - 1))
            }
            // Without the `+` it could be an object that overlaps the target in part, which may not be assigned to it.
            _ => format!("{target} = +{}", self.value(&place.of, STATIC, depth)),
        };
        Some((text, of))
    }

    /// An assignment or a call, as an operand. Nothing else in the expression may be unsequenced with it.
    pub(super) fn effect(&mut self) -> Option<Number> {
        let call = self.random.percent(30).then(|| self.any_call(&Type::is_integer)).flatten();
        let call = call.and_then(|(text, of)| Some((text, of?.as_integer()?)));
        let (text, of) = call.or_else(|| self.assignment())?;
        Number::new(of, format!("({text})"))
    }

    /// A condition that may have side effects, in a fixed order.
    pub(super) fn test(&mut self) -> String {
        let condition = self.condition(self.profile.depth - 1);
        let Some(effect) = self.random.percent(12).then(|| self.effect()).flatten() else { return condition };
        let effect = format!("{effect} {} {}", self.random.pick(&COMPARISONS), self.constant(effect.of));
        match (self.random.pick(&["&&", "||", ","]), self.random.percent(50)) {
            (operator, true) => format!("({condition} {operator} {effect})"),
            (operator, false) => format!("({effect} {operator} {condition})"),
        }
    }

    fn kept_effect(&mut self) -> Option<()> {
        let effect = self.effect()?;
        self.declare_with(Type::Integer(self.integer_type()), &effect.text);
        Some(())
    }

    /// Assigns to something that is not an integer.
    fn copy(&mut self) -> Option<()> {
        let is_record = self.random.percent(60);
        let place = self.writable(&|of| match of {
            Type::Record(_) => is_record,
            Type::Pointer(_) | Type::Float => true,
            _ => false,
        })?;
        emit!(self, "{} = {};", place.text, self.value(&place.of, place.reach, self.profile.depth));
        Some(())
    }

    fn swap(&mut self) -> Option<()> {
        let is_simple = |place: &Place| place.is_writable && !place.text.contains('[') && !place.is_volatile;
        let first = self.writable(&|of| matches!(of, Type::Integer(_))).filter(is_simple)?;
        let second = self.writable(&|of| *of == first.of).filter(is_simple)?;
        let (of, name, first, second) = (first.of, self.name("t"), first.text, second.text);
        emit!(self, "{{ {of} {name} = {first}; {first} = +{second}; {second} = {name}; }}");
        Some(())
    }

    /// The forms that have instructions of their own on hardware registers.
    fn port_access(&mut self) -> Option<()> {
        if self.body.is_pure {
            return None;
        }
        let (port, bit) = (self.random.pick(&["port0", "port0", "port1", "port2"]), self.random.below(8));
        self.may_read_volatile = false;
        match self.random.below(8) {
            0 => emit!(self, "{port} |= 1 << {bit};"),
            1 => emit!(self, "{port} &= ~(1 << {bit});"),
            2 => emit!(self, "{port} {}= {};", self.random.pick(&["|", "&", "^", "+", ""]), self.integer(1)),
            3 => emit!(self, "{port}{};", self.random.pick(&["++", "--", " ^= 1"])),
            4 => emit!(self, "pin = {};", self.condition(0)),
            5 => emit!(self, "pin = {};", self.random.pick(&["0", "1", "!pin"])),
            _ => {
                let tested = self.random.pick(&[format!("({port} & 1 << {bit})"), "pin".into()]);
                emit!(self, "if ({}{tested}) {{", self.random.maybe(50, "!"));
                self.block();
                self.line("}");
            }
        }
        Some(())
    }
}
