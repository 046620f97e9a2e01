//! Blocks a [product](super::product) for the caches and the registers.
//!
//! One iteration of the new loop takes a block of rows and a narrow band of columns. A stretch of terms at a time, it
//! copies what the rows share into a *panel*, and runs tiles of rows over that. The running values wait in an array
//! between stretches, so each still takes its terms in order.

use super::product::Product;
use crate::{
    analysis::{Footprints, Ranges, Roots},
    hoist::{Proof, Unchecked},
    jam::Jam,
    reduce,
};
use std::collections::HashMap;
use trefoil_ir::{Binary, Builder, Compare, Function, Inst, Op, Rewrite, Rewriter, Scalar, Value, Values};

/// With fewer, copying takes longer than it saves.
const MIN_TILES: u64 = 2;

/// Blocks get lower until there are so many for the threads, but keep so many tiles for each panel.
const WANTED_BLOCKS: u64 = 32;
const MIN_TILES_OF_SHARE: u64 = 10;

/// What suits a processor.
#[derive(Clone, Copy)]
pub struct Blocking {
    /// The rows of a tile, if each iteration has one running value.
    pub rows: u64,
    /// The bytes that the running values of one row take.
    pub row_bytes: u64,
    /// The most that the panels take, and that the running values of a block do.
    pub cache_bytes: u64,
    /// The fewest terms for which blocks pay: in one iteration, and in one column of a block.
    pub min_terms: [u64; 2],
}

/// Gives nothing if the function has no product. It must be simplified. Simplify afterwards.
pub fn pack(f: &Function, blocking: Blocking) -> Option<Function> {
    let is_nest = |&inst: &Inst| f[inst].op.is_parallel() && f.contains(f[inst].regions[0], Op::is_loop);
    let nests = Some(Vec::from_iter(f.walk(f.body).filter(is_nest))).filter(|nests| !nests.is_empty())?;
    let (ranges, roots) = (Ranges::new(f), Roots::new(f));
    let footprints = Footprints::new(f, &ranges);
    let with_proof = |rows: Inst| {
        let product = Product::find(f, &roots, &footprints, rows)?;
        // Blocks would report their faults out of order.
        let proof = Some(Proof::new(f, &ranges, &footprints, &[rows])).filter(|proof| !proof.keeps_checks)?;
        Some((rows, (product, proof)))
    };
    let products: HashMap<_, _> = nests.into_iter().filter_map(with_proof).collect();
    (!products.is_empty()).then(|| Packer { rewriter: Rewriter::new(f), products: &products, blocking }.run())
}

struct Packer<'a> {
    rewriter: Rewriter<'a>,
    products: &'a HashMap<Inst, (Product<'a>, Proof)>,
    blocking: Blocking,
}

impl<'a> Rewrite<'a> for Packer<'a> {
    fn rewriter(&mut self) -> &mut Rewriter<'a> {
        &mut self.rewriter
    }

    fn inst(&mut self, inst: Inst) {
        let Some((product, proof)) = self.products.get(&inst) else { return self.copy(inst) };
        let rewriter = &mut self.rewriter;
        let sizes = Sizes::new(rewriter.old, product, self.blocking);
        let bounds =
            product.loops.map(|of_loop| [0, 1].map(|at| rewriter.value(rewriter.old[of_loop].operands[at])));
        let interior = proof.interior(rewriter)[0];

        let new = &mut rewriter.new;
        let axes = bounds.map(|bounds| Stretch::of(new, bounds));
        let [rows, columns, terms] = axes.map(|axis| axis.count);
        let work = new.binary(Binary::Mul, rows, terms);
        let mut pays = new.compare(Compare::Le, interior[0], bounds[0][0]);
        let mut tests = vec![new.compare(Compare::Ge, interior[1], bounds[0][1])];
        for (count, least) in [
            (rows, MIN_TILES * sizes.height),
            (columns, sizes.width / 2),
            (terms, self.blocking.min_terms[0]),
            (work, self.blocking.min_terms[1]),
        ] {
            tests.push(new.compare_int(Compare::Ge, count, least.max(1).into()));
        }
        tests.into_iter().for_each(|test| pays = new.binary(Binary::And, pays, test));

        new.begin(&[]);
        Blocker { code: Unchecked { rewriter, proof }, product, sizes }
            .blocks(axes, self.blocking.min_terms[1]);
        let blocked = rewriter.new.end(&[]);
        rewriter.new.begin(&[]);
        rewriter.copy(inst);
        let plain = rewriter.new.end(&[]);
        rewriter.new.push(Op::If, &[pays], &[blocked, plain]);
    }
}

