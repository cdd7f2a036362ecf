//! Which registers carry parameters and results.

use takt_semantics::graph::Convention;
use takt_semantics::isa::avr::{X, Y, Z};
use takt_semantics::isa::{Physical, RegisterSet};
use takt_semantics::operators::Width;

use crate::backend::Signature;

/// r8 to r25.
pub const PARAMETER_BYTES: u32 = 18;
/// r18 to r25.
pub const RESULT_BYTES: u32 = 8;

pub fn choose(signature: &Signature) -> Convention {
    // A leaf can keep a pointer where it arrives; any other function would have to move it out of its callees' way.
    let mut pointer_pairs = [Z, X].into_iter().filter(|_| signature.is_leaf);
    let (mut for_parameters, mut for_results) = (Supply::default(), Supply::default());
    let parameters: Vec<Vec<Physical>> = std::iter::zip(&signature.parameters, &signature.pointers)
        .map(|(&width, &is_pointer)| match (is_pointer && width == 2).then(|| pointer_pairs.next()).flatten() {
            Some(low) => vec![low, Physical(low.0 + 1)],
            None => for_parameters.take(width),
        })
        .collect();
    let results = signature.results.iter().map(|&width| for_results.take(width)).collect();
    let lasting: RegisterSet = (3..18).chain([Y.0, Y.0 + 1]).map(Physical).filter(|_| signature.reentrant).collect();
    let preserved = lasting - parameters.iter().flatten().copied().collect();
    Convention { parameters, results, preserved, ..Convention::default() }
}

/// Hands out pairs from r25 down. Odd bytes share a pair, so that none is wasted.
#[derive(Default)]
struct Supply {
    pairs_taken: u16,
    spare: Option<Physical>,
}

impl Supply {
    fn take(&mut self, width: Width) -> Vec<Physical> {
        let first = self.pairs(u16::from(width / 2));
        let mut registers: Vec<Physical> = (first..first + u16::from(width & !1)).map(Physical).collect();
        if width % 2 == 1 {
            let last = self.spare.take().unwrap_or_else(|| {
                let low = self.pairs(1);
                self.spare = Some(Physical(low + 1));
                Physical(low)
            });
            registers.push(last);
        }
        registers
    }

    /// The lowest register of the next `count` pairs.
    fn pairs(&mut self, count: u16) -> u16 {
        self.pairs_taken += count;
        X.0 - 2 * self.pairs_taken
    }
}
