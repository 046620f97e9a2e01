//! Tasks. One that holds ends of channels has a *strand* of its own, and any other runs on its creator's.
//!
//! A new task runs first, and a strand runs until it has to wait. So without channels the order is that of the source.

use super::Machine;
use crate::{
    code::{Concurrent, Register, RequestData, Service, Site},
    lineage::TaskId,
};
use cranelift_entity::PrimaryMap;
use smallvec::{SmallVec, smallvec};
use std::{
    cell::Cell,
    collections::VecDeque,
    rc::Rc,
    sync::{Arc, mpsc},
    task::{Poll, ready},
    thread::{self, JoinHandle},
};
use trefoil_ir::{Error, FaultKind, Loc, Result};
use trefoil_runtime::{Argument, Channels, Copies, HostCall, Program, Recent, Results};

type Words = SmallVec<[u64; 8]>;

/// What belongs to one strand, beside its registers.
#[derive(Default)]
pub(super) struct Strand {
    pub next: usize,
    pub callers: Vec<usize>,
    scopes: Vec<Scope>,
    /// The count in its creator's scope.
    siblings: Rc<Cell<usize>>,
    /// Of a host function that holds ends, and so runs on a thread.
    answer: Option<mpsc::Receiver<(Result<Results>, Copies)>>,
    /// Since the last step that any strand has finished: whether it has waited, and for what request.
    waits: Option<Option<Loc>>,
}

#[derive(Default)]
struct Scope {
    children: Vec<TaskId>,
    running: Rc<Cell<usize>>,
}

struct Suspended {
    strand: Strand,
    registers: PrimaryMap<Register, u64>,
    task: TaskId,
}

/// What the strands of a call share.
pub(super) struct Strands<'a> {
    program: Option<&'a Program>,
    channels: Arc<Channels>,
    recent: Recent,
    suspended: VecDeque<Suspended>,
    /// How many strands in a row have had to wait, and whether something outside the call may free one.
    stuck: usize,
    has_hope: bool,
    threads: Vec<JoinHandle<()>>,
}

impl<'a> Strands<'a> {
    pub(super) fn new(program: Option<&'a Program>, arguments: &[Argument]) -> Self {
        let (recent, suspended, stuck, has_hope, threads) = Default::default();
        Self {
            program,
            channels: Arc::new(Channels::new(arguments)),
            recent,
            suspended,
            stuck,
            has_hope,
            threads,
        }
    }

    /// Ends a call that has failed, and gives the error that counts.
    pub(super) fn abort(&mut self, error: Error) -> Error {
        self.channels.abort();
        self.threads.drain(..).for_each(|thread| _ = thread.join());
        self.channels.blame.cause_of(error)
    }
}

