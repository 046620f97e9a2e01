//! Finds the breaches of `parallel` that the loop's bounds prove.
//!
//! Whether `a[i] = a[i + k]` is one depends on `k` and on the number of iterations. So a suspect
//! pair of accesses gets a check before the loop. It picks two iterations, computes the indices and
//! conditions of both accesses just as those iterations would, and fails if they meet. Analysis
//! only guides the pick: however wrong it is, a correct program passes.

mod witness;

use crate::{
    recipe::Recipe,
    sharing::{Sharing, element, parallel_loops},
};
use std::{collections::HashMap, sync::Arc};
use trefoil_ir::{Binary, FaultKind, Function, Inst, Message, Op, Rewrite, Rewriter, Template, Value};
use trefoil_passes::analysis::{Poly, Ranges};

/// The most checks before one loop.
const MAX_CHECKS: usize = 4;

/// Two accesses by which two iterations may meet.
struct Suspect {
    write: Site,
    other: Site,
    pattern: Pattern,
    /// Whether it is a race in any loop that is long enough.
    is_likely: bool,
}

/// An access, and how to tell outside the loop whether and where an iteration makes it.
struct Site {
    access: Inst,
    /// The branches and loops around it within the parallel loop, and whether it is in their first region.
    path: Vec<(Inst, bool)>,
    recipe: Recipe,
}

/// How the two indices move with the iteration.
#[derive(Clone, Copy)]
enum Pattern {
    /// In step, or not at all: `a[i]` and `a[i + k]`.
    Shifted,
    /// The write moves, and the other stands still: `a[i]` and `a[k]`.
    Crossing,
    /// Towards each other: `a[i]` and `a[n - i]`.
    Mirrored,
    /// One access comes back to an element after this many iterations and this many more:
    /// `a[i % n]`, `a[i & mask]` and `a[i / n]`.
    Periodic(Option<Value>, i128),
}

/// The function with checks for its suspects.
pub(crate) fn check_races(f: Function) -> Function {
    let suspects = find_suspects(&Sharing::new(&f, &Ranges::new(&f)));
    if suspects.is_empty() { f } else { Checker { rewriter: Rewriter::new(&f), suspects }.run() }
}

fn find_suspects(sharing: &Sharing) -> HashMap<Inst, Vec<Suspect>> {
    let f = sharing.f;
    let mut suspects: HashMap<Inst, Vec<Suspect>> = HashMap::new();
    for (owner, accesses) in sharing.groups() {
        // Inside another parallel loop, a check is paid for again and again.
        let is_cheap = parallel_loops(f, f[owner].parent).next().is_none();
        let writes = accesses.iter().filter(|&&access| !matches!(f[access].op, Op::Load(_)));
        let pairs = writes.flat_map(|&write| accesses.iter().map(move |&other| (write, other)));
        for (write, other) in pairs.take_while(|_| sharing.may_compare()) {
            if let Some(found) =
                suspect(sharing, owner, write, other).filter(|found| found.is_likely || is_cheap)
            {
                suspects.entry(owner).or_default().push(found);
            }
        }
    }
    suspects
}

/// A check that names both accesses.
pub(crate) fn race_check(f: &Function, template: Template, write: Inst, other: Inst) -> Op {
    Op::Check(
        FaultKind::Race,
        Arc::new(Message { template, loc: f[write].loc.clone(), other: f[other].loc.clone() }),
    )
}

fn suspect(sharing: &Sharing, owner: Inst, write: Inst, other: Inst) -> Option<Suspect> {
    let f = sharing.f;
    let ((array, _, ty), (other_array, _, other_ty)) = (element(f, write), element(f, other));
    let is_one_array = (array, ty) == (other_array, other_ty) && !f.is_defined_in(array, f[owner].regions[0]);
    if !is_one_array || may_meet(f, write, other) {
        return None;
    }
    let (pattern, is_regular) = pattern(sharing, owner, write, other)?;
    let is_cleared = match pattern {
        Pattern::Crossing => sharing.misses(owner, other, write),
        _ => sharing.are_disjoint(owner, write, other),
    };
    if is_cleared {
        return None;
    }
    let (write, other) = (Site::new(f, owner, write)?, Site::new(f, owner, other)?);
    let always_run = write.path.iter().chain(&other.path).all(|&(inst, _)| f[inst].op != Op::If);
    Some(Suspect { write, other, pattern, is_likely: is_regular && always_run })
}

