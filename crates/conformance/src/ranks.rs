//! Jobs whose ranks are threads, so that tests of `mpi` need no MPI.
#![allow(unsafe_code)]

use std::{
    env,
    panic::{AssertUnwindSafe, resume_unwind},
    process::Command,
    ptr::NonNull,
    sync::{Arc, Mutex, mpsc},
    thread,
};
use trefoil_ir::{Error, Result};
use trefoil_mpi::{Mail, Mpi, Wire};
use trefoil_runtime::{
    Argument, ArrayRef, Device, DeviceState, Memory, PrintSink, Program, Results, Spec, Stats, Storage,
};

type Post = (usize, Vec<u8>);

struct Queues {
    rank: usize,
    to: Vec<mpsc::Sender<Post>>,
    own: Mutex<mpsc::Receiver<Post>>,
}

impl Wire for Queues {
    fn place(&self) -> (usize, usize) {
        (self.rank, self.to.len())
    }

    fn send(&self, to: usize, bytes: &[u8], _: &mut dyn FnMut()) {
        // The other rank may be gone.
        let _ = self.to[to].send((self.rank, bytes.to_vec()));
    }

    fn poll(&self) -> Option<Post> {
        self.own.lock().expect("no panic").try_recv().ok()
    }
}

fn job(ranks: usize) -> Vec<Arc<Mail>> {
    let (to, own): (Vec<_>, Vec<_>) = (0..ranks).map(|_| mpsc::channel()).unzip();
    let mail = |(rank, own)| Mail::new(Arc::new(Queues { rank, to: to.clone(), own: Mutex::new(own) }));
    own.into_iter().enumerate().map(mail).collect()
}

/// Does the first's work on the calling thread, and the others' beside it.
fn together<T: Send, R: Send>(all: impl IntoIterator<Item = T>, work: impl Fn(T) -> R + Sync) -> Vec<R> {
    thread::scope(|scope| {
        let (mut all, work) = (all.into_iter(), &work);
        let first = all.next();
        let others: Vec<_> = all.map(|one| scope.spawn(move || work(one))).collect();
        let others =
            others.into_iter().map(|other| other.join().unwrap_or_else(|panic| resume_unwind(panic)));
        first.map(work).into_iter().chain(others).collect()
    })
}

/// Starts a job of each size, opens the device on each rank, and does `work` there. Then that rank ends.
///
/// With the feature `mpi`, the ranks are processes under `mpiexec`, which run the calling test again. So a test may call
/// this once.
pub fn in_jobs(sizes: &[usize], name: &str, work: impl Fn(Arc<dyn Device>) + Sync) {
    const IS_RANK: &str = "TREFOIL_TEST_IS_RANK";
    struct Process(Arc<Mail>);
    impl Drop for Process {
        fn drop(&mut self) {
            self.0.leave();
        }
    }
    if env::var_os(IS_RANK).is_some() {
        return work(trefoil_devices::open(name).expect("the device opens"));
    }
    let spec = Spec::parse(name).expect("the name is right");
    for &ranks in sizes {
        if !trefoil_mpi::HAS_SYSTEM {
            let open = |Process(mail): &Process| {
                trefoil_devices::open_rank(&spec, mail.clone()).expect("the device opens")
            };
            together(job(ranks).into_iter().map(Process), |process| work(Arc::new(open(&process))));
            continue;
        }
        let mut command = Command::new("mpiexec");
        command.args(["-n", &ranks.to_string()]).arg(env::current_exe().expect("the test has a path"));
        command.args(["--exact", thread::current().name().expect("a test's thread has its name")]);
        let output =
            command.env(IS_RANK, "1").env("MPIEXEC_TIMEOUT", "600").output().expect("mpiexec is installed");
        let text = String::from_utf8_lossy(&output.stdout) + String::from_utf8_lossy(&output.stderr);
        assert!(
            output.status.success() && text.matches("1 passed").count() == ranks,
            "with {ranks} ranks:\n{text}"
        );
    }
}

/// Does all that it is asked to on each rank of a job, and makes sure that they agree.
pub struct Chorus {
    ranks: Vec<Mpi>,
    /// All ranks must take calls in one order.
    turn: Arc<Mutex<()>>,
}

struct Buffers(AssertUnwindSafe<Vec<Memory>>, Arc<Mutex<()>>);

fn disagreement(what: &str) -> Error {
    Error::Internal(format!("the ranks disagree on {what}"))
}

/// Bytes that are aligned for any scalar.
fn copy_of(bytes: &[u8]) -> Vec<u64> {
    bytemuck::pod_collect_to_vec(bytes)
}

fn bytes_of(words: &mut [u64], size: usize) -> &mut [u8] {
    &mut bytemuck::cast_slice_mut(words)[..size]
}

