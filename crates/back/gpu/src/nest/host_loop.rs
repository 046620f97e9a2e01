//! Runs a nest of few iterations one at a time, so that each of its inner loops has the whole device.

use super::{
    domain::Domain,
    made::Made,
    reduction::{Part, Reduction},
    trips::inner_trips,
};
use crate::{
    datum::{Data, Datum, Routine},
    envelope::Plan,
};
use trefoil_ir::{Constant, Function, Inst, Reducer, Result, eval::FixedOrder};

pub struct HostLoop {
    /// Gives the most trips of an inner parallel loop.
    inner_trips: Routine,
    iteration: Function,
    plan: Made<Plan>,
}

impl HostLoop {
    /// There is none for an iteration without parallel loops.
    pub fn new(nest: &Function, axes: &[Inst], iteration: Function) -> Option<Self> {
        Some(Self { inner_trips: Routine::new(&inner_trips(nest, axes)?), iteration, plan: Made::default() })
    }

    pub fn inner_trips(&self, arguments: &[Datum]) -> u64 {
        self.inner_trips.evaluate(arguments)[0].scalar().bits()
    }

    /// `iterate` runs the plan of an iteration.
    pub fn run<'p>(
        &'p self,
        arguments: &[Datum],
        domain: &Domain,
        reduction: &Reduction,
        initial: &[Constant],
        mut iterate: impl FnMut(&'p Plan, Data) -> Result<Vec<Constant>>,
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
            let terms = iterate(plan, arguments.iter().cloned().chain(indices).collect())?;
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
