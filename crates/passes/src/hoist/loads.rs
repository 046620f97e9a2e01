//! Loads that the guard shows to be in bounds wherever they stand, so that they can run before the branches around them.

use super::{caveats::Caveats, prover::Prover};
use crate::analysis::{Poly, Roots};
use std::collections::{BTreeSet, HashSet};
use trefoil_ir::{Compare, Function, Inst, Op, Region, Value};

impl Prover<'_> {
    /// Takes a load out of the loops in which it stays the same. Most are left to
    /// [`hoist_elements`](crate::hoist_elements), which needs no guard.
    pub(super) fn load_early(&mut self, load: Inst, caveats: &Caveats) {
        let f = self.f;
        let is_fixed_in = |region: &Region| {
            *region != self.terms.outside
                && f[load].operands.iter().all(|&operand| !f.is_defined_in(operand, *region))
        };
        let owners = f.ancestors(f[load].parent).take_while(is_fixed_in).filter_map(|region| f[region].owner);
        if let Some(of_loop) = owners.filter(|&owner| matches!(f[owner].op, Op::For | Op::Loop)).last()
            && (self.proof.keeps_checks || f[load].parent != f[of_loop].regions[0])
            && self.is_in_bounds(load).is_some_and(|needs| self.require(&needs, caveats))
        {
            self.proof.early_loads.entry(of_loop).or_default().push(load);
            self.proof.loaded_idly.insert(f[load].operands[0]);
        }
    }

    /// A branch on whether two indices differ, as in a loop over all pairs, nearly always goes one way. If its arms only
    /// compute, both may run. This gives what that needs, and the arrays that they load from.
    pub(super) fn needs_of_both_arms(&self, branch: Inst) -> Option<(BTreeSet<Poly>, Vec<Value>)> {
        let f = self.f;
        let (Op::Compare(Compare::Eq | Compare::Ne), compared) = f.expression(f[branch].operands[0])? else {
            return None;
        };
        compared.iter().try_for_each(|&index| self.bounds.loop_bounds(index).map(drop))?;
        let (mut needs, mut arrays) = (BTreeSet::new(), Vec::new());
        for inst in f[branch].regions.iter().flat_map(|&arm| f.walk(arm)) {
            match f[inst].op {
                Op::Load(_) => {
                    needs.extend(self.is_in_bounds(inst)?);
                    arrays.push(f[inst].operands[0]);
                }
                Op::If => {}
                ref op => (op.is_pure() || self.proof.drops(inst)).then_some(())?,
            }
        }
        Some((needs, arrays))
    }

    /// What keeps a load within a parameter that nothing writes meanwhile, and whose length is known ahead of the loops.
    fn is_in_bounds(&self, load: Inst) -> Option<BTreeSet<Poly>> {
        let (f, scope) = (self.f, self.terms.outside);
        let (array, index) = (f[load].operands[0], self.bounds.exact(f[load].operands[1]));
        // Instructions are numbered in order, each after those inside it.
        let is_length = |&inst: &Inst| {
            Some(inst) < f[scope].owner && f[inst].op == Op::Len && f[inst].operands[0] == array
        };
        let length =
            f.ancestors(scope).skip(1).flat_map(|region| f[region].insts.iter().copied()).find(is_length)?;
        self.unwritten.get_or_init(|| unwritten_params(f, self.footprints.roots(), scope)).get(&array)?;
        let per_element = i128::from(f.scalar(array).bytes() / f.accessed_type(&f[load]).bytes());
        let room = &Poly::from(f[length].results[0]).times(&per_element.into())? - &index.poly + -1;
        Some(index.into_needs().into_iter().chain([room]).collect())
    }
}

fn unwritten_params(f: &Function, roots: &Roots, scope: Region) -> HashSet<Value> {
    let is_parallel = |region: &Region| f[*region].owner.is_some_and(|owner| f[owner].op.is_parallel());

    let written = roots.written(f, f.ancestors(scope).filter(is_parallel).last().unwrap_or(scope));
    f.params().iter().copied().filter(|&param| !written.contains(&roots.class(param))).collect()
}
