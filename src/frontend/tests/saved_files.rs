//! Files as people save them, the search for them, and `-E`.

use expect_test::expect;
use takt_semantics::data::Initial;

use super::{AVR, Project};
use crate::frontend::preprocess;

const CLEAN: &str =
    "/* NOTE */\n#define TWO \\\n    2 // NOTE\nchar text[] = \"a\\\nb\";\nint main(void) { return text[TWO]; }\n";

fn with_note(note: &[u8]) -> Vec<u8> {
    CLEAN.split("NOTE").map(str::as_bytes).collect::<Vec<_>>().join(note)
}

#[test]
fn the_way_a_file_is_saved_does_not_change_the_program() {
    let clean = Project::of(AVR, CLEAN).program();
    let variants: [(&str, Vec<u8>); 8] = [
        ("CRLF", CLEAN.replace('\n', "\r\n").into()),
        ("CR", CLEAN.replace('\n', "\r").into()),
        ("byte-order mark", format!("\u{feff}{CLEAN}").into()),
        ("no final newline", CLEAN.trim_end().into()),
        ("DOS end mark", format!("{CLEAN}\x1A").into()),
        ("space after a backslash", CLEAN.replace("\\\n", "\\ \n").into()),
        ("Latin-1", with_note(b"caf\xE9 \xFF")),
        ("GBK that ends in the byte of a backslash", with_note(b"\xD6\xD0\x81\x5C")),
    ];
    for (name, bytes) in variants {
        assert_eq!(Project::of(AVR, bytes).program(), clean, "{name}");
    }
    assert_eq!(Project::new(AVR, &[("my firmwäre/é x.c", CLEAN)]).program(), clean);
}

#[test]
fn bytes_in_strings_are_kept() {
    let program = Project::of(AVR, b"char text[] = \"\xE9\xD6\xD0\";\nint main(void) { return *text; }").program();
    let initial = &program.globals.values().next().unwrap().initial;
    assert_eq!(*initial, Initial::Bytes { bytes: b"\xE9\xD6\xD0\0".into(), relocations: Vec::new() });
}

#[test]
fn utf16_is_named() {
    for mark in ["", "\u{feff}"] {
        for order in [u16::to_le_bytes, u16::to_be_bytes] {
            let bytes: Vec<u8> = format!("{mark}{CLEAN}").encode_utf16().flat_map(order).collect();
            assert_eq!(Project::of(AVR, bytes).summary(), "Error: `main.c` is saved as UTF-16; save it as UTF-8\n");
        }
    }
}

#[test]
fn a_caret_follows_bytes_that_are_not_utf8() {
    expect![[r#"
        error: `y` is not declared
         --> main.c:1:18
          |
        1 | /* �� */    int x = y;
          |                     ^
    "#]]
    .assert_eq(&Project::of(AVR, b"/* \xE9\xE9 */\tint x = y;").compile().1);
}

#[test]
fn headers_are_found_in_order_and_the_output_keeps_tokens_apart() {
    let files = [
        (
            "main.c",
            "#include \"sub\\own.h\"\n#include \"sub/../sub/own.h\"\n#include <shared.h>\n#define MINUS -\n-MINUS LEVEL GONE\n",
        ),
        ("sub/own.h", "#pragma once\n#include \"shared.h\"\n"),
        ("sub/shared.h", "beside\n"),
        ("first/shared.h", "first\n#include_next <shared.h>\n"),
        ("second/shared.h", "\n\n  second __LINE__\n"),
    ];
    let mut project = Project::new(AVR, &files);
    project.request.include_folders = ["first", "second"].map(|name| project.folder.path().join(name)).into();
    project.request.definitions = vec!["LEVEL=3".into(), "GONE".into()];
    project.request.undefinitions = vec!["GONE".into()];
    let text = preprocess(&project.request, &project.chip).text.unwrap();
    expect![[r##"
        # 1 "sub/shared.h"
        beside
        # 1 "first/shared.h"
        first
        # 3 "second/shared.h"
          second 3
        # 5 "main.c"
        - - 3 GONE
    "##]]
    .assert_eq(&project.without_folder(str::from_utf8(&text).unwrap()));
}

#[test]
fn the_users_macros_and_headers_do_not_reach_the_library() {
    let files =
        [("main.c", "int atoi(const char *);\nint main(void) { return atoi(\"0\"); }"), ("stdlib.h", "#error mine")];
    let mut project = Project::new(AVR, &files);
    let plain = project.program();
    project.request.include_folders = vec![project.folder.path().into()];
    project.request.definitions = vec!["while=)".into()];
    assert_eq!(project.program().to_string(), plain.to_string());
}

#[test]
fn a_file_that_cannot_be_read_is_named() {
    let mut project = Project::of(AVR, "");
    project.request.files = vec![project.folder.path().join("absent.c")];
    assert!(project.summary().starts_with("Error: cannot read `absent.c`: "));
}
