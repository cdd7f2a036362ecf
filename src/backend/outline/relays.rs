//! For size, after relaxation: long jumps and calls to one place become short ones to a single jump near them.

use std::collections::BTreeMap;

use takt_semantics::asm::{Line, Notes, Program};
use takt_semantics::isa::{Base, Constant, Effect, Instruction};

use super::placement::{calls, gaps, insert};
use super::{instruction, timed_lines};
use crate::backend::assembly::{Assembly, at};
use crate::backend::fixed::code_end;
use crate::backend::positions::Positions;
use crate::backend::{Target, relax};
use crate::options::Options;
use crate::pass::Refusal;

/// Shortening moves code into reach, and on the 8051 into other pages.
const ROUNDS: usize = 3;
/// How many of the jumps to one place are tried as the shared one.
const MOST_HOSTS: usize = 32;

pub fn run(program: &mut Program, options: &Options) -> Result<(), Refusal> {
    // Code that lies around a fixed address has been fitted to it.
    if program.lines[code_end(program)..].iter().any(|line| matches!(line, Line::Instruction(..))) {
        return Ok(());
    }
    let size = |program: &Program| Positions::of(program, &options.chip).lines[code_end(program) - 1];
    for _ in 0..ROUNDS {
        let Some(mut trial) = shared(program, options) else { break };
        relax::run(&mut trial, options)?;
        if size(&trial) >= size(program) {
            break;
        }
        *program = trial;
    }
    Ok(())
}

/// Where the shared jump is.
#[derive(Clone, Copy)]
enum Host {
    /// The line of a jump that is there already.
    Jump(usize),
    /// The line before which a new one goes.
    Gap(usize),
}

/// With every free jump and call in its shortest form. `None` if none was long.
fn shared(old: &Program, options: &Options) -> Option<Program> {
    let target = crate::backend::target(old.family);
    let (positions, is_timed) = (Positions::of(old, &options.chip), timed_lines(&old.lines));
    let transfer = |position: usize| instruction(&old.lines[position]).expect("it is a jump or a call").0;
    let excess = |position: usize| {
        old.size_of(transfer(position)).saturating_sub(old.size_of(&shortest(target, transfer(position), 0.into())))
    };
    let mut groups: BTreeMap<u32, Vec<usize>> = BTreeMap::new();
    for (position, base) in calls(&old.lines) {
        let is_own = matches!(base, Base::Function(_) | Base::Anchor(_)) && old.fragment(transfer(position)).is_none();
        if is_own && !is_timed[position] && transfer(position).target() == Some(Constant::new(base, 0)) {
            groups.entry(positions.code(base)).or_default().push(position);
        }
    }
    groups.values().flatten().any(|&position| excess(position) > 0).then_some(())?;
    let reaches = |position: usize, line: usize| {
        let short = shortest(target, transfer(position), Constant::number(positions.lines[line].cast_signed()));
        let forms = std::iter::successors(Some(short), |form| target.widen(form));
        let mut shorter = forms.take_while(|form| old.size_of(form) < old.size_of(transfer(position)));
        shorter.any(|form| positions.encode(&form, positions.lines[position]).is_some())
    };

    let (mut program, mut gaps) = (old.clone(), gaps(old, options));
    // The room between two vectors has been given out.
    let last_vector = old.lines.iter().rposition(|line| matches!(line, Line::Vector { .. }));
    gaps.retain(|&gap| Some(gap) > last_vector);
    let mut assembly = Assembly { anchor_bound: old.anchor_bound, ..Assembly::default() };
    // At one line, a new jump comes before the anchor of an old one.
    let mut added: BTreeMap<usize, Vec<Line>> = BTreeMap::new();
    let mut anchors: Vec<(usize, Line)> = Vec::new();
    let mut redirect = |position: usize, destination: Constant| {
        if let Line::Instruction(own, _) = &mut program.lines[position] {
            *own = shortest(target, own, destination);
        }
    };
    for group in groups.values() {
        let destination = |position: usize| transfer(position).target().expect("it is direct");
        group.iter().for_each(|&position| redirect(position, destination(position)));
        let mut users: Vec<usize> = group.iter().copied().filter(|&position| excess(position) > 0).collect();
        let jumps = group.iter().copied().filter(|&position| can_host(&old.lines, position)).take(MOST_HOSTS);
        let mut hosts: Vec<Host> = jumps.map(Host::Jump).chain(gaps.iter().copied().map(Host::Gap)).collect();
        while let Some(&first) = users.first() {
            let served = |host: Host| -> Vec<usize> {
                let (Host::Jump(line) | Host::Gap(line)) = host;
                let is_host = |user: usize| matches!(host, Host::Jump(own) if own == user);
                users.iter().copied().filter(|&user| !is_host(user) && reaches(user, line)).collect()
            };
            let saving = |&host: &Host| {
                let cost = if let Host::Gap(_) = host { old.size_of(transfer(first)) } else { 0 };
                served(host).into_iter().map(excess).sum::<u32>().saturating_sub(cost)
            };
            let may_pay = users.iter().copied().map(excess).sum::<u32>() > old.size_of(transfer(first));
            let candidates = hosts.iter().copied().filter(|host| may_pay || matches!(host, Host::Jump(_)));
            let Some(host) = candidates.max_by_key(saving).filter(|host| saving(host) > 0) else { break };
            let (served, anchor) = (served(host), assembly.fresh_anchor());
            served.iter().for_each(|&user| redirect(user, at(anchor)));
            let is_spent = |line: usize| served.contains(&line) || matches!(host, Host::Jump(own) if own == line);
            users.retain(|&user| !is_spent(user));
            hosts.retain(|&other| !matches!(other, Host::Jump(line) if is_spent(line)));
            match host {
                Host::Jump(line) => anchors.push((line, Line::Anchor(anchor))),
                Host::Gap(line) => {
                    assembly.bind(anchor);
                    assembly.place = instruction(&old.lines[first])?.1.place;
                    assembly.emit(target.jump(destination(first)));
                    added.entry(line).or_default().append(&mut assembly.lines);
                }
            }
        }
    }
    for (line, anchor) in anchors {
        if let [.., Line::Instruction(_, before), Line::Instruction(_, own)] = &mut program.lines[..=line] {
            before.falling.extend(own.arriving.drain(..).chain(own.jumping.drain(..)));
        }
        added.entry(line).or_default().push(anchor);
    }
    program.anchor_bound = assembly.anchor_bound;
    insert(&mut program, added);
    Some(program)
}

fn shortest(target: &dyn Target, transfer: &Instruction, destination: Constant) -> Instruction {
    match transfer.opcode.definition().effect {
        Effect::Call => target.call(destination),
        _ => target.jump(destination),
    }
}

/// Whether the line is a jump that passes no mark, or whose marks can go to the instruction that falls into it.
fn can_host(lines: &[Line], position: usize) -> bool {
    let effect = |position: usize| instruction(&lines[position]).map(|(own, _)| own.opcode.definition().effect);
    let has_marks = |(_, notes): (_, &Notes<Base>)| !notes.arriving.is_empty() || !notes.jumping.is_empty();
    effect(position) == Some(Effect::Jump)
        && (!instruction(&lines[position]).is_some_and(has_marks)
            || effect(position - 1)
                .is_some_and(|before| !matches!(before, Effect::Jump | Effect::Return | Effect::Skip)))
}
