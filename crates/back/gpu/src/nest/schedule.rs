//! Chooses how threads run a nest, from what its iteration is like and the sizes of this call.

use super::{
    body::{Body, StagedLoad, Staging},
    domain::Domain,
    emit::MAILBOX_BYTES,
    histograms::Histogram,
    reduction::Reduction,
};
use smallvec::SmallVec;
use std::fmt;
use trefoil_ir::{Reducer, ThreadOp};
use trefoil_runtime::Shape;

/// All that shapes a kernel, apart from the iteration.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Schedule {
    pub mapping: Mapping,
    /// In a group.
    pub threads: u32,
    /// Whether a thread may take several items.
    pub persists: bool,
    pub stores_terms: bool,
    /// A bit for each histogram that groups keep copies of.
    copied: u8,
    /// The shared memory for each of those.
    pub copy_bytes: u32,
}

impl fmt::Display for Schedule {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.mapping {
            Mapping::Flat(Patch { columns: Columns::Looped, .. }) => {
                write!(f, "a stretch of iterations in each thread")
            }
            Mapping::Flat(Patch {
                rows,
                columns: Columns::Neighbours(columns) | Columns::Spread(columns),
            }) => {
                write!(f, "{rows} x {columns} iterations in each thread")
            }
            Mapping::Staged(tiling) => {
                write!(
                    f,
                    "tiles of {} x {} iterations that share their loads",
                    tiling.extent(0),
                    tiling.extent(1)
                )
            }
            Mapping::Team => write!(f, "each iteration in {} threads", self.threads),
            Mapping::Sweep => write!(f, "a stretch of the fixed order in each group"),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Mapping {
    /// A thread runs a patch of iterations.
    Flat(Patch),
    /// A group runs a tile of iterations, and shares their loads.
    Staged(Tiling),
    /// A group runs one iteration at a time.
    Team,
    /// A group runs a stretch of iterations, and reduces their terms in the fixed order.
    Sweep,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Patch {
    pub rows: u32,
    pub columns: Columns,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Columns {
    /// So many in a row, whose accesses merge into wide ones.
    Neighbours(u32),
    /// So many, evenly spaced. Where accesses cannot merge, neighbouring threads should have neighbouring ones.
    Spread(u32),
    /// A stretch of them, one after another, which suits a processor.
    Looped,
}

impl Patch {
    const SINGLE: Self = Self { rows: 1, columns: Columns::Neighbours(1) };

    pub fn is_jammed(self) -> bool {
        self != Self::SINGLE && self.columns != Columns::Looped
    }
}

/// Pairs are for rows and for columns.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Tiling {
    pub threads: [u32; 2],
    /// The iterations of each thread.
    pub patch: [u32; 2],
    /// The trips that are staged at a time.
    pub batch: u32,
    /// The rows and the columns of the launch are multiples of this, so a thread may load or store so many together.
    pub chunk: u32,
}

impl Tiling {
    pub fn has_rows(self) -> bool {
        self.threads[0] > 1
    }

    pub fn extent(self, side: usize) -> u64 {
        (self.threads[side] * self.patch[side]).into()
    }

    /// The side of the tile along which a staged load differs.
    pub fn side_of(self, load: &StagedLoad) -> Option<usize> {
        (0..2).find(|&side| load.differs[side] && self.threads[side] > 1)
    }

    /// How many different elements the tile loads in a trip.
    pub fn members_of(self, load: &StagedLoad) -> u32 {
        self.side_of(load).map_or(1, |side| self.extent(side) as u32)
    }

    /// The distance between trips in shared memory. The padding spreads a member's trips over the
    /// banks, and keeps chunks of members aligned.
    pub fn pitch(self, load: &StagedLoad) -> u64 {
        match u64::from(self.members_of(load)) {
            1 => 1,
            members => members + if self.has_rows() { 4 } else { 1 },
        }
    }

    /// For two batches.
    pub fn shared_elements(self, load: &StagedLoad) -> u64 {
        2 * u64::from(self.batch) * self.pitch(load)
    }
}

fn chunk_for(domain: &Domain) -> u32 {
    if (domain.rows() | domain.columns()).is_multiple_of(4) { 4 } else { 1 }
}

/// The shared memory for histograms that still lets a multiprocessor hold most of its threads.
const HISTOGRAM_BYTES: u64 = 32 << 10;

/// A histogram is copied if there are so many iterations for each bin.
const ITERATIONS_PER_BIN: u64 = 16;

/// An iteration of more instructions is too heavy to run 32 times in a row in a few threads.
const LIGHT_SIZE: usize = 64;

/// The fewest trips of an inner loop that are worth sharing out or staging.
const MIN_TRIPS: u64 = 16;

/// A loop whose order is free costs one thread so little that sharing it out takes more trips to pay.
pub const MIN_UNORDERED_TRIPS: u64 = 64;

/// What a choice is made from.
pub struct Situation<'a> {
    pub shape: Shape,
    /// In the order of the bodies.
    pub domain: &'a Domain,
    pub reduction: &'a Reduction,
    /// The most trips of a parallel loop within the iteration.
    pub inner_trips: u64,
    /// Each histogram with its number of bins.
    pub histograms: SmallVec<[(Histogram, u64); 2]>,
    /// Whether this is the reduction of stored terms.
    pub is_final: bool,
}

impl Situation<'_> {
    /// How many threads the device holds at once.
    fn capacity(&self) -> u64 {
        u64::from(self.shape.units) * u64::from(self.shape.unit_threads)
    }

