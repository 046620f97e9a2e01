//! The device, and its buffers.
#![allow(unsafe_code)]

use crate::{
    Mail,
    array::Spread,
    call::{Call, Plan},
    channel,
    group::{Group, hash},
    lock,
};
use std::{
    panic::AssertUnwindSafe,
    ptr::NonNull,
    sync::{
        Arc, Mutex,
        atomic::{AtomicU64, Ordering::Relaxed},
    },
};
use trefoil_ir::{Constant, Error, Loc, Result};
use trefoil_runtime::{
    Argument, ArrayRef, Device, DeviceState, Memory, Pipe, Place, Prepared, Program, Results, Spec, Stats,
    Storage, with_large_stack,
};

/// All ranks of a job.
pub struct Mpi {
    state: Arc<DeviceState>,
    pub(crate) group: Arc<Group>,
    /// This rank's device.
    pub(crate) own: Arc<dyn Device>,
    /// What that has printed, on a rank other than the first.
    pub(crate) lines: Arc<Mutex<Vec<String>>>,
    /// Each with a hash of its program.
    plans: Prepared<(Plan, u64)>,
    /// Numbers the buffers and channels, alike on all ranks.
    made: AtomicU64,
}

/// The ranks on this rank's machine.
#[derive(Clone, Copy, Debug)]
pub struct Neighbours {
    /// How many of them come before it.
    pub earlier: usize,
    /// Its part of the hardware threads, at least 1. Ranks that may use the same ones divide them.
    pub threads: usize,
}

pub(crate) struct Buffer {
    pub array: AssertUnwindSafe<Arc<Spread>>,
    group: AssertUnwindSafe<Arc<Group>>,
    number: u64,
}

impl Mpi {
    /// All ranks call this. `open` gives a rank its own device, from the string without `each`.
    pub fn open(
        spec: &Spec,
        mail: Arc<Mail>,
        open: impl FnOnce(Spec, Neighbours) -> Result<Arc<dyn Device>>,
    ) -> Result<Self> {
        let (group, own_spec) = (Arc::new(Group::new(mail)), Self::own_spec(spec));
        // Ranks may have devices of different kinds, but must run the same envelopes.
        let state = DeviceState::over_others(spec);
        drop(group.begin(
            "open the device",
            state.as_ref().map(|state| state.fast_math().into()).map_err(Error::clone),
        )?);
        let cpus = &Place::processor().cpus;
        let place = [hash(std::fs::read("/proc/sys/kernel/random/boot_id").ok()), hash(cpus)];
        let places = group.agree(Ok(place))?;
        let neighbours = Neighbours {
            earlier: places[..group.rank].iter().filter(|other| other[0] == place[0]).count(),
            threads: (cpus.len() / places.iter().filter(|&&other| other == place).count()).max(1),
        };
        let own = own_spec.and_then(|own_spec| open(own_spec, neighbours));
        group.agree(own.as_ref().map(drop).map_err(Error::clone))?;

        let (state, own, lines) = (Arc::new(state?), own?, Arc::<Mutex<Vec<String>>>::default());
        let (printer, kept, rank) = (state.clone(), lines.clone(), group.rank);
        own.redirect_prints(Arc::new(move |line| {
            if rank == 0 { printer.print(line) } else { lock(&kept).push(line.into()) }
        }));
        Ok(Self { state, group, own, lines, plans: Prepared::default(), made: AtomicU64::new(0) })
    }

    /// The string for each rank's own device.
    pub fn own_spec(spec: &Spec) -> Result<Spec> {
        spec.allow_one_device()?;
        let kind = |text: &str| Spec::parse(text).ok().filter(|each| !["mpi", "auto"].contains(&each.kind()));
        let each =
            spec.get("each", "a kind of device such as `cpu` or `cuda:1`, but not `auto` or `mpi`", kind)?;
        Ok(spec.clone().delegate(&each.map_or_else(|| Spec::parse("cpu"), Ok)?, &["each"]))
    }

    fn plan<'a>(&'a self, program: &'a Program) -> Result<&'a (Plan, u64)> {
        let f = program.function();
        let make = || with_large_stack(|| Ok((Plan::new(f, self.state.fast_math())?, hash(f.to_string()))));
        self.plans.get_or_make(program, make)
    }
}