#[derive(Clone, Copy)]
struct Sizes {
    /// The rows and the columns of a tile.
    height: u64,
    width: u64,
    /// The most rows in a block, and the most terms in a panel.
    rows: u64,
    terms: u64,
}

impl Sizes {
    fn new(f: &Function, product: &Product, blocking: Blocking) -> Self {
        let carried = || product.carried.iter().map(|ty| ty.bytes());
        let height = (blocking.rows / carried().len() as u64).max(1);
        let width = blocking.row_bytes / carried().fold(4, u64::max);
        let packed: u64 = product.packed.iter().map(|&load| f.accessed_type(&f[load]).bytes()).sum();
        let tiles = blocking.cache_bytes / (height * width * carried().sum::<u64>());
        Self {
            height,
            width,
            rows: tiles.max(1) * height,
            terms: (blocking.cache_bytes / (width * packed)).max(1),
        }
    }
}

/// Consecutive indices of an old loop.
#[derive(Clone, Copy)]
struct Stretch {
    start: Value,
    count: Value,
}

impl Stretch {
    fn of(b: &mut Builder, bounds: [Value; 2]) -> Self {
        Self { start: bounds[0], count: b.trip_count(bounds) }
    }

    fn chunk(self, b: &mut Builder, size: Value, nth: Value) -> Self {
        let bounds = b.nth_chunk(self.start, self.count, size, nth);
        Self::of(b, bounds)
    }

    fn nth(self, b: &mut Builder, nth: Value) -> Value {
        let nth = b.cast(b.scalar(self.start), nth);
        b.binary(Binary::Add, self.start, nth)
    }

    /// A tile that reaches past the end repeats the last index, and nothing reads those results.
    fn nth_or_last(self, b: &mut Builder, nth: Value) -> Value {
        let last = b.binary_int(Binary::Sub, self.count, 1);
        let nth = b.binary(Binary::Min, nth, last);
        self.nth(b, nth)
    }
}

/// What one iteration of the new loop works on.
struct Block {
    rows: Stretch,
    columns: Stretch,
    /// An array for each running value, and one for each packed load.
    running: Values,
    panels: Values,
}

struct Blocker<'a, 'r> {
    code: Unchecked<'a, 'r>,
    product: &'r Product<'a>,
    sizes: Sizes,
}

impl Blocker<'_, '_> {
    fn builder(&mut self) -> &mut Builder {
        &mut self.code.rewriter.new
    }

    /// A loop from 0 without results, in the place of one of the product's.
    fn repeat(&mut self, axis: usize, is_parallel: bool, count: Value, body: impl FnOnce(&mut Self, Value)) {
        let index = self.builder().begin(&[Scalar::U64.into()])[0];
        body(self, index);
        self.code.rewriter.imitate(self.product.loops[axis]);
        let b = self.builder();
        let (zero, again) = (b.literal(0u64), [b.literal(true)]);
        let (op, yields) =
            if is_parallel { (Op::Parallel(Vec::new()), &[][..]) } else { (Op::For, &again[..]) };
        let body = b.end(yields);
        b.push(op, &[zero, count], &[body]);
    }

