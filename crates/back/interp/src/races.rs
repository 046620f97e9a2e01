//! Finds accesses of one place, by two iterations of a parallel loop or by two tasks, that are not allowed together.
//!
//! Iterations run in order, and a clock ticks as each begins. An earlier access is *concurrent* with
//! the present if it was made in an earlier iteration of a loop that is still running.
//!
//! One remembered access of each kind is enough, at any depth of nesting. If it is concurrent with a
//! new one of its kind, it stays: whatever is later concurrent with the new one is so with it too.
//! Otherwise the new one takes its place, by the same argument the other way round.

use crate::{
    code::{Site, SiteData, Touch},
    lineage::Lineage,
};
use cranelift_entity::PrimaryMap;
use std::ops::Range;
use trefoil_ir::{Error, Result, Scalar};

/// The parallel loops and the tasks that are running.
#[derive(Default)]
pub(crate) struct Clock {
    now: u64,
    /// For each loop, from the outside in, the times of its finished iterations.
    finished: Vec<Range<u64>>,
    pub tasks: Lineage,
}

impl Clock {
    pub(crate) fn now(&self) -> u64 {
        self.now
    }

    /// Gives a new time, for a change among the tasks.
    pub(crate) fn tick(&mut self) -> u64 {
        self.now += 1;
        self.now
    }

    pub(crate) fn enter_loop(&mut self) {
        self.now += 1;
        self.finished.push(self.now..self.now);
    }

    #[inline]
    pub(crate) fn begin_iteration(&mut self) {
        self.now += 1;
        if let Some(finished) = self.finished.last_mut() {
            finished.end = self.now;
        }
    }

    pub(crate) fn leave_loop(&mut self) {
        self.finished.pop();
    }

    #[inline]
    fn is_concurrent(&self, access: Access) -> bool {
        let time = access.time;
        self.finished.iter().rfind(|times| times.start <= time).is_some_and(|times| time < times.end)
            || self.is_of_other_task(access)
    }

    #[inline]
    fn is_of_other_task(&self, access: Access) -> bool {
        self.tasks.has_scopes() && self.tasks.is_concurrent(access.time)
    }
}

/// An access. Time 0 is before all loops, and so also serves for none at all.
#[derive(Clone, Copy, Default)]
#[repr(C, packed(4))]
struct Access {
    time: u64,
    site: u32,
}

impl Access {
    fn site(self) -> Site {
        Site::from_u32(self.site)
    }
}

/// What is remembered of one place.
#[derive(Clone, Copy, Default)]
struct Cell {
    read: Access,
    write: Access,
    /// The last write before `write` that is of another kind, and so conflicts where that does not.
    displaced: Access,
}

const _: () = assert!(size_of::<Cell>() == 36, "docs/ir.md states this");

impl Cell {
    /// Remembers an access, or returns an earlier one that it conflicts with.
    #[inline]
    fn record(&mut self, access: Access, clock: &Clock, sites: &Sites) -> Result<(), Access> {
        let touch = sites[access.site()].touch;
        let concurrent = |earlier| if clock.is_concurrent(earlier) { Err(earlier) } else { Ok(()) };
        if touch == Touch::Read {
            concurrent(self.write)?;
            if !clock.is_concurrent(self.read) {
                self.read = access;
            }
            return Ok(());
        }
        concurrent(self.read)?;
        // Only the iterations of one loop may share a place that they write.
        if touch == Touch::Write
            || touch != sites[self.write.site()].touch
            || clock.is_of_other_task(self.write)
        {
            concurrent(self.write)?;
            self.displaced = std::mem::replace(&mut self.write, access);
        } else {
            concurrent(self.displaced)?;
            if !clock.is_concurrent(self.write) {
                self.write = access;
            }
        }
        Ok(())
    }
}

type Sites = PrimaryMap<Site, SiteData>;

/// The cells of one array. They come in pages, on first use.
pub(crate) struct Shadow {
    born: u64,
    element: Scalar,
    array_bytes: usize,
    /// The bytes that a cell stands for: those of the narrowest access so far.
    cell_bytes: usize,
    pages: Vec<Vec<Cell>>,
}

/// The bytes of the array that a page covers.
const PAGE_BYTES: usize = 2048;

