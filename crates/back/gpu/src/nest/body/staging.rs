//! Finds an inner loop that all iterations run alike, and the loads in it that a group can make for them.

use super::{code_size, is_dense, is_scattered, writes};
use crate::{datum::Routine, nest::schedule::Tiling};
use std::collections::{BTreeSet, HashMap};
use trefoil_envelope::segments::with_nested;
use trefoil_ir::{Builder, Definition, Function, Inst, Op, Rewrite, Rewriter, Value};
use trefoil_passes::analysis::{Lanes, Ranges, Roots};

/// A loop with more loads has too few registers left for a patch.
const MAX_LOADS: usize = 12;

pub struct Staging {
    /// The loop's place among the iteration's instructions.
    pub at: usize,
    /// From the nest's arguments to the loop's trips.
    pub trips: Routine,
    pub trip_size: usize,
    /// The size of what comes before and after the loop.
    pub outer_size: usize,
    /// The 32-bit registers that the loop's carried values take.
    pub carried_words: u32,
    loads: Vec<StagedLoad>,
}

/// A load that each trip makes, at an index that is arithmetic on the indices.
pub struct StagedLoad {
    pub inst: Inst,
    pub bytes: u64,
    /// The instructions behind its operands, in order.
    pub recipe: Vec<Inst>,
    /// Whether it differs by row, and by column.
    pub differs: [bool; 2],
    /// Whether neighbouring trips load neighbouring elements.
    pub is_dense_in_trips: bool,
}

/// What a value depends on, as bits.
type Sources = u8;
const ROW: Sources = 1;
const COLUMN: Sources = 2;
const OUTER_AXIS: Sources = 4;
const TRIP: Sources = 8;
/// More than arithmetic on the arguments and the indices.
const OPAQUE: Sources = 16;

impl Staging {
    pub fn find(f: &Function, ranges: &Ranges, axes: usize) -> Option<Self> {
        // Iterations past the end of a tile repeat the last one, up to its first effect.
        if f.contains(f.body, |op| {
            matches!(op, Op::Check(..) | Op::Print(_) | Op::Alloc(_) | Op::Parallel(_))
        }) {
            return None;
        }
        let is_quiet = |&inst: &Inst| !with_nested(f, inst).any(|inner| writes(&f[inner].op));
        let quiet = f[f.body].insts.iter().copied().take_while(is_quiet);
        let (at, the_loop) = quiet.enumerate().find(|&(_, inst)| f.runs_every_trip(&f[inst]))?;
        let (data, region) = (&f[the_loop], f[the_loop].regions[0]);
        let sources = sources(f, axes, the_loop);
        let of =
            |values: &[Value]| values.iter().fold(0, |all, value| all | sources.get(value).unwrap_or(&0));
        if of(&data.operands[..2]) != 0 || f[region].insts.iter().any(|&inst| is_or_holds_loop(f, inst)) {
            return None;
        }

        let (roots, along_trips) = (Roots::new(f), Lanes::along(f, ranges, f[region].params[0]));
        // Neighbours in a sliding window load mostly the same elements, which a patch shares in its registers. Only a tile
        // can share those that all rows have in common.
        let across = Lanes::along(f, ranges, *f.params().last()?);
        let slides = |&inst: &Inst| {
            f[inst].op.is_access()
                && (axes == 1 || of(&f[inst].operands) & ROW != 0)
                && is_dense(&across, &f[inst])
                && is_dense(&along_trips, &f[inst])
        };
        if f[region].insts.iter().any(slides) {
            return None;
        }
        let written = roots.written(f, f.body);
        let staged = |&inst: &Inst| {
            let (Op::Load(ty), operands) = (&f[inst].op, &f[inst].operands) else { return None };
            let is_staged =
                of(operands) & (TRIP | OPAQUE) == TRIP && !written.contains(&roots.class(operands[0]));
            is_staged.then(|| StagedLoad {
                inst,
                bytes: ty.bytes(),
                recipe: recipe(f, operands),
                differs: [ROW, COLUMN].map(|side| of(operands) & side != 0),
                is_dense_in_trips: !is_scattered(&f[inst], &along_trips),
            })
        };
        let loads: Vec<StagedLoad> = f[region].insts.iter().filter_map(staged).collect();
        (1..=MAX_LOADS).contains(&loads.len()).then(|| Self {
            at,
            trips: Routine::new(&trips(f, axes, [data.operands[0], data.operands[1]])),
            trip_size: trip_size(f, the_loop, &loads),
            outer_size: code_size(f, f.body) - code_size(f, region),
            carried_words: data.results.iter().map(|&result| f.scalar(result).bits().div_ceil(32)).sum(),
            loads,
        })
    }

