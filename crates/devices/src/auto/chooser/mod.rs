//! Chooses a member for each call of one class, and learns from their times. All times are in seconds.
//!
//! Only calls that the user makes are timed, so a member that may be better must be given a *trial*: a few
//! calls in a row. What trials may lose is a share of the time that the class has taken.

#[cfg(test)]
mod tests;

use super::member::PerMember;
use smallvec::SmallVec;
use std::fmt;

/// The latest times of a member, whose median counts.
const SAMPLES: usize = 5;

/// The calls of a trial. The first only warms the member up. It ends early if the member is this much slower.
const TRIAL_CALLS: u32 = 4;
const HOPELESS: f64 = 2.0;

/// The share of the time that the first, second and later trials of a member may lose.
const TRIAL_SHARES: [f64; 3] = [0.25, 0.06, 0.01];

/// How much better than estimated a member's overhead may be.
const OPTIMISM: f64 = 3.0;

/// Preparing runs beside the calls, so it starts once it could have saved this share of its time. For the
/// peak, that need only rule out noise.
const PREPARING_SHARE: f64 = 0.1;
const PEAK_PREPARING_SHARE: f64 = 0.0005;

/// How much longer than later ones a member's first call may take.
const COLD_EXCESS: f64 = 0.02;

/// A change costs a cold call, so the last member stays unless another takes less than this share of its time.
const LOYALTY: f64 = 0.97;

/// What `auto` aims at.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Policy {
    /// The least time in all, with compiling and copying.
    EndToEnd,
    /// The fastest calls once all is warm.
    Peak,
    /// The first member that is ready.
    Latency,
}

#[derive(Clone, Copy)]
pub struct Estimate {
    /// Of launches and copies, which are known better than the work.
    pub overhead: f64,
    pub total: f64,
}

/// What it would take for a member to run this call, beside the call's own time.
#[derive(Clone, Copy, Default)]
pub struct Offer {
    /// Zero if it is ready.
    pub ready_in: f64,
    pub is_preparing: bool,
    /// For bringing the buffers.
    pub moving: f64,
    /// What earlier calls have lost because those were not there.
    pub regret: f64,
}

pub struct Choice {
    pub member: usize,
    pub reason: Reason,
    /// Another member, which should get ready meanwhile.
    pub prepare: Option<usize>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reason {
    Fastest,
    Ready,
    HasTheData,
    Trial,
}

impl fmt::Display for Reason {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Fastest => "which is the fastest",
            Self::Ready => "which is ready first",
            Self::HasTheData => "where its buffers lie",
            Self::Trial => "to time it there",
        })
    }
}

/// What is worth knowing in a later process.
#[derive(Clone)]
pub struct Memory {
    pub spent: f64,
    pub verdicts: PerMember<Verdict>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Verdict {
    Untried,
    /// The process ended before the member had a trial, and had to wait for it to get ready.
    PreparedInVain,
    Took(f64),
}

pub struct Chooser {
    records: PerMember<Record>,
    /// By all calls.
    spent: f64,
    /// The member of the last call, and the one that was the best then.
    last: Option<usize>,
    holder: Option<usize>,
    trials: u32,
    trial: Option<Trial>,
}

struct Trial {
    member: usize,
    calls_left: u32,
    /// The time to beat.
    record: f64,
}

struct Record {
    estimate: Estimate,
    /// The oldest first. None is of a call right after a change of member.
    samples: SmallVec<[f64; SAMPLES]>,
    /// Their median, or else the best guess.
    time: f64,
    /// `spent`, at its last call.
    last_used: f64,
    /// Its trials since it was last the best.
    trials: usize,
    /// What it might have saved, had it run the calls so far.
    hope: f64,
    /// In this process, and in an earlier one.
    was_prepared: bool,
    was_prepared_in_vain: bool,
}

impl Chooser {
    pub fn new(estimates: &[Estimate]) -> Self {
        let record = |&estimate: &Estimate| Record {
            estimate,
            samples: SmallVec::new(),
            time: estimate.total,
            last_used: 0.0,
            trials: 0,
            hope: 0.0,
            was_prepared: false,
            was_prepared_in_vain: false,
        };
        Self {
            records: estimates.iter().map(record).collect(),
            spent: 0.0,
            last: None,
            holder: None,
            trials: 0,
            trial: None,
        }
    }

