//! The kernel in which a group runs a tile of iterations in step through their inner loop, and loads
//! what they have in common into shared memory, a *batch* of trips at a time.
//!
//! Shared memory holds two batches. The next one is on its way, in registers, while this one is used.
//! Where a tile reaches past the end, it repeats the last indices, and a batch that would is moved back. So it loads
//! nothing that the iterations would not, and needs no test until they have effects.

use super::{Arithmetic, Emitter, Point, output::Output};
use crate::nest::{
    body::{Body, StagedLoad, Staging},
    schedule::Tiling,
};
use trefoil_ir::{Binary, Inst, Rewrite, Value, Values};
use trefoil_passes::Jam;

/// A thread's rows or columns are neighbours in chunks of so many, which it loads at once.
const CHUNK: u32 = 4;

/// About how many instructions of the jammed trips stand in a row.
const UNROLLED_SIZE: usize = 1200;

pub fn run<'a>(e: &mut Emitter<'a>, body: &'a Body, tiling: Tiling, output: &Output) {
    let (f, staging) = (&body.serial, body.staging.as_ref().expect("the schedule has seen to that"));
    let (before, after) = f[f.body].insts.split_at(staging.at);
    let tile = Tile::new(e, tiling);
    let members = tile.members(e);
    let chunk = tiling.chunk.min(tiling.patch[0]).min(tiling.patch[1]);
    let points: Vec<Point> = members.iter().map(|&member| tile.point(e, member, chunk)).collect();
    let mut jam = e.jam(body, &points);
    jam.run(e, before);

    let the_loop = &f[after[0]];
    let operands = jam.each(e, |e, _| e.rewriter.values(&the_loop.operands));
    let initial: Vec<Value> = operands.iter().flat_map(|operands| &operands[2..]).copied().collect();
    let stage = |load: &'a StagedLoad| {
        let length = tiling.shared_elements(load);
        (load, e.shared(f.scalar(f[load.inst].results[0]), length))
    };
    let stages = staging.loads_for(tiling).map(stage).collect();
    let (start, trips) = (operands[0][0], e.trip_count([operands[0][0], operands[0][1]]));
    let mut batches = Batches { body, staging, the_loop: after[0], tile, members, stages, start, trips, jam };
    let results = batches.run(e, &initial);

    let Batches { mut jam, tile, members, .. } = batches;
    let width = the_loop.results.len();
    jam.each(e, |e, copy| e.rewriter.bind_all(&the_loop.results, &results[copy * width..][..width]));
    // The iterations of a chunk exist together, so their stores can merge.
    for (mut neighbours, first) in
        jam.in_groups(chunk as usize).into_iter().zip((0..).step_by(chunk as usize))
    {
        let exists = tile.holds(e, members[first]);
        e.when(exists, |e| {
            neighbours.run(e, &after[1..]);
            neighbours.each(e, |e, copy| {
                let terms = e.rewriter.values(&f[f.body].yields);
                output.take(e, &terms, points[first + copy].position);
            });
        });
    }
}

/// A row or column of a tile: a part that differs by thread, and a constant.
type Place = (Value, u32);

struct Tile {
    tiling: Tiling,
    /// Of its first iteration, on each axis.
    offsets: Vec<Value>,
}

impl Tile {
    fn new(e: &mut Emitter, tiling: Tiling) -> Self {
        let tiles: Vec<Value> = e.layout.axes.iter().map(|axis| axis.patches).collect();
        let mut offsets = e.digits(e.group, &tiles);
        for (offset, side) in offsets.iter_mut().rev().zip([1, 0]) {
            *offset = e.mul(*offset, tiling.extent(side));
        }
        Self { tiling, offsets }
    }

    /// The row and column of each of the thread's iterations.
    fn members(&self, e: &mut Emitter) -> Vec<[Place; 2]> {
        let Tiling { threads, patch, .. } = self.tiling;
        let across = u64::from(threads[1]);
        let own = [e.div(e.thread, across), e.rem(e.thread, across)];
        let [rows, columns] = [0, 1].map(|side| {
            let chunk = if threads[0] == 1 { 1 } else { patch[side].min(CHUNK) };
            let first = e.mul(own[side], u64::from(chunk));
            (0..patch[side])
                .map(|at| (first, at / chunk * chunk * threads[side] + at % chunk))
                .collect::<Vec<_>>()
        });
        rows.iter().flat_map(|&row| columns.iter().map(move |&column| [row, column])).collect()
    }

    /// For the innermost axis and the next: its depth, and the offset of a member on it.
    fn offsets_of(&self, e: &mut Emitter, member: [Place; 2]) -> Vec<(usize, Value)> {
        let offset = |(depth, (varying, constant)): (usize, Place)| {
            let first = e.add(self.offsets[depth], varying);
            (depth, e.add(first, u64::from(constant)))
        };
        (0..self.offsets.len()).rev().zip([member[1], member[0]]).map(offset).collect()
    }

