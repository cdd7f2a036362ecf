//! Cycle counts are worked out from the manuals' tables. Each accepted image is also held against the simulator.

use cranelift_entity::EntityRef;

use super::{Rejection, SiteKind, Walker, derive};
use crate::chip::Family;
use crate::data::Space;
use crate::image::{Ending, Image, Simulator};
use crate::isa::avr::Opcode::*;
use crate::isa::mcs51::Opcode as Mcs51;
use crate::isa::{Operand, Watch, avr, mcs51};
use crate::marks::{Label, Mark};
use crate::sketch::{self, STOP, Sketch, address, anchor, function, label, number, pair, register, to};

fn predict(sketch: &Sketch, labels: &[usize]) -> Result<u64, Rejection> {
    let automaton = derive(&sketch.image(), &sketch.chip).unwrap();
    let mut walker = Walker::new(&automaton);
    labels.iter().try_for_each(|&number| walker.step(Label::new(number), |_| ()))?;
    walker.finish(|_| ())
}

/// The image's own run has these labels and takes these cycles.
#[track_caller]
fn accepts(sketch: &Sketch, labels: &[usize], cycles: u64) {
    let image = sketch.image();
    let mut simulator = Simulator::certified(&sketch.chip, &image);
    assert_eq!(simulator.run(u64::MAX), Ok(Ending::Stop));
    assert_eq!((predict(sketch, labels), simulator.cycles), (Ok(cycles), cycles));
}

#[track_caller]
fn rejects_image(image: &Image, reason: &str) {
    let error = derive(image, &sketch::chip(image.family)).unwrap_err();
    assert!(error.reason.contains(reason), "{}", error.reason);
}

#[track_caller]
fn rejects(sketch: &Sketch, reason: &str) {
    rejects_image(&sketch.image(), reason);
}

/// `brcs` on an unknown carry, passing these marks; the way on has one `nop`.
fn branch(sketch: &mut Sketch, jumping: &[Mark], falling: &[Mark]) {
    let notes = sketch.emit(Brcs, [to(anchor(STOP))]);
    (notes.jumping, notes.falling) = (jumping.into(), falling.into());
    sketch.emit(Nop, []);
    sketch.emit(Nop, []);
    sketch.stop();
}

#[test]
fn recursion_pushes_and_pops() {
    let labels = [0, 2, 0, 2, 0, 2, 0, 1, 3, 3, 3];
    accepts(&sketch::recursion(), &labels, 5 + 3 * (2 + 6 + 7) + 7);
    let too_many_returns = predict(&sketch::recursion(), &[0, 1, 3]).unwrap_err();
    assert_eq!(too_many_returns, Rejection { found: Some(Label::new(3)), expected: Vec::new() });
    let cut_short = predict(&sketch::recursion(), &[0]).unwrap_err();
    assert_eq!(cut_short.to_string(), "the trace ends where the cost automaton expects L1 or L2");
}

/// Shifts by an unknown bit, `count` times, with a conditional whose arms differ by `imbalance`.
fn counted_loop(count: Option<i32>, imbalance: usize) -> Sketch {
    let mut sketch = Sketch::new(Family::Avr);
    sketch.begin("shift");
    sketch.emit(Nop, []).arriving = vec![label(0)];
    count.into_iter().for_each(|count| _ = sketch.emit(Ldi, [register(16), number(count)]));
    sketch.bind(0);
    sketch.emit(Lsl, [register(20)]);
    sketch.emit(Brcc, [to(anchor(1))]);
    (0..=imbalance).for_each(|_| _ = sketch.emit(Inc, [register(21)]));
    sketch.bind(1);
    sketch.emit(Dec, [register(16)]);
    sketch.emit(Brne, [to(anchor(0))]);
    sketch.stop();
    sketch
}

#[test]
fn a_counted_loop_with_a_balanced_branch_is_followed() {
    accepts(&counted_loop(Some(200), 0), &[0], 2 + 200 * 6 - 1);
}

#[test]
fn an_unbalanced_branch_is_rejected_with_its_function_and_address() {
    let sketch = counted_loop(Some(2), 1);
    let error = derive(&sketch.image(), &sketch.chip).unwrap_err();
    assert_eq!(error.function, "shift");
    assert_eq!(error.reason, "at 0x0010: two paths with no mark between take 13 and 14 cycles to the stop");
}

