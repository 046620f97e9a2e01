//! Memory, and commands that run as late as they may. So a missing wait shows, and so does an early free.

use super::{
    code::Code,
    machine::{Argument, Machine},
};
use std::{
    any::Any,
    ops::Range,
    sync::{Arc, Mutex, MutexGuard, PoisonError, Weak},
};
use trefoil_ir::{Error, Result, Type};
use trefoil_runtime::{Address, Handle, Operand, Queue, Resource};

/// How many commands may be pending.
const DEPTH: usize = 256;

pub struct Block(Mutex<Vec<u8>>);

impl Resource for Block {}

impl Block {
    /// A block of garbage, if the host has room for it.
    pub fn new(size: usize) -> Option<Self> {
        let garbage: [u8; 251] = std::array::from_fn(|at| (at * at * 29 + at * 101 + 0xa7) as u8);
        let mut bytes = Vec::new();
        bytes.try_reserve_exact(size).ok()?;
        while bytes.len() < size {
            bytes.extend_from_slice(&garbage[..garbage.len().min(size - bytes.len())]);
        }
        Some(Self(Mutex::new(bytes)))
    }
}

fn own<T: Resource>(handle: &Handle) -> Result<&T> {
    (&**handle as &dyn Any).downcast_ref().ok_or_else(|| misuse("a handle is of another driver or kind"))
}

fn lock(block: &Handle) -> Result<MutexGuard<'_, Vec<u8>>> {
    Ok(own::<Block>(block)?.0.lock().unwrap_or_else(PoisonError::into_inner))
}

fn alive(handle: &Weak<dyn Resource>) -> Result<Handle> {
    handle.upgrade().ok_or_else(|| misuse("a block or a kernel was freed while a queue was using it"))
}

pub fn misuse(what: &str) -> Error {
    Error::Internal(format!("the simulator was misused: {what}"))
}

/// Bytes within a block, which this does not keep alive.
struct Span(Weak<dyn Resource>, Range<usize>);

impl Span {
    fn new(at: &Address, bytes: u64) -> Result<Self> {
        let end = at.offset.saturating_add(bytes) as usize;
        if end > lock(&at.block)?.len() {
            return Err(misuse("a range passes the end of its block"));
        }
        Ok(Self(Arc::downgrade(&at.block), at.offset as usize..end))
    }

    fn with<T>(&self, touch: impl FnOnce(&mut [u8]) -> T) -> Result<T> {
        Ok(touch(&mut lock(&alive(&self.0)?)?[self.1.clone()]))
    }

    fn overlaps(&self, other: &Self) -> bool {
        self.0.ptr_eq(&other.0) && self.1.start.max(other.1.start) < self.1.end.min(other.1.end)
    }
}

#[derive(Default)]
pub struct LazyQueue(Vec<Box<dyn FnOnce() -> Result<()> + Send>>);

impl LazyQueue {
    fn defer(&mut self, command: impl FnOnce() -> Result<()> + Send + 'static) -> Result<()> {
        self.0.push(Box::new(command));
        if self.0.len() > DEPTH { self.wait() } else { Ok(()) }
    }
}

impl Queue for LazyQueue {
    fn clear(&mut self, at: &Address, bytes: u64) -> Result<()> {
        let span = Span::new(at, bytes)?;
        self.defer(move || span.with(|bytes| bytes.fill(0)))
    }

    fn copy(&mut self, to: &Address, from: &Address, bytes: u64) -> Result<()> {
        let (to, from) = (Span::new(to, bytes)?, Span::new(from, bytes)?);
        if to.overlaps(&from) {
            return Err(misuse("a copy's ranges overlap"));
        }
        self.defer(move || {
            let contents = from.with(|bytes| bytes.to_vec())?;
            to.with(|bytes| bytes.copy_from_slice(&contents))
        })
    }

    fn write(&mut self, to: &Address, from: &[u8]) -> Result<()> {
        let (to, contents) = (Span::new(to, from.len() as u64)?, from.to_vec());
        self.defer(move || to.with(|bytes| bytes.copy_from_slice(&contents)))
    }

    fn read(&mut self, to: &mut [u8], from: &Address) -> Result<()> {
        self.wait()?;
        Span::new(from, to.len() as u64)?.with(|bytes| to.copy_from_slice(bytes))
    }

    fn launch(&mut self, code: &Handle, groups: u32, operands: &[Operand]) -> Result<()> {
        check_launch(own(code)?, groups, operands)?;
        // All launches lock their blocks in one order.
        let place = |block: &Handle| Arc::as_ptr(block).addr();
        let addresses = operands.iter().filter_map(|operand| match operand {
            Operand::Array(address) => Some(&address.block),
            Operand::Scalar(_) => None,
        });
        let mut blocks: Vec<&Handle> = addresses.collect();
        blocks.sort_by_key(|block| place(block));
        blocks.dedup_by_key(|block| place(block));
        let argument = |operand: &Operand| match *operand {
            Operand::Scalar(value) => Argument::Bits(value.bits()),
            Operand::Array(at) => {
                Argument::Array(blocks.partition_point(|block| place(block) < place(&at.block)), at.offset)
            }
        };
        let arguments: Vec<Argument> = operands.iter().map(argument).collect();
        let (code, blocks): (_, Vec<_>) =
            (Arc::downgrade(code), blocks.into_iter().map(Arc::downgrade).collect());
        self.defer(move || {
            let (code, blocks) = (alive(&code)?, blocks.iter().map(alive).collect::<Result<Vec<_>>>()?);
            let (code, mut guards) = (own(&code)?, blocks.iter().map(lock).collect::<Result<Vec<_>>>()?);
            let bytes = guards.iter_mut().map(|guard| &mut guard[..]).collect();
            Machine::new(code, &arguments, bytes)
                .launch(groups)
                .map_err(|what| super::defect(&code.name, &what))
        })
    }

    fn wait(&mut self) -> Result<()> {
        self.0.drain(..).try_for_each(|command| command())
    }
}

fn check_launch(code: &Code, groups: u32, operands: &[Operand]) -> Result<()> {
    let refuse = |what: String| Err(super::defect(&code.name, &what));
    if !(1..=1 << 30).contains(&groups) || u64::from(groups) * u64::from(code.threads) > 1 << 31 {
        return refuse(format!("it cannot be launched with {groups} groups"));
    }
    if operands.len() + 2 != code.params.len() {
        return refuse(format!("it takes {} operands, not {}", code.params.len() - 2, operands.len()));
    }
    for (position, operand) in (2..).zip(operands) {
        let suits = match (operand, code.params[position].1) {
            (Operand::Scalar(value), Type::Scalar(ty)) => value.ty() == ty,
            (Operand::Array(at), Type::Array(element)) => {
                own::<Block>(&at.block).is_ok() && at.offset.is_multiple_of(element.bytes())
            }
            _ => false,
        };
        if !suits {
            return refuse(format!("the operand does not suit parameter {position}"));
        }
    }
    Ok(())
}
