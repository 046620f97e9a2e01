//! Runs a nest of few iterations one at a time, so that each of its inner loops has the whole device.

use super::{
    domain::Domain,
    made::Made,
    reduction::{Part, Reduction},
};
use crate::{call::Call, datum::Datum, envelope::Plan, routine::Routine};
use trefoil_ir::{Binary, Constant, Function, Inst, Reducer, Result, eval::FixedOrder};
use trefoil_passes::ahead_of;

/// The trips assumed of a loop whose bounds the host cannot work out.
const UNKNOWN_TRIPS: u64 = 32;

pub struct HostLoop {
    /// Gives the most trips of an inner parallel loop.
    inner_trips: Routine,
    iteration: Function,
    plan: Made<Plan>,
}

impl HostLoop {
    /// There is none for an iteration without parallel loops.
    pub fn new(nest: &Function, axes: &[Inst], iteration: Function) -> Option<Self> {
        let inside = nest.walk(nest[axes[axes.len() - 1]].regions[0]);
        let mut ahead = ahead_of(nest, axes[0]);
        let mut most = None;
        for inner in inside.map(|inst| &nest[inst]).filter(|inst| inst.op.is_parallel()) {
            let is_known = |at: usize| !nest.is_defined_in(inner.operands[at], nest[axes[0]].regions[0]);
            let trips = if is_known(1) {
                // A triangle, as in `for j in i..n`, counts in full.
                let start = if is_known(0) {
                    ahead.value(inner.operands[0])
                } else {
                    ahead.new.int(nest.scalar(inner.operands[0]), 0)
                };
                let end = ahead.value(inner.operands[1]);
                ahead.new.trip_count([start, end])
            } else {
                ahead.new.literal(UNKNOWN_TRIPS)
            };
            most = Some(most.map_or(trips, |most| ahead.new.binary(Binary::Max, most, trips)));
        }
        Some(Self {
            inner_trips: Routine::new(&ahead.new.finish(&[most?])),
            iteration,
            plan: Made::default(),
        })
    }

    pub fn inner_trips(&self, arguments: &[Datum]) -> u64 {
        self.inner_trips.evaluate(arguments)[0].scalar().bits()
    }

    pub fn run(
        &self,
        call: &mut Call,
        arguments: &[Datum],
        domain: &Domain,
        reduction: &Reduction,
        initial: &[Constant],
    ) -> Result<Vec<Constant>> {
        let plan = self.plan.get(|| Plan::new(&self.iteration))?;
        let order = |part: &Part| match part.reducer {
            Reducer::Fold(op) => Some(FixedOrder::new(reduction.fold(part, op))),
            Reducer::Best { .. } => None,
        };
        let mut orders: Vec<Option<FixedOrder>> = reduction.parts.iter().map(order).collect();
        let mut results: Vec<u64> = initial.iter().map(|value| value.bits()).collect();
        for point in domain.pieces(1) {
            let indices = self.iteration.params()[arguments.len()..].iter().zip(&point.0);
            let indices =
                indices.map(|(&index, span)| Constant::int(self.iteration.scalar(index), span.start).into());
            let terms = plan.run(call, &arguments.iter().cloned().chain(indices).collect::<Vec<_>>())?;
            let terms: Vec<u64> = terms.iter().map(|term| term.bits()).collect();
            for (part, order) in reduction.parts.iter().zip(&mut orders) {
                let at = part.terms.clone();
                match order {
                    Some(order) => order.add(terms[at.start]),
                    None => reduction.combine_words(part, &mut results[at.clone()], &terms[at]),
                }
            }
        }
        for (part, order) in reduction.parts.iter().zip(&mut orders) {
            let result = &mut results[part.terms.start];
            *result = order.as_mut().map_or(*result, |order| order.total(*result));
        }
        Ok(reduction.terms.iter().zip(results).map(|(&ty, bits)| Constant::from_bits(ty, bits)).collect())
    }
}
