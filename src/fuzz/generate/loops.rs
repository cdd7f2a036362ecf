//! Loops of many shapes. Each advances in its header, so `continue` cannot keep it from ending.

use super::Generator;
use super::places::Place;
use super::types::{Integer, Pointer, Type};

/// How often a statement may run for one call of its function.
const MAX_WEIGHT: u32 = 48;

/// The text around a loop's body.
struct Shape {
    opening: String,
    closing: String,
    /// The counter is from 0 to below this, in the body.
    bound: Option<u32>,
}

impl Shape {
    fn new(header: String, bound: Option<u32>) -> Self {
        Self { opening: header + " {", closing: "}".into(), bound }
    }

    fn tested_last(condition: String, bound: Option<u32>) -> Self {
        Self { opening: "do {".into(), closing: format!("}} while ({condition});"), bound }
    }
}

impl Generator {
    /// How often a new loop may run, if there is time for one.
    pub(super) fn trips(&self) -> Option<u32> {
        Some(self.random.pick(&[1, 2, 2, 3, 3, 4, 4, 5, 7, 8, 8, 9, 12, 16, 20])).filter(|&trips| self.has_time(trips))
    }

    pub(super) fn has_time(&self, trips: u32) -> bool {
        self.body.weight * trips <= MAX_WEIGHT && self.body.has_time_for(trips * 8)
    }

    /// Writes something that runs so many times.
    pub(super) fn repeated(&mut self, trips: u32, contents: impl FnOnce(&mut Self)) {
        let outer = self.body.weight;
        self.body.weight *= trips.max(1);
        contents(self);
        self.body.weight = outer;
    }

    fn write_loop(&mut self, shape: Shape, trips: u32, counter: Place, contents: impl FnOnce(&mut Self)) {
        self.line(&shape.opening);
        let counter = Place { bound: shape.bound, ..counter.protected() };
        self.repeated(trips, |this| {
            this.with_exits(&["break", "continue"], |this| this.block_with(vec![counter], contents))
        });
        self.line(&shape.closing);
    }

    pub(super) fn counted_loop(&mut self) -> Option<()> {
        let (name, of) = (self.name("k"), self.random.pick(&[Integer::BYTE, Integer::INT, self.integer_type()]));
        let is_long = self.body.weight == 1 && self.random.percent(3);
        let trips = if is_long { self.random.pick(&[127, 128, 255, 256, 257, 300]) } else { self.trips()? };
        let of = if i128::from(trips) > of.greatest() + 1 { Integer { bits: 16, ..of } } else { of };
        emit!(self, "{of} {name};");
        let shape = match self.random.below(10) {
            _ if i128::from(trips) > of.greatest() => self.stepping_shape(&name, of, trips),
            0..6 => self.indexing_shape(&name, of, trips),
            6 if (8..=20).contains(&trips) => self.shifting_shape(&name, of),
            _ => self.stepping_shape(&name, of, trips),
        };
        let counter = Place::variable(&name, Type::Integer(of), self.body.depth);
        self.write_loop(shape, trips, counter.clone(), if is_long { Self::short_body } else { Self::some_statements });
        if self.random.percent(25) {
            self.body.locals.push(counter);
        }
        Some(())
    }

    fn short_body(&mut self) {
        let statements_left = std::mem::take(&mut self.body.statements_left);
        self.statement();
        self.body.statements_left = statements_left;
    }

    /// The counter runs over the indices of an array of `trips` elements, or some of them.
    fn indexing_shape(&mut self, i: &str, of: Integer, trips: u32) -> Shape {
        let mut limit = trips.to_string();
        let is_variable = trips > 1 && self.random.percent(40);
        if is_variable {
            limit = self.name("n");
            let of = if trips < 128 { self.random.pick(&[of, of, self.integer_type()]) } else { of };
            emit!(self, "{of} {limit} = {};", self.below(trips + 1, 1));
        }
        let bound = Some(trips);
        match self.random.below(10) {
            0 => Shape::new(format!("for ({i} = 0; {i} != {limit}; ++{i})"), bound),
            1 => Shape::new(format!("for ({i} = 1; {i} <= {limit} && {i} < {trips}; {i}++)"), bound),
            2 => Shape::new(format!("for ({i} = {limit}; {i}--;)"), bound),
            3 => Shape::new(format!("for ({i} = {limit}; {i} > 0; {i}--)"), Some(trips + 1)),
            4 if of.signed => Shape::new(format!("for ({i} = ({of}){limit} - 1; {i} >= 0; {i}--)"), bound),
            5 => {
                emit!(self, "{i} = 0;");
                Shape::tested_last(format!("++{i} < {limit}"), bound)
            }
            6 if !is_variable => {
                emit!(self, "{i} = {limit};");
                Shape::tested_last(format!("--{i}"), Some(trips + 1))
            }
            7 if trips < 100 => {
                let (start, step) = (self.index(trips, 1), self.random.within(1..=3));
                Shape::new(format!("for ({i} = {start}; {i} < {limit}; {i} += {step})"), bound)
            }
            _ => Shape::new(format!("for ({i} = 0; {i} < {limit}; {i}++)"), bound),
        }
    }

