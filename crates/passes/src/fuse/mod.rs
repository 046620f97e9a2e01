//! Makes one loop of outermost parallel loops that follow each other over the same indices.
//!
//! A `group` is loops that meet in memory only within an iteration, and of which one at most can fault.
//! A guard tests the rest: that their bounds are equal, and that no other check fails. Where it passes,
//! `merge` runs them as one, with the `temporaries` between them as plain values. Otherwise they run as
//! they were written, and only then are those allocated.

mod group;
mod member;
mod merge;
mod temporaries;

use crate::analysis::{Footprints, Ranges, Roots};
use group::Group;
use member::Facts;
use merge::Merger;
use std::{
    collections::{HashMap, HashSet},
    fmt,
    sync::Arc,
};
use temporaries::Temporaries;
use trefoil_ir::{Binary, Compare, Function, Inst, Loc, Op, Region, Rewrite, Rewriter, Value, Values};

/// Loops that became one. It prints as a sentence for users.
#[derive(Debug)]
pub struct Fusion {
    /// Where they stand.
    pub loops: Vec<Loc>,
    /// The temporaries that it does without: their names, if they have any, and where they are made.
    pub needless: Vec<(Option<Arc<str>>, Loc)>,
}

impl fmt::Display for Fusion {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let loops: Vec<String> = self.loops.iter().map(Loc::to_string).collect();
        write!(f, "fused the loops at {}", loops.join(", "))?;
        let name = |(name, loc): &(Option<Arc<str>>, Loc)| match name {
            Some(name) => format!("`{name}`"),
            None => format!("the array at {loc}"),
        };
        match &self.needless.iter().map(name).collect::<Vec<_>>()[..] {
            [] => Ok(()),
            names => write!(f, ", with no memory for {}", names.join(", ")),
        }
    }
}

/// Fuses what it can, and says what that was. The function must be simplified. Simplify afterwards.
pub fn fuse(f: &Function) -> (Function, Vec<Fusion>) {
    let ranges = Ranges::new(f);
    let facts = Facts { f, ranges: &ranges, footprints: Footprints::new(f, &ranges), roots: Roots::new(f) };
    let mut groups = Vec::new();
    find_groups(&facts, f.body, &mut groups);
    if groups.is_empty() {
        return (f.clone(), Vec::new());
    }

    let mut uses = HashMap::new();
    f.uses(f.body).for_each(|value| *uses.entry(value).or_default() += 1);
    let (mut starts, mut taken, mut fusions) = (HashMap::new(), HashSet::new(), Vec::new());
    let temporaries: Vec<_> = groups.iter().map(|group| Temporaries::of(&facts, group, &uses)).collect();
    let needless = temporaries.iter().flat_map(|temporaries| &temporaries.allocations).copied().collect();
    for (group, temporaries) in groups.iter().zip(&temporaries) {
        starts.insert(group.insts[0], (group, temporaries));
        taken.extend(&group.insts);
        let describe = |&inst: &Inst| (f[f[inst].results[0]].name.clone(), f[inst].loc.clone());
        fusions.push(Fusion {
            loops: group.members.iter().map(|member| f[member.axes[0]].loc.clone()).collect(),
            needless: temporaries.allocations.iter().map(describe).collect(),
        });
    }
    (Fuser { rewriter: Rewriter::new(f), facts: &facts, starts, taken, needless }.run(), fusions)
}

fn find_groups(facts: &Facts, region: Region, groups: &mut Vec<Group>) {
    let mut rest = &facts.f[region].insts[..];
    while let Some(&first) = rest.first() {
        let (group, data) = (Group::starting(facts, rest), &facts.f[first]);
        if !data.op.is_parallel() {
            data.regions.iter().for_each(|&inner| find_groups(facts, inner, groups));
        }
        rest = &rest[group.as_ref().map_or(1, |group| group.insts.len())..];
        groups.extend(group);
    }
}