    /// Scales an estimate by how far off it was for a class nearby.
    pub fn correct(&mut self, member: usize, factor: f64) {
        self.records[member].time *= factor;
    }

    pub fn recall(&mut self, memory: &Memory) {
        for (record, &verdict) in self.records.iter_mut().zip(&memory.verdicts) {
            record.was_prepared_in_vain = verdict == Verdict::PreparedInVain;
            let Verdict::Took(time) = verdict else { continue };
            (record.time, record.samples, record.trials) = (time, [time][..].into(), TRIAL_SHARES.len());
        }
        let slowest = (0..self.records.len()).filter_map(|member| self.measured(member)).fold(0.0, f64::max);
        for record in self.records.iter_mut().filter(|record| !record.samples.is_empty()) {
            record.hope = memory.spent * (1.0 - record.time / slowest);
        }
    }

    pub fn memory(&self) -> Memory {
        let verdict = |record: &Record| match record.samples.is_empty() {
            false => Verdict::Took(record.time),
            true if record.was_prepared || record.was_prepared_in_vain => Verdict::PreparedInVain,
            true => Verdict::Untried,
        };
        Memory { spent: self.spent, verdicts: self.records.iter().map(verdict).collect() }
    }

    pub fn spent(&self) -> f64 {
        self.spent
    }

    pub fn time(&self, member: usize) -> f64 {
        self.records[member].time
    }

    pub fn measured(&self, member: usize) -> Option<f64> {
        (!self.records[member].samples.is_empty()).then(|| self.time(member))
    }

    /// Whether more than one member has been timed.
    pub fn has_compared(&self) -> bool {
        self.records.iter().filter(|record| !record.samples.is_empty()).count() > 1
    }

    /// There is no choice if there is no offer.
    pub fn choose(&mut self, policy: Policy, offers: &[Option<Offer>]) -> Option<Choice> {
        let offers = offers.iter().enumerate().filter_map(|(member, offer)| Some((member, (*offer)?)));
        let cheapest = |cost: &dyn Fn(usize, Offer) -> f64| {
            let weighted =
                |(member, offer)| cost(member, offer) * if self.last == Some(member) { LOYALTY } else { 1.0 };
            offers.clone().min_by(|&a, &b| weighted(a).total_cmp(&weighted(b)))
        };
        if policy == Policy::Latency {
            let (member, _) = cheapest(&|_, offer| offer.ready_in + offer.moving)?;
            return Some(Choice { member, reason: Reason::Ready, prepare: None });
        }
        if let Some(&Trial { member, .. }) = self.trial.as_ref()
            && offers.clone().any(|(other, _)| other == member)
        {
            return Some(Choice { member, reason: Reason::Trial, prepare: None });
        }

        let moving =
            |offer: Offer| if policy == Policy::Peak { 0.0 } else { (offer.moving - offer.regret).max(0.0) };
        let (best, _) = cheapest(&|member, offer| self.time(member) + offer.ready_in + moving(offer))?;
        let reason = match cheapest(&|member, _| self.time(member))? {
            (fastest, _) if fastest == best => Reason::Fastest,
            (_, offer) if offer.ready_in > 0.0 => Reason::Ready,
            _ => Reason::HasTheData,
        };
        // What dethrones a member may be a passing disturbance, so it soon gets another trial.
        if let Some(former) = self.holder.replace(best).filter(|&former| former != best) {
            self.records[former].trials = self.records[former].trials.min(1);
        }
        let mut rivals = offers.filter(|&(member, _)| member != best);
        let prepare =
            rivals.clone().find(|&(member, offer)| self.is_worth_preparing(policy, member, offer, best));
        let due = rivals.find(|&(member, offer)| self.is_due(member, offer, best));
        let (member, reason) = match (due, self.last) {
            (Some((member, _)), _) => (self.begin_trial(member, best), Reason::Trial),
            (None, Some(last)) if last != best && self.measured(best).is_none() => {
                (self.begin_trial(best, last), reason)
            }
            _ => (best, reason),
        };
        let prepare =
            prepare.map(|(member, _)| member).inspect(|&member| self.records[member].was_prepared = true);
        Some(Choice { member, reason, prepare })
    }

