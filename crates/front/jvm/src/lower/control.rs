//! Turns a method's blocks into regions, in the places that [`Block`](crate::flow::Block) gives them.
//!
//! `next` is where control goes if it runs off the end of the current region.

use super::{
    Lowerer, Lowering, Stop,
    joins::{State, Target},
    reached,
    value::Val,
};
use crate::{
    class::Instr,
    descriptor::{Signature, scalar},
};
use std::collections::BTreeMap;
use trefoil_ir::{Binary, Compare, Op, Scalar, Unary, Value};

/// From this depth on, an `else` stands after its `if`, so that long chains do not nest.
const FLAT_DEPTH: usize = 64;

impl Lowerer<'_, '_> {
    /// Lowers a block and all that it dominates.
    fn tree(&mut self, block: usize, next: Option<Target>) -> Lowering {
        let flow = self.frame().flow.clone();
        let outcome = match &flow.blocks[block].heads {
            Some(found) => {
                self.followed_by(&found.followers, next, |this, next| this.repeat(block, found, next))
            }
            None => self.block(block, next),
        };
        reached(outcome).map(drop)
    }

    /// As [`tree`](Self::tree), without the loop that may start there.
    pub(super) fn block(&mut self, block: usize, next: Option<Target>) -> Lowering {
        let (method, flow) = (self.frame().method.clone(), self.frame().flow.clone());
        let (block, instrs) = (&flow.blocks[block], &method.code().instrs);
        let jump = block.instrs.clone().last().filter(|&at| instrs[at].targets(at).is_some());
        self.run(block.instrs.start..jump.unwrap_or(block.instrs.end))?;
        let Some(at) = jump else {
            return self
                .followed_by(&block.followers, next, |this, next| this.jump(block.successors[0], next));
        };
        self.locate(at);
        let to = |target: usize| flow.block_at[target];
        match &instrs[at] {
            Instr::Branch(..) => {
                let (condition, arms) = self.decide(at, block.condition.as_ref())?;
                self.followed_by(&block.followers, next, |this, next| this.branch(condition, arms, next))
            }
            Instr::Switch { cases, default } => {
                let key = self.pop_number(Scalar::I32)?;
                let cases = cases.iter().map(|&(key, target)| (key, to(target)));
                self.followed_by(&block.followers, next, |this, next| {
                    this.switch(key, cases, to(*default), next)
                })
            }
            &Instr::Goto(target) => {
                self.followed_by(&block.followers, next, |this, next| this.jump(to(target), next))
            }
            Instr::Throw => self.throw(),
            _ => {
                let stack = Vec::from_iter(self.returned()?);
                let state = State { stack, cells: std::mem::take(&mut self.state.cells), ..State::default() };
                self.leave_for(Target::Return, state, next);
                Ok(())
            }
        }
    }

    /// Lowers the current method's code, and returns its result.
    pub(super) fn body(&mut self) -> Lowering<Option<Val>> {
        let (method, flow) = (self.frame().method.clone(), self.frame().flow.clone());
        if let [_, only] = &flow.blocks[..]
            && only.successors.is_empty()
        {
            let last = only.instrs.end - 1;
            self.run(0..last)?;
            self.locate(last);
            return if let Instr::Throw = method.code().instrs[last] {
                self.throw()
            } else {
                self.returned()
            };
        }
        let join = self.open_join()?;
        self.frame_mut().joins.push((Target::Return, join));
        self.tree(0, Some(Target::Return))?;
        let (_, join) = self.frame_mut().joins.pop().expect("it was pushed");
        self.state = self.close_join(join)?;
        Ok(self.state.stack.pop())
    }

    fn returned(&mut self) -> Lowering<Option<Val>> {
        let method = self.frame().method.clone();
        let Some(ty) = Signature::of(&method.id.descriptor).result else { return Ok(None) };
        let val = self.pop()?;
        self.typed(val, scalar(ty)).map(Some)
    }

    /// Lowers `first` inside a labelled region for each follower, and each follower after its region.
    fn followed_by(
        &mut self,
        followers: &[usize],
        next: Option<Target>,
        first: impl FnOnce(&mut Self, Option<Target>) -> Lowering,
    ) -> Lowering {
        let before = |position: usize| followers.get(position).map(|&block| Target::Block(block)).or(next);
        followers.iter().rev().try_for_each(|&follower| self.open_join_before(follower))?;
        reached(first(self, before(0)))?;
        for (position, &follower) in followers.iter().enumerate() {
            let (_, join) = self.frame_mut().joins.pop().expect("it was pushed");
            if let Some(state) = reached(self.close_join(join))? {
                self.state = state;
                self.tree(follower, before(position + 1))?;
            }
        }
        Ok(())
    }

