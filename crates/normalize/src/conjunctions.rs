//! Turns `if a && b { .. }` into `if a { if b { .. } }`, where the body touches what `b` has loaded.
//!
//! Only then can the simplifier see that `if mask[i] && x[i] > best { best = x[i] }` adopts the
//! very value that it compares, or that `if inside && z < depth[k] { depth[k] = z }` replaces it.

use crate::{sharing::parallel_loops, uses::Uses};
use std::{
    cell::LazyCell,
    collections::{HashMap, HashSet},
};
use trefoil_ir::{Function, Inst, Op, Region, Rewrite, Rewriter, Value};

/// The most links of one chain that are nested, each of which deepens the function.
const MAX_LINKS: usize = 8;

/// The function with such branches nested, if its parallel loops have any. It is not yet simplified.
pub(crate) fn nest(f: &Function) -> Option<Function> {
    let uses = LazyCell::new(|| Uses::new(f));
    let (mut chains, mut moved) = (HashMap::new(), HashSet::new());
    let branches: Vec<Inst> = f.walk(f.body).filter(|&inst| is_one_armed(f, inst)).collect();
    // Backwards, so that a chain is found from its end.
    for &branch in branches.iter().rev() {
        if moved.contains(&branch) || chains.contains_key(&branch) {
            continue;
        }
        let earlier =
            |&inst: &Inst| conjunction_before(f, inst).filter(|_| uses.of(f[inst].operands[0]) == 1);
        let mut links: Vec<Inst> = std::iter::successors(earlier(&branch), earlier).take(MAX_LINKS).collect();
        let touched =
            LazyCell::new(|| arrays(f, f[branch].regions[0], |op| matches!(op, Op::Load(_) | Op::Store)));
        let loaded = |link: Inst| arrays(f, f[link].regions[0], |op| matches!(op, Op::Load(_)));
        if let Some(first) = links.iter().rposition(|&link| !loaded(link).is_disjoint(&touched)) {
            links.truncate(first + 1);
            links.reverse();
            moved.extend(links[1..].iter().copied().chain([branch]));
            chains.insert(links[0], (links, branch));
        }
    }
    (!chains.is_empty()).then(|| Nester { rewriter: Rewriter::new(f), chains, moved }.run())
}

fn is_one_armed(f: &Function, inst: Inst) -> bool {
    f[inst].op == Op::If && f[f[inst].regions[1]].insts.is_empty()
}

/// The `a && b` that stands just before a branch in a parallel loop, and is its condition.
fn conjunction_before(f: &Function, branch: Inst) -> Option<Inst> {
    let insts = &f[f[branch].parent].insts;
    let before = insts[insts.partition_point(|&inst| inst < branch).checked_sub(1)?];
    let is_conjunction = is_one_armed(f, before)
        && f[before].results[..] == f[branch].operands[..]
        && f.int_constant(f[f[before].regions[1]].yields[0]) == Some(0)
        && parallel_loops(f, f[branch].parent).next().is_some();
    is_conjunction.then_some(before)
}

/// The arrays of a region's own accesses of some kinds.
fn arrays(f: &Function, region: Region, is_wanted: fn(&Op) -> bool) -> HashSet<Value> {
    let accesses = f[region].insts.iter().filter(|&&inst| is_wanted(&f[inst].op));
    accesses.map(|&access| f[access].operands[0]).collect()
}

struct Nester<'a> {
    rewriter: Rewriter<'a>,
    /// By its first link, each `a && b && ..` with the branch that tests it.
    chains: HashMap<Inst, (Vec<Inst>, Inst)>,
    moved: HashSet<Inst>,
}

impl Nester<'_> {
    fn nest(&mut self, links: &[Inst], branch: Inst) {
        let old = self.rewriter.old;
        let Some((&link, rest)) = links.split_first() else { return self.copy(branch) };
        self.rewriter.new.begin(&[]);
        let second = self.splice(old[link].regions[0], &[]);
        self.rewriter.bind_all(&old[link].results, &second);
        self.nest(rest, branch);
        let yields = self.rewriter.values(&old[branch].results);
        let arms = [self.rewriter.new.end(&yields), self.region(old[branch].regions[1])];
        let first = self.rewriter.values(&old[link].operands);
        let results = self.rewriter.new.push(Op::If, &first, &arms);
        self.rewriter.bind_all(&old[branch].results, &results);
    }
}

impl<'a> Rewrite<'a> for Nester<'a> {
    fn rewriter(&mut self) -> &mut Rewriter<'a> {
        &mut self.rewriter
    }

    fn inst(&mut self, inst: Inst) {
        match self.chains.remove(&inst) {
            Some((links, branch)) => self.nest(&links, branch),
            None if self.moved.contains(&inst) => {}
            None => self.copy(inst),
        }
    }
}
