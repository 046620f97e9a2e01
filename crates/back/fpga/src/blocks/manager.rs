//! The task manager of one creator: a queue for each kind of task, from which the first idle accelerator takes the next.
//!
//! For each *level* of scopes it counts the tasks that have not ended, and keeps the fault that comes first.

use super::{Ports, Stream};
use trefoil_netlist::{Builder, Part, Wire, bits_for};

/// Of the numbers by which tasks are ordered.
const SEQUENCE_BITS: u32 = 40;

pub struct Shape {
    pub levels: usize,
    /// Of each queue.
    pub depth: u32,
    /// For each kind, its accelerators and the bits of its parameters.
    pub kinds: Vec<(u32, u32)>,
    /// The bits of an *outcome*: whether a task has failed, whether that was late, and its fault. None can if this is 0.
    pub outcome_bits: u32,
}

pub struct Manager<'m>(Part<'m>);

impl<'m> Manager<'m> {
    pub fn new(m: &'m Builder<'m>, shape: &Shape) -> Self {
        Self(m.instance("manager", m.library.module("manager", |m| build(m, shape))))
    }

    /// Takes a kind's tasks, as `(level, parameters)`.
    pub fn feed(&self, kind: usize, tasks: Stream<'m>) {
        self.0.feed(&format!("new{kind}"), &["level", "word"], tasks);
    }

    /// When an accelerator is to start, and its parameters in that cycle.
    pub fn launch(&self, kind: usize, copy: u32) -> (Wire<'m>, Wire<'m>) {
        (self.0.get(&format!("launch{kind}_copies")).bit(copy), self.0.get(&format!("launch{kind}_word")))
    }

    /// Takes the outcomes of an accelerator's tasks.
    pub fn collect(&self, kind: usize, copy: u32, outcomes: Stream<'m>) {
        self.0.feed(&format!("end{kind}_{copy}"), &["outcome"], outcomes);
    }

    /// Whether a level's tasks have all ended, and the outcome that counts. `forgets` clears that.
    pub fn level(&self, level: usize, forgets: Wire<'m>) -> (Wire<'m>, Wire<'m>) {
        self.0.set(&format!("level{level}_forgets"), forgets);
        (self.0.get(&format!("level{level}_is_done")), self.0.get(&format!("level{level}_outcome")))
    }
}

fn build(m: &Builder, shape: &Shape) {
    m.comment(&format!("Deals tasks out to accelerators, from queues of {}.", shape.depth));
    let (level_bits, may_fail) = (bits_for(shape.levels as u32 - 1), shape.outcome_bits > 0);
    let is_new = m.link("is_new", 1);
    let sequence = m.counter("next_sequence", if may_fail { SEQUENCE_BITS } else { 0 }, is_new);
    let (mut news, mut ends) = (Vec::new(), Vec::new());
    for (kind, &(copies, bits)) in shape.kinds.iter().enumerate().filter(|(_, (copies, _))| *copies > 0) {
        let new = Stream::input(m, &format!("new{kind}"), &[("level", level_bits), ("word", bits)]);
        let [level, word] = new.parts();
        news.push((new.moves(), level));
        let tasks = new.with(vec![sequence.then(level), word]).queued(&format!("tasks{kind}"), shape.depth);
        ends.extend(m.within(&format!("kind{kind}"), || dispatch(kind, copies, tasks, shape.outcome_bits)));
    }
    m.assign(is_new, m.any(news.iter().map(|&(moves, _)| moves)));

    let ended = Stream::any(m, ends, 2).registered("ended");
    let (tag, outcome) =
        (ended.fields[0].resize(sequence.width() + level_bits), ended.fields[1].resize(shape.outcome_bits));
    let has_ended = ended.accept(m.truth(true));
    let most: u32 = shape.kinds.iter().map(|(copies, _)| copies + shape.depth.next_power_of_two() + 4).sum();
    for level in 0..shape.levels {
        let is_own = |field: Wire<'_>| field.resize(level_bits + 1).eq(level as u128).net;
        let begins = m.any(news.iter().map(|&(moves, field)| moves & m.wire(is_own(field))));
        let (ends, pending) =
            (has_ended & m.wire(is_own(tag.above(sequence.width()))), m.state("pending", bits_for(most), 0));
        m.update(pending, begins ^ ends, ends.select(pending - 1, pending + 1));
        m.output(&format!("level{level}_is_done"), pending.eq(0));
        let forgets = m.input(&format!("level{level}_forgets"), 1);
        if may_fail {
            m.output(
                &format!("level{level}_outcome"),
                first_fault(m, ends, [tag.resize(SEQUENCE_BITS), outcome], forgets),
            );
        }
    }
}

/// Takes tasks as `(tag, parameters)`, and gives each accelerator's ends as `(tag, outcome)`.
fn dispatch(kind: usize, copies: u32, tasks: Stream, outcome_bits: u32) -> Vec<Stream> {
    let (m, [tag, word]) = (tasks.m, tasks.parts());
    let busy = m.state("busy_copies", copies, 0);
    let launches = tasks.accept((!busy).ne(0)).select(!busy & (busy + 1), 0);
    m.output(&format!("launch{kind}_copies"), launches);
    m.output(&format!("launch{kind}_word"), word);
    let end = |copy: u32| {
        let end = Stream::input(m, &format!("end{kind}_{copy}"), &[("outcome", outcome_bits)]);
        let fields = vec![m.hold("running_tag", launches.bit(copy), tag), end.fields[0]];
        end.with(fields)
    };
    let ends: Vec<_> = (0..copies).map(end).collect();
    m.update(busy, m.truth(true), (busy | launches) & !m.concat(ends.iter().map(Stream::moves)));
    ends
}

/// Of the outcomes that are faults, one that is not late before one that is, and else that of the earlier task.
fn first_fault<'m>(
    m: &'m Builder<'m>,
    arrives: Wire<'m>,
    [sequence, outcome]: [Wire<'m>; 2],
    forgets: Wire<'m>,
) -> Wire<'m> {
    let (rank, has_fault) = (sequence.then(outcome.bit(1)), m.state("has_fault", 1, 0));
    let best = m.register("best_rank", rank.width());
    let wins = arrives & outcome.bit(0) & (!has_fault | rank.lt(best));
    m.update(best, wins, rank);
    m.update(has_fault, wins | forgets, wins);
    has_fault.then(m.hold("best_fault", wins, outcome.above(1)))
}
