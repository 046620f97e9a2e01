//! Errors, as codes with a message and a place.

use crate::boundary::text;
use std::{
    cell::{Cell, RefCell},
    collections::BTreeSet,
    ffi::{CString, c_char},
    sync::{Mutex, PoisonError},
};
use trefoil_array::Origin;
use trefoil_ir::Error;

/// How a call ended. After any error, the device goes on working.
#[repr(C)]
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum trefoil_status {
    TREFOIL_OK = 0,
    /// A bad index, a failed division or an assertion, as the program ran.
    TREFOIL_ERROR_FAULT = 1,
    /// One iteration of a parallel loop touches what another writes.
    TREFOIL_ERROR_RACE = 2,
    /// The program uses something that Trefoil, or this device, does not take.
    TREFOIL_ERROR_UNSUPPORTED = 3,
    /// A device, driver or library is missing.
    TREFOIL_ERROR_UNAVAILABLE = 4,
    TREFOIL_ERROR_OUT_OF_MEMORY = 5,
    /// A mistake in the arguments, such as shapes or types that do not match, or a null pointer.
    TREFOIL_ERROR_INVALID = 6,
    /// A defect in Trefoil itself.
    TREFOIL_ERROR_INTERNAL = 7,
}

thread_local! {
    static MESSAGE: RefCell<CString> = RefCell::default();
    static NEXT_ORIGIN: Cell<Origin> = const { Cell::new(Origin::NOWHERE) };
    static LAST_FILE: Cell<&'static str> = const { Cell::new("") };
}

/// Why this thread's last failed call failed, in UTF-8. The text lasts until its next failure.
#[unsafe(no_mangle)]
pub extern "C" fn trefoil_error_message() -> *const c_char {
    let lost = c"no message is kept while a thread ends or the process exits, and nothing is compiled then";
    MESSAGE.try_with(|message| message.borrow().as_ptr()).unwrap_or(lost.as_ptr())
}

/// Says where this thread's next call stands in the source, for the errors of that call and of the array that it
/// builds. The macros at the end of this header do so for you.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn trefoil_locate(file: *const c_char, line: u32) {
    // SAFETY: the caller's promise.
    let origin = unsafe { text(file, "file") }.map(|file| Origin { file: interned(&file), line, column: 0 });
    NEXT_ORIGIN.set(origin.unwrap_or(Origin::NOWHERE));
}

pub fn take_origin() -> Origin {
    NEXT_ORIGIN.replace(Origin::NOWHERE)
}

/// A program has few files, so their names are kept for good.
fn interned(file: &str) -> &'static str {
    static FILES: Mutex<BTreeSet<&'static str>> = Mutex::new(BTreeSet::new());
    if LAST_FILE.get() != file {
        let mut files = FILES.lock().unwrap_or_else(PoisonError::into_inner);
        let kept = files.get(file).copied().unwrap_or_else(|| String::leak(file.into()));
        files.insert(kept);
        LAST_FILE.set(kept);
    }
    LAST_FILE.get()
}

/// Keeps the error's message, and returns its code.
#[cold]
pub fn report(mut error: Error, origin: Origin) -> trefoil_status {
    if let Error::Invalid { message, loc } = &error
        && loc.source.is_none()
    {
        error = origin.error(message);
    }
    let text = CString::new(error.to_string().replace('\0', "\\0")).unwrap_or_default();
    // A destructor may call as its thread ends, when the message has no place left.
    let _ = MESSAGE.try_with(|message| message.replace(text));
    match error {
        Error::Fault { .. } => trefoil_status::TREFOIL_ERROR_FAULT,
        Error::Race { .. } => trefoil_status::TREFOIL_ERROR_RACE,
        Error::Unsupported { .. } => trefoil_status::TREFOIL_ERROR_UNSUPPORTED,
        Error::Unavailable(_) => trefoil_status::TREFOIL_ERROR_UNAVAILABLE,
        Error::OutOfMemory { .. } => trefoil_status::TREFOIL_ERROR_OUT_OF_MEMORY,
        Error::Invalid { .. } => trefoil_status::TREFOIL_ERROR_INVALID,
        Error::Internal(_) => trefoil_status::TREFOIL_ERROR_INTERNAL,
    }
}