#[test]
fn a_loop_with_an_unknown_count_is_rejected() {
    rejects(&counted_loop(None, 0), "two paths with no mark between");
}

#[test]
fn a_count_from_before_a_mark_is_not_known() {
    let mut image = counted_loop(Some(8), 0).image();
    image.certificate.notes.get_mut(&2).unwrap().falling = vec![label(1)];
    rejects_image(&image, "two paths with no mark between");
}

#[test]
fn endless_loops_and_recursions_with_no_mark_are_rejected() {
    for (opcode, reason) in [(Rjmp, "neither a mark nor a constant count"), (Rcall, "a recursion has no mark")] {
        let mut sketch = Sketch::new(Family::Avr);
        sketch.bind(0);
        sketch.emit(opcode, [to(anchor(0))]);
        sketch.stop();
        rejects(&sketch, reason);
    }
}

#[test]
fn a_pointer_that_steps_over_unknown_data_counts_a_loop() {
    let mut sketch = Sketch::new(Family::Avr);
    sketch.emit(Ldi, [register(26), number(0)]);
    sketch.emit(Ldi, [register(27), number(1)]);
    sketch.emit(Clr, [register(1)]);
    sketch.bind(0);
    sketch.emit(LdIncrement, [register(0), pair(avr::X)]);
    sketch.emit(Cpse, [register(26), register(1)]);
    sketch.jump(anchor(0));
    sketch.stop();
    accepts(&sketch, &[], 3 + 255 * 5 + 4);
}

#[test]
fn what_may_change_a_counter_makes_it_unknown() {
    let with = |disturb: fn(&mut Sketch)| {
        let mut sketch = Sketch::new(Family::Mcs51);
        sketch.emit(Mcs51::Mov, [address(0x30), number(4)]);
        disturb(&mut sketch);
        sketch.bind(0);
        sketch.emit(Mcs51::Djnz, [address(0x30), to(anchor(0))]);
        sketch.stop();
        sketch
    };
    let store = |sketch: &mut Sketch| _ = sketch.emit(Mcs51::Mov, [Operand::Indirect(mcs51::r(0)), number(9)]);
    accepts(&with(store), &[], 2 + 1 + 4 * 2);
    let mut object = with(store).image();
    object.static_ram = vec![(Space::Data, 0x30..0x31)];
    rejects_image(&object, "two paths");
    let aimed = with(|sketch| {
        sketch.emit(Mcs51::Mov, [register(mcs51::r(0).0), number(0x30)]);
        sketch.emit(Mcs51::Inc, [Operand::Indirect(mcs51::r(0))]);
    });
    rejects(&aimed, "two paths");
    rejects(&with(|sketch| _ = sketch.emit(Mcs51::Pop, [address(0x30)])), "two paths");
    rejects(&with(|sketch| sketch.emit(Mcs51::Inc, [address(0x30)]).watch = Watch::BOTH), "two paths");
}

#[test]
fn a_write_to_the_status_register_makes_the_flags_unknown() {
    let with = |restores: bool| {
        let mut sketch = Sketch::new(Family::Avr);
        sketch.emit(Sec, []);
        if restores {
            sketch.emit(Out, [address(avr::SREG as i32), register(0)]);
        }
        branch(&mut sketch, &[], &[]);
        sketch
    };
    accepts(&with(false), &[], 3);
    rejects(&with(true), "two paths");
}

#[test]
fn values_that_differ_at_a_merge_become_unknown() {
    let mut sketch = Sketch::new(Family::Avr);
    sketch.emit(Ldi, [register(16), number(2)]);
    sketch.emit(Sbrc, [register(0), number(0)]);
    sketch.emit(Ldi, [register(16), number(3)]);
    sketch.bind(0);
    sketch.emit(Dec, [register(16)]);
    sketch.emit(Brne, [to(anchor(0))]);
    sketch.stop();
    rejects(&sketch, "two paths");
}

#[test]
fn helpers_tail_jumps_and_calls_that_never_return() {
    let mut sketch = Sketch::new(Family::Avr);
    sketch.emit(Rcall, [to(function(0))]);
    sketch.emit(Rcall, [to(function(1))]);
    sketch.emit(Rcall, [to(function(3))]);
    sketch.emit(Ret, []);
    sketch.begin("helper");
    sketch.emit(Ret, []);
    sketch.begin("outer");
    sketch.jump(function(2)).arriving = vec![label(0), label(1)];
    sketch.begin("inner");
    sketch.emit(Ret, []).arriving = vec![label(2)];
    sketch.begin("exit");
    sketch.emit(Nop, []).arriving = vec![label(3)];
    sketch.stop();
    accepts(&sketch, &[0, 1, 2, 3], 7 + 3 + 2 + 4 + 3 + 1);
    let automaton = derive(&sketch.image(), &sketch.chip).unwrap();
    let first = automaton.stretches.values().next().unwrap();
    assert_eq!(automaton.sites[first.from].kind, SiteKind::Reset);
}

