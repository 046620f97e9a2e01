//! The arrays that only carry values from one member of a group to another, within an iteration.

use super::{
    group::Group,
    member::{Access, Facts, Member},
};
use std::collections::{BTreeMap, HashMap};
use trefoil_ir::{Definition, Function, Inst, Op, Region, Scalar, Value};

/// An element of such an array, as each iteration sees it: the array, and where it lies in a record.
pub type Cell = (Value, i128, Scalar);

#[derive(Default)]
pub struct Temporaries {
    pub allocations: Vec<Inst>,
    /// For each of their accesses.
    pub cells: HashMap<Inst, Cell>,
}

type Use<'a> = (&'a Member, &'a Access);

impl Temporaries {
    /// `uses` counts the uses of each value in the whole function.
    pub fn of(facts: &Facts, group: &Group, uses: &HashMap<Value, usize>) -> Self {
        let (f, mut arrays) = (facts.f, BTreeMap::<Value, Vec<Use>>::new());
        for member in &group.members {
            for access in &member.accesses {
                arrays.entry(f[access.inst].operands[0]).or_default().push((member, access));
            }
        }
        let mut found = Self::default();
        for (array, accesses) in arrays {
            let Definition::Result(allocation, _) = f[array].definition else { continue };
            let is_needless = matches!(f[allocation].op, Op::Alloc(_))
                && uses[&array] == accesses.len()
                && f.ancestors(f[group.insts[0]].parent).any(|region| region == f[allocation].parent)
                && are_values(facts, &accesses)
                && starts_afresh(f, allocation, &accesses);
            if is_needless {
                found.allocations.push(allocation);
                found.cells.extend(accesses.iter().map(|(_, access)| (access.inst, cell(f, access))));
            }
        }
        found
    }
}

fn cell(f: &Function, access: &Access) -> Cell {
    let (data, place) = (&f[access.inst], access.place.as_ref().expect("only such an access has a cell"));
    (data.operands[0], place.bytes.start, f.accessed_type(data))
}

/// Whether each iteration has elements of its own, which no inner loop changes.
fn are_values(facts: &Facts, accesses: &[Use]) -> bool {
    let f = facts.f;
    accesses.iter().all(|&(member, own)| {
        let body = member.innermost_body(f);
        let mut owners = f.ancestors(f[own.inst].parent).take_while(|&region| region != body);
        let agrees = |&(_, other): &Use| {
            let (Some(a), Some(b)) = (&own.place, &other.place) else { return false };
            let are_apart = a.bytes.end <= b.bytes.start || b.bytes.end <= a.bytes.start;
            member.keeps_to_one_iteration(facts, own, other) && (are_apart || cell(f, own) == cell(f, other))
        };
        (!own.writes || owners.all(|region| f[region].owner.is_some_and(|owner| f[owner].op == Op::If)))
            && accesses.iter().all(agrees)
    })
}

/// Whether the array could be new each time that the group runs. If it is made outside a loop around
/// the group, each trip must store the same elements before it loads them.
fn starts_afresh(f: &Function, allocation: Inst, accesses: &[Use]) -> bool {
    let (home, first) = (f[allocation].parent, accesses[0].0);
    let between = f.ancestors(f[first.axes[0]].parent).take_while(|&region| region != home);
    let is_loop_body = |region: &Region| f[*region].owner.is_some_and(|owner| f[owner].op.is_loop());
    let Some(outermost) = between.filter(is_loop_body).last() else { return true };

    let is_first = |member: &Member| std::ptr::eq(member, first);
    let is_stored = |at: usize| {
        accesses[..at].iter().any(|&(member, store)| {
            let always_runs = f[store.inst].parent == member.innermost_body(f);
            store.writes && always_runs && store.place == accesses[at].1.place
        })
    };
    let bounds = first.axes.iter().flat_map(|&axis| f[axis].operands[..2].iter().copied());
    let places = accesses[0].1.place.iter().flat_map(|place| place.values());
    bounds.chain(places).all(|value| !f.is_defined_in(value, outermost))
        && (accesses.iter().enumerate())
            .all(|(at, &(member, access))| if access.writes { is_first(member) } else { is_stored(at) })
}