    /// The loads that a tile of this shape shares, or that staging turns into neighbouring ones.
    pub fn loads_for(&self, tiling: Tiling) -> impl Iterator<Item = &StagedLoad> {
        self.loads.iter().filter(move |load| match (tiling.has_rows(), load.differs) {
            (true, differs) => differs != [true, true],
            (false, [_, by_column]) => !by_column || load.is_dense_in_trips,
        })
    }
}

fn is_or_holds_loop(f: &Function, inst: Inst) -> bool {
    with_nested(f, inst).any(|inner| f[inner].op.is_loop())
}

/// The size of a trip, without the arithmetic that only finds what is staged.
fn trip_size(f: &Function, the_loop: Inst, loads: &[StagedLoad]) -> usize {
    let region = f[the_loop].regions[0];
    let replaced: BTreeSet<Inst> =
        loads.iter().flat_map(|load| load.recipe.iter().chain([&load.inst])).copied().collect();
    let saved = replaced.iter().filter(|&&inst| f[inst].parent == region).count();
    code_size(f, region) - saved - usize::from(code_size(f, region) > saved + 1)
}

fn sources(f: &Function, axes: usize, the_loop: Inst) -> HashMap<Value, Sources> {
    let of_axes = [COLUMN, ROW].into_iter().chain(std::iter::repeat(OUTER_AXIS));
    let mut sources: HashMap<Value, Sources> =
        f.params().iter().rev().copied().zip(of_axes).take(axes).collect();
    let params = &f[f[the_loop].regions[0]].params;
    sources.extend(params.iter().copied().zip([TRIP].into_iter().chain(std::iter::repeat(OPAQUE))));
    for inst in f.walk(f.body).map(|inst| &f[inst]) {
        let own = if inst.op.is_pure() { 0 } else { OPAQUE };
        let all = inst.operands.iter().fold(own, |all, operand| all | sources.get(operand).unwrap_or(&0));
        sources.extend(inst.results.iter().map(|&result| (result, all)));
    }
    sources
}

/// The instructions that values are computed by, in order. All are pure.
fn recipe(f: &Function, values: &[Value]) -> Vec<Inst> {
    let (mut pending, mut results) = (values.to_vec(), BTreeSet::new());
    while let Some(value) = pending.pop() {
        if let Definition::Result(inst, _) = f[value].definition
            && results.insert((value, inst))
        {
            pending.extend(&f[inst].operands);
        }
    }
    results.into_iter().map(|(_, inst)| inst).collect()
}

fn trips(f: &Function, axes: usize, bounds: [Value; 2]) -> Function {
    let mut rewriter = Rewriter::into_builder(f, Builder::new(f.name.clone(), f.loc.clone()));
    for &param in &f.params()[..f.params().len() - axes] {
        let new = rewriter.new.param(f.ty(param), false);
        rewriter.bind(param, new);
    }
    recipe(f, &bounds).into_iter().for_each(|inst| rewriter.copy(inst));
    let bounds = bounds.map(|bound| rewriter.value(bound));
    let trips = rewriter.new.trip_count(bounds);
    rewriter.new.finish(&[trips])
}