#[test]
fn a_return_with_no_call_is_rejected() {
    let mut sketch = Sketch::new(Family::Avr);
    sketch.emit(Ret, []).arriving = vec![label(0)];
    sketch.stop();
    rejects(&sketch, "a return has no call");
}

#[test]
fn marks_must_tell_paths_apart() {
    let with = |jumping: &[Mark], falling: &[Mark]| {
        let mut sketch = Sketch::new(Family::Avr);
        branch(&mut sketch, jumping, falling);
        sketch
    };
    let common_start = with(&[label(0), label(1)], &[label(0), label(2)]);
    assert_eq!([predict(&common_start, &[0, 1]), predict(&common_start, &[0, 2])], [Ok(2), Ok(3)]);
    rejects(&with(&[label(0)], &[label(0)]), "two paths pass L0, and go on at");
    rejects(&with(&[label(0)], &[label(0), label(1)]), "the labels do not tell");
    rejects(&with(&[label(0)], &[]), "no mark tells the path to the stop from the path to L0");
    rejects(&with(&[label(0)], &[label(99)]), "there is no mark L99");
}

#[test]
fn ghosts_are_spelled_out_side_by_side() {
    let with = |others: &[&[Mark]]| {
        let mut sketch = Sketch::new(Family::Avr);
        let (looped, left) = ([label(1)], [label(2)]);
        let ghost = sketch.program.marks.ghost_of_region(&[(0, &looped, 0), (0, &left, 1)], 1).unwrap();
        let other = sketch.program.marks.ghost_of_paths(others.iter().copied()).unwrap();
        branch(&mut sketch, &[ghost], &[other]);
        sketch
    };
    let disjoint = with(&[&[label(1), label(3)], &[label(4)]]);
    let cycles = [&[1, 1, 1, 2][..], &[2], &[1, 3], &[4]].map(|labels| predict(&disjoint, labels));
    assert_eq!(cycles, [Ok(2), Ok(2), Ok(3), Ok(3)]);
    assert!(predict(&disjoint, &[1, 1, 3]).is_err());
    rejects(&with(&[&[label(1), label(2)]]), "the labels do not tell");
    rejects(&with(&[&[label(1), label(1)]]), "the labels do not tell");
}

#[test]
fn a_table_is_computed_with_its_bound() {
    accepts(&sketch::table(0, 2), &[0, 1], 12);
    accepts(&sketch::table(1, 2), &[0, 2], 12);
    accepts(&sketch::table(200, 2), &[0, 3], 5);
    rejects(&sketch::table(0, 3), "which is not listed");
    for (split, reason) in [(None, "with no split"), (Some(mcs51::B), "does not decide its jump")] {
        let mut image = sketch::table(0, 2).image();
        image.certificate.notes.get_mut(&2).unwrap().split = split;
        rejects_image(&image, reason);
    }
}

#[test]
fn first_marks_tell_the_targets_of_a_pointer_apart() {
    accepts(&sketch::pointer_call(0), &[0, 1], 11);
    accepts(&sketch::pointer_call(1), &[0, 2], 12);
    let mut image = sketch::pointer_call(0).image();
    let second = image.certificate.functions[1].code.start;
    image.certificate.notes.get_mut(&second).unwrap().arriving = vec![label(1)];
    rejects_image(&image, "two paths pass L1");
}

#[test]
fn the_bytes_are_held_against_the_certificate() {
    let mut unlisted = sketch::recursion().image();
    unlisted.certificate.notes.remove(&2);
    rejects_image(&unlisted, "the certificate has no instruction");
    let mut reserved = sketch::table(0, 2).image();
    reserved.flash[0] = 0xA5;
    rejects_image(&reserved, "reserved");
    let mut moved_stop = sketch::recursion().image();
    moved_stop.certificate.stop_address = 2;
    rejects_image(&moved_stop, "the stop is no jump to itself");
}
