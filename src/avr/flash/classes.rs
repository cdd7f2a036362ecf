//! Finds the objects and values that must be in one space, because pointers to them meet.
//!
//! Pointers meet in parameters, results, comparisons and memory. In memory, all that is stored in one field of a shape
//! meets all that is loaded from it; a field that is ever accessed in other pieces holds only numbers.

use cranelift_entity::{EntityRef, SecondaryMap};
use petgraph::unionfind::UnionFind;
use rustc_hash::{FxHashMap, FxHashSet};
use takt_semantics::data::{FunctionId, GlobalId, Initial, Space, Symbol};
use takt_semantics::operators::{Binary, signed};
use takt_semantics::rtl::{Base, Condition, Expression, Function, Memory, Operand, Operation, Program, Terminator};

use super::can_move;
use super::shapes::{Point, Shapes, gcd};
use crate::analysis::{CallGraph, Definitions};

/// As a class, whatever must stay in RAM. As a shape, all numbers, and all that a pointer made from one may reach.
const NUMBER: usize = 0;
/// Bounds the search for the factors of a distance.
const DEEPEST_PRODUCT: u32 = 6;

/// What an access puts in memory or takes from it.
#[derive(Clone, Copy)]
enum Content {
    /// Two bytes.
    Pointer(Point),
    Null,
    /// So many bytes that are no pointer of interest.
    Bytes(u32),
}

#[derive(Clone, Copy, Default)]
struct Nodes {
    results: usize,
    values: usize,
    slots: usize,
}

pub struct Classes {
    sets: UnionFind<usize>,
    shapes: Shapes,
    firsts: SecondaryMap<FunctionId, Nodes>,
    accesses: Vec<(Point, Content)>,
    /// The nodes that may be null, and those that take part in arithmetic. Where one class has both, a distance may
    /// be a whole address.
    nullable: Vec<usize>,
    measured: Vec<usize>,
}

impl Classes {
    pub fn of(program: &Program) -> Self {
        let mut firsts = SecondaryMap::new();
        let mut count = 1 + program.globals.bound();
        for (id, function) in program.functions.iter() {
            let values = count + function.results.len();
            firsts[id] = Nodes { results: count, values, slots: values + function.widths.len() };
            count = firsts[id].slots + function.slots.bound();
        }
        let (sets, shapes, (accesses, nullable, measured)) =
            (UnionFind::new(count), Shapes::new(count), Default::default());
        let mut classes = Self { sets, shapes, firsts, accesses, nullable, measured };
        classes.shapes.walk(Point::at(NUMBER), 1);
        classes.accesses.push((Point::at(NUMBER), Content::Bytes(1)));
        classes.objects(program);
        let calls = CallGraph::of(program);
        for (id, function) in program.functions.iter() {
            classes.function(program, id, function);
            let Nodes { results, values, slots } = classes.firsts[id];
            (slots..slots + function.slots.bound()).for_each(|slot| _ = classes.sets.union(slot, NUMBER));
            if calls.is_address_taken(id) {
                function.parameters().iter().for_each(|&parameter| classes.expose(id, parameter.into()));
                (results..values).for_each(|result| classes.meet(Point::at(result), Point::at(NUMBER)));
            }
        }
        while classes.shapes.has_changed {
            classes.shapes.has_changed = false;
            classes.connect_fields(program);
        }
        let nullable: FxHashSet<usize> = classes.nullable.iter().map(|&node| classes.sets.find(node)).collect();
        classes.measured.retain(|&node| nullable.contains(&classes.sets.find(node)));
        classes.measured.iter().for_each(|&node| _ = classes.sets.union(node, NUMBER));
        classes
    }

    pub fn count(&self) -> usize {
        self.sets.len()
    }

    /// `None` if it stays where it is.
    pub fn of_object(&self, id: GlobalId) -> Option<usize> {
        self.class(global(id).node)
    }

    pub fn of_pointer(&self, function: FunctionId, pointer: Operand) -> Option<usize> {
        self.class(self.point(function, pointer).node)
    }

    fn class(&self, node: usize) -> Option<usize> {
        Some(self.sets.find(node)).filter(|&class| class != self.sets.find(NUMBER))
    }

    fn objects(&mut self, program: &Program) {
        for (id, object) in program.globals.iter() {
            if !can_move(object) {
                self.sets.union(global(id).node, NUMBER);
            }
            // Hardware or assembly may reach what has a fixed address.
            if object.address.is_some() {
                self.meet(global(id), Point::at(NUMBER));
            }
            let Initial::Bytes { relocations, .. } = &object.initial else { continue };
            for relocation in relocations {
                let content = match relocation.symbol {
                    Symbol::Global(target) if relocation.bytes == 2 => {
                        Content::Pointer(global(target).moved(relocation.addend))
                    }
                    Symbol::Global(target) => {
                        self.meet(global(target), Point::at(NUMBER));
                        Content::Bytes(relocation.bytes.into())
                    }
                    Symbol::Function(_) => Content::Bytes(relocation.bytes.into()),
                };
                self.accesses.push((global(id).moved(relocation.offset.cast_signed()), content));
            }
        }
    }

