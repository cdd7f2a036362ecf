//! Flash contents as files: Intel HEX and raw binary.

use std::path::Path;

use ihex::Record;
use takt_semantics::chip::Chip;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    IntelHex,
    Binary,
}

const ERASED: u8 = 0xFF;
const RECORD_BYTES: usize = 16;
const SEGMENT_BYTES: usize = 1 << 16;

impl Format {
    /// By the extension: `.hex`, `.ihx` or `.bin`.
    pub fn of(path: &Path) -> Option<Self> {
        match path.extension()?.to_ascii_lowercase().to_str()? {
            "hex" | "ihx" => Some(Self::IntelHex),
            "bin" => Some(Self::Binary),
            _ => None,
        }
    }

    /// The file for flash that starts at address 0.
    pub fn encode(self, flash: &[u8]) -> Vec<u8> {
        if self == Self::Binary {
            return flash.into();
        }
        let mut records = Vec::new();
        for (segment, bytes) in (0..).zip(flash.chunks(SEGMENT_BYTES)) {
            records.extend((segment > 0).then_some(Record::ExtendedLinearAddress(segment)));
            let lines = (0..=u16::MAX).step_by(RECORD_BYTES).zip(bytes.chunks(RECORD_BYTES));
            records.extend(lines.map(|(offset, value)| Record::Data { offset, value: value.into() }));
        }
        records.push(Record::EndOfFile);
        ihex::create_object_file_representation(&records).expect("the records are short and end once").into()
    }

    /// The flash from address 0 to the file's last byte, with gaps erased; or what is wrong with the file.
    pub fn decode(self, file: &[u8], chip: &Chip) -> Result<Vec<u8>, String> {
        let mut flash = Vec::new();
        let pieces = if self == Self::Binary { vec![(0, file.into())] } else { hex_pieces(file)? };
        for (start, bytes) in pieces {
            let end = start + bytes.len();
            if end > chip.flash_bytes as usize {
                return Err(format!(
                    "it reaches address {:#x}, but {} has {} bytes of flash",
                    end - 1,
                    chip.name,
                    chip.flash_bytes
                ));
            }
            flash.resize(flash.len().max(end), ERASED);
            flash[start..end].copy_from_slice(&bytes);
        }
        if flash.is_empty() { Err("it holds no code".into()) } else { Ok(flash) }
    }
}

/// The data records of an Intel HEX file, each with its address.
pub fn hex_pieces(file: &[u8]) -> Result<Vec<(usize, Vec<u8>)>, String> {
    let mut pieces = Vec::new();
    let mut base = 0;
    let text = String::from_utf8_lossy(file);
    let lines = text.trim_start_matches('\u{feff}').lines().map(str::trim);
    for (number, line) in (1..).zip(lines).filter(|(_, line)| !line.is_empty()) {
        match Record::from_record_string(line).map_err(|error| format!("line {number}: {error}"))? {
            Record::Data { offset, value } if !value.is_empty() => pieces.push((base + usize::from(offset), value)),
            Record::ExtendedSegmentAddress(segment) => base = usize::from(segment) << 4,
            Record::ExtendedLinearAddress(high) => base = usize::from(high) << 16,
            Record::Data { .. } | Record::StartSegmentAddress { .. } | Record::StartLinearAddress(_) => {}
            Record::EndOfFile => return Ok(pieces),
        }
    }
    Err("it has no end-of-file record".into())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn chip() -> Chip {
        Chip::named("atmega1284p").unwrap()
    }

    #[test]
    fn intel_hex_has_lengths_addresses_and_checksums() {
        assert_eq!(Format::IntelHex.encode(&[0x80, 0xFE]), b":0200000080FE80\n:00000001FF\n");
        let gap = b":0100020012EB\r\n:00000001FF\r\n";
        assert_eq!(Format::IntelHex.decode(gap, &chip()), Ok(vec![0xFF, 0xFF, 0x12]));
    }

    #[test]
    fn flash_past_64_kilobytes_survives_both_formats() {
        let flash: Vec<u8> = (0..70_001_u32).map(|address| (address % 251) as u8).collect();
        for format in [Format::IntelHex, Format::Binary] {
            assert_eq!(format.decode(&format.encode(&flash), &chip()).as_ref(), Ok(&flash));
        }
    }

    #[test]
    fn a_damaged_file_is_refused_with_the_cause() {
        let error = |file: &str| Format::IntelHex.decode(file.as_bytes(), &chip()).unwrap_err();
        assert!(error(":0200000080FE80\n:0200000080FE81\n").starts_with("line 2: "));
        assert_eq!(error(":0200000080FE80\n"), "it has no end-of-file record");
        assert_eq!(error(":00000001FF\n"), "it holds no code");
        let far = ":020000040002F8\n:0100000012ED\n:00000001FF\n";
        assert_eq!(error(far), "it reaches address 0x20000, but atmega1284p has 131072 bytes of flash");
    }
}