impl Shadow {
    pub(crate) fn new(element: Scalar, array_bytes: usize, now: u64) -> Self {
        Self { born: now, element, array_bytes, cell_bytes: element.bytes() as usize, pages: Vec::new() }
    }

    /// Whether the array is older than a running loop, whose iterations then share it, or there are tasks.
    #[inline]
    pub(crate) fn is_shared(&self, clock: &Clock) -> bool {
        clock.finished.last().is_some_and(|times| self.born < times.start) || clock.tasks.has_scopes()
    }

    /// Notes an access of `bytes`, which lie within the array and are aligned to their number.
    pub(crate) fn record(
        &mut self,
        bytes: Range<usize>,
        site: Site,
        clock: &Clock,
        sites: &Sites,
    ) -> Result<()> {
        if bytes.len() < self.cell_bytes {
            self.narrow(bytes.len())?;
        }
        let shift = self.cell_bytes.trailing_zeros();
        let access = Access { time: clock.now, site: site.as_u32() };
        let cells = &mut self.page(bytes.start / PAGE_BYTES)?[(bytes.start % PAGE_BYTES) >> shift..];
        let outcome =
            cells[..bytes.len() >> shift].iter_mut().try_for_each(|cell| cell.record(access, clock, sites));
        outcome.map_err(|earlier| {
            let who = if clock.is_of_other_task(earlier) { "task" } else { "iteration of a parallel loop" };
            race(who, bytes.start as u64 / self.element.bytes(), &sites[earlier.site()], &sites[site])
        })
    }

    /// The same for any bytes within the array.
    pub(crate) fn record_all(
        &mut self,
        bytes: Range<usize>,
        site: Site,
        clock: &Clock,
        sites: &Sites,
    ) -> Result<()> {
        let size = 1 << (bytes.start | bytes.end | self.cell_bytes).trailing_zeros();
        bytes.step_by(size).try_for_each(|start| self.record(start..start + size, site, clock, sites))
    }

    #[inline]
    fn page(&mut self, number: usize) -> Result<&mut [Cell]> {
        if self.pages.is_empty() {
            self.pages = filled(self.array_bytes.div_ceil(PAGE_BYTES), |_| Vec::new())?;
        }
        let page = &mut self.pages[number];
        if page.is_empty() {
            let bytes = PAGE_BYTES.min(self.array_bytes - number * PAGE_BYTES);
            *page = filled(bytes / self.cell_bytes, |_| Cell::default())?;
        }
        Ok(page)
    }

    /// Splits each cell, for the narrow fields of an array of records.
    fn narrow(&mut self, cell_bytes: usize) -> Result<()> {
        let parts = std::mem::replace(&mut self.cell_bytes, cell_bytes) / cell_bytes;
        for page in &mut self.pages {
            *page = filled(page.len() * parts, |at| page[at / parts])?;
        }
        Ok(())
    }
}

fn filled<T>(length: usize, item: impl FnMut(usize) -> T) -> Result<Vec<T>> {
    let mut items = Vec::new();
    items.try_reserve_exact(length).map_err(|_| Error::OutOfMemory {
        bytes: (length * size_of::<T>()) as u64,
        reason: "the system has no more for the race finder".into(),
    })?;
    items.extend((0..length).map(item));
    Ok(items)
}

#[cold]
fn race(who: &str, element: u64, earlier: &SiteData, later: &SiteData) -> Error {
    let (write, other) = if later.touch == Touch::Read { (earlier, later) } else { (later, earlier) };
    let array = write.array_name.as_ref().or(other.array_name.as_ref());
    let array = array.map_or("an array".into(), |name| format!("`{name}`"));
    let (writes, other_does) = match (write.touch, other.touch) {
        (Touch::Accumulate(..), Touch::Accumulate(..)) if write.touch == other.touch => {
            ("updates", "also updates")
        }
        (Touch::Accumulate(..), Touch::Accumulate(..)) => ("updates", "updates by a different operation"),
        (Touch::Accumulate(..), Touch::Read) => ("updates", "reads"),
        (Touch::Accumulate(..), _) => ("updates", "writes"),
        (_, Touch::Accumulate(..)) => ("writes", "updates"),
        (_, Touch::Read) => ("writes", "reads"),
        _ => ("writes", "also writes"),
    };
    let message = format!("one {who} {writes} element {element} of {array}, which another {other_does}");
    Error::Race { message, write: write.loc.clone(), other: other.loc.clone() }
}