    /// One round: makes the pointers in each field meet, by the shapes as they are now.
    fn connect_fields(&mut self, program: &Program) {
        let key = |shapes: &Shapes, point: Point| {
            let Point { node, distance } = shapes.field(point);
            (node, distance)
        };
        let mut fields: FxHashMap<(usize, i32), Point> = FxHashMap::default();
        let mut meetings: Vec<(Point, Point)> = Vec::new();
        for &(place, content) in &self.accesses {
            if let Content::Pointer(pointer) = content {
                meetings.push((*fields.entry(key(&self.shapes, place)).or_insert(pointer), pointer));
            }
        }
        let with_pointers: FxHashSet<usize> = fields.keys().map(|&(root, _)| root).collect();
        let field_at = |place: Point| fields.get(&key(&self.shapes, place)).copied();
        // The fields that overlap `size` bytes hold numbers.
        let mut spoil = |place: Point, bytes: &mut dyn Iterator<Item = i32>| {
            meetings.extend(bytes.filter_map(|byte| field_at(place.moved(byte))).map(|held| (held, Point::at(NUMBER))));
        };
        let is_relevant = |place: Point| with_pointers.contains(&self.shapes.field(place).node);
        for &(place, content) in self.accesses.iter().filter(|&&(place, _)| is_relevant(place)) {
            match content {
                Content::Bytes(size) => spoil(place, &mut (-1..size.cast_signed())),
                Content::Pointer(_) | Content::Null => spoil(place, &mut [-1, 1].into_iter()),
            }
            if let Content::Null = content {
                self.nullable.extend(field_at(place).map(|held| held.node));
            }
        }
        for (id, object) in program.globals.iter().filter(|&(id, _)| is_relevant(global(id))) {
            let Initial::Bytes { bytes, relocations } = &object.initial else { continue };
            let addresses: FxHashSet<u32> = relocations.iter().map(|relocation| relocation.offset).collect();
            for (offset, &byte) in (0..).zip(bytes) {
                let place = global(id).moved(offset);
                if byte != 0 {
                    spoil(place, &mut (-1..1));
                } else if !addresses.contains(&offset.cast_unsigned()) {
                    self.nullable.extend(field_at(place).map(|held| held.node));
                }
            }
        }
        meetings.into_iter().for_each(|(left, right)| self.meet(left, right));
    }

    fn point(&self, function: FunctionId, operand: Operand) -> Point {
        match operand {
            Operand::Value(value) => Point::at(self.firsts[function].values + value.index()),
            Operand::Address { base: Base::Global(id), offset, .. } => global(id).moved(offset.into()),
            Operand::Address { base: Base::Slot(id), offset, .. } => {
                Point::at(self.firsts[function].slots + id.index()).moved(offset.into())
            }
            _ => Point::at(NUMBER),
        }
    }

    fn meet(&mut self, left: Point, right: Point) {
        self.sets.union(left.node, right.node);
        self.shapes.equate(left, right);
    }

    /// Null belongs to every space.
    fn join(&mut self, function: FunctionId, operand: Operand, other: Point) {
        match operand {
            Operand::Constant(0, _) => self.nullable.push(other.node),
            Operand::Undefined(_) => {}
            _ => self.meet(self.point(function, operand), other),
        }
        if matches!(operand, Operand::Address { width, .. } if width != 2) {
            self.meet(other, Point::at(NUMBER));
        }
    }

    fn expose(&mut self, function: FunctionId, operand: Operand) {
        self.join(function, operand, Point::at(NUMBER));
    }

    /// The difference of two pointers, and their order, are the same in any one space. A search can find the address
    /// of what it compares with a number.
    fn relate(&mut self, function: FunctionId, left: Operand, right: Operand) {
        self.meet(self.point(function, left), self.point(function, right));
    }

    fn compare(&mut self, function: FunctionId, Condition { left, right, .. }: Condition) {
        if right.as_constant() != Some(0) {
            self.relate(function, left, right);
        }
    }

    fn function(&mut self, program: &Program, id: FunctionId, function: &Function) {
        let definitions = Definitions::of(function);
        function.operations().for_each(|operation| self.operation(program, id, &definitions, operation));
        for terminator in function.blocks.values().map(|block| &block.terminator) {
            for edge in terminator.edges() {
                for (&parameter, &argument) in function.blocks[edge.target].parameters.iter().zip(&edge.arguments) {
                    self.join(id, argument, self.point(id, parameter.into()));
                }
            }
            match terminator {
                Terminator::Branch { condition, .. } => self.compare(id, *condition),
                Terminator::Return(values) => {
                    (self.firsts[id].results..)
                        .zip(values)
                        .for_each(|(result, &value)| self.join(id, value, Point::at(result)));
                }
                _ => terminator.each_operand(|&operand| self.expose(id, operand)),
            }
        }
    }

