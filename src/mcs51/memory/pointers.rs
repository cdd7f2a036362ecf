//! Where each generic pointer may point: an inclusion-based analysis of the whole program.
//!
//! It follows three-byte values through copies, offsets, calls and memory, where strides keep fields apart. It does not
//! follow a pointer that is taken apart. Its objects are then *exposed*, and whatever is put together from other
//! pieces is *wild*: nothing is known of its space, and it may reach any exposed object.

use std::cell::OnceCell;

use cranelift_entity::{EntityRef, SecondaryMap};
use fixedbitset::FixedBitSet;
use takt_semantics::data::{FunctionId, GlobalId, Initial, Space, Symbol};
use takt_semantics::operators::Width;
use takt_semantics::rtl::{
    Base, Condition, Expression, Function, Memory, Operand, Operation, Program, Terminator, Value,
};

use super::stride::{Stride, Strides};
use crate::analysis::{CallGraph, accesses};

/// The width of a generic pointer.
pub const WIDE: Width = 3;
/// An object with more distinct cells than this, besides its initial ones, has them merged.
const MOST_CELLS: usize = 64;

/// What a three-byte value may be.
#[derive(Clone, Debug, Default)]
pub struct Targets {
    /// Globals by index, then what is on the stack.
    pub objects: FixedBitSet,
    /// The offset within them.
    stride: Option<Stride>,
    pub null: bool,
    /// A number whose tag is zero: a place in external RAM.
    pub numeric: bool,
    pub wild: bool,
}

impl Targets {
    fn anything() -> Self {
        Self { wild: true, ..Self::default() }
    }

    fn null() -> Self {
        Self { null: true, ..Self::default() }
    }

    fn number() -> Self {
        Self { numeric: true, ..Self::default() }
    }

    fn within(object: usize, offset: i64) -> Self {
        Self { objects: [object].into_iter().collect(), stride: Some(Stride::exactly(offset)), ..Self::default() }
    }

    /// Returns whether that changed anything.
    pub fn add(&mut self, other: &Self) -> bool {
        let old = (self.stride, self.null, self.numeric, self.wild);
        self.stride = self.stride.into_iter().chain(other.stride).reduce(Stride::join);
        (self.null, self.numeric, self.wild) = (old.1 | other.null, old.2 | other.numeric, old.3 | other.wild);
        include(&mut self.objects, &other.objects) | (old != (self.stride, self.null, self.numeric, self.wild))
    }

    fn moved(self, distance: Stride) -> Self {
        Self { stride: self.stride.map(|stride| stride.plus(distance)), ..self }
    }

    fn is_untracked(&self) -> bool {
        self.numeric || self.wild
    }
}

fn include(set: &mut FixedBitSet, more: &FixedBitSet) -> bool {
    let grows = !more.is_subset(set);
    if grows {
        set.union_with(more);
    }
    grows
}

/// Bytes of an object that something writes. Unless it is a whole pointer, `holds` is wild or, for zeros, null.
#[derive(Clone)]
struct Cell {
    offset: Stride,
    size: u32,
    is_pointer: bool,
    holds: Targets,
}

impl Cell {
    /// Whether an access may take exactly this cell's pointer, and whether it may take any other part of the cell.
    fn overlap(&self, offset: Stride, size: u32) -> (bool, bool) {
        let distance = self.offset.minus(offset);
        let (low, high) = (1 - i64::from(self.size), i64::from(size) - 1);
        if self.is_pointer && size == self.size {
            (distance.meets(0, 0), distance.meets(low, -1) || distance.meets(1, high))
        } else {
            (false, distance.meets(low, high))
        }
    }
}

pub struct Pointers {
    values: SecondaryMap<FunctionId, SecondaryMap<Value, Targets>>,
    results: SecondaryMap<FunctionId, Vec<Targets>>,
    /// Each function's first slot; the object before it stands for what the function allocates.
    first_slots: SecondaryMap<FunctionId, usize>,
    globals: usize,
    cells: Vec<Vec<Cell>>,
    most_cells: Vec<usize>,
    exposed: FixedBitSet,
    /// Whether some read, and some write, is through a pointer that is not followed.
    untracked: [bool; 2],
    /// Objects whose address is cut to fewer bytes, and so loses its tag.
    pub truncated: FixedBitSet,
    /// Objects whose pointers are seen as addresses: stored, ordered, mixed with others or taken apart.
    pub loose: FixedBitSet,
    /// Objects that hold a pointer which may be read other than as a pointer.
    pub inspected: FixedBitSet,
    changed: bool,
}

