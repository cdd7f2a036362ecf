//! The stated limits. Together they bound the stack, time and memory that any input can take.

/// Bytes in one source or embedded file.
pub const FILE_BYTES: usize = 16 << 20;
/// Tokens in all distinct source files together.
pub const SOURCE_TOKENS: usize = 8_000_000;
/// Tokens that preprocessing leaves of one translation unit.
pub const UNIT_TOKENS: usize = 2_000_000;
/// Tokens that preprocessing reads, copies or makes for one translation unit. A long token counts as several.
pub const PREPROCESSOR_STEPS: usize = 8_000_000;
pub const INCLUDE_DEPTH: usize = 200;
/// Brackets, blocks, declarators, prefix operators and macro calls inside one another.
pub const NESTING: usize = 256;
/// Operators on the way from the top of an expression to an operand.
pub const EXPRESSION_DEPTH: u32 = 10_000;
/// Operators and operands in the whole program, implicit ones included.
pub const EXPRESSION_NODES: usize = 3_000_000;
/// Statements and `switch` arms in the Clight program.
pub const CLIGHT_STATEMENTS: usize = 500_000;
/// The parts of a type when it is written out without `typedef` names.
pub const TYPE_PARTS: u32 = 4096;
/// Bytes in an object, and elements in an array: the largest `size_t`.
pub const OBJECT_BYTES: u32 = 0xFFFF;
/// Bytes in all the static objects that a program defines, and in the output of `-E`.
pub const STATIC_BYTES: usize = 64 << 20;
/// Values that range designators, and operators on vectors and complex numbers, expand to in one program.
pub const EXPANDED_VALUES: usize = 500_000;
pub const VECTOR_BYTES: u32 = 256;
pub const ERRORS: usize = 20;
pub const WARNINGS: usize = 500;
