//! Finds `&&` and `||` again, which javac turns into jumps.
//!
//! As jumps they take flags to reach an `else`. As values they are what the passes know from other languages.
//! But `if (a && b)` without an `else` is best as two nested branches, and stays so.

use super::{Block, Operands};
use crate::class::{Code, Instr};

/// The most branches in one condition, which bounds how deep it nests.
const MAX_BRANCHES: usize = 24;

/// Branches that together lead to one of two blocks.
pub(crate) struct Condition {
    /// The block of the first branch.
    pub start: usize,
    /// Where the last branch falls through to, and where it jumps to.
    pub targets: [usize; 2],
    /// Without these it is one branch. The first leads to the start of the second, or to one of the targets.
    pub parts: Option<Box<[Condition; 2]>>,
    blocks: Vec<usize>,
}

/// Gives blocks their conditions. Returns, for each block, the one that its condition starts in, or itself.
pub(super) fn find(code: &Code, blocks: &mut [Block], block_at: &[usize], operands: &Operands) -> Vec<usize> {
    let mut found: Vec<Option<Condition>> = Vec::new();
    for (start, block) in blocks.iter().enumerate() {
        let targets = match block.instrs.clone().last().map(|at| (at, &code.instrs[at])) {
            Some((at, &Instr::Branch(_, target))) => Some([at + 1, target].map(|to| block_at[to])),
            _ => None,
        };
        let stays = |to: &usize| *to > start && blocks[*to].loops.starts_with(&block.loops);
        let targets = targets.filter(|targets| targets[0] != targets[1] && targets.iter().all(stays));
        found.push(targets.map(|targets| Condition { start, targets, parts: None, blocks: vec![start] }));
    }

    // A second part has no other way in, and leaves the variables and the stack alone.
    let can_follow = |first: &Condition, second: &Condition, shared: usize| {
        let block = &blocks[second.start];
        second.targets.contains(&shared)
            && first.blocks.len() + second.blocks.len() <= MAX_BRANCHES
            && block.predecessors.iter().all(|from| first.blocks.contains(from))
            && !code.instrs[block.instrs.clone()]
                .iter()
                .any(|instr| matches!(instr, Instr::Store(_) | Instr::Increment(..)))
            && operands.leaving[second.start] == operands.entering[second.start]
    };
    for start in (0..blocks.len()).rev() {
        while let Some(first) = &found[start] {
            let [a, b] = first.targets;
            let follows = |&(next, shared): &(usize, usize)| {
                found[next].as_ref().is_some_and(|second| can_follow(first, second, shared))
            };
            let Some((next, _)) = [(a, b), (b, a)].into_iter().find(follows) else { break };
            let parts = [start, next].map(|at| found[at].take().expect("it was there"));
            let (targets, blocks) = (parts[1].targets, [&parts[0].blocks[..], &parts[1].blocks].concat());
            found[start] = Some(Condition { start, targets, parts: Some(Box::new(parts)), blocks });
        }
    }

    let mut starts: Vec<usize> = (0..blocks.len()).collect();
    let mut pending: Vec<Condition> = found.into_iter().flatten().collect();
    while let Some(condition) = pending.pop() {
        let is_own_join = |&target: &usize| {
            let ways_in = &blocks[target].predecessors;
            let mut earlier = ways_in.iter().filter(|&&from| from < target);
            earlier.clone().count() > 1 && earlier.all(|from| condition.blocks.contains(from))
        };
        if condition.targets.iter().any(is_own_join) {
            condition.blocks.iter().for_each(|&block| starts[block] = condition.start);
            let start = condition.start;
            blocks[start].condition = Some(condition);
        } else {
            pending.extend(condition.parts.into_iter().flat_map(|parts| *parts));
        }
    }
    starts
}
