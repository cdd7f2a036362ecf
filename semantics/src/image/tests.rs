use super::{Ending, Simulator};
use crate::chip::Family;
use crate::data::{Location, Space};
use crate::isa::mcs51::Opcode as Mcs51;
use crate::isa::{Watch, avr, mcs51};
use crate::sketch::{self, NoInputs, Sketch, address, anchor, label, number, pair, register, to};
use crate::trace::{Access, Event, Execution, Stage};

fn failure(family: Family, flash: &[u8]) -> String {
    Simulator::new(&sketch::chip(family), flash).run(1000).unwrap_err().reason
}

#[test]
fn bare_bytes_run_to_a_jump_to_itself() {
    // mov sp, #0x40; lcall 0x000B; mov dptr, #0x0102; sjmp $; mov 0xFF, #'k'; ret
    let flash = [0x75, 0x81, 0x40, 0x12, 0x00, 0x0B, 0x90, 0x01, 0x02, 0x80, 0xFE, 0x75, 0xFF, b'k', 0x22];
    let mut simulator = Simulator::new(&sketch::chip(Family::Mcs51), &flash);
    assert_eq!(simulator.run(3), Ok(Ending::CycleLimit));
    assert_eq!(simulator.run(u64::MAX), Ok(Ending::Stop));
    assert_eq!((simulator.address, simulator.cycles, simulator.exit_value()), (9, 10, 0x0102));
    assert_eq!((simulator.stack_bytes(), simulator.output), (2, b"k".into()));
}

#[test]
fn bad_code_is_an_error() {
    assert_eq!(failure(Family::Mcs51, &[0x00]), "control runs off the end of the code, at 0x0001");
    assert_eq!(failure(Family::Avr, &[]), "control runs off the end of the code, at 0x0000");
    assert!(failure(Family::Mcs51, &[0x00, 0xA5]).starts_with("the opcode is reserved"));
    assert!(failure(Family::Mcs51, &[0x02, 0x00]).contains("cut short"));
    // lds r0, 0x0900
    assert_eq!(failure(Family::Avr, &[0x00, 0x90, 0x00, 0x09]), "the chip has no memory at data[0x0900], at 0x0000");
}

#[test]
fn a_relative_jump_wraps_around_flash() {
    // rjmp .-4, and at the end of flash, rjmp .-2
    let mut simulator = Simulator::new(&sketch::chip(Family::Avr), &[0xFE, 0xCF]);
    simulator.load(0x7FFE, &[0xFF, 0xCF]);
    assert_eq!((simulator.run(100), simulator.address, simulator.cycles), (Ok(Ending::Stop), 0x7FFE, 2));
}

#[test]
fn loading_bytes_retimes_the_skip_before_them() {
    // cpse r0, r0; nop; then sts 0x0100, r0 in its place
    let mut simulator = Simulator::new(&sketch::chip(Family::Avr), &[0x00, 0x10, 0x00, 0x00]);
    simulator.step().unwrap();
    assert_eq!((simulator.address, simulator.cycles), (4, 2));
    simulator.load(2, &[0x00, 0x92, 0x00, 0x01]);
    simulator.address = 0;
    simulator.step().unwrap();
    assert_eq!((simulator.address, simulator.cycles), (6, 2 + 3));
}

#[test]
fn a_certificate_gives_marks() {
    let sketch = sketch::recursion();
    let image = sketch.image();
    let mut simulator = Simulator::certified(&sketch.chip, &image);
    assert_eq!(sketch::trace(&mut simulator), Ok(sketch::labels_then_exit(&[0, 2, 0, 2, 0, 2, 0, 1, 3, 3, 3], 6)));
    assert_eq!((simulator.cycles, simulator.cycles_at_last_mark(), simulator.stack_bytes()), (57, 50, 11));
}