impl Pointers {
    pub fn of(program: &Program, calls: &CallGraph) -> Self {
        let mut first_slots = SecondaryMap::new();
        let mut count = program.globals.bound();
        let mut results: SecondaryMap<FunctionId, Vec<Targets>> = SecondaryMap::new();
        for (id, function) in program.functions.iter() {
            first_slots[id] = count + 1;
            count += 1 + function.slots.bound();
            results[id] = vec![Targets::default(); function.results.len()];
        }
        let none = || FixedBitSet::with_capacity(count);
        let mut pointers = Self {
            values: SecondaryMap::new(),
            results,
            first_slots,
            globals: program.globals.bound(),
            cells: vec![Vec::new(); count],
            most_cells: vec![MOST_CELLS; count],
            exposed: none(),
            untracked: [false; 2],
            truncated: none(),
            loose: none(),
            inspected: none(),
            changed: true,
        };
        pointers.initialise(program);
        let strides = program.functions.map(|_, _| OnceCell::new());
        while std::mem::take(&mut pointers.changed) {
            for id in calls.bottom_up().rev() {
                let function = &program.functions[id];
                Visitor { pointers: &mut pointers, program, calls, id, function, strides: &strides[id] }.run();
            }
            pointers.spread_exposure();
        }
        for targets in
            pointers.values.values().flat_map(SecondaryMap::values).chain(pointers.results.values().flatten())
        {
            if targets.null || targets.is_untracked() || targets.objects.count_ones(..) > 1 {
                pointers.loose.union_with(&targets.objects);
            }
        }
        pointers.loose.union_with(&pointers.exposed);
        pointers
    }

    /// Of a three-byte operand in function `id`.
    pub fn targets(&self, id: FunctionId, operand: Operand) -> Targets {
        match operand {
            Operand::Value(value) => self.values[id][value].clone(),
            Operand::Constant(0, _) => Targets::null(),
            Operand::Constant(..0x1_0000, _) | Operand::Address { base: Base::Function(_), .. } => Targets::number(),
            Operand::Constant(..) => Targets::anything(),
            Operand::Address { base: Base::Global(global), offset, .. } => {
                Targets::within(global.index(), offset.into())
            }
            Operand::Address { base: Base::Slot(slot), offset, .. } => {
                Targets::within(self.first_slots[id] + slot.index(), offset.into())
            }
            Operand::Undefined(_) => Targets::default(),
        }
    }

    /// Where an access lands. A narrower pointer is followed only if it is a constant address.
    pub fn reached(&self, id: FunctionId, memory: Memory) -> Targets {
        match (memory.space, memory.pointer) {
            (Space::Generic, pointer) | (_, pointer @ Operand::Address { .. }) => {
                self.targets(id, pointer).moved(Stride::exactly(memory.offset.into()))
            }
            (Space::Special | Space::Bit, _) => Targets::default(),
            _ => Targets::anything(),
        }
    }

    pub fn result(&self, id: FunctionId, index: usize) -> &Targets {
        &self.results[id][index]
    }

    /// `None` for an object on the stack.
    pub fn global(&self, object: usize) -> Option<GlobalId> {
        (object < self.globals).then(|| GlobalId::new(object))
    }

    pub fn object_count(&self) -> usize {
        self.cells.len()
    }

    pub fn has_untracked_access(&self) -> bool {
        self.untracked.contains(&true)
    }

