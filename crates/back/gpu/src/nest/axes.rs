//! Finds the nested parallel loops that make a box, whose iterations threads can share out as one.

use trefoil_ir::{Function, Inst, Op, Reducer};
use trefoil_passes::analysis::Roots;

pub const MAX_AXES: usize = 4;

/// The most instructions ahead of an inner loop that each of its iterations may repeat.
const MAX_REPEATED: usize = 64;

/// The nest's own loop, and then each inner one that is an axis.
pub fn axes(nest: &Function) -> Vec<Inst> {
    let outermost = *nest[nest.body].insts.last().expect("a nest ends with its loop");
    let roots = Roots::new(nest);
    let written = roots.written(nest, nest.body);
    let bears_repeating = |inst: Inst| match nest[inst].op {
        Op::Load(_) => !written.contains(&roots.class(nest[inst].operands[0])),
        Op::Check(..) | Op::If => true,
        Op::Math(_) => false,
        ref op => op.is_pure(),
    };
    let next_axis = |&outer: &Inst| {
        let body = nest[outer].regions[0];
        let inner = nest[body].insts.last().copied().filter(|&inst| nest[inst].op.is_parallel())?;
        let ahead: Vec<Inst> = nest.walk(body).take_while(|&inst| inst != inner).collect();
        let is_rectangular = nest[inner].operands[..2]
            .iter()
            .all(|&bound| !nest.is_defined_in(bound, nest[outermost].regions[0]));
        let is_light = ahead.len() <= MAX_REPEATED && ahead.into_iter().all(bears_repeating);
        (is_rectangular && is_light && passes_terms_on(nest, outer, inner)).then_some(inner)
    };
    std::iter::successors(Some(outermost), next_axis).take(MAX_AXES).collect()
}

/// Whether reducing the inner loop's terms straight into the outer loop gives the same results.
fn passes_terms_on(f: &Function, outer: Inst, inner: Inst) -> bool {
    let (outer, inner) = (&f[outer], &f[inner]);
    let Op::Parallel(reducers) = &outer.op else { return false };
    let [outer_initial, initial] = [outer, inner].map(|inst| &inst.operands[2..]);
    let regroups = |(reducer, at): (Reducer, std::ops::Range<usize>)| {
        let (first, ty) = (f.constant(initial[at.start]), f.scalar(initial[at.start]));
        match reducer {
            Reducer::Fold(op) => {
                first == op.identity(ty) && (!reducer.rounds(ty) || outer.fast && inner.fast)
            }
            Reducer::Best { .. } => {
                first == Some(false.into()) && initial[at.start + 1] == outer_initial[at.start + 1]
            }
        }
    };
    outer.op == inner.op
        && f[outer.regions[0]].yields == inner.results
        && Reducer::positions(reducers).all(regroups)
}
