//! Keeps threads on some cores, and memory on their node.
#![allow(unsafe_code)]

use super::{MAX_CPU, Place, PlaceKind, parse_list, spelled};
use crate::{HostBlock, Spec, Storage};
use libc::c_ulong;
use std::{collections::BTreeSet, io, marker::PhantomData};
use trefoil_ir::{Error, Result};

const WORD_BITS: usize = c_ulong::BITS as usize;
/// From Linux's `mempolicy.h`.
const MPOL_BIND: c_ulong = 2;

/// A set of threads or nodes, as the system takes it.
#[derive(Clone, Debug)]
struct Mask(Vec<c_ulong>);

impl Mask {
    fn of(numbers: &BTreeSet<usize>) -> Self {
        let mut words = vec![0; numbers.last().map_or(1, |last| last / WORD_BITS + 1)];
        numbers.iter().for_each(|number| words[number / WORD_BITS] |= 1 << (number % WORD_BITS));
        Self(words)
    }

    /// Where a thread may run. 0 is the caller.
    fn of_thread(thread: libc::pid_t) -> Option<Self> {
        // The system refuses a mask that is too short for its threads.
        [1024, MAX_CPU].into_iter().find_map(|bits| {
            let mut words = vec![0; bits / WORD_BITS];
            // SAFETY: the words have this size.
            let status = unsafe { libc::sched_getaffinity(thread, bits / 8, words.as_mut_ptr().cast()) };
            (status == 0).then_some(Self(words))
        })
    }

    fn bind_thread(&self) -> io::Result<()> {
        // SAFETY: the words have this size.
        let status = unsafe { libc::sched_setaffinity(0, size_of_val(&self.0[..]), self.0.as_ptr().cast()) };
        if status == 0 { Ok(()) } else { Err(io::Error::last_os_error()) }
    }
}

/// The hardware threads that the process may use.
pub fn allowed_cpus() -> BTreeSet<usize> {
    let Mask(words) = Mask::of_thread(std::process::id() as libc::pid_t).unwrap_or(Mask(vec![1]));
    (0..words.len() * WORD_BITS)
        .filter(|number| words[number / WORD_BITS] >> (number % WORD_BITS) & 1 == 1)
        .collect()
}

/// Some hardware threads, and the nodes that they lie in.
#[derive(Clone, Debug)]
pub struct Binding {
    count: usize,
    cpus: Mask,
    nodes: Mask,
    /// If the machine has no other node, all memory is bound already.
    has_choice_of_nodes: bool,
}

/// Keeps the calling thread bound until it is dropped.
pub struct Bound(Option<Mask>, PhantomData<*const ()>);

impl Binding {
    /// The keys that say where.
    pub const KEYS: [&str; 2] = ["node", "cores"];

    /// What a device string asks for, if anything.
    pub fn read(spec: &Spec) -> Result<Option<Self>> {
        if !Self::KEYS.iter().any(|key| spec.has(key)) {
            return Ok(None);
        }
        let machine = Place::processor();
        let nodes =
            machine.children.iter().filter(|child| child.kind == PlaceKind::Node && !child.cpus.is_empty());
        let nodes: Vec<(usize, &Place)> = nodes
            .filter_map(|node| Some((node.device.strip_prefix("cpu,node=")?.parse().ok()?, node)))
            .collect();
        let expected = format!(
            "a node with cores for this process: {}",
            spelled(&nodes.iter().map(|node| node.0).collect())
        );
        let find = |text: &str| nodes.iter().find(|node| text.parse() == Ok(node.0)).map(|node| node.1);
        let within = spec.get("node", &expected, find)?.unwrap_or(machine);
        let expected = format!("numbers and ranges joined by `+`, among {}", spelled(&within.cpus));
        let parse = |text: &str| {
            parse_list(text, '+').filter(|cpus| !cpus.is_empty() && cpus.is_subset(&within.cpus))
        };
        let cpus = spec.get("cores", &expected, parse)?.unwrap_or_else(|| within.cpus.clone());
        let own_nodes =
            nodes.iter().filter(|node| !node.1.cpus.is_disjoint(&cpus)).map(|node| node.0).collect();
        Ok(Some(Self {
            count: cpus.len(),
            cpus: Mask::of(&cpus),
            nodes: Mask::of(&own_nodes),
            has_choice_of_nodes: machine.children.len() > 1,
        }))
    }

    /// The number of hardware threads.
    pub fn count(&self) -> usize {
        self.count
    }

    /// Binds the calling thread for the rest of its life.
    pub fn bind_thread(&self) -> Result<()> {
        self.cpus
            .bind_thread()
            .map_err(|error| Error::Unavailable(format!("cannot pin a thread to its cores: {error}")))
    }

    /// Binds the calling thread for a while.
    pub fn enter(&self) -> Result<Bound> {
        let before = Mask::of_thread(0);
        self.bind_thread().map(|()| Bound(before, PhantomData))
    }

    /// Zeros whose pages come from the nodes.
    pub fn allocate(&self, bytes: u64) -> Result<HostBlock> {
        if !self.has_choice_of_nodes && bytes < HostBlock::LARGE as u64 {
            return HostBlock::zeroed(bytes);
        }
        let (block, mask) = (HostBlock::mapped(bytes)?, &self.nodes.0);
        // SAFETY: the block has its pages to itself, and the system reads one bit less than it is told.
        let status = unsafe {
            let (start, size) = (block.start().as_ptr(), block.size().max(1));
            libc::syscall(
                libc::SYS_mbind,
                start,
                size,
                MPOL_BIND,
                mask.as_ptr(),
                mask.len() * WORD_BITS + 1,
                0,
            )
        };
        if status != 0 && self.has_choice_of_nodes {
            return Err(Error::Unavailable(format!(
                "cannot bind memory to its node: {}",
                io::Error::last_os_error()
            )));
        }
        Ok(block)
    }
}

impl Drop for Bound {
    fn drop(&mut self) {
        // It fails only if those cores have gone.
        let _ = self.0.as_ref().map(Mask::bind_thread);
    }
}
