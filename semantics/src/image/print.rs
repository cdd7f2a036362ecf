//! The disassembly of an image, with its certificate.

use std::collections::BTreeMap;
use std::fmt;

use super::Image;

const DATA_BYTES_PER_LINE: usize = 16;

impl fmt::Display for Image {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let certificate = &self.certificate;
        let names: BTreeMap<u32, &str> =
            certificate.functions.iter().map(|function| (function.code.start, function.name.as_str())).collect();
        let mut address = 0;
        while let Some(rest @ [_, ..]) = self.flash.get(address as usize..) {
            if let Some(name) = names.get(&address) {
                writeln!(f, "\n{name}:")?;
            }
            let notes = certificate.notes.get(&address);
            let length = if let Some((notes, decoded)) = notes.zip(self.family.instruction_set().decode(rest, address))
            {
                let text = decoded.instruction.display(|value| format!("{value:#04x}"));
                let stop = if address == certificate.stop_address { " (stop)" } else { "" };
                let line = format!("{address:04x}:  {:<12} {text}{stop}", hexadecimal(&rest[..decoded.form.bytes]));
                notes.write(f, &line, |target| format!("{target:#06x}"))?;
                decoded.form.bytes
            } else {
                let next = certificate.notes.range(address + 1..).next().map_or(u32::MAX, |(&next, _)| next);
                let length = rest.len().min((next - address) as usize).min(DATA_BYTES_PER_LINE);
                writeln!(f, "    {address:04x}:  {}", hexadecimal(&rest[..length]))?;
                length
            };
            address += length as u32;
        }
        Ok(())
    }
}

fn hexadecimal(bytes: &[u8]) -> String {
    bytes.iter().map(|byte| format!("{byte:02x}")).collect::<Vec<String>>().join(" ")
}
