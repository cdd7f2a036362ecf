//! Places in the C source.

use cranelift_entity::entity_impl;

/// A source file. The front end keeps its name and text.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct FileId(u32);
entity_impl!(FileId, "file");

/// Lines and columns count from 1. The default, line 0, stands for code with no source, such as start-up.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Place {
    pub file: FileId,
    pub line: u32,
    pub column: u32,
}

impl Place {
    pub fn is_known(self) -> bool {
        self.line != 0
    }
}
