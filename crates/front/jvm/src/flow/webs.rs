//! A method's variables. javac gives one slot to many, and need not say which. So a variable is a *web*: the
//! stores and loads of a slot that reach each other.

use super::Block;
use crate::{
    class::{Instr, Method},
    descriptor::{Name, Signature, is_wide},
};
use std::collections::BTreeMap;
use trefoil_ir::Result;

pub(crate) type Web = usize;

pub(crate) struct Webs {
    /// For each instruction that loads, stores or increments a variable, that variable.
    pub at: Vec<Web>,
    /// For each block, the variables that are live at its start, in order.
    pub live: Vec<Vec<Web>>,
    /// For the receiver and each parameter, its variable if it is used.
    pub params: Vec<Option<Web>>,
    pub variables: Vec<Variable>,
}

pub(crate) struct Variable {
    pub slot: u16,
    /// What the source calls it, if the class file says.
    pub name: Option<Name>,
    /// The instructions that assign it.
    pub stores: Vec<usize>,
}

impl Webs {
    pub(super) fn new(method: &Method, blocks: &[Block]) -> Result<Self> {
        let code = method.code();
        // The nodes are instructions. A slot that is live at the start of a block has one of its loads there.
        let mut sets = Sets((0..code.instrs.len()).collect());
        let mut live: Vec<BTreeMap<u16, usize>> = vec![BTreeMap::new(); blocks.len()];
        let mut stored = live.clone();
        let mut pending = Vec::new();
        for (number, block) in blocks.iter().enumerate() {
            for at in block.instrs.clone() {
                match code.instrs[at] {
                    Instr::Store(slot) => drop(stored[number].insert(slot, at)),
                    Instr::Load { slot, .. } | Instr::Increment(slot, _) => match stored[number].get(&slot) {
                        Some(&store) => sets.join(at, store),
                        None => pending.push((number, slot, at)),
                    },
                    _ => {}
                }
            }
        }
        while let Some((number, slot, node)) = pending.pop() {
            if let Some(known) = live[number].insert(slot, node) {
                sets.join(node, known);
                continue;
            }
            for &from in &blocks[number].predecessors {
                match stored[from].get(&slot) {
                    Some(&store) => sets.join(node, store),
                    None => pending.push((from, slot, node)),
                }
            }
        }

        let (mut web_at, mut variables) = (vec![0; code.instrs.len()], Vec::new());
        let mut webs = BTreeMap::new();
        for at in blocks.iter().flat_map(|block| block.instrs.clone()) {
            let instr = &code.instrs[at];
            let (Instr::Load { slot, .. } | Instr::Store(slot) | Instr::Increment(slot, _)) = *instr else {
                continue;
            };
            web_at[at] = *webs.entry(sets.find(at)).or_insert_with(|| {
                variables.push(Variable { slot, name: None, stores: Vec::new() });
                variables.len() - 1
            });
            let variable = &mut variables[web_at[at]];
            // A name holds from the instruction after the first store.
            let named_at = at + usize::from(matches!(instr, Instr::Store(_)));
            variable.name = variable.name.take().or_else(|| code.name(slot, named_at).cloned());
            variable.stores.extend((!matches!(instr, Instr::Load { .. })).then_some(at));
        }

        let mut unassigned = live[0].clone();
        let (mut params, mut slot) = (Vec::new(), 0u16);
        let receiver = (!method.is_static).then_some("this");
        for ty in receiver.into_iter().chain(Signature::of(&method.id.descriptor).params) {
            params.push(unassigned.remove(&slot).map(|node| web_at[node]));
            slot = slot.saturating_add(1 + u16::from(is_wide(ty)));
        }
        if let Some((_, &load)) = unassigned.first_key_value() {
            return Err(method.malformed(load, "a variable is read before it has a value"));
        }
        let webs_of = |slots: BTreeMap<u16, usize>| {
            let mut webs: Vec<Web> = slots.into_values().map(|node| web_at[node]).collect();
            webs.sort_unstable();
            webs
        };
        Ok(Self { live: live.into_iter().map(webs_of).collect(), at: web_at, params, variables })
    }

    pub fn is_live(&self, web: Web, block: usize) -> bool {
        self.live[block].binary_search(&web).is_ok()
    }
}

/// Disjoint sets, by each node's parent.
struct Sets(Vec<usize>);

impl Sets {
    fn find(&mut self, mut node: usize) -> usize {
        while self.0[node] != node {
            self.0[node] = self.0[self.0[node]];
            node = self.0[node];
        }
        node
    }

    fn join(&mut self, a: usize, b: usize) {
        let (a, b) = (self.find(a), self.find(b));
        self.0[a.max(b)] = a.min(b);
    }
}