#[test]
fn only_watched_accesses_are_events_and_a_labelled_loop_spins() {
    let mut sketch = Sketch::new(Family::Avr);
    sketch.emit(avr::Opcode::Sts, [address(0x100), register(0)]);
    sketch.emit(avr::Opcode::Ldi, [register(16), number(b'x'.into())]);
    sketch.emit(avr::Opcode::Sts, [address(0xFF), register(16)]).watch = Watch::WRITES;
    sketch.bind(0);
    sketch.jump(anchor(0)).jumping = vec![label(0)];
    sketch.stop();
    let image = sketch.image();
    let (mut simulator, mut events) = (Simulator::certified(&sketch.chip, &image), Vec::new());
    (0..3).for_each(|_| simulator.advance(&mut NoInputs, &mut events).unwrap());
    let location = Some(Location { space: Space::Data, address: 0xFF });
    let write = Event::Write(Access { location, value: b'x', unknown: 0 });
    assert_eq!(events, [write, Event::Mark(label(0)), Event::Mark(label(0))]);
    assert_eq!((simulator.ending(), simulator.cycles_at_last_mark()), (Some(Ending::Spin), 9));
    assert_eq!(simulator.output, b"x");
}

#[test]
fn the_avr_stack_may_touch_the_objects_but_not_enter_them() {
    let sketch = sketch::recursion();
    let mut image = sketch.image();
    image.static_ram = vec![(Space::Data, 0x100..0x900 - 11)];
    assert_eq!(Simulator::certified(&sketch.chip, &image).run(100), Ok(Ending::Stop));
    image.static_ram[0].1.end += 1;
    let reason = Simulator::certified(&sketch.chip, &image).run(100).unwrap_err().reason;
    assert_eq!(reason, "stack overflow: the stack has room for 10 bytes, at 0x0010 in `sum`");
}

#[test]
fn the_8051_stack_may_not_wrap() {
    let mut sketch = Sketch::new(Family::Mcs51);
    sketch.emit(Mcs51::Mov, [address(0x81), number(0xF0)]);
    sketch.bind(0);
    sketch.emit(Mcs51::Acall, [to(anchor(0))]);
    sketch.stop();
    let reason = Simulator::certified(&sketch.chip, &sketch.image()).run(1000).unwrap_err().reason;
    assert!(reason.starts_with("stack overflow: the stack has room for 15 bytes"), "{reason}");
}

#[test]
fn the_external_stack_may_not_enter_the_objects_or_wrap() {
    let mut sketch = Sketch::new(Family::Mcs51);
    sketch.emit(Mcs51::MovPointer, [pair(mcs51::DPL), number(0x8000)]);
    sketch.bind(0);
    sketch.emit(Mcs51::Dec, [register(mcs51::DPH.0)]).arriving = vec![label(0)];
    sketch.jump(anchor(0));
    sketch.stop();
    let mut image = sketch.image();
    (image.static_ram, image.external_stack) = (vec![(Space::External, 1..0x7C00)], Some([mcs51::DPL, mcs51::DPH]));
    let mut simulator = Simulator::certified(&sketch.chip, &image);
    assert!(simulator.run(1000).unwrap_err().reason.contains("external RAM has room for 1024 bytes"));
    assert_eq!(simulator.external_stack_bytes(), 1024);
    image.static_ram.clear();
    assert!(Simulator::certified(&sketch.chip, &image).run(1000).unwrap_err().reason.contains("room for 32768 bytes"));
}

#[test]
fn a_certificate_must_fit_the_bytes() {
    let sketch = sketch::table(0, 2);
    let reason = |change: fn(&mut super::Image)| {
        let mut image = sketch.image();
        change(&mut image);
        image.check(&sketch.chip).err().map(|error| error.reason).unwrap_or_default()
    };
    assert_eq!(reason(|_| ()), "");
    assert!(reason(|image| _ = image.certificate.notes.insert(1, Default::default())).contains("overlap"));
    assert!(reason(|image| image.flash[4] = 1).contains("the target 0x0006 is not an instruction"));
    assert!(reason(|image| image.certificate.stop_address = 0).contains("no jump to itself"));
    assert!(reason(|image| image.family = Family::Avr).contains("does not fit"));
}

#[test]
fn the_disassembly_shows_the_certificate() {
    let mut image = sketch::recursion().image();
    image.flash.extend([1, 2]);
    let text = image.to_string();
    let lines: Vec<String> = text.lines().map(|line| line.split_whitespace().collect::<Vec<_>>().join(" ")).collect();
    let expected = [
        "0006: ff cf rjmp 0x06 (stop)",
        "",
        "sum:",
        "; mark L0",
        "0008: 80 30 cpi r24, 0x00",
        "000a: 29 f0 breq 0x16 ; jumping L1; falling L2",
    ];
    assert_eq!(lines[3..9], expected);
    assert_eq!(lines.last().unwrap(), "0018: 01 02");
}