    fn blocks(&mut self, [rows, columns, terms]: [Stretch; 3], min_work: u64) {
        let (sizes, product, old) = (self.sizes, self.product, self.code.rewriter.old);
        let b = self.builder();
        let [height, width, most_rows, most_terms] =
            [sizes.height, sizes.width, sizes.rows, sizes.terms].map(|size| b.literal(size));
        let bands = b.divide_up(columns.count, width);
        let [wanted, min_work] = [WANTED_BLOCKS, min_work].map(|count| b.literal(count));
        let down = b.divide_up(wanted, bands);
        let [shared_out, worth_a_block] = [b.divide_up(rows.count, down), b.divide_up(min_work, terms.count)];
        let least = b.binary_int(Binary::Max, worth_a_block, (MIN_TILES_OF_SHARE * sizes.height).into());
        let fewer = b.binary(Binary::Max, shared_out, least);
        let most_rows = b.binary(Binary::Min, most_rows, fewer);
        let tiles = evenly(b, rows.count, most_rows);
        let tiles = b.divide_up(tiles, height);
        let (block_rows, stretch) =
            (b.binary(Binary::Mul, tiles, height), evenly(b, terms.count, most_terms));
        let [blocks, stretches] =
            [(rows, block_rows), (terms, stretch)].map(|(axis, size)| b.divide_up(axis.count, size));
        let count = b.binary(Binary::Mul, blocks, bands);

        self.repeat(0, true, count, |this, nth| {
            let b = this.builder();
            let [nth_block, nth_band] = [Binary::Div, Binary::Rem].map(|op| b.binary(op, nth, bands));
            let [running, panel] = [sizes.rows, sizes.terms].map(|length| b.literal(length * sizes.width));
            let block = Block {
                rows: rows.chunk(b, block_rows, nth_block),
                columns: columns.chunk(b, width, nth_band),
                running: product.carried.iter().map(|&ty| b.op(Op::Alloc(ty), &[running])).collect(),
                panels: product
                    .packed
                    .iter()
                    .map(|&load| b.op(Op::Alloc(old.accessed_type(&old[load])), &[panel]))
                    .collect(),
            };
            this.each_iteration(&block, true, |code, at| {
                let values = product.initial(code);
                block
                    .running
                    .iter()
                    .zip(values)
                    .for_each(|(&array, value)| code.rewriter.new.store(array, at, value));
            });
            this.repeat(2, false, stretches, |this, nth| {
                let terms = terms.chunk(this.builder(), stretch, nth);
                this.fill_panels(&block, terms);
                let tiles = this.builder().divide_up(block.rows.count, height);
                this.repeat(0, false, tiles, |this, nth| {
                    this.repeat(1, true, width, |this, lane| this.tile(&block, terms, nth, lane));
                });
            });
            this.each_iteration(&block, false, |code, at| {
                let values = load_all(&mut code.rewriter.new, &block.running, at);
                product.finish(code, &values);
            });
        });
    }

    /// Runs the prologues of each iteration, and then `body` with its position among the running values.
    fn each_iteration(&mut self, block: &Block, with_stores: bool, body: impl FnOnce(&mut Unchecked, Value)) {
        self.repeat(0, false, block.rows.count, |this, row| {
            this.repeat(1, true, block.columns.count, |this, lane| {
                let (width, b) = (this.sizes.width, this.builder());
                let (indices, at) =
                    ([block.rows.nth(b, row), block.columns.nth(b, lane)], position(b, row, width, lane));
                this.product.enter(&mut this.code, indices, with_stores);
                body(&mut this.code, at);
            });
        });
    }

    /// This copies whole trips of the block's first row. All but their packed loads is dead.
    fn fill_panels(&mut self, block: &Block, terms: Stretch) {
        let (product, width) = (self.product, self.sizes.width);
        self.repeat(2, false, terms.count, |this, nth| {
            this.repeat(1, true, block.columns.count, |Self { code, .. }, lane| {
                let b = &mut code.rewriter.new;
                let (column, term, at) =
                    (block.columns.nth(b, lane), terms.nth(b, nth), position(b, nth, width, lane));
                product.enter(code, [block.rows.start, column], false);
                let running = product.initial(code);
                product.trip(code, term, &running, &[]);
                for (&load, &panel) in product.packed.iter().zip(&block.panels) {
                    let value = code.rewriter.value(code.rewriter.old[load].results[0]);
                    code.rewriter.new.store(panel, at, value);
                }
            });
        });
    }

    fn tile(&mut self, block: &Block, terms: Stretch, nth: Value, lane: Value) {
        let (product, Sizes { height, width, .. }) = (self.product, self.sizes);
        let code = &mut self.code;
        let mut jam = Jam::new(code.rewriter.old, code.rewriter.bindings(), height as usize);
        let positions = jam.each(code, |code, row| {
            let b = &mut code.rewriter.new;
            let row = b.literal(row as u64);
            let row = position(b, nth, height, row);
            let indices = [block.rows.nth_or_last(b, row), block.columns.nth_or_last(b, lane)];
            product.enter(code, indices, false);
            position(&mut code.rewriter.new, row, width, lane)
        });

        let b = &mut code.rewriter.new;
        let mut operands = vec![terms.start, terms.nth(b, terms.count)];
        operands.extend(positions.iter().flat_map(|&at| load_all(b, &block.running, at)));
        let params = b.begin(&b.types(&operands[1..]));
        let [term, start] = [params[0], terms.start].map(|index| b.cast(Scalar::U64, index));
        let nth_term = b.binary(Binary::Sub, term, start);
        let at = position(b, nth_term, width, lane);
        let (packed, again) = (load_all(b, &block.panels, at), b.literal(true));
        let running: Vec<&[Value]> = params[1..].chunks(block.running.len()).collect();
        let next = jam.each(code, |code, row| product.trip(code, params[0], running[row], &packed));

        let rewriter = &mut *code.rewriter;
        let body =
            rewriter.new.end(&[again].into_iter().chain(next.into_iter().flatten()).collect::<Values>());
        rewriter.imitate(product.loops[2]);
        let results = rewriter.new.push(Op::For, &operands, &[body]);
        for (&at, values) in positions.iter().zip(results.chunks(block.running.len())) {
            block
                .running
                .iter()
                .zip(values)
                .for_each(|(&array, &value)| rewriter.new.store(array, at, value));
        }
    }
}