    fn initialise(&mut self, program: &Program) {
        for (id, global) in program.globals.iter() {
            let plain = |offset: usize, size: usize, holds: Targets| Cell {
                offset: Stride::exactly(offset as i64),
                size: size as u32,
                is_pointer: false,
                holds,
            };
            let mut cells = Vec::new();
            // Strides are signed in two bytes, and hardware or a number may reach an object at a fixed address.
            if global.size > i16::MAX as u32 || global.address.is_some() && global.initial == Initial::Undefined {
                cells.push(Cell { offset: Stride::ANY, ..plain(0, 1, Targets::anything()) });
                self.inspected.insert(id.index());
            }
            self.exposed.set(id.index(), global.address.is_some());
            if let Initial::Bytes { bytes, relocations } = &global.initial {
                let mut holds: Vec<Option<bool>> = bytes.iter().map(|&byte| Some(byte != 0)).collect();
                for relocation in relocations {
                    let (start, size) = (relocation.offset as usize, usize::from(relocation.bytes));
                    holds[start..start + size].fill(None);
                    cells.push(match relocation.symbol {
                        Symbol::Global(target) if relocation.bytes == WIDE => {
                            self.loose.insert(target.index());
                            let holds = Targets::within(target.index(), relocation.addend.into());
                            Cell { is_pointer: true, ..plain(start, size, holds) }
                        }
                        Symbol::Global(target) => {
                            self.exposed.insert(target.index());
                            self.truncated.insert(target.index());
                            plain(start, size, Targets::anything())
                        }
                        Symbol::Function(_) => plain(start, size, Targets::anything()),
                    });
                }
                let mut start = 0;
                for run in holds.chunk_by(|left, right| left == right) {
                    // With no pointer among them, the bytes need not be told apart.
                    if let Some(is_set) = run[0].filter(|_| !relocations.is_empty()) {
                        cells.push(plain(start, run.len(), if is_set { Targets::anything() } else { Targets::null() }));
                    }
                    start += run.len();
                }
                if relocations.is_empty() {
                    cells.push(plain(0, bytes.len(), Targets::null()));
                    let set = || (0..bytes.len()).filter(|&index| bytes[index] != 0);
                    let offsets = set().map(|index| Stride::exactly(index as i64));
                    if set().count() <= MOST_CELLS {
                        cells.extend(set().map(|index| plain(index, 1, Targets::anything())));
                    } else if let Some(offset) = offsets.reduce(Stride::join) {
                        cells.push(Cell { offset, ..plain(0, 1, Targets::anything()) });
                    }
                }
            }
            self.most_cells[id.index()] += cells.len();
            self.cells[id.index()] = cells;
        }
    }

    fn expose(&mut self, targets: &Targets) {
        self.changed |= include(&mut self.exposed, &targets.objects);
    }

    /// An access that is not followed may read or write any byte of an exposed object.
    fn spread_exposure(&mut self) {
        let [reads, writes] = self.untracked;
        for object in self.exposed.clone().ones() {
            if reads {
                self.read(&Targets { stride: Some(Stride::ANY), ..Targets::within(object, 0) }, 1);
            }
            if writes {
                self.write_cell(
                    object,
                    Cell { offset: Stride::ANY, size: 1, is_pointer: false, holds: Targets::anything() },
                );
            }
        }
    }

    fn note_untracked(&mut self, place: &Targets, writes: bool) {
        if place.is_untracked() {
            self.changed |= !std::mem::replace(&mut self.untracked[usize::from(writes)], true);
        }
    }

    /// What a read of `size` bytes gives, as a pointer.
    fn read(&mut self, place: &Targets, size: u32) -> Targets {
        self.note_untracked(place, false);
        let mut result = Targets { wild: place.is_untracked(), ..Targets::default() };
        let Some(offset) = place.stride else { return result };
        for object in place.objects.ones() {
            for cell in self.cells[object].iter().filter(|cell| cell.is_pointer || size == u32::from(WIDE)) {
                let (whole, part) = cell.overlap(offset, size);
                if whole || part && !cell.is_pointer {
                    result.add(&cell.holds);
                }
                if part && cell.is_pointer {
                    result.wild = true;
                    self.inspected.insert(object);
                    self.changed |= include(&mut self.exposed, &cell.holds.objects);
                }
            }
        }
        result
    }

    /// `cell.offset` counts from the place.
    fn write(&mut self, place: &Targets, cell: &Cell) {
        self.note_untracked(place, true);
        if place.is_untracked() {
            self.expose(&cell.holds);
        }
        self.loose.union_with(&cell.holds.objects);
        for (object, offset) in place.objects.ones().zip(place.stride.into_iter().cycle()) {
            self.write_cell(object, Cell { offset: cell.offset.plus(offset), ..cell.clone() });
        }
    }

