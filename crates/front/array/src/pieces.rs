//! Puts a graph's nodes in order, and cuts a large one into pieces that each become a program.
//!
//! What one piece passes to another is stored, so cuts fall where that is least. The pieces of a repeated
//! computation have equal outlines, and share their program.

use crate::{
    Function,
    graph::{Border, Expr, Layout, Move, Node, Op},
    outline::is_vast,
};
use foldhash::{HashMap, HashMapExt, HashSet, HashSetExt};
use smallvec::SmallVec;
use std::{cmp::Reverse, ops::Range};

/// The most that a piece may weigh. This also keeps its regions within the IR's limit on nesting.
const MAX_PIECE: usize = 800;

/// The most arrays that a piece may read and write. An OpenCL kernel may take as few as 64, with the runtime's own.
const MAX_ARRAYS: usize = 48;

/// A view that weighs no more than this, with the views behind it, is repeated in each piece that needs it.
const MAX_VIEW: usize = 64;

/// The nodes that some roots need, each after its inputs.
pub struct Order<'a> {
    pub nodes: Vec<&'a Node>,
    /// The positions of each node's inputs.
    pub inputs: Vec<SmallVec<[usize; 3]>>,
    /// The position of each root.
    pub roots: SmallVec<[usize; 4]>,
}

impl<'a> Order<'a> {
    pub fn new(roots: impl IntoIterator<Item = &'a Expr>) -> Self {
        const USUAL: usize = 56;
        let (nodes, inputs) = (Vec::with_capacity(USUAL), Vec::with_capacity(USUAL));
        let mut order = Self { nodes, inputs, roots: SmallVec::new() };
        let mut positions: HashMap<*const Node, usize> = HashMap::with_capacity(USUAL);
        let mut stack: Vec<(&Node, bool)> = Vec::with_capacity(USUAL);
        for root in roots {
            stack.push((&root.0, false));
            while let Some((node, has_inputs_placed)) = stack.pop() {
                if has_inputs_placed {
                    order
                        .inputs
                        .push(node.inputs.iter().map(|input| positions[&&raw const *input.0]).collect());
                    positions.insert(node, order.nodes.len());
                    order.nodes.push(node);
                } else if !positions.contains_key(&&raw const *node) {
                    // The deepest input goes first, so that few values wait for their use.
                    let mut inputs: SmallVec<[&Node; 3]> =
                        node.inputs.iter().map(|input| &*input.0).collect();
                    inputs.sort_by_key(|input| Reverse(input.height));
                    stack.push((node, true));
                    stack.extend(inputs.into_iter().rev().map(|input| (input, false)));
                }
            }
            order.roots.push(positions[&&raw const *root.0]);
        }
        order
    }

    pub fn is_one_piece(&self) -> bool {
        let has_few_arrays = || self.may_be_arrays().into_iter().filter(|&may| may).count() <= MAX_ARRAYS;
        self.nodes.iter().map(|node| weight(node)).sum::<usize>() + self.roots.len() <= MAX_PIECE
            && (self.nodes.len() <= MAX_ARRAYS || has_few_arrays())
    }

    /// For each node, whether it is in memory, or a plan may put it there.
    fn may_be_arrays(&self) -> Vec<bool> {
        let count = self.nodes.len();
        let (mut may, mut reader) = (vec![false; count], vec![None; count]);
        // Whether anything but an operation on corresponding elements comes after it.
        let mut is_moved = vec![false; count];
        self.roots.iter().for_each(|&root| may[root] = true);
        let given = self.nodes.iter().zip(&may).filter(|&(node, &is_root)| is_root || node.op == Op::Load);
        let largest = given.map(|(node, _)| node.len).max().unwrap_or(0);
        for (position, node) in self.nodes.iter().enumerate().rev() {
            may[position] |= matches!(node.op, Op::Load | Op::Reduce(..) | Op::Scan(..));
            for &input in &self.inputs[position] {
                let Node { op, shape, .. } = self.nodes[input];
                let is_shared = *reader[input].get_or_insert(position) != position;
                is_moved[input] |= is_moved[position] || !node.op.is_elementwise();
                may[input] |= op.is_elementwise()
                    && !shape.is_empty()
                    && !is_vast(self.nodes[input], largest)
                    && (node.op.is_view() || is_shared && is_moved[input]);
            }
        }
        may
    }
}

