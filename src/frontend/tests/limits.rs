//! Each limit: what is past it gets an error that says so, and what is within it compiles.

use takt_semantics::clight::{Statement, StatementKind};

use super::{AVR, Project};
use crate::frontend::limits;

#[track_caller]
fn refused(text: &str, cause: &str) {
    let summary = Project::of(AVR, text).summary();
    assert!(summary.lines().next().is_some_and(|first| first.contains(cause)), "{summary:.500}");
}

fn in_main(body: &str) -> String {
    format!("volatile int v; int *p; int main(void) {{ {body}; return 0; }}")
}

fn nest(open: &str, middle: &str, close: &str, depth: usize) -> String {
    format!("{}{middle}{}", open.repeat(depth), close.repeat(depth))
}

/// `count` definitions, each in terms of the one before.
fn chain(count: usize, link: impl Fn(usize, usize) -> String) -> String {
    (0..count).map(|before| link(before + 1, before)).collect()
}

#[test]
fn nesting() {
    let forms = [
        ("(", "v", ")"),
        ("{", "", "}"),
        ("- ", "v", ""),
        ("(int)", "v", ""),
        ("sizeof ", "v", ""),
        ("v = ", "v", ""),
        ("v ? 1 : ", "v", ""),
        ("p[", "v", "]"),
        ("if (v) ", "v", ""),
        ("while (v) ", "v", ""),
        ("({", "v", ";})"),
        ("(int){", "v", "}"),
        ("struct { ", "int x", "; } x"),
        ("typeof(", "v", ")"),
        ("void f(void) {", "", "}"),
    ];
    for (open, middle, close) in forms {
        assert!(Project::of(AVR, in_main(&nest(open, middle, close, 63))).compile().0.program.is_some(), "{open}");
        refused(&in_main(&nest(open, middle, close, 5000)), "the nesting here exceeds the limit");
    }
    refused(&format!("int {};", nest("(", "x", ")", 5000)), "the nesting here");
    refused(&format!("int x = {};", nest("{", "1", "}", 5000)), "the nesting here");
    refused(&format!("#if {}\n#endif", nest("(", "1", ")", 5000)), "the nesting here");
    refused(&format!("#define F(x) x\n{}", nest("F(", "1", ")", 300)), "the nesting here");
    refused(&format!("int {}x;", "*".repeat(5000)), "the nesting of this type");
    let records = chain(300, |this, before| format!("struct s{this} {{ struct s{before} x; }};"));
    refused(&format!("struct s0 {{ char x; }}; {records}"), "the nesting of this type");
    let functions = chain(30, |this, before| format!("typedef void (*t{this})(t{before}, t{before});"));
    refused(&format!("typedef int t0; {functions}"), "the number of parts in this type");
}

fn depth(statements: &[Statement]) -> usize {
    let inner = statements.iter().map(|statement| match &statement.kind {
        StatementKind::If { then, otherwise, .. } => depth(then).max(depth(otherwise)),
        _ => 0,
    });
    1 + inner.max().unwrap_or(0)
}

#[test]
fn long_chains_give_shallow_clight() {
    let most = limits::EXPRESSION_DEPTH as usize - 10;
    let chains = [" + *p", " && v", " || v", ", v"].map(|link| format!("v = (v{})", link.repeat(most)));
    let cases: String = (0..most).map(|value| format!("case {value}: ")).collect();
    for body in
        chains.into_iter().chain([format!("{}v", "if (v) v = 1; else ".repeat(most)), format!("switch (v) {cases} v")])
    {
        // The check of well-formedness recurses on this thread's small stack.
        let program = Project::of(AVR, in_main(&body)).program();
        assert!(program.functions.values().all(|function| depth(&function.body) < 100));
    }
    for link in [" + v", ", v", " && v"] {
        refused(&in_main(&format!("v{}", link.repeat(most + 20))), "the depth of this expression");
    }
}

#[test]
fn includes() {
    refused("#include \"main.c\"", "the depth of includes exceeds the limit");
    let mut files: Vec<(String, String)> =
        (0..40).map(|n| (format!("{n}.h"), format!("#include \"{}.h\"\n", n + 1).repeat(2))).collect();
    files.extend([("40.h".into(), String::new()), ("main.c".into(), "#include \"0.h\"".into())]);
    let files: Vec<(&str, &String)> = files.iter().map(|(name, text)| (name.as_str(), text)).collect();
    assert!(Project::new(AVR, &files).summary().contains("the number of tokens that macros and includes produce"));
}

#[test]
fn macro_expansion() {
    let doubling = chain(40, |this, before| format!("#define M{this} M{before} M{before}\n"));
    refused(&format!("{doubling}#define M0 ;;;;;;;;;;;;;;;;\nM40"), "the number of tokens after preprocessing");
    refused(&format!("{doubling}#define M0\nM40"), "the number of tokens that macros and includes produce");
    let quoting = "#define Q_(x) #x\n#define Q(x) Q_(x)\n";
    refused(
        &format!("{quoting}{}", nest("Q(", "\"\"", ")", 60)),
        "the number of tokens that macros and includes produce",
    );
    let long = chain(20_000, |this, before| format!("#define M{this} M{before}\n"));
    Project::of(AVR, format!("{long}#define M0 0\nint main(void) {{ return M20000; }}")).program();
}

#[test]
fn sizes() {
    Project::of(AVR, "char largest[65535]; int main(void) { return 0; }").program();
    for text in ["char a[65536];", "long a[0x4000];", "char a[1ULL << 63][2];", "long a[] = {[16383] = 1};"] {
        refused(text, "exceeds the limit of 65535 bytes");
    }
    refused("struct { char a[40000], b[40000]; } s;", "this member takes the size past 65535 bytes");
    refused(&chain(1100, |this, _| format!("char a{this}[65535] = {{1}};")), "the size of all static objects");
    refused(&format!("char a[] = {{{}}};", "[0 ... 60000] = 1,".repeat(20)), "the number of values that initialisers");
    refused(&" ".repeat(limits::FILE_BYTES + 1), "the size of `main.c` exceeds the limit");
    refused(&";".repeat(limits::SOURCE_TOKENS + 1), "the number of tokens in the sources");
}

#[test]
fn program_size() {
    let copies = format!("volatile struct {{ char a[32]; }} x, y; {}", in_main(&"x = y;".repeat(10_000)));
    refused(&copies, "the number of statements that the program expands to");
    let jumps = chain(1000, |this, _| format!("l{this}: goto *(v ? &&l{this} : p);"));
    refused(&in_main(&jumps), "the number of statements that the program expands to");
    let sums = format!("float f; {}", in_main(&format!("f = {}f;", "v + f * ".repeat(1000)).repeat(400)));
    refused(&sums, "the number of operators and operands");
    refused(
        &format!("#define N 0.{}\nfloat a[] = {{{}}};", "1".repeat(1 << 20), "N,".repeat(100)),
        "the number of tokens that macros",
    );
    let labels = chain(1 << 16, |this, _| format!("l{this}: &&l{this};"));
    refused(&in_main(&labels), "the number of labels whose address is taken");
    refused("typedef char wide __attribute__((vector_size(512)));", "the size of a vector must be from 1 to 256");
}

#[test]
fn diagnostics() {
    let count = |body: &str| Project::of(AVR, in_main(&body.repeat(1000))).compile().0.diagnostics.len();
    assert_eq!(count("v = ;"), limits::ERRORS + 1);
    assert_eq!(count("v = 1 << 16;\n"), limits::WARNINGS + 1);
}
