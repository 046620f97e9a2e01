//! Finds stencils that are large enough for neighbouring rows to gain by sharing their loads.

use crate::analysis::{Atom, Footprints, Poly};
use std::collections::{BTreeSet, HashMap};
use trefoil_ir::{Function, Inst, Op, Value};

/// A smaller stencil waits for memory, not for its loads.
const MIN_LOADS: usize = 13;
const MIN_ROWS: usize = 3;

/// Whether each iteration of a loop over columns loads many elements of one array, from several of its rows.
pub(super) fn is_large_stencil(f: &Function, footprints: &Footprints, columns: Inst) -> bool {
    let body = f[columns].regions[0];
    let is_of_row = |atom: &Atom| matches!(*atom, Atom::Value(value) if !f.is_defined_in(value, body));
    let mut rows: HashMap<Value, Vec<Poly>> = HashMap::new();
    // A clamp hides the stride. Records need shuffles, which take the registers that a tile would.
    let may_be_dense = |&&load: &&Inst| {
        let stride = footprints.stride(columns, load).and_then(|stride| stride.as_constant());
        stride.is_none_or(|bytes| bytes == f.accessed_type(&f[load]).bytes().into())
    };
    let loads = f[body].insts.iter().filter(|&&inst| matches!(f[inst].op, Op::Load(_)));
    for load in loads.filter(may_be_dense).map(|&inst| &f[inst]) {
        let index = footprints.poly(load.operands[1]);
        rows.entry(load.operands[0])
            .or_default()
            .push(index.terms_where(|atoms| !atoms.is_empty() && atoms.iter().all(is_of_row)));
    }
    let is_large = |rows: &Vec<Poly>| rows.len() >= MIN_LOADS && BTreeSet::from_iter(rows).len() >= MIN_ROWS;
    !f.contains(body, Op::is_loop) && rows.values().any(is_large)
}
