//! `takt bound`, and what every build says of its stack and its budgets.

use std::fs;
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, Result, ensure};
use clap::Args;
use serde_json::{Value, json};
use takt::bound::facts::VERSION;
use takt::bound::report::Listing;
use takt::bound::{self, Bounds, Query, StackUse, Wanted};
use takt::frontend::{Diagnostic, Severity};
use takt::pipeline::failure::diagnostic;
use takt::pipeline::{Compilation, Plan};
use takt::wording::{counted, grouped, handler_name};
use takt_semantics::routines::Depth;
use takt_semantics::source::Place;

use super::arguments::Common;
use super::output::{print, report};
use super::{progress, status};

const MAX_FACTS_BYTES: u64 = 16 << 20;

#[derive(Args)]
pub struct Bound {
    /// The C files of the whole program
    #[arg(required = true)]
    pub files: Vec<PathBuf>,
    /// Bounds each call of this function or handler, rather than the whole run
    #[arg(long, value_name = "NAME")]
    function: Option<String>,
    #[command(flatten)]
    pub common: Common,
}

#[derive(Args)]
pub struct Statements {
    /// Reads facts and budgets from a file
    #[arg(long, value_name = "FILE")]
    facts: Vec<PathBuf>,
    /// Fails if the worst case is above a limit, such as 2ms, 96bytes or send=500cycles
    #[arg(long, value_name = "[NAME=]LIMIT")]
    budget: Vec<String>,
}

impl Statements {
    pub fn add_to(&self, compilation: &mut Compilation) -> Result<()> {
        for path in &self.facts {
            let context = || format!("cannot read {}", path.display());
            let metadata = fs::metadata(path).with_context(context)?;
            ensure!(
                metadata.is_file() && metadata.len() <= MAX_FACTS_BYTES,
                "{} is not a file of at most 16 MB",
                path.display()
            );
            compilation.sources.add_facts(path.display().to_string(), &fs::read(path).with_context(context)?);
        }
        if !self.budget.is_empty() {
            let lines: String =
                self.budget.iter().map(|budget| format!("budget {}\n", budget.replace(['\n', '\r'], " "))).collect();
            compilation.sources.add_facts("<command line>".into(), format!("version {VERSION}\n{lines}").as_bytes());
        }
        Ok(())
    }
}

fn has_error(diagnostics: &[Diagnostic]) -> bool {
    diagnostics.iter().any(|diagnostic| diagnostic.severity == Severity::Error)
}

fn search(compilation: &Compilation, wanted: Wanted<'_>) -> Result<Bounds, Vec<Diagnostic>> {
    progress::during("bounding", || bound::bound(compilation, Query { wanted, ..Query::default() }))
}

pub fn bound(Bound { files, function, common }: &Bound) -> Result<ExitCode> {
    let compilation = common.compile(files, Plan::default())?;
    let sources = &compilation.sources;
    report(&compilation.messages(), sources);
    let all = if common.json { Wanted::EveryFunction } else { Wanted::Table };
    let wanted = function.as_deref().map_or(all, Wanted::Function);
    let Ok(bounds) = search(&compilation, wanted).inspect_err(|errors| report(errors, sources)) else {
        return Ok(ExitCode::FAILURE);
    };
    report(&bounds.diagnostics, sources);
    if common.json {
        let mut object = serde_json::to_value(&bounds)?;
        object["level"] = json!(compilation.options.level.flag());
        common.print_object(object)?;
    } else {
        let clock = bound::facts(&compilation).clock;
        print(Listing { bounds: &bounds, sources, chip: &common.mcu, clock }.to_string() + &common.caveat())?;
    }
    Ok(status(!has_error(&bounds.diagnostics)))
}

/// Reports what is wrong with the facts, the budgets that are broken, and a stack that may not fit. Gives the stack,
/// unless the build is to fail.
pub fn check_build(compilation: &Compilation) -> Option<StackUse> {
    let mut stack = StackUse::of(compilation)?;
    let mut diagnostics = Vec::new();
    let has_statements = compilation.sources.pragmas().any(|pragma| !compilation.sources.is_runtime(pragma.place.file));
    let facts = if has_statements { bound::facts(compilation) } else { Default::default() };
    let has_depths = facts.all.values().any(|fact| matches!(fact.claim, bound::facts::Claim::Recursion { .. }));
    if facts.budgets.is_empty() && !has_depths {
        diagnostics = facts.diagnostics;
    } else {
        match search(compilation, Wanted::NoMore) {
            Ok(bounds) => {
                if let Some((internal, external)) = bounds.subject.stack_bytes.zip(bounds.subject.external_stack_bytes)
                {
                    stack = StackUse {
                        worst: Depth { internal, external },
                        obstacle: None,
                        reentrant: Vec::new(),
                        ..stack
                    };
                }
                diagnostics.extend(bounds.diagnostics);
            }
            Err(errors) => diagnostics.extend(errors),
        }
    }
    let StackUse { worst, room, .. } = stack;
    for (name, needed, free) in
        [("stack", worst.internal, room.internal), ("stack in external RAM", worst.external, room.external)]
    {
        if needed > free && needed != Depth::UNBOUNDED {
            let message = format!(
                "the {name} may need {}, but there is room for {}",
                counted(needed.into(), "byte"),
                grouped(free.into())
            );
            diagnostics.push(diagnostic(Severity::Warning, Place::default(), message, [], &compilation.sources));
        }
    }
    report(&diagnostics, &compilation.sources);
    Some(stack).filter(|_| !has_error(&diagnostics))
}

/// A line for each stack, beside the RAM that is free for it.
pub fn stack_lines(stack: &StackUse, compilation: &Compilation) -> String {
    let StackUse { worst, room, obstacle, reentrant } = stack;
    let names = compilation
        .products
        .labelled
        .iter()
        .flat_map(|program| reentrant.iter().map(|&id| handler_name(program, id, &compilation.options.chip)));
    let condition = Some(names.collect::<Vec<String>>().join(" or ")).filter(|names| !names.is_empty());
    let condition = condition.map_or(String::new(), |names| format!(", unless {names} interrupts itself"));
    let line = |(name, needed, free): (&str, u32, u32)| match obstacle.as_ref().filter(|_| needed == Depth::UNBOUNDED) {
        Some((_, reason)) => format!(
            "{name}: may not fit its {}, since {reason}; `takt bound` looks further\n",
            counted(free.into(), "free byte")
        ),
        None => {
            format!("{name}: at most {} of {}{condition}\n", grouped(needed.into()), counted(free.into(), "free byte"))
        }
    };
    let external = Some(("external stack", worst.external, room.external)).filter(|_| worst.external != 0);
    [("stack", worst.internal, room.internal)].into_iter().chain(external).map(line).collect()
}

/// Adds the stack's fields to a build's object.
pub fn describe_stack(stack: &StackUse, object: &mut Value) {
    let bounded = |bytes: u32| Some(bytes).filter(|&bytes| bytes != Depth::UNBOUNDED);
    object["stack_bytes"] = json!(bounded(stack.worst.internal).filter(|_| stack.reentrant.is_empty()));
    object["stack_bytes_without_reentry"] = json!(bounded(stack.worst.internal));
    object["external_stack_bytes"] =
        json!(bounded(stack.worst.external).filter(|&bytes| bytes == 0 || stack.reentrant.is_empty()));
    object["free_ram_bytes"] = json!(stack.room.internal);
}
