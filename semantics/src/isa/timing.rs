//! How many cycles each instruction takes on a core.

use super::Decoded;

/// What a core's rules may test besides the instruction itself.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Situation {
    /// The branch is taken, or the skip skips.
    pub taken: bool,
    /// The length of the instruction that follows in memory.
    pub next_bytes: usize,
    pub address: u32,
}

#[derive(Debug)]
pub struct Timing {
    /// What a cycle is on this core, for reports: "cycles" or "machine cycles".
    pub unit: String,
    pub clocks_per_cycle: u32,
}

impl Timing {
    pub fn cycles(&self, _decoded: &Decoded, _situation: Situation) -> u32 {
        todo!()
    }
}

impl crate::chip::Chip {
    pub fn timing(&self) -> &'static Timing {
        todo!()
    }
}
