use std::process::Stdio;

use takt::frontend::programs::{self, ProgramFiles};
use takt::outputs::image_file::Format;
use takt::{Chip, Level, Options, Plan, Request};

use crate::{CHIPS, Project, SUM};

#[test]
fn every_format_holds_the_same_flash() {
    let project = Project::new(SUM);
    for chip in CHIPS {
        let sizes = project.takt(&format!("build a.c --mcu {chip} -o a.bin --json")).exits(0).json();
        let flash = project.read("a.bin");
        assert_eq!(sizes["flash_bytes"], flash.len());
        for name in ["a.hex", "a.ihx"] {
            project
                .takt(&format!("build a.c --mcu {chip} -o {name}"))
                .exits(0)
                .prints(&format!(" {} of ", flash.len()));
            assert_eq!(Format::IntelHex.decode(&project.read(name), &Chip::named(chip).unwrap()).as_ref(), Ok(&flash));
        }
    }
}

#[test]
fn ram_use_counts_the_objects() {
    let project = Project::new("volatile char bytes[300]; int main(void) { return bytes[299]; }");
    assert_eq!(project.takt("build a.c --json").json()["ram_bytes"], 300);
    assert_eq!(project.takt("build a.c --mcu 8052 --json").json()["external_ram_bytes"], 300);
}

#[test]
fn a_refused_command_exits_1_with_the_cause() {
    let project = Project::new(SUM);
    project.takt("build a.c -o a.srec").exits(1).says("must end in .hex, .ihx, .bin or .elf");
    project.takt("build a.c -o missing/a.hex").exits(1).says("cannot write missing/a.hex");
    project.takt("build b.c").exits(1).says("b.c");
    project.takt("build a.c --mcu atmega238p").exits(1).says("did you mean `atmega328p`?");
    project.takt("build a.c -O7").exits(1).says("the levels are");
    project.takt("build a.c --clock fast").exits(1).says("such as 16MHz");
    project.takt("build a.c --emit rlt").exits(1).says("no stage named `rlt`; its stages are clight, label,");
    project.takt("cost a.c -o a.c").exits(1).says("is also an input");
    assert_eq!(project.read("a.c"), SUM.as_bytes());
}

#[test]
fn a_failed_build_leaves_the_earlier_output() {
    let project = Project::new("int main(void) { return missing; }")
        .with("undefined.c", "int a[2]; volatile int i = 2; int main(void) { return a[i]; }")
        .with("a.hex", "earlier");
    project.takt("build a.c -o a.hex").exits(1).says("a.c:1:25");
    project.takt("build undefined.c --validate -o a.hex").exits(1).says("undefined behaviour");
    assert_eq!(project.read("a.hex"), b"earlier");
}

#[test]
fn what_does_not_fit_says_what_and_by_how_much() {
    let project = Project::new("volatile char huge[3000]; int main(void) { return huge[5]; }");
    let outcome = project.takt("build a.c -o a.hex").exits(1);
    outcome
        .says("error: the program needs 3,002 bytes of RAM, 954 more than the 2,048")
        .says("`huge` takes 3,000 bytes")
        .says("the stack takes 2 bytes");
    assert!(!project.path("a.hex").exists());

    let long = format!("volatile long a, b; int main(void) {{ {} return 0; }}", "a = b;".repeat(1100));
    Project::new(&long).takt("build a.c -Os").exits(1).says("bytes of flash").says("`main` takes");
}

#[test]
fn a_program_that_does_not_fit_for_speed_is_built_for_size() {
    let build = |program: &ProgramFiles, level: Level, flash_bytes: usize| {
        let request = Request { files: program.files.clone(), ..Request::default() };
        let mut chip = Chip::named("atmega328p").unwrap();
        chip.flash_bytes = flash_bytes as u32;
        takt::compile(&request, &Options::new(chip, level), Plan::keeping_stages())
    };
    let programs = programs::in_folder("corpus/bench".as_ref()).unwrap();
    let program = programs.iter().find(|program| program.name == "epoch_format").unwrap();
    let small = build(program, Level::Size, 1 << 15).image().unwrap().flash.clone();
    let cycles = |compilation: &takt::Compilation| {
        let validation = takt::validate(compilation, 10_000_000);
        assert!(validation.is_ok() && validation.exit() == Some(0));
        validation.cycles.unwrap()
    };
    let fitted = build(program, Level::Speed, small.len());
    assert_eq!(fitted.image().unwrap().flash, small);
    let note = &fitted.messages()[0].message;
    assert!(note.starts_with("at -O2 the program needs ") && note.ends_with(" with -Os"), "{note}");
    // With a little more room, the functions that run most stay fast.
    let mixed = build(program, Level::Speed, small.len() * 5 / 4);
    let note = &mixed.messages()[0].message;
    assert!(note.contains("uses -Os for all but `"), "{note}");
    assert!(cycles(&mixed) < cycles(&fitted) * 3 / 4);
    let refused = build(program, Level::Speed, small.len() - 2).messages();
    assert!(refused[1].message.contains("bytes of flash, 2 more than"), "{refused:?}");
}

