//! Turns a sequential loop into a parallel one, where no order can be seen and lanes gain by it.
//!
//! Lanes run across the innermost parallel loop. If its iterations each walk along a row, they must
//! gather; across the walk itself, they load whole vectors.

use crate::analysis::{Footprints, Ranges, Roots};
use std::collections::{HashMap, HashSet};
use trefoil_ir::{Binary, Compare, Function, Inst, Op, Reducer, Region, Rewrite, Rewriter, Value, Values};

/// Each pair of accesses is compared, so a loop with more is left alone.
const MAX_ACCESSES: usize = 48;

/// A loop that is known to be shorter stays sequential.
const MIN_TRIPS: i128 = 16;

/// So does one that the call shows to be shorter than this, if the loop around it can take the lanes.
const MIN_TRIPS_INSIDE: i128 = 24;

/// The same for a loop without results, whose lanes need not be folded together at its end.
const MIN_TRIPS_OF_MAP_INSIDE: i128 = 6;

/// Accesses up to this many elements apart still share vectors.
const MAX_DENSE_STRIDE: i128 = 4;

/// Widening must cut the gathers to less than one in so many.
const MIN_GAIN: usize = 3;

/// Makes `For` loops parallel, one in a nest at most. The function must be simplified.
pub fn widen(f: &Function) -> Function {
    rewrite(f, false)
}

/// The same, but a parallel loop keeps a second version for calls in which the loops inside it are short.
pub fn widen_unless_short(f: &Function) -> Function {
    rewrite(f, true)
}

fn rewrite(f: &Function, makes_versions: bool) -> Function {
    let ranges = Ranges::new(f);
    let mut chooser = Chooser {
        f,
        roots: Roots::new(f),
        footprints: Footprints::new(f, &ranges),
        chosen: HashMap::new(),
        versioned: HashMap::new(),
    };
    chooser.region(f.body);
    let versioned = if makes_versions { chooser.versioned } else { HashMap::new() };
    Widener { rewriter: Rewriter::new(f), chosen: chooser.chosen, versioned }.run()
}

/// Loops to widen, and how many accesses in them must then gather or scatter.
struct Choice {
    loops: Vec<(Inst, Vec<Binary>)>,
    scattered: usize,
}

fn outermost_loops(f: &Function, region: Region) -> Vec<Inst> {
    let of_inst = |&inst: &Inst| match f[inst].op.is_loop() {
        true => vec![inst],
        false => f[inst].regions.iter().flat_map(|&arm| outermost_loops(f, arm)).collect(),
    };
    f[region].insts.iter().flat_map(of_inst).collect()
}

struct Chooser<'a> {
    f: &'a Function,
    roots: Roots,
    footprints: Footprints<'a>,
    chosen: HashMap<Inst, Vec<Binary>>,
    /// For a parallel loop, the chosen ones inside it whose trips all its iterations share, but only a call tells.
    versioned: HashMap<Inst, Vec<Inst>>,
}