    fn units(&self) -> u64 {
        self.shape.units.into()
    }

    /// Whether iterations are so few, and their inner loops so long, that each is worth its own launches.
    pub fn suits_the_host(&self) -> bool {
        let worth_a_launch =
            if self.shape.group_threads == 1 { 8 * Reducer::RUN } else { self.capacity() / 8 };
        let positions = self.domain.positions();
        positions <= 4 * self.units() && self.inner_trips >= positions * worth_a_launch
    }

    /// A schedule in which a group works together, if one suits an iteration that is right for the whole domain.
    pub fn cooperative(&self, body: &Body, staged_trips: impl FnOnce(&Staging) -> u64) -> Option<Schedule> {
        let storing = |mapping, threads| Schedule {
            mapping,
            threads,
            persists: false,
            stores_terms: !self.reduction.is_empty(),
            copied: 0,
            copy_bytes: 0,
        };
        let staged = || {
            let staging = body.staging.as_ref()?;
            let tiling = self.tiling(staging, staged_trips(staging))?;
            Some(storing(Mapping::Staged(tiling), tiling.threads[0] * tiling.threads[1]))
        };
        let sweep = || {
            let threads = self.shape.group_threads.min(Reducer::COLUMNS as u32);
            let schedule = Schedule { stores_terms: false, ..storing(Mapping::Sweep, threads) };
            self.sweeps(body).then(|| self.with_copies(schedule))
        };
        self.team_threads(body).map(|threads| storing(Mapping::Team, threads)).or_else(staged).or_else(sweep)
    }

    pub fn flat(&self, core: &Body, frame: &Body) -> Schedule {
        // Groups leave together, so those whose threads finish at different times are best small.
        let threads = self.shape.group_threads.min(if core.has_loops { 128 } else { 256 });
        let stores_terms = self.reduction.is_ordered();
        let mapping = Mapping::Flat(self.patch(core));
        let schedule = self.with_copies(Schedule {
            mapping,
            threads,
            persists: false,
            stores_terms,
            copied: 0,
            copy_bytes: 0,
        });
        let keeps_state = !self.reduction.is_empty() && !stores_terms;
        let has_scratch = core.scratch_bytes > 0 || frame.scratch_bytes > 0;
        Schedule { persists: keeps_state || has_scratch || schedule.copied != 0, ..schedule }
    }

    fn patch(&self, body: &Body) -> Patch {
        if self.shape.group_threads == 1 {
            return Patch { rows: 1, columns: Columns::Looped };
        }
        let suits = |&[rows, columns]: &[u32; 2]| {
            let [rows, columns] = [rows, columns].map(u64::from);
            let fills_the_device = self.domain.positions() / (rows * columns) >= self.capacity() / 8;
            fills_the_device && self.domain.rows() >= 2 * rows - 1 && self.domain.columns() >= 4 * columns
        };
        let patch = [u32::MAX, 2, 1]
            .map(|most| [body.patch.rows.min(most), body.patch.columns])
            .into_iter()
            .find(suits);
        patch.map_or(Patch::SINGLE, |[rows, columns]| Patch { rows, columns: Columns::Neighbours(columns) })
    }

    fn sweeps(&self, body: &Body) -> bool {
        let fills_the_device = self.domain.positions() / Reducer::RUN >= 4 * self.units();
        let is_even = !body.has_loops && body.scratch_bytes == 0;
        self.reduction.is_ordered()
            && (self.is_final || is_even && (body.size <= LIGHT_SIZE || fills_the_device))
    }

    fn team_threads(&self, body: &Body) -> Option<u32> {
        let team = body.team.as_ref().filter(|_| self.shape.group_threads > 1)?;
        let (positions, warp) = (self.domain.positions(), u64::from(ThreadOp::WARP));
        let is_short = positions <= self.capacity() / 16;
        let least_trips = if is_short || team.has_ordered_loop { MIN_TRIPS } else { MIN_UNORDERED_TRIPS };
        let gains = (is_short || team.is_denser) && self.inner_trips >= least_trips;
        let wants_more = positions < self.capacity() / warp && self.inner_trips >= 2 * Reducer::COLUMNS;
        gains.then(|| {
            self.shape.group_threads.min(if wants_more { Reducer::COLUMNS as u32 } else { ThreadOp::WARP })
        })
    }

