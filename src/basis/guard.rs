//! Gives Takt's work deep stacks, and turns its panics into errors.

use std::cell::{Cell, RefCell};
use std::hint::black_box;
use std::panic::{self, AssertUnwindSafe};
use std::sync::{LazyLock, Once};

use rayon::{ThreadPool, ThreadPoolBuilder};
use takt_semantics::trace::Malformed;

/// Passes recurse over the syntax. Only the pages that they touch take memory.
const STACK_BYTES: usize = 512 << 20;
const FIRST_HEAP_BYTES: usize = 16 << 20;

thread_local! {
    static IS_CATCHING: Cell<bool> = const { Cell::new(false) };
    /// What is known of the panic that is unwinding.
    static CAUGHT: RefCell<Malformed> = const { RefCell::new(Malformed { function: String::new(), reason: String::new() }) };
}

/// Runs `work`, and whatever it runs in parallel, on threads with deep stacks.
pub fn with_deep_stack<T: Send>(work: impl FnOnce() -> T + Send) -> T {
    static POOL: LazyLock<Option<ThreadPool>> =
        LazyLock::new(|| ThreadPoolBuilder::new().stack_size(STACK_BYTES).start_handler(|_| grow_heap()).build().ok());
    match &*POOL {
        // Another pool's worker would take up more of that pool's jobs while it waits, until its own stack ran out.
        Some(pool) if pool.current_thread_index().is_none() && rayon::current_thread_index().is_some() => {
            let finished = std::thread::scope(|scope| scope.spawn(|| pool.install(work)).join());
            finished.unwrap_or_else(|payload| panic::resume_unwind(payload))
        }
        Some(pool) => pool.install(work),
        // The address space is limited; ordinary programs do not need the depth.
        None => work(),
    }
}

/// glibc grows a thread's heap by a system call for each page, but keeps what a large block has needed. It takes such a
/// block from the heap only once one of that size has been freed.
fn grow_heap() {
    (0..2).for_each(|_| drop(black_box(Vec::<u8>::with_capacity(FIRST_HEAP_BYTES))));
}

/// The result of `work`, or what it said as it panicked.
pub fn catch<T>(work: impl FnOnce() -> T) -> Result<T, Malformed> {
    static HOOK: Once = Once::new();
    HOOK.call_once(|| {
        let report = panic::take_hook();
        panic::set_hook(Box::new(move |info| {
            if IS_CATCHING.get() {
                let location = info.location().map_or(String::new(), |location| format!(" at {location}"));
                let reason = format!("panic{location}: {}", info.payload_as_str().unwrap_or_default());
                CAUGHT.set(Malformed { function: String::new(), reason });
            }
            if !IS_CATCHING.get() || std::env::var_os("RUST_BACKTRACE").is_some_and(|value| value != "0") {
                report(info);
            }
        }));
    });
    let was_catching = IS_CATCHING.replace(true);
    let result = panic::catch_unwind(AssertUnwindSafe(work));
    IS_CATCHING.set(was_catching);
    result.map_err(|_| CAUGHT.replace(Malformed { function: String::new(), reason: "panic".into() }))
}

/// Goes on with a panic that was caught, perhaps on another thread.
pub fn resume(fault: Malformed) -> ! {
    CAUGHT.set(fault);
    panic::resume_unwind(Box::new(()))
}

/// Runs `work`. If it panics, [`catch`] says that it did so in this function of the user's program.
pub fn in_function<T>(name: String, work: impl FnOnce() -> T) -> T {
    panic::catch_unwind(AssertUnwindSafe(work)).unwrap_or_else(|payload| {
        CAUGHT.with_borrow_mut(|caught| {
            if caught.function.is_empty() {
                caught.function = name;
            }
        });
        panic::resume_unwind(payload)
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_panic_is_reported_with_its_message_and_the_innermost_function() {
        let fault = catch(|| in_function("outer".into(), || in_function("inner".into(), || panic!("no {}", 1 + 1))));
        let Err(Malformed { function, reason }): Result<(), Malformed> = fault else { panic!("it was not caught") };
        assert_eq!(function, "inner");
        assert!(reason.starts_with("panic at src/basis/guard.rs:") && reason.ends_with(": no 2"), "{reason}");
    }
}
