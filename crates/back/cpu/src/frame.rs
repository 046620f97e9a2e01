//! The host's side of [`abi`](crate::abi): the services that running code calls.
#![allow(unsafe_code)]

use crate::{
    abi::{Frame, Kernel},
    heap::{Allocation, Heap},
    pool::Pool,
    tasks::Member,
};
use smallvec::SmallVec;
use std::{
    any::Any,
    panic::{AssertUnwindSafe, catch_unwind, resume_unwind},
    sync::{
        Arc, Mutex, PoisonError,
        atomic::{AtomicBool, AtomicU64, Ordering::Relaxed},
    },
};
use trefoil_ir::{Error, Result};
use trefoil_runtime::{Binding, Bound, DeviceState, Site, trace};

/// What a device lends to the code that runs on it.
pub struct Host {
    pub state: DeviceState,
    pub pool: Pool,
    pub heap: Heap,
    binding: Option<Binding>,
}

impl Host {
    pub fn new(state: DeviceState, threads: usize, binding: Option<Binding>) -> Self {
        let heap = Heap::new(state.ledger().clone(), binding.clone());
        Self { heap, pool: Pool::bound(threads, binding.clone()), state, binding }
    }

    /// The caller works too, so it keeps to the device's cores while this lives.
    #[inline]
    pub fn enter(&self) -> Result<Option<Bound>> {
        self.binding.as_ref().map(Binding::enter).transpose()
    }

    /// Gives `code` the frame of a whole call or task, and says why it stopped if it returns false.
    #[inline]
    pub fn call(
        &self,
        sites: &[Site],
        member: Option<&mut Member>,
        code: impl FnOnce(*mut Frame) -> bool,
    ) -> Result<()> {
        let call = Call {
            host: self,
            sites,
            launches: AtomicU64::new(0),
            print_failed: AtomicBool::new(false),
            print_panic: Mutex::new(None),
        };
        let outcome = call.with_frame(member, code);
        self.state.ledger().count_launches(call.launches.into_inner().max(1));
        if let Some(panic) = call.print_panic.into_inner().unwrap_or_else(PoisonError::into_inner) {
            resume_unwind(panic);
        }
        outcome.map_err(|stop| stop.into_error(sites))
    }
}

/// What all frames of one call share.
struct Call<'a> {
    host: &'a Host,
    sites: &'a [Site],
    launches: AtomicU64,
    print_failed: AtomicBool,
    /// `println!` panics on a closed pipe. That must not cross compiled code, so it waits for the call's end.
    print_panic: Mutex<Option<Box<dyn Any + Send>>>,
}

impl Call<'_> {
    #[inline]
    fn with_frame(
        &self,
        member: Option<&mut Member>,
        code: impl FnOnce(*mut Frame) -> bool,
    ) -> Result<(), Stop> {
        let services = Frame { launch, fail, print, allocate, mark, release, open, wait, serve };
        let mut frame = HostFrame { services, call: self, member, stop: None, allocations: SmallVec::new() };
        let finished = code((&raw mut frame).cast());
        while let Some(array) = frame.allocations.pop() {
            array.free(&self.host.heap);
        }
        if finished { Ok(()) } else { Err(frame.stop.unwrap_or(Stop::Unexplained)) }
    }
}

#[repr(C)]
struct HostFrame<'a, 'm> {
    services: Frame,
    call: &'a Call<'a>,
    member: Option<&'a mut Member<'m>>,
    stop: Option<Stop>,
    allocations: SmallVec<[Array; 4]>,
}

impl HostFrame<'_, '_> {
    /// Says whether all is well, and else makes the error the reason to stop.
    fn goes_on(&mut self, outcome: Result<()>) -> bool {
        outcome.map_err(|error| self.stop = Some(Stop::Error(Box::new(error)))).is_ok()
    }
}

/// An allocation of a frame.
enum Array {
    Own(Allocation),
    /// Tasks may use it for longer than the frame.
    Shared(Arc<Allocation>),
}

impl Array {
    fn address(&self) -> u64 {
        let (block, _) = match self {
            Self::Own(allocation) => allocation,
            Self::Shared(allocation) => &**allocation,
        };
        block.start().addr().get() as u64
    }

    #[inline]
    fn free(self, heap: &Heap) {
        let last = match self {
            Self::Own(allocation) => Some(allocation),
            Self::Shared(allocation) => Arc::into_inner(allocation),
        };
        last.into_iter().for_each(|allocation| heap.recycle(allocation));
    }
}

/// Why code stopped. Many checks may fail before the one that counts, so their text is made last.
enum Stop {
    Check(usize, Words),
    Error(Box<Error>),
    Unexplained,
}

type Words = SmallVec<[u64; 4]>;

impl Stop {
    #[cold]
    fn into_error(self, sites: &[Site]) -> Error {
        match self {
            Self::Check(site, words) => sites[site].error(words),
            Self::Error(error) => *error,
            Self::Unexplained => Error::Internal("compiled code stopped without a reason".into()),
        }
    }
}

/// # Safety
/// `frame` comes from `with_frame`, whose code is running on this thread and waits for the service.
unsafe fn host_frame<'a>(frame: *mut Frame) -> &'a mut HostFrame<'a, 'a> {
    // SAFETY: the services are the first field.
    unsafe { &mut *frame.cast() }
}

/// # Safety
/// `words` holds one word for each of the site's values.
unsafe fn read_words(site: &Site, words: *const u64) -> Words {
    // SAFETY: the caller's promise.
    (0..site.types.len()).map(|position| unsafe { words.add(position).read() }).collect()
}

