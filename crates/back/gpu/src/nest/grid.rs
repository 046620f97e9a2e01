//! A nest with some of its loops taken as axes: its kernels, and how a call runs them.

use super::{
    body::{Body, Order, Staging},
    domain::{Domain, Span},
    emit::{self, Source},
    histograms::Histogram,
    host_loop::HostLoop,
    launch::{self, Launch},
    made::Made,
    reduction::Reduction,
    rerun::{Arguments, Reruns},
    schedule::{Schedule, Situation},
    terms,
    totals::Totals,
};
use crate::{
    call::Call,
    code::Code,
    datum::{Data, Datum, Routine, View, fixed},
    envelope::Plan,
    residence::Run,
    tune::{Assumed, SHORT_BYTES},
};
use std::{
    collections::HashMap,
    sync::{Arc, Mutex, PoisonError},
};
use trefoil_ir::{Constant, Error, Function, Inst, Op, Result, Scalar};
use trefoil_passes::{
    Interior,
    analysis::{kept_checks, size},
    iteration,
};
use trefoil_runtime::{Kernel, Shape, info, trace, with_large_stack};

/// A larger iteration is not worth compiling twice.
const MAX_HOISTED_SIZE: usize = 3000;

/// The scratch memory of a launch, unless one thread needs more.
const SCRATCH_BYTES: u64 = 256 << 20;

/// The sizes that printed kernels are for.
const TYPICAL_POSITIONS: u64 = 1 << 24;
const TYPICAL_TRIPS: u64 = 4096;
const TYPICAL_BINS: u64 = 256;

pub struct Grid {
    nest: Arc<Function>,
    axes: usize,
    order: Order,
    reduction: Reduction,
    checked: Body,
    unchecked: Option<Unchecked>,
    histograms: Vec<Histogram>,
    /// If an iteration has parallel loops.
    host_loop: Option<HostLoop>,
    prints: bool,
    /// Reduces stored terms, unless this grid itself does.
    terms: Option<Made<Box<Grid>>>,
    codes: Mutex<HashMap<Key, Arc<Code>>>,
    pub reruns: Reruns,
}

struct Unchecked {
    /// Gives the bounds of the interior.
    guard: Routine,
    body: Body,
    has_edges: bool,
    /// The arrays that must be there whole.
    loaded_idly: Vec<usize>,
}

/// Which iterations of a kernel are unchecked.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Version {
    None,
    Core,
    All,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Key {
    schedule: Schedule,
    unchecked: Version,
    assumed: Assumed,
}

impl Grid {
    /// It needs a large stack.
    pub fn new(nest: &Arc<Function>, axes: &[Inst]) -> Self {
        let checked = iteration(nest, axes);
        let interior =
            (size(nest, nest.body) <= MAX_HOISTED_SIZE).then(|| Interior::new(nest, axes)).flatten();
        let usual = interior.as_ref().map_or(&checked, |interior| &interior.iteration);
        let order = Order::densest(usual, axes.len());
        Self {
            nest: nest.clone(),
            axes: axes.len(),
            order,
            reruns: Reruns::new(nest, interior.as_ref().map(|interior| &interior.guard)),
            reduction: Reduction::of(nest, &nest[axes[0]]),
            checked: Body::new(&checked, axes.len(), order),
            unchecked: interior.map(|Interior { guard, iteration, has_edges, loaded_idly }| Unchecked {
                guard: Routine::new(&guard),
                body: Body::new(&iteration, axes.len(), order),
                has_edges,
                loaded_idly,
            }),
            histograms: Histogram::all(nest, axes[axes.len() - 1]),
            prints: nest.contains(nest.body, |op| matches!(op, Op::Print(_))),
            host_loop: HostLoop::new(nest, axes, checked),
            terms: Some(Made::default()),
            codes: Mutex::default(),
        }
    }

    /// Runs a domain that is not empty, and gives the loop's results. `is_all` says that it is the nest's own.
    pub fn run(
        &self,
        call: &mut Call,
        arguments: &[Datum],
        domain: &Domain,
        initial: &[Constant],
        is_all: bool,
    ) -> Result<Vec<Constant>> {
        let inner_trips = self.host_loop.as_ref().map_or(0, |host_loop| host_loop.inner_trips(arguments));
        let arranged = self.order.arranged(domain.clone());
        // A group's copy of a histogram is added to all bins, which a window lacks.
        let bins =
            |param: usize| Some(arguments[param].array()).filter(|bins| bins.is_whole()).map_or(0, View::len);
        let situation = self.situation(call.shape(), &arranged, inner_trips, bins);
        match &self.host_loop {
            Some(host_loop) if situation.suits_the_host() => {
                let (mut run, arguments) =
                    (Run::new(call, None), arguments.iter().map(fixed).collect::<Data>());
                let iterate = |plan, arguments| Plan::run(plan, &mut run, arguments);
                let outcome = host_loop.run(&arguments, domain, &self.reduction, initial, iterate);
                run.finish(outcome)
            }
            _ => {
                let state = self.launch_all(call, arguments, &situation, is_all)?;
                Ok(self.reduction.result_constants(initial, &state))
            }
        }
    }

