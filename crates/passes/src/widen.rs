//! Turns a sequential loop into a parallel one, where no order can be seen and lanes gain by it.
//!
//! Lanes run across the innermost parallel loop. If its iterations each walk along a row, they must
//! gather; across the walk itself, they load whole vectors.

use crate::analysis::{Footprints, Ranges, Roots};
use std::collections::HashMap;
use trefoil_ir::{Binary, Function, Inst, Op, Reducer, Region, Rewrite, Rewriter, Value, Values};

/// Each pair of accesses is compared, so a loop with more is left alone.
const MAX_ACCESSES: usize = 48;

/// A loop that is known to be shorter stays sequential.
const MIN_TRIPS: i128 = 16;

/// Accesses up to this many elements apart still share vectors.
const MAX_DENSE_STRIDE: i128 = 4;

/// Widening must cut the gathers to less than one in so many.
const MIN_GAIN: usize = 3;

/// Makes `For` loops parallel, one in a nest at most. The function must be simplified.
pub fn widen(f: &Function) -> Function {
    let ranges = Ranges::new(f);
    let mut chooser =
        Chooser { f, roots: Roots::new(f), footprints: Footprints::new(f, &ranges), chosen: HashMap::new() };
    chooser.region(f.body);
    Widener { rewriter: Rewriter::new(f), chosen: chooser.chosen }.run()
}

/// A carried value that each trip only combines with a term.
#[derive(Clone)]
struct Update {
    op: Binary,
    term: Value,
    /// The condition, and the outcome for which the update happens.
    only_if: Option<(Value, bool)>,
}

/// Loops to widen, and how many accesses in them must then gather or scatter.
struct Choice {
    loops: Vec<(Inst, Vec<Update>)>,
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
    chosen: HashMap<Inst, Vec<Update>>,
}

impl Chooser<'_> {
    fn region(&mut self, region: Region) {
        let f = self.f;
        for inst in outermost_loops(f, region) {
            let body = f[inst].regions[0];
            let is_parallel = f[inst].op.is_parallel();
            let choice = match is_parallel {
                _ if f.contains(body, Op::is_parallel) => None,
                // The rest of the body would run on one lane, so all its loops must widen, and gain much.
                true => self.best_inside(body).filter(|choice| {
                    let as_it_is: usize =
                        outermost_loops(f, body).into_iter().map(|inner| self.scattered(inner, inst)).sum();
                    MIN_GAIN * choice.scattered < as_it_is
                }),
                false => self
                    .best(inst)
                    .filter(|choice| MIN_GAIN * choice.scattered < self.accesses(inst).count().max(1)),
            };
            match choice {
                Some(choice) => self.chosen.extend(choice.loops),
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

    /// The loop's reductions, if it may run in any order.
    fn as_parallel(&self, for_loop: Inst) -> Option<Vec<Update>> {
        let f = self.f;
        let (data, body) = (&f[for_loop], f[for_loop].regions[0]);
        if !f.runs_every_trip(data) {
            return None;
        }
        let trips = &self.footprints.poly(data.operands[1]) - &self.footprints.poly(data.operands[0]);
        let is_plain = trips.as_constant().is_none_or(|trips| trips >= MIN_TRIPS)
            && f.walk(body).all(|inner| match f[inner].op {
                Op::Print(_) | Op::Alloc(_) | Op::Loop => false,
                // A trip after one that faults must not take for ever.
                Op::For => f[inner].operands[..2].iter().all(|&bound| !f.is_defined_in(bound, body)),
                ref op => !op.is_concurrent(),
            });
        if !is_plain || !self.trips_are_independent(for_loop) {
            return None;
        }
        let mut uses: HashMap<Value, usize> = HashMap::new();
        f.uses(body).for_each(|value| *uses.entry(value).or_default() += 1);
        let carried = f[body].params[1..].iter().zip(&f[body].yields[1..]);
        carried.map(|(&running, &next)| update(f, &uses, running, next)).collect()
    }

    fn trips_are_independent(&self, for_loop: Inst) -> bool {
        let f = self.f;
        let accesses: Vec<Inst> = self.accesses(for_loop).take(MAX_ACCESSES + 1).collect();
        let class = |access: Inst| self.roots.class(f[access].operands[0]);
        let mut writes = accesses.iter().filter(|&&access| !matches!(f[access].op, Op::Load(_)));
        accesses.len() <= MAX_ACCESSES
            && writes.all(|&write| {
                let mut rivals = accesses.iter().filter(|&&other| class(other) == class(write));
                rivals.all(|&other| self.footprints.trips_are_disjoint(for_loop, write, other))
            })
    }
}

fn update(f: &Function, uses: &HashMap<Value, usize>, running: Value, next: Value) -> Option<Update> {
    let (updated, only_if) = match f.expression(next)? {
        (Op::Select, &[condition, updated, kept]) if kept == running => (updated, Some((condition, true))),
        (Op::Select, &[condition, kept, updated]) if kept == running => (updated, Some((condition, false))),
        _ => (next, None),
    };
    let (op, term) = match f.expression(updated)? {
        (&Op::Binary(op), &[a, term]) if a == running => (op, term),
        (&Op::Binary(op), &[term, b]) if b == running && op != Binary::Sub => (op, term),
        _ => return None,
    };
    let update = Update { op, term, only_if };
    let ty = f.scalar(running);
    let may_reorder = !Reducer::Fold(update.folds_by()).rounds(ty) || f.producer(updated)?.fast;
    let is_private =
        uses[&running] == 1 + usize::from(only_if.is_some()) && uses[&updated] == 1 && uses[&next] == 1;
    (update.folds_by().identity(ty).is_some() && may_reorder && is_private).then_some(update)
}

impl Update {
    fn folds_by(&self) -> Binary {
        if self.op == Binary::Sub { Binary::Add } else { self.op }
    }

    fn emit_term(&self, rewriter: &mut Rewriter) -> Value {
        let mut term = rewriter.value(self.term);
        if self.op == Binary::Sub {
            term = rewriter.new.unary(trefoil_ir::Unary::Neg, term);
        }
        let Some((condition, outcome)) = self.only_if else { return term };
        let (condition, new) = (rewriter.value(condition), &mut rewriter.new);
        let identity = new.identity(self.folds_by(), new.scalar(term));
        if outcome { new.select(condition, term, identity) } else { new.select(condition, identity, term) }
    }
}

struct Widener<'a> {
    rewriter: Rewriter<'a>,
    chosen: HashMap<Inst, Vec<Update>>,
}

impl<'a> Rewrite<'a> for Widener<'a> {
    fn rewriter(&mut self) -> &mut Rewriter<'a> {
        &mut self.rewriter
    }

    fn inst(&mut self, inst: Inst) {
        let Some(updates) = self.chosen.get(&inst).cloned() else { return self.copy(inst) };
        let old = self.rewriter.old;
        let data = &old[inst];
        let operands = self.rewriter.values(&data.operands);
        let index = self.rewriter.new.begin(&[old.ty(data.operands[0])]);
        // The updates are copied too, on the initial values, and die.
        self.splice(data.regions[0], &[&index[..], &operands[2..]].concat());
        let terms: Values = updates.iter().map(|update| update.emit_term(&mut self.rewriter)).collect();
        let body = self.rewriter.new.end(&terms);
        self.rewriter.imitate(inst);
        let reducers = updates.iter().map(|update| Reducer::Fold(update.folds_by())).collect();
        let results = self.rewriter.new.push(Op::Parallel(reducers), &operands, &[body]);
        self.rewriter.bind_all(&data.results, &results);
    }
}
