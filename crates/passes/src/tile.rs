//! Runs several rows of a nest of two parallel loops in one body, so that they share loads.
//!
//! In a matrix product, every row reads the same elements of the right operand. A tile of rows
//! reads them once. Lanes, which run across the columns, make the other axis of the tile.

use crate::{
    analysis::{Footprints, Ranges, size},
    hoist::{Proof, Unchecked},
};
use std::collections::HashSet;
use trefoil_ir::{
    Binary, Bindings, Compare, Function, Inst, Op, Region, Rewrite, Rewriter, Scalar, Value, Values,
};

/// The copies of a larger body would not fit the registers.
const MAX_BODY: usize = 80;

/// Tiles by `rows` where that saves loads. The function must be simplified. Simplify afterwards.
pub fn tile(f: &Function, rows: usize) -> Function {
    let ranges = Ranges::new(f);
    Tiler { rewriter: Rewriter::new(f), ranges: &ranges, footprints: &Footprints::new(f, &ranges), rows }
        .run()
}

struct Tiler<'a> {
    rewriter: Rewriter<'a>,
    ranges: &'a Ranges,
    footprints: &'a Footprints<'a>,
    rows: usize,
}

impl<'a> Rewrite<'a> for Tiler<'a> {
    fn rewriter(&mut self) -> &mut Rewriter<'a> {
        &mut self.rewriter
    }

    fn inst(&mut self, inst: Inst) {
        let old = self.rewriter.old;
        let Some(shared) = shared_loops(old, inst) else { return self.copy(inst) };
        // Rows that run in step would report their faults out of order.
        let proof = Proof::new(old, self.ranges, self.footprints, &[inst]);
        if proof.keeps_checks {
            return self.copy(inst);
        }
        let (body, rewriter, rows) = (old[inst].regions[0], &mut self.rewriter, self.rows as i128);
        let (bounds, ty) = (rewriter.values(&old[inst].operands), old.scalar(old[inst].operands[0]));
        let interior = proof.interior(rewriter)[0];

        let new = &mut rewriter.new;
        let (zero, count) = (new.literal(0u64), new.trip_count([bounds[0], bounds[1]]));
        let height = new.int(Scalar::U64, rows);
        let tiles = new.divide_up(count, height);
        let tile = new.begin(&[Scalar::U64.into()])[0];
        let [first, end] = new.nth_chunk(bounds[0], count, height, tile);
        let own_height = new.binary(Binary::Sub, end, first);
        let tests = [
            new.compare_int(Compare::Eq, own_height, rows),
            new.compare(Compare::Ge, first, interior[0]),
            new.compare(Compare::Le, end, interior[1]),
        ];
        let is_whole =
            tests.into_iter().reduce(|a, b| new.binary(Binary::And, a, b)).expect("there are three");

        new.begin(&[]);
        let indices: Vec<Values> =
            (0..rows).map(|row| [new.binary_int(Binary::Add, first, row)][..].into()).collect();
        let copies = vec![rewriter.bindings().clone(); self.rows];
        Jam { unchecked: Unchecked { rewriter, proof: &proof }, shared, copies }.splice(body, &indices);
        let together = rewriter.new.end(&[]);

        rewriter.new.begin(&[]);
        let nth = rewriter.new.begin(&[ty.into()])[0];
        let index = rewriter.new.binary(Binary::Add, first, nth);
        rewriter.splice(body, &[index]);
        let (row, top) = (rewriter.new.end(&[]), rewriter.new.int(ty, 0));
        rewriter.imitate(inst);
        rewriter.new.push(Op::Parallel(Vec::new()), &[top, own_height], &[row]);
        let one_by_one = rewriter.new.end(&[]);

        rewriter.new.push(Op::If, &[is_whole], &[together, one_by_one]);
        let body = rewriter.new.end(&[]);
        rewriter.new.push(Op::Parallel(Vec::new()), &[zero, tiles], &[body]);
    }
}