impl Chorus {
    pub fn open(ranks: usize, spec: &Spec) -> Result<Self> {
        let ranks = together(job(ranks), |mail| trefoil_devices::open_rank(spec, mail));
        Ok(Self { ranks: ranks.into_iter().collect::<Result<_>>()?, turn: Arc::default() })
    }
}

impl Device for Chorus {
    fn state(&self) -> &DeviceState {
        self.ranks[0].state()
    }

    fn run(&self, program: &Program, arguments: &mut [Argument]) -> Result<Results> {
        program.check_arguments(self.state(), arguments)?;
        let _turn = self.turn.lock();
        let on_host = |argument: &Argument| {
            if let Argument::Array(array) = argument { array.bytes().map(copy_of) } else { None }
        };
        let mut copies: Vec<Vec<_>> =
            self.ranks.iter().map(|_| arguments.iter().map(on_host).collect()).collect();
        let outcomes = together(copies.iter_mut().enumerate(), |(rank, copies)| {
            let own = arguments.iter().zip(copies).map(|(argument, copy)| match (argument, copy) {
                (Argument::Scalar(value), _) => Argument::Scalar(*value),
                (Argument::Channel(given), _) => Argument::Channel(given.clone()),
                (Argument::Array(array), Some(copy)) => {
                    Argument::Array(ArrayRef::host_mut(bytes_of(copy, array.size())))
                }
                (Argument::Array(array), None) => {
                    let (memory, start) = array.memory().expect("it is not on the host");
                    let own = &memory.storage::<Buffers>().expect("it is this device's").0[rank];
                    // SAFETY: the argument borrows these bytes with the same rights.
                    Argument::Array(unsafe {
                        ArrayRef::shared_out(own, start..start + array.size(), array.is_mutable())
                    })
                }
            });
            self.ranks[rank].run(program, &mut Vec::from_iter(own))
        });
        // NaNs are equal as text.
        if outcomes.iter().any(|other| format!("{other:?}") != format!("{:?}", outcomes[0])) {
            return Err(disagreement("the outcome"));
        } else if copies.iter().any(|other| *other != copies[0]) {
            return Err(disagreement("an array"));
        }
        for (argument, copy) in arguments.iter_mut().zip(&mut copies[0]) {
            if let (Argument::Array(array), Some(copy)) = (argument, copy) {
                array
                    .bytes_mut()
                    .into_iter()
                    .for_each(|bytes| bytes.copy_from_slice(bytes_of(copy, bytes.len())));
            }
        }
        outcomes[0].clone()
    }

    fn allocate(&self, bytes: u64) -> Result<Memory> {
        let _turn = self.turn.lock();
        let all = together(&self.ranks, |rank| rank.allocate(bytes)).into_iter().collect::<Result<_>>()?;
        let (buffers, reservation) =
            self.state().ledger().reserve(0, || Ok(Buffers(AssertUnwindSafe(all), self.turn.clone())))?;
        Ok(Memory::new(buffers, reservation))
    }

    fn describe(&self) -> Result<String> {
        self.ranks[0].describe()
    }

    fn stats(&self) -> Stats {
        self.ranks[0].stats()
    }

    /// On all, so that a line which came twice would show.
    fn redirect_prints(&self, sink: PrintSink) {
        self.ranks.iter().for_each(|rank| rank.redirect_prints(sink.clone()));
    }
}

// SAFETY: the host gets no address, and each rank's buffer starts as zeros.
unsafe impl Storage for Buffers {
    fn size(&self) -> usize {
        self.0[0].size()
    }

    fn host_address(&self) -> Option<NonNull<u8>> {
        None
    }

    unsafe fn read(&self, offset: usize, to: NonNull<u8>, size: usize) -> Result<()> {
        let _turn = self.1.lock();
        let read = |memory| {
            let mut bytes = vec![0; size];
            // SAFETY: the caller's promise.
            let from = unsafe { ArrayRef::shared_out(memory, offset..offset + size, false) };
            ArrayRef::host_mut(&mut bytes).copy_from(&from).map(|()| bytes)
        };
        let all = together(self.0.iter(), read).into_iter().collect::<Result<Vec<_>>>()?;
        // SAFETY: the caller's promise.
        unsafe { to.as_ptr().copy_from_nonoverlapping(all[0].as_ptr(), size) };
        if all.iter().all(|other| *other == all[0]) { Ok(()) } else { Err(disagreement("a buffer")) }
    }

    unsafe fn write(&self, offset: usize, from: NonNull<u8>, size: usize) -> Result<()> {
        let _turn = self.1.lock();
        // SAFETY: the caller's promise.
        let from = ArrayRef::host(unsafe { NonNull::slice_from_raw_parts(from, size).as_ref() });
        // SAFETY: the caller's promise.
        let write =
            |memory| unsafe { ArrayRef::shared_out(memory, offset..offset + size, true) }.copy_from(&from);
        together(self.0.iter(), write).into_iter().collect()
    }
}
