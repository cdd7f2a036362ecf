use super::Line;
use crate::chip::Family;
use crate::isa::avr::Opcode::*;
use crate::isa::{Constant, Operand, mcs51};
use crate::running::FILL;
use crate::sketch::{self, STOP, Sketch, address, anchor, function, label, labels_then_exit, number, register, to};
use crate::trace::{Event, Stage};

fn run(sketch: &Sketch) -> Result<Vec<Event>, String> {
    sketch.program.check(&sketch.chip).unwrap();
    sketch::trace(&mut *sketch.program.start(&sketch.chip, &sketch.image().addresses)).map_err(|stuck| stuck.reason)
}

#[test]
fn calls_pass_their_marks_on_return() {
    assert_eq!(run(&sketch::recursion()), Ok(labels_then_exit(&[0, 2, 0, 2, 0, 2, 0, 1, 3, 3, 3], 6)));
}

#[test]
fn an_indirect_jump_or_call_finds_its_line_among_its_targets() {
    assert_eq!(run(&sketch::table(1, 2)), Ok(labels_then_exit(&[0, 2], 12)));
    assert_eq!(run(&sketch::table(2, 2)), Ok(labels_then_exit(&[0, 3], 0)));
    assert!(run(&sketch::table(2, 3)).unwrap_err().contains("none of its targets"));
    assert_eq!(run(&sketch::pointer_call(1)), Ok(labels_then_exit(&[0, 2], 1)));
    assert!(run(&sketch::pointer_call(2)).unwrap_err().contains("none of its targets"));
}

#[test]
fn a_branch_need_not_reach_and_ram_starts_undefined() {
    let mut sketch = Sketch::new(Family::Avr);
    sketch.emit(Lds, [register(24), address(0x100)]);
    sketch.emit(Cpse, [register(0), register(0)]).jumping = vec![label(0)];
    sketch.emit(Ldi, [register(24), number(0)]).arriving = vec![label(1)];
    sketch.emit(Brcc, [to(anchor(STOP))]);
    (0..1000).for_each(|_| _ = sketch.emit(Ret, []));
    sketch.stop();
    let events = sketch::trace(&mut *sketch.program.start(&sketch.chip, &Default::default()));
    assert_eq!(events, Ok(labels_then_exit(&[0], i16::from_le_bytes([FILL; 2]))));
}

#[test]
fn control_that_goes_astray_is_stuck() {
    let mut off_the_end = Sketch::new(Family::Avr);
    off_the_end.jump(anchor(0));
    off_the_end.stop();
    off_the_end.bind(0);
    off_the_end.emit(Nop, []);
    assert_eq!(run(&off_the_end).unwrap_err(), "control runs off the end of the code");
    let mut stray_return = Sketch::new(Family::Mcs51);
    stray_return.emit(mcs51::Opcode::Ret, []);
    stray_return.stop();
    assert_eq!(run(&stray_return).unwrap_err(), "the return address is not that of any call");
}

#[test]
fn malformed_assembly_is_refused() {
    let refuses = |change: fn(&mut Sketch), reason: &str| {
        let mut sketch = sketch::recursion();
        change(&mut sketch);
        let error = sketch.program.check(&sketch.chip).unwrap_err();
        assert!(error.reason.contains(reason), "{}", error.reason);
    };
    refuses(|sketch| _ = sketch.emit(Ldi, [register(1), number(0)]), "`ldi r1, 0`: no form admits");
    refuses(|sketch| _ = sketch.emit(Ldi, [register(16), number(256)]), "out of range");
    refuses(|sketch| _ = sketch.emit(In, [register(16), address(0x1F)]), "out of range");
    refuses(|sketch| _ = sketch.emit(mcs51::Opcode::Nop, []), "another instruction set");
    refuses(|sketch| _ = sketch.jump(anchor(5)), "does not have");
    refuses(|sketch| _ = sketch.emit(Rjmp, [Operand::Target(Constant::new(anchor(0), 2))]), "has an offset");
    refuses(|sketch| sketch.emit(Icall, []).targets = vec![function(4)], "no function or anchor");
    refuses(|sketch| sketch.bind(0), "defined twice");
    refuses(|sketch| sketch.emit(Nop, []).jumping = vec![label(0)], "never jumps");
    refuses(|sketch| sketch.emit(Ret, []).falling = vec![label(0)], "never goes on");
    refuses(|sketch| sketch.program.lines.retain(|line| !matches!(line, Line::Anchor(_))), "stop anchor");
}
