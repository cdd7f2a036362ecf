//! Programs that can be made at any size, each growing in one way.

pub struct Shape {
    pub name: &'static str,
    /// The smaller size. Ten times as much still fits an 8052.
    pub size: usize,
    pub text: fn(usize) -> String,
}

pub const SHAPES: [Shape; 8] = [
    Shape { name: "functions", size: 40, text: functions },
    Shape { name: "chain of calls", size: 30, text: chain },
    Shape { name: "one function", size: 120, text: long_function },
    Shape { name: "cases", size: 120, text: cases },
    Shape { name: "returning cases", size: 100, text: returning_cases },
    Shape { name: "chain of tests", size: 80, text: chain_of_tests },
    Shape { name: "states", size: 60, text: states },
    Shape { name: "data", size: 1500, text: data },
];

fn each(count: usize, text: impl Fn(usize) -> String) -> String {
    (0..count).map(text).collect()
}

fn program(declarations: &str, body: &str) -> String {
    format!(
        "volatile unsigned char port;\nvolatile unsigned selector;\n{declarations}\
         int main(void)\n{{\n{body}    return 0;\n}}\n"
    )
}

/// A number that follows no pattern that the optimiser knows.
fn scattered(index: usize) -> usize {
    index * index * 37 % 251
}

fn functions(count: usize) -> String {
    let steps = each(count, |index| {
        let (mask, constant) = (1 << (index % 8), scattered(index));
        format!(
            "static unsigned step{index}(unsigned x)\n{{\n    if (x & {mask})\n        total += x ^ {constant};\n    \
             port = x;\n    return x + {index};\n}}\n"
        )
    });
    let calls = each(count, |index| format!("    port = step{index}(port);\n    port = step{index}(total);\n"));
    program(&format!("static unsigned total;\n{steps}"), &calls)
}

fn chain(count: usize) -> String {
    let links = each(count, |index| {
        let inner = index.checked_sub(1).map_or("x".into(), |inner| format!("link{inner}(bytes, x + {index})"));
        format!(
            "static unsigned link{index}(unsigned char *bytes, unsigned x)\n{{\n    unsigned sum = {inner};\n    \
             for (unsigned char i = 0; i < 3; i++)\n        sum += bytes[i] * {};\n    port = sum;\n    return sum;\n}}\n",
            2 + index % 13
        )
    });
    let body = format!("    unsigned char bytes[3] = {{ port, port, port }};\n    link{}(bytes, port);\n", count - 1);
    program(&links, &body)
}

fn long_function(count: usize) -> String {
    let statements = each(count, |index| match index % 4 {
        0 => format!("    a += b ^ {};\n    port = a;\n", scattered(index)),
        1 => {
            format!("    if (port & {})\n        b += c;\n    else\n        c ^= {};\n", 1 << (index % 8), index % 255)
        }
        2 => format!("    table[c & 15] = a >> 8;\n    c += table[{}];\n", index % 16),
        _ => "    for (unsigned char i = port & 7; i; i--)\n        b += port;\n".into(),
    });
    let body =
        format!("    unsigned a = port, b = port;\n    unsigned char c = port;\n{statements}    port = a + b + c;\n");
    program("static unsigned char table[16];\n", &body)
}

/// The first half are dense, and the rest sparse.
fn cases(count: usize) -> String {
    let arms = each(count, |index| {
        let action = match index % 3 {
            0 => format!("a += {index}"),
            1 => format!("port = a ^ {}", scattered(index)),
            _ => format!("a ^= port + {index}"),
        };
        format!("        case {}: {action}; break;\n", if index < count / 2 { index } else { 7 * index })
    });
    let body = format!(
        "    unsigned a = port;\n    for (unsigned char round = 0; round < 4; round++)\n        switch (selector) {{\n\
         {arms}        }}\n    port = a;\n"
    );
    program("", &body)
}

fn returning_cases(count: usize) -> String {
    let arms = each(count, |index| format!("    case {}: return x * {} + {index};\n", 3 * index, 1 + index % 5));
    let pick = format!("static unsigned pick(unsigned x)\n{{\n    switch (x) {{\n{arms}    }}\n    return 0;\n}}\n");
    program(&pick, "    selector = pick(selector);\n    selector = pick(selector);\n")
}

fn chain_of_tests(count: usize) -> String {
    let tests = each(count, |index| {
        format!(
            "    if (x == {} || port == {})\n        port = {};\n    else\n",
            7 * index,
            scattered(index),
            index % 256
        )
    });
    program("", &format!("    unsigned x = selector;\n{tests}        port = 0;\n"))
}

fn states(count: usize) -> String {
    let arms = each(count, |index| {
        let (next, other) = ((index + 1) % count, (5 * index + 2) % count);
        format!("        case {index}: port = {}; state = port & 1 ? {next} : {other}; break;\n", scattered(index))
    });
    let head =
        "    unsigned state = 0;\n    for (unsigned char round = 0; round < 50; round++)\n        switch (state) {\n";
    program("", &format!("{head}{arms}        }}\n"))
}

fn data(count: usize) -> String {
    let entries = each(count, |index| format!("    {{ {}, {}u }},\n", scattered(index), index * 7919 % 65521));
    let table = format!("static const struct {{ unsigned char key; unsigned value; }} table[] = {{\n{entries}}};\n");
    let body = format!(
        "    unsigned sum = table[selector % {count}].value;\n    for (unsigned i = 0; i < {count}; i++)\n        \
         sum += table[i].key;\n    port = sum;\n"
    );
    program(&table, &body)
}

/// The same code at any count, which runs so many rounds.
pub fn long_run(rounds: usize) -> String {
    let step = "static unsigned char table[64];\nstatic unsigned step(unsigned x)\n{\n    unsigned char parts[4];\n    \
                for (unsigned char i = 0; i < 4; i++)\n        parts[i] = x >> i;\n    \
                return x & 1 ? 3 * x + parts[x & 3] : x / 2 + table[x & 63]++;\n}\n";
    program(
        step,
        &format!("    for (unsigned long round = 0; round < {rounds}; round++)\n        selector = step(selector);\n"),
    )
}