/// Its bits, but all NaNs are alike.
pub(crate) fn comparable(value: Constant) -> u64 {
    if value.ty().is_float() && value.as_float().is_nan() { u64::MAX } else { value.bits() }
}

/// What must be equal of an argument on all ranks, as far as that is cheap to tell.
fn outline(argument: &Argument) -> [u64; 3] {
    match argument {
        Argument::Scalar(value) => [comparable(*value), 0, 0],
        Argument::Array(array) => {
            let (number, start) = Buffer::of(array).map_or((0, 0), |(buffer, start)| (buffer.number, start));
            [array.size() as u64, number, start]
        }
        Argument::Channel(_) => [0; 3],
    }
}

impl Device for Mpi {
    fn state(&self) -> &DeviceState {
        &self.state
    }

    fn run(&self, program: &Program, arguments: &mut [Argument]) -> Result<Results> {
        let plan = self
            .plan(program)
            .and_then(|plan| program.check_arguments(&self.state, arguments).map(|()| plan));
        let details =
            plan.clone().map(|(_, text)| hash((text, Vec::from_iter(arguments.iter().map(outline)))));
        let _turn = self.group.begin(&format!("run `{}`", program.function().name), details)?;
        Call::run(self, program, &plan?.0, arguments)
    }

    fn allocate(&self, bytes: u64) -> Result<Memory> {
        let _turn = self.group.begin("make a buffer", Ok(bytes))?;
        let array = AssertUnwindSafe(Spread::zeros(&self.group, &self.own, bytes)?);
        let buffer = Buffer {
            array,
            group: AssertUnwindSafe(self.group.clone()),
            number: self.made.fetch_add(1, Relaxed) + 1,
        };
        // The rank's own device keeps the accounts.
        let (buffer, reservation) = self.state.ledger().reserve(0, || Ok(buffer))?;
        Ok(Memory::new(buffer, reservation))
    }

    fn emit(&self, program: &Program, stage: &str) -> Result<String> {
        self.own.emit(program, stage)
    }

    fn describe(&self) -> Result<String> {
        Ok(format!("rank {} of {}, with {}", self.group.rank, self.group.ranks, self.own.describe()?))
    }

    fn stats(&self) -> Stats {
        Stats { bytes_to_ranks: self.group.bytes_sent.load(Relaxed), ..self.own.stats() }
    }

    fn rank(&self) -> (usize, usize) {
        (self.group.rank, self.group.ranks)
    }

    fn connect(&self, ends: [usize; 2], capacity: u64) -> Result<Arc<Pipe>> {
        let _turn = self.group.begin("make a channel", Ok(hash((ends, capacity))))?;
        let line = u32::try_from(self.made.fetch_add(1, Relaxed) + 1).map_err(|_| {
            Error::invalid(&Loc::default(), "the device has run out of numbers for channels; open it again")
        })?;
        channel::connect(&self.group, self.group.line + u64::from(line), ends, capacity)
    }
}

impl Buffer {
    /// The buffer that an argument borrows from, and its first byte there.
    pub fn of<'a>(array: &ArrayRef<'a>) -> Option<(&'a Self, u64)> {
        let (memory, offset) = array.memory()?;
        Some((memory.storage()?, offset as u64))
    }
}

// SAFETY: the host gets no address, and each part starts as zeros.
unsafe impl Storage for Buffer {
    fn size(&self) -> usize {
        self.array.size as usize
    }

    fn host_address(&self) -> Option<NonNull<u8>> {
        None
    }

    unsafe fn read(&self, offset: usize, to: NonNull<u8>, size: usize) -> Result<()> {
        let _turn = self.group.begin("read a buffer", Ok(hash((self.number, offset, size))))?;
        // SAFETY: the caller's promise.
        let to = unsafe { NonNull::slice_from_raw_parts(to, size).as_mut() };
        self.array.read(&self.group, 0..self.group.ranks, offset as u64..(offset + size) as u64, to)?;
        self.group.agree(Ok(())).map(drop)
    }

    unsafe fn write(&self, offset: usize, from: NonNull<u8>, size: usize) -> Result<()> {
        let _turn = self.group.begin("write a buffer", Ok(hash((self.number, offset, size))))?;
        // SAFETY: the caller's promise.
        self.array
            .write(&self.group, offset as u64, unsafe { NonNull::slice_from_raw_parts(from, size).as_ref() });
        self.group.agree(Ok(())).map(drop)
    }
}
