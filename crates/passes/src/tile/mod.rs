//! Runs several rows of a nest of two parallel loops in one body, so that they share loads.
//!
//! In a matrix product, every row reads the same elements of the right operand. A tile of rows
//! reads them once. In a stencil, neighbouring rows read mostly the same elements, and in a transposition the same cache
//! lines. Lanes, which run across the columns, make the other axis of the tile.

mod hasten;
mod pack;
mod product;
mod stencil;

pub use hasten::hasten;
pub use pack::{Blocking, pack};

use crate::{
    analysis::{Footprints, Ranges, size},
    hoist::{Proof, Unchecked},
    jam::{Jam, Weave},
};
use std::collections::{HashMap, HashSet};
use trefoil_ir::{Binary, Compare, Function, Inst, Op, Region, Rewrite, Rewriter, Scalar, Value, Values};

/// The copies of a larger body would not fit the registers.
const MAX_BODY: usize = 80;

/// Those of a stencil share most of theirs.
const MAX_STENCIL_BODY: usize = 320;
const STENCIL_ROWS: usize = 2;

const MAX_ROWS: usize = 16;
const LINE_BYTES: usize = 64;

/// Tiles by about `rows` where that saves loads, if anywhere. The function must be simplified. Simplify afterwards.
pub fn tile(f: &Function, rows: usize) -> Option<Function> {
    let is_nest = |&inst: &Inst| f[inst].op.is_parallel() && f.contains(f[inst].regions[0], Op::is_parallel);
    let nests = Some(Vec::from_iter(f.walk(f.body).filter(is_nest))).filter(|nests| !nests.is_empty())?;
    let ranges = Ranges::new(f);
    let footprints = Footprints::new(f, &ranges);
    let with_tile = |inst: Inst| {
        let (shared, height) = shared_loops(f, &footprints, inst, rows)?;
        // Rows that run in step would report their faults out of order.
        let proof = Some(Proof::new(f, &ranges, &footprints, &[inst])).filter(|proof| !proof.keeps_checks)?;
        Some((inst, Tile { shared, height, proof }))
    };
    let tiles: HashMap<_, _> = nests.into_iter().filter_map(with_tile).collect();
    (!tiles.is_empty()).then(|| Tiler { rewriter: Rewriter::new(f), tiles: &tiles }.run())
}

struct Tile {
    /// The loops that all its rows run in step.
    shared: HashSet<Inst>,
    height: usize,
    proof: Proof,
}

struct Tiler<'a> {
    rewriter: Rewriter<'a>,
    tiles: &'a HashMap<Inst, Tile>,
}

impl<'a> Rewrite<'a> for Tiler<'a> {
    fn rewriter(&mut self) -> &mut Rewriter<'a> {
        &mut self.rewriter
    }

    fn inst(&mut self, inst: Inst) {
        let old = self.rewriter.old;

        let Some(Tile { shared, height, proof }) = self.tiles.get(&inst) else { return self.copy(inst) };
        let (body, rewriter, rows) = (old[inst].regions[0], &mut self.rewriter, *height as i128);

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
        let mut jam = Jam::new(old, rewriter.bindings(), rows as usize);
        jam.splice(&mut Unchecked { rewriter, proof }, body, &indices, Weave { shared, is_fine: false });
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

/// The loops that all rows can run in step and the rows of a tile, if this is a nest of rows and columns that gains by it.
fn shared_loops(
    f: &Function,
    footprints: &Footprints,
    rows: Inst,
    usual: usize,
) -> Option<(HashSet<Inst>, usize)> {
    let is_map = |inst: Inst| f[inst].op.is_parallel() && f[inst].results.is_empty();
    let body = *f[rows].regions.first().filter(|&&body| is_map(rows) && size(f, body) <= MAX_STENCIL_BODY)?;
    let inner: Vec<Inst> = f.walk(body).filter(|&inst| f[inst].op.is_parallel()).collect();
    let &[columns] = &inner[..] else { return None };
    if !is_map(columns) || f.contains(body, |op| matches!(op, Op::Print(_) | Op::Alloc(_))) {
        return None;
    }
    let by_row = dependents(f, body);
    let by_column = dependents(f, f[columns].regions[0]);
    // How many rows share a line of an access that gives each column another.
    let rows_in_line = |access: Inst| {
        let step = |of_loop| {
            Some(footprints.stride(of_loop, access)?.as_constant().map(|bytes| bytes.unsigned_abs() as usize))
        };
        let is_far = f.is_defined_in(f[access].operands[1], f[columns].regions[0])
            && step(columns)?.is_none_or(|bytes| bytes >= LINE_BYTES);
        LINE_BYTES.checked_div(step(rows)??).filter(|&count| is_far && count >= usual)
    };
    let (mut shared, mut height) = (HashSet::new(), None);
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
            Op::Load(_) if f[owner].op == Op::For && is_common() && by_column.contains(&data.operands[1]) => {
                height = height.max(Some(usual))
            }
            Op::Load(_) | Op::Store => height = height.max(rows_in_line(inst)),
            _ => {}
        }
    }
    if shared.contains(&columns) && stencil::is_large_stencil(f, footprints, columns) {
        return Some((shared, STENCIL_ROWS));
    }
    Some((
        shared,
        height.filter(|_| size(f, body) <= MAX_BODY)?.min(MAX_ROWS).min(usual * (MAX_BODY / size(f, body))),
    ))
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
