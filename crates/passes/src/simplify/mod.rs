//! The basic optimisations, in one walk: constant propagation, common subexpressions,
//! loop-invariant motion, forwarding through memory and turning small branches into selects.
//!
//! Each pure instruction is folded, looked up among those in scope, and otherwise placed outside
//! all the loops in which its operands do not change. Dead code goes afterwards.

mod fold;

use crate::{
    analysis::{Ranges, Roots},
    dead::remove_dead_code,
};
use std::collections::HashMap;
use trefoil_ir::{
    Binary, Function, Inst, InstData, Op, Reducer, Region, Rewrite, Rewriter, Scalar, ThreadOp, Unary, Value,
    Values,
};

/// A branch becomes selects if its arms hold no more instructions than this, all cheap and pure.
const MAX_SPECULATED: usize = 12;

/// Simplifies a function, keeping its results, faults and prints.
pub fn simplify(f: &Function) -> Function {
    run(f, true)
}

/// As [`simplify`], but a load after a store stays, so that each update of an element is still whole.
pub fn simplify_keeping_updates(f: &Function) -> Function {
    run(f, false)
}

fn run(f: &Function, forwards_stores: bool) -> Function {
    let mut simplifier = Simplifier {
        rewriter: Rewriter::new(f),
        forwards_stores,
        roots: Roots::new(f),
        ranges: Ranges::default(),
        expressions: HashMap::new(),
        facts: HashMap::new(),
        loop_bounds: HashMap::new(),
        low_bits: HashMap::new(),
        loops: Vec::new(),
        elements: HashMap::new(),
        versions: HashMap::new(),
    };
    remove_dead_code(&simplifier.run())
}

struct Simplifier<'a> {
    rewriter: Rewriter<'a>,
    forwards_stores: bool,
    /// Of the old function. All else is about the new one.
    roots: Roots,
    ranges: Ranges,
    expressions: HashMap<(Op, Values, bool), Value>,
    /// The conditions that are known for the rest of a region.
    facts: HashMap<Value, (bool, Region)>,
    loop_bounds: HashMap<Value, [Value; 2]>,
    /// For a counter that steps by a multiple of a power of two: the mask of the bits below that, and its start.
    low_bits: HashMap<Value, [i128; 2]>,
    /// The depths of the open regions that are bodies of loops.
    loops: Vec<usize>,
    /// What `(array, index, type)` is known to hold.
    elements: HashMap<(Value, Value, Scalar), Element>,
    /// For each class of arrays, a count of the writes so far.
    versions: HashMap<Value, u32>,
}

struct Element {
    value: Value,
    region: Region,
    version: u32,
}

impl<'a> Rewrite<'a> for Simplifier<'a> {
    fn rewriter(&mut self) -> &mut Rewriter<'a> {
        &mut self.rewriter
    }

    fn inst(&mut self, inst: Inst) {
        let data = &self.rewriter.old[inst];
        let operands = self.operands(&data.operands);
        let results = match &data.op {
            op if op.is_pure() => Values::from_slice(&[self.pure(op.clone(), &operands)]),
            &Op::Load(ty) => Values::from_slice(&[self.load(data, ty, &operands)]),
            Op::If => self.branch(inst, operands[0]),
            op if op.is_loop() => self.repeat(inst, &operands),
            Op::Check(..) if self.int(operands[0]) == Some(1) => Values::new(),
            _ => return self.effect(inst, &operands),
        };
        self.rewriter.bind_all(&data.results, &results);
    }
}