#[test]
fn flags_are_spelt_as_c_compilers_take_them() {
    let project = Project::new("#include <one.h>\n#include <two.h>\nint start(void) { return ONE + TWO + A + B; }")
        .with("x/one.h", "#define ONE 1")
        .with("y/two.h", "#define TWO 20");
    project.takt("run -Dstart=main -DA -D B=100 -Ix -I y -O0 -Os a.c").exits(122);
    project.takt("build -E -DA=3 -Ix -Iy a.c").exits(0).prints("return 1 + 20 + 3 + B;");
}

#[test]
fn warning_flags_decide_whether_a_warning_is_shown_or_fatal() {
    let project = Project::new("#warning careful\nint main(void) { return 0; }");
    project.takt("build a.c").exits(0).says("careful");
    project.takt("build a.c -Wall -Werror").exits(1).says("careful");
    for flag in ["-w", "-Wno-cpp"] {
        assert_eq!(project.takt(&format!("build a.c {flag}")).exits(0).errors, "");
    }
}

#[test]
fn a_language_names_its_last_stage() {
    let project = Project::new(SUM);
    let stages = project.takt("validate a.c --json").json()["stages"].as_array().unwrap().clone();
    let names: Vec<&str> = stages.iter().map(|stage| stage["name"].as_str().unwrap()).collect();
    let emit = |name: &str| project.takt(&format!("build a.c --emit {name}")).exits(0).output;
    for pair in ["clight", "rtl", "ertl", "ltl", "asm", "image"].windows(2) {
        let last = names[names.iter().position(|&name| name == pair[1]).unwrap() - 1];
        assert_eq!(emit(pair[0]), emit(last), "{last}");
    }
    assert_ne!(emit("rtl.1"), emit("rtl"));
}

#[test]
fn a_stage_is_printed_even_if_a_later_one_fails() {
    let project = Project::new("volatile char huge[3000]; int main(void) { return huge[5]; }");
    project.takt("build a.c --emit rtl").exits(0).prints("huge");
    project.takt("build a.c --emit rtl -o a.hex").exits(1).prints("huge");
}

#[test]
fn a_closed_pipe_ends_a_command_quietly() {
    let project = Project::new("#include <stdio.h>\nint main(void) { for (;;) putchar('x'); }");
    for line in ["build a.c --emit asm", "run a.c", "run a.c --stage clight", "cost a.c", "mcus"] {
        let (reader, writer) = std::io::pipe().unwrap();
        drop(reader);
        let done = project.command(line).stdout(writer).stderr(Stdio::piped()).output().unwrap();
        assert_eq!((done.status.code(), String::from_utf8_lossy(&done.stderr).as_ref()), (Some(0), ""), "{line}");
    }
}

#[test]
fn the_chips_are_listed_a_line_each() {
    let project = Project::new("");
    assert_eq!(project.takt("mcus").prints("atmega1284p").output.lines().count(), Chip::all().len());
    let listed = project.takt("mcus --json").json();
    let part = listed["mcus"].as_array().unwrap().iter().find(|part| part["name"] == "atmega328p").unwrap();
    assert_eq!(part["flash_bytes"], 32768);
}

#[test]
fn passes_can_be_timed() {
    Project::new(SUM).takt("build a.c --time-passes").exits(0).says("pass{name=ertl}").says("check{name=ertl}");
}

#[cfg(unix)]
#[test]
fn an_output_that_is_a_link_stays_one() {
    let project = Project::new("int main(void) { return 0; }").with("real.hex", "");
    std::os::unix::fs::symlink("real.hex", project.path("link.hex")).unwrap();
    project.takt("build a.c -o link.hex").exits(0);
    assert!(project.path("link.hex").is_symlink() && project.read("real.hex").starts_with(b":"));
}

#[test]
fn a_stage_is_shown_whatever_is_still_to_be_placed() {
    for program in
        ["corpus/mcs51/arguments_in_both_pointers.c", "corpus/bench/modbus_slave.c", "corpus/bench/lzss_log.c"]
    {
        let project = Project::new(&std::fs::read_to_string(program).unwrap());
        for stage in ["ertl", "ltl", "asm"] {
            project.takt(&format!("build a.c --mcu 8052 -Os --emit {stage}")).exits(0).prints("main");
        }
    }
}
