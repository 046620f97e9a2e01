//! State machines with one bit for each state.

use trefoil_netlist::Wire;

/// Each state goes to the first of its successors whose condition holds, and else stays.
pub fn next_states<'m, S: Copy + Into<usize>>(
    states: Wire<'m>,
    transitions: &[&[(Wire<'m>, S)]],
) -> Wire<'m> {
    let mut next = vec![states.graph.truth(false); transitions.len()];
    for (from, successors) in transitions.iter().enumerate() {
        let mut stays = states.bit(from as u32);
        for &(condition, to) in *successors {
            next[to.into()] = next[to.into()] | stays & condition;
            stays = stays & !condition;
        }
        next[from] = next[from] | stays;
    }
    states.graph.concat(next)
}
