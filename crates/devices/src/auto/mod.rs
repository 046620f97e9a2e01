//! The `auto` device, which runs each call on the best of its `member`s.
//!
//! A program's `experience` sorts its calls into `class`es of like sizes. Each class has a `chooser`,
//! which starts from an `estimate` and learns from the calls' times. Buffers are `roaming`: their bytes
//! move to where they are used. `settings` reads the device string.

mod chooser;
mod class;
mod estimate;
mod experience;
mod member;
mod roaming;
mod settings;

pub use chooser::Policy;
pub use member::Candidate;
pub use settings::{open, replace};

use chooser::{Choice, Offer};
use experience::{Class, Experience, Readiness};
use member::{Member, Members, PerMember};
use roaming::Roaming;
use std::{sync::Arc, time::Instant};
use trefoil_ir::{Error, Result};
use trefoil_runtime::{
    Argument, Background, Device, DeviceState, DiskCache, Memory, Prepared, PrintSink, Program, Results,
    Stats, info,
};

/// Chooses among several devices, for each program and size.
pub struct Auto {
    /// It comes first, so that no job outlives the rest.
    background: Background,
    state: DeviceState,
    policy: Policy,
    members: Members,
    experiences: Prepared<Arc<Experience>>,
    cache: Option<DiskCache>,
}

impl Auto {
    /// Opens none of the candidates yet. What it learns is kept in `cache`.
    pub fn new(
        state: DeviceState,
        policy: Policy,
        candidates: Vec<Candidate>,
        cache: Option<DiskCache>,
    ) -> Self {
        let members = candidates.into_iter().map(Member::new).collect();
        Self {
            background: Background::default(),
            state,
            policy,
            members,
            experiences: Prepared::default(),
            cache,
        }
    }

    /// Waits until no driver is starting and no kernel is compiling.
    pub fn finish_preparing(&self) {
        self.background.finish();
    }

    /// What each member could do for a call. There is nothing for one that cannot run it.
    fn offers(
        &self,
        experience: &Experience,
        class: &Class,
        arguments: &[Argument],
    ) -> PerMember<Option<Offer>> {
        let offer = |(at, member): (usize, &Member)| {
            let (ready_in, is_preparing) = match &class.readiness[at] {
                _ if member.failure().is_some() => return None,
                Readiness::Refused { .. } => return None,
                Readiness::Ready => (0.0, false),
                other => {
                    (member.time_to_ready(experience.is_compiled_for(at)), *other == Readiness::Preparing)
                }
            };
            let (moving, regret) = roaming::cost_of_moving(arguments, at);
            Some(Offer { ready_in, is_preparing, moving, regret })
        };
        let mut offers: PerMember<Option<Offer>> = self.members.iter().enumerate().map(offer).collect();
        // A call that runs out of memory may be half done. So it goes where it fits, or else where batches
        // may take it.
        if !experience.is_repeatable {
            let rank = |member: &Member| {
                if class.fits(member) { 2 } else { u8::from(member.profile.has_own_memory()) }
            };
            let ranks: PerMember<_> = offers
                .iter()
                .zip(&*self.members)
                .map(|(offer, member)| offer.map(|_| rank(member)))
                .collect();
            let best = ranks.iter().max();
            offers
                .iter_mut()
                .zip(&ranks)
                .filter(|&(_, rank)| Some(rank) != best)
                .for_each(|(offer, _)| *offer = None);
        }
        offers
    }

