//! What `auto` knows of one program, in this process and from earlier ones.

use super::{
    chooser::{Chooser, Estimate, Memory, Offer, Verdict},
    class::{self, Classifier},
    member::{Member, PerMember},
};
use std::{
    collections::BTreeMap,
    sync::{
        Mutex, MutexGuard, PoisonError,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
};
use trefoil_ir::{Error, Function, Op, Sketch};
use trefoil_passes::analysis::{Roots, Workload};
use trefoil_runtime::{Argument, DiskCache, Fingerprint, Program, info, log::Seconds, with_large_stack};

/// Beyond so many, one gives way to each new one.
const MAX_CLASSES: usize = 512;

/// A class corrects the estimates of those that are within this factor of its own.
const NEIGHBOURHOOD: f64 = 20.0;

/// Changes with the meaning of keys and the layout of entries.
const FORMAT: &str = "auto 2";

/// In an entry, these stand in the place of a time.
const UNTRIED: u64 = u64::MAX;
const PREPARED_IN_VAIN: u64 = u64::MAX - 1;

pub struct Experience {
    pub classifier: Classifier,
    /// Whether nobody could tell if a call that a device gave up on were run again.
    pub is_repeatable: bool,
    is_compiled: PerMember<AtomicBool>,
    classes: Mutex<Classes>,
    entry: Option<(DiskCache, Fingerprint)>,
}

#[derive(Default)]
pub struct Classes {
    present: BTreeMap<u64, Class>,
    /// Those of earlier processes that this one has not met.
    recalled: BTreeMap<u64, Memory>,
    /// Whether there is something to save.
    pub has_news: bool,
}

pub struct Class {
    pub chooser: Chooser,
    pub readiness: PerMember<Readiness>,
    /// Before any correction.
    estimates: PerMember<Estimate>,
    /// Of the arrays that are no buffers.
    host_bytes: f64,
    temporary_bytes: f64,
}

#[derive(PartialEq)]
pub enum Readiness {
    Cold,
    Preparing,
    Ready,
    /// With the member's room at the time.
    Refused {
        error: Box<Error>,
        room: u64,
    },
}

impl Experience {
    pub fn recall(program: &Program, members: &[Member], cache: Option<DiskCache>) -> Self {
        let (f, names) = (program.function(), Vec::from_iter(members.iter().map(Member::name)));
        let key = || Fingerprint::of((FORMAT, f, names, std::thread::available_parallelism().ok()));
        let entry = cache.map(|cache| (cache, key()));
        let stored = entry.as_ref().and_then(|(cache, key)| cache.load(*key)).unwrap_or_default();
        let words: Vec<u64> = stored.as_chunks().0.iter().map(|&word| u64::from_le_bytes(word)).collect();
        let decode = |words: &[u64]| {
            let verdicts = words[2..].iter().map(|&word| match word {
                UNTRIED => Verdict::Untried,
                PREPARED_IN_VAIN => Verdict::PreparedInVain,
                bits => Verdict::Took(f64::from_bits(bits)),
            });
            (words[0], Memory { spent: f64::from_bits(words[1]), verdicts: verdicts.collect() })
        };
        let recalled = words.chunks_exact(2 + members.len()).map(decode).collect();
        Self {
            classifier: Classifier::new(f),
            is_repeatable: is_repeatable(f),
            is_compiled: members.iter().map(|_| AtomicBool::default()).collect(),
            classes: Mutex::new(Classes { recalled, ..Classes::default() }),
            entry,
        }
    }

    /// Writes the times to the cache, for later processes.
    pub fn save(&self) {
        let mut classes = self.classes();
        let Some((cache, key)) = self.entry.as_ref().filter(|_| std::mem::take(&mut classes.has_news)) else {
            return;
        };
        let present = classes.present.iter().map(|(&key, class)| (key, class.chooser.memory()));
        let all = present.chain(classes.recalled.clone()).take(MAX_CLASSES);
        let encode = |verdict| match verdict {
            Verdict::Untried => UNTRIED,
            Verdict::PreparedInVain => PREPARED_IN_VAIN,
            Verdict::Took(time) => time.to_bits(),
        };
        let words = all.flat_map(|(key, Memory { spent, verdicts })| {
            [key, spent.to_bits()].into_iter().chain(verdicts.into_iter().map(encode))
        });
        let bytes: Vec<u8> = words.flat_map(u64::to_le_bytes).collect();
        drop(classes);
        cache.store(*key, &bytes);
    }

    pub fn classes(&self) -> MutexGuard<'_, Classes> {
        self.classes.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn is_compiled_for(&self, member: usize) -> bool {
        self.is_compiled[member].load(Relaxed)
    }

    /// The class of a call, by the estimates alone.
    #[cold]
    pub fn first_sight(&self, program: &Program, arguments: &[Argument], members: &[Member]) -> Class {
        let (sketches, traffic) = (Argument::sketches(arguments), class::traffic(arguments));
        let workload =
            with_large_stack(|| Ok(Workload::new(program.function(), &sketches))).unwrap_or_default();
        let estimates: PerMember<Estimate> =
            members.iter().map(|member| member.profile.estimate(&workload, traffic)).collect();
        let readiness = |(at, member): (usize, &Member)| match self.is_compiled_for(at) {
            true if !member.profile.has_own_memory() => Readiness::Ready,
            _ => Readiness::Cold,
        };
        Class {
            chooser: Chooser::new(&estimates),
            readiness: members.iter().enumerate().map(readiness).collect(),
            estimates,
            host_bytes: traffic.host_bytes,
            temporary_bytes: workload.temporary_bytes,
        }
    }

    /// Starts a member and compiles for it. Afterwards it is ready for the class, or has refused.
    pub fn prepare(&self, program: &Program, key: u64, sketches: &[Sketch], members: &[Member], at: usize) {
        let outcome = members[at].device().and_then(|device| device.rehearse(program, sketches));
        self.is_compiled[at].fetch_or(outcome.is_ok(), Relaxed);
        if let Some(class) = self.classes().present.get_mut(&key) {
            class.readiness[at] =
                outcome.map_or_else(|error| refused(program, &members[at], error), |()| Readiness::Ready);
        }
    }

    /// Takes note of a call's time, and says whether to [save](Self::save) now.
    pub fn learn(&self, key: u64, member: usize, seconds: f64) -> bool {
        let mut classes = self.classes();
        let Some(class) = classes.present.get_mut(&key) else { return false };
        let has_turned = class.chooser.record(member, seconds);
        classes.has_news |= class.chooser.has_compared();
        has_turned && self.entry.is_some()
    }

    /// Keeps a class away from a member that has failed it, unless that is the last. Says whether it was not.
    #[cold]
    pub fn refuse(&self, program: &Program, key: u64, members: &[Member], at: usize, error: &Error) -> bool {
        let mut classes = self.classes();
        let Some(class) =
            classes.present.get_mut(&key).filter(|class| class.rivals(members, at).next().is_some())
        else {
            return false;
        };
        class.readiness[at] = refused(program, &members[at], error.clone());
        true
    }
}

impl Drop for Experience {
    fn drop(&mut self) {
        self.save();
    }
}

fn refused(program: &Program, member: &Member, error: Error) -> Readiness {
    info!("auto keeps `{}` at this size off {}: {error}", program.function().name, member.name());
    Readiness::Refused { error: error.into(), room: member.opened().map_or(0, |device| device.room()) }
}

/// Whether it prints nothing, has no dealings with the host, and reads no argument that it writes.
fn is_repeatable(f: &Function) -> bool {
    let roots = Roots::new(f);
    let written = roots.written(f, f.body);
    let outputs: Vec<_> =
        f.params().iter().map(|&param| roots.class(param)).filter(|class| written.contains(class)).collect();
    f.walk(f.body).all(|inst| match f[inst].op {
        Op::Print(_) | Op::Host(_) | Op::Channel(_) => false,
        Op::Load(_) | Op::Accumulate(_) => !outputs.contains(&roots.class(f[inst].operands[0])),
        _ => true,
    })
}

impl Classes {
    #[inline]
    pub fn class(&mut self, key: u64, first_sight: impl FnOnce() -> Class) -> &mut Class {
        if !self.present.contains_key(&key) {
            self.admit(key, first_sight());
        }
        self.present.get_mut(&key).expect("it was just admitted")
    }

    #[cold]
    fn admit(&mut self, key: u64, mut class: Class) {
        for (at, own) in class.estimates.iter().enumerate() {
            let alike =
                self.present.values().filter(|other| (other.host_bytes > 0.0) == (class.host_bytes > 0.0));
            let corrections = alike.filter_map(|other| {
                let estimate = other.estimates[at].total;
                Some(((own.total / estimate).ln().abs(), other.chooser.measured(at)? / estimate))
            });
            let nearest = corrections.min_by(|a, b| a.0.total_cmp(&b.0));
            if let Some((_, factor)) = nearest.filter(|&(distance, _)| distance <= NEIGHBOURHOOD.ln()) {
                class.chooser.correct(at, factor);
            }
        }
        if let Some(memory) = self.recalled.remove(&key) {
            class.chooser.recall(&memory);
        }
        if self.present.len() == MAX_CLASSES {
            let least_used =
                self.present.iter().min_by(|a, b| a.1.chooser.spent().total_cmp(&b.1.chooser.spent()));
            self.present.remove(&least_used.map_or(key, |(&key, _)| key));
        }
        self.present.insert(key, class);
    }
}

impl Class {
    /// The other members that may still run it.
    fn rivals<'m>(&self, members: &'m [Member], of: usize) -> impl Iterator<Item = &'m Member> {
        let is_left = move |&(at, member): &(usize, &Member)| {
            at != of && member.failure().is_none() && !matches!(self.readiness[at], Readiness::Refused { .. })
        };
        members.iter().enumerate().filter(is_left).map(|(_, member)| member)
    }

    /// Why no member can run it. Each gets another chance with the next call, since memory may come free.
    pub fn refusal(&mut self, members: &[Member]) -> Error {
        let errors =
            self.readiness.iter_mut().zip(members).filter_map(|(readiness, member)| match std::mem::replace(
                readiness,
                Readiness::Cold,
            ) {
                Readiness::Refused { error, .. } if member.failure().is_none() => Some(*error),
                _ => None,
            });
        let first = errors.reduce(|first, _| first);
        first.or_else(|| members[0].failure().cloned()).expect("each member has failed or refused")
    }

    /// Whether a member has room for all that a call would allocate there, as far as is known.
    pub fn fits(&self, member: &Member) -> bool {
        // A GPU's memory is not all ours.
        let bytes = match member.profile.has_own_memory() {
            true => (self.host_bytes + self.temporary_bytes) / 0.75,
            false => self.temporary_bytes,
        };
        bytes == 0.0 || member.opened().is_none_or(|device| bytes <= device.room() as f64)
    }

    /// Gives a member that ran out of memory another chance, once it has more.
    #[inline]
    pub fn reconsider(&mut self, members: &[Member]) {
        for (readiness, member) in self.readiness.iter_mut().zip(members) {
            if let Readiness::Refused { error, room } = readiness
                && matches!(**error, Error::OutOfMemory { .. })
                && member.opened().is_some_and(|device| device.room() > *room)
            {
                *readiness = if member.profile.has_own_memory() { Readiness::Cold } else { Readiness::Ready };
            }
        }
    }

    /// What is known of each member, for the log.
    pub fn figures(&self, members: &[Member], offers: &[Option<Offer>]) -> String {
        let figure = |(at, member): (usize, &Member)| {
            let (name, time) = (member.name(), Seconds(self.chooser.time(at)));
            let source = if self.chooser.measured(at).is_some() { "measured" } else { "estimated" };
            match offers[at] {
                Some(offer) if offer.ready_in > 0.0 => format!("{name}: {time} {source}, not ready"),
                Some(_) => format!("{name}: {time} {source}"),
                None if self.fits(member) => format!("{name}: unable"),
                None => format!("{name}: too little memory"),
            }
        };
        members.iter().enumerate().map(figure).collect::<Vec<_>>().join("; ")
    }
}
