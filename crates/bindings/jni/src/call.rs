//! Runs a prepared call: lends or copies its arrays, and brings the changes back.

use crate::{
    copy::{Bytes, write_changes},
    device::Opened,
    failure::{Failure, Outcome},
    host::Ticket,
    identity::Identities,
    jni::{Env, Local, Pinned},
    kept::{Block, Contents},
    make::Maker,
    program::{Prepared, Translation},
    survey::{Census, Column, Input, Part, Pool},
};
use smallvec::SmallVec;
use std::{
    sync::{Arc, PoisonError, RwLockReadGuard, RwLockWriteGuard},
    time::Instant,
};
use trefoil_ir::{End, Error, Scalar};
use trefoil_runtime::{Argument, ArrayRef, Device, Given, Memory, Pipe, Results};

pub fn run(
    env: Env,
    opened: &Opened,
    Prepared { knowledge, translation, mut census }: Prepared,
) -> Outcome<Option<Local>> {
    let device = opened.get()?;
    if let Some(other) = census.keepers.iter().find(|keeper| keeper.device != opened.id) {
        return Err(Failure::State(format!(
            "an array is kept on another device, `{}`; close that first",
            other.device_name
        )));
    }
    let mutable = &translation.program.function().mutable;
    let column_before = |(input, &is_mutable): (&Input, &bool)| match input {
        Input::Column(column) if is_mutable => Some(column.clone()),
        _ => None,
    };
    let columns_before: SmallVec<[Option<Column>; 8]> =
        census.inputs.iter().zip(mutable).map(column_before).collect();

    let enter = || translation.calls.enter(env, &knowledge, &census, &opened.lines);
    let ticket = (!translation.outputs.hosts.is_empty()).then(enter).transpose()?;
    let outcome = launch(env, &*device, opened.id, &translation, &mut census, ticket.as_ref())?;
    if translation.prints {
        opened.finish_printing(env)?;
    }
    let mut maker = Maker::new(env, &knowledge.classes, &census);
    match outcome {
        Ok(results) => {
            maker.write_tables(&columns_before)?;
            translation.outputs.result.as_ref().map_or(Ok(None), |result| maker.reference(result, &results))
        }
        Err(error) => match ticket.and_then(|ticket| ticket.cause(&error)) {
            Some(thrown) => Err(thrown),
            None => Err(maker.exception(&translation.outputs, error)?),
        },
    }
}

/// Where the device finds the primitives of a pool.
enum Lent<'a> {
    Block,
    Unpinned,
    Pinned(Pinned<'a>),
    /// The copy and, if the program may write it, what it held at first.
    Copied(Bytes, Option<Bytes>),
}

enum Lock<'a> {
    Shared(RwLockReadGuard<'a, Memory>),
    Exclusive(RwLockWriteGuard<'a, Memory>),
}

impl Lock<'_> {
    fn array(&mut self) -> ArrayRef<'_> {
        match self {
            Self::Shared(memory) => ArrayRef::device(memory),
            Self::Exclusive(memory) => ArrayRef::device_mut(memory),
        }
    }
}

type Locks<'a> = SmallVec<[(&'a Arc<Block>, Lock<'a>); 8]>;

