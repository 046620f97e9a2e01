//! Replaces short loops with constant bounds by copies of their bodies.
//!
//! That turns a filter's weights into constants, and lets a small local array become values.

use crate::reduce;
use std::collections::HashMap;
use trefoil_ir::{Function, Inst, Op, Reducer, Region, Rewrite, Rewriter, Value};

/// The most trips, and the most instructions in all copies, for any loop.
const SHORT: (i128, usize) = (8, 1000);
/// The same for a loop that uses a small local array.
const OVER_LOCAL_ARRAY: (i128, usize) = (64, 2500);
/// Unrolling stops once it has added this many instructions to a function.
const MAX_GROWTH: usize = 10_000;

/// Unrolls `For` loops that never stop early. Simplify afterwards.
pub fn unroll(f: &Function) -> Function {
    Unroller::new(f, Policy::Sequential).run()
}

/// Also unrolls short parallel loops inside others, which would leave most lanes idle.
pub fn unroll_with_inner_parallel(f: &Function) -> Function {
    Unroller::new(f, Policy::InnerParallel).run()
}

/// The same for a circuit, in which each copy takes area. So a small local array is no reason for more.
pub fn unroll_sparingly(f: &Function) -> Function {
    Unroller::new(f, Policy::Sparing).run()
}

/// Unrolls just these `For` loops, which never stop early and have these bounds.
pub fn unroll_these(f: &Function, chosen: HashMap<Inst, std::ops::Range<i128>>) -> Function {
    Unroller { rewriter: Rewriter::new(f), chosen, policy: Policy::Sequential, growth: 0 }.run()
}

#[derive(Clone, Copy, PartialEq)]
enum Policy {
    Sequential,
    InnerParallel,
    Sparing,
}

struct Unroller<'a> {
    rewriter: Rewriter<'a>,
    /// The loops to unroll, with their bounds.
    chosen: HashMap<Inst, std::ops::Range<i128>>,
    policy: Policy,
    growth: usize,
}

impl<'a> Unroller<'a> {
    fn new(f: &'a Function, policy: Policy) -> Self {
        let mut unroller = Self { rewriter: Rewriter::new(f), chosen: HashMap::new(), policy, growth: 0 };
        unroller.choose(f.body, false);
        unroller
    }

    /// Chooses from the inside out, and returns the region's size once unrolled.
    fn choose(&mut self, region: Region, in_parallel: bool) -> usize {
        let f = self.rewriter.old;
        let mut size = 0;
        for &inst in &f[region].insts {
            let is_parallel = matches!(f[inst].op, Op::Parallel(_));
            let body: usize =
                f[inst].regions.iter().map(|&inner| self.choose(inner, in_parallel || is_parallel)).sum();
            let is_candidate = f.runs_every_trip(&f[inst])
                || (is_parallel && in_parallel && self.policy != Policy::Sequential);
            let trips = is_candidate.then(|| self.try_choose(inst, body)).flatten();
            size += 1 + body * trips.unwrap_or(1);
        }
        size
    }

    fn try_choose(&mut self, inst: Inst, body_size: usize) -> Option<usize> {
        let f = self.rewriter.old;
        let bounds = f.int_constant(f[inst].operands[0])?..f.int_constant(f[inst].operands[1])?;
        let body = f[inst].regions[0];
        let (max_trips, max_size) = if self.policy != Policy::Sparing && uses_small_local_array(f, body) {
            OVER_LOCAL_ARRAY
        } else {
            SHORT
        };
        // Copies of a loop gain nothing, and those of a parallel one would each be launched.
        let keeps_loop =
            f.walk(body).any(|inner| f[inner].op.is_loop() && !self.may_unroll_later(inner, body));
        let trips = Some(bounds.end - bounds.start).filter(|trips| (1..=max_trips).contains(trips))? as usize;
        let fits = trips * body_size <= max_size && self.growth + trips * body_size <= MAX_GROWTH;
        (fits && (!keeps_loop || max_trips == OVER_LOCAL_ARRAY.0)).then(|| {
            self.growth += (trips - 1) * body_size;
            self.chosen.insert(inst, bounds);
            trips
        })
    }

    /// Whether an inner loop is chosen, or may get constant bounds when `body` is unrolled.
    fn may_unroll_later(&self, inner: Inst, body: Region) -> bool {
        let f = self.rewriter.old;
        let is_index = |value: Value| value == f[body].params[0];
        let is_near_index = |value: Value| {
            let is_known = |&value: &Value| is_index(value) || f.constant(value).is_some();
            is_known(&value)
                || f.expression(value)
                    .is_some_and(|(op, operands)| op.is_pure() && operands.iter().all(is_known))
        };
        let is_triangle = |bounds: &[Value]| {
            bounds.iter().all(|&bound| is_near_index(bound))
                && bounds.iter().any(|&bound| f.constant(bound).is_none())
        };
        self.chosen.contains_key(&inner) || (f[inner].op == Op::For && is_triangle(&f[inner].operands[..2]))
    }
}

fn uses_small_local_array(f: &Function, body: Region) -> bool {
    f.walk(body).filter(|&inst| f[inst].op.is_access()).any(|inst| match f.expression(f[inst].operands[0]) {
        Some((Op::Alloc(_), &[length])) => {
            f.int_constant(length).is_some_and(|length| length <= OVER_LOCAL_ARRAY.0)
                && f.is_defined_in(f[inst].operands[1], body)
        }
        _ => false,
    })
}

impl<'a> Rewrite<'a> for Unroller<'a> {
    fn rewriter(&mut self) -> &mut Rewriter<'a> {
        &mut self.rewriter
    }

    fn inst(&mut self, inst: Inst) {
        let Some(bounds) = self.chosen.get(&inst).cloned() else { return self.copy(inst) };
        let old = self.rewriter.old;
        let (data, body) = (&old[inst], old[inst].regions[0]);
        let indices: Vec<Value> =
            bounds.map(|index| self.rewriter.new.int(old.scalar(data.operands[0]), index)).collect();
        let mut running = self.rewriter.values(&data.operands[2..]).to_vec();
        if let Op::Parallel(reducers) = &data.op {
            let terms: Vec<_> = indices.iter().map(|&index| self.splice(body, &[index])).collect();
            self.rewriter.imitate(inst);
            let new = &mut self.rewriter.new;
            for (reducer, at) in Reducer::positions(reducers) {
                let mut later: Vec<Vec<Value>> =
                    terms.iter().map(|terms| terms[at.clone()].to_vec()).collect();
                // So few terms make a single row of the fixed order.
                if let Reducer::Fold(op) = reducer {
                    later = vec![vec![reduce::tree(new, op, later.concat())]];
                }
                for later in later {
                    let combined = reduce::combine(new, reducer, &running[at.clone()], &later);
                    running[at.clone()].copy_from_slice(&combined);
                }
            }
        } else {
            for index in indices {
                running = self.splice(body, &[&[index], &running[..]].concat())[1..].to_vec();
            }
        }
        self.rewriter.bind_all(&data.results, &running);
    }
}
