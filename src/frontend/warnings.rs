//! The warnings, and the `-W` flags that control them.

use super::diagnostics::Severity;

macro_rules! warnings {
    ($($variant:ident $flag:literal $default:literal,)*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum Warning { $($variant),* }

        /// Each warning's flag, and whether it is on without `-Wall`.
        pub const FLAGS: &[(&str, bool)] = &[$(($flag, $default)),*];
    };
}

warnings! {
    AddressSpace "addr-space-convert" false,
    ArrayBounds "array-bounds" true,
    Attributes "attributes" true,
    ConflictingDeclarations "conflicting-declarations" true,
    ConstantConversion "constant-conversion" true,
    Directive "cpp" true,
    DiscardedQualifiers "discarded-qualifiers" true,
    DivisionByZero "div-by-zero" true,
    ExcessInitialisers "excess-initializers" true,
    ExtraTokens "extra-tokens" true,
    Format "format" true,
    ImplicitDeclaration "implicit-function-declaration" true,
    ImplicitInt "implicit-int" true,
    IncompatiblePointers "incompatible-pointer-types" true,
    IntConversion "int-conversion" true,
    JumpFromHandler "longjmp-in-isr" true,
    Literal "literal" true,
    MacroRedefined "macro-redefined" true,
    MaybeUninitialised "maybe-uninitialized" false,
    MisspelledHandler "misspelled-isr" true,
    Overflow "overflow" true,
    Parentheses "parentheses" true,
    ReturnLocalAddress "return-local-addr" true,
    ReturnType "return-type" true,
    ShiftCount "shift-count-overflow" true,
    StackPointer "stack-pointer" true,
    TornAccess "torn-access" true,
    TypeLimits "type-limits" true,
    Uninitialised "uninitialized" true,
    UnknownPragmas "unknown-pragmas" true,
    UnknownFlag "unknown-warning-option" true,
    UnusedVariable "unused-variable" false,
    VariableArguments "varargs" true,
}

impl Warning {
    pub fn flag(self) -> &'static str {
        FLAGS[self as usize].0
    }
}

pub struct Settings {
    enabled: [bool; FLAGS.len()],
    /// Set by `-Werror=NAME` and `-Wno-error=NAME`, which outrank `-Werror`.
    is_error: [Option<bool>; FLAGS.len()],
    all_are_errors: bool,
}

impl Default for Settings {
    fn default() -> Self {
        let enabled = std::array::from_fn(|index| FLAGS[index].1);
        Self { enabled, is_error: [None; FLAGS.len()], all_are_errors: false }
    }
}

impl Settings {
    /// Takes the text after `-W`. Returns the name in it if there is no such warning.
    pub fn apply<'a>(&mut self, flag: &'a str) -> Result<(), &'a str> {
        let (on, flag) = flag.strip_prefix("no-").map_or((true, flag), |rest| (false, rest));
        let find = |name: &'a str| FLAGS.iter().position(|&(known, _)| known == name).ok_or(name);
        match (flag, flag.strip_prefix("error=")) {
            ("" | "all" | "extra" | "everything", _) => self.enabled.fill(on),
            ("error", _) => self.all_are_errors = on,
            (_, Some(name)) => {
                let index = find(name)?;
                self.is_error[index] = Some(on);
                self.enabled[index] |= on;
            }
            (name, None) => self.enabled[find(name)?] = on,
        }
        Ok(())
    }

    /// `None` if the warning is off.
    pub fn severity(&self, warning: Warning) -> Option<Severity> {
        // No other compiler has this warning, so a build that passes there with `-Werror` must not fail on it.
        let by_default = self.all_are_errors && warning != Warning::TornAccess;
        let is_error = self.is_error[warning as usize].unwrap_or(by_default);
        self.enabled[warning as usize].then_some(if is_error { Severity::Error } else { Severity::Warning })
    }
}

/// Whether the text after a `-W` means something to Takt.
pub fn is_warning_flag(flag: &str) -> bool {
    Settings::default().apply(flag).is_ok()
}
