//! The linker: finds what the program reaches, compiles the library files that this needs, and checks that the files
//! agree with one another.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::rc::Rc;

use petgraph::algo::kosaraju_scc;
use petgraph::prelude::DiGraph;
use rustc_hash::{FxHashMap, FxHashSet};
use takt_semantics::chip::{Chip, Family};
use takt_semantics::data::Space;

use super::assembly::Foreign;
use super::checker::{Checker, formats};
use super::files::Address;
use super::names::{self, Name};
use super::parser::Reader;
use super::report::{Checked, Message};
use super::request::LinkSettings;
use super::sections::{Placements, Sections};
use super::sources::Span;
use super::symbols::{Body, Definition, FormatFamily, Reference, Strength, SymbolId};
use super::tree::Features;
use super::types::Type;
use super::warnings::Warning;
use super::{Dialect, assembly, extensions, limits};
use crate::assembler::fragment::undefined;

pub struct Linked {
    /// `None` if the program has only its own start-up code.
    pub main: Option<SymbolId>,
    /// In the order in which they run.
    pub constructors: Vec<SymbolId>,
    /// By vector.
    pub handlers: BTreeMap<u8, SymbolId>,
    /// The library's `exit`, if returning from `main` has to go through it.
    pub exit: Option<SymbolId>,
    /// The functions in which a `longjmp` can be under way. `None` stands for any call through a pointer.
    pub unwinding: FxHashSet<Option<SymbolId>>,
    /// Whether two pointers into one object can be more than 32767 bytes apart.
    pub has_large_objects: bool,
    /// SDCC's hook that runs before objects get their first values.
    pub early: Option<SymbolId>,
    pub has_external_ram: bool,
    /// Whether the chip has flash that two bytes cannot address.
    pub has_far_flash: bool,
    pub has_open_delays: bool,
    /// The objects that the image holds even if no code uses them.
    pub kept: Vec<SymbolId>,
    pub placements: Placements,
    pub chip: Chip,
}

pub fn link(reader: &mut Reader, checker: &mut Checker<'_>, chip: &Chip, settings: &LinkSettings) -> Checked<Linked> {
    let main = checker.external(names::MAIN);
    let has_own_start = assembly::start_up::prepare(checker, chip, settings);
    let main = Some(main).filter(|&main| checker.is_callable(main));
    if main.is_none() && !has_own_start {
        return Err(checker.report.error(None, "the program does not define a function `main`"));
    }
    let priorities =
        checker.symbols.iter().filter_map(|(id, symbol)| Some((symbol.properties.constructor_priority?, id)));
    let mut constructors: Vec<(u32, SymbolId)> = priorities.filter(|&(_, id)| checker.is_callable(id)).collect();
    constructors.sort();
    let constructors: Vec<SymbolId> = constructors.into_iter().map(|(_, id)| id).collect();
    let handlers = super::handlers::find(checker, chip);
    let sections = Sections { chip, settings };
    let kept = sections.kept(checker);
    let early = ["__sdcc_external_startup", "_sdcc_external_startup"].into_iter().find_map(|name| {
        let name = checker.report.names.intern(name);
        Some(checker.external(name)).filter(|&hook| chip.family == Family::Mcs51 && checker.is_callable(hook))
    });
    let roots: Vec<SymbolId> =
        constructors.iter().chain(handlers.values()).chain(&kept).copied().chain(early).chain(main).collect();

    let library =
        extensions::library_names(chip.family).map(|(name, path)| (checker.report.names.intern(name), path)).collect();
    let mut linker = Linker { reader, checker, library, compiled: FxHashSet::default(), reached: Reached::default() };
    linker.configure_library(&roots, chip, settings)?;
    linker.reach(&roots, true)?;
    let [atexit, exit] = ["atexit", "exit"].map(|name| {
        let name = linker.checker.report.names.intern(name);
        linker.checker.external(name)
    });
    let exit = Some(exit).filter(|_| linker.reached.set.contains(&atexit));
    linker.reach(exit.as_slice(), true)?;
    assembly::start_up::place_named_objects(linker.checker, &linker.reached.order, settings.model);
    let placements = sections.place(linker.checker, &linker.reached.order);
    linker.check_references(&placements, settings);
    let unwinding = linker.follow_calls(&handlers.values().copied().collect());
    linker.checker.report.without_errors()?;

    Ok(Linked {
        main,
        constructors,
        handlers,
        exit,
        unwinding,
        has_large_objects: linker.has_large_objects(),
        early,
        has_external_ram: chip.external_bytes > 0,
        has_far_flash: chip.flash_bytes > 0x1_0000,
        has_open_delays: linker.has_any(|features| features.has_open_delay),
        kept,
        placements,
        chip: chip.clone(),
    })
}

