//! Goes through a nest once, with each loop's index standing for all its values.

use super::{
    Reach, Reaches, Sketch, Touch, Usage,
    arithmetic::Numbers,
    cover::{self, Pattern},
    forms::{Form, Unknown},
};
use crate::analysis::{ByteRanges, Range};
use trefoil_ir::{Definition, Function, Inst, InstData, Op, Region, Value};

/// Deeper regions are not looked into, so the walk needs little stack.
const MAX_DEPTH: u32 = 24;

/// No array has more elements. An index that is known to be nearer to zero has not wrapped.
const MAX_LENGTH: i128 = 1 << 62;

pub struct Walk<'a> {
    f: &'a Function,
    reaches: &'a Reaches,
    arguments: &'a [Sketch],
    indices: Option<std::ops::Range<i128>>,
    numbers: Numbers<'a>,
    reach: Reach,
    /// What has surely been written, if all regions around run.
    patterns: Vec<Pattern>,
    /// Of the loops whose trips are known, in order.
    counters: Vec<(Unknown, i128)>,
    /// Whether stores were not sure because the trips of their loop differ.
    is_ragged: bool,
    depth: u32,
}

impl<'a> Walk<'a> {
    /// Also says whether some inner loop that stores has trips that differ.
    pub fn run(
        reaches: &'a Reaches,
        arguments: &'a [Sketch],
        indices: Option<std::ops::Range<i128>>,
    ) -> (Reach, bool) {
        let f = &*reaches.nest;
        let mut walk = Self {
            f,
            reaches,
            arguments,
            indices,
            numbers: Numbers::new(f),
            reach: Reach { usages: vec![Usage::default(); arguments.len()], ..Reach::default() },
            patterns: Vec::new(),
            counters: Vec::new(),
            is_ragged: false,
            depth: 0,
        };
        for (&param, argument) in f.params().iter().zip(arguments) {
            if let (Sketch::Scalar(value), true) = (argument, walk.numbers.is_number(param)) {
                walk.numbers.bind(param, Some(value.as_int().into()));
            }
        }
        walk.region(f.body);

        let Self { mut reach, patterns, is_ragged, .. } = walk;
        for (param, usage) in
            reach.usages.iter_mut().enumerate().filter(|(_, usage)| !usage.written.is_empty())
        {
            let runs = patterns.iter().filter(|run| run.param == param && run.strides.is_empty());
            let byte = |offset: i128| offset.clamp(0, u64::MAX.into()) as u64;
            let surely: ByteRanges = runs.map(|run| byte(run.start)..byte(run.start + run.length)).collect();
            usage.needed |= &(&usage.written - &surely);
        }
        (reach, is_ragged)
    }

    fn region(&mut self, region: Region) {
        let f = self.f;
        if self.depth == MAX_DEPTH {
            self.reach.may_fault |= f.contains(region, |op| matches!(op, Op::Check(..)));
            f.walk(region).for_each(|inst| self.lend(&f[inst]));
            let accesses = f.walk(region).filter(|&inst| f[inst].op.is_access());
            return accesses.for_each(|access| self.touch(access, Range { low: 0, high: MAX_LENGTH }));
        }
        self.depth += 1;
        f[region].insts.iter().for_each(|&inst| self.inst(inst));
        self.depth -= 1;
    }

    fn inst(&mut self, inst: Inst) {
        let data = &self.f[inst];
        match data.op {
            Op::Check(..) => {
                self.reach.may_fault |= self.numbers.supposing(data.operands[0], false, |_| ()).is_some();
                self.numbers.assume(data.operands[0], true);
            }
            Op::If => self.branch(data),
            Op::For | Op::Parallel(_) => self.counted(data),
            Op::Loop | Op::Spawn(_) => drop(self.within(|walk| walk.region(data.regions[0]))),
            Op::Scope => self.region(data.regions[0]),
            Op::Host(_) => self.lend(data),
            Op::Len => {
                let length = self.length(data.operands[0]);
                self.numbers.bind(data.results[0], length);
            }
            _ if data.op.is_access() => self.access(inst),
            _ if data.op.is_pure() && self.numbers.is_number(data.results[0]) => {
                let form = self.numbers.derive(data);
                self.numbers.bind(data.results[0], form);
            }
            _ => {}
        }
    }

    /// Runs `walk`, forgets what that assumes, and gives what it surely writes.
    fn within(&mut self, walk: impl FnOnce(&mut Self)) -> Vec<Pattern> {
        let (mark, outside) = (self.numbers.knowledge.mark(), self.patterns.len());
        walk(self);
        self.numbers.knowledge.forget_since(mark);
        self.patterns.split_off(outside)
    }

    fn length(&mut self, array: Value) -> Option<Form> {
        match (self.param(array).map(|at| self.arguments[at]), self.f.expression(array)) {
            (Some(Sketch::Array(bytes)), _) => Some(i128::from(bytes / self.f.scalar(array).bytes()).into()),
            (_, Some((Op::Alloc(_), &[length]))) => Some(self.numbers.congruent(length)),
            _ => None,
        }
    }

    fn param(&self, value: Value) -> Option<usize> {
        let Definition::Param(region, at) = self.f[value].definition else { return None };
        (region == self.f.body).then_some(at)
    }

