//! Calls to the C library and to builtins, and storage whose size is known only at run time.

use super::Generator;
use super::expressions::Number;
use super::places::{Place, STATIC};
use super::profile::Feature;
use super::types::{Integer, Pointer, Type};

const TEXTS: [&str; 5] = ["\"takt\"", "\"tact and time\"", "\"\\x80\\xff\\x01\\x7f\"", "\"0123456789\"", "\"aaab\""];
const ORDER: &str = "static int order(const void *a, const void *b) { return *(const u8 *)a - *(const u8 *)b; }";

fn is_bytes(of: &Type) -> bool {
    of.as_integer_array().is_some()
}

impl Generator {
    pub(super) fn builtin(&mut self, depth: u32) -> Option<Number> {
        let (of, suffix) =
            self.random.pick(&[(Integer::WORD, ""), (Integer::WORD, ""), (Integer::LONG.unsigned(), "l")]);
        let number = self.integer(depth).cast(of);
        self.body.spend(20);
        match self.random.pick(&["popcount", "parity", "ffs", "clz", "ctz", "bswap", "expect", "abs"]) {
            "bswap" => Number::new(of, format!("__builtin_bswap{}({number})", of.bits)),
            "expect" => Number::new(Integer::LONG, format!("__builtin_expect({number}, 1)")),
            "abs" => Number::new(Integer::INT, format!("__builtin_abs((i16){number} | 1)")),
            name @ ("clz" | "ctz") => Number::new(Integer::INT, format!("__builtin_{name}{suffix}({number} | 64)")),
            name => Number::new(Integer::INT, format!("__builtin_{name}{suffix}({number})")),
        }
    }

    pub(super) fn checked_arithmetic(&mut self) -> Option<()> {
        let result = self.declare_with(Type::Integer(self.integer_type().at_most(32)), "0");
        let operation = self.random.pick(&["add", "sub", "mul"]);
        self.body.locals.pop();
        if !result.is_volatile {
            let [left, right] = [(); 2].map(|()| self.integer(1)).map(|number| number.cast(number.of.at_most(32)));
            self.mix(&format!("__builtin_{operation}_overflow({left}, {right}, &{})", result.text), 1);
        }
        self.body.locals.push(result);
        Some(())
    }

    pub(super) fn string_query(&mut self, depth: u32) -> Option<Number> {
        self.headers.insert("string.h");
        self.body.spend(20);
        let (text, other, index) = (self.random.pick(&TEXTS), self.random.pick(&TEXTS), self.index(5, depth));
        match self.random.below(5) {
            0 => Number::new(Integer::BYTE, format!("(u8){text}[{index}]")),
            1 => Number::new(Integer::WORD, format!("strlen(&{text}[{index}])")),
            2 => Number::new(Integer::INT, format!("(strcmp(&{text}[{index}], {other}) > 0)")),
            3 => Number::new(Integer::INT, format!("(strchr({text}, 'a' + ({index})) != 0)")),
            _ => {
                let (first, second) = (self.readable(0, &is_bytes)?, self.readable(0, &is_bytes)?);
                let length = self.index(first.of.bytes().min(second.of.bytes()).min(16) + 1, depth);
                Number::new(Integer::INT, format!("(memcmp({}, {}, {length}) < 0)", first.text, second.text))
            }
        }
    }

    pub(super) fn block_operation(&mut self) -> Option<()> {
        let target = self.writable(&is_bytes)?;
        let source = self.readable(0, &is_bytes)?;
        let room = target.of.bytes().min(source.of.bytes());
        if !self.body.has_time_for(room) {
            return None;
        }
        self.headers.insert("string.h");
        self.body.spend(room);
        let offsets = [(); 2].map(|()| self.random.pick(&[0, 0, self.random.below(room)]));
        let room = room - offsets[0].max(offsets[1]);
        let length = if self.random.percent(40) { room.to_string() } else { self.index(room + 1, 1) };
        let to = format!("(u8 *){} + {}", target.text, offsets[0]);
        let from = format!("(const u8 *){} + {}", source.text, offsets[1]);
        let root = |place: &Place| place.text.split(['[', '.']).next().map(str::to_owned);
        let is_apart = !target.is_indirect && !source.is_indirect && root(&target) != root(&source);
        match self.random.below(3) {
            0 => emit!(self, "memset({to}, {}, {length});", self.value(&Type::Integer(Integer::BYTE), STATIC, 1)),
            _ if is_apart => emit!(self, "memcpy({to}, {from}, {length});"),
            _ => emit!(self, "memmove({to}, {from}, {length});"),
        }
        Some(())
    }

