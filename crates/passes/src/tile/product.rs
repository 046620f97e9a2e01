//! Finds nests with the shape of a matrix product, whatever they compute: each load in the innermost loop is shared,
//! by all rows or by all columns.

use super::{MAX_BODY, dependents};
use crate::{
    analysis::{Footprints, Roots, size},
    widen::trips_are_independent,
};
use std::collections::HashSet;
use trefoil_ir::{Function, Inst, Op, Reducer, Region, Scalar, Value};

/// More running values would leave a tile too few rows.
const MAX_CARRIED: usize = 3;
const MAX_PACKED: usize = 4;

pub(super) struct Product<'a> {
    /// Over the rows, the columns and the terms.
    pub loops: [Inst; 3],
    /// What comes before the columns, and before the terms. Running it again without its stores gives the same values.
    pub prologues: [&'a [Inst]; 2],
    pub epilogue: &'a [Inst],
    /// The loads that all rows share, and that differ by column.
    pub packed: Vec<Inst>,
    /// The load and the store of an element that all terms update, as in `c[i * n + j] += term`.
    pub element: Option<[Inst; 2]>,
    /// The types of the running values. That of the element comes last.
    pub carried: Vec<Scalar>,
}

impl<'a> Product<'a> {
    pub fn find(f: &'a Function, roots: &Roots, footprints: &Footprints, rows: Inst) -> Option<Self> {
        let is_map = |inst: Inst| f[inst].op.is_parallel() && f[inst].results.is_empty();
        let body = *f[rows].regions.first().filter(|&&body| is_map(rows) && size(f, body) <= 2 * MAX_BODY)?;
        let (row_prologue, columns, []) = around_loop(f, body)? else { return None };
        let (prologue, terms, epilogue) = around_loop(f, f[columns].regions[0])?;
        let term = f[terms].regions[0];

        let is_plain_map = || {
            f.runs_every_trip(&f[columns])
                && f[columns].results.is_empty()
                && trips_are_independent(f, roots, footprints, columns)
        };
        let may_run_in_turn = match &f[terms].op {
            Op::Parallel(reducers) => {
                reducers.iter().all(|reducer| matches!(reducer, Reducer::Fold(_)))
                    && (f[terms].fast || !f.has_rounding_reduction(&f[terms]))
            }
            _ => f.runs_every_trip(&f[terms]),
        };
        let is_fixed = |inst: Inst| f[inst].operands[..2].iter().all(|&bound| !f.is_defined_in(bound, body));
        if !(may_run_in_turn && (is_map(columns) || is_plain_map()) && is_fixed(columns) && is_fixed(terms)) {
            return None;
        }

        let within = |insts: &'a [Inst]| {
            insts.iter().flat_map(|&inst| f[inst].regions.iter().flat_map(|&arm| f.walk(arm)).chain([inst]))
        };
        let only_reads =
            |inst: Inst| f[inst].op.is_pure() || matches!(f[inst].op, Op::Load(_) | Op::Check(..) | Op::If);
        let class = |access: Inst| roots.class(f[access].operands[0]);
        let is_load = |&inst: &Inst| matches!(f[inst].op, Op::Load(_));
        let read_before: HashSet<Value> = within(prologue).filter(is_load).map(class).collect();
        let is_unseen_store = |inst: Inst| {
            f[inst].op == Op::Store && prologue.contains(&inst) && !read_before.contains(&class(inst))
        };
        // Each band of columns runs the row's prologue, after others have stored their results.
        let written = roots.written(f, body);
        let is_simple = within(row_prologue)
            .all(|inst| only_reads(inst) && !(is_load(&inst) && written.contains(&class(inst))))
            && within(prologue).all(|inst| only_reads(inst) || is_unseen_store(inst))
            && within(epilogue).all(|inst| only_reads(inst) || f[inst].op == Op::Store)
            && f.walk(term)
                .all(|inst| f[inst].regions.is_empty() && (only_reads(inst) || f[inst].op == Op::Store));
        if !is_simple {
            return None;
        }

        let element = match f.walk(term).find(|&inst| f[inst].op == Op::Store) {
            Some(store) => Some(updated_element(f, roots, term, store)?),
            None => None,
        };
        let (by_row, by_column) = (dependents(f, body), dependents(f, f[columns].regions[0]));
        let varies = |by: &HashSet<Value>, load: Inst| by.contains(&f[load].results[0]);
        let loads = f.walk(term).filter(is_load).filter(|&load| element.is_none_or(|[own, _]| own != load));
        let packed: Vec<Inst> = loads.filter(|&load| varies(&by_column, load)).collect();
        let results = f[terms].results.iter().chain(element.iter().map(|&[load, _]| &f[load].results[0]));
        let carried: Option<Vec<Scalar>> =
            results.map(|&result| (!f.ty(result).is_array()).then(|| f.scalar(result))).collect();
        let carried = carried.filter(|carried| {
            (1..=MAX_CARRIED).contains(&carried.len()) && !carried.contains(&Scalar::Bool)
        })?;

        // An index that depends on the element would pass for one that all columns share.
        let by_element = element.map(|[load, _]| f[load].results[0]);
        let is_shared = (1..=MAX_PACKED).contains(&packed.len())
            && packed.iter().all(|&load| !varies(&by_row, load))
            && by_element.is_none_or(|value| by_row.contains(&value) && by_column.contains(&value));
        is_shared.then_some(Self {
            loops: [rows, columns, terms],
            prologues: [row_prologue, prologue],
            epilogue,
            packed,
            element,
            carried,
        })
    }
}

/// A region's first counted loop, with what stands before and after it.
fn around_loop(f: &Function, region: Region) -> Option<(&[Inst], Inst, &[Inst])> {
    let insts = &f[region].insts;
    let at = insts.iter().position(|&inst| matches!(f[inst].op, Op::For | Op::Parallel(_)))?;
    Some((&insts[..at], insts[at], &insts[at + 1..]))
}

/// The load that a store follows, if the two are all that a body writes, and all that it does to that array.
fn updated_element(f: &Function, roots: &Roots, body: Region, store: Inst) -> Option<[Inst; 2]> {
    let class = |access: Inst| roots.class(f[access].operands[0]);
    let matters =
        |&inst: &Inst| f[inst].op == Op::Store || (f[inst].op.is_access() && class(inst) == class(store));
    let [load, last] = Vec::from_iter(f.walk(body).filter(matters)).try_into().ok()?;
    let is_one_element = f[load].operands[..] == f[store].operands[..2]
        && f.accessed_type(&f[load]) == f.accessed_type(&f[store])
        && f[load].operands.iter().all(|&operand| !f.is_defined_in(operand, body));
    (last == store && is_one_element).then_some([load, store])
}
