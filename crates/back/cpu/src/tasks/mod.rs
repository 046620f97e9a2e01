//! What a function that spawns, calls the host or uses channels asks of the device.

mod scope;

use crate::{executable::Executable, frame::Host, heap::Allocation};
use scope::{Scope, Task};
use smallvec::SmallVec;
use std::{
    any::Any,
    sync::{Arc, Mutex, PoisonError},
    task::Poll,
};
use trefoil_ir::{Callee, ChannelOp, Error, Function, InstData, Op, Result, Role};
use trefoil_runtime::{Argument, ArrayRef, Channels, HostCall, Program, Recent, block_on};

pub type Words = SmallVec<[u64; 8]>;

/// An instruction that the host carries out, with its numbers of operands and of results.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Request(Service, pub usize, pub usize);

#[derive(Clone, PartialEq, Eq, Hash)]
enum Service {
    Start(Arc<Callee>),
    Host(HostCall),
    Channel(ChannelOp),
}

impl Request {
    pub fn of(f: &Function, inst: &InstData) -> Option<Self> {
        let service = match &inst.op {
            Op::Start(callee) => Service::Start(callee.clone()),
            Op::Channel(op) => Service::Channel(op.clone()),
            _ => Service::Host(HostCall::of(f, inst)?),
        };
        Some(Self(service, inst.operands.len(), inst.results.len()))
    }

    /// Those of a function whose tasks are outlined. Optimising adds none.
    pub fn all(f: &Function) -> Vec<Self> {
        f.walk(f.body).filter_map(|inst| Self::of(f, &f[inst])).collect()
    }
}

/// What a function's requests refer to.
pub struct Script {
    pub requests: Vec<Request>,
    /// Each with whether it holds ends, and so needs a thread of its own.
    pub tasks: Vec<(Executable, bool)>,
    /// Whether it or any of its tasks does.
    pub uses_channels: bool,
}

/// What all tasks of one call share.
pub struct Team<'a> {
    pub host: &'a Host,
    program: &'a Program,
    pub channels: Channels,
    /// That of a print, which waits for the call's end.
    panic: Mutex<Option<Box<dyn Any + Send>>>,
}

impl<'a> Team<'a> {
    /// Gives `call` the team for a whole call.
    pub fn run(
        host: &'a Host,
        program: &'a Program,
        arguments: &[Argument],
        call: impl FnOnce(&Self) -> Result<(), Failure>,
    ) -> Result<()> {
        let team = Self { host, program, channels: Channels::new(arguments), panic: Mutex::default() };
        let outcome = call(&team).map_err(|failure| team.channels.blame.cause_of(*failure.error));
        let panic = team.panic.into_inner().unwrap_or_else(PoisonError::into_inner);
        panic.map_or(outcome, |panic| std::panic::resume_unwind(panic))
    }

    pub fn keep_panic(&self, panic: Box<dyn Any + Send>) {
        self.panic.lock().unwrap_or_else(PoisonError::into_inner).get_or_insert(panic);
    }
}

/// Why a task has stopped.
pub struct Failure {
    error: Box<Error>,
    /// Whether that may only follow from the closing of channels after another fault.
    is_late: bool,
}

/// One run of a function, as far as it has to do with others.
pub struct Member<'a> {
    team: &'a Team<'a>,
    script: Option<&'a Script>,
    scopes: Vec<Scope<'a>>,
    recent: Recent,
    /// If it has stopped because a child has, whether that was late.
    inherited: Option<bool>,
}

impl<'a> Member<'a> {
    pub fn new(team: &'a Team<'a>, script: Option<&'a Script>) -> Self {
        Self { team, script, scopes: Vec::new(), recent: Recent::default(), inherited: None }
    }

    pub fn request(&self, number: u64) -> &'a Request {
        &self.script.expect("it makes requests").requests[number as usize]
    }

    pub fn open(&mut self) {
        self.scopes.push(Scope::open(self.team));
    }

    pub fn wait(&mut self) -> Result<()> {
        self.scopes.pop().expect("a scope is open").close().map_err(|Failure { error, is_late }| {
            self.inherited = Some(is_late);
            *error
        })
    }

    /// `share` gives a share in the function's own array at an address, if it has one there.
    ///
    /// # Safety
    /// The operands are those of the request's instruction.
    #[allow(unsafe_code)]
    pub unsafe fn serve(
        &mut self,
        Request(service, ..): &Request,
        operands: Words,
        results: &mut [u64],
        mut share: impl FnMut(u64) -> Option<Arc<Allocation>>,
    ) -> Result<()> {
        let Team { program, channels, .. } = self.team;
        match service {
            Service::Start(callee) => {
                let scope = self.scopes.last_mut().expect("a task is spawned in a scope");
                if scope.has_failed() {
                    return self.wait();
                }
                let arrays = callee.roles.iter().zip(&operands).filter(|(role, _)| **role != Role::Value);
                let _arrays = arrays.filter_map(|(_, &address)| share(address)).collect();
                let (executable, holds_ends) = &self.script.expect("it spawns").tasks[callee.number as usize];
                scope.start(Task { executable, operands, _arrays }, *holds_ends)
            }
            Service::Host(call) => {
                if call.holds_ends() {
                    self.scopes.iter().for_each(Scope::work);
                }
                let array = |slice: trefoil_runtime::Slice| {
                    let start = (operands[slice.operand] + slice.bytes.start) as *mut u8;
                    let size = (slice.bytes.end - slice.bytes.start) as usize;
                    // SAFETY: the slice lies within an array, and the program lends it out with these rights.
                    unsafe {
                        match slice.is_written {
                            true => ArrayRef::host_mut(std::slice::from_raw_parts_mut(start, size)),
                            false => ArrayRef::host(std::slice::from_raw_parts(start, size)),
                        }
                    }
                };
                let arrays = call.slices(&operands).map(array);
                let values =
                    channels.blame.watch(|| call.run(program, &operands, arrays, |at| channels.pipe(at)))?;
                results.iter_mut().zip(values).for_each(|(result, value)| *result = value.bits());
                Ok(())
            }
            Service::Channel(op) => {
                let mut poll = || channels.poll(&mut self.recent, op, &operands, results);
                if let Poll::Ready(outcome) = poll() {
                    return outcome;
                }
                // Whoever is to end the wait may be waiting for what a task does, and there may be no worker.
                self.scopes.iter().for_each(Scope::work);
                block_on(poll)
            }
        }
    }

    /// Waits for all its tasks. They were spawned before its own fault, and so theirs come first.
    pub fn finish(mut self, outcome: Result<()>) -> Result<(), Failure> {
        let Err(error) = outcome else { return Ok(()) };
        let is_late = self.team.channels.abort() && self.script.is_some_and(|script| script.uses_channels);
        let mut failure = Failure { error: error.into(), is_late: self.inherited.unwrap_or(is_late) };
        while let Some(scope) = self.scopes.pop() {
            if let Some(earlier) = scope.close().err().filter(|earlier| earlier.is_late <= failure.is_late) {
                failure = earlier;
            }
        }
        Err(failure)
    }
}
