//! Where assembly meets C.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;

use cranelift_entity::entity_impl;

use super::{Code, Term};
use crate::chip::Family;
use crate::data::FunctionId;
use crate::isa::{Physical, RegisterSet, mcs51};
use crate::source::Place;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct StatementId(u32);
entity_impl!(StatementId, "asm");

/// Each character of `text` is one byte of the source.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SourceLine {
    pub place: Place,
    pub text: String,
}

/// Assembly in a function. A call of a routine that is written in assembly is such a statement too.
#[derive(Clone, Debug, PartialEq)]
pub struct Statement {
    pub id: StatementId,
    pub place: Place,
    /// The function of the source that holds it.
    pub function: FunctionId,
    /// The macros and constants that its file has defined.
    pub prelude: Arc<[SourceLine]>,
    /// `%0` stands for the first of the constant inputs, and `%%` for `%`.
    pub text: Vec<SourceLine>,
    pub inputs: Vec<Input>,
    /// The register of each byte of each output, lowest first.
    pub outputs: Vec<Vec<Physical>>,
    pub clobbers: RegisterSet,
    /// It may read and write any object whose address it can know.
    pub touches_memory: bool,
    /// It is the whole of a handler, and ends by returning from the interrupt.
    pub is_handler: bool,
    /// What the names that it does not define stand for.
    pub names: BTreeMap<String, Term>,
    /// The functions that it may call, itself or through the routines that it names.
    pub gates: Vec<(FunctionId, Arc<Gate>)>,
    /// The handlers in C that it may call or jump on to.
    pub handlers: Vec<FunctionId>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Input {
    /// Lowest byte first.
    Registers(Vec<Physical>),
    /// It becomes part of the text, so it must be known once the optimiser is done.
    Constant { is_signed: bool },
}

/// The convention of a function that assembly calls. It is that of the family's usual compiler.
#[derive(Clone, Debug, PartialEq)]
pub struct Gate {
    pub parameters: Vec<Vec<Physical>>,
    pub results: Vec<Vec<Physical>>,
    pub preserved: RegisterSet,
    /// It is zero at each return.
    pub zeroed: Option<Physical>,
}

/// Who decides a function's parameters and results.
#[derive(Clone, Debug, Default, PartialEq)]
pub enum Linkage {
    /// The compiler.
    #[default]
    Own,
    /// A call runs the statement. The body never runs: it shows the analyses what the statement may do.
    Assembly(Arc<Statement>),
    Gate(Arc<Gate>),
}

/// A statement, assembled for some values of its constant inputs.
#[derive(Clone, Debug, PartialEq)]
pub struct Fragment {
    pub statement: Arc<Statement>,
    pub constants: Vec<Term>,
    pub code: Code,
    /// The code expects zero in it.
    pub zeroed: Option<Physical>,
    /// What it may leave changed, with the routines that it reaches but not the functions.
    pub clobbers: RegisterSet,
    /// The bytes of the core that it may read though no operand gives them. They are read as if from hardware when it
    /// starts, so that the interpreters learn them from the image's run.
    pub undeclared: RegisterSet,
    /// The most bytes that it and the routines that it calls push.
    pub stack_bytes: u32,
    /// Whether a call of its own can lead to a handler in C, which has no gate.
    pub calls_handler: bool,
    /// Why the labels cannot tell its time, if they cannot.
    pub obscurity: Option<(Place, String)>,
}

/// By the function that stands for each.
pub type Fragments = BTreeMap<FunctionId, Arc<Fragment>>;

impl Statement {
    /// Whether inputs and outputs of these sizes fit.
    pub fn accepts(&self, inputs: &[usize], outputs: &[usize]) -> bool {
        let fits = |(input, &size): (&Input, &usize)| input.registers().is_empty() || input.registers().len() == size;
        inputs.len() == self.inputs.len()
            && self.inputs.iter().zip(inputs).all(fits)
            && self.outputs.iter().map(Vec::len).eq(outputs.iter().copied())
    }

    /// The handlers that it may end in, if it is a handler itself.
    pub fn onward(&self) -> &[FunctionId] {
        if self.is_handler { &self.handlers } else { &[] }
    }

    /// The registers that hold its inputs.
    pub fn given(&self) -> impl Iterator<Item = Physical> {
        self.inputs.iter().flat_map(Input::registers).copied()
    }
}

impl Input {
    pub fn registers(&self) -> &[Physical] {
        if let Self::Registers(registers) = self { registers } else { &[] }
    }
}

impl fmt::Display for Statement {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let lines = self.text.iter().map(|line| line.text.split_whitespace().collect::<Vec<&str>>().join(" "));
        write!(f, "{} {:?}", self.id, lines.filter(|line| !line.is_empty()).collect::<Vec<String>>().join("\n"))
    }
}

impl Fragment {
    /// The registers that may hold something of its own while it runs. Code that uses the stack may borrow any.
    pub fn working_registers(&self, family: Family) -> RegisterSet {
        let general = if family == Family::Avr { 0..32 } else { Physical::BANK..Physical::BANK + 8 };
        let scratch = [mcs51::A, mcs51::B, mcs51::DPL, mcs51::DPH].into_iter().filter(|_| family == Family::Mcs51);
        let borrowed = general.map(Physical).chain(scratch).filter(|_| self.stack_bytes > 0);
        self.clobbers | self.undeclared | borrowed.chain(self.statement.given()).collect()
    }
}
