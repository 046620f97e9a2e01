//! What compiled code and the host promise each other. All calls use the C convention.
//!
//! A check or a print is named by its position in [`Site::all`](trefoil_runtime::Site::all). So is a
//! request, by its position in [`Request::all`](crate::tasks::Request::all).

/// The name of the one symbol that compiled code exports, an [`Entry`].
pub const ENTRY: &str = "trefoil_entry";

/// Runs a whole call, and returns whether it went to its end.
///
/// `arguments` holds one word for each parameter (a scalar's bits or an array's address), then the
/// length in elements of each array parameter, then the number of threads, and the bytes that each may
/// take for speed's sake. Each result is one word. Words hold a scalar's bits extended with zeros.
pub type Entry = unsafe extern "C" fn(frame: *mut Frame, arguments: *const u64, results: *mut u64) -> bool;

/// Runs one part of a launch, and returns whether it went to its end.
pub type Kernel = unsafe extern "C" fn(frame: *mut Frame, arguments: *const u64, part: u64) -> bool;

/// The start of the host's state for one running [`Entry`] or [`Kernel`]. Compiled code finds the
/// services by their position. Whatever a frame still has allocated is freed when its code returns.
#[repr(C)]
pub struct Frame {
    /// Runs parts `0..count`, each with a frame of its own thread. If one stops, the reason of the
    /// lowest that stopped becomes this frame's, and the result is false. Parts above a stopped one
    /// need not run.
    pub launch: unsafe extern "C" fn(*mut Frame, Kernel, arguments: *const u64, count: u64) -> bool,
    /// Makes a failed check this frame's reason to stop, in place of any earlier one.
    pub fail: unsafe extern "C" fn(*mut Frame, site: u64, values: *const u64),
    /// Prints a line.
    pub print: unsafe extern "C" fn(*mut Frame, site: u64, values: *const u64),
    /// Allocates `count` zeroed elements of `size` bytes, aligned to 64. Null means that the frame
    /// now has a reason to stop. The product may overflow, or be zero.
    pub allocate: unsafe extern "C" fn(*mut Frame, count: u64, size: u64) -> *mut u8,
    /// The number of this frame's live allocations.
    pub mark: unsafe extern "C" fn(*mut Frame) -> u64,
    /// Frees this frame's allocations but the first `mark`, and those among the `count` addresses
    /// at `keep`. Those that stay keep their order.
    pub release: unsafe extern "C" fn(*mut Frame, mark: u64, keep: *const u64, count: u64),
    /// Opens a scope. This and the next two are for an [`Entry`] alone.
    pub open: unsafe extern "C" fn(*mut Frame),
    /// Ends the innermost scope. False means that this frame now has a reason to stop.
    pub wait: unsafe extern "C" fn(*mut Frame) -> bool,
    /// Serves a request. `words` holds its operands, and then gets its results. False is as for `wait`.
    pub serve: unsafe extern "C" fn(*mut Frame, request: u64, words: *mut u64) -> bool,
}