#[derive(Default)]
struct Reached {
    set: FxHashSet<SymbolId>,
    order: Vec<SymbolId>,
}

struct Linker<'a, 'r> {
    reader: &'a mut Reader,
    checker: &'a mut Checker<'r>,
    library: FxHashMap<Name, &'static Path>,
    compiled: FxHashSet<&'static Path>,
    reached: Reached,
}

impl Linker<'_, '_> {
    fn definitions(&self) -> impl Iterator<Item = (SymbolId, &Definition)> {
        self.reached.order.iter().filter_map(|&id| Some((id, self.checker.symbols[id].definition.as_ref()?)))
    }

    fn references(&self) -> impl Iterator<Item = &Reference> {
        self.definitions().flat_map(|(_, definition)| &definition.references)
    }

    fn object_sizes(&self) -> impl Iterator<Item = u32> {
        self.definitions().filter_map(|(_, definition)| self.checker.types.size(definition.ty))
    }

    fn is_outside_ram(&self, id: SymbolId, definition: &Definition) -> bool {
        let section = self.checker.symbols[id].properties.section.map(|name| self.checker.report.text(name));
        definition.ty.qualifiers.space.is_some_and(Space::is_flash)
            || section.is_some_and(|name| name.starts_with(".progmem") || name.starts_with(".eeprom"))
    }

    fn has_large_objects(&self) -> bool {
        let automatic = self.checker.variables.values().filter_map(|variable| self.checker.types.size(variable.ty));
        self.object_sizes().chain(automatic).any(|size| size > 0x7FFF) || self.has_any(|features| features.allocates)
    }

    fn has_any(&self, test: fn(Features) -> bool) -> bool {
        self.reached.order.iter().filter_map(|&id| self.checker.function(id)).any(|function| test(function.features))
    }

    /// What the library must handle for the program's formats.
    fn format_uses(&self, family: FormatFamily) -> u32 {
        let is_print = family == FormatFamily::Print;
        let unless = |is_passed: bool, bits: u32| if is_print && !is_passed { bits } else { 0 };
        // A format that is not a literal can print only what some call passes.
        let any = !(unless(self.has_any(|features| features.passes_floats), formats::letter_uses("aefg"))
            | unless(
                self.has_any(|features| features.passes_long_long),
                formats::letter_uses("j") | formats::USES_LONG_LONG,
            )
            | formats::USES_FLASH_FORMAT
            | formats::USES_PLAIN_FORMAT);
        let uses = |reference: &Reference| {
            let symbol = &self.checker.symbols[reference.symbol];
            match symbol.properties.format {
                _ if symbol.definition.is_some() => 0,
                Some(format) if format.family == family => {
                    let home = if format.is_in_flash { formats::USES_FLASH_FORMAT } else { formats::USES_PLAIN_FORMAT };
                    reference.format_uses.unwrap_or(any)
                        | home
                        | formats::implied_uses(self.checker.report.names.bytes(symbol.name))
                }
                _ if is_print => formats::implied_uses(self.checker.report.names.bytes(symbol.name)),
                _ => 0,
            }
        };
        self.references().map(uses).fold(0, |all, uses| all | uses)
    }

    fn reach(&mut self, roots: &[SymbolId], uses_library: bool) -> Checked<()> {
        let mut pending = roots.to_vec();
        while let Some(id) = pending.pop() {
            if !self.reached.set.insert(id) {
                continue;
            }
            self.reached.order.push(id);
            let symbol = &self.checker.symbols[id];
            if let Some(&path) = self.library.get(&symbol.name)
                && uses_library
                && symbol.is_external
                && symbol.definition.is_none()
                && self.compiled.insert(path)
            {
                let tokens =
                    self.reader.environment.runtime_unit(&Address::Runtime(path.into()), self.checker.report)?;
                self.reader.read(tokens, Dialect::default(), self.checker)?;
            }
            match &self.checker.symbols[id].definition {
                Some(Definition { body: Body::Alias(target), .. }) => pending.push(*target),
                Some(definition) => pending.extend(definition.references.iter().map(|reference| reference.symbol)),
                None => {}
            }
        }
        Ok(())
    }

