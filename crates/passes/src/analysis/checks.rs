//! The checks that no pass could remove.

use std::collections::BTreeSet;
use trefoil_ir::{Function, Op, Region};

/// The end of a sentence about a loop, which says where its body still tests for faults.
pub fn kept_checks(f: &Function, body: Region) -> String {
    let checks = f.walk(body).map(|inst| &f[inst]).filter(|inst| matches!(inst.op, Op::Check(..)));
    let places: BTreeSet<_> =
        checks.map(|inst| (inst.loc.line, inst.loc.column, inst.loc.to_string())).collect();
    match places.into_iter().map(|(.., place)| place).collect::<Vec<_>>().join(", ") {
        places if places.is_empty() => "needs no checks".into(),
        places => format!("is left checked at {places}"),
    }
}