    /// Copies a record or a pointer as bytes.
    pub(super) fn copy_bytes(&mut self) -> Option<()> {
        let is_wanted =
            |of: &Type| matches!(of, Type::Record(_)) || matches!(of, Type::Pointer(pointer) if pointer.is_lasting);
        let target = self.writable(&is_wanted).filter(|place| place.is_addressable)?;
        let source = self.place(0, &|of| *of == target.of, &|place| place.is_addressable)?;
        self.headers.insert("string.h");
        self.body.spend(target.of.bytes());
        emit!(self, "memmove(&{}, &{}, sizeof({}));", target.text, source.text, target.of);
        Some(())
    }

    /// A block with a variable-length array, or with memory from `alloca`.
    pub(super) fn dynamic_array(&mut self) -> Option<()> {
        let (of, least) = (self.integer_type(), self.random.within(1..=4));
        let (name, length) = (self.name("d"), self.name("n"));
        self.line("{");
        emit!(self, "u8 {length} = {} + {least};", self.below(4, 1));
        if self.body.weight == 1 && self.random.percent(30) {
            emit!(self, "{of} *{name} = __builtin_alloca({length} * sizeof *{name});");
        } else {
            emit!(self, "{of} {name}[{length}];");
            self.mix(&format!("sizeof {name}"), 2);
        }
        self.use_storage(&name, of, least, &length);
        self.line("}");
        Some(())
    }

    /// Fills the `length` elements that `name` points to, and writes statements that may use the first `least`.
    fn use_storage(&mut self, name: &str, of: Integer, least: u32, length: &str) {
        let index = self.name("k");
        self.body.spend(8 * least);
        self.body.frame_bytes += (least + 3) * of.bits / 8;
        emit!(
            self,
            "for (u8 {index} = 0; {index} < {length}; {index}++) {name}[{index}] = {} + {index};",
            self.integer(1)
        );
        let pointer =
            Pointer { target: Type::Integer(of), extent: least, is_const: false, space: "", is_lasting: false };
        let storage = Place::variable(name, Type::Pointer(pointer.into()), self.body.depth + 1).protected();
        self.block_with(vec![storage], Self::some_statements);
        self.mix(&format!("{name}[{length} - 1]"), of.bits / 8);
    }

    pub(super) fn library_call(&mut self) -> Option<()> {
        if self.body.is_pure || self.body.is_recursive || !self.body.has_time_for(300) {
            return None;
        }
        self.headers.insert("stdlib.h");
        self.body.spend(300);
        let name = self.name("b");
        self.line("{");
        match self.random.below(3) {
            0 if !self.has(Feature::LongJumps) => {
                let of = self.integer_type();
                emit!(self, "{of} *{name} = malloc(3 * sizeof *{name});");
                emit!(self, "if ({name}) {{");
                // Nothing may skip the `free`, or the result would depend on the size of the heap.
                let (exits, may_return) =
                    (std::mem::take(&mut self.body.exits), std::mem::take(&mut self.body.may_return));
                self.use_storage(&name, of, 3, "3");
                (self.body.exits, self.body.may_return) = (exits, may_return);
                self.line("}");
                emit!(self, "free({name});");
            }
            1 => {
                self.helpers.insert(ORDER);
                emit!(
                    self,
                    "u8 {name}[] = {{ {}, 7, {}, 200, {} }};",
                    self.integer(1),
                    self.integer(1),
                    self.integer(0)
                );
                emit!(self, "qsort({name}, sizeof {name}, 1, order);");
                emit!(self, "mix({name}[1] << 8 | {name}[3]);");
            }
            _ => {
                self.headers.insert("stdio.h");
                let (format, of) =
                    self.random.pick(&[("%d", Integer::INT), ("%04x", Integer::WORD), ("%ld", Integer::LONG)]);
                emit!(self, "char {name}[12];");
                emit!(self, "mix(snprintf({name}, sizeof {name}, \"{format}\", {}));", self.integer(1).cast(of));
                emit!(self, "mix({name}[0] + {name}[1]);");
            }
        }
        self.line("}");
        Some(())
    }
}