    /// Tells the library which conversions the program's formats use, and how much RAM the heap may take.
    fn configure_library(&mut self, roots: &[SymbolId], chip: &Chip, link: &LinkSettings) -> Checked<()> {
        // The library may call the user's version of any of its own functions.
        let replaced = self
            .checker
            .symbols
            .iter()
            .filter(|(_, symbol)| symbol.definition.is_some() && self.library.contains_key(&symbol.name));
        let roots: Vec<SymbolId> = replaced.map(|(id, _)| id).chain(roots.iter().copied()).collect();
        self.reach(&roots, false)?;
        let ram = chip.external_bytes.max(chip.ram.end - chip.ram.start).min(limits::OBJECT_BYTES);
        let in_ram = self.definitions().filter(|&(id, definition)| !self.is_outside_ram(id, definition));
        let heap =
            in_ram.filter_map(|(_, definition)| self.checker.types.size(definition.ty)).fold(ram, u32::saturating_sub)
                / 2;
        let settings = [
            ("__TAKT_PRINT_USES", self.format_uses(FormatFamily::Print)),
            ("__TAKT_SCAN_USES", self.format_uses(FormatFamily::Scan)),
            ("__TAKT_HEAP_BYTES", heap),
            ("__TAKT_IS_FOR_SIZE", link.is_for_size.into()),
            ("__TAKT_IS_KEIL", self.reader.has_keil.into()),
            ("__TAKT_HAS_EXTERNAL_RAM", (chip.external_bytes > 0).into()),
        ];
        self.reached = Reached::default();
        self.reader.environment.configure_library(&settings, self.checker.report)
    }

    fn check_references(&mut self, placements: &Placements, settings: &LinkSettings) {
        let mut seen = FxHashSet::default();
        let distinct: Vec<Reference> = self
            .references()
            .filter(|reference| {
                reference.ty != assembly::USED_BY_ASSEMBLY && seen.insert((reference.symbol, reference.ty))
            })
            .copied()
            .collect();
        let mut missing = FxHashSet::default();
        for reference in distinct {
            if self.checker.definition(reference.symbol).is_some() {
                self.check_agreement(reference);
            } else if !placements.contains_key(&reference.symbol)
                && missing.insert(reference.symbol)
                && !self.checker.report.is_stopped()
            {
                let is_deferred = settings.defers_missing && self.defer(reference);
                if !is_deferred {
                    self.report_missing(reference);
                }
            }
        }
    }

    /// Programs rely on the optimiser to remove the calls of what their configuration leaves out.
    fn defer(&mut self, reference: Reference) -> bool {
        let (symbol, types) = (&self.checker.symbols[reference.symbol], &self.checker.types);
        let has_prototype = |&ty: &Type| types.signature(ty).is_some_and(|signature| signature.has_prototype);
        let Some(ty) =
            reference.ty.filter(has_prototype).filter(|_| symbol.definition.is_none() && !symbol.properties.is_weak)
        else {
            return false;
        };
        let (span, body) = (reference.span, Body::Assembly(Rc::new(Foreign::Missing)));
        let definition = Definition { ty, span, strength: Strength::Strong, references: Vec::new(), body };
        self.checker.symbols[reference.symbol].definition = Some(definition);
        true
    }

    fn report_missing(&mut self, reference: Reference) {
        let (checker, symbol) = (&*self.checker, &self.checker.symbols[reference.symbol]);
        if symbol.properties.is_weak && symbol.definition.is_none() {
            return;
        }
        let name = checker.report.text(symbol.name);
        let defined =
            checker.symbols.values().filter(|other| other.definition.is_some() && !other.declarations.is_empty());
        let mut message = Message::from(undefined(&name));
        message = match defined
            .clone()
            .find(|other| other.name == symbol.name && !other.is_external)
            .and_then(|other| other.definition.as_ref())
        {
            Some(hidden) => message.note(hidden.span, "this definition is `static`, so other files cannot use it"),
            None => {
                let known = defined
                    .filter(|other| other.is_external)
                    .map(|other| other.name)
                    .chain(self.library.keys().copied());
                message.suggest(&name, known.map(|name| checker.report.text(name)))
            }
        };
        self.checker.error(reference.span, message);
    }