    /// The least time that a member may turn out to take.
    fn promise(&self, member: usize) -> f64 {
        let record = &self.records[member];
        self.measured(member).unwrap_or(record.time.min(record.estimate.overhead / OPTIMISM))
    }

    fn is_worth_preparing(&self, policy: Policy, member: usize, offer: Offer, best: usize) -> bool {
        let has_paid = match policy {
            Policy::Peak if self.time(member) < self.records[best].estimate.total.min(self.time(best)) => {
                true
            }
            Policy::Peak => self.records[member].hope >= PEAK_PREPARING_SHARE * offer.ready_in,
            _ if self.records[member].was_prepared_in_vain => self.records[member].hope >= offer.ready_in,
            _ => self.records[member].hope >= PREPARING_SHARE * offer.ready_in,
        };
        // A member that lost in an earlier process is worth another look only in a long one.
        let is_stale = self.measured(member).is_some() && self.spent * TRIAL_SHARES[2] >= offer.ready_in;
        offer.ready_in > 0.0 && !offer.is_preparing && (has_paid || is_stale)
    }

    fn is_due(&self, member: usize, offer: Offer, best: usize) -> bool {
        let (record, Some(time)) = (&self.records[member], self.measured(best)) else { return false };
        let loss = f64::from(TRIAL_CALLS) * (record.time - time).max(time / 4.0) + 2.0 * offer.moving;
        let share = TRIAL_SHARES[record.trials.min(TRIAL_SHARES.len() - 1)];
        offer.ready_in == 0.0
            && (self.measured(member).is_some() || self.promise(member) < time)
            && (self.spent - record.last_used) * share >= loss
    }

    fn begin_trial(&mut self, member: usize, holder: usize) -> usize {
        self.trial = Some(Trial { member, calls_left: TRIAL_CALLS, record: self.time(holder) });
        self.trials = self.trials.wrapping_add(1);
        self.records[member].trials += 1;
        self.records[member].samples.clear();
        member
    }

    /// Takes note of a call's time. Says whether that ended a trial which is worth saving; ever fewer are.
    pub fn record(&mut self, member: usize, seconds: f64) -> bool {
        let (record, is_warm) = (&mut self.records[member], self.last == Some(member));
        (self.spent, self.last) = (self.spent + seconds, Some(member));
        record.last_used = self.spent;
        if is_warm {
            if record.samples.len() == SAMPLES {
                record.samples.remove(0);
            }
            record.samples.push(seconds);
            let mut sorted = record.samples.clone();
            sorted.sort_unstable_by(f64::total_cmp);
            record.time = sorted[(sorted.len() - 1) / 2];
        } else if record.samples.is_empty() {
            record.time = record.time.clamp(seconds - COLD_EXCESS, seconds);
        }
        let time = record.time;
        for other in (0..self.records.len()).filter(|&other| other != member) {
            self.records[other].hope = (self.records[other].hope + time - self.promise(other)).max(0.0);
        }
        let Some(trial) = self.trial.as_mut().filter(|trial| trial.member == member) else { return false };
        trial.calls_left -= 1;
        let has_ended = trial.calls_left == 0 || is_warm && time > HOPELESS * trial.record;
        self.trial.take_if(|_| has_ended).is_some() && self.trials.is_power_of_two()
    }
}