    /// The counter starts anywhere, and may wrap around or end at the edge of its type.
    fn stepping_shape(&mut self, i: &str, of: Integer, trips: u32) -> Shape {
        let count = i128::from(trips);
        let stride = self.random.pick(&[1, 1, 1, 2, 3, 4, 10, 255, 256, 257]).min(of.greatest() / count).max(1);
        let (step, sign) = if self.random.percent(65) { (stride, '+') } else { (-stride, '-') };
        let advance = format!("{i} {sign}= {}", of.literal(stride));
        let edge = self.edge_value(of);
        let start = of.wrap(self.random.pick(&[edge, edge - step * count, edge - step * (count / 2)]));
        let (end, last) = (start + step * count, start + step * (count - 1));
        let [start_text, end_text, last_text] = [start, end, last].map(|number| of.literal(number));
        let order = if step > 0 { '<' } else { '>' };
        let condition = match self.random.below(4) {
            0 if of.wrap(end) == end => format!("{i} {order} {end_text}"),
            1 if of.wrap(end) == end => format!("{i} {order}= {last_text}"),
            2 if of.wrap(end) != start => format!("{i} != {end_text}"),
            _ => {
                emit!(self, "{i} = {start_text};");
                return Shape::tested_last(format!("({advance}) != {end_text}"), None);
            }
        };
        Shape::new(format!("for ({i} = {start_text}; {condition}; {advance})"), None)
    }

    /// The counter's bits run out, within eight trips.
    fn shifting_shape(&mut self, i: &str, of: Integer) -> Shape {
        let (stride, start) = (of.bits / 8, self.integer(1));
        let header = match self.random.below(4) {
            0 => format!("for ({i} = {}; {i}; {i} <<= {stride})", self.random.pick(&["1", &start.text])),
            1 => format!("for ({i} = {start}; {i} > 0; {i} >>= {stride})"),
            2 if of.bits <= 16 => format!("for ({i} = {start}; {i}; {i} /= 10)"),
            _ => format!("for ({i} = {start} & 127; {i}; {i} &= {i} - 1)"),
        };
        Shape::new(header, None)
    }

    /// A loop that reads or writes the elements of an array in turn.
    pub(super) fn array_loop(&mut self) -> Option<()> {
        let elements = |of: &Type| match of {
            Type::Pointer(pointer) if pointer.extent > 1 => Some((pointer.target.as_integer()?, pointer.extent)),
            _ => of.as_integer_array(),
        };
        let is_store = self.random.percent(50);
        let is_wanted = |of: &Type| elements(of).is_some() && !(is_store && matches!(of, Type::Pointer(_)));
        let array = if is_store { self.writable(&is_wanted) } else { self.readable(0, &is_wanted) }?;
        let (element, length) = elements(&array.of)?;
        if !self.has_time(length.min(MAX_WEIGHT)) {
            return None;
        }
        let (name, wide) = (self.name("k"), self.random.pick(&[Integer::INT, Integer::WORD]));
        let of = if length < 128 { self.random.pick(&[Integer::BYTE, wide, self.integer_type()]) } else { wide };
        let total = (!is_store).then(|| self.declare_local(Type::Integer(self.integer_type())));
        emit!(self, "{of} {name};");
        let shape = self.indexing_shape(&name, of, length);
        let index = if shape.bound == Some(length) { name.clone() } else { format!("{name} - 1") };
        let item = format!("{}[{index}]", array.text);
        let counter = Place::variable(&name, Type::Integer(of), self.body.depth);
        self.write_loop(shape, length, counter, |this| {
            this.may_read_volatile = false;
            let operator = this.random.pick(&["+", "^", "-", "|"]);
            match total {
                Some(total) => emit!(this, "{} {operator}= {item}{};", total.text, this.random.maybe(20, " * 3")),
                None if this.random.percent(25) => emit!(this, "{item} = {};", this.constant(element)),
                None => emit!(this, "{item} {}= +{};", this.random.maybe(50, operator), this.integer(1)),
            }
            if length <= MAX_WEIGHT && this.random.percent(40) {
                this.statement();
            }
        });
        Some(())
    }

    pub(super) fn pointer_loop(&mut self) -> Option<()> {
        let Type::Pointer(model) = self.pointer_type(false) else { return None };
        let length = self.trips().filter(|trips| trips * model.target.bytes() <= 64)?;
        let space = if matches!(model.space, "__data" | "__idata") && length > model.extent { "" } else { model.space };
        let [whole, of] = [length, 1].map(|extent| Type::Pointer(Pointer { extent, space, ..(*model).clone() }.into()));
        let (start, p, n) = (self.name("start"), self.name("p"), self.name("n"));
        emit!(self, "{} = {};", whole.declare(&start), self.value(&whole, self.body.depth, 1));
        emit!(self, "{} = {start};", of.declare(&p));
        let count = if self.random.percent(50) { length.to_string() } else { self.below(length + 1, 1) };
        emit!(self, "{} {n} = {count};", self.integer_type());
        let shape = match self.random.below(5) {
            0 => Shape::new(format!("for (; {p} < {start} + {n}; {p}++)"), None),
            1 => Shape::new(format!("for (; {p} != {start} + {n}; ++{p})"), None),
            2 => Shape::new(format!("for ({p} += {n}; {p} > {start} && ({p}--, 1);)"), None),
            3 => Shape::tested_last(format!("++{p} - {start} < {n}"), None),
            _ => Shape::new(format!("for (; {n}--; {p}++)"), None),
        };
        let pointer = Place::variable(&p, of, self.body.depth);
        self.write_loop(shape, length, pointer.clone(), |this| {
            match model.target.is_integer() && !model.is_const && !this.body.is_pure && this.random.percent(50) {
                true => emit!(this, "*{p} {}= +{};", this.random.pick(&["", "+", "^"]), this.integer(1)),
                false => this.observe(&pointer),
            }
            (0..this.random.below(3)).for_each(|_| this.statement());
        });
        if self.random.percent(40) {
            self.mix(&format!("(i16)({p} - {start})"), 2);
        }
        Some(())
    }
}