    /// Calls are fitted to the definition where they can be, so a function's clash is only a warning here.
    fn check_agreement(&mut self, reference: Reference) {
        let (types, symbol) = (&self.checker.types, &self.checker.symbols[reference.symbol]);
        let Some((used, definition)) = reference.ty.zip(self.checker.definition(reference.symbol)) else { return };
        let are_functions = types.is_function(used) && types.is_function(definition.ty);
        let declared_at = symbol.declarations.iter().find(|&&(ty, _)| ty == used).map(|&(_, span)| span);
        let is_in_other_space =
            used.qualifiers.space.is_some() && used.qualifiers.space != definition.ty.qualifiers.space;
        // An implicit declaration has had its warning, and a string's type is its own.
        let is_excused = declared_at.is_none() && (are_functions || !symbol.is_external);
        // A label of assembly has no type of its own.
        let is_label = matches!(definition.body, Body::Assembly(_))
            && !types.is_function(used)
            && !types.is_function(definition.ty);
        if is_excused
            || is_label && !is_in_other_space
            || types.have_same_representation(used, definition.ty) && !is_in_other_space
        {
            return;
        }
        let (name, used, defined) =
            (self.checker.report.text(symbol.name), self.checker.show(used), self.checker.show(definition.ty));
        let message = Message::from(format!("`{name}` is declared as `{used}`, but defined as `{defined}`"));
        let (span, message) =
            (declared_at.unwrap_or(reference.span), message.note(definition.span, "the definition is here"));
        if are_functions {
            self.checker.report.warn(Warning::ConflictingDeclarations, span, message);
        } else {
            self.checker.error(span, message);
        }
    }

    /// Returns the functions that a `longjmp` can pass through, and refuses recursion through a placed variable.
    /// It warns of each handler that a `longjmp` can only leave.
    fn follow_calls(&mut self, handlers: &BTreeSet<SymbolId>) -> FxHashSet<Option<SymbolId>> {
        let features = |id: Option<SymbolId>| {
            id.and_then(|id| self.checker.function(id)).map_or(Features::default(), |function| function.features)
        };
        // An edge goes from a callee to its caller.
        let mut graph: DiGraph<Option<SymbolId>, ()> = DiGraph::new();
        let ids = self.reached.order.iter().copied().map(Some).chain([None]);
        let nodes: FxHashMap<Option<SymbolId>, _> = ids.map(|id| (id, graph.add_node(id))).collect();
        for (id, definition) in self.definitions() {
            for reference in &definition.references {
                let callee = self.checker.resolve(reference.symbol);
                graph.add_edge(nodes[&Some(callee)], nodes[&Some(id).filter(|_| reference.is_call)], ());
            }
            if features(Some(id)).calls_indirectly {
                graph.add_edge(nodes[&None], nodes[&Some(id)], ());
            }
        }
        let leading_to = |has: fn(Features) -> bool| {
            let mut pending: Vec<_> = graph.node_indices().filter(|&node| has(features(graph[node]))).collect();
            let mut found = FxHashSet::default();
            while let Some(node) = pending.pop() {
                if found.insert(graph[node]) {
                    pending.extend(graph.neighbors(node));
                }
            }
            found
        };
        let (unwinding, landing) = (leading_to(|it| it.calls_longjmp), leading_to(|it| it.calls_setjmp));
        let left = handlers.iter().filter(|&&id| unwinding.contains(&Some(id)) && !landing.contains(&Some(id)));
        let left: Vec<Span> = left.filter_map(|&id| Some(self.checker.definition(id)?.span)).collect();
        let recursive = |graph: &DiGraph<Option<SymbolId>, ()>| -> Vec<Features> {
            let is_cycle = |nodes: &Vec<_>| nodes.len() > 1 || graph.contains_edge(nodes[0], nodes[0]);
            kosaraju_scc(graph).into_iter().filter(is_cycle).flatten().map(|node| features(graph[node])).collect()
        };
        let mut placed: Vec<Span> = recursive(&graph).iter().filter_map(|features| features.fixed_variable).collect();
        // A variable that names a space has one place with SDCC too, so only a recursion that is certain rules it out.
        graph.remove_node(nodes[&None]);
        placed.extend(recursive(&graph).iter().filter_map(|features| features.placed_variable));
        for span in left {
            let message = Message::from("this handler may call `longjmp`, which cannot leave a handler");
            self.checker.report.warn(Warning::JumpFromHandler, span, message.help("set a flag that `main` tests"));
        }
        for span in placed {
            self.checker.error(
                span,
                Message::from("this variable has one fixed place, but its function can call itself").help(
                    "a variable is fixed if it or its address names a memory space, or if a nested function uses it",
                ),
            );
        }
        unwinding
    }
}