    pub(super) fn jump(&mut self, block: usize, next: Option<Target>) -> Lowering {
        let flow = self.frame().flow.clone();
        self.state.locals.retain(|&web, _| flow.webs.is_live(web, block));
        if self.frame().joins.iter().all(|(target, _)| *target != Target::Block(block)) {
            return self.tree(block, next);
        }
        let (mut state, instrs) = (std::mem::take(&mut self.state), self.frame().method.code().instrs.len());
        for (val, &source) in state.stack.iter_mut().zip(&flow.operands.entering[block]) {
            if source >= instrs {
                *val = self.held_as(val.clone(), flow.narrow.source_types[source])?;
            }
        }
        self.leave_for(Target::Block(block), state, next);
        Ok(())
    }

    fn leave_for(&mut self, target: Target, state: State, next: Option<Target>) {
        let joins = &mut self.frame_mut().joins;
        let position = joins.iter().rposition(|(open, _)| *open == target).expect("the region is open");
        let (_, mut join) = joins.remove(position);
        self.leave(&mut join, state, next == Some(target));
        self.frame_mut().joins.insert(position, (target, join));
    }

    fn branch(&mut self, condition: Value, [then, otherwise]: [usize; 2], next: Option<Target>) -> Lowering {
        match self.b.int_constant(condition) {
            Some(0) => return self.jump(otherwise, next),
            Some(_) => return self.jump(then, next),
            None if then == otherwise => return self.jump(then, next),
            None => {}
        }
        let (method, flow) = (self.frame().method.clone(), self.frame().flow.clone());
        let throws =
            |block: usize| matches!(method.code().instrs[flow.blocks[block].instrs.end - 1], Instr::Throw);
        if throws(then) || throws(otherwise) || self.depth() >= FLAT_DEPTH {
            let is_swapped = !throws(then) && (throws(otherwise) || otherwise < then);
            let (inner, rest) = if is_swapped { (otherwise, then) } else { (then, otherwise) };
            let condition = if is_swapped { self.unary(Unary::Not, condition) } else { condition };
            self.jump_if(condition, inner)?;
            return self.jump(rest, next);
        }
        let (state, loc) = (self.state.clone(), self.b.loc.clone());
        self.b.begin(&[]);
        self.jump(then, next)?;
        let first = self.b.end(&[]);
        (self.state, self.b.loc) = (state, loc.clone());
        self.b.begin(&[]);
        self.jump(otherwise, next)?;
        let second = self.b.end(&[]);
        self.b.loc = loc;
        self.b.push(Op::If, &[condition], &[first, second]);
        Ok(())
    }

    fn jump_if(&mut self, condition: Value, block: usize) -> Lowering {
        let state = self.state.clone();
        self.when(condition, |this| this.jump(block, None))?;
        self.state = state;
        Ok(())
    }

    fn switch(
        &mut self,
        key: Value,
        cases: impl Iterator<Item = (i32, usize)>,
        default: usize,
        next: Option<Target>,
    ) -> Lowering {
        let mut runs: BTreeMap<usize, Vec<[i128; 2]>> = BTreeMap::new();
        for (key, block) in cases.filter(|&(_, block)| block != default) {
            let (runs, key) = (runs.entry(block).or_default(), i128::from(key));
            match runs.last_mut() {
                Some([_, last]) if *last + 1 == key => *last = key,
                _ => runs.push([key; 2]),
            }
        }
        for (block, runs) in runs {
            let mut matches = self.b.literal(false);
            for [first, last] in runs {
                let holds = if first == last {
                    self.compare_int(Compare::Eq, key, first)
                } else {
                    let [above, below] = [(Compare::Ge, first), (Compare::Le, last)]
                        .map(|(op, end)| self.compare_int(op, key, end));
                    self.binary(Binary::And, above, below)
                };
                matches = self.binary(Binary::Or, matches, holds);
            }
            match self.b.int_constant(matches) {
                Some(0) => {}
                Some(_) => return self.jump(block, next),
                None => self.jump_if(matches, block)?,
            }
        }
        self.jump(default, next)
    }

    fn throw<T>(&mut self) -> Lowering<T> {
        let thrown = self.pop_reference()?;
        let thrown = self.non_null(&thrown)?;
        self.for_choices(&thrown, |this, choice| this.throw_choice(choice))?;
        Err(Stop::Diverged)
    }
}
