//! Boolean circuits, and the SAT solver that shows an output to be always 0.

use std::cell::Cell;
use std::ops::Not;

use batsat::{BasicSolver, Lit, SolverInterface, lbool};
use rustc_hash::FxHashMap;

/// A wire or its negation.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Bit(Lit);

impl Not for Bit {
    type Output = Self;

    fn not(self) -> Self {
        Self(!self.0)
    }
}

/// Numbers are slices of bits, lowest first.
pub struct Circuit {
    solver: BasicSolver,
    zero: Bit,
    /// By kind (whether it is an exclusive or) and inputs.
    gates: FxHashMap<(bool, Bit, Bit), Bit>,
}

impl Default for Circuit {
    fn default() -> Self {
        let mut solver = BasicSolver::default();
        let zero = Bit(Lit::new(solver.new_var_default(), true));
        solver.add_clause_reuse(&mut vec![!zero.0]);
        Self { solver, zero, gates: FxHashMap::default() }
    }
}

impl Circuit {
    pub fn constant(&self, value: bool) -> Bit {
        if value { !self.zero } else { self.zero }
    }

    pub fn input(&mut self) -> Bit {
        Bit(Lit::new(self.solver.new_var_default(), true))
    }

    fn gate<const N: usize>(&mut self, key: (bool, Bit, Bit), clauses: impl FnOnce(Bit) -> [Vec<Bit>; N]) -> Bit {
        if let Some(&output) = self.gates.get(&key) {
            return output;
        }
        let output = self.input();
        for clause in clauses(output) {
            self.solver.add_clause_reuse(&mut clause.into_iter().map(|bit| bit.0).collect());
        }
        self.gates.insert(key, output);
        output
    }

    pub fn and(&mut self, left: Bit, right: Bit) -> Bit {
        let (low, high) = (left.min(right), left.max(right));
        if low == self.zero || low == !high {
            self.zero
        } else if low == !self.zero || low == high {
            high
        } else {
            self.gate((false, low, high), |output| [vec![!output, low], vec![!output, high], vec![output, !low, !high]])
        }
    }

    pub fn or(&mut self, left: Bit, right: Bit) -> Bit {
        !self.and(!left, !right)
    }

    pub fn xor(&mut self, left: Bit, right: Bit) -> Bit {
        let plain = |bit: Bit| Bit(Lit::new(bit.0.var(), true));
        let (low, high) = (plain(left.min(right)), plain(left.max(right)));
        let output = if low == high {
            self.zero
        } else if low == self.zero {
            high
        } else {
            self.gate((true, low, high), |output| {
                [
                    vec![!output, low, high],
                    vec![!output, !low, !high],
                    vec![output, !low, high],
                    vec![output, low, !high],
                ]
            })
        };
        if (left == plain(left)) == (right == plain(right)) { output } else { !output }
    }

    pub fn choose(&mut self, condition: Bit, then: Bit, otherwise: Bit) -> Bit {
        let (then, otherwise) = (self.and(condition, then), self.and(!condition, otherwise));
        self.or(then, otherwise)
    }

    pub fn any(&mut self, bits: &[Bit]) -> Bit {
        bits.iter().fold(self.zero, |any, &bit| self.or(any, bit))
    }

    /// Wraps at the operands' length.
    pub fn add(&mut self, left: &[Bit], right: &[Bit], mut carry: Bit) -> Vec<Bit> {
        let mut sum = Vec::new();
        for (&left, &right) in left.iter().zip(right) {
            let half = self.xor(left, right);
            sum.push(self.xor(half, carry));
            let (both, passed) = (self.and(left, right), self.and(half, carry));
            carry = self.or(both, passed);
        }
        sum
    }

    pub fn multiply(&mut self, left: &[Bit], right: &[Bit]) -> Vec<Bit> {
        let mut product = vec![self.zero; left.len()];
        for (shift, &factor) in right.iter().enumerate() {
            let partial: Vec<Bit> = left.iter().map(|&bit| self.and(bit, factor)).collect();
            let sum = self.add(&product[shift..], &partial, self.zero);
            product.splice(shift.., sum);
        }
        product
    }

    /// Whether the two numbers are equal for all inputs. `None` if `effort`, counted in the solver's steps, runs out.
    pub fn are_equal(mut self, left: &[Bit], right: &[Bit], effort: u64) -> Option<bool> {
        let differences: Vec<Bit> = left.iter().zip(right).map(|(&left, &right)| self.xor(left, right)).collect();
        let differs = self.any(&differences);
        let steps = Cell::new(0);
        self.solver.cb_mut().set_stop(move || steps.replace(steps.get() + 1) > effort);
        let answer = self.solver.solve_limited(&[differs.0]);
        (answer != lbool::UNDEF).then(|| answer == lbool::FALSE)
    }
}