    pub fn host_loop(&self) -> Option<(&HostLoop, &Reduction)> {
        Some((self.host_loop.as_ref()?, &self.reduction))
    }

    /// The kernels for a large domain without faults. It needs a large stack.
    pub fn kernels(&self, shape: Shape, known_counts: &[Option<u64>]) -> Vec<Kernel> {
        let usual = |axis: usize| match self.axes - axis {
            _ if self.axes == 1 => TYPICAL_POSITIONS,
            1 | 2 => TYPICAL_POSITIONS.isqrt(),
            _ => 1,
        };
        let span = |axis: usize| Span { start: 0, count: known_counts[axis].unwrap_or(usual(axis)) };
        let domain = self.order.arranged(Domain((0..self.axes).map(span).collect()));
        let situation = self.situation(shape, &domain, TYPICAL_TRIPS, |_| TYPICAL_BINS);
        let has_edges = self.unchecked.as_ref().is_some_and(|unchecked| unchecked.has_edges);
        let (schedule, unchecked) = self.choose(&situation, [!has_edges, true], |_| TYPICAL_TRIPS);
        let key = Key { schedule, unchecked, assumed: Assumed { short_arrays: true, aligned: true } };
        let mut kernels = vec![self.build(key, shape).kernel().clone()];
        if schedule.stores_terms {
            kernels.extend(self.terms_grid().kernels(shape, &[None]));
        }
        kernels
    }

