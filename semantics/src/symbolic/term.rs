//! Terms. Equal structure means equal id, and a few identities bring common spellings of a value to one structure.

use std::cell::RefCell;
use std::hash::BuildHasher;
use std::ops::{Add, BitAnd, BitOr, BitXor, Mul, Shl, Shr, Sub};

use rustc_hash::{FxBuildHasher, FxHashMap};

use crate::isa::Word;

/// A number stands for itself. Other terms follow, each after its arguments.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct TermId(u32);

const FIRST_NODE: u32 = 1 << 16;

impl TermId {
    pub const ZERO: Self = Self(0);
    pub const ONE: Self = Self(1);

    pub fn number(value: u16) -> Self {
        Self(value.into())
    }

    pub fn as_number(self) -> Option<u16> {
        self.0.try_into().ok()
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Operator {
    Add,
    Subtract,
    Multiply,
    Quotient,
    And,
    Or,
    Xor,
    /// The second argument is a number below 16, as for `ShiftRight`.
    ShiftLeft,
    ShiftRight,
    IsZero,
    /// The second argument if the first, a bit, is 1; else the third.
    Choose,
    /// Some function of its arguments, known by its tag, whose value has no bits outside the mask.
    Unknown {
        tag: u32,
        mask: u16,
    },
}

impl Operator {
    #[inline]
    pub(super) fn apply(self, [first, second, third]: [u16; 3]) -> u16 {
        match self {
            Self::Add => first.wrapping_add(second),
            Self::Subtract => first.wrapping_sub(second),
            Self::Multiply => first.wrapping_mul(second),
            Self::Quotient => first.checked_div(second).unwrap_or(first),
            Self::And => first & second,
            Self::Or => first | second,
            Self::Xor => first ^ second,
            Self::ShiftLeft => first << second,
            Self::ShiftRight => first >> second,
            Self::IsZero => (first == 0).into(),
            Self::Choose => {
                if first != 0 {
                    second
                } else {
                    third
                }
            }
            // One function among all, for the samples. It favours the values at which carries and tests change.
            Self::Unknown { tag, mask } => {
                let noise = FxBuildHasher.hash_one((tag, first, second, third)).wrapping_mul(0x9E37_79B9_7F4A_7C15);
                mask & match noise >> 60 {
                    0 if mask == 0xFF => 0,
                    1 if mask == 0xFF => 0xFF,
                    _ => (noise >> 32) as u16,
                }
            }
        }
    }
}

/// A term's values under a few choices of the unknowns. Terms whose samples differ are not equal.
pub type Samples = [u16; 16];

pub(super) type Shape = (Operator, [TermId; 3]);

#[derive(Clone, Copy)]
struct Node {
    shape: Shape,
    /// The bits that may be set.
    possible: u16,
    samples: Samples,
}

#[derive(Default)]
struct Arena {
    nodes: Vec<Node>,
    ids: FxHashMap<Shape, TermId>,
    variables: u32,
    /// For two terms and a number of attempts: whether those prove them equal.
    verdicts: FxHashMap<(TermId, TermId, usize), bool>,
}

#[derive(Default)]
pub struct Terms(RefCell<Arena>);

/// Tags below this are the callers' own.
const FIRST_VARIABLE: u32 = 1 << 30;

impl Terms {
    pub fn term(&self, id: TermId) -> Term<'_> {
        Term { terms: Some(self), id }
    }

    /// An unknown that is related to nothing so far.
    pub fn variable(&self, mask: u16) -> TermId {
        let mut arena = self.0.borrow_mut();
        arena.variables += 1;
        let operator = Operator::Unknown { tag: FIRST_VARIABLE + arena.variables, mask };
        let samples = std::array::from_fn(|lane| operator.apply([lane as u16, 0, 0]));
        arena.push(Node { shape: (operator, [TermId::ZERO; 3]), possible: mask, samples })
    }

    /// Unused arguments are zero.
    pub fn apply(&self, operator: Operator, arguments: [TermId; 3]) -> TermId {
        self.0.borrow_mut().apply(operator, arguments)
    }

    /// `None` for a number.
    pub fn shape(&self, id: TermId) -> Option<Shape> {
        self.0.borrow().node(id).map(|node| node.shape)
    }

    /// Loads nest in the values of stores, so a proof meets the same pair along very many ways.
    pub(super) fn remembered(&self, key: (TermId, TermId, usize), prove: impl FnOnce() -> bool) -> bool {
        let known = self.0.borrow().verdicts.get(&key).copied();
        known.unwrap_or_else(|| {
            let verdict = prove();
            self.0.borrow_mut().verdicts.insert(key, verdict);
            verdict
        })
    }

    pub fn possible(&self, id: TermId) -> u16 {
        self.0.borrow().possible(id)
    }

    pub fn samples(&self, id: TermId) -> Samples {
        self.0.borrow().samples(id)
    }
}

impl Arena {
    fn node(&self, id: TermId) -> Option<&Node> {
        Some(&self.nodes[id.0.checked_sub(FIRST_NODE)? as usize])
    }