/// The outer error is of the JVM or of copying, and the inner one the program's.
fn launch(
    env: Env,
    device: &dyn Device,
    id: u64,
    translation: &Translation,
    census: &mut Census,
    ticket: Option<&Ticket>,
) -> Outcome<Result<Results, Error>> {
    let Census { inputs, pools, arrays, pipes, .. } = census;
    let (program, pools, arrays) = (&translation.program, &*pools, &*arrays);
    let function = program.function();
    let used = |(at, input): (usize, &Input)| match *input {
        Input::Pool(pool) if translation.uses[at] => {
            Some((&pools[pool], function.scalar(function.params()[at]), function.mutable[at]))
        }
        _ => None,
    };
    let used: SmallVec<[(&Pool, Scalar, bool); 8]> = inputs.iter().enumerate().filter_map(used).collect();
    let mut locks = lock_blocks(&used);

    let size = |pool: &Pool, element: Scalar| pool.length * element.bytes();
    let bytes = used
        .iter()
        .filter(|(pool, ..)| pool.block.is_none())
        .map(|&(pool, element, _)| size(pool, element))
        .sum();
    let may_pin = !translation.needs_java && translation.pace.allows_pinning(id, bytes, inputs);
    let mut lent: SmallVec<[Lent; 8]> = SmallVec::new();
    for &(pool, element, is_mutable) in &used {
        lent.push(match &pool.parts[..] {
            _ if pool.block.is_some() => Lent::Block,
            [Part { kept: None, length: 1.., .. }] if may_pin && (!is_mutable || env.pins_in_place()?) => {
                Lent::Unpinned
            }
            _ => {
                let copy = gather(env, arrays, pool, element, &mut locks)?;
                let before = is_mutable.then(|| Bytes::copy_of(&copy)).transpose()?;
                Lent::Copied(copy, before)
            }
        });
    }
    // From here until these are released, the JNI is out of bounds.
    for (lent, &(pool, element, _)) in
        lent.iter_mut().zip(&used).filter(|(lent, _)| matches!(lent, Lent::Unpinned))
    {
        *lent = Lent::Pinned(env.pin(&arrays[pool.parts[0].array], size(pool, element) as usize)?);
    }

    let mut blocks: SmallVec<[_; 8]> =
        locks.iter_mut().map(|(block, lock)| (*block, Some(lock.array()))).collect();
    let mut lent_pools = lent.iter_mut().zip(&used);
    let mut arguments: SmallVec<[Argument; 12]> = SmallVec::new();
    for (input, &is_used) in inputs.iter_mut().zip(&translation.uses) {
        arguments.push(Argument::Array(match input {
            Input::Number(number) => {
                arguments.push(Argument::Scalar(*number));
                continue;
            }
            _ if !is_used => ArrayRef::host(&[]),
            Input::Column(column) => ArrayRef::host_mut(column.bytes_mut()),
            Input::Pool(_) => match lent_pools.next().expect("each used pool is lent") {
                (Lent::Pinned(pinned), (.., true)) => ArrayRef::host_mut(pinned.bytes_mut()),
                (Lent::Pinned(pinned), _) => ArrayRef::host(pinned.bytes()),
                (Lent::Copied(copy, Some(_)), _) => ArrayRef::host_mut(copy),
                (Lent::Copied(copy, None), _) => ArrayRef::host(copy),
                (_, (pool, ..)) => {
                    let is_own =
                        |block: &Arc<Block>| pool.block.as_ref().is_some_and(|own| Arc::ptr_eq(own, block));
                    blocks
                        .iter_mut()
                        .find(|(block, _)| is_own(block))
                        .and_then(|(_, array)| array.take())
                        .expect("a block is one pool")
                }
            },
        }));
    }
    arguments.extend(ticket.map(|ticket| Argument::Scalar((ticket.number as u64).into())));
    let given = |(pipe, &[sends, receives]): (&Arc<Pipe>, &[bool; 2])| {
        let ends = &End::ALL[usize::from(!sends)..1 + usize::from(receives)];
        Argument::Channel(Given { pipe: pipe.clone(), ends })
    };
    let wanted =
        translation.outputs.ends.iter().rposition(|ends| ends.contains(&true)).map_or(0, |last| last + 1);
    arguments.extend(pipes.iter().cycle().zip(&translation.outputs.ends).take(wanted).map(given));
    let started = Instant::now();
    let outcome = device.run(program, &mut arguments);
    let elapsed = started.elapsed();
    drop((arguments, blocks));
    translation.pace.note(id, bytes, inputs, elapsed);

    lent.iter_mut().filter(|lent| matches!(lent, Lent::Pinned(_))).for_each(|lent| *lent = Lent::Unpinned);
    for (lent, &(pool, element, _)) in lent.iter().zip(&used) {
        if let Lent::Copied(after, Some(before)) = lent {
            scatter(env, arrays, pool, element, [before, after], &mut locks)?;
        }
    }
    Ok(outcome)
}

