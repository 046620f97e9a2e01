//! Keeps the process's signal handlers from OpenCL drivers.
//!
//! PoCL and its LLVM install their own when they start. One of them steps over a division by zero
//! anywhere in the process, and others take over the signals that runtimes such as Java's rely on.
#![allow(unsafe_code)]

/// Does `work`, and then puts back the handlers that it replaced.
#[cfg(unix)]
pub fn keeping_handlers<T>(work: impl FnOnce() -> T) -> T {
    let saved: Vec<_> = (1..32).filter_map(|signal| Some((signal, action(signal)?))).collect();
    let result = work();
    for (signal, before) in saved {
        if action(signal).is_some_and(|now| now.sa_sigaction != before.sa_sigaction) {
            // SAFETY: the process had this very action a moment ago.
            unsafe { libc::sigaction(signal, &before, std::ptr::null_mut()) };
        }
    }
    result
}

#[cfg(not(unix))]
pub fn keeping_handlers<T>(work: impl FnOnce() -> T) -> T {
    work()
}

#[cfg(unix)]
fn action(signal: libc::c_int) -> Option<libc::sigaction> {
    // SAFETY: zeros are a valid action, and without a new one the call only reads.
    unsafe {
        let mut action = std::mem::zeroed();
        (libc::sigaction(signal, std::ptr::null(), &mut action) == 0).then_some(action)
    }
}

/// Lets the PoCL that is loaded, and its LLVM, only read signal handlers. Until [`keeping_handlers`] has put
/// them back, other threads would run with the wrong ones. Where the system forbids this, that is all there is.
pub fn disarm_pocl() {
    #[cfg(target_os = "linux")]
    {
        extern "C" fn only_read(signal: i32, _: *const libc::sigaction, old: *mut libc::sigaction) -> i32 {
            // SAFETY: the caller meant `old` for this very function.
            unsafe { libc::sigaction(signal, std::ptr::null(), old) }
        }
        let libraries = super::imports::Library::all();
        if libraries.iter().any(|library| library.is_named("libpocl")) {
            for library in libraries.iter().filter(|one| one.is_named("libpocl") || one.is_named("libLLVM")) {
                // SAFETY: it has the signature of `sigaction`, and this code is never unloaded.
                let _ = unsafe { library.redirect("sigaction", only_read as *const ()) };
            }
        }
    }
}