/// Whether iterations are allowed to share an element by these two.
fn may_meet(f: &Function, a: Inst, b: Inst) -> bool {
    f[a].op == f[b].op
        && (f[a].op != Op::Store
            || (f[a].operands[2] == f[b].operands[2] && f.constant(f[a].operands[2]).is_some()))
}

/// The pattern, and whether the accesses meet at a constant distance in iterations.
fn pattern(sharing: &Sharing, owner: Inst, write: Inst, other: Inst) -> Option<(Pattern, bool)> {
    let footprints = &sharing.footprints;
    let Some(stride) = footprints.stride(owner, write) else {
        return Some((period(sharing, owner, write).filter(|_| write == other)?, false));
    };
    let (other_stride, zero) = (footprints.stride(owner, other)?, Poly::default());
    let distance = &footprints.offset(other)? - &footprints.offset(write)?;
    match other_stride {
        same if same == stride && stride == zero => distance
            .as_constant()
            .is_none_or(|bytes| bytes == 0)
            .then_some((Pattern::Shifted, distance == zero)),
        same if same == stride => Some((Pattern::Shifted, is_multiple(&distance, &stride))),
        still if still == zero => Some((Pattern::Crossing, false)),
        opposite => (opposite == -&stride).then_some((Pattern::Mirrored, false)),
    }
}

/// Whether `whole` is `part` times a constant other than zero.
fn is_multiple(whole: &Poly, part: &Poly) -> bool {
    let ratio = whole.terms().zip(part.terms()).next().map(|((_, whole), (_, part))| whole / part);
    ratio.and_then(|ratio| part.times(&ratio.into())).is_some_and(|product| product == *whole)
}

fn period(sharing: &Sharing, owner: Inst, access: Inst) -> Option<Pattern> {
    let f = sharing.f;
    let varies = |value| f.is_defined_in(value, f[owner].regions[0]);
    let varying: Vec<Value> =
        sharing.footprints.offset(access)?.values().filter(|&value| varies(value)).collect();
    let &[atom] = &varying[..] else { return None };
    match f.expression(atom)? {
        (_, &[_, second]) if varies(second) => None,
        (Op::Binary(Binary::Rem), &[_, modulus]) => Some(Pattern::Periodic(Some(modulus), 0)),
        (Op::Binary(Binary::And), &[_, mask]) => Some(Pattern::Periodic(Some(mask), 1)),
        (Op::Binary(Binary::Div | Binary::Shr), _) => Some(Pattern::Periodic(None, 1)),
        _ => None,
    }
}

impl Site {
    fn new(f: &Function, owner: Inst, access: Inst) -> Option<Self> {
        let around = f.ancestors(f[access].parent).take_while(|&region| region != f[owner].regions[0]);
        let path: Vec<(Inst, bool)> = around
            .filter_map(|region| f[region].owner.map(|inst| (inst, f[inst].regions[0] == region)))
            .collect();
        let deciding = path.iter().flat_map(|&(inst, _)| match f[inst].op {
            Op::If => &f[inst].operands[..],
            Op::Loop => &[],
            _ => &f[inst].operands[..2],
        });
        let recipe = Recipe::new(f, owner, deciding.copied().chain([f[access].operands[1]]), |data| {
            data.op.is_pure()
        })?;
        Some(Self { access, path, recipe })
    }
}

struct Checker<'a> {
    rewriter: Rewriter<'a>,
    suspects: HashMap<Inst, Vec<Suspect>>,
}

impl<'a> Rewrite<'a> for Checker<'a> {
    fn rewriter(&mut self) -> &mut Rewriter<'a> {
        &mut self.rewriter
    }

    fn inst(&mut self, inst: Inst) {
        let mut suspects = self.suspects.remove(&inst).unwrap_or_default();
        suspects.sort_by_key(|suspect| !suspect.is_likely);
        for suspect in suspects.iter().take(MAX_CHECKS) {
            witness::check(&mut self.rewriter, inst, suspect);
        }
        self.copy(inst);
    }
}