/// The block that a part's primitives are kept in, and their start.
fn kept_in(part: &Part) -> Option<(&Arc<Block>, u64)> {
    let Contents::Numbers(block, start) = &part.kept.as_ref()?.contents else { return None };
    Some((block, *start))
}

/// Locks in the order of their addresses, so that no two calls wait for each other.
fn lock_blocks<'a>(used: &[(&'a Pool, Scalar, bool)]) -> Locks<'a> {
    let mut blocks: SmallVec<[(&Arc<Block>, bool); 8]> = SmallVec::new();
    for &(pool, _, is_mutable) in used {
        let of_parts =
            pool.parts.iter().filter(|_| pool.block.is_none()).filter_map(|part| Some(kept_in(part)?.0));
        blocks.extend(pool.block.iter().chain(of_parts).map(|block| (block, is_mutable)));
    }
    blocks.sort_unstable_by_key(|&(block, is_mutable)| (Arc::as_ptr(block), !is_mutable));
    blocks.dedup_by_key(|(block, _)| Arc::as_ptr(block));
    let lock = |(block, is_mutable): (&'a Arc<Block>, bool)| match is_mutable {
        true => (block, Lock::Exclusive(block.memory.write().unwrap_or_else(PoisonError::into_inner))),
        false => (block, Lock::Shared(block.memory.read().unwrap_or_else(PoisonError::into_inner))),
    };
    blocks.into_iter().map(lock).collect()
}

/// A kept part's bytes on its device.
fn on_device<'a>(part: &Part, locks: &'a mut Locks) -> Option<ArrayRef<'a>> {
    let (block, start) = kept_in(part)?;
    let position = locks
        .binary_search_by_key(&Arc::as_ptr(block), |(locked, _)| Arc::as_ptr(locked))
        .expect("it is locked");
    Some(locks[position].1.array().slice(block.bytes(start, part.length)))
}

/// The parts that have elements, with their bytes in the pool.
fn parts(pool: &Pool, element: Scalar) -> impl Iterator<Item = (&Part, std::ops::Range<usize>)> {
    let offset = move |elements: u64| (elements * element.bytes()) as usize;
    pool.parts
        .iter()
        .filter(|part| part.length > 0)
        .map(move |part| (part, offset(part.start)..offset(part.start + part.length as u64)))
}

fn gather(env: Env, arrays: &Identities, pool: &Pool, element: Scalar, locks: &mut Locks) -> Outcome<Bytes> {
    let mut copy = Bytes::new((pool.length * element.bytes()) as usize)?;
    for (part, range) in parts(pool, element) {
        match on_device(part, locks) {
            Some(kept) => ArrayRef::host_mut(&mut copy[range]).copy_from(&kept)?,
            None => copy[range.clone()].copy_from_slice(env.pin(&arrays[part.array], range.len())?.bytes()),
        }
    }
    Ok(copy)
}

fn scatter(
    env: Env,
    arrays: &Identities,
    pool: &Pool,
    element: Scalar,
    [before, after]: [&[u8]; 2],
    locks: &mut Locks,
) -> Outcome<()> {
    for (part, range) in
        parts(pool, element).filter(|(_, range)| before[range.clone()] != after[range.clone()])
    {
        let (before, after) = (&before[range.clone()], &after[range]);
        match on_device(part, locks) {
            Some(mut kept) => kept.copy_from(&ArrayRef::host(after))?,
            None => write_changes(env, &arrays[part.array], element, [before, after])?,
        }
    }
    Ok(())
}