    /// The member's iteration, or one in the nearest chunk that exists. Those of a chunk are plainly neighbours.
    fn point(&self, e: &mut Emitter, member: [Place; 2], chunk: u32) -> Point {
        let mut offsets = self.offsets.clone();
        for (depth, offset) in
            self.offsets_of(e, member.map(|(varying, constant)| (varying, constant / chunk * chunk)))
        {
            let last = e.sub(e.layout.axes[depth].count, u64::from(chunk));
            offsets[depth] = e.lesser(offset, last);
        }
        let mut indices = e.point(&offsets).indices;
        for ((index, offset), (_, constant)) in
            indices.iter_mut().zip(&mut offsets).rev().zip([member[1], member[0]])
        {
            [*index, *offset] = [*index, *offset].map(|first| e.add(first, u64::from(constant % chunk)));
        }
        Point { indices, ..e.point(&offsets) }
    }

    fn holds(&self, e: &mut Emitter, member: [Place; 2]) -> Value {
        let mut holds = e.literal(true);
        for (depth, offset) in self.offsets_of(e, member) {
            let is_inside = e.is_below(offset, e.layout.axes[depth].count);
            holds = e.binary(Binary::And, holds, is_inside);
        }
        holds
    }
}

struct Batches<'a> {
    body: &'a Body,
    staging: &'a Staging,
    the_loop: Inst,
    tile: Tile,
    members: Vec<[Place; 2]>,
    /// Each load with its shared array.
    stages: Vec<(&'a StagedLoad, Value)>,
    start: Value,
    /// A `u64`, which is at least a batch.
    trips: Value,
    jam: Jam<'a>,
}

/// An element of each batch that a thread loads for its group.
struct Share {
    stage: usize,
    trip: Place,
    member: Place,
    /// How many neighbouring members it comes with.
    chunk: u32,
}

impl<'a> Batches<'a> {
    /// Runs the loop, and gives the results of all members.
    fn run(&mut self, e: &mut Emitter<'a>, initial: &[Value]) -> Values {
        let (batch_trips, zero) = (self.tile.tiling.batch, e.literal(0u64));
        let most_in_a_row = (UNROLLED_SIZE / (self.members.len() * self.staging.trip_size)).max(1);
        let in_a_row = batch_trips.min(1 << most_in_a_row.ilog2());

        let shares: Vec<Share> = (0..self.stages.len()).flat_map(|stage| self.share_of(e, stage)).collect();

        // A fetch is carried into the next trip, or the driver's compiler would put it off until it is needed.
        let advance = |this: &Self, e: &mut Emitter<'a>, batch: Value, fetched: &[Value]| {
            this.publish(e, batch, &shares, fetched);
            let next = e.add(batch, 1);
            let fetched = this.fetch(e, next, &shares);
            e.barrier();
            fetched
        };
        let fetched = self.fetch(e, zero, &shares);
        let fetched = advance(self, e, zero, &fetched);