    fn possible(&self, id: TermId) -> u16 {
        self.node(id).map_or(id.0 as u16, |node| node.possible)
    }

    fn samples(&self, id: TermId) -> Samples {
        self.node(id).map_or([id.0 as u16; 16], |node| node.samples)
    }

    fn push(&mut self, node: Node) -> TermId {
        self.nodes.push(node);
        TermId(FIRST_NODE + self.nodes.len() as u32 - 1)
    }

    fn apply(&mut self, operator: Operator, mut arguments: [TermId; 3]) -> TermId {
        use Operator::*;
        if !matches!(operator, Unknown { .. }) && arguments.iter().all(|id| id.as_number().is_some()) {
            return TermId::number(operator.apply(arguments.map(|id| id.0 as u16)));
        }
        // Numbers have the lowest ids, so they end up second.
        if matches!(operator, Add | Multiply | And | Or | Xor) && arguments[0] < arguments[1] {
            arguments.swap(0, 1);
        }
        if let Some(&id) = self.ids.get(&(operator, arguments)) {
            return id;
        }
        let id = self.simplify(operator, arguments).unwrap_or_else(|| self.create(operator, arguments));
        self.ids.insert((operator, arguments), id);
        id
    }

    fn create(&mut self, operator: Operator, arguments: [TermId; 3]) -> TermId {
        use Operator::*;
        let [first, second, third] = arguments.map(|id| self.possible(id));
        let up_to = |most: Option<u16>| most.map_or(u16::MAX, |most| u16::MAX.unbounded_shr(most.leading_zeros()));
        let possible = match operator {
            Add => up_to(first.checked_add(second)),
            Multiply => up_to(first.checked_mul(second)),
            Subtract => u16::MAX,
            Quotient => up_to(Some(first)),
            And | ShiftLeft | ShiftRight => operator.apply([first, second, 0]),
            Or | Xor => first | second,
            IsZero => 1,
            Choose => second | third,
            Unknown { mask, .. } => mask,
        };
        if possible == 0 {
            return TermId::ZERO;
        }
        let lanes = arguments.map(|id| self.samples(id));
        let samples = std::array::from_fn(|lane| operator.apply([lanes[0][lane], lanes[1][lane], lanes[2][lane]]));
        self.push(Node { shape: (operator, arguments), possible, samples })
    }

    fn binary(&mut self, operator: Operator, left: TermId, right: TermId) -> TermId {
        self.apply(operator, [left, right, TermId::ZERO])
    }

