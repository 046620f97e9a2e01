//! Whether a group of threads can run one iteration together, and what it gains by that.

use super::{is_scattered, writes};
use crate::nest::reduction::Reduction;
use std::collections::HashSet;
use trefoil_envelope::segments::{holds_parallel, segments};
use trefoil_ir::{Function, Inst, Op, Region, Value};
use trefoil_passes::analysis::{Lanes, Ranges, Roots};

pub struct Team {
    /// As [`Body::serial`](super::Body::serial), but with all parallel loops.
    pub function: Function,
    /// Whether neighbouring iterations of the inner loops touch memory closer together than those of the nest.
    pub is_denser: bool,
    /// Whether an inner loop keeps the fixed order, for which a lone thread needs an array.
    pub has_ordered_loop: bool,
    roots: Roots,
    written: HashSet<Value>,
}

impl Team {
    pub fn new(f: Function) -> Option<Self> {
        let loops: Vec<Inst> = f.walk(f.body).filter(|&inst| f[inst].op.is_parallel()).collect();
        // The lines of one position must come in order.
        if loops.is_empty() || f.contains(f.body, |op| matches!(op, Op::Print(_))) {
            return None;
        }
        let ranges = Ranges::new(&f);
        let outer = Lanes::along(&f, &ranges, *f.params().last()?);
        let gain = |&inner: &Inst| {
            let scattered = |lanes| scattered_accesses(&f, f[inner].regions[0], lanes) as isize;
            scattered(&outer) - scattered(&Lanes::new(&f, &ranges, inner))
        };
        let is_outermost = |inst: &&Inst| {
            f.ancestors(f[**inst].parent)
                .filter_map(|region| f[region].owner)
                .all(|owner| !f[owner].op.is_parallel())
        };
        let is_denser = loops.iter().filter(is_outermost).map(gain).sum::<isize>() > 0;
        let has_ordered_loop = loops.iter().any(|&inner| Reduction::of(&f, &f[inner]).is_ordered());
        let roots = Roots::new(&f);
        let team =
            Self { is_denser, has_ordered_loop, written: roots.written(&f, f.body), roots, function: f };
        team.can_share(team.function.body).then_some(team)
    }

    /// Whether any of the instructions may touch an array that the iteration writes.
    pub fn touches_written(&self, insts: &[Inst]) -> bool {
        let f = &self.function;
        with_nested(f, insts).map(|inst| &f[inst]).any(|inst| {
            writes(&inst.op)
                || inst.op.is_access() && self.written.contains(&self.roots.class(inst.operands[0]))
        })
    }

    /// Threads cannot hand each other arrays, nor share a local one.
    fn can_share(&self, region: Region) -> bool {
        let f = &self.function;
        segments(f, region, |inst| holds_parallel(f, inst)).iter().all(|segment| match *segment.insts {
            [inst] if f[inst].op.is_parallel() => true,
            [inst] if holds_parallel(f, inst) => f[inst].regions.iter().all(|&inner| self.can_share(inner)),
            _ => {
                let gives_array = segment.outputs.iter().any(|&output| f.ty(output).is_array());
                let allocates = with_nested(f, segment.insts).any(|inst| matches!(f[inst].op, Op::Alloc(_)));
                !(gives_array && (allocates || self.touches_written(segment.insts)))
            }
        })
    }
}

fn with_nested<'f>(f: &'f Function, insts: &'f [Inst]) -> impl Iterator<Item = Inst> {
    insts.iter().flat_map(|&inst| trefoil_envelope::segments::with_nested(f, inst))
}

fn scattered_accesses(f: &Function, region: Region, lanes: &Lanes) -> usize {
    f.walk(region).filter(|&inst| is_scattered(&f[inst], lanes)).count()
}