impl Chooser<'_> {
    fn region(&mut self, region: Region) {
        let f = self.f;
        for inst in outermost_loops(f, region) {
            let body = f[inst].regions[0];
            let is_parallel = f[inst].op.is_parallel();
            let choice = match is_parallel {
                _ if f.contains(body, Op::is_parallel) => None,
                true if self.has_only_windows(inst) => None,
                // The rest of the body would run on one lane, so all its loops must widen, and gain much.
                true => self.best_inside(body).filter(|choice| {
                    let as_it_is: usize =
                        outermost_loops(f, body).into_iter().map(|inner| self.scattered(inner, inst)).sum();
                    let is_triangle = |(inner, _): &(Inst, _)| self.grows_with(*inner, inst);
                    MIN_GAIN * choice.scattered < as_it_is
                        || (choice.scattered == 0 && choice.loops.iter().all(is_triangle))
                }),
                false => self
                    .best(inst)
                    .filter(|choice| MIN_GAIN * choice.scattered < self.accesses(inst).count().max(1)),
            };
            match choice {
                Some(choice) => {
                    let is_settled_by_call = |&inner: &Inst| {
                        is_parallel
                            && self.trips(inner).is_none()
                            && f[inner].operands[..2].iter().all(|&bound| !f.is_defined_in(bound, body))
                    };
                    let loops: Vec<Inst> =
                        choice.loops.iter().map(|&(inner, _)| inner).filter(is_settled_by_call).collect();
                    self.versioned.extend((!loops.is_empty()).then_some((inst, loops)));
                    self.chosen.extend(choice.loops);
                }
                None if is_parallel && !f.contains(body, Op::is_parallel) => {}
                None => self.region(body),
            }
        }
    }

    /// Widens a sequential loop or those inside it, whichever gathers less.
    fn best(&self, of_loop: Inst) -> Option<Choice> {
        let inside = self.best_inside(self.f[of_loop].regions[0]);
        if inside.as_ref().is_some_and(|inside| inside.scattered == 0) {
            return inside;
        }
        let own = self.as_parallel(of_loop).map(|updates| Choice {
            scattered: self.scattered(of_loop, of_loop),
            loops: vec![(of_loop, updates)],
        });
        own.into_iter().chain(inside).min_by_key(|choice| choice.scattered)
    }

    fn best_inside(&self, region: Region) -> Option<Choice> {
        let choices: Option<Vec<Choice>> =
            outermost_loops(self.f, region).into_iter().map(|inner| self.best(inner)).collect();
        choices?.into_iter().reduce(|mut all, choice| {
            all.scattered += choice.scattered;
            all.loops.extend(choice.loops);
            all
        })
    }

    fn accesses(&self, of_loop: Inst) -> impl Iterator<Item = Inst> {
        self.f.walk(self.f[of_loop].regions[0]).filter(|&inst| self.f[inst].op.is_access())
    }

    /// How many accesses in one loop must gather or scatter, if lanes run across another.
    fn scattered(&self, within: Inst, across: Inst) -> usize {
        let f = self.f;
        let is_scattered = |&access: &Inst| {
            let stride = self.footprints.stride(across, access).and_then(|stride| stride.as_constant());
            let bytes = i128::from(f.accessed_type(&f[access]).bytes());
            let is_per_lane = f.is_defined_in(f[access].operands[0], f[across].regions[0]);
            !is_per_lane && stride.is_none_or(|stride| stride.abs() > MAX_DENSE_STRIDE * bytes)
        };
        self.accesses(within).filter(is_scattered).count()
    }

    /// Lanes across the parallel loop load whole vectors in those, once its edges are split off.
    fn has_only_windows(&self, parallel: Inst) -> bool {
        let (f, body) = (self.f, self.f[parallel].regions[0]);
        let is_innermost =
            |&inst: &Inst| f[inst].op.is_loop() && !f.contains(f[inst].regions[0], Op::is_loop);
        let is_window = |inst: Inst| {
            // An inclusive range counts from 0, and adds its start.
            let (index, mut accesses) = (f[body].params[0], self.accesses(inst).peekable());
            let follows =
                |access: Inst| self.footprints.follows(&self.footprints.poly(f[access].operands[1]), index);
            let is_clamped = accesses.peek().is_some() && accesses.all(follows);
            f[inst].op == Op::For
                && !self.grows_with(inst, parallel)
                && (is_clamped || self.footprints.is_window(inst, index))
        };
        f.walk(body).filter(is_innermost).all(is_window)
    }

    /// Whether a loop's end moves with the index of one around it. Lanes across that would each need their own test.
    fn grows_with(&self, for_loop: Inst, outer: Inst) -> bool {
        let f = self.f;
        let [start, end] = [0, 1].map(|at| self.footprints.poly(f[for_loop].operands[at]));
        (&end - &start).values().any(|value| value == f[f[outer].regions[0]].params[0])
    }

    fn trips(&self, for_loop: Inst) -> Option<i128> {
        let [start, end] = [0, 1].map(|at| self.footprints.poly(self.f[for_loop].operands[at]));
        (&end - &start).as_constant()
    }

    /// What each carried value is folded by, if the loop may run in any order.
    fn as_parallel(&self, for_loop: Inst) -> Option<Vec<Binary>> {
        let f = self.f;
        let (data, body) = (&f[for_loop], f[for_loop].regions[0]);
        if !f.runs_every_trip(data) {
            return None;
        }
        let is_plain = self.trips(for_loop).is_none_or(|trips| trips >= MIN_TRIPS)
            && f.walk(body).all(|inner| match f[inner].op {
                Op::Print(_) | Op::Alloc(_) | Op::Loop => false,
                // A trip after one that faults must not take for ever.
                Op::For => f[inner].operands[..2].iter().all(|&bound| !f.is_defined_in(bound, body)),
                ref op => !op.is_concurrent(),
            });
        if !is_plain || !trips_are_independent(f, &self.roots, &self.footprints, for_loop) {
            return None;
        }
        (1..f[body].params.len()).map(|at| fold_of(f, body, at)).collect()
    }
}

/// Whether no trip of a `For` touches what another writes.
pub(crate) fn trips_are_independent(
    f: &Function,
    roots: &Roots,
    footprints: &Footprints,
    for_loop: Inst,
) -> bool {
    let accesses = f.walk(f[for_loop].regions[0]).filter(|&inst| f[inst].op.is_access());
    let accesses: Vec<Inst> = accesses.take(MAX_ACCESSES + 1).collect();
    let class = |access: Inst| roots.class(f[access].operands[0]);
    let mut writes = accesses.iter().filter(|&&access| !matches!(f[access].op, Op::Load(_)));
    accesses.len() <= MAX_ACCESSES
        && writes.all(|&write| {
            let mut rivals = accesses.iter().filter(|&&other| class(other) == class(write));
            rivals.all(|&other| footprints.trips_are_disjoint(for_loop, write, other))
        })
}

