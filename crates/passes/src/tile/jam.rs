//! Copies code once for each row of a tile, side by side and without its checks.

use crate::hoist::{Proof, Unchecked};
use std::collections::HashSet;
use trefoil_ir::{Bindings, Inst, Region, Rewrite, Rewriter, Values};

pub(super) struct Jam<'a, 'r> {
    pub unchecked: Unchecked<'a, 'r>,
    copies: Vec<Bindings>,
}

impl<'a, 'r> Jam<'a, 'r> {
    pub fn new(rewriter: &'r mut Rewriter<'a>, proof: &'r Proof, rows: usize) -> Self {
        Self { copies: vec![rewriter.bindings().clone(); rows], unchecked: Unchecked { rewriter, proof } }
    }

    pub fn each<T>(&mut self, mut emit: impl FnMut(&mut Unchecked<'a, '_>, usize) -> T) -> Vec<T> {
        let in_copy = |(row, bindings): (usize, &mut Bindings)| {
            std::mem::swap(self.unchecked.rewriter.bindings(), bindings);
            let emitted = emit(&mut self.unchecked, row);
            std::mem::swap(self.unchecked.rewriter.bindings(), bindings);
            emitted
        };
        self.copies.iter_mut().enumerate().map(in_copy).collect()
    }

    /// One copy of each `shared` loop stands around all rows.
    pub fn splice(&mut self, region: Region, arguments: &[Values], shared: &HashSet<Inst>) -> Vec<Values> {
        let old = self.unchecked.rewriter.old;
        self.each(|copy, row| copy.rewriter.bind_all(&old[region].params, &arguments[row]));
        for &inst in &old[region].insts {
            self.unchecked.rewriter.imitate(inst);
            if shared.contains(&inst) {
                self.shared_loop(inst, shared);
            } else {
                self.each(|copy, _| copy.inst(inst));
            }
        }
        self.each(|copy, _| copy.rewriter.values(&old[region].yields))
    }

    fn shared_loop(&mut self, inst: Inst, shared: &HashSet<Inst>) {
        let data = &self.unchecked.rewriter.old[inst];
        let carried = data.results.len();
        // The first row's bounds, or its `again`, serve all. The carried values stand row by row.
        let merged = |rows: Vec<Values>| -> Values {
            let common = rows[0].len() - carried;
            rows[0][..common].iter().chain(rows.iter().flat_map(|row| &row[common..])).copied().collect()
        };
        let operands = merged(self.each(|copy, _| copy.rewriter.values(&data.operands)));
        let new = &mut self.unchecked.rewriter.new;
        let params = new.begin(&new.types(&operands[1..]));
        let of_row =
            |row: usize| params[..1].iter().chain(&params[1 + row * carried..][..carried]).copied().collect();
        let arguments: Vec<Values> = (0..self.copies.len()).map(of_row).collect();
        let yields = merged(self.splice(data.regions[0], &arguments, shared));

        let rewriter = &mut self.unchecked.rewriter;
        let body = rewriter.new.end(&yields);
        rewriter.imitate(inst);
        let results = rewriter.new.push(data.op.clone(), &operands, &[body]);
        self.each(|copy, row| copy.rewriter.bind_all(&data.results, &results[row * carried..][..carried]));
    }
}
