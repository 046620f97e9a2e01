//! Orders the steps between two junctions, so that the sequencer seldom waits and the registers suffice.

use super::{
    Target,
    step::{Area, Life, Step, lives},
};
use crate::isa::{Action, Reg, Unit};
use foldhash::{HashMap, HashSet};
use smallvec::SmallVec;
use std::{cmp::Reverse, ops::Range};

/// The most steps that are ordered together.
pub const WINDOW: usize = 1024;
/// How many of the oldest steps that are free to go are considered.
const CANDIDATES: usize = 96;
/// A step that goes so many places early must leave one more register free, up to [`MOST_RESERVED`].
const PLACES_FOR_A_REGISTER: usize = 24;
const MOST_RESERVED: usize = 8;

struct Node {
    unit: Unit,
    sources: SmallVec<[Reg; 4]>,
    result: Option<Reg>,
    /// The nodes that must follow, each with the cycles between the two.
    successors: SmallVec<[(usize, u32); 4]>,
    predecessors: u32,
    /// The cycles from it to the end, along the longest path.
    height: u32,
}

/// The last step to write something, and those that have read it since.
#[derive(Default)]
struct Users(Option<usize>, SmallVec<[usize; 4]>);

/// Each file has `free` real registers for them.
pub fn schedule(steps: Vec<Step>, registers: usize, free: usize, target: &Target) -> Vec<Step> {
    let lives = lives(&steps, registers);
    let mut changes = vec![[0_isize; 2]; steps.len()];
    for (index, life) in lives.iter().enumerate().filter_map(|(index, life)| Some((index, (*life)?))) {
        changes[life.first][index % 2] += 1;
        changes[life.last][index % 2] -= 1;
    }
    let (mut order, mut live) = (Vec::with_capacity(steps.len()), [0, 0]);
    while order.len() < steps.len() {
        let start = order.len();
        let count = steps[start..].iter().take(WINDOW).take_while(|step| may_move(step)).count();
        if count > 1 {
            let block = Block {
                nodes: graph(&steps[start..][..count], target),
                places: start..start + count,
                lives: &lives,
                free,
                target,
            };
            // Urgency suits a short block. In a long one it starts too much at once.
            let best = [true, false]
                .map(|by_urgency| block.order(live, by_urgency))
                .into_iter()
                .min_by_key(|(cost, _)| *cost);
            order.extend(best.into_iter().flat_map(|(_, own)| own).map(|at| start + at));
        } else {
            order.push(start);
        }
        changes[start..order.len()]
            .iter()
            .for_each(|change| live = [0, 1].map(|file| live[file] + change[file]));
    }
    let mut steps = Vec::from_iter(steps.into_iter().map(Some));
    order.into_iter().filter_map(|at| steps[at].take()).collect()
}

/// The cycles that steps without a junction take at least.
pub fn longest_path(steps: &[Step], target: &Target) -> u32 {
    graph(steps, target).iter().map(|node| node.height).max().unwrap_or(0)
}

fn may_move(step: &Step) -> bool {
    let concerns_host = |unit| {
        matches!(unit, Unit::Transfer(Action::Send | Action::Receive | Action::Sync | Action::Halt, _))
    };
    !step.is_junction() && !step.instr().is_some_and(|instr| concerns_host(instr.op.unit()))
}

/// Any load is harmless, so loads may pass traps.
fn graph(steps: &[Step], target: &Target) -> Vec<Node> {
    let latency = |unit| target.latencies.of(unit, target.config.elements);
    let (mut registers, mut areas) = (HashMap::<Reg, Users>::default(), HashMap::<Area, Users>::default());
    let (mut nodes, mut last_effect) = (Vec::<Node>::with_capacity(steps.len()), None);
    for (at, step) in steps.iter().enumerate() {
        let (sources, result, mut edges) = (step.sources(), step.result(), SmallVec::<[_; 8]>::new());
        let mut note = |users: &mut Users, writes: bool, is_register: bool| {
            edges.extend(
                users.0.map(|writer| (writer, if is_register { latency(nodes[writer].unit) } else { 1 })),
            );
            if writes {
                edges.extend(
                    std::mem::replace(users, Users(Some(at), SmallVec::new()))
                        .1
                        .into_iter()
                        .map(|reader| (reader, 1)),
                );
            } else {
                users.1.push(at);
            }
        };
        sources.iter().for_each(|&reg| note(registers.entry(reg).or_default(), false, true));
        result.into_iter().for_each(|reg| note(registers.entry(reg).or_default(), true, true));
        if let &Step::Instr(_, area) = step
            && area != Area::Nowhere
        {
            note(areas.entry(area).or_default(), result.is_none(), false);
        }
        if result.is_none() {
            edges.extend(last_effect.replace(at).map(|effect| (effect, 1)));
        }
        edges.retain(|&mut (from, _)| from != at);
        edges.iter().for_each(|&(from, cycles)| nodes[from].successors.push((at, cycles)));
        let (unit, predecessors) =
            (step.instr().map_or(Unit::Branch, |instr| instr.op.unit()), edges.len() as u32);
        nodes.push(Node { unit, sources, result, successors: SmallVec::new(), predecessors, height: 0 });
    }
    for at in (0..nodes.len()).rev() {
        let own = nodes[at].result.map_or(1, |_| latency(nodes[at].unit));
        nodes[at].height = nodes[at]
            .successors
            .iter()
            .map(|&(next, cycles)| cycles + nodes[next].height)
            .fold(own, u32::max);
    }
    nodes
}