    /// Decides on a member, says whether that is ready, and has another prepared if that is due.
    fn choose(
        &self,
        (program, experience): (&Program, &Arc<Experience>),
        key: u64,
        arguments: &[Argument],
    ) -> Result<(usize, bool)> {
        let mut classes = experience.classes();
        let class = classes.class(key, || experience.first_sight(program, arguments, &self.members));
        class.reconsider(&self.members);
        let offers = self.offers(experience, class, arguments);
        let Some(Choice { member, reason, prepare }) = class.chooser.choose(self.policy, &offers) else {
            return Err(class.refusal(&self.members));
        };
        let (name, is_ready) = (&program.function().name, class.readiness[member] == Readiness::Ready);
        if is_ready {
            let figures = || class.figures(&self.members, &offers);
            info!("auto runs `{name}` on {}, {reason} ({})", self.members[member].name(), figures());
            let is_away = |&other: &usize| offers[other].is_some_and(|offer| offer.moving > 0.0);
            for other in (0..offers.len()).filter(is_away) {
                roaming::add_regret(arguments, other, class.chooser.time(member) - class.chooser.time(other));
            }
        }
        if let Some(other) = prepare {
            info!("auto prepares `{name}` for {} in the background", self.members[other].name());
            class.readiness[other] = Readiness::Preparing;
            let (program, experience, members) = (program.clone(), experience.clone(), self.members.clone());
            let sketches = Argument::sketches(arguments);
            classes.has_news = true;
            self.background.start(move || {
                experience.save();
                experience.prepare(&program, key, &sketches, &members, other);
            });
        }
        Ok((member, is_ready))
    }
}

impl Device for Auto {
    fn state(&self) -> &DeviceState {
        &self.state
    }

    fn run(&self, program: &Program, arguments: &mut [Argument]) -> Result<Results> {
        program.check_arguments(&self.state, arguments)?;
        let recall = || Ok(Arc::new(Experience::recall(program, &self.members, self.cache.clone())));
        let experience = self.experiences.get_or_make(program, recall)?;
        let key = experience.classifier.key(arguments);
        loop {
            let (at, is_ready) = self.choose((program, experience), key, arguments)?;
            if !is_ready {
                experience.prepare(program, key, &Argument::sketches(arguments), &self.members, at);
                continue;
            }
            let device = self.members[at].device()?;
            let timed = |arguments: &mut [Argument]| {
                let start = Instant::now();
                device.run(program, arguments).map(|results| (results, start.elapsed()))
            };
            let (error, has_begun) = match roaming::lend(arguments, at, timed) {
                Ok(Ok((results, time))) => {
                    if experience.learn(key, at, time.as_secs_f64()) {
                        let experience = experience.clone();
                        self.background.start(move || experience.save());
                    }
                    return Ok(results);
                }
                Ok(Err(error)) => (error, true),
                Err(error) => (error, false),
            };
            let is_the_devices = matches!(
                error,
                Error::OutOfMemory { .. } | Error::Unsupported { .. } | Error::Unavailable(_)
            );
            let has_rivals = is_the_devices && experience.refuse(program, key, &self.members, at, &error);
            if !has_rivals || has_begun && !experience.is_repeatable {
                return Err(error);
            }
        }
    }

    fn allocate(&self, bytes: u64) -> Result<Memory> {
        let (buffer, reservation) =
            self.state.ledger().reserve(bytes, || Roaming::zeros(&self.members, bytes))?;
        Ok(Memory::new(buffer, reservation))
    }

    fn emit(&self, program: &Program, stage: &str) -> Result<String> {
        member::first_that(&self.members, |_, device| device.emit(program, stage))
    }

    fn describe(&self) -> Result<String> {
        member::first_that(&self.members, |_, _| Ok(()))?;
        let names: Vec<&str> =
            self.members.iter().filter(|member| member.device().is_ok()).map(Member::name).collect();
        Ok(format!("chooses among {}", names.join(" and ")))
    }

    fn stats(&self) -> Stats {
        let all = self.members.iter().filter_map(Member::opened).map(|device| device.stats());
        all.fold(Stats::default(), |sum, stats| Stats {
            compiles: sum.compiles + stats.compiles,
            launches: sum.launches + stats.launches,
            bytes_to_device: sum.bytes_to_device + stats.bytes_to_device,
            bytes_to_host: sum.bytes_to_host + stats.bytes_to_host,
            peak_bytes: sum.peak_bytes.max(stats.peak_bytes),
            cycles: sum.cycles + stats.cycles,
            instructions: sum.instructions + stats.instructions,
            bytes_to_ranks: 0,
        })
    }

    fn redirect_prints(&self, sink: PrintSink) {
        self.members.iter().for_each(|member| member.redirect_prints(sink.clone()));
    }
}
