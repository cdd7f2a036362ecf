//! The values of number, character and string tokens.

use num_bigint::BigUint;
use num_traits::{ToPrimitive, Zero};

use super::lexer::Token;
use super::report::{Checked, Report};
use super::warnings::Warning;

pub struct IntegerLiteral {
    pub value: u64,
    pub is_decimal: bool,
    pub is_unsigned: bool,
    /// How many `l` the suffix has.
    pub longs: usize,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Precision {
    Float,
    Double,
    LongDouble,
}

pub enum Number {
    Integer(IntegerLiteral),
    Float(f32, Precision),
}

/// Also says whether it has GNU's suffix for an imaginary number.
pub fn number(token: Token, report: &mut Report) -> Checked<(Number, bool)> {
    let mut text = report.text(token.name).to_ascii_lowercase();
    text.retain(|character| character != '\'');
    let suffix = text.trim_end_matches(['f', 'i', 'j', 'l', 'u']).len();
    let is_imaginary = text[suffix..].find(['i', 'j']).map(|position| text.remove(suffix + position)).is_some();
    let is_float = text.contains('.') || text.contains(if text.starts_with("0x") { 'p' } else { 'e' });
    let number = if is_float { float(&text) } else { integer(&text).map(Number::Integer) };
    if let Ok(Number::Float(f32::INFINITY, _)) = number {
        report.warn(Warning::Literal, token.span, "this constant is too large for a 32-bit float, and is infinite");
    }
    number.map(|number| (number, is_imaginary)).map_err(|reason| report.error(token.span, reason))
}

fn integer(text: &str) -> Result<IntegerLiteral, String> {
    let (radix, rest) = match text.as_bytes() {
        [b'0', b'x', ..] => (16, &text[2..]),
        [b'0', b'b', ..] => (2, &text[2..]),
        [b'0', ..] => (8, text),
        _ => (10, text),
    };
    let (digits, suffix) = rest.split_at(rest.find(|c: char| !c.is_digit(radix.max(10))).unwrap_or(rest.len()));
    let longs = suffix.strip_prefix('u').or(suffix.strip_suffix('u')).unwrap_or(suffix);
    if digits.is_empty() {
        return Err("this number has no digits".into());
    } else if !matches!(longs, "" | "l" | "ll") {
        return Err(format!("`{suffix}` is not a suffix of an integer constant"));
    } else if let Some(digit) = digits.chars().find(|digit| !digit.is_digit(radix)) {
        return Err(format!("`{digit}` is not a digit in base {radix}"));
    }
    let value = u64::from_str_radix(digits, radix).map_err(|_| "this constant does not fit in 64 bits")?;
    Ok(IntegerLiteral { value, is_decimal: radix == 10, is_unsigned: longs.len() < suffix.len(), longs: longs.len() })
}

fn float(text: &str) -> Result<Number, String> {
    let (digits, precision) = match text.as_bytes().last() {
        Some(b'f') => (&text[..text.len() - 1], Precision::Float),
        Some(b'l') => (&text[..text.len() - 1], Precision::LongDouble),
        _ => (text, Precision::Double),
    };
    let value = digits.strip_prefix("0x").map_or_else(|| digits.parse().ok(), hexadecimal_float);
    value.map(|value| Number::Float(value, precision)).ok_or_else(|| "this is not a valid floating constant".into())
}

fn hexadecimal_float(text: &str) -> Option<f32> {
    let (mantissa, exponent) = text.split_once('p')?;
    let (whole, fraction) = mantissa.split_once('.').unwrap_or((mantissa, ""));
    let digits = BigUint::parse_bytes(format!("{whole}{fraction}").as_bytes(), 16)?;
    // Keep 48 bits and whether any other is set. That is exact in an `f64`, so only the last step rounds.
    let dropped = digits.bits().saturating_sub(48);
    let sticky = digits.trailing_zeros().is_some_and(|zeros| zeros < dropped);
    let kept = (&digits >> dropped).to_u64()? | u64::from(sticky);
    let exponent = i64::from(exponent.parse::<i32>().ok()?) + dropped as i64 - 4 * fraction.len() as i64;
    Some(if digits.is_zero() { 0.0 } else { (kept as f64 * 2f64.powi(exponent.clamp(-400, 400) as i32)) as f32 })
}

/// The prefix of a character constant or string literal.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Encoding {
    Plain,
    Utf8,
    Utf16,
    Utf32,
    Wide,
}

impl Encoding {
    pub fn of(spelling: &[u8]) -> Self {
        match spelling {
            [b'u', b'8', ..] => Self::Utf8,
            [b'u', ..] => Self::Utf16,
            [b'U', ..] => Self::Utf32,
            [b'L', ..] => Self::Wide,
            _ => Self::Plain,
        }
    }
}