    fn write_cell(&mut self, object: usize, mut cell: Cell) {
        let cells = &mut self.cells[object];
        let find = |cells: &[Cell], cell: &Cell| {
            let shape = |cell: &Cell| (cell.offset, cell.size, cell.is_pointer);
            cells.iter().position(|other| shape(other) == shape(cell))
        };
        if cells.len() >= self.most_cells[object] && find(cells, &cell).is_none() {
            (cell.offset, cell.size) = (Stride::ANY, if cell.is_pointer { WIDE.into() } else { 1 });
        }
        match find(cells, &cell) {
            Some(index) => self.changed |= cells[index].holds.add(&cell.holds),
            None => {
                cells.push(cell);
                self.changed = true;
            }
        }
    }

    /// The cells go along as they are. A pointer that is cut by either end of the copy is taken apart.
    fn copy(&mut self, target: &Targets, source: &Targets, size: u32) {
        self.note_untracked(source, false);
        if source.is_untracked() {
            self.write(target, &piece(size, Targets::anything()));
        }
        let Some(start) = source.stride else { return };
        for object in source.objects.ones() {
            for cell in self.cells[object].clone() {
                let (offset, length, size) = (cell.offset.minus(start), i64::from(cell.size), i64::from(size));
                if !offset.meets(1 - length, size - 1) {
                    continue;
                }
                if cell.is_pointer {
                    self.inspected.insert(object);
                    if offset.meets(1 - length, -1) || offset.meets(size - length + 1, size - 1) {
                        self.expose(&cell.holds);
                        self.write(target, &piece(size as u32, Targets::anything()));
                    }
                }
                self.write(target, &Cell { offset, ..cell });
            }
        }
    }
}

fn piece(size: u32, holds: Targets) -> Cell {
    Cell { offset: Stride::exactly(0), size, is_pointer: false, holds }
}

/// Applies each rule once to one function.
struct Visitor<'a> {
    pointers: &'a mut Pointers,
    program: &'a Program,
    calls: &'a CallGraph,
    id: FunctionId,
    function: &'a Function,
    strides: &'a OnceCell<Strides>,
}

