//! Room for the compiler's recursion, whatever thread asks for it.

use trefoil_ir::{Error, Result};

/// Enough for `MAX_NESTING` regions in an unoptimised build, and for LLVM. Untouched pages cost nothing.
const STACK_BYTES: usize = 128 << 20;

/// Does `work` on a thread with a large stack, and waits for it. A panic there is an internal error.
pub fn with_large_stack<T: Send>(work: impl FnOnce() -> Result<T> + Send) -> Result<T> {
    with_large_stack_while(work, || {})
}

/// As [`with_large_stack`], while this thread does something else.
pub fn with_large_stack_while<T: Send>(
    work: impl FnOnce() -> Result<T> + Send,
    meanwhile: impl FnOnce(),
) -> Result<T> {
    std::thread::scope(|scope| {
        let builder = std::thread::Builder::new().name("trefoil-compiler".into()).stack_size(STACK_BYTES);
        let thread = builder.spawn_scoped(scope, work).map_err(|error| Error::OutOfMemory {
            bytes: STACK_BYTES as u64,
            reason: format!("the compiler's thread could not start: {error}"),
        })?;
        meanwhile();
        thread.join().unwrap_or_else(|panic| {
            let text = panic.downcast_ref::<String>().map(String::as_str).or(panic.downcast_ref().copied());
            Err(Error::Internal(text.unwrap_or("the compiler panicked").to_owned()))
        })
    })
}