    /// The largest tiling that fits a thread's registers and the group's memory, and still fills the device.
    fn tiling(&self, staging: &Staging, trips: u64) -> Option<Tiling> {
        const SQUARES: [[[u32; 2]; 2]; 4] =
            [[[16, 16], [8, 8]], [[16, 16], [4, 4]], [[16, 16], [2, 2]], [[16, 16], [1, 1]]];
        const ROWS: [[[u32; 2]; 2]; 3] = [[[1, 128], [1, 4]], [[1, 128], [1, 2]], [[1, 128], [1, 1]]];
        let suits = |&tiling: &Tiling| {
            let (threads, members) =
                (tiling.threads[0] * tiling.threads[1], tiling.patch[0] * tiling.patch[1]);
            let (mut shared_bytes, mut fetched_bytes, mut differs) = (0, 0, false);
            for load in staging.loads_for(tiling) {
                shared_bytes += (tiling.shared_elements(load) * load.bytes).next_multiple_of(16);
                fetched_bytes +=
                    u64::from((tiling.batch * tiling.members_of(load)).div_ceil(threads)) * load.bytes.max(4);
                differs |= tiling.side_of(load).is_some();
            }
            let is_covered =
                2 * self.domain.rows() > tiling.extent(0) && 2 * self.domain.columns() > tiling.extent(1);
            let groups = self.domain.positions() / (tiling.extent(0) * tiling.extent(1));
            let (least_groups, most_fetched) = if tiling.has_rows() { (1, 32) } else { (3, 128) };
            let can_be_large = members * staging.carried_words <= 64
                && members as usize * staging.trip_size <= 512
                && members as usize * staging.outer_size <= 8192
                && groups >= least_groups * self.units();
            (1..=self.shape.shared_bytes.into()).contains(&shared_bytes)
                && threads <= self.shape.group_threads
                && fetched_bytes <= most_fetched
                && u64::from(tiling.batch) <= trips
                && is_covered
                && (differs || !tiling.has_rows())
                && (members == 1 || can_be_large)
        };
        // Only the largest tiles are worth a second kernel.
        let chunk = |patch: [u32; 2]| if patch == SQUARES[0][1] { chunk_for(self.domain) } else { 1 };
        let squares = SQUARES.iter().flat_map(|&[threads, patch]| {
            [16, 8, 4].map(|batch| Tiling { threads, patch, batch, chunk: chunk(patch) })
        });
        let rows = ROWS.iter().flat_map(|&[threads, patch]| {
            [128, 32, 16].map(|batch| Tiling { threads, patch, batch, chunk: 1 })
        });
        squares.chain(rows).filter(|_| trips >= MIN_TRIPS).find(suits)
    }

    fn with_copies(&self, schedule: Schedule) -> Schedule {
        let room = u64::from(self.shape.shared_bytes).saturating_sub(MAILBOX_BYTES).min(HISTOGRAM_BYTES);
        let copy_bytes = (room / self.histograms.len().max(1) as u64 / 16 * 16) as u32;
        let gains = |&(histogram, bins): &(Histogram, u64)| {
            (1..=histogram.capacity(copy_bytes)).contains(&bins)
                && self.domain.positions() >= ITERATIONS_PER_BIN * bins
        };
        let copied =
            self.histograms.iter().rev().fold(0, |bits, histogram| bits << 1 | u8::from(gains(histogram)));
        Schedule { copied, copy_bytes, ..schedule }
    }
}

impl Schedule {
    /// Those of a nest's histograms that groups keep copies of.
    pub fn copied<T: Copy>(self, histograms: &[T]) -> impl Iterator<Item = T> {
        histograms
            .iter()
            .zip(0..)
            .filter(move |&(_, bit)| self.copied >> bit & 1 == 1)
            .map(|(&histogram, _)| histogram)
    }

    /// The same schedule, for a piece of the domain that it was chosen for.
    pub fn for_piece(self, piece: &Domain) -> Self {
        let Mapping::Staged(tiling) = self.mapping else { return self };
        Self {
            mapping: Mapping::Staged(Tiling { chunk: tiling.chunk.min(chunk_for(piece)), ..tiling }),
            ..self
        }
    }

    /// The same schedule, for arrays that are not aligned.
    pub fn unaligned(self) -> Self {
        match self.mapping {
            Mapping::Flat(Patch { rows, columns: Columns::Neighbours(count @ 2..) }) => {
                Self { mapping: Mapping::Flat(Patch { rows, columns: Columns::Spread(count) }), ..self }
            }
            Mapping::Staged(tiling) => {
                Self { mapping: Mapping::Staged(Tiling { chunk: 1, ..tiling }), ..self }
            }
            _ => self,
        }
    }
}
