//! The cost automaton as code, which takes no RAM on a chip that cannot read constants from flash.

use std::collections::BTreeMap;

use cranelift_entity::EntityRef;
use takt_semantics::costs::{Automaton, State, StateId};
use takt_semantics::marks::Label;

/// For each piece of C, the states in which it runs.
type Cases = BTreeMap<String, Vec<StateId>>;

pub struct Counter {
    start: StateId,
    state_type: &'static str,
    moves: BTreeMap<Label, Cases>,
    /// The states that go on without a label.
    silent: Cases,
}

impl Counter {
    pub fn new(automaton: &Automaton) -> Self {
        let mut moves: BTreeMap<Label, Cases> = BTreeMap::new();
        let mut silent = Cases::new();
        for (id, state) in &automaton.states {
            match state {
                State::Read(choices) => {
                    for choice in choices {
                        let pushes: String =
                            choice.pushes.iter().map(|state| format!("takt_push({}u); ", state.index())).collect();
                        let action = format!("{pushes}{};", go(choice.cycles, choice.next));
                        moves.entry(choice.label).or_default().entry(action).or_default().push(id);
                    }
                }
                State::Return { cycles, .. } => {
                    silent
                        .entry(format!("{}; takt_state = takt_stack[--takt_depth]; continue;", add(*cycles)))
                        .or_default()
                        .push(id);
                }
                State::Stop { cycles, .. } => silent.entry(format!("{}; return;", add(*cycles))).or_default().push(id),
            }
        }
        let state_type = if automaton.states.len() <= 0x1_0000 { "u16" } else { "u32" };
        Self { start: automaton.start, state_type, moves, silent }
    }

    /// The expression that starts the count.
    pub fn start(&self) -> String {
        go(0, self.start)
    }

    /// The statement that passes a label; none if the image cannot pass it.
    pub fn pass(&self, label: Label) -> Option<String> {
        self.moves.contains_key(&label).then(|| format!("takt_{label}();"))
    }

    pub fn print(&self) -> String {
        let (state, silent) = (self.state_type, print_cases(&self.silent, "        ", ""));
        let mut text = format!(
            "
static {state} takt_state, takt_stack[TAKT_MAX_CALLS];
static unsigned takt_depth;

TAKT_SHARED void takt_add(u16 cycles)
{{
    __takt_cycles += cycles;
}}

TAKT_SHARED void takt_push({state} state)
{{
    if (takt_depth == TAKT_MAX_CALLS)
        takt_give_up();
    takt_stack[takt_depth++] = state;
}}

/* Goes to a state, and on through the returns that come before the next label. */
TAKT_SHARED void takt_go(u16 cycles, {state} next)
{{
    takt_add(cycles);
    takt_state = next;
    for (;;) {{
        switch (takt_state) {{
{silent}        default: return;
        }}
    }}
}}

"
        );
        for (label, cases) in &self.moves {
            // A run passes a label only in a state that expects it, so the commonest move needs no test.
            let mut others = cases.clone();
            let commonest = cases.iter().max_by_key(|(_, states)| states.len()).map(|(action, _)| action.as_str());
            let commonest = commonest.unwrap_or_default();
            others.remove(commonest);
            text += &if others.is_empty() {
                format!("static void takt_{label}(void) {{ {commonest} }}\n")
            } else {
                let others = print_cases(&others, "    ", " break;");
                format!(
                    "TAKT_SHARED void takt_{label}(void)\n{{\n    switch (takt_state) {{\n{others}    default: {commonest}\n    }}\n}}\n"
                )
            };
        }
        text
    }
}

fn print_cases(cases: &Cases, indent: &str, ending: &str) -> String {
    let print = |(action, states): (&String, &Vec<StateId>)| {
        let heads: String = states.iter().map(|state| format!("case {}u: ", state.index())).collect();
        format!("{indent}{heads}{action}{ending}\n")
    };
    cases.iter().map(print).collect()
}

fn add(cycles: u64) -> String {
    if cycles <= 0xFFFF { format!("takt_add({cycles}u)") } else { format!("__takt_cycles += {cycles}ull") }
}

fn go(cycles: u64, next: StateId) -> String {
    if cycles <= 0xFFFF {
        format!("takt_go({cycles}u, {}u)", next.index())
    } else {
        format!("{}, {}", add(cycles), go(0, next))
    }
}
