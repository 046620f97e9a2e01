//! The kernel in which a group runs a tile of iterations in step through their inner loop, and loads
//! what they have in common into shared memory, a *batch* of trips at a time.
//!
//! Shared memory holds two batches. The next one is on its way, in registers, while this one is used.
//! Where a tile or a batch reaches past the end, it repeats the last index, so it loads nothing that
//! the iterations would not, and needs no test until they have effects.

use super::{Arithmetic, Emitter, Point, jam::Jam, output::Output};
use crate::nest::{
    body::{Body, StagedLoad, Staging},
    schedule::Tiling,
};
use trefoil_ir::{Binary, Inst, Rewrite, Value, Values};

/// A thread's rows or columns are neighbours in chunks of so many, which it loads at once.
const CHUNK: u32 = 4;

/// About how many instructions of the jammed trips stand in a row.
const UNROLLED_SIZE: usize = 1200;

pub fn run<'a>(e: &mut Emitter<'a>, body: &'a Body, tiling: Tiling, output: &Output) {
    let (f, staging) = (&body.serial, body.staging.as_ref().expect("the schedule has seen to that"));
    let (before, after) = f[f.body].insts.split_at(staging.at);
    let tile = Tile::new(e, tiling);
    let members = tile.members(e);
    let points: Vec<Point> = members.iter().map(|&member| tile.point(e, member)).collect();
    let mut jam = Jam::new(e, body, &points);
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
    jam.each(e, |e, copy| {
        e.rewriter.bind_all(&the_loop.results, &results[copy * width..][..width]);
        let exists = tile.holds(e, members[copy]);
        e.when(exists, |e| {
            after[1..].iter().for_each(|&inst| e.inst(inst));
            let terms = e.rewriter.values(&f[f.body].yields);
            output.take(e, &terms, points[copy].position);
        });
    });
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

    /// The member's iteration, or the nearest that exists.
    fn point(&self, e: &mut Emitter, member: [Place; 2]) -> Point {
        let mut offsets = self.offsets.clone();
        for (depth, offset) in self.offsets_of(e, member) {
            let last = e.sub(e.layout.axes[depth].count, 1);
            offsets[depth] = e.lesser(offset, last);
        }
        e.point(&offsets)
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
    /// A `u64` above zero.
    trips: Value,
    jam: Jam<'a>,
}

/// An element of a batch that a thread has loaded for its group.
struct Fetched {
    stage: usize,
    trip: Place,
    member: Place,
    value: Value,
}

impl<'a> Batches<'a> {
    /// Runs the loop, and gives the results of all members.
    fn run(&mut self, e: &mut Emitter<'a>, initial: &[Value]) -> Values {
        let (batch_trips, zero) = (self.tile.tiling.batch, e.literal(0u64));
        let most_in_a_row = (UNROLLED_SIZE / (self.members.len() * self.staging.trip_size)).max(1);
        let in_a_row = batch_trips.min(1 << most_in_a_row.ilog2());

        let fetched = self.fetch(e, zero);
        self.publish(e, zero, &fetched);
        let whole_batches = e.div(self.trips, u64::from(batch_trips));
        let carried = e.fold(whole_batches, initial, |e, batch, carried| {
            let next = e.add(batch, 1);
            let (fetched, rounds) = (self.fetch(e, next), e.literal(batch_trips / in_a_row));
            let mut round = |e: &mut Emitter<'a>, round: Value, carried: &[Value]| {
                let first = e.mul(round, u64::from(in_a_row));
                (0..in_a_row).fold(carried.to_vec(), |carried, at| self.trip(e, batch, (first, at), &carried))
            };
            let carried = if in_a_row == batch_trips {
                let first = e.literal(0u32);
                round(e, first, carried)
            } else {
                e.fold(rounds, carried, round).to_vec()
            };
            self.publish(e, next, &fetched);
            carried
        });
        let rest = e.rem(self.trips, u64::from(batch_trips));
        let rest = e.narrow(rest);
        e.fold(rest, &carried, |e, trip, carried| self.trip(e, whole_batches, (trip, 0), carried))
    }

    fn fetch(&self, e: &mut Emitter<'a>, batch: Value) -> Vec<Fetched> {
        let (f, tiling, mut fetched) = (&self.body.serial, self.tile.tiling, Vec::new());
        let (first, last) = (e.mul(batch, u64::from(tiling.batch)), e.sub(self.trips, 1));
        // The batch after the last is the last trip all over.
        let first = e.lesser(first, last);
        let room = e.sub(last, first);
        let room = e.lesser(room, u64::from(tiling.batch - 1));
        let (room, origin) = (e.narrow(room), (e.literal(0u32), 0));
        for (stage, &(load, _)) in self.stages.iter().enumerate() {
            for [trip, member] in self.share_of(e, load) {
                let sides =
                    [0, 1].map(|side| if tiling.side_of(load) == Some(side) { member } else { origin });
                let (point, within) = (self.tile.point(e, sides), e.add(trip.0, u64::from(trip.1)));
                let within = e.lesser(within, room);
                let index = self.index(e, first, (within, 0));
                let value = Jam::new(e, self.body, &[point]).each(e, |e, _| {
                    e.rewriter.bind(f[f[self.the_loop].regions[0]].params[0], index);
                    load.recipe.iter().chain([&load.inst]).for_each(|&inst| e.inst(inst));
                    e.rewriter.value(f[load.inst].results[0])
                });
                fetched.push(Fetched { stage, trip, member, value: value[0] });
            }
        }
        fetched
    }

    /// The trip and the member of each element that the thread loads. Neighbouring threads load
    /// neighbouring elements. If there are fewer elements than threads, several load each.
    fn share_of(&self, e: &mut Emitter, load: &StagedLoad) -> Vec<[Place; 2]> {
        let tiling = self.tile.tiling;
        let (batch, members) = (tiling.batch, tiling.members_of(load));
        let [quick, slow] = if load.is_dense_in_trips { [batch, members] } else { [members, batch] };
        let [low, high] = [e.rem(e.thread, u64::from(quick)), e.div(e.thread, u64::from(quick))];
        let high = e.rem(high, u64::from(slow));
        let element = |first: u32| {
            let [quick, slow] = [(low, first % quick), (high, first / quick)];
            if load.is_dense_in_trips { [quick, slow] } else { [slow, quick] }
        };
        (0..batch * members).step_by(e.threads as usize).map(element).collect()
    }

    fn publish(&self, e: &mut Emitter, batch: Value, fetched: &[Fetched]) {
        for &Fetched { stage, trip, member, value } in fetched {
            let (load, array) = self.stages[stage];
            let elements = self.tile.tiling.batch * self.tile.tiling.members_of(load);
            let slot = self.slot(e, load, batch, [trip, member]);
            let is_first_to_load = e.is_below(e.thread, u64::from(elements));
            match elements < e.threads {
                true => e.when(is_first_to_load, |e| e.store(array, slot, value)),
                false => e.store(array, slot, value),
            }
        }
        e.barrier();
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

    /// One trip of all members.
    fn trip(&mut self, e: &mut Emitter<'a>, batch: Value, trip: Place, carried: &[Value]) -> Vec<Value> {
        let (f, tiling) = (&self.body.serial, self.tile.tiling);
        let region = &f[f[self.the_loop].regions[0]];
        let first = e.mul(batch, u64::from(tiling.batch));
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