impl Visitor<'_> {
    fn run(&mut self) {
        for block in self.function.blocks.values() {
            block.each_operand(|&operand| {
                if let Operand::Address { base: Base::Global(_) | Base::Slot(_), width: ..WIDE, .. } = operand {
                    self.truncate(operand);
                }
            });
            block.instructions.iter().for_each(|instruction| self.operation(&instruction.operation));
            for edge in block.terminator.edges() {
                for (&parameter, &argument) in self.function.blocks[edge.target].parameters.iter().zip(&edge.arguments)
                {
                    self.flow(argument, self.id, parameter);
                }
            }
            match &block.terminator {
                Terminator::Branch { condition, .. } => self.compare(*condition),
                Terminator::Switch { value, .. } => self.take_apart(*value),
                Terminator::Return(values) => {
                    for (index, &value) in values.iter().enumerate() {
                        let Some(targets) = self.pointer(value) else { continue };
                        if self.calls.is_address_taken(self.id) {
                            self.pointers.loose.union_with(&targets.objects);
                        }
                        self.pointers.changed |= self.pointers.results[self.id][index].add(&targets);
                    }
                }
                Terminator::Goto(_) | Terminator::Exit(_) => {}
            }
        }
    }

    fn pointer(&self, operand: Operand) -> Option<Targets> {
        (self.function.width(operand) == WIDE).then(|| self.pointers.targets(self.id, operand))
    }

    fn define(&mut self, owner: FunctionId, value: Value, targets: &Targets) {
        if self.program.functions[owner].widths[value] == WIDE {
            self.pointers.changed |= self.pointers.values[owner][value].add(targets);
        }
    }

    fn flow(&mut self, from: Operand, owner: FunctionId, to: Value) {
        if let Some(targets) = self.pointer(from) {
            self.define(owner, to, &targets);
        }
    }

    fn take_apart(&mut self, operand: Operand) {
        if let Some(targets) = self.pointer(operand) {
            self.pointers.expose(&targets);
        }
    }

    fn truncate(&mut self, operand: Operand) {
        let targets = self.pointers.targets(self.id, operand);
        self.pointers.expose(&targets);
        self.pointers.truncated.union_with(&targets.objects);
    }

    /// Equality within one object needs only the offsets, if even the end's fits a byte.
    fn compare(&mut self, condition: Condition) {
        let Some((mut both, right)) = self.pointer(condition.left).zip(self.pointer(condition.right)) else { return };
        both.add(&right);
        let is_small =
            |object: usize| self.pointers.global(object).is_some_and(|id| self.program.globals[id].size < 256);
        let is_one_object = both.objects.count_ones(..) == 1 && both.objects.ones().all(is_small);
        if !condition.comparison.is_equality() || !is_one_object || both.null || both.is_untracked() {
            self.pointers.loose.union_with(&both.objects);
        }
    }

    fn operation(&mut self, operation: &Operation) {
        let places: Vec<Targets> = accesses(self.function, operation)
            .iter()
            .map(|access| self.pointers.reached(self.id, access.memory))
            .collect();
        let bytes = |value: Operand| if value.as_constant() == Some(0) { Targets::null() } else { Targets::anything() };
        match *operation {
            Operation::Compute { result, expression } => self.expression(result, expression),
            Operation::Load { result, .. } => {
                let targets = self.pointers.read(&places[0], self.function.widths[result].into());
                self.define(self.id, result, &targets);
            }
            Operation::Store { value, .. } => {
                let cell = match self.pointer(value) {
                    Some(holds) => Cell { is_pointer: true, ..piece(WIDE.into(), holds) },
                    None => piece(self.function.width(value).into(), bytes(value)),
                };
                self.pointers.write(&places[0], &cell);
            }
            Operation::Update { .. } => {
                self.pointers.read(&places[0], 1);
                self.pointers.write(&places[0], &piece(1, Targets::anything()));
            }
            Operation::Fill { value, size, .. } => self.pointers.write(&places[0], &piece(size, bytes(value))),
            Operation::Copy { size, .. } => self.pointers.copy(&places[1], &places[0], size),
            Operation::Call { ref results, callee, ref arguments } => self.call(results, callee, arguments),
            Operation::Allocate { result, .. } => {
                self.define(self.id, result, &Targets::within(self.pointers.first_slots[self.id] - 1, 0));
            }
            Operation::Mark(_)
            | Operation::Intrinsic(_)
            | Operation::SaveStack { .. }
            | Operation::RestoreStack { .. } => {}
        }
    }

    fn expression(&mut self, result: Value, expression: Expression) {
        let width = self.function.widths[result];
        match expression {
            Expression::Resize(source) => match (self.function.width(source), width) {
                (WIDE, WIDE) => self.flow(source, self.id, result),
                (WIDE, ..WIDE) => self.truncate(source),
                (WIDE, _) => self.take_apart(source),
                (..WIDE, _) => self.define(self.id, result, &Targets::number()),
                _ => self.define(self.id, result, &Targets::anything()),
            },
            Expression::Offset(pointer, distance) => {
                let Some(mut targets) = self.pointer(pointer) else { return };
                targets.numeric |= pointer.as_constant() == Some(0);
                let strides = self.strides.get_or_init(|| Strides::of(self.function));
                self.define(self.id, result, &targets.moved(strides.get(distance)));
            }
            Expression::Select(condition, then, otherwise) => {
                self.compare(condition);
                [then, otherwise].into_iter().for_each(|arm| self.flow(arm, self.id, result));
            }
            Expression::Test(condition) => self.compare(condition),
            Expression::SignExtend(_) | Expression::Binary(..) => {
                expression.each_operand(|&operand| self.take_apart(operand));
                self.define(self.id, result, &Targets::anything());
            }
        }
    }

    fn call(&mut self, results: &[Value], callee: Operand, arguments: &[Operand]) {
        let direct = callee.as_function();
        for &id in if direct.is_some() { direct.as_slice() } else { &self.calls.address_taken } {
            let called = &self.program.functions[id];
            let widths = called.parameters().iter().map(|&parameter| called.widths[parameter]);
            if !widths.eq(arguments.iter().map(|&argument| self.function.width(argument))) {
                continue;
            }
            for (&argument, &parameter) in arguments.iter().zip(called.parameters()) {
                self.flow(argument, id, parameter);
                if let Some(targets) = self.pointer(argument).filter(|_| self.calls.is_address_taken(id)) {
                    self.pointers.loose.union_with(&targets.objects);
                }
            }
            for (&result, targets) in results.iter().zip(self.pointers.results[id].clone()) {
                self.define(self.id, result, &targets);
            }
        }
    }
}
