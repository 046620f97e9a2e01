//! Finds the loops that count: `for (...; i < bound; i += step)`, and the like.

use super::{Flow, Loop, Web};
use crate::class::{Arithmetic, Code, Instr, Literal, Test};
use std::ops::Range;
use trefoil_ir::{Binary, Compare, Scalar};

/// A loop whose first block only compares a counter with a bound, and whose last block steps the counter.
#[derive(Clone)]
pub(crate) struct Counted {
    pub counter: Web,
    /// The type in which the counter wraps.
    pub ty: Scalar,
    /// The loop goes on while `counter <op> bound`.
    pub op: Compare,
    /// The instructions that compute the bound, from variables that the loop leaves alone. None stands for 0.
    pub bound: Range<usize>,
    pub step: Step,
    pub body: usize,
    pub exit: usize,
    /// Whether the loop touches arrays, or makes calls that may.
    pub may_index: bool,
    /// Whether it may end early, and the counter is read afterwards.
    pub is_search: bool,
}

#[derive(Clone)]
pub(crate) enum Step {
    Constant(i64),
    /// What these instructions compute is added or subtracted.
    Computed(Binary, Range<usize>),
}

pub(super) fn find(code: &Code, flow: &mut Flow) {
    for header in 0..flow.blocks.len() {
        let Some(mut found) = flow.blocks[header].heads.take() else { continue };
        let is_store = |&at: &usize| matches!(code.instrs[at], Instr::Store(_) | Instr::Increment(..));
        let instrs = found.members.iter().flat_map(|&member| flow.blocks[member].instrs.clone());
        let stores: Vec<usize> = instrs.filter(is_store).collect();
        found.assigned = stores.iter().map(|&store| flow.webs.at[store]).collect();
        found.counted = Finder { code, flow, header, found: &found, stores }.counted();
        flow.blocks[header].heads = Some(found);
    }
}

struct Finder<'a> {
    code: &'a Code,
    flow: &'a Flow,
    header: usize,
    found: &'a Loop,
    stores: Vec<usize>,
}