        let whole_batches = e.div(self.trips, u64::from(batch_trips));
        let carried = e.fold(whole_batches, &[initial, &fetched].concat(), |e, batch, carried| {
            let ((carried, fetched), first) =
                (carried.split_at(initial.len()), e.mul(batch, u64::from(batch_trips)));
            let mut round = |e: &mut Emitter<'a>, round: Value, carried: &[Value]| {
                let within = e.mul(round, u64::from(in_a_row));
                (0..in_a_row).fold(carried.to_vec(), |carried, at| {
                    self.trip(e, [batch, first], (within, at), &carried)
                })
            };
            let carried = if in_a_row == batch_trips {
                let only = e.literal(0u32);
                round(e, only, carried)
            } else {
                let rounds = e.literal(batch_trips / in_a_row);
                e.fold(rounds, carried, round).to_vec()
            };
            let next = e.add(batch, 1);
            [carried, advance(self, e, next, fetched)].concat()
        });

        let (rest, first) =
            (e.rem(self.trips, u64::from(batch_trips)), e.sub(self.trips, u64::from(batch_trips)));
        let (rest, all) = (e.narrow(rest), e.literal(batch_trips));
        let done = e.sub(all, rest);
        e.fold(rest, &carried[..initial.len()], |e, nth, carried| {
            let trip = e.add(done, nth);
            self.trip(e, [whole_batches, first], (trip, 0), carried)
        })
    }

    /// All batches after the last whole one are the last trips.
    fn fetch(&self, e: &mut Emitter<'a>, batch: Value, shares: &[Share]) -> Vec<Value> {
        let (f, tiling) = (&self.body.serial, self.tile.tiling);
        let (first, last) =
            (e.mul(batch, u64::from(tiling.batch)), e.sub(self.trips, u64::from(tiling.batch)));
        let (first, origin) = (e.lesser(first, last), (e.literal(0u32), 0));
        let fetch = |&Share { stage, trip, member, chunk }: &Share| {
            let load = self.stages[stage].0;
            let sides = [0, 1].map(|side| if tiling.side_of(load) == Some(side) { member } else { origin });
            let (point, index) = (self.tile.point(e, sides, chunk), self.index(e, first, trip));
            e.jam(self.body, &[point]).each(e, |e, _| {
                e.rewriter.bind(f[f[self.the_loop].regions[0]].params[0], index);
                load.recipe.iter().chain([&load.inst]).for_each(|&inst| e.inst(inst));
                e.rewriter.value(f[load.inst].results[0])
            })[0]
        };
        shares.iter().map(fetch).collect()
    }

    /// Neighbouring threads load neighbouring chunks. If there are fewer elements than threads, several load each.
    fn share_of(&self, e: &mut Emitter, stage: usize) -> Vec<Share> {
        let (tiling, load) = (self.tile.tiling, self.stages[stage].0);
        let (batch, members) = (tiling.batch, tiling.members_of(load));
        let [quick, slow] = if load.is_dense_in_trips { [batch, members] } else { [members, batch] };
        let chunk = tiling.chunk.min(quick).min((batch * members).div_ceil(e.threads));
        let first = e.mul(e.thread, u64::from(chunk));
        let [low, high] = [e.rem(first, u64::from(quick)), e.div(first, u64::from(quick))];
        let high = e.rem(high, u64::from(slow));
        let element = |nth: u32| {
            let [quick, slow] = [(low, nth % quick), (high, nth / quick)];
            match load.is_dense_in_trips {
                true => Share { stage, trip: quick, member: slow, chunk: 1 },
                false => Share { stage, trip: slow, member: quick, chunk },
            }
        };
        (0..batch * members)
            .step_by((e.threads * chunk) as usize)
            .flat_map(|first| first..first + chunk)
            .map(element)
            .collect()
    }

    fn publish(&self, e: &mut Emitter, batch: Value, shares: &[Share], fetched: &[Value]) {
        for (&Share { stage, trip, member, .. }, &value) in shares.iter().zip(fetched) {
            let (load, array) = self.stages[stage];
            let elements = self.tile.tiling.batch * self.tile.tiling.members_of(load);
            let slot = self.slot(e, load, batch, [trip, member]);
            let is_first_to_load = e.is_below(e.thread, u64::from(elements));
            match elements < e.threads {
                true => e.when(is_first_to_load, |e| e.store(array, slot, value)),
                false => e.store(array, slot, value),
            }
        }
    }

    /// An index into a load's shared array, with the constants added last.
    fn slot(&self, e: &mut Emitter, load: &StagedLoad, batch: Value, [trip, member]: [Place; 2]) -> Value {
        let (tiling, batch) = (self.tile.tiling, e.narrow(batch));
        let (half, pitch) = (e.and(batch, 1), tiling.pitch(load));
        let row = e.mul_add(half, u64::from(tiling.batch), trip.0);
        let varying = e.mul_add(row, pitch, member.0);
        let varying = e.wide(varying);
        e.add(varying, u64::from(trip.1) * pitch + u64::from(member.1))
    }

    /// The loop's index, so many trips after the `first`.
    fn index(&self, e: &mut Emitter, first: Value, (varying, constant): Place) -> Value {
        let ty = e.scalar(self.start);
        let [first, varying] = [first, varying].map(|number| e.cast(ty, number));
        let index = e.add(self.start, first);
        let index = e.add(index, varying);
        e.add(index, u64::from(constant))
    }

    /// One trip of all members, in a batch that starts with the trip `first`.
    fn trip(
        &mut self,
        e: &mut Emitter<'a>,
        [batch, first]: [Value; 2],
        trip: Place,
        carried: &[Value],
    ) -> Vec<Value> {
        let (f, tiling) = (&self.body.serial, self.tile.tiling);
        let region = &f[f[self.the_loop].regions[0]];
        let (index, width) = (self.index(e, first, trip), region.params.len() - 1);
        self.jam.each(e, |e, copy| {
            e.rewriter.bind_all(&region.params, &[&[index], &carried[copy * width..][..width]].concat());
        });
        for &inst in &region.insts {
            let Some(&(load, array)) = self.stages.iter().find(|(load, _)| load.inst == inst) else {
                self.jam.run(e, &[inst]);
                continue;
            };
            let origin = (e.literal(0u32), 0);
            let staged = |member: &[Place; 2]| {
                let member = tiling.side_of(load).map_or(origin, |side| member[side]);
                let slot = self.slot(e, load, batch, [trip, member]);
                e.element(array, slot)
            };
            let values: Vec<Value> = self.members.iter().map(staged).collect();
            self.jam.each(e, |e, copy| e.rewriter.bind(f[inst].results[0], values[copy]));
        }
        self.jam.each(e, |e, _| e.rewriter.values(&region.yields[1..]).to_vec()).concat()
    }
}
