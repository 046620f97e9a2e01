//! Copies in both directions, while kernels run.

use super::arrays::{Arrays, Home, span};
use crate::call::Call;
use std::{
    ops::Range,
    sync::{Mutex, OnceLock, PoisonError},
};
use trefoil_ir::Result;
use trefoil_runtime::{Address, with_helpers};

/// Fewer bytes take less time than waking threads for them.
const CONCURRENT_BYTES: u64 = 256 << 10;

/// Bytes of a movable array, and their place on the device.
pub struct Move {
    pub entry: usize,
    pub bytes: Range<u64>,
    pub at: Address,
}

enum Job<'a> {
    Upload(Vec<(&'a Address, &'a [u8])>),
    Download(Vec<(&'a Address, &'a mut [u8])>),
}

/// Does the work and all the moves, and waits for them. The call's queue is idle, and no two of these
/// touch the same bytes, on the device or the host.
pub fn alongside<T>(
    call: &mut Call,
    arrays: &mut Arrays,
    uploads: &[Move],
    downloads: &[Move],
    work: impl FnOnce(&mut Call) -> Result<T>,
) -> Result<T> {
    let size = |one: &Move| one.bytes.end - one.bytes.start;
    uploads.iter().for_each(|one| arrays[one.entry].count_upload(call, size(one)));
    call.ledger().count_to_host(downloads.iter().map(size).sum());
    let is_large = uploads.iter().chain(downloads).map(size).sum::<u64>() >= CONCURRENT_BYTES;

    let (jobs, accelerator) = (jobs(arrays, uploads, downloads), call.accelerator());
    let threads = if is_large { jobs.len() } else { 0 };
    let jobs = Mutex::new(jobs);
    let next = || jobs.lock().unwrap_or_else(PoisonError::into_inner).pop();
    let copy = || {
        std::iter::from_fn(next).try_for_each(|job| {
            let commands = &mut accelerator.lend()?.commands;
            match job {
                Job::Upload(pieces) => {
                    pieces.into_iter().try_for_each(|(to, from)| commands.start().write(to, from))?
                }
                Job::Download(pieces) => {
                    pieces.into_iter().try_for_each(|(from, to)| commands.read(to, from))?
                }
            }
            commands.wait()
        })
    };
    let failure = OnceLock::new();
    let help = || _ = copy().map_err(|error| failure.set(error));
    let result = with_helpers(threads, &help, || {
        work(call).and_then(|result| copy().and(call.wait()).map(|()| result))
    })?;
    failure.into_inner().map_or(Ok(result), Err)
}

/// Cuts the homes into the pieces that move.
fn jobs<'a>(arrays: &'a mut Arrays, uploads: &'a [Move], downloads: &'a [Move]) -> Vec<Job<'a>> {
    let mut moves: Vec<(&Move, bool)> =
        uploads.iter().map(|one| (one, true)).chain(downloads.iter().map(|one| (one, false))).collect();
    moves.sort_by_key(|(one, _)| (one.entry, one.bytes.start));
    let (mut moves, mut sources, mut targets) = (moves.into_iter().peekable(), Vec::new(), Vec::new());
    for (entry, array) in arrays.iter_mut() {
        let own = std::iter::from_fn(|| moves.next_if(|(one, _)| one.entry == entry));
        let mut rest: &mut [u8] = match &mut array.home {
            Home::Input(bytes) => {
                sources.extend(own.map(|(one, _)| (&one.at, &bytes[span(&one.bytes)])));
                continue;
            }
            Home::Output(bytes) => bytes,
            Home::Spill(bytes) => bytes,
        };
        let mut passed = 0;
        for (one, is_upload) in own {
            let Range { start, end } = span(&one.bytes);
            let piece =
                &mut rest.split_off_mut(..end - passed).expect("a move lies in its array")[start - passed..];
            passed = end;
            if is_upload { sources.push((&one.at, &*piece)) } else { targets.push((&one.at, piece)) }
        }
    }
    let jobs = [
        (!sources.is_empty()).then_some(Job::Upload(sources)),
        (!targets.is_empty()).then_some(Job::Download(targets)),
    ];
    jobs.into_iter().flatten().collect()
}