    fn situation<'a>(
        &'a self,
        shape: Shape,
        domain: &'a Domain,
        inner_trips: u64,
        bins: impl Fn(usize) -> u64,
    ) -> Situation<'a> {
        let histograms =
            self.histograms.iter().map(|&histogram| (histogram, bins(histogram.param))).collect();
        Situation {
            shape,
            domain,
            reduction: &self.reduction,
            inner_trips,
            histograms,
            is_final: self.terms.is_none(),
        }
    }

    /// The flags say whether the interior is the whole domain, and whether there is one.
    fn choose(
        &self,
        situation: &Situation,
        [is_whole, exists]: [bool; 2],
        staged_trips: impl FnOnce(&Staging) -> u64,
    ) -> (Schedule, Version) {
        let uniform = if is_whole && self.unchecked.is_some() { Version::All } else { Version::None };
        if let Some(schedule) = situation.cooperative(self.bodies(uniform)[0], staged_trips) {
            return (schedule, uniform);
        }
        let has_edges = self.unchecked.as_ref().is_some_and(|unchecked| unchecked.has_edges);
        let version = if has_edges && exists { Version::Core } else { uniform };
        let [core, frame] = self.bodies(version);
        (situation.flat(core, frame), version)
    }

    /// Of the core and of the frame.
    fn bodies(&self, version: Version) -> [&Body; 2] {
        match (version, &self.unchecked) {
            (Version::All, Some(unchecked)) => [&unchecked.body; 2],
            (Version::Core, Some(unchecked)) => [&unchecked.body, &self.checked],
            _ => [&self.checked; 2],
        }
    }

    /// Gives the state of all terms.
    fn launch_all(
        &self,
        call: &mut Call,
        arguments: &[Datum],
        situation: &Situation,
        is_all: bool,
    ) -> Result<Vec<u64>> {
        let domain = situation.domain;
        // The guard speaks of the whole loop, of which the domain may be a batch.
        let guarded = self.unchecked.as_ref().map(|unchecked| {
            let mut interior = self
                .order
                .arranged(Domain::from_bounds(&unchecked.guard.evaluate(arguments)))
                .intersection(domain);
            if !unchecked.loaded_idly.iter().all(|&param| arguments[param].array().is_whole()) {
                interior.0[0].count = 0;
            }
            interior
        });
        let interior = guarded.as_ref().unwrap_or(domain);
        let trips = |staging: &Staging| staging.trips.evaluate(arguments)[0].scalar().bits();
        let (schedule, version) =
            self.choose(situation, [interior == domain, interior.positions() > 0], trips);
        let room_for_core = if version == Version::Core { interior } else { domain };

        let mut totals = Totals::new(&self.reduction);
        // Launches follow each other in the source's order, so the first to fault has the first fault.
        let in_source_order = self.order.arranged(domain.clone());
        for piece in in_source_order.pieces(launch::limit(situation, schedule, self.prints, call.headroom()))
        {
            let piece = self.order.arranged(piece);
            let schedule = schedule.for_piece(&piece);
            let launch = Launch::new(situation, schedule, &piece, room_for_core);
            let output =
                self.launch(call, arguments, (schedule, version), launch, is_all && piece == *domain)?;
            if schedule.stores_terms {
                totals.push_reranked(self.reduce_terms(call, piece.positions(), output)?);
            } else if !self.reduction.is_empty() {
                totals.push_reranked(self.merge_groups(&call.read(&output)?));
            }
        }
        Ok(totals.finish())
    }

    /// Gives the kernel's output.
    fn launch(
        &self,
        call: &mut Call,
        arguments: &[Datum],
        (schedule, unchecked): (Schedule, Version),
        mut launch: Launch,
        is_all: bool,
    ) -> Result<View> {
        let scratch_bytes =
            self.bodies(unchecked).map(|body| body.scratch_bytes).into_iter().max().unwrap_or(0);
        let scratch = match scratch_bytes > 0 && schedule.persists {
            true => allocate_scratch(call, &mut launch, schedule.threads, scratch_bytes)?,
            false => call.placeholder(Scalar::U64, 0),
        };
        let words = match schedule.stores_terms {
            true => u64::from(launch.layout.positions) * self.reduction.terms.len() as u64,
            false => u64::from(launch.groups) * self.reduction.neutral.len() as u64,
        };
        let output =
            if words > 0 { call.allocate(Scalar::U64, words)? } else { call.placeholder(Scalar::U64, 0) };

        let mut all: Arguments = arguments.into();
        launch.layout.map(|_, number| all.push(number.into()));
        all.extend([output.clone(), scratch].map(Datum::Array));
        let short_arrays = all.iter().filter_map(Datum::as_array).all(|array| array.bytes() < SHORT_BYTES);
        let key = |schedule, aligned| Key { schedule, unchecked, assumed: Assumed { short_arrays, aligned } };
        let mut code = self.code(key(schedule, true), call)?;
        if !code.accepts(&all) {
            code = self.code(key(schedule.unaligned(), false), call)?;
        } else if is_all && self.reduction.is_empty() && scratch_bytes == 0 {
            self.reruns.remember(
                arguments,
                &all[arguments.len()..all.len() - 2],
                code.clone(),
                launch.groups,
            );
        }
        call.launch(&code, launch.groups, &all)?;
        Ok(output)
    }

    fn code(&self, key: Key, call: &Call) -> Result<Arc<Code>> {
        let mut codes = self.codes.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(code) = codes.get(&key) {
            return Ok(code.clone());
        }
        let (shape, name, loc) = (call.shape(), &self.nest.name, &self.nest.loc);
        let _span = trace::span("compile", format_args!("lower {name} for {}", call.device_name()));
        if self.terms.is_some() {
            let core = &self.bodies(key.unchecked)[0].serial;
            let (device, schedule) = (call.device_name(), key.schedule);
            info!(
                "`{name}` for {device}: the loop at {loc} runs {schedule}, and {}",
                kept_checks(core, core.body)
            );
        }
        let code = with_large_stack(|| Ok(Arc::new(self.build(key, shape))))?;
        Ok(codes.entry(key).or_insert(code).clone())
    }

    fn build(&self, Key { schedule, unchecked, assumed }: Key, shape: Shape) -> Code {
        let ([core, frame], histograms) = (self.bodies(unchecked), &self.histograms);
        let source = Source {
            nest: &self.nest,
            axes: self.axes,
            order: self.order,
            reduction: &self.reduction,
            core,
            frame,
            histograms,
        };
        let (function, reports) = emit::kernel(&source, schedule);
        Code::new(&function, schedule.threads, reports, shape, assumed)
    }

    fn merge_groups(&self, states: &[u8]) -> Vec<u64> {
        let mut words: Vec<u64> = states.as_chunks().0.iter().map(|&word| u64::from_le_bytes(word)).collect();
        self.reduction.merge_words(&mut words);
        words.truncate(self.reduction.neutral.len());
        words
    }

    fn reduce_terms(&self, call: &mut Call, count: u64, terms: View) -> Result<Vec<u64>> {
        let grid =
            self.terms.as_ref().expect("stored terms are not stored again").get(|| self.terms_grid())?;
        let domain = Domain([Span { start: 0, count }].into_iter().collect());
        let situation = grid.situation(call.shape(), &domain, 0, |_| 0);
        grid.launch_all(call, &[count.into(), Datum::Array(terms)], &situation, false)
    }

    fn terms_grid(&self) -> Box<Self> {
        let nest = Arc::new(terms::reducer(&self.nest, &self.reduction));
        Box::new(Self { terms: None, ..Self::new(&nest, &nest[nest.body].insts) })
    }
}

/// Scratch for as many of a launch's threads as there is memory for, and at least one.
fn allocate_scratch(call: &mut Call, launch: &mut Launch, threads: u32, bytes_each: u64) -> Result<View> {
    launch.layout.scratch_bytes = bytes_each;
    launch.limit_workers((SCRATCH_BYTES / bytes_each).min(launch.layout.items.into()), threads);
    loop {
        let workers = u64::from(launch.layout.workers);
        match call.allocate(Scalar::U64, workers * bytes_each.div_ceil(Scalar::U64.bytes())) {
            Err(Error::OutOfMemory { .. }) if workers > 1 => launch.limit_workers(workers / 4, threads),
            scratch => return scratch,
        }
    }
}
