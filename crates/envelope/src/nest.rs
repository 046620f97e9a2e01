//! A nest's loop, and its reductions that keep the fixed order.

use trefoil_ir::{Binary, Function, InstData, Op, Reducer, Region, Rewrite, Rewriter, Scalar, Type, Value};

/// The loop that a nest ends with.
pub fn the_loop(nest: &Function) -> &InstData {
    &nest[*nest[nest.body].insts.last().expect("a nest ends with its loop")]
}

/// The results that keep the fixed order: their positions and operations.
pub fn ordered(nest: &Function) -> impl Iterator<Item = (usize, Binary)> {
    let parallel = the_loop(nest);
    let Op::Parallel(reducers) = &parallel.op else { panic!("a nest ends with its loop") };
    Reducer::positions(reducers).filter_map(move |(reducer, at)| match reducer {
        Reducer::Fold(op) if reducer.rounds(nest.scalar(parallel.results[at.start])) && !parallel.fast => {
            Some((at.start, op))
        }
        _ => None,
    })
}

/// The nest with two more parameters: an array of `u64` and a first index. From that index on, it stores the bits of
/// each iteration's [`ordered`] terms. It needs a large stack.
pub fn with_stored_terms(nest: &Function) -> Function {
    let mut rewriter = Rewriter::new(nest);
    let (array, first) =
        (rewriter.new.param(Type::Array(Scalar::U64), true), rewriter.new.param(Scalar::U64, false));
    Storer { rewriter, array, first }.run()
}

struct Storer<'a> {
    rewriter: Rewriter<'a>,
    array: Value,
    first: Value,
}

impl<'a> Rewrite<'a> for Storer<'a> {
    fn rewriter(&mut self) -> &mut Rewriter<'a> {
        &mut self.rewriter
    }

    fn region(&mut self, region: Region) -> Region {
        let old = self.rewriter.old;
        let params = self.rewriter.new.begin(&old.types(&old[region].params));
        let yields = self.rewriter.splice(region, &params);
        let b = &mut self.rewriter.new;
        let index = b.cast(Scalar::U64, params[0]);
        let position = b.binary(Binary::Sub, index, self.first);
        let start = b.binary_int(Binary::Mul, position, ordered(old).count() as i128);
        for ((at, _), offset) in ordered(old).zip(0..) {
            let bits = b.op(Op::Bitcast(b.scalar(yields[at]).unsigned()), &[yields[at]]);
            let (word, index) = (b.cast(Scalar::U64, bits), b.binary_int(Binary::Add, start, offset));
            b.store(self.array, index, word);
        }
        b.end(&yields)
    }
}