/// The loops that all rows can run in step, if this is a nest of rows and columns that gains by it.
fn shared_loops(f: &Function, rows: Inst) -> Option<HashSet<Inst>> {
    let is_map = |inst: Inst| f[inst].op.is_parallel() && f[inst].results.is_empty();
    let body = *f[rows].regions.first().filter(|&&body| is_map(rows) && size(f, body) <= MAX_BODY)?;
    let inner: Vec<Inst> = f.walk(body).filter(|&inst| f[inst].op.is_parallel()).collect();
    let &[columns] = &inner[..] else { return None };
    if !is_map(columns) || f.contains(body, |op| matches!(op, Op::Print(_) | Op::Alloc(_))) {
        return None;
    }
    let by_row = dependents(f, body);
    let by_column = dependents(f, f[columns].regions[0]);
    let (mut shared, mut gains) = (HashSet::new(), false);
    for inst in f.walk(body) {
        let data = &f[inst];
        let owner = f[data.parent].owner.expect("it is in the nest");
        if owner != rows && !shared.contains(&owner) {
            continue;
        }
        let is_common = || data.operands[..2].iter().all(|value| !by_row.contains(value));
        match data.op {
            Op::For if is_common() && f.runs_every_trip(data) => _ = shared.insert(inst),
            Op::Parallel(_) if is_common() => _ = shared.insert(inst),
            Op::Load(_) if f[owner].op == Op::For => {
                gains |= is_common() && by_column.contains(&data.operands[1])
            }
            _ => {}
        }
    }
    gains.then_some(shared)
}

/// The values in a loop's body that may depend on its index.
fn dependents(f: &Function, body: Region) -> HashSet<Value> {
    let mut values = HashSet::from([f[body].params[0]]);
    for inst in f.walk(body).map(|inst| &f[inst]) {
        let depends = |operands: &[Value]| operands.iter().any(|operand| values.contains(operand));
        let has_common_index = matches!(inst.op, Op::For | Op::Parallel(_)) && !depends(&inst.operands[..2]);
        if !inst.regions.is_empty() || depends(&inst.operands) {
            let params = inst.regions.iter().flat_map(|&region| &f[region].params);
            values.extend(params.skip(has_common_index.into()).chain(&inst.results));
        }
    }
    values
}

/// Copies a body once for each row, with one copy of each shared loop around them all.
struct Jam<'a, 'r> {
    unchecked: Unchecked<'a, 'r>,
    shared: HashSet<Inst>,
    copies: Vec<Bindings>,
}

impl<'a> Jam<'a, '_> {
    fn each<T>(&mut self, mut emit: impl FnMut(&mut Unchecked<'a, '_>, usize) -> T) -> Vec<T> {
        let in_copy = |(row, bindings): (usize, &mut Bindings)| {
            std::mem::swap(self.unchecked.rewriter.bindings(), bindings);
            let emitted = emit(&mut self.unchecked, row);
            std::mem::swap(self.unchecked.rewriter.bindings(), bindings);
            emitted
        };
        self.copies.iter_mut().enumerate().map(in_copy).collect()
    }

    fn splice(&mut self, region: Region, arguments: &[Values]) -> Vec<Values> {
        let old = self.unchecked.rewriter.old;
        self.each(|copy, row| copy.rewriter.bind_all(&old[region].params, &arguments[row]));
        for &inst in &old[region].insts {
            self.unchecked.rewriter.imitate(inst);
            if self.shared.contains(&inst) {
                self.shared_loop(inst);
            } else {
                self.each(|copy, _| copy.inst(inst));
            }
        }
        self.each(|copy, _| copy.rewriter.values(&old[region].yields))
    }

    fn shared_loop(&mut self, inst: Inst) {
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
        let yields = merged(self.splice(data.regions[0], &arguments));
        let rewriter = &mut self.unchecked.rewriter;
        let body = rewriter.new.end(&yields);
        rewriter.imitate(inst);
        let results = rewriter.new.push(data.op.clone(), &operands, &[body]);
        self.each(|copy, row| copy.rewriter.bind_all(&data.results, &results[row * carried..][..carried]));
    }
}