/// The size of the fewest equal pieces of at most `most`.
fn evenly(b: &mut Builder, count: Value, most: Value) -> Value {
    let pieces = b.divide_up(count, most);
    b.divide_up(count, pieces)
}

fn position(b: &mut Builder, row: Value, width: u64, column: Value) -> Value {
    let first = b.binary_int(Binary::Mul, row, width.into());
    b.binary(Binary::Add, first, column)
}

fn load_all(b: &mut Builder, arrays: &[Value], at: Value) -> Values {
    arrays.iter().map(|&array| b.load(b.scalar(array), array, at)).collect()
}

/// Copies of the pieces of one iteration.
impl Product<'_> {
    fn enter(&self, code: &mut Unchecked, indices: [Value; 2], with_stores: bool) {
        let old = code.rewriter.old;
        for axis in 0..2 {
            code.rewriter.bind(old[old[self.loops[axis]].regions[0]].params[0], indices[axis]);
            let insts = self.prologues[axis].iter().filter(|&&inst| with_stores || old[inst].op != Op::Store);
            insts.for_each(|&inst| copy(code, inst));
        }
    }

    fn initial(&self, code: &mut Unchecked) -> Values {
        let old = code.rewriter.old;
        let element =
            self.element.inspect(|&[load, _]| copy(code, load)).map(|[load, _]| old[load].results[0]);
        let initial: Values = old[self.loops[2]].operands[2..].iter().copied().chain(element).collect();
        code.rewriter.values(&initial)
    }

    /// Gives the next running values. If there are `packed` ones, they stand for those loads.
    fn trip(&self, code: &mut Unchecked, term: Value, running: &[Value], packed: &[Value]) -> Values {
        let old = code.rewriter.old;
        let (data, body) = (&old[self.loops[2]], &old[old[self.loops[2]].regions[0]]);
        code.rewriter.bind_all(&body.params, &[&[term], running].concat()[..body.params.len()]);
        let element = self.element.map(|[load, _]| (load, running[running.len() - 1]));
        let known: HashMap<Inst, Value> =
            self.packed.iter().copied().zip(packed.iter().copied()).chain(element).collect();
        for &inst in body.insts.iter().filter(|&&inst| old[inst].op != Op::Store) {
            match known.get(&inst) {
                Some(&value) => code.rewriter.bind(old[inst].results[0], value),
                None => copy(code, inst),
            }
        }
        let yields = code.rewriter.values(&body.yields);
        code.rewriter.imitate(self.loops[2]);
        let mut next: Values = match &data.op {
            Op::Parallel(folds) => (0..folds.len())
                .flat_map(|at| {
                    reduce::combine(&mut code.rewriter.new, folds[at], &running[at..], &yields[at..])
                })
                .collect(),
            _ => yields[1..].into(),
        };
        next.extend(self.element.map(|[_, store]| code.rewriter.value(old[store].operands[2])));
        next
    }

    fn finish(&self, code: &mut Unchecked, running: &[Value]) {
        let old = code.rewriter.old;
        let (results, element) = running.split_at(old[self.loops[2]].results.len());
        code.rewriter.bind_all(&old[self.loops[2]].results, results);
        if let Some([_, store]) = self.element {
            let place = code.rewriter.values(&old[store].operands[..2]);
            code.rewriter.new.store(place[0], place[1], element[0]);
        }
        self.epilogue.iter().for_each(|&inst| copy(code, inst));
    }
}

fn copy(code: &mut Unchecked, inst: Inst) {
    code.rewriter.imitate(inst);
    code.inst(inst);
}
