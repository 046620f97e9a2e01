//! Leaves a function without calls, whose parallel loops hold no others, and reduce nothing that rounds.

use foldhash::HashMap;
use trefoil_ir::{
    Binary, Builder, Compare, Function, Inst, Module, Op, Reducer, Rewrite, Rewriter, Scalar, Value, Values,
};
use trefoil_passes::reduce::{combine, tree_in_array};

/// `cold` has the functions that it calls. Simplify afterwards.
pub fn flatten(f: &Function, cold: &Module) -> Function {
    Flattener { rewriter: Rewriter::new(f), cold }.run()
}

struct Flattener<'a> {
    rewriter: Rewriter<'a>,
    cold: &'a Module,
}

/// A float sum or product, in the fixed order.
struct Ordered {
    op: Binary,
    ty: Scalar,
    columns: Value,
    /// For each power of two, the total of so many runs.
    totals: Value,
}

impl<'a> Rewrite<'a> for Flattener<'a> {
    fn rewriter(&mut self) -> &mut Rewriter<'a> {
        &mut self.rewriter
    }

    fn inst(&mut self, inst: Inst) {
        let (old, data) = (self.rewriter.old, &self.rewriter.old[inst]);
        let operands = self.rewriter.values(&data.operands);
        let results = match &data.op {
            &Op::Call(callee) => self.splice_function(&self.cold[callee], &operands),
            Op::Parallel(reducers) if old.has_rounding_reduction(data) => {
                self.in_fixed_order(inst, reducers, &operands)
            }
            Op::Parallel(reducers) => {
                let terms = |this: &mut Self, index| this.splice(data.regions[0], &[index]);
                self.spread(inst, [operands[0], operands[1]], reducers, &operands[2..], terms)
            }
            _ => return self.copy(inst),
        };
        self.rewriter.bind_all(&data.results, &results);
    }
}

impl Flattener<'_> {
    /// A `For`, whose `body` turns the index and the carried values into the next ones.
    fn in_turn(
        &mut self,
        bounds: [Value; 2],
        initial: &[Value],
        body: impl FnOnce(&mut Self, Value, &[Value]) -> Values,
    ) -> Values {
        let types = self.rewriter.new.types(&[&bounds[..1], initial].concat());
        let params = self.rewriter.new.begin(&types);
        let mut yields = body(self, params[0], &params[1..]);
        let b = &mut self.rewriter.new;
        yields.insert(0, b.literal(true));
        let region = b.end(&yields);
        b.push(Op::For, &[&bounds, initial].concat(), &[region])
    }

    /// A loop over iterations of an old parallel one. It is parallel too, unless that holds another.
    fn spread(
        &mut self,
        inst: Inst,
        bounds: [Value; 2],
        reducers: &[Reducer],
        initial: &[Value],
        terms: impl FnOnce(&mut Self, Value) -> Values,
    ) -> Values {
        let old = self.rewriter.old;
        if old.contains(old[inst].regions[0], Op::is_parallel) {
            return self.in_turn(bounds, initial, |this, index, running| {
                let (terms, b) = (terms(this, index), &mut this.rewriter.new);
                let positions = Reducer::positions(reducers);
                positions
                    .flat_map(|(reducer, at)| combine(b, reducer, &running[at.clone()], &terms[at]))
                    .collect()
            });
        }
        let ty = self.rewriter.new.ty(bounds[0]);
        let index = self.rewriter.new.begin(&[ty])[0];
        let terms = terms(self, index);
        let region = self.rewriter.new.end(&terms);
        self.rewriter.new.push(Op::Parallel(reducers.into()), &[&bounds, initial].concat(), &[region])
    }

    /// Goes through runs and rows in turn, and through each row's columns at once.
    fn in_fixed_order(&mut self, inst: Inst, reducers: &[Reducer], operands: &[Value]) -> Values {
        let (body, b) = (self.rewriter.old[inst].regions[0], &mut self.rewriter.new);
        let (initial, mut ordered, mut others, mut carried) =
            (&operands[2..], HashMap::default(), Vec::new(), Values::new());
        for (reducer, at) in Reducer::positions(reducers) {
            match (reducer, b.scalar(initial[at.start])) {
                (Reducer::Fold(op), ty) if reducer.rounds(ty) => {
                    _ = ordered.insert(at.start, Ordered::new(b, op, ty))
                }
                _ => {
                    others.push(reducer);
                    carried.extend_from_slice(&initial[at]);
                }
            }
        }
        let in_order = || (0..initial.len()).map(|at| ordered.get(&at));
        let [zero, run_length, row_length] =
            [0, Reducer::RUN, Reducer::COLUMNS].map(|number| b.literal(number));
        let count = b.trip_count([operands[0], operands[1]]);
        let runs = b.divide_up(count, run_length);
        let carried = self.in_turn([zero, runs], &carried, |this, run, carried| {
            let b = &mut this.rewriter.new;
            let (run_start, in_run) = part(b, count, run_length, run);
            let rows = b.divide_up(in_run, row_length);
            let carried = this.in_turn([zero, rows], carried, |this, row, carried| {
                let b = &mut this.rewriter.new;
                let ((row_start, in_row), is_first) =
                    (part(b, in_run, row_length, row), b.compare(Compare::Eq, row, zero));
                let skipped = b.binary(Binary::Add, run_start, row_start);
                this.spread(inst, [zero, in_row], &others, carried, |this, column| {
                    let b = &mut this.rewriter.new;
                    let number = b.binary(Binary::Add, skipped, column);
                    let number = b.cast(b.scalar(operands[0]), number);
                    let index = b.binary(Binary::Add, operands[0], number);
                    let (terms, b) = (this.splice(body, &[index]), &mut this.rewriter.new);
                    let kept = |(term, ordered): (Value, Option<&Ordered>)| {
                        ordered
                            .inspect(|ordered| ordered.take(b, column, term, is_first))
                            .is_none()
                            .then_some(term)
                    };
                    terms.into_iter().zip(in_order()).filter_map(kept).collect()
                })
            });
            let b = &mut this.rewriter.new;
            let columns = b.binary(Binary::Min, in_run, row_length);
            in_order().flatten().for_each(|ordered| ordered.finish_run(b, run, columns));
            carried
        });
        let (b, mut carried) = (&mut self.rewriter.new, carried.into_iter());
        let result = |(ordered, &initial): (Option<&Ordered>, _)| {
            ordered.map(|own| own.total(b, runs, initial)).or_else(|| carried.next())
        };
        in_order().zip(initial).filter_map(result).collect()
    }
}