/// The one operation by which a body combines a carried value with terms, if it does nothing else with it.
fn fold_of(f: &Function, body: Region, at: usize) -> Option<Binary> {
    let mut chain = Chain { f, links: HashSet::from([f[body].params[at]]), op: None };
    chain.follow(body)?;
    let stays_in_place =
        f[body].yields.iter().enumerate().all(|(own, next)| chain.links.contains(next) == (own == at));
    chain.op.filter(|op| stays_in_place && op.identity(f.scalar(f[body].params[at])).is_some())
}

/// The values that are a carried one combined with terms.
struct Chain<'a> {
    f: &'a Function,
    links: HashSet<Value>,
    op: Option<Binary>,
}

impl Chain<'_> {
    fn follow(&mut self, region: Region) -> Option<()> {
        let f = self.f;
        for inst in f[region].insts.iter().map(|&inst| &f[inst]) {
            inst.regions.iter().try_for_each(|&inner| self.follow(inner))?;
            let linked =
                |values: &[Value]| Vec::from_iter(values.iter().map(|value| self.links.contains(value)));
            let (operands, yields) = (
                linked(&inst.operands),
                Vec::from_iter(inst.regions.iter().map(|&inner| linked(&f[inner].yields))),
            );
            let results = match (&inst.op, &operands[..]) {
                _ if !operands.contains(&true) && !yields.concat().contains(&true) => continue,
                (Op::If, [false]) if yields[0] == yields[1] => &yields[0][..],
                (Op::Select, [false, true, true]) => &[true],
                (&Op::Binary(op), &[first, second]) if first != second && (first || op != Binary::Sub) => {
                    let op = if op == Binary::Sub { Binary::Add } else { op };
                    let keeps_order = Reducer::Fold(op).rounds(f.scalar(inst.results[0])) && !inst.fast;
                    if keeps_order || *self.op.get_or_insert(op) != op {
                        return None;
                    }
                    &[true]
                }
                _ => return None,
            };
            self.links.extend(
                inst.results.iter().zip(results).filter(|(_, is_link)| **is_link).map(|(&result, _)| result),
            );
        }
        Some(())
    }
}

struct Widener<'a> {
    rewriter: Rewriter<'a>,
    chosen: HashMap<Inst, Vec<Binary>>,
    versioned: HashMap<Inst, Vec<Inst>>,
}

impl<'a> Rewrite<'a> for Widener<'a> {
    fn rewriter(&mut self) -> &mut Rewriter<'a> {
        &mut self.rewriter
    }

    fn inst(&mut self, inst: Inst) {
        if let Some(loops) = self.versioned.remove(&inst) {
            return self.either_way(inst, &loops);
        }
        let Some(folds) = self.chosen.get(&inst).cloned() else { return self.copy(inst) };
        let old = self.rewriter.old;
        let data = &old[inst];
        let operands = self.rewriter.values(&data.operands);
        let index = self.rewriter.new.begin(&[old.ty(data.operands[0])]);
        // What a trip makes of the identity is its term.
        let new = &mut self.rewriter.new;
        let identities =
            folds.iter().zip(&data.results).map(|(&op, &result)| new.identity(op, old.scalar(result)));
        let arguments: Values = index.into_iter().chain(identities).collect();
        let yields = self.splice(data.regions[0], &arguments);
        let body = self.rewriter.new.end(&yields[1..]);
        self.rewriter.imitate(inst);
        let reducers = folds.into_iter().map(Reducer::Fold).collect();
        let results = self.rewriter.new.push(Op::Parallel(reducers), &operands, &[body]);
        self.rewriter.bind_all(&data.results, &results);
    }
}

impl Widener<'_> {
    /// Copies a parallel loop twice: with wide loops inside, and as it is for when those are all short.
    fn either_way(&mut self, parallel: Inst, loops: &[Inst]) {
        let old = self.rewriter.old;
        let mut is_long = self.rewriter.new.literal(false);
        for &inner in loops {
            let (bounds, new) = (self.rewriter.values(&old[inner].operands[..2]), &mut self.rewriter.new);
            let trips = new.trip_count([bounds[0], bounds[1]]);
            let least =
                if old[inner].results.is_empty() { MIN_TRIPS_OF_MAP_INSIDE } else { MIN_TRIPS_INSIDE };
            let own = new.compare_int(Compare::Ge, trips, least);
            is_long = new.binary(Binary::Or, is_long, own);
        }
        let versions = [true, false].map(|widens| {
            self.rewriter.new.begin(&[]);
            if widens {
                self.copy(parallel)
            } else {
                self.rewriter.copy(parallel)
            }
            let results = self.rewriter.values(&old[parallel].results);
            self.rewriter.new.end(&results)
        });
        let results = self.rewriter.new.push(Op::If, &[is_long], &versions);
        self.rewriter.bind_all(&old[parallel].results, &results);
    }
}
