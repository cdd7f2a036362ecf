//! The image: the bytes of flash, and the compiler's claims about them.

use std::collections::BTreeMap;
use std::ops::Range;

use crate::asm::Notes;
use crate::data::{Addresses, FunctionId, Space};
use crate::marks::Marks;

#[derive(Clone, Debug)]
pub struct Image {
    /// From address 0.
    pub flash: Vec<u8>,
    pub addresses: Addresses,
    /// The RAM that objects occupy, which no stack may enter. Sorted, and merged where ranges touch.
    pub static_ram: Vec<(Space, Range<u32>)>,
    pub certificate: Certificate,
}

/// Untrusted: the cost checker decodes the bytes and holds them against it. Addresses count bytes.
#[derive(Clone, Debug)]
pub struct Certificate {
    /// An entry for every instruction.
    pub notes: BTreeMap<u32, Notes<u32>>,
    pub functions: Vec<FunctionExtent>,
    /// The jump to itself that ends the program.
    pub stop_address: u32,
    pub marks: Marks,
}

#[derive(Clone, Debug)]
pub struct FunctionExtent {
    pub id: FunctionId,
    pub name: String,
    pub code: Range<u32>,
}