/// How a graph is cut.
pub struct Pieces {
    /// The positions that each piece covers.
    pub ranges: Vec<Range<usize>>,
    /// For each node, the last position at which its elements are read.
    pub last_read: Vec<usize>,
    /// For each node, whether pieces repeat it instead of storing it.
    pub is_repeated: Vec<bool>,
}

impl Pieces {
    pub fn new(order: &Order) -> Self {
        let count = order.nodes.len();
        // A node's weight counts the repeated nodes behind it.
        let (mut weights, mut is_repeated) = (Vec::with_capacity(count), Vec::with_capacity(count));
        for (node, inputs) in order.nodes.iter().zip(&order.inputs) {
            let behind = inputs.iter().map(|&input| if is_repeated[input] { weights[input] } else { 1 });
            let total = weight(node) + behind.sum::<usize>();
            weights.push(total);
            is_repeated.push(node.op.is_source() || node.op.is_view() && total <= MAX_VIEW);
        }
        let mut is_placed: Vec<bool> = is_repeated.iter().map(|is_repeated| !is_repeated).collect();
        order.roots.iter().for_each(|&root| is_placed[root] = true);

        let mut last_read: Vec<usize> = (0..count).collect();
        for (position, inputs) in order.inputs.iter().enumerate().rev() {
            let read_at = if is_repeated[position] { last_read[position] } else { position };
            inputs.iter().for_each(|&input| last_read[input] = last_read[input].max(read_at));
        }

        // The bytes that a cut after each position would store.
        let mut stored = vec![0_i128; count];
        for position in (0..count).filter(|&position| !is_repeated[position]) {
            let bytes = i128::from(order.nodes[position].bytes());
            stored[position] += bytes;
            stored[last_read[position]] -= bytes;
        }
        (1..count).for_each(|position| stored[position] += stored[position - 1]);

        let may_be_array = order.may_be_arrays();
        let (mut ranges, mut start) = (Vec::new(), 0);
        let (mut arrays, mut waiting, mut behind) = (HashSet::new(), Vec::new(), Vec::new());
        while start < count {
            let (mut weight, mut last) = (0, None::<usize>);
            arrays.clear();
            waiting.clear();
            for position in (start..count).filter(|&position| is_placed[position]) {
                weight += weights[position];
                behind.push(position);
                while let Some(met) = behind.pop() {
                    if may_be_array[met] || met < start && !is_repeated[met] {
                        arrays.insert(met);
                    }
                    if met == position || is_repeated[met] {
                        behind.extend(&order.inputs[met]);
                    }
                }
                // What a cut here would store besides.
                waiting.extend((!may_be_array[position]).then_some(position));
                waiting.retain(|&earlier| last_read[earlier] > position);
                let load = weight.max((arrays.len() + waiting.len()) * MAX_PIECE / MAX_ARRAYS);
                if load > MAX_PIECE && last.is_some() {
                    break;
                }
                let is_better = |last: usize| load <= MAX_PIECE / 2 || stored[position] <= stored[last];
                last = Some(last.filter(|&last| !is_better(last)).unwrap_or(position));
            }
            let end = last.expect("the last node is a root") + 1;
            ranges.push(start..end);
            start = end;
        }
        Self { ranges, last_read, is_repeated }
    }
}

/// Roughly what a node costs to compile.
fn weight(node: &Node) -> usize {
    match node.op {
        Op::Apply(Function::Math(_) | Function::Log) | Op::Power => 12,
        Op::Move(_, Move::Shift(Border::Fill) | Move::Pad(Border::Fill)) | Op::Concat(_) => 8,
        // These divide indices, and the time to compile a chain of divisions grows faster than its length.
        Op::Move(_, Move::Pad(Border::Cycle)) => 12,
        Op::Reshape(ref runs) if node.inputs[0].0.layout != Layout::Flat => {
            1 + runs.iter().map(|&[old, _]| 12 * usize::from(old.saturating_sub(1))).sum::<usize>()
        }
        Op::Reduce(..) | Op::Scan(..) => 24,
        Op::Load | Op::Gather(_) => 3,
        _ => 1,
    }
}
