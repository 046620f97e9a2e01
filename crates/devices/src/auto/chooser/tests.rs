//! The chooser, on a model of a processor and a GPU whose true times it does not know.

use super::*;

const CPU: usize = 0;
const GPU: usize = 1;

struct Model {
    chooser: Chooser,
    policy: Policy,
    times: [f64; 2],
    /// When each member is ready, once it has been asked to get so.
    ready_at: [Option<f64>; 2],
    clock: f64,
    noise: fastrand::Rng,
}

/// The times to get ready.
const PREPARING: [f64; 2] = [0.035, 1.0];

impl Model {
    fn new(policy: Policy, estimated: [f64; 2], times: [f64; 2]) -> Self {
        let estimates = [(0.2e-6, estimated[CPU]), (15e-6, estimated[GPU])];
        let chooser = Chooser::new(&estimates.map(|(overhead, total)| Estimate { overhead, total }));
        Self { chooser, policy, times, ready_at: [None; 2], clock: 0.0, noise: fastrand::Rng::with_seed(1) }
    }

    fn call(&mut self) -> usize {
        let offers = [CPU, GPU].map(|member| {
            let is_ready = self.ready_at[member].is_some_and(|time| time <= self.clock);
            let ready_in = if is_ready { 0.0 } else { PREPARING[member] };
            Some(Offer { ready_in, is_preparing: self.ready_at[member].is_some(), ..Offer::default() })
        });
        let Choice { member, prepare, .. } = self.chooser.choose(self.policy, &offers).unwrap();
        for member in prepare.into_iter().chain([member]) {
            self.ready_at[member].get_or_insert(self.clock + PREPARING[member]);
        }
        let is_disturbed = self.chooser.last != Some(member) || self.noise.u32(..30) == 0;
        let seconds =
            self.times[member] * (0.95 + 0.1 * self.noise.f64()) * if is_disturbed { 3.0 } else { 1.0 };
        self.clock = self.clock.max(self.ready_at[member].unwrap()) + seconds;
        self.chooser.record(member, seconds);
        member
    }

    fn run_for(&mut self, seconds: f64) {
        let end = self.clock + seconds;
        while self.clock < end {
            self.call();
        }
    }

    /// The mean true time of the next calls, over that of the better member.
    fn excess(&mut self) -> f64 {
        let [best, worst] = [f64::min, f64::max].map(|pick| pick(self.times[CPU], self.times[GPU]));
        let calls = (200.0 * worst / best).max(20_000.0) as u32;
        let times = self.times;
        (0..calls).map(|_| times[self.call()]).sum::<f64>() / f64::from(calls) / best
    }
}

#[test]
fn the_better_member_wins_however_wrong_the_estimates() {
    let times = [30e-6, 45e-6, 1e-3, 1.3e-3, 20e-3];
    for (cpu, gpu) in times.iter().flat_map(|&cpu| times.map(|gpu| (cpu, gpu))) {
        for errors in [[1.0, 1.0], [0.1, 10.0], [10.0, 0.5]] {
            for policy in [Policy::EndToEnd, Policy::Peak] {
                let mut model = Model::new(policy, [cpu * errors[0], gpu * errors[1]], [cpu, gpu]);
                model.run_for(3.0);
                let excess = model.excess();
                assert!(excess < 1.03, "{policy:?}, {cpu} and {gpu} off by {errors:?}: {excess}");
            }
        }
    }
}

#[test]
fn small_calls_never_start_the_gpu() {
    for policy in [Policy::EndToEnd, Policy::Peak, Policy::Latency] {
        let mut model = Model::new(policy, [1e-6, 20e-6], [2e-6, 20e-6]);
        model.run_for(0.5);
        assert_eq!(model.ready_at[GPU], None, "{policy:?}");
    }
}

#[test]
fn the_policies_differ_in_when_they_start_the_gpu() {
    let first_calls = |policy, count| {
        let mut model = Model::new(policy, [1e-3, 1e-4], [1e-3, 1e-4]);
        assert!((0..count).all(|_| model.call() == CPU));
        model.ready_at[GPU].is_some()
    };
    assert!(first_calls(Policy::Peak, 1));
    assert!(!first_calls(Policy::EndToEnd, 20) && first_calls(Policy::EndToEnd, 200));
    assert!(!first_calls(Policy::Latency, 5000));
}

#[test]
fn a_call_waits_for_the_gpu_only_if_that_saves_more_than_the_wait() {
    assert_eq!(Model::new(Policy::EndToEnd, [30.0, 0.5], [30.0, 0.5]).call(), GPU);
    assert_eq!(Model::new(Policy::EndToEnd, [0.8, 0.01], [0.8, 0.01]).call(), CPU);
}

#[test]
fn the_work_moves_when_either_member_changes() {
    let mut model = Model::new(Policy::EndToEnd, [1e-3, 2e-3], [1e-3, 2e-3]);
    for times in [[1e-3, 2e-3], [1e-3, 0.5e-3], [1e-3, 4e-3]] {
        model.times = times;
        model.run_for(3.0);
        assert!(model.excess() < 1.03, "{times:?}");
    }
}

#[test]
fn a_later_process_needs_no_trials() {
    let recalling = |times| {
        let [mut first, mut second] = [(); 2].map(|()| Model::new(Policy::EndToEnd, [1e-3, 1e-3], times));
        first.run_for(3.0);
        second.chooser.recall(&first.chooser.memory());
        second
    };
    let mut gpu_wins = recalling([1e-3, 1e-4]);
    assert!(gpu_wins.call() == CPU && gpu_wins.ready_at[GPU].is_some());
    let mut cpu_wins = recalling([1e-3, 2e-3]);
    cpu_wins.run_for(3.0);
    assert_eq!(cpu_wins.ready_at[GPU], None);
}

#[test]
fn a_program_that_ended_too_soon_for_the_gpu_does_not_start_it_again() {
    let mut memory = None;
    let starts = [0.3, 0.3, 0.3, 1.5].map(|seconds| {
        let mut model = Model::new(Policy::EndToEnd, [1e-3, 1e-4], [1e-3, 1e-4]);
        memory.iter().for_each(|memory| model.chooser.recall(memory));
        model.run_for(seconds);
        memory = Some(model.chooser.memory());
        model.ready_at[GPU].is_some()
    });
    assert_eq!(starts, [true, false, false, true]);
}

#[test]
fn buffers_move_once_staying_has_cost_as_much() {
    let choice = |policy, regret| {
        let mut chooser = Chooser::new(&[1e-3, 1e-4].map(|total| Estimate { overhead: 0.0, total }));
        let offers = [Offer::default(), Offer { moving: 0.01, regret, ..Offer::default() }].map(Some);
        chooser.choose(policy, &offers).map(|choice| (choice.member, choice.reason))
    };
    assert_eq!(choice(Policy::EndToEnd, 0.0), Some((CPU, Reason::HasTheData)));
    assert_eq!(choice(Policy::EndToEnd, 0.0095), Some((GPU, Reason::Fastest)));
    assert_eq!(choice(Policy::Peak, 0.0), Some((GPU, Reason::Fastest)));
}
