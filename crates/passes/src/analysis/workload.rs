//! An estimate of what one call will do, from its sizes alone.

use super::cost::{UNKNOWN_TRIPS, weight};
use std::collections::{BTreeSet, HashMap, HashSet};
use trefoil_ir::{Constant, Definition, Function, InstData, Op, Region, Sketch, Value, eval};

/// The trips assumed of a loop around launches whose bounds are not known in advance.
const UNKNOWN_STEPS: f64 = 16.0;

/// A loop's index counts as its middle value, and a branch that cannot be foreseen as its larger arm.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Workload {
    /// In all iterations together.
    pub operations: f64,
    /// Those that must follow each other, however many iterations run at once.
    pub depth: f64,
    /// How often an outermost parallel loop starts.
    pub launches: f64,
    /// Of the allocations outside parallel loops, each counted once.
    pub temporary_bytes: f64,
}

impl Workload {
    /// For a normalised function. The time that it takes grows with the function, but not with the sizes.
    pub fn new(f: &Function, arguments: &[Sketch]) -> Self {
        let mut walker = Walker { f, known: HashMap::new() };
        for (&param, argument) in f.params().iter().zip(arguments) {
            let value = match *argument {
                Sketch::Scalar(value) => value,
                Sketch::Array(bytes) => (bytes / f.scalar(param).bytes()).into(),
            };
            walker.known.insert(param, value);
        }
        walker.region(f.body, false)
    }

    /// The positions of the integer and `bool` parameters on which a loop's bounds, an allocation's size, or
    /// a branch around a loop depend.
    pub fn steering_params(f: &Function) -> BTreeSet<usize> {
        let steering = f.walk(f.body).map(|inst| &f[inst]).flat_map(|inst| match inst.op {
            Op::For | Op::Parallel(_) => &inst.operands[..2],
            Op::Loop => &f[inst.regions[0]].yields[..1],
            Op::Alloc(_) => &inst.operands[..],
            Op::If if inst.regions.iter().any(|&arm| f.contains(arm, Op::is_loop)) => &inst.operands[..],
            _ => &[],
        });
        let (mut pending, mut seen): (Vec<Value>, _) = (steering.copied().collect(), HashSet::new());
        let mut params = BTreeSet::new();
        while let Some(value) = pending.pop() {
            if f.ty(value).is_array() || f.scalar(value).is_float() || !seen.insert(value) {
                continue;
            }
            let source = match f[value].definition {
                Definition::Param(region, at) if region == f.body => {
                    params.insert(at);
                    continue;
                }
                Definition::Param(region, _) => f[region].owner,
                Definition::Result(inst, _) => Some(inst).filter(|&inst| !f[inst].op.is_access()),
                Definition::Constant(_) => None,
            };
            for inst in source.iter().map(|&inst| &f[inst]) {
                pending.extend(
                    inst.operands.iter().chain(inst.regions.iter().flat_map(|&inner| &f[inner].yields)),
                );
            }
        }
        params
    }

    fn add(&mut self, other: Self) {
        self.operations += other.operations;
        self.depth += other.depth;
        self.launches += other.launches;
        self.temporary_bytes += other.temporary_bytes;
    }
}

struct Walker<'a> {
    f: &'a Function,
    /// For an array, its length.
    known: HashMap<Value, Constant>,
}

impl Walker<'_> {
    fn value(&self, value: Value) -> Option<Constant> {
        self.f.constant(value).or_else(|| self.known.get(&value).copied())
    }

    /// Passes on what is known of the last values of one list to those of the other.
    fn pass_on(&mut self, to: &[Value], from: &[Value]) {
        for (&to, &from) in to.iter().rev().zip(from.iter().rev()) {
            self.known.extend(self.value(from).map(|value| (to, value)));
        }
    }

    fn region(&mut self, region: Region, is_inner: bool) -> Workload {
        let (f, mut total) = (self.f, Workload::default());
        for inst in f[region].insts.iter().map(|&inst| &f[inst]) {
            let operations = weight(&inst.op);
            total.add(Workload { operations, depth: operations, ..Workload::default() });
            match inst.op {
                Op::If => total.add(self.branch(inst, is_inner)),
                Op::Loop | Op::For | Op::Parallel(_) => total.add(self.repeat(inst, is_inner)),
                Op::Scope | Op::Spawn(_) => total.add(self.region(inst.regions[0], is_inner)),
                Op::Len => self.pass_on(&inst.results, &inst.operands),
                Op::Alloc(element) => {
                    self.pass_on(&inst.results, &inst.operands);
                    let length = self.value(inst.operands[0]).filter(|_| !is_inner).map_or(0, Constant::bits);
                    total.temporary_bytes += length as f64 * element.bytes() as f64;
                }
                _ if inst.op.is_pure() => {
                    let operands: Option<Vec<Constant>> =
                        inst.operands.iter().map(|&x| self.value(x)).collect();
                    let result = operands.and_then(|operands| eval::pure(&inst.op, &operands));
                    self.known.extend(result.map(|result| (inst.results[0], result)));
                }
                _ => {}
            }
        }
        total
    }

    fn branch(&mut self, inst: &InstData, is_inner: bool) -> Workload {
        let arms = match self.value(inst.operands[0]) {
            Some(holds) => std::slice::from_ref(&inst.regions[usize::from(holds.bits() == 0)]),
            None => &inst.regions[..],
        };
        let loads = arms.iter().map(|&arm| (arm, self.region(arm, is_inner)));
        let (arm, load) =
            loads.max_by(|a, b| a.1.operations.total_cmp(&b.1.operations)).expect("it has arms");
        self.pass_on(&inst.results, &self.f[arm].yields);
        load
    }

    fn repeat(&mut self, inst: &InstData, is_inner: bool) -> Workload {
        let (f, body, is_parallel) = (self.f, inst.regions[0], inst.op.is_parallel());
        let bound = |at: usize| self.value(*inst.operands.get(at).filter(|_| inst.op != Op::Loop)?);
        let trips = match bound(0).zip(bound(1)) {
            Some((start, end)) => {
                let middle = Constant::int(start.ty(), start.as_int().midpoint(end.as_int()));
                self.known.insert(f[body].params[0], middle);
                (end.as_int() - start.as_int()).max(0) as f64
            }
            None if !is_inner && f.contains(body, Op::is_parallel) => UNKNOWN_STEPS,
            None => UNKNOWN_TRIPS as f64,
        };
        // Arrays that trade places mostly have one length.
        let carried =
            inst.results.iter().rev().zip(f[body].params.iter().rev()).zip(inst.operands.iter().rev());
        for ((&result, &param), &initial) in carried.filter(|((result, _), _)| f.ty(**result).is_array()) {
            [result, param].into_iter().for_each(|array| self.pass_on(&[array], &[initial]));
        }
        let each = self.region(body, is_inner || is_parallel);
        Workload {
            operations: trips * (each.operations + 1.0),
            depth: if is_parallel { each.depth } else { trips * (each.depth + 1.0) },
            launches: if is_parallel { f64::from(!is_inner) } else { trips * each.launches },
            ..each
        }
    }
}