impl Machine<'_> {
    /// Takes a step, after which `self.strand` is the one to go on with.
    pub(super) fn concurrent(&mut self, step: Concurrent) -> Result<()> {
        let (code, now) = (self.code, self.clock.tick());
        let tasks = &mut self.clock.tasks;
        match step {
            Concurrent::OpenScope => {
                self.strand.scopes.push(Scope::default());
                tasks.open_scope();
            }
            Concurrent::CloseScope if self.strand.scope().running.get() > 0 => return self.wait(None),
            Concurrent::CloseScope => {
                tasks.close_scope(&self.strand.scope().children, now);
                self.strand.scopes.pop();
            }
            Concurrent::BeginTask => self.strand.scope().children.push(tasks.spawn(now)),
            Concurrent::EndTask => tasks.switch(tasks.parent(), now),
            Concurrent::Fork(fork) => {
                let (task, next, scope) = (tasks.current(), self.strand.next, self.strand.scope());
                scope.children.push(tasks.spawn(now));
                scope.running.set(scope.running.get() + 1);
                let child = Strand { next, siblings: scope.running.clone(), ..Strand::default() };
                let strand = Strand {
                    next: code.targets[code.forks[fork].after],
                    ..std::mem::replace(&mut self.strand, child)
                };
                self.strands.suspended.push_front(Suspended {
                    strand,
                    registers: self.registers.clone(),
                    task,
                });
                code.forks[fork].arrays.iter().for_each(|&array| self.heap.hold(self.registers[array]));
            }
            Concurrent::EndFork(fork) => {
                code.forks[fork].arrays.iter().for_each(|&array| self.heap.release(self.registers[array]));
                self.strand.siblings.set(self.strand.siblings.get() - 1);
                self.resume_next();
            }
            Concurrent::Request(request) => match self.serve(&code.requests[request]) {
                Poll::Ready(outcome) => outcome?,
                Poll::Pending => return self.wait(Some(code.requests[request].loc.clone())),
            },
        }
        (self.strands.stuck, self.strands.has_hope) = (0, false);
        Ok(())
    }

    /// Lets the other strands run, and then takes the same step again.
    fn wait(&mut self, request: Option<Loc>) -> Result<()> {
        (self.strand.next, self.strand.waits) = (self.strand.next - 1, Some(request));
        self.strands.stuck += 1;
        if self.strands.stuck > self.strands.suspended.len() {
            if !std::mem::take(&mut self.strands.has_hope) {
                return Err(self.deadlock());
            }
            thread::park();
            self.strands.stuck = 0;
        }
        let (strand, registers) = (std::mem::take(&mut self.strand), std::mem::take(&mut self.registers));
        self.strands.suspended.push_back(Suspended { strand, registers, task: self.clock.tasks.current() });
        self.resume_next();
        Ok(())
    }

    fn resume_next(&mut self) {
        let next = self.strands.suspended.pop_front().expect("the call's own strand ends last");
        (self.strand, self.registers) = (next.strand, next.registers);
        let now = self.clock.tick();
        self.clock.tasks.switch(next.task, now);
    }

    #[cold]
    fn deadlock(&self) -> Error {
        let strands =
            [&self.strand].into_iter().chain(self.strands.suspended.iter().map(|other| &other.strand));
        let mut places: Vec<Loc> = strands.filter_map(|strand| strand.waits.clone()?).collect();
        places.sort_by_key(|loc| (loc.line, loc.column));
        places.dedup();
        let others = Vec::from_iter(places[1..].iter().map(Loc::to_string)).join(", ");
        let others = if others.is_empty() { others } else { format!("; others wait at {others}") };
        let message = format!("deadlock: this waits for a channel, and no task can go on{others}");
        Error::Fault { kind: FaultKind::Assertion, message, values: Vec::new(), loc: places.swap_remove(0) }
    }

    fn serve(&mut self, request: &RequestData) -> Poll<Result<()>> {
        let words: Words = request.operands.iter().map(|&operand| self.registers[operand]).collect();
        let mut results: Words = smallvec![0; request.results.len()];
        match &request.service {
            Service::Channel(op) => {
                let Strands { channels, recent, has_hope, .. } = &mut self.strands;
                *has_hope |= channels.is_given(words[0]);
                ready!(channels.poll(recent, op, &words, &mut results))?
            }
            Service::Host(call, sites) => {
                results =
                    ready!(self.call_host(call, sites, &words))?.iter().map(|result| result.bits()).collect()
            }
        }
        request.results.iter().zip(results).for_each(|(&register, bits)| self.registers[register] = bits);
        Poll::Ready(Ok(()))
    }

    fn call_host(&mut self, call: &HostCall, sites: &[Site], words: &Words) -> Poll<Result<Results>> {
        let (outcome, copies) = match self.strand.answer.as_ref().map(mpsc::Receiver::try_recv) {
            Some(Ok(answer)) => answer,
            Some(Err(_)) => {
                self.strands.has_hope = true;
                return Poll::Pending;
            }
            None => {
                let (mut copies, channels) = (self.lend(call, sites, words)?, self.strands.channels.clone());
                let unbound =
                    || Error::unsupported(&call.callee.loc, "this calls a host function", "run a program");
                let (program, own, words_now) =
                    (self.strands.program.ok_or_else(unbound)?.clone(), call.clone(), words.clone());
                let run = move || {
                    let outcome = channels.blame.watch(|| {
                        own.run(&program, &words_now, copies.arrays(), |channel| channels.pipe(channel))
                    });
                    (outcome, copies)
                };
                if call.holds_ends() {
                    self.run_aside(run)?;
                    return self.call_host(call, sites, words);
                }
                run()
            }
        };
        self.strand.answer = None;
        copies.copy_out(|slice, from| {
            self.heap.array(words[slice.operand]).bytes.get_mut()[slice.bytes.start as usize..][..from.len()]
                .copy_from_slice(from);
            Ok(())
        })?;
        Poll::Ready(outcome)
    }

    fn run_aside(&mut self, run: impl FnOnce() -> (Result<Results>, Copies) + Send + 'static) -> Result<()> {
        let ((sender, answer), caller) = (mpsc::channel(), thread::current());
        let thread = thread::Builder::new().spawn(move || {
            let _ = sender.send(run());
            caller.unpark();
        });
        self.strands.threads.retain(|thread| !thread.is_finished());
        self.strands
            .threads
            .push(thread.map_err(|error| Error::Unavailable(format!("cannot start a thread: {error}")))?);
        (self.strand.answer, self.strands.stuck) = (Some(answer), 0);
        Ok(())
    }

    /// Copies a host function's slices, and takes note of all their bytes as touched.
    fn lend(&mut self, call: &HostCall, sites: &[Site], words: &[u64]) -> Result<Copies> {
        for (slice, &site) in call.slices(words).zip(sites) {
            let array = self.heap.array(words[slice.operand]);
            if slice.bytes.end > array.bytes.get().len() as u64 {
                return Err(Error::invalid(&call.callee.loc, "this passes bytes from outside an array"));
            }
            if let Some(shadow) = array.shadow.as_mut().filter(|shadow| shadow.is_shared(&self.clock)) {
                shadow.record_all(
                    slice.bytes.start as usize..slice.bytes.end as usize,
                    site,
                    &self.clock,
                    &self.code.sites,
                )?;
            }
        }
        call.copy_in(words, |slice, to| {
            to.copy_from_slice(
                &self.heap.array(words[slice.operand]).bytes.get()[slice.bytes.start as usize..][..to.len()],
            );
            Ok(())
        })
    }
}

impl Strand {
    fn scope(&mut self) -> &mut Scope {
        self.scopes.last_mut().expect("a task is spawned in a scope")
    }
}
