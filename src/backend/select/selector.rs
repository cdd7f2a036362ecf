//! The state of selection for one function, and the tools that targets select with.

use cranelift_entity::SecondaryMap;
use rustc_hash::FxHashMap;
use takt_semantics::data::{Globals, Space};
use takt_semantics::graph::{Action, BlockId, BranchKind, Edge, Terminator};
use takt_semantics::isa::{self, Base, Constant, Instruction, Opcode, Physical, Register, RegisterName, Watch};
use takt_semantics::rtl::{self, Expression, Memory, Operand, Operation, SlotId, Value};
use takt_semantics::source::Place;
use takt_semantics::table::Table;
use takt_semantics::{ertl, operators::Binary};

use super::bytes::{Byte, Bytes, resized, without_zeros};
use crate::analysis::demanded_bits;
use crate::backend::Target;
use crate::options::Options;

/// A branch or skip instruction, whose operands are ready.
#[derive(Clone, Copy, Debug)]
pub struct Test {
    pub instruction: Instruction<Register>,
    pub watch: Watch,
    /// Whether it jumps or skips when the condition holds, rather than when it fails.
    pub taken_if_true: bool,
}

impl Test {
    /// The `Target` operand of a test. Linearisation fills it in.
    pub const TARGET: isa::Operand<Register, Constant> = isa::Operand::Target(Constant::number(0));

    pub fn new(instruction: Instruction<Register>, taken_if_true: bool) -> Self {
        Self { instruction, watch: Watch::NONE, taken_if_true }
    }

    pub fn negated(self) -> Self {
        Self { taken_if_true: !self.taken_if_true, ..self }
    }
}

/// The slots start `bias` bytes after `pointer`, which has two bytes and perhaps a tag.
#[derive(Clone, Debug, Default)]
pub struct FrameBase {
    pub pointer: Bytes,
    pub bias: i16,
}

pub struct Selector<'a> {
    pub options: &'a Options,
    pub globals: &'a Globals,
    pub function: &'a rtl::Function,
    /// The RTL block being selected.
    pub block: rtl::BlockId,
    /// How many loops contain it.
    pub loop_depth: u32,
    /// The instructions of that block after the one being selected.
    pub upcoming: &'a [rtl::Instruction],
    pub(super) target: &'static dyn Target,
    pub(super) place: Place,
    pub(super) blocks: Table<BlockId, ertl::Block>,
    pub(super) register_bound: usize,
    pub(super) frame: FrameBase,
    pub(super) slot_offsets: SecondaryMap<SlotId, u32>,
    current: BlockId,
    statements: Vec<ertl::Statement>,
    values: SecondaryMap<Value, Bytes>,
    definitions: SecondaryMap<Value, Option<&'a Operation>>,
    uses: SecondaryMap<Value, u32>,
    wanted: SecondaryMap<Value, u64>,
    /// For each register that holds a sign, the register whose sign it is.
    signs: FxHashMap<Register, Register>,
    /// For each register that holds one bit of another as 0 or 1, that register and the position.
    pub(super) bits: FxHashMap<Register, (Register, u8)>,
    /// The top bytes of the magnitudes of signed values.
    pub(super) magnitudes: Vec<Byte>,
}

impl<'a> Selector<'a> {
    pub(super) fn new(options: &'a Options, globals: &'a Globals, function: &'a rtl::Function) -> Self {
        let mut definitions = SecondaryMap::new();
        for operation in function.operations() {
            operation.results().iter().for_each(|&result| definitions[result] = Some(operation));
        }
        let mut uses: SecondaryMap<Value, u32> = SecondaryMap::new();
        for block in function.blocks.values() {
            block.each_operand(|operand| operand.as_value().into_iter().for_each(|value| uses[value] += 1));
        }
        let mut blocks = Table::default();
        Self {
            options,
            globals,
            function,
            block: function.entry,
            loop_depth: 0,
            upcoming: &[],
            target: crate::backend::target(options.chip.family),
            place: function.place,
            current: blocks.reserve(),
            blocks,
            register_bound: Physical::COUNT,
            frame: FrameBase::default(),
            slot_offsets: SecondaryMap::new(),
            statements: Vec::new(),
            values: SecondaryMap::new(),
            definitions,
            uses,
            wanted: demanded_bits(function),
            signs: FxHashMap::default(),
            bits: FxHashMap::default(),
            magnitudes: Vec::new(),
        }
    }