struct Fuser<'a, 'r> {
    rewriter: Rewriter<'a>,
    facts: &'r Facts<'a>,
    /// Each group, by its first instruction.
    starts: HashMap<Inst, (&'r Group, &'r Temporaries)>,
    /// The instructions of all groups.
    taken: HashSet<Inst>,
    /// The allocations that move to where their groups run unfused.
    needless: HashSet<Inst>,
}

impl<'a> Rewrite<'a> for Fuser<'a, '_> {
    fn rewriter(&mut self) -> &mut Rewriter<'a> {
        &mut self.rewriter
    }

    fn inst(&mut self, inst: Inst) {
        match self.starts.get(&inst) {
            Some(&(group, temporaries)) => self.group(group, temporaries),
            None if self.taken.contains(&inst) || self.needless.contains(&inst) => {}
            None => self.copy(inst),
        }
    }
}

impl Fuser<'_, '_> {
    fn group(&mut self, group: &Group, temporaries: &Temporaries) {
        let old = self.rewriter.old;
        let is_own = |inst: &Inst| temporaries.allocations.contains(inst);
        let insts = group.insts.iter().copied().filter(|inst| is_own(inst) || !self.needless.contains(inst));
        let (arithmetic, effects): (Vec<Inst>, Vec<Inst>) = insts.partition(|&inst| old[inst].op.is_pure());
        let (after, before): (Vec<Inst>, _) =
            arithmetic.iter().partition(|inst| group.deferred.contains(inst));
        let kept: Vec<Inst> = effects.iter().copied().filter(|inst| !is_own(inst)).collect();
        let outputs: Values = kept.iter().flat_map(|&inst| old[inst].results.clone()).collect();

        self.copy_all(before);
        self.rewriter.imitate(group.insts[0]);
        let guard = self.guard(group);
        let arms = [true, false].map(|is_fused| {
            self.rewriter.new.begin(&[]);
            if is_fused {
                self.copy_all(kept.iter().copied().filter(|&inst| matches!(old[inst].op, Op::Alloc(_))));
                Merger::emit(&mut self.rewriter, self.facts, group, temporaries);
            } else {
                self.copy_all(temporaries.allocations.iter().copied().filter(|inst| !effects.contains(inst)));
                self.copy_all(effects.iter().copied());
            }
            let yields = self.rewriter.values(&outputs);
            self.rewriter.new.end(&yields)
        });
        self.rewriter.imitate(group.insts[0]);
        let results = self.rewriter.new.push(Op::If, &[guard], &arms);
        self.rewriter.bind_all(&outputs, &results);
        self.copy_all(after);
    }

    fn copy_all(&mut self, insts: impl IntoIterator<Item = Inst>) {
        insts.into_iter().for_each(|inst| self.rewriter.copy(inst));
    }

    fn guard(&mut self, group: &Group) -> Value {
        let (old, rewriter) = (self.rewriter.old, &mut self.rewriter);
        let bounds_of = |rewriter: &mut Rewriter, axes: &[Inst]| -> Vec<Value> {
            axes.iter().flat_map(|&axis| rewriter.values(&old[axis].operands[..2])).collect()
        };
        let (whole, mut boxes) = (bounds_of(rewriter, &group.members[0].axes), Vec::new());
        for member in &group.members {
            boxes.push(bounds_of(rewriter, &member.axes));
            boxes.extend(member.proof(self.facts).map(|proof| proof.interior(rewriter).concat()));
        }
        let checks = group.insts.iter().filter(|&&inst| matches!(old[inst].op, Op::Check(..)));
        let mut conditions: Vec<Value> =
            checks.map(|&check| rewriter.value(old[check].operands[0])).collect();
        let pairs = boxes.iter().flat_map(|bounds| bounds.iter().zip(&whole)).filter(|(a, b)| a != b);
        conditions.extend(pairs.map(|(&a, &b)| rewriter.new.compare(Compare::Eq, a, b)));
        let holds = rewriter.new.literal(true);
        conditions.into_iter().fold(holds, |all, condition| rewriter.new.binary(Binary::And, all, condition))
    }
}
