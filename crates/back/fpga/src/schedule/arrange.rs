//! Orders the tasks. A recurrence is opened as late as it can be, and nothing else is done until it has closed. So a
//! float sum waits for one adder, however long its terms take.

use super::{
    Place, Schedule, Scheduler, Station, Work,
    tasks::{Job, Tasks},
};
use crate::logic::{Logic, Pace, all_leaves};
use foldhash::HashSet;
use trefoil_netlist::Wire;

impl<'f, 'g> Tasks<'f, 'g> {
    fn work(&self, at: usize) -> Option<&Work<'f, 'g>> {
        if let Some(Job::Station(work)) = &self.tasks[at].job { Some(work) } else { None }
    }

    fn is_placed(&self, at: usize) -> bool {
        self.tasks[at].job.is_none()
    }

    fn is_gates(&self, at: usize) -> bool {
        matches!(self.tasks[at].job, Some(Job::Gates(_)))
    }

    fn waiting(&self, test: impl Fn(&Work) -> bool) -> Vec<usize> {
        (0..self.tasks.len()).filter(|&at| self.work(at).is_some_and(&test)).collect()
    }

    /// These tasks and all that they need, as far as they are not placed, in order.
    fn cone(&self, ends: &[usize]) -> Vec<usize> {
        let (mut is_in, mut pending) = (vec![false; self.tasks.len()], ends.to_vec());
        while let Some(at) = pending.pop() {
            if !self.is_placed(at) && !std::mem::replace(&mut is_in[at], true) {
                pending.extend(&self.tasks[at].needs);
            }
        }
        (0..is_in.len()).filter(|&at| is_in[at]).collect()
    }

    /// Those among some tasks that need nothing but gates among them: the gates, and the others.
    fn ready(&self, among: &[usize]) -> (Vec<usize>, Vec<usize>) {
        let (mut is_there, mut gates) =
            (Vec::from_iter((0..self.tasks.len()).map(|at| self.is_placed(at))), Vec::new());
        for &at in among.iter().filter(|&&at| self.is_gates(at)) {
            is_there[at] = self.tasks[at].needs.iter().all(|&needed| is_there[needed]);
            gates.extend(is_there[at].then_some(at));
        }
        let is_ready =
            |&at: &usize| !self.is_gates(at) && self.tasks[at].needs.iter().all(|&needed| is_there[needed]);
        (gates, among.iter().copied().filter(is_ready).collect())
    }

    /// The gates and then the stations to place next.
    fn choose(&self) -> (Vec<usize>, Vec<usize>) {
        let is_open = |&at: &usize| {
            matches!(self.work(at), Some(Work::Again)) || self.is_placed(self.tasks[at].needs[0])
        };
        let open: Vec<_> = self
            .waiting(|work| matches!(work, Work::Again | Work::Give(_)))
            .into_iter()
            .filter(is_open)
            .collect();
        let focus = self.cone(&if open.is_empty() { self.waiting(|_| true) } else { open.clone() });
        let (gates, ready) = self.ready(&focus);
        let those = |test: fn(&Work) -> bool| {
            Vec::from_iter(ready.iter().copied().filter(|&at| self.work(at).is_some_and(test)))
        };

        let closing = those(|work| matches!(work, Work::Again | Work::Give(_)));
        if !closing.is_empty() {
            return (self.ready(&self.cone(&closing)).0, closing);
        }
        let taps = those(|work| matches!(work, Work::Fault));
        let mut chosen = those(|work| matches!(work, Work::Accesses(_)));
        if chosen.is_empty() {
            chosen.extend(those(|work| matches!(work, Work::Step(..) | Work::Nest(_))).first());
        }
        if chosen.is_empty() {
            let blocked = focus.iter().copied().find(|&at| {
                matches!(self.work(at), Some(Work::Accesses(_) | Work::Step(..) | Work::Nest(_)))
            });
            let wanted = blocked.map_or(focus, |blocked| self.cone(&[blocked]));
            chosen.extend(wanted.into_iter().filter(|&at| matches!(self.work(at), Some(Work::Take(_)))));
        }
        if chosen.is_empty() {
            chosen = those(|work| matches!(work, Work::End));
        }
        (gates, [taps, chosen].concat())
    }
}

impl<'f, 'g> Scheduler<'f, 'g> {
    pub(super) fn arrange(&self, mut tasks: Tasks<'f, 'g>, place: Place<'f, 'g>) -> Schedule<'f, 'g> {
        let mut stations: Vec<Station> = Vec::new();
        while !stations.last().is_some_and(|station| matches!(station.work, Work::End)) {
            let (gates, chosen) = tasks.choose();
            assert!(!chosen.is_empty(), "the steps of a body wait for each other");
            if !gates.is_empty() {
                stations.push(self.logic(&mut tasks, &gates, place));
            }
            let (mut accesses, mut inputs, mut outputs) = (Vec::new(), Vec::new(), Vec::new());
            for task in chosen {
                let task = &mut tasks.tasks[task];
                match task.job.take() {
                    Some(Job::Station(Work::Accesses(steps))) => {
                        accesses.extend(steps);
                        inputs.extend(&task.inputs);
                        outputs.extend(&task.outputs);
                    }
                    Some(Job::Station(work)) => {
                        stations.push(self.station(work, task.inputs.clone(), task.outputs.clone()))
                    }
                    _ => unreachable!("only stations are chosen"),
                }
            }
            if !accesses.is_empty() {
                stations.push(self.station(Work::Accesses(accesses), all_leaves(inputs), outputs));
            }
        }
        Schedule { stations, channels: tasks.channels, needs: Vec::new() }
    }

    fn logic(&self, tasks: &mut Tasks<'f, 'g>, gates: &[usize], place: Place) -> Station<'f, 'g> {
        let mut logic = Logic::default();
        for &at in gates {
            let Some(Job::Gates(group)) = tasks.tasks[at].job.take() else { unreachable!("these are gates") };
            logic
                .nexts
                .extend(group.iter().filter_map(|wire| Some((wire.net, *tasks.nexts.get(&wire.net)?))));
            logic.groups.push(group);
        }
        let made: HashSet<_> = logic.groups.iter().flatten().map(|wire| wire.net).collect();
        let read_later =
            tasks.tasks.iter().filter(|task| task.job.is_some()).flat_map(|task| task.inputs.iter().copied());
        logic.outputs = all_leaves(read_later.filter(|leaf| made.contains(&leaf.net)));
        let reads = gates.iter().flat_map(|&at| tasks.tasks[at].inputs.iter().copied());
        let inputs = all_leaves(reads.filter(|leaf| !made.contains(&leaf.net)));
        logic.steady = inputs
            .iter()
            .filter(|&&leaf| self.flow.sources.depth(leaf) <= place.steady_depth)
            .map(|leaf| leaf.net)
            .collect();
        let (outputs, pace) = (
            logic.outputs.clone(),
            if place.depth == place.steady_depth { Pace::Steady } else { Pace::Every(self.interval) },
        );
        self.station(Work::Logic(logic.timetable(self.operators, pace)), inputs, outputs)
    }

    fn station(&self, work: Work<'f, 'g>, inputs: Vec<Wire<'g>>, outputs: Vec<Wire<'g>>) -> Station<'f, 'g> {
        let ((latency, room), number) = (self.measure(&work), self.stations.replace(self.stations.get() + 1));
        Station { work, number, inputs, outputs, kept: Vec::new(), latency, room }
    }
}
