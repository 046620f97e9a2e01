//! The kernel in which a group runs one iteration at a time, and shares out the parallel loops inside it.
//!
//! All threads follow the iteration's control flow. Code between the loops runs in all of them, or,
//! if it touches an array that the nest writes, in the leader alone, which hands its results round.

use super::{
    Arithmetic, Emitter,
    output::Output,
    sweep::{Crew, inner_loop},
};
use crate::nest::body::{Body, Team};
use trefoil_envelope::segments::{Segment, holds_parallel, segments};
use trefoil_ir::{Region, Rewrite, Rewriter, Value, Values};

pub fn run<'a>(e: &mut Emitter<'a>, body: &'a Body, output: &Output) {
    let team = body.team.as_ref().expect("the schedule has seen to that");
    let groups = e.div_up(e.layout.workers, u64::from(e.threads));
    e.stepping([e.group, e.layout.positions, groups], |e, number| {
        let point = e.nth_point(number);
        e.position = point.position;
        e.reporting(|e| {
            let arguments = e.arguments(&point);
            let terms = InTeam { e, team }.splice_function(&team.function, &arguments);
            let is_leader = e.is_leader();
            e.when(is_leader, |e| output.take(e, &terms, point.position));
        });
    });
}

struct InTeam<'a, 'e> {
    e: &'e mut Emitter<'a>,
    team: &'a Team,
}

impl<'a> Rewrite<'a> for InTeam<'a, '_> {
    fn rewriter(&mut self) -> &mut Rewriter<'a> {
        &mut self.e.rewriter
    }

    fn splice(&mut self, region: Region, arguments: &[Value]) -> Values {
        let old = self.e.rewriter.old;
        self.e.rewriter.bind_all(&old[region].params, arguments);
        for segment in segments(old, region, |inst| holds_parallel(old, inst)) {
            match *segment.insts {
                [inst] if old[inst].op.is_parallel() => {
                    inner_loop(self.e, inst, Crew::Team);
                    if self.team.touches_written(segment.insts) {
                        self.e.barrier();
                    }
                }
                [inst] if holds_parallel(old, inst) => self.copy(inst),
                _ if self.team.touches_written(segment.insts) => self.in_leader(&segment),
                _ => segment.insts.iter().for_each(|&inst| self.e.inst(inst)),
            }
        }
        self.e.rewriter.values(&old[region].yields)
    }
}

impl InTeam<'_, '_> {
    fn in_leader(&mut self, segment: &Segment) {
        let (e, old) = (&mut *self.e, &self.team.function);
        let zeros: Vec<Value> = segment.outputs.iter().map(|&output| e.int(old.scalar(output), 0)).collect();
        let (outputs, is_leader) = (e.declare_all("output", &zeros), e.is_leader());
        let has_failed = e.attempt(|e| {
            e.when(is_leader, |e| {
                segment.insts.iter().for_each(|&inst| e.inst(inst));
                let values = e.rewriter.values(&segment.outputs);
                e.set_all(&outputs, &values);
            });
        });
        let mut values = e.get_all(&outputs);
        values.extend(has_failed);
        if values.is_empty() {
            return e.barrier();
        }
        let values = e.broadcast(&values);
        e.rewriter.bind_all(&segment.outputs, &values[..outputs.len()]);
        if let Some(&has_failed) = values.get(outputs.len()) {
            e.when(has_failed, Emitter::give_up);
        }
    }
}
