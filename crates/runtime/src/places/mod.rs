//! The parts of this machine as a tree, and how threads and memory are bound to one.

mod binding;
mod sysfs;

pub use binding::{Binding, Bound};

use std::{collections::BTreeSet, fmt, path::Path, sync::LazyLock};

/// What a [`Place`] is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum PlaceKind {
    /// The root.
    Machine,
    /// Memory, with the cores that are nearest to it.
    Node,
    /// A cache of this level for data.
    Cache(u32),
    /// A core with its hardware threads.
    Core,
    /// A device that is no part of the processor.
    Accelerator,
}

/// A part of the machine.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Place {
    /// What it is.
    pub kind: PlaceKind,
    /// What people call it.
    pub name: String,
    /// The device string that keeps to it.
    pub device: String,
    /// The system's numbers of its hardware threads, as far as this process may use them.
    pub cpus: BTreeSet<usize>,
    /// The size of its memory or cache, or 0.
    pub bytes: u64,
    /// What it holds.
    pub children: Vec<Self>,
}

impl Place {
    /// This machine without its accelerators, as it was when first asked for.
    pub fn processor() -> &'static Self {
        static MACHINE: LazyLock<Place> =
            LazyLock::new(|| sysfs::read(Path::new("/sys/devices/system"), binding::allowed_cpus()));
        &MACHINE
    }

    /// Puts a place under the least one that has all its threads.
    fn adopt(&mut self, place: Self) {
        match self
            .children
            .iter_mut()
            .find(|child| !place.cpus.is_empty() && child.cpus.is_superset(&place.cpus))
        {
            Some(child) => child.adopt(place),
            None => self.children.push(place),
        }
    }

    fn write(&self, out: &mut fmt::Formatter<'_>, depth: usize) -> fmt::Result {
        // What only wraps one other place shares its line.
        let chain = std::iter::successors(Some(self), |place| match &place.children[..] {
            [only] if matches!(place.kind, PlaceKind::Cache(_)) => Some(only),
            _ => None,
        });
        let (names, last) = (Vec::from_iter(chain.clone().map(Self::label)), chain.last().unwrap_or(self));
        writeln!(out, "{:indent$}{}: {}", "", names.join(", "), last.device, indent = 2 * depth)?;
        last.children.iter().try_for_each(|child| child.write(out, depth + 1))
    }

    fn label(&self) -> String {
        match self.bytes {
            0 => self.name.clone(),
            bytes @ ..0x10_0000 => format!("{} ({} KiB)", self.name, bytes >> 10),
            bytes @ ..0x4000_0000 => format!("{} ({:.1} MiB)", self.name, bytes as f64 / f64::from(1 << 20)),
            bytes => format!("{} ({:.1} GiB)", self.name, bytes as f64 / f64::from(1 << 30)),
        }
    }
}

/// An indented line for each place, with its device string.
impl fmt::Display for Place {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.write(out, 0)
    }
}

/// The most that a thread's number can be.
const MAX_CPU: usize = 1 << 16;

/// Reads numbers and ranges such as `0-3`, with `separator` between them.
fn parse_list(text: &str, separator: char) -> Option<BTreeSet<usize>> {
    let mut numbers = BTreeSet::new();
    for part in text.split(separator).map(str::trim).filter(|_| !text.trim().is_empty()) {
        let (first, last) = part.split_once('-').unwrap_or((part, part));
        let [first, last] = [first, last]
            .map(|number| number.trim().parse::<usize>().ok().filter(|&number| number < MAX_CPU));
        numbers.extend(Some(first?..=last?).filter(|range| !range.is_empty())?);
    }
    Some(numbers)
}

/// Writes numbers as the key `cores` takes them.
fn spelled(numbers: &BTreeSet<usize>) -> String {
    let numbers = Vec::from_iter(numbers.iter().copied());
    let run = |run: &[usize]| match run {
        [first, .., last] => format!("{first}-{last}"),
        _ => run[0].to_string(),
    };
    Vec::from_iter(numbers.chunk_by(|a, b| a + 1 == *b).map(run)).join("+")
}