struct Block<'a> {
    nodes: Vec<Node>,
    places: Range<usize>,
    lives: &'a [Option<Life>],
    free: usize,
    target: &'a Target<'a>,
}

/// What makes the sequencer wait, beside operands.
#[derive(Default)]
struct Clock {
    now: u32,
    chain_is_free: u32,
    /// The cycles in which a late result is written, each with its file.
    arrivals: HashSet<(u32, bool)>,
}

impl Clock {
    fn arrival(node: &Node, start: u32, target: &Target) -> Option<(u32, bool)> {
        Some((start + target.latencies.stages(node.unit)?, node.result?.is_vector()))
    }

    fn start(&self, node: &Node, earliest: u32, target: &Target) -> u32 {
        let mut start =
            earliest.max(self.now).max(if node.unit.uses_chain() { self.chain_is_free } else { 0 });
        while Self::arrival(node, start, target).is_some_and(|arrival| self.arrivals.contains(&arrival)) {
            start += 1;
        }
        start
    }

    fn issue(&mut self, node: &Node, start: u32, target: &Target) {
        self.now = start + 1;
        self.arrivals.extend(Self::arrival(node, start, target));
        if node.unit.uses_chain() {
            self.chain_is_free = start + target.latencies.of(node.unit, target.config.elements);
        }
    }
}

impl Block<'_> {
    /// Gives about the cycles that it takes, spills included, and the order. `live` counts each file's registers at the start.
    fn order(&self, mut live: [isize; 2], by_urgency: bool) -> (u32, Vec<usize>) {
        let (Self { nodes, target, places, .. }, life) =
            (self, |reg: Reg| self.lives[reg.index()].expect("it is used"));
        let limit = live.map(|before| self.free.max(before as usize + MOST_RESERVED) as isize);
        let mut readers = HashMap::<Reg, u32>::default();
        let dying = nodes.iter().flat_map(|node| &node.sources).filter(|&&reg| life(reg).last < places.end);
        dying.for_each(|&reg| *readers.entry(reg).or_default() += 1);
        let growth = |at: usize, readers: &HashMap<Reg, u32>| {
            let (node, mut growth) = (&nodes[at], [0; 2]);
            let born = node.result.filter(|&reg| life(reg).first == places.start + at);
            born.into_iter().for_each(|reg| growth[reg.index() % 2] += 1);
            node.sources
                .iter()
                .filter(|reg| readers.get(reg) == Some(&1))
                .for_each(|reg| growth[reg.index() % 2] -= 1);
            growth
        };
        let (mut waiting, mut earliest) =
            (Vec::from_iter(nodes.iter().map(|node| node.predecessors)), vec![0; nodes.len()]);
        let mut ready = Vec::from_iter((0..nodes.len()).filter(|&at| waiting[at] == 0));
        let (mut clock, mut order, mut excess) = (Clock::default(), Vec::new(), 0);
        while let Some(&oldest) = ready.first() {
            let rank =
                |at: usize, start: u32| (start, Reverse(if by_urgency { nodes[at].height } else { 0 }), at);
            let mut best = rank(oldest, clock.start(&nodes[oldest], earliest[oldest], target));
            for &at in ready.iter().take(CANDIDATES).skip(1) {
                if rank(at, earliest[at].max(clock.now)) < best {
                    let (growth, reserved) = (
                        growth(at, &readers),
                        ((at - oldest) / PLACES_FOR_A_REGISTER).min(MOST_RESERVED).min(self.free / 3),
                    );
                    if (0..2)
                        .all(|file| growth[file] <= 0 || live[file] + 2 + (reserved as isize) < limit[file])
                    {
                        best = best.min(rank(at, clock.start(&nodes[at], earliest[at], target)));
                    }
                }
            }
            let ((start, _, at), growth) = (best, growth(best.2, &readers));
            live = [0, 1].map(|file| live[file] + growth[file]);
            excess += u32::from((0..2).any(|file| growth[file] > 0 && live[file] > limit[file]));
            nodes[at].sources.iter().for_each(|&reg| _ = readers.entry(reg).and_modify(|count| *count -= 1));
            clock.issue(&nodes[at], start, target);
            ready.remove(ready.partition_point(|&other| other < at));
            for &(next, cycles) in &nodes[at].successors {
                (earliest[next], waiting[next]) = (earliest[next].max(start + cycles), waiting[next] - 1);
                if waiting[next] == 0 {
                    ready.insert(ready.partition_point(|&other| other < next), next);
                }
            }
            order.push(at);
        }
        (clock.now + excess * 2 * target.latencies.of(Unit::Get, 0), order)
    }
}