impl Simplifier<'_> {
    fn operands(&mut self, old: &[Value]) -> Values {
        self.rewriter.values(old).into_iter().map(|value| self.with_facts(value)).collect()
    }

    fn with_facts(&mut self, value: Value) -> Value {
        match self.facts.get(&value) {
            Some(&(holds, region)) if self.is_open(region) => self.rewriter.new.literal(holds),
            _ => value,
        }
    }

    fn int(&self, value: Value) -> Option<i128> {
        self.rewriter.new.int_constant(value)
    }

    fn depth(&self, region: Region) -> Option<usize> {
        // Regions open in the order of their numbers.
        self.rewriter.new.open_regions().binary_search(&region).ok()
    }

    fn is_open(&self, region: Region) -> bool {
        self.depth(region).is_some()
    }

    fn current(&self) -> Region {
        *self.rewriter.new.open_regions().last().expect("the body is open")
    }

    /// The depth of the outermost loop in which these values do not change.
    fn invariant_in(&self, values: &[Value]) -> Option<usize> {
        let depth = values.iter().filter_map(|&value| self.depth(self.rewriter.new.region_of(value))).max();
        self.loops.iter().copied().find(|&body| body > depth.unwrap_or(0))
    }

    /// The simplest value for a pure operation.
    fn pure(&mut self, op: Op, operands: &[Value]) -> Value {
        if let Some(folded) = self.fold(&op, operands) {
            return self.with_facts(folded);
        }
        let is_float = operands.iter().any(|&operand| self.rewriter.new.scalar(operand).is_float());
        let key = (op, Values::from_slice(operands), self.rewriter.new.fast && is_float);
        if let Some(&known) = self.expressions.get(&key)
            && self.is_open(self.rewriter.new.region_of(known))
        {
            return self.with_facts(known);
        }
        let here = self.rewriter.new.open_regions().len();
        let depth = self.invariant_in(operands).unwrap_or(here) - 1;
        let new = &mut self.rewriter.new;
        let value = new.at_depth(depth, |new| new.op(key.0.clone(), operands));
        self.ranges.note(new, new.producer(value).expect("it was just made"));
        self.expressions.insert(key, value);
        value
    }

    fn learn(&mut self, condition: Value, holds: bool) {
        let mut pending = vec![(condition, holds)];
        while let Some((condition, holds)) = pending.pop() {
            if self.with_facts(condition) != condition || self.int(condition).is_some() {
                continue;
            }
            self.facts.insert(condition, (holds, self.current()));
            match self.rewriter.new.expression(condition) {
                Some((Op::Unary(Unary::Not), &[inner])) => pending.push((inner, !holds)),
                Some((&Op::Binary(op @ (Binary::And | Binary::Or)), both))
                    if holds == (op == Binary::And) =>
                {
                    pending.extend(both.iter().map(|&part| (part, holds)));
                }
                _ => {}
            }
        }
    }

    fn version(&mut self, old_array: Value) -> &mut u32 {
        self.versions.entry(self.roots.class(old_array)).or_default()
    }

    fn load(&mut self, old: &InstData, ty: Scalar, operands: &[Value]) -> Value {
        let version = *self.version(old.operands[0]);
        if let Some(element) = self.elements.get(&(operands[0], operands[1], ty))
            && element.version == version
            && self.is_open(element.region)
        {
            return element.value;
        }
        let value =
            self.table_element(ty, operands).unwrap_or_else(|| self.rewriter.new.op(Op::Load(ty), operands));
        self.elements
            .insert((operands[0], operands[1], ty), Element { value, region: self.current(), version });
        value
    }

    fn effect(&mut self, inst: Inst, operands: &[Value]) {
        let old = self.rewriter.old;
        let data = &old[inst];
        match data.op {
            Op::Check(..) => {
                self.rewriter.new.push(data.op.clone(), operands, &[]);
                self.learn(operands[0], true);
            }
            Op::Store if self.forwards_stores => {
                self.rewriter.new.push(Op::Store, operands, &[]);
                *self.version(data.operands[0]) += 1;
                let element = Element {
                    value: operands[2],
                    region: self.current(),
                    version: *self.version(data.operands[0]),
                };
                self.elements.insert((operands[0], operands[1], old.scalar(data.operands[2])), element);
            }
            // What a task computes stays its own work.
            Op::Spawn(_) => {
                let outer = std::mem::take(&mut self.loops);
                self.copy(inst);
                self.loops = outer;
            }
            Op::Thread(ThreadOp::Barrier) => {
                self.copy(inst);
                self.elements.clear();
            }
            _ => {
                self.copy(inst);
                data.operands
                    .iter()
                    .filter(|&&v| old.ty(v).is_array())
                    .for_each(|&array| *self.version(array) += 1);
            }
        }
    }

    fn branch(&mut self, inst: Inst, condition: Value) -> Values {
        let old = self.rewriter.old;
        let arms = [old[inst].regions[0], old[inst].regions[1]];
        if let Some(holds) = self.int(condition) {
            return self.splice(arms[usize::from(holds == 0)], &[]);
        }
        if can_speculate(old, arms) {
            let [then, otherwise] = arms.map(|arm| self.splice(arm, &[]));
            self.rewriter.imitate(inst);
            return then
                .iter()
                .zip(otherwise)
                .map(|(&a, b)| self.pure(Op::Select, &[condition, a, b]))
                .collect();
        }
        let regions = [true, false].map(|holds| {
            self.rewriter.new.begin(&[]);
            self.learn(condition, holds);
            let yields = self.splice(arms[usize::from(!holds)], &[]);
            self.rewriter.new.end(&yields)
        });
        self.rewriter.imitate(inst);
        let results = self.rewriter.new.push(Op::If, &[condition], &regions);
        // A choice between values from outside does not need the branch.
        let choose = |(at, result): (usize, Value)| {
            let [a, b] = regions.map(|arm| self.rewriter.new[arm].yields[at]);
            let is_outer = [a, b].iter().all(|&value| self.is_open(self.rewriter.new.region_of(value)));
            if is_outer { self.pure(Op::Select, &[condition, a, b]) } else { result }
        };
        results.into_iter().enumerate().map(choose).collect()
    }

    fn repeat(&mut self, inst: Inst, operands: &[Value]) -> Values {
        let old = self.rewriter.old;
        let (data, body) = (&old[inst], &old[old[inst].regions[0]]);
        let initial = &operands[operands.len() - data.results.len()..];
        let is_counted = data.op != Op::Loop;
        if is_counted && self.never_runs([operands[0], operands[1]]) {
            return initial.into();
        }
        for class in self.roots.written(old, data.regions[0]) {
            *self.version(class) += 1;
        }
        if old.contains(data.regions[0], |op| *op == ThreadOp::Barrier.into()) {
            self.elements.clear();
        }

        let params = self.rewriter.new.begin(&old.types(&body.params));
        self.loops.push(self.rewriter.new.open_regions().len() - 1);
        let mut arguments = params.clone();
        if is_counted {
            self.loop_bounds.insert(params[0], [operands[0], operands[1]]);
            self.ranges.note_index(&self.rewriter.new, params[0], [operands[0], operands[1]]);
        }
        // A carried value that never changes is its initial value.
        let first = usize::from(is_counted);
        let unchanged: Vec<usize> = (0..body.params.len() - first)
            .filter(|&at| {
                body.yields[1 + at] == body.params[first + at]
                    || body.yields[1 + at] == data.operands[2 * first + at]
            })
            .collect();
        unchanged.iter().for_each(|&at| arguments[first + at] = initial[at]);
        for (at, (&param, &start)) in body.params[first..].iter().zip(initial).enumerate() {
            if let Some((Op::Binary(Binary::Add), &[counter, step])) = old.expression(body.yields[1 + at])
                && counter == param
                && let (Some(start), Some(step)) = (self.int(start), old.int_constant(step))
            {
                self.low_bits.insert(params[first + at], [!step & (step - 1), start]);
            }
        }
        let yields = self.splice(data.regions[0], &arguments);
        let yields: Values = yields.into_iter().map(|value| self.with_facts(value)).collect();
        self.loops.pop();
        let region = self.rewriter.new.end(&yields);

        self.rewriter.imitate(inst);
        let mut results = self.rewriter.new.push(data.op.clone(), operands, &[region]);
        unchanged.iter().for_each(|&at| results[at] = initial[at]);
        // Equal folds of equal terms have one result.
        if let Op::Parallel(reducers) = &data.op {
            let mut folds = HashMap::new();
            for (reducer, at) in Reducer::positions(reducers).filter(|(reducer, _)| reducer.width() == 1) {
                let key = (reducer, initial[at.start], yields[at.start]);
                results[at.start] = *folds.entry(key).or_insert(results[at.start]);
            }
        }
        results
    }

    fn never_runs(&self, [start, end]: [Value; 2]) -> bool {
        let new = &self.rewriter.new;
        start == end || self.ranges.of(new, start).low >= self.ranges.of(new, end).high
    }
}

fn can_speculate(f: &Function, arms: [Region; 2]) -> bool {
    let is_cheap = |op: &Op| op.is_cheap() || *op == Op::If;
    let mut insts = arms.into_iter().flat_map(|arm| f.walk(arm));
    insts.by_ref().take(MAX_SPECULATED).all(|inst| is_cheap(&f[inst].op)) && insts.next().is_none()
}