/// The start and the length of the `nth` part of `count` things.
fn part(b: &mut Builder, count: Value, size: Value, nth: Value) -> (Value, Value) {
    let start = b.binary(Binary::Mul, nth, size);
    let rest = b.binary(Binary::Sub, count, start);
    (start, b.binary(Binary::Min, rest, size))
}

fn has_bit(b: &mut Builder, number: Value, position: Value) -> Value {
    let shifted = b.binary(Binary::Shr, number, position);
    let bit = b.binary_int(Binary::And, shifted, 1);
    b.compare_int(Compare::Ne, bit, 0)
}

impl Ordered {
    /// The arrays are made once, as the function starts.
    fn new(b: &mut Builder, op: Binary, ty: Scalar) -> Self {
        let lengths = [Reducer::COLUMNS, u64::BITS.into()].map(|length| b.literal(length));
        let [columns, totals] = lengths.map(|length| b.at_depth(0, |b| b.op(Op::Alloc(ty), &[length])));
        Self { op, ty, columns, totals }
    }

    fn take(&self, b: &mut Builder, column: Value, term: Value, is_first_row: Value) {
        let above = b.load(self.ty, self.columns, column);
        let both = b.binary(self.op, above, term);
        let both = b.select(is_first_row, term, both);
        b.store(self.columns, column, both);
    }

    fn after_total(&self, b: &mut Builder, level: Value, later: Value) -> Value {
        let earlier = b.load(self.ty, self.totals, level);
        b.binary(self.op, earlier, later)
    }

    /// The runs' totals merge as the digits of a binary counter carry.
    fn finish_run(&self, b: &mut Builder, run: Value, columns: Value) {
        let (total, zero) = (tree_in_array(b, self.op, self.columns, columns), b.literal(0_u64));
        let clear_bits = b.unary(trefoil_ir::Unary::Not, run);
        let carries = b.unary(trefoil_ir::Unary::TrailingZeros, clear_bits);
        let total = b.for_range([zero, carries], &[total], |b, level, later| {
            vec![self.after_total(b, level, later[0])]
        });
        b.store(self.totals, carries, total[0]);
    }

    fn total(&self, b: &mut Builder, runs: Value, initial: Value) -> Value {
        let (identity, [zero, bits]) =
            (b.identity(self.op, self.ty), [0, u64::BITS].map(|end| b.literal(u64::from(end))));
        let unused = b.unary(trefoil_ir::Unary::LeadingZeros, runs);
        let levels = b.binary(Binary::Sub, bits, unused);
        let total = b.for_range([zero, levels], &[identity], |b, level, later| {
            let is_there = has_bit(b, runs, level);
            b.if_else(is_there, |b| vec![self.after_total(b, level, later[0])], |_| later.into()).to_vec()
        });
        b.binary(self.op, initial, total[0])
    }
}
