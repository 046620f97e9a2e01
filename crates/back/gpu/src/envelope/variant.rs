//! The changes that batches need to a nest. Each adds parameters after the nest's own.

use super::callee::{ordered, the_loop};
use std::collections::HashMap;
use trefoil_ir::{Binary, Function, Inst, Op, Region, Rewrite, Rewriter, Scalar, Type, Value, Values};

#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub struct Variant {
    /// The arrays that come once more, for another window.
    pub twins: Vec<usize>,
    /// The accesses that go to those, with the twin's position among all parameters.
    pub redirected: Vec<(Inst, usize)>,
    /// Whether it also takes an array of `u64` and a first index, and from that index on stores the
    /// bits of each iteration's ordered terms.
    pub stores_terms: bool,
}

impl Variant {
    /// It needs a large stack.
    pub fn apply(&self, nest: &Function) -> Function {
        let mut rewriter = Rewriter::new(nest);
        let mut params = rewriter.values(nest.params()).to_vec();
        for &twin in &self.twins {
            params.push(rewriter.new.param(nest.ty(nest.params()[twin]), nest.mutable[twin]));
        }
        let terms = self.stores_terms.then(|| {
            [rewriter.new.param(Type::Array(Scalar::U64), true), rewriter.new.param(Scalar::U64, false)]
        });
        let arrays = self.redirected.iter().map(|&(access, param)| (access, params[param])).collect();
        Changer { rewriter, arrays, terms }.run()
    }
}

struct Changer<'a> {
    rewriter: Rewriter<'a>,
    arrays: HashMap<Inst, Value>,
    terms: Option<[Value; 2]>,
}

impl<'a> Rewrite<'a> for Changer<'a> {
    fn rewriter(&mut self) -> &mut Rewriter<'a> {
        &mut self.rewriter
    }

    fn inst(&mut self, inst: Inst) {
        let data = &self.rewriter.old[inst];
        let Some(&array) = self.arrays.get(&inst) else { return self.copy(inst) };
        let mut operands = self.rewriter.values(&data.operands);
        operands[0] = array;
        let results = self.rewriter.new.push(data.op.clone(), &operands, &[]);
        self.rewriter.bind_all(&data.results, &results);
    }

    fn region(&mut self, region: Region) -> Region {
        let old = self.rewriter.old;
        let params = self.rewriter.new.begin(&old.types(&old[region].params));
        let yields: Values = self.splice(region, &params);
        let b = &mut self.rewriter.new;
        if let Some([array, first]) = self.terms.filter(|_| region == the_loop(old).regions[0]) {
            let index = b.cast(Scalar::U64, params[0]);
            let position = b.binary(Binary::Sub, index, first);
            let start = b.binary_int(Binary::Mul, position, ordered(old).count() as i128);
            for ((at, _), offset) in ordered(old).zip(0..) {
                let bits = b.op(Op::Bitcast(b.scalar(yields[at]).unsigned()), &[yields[at]]);
                let (word, index) = (b.cast(Scalar::U64, bits), b.binary_int(Binary::Add, start, offset));
                b.store(array, index, word);
            }
        }
        b.end(&yields)
    }
}
