//! Finds the loops that become one.

use super::member::{Access, Facts, Member};
use std::collections::HashSet;
use trefoil_ir::{Function, Inst, Op, Value};

/// A larger loop would lose more in registers and in compile time than it saves in memory traffic.
const MAX_SIZE: usize = 1500;
const MAX_MEMBERS: usize = 16;

pub struct Group {
    /// From the first member to the last, with what stands between them: arithmetic, checks and allocations.
    pub insts: Vec<Inst>,
    pub members: Vec<Member>,
    /// The arithmetic that must wait for the members.
    pub deferred: HashSet<Inst>,
}

impl Group {
    /// The longest group that starts with the first of these instructions.
    pub fn starting(facts: &Facts, insts: &[Inst]) -> Option<Self> {
        let f = facts.f;
        let first = f[insts[0]].op.is_parallel().then(|| Member::new(facts, insts[0]))??;
        let mut group = Self { insts: Vec::new(), members: vec![first], deferred: HashSet::new() };
        let mut outcomes: HashSet<Value> = f[insts[0]].results.iter().copied().collect();
        let mut allocations = HashSet::new();
        for (at, &inst) in insts.iter().enumerate().skip(1) {
            let data = &f[inst];
            let uses_any = |values: &HashSet<Value>| {
                let inner = data.regions.iter().flat_map(|&region| f.uses(region));
                data.operands.iter().copied().chain(inner).any(|value| values.contains(&value))
            };
            match data.op {
                _ if data.op.is_pure() => {
                    if uses_any(&outcomes) || uses_any(&allocations) {
                        group.deferred.insert(inst);
                        outcomes.extend(&data.results);
                    }
                }
                Op::Check(..) | Op::Alloc(_) if !uses_any(&outcomes) => allocations.extend(&data.results),
                Op::Parallel(_) if !uses_any(&outcomes) => {
                    let Some(next) = Member::new(facts, inst).filter(|next| group.admits(facts, next)) else {
                        break;
                    };
                    outcomes.extend(&data.results);
                    group.members.push(next);
                    group.insts = insts[..=at].into();
                }
                _ => break,
            }
        }
        (group.members.len() > 1).then_some(group)
    }

    fn admits(&self, facts: &Facts, next: &Member) -> bool {
        self.gains_from(facts, next)
            && self.members.iter().all(|member| are_alike(facts, member, next))
            && self.members.iter().all(|member| keep_their_order(facts, member, next))
            // Of two loops that fault, the first fault would no longer be that of the first loop. And a
            // loop that would never have started must not keep a fault waiting.
            && (self.members.iter().all(|member| !member.may_fault(facts))
                || !next.has_loops && !next.may_fault(facts))
    }

    fn gains_from(&self, facts: &Facts, next: &Member) -> bool {
        let all = || self.members.iter().chain([next]);
        let classes: HashSet<Value> = next.accesses.iter().map(|access| access.class).collect();
        // A loop inside an iteration is where the time goes, and its schedule must not suffer.
        let spoils = |heavy: &Member| {
            let reduces = |member: &Member| !facts.f[member.axes[0]].results.is_empty();
            all().filter(|member| member.has_loops).count() > 1 || !reduces(heavy) && all().any(reduces)
        };
        self.members.len() < MAX_MEMBERS
            && all().map(|member| member.size).sum::<usize>() <= MAX_SIZE
            && self.members.iter().flat_map(|member| &member.accesses).any(|own| classes.contains(&own.class))
            && !all().find(|member| member.has_loops).is_some_and(spoils)
    }

    /// The member whose math mode an axis takes, since the order of a float sum depends on that.
    pub fn leader(&self, f: &Function, axis: usize) -> &Member {
        let rounds = |member: &&Member| f.has_rounding_reduction(&f[member.axes[axis]]);
        self.members.iter().find(rounds).unwrap_or(&self.members[0])
    }
}

/// Whether two boxes can be the same, and their reductions share a loop.
fn are_alike(facts: &Facts, a: &Member, b: &Member) -> bool {
    let f = facts.f;
    let are_alike = |(&a, &b): (&Inst, &Inst)| {
        let (a, b) = (&f[a], &f[b]);
        let may_be_equal = |at: usize| {
            let difference = &facts.footprints.poly(a.operands[at]) - &facts.footprints.poly(b.operands[at]);
            difference.as_constant().is_none_or(|difference| difference == 0)
        };
        f.ty(a.operands[0]) == f.ty(b.operands[0])
            && (0..2).all(may_be_equal)
            && (a.fast == b.fast || !f.has_rounding_reduction(a) || !f.has_rounding_reduction(b))
    };
    a.axes.len() == b.axes.len() && a.axes.iter().zip(&b.axes).all(are_alike)
}

/// Whether what one writes, the other touches in the same iteration alone.
fn keep_their_order(facts: &Facts, a: &Member, b: &Member) -> bool {
    [(a, b), (b, a)].into_iter().all(|(writer, other)| {
        writer.accesses.iter().filter(|access| access.writes).all(|write| {
            let is_safe = |access: &Access| {
                access.class != write.class || writer.keeps_to_one_iteration(facts, write, access)
            };
            other.accesses.iter().all(is_safe)
        })
    })
}
