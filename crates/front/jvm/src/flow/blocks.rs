//! Basic blocks, and where each stands in a nest of regions.
//!
//! This follows Ramsey's "Beyond Relooper". A block with one way in stands at that jump. Any other *follows*
//! its immediate dominator: it comes after a labelled region, which the jumps to it leave. Blocks that a loop
//! leads out to follow the whole loop.

use super::{Condition, Counted, Web};
use crate::class::{Instr, Method};
use std::{collections::BTreeSet, ops::Range};
use trefoil_ir::{Error, MAX_NESTING, Result};

#[derive(Default)]
pub(crate) struct Block {
    pub instrs: Range<usize>,
    /// Without repeats.
    pub successors: Vec<usize>,
    pub predecessors: Vec<usize>,
    /// The blocks that come after its branches, in order.
    pub followers: Vec<usize>,
    /// The headers of the loops that it is in, from the outside in.
    pub loops: Vec<usize>,
    /// The `&&` or `||` that its branch starts.
    pub condition: Option<Condition>,
    /// The loop that starts here.
    pub heads: Option<Loop>,
}

#[derive(Default)]
pub(crate) struct Loop {
    pub members: BTreeSet<usize>,
    /// The blocks that come after it, in order.
    pub followers: Vec<usize>,
    /// The variables that it assigns.
    pub assigned: BTreeSet<Web>,
    pub counted: Option<Counted>,
    pub is_parallel: bool,
}

/// The blocks in reverse postorder with their loops, and the block at each instruction that starts one.
pub(super) fn find(method: &Method) -> Result<(Vec<Block>, Vec<usize>)> {
    let (mut blocks, block_at) = number(method)?;
    for header in 1..blocks.len() {
        let Some(found) = find_loop(method, &blocks, header)? else { continue };
        if blocks[header].loops.len() >= MAX_NESTING {
            let message = format!("loops nest more than {MAX_NESTING} deep");
            return Err(Error::unsupported(&method.loc(blocks[header].instrs.start), message, "write fewer"));
        }
        found.members.iter().for_each(|&member| blocks[member].loops.push(header));
        blocks[header].heads = Some(found);
    }
    Ok((blocks, block_at))
}

/// Finds the followers. `starts` has, for each block, the one that its condition starts in, or itself.
pub(super) fn place(blocks: &mut [Block], starts: &[usize]) {
    for (block, dominator) in
        dominators(blocks).into_iter().enumerate().filter(|&(block, _)| starts[block] == block).skip(1)
    {
        let earlier = blocks[block].predecessors.iter().filter(|&&from| from < block);
        let ways_in: BTreeSet<usize> = earlier.map(|&from| starts[from]).collect();
        match blocks[dominator].loops.iter().copied().find(|header| !blocks[block].loops.contains(header)) {
            Some(left) => blocks[left].heads.as_mut().expect("it is a header").followers.push(block),
            None if ways_in.len() > 1 => blocks[starts[dominator]].followers.push(block),
            None => {}
        }
    }
}

fn number(method: &Method) -> Result<(Vec<Block>, Vec<usize>)> {
    let instrs = &method.code().instrs;
    let mut starts = vec![false; instrs.len() + 1];
    for (at, instr) in instrs.iter().enumerate() {
        instr.targets(at).into_iter().flatten().for_each(|target| starts[target] = true);
    }
    let block_from = |start: usize| {
        let ends =
            |at: usize| Instr::targets(&instrs[at], at).or_else(|| starts[at + 1].then(|| vec![at + 1]));
        let found = (start..instrs.len()).find_map(|at| Some((at + 1, ends(at)?)));
        let (end, mut successors) = found.ok_or_else(|| method.malformed(start, "it runs past its end"))?;
        successors.sort_unstable();
        successors.dedup();
        Ok(Block { instrs: start..end, successors, ..Block::default() })
    };

    // Later successors are visited first, which keeps to the order of the source.
    let (mut postorder, mut is_seen) = (Vec::new(), vec![false; starts.len()]);
    let mut path = vec![(Block { successors: vec![0], ..Block::default() }, 0)];
    while let Some((block, visited)) = path.last_mut() {
        match block.successors.iter().rev().nth(*visited) {
            Some(&start) => {
                *visited += 1;
                if !std::mem::replace(&mut is_seen[start], true) {
                    path.push((block_from(start)?, 0));
                }
            }
            None => postorder.extend(path.pop().map(|(block, _)| block)),
        }
    }
    let mut blocks: Vec<Block> = postorder.into_iter().rev().collect();
    let mut block_at = vec![0; starts.len()];
    blocks.iter().enumerate().for_each(|(number, block)| block_at[block.instrs.start] = number);
    for from in 0..blocks.len() {
        blocks[from].successors.iter_mut().for_each(|start| *start = block_at[*start]);
        blocks[from].successors.clone().into_iter().for_each(|to| blocks[to].predecessors.push(from));
    }
    Ok((blocks, block_at))
}

/// Each block's immediate dominator. Loops with one entrance add nothing to that, and others are refused.
fn dominators(blocks: &[Block]) -> Vec<usize> {
    let mut dominators = vec![0; blocks.len()];
    for (number, block) in blocks.iter().enumerate() {
        let meet = |mut a: usize, mut b: usize| {
            while a != b {
                (a, b) = (a.min(b), dominators[a.max(b)]);
            }
            a
        };
        dominators[number] =
            block.predecessors.iter().copied().filter(|&from| from < number).reduce(meet).unwrap_or(0);
    }
    dominators
}

fn find_loop(method: &Method, blocks: &[Block], header: usize) -> Result<Option<Loop>> {
    let mut pending: Vec<usize> =
        blocks[header].predecessors.iter().copied().filter(|&from| from >= header).collect();
    if pending.is_empty() {
        return Ok(None);
    }
    let mut members = BTreeSet::from([header]);
    while let Some(block) = pending.pop() {
        if block < header {
            let loc = method.loc(blocks[header].instrs.start);
            return Err(Error::unsupported(&loc, "this loop has a second entrance", "compile it with javac"));
        }
        if members.insert(block) {
            pending.extend(&blocks[block].predecessors);
        }
    }

    // What is written inside the loop but never repeats it, such as a `throw`, stays inside, with its own loops.
    let starts = || members.iter().map(|&member| blocks[member].instrs.start);
    let written = starts().min().unwrap_or(0)..starts().max().unwrap_or(0);
    let mut pending: BTreeSet<usize> =
        members.iter().flat_map(|&member| blocks[member].successors.clone()).collect();
    while let Some(number) = pending.pop_first() {
        let block = &blocks[number];
        if written.contains(&block.instrs.start)
            && block
                .predecessors
                .iter()
                .all(|from| members.contains(from) || header < number && number <= *from)
            && members.insert(number)
        {
            pending.extend(&block.successors);
        }
    }
    Ok(Some(Loop { members, ..Loop::default() }))
}