impl Finder<'_> {
    fn counted(&self) -> Option<Counted> {
        let Self { code, flow, found, .. } = self;
        let Range { start, end } = flow.blocks[self.header].instrs;
        let branch = end - 1;
        let (compared, jumps_if, target) = match code.instrs[branch] {
            Instr::Branch(Test::Zero(op), target) => (Scalar::I32, op, target),
            Instr::Branch(Test::Numbers { ty, op, .. }, target) if ty.is_int() => (ty, op, target),
            _ => return None,
        };
        let [next, target] = [end, target].map(|at| flow.block_at[at]);
        let (op, body, exit) = match [next, target].map(|block| found.members.contains(&block)) {
            [true, false] => (jumps_if.negated(), next, target),
            [false, true] => (jumps_if, target, next),
            _ => return None,
        };
        let (counter, bound, is_first) = self.split(start..branch, &flow.operands.of[branch])?;
        let op = if is_first { op } else { op.swapped() };

        let mut latches = flow.blocks[self.header].predecessors.iter().filter(|&&from| from >= self.header);
        let latch = &flow.blocks[*latches.next().filter(|_| latches.next().is_none())?];
        let mut updates = self.stores.iter().filter(|&&store| flow.webs.at[store] == counter);
        let update = *updates.next().filter(|_| updates.next().is_none())?;
        if !latch.instrs.contains(&update) || latch.successors.len() != 1 {
            return None;
        }
        let (ty, step) = self.step(counter, update, latch.instrs.start)?;
        let rises = matches!(op, Compare::Lt | Compare::Le);
        let approaches = match step {
            Step::Constant(step) => step != 0 && step != i64::MIN && (step > 0) == rises,
            Step::Computed(..) => true,
        };
        let mut instrs =
            found.members.iter().flat_map(|&member| &code.instrs[flow.blocks[member].instrs.clone()]);
        let may_index = instrs.any(|instr| match instr {
            Instr::Invoke(_, callee) => &*callee.class != "java/lang/Math",
            _ => matches!(instr, Instr::LoadElement(_) | Instr::StoreElement(_)),
        });
        let leads_out = |&member: &usize| {
            flow.blocks[member]
                .successors
                .iter()
                .any(|&to| !found.members.contains(&to) && flow.webs.is_live(counter, to))
        };
        let is_search = found.members.iter().filter(|&&member| member != self.header).any(leads_out);
        (approaches && !matches!(op, Compare::Eq | Compare::Ne) && ty.bits() <= compared.bits())
            .then_some(Counted { counter, ty, op, bound, step, body, exit, may_index, is_search })
    }

    /// Of the two operands that these instructions compute, one is a variable that the loop assigns, and
    /// the other does not change. Gives both, and whether the variable comes first.
    fn split(&self, instrs: Range<usize>, operands: &[usize]) -> Option<(Web, Range<usize>, bool)> {
        let (first, last) = (*operands.first()?, *operands.last()?);
        let rest_is_idle =
            |from: usize| (from..instrs.end).all(|at| matches!(self.code.instrs[at], Instr::Nop));
        if !instrs.contains(&first) || !instrs.contains(&last) || !rest_is_idle(last + 1) {
            return None;
        }
        let sides = [instrs.start..first + 1, first + 1..last + 1];
        let variable = |side: &Range<usize>| match self.code.instrs[side.clone()] {
            [Instr::Load { .. }]
            | [Instr::Load { .. }, Instr::Convert { from: Scalar::I32, to: Scalar::I64 }] => {
                Some(self.flow.webs.at[side.start]).filter(|web| self.found.assigned.contains(web))
            }
            _ => None,
        };
        [0, 1].into_iter().find_map(|side| {
            let other = sides[1 - side].clone();
            Some((variable(&sides[side])?, other.clone(), side == 0)).filter(|_| self.is_steady(other))
        })
    }

    /// Whether instructions take nothing from before them, and use no variable that the loop assigns.
    fn is_steady(&self, instrs: Range<usize>) -> bool {
        instrs.clone().all(|at| match self.code.instrs[at] {
            Instr::Load { .. } => !self.found.assigned.contains(&self.flow.webs.at[at]),
            Instr::Store(_) | Instr::Increment(..) => false,
            Instr::Duplicate { slots: 1, under: 0 } => {
                matches!(self.code.instrs[instrs.start..at], [.., Instr::New(_)])
            }
            Instr::Pop(_) | Instr::Duplicate { .. } | Instr::Swap => false,
            _ => self.flow.operands.of[at].iter().all(|source| instrs.contains(source)),
        })
    }

    fn step(&self, counter: Web, update: usize, earliest: usize) -> Option<(Scalar, Step)> {
        let instr = |source: usize| self.code.instrs.get(source).filter(|_| source >= earliest);
        let operand = |source: usize| self.flow.operands.of[source][0];
        if let Instr::Increment(_, step) = self.code.instrs[update] {
            return Some((Scalar::I32, Step::Constant(step.into())));
        }
        let (narrowed, sum) = match *instr(operand(update))? {
            Instr::Convert { from: Scalar::I32, to } if to.bits() < 32 => {
                (Some(to), operand(operand(update)))
            }
            _ => (None, operand(update)),
        };
        let Instr::Arithmetic(Arithmetic::Plain(op @ (Binary::Add | Binary::Sub)), ty) = *instr(sum)? else {
            return None;
        };
        let start = operand(sum);
        instr(start)?;
        let (variable, amount, is_first) = self.split(start..sum, &self.flow.operands.of[sum])?;
        let step = match self.code.instrs[amount.clone()] {
            [Instr::Push(Literal::Number(step))] if ty.is_int() => Step::Constant(
                i64::try_from(if op == Binary::Add { step.as_int() } else { -step.as_int() }).ok()?,
            ),
            _ => Step::Computed(op, amount),
        };
        (variable == counter && (is_first || op == Binary::Add) && ty.is_int())
            .then_some((narrowed.unwrap_or(ty), step))
    }
}