    fn branch(&mut self, inst: &InstData) {
        let [(mut then, first), (mut otherwise, second)] = [0, 1].map(|arm| {
            let mut cases = None;
            let patterns = self.within(|walk| {
                if walk.numbers.assume(inst.operands[0], arm == 0) {
                    walk.region(inst.regions[arm]);
                    let yields = walk.f[inst.regions[arm]].yields.iter();
                    cases = Some(yields.map(|&value| walk.numbers.case(value)).collect::<Vec<_>>());
                }
            });
            (cases, patterns)
        });
        let surely = match (&then, &otherwise) {
            (Some(_), Some(_)) => {
                let [first, second] = [first, second].map(|arm| self.joined(arm, self.counters.len()));
                first.into_iter().filter(|pattern| second.binary_search(pattern).is_ok()).collect()
            }
            (Some(_), None) => first,
            (None, _) => second,
        };
        self.patterns.extend(surely);
        for (at, &result) in inst.results.iter().enumerate() {
            let form =
                self.numbers.either([&mut then, &mut otherwise].map(|cases| cases.as_mut()?[at].take()));
            self.numbers.bind(result, form);
        }
    }

    fn counted(&mut self, inst: &InstData) {
        let (f, body, outer_counters) = (self.f, inst.regions[0], self.counters.len());
        let [start, end] = match &self.indices {
            Some(indices) if inst.parent == f.body => [indices.start, indices.end].map(Form::from),
            _ => [0, 1].map(|at| self.numbers.exact(inst.operands[at])),
        };
        let trips = end.minus(&start).and_then(|trips| trips.as_constant());
        let patterns = self.within(|walk| {
            let index = match trips {
                Some(..=0) => return,
                Some(1) => Some(start),
                Some(trips) => start.plus(1, &walk.counter(trips)),
                None => match walk.index_between(&start, &end) {
                    None => return,
                    index => index,
                },
            };
            walk.numbers.bind(f[body].params[0], index);
            walk.region(body);
        });
        self.is_ragged |= trips.is_none() && f.contains(body, |op| *op == Op::Store);
        if trips.is_some() && (inst.op.is_parallel() || f.runs_every_trip(inst)) {
            let joined = self.joined(patterns, outer_counters);
            self.patterns.extend(joined);
        }
    }

    fn counter(&mut self, trips: i128) -> Form {
        let counter = self.numbers.knowledge.any(Range { low: 0, high: trips - 1 });
        self.counters.push((counter.terms[0].0, trips));
        counter
    }

    /// There is none if the loop is surely empty.
    fn index_between(&mut self, start: &Form, end: &Form) -> Option<Form> {
        let knowledge = &mut self.numbers.knowledge;
        let (low, high) = (knowledge.range(start).low, knowledge.range(end).high - 1);
        let index = (low <= high).then(|| knowledge.any(Range { low, high }))?;
        let margins = [index.minus(start), end.minus(&index).map(|rest| rest.shifted(-1))];
        margins.into_iter().flatten().all(|margin| knowledge.assume_natural(margin)).then_some(index)
    }

    /// The counters from this position on have finished.
    fn joined(&self, mut patterns: Vec<Pattern>, first_finished: usize) -> Vec<Pattern> {
        let finished = &self.counters[first_finished..];
        cover::join(&mut patterns, |counter| {
            finished.binary_search_by_key(&counter, |&(counter, _)| counter).ok().map(|at| finished[at].1)
        });
        patterns
    }

    fn access(&mut self, access: Inst) {
        let data = &self.f[access];
        let (index, exact) = (self.numbers.congruent(data.operands[1]), self.numbers.range(data.operands[1]));
        // An access lies within its array, so an index that would wrap does not get here.
        let Range { low, high } = self.numbers.knowledge.range(&index);
        if low < -MAX_LENGTH || high > MAX_LENGTH {
            return self.touch(access, exact);
        }
        self.touch(access, Range { low: low.max(exact.low), high: high.min(exact.high) });

        let length = self.f.accessed_type(data).bytes().into();
        if let (Op::Store, Some(param), Some(offset)) =
            (&data.op, self.param(data.operands[0]), index.times(length))
        {
            self.patterns.push(Pattern { param, strides: offset.terms, start: offset.constant, length });
        }
    }

    /// A host function counts as using all of each array that it gets a part of.
    fn lend(&mut self, inst: &InstData) {
        let Op::Host(_) = inst.op else { return };
        self.reach.may_fault = true;
        for array in inst.operands.iter().filter(|&&operand| self.f.ty(operand).is_array()) {
            for &param in &self.reaches.targets[array] {
                let Sketch::Array(whole) = self.arguments[param] else {
                    panic!("a scalar stands for an array")
                };
                self.reach.usages[param].needed.insert(0..whole);
                if self.f.mutable[param] && inst.written().any(|written| written == *array) {
                    self.reach.usages[param].written.insert(0..whole);
                }
            }
        }
    }

    fn touch(&mut self, access: Inst, indices: Range) {
        let data = &self.f[access];
        let size = i128::from(self.f.accessed_type(data).bytes());
        for &param in &self.reaches.targets[&data.operands[0]] {
            let Sketch::Array(whole) = self.arguments[param] else { panic!("a scalar stands for an array") };
            let [start, end] =
                [indices.low, indices.high + 1].map(|index| (index * size).clamp(0, whole.into()) as u64);
            let (usage, writes) = (&mut self.reach.usages[param], !matches!(data.op, Op::Load(_)));
            if start >= end || writes && !self.f.mutable[param] {
                continue;
            }
            if writes {
                usage.written.insert(start..end);
            }
            if data.op != Op::Store {
                usage.needed.insert(start..end);
            }
            self.reach.touches.push(Touch { access, param, bytes: start..end });
        }
    }
}