    fn simplify(&mut self, operator: Operator, [first, second, third]: [TermId; 3]) -> Option<TermId> {
        use Operator::*;
        let inner = self.node(first).map(|node| node.shape);
        let shape = |arena: &Self, id: TermId| arena.node(id).map(|node| node.shape);
        Some(match (operator, second.as_number(), inner) {
            (Add | Or | Xor | ShiftLeft | ShiftRight, Some(0), _) => first,
            (And | Or, ..) if first == second => first,
            (Xor | Subtract, ..) if first == second => TermId::ZERO,
            (Subtract, Some(number), _) => self.binary(Add, first, TermId::number(number.wrapping_neg())),
            (And, Some(mask), _) if self.possible(first) & !mask == 0 => first,
            (Add | And | Xor, Some(number), Some((same, [value, other, _])))
                if same == operator && other.as_number().is_some() =>
            {
                self.binary(operator, value, TermId::number(operator.apply([number, other.0 as u16, 0])))
            }
            // The bytes of a pair.
            (And | ShiftRight, Some(number), Some((Or, [one, other, _]))) => {
                let vanishes = |id: TermId| operator.apply([self.possible(id), number, 0]) == 0;
                let (_, kept) = [(one, other), (other, one)].into_iter().find(|&(lost, _)| vanishes(lost))?;
                self.binary(operator, kept, second)
            }
            (ShiftRight, Some(count), Some((ShiftLeft, [value, same, _]))) if same == second => {
                self.binary(And, value, TermId::number(u16::MAX >> count))
            }
            (ShiftLeft, Some(count), Some((ShiftRight, [value, same, _]))) if same == second => {
                self.binary(And, value, TermId::number(u16::MAX << count))
            }
            // A pair of the bytes.
            (Or, _, Some((And, [value, TermId(one @ ..FIRST_NODE), _]))) => match shape(self, second)? {
                (And, [same, TermId(other @ ..FIRST_NODE), _]) if same == value => {
                    self.binary(And, value, TermId(one | other))
                }
                _ => return None,
            },
            (Choose, ..) if second == third => second,
            (Choose, _, None) => {
                if first == TermId::ZERO {
                    third
                } else {
                    second
                }
            }
            (Choose, _, Some((Xor, [opposite, TermId::ONE, _]))) => self.apply(Choose, [opposite, third, second]),
            (Choose, ..) => match (shape(self, second), shape(self, third)) {
                (Some((Choose, [same, then, _])), _) if same == first => self.apply(Choose, [first, then, third]),
                (_, Some((Choose, [same, _, otherwise]))) if same == first => {
                    self.apply(Choose, [first, second, otherwise])
                }
                _ => return None,
            },
            _ => return None,
        })
    }
}

/// A term with its arena, so that instructions can compute with it. A number needs no arena.
#[derive(Clone, Copy)]
pub struct Term<'a> {
    terms: Option<&'a Terms>,
    pub id: TermId,
}

impl Term<'_> {
    fn combine(self, operator: Operator, other: Self) -> Self {
        let terms = self.terms.or(other.terms);
        let id = match terms {
            Some(terms) => terms.apply(operator, [self.id, other.id, TermId::ZERO]),
            None => TermId::number(operator.apply([self.id.0 as u16, other.id.0 as u16, 0])),
        };
        Self { terms, id }
    }
}

macro_rules! operators {
    ($($name:ident $method:ident $right:ty => $operator:ident,)*) => {$(
        impl<'a> $name<$right> for Term<'a> {
            type Output = Self;

            fn $method(self, right: $right) -> Self {
                self.combine(Operator::$operator, right.into())
            }
        }
    )*};
}

operators! {
    Add add Term<'a> => Add,
    Sub sub Term<'a> => Subtract,
    Mul mul Term<'a> => Multiply,
    BitAnd bitand Term<'a> => And,
    BitOr bitor Term<'a> => Or,
    BitXor bitxor Term<'a> => Xor,
    Shl shl usize => ShiftLeft,
    Shr shr usize => ShiftRight,
}

impl From<usize> for Term<'_> {
    fn from(count: usize) -> Self {
        Self::number(count as u16)
    }
}

impl Word for Term<'_> {
    fn number(value: u16) -> Self {
        Self { terms: None, id: TermId::number(value) }
    }

    fn is_zero(self) -> Self {
        self.combine(Operator::IsZero, Self::number(0))
    }

    fn quotient(self, divisor: Self) -> Self {
        self.combine(Operator::Quotient, divisor)
    }
}