/// A kernel and its arguments, which the threads of a launch share.
struct Launch(Kernel, *const u64);

// SAFETY: kernels only read the words, and their parts are made to run at once.
unsafe impl Sync for Launch {}

impl Launch {
    /// # Safety
    /// The launch is in progress, and `part` is one of its parts.
    unsafe fn run(&self, call: &Call, part: u64) -> Result<(), Stop> {
        // SAFETY: the caller's promise.
        call.with_frame(None, |frame| unsafe { self.0(frame, self.1, part) })
    }
}

unsafe extern "C" fn launch(frame: *mut Frame, kernel: Kernel, arguments: *const u64, count: u64) -> bool {
    // SAFETY: compiled code keeps to the ABI.
    let frame = unsafe { host_frame(frame) };
    let (call, launch) = (frame.call, Launch(kernel, arguments));
    call.launches.fetch_add(1, Relaxed);
    let _span = trace::span("launch", "launch").map(|span| span.with("parts", count));
    let lowest = Mutex::new(None::<(u64, Stop)>);
    call.host.pool.run(count, &|part| {
        // SAFETY: the pool runs parts below `count`, and returns after all of them.
        let Err(stop) = (unsafe { launch.run(call, part) }) else { return true };
        let mut lowest = lowest.lock().unwrap_or_else(PoisonError::into_inner);
        if lowest.as_ref().is_none_or(|&(other, _)| part < other) {
            *lowest = Some((part, stop));
        }
        false
    });
    let Some((_, stop)) = lowest.into_inner().unwrap_or_else(PoisonError::into_inner) else { return true };
    frame.stop = Some(stop);
    false
}

unsafe extern "C" fn fail(frame: *mut Frame, site: u64, values: *const u64) {
    // SAFETY: compiled code keeps to the ABI.
    let frame = unsafe { host_frame(frame) };
    frame.stop = Some(match frame.call.sites.get(site as usize) {
        // SAFETY: as above.
        Some(check) => Stop::Check(site as usize, unsafe { read_words(check, values) }),
        None => Stop::Unexplained,
    });
}

unsafe extern "C" fn print(frame: *mut Frame, site: u64, values: *const u64) {
    // SAFETY: compiled code keeps to the ABI.
    let call = unsafe { host_frame(frame) }.call;
    if call.print_failed.load(Relaxed) {
        return;
    }
    let printed = catch_unwind(AssertUnwindSafe(|| {
        let site = &call.sites[site as usize];
        // SAFETY: as above.
        call.host.state.print(&site.line(unsafe { read_words(site, values) }));
    }));
    if let Err(panic) = printed {
        call.print_failed.store(true, Relaxed);
        *call.print_panic.lock().unwrap_or_else(PoisonError::into_inner) = Some(panic);
    }
}

unsafe extern "C" fn allocate(frame: *mut Frame, count: u64, size: u64) -> *mut u8 {
    // SAFETY: compiled code keeps to the ABI.
    let frame = unsafe { host_frame(frame) };
    let host = frame.call.host;
    match host.heap.allocate(count.saturating_mul(size), &host.pool) {
        Ok(allocation) => {
            let start = allocation.0.start();
            frame.allocations.push(Array::Own(allocation));
            start.as_ptr()
        }
        Err(error) => {
            frame.stop = Some(Stop::Error(Box::new(error)));
            std::ptr::null_mut()
        }
    }
}

unsafe extern "C" fn mark(frame: *mut Frame) -> u64 {
    // SAFETY: compiled code keeps to the ABI.
    unsafe { host_frame(frame) }.allocations.len() as u64
}

unsafe extern "C" fn release(frame: *mut Frame, mark: u64, keep: *const u64, count: u64) {
    // SAFETY: compiled code keeps to the ABI.
    let frame = unsafe { host_frame(frame) };
    for position in (mark as usize..frame.allocations.len()).rev() {
        let address = frame.allocations[position].address();
        // SAFETY: as above.
        if (0..count as usize).all(|kept| unsafe { keep.add(kept).read() } != address) {
            frame.allocations.remove(position).free(&frame.call.host.heap);
        }
    }
}

unsafe extern "C" fn open(frame: *mut Frame) {
    // SAFETY: compiled code keeps to the ABI.
    unsafe { host_frame(frame) }.member.as_mut().expect("it is an entry").open();
}

unsafe extern "C" fn wait(frame: *mut Frame) -> bool {
    // SAFETY: compiled code keeps to the ABI.
    let frame = unsafe { host_frame(frame) };
    let outcome = frame.member.as_mut().expect("it is an entry").wait();
    frame.goes_on(outcome)
}

unsafe extern "C" fn serve(frame: *mut Frame, request: u64, words: *mut u64) -> bool {
    // SAFETY: compiled code keeps to the ABI.
    let frame = unsafe { host_frame(frame) };
    let (member, arrays) = (frame.member.as_mut().expect("it is an entry"), &mut frame.allocations);
    let share = |address: u64| {
        let position = arrays.iter().rposition(|array| array.address() == address)?;
        let shared = match arrays.remove(position) {
            Array::Own(allocation) => Arc::new(allocation),
            Array::Shared(allocation) => allocation,
        };
        arrays.insert(position, Array::Shared(shared.clone()));
        Some(shared)
    };
    let request = member.request(request);
    // SAFETY: as above. The results are written only after the operands were copied.
    let outcome = unsafe {
        let operands = std::slice::from_raw_parts(words, request.1).into();
        words.write_bytes(0, request.2);
        member.serve(request, operands, std::slice::from_raw_parts_mut(words, request.2), share)
    };
    frame.goes_on(outcome)
}
