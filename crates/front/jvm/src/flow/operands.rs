//! Where each operand on the stack comes from.

use super::Block;
use crate::class::Method;
use smallvec::SmallVec;
use trefoil_ir::Result;

/// The JVM's own limit.
const MAX_STACK: usize = u16::MAX as usize;

/// A *source* is an instruction, or a place where the values of several meet. Those are numbered after the
/// instructions.
pub(crate) struct Operands {
    /// For each source, the sources of what it takes, or of what meets there.
    pub of: Vec<SmallVec<[usize; 3]>>,
    /// For each block, the sources of the stack at its start.
    pub entering: Vec<Vec<usize>>,
    /// And at its end.
    pub leaving: Vec<Vec<usize>>,
}

impl Operands {
    pub(super) fn new(method: &Method, blocks: &[Block]) -> Result<Self> {
        let instrs = &method.code().instrs;
        let mut of = vec![SmallVec::new(); instrs.len()];
        let mut is_wide = vec![false; instrs.len()];
        let (mut entering, mut leaving): (Vec<Vec<usize>>, Vec<Vec<usize>>) = Default::default();
        for (number, block) in blocks.iter().enumerate() {
            let ways_in: Vec<&Vec<usize>> =
                block.predecessors.iter().filter_map(|&from| leaving.get(from)).collect();
            let mut stack = ways_in.first().map_or(Vec::new(), |&first| first.clone());
            if ways_in.iter().any(|other| other.len() != stack.len()) {
                return Err(method.malformed(block.instrs.start, "stacks of different heights meet"));
            }
            for (height, source) in stack.iter_mut().enumerate() {
                if ways_in.iter().any(|other| other[height] != *source) {
                    is_wide.push(is_wide[*source]);
                    *source = of.len();
                    of.push(ways_in.iter().map(|other| other[height]).collect());
                }
            }
            entering.push(stack.clone());

            for at in block.instrs.clone() {
                let (takes, gives) = instrs[at].arity();
                let shuffled = instrs[at].shuffle(&mut stack, |&source| is_wide[source]);
                let rest = shuffled.and(stack.len().checked_sub(takes)).filter(|&rest| rest < MAX_STACK);
                of[at] = stack
                    .drain(rest.ok_or_else(|| method.malformed(at, "an operand is missing"))?..)
                    .collect();
                if let Some(wide) = gives {
                    is_wide[at] = wide;
                    stack.push(at);
                }
            }
            if block.successors.iter().any(|&to| to <= number && entering[to] != stack) {
                return Err(method.malformed(block.instrs.start, "a loop changes the operand stack"));
            }
            leaving.push(stack);
        }
        Ok(Self { of, entering, leaving })
    }
}
