//! Programs from Csmith, made fit for chips with a 16-bit `int`.
//!
//! Csmith's own support header takes `int` to have 32 bits in its shifts, and computes a 1 KB CRC table, so each
//! program gets a short prelude in its place.

use std::collections::BTreeSet;
use std::fs;
use std::process::Command;

use anyhow::{Context, Result};
use tempfile::TempDir;

use crate::process::output_of;

const OPTIONS: &str = "--no-argc --concise --no-packed-struct --max-array-dim 2 --max-array-len-per-dim 4 \
                       --max-struct-fields 5 --max-union-fields 3 --max-pointer-depth 2";

/// Seeds take these in turn.
const SIZES: [&str; 4] = [
    "--max-funcs 2 --max-block-depth 3 --max-block-size 3 --max-expr-complexity 4",
    "--max-funcs 4 --max-block-depth 2 --max-block-size 4 --max-expr-complexity 3 --no-longlong --no-math64",
    "--max-funcs 3 --max-block-depth 3 --max-block-size 2 --max-expr-complexity 7 --no-longlong --no-math64",
    "--max-funcs 3 --max-block-depth 4 --max-block-size 3 --max-expr-complexity 2 --no-volatiles --inline-function",
];

const PRELUDE: &str = "\
#include <stdint.h>
static uint16_t sum;
__attribute__((noinline)) static void mix32(uint32_t x) { sum = (sum << 5 | sum >> 11) + x + 3 * (x >> 16); }
__attribute__((noinline)) static void mix64(uint64_t x) { mix32(x); mix32(x >> 32); }
#define transparent_crc(x, name, flag) (sizeof(+(x)) > 4 ? mix64(x) : mix32(x))
#define printf(...)
#define crc32_gentab()
#define platform_main_begin()
#define platform_main_end(crc, flag) return sum
";

pub fn program(seed: u64) -> Result<String> {
    let folder = TempDir::new()?;
    fs::write(folder.path().join("platform.info"), "integer size = 2\npointer size = 2\n")?;
    let options = OPTIONS.split_whitespace().chain(SIZES[seed as usize % SIZES.len()].split(' '));
    let text =
        output_of(Command::new("csmith").args(["--seed", &seed.to_string()]).args(options).current_dir(&folder), "")?;
    let (_, code) = text.split_once("#include \"csmith.h\"").context("csmith printed no program")?;
    let words = code.split(|letter: char| !letter.is_ascii_alphanumeric() && letter != '_');
    let operations: BTreeSet<&str> = words.filter(|word| word.starts_with("safe_")).collect();
    let definitions = operations.iter().map(|name| definition(name).with_context(|| format!("csmith calls `{name}`")));
    Ok(format!("{PRELUDE}{}{code}", definitions.collect::<Result<String>>()?))
}

/// Defines an operation such as `safe_lshift_func_int16_t_s_u` for all operands.
fn definition(name: &str) -> Option<String> {
    let (operation, rest) = name.strip_prefix("safe_")?.split_once("_func_")?;
    let (stem, signs) = rest.split_once("_t_")?;
    let (of, bits) = (format!("{stem}_t"), stem.trim_start_matches(char::is_alphabetic).parse::<u32>().ok()?);
    // Arithmetic in this type wraps.
    let plain = format!("uint{}_t", bits.max(16));
    let count = if signs.ends_with('s') { "int" } else { "unsigned" };
    let arithmetic = |operator: &str| (format!(", {of} b"), format!("({plain})a {operator} ({plain})b"));
    let division = |operator: &str| (format!(", {of} b"), format!("b == 0 || b == ({of})-1 ? a : a {operator} b"));
    let shift = |shifted: String| (format!(", {count} b"), format!("b < 0 || b >= {bits} ? a : {shifted} b"));
    let (second, result) = match operation {
        "unary_minus" => (String::new(), format!("-({plain})a")),
        "add" => arithmetic("+"),
        "sub" => arithmetic("-"),
        "mul" => arithmetic("*"),
        "div" => division("/"),
        "mod" => division("%"),
        "lshift" => shift(format!("({plain})a <<")),
        "rshift" => shift("a >>".into()),
        _ => return None,
    };
    Some(format!("static {of} {name}({of} a{second}) {{ return {result}; }}\n"))
}