/// The code units, each of `unit_bytes`, between the quotes of a token.
pub fn code_units(token: Token, unit_bytes: u8, report: &mut Report) -> Checked<Vec<u32>> {
    let spelling = report.names.bytes(token.name);
    let open = spelling.iter().position(|byte| matches!(byte, b'"' | b'\'')).unwrap_or(0);
    let mut decoder =
        Decoder { rest: &spelling[open + 1..spelling.len() - 1], unit_bytes, units: vec![], remark: None };
    let outcome = decoder.run();
    let Decoder { units, remark, .. } = decoder;
    if let Some(remark) = remark {
        report.warn(Warning::Literal, token.span, remark);
    }
    outcome.map(|()| units).map_err(|reason| report.error(token.span, reason))
}

struct Decoder<'a> {
    rest: &'a [u8],
    unit_bytes: u8,
    units: Vec<u32>,
    remark: Option<String>,
}

impl Decoder<'_> {
    fn run(&mut self) -> Result<(), &'static str> {
        loop {
            let (plain, rest) = self.rest.split_at(self.rest.iter().take_while(|&&byte| byte != b'\\').count());
            if self.unit_bytes == 1 {
                self.units.extend(plain.iter().map(|&byte| u32::from(byte)));
            } else {
                let text = str::from_utf8(plain).map_err(|_| "a wide literal must be written in UTF-8")?;
                text.chars().for_each(|character| self.encode(character));
            }
            let [_, letter, after @ ..] = rest else { return Ok(()) };
            self.rest = if matches!(letter, b'0'..=b'7') { &rest[1..] } else { after };
            self.escape(*letter)?;
        }
    }

    fn escape(&mut self, letter: u8) -> Result<(), &'static str> {
        let value = match letter {
            b'0'..=b'7' => self.digits(8, 3).0,
            b'x' => match self.digits(16, usize::MAX) {
                (_, 0) => return Err("`\\x` needs hexadecimal digits"),
                (value, _) => value,
            },
            b'u' | b'U' => {
                let wanted = if letter == b'u' { 4 } else { 8 };
                let (value, count) = self.digits(16, wanted);
                let character = char::from_u32(value as u32).filter(|_| count == wanted);
                self.encode(character.ok_or("this is not a valid universal character name")?);
                return Ok(());
            }
            b'a' => 7,
            b'b' => 8,
            b't' => 9,
            b'n' => 10,
            b'v' => 11,
            b'f' => 12,
            b'r' => 13,
            b'e' | b'E' => 27,
            b'\\' | b'\'' | b'"' | b'?' => letter.into(),
            _ => {
                self.remark = Some(format!("`\\{}` is not an escape sequence", letter.escape_ascii()));
                letter.into()
            }
        };
        let kept = value & takt_semantics::operators::mask(self.unit_bytes);
        if kept != value {
            self.remark = Some("an escape sequence is too large for a character".into());
        }
        self.units.push(kept as u32);
        Ok(())
    }

    /// The value of up to `most` digits, and how many there were.
    fn digits(&mut self, radix: u32, most: usize) -> (u64, usize) {
        let digits = self.rest.iter().take(most).map_while(|&byte| char::from(byte).to_digit(radix));
        let (value, count) = digits.fold((0u64, 0), |(value, count), digit| {
            (value.saturating_mul(radix.into()).saturating_add(digit.into()), count + 1)
        });
        self.rest = &self.rest[count..];
        (value, count)
    }

    fn encode(&mut self, character: char) {
        match self.unit_bytes {
            1 => self.units.extend(character.encode_utf8(&mut [0; 4]).bytes().map(u32::from)),
            2 => self.units.extend(character.encode_utf16(&mut [0; 2]).iter().map(|&unit| u32::from(unit))),
            _ => self.units.push(character.into()),
        }
    }
}

/// The value of a character constant, before it is wrapped to its type.
pub fn character(token: Token, unit_bytes: u8, char_is_signed: bool, report: &mut Report) -> Checked<i64> {
    let is_plain = Encoding::of(report.names.bytes(token.name)) == Encoding::Plain;
    match code_units(token, unit_bytes, report)?[..] {
        [] => Err(report.error(token.span, "a character constant cannot be empty")),
        [unit] if is_plain && char_is_signed => Ok((unit as i8).into()),
        [unit] => Ok(unit.into()),
        [.., high, low] if is_plain => {
            report.warn(Warning::Literal, token.span, "this character constant has several bytes");
            Ok(((high << 8 | low) as i16).into())
        }
        _ => Err(report.error(token.span, "this character constant does not fit its type")),
    }
}