    /// Where an access goes. Only a plain read of RAM can be turned to flash.
    fn place(&mut self, id: FunctionId, memory: Memory, is_plain_read: bool) -> Point {
        let pointer = self.point(id, memory.pointer);
        if !is_plain_read || memory.space != Space::Data {
            self.sets.union(pointer.node, NUMBER);
        }
        pointer.moved(memory.offset.into())
    }

    fn access(&mut self, id: FunctionId, function: &Function, place: Point, value: Operand) {
        let content = match (value, function.width(value)) {
            (Operand::Constant(0, _), 2) => Content::Null,
            (Operand::Undefined(_), _) => return,
            (_, 2) => Content::Pointer(self.point(id, value)),
            (_, width) => {
                self.expose(id, value);
                Content::Bytes(width.into())
            }
        };
        self.accesses.push((place, content));
    }

    fn operation(&mut self, program: &Program, id: FunctionId, definitions: &Definitions, operation: &Operation) {
        let function = &program.functions[id];
        match *operation {
            Operation::Compute { result, expression: Expression::Offset(pointer, distance) }
                if function.width(pointer) == 2 =>
            {
                let (moved, step) =
                    (self.point(id, result.into()), distance.as_constant().map(|bits| signed(bits, 2) as i32));
                self.meet(moved, self.point(id, pointer).moved(step.unwrap_or(0)));
                if step.is_none() {
                    self.shapes.walk(moved, factor(definitions, distance, DEEPEST_PRODUCT));
                    self.measured.push(moved.node);
                }
                return self.expose(id, distance);
            }
            Operation::Compute { result, expression: Expression::Select(condition, then, otherwise) } => {
                [then, otherwise].into_iter().for_each(|choice| self.join(id, choice, self.point(id, result.into())));
                return self.compare(id, condition);
            }
            Operation::Call { ref results, callee, ref arguments } if let Some(callee) = callee.as_function() => {
                for (&parameter, &argument) in program.functions[callee].parameters().iter().zip(arguments) {
                    self.join(id, argument, self.point(callee, parameter.into()));
                }
                return (self.firsts[callee].results..)
                    .zip(results)
                    .for_each(|(node, &result)| self.join(id, result.into(), Point::at(node)));
            }
            Operation::Load { result, source, volatile } => {
                let place = self.place(id, source, !volatile);
                return self.access(id, function, place, result.into());
            }
            Operation::Store { target, value, .. } => {
                let place = self.place(id, target, false);
                return self.access(id, function, place, value);
            }
            Operation::Copy { target, source, .. } => {
                let (target, source) = (self.place(id, target, false), self.place(id, source, true));
                return self.shapes.equate(target, source);
            }
            Operation::Compute { expression: Expression::Test(condition), .. } => self.compare(id, condition),
            Operation::Compute { expression: Expression::Binary(Binary::Subtract, left, right), .. } => {
                self.relate(id, left, right);
                self.measured.push(self.point(id, left).node);
            }
            _ => operation.each_operand(|&operand| self.expose(id, operand)),
        }
        operation.results().iter().for_each(|&result| self.expose(id, result.into()));
    }
}

fn global(id: GlobalId) -> Point {
    Point::at(1 + id.index())
}

/// A number that divides every value of a distance that stays within an object.
fn factor(definitions: &Definitions, distance: Operand, depth: u32) -> u32 {
    let inner = |operand: Operand| factor(definitions, operand, depth - 1);
    let found = match (distance, definitions.expression(distance).filter(|_| depth > 0)) {
        (Operand::Constant(bits, width), _) => signed(bits, width).unsigned_abs() as u32,
        (_, Some(Expression::Resize(operand) | Expression::SignExtend(operand))) => inner(operand),
        (_, Some(Expression::Binary(Binary::Add | Binary::Subtract, left, right))) => gcd(inner(left), inner(right)),
        (_, Some(Expression::Binary(Binary::Multiply, left, Operand::Constant(bits @ ..0x80, _)))) => {
            inner(left) * bits as u32
        }
        (_, Some(Expression::Binary(Binary::ShiftLeft, left, Operand::Constant(count @ ..8, _)))) => {
            inner(left) << count
        }
        (_, Some(Expression::Binary(Binary::And, _, Operand::Constant(mask @ 1.., _)))) => {
            1 << mask.trailing_zeros().min(7)
        }
        _ => 1,
    };
    if found < 0x80 || found.is_power_of_two() && found < 0x8000 { found } else { 1 }
}