    pub fn definition(&self, operand: Operand) -> Option<&'a Operation> {
        self.definitions[operand.as_value()?]
    }

    pub fn expression(&self, operand: Operand) -> Option<Expression> {
        if let Operation::Compute { expression, .. } = self.definition(operand)? { Some(*expression) } else { None }
    }

    pub fn uses(&self, value: Value) -> u32 {
        self.uses[value]
    }

    /// The bits of the value that matter. The others may hold anything.
    pub fn wanted(&self, value: Value) -> u64 {
        self.wanted[value]
    }

    /// Says where a value is. A computation or plain load whose result is defined ahead of its turn is passed over.
    pub fn define(&mut self, value: Value, bytes: &[Byte]) {
        self.values[value] = resized(bytes, self.function.widths[value].into());
    }

    pub fn is_defined(&self, value: Value) -> bool {
        !self.values[value].is_empty()
    }

    /// For the address of a slot this emits an addition, so ask for it before starting a carry chain.
    pub fn bytes(&mut self, operand: Operand) -> Bytes {
        let (base, offset, width) = match operand {
            Operand::Value(value) => return self.values[value].clone(),
            Operand::Constant(bits, width) => return Byte::split(bits, width.into()),
            Operand::Undefined(width) => return Byte::split(0, width.into()),
            Operand::Address { base, offset, width } => (base, offset, usize::from(width)),
        };
        let (base, tag) = match base {
            rtl::Base::Global(id) => (Base::Global(id), self.globals[id].space.tag()),
            rtl::Base::Function(id) => (Base::Function(id), 0),
            rtl::Base::Slot(slot) => {
                let (pointer, distance) = (self.frame.pointer.clone(), self.slot_distance(slot, offset));
                let mut moved = self.sum(Binary::Add, &pointer[..2], &Byte::split(distance as u64, 2));
                moved.extend(pointer.get(2).copied());
                return resized(&moved, width);
            }
        };
        let is_far = matches!(base, Base::Global(id) if self.globals[id].space == Space::Far);
        if let (true, 3, Base::Global(id)) = (is_far && offset != 0, width, base) {
            // A constant cannot carry into its third byte.
            let start = self.bytes(Operand::Address { base: rtl::Base::Global(id), offset: 0, width: 3 });
            return self.sum(Binary::Add, &start, &Byte::split(i64::from(offset).cast_unsigned(), 3));
        }
        let address = Constant::new(base, offset.into());
        let third = if is_far { address.select_byte(2).into() } else { Byte::number(tag) };
        resized(&[address.select_byte(0).into(), address.select_byte(1).into(), third], width)
    }

    fn slot_distance(&self, slot: SlotId, offset: i16) -> i16 {
        (self.slot_offsets[slot] as i16).wrapping_add(self.frame.bias).wrapping_add(offset)
    }

    /// A pointer and a distance from it. A slot is reached from the frame's base, with no addition.
    pub fn address(&mut self, memory: Memory) -> (Bytes, i16) {
        match memory.pointer {
            Operand::Address { base: rtl::Base::Slot(slot), offset, width } => (
                resized(&self.frame.pointer, width.into()),
                self.slot_distance(slot, offset.wrapping_add(memory.offset)),
            ),
            pointer => (self.bytes(pointer), memory.offset),
        }
    }

    pub fn fresh(&mut self) -> Register {
        self.register_bound += 1;
        Register::from_index(self.register_bound - 1)
    }

    pub fn put(&mut self, target: impl Into<Register>, byte: Byte) {
        self.target.put(self, target.into(), byte);
    }

    /// A new register that holds the byte, and may be changed.
    pub fn copy(&mut self, byte: Byte) -> Register {
        let register = self.fresh();
        self.put(register, byte);
        register
    }

    /// A register that holds the byte, for reading only.
    pub fn in_register(&mut self, byte: Byte) -> Register {
        byte.as_register().unwrap_or_else(|| self.copy(byte))
    }

    /// A new virtual register with what a physical one holds now.
    pub fn take(&mut self, source: impl Into<Register>) -> Register {
        let register = self.fresh();
        self.push(Action::Execute(self.target.copy(register, source.into()), Watch::NONE));
        register
    }

    /// The top bit of the byte, in all eight.
    pub fn sign(&mut self, byte: Byte) -> Byte {
        match byte.as_number() {
            Some(number) => Byte::number((number.cast_signed() >> 7).cast_unsigned()),
            None if self.is_sign_of(byte, byte) => byte,
            None => {
                let source = self.in_register(byte);
                let sign = self.target.sign(self, source);
                self.signs.insert(sign, source);
                sign.into()
            }
        }
    }

    /// Records that `value` is a bit of `source`, as 0 or 1.
    pub fn note_bit(&mut self, value: Register, source: Register, position: u8) {
        self.bits.insert(value, (source, position));
    }

    /// Whether `high` is known to be the top bit of `low`, in all eight.
    pub fn is_sign_of(&self, high: Byte, low: Byte) -> bool {
        match (high, low) {
            (Byte::Register(high), Byte::Register(low)) => {
                self.signs.get(&high).is_some_and(|&source| source == low || high == low)
            }
            _ => high.as_number().zip(low.as_number()).is_some_and(|(high, low)| high == 0u8.wrapping_sub(low >> 7)),
        }
    }

    /// Whether the bytes are known to be no more than their top bit alone.
    pub fn is_at_most_half(&self, bytes: &[Byte]) -> bool {
        bytes.last().is_some_and(|top| top.as_number().is_some_and(|top| top < 0x80) || self.magnitudes.contains(top))
    }

    /// The low bytes of which the list is an extension, and whether it is a sign extension.
    pub fn significant<'b>(&self, bytes: &'b [Byte]) -> (&'b [Byte], bool) {
        let unsigned = without_zeros(bytes);
        let top = (1..bytes.len()).rfind(|&index| !self.is_sign_of(bytes[index], bytes[index - 1])).unwrap_or(0);
        if top + 1 < unsigned.len() { (&bytes[..=top], true) } else { (unsigned, false) }
    }

    pub fn emit<const N: usize>(&mut self, opcode: impl Into<Opcode>, operands: [isa::Operand<Register, Constant>; N]) {
        self.emit_watched(Watch::NONE, opcode, operands);
    }

    pub fn emit_watched<const N: usize>(
        &mut self,
        watch: Watch,
        opcode: impl Into<Opcode>,
        operands: [isa::Operand<Register, Constant>; N],
    ) {
        self.push(Action::Execute(Instruction::new(opcode, operands), watch));
    }

    /// The statements of the ERTL block so far, for a target that reuses flags or folds the latest instruction.
    pub fn statements(&mut self) -> &mut Vec<ertl::Statement> {
        &mut self.statements
    }

    pub(super) fn push(&mut self, action: Action<Register, ertl::Frame>) {
        self.statements.push(ertl::Statement { place: self.place, action });
    }

    pub(super) fn current_block(&self) -> BlockId {
        self.current
    }

    pub(super) fn start(&mut self, block: BlockId) {
        self.current = block;
    }

    pub(super) fn finish(&mut self, terminator: Terminator<Register>) {
        let statements = std::mem::take(&mut self.statements);
        self.blocks.insert(self.current, ertl::Block { statements, terminator, place: self.place });
    }

    pub(super) fn branch(&mut self, test: Test, kind: BranchKind, then: Edge, otherwise: Edge) {
        let (taken, otherwise) = if test.taken_if_true { (then, otherwise) } else { (otherwise, then) };
        self.finish(Terminator::Branch { test: test.instruction, watch: test.watch, kind, taken, otherwise });
    }

    /// Runs `then` if the test holds and else `otherwise`, in the same time either way. They change registers in
    /// place, and may nest, but have no loop. Flags flow through.
    pub fn balanced(&mut self, test: Test, then: impl FnOnce(&mut Self), otherwise: impl FnOnce(&mut Self)) {
        let [first, second, join] = [(); 3].map(|()| self.blocks.reserve());
        self.branch(test, BranchKind::Balanced { join }, Edge::to(first), Edge::to(second));
        self.start(first);
        then(self);
        self.finish(Terminator::Goto(Edge::to(join)));
        self.start(second);
        otherwise(self);
        self.finish(Terminator::Goto(Edge::to(join)));
        self.start(join);
    }

    /// Runs `body` again while the test that it returns holds; that must be when it is taken. The test, or else the
    /// instruction before it, steps a counter that was set to a constant just before this call.
    pub fn repeat(&mut self, body: impl FnOnce(&mut Self) -> Test) {
        let [head, after] = [(); 2].map(|()| self.blocks.reserve());
        self.finish(Terminator::Goto(Edge::to(head)));
        self.start(head);
        let test = body(self);
        self.branch(test, BranchKind::Counted, Edge::to(head), Edge::to(after));
        self.start(after);
    }
}
