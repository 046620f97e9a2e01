//! Under `math=fast`, fuses multiplications into the additions that use them.
//!
//! A fused addition costs what a plain one does, so a product that has other uses fuses too.

use smallvec::{SmallVec, smallvec};
use std::collections::HashMap;
use trefoil_ir::{Binary, Function, Inst, InstData, Op, Rewrite, Rewriter, Unary, Value};

/// The most products that move from one sum to another. Their factors stay alive meanwhile.
const MAX_MOVED: usize = 4;

/// A product that `is_known` ahead of the loop stays as it is. Simplify afterwards.
pub fn contract(f: &Function, is_known: &dyn Fn(Value) -> bool) -> Option<Function> {
    let is_product = |inst: &InstData| {
        inst.fast && inst.op == Op::Binary(Binary::Mul) && f.scalar(inst.results[0]).is_float()
    };
    f.walk(f.body).any(|inst| is_product(&f[inst])).then(|| {
        Fuser { rewriter: Rewriter::new(f), is_known, uses: use_counts(f), sums: HashMap::new() }.run()
    })
}

/// By each value's number.
pub(crate) fn use_counts(f: &Function) -> Vec<u32> {
    let mut uses = vec![0; f.value_count()];
    f.uses(f.body).for_each(|value| uses[value.as_u32() as usize] += 1);
    uses
}

#[derive(Clone, Copy)]
struct Product {
    factors: [Value; 2],
    is_negated: bool,
}

type Products = SmallVec<[Product; MAX_MOVED]>;

/// All values are those of the old function.
struct Fuser<'a> {
    rewriter: Rewriter<'a>,
    is_known: &'a dyn Fn(Value) -> bool,
    uses: Vec<u32>,
    /// The sums that have one use, and only products as terms. `s + (a * b + c * d)` is two instructions.
    sums: HashMap<Value, Products>,
}

impl<'a> Rewrite<'a> for Fuser<'a> {
    fn rewriter(&mut self) -> &mut Rewriter<'a> {
        &mut self.rewriter
    }

    fn inst(&mut self, inst: Inst) {
        let data = &self.rewriter.old[inst];
        match self.fused(data) {
            Some(sum) => self.rewriter.bind(data.results[0], sum),
            None => self.copy(inst),
        }
    }
}

impl Fuser<'_> {
    fn fused(&mut self, inst: &InstData) -> Option<Value> {
        let old = self.rewriter.old;
        let (&Op::Binary(op @ (Binary::Add | Binary::Sub)), &[a, b]) = (&inst.op, &inst.operands[..]) else {
            return None;
        };
        // With one product rounded and the other not, `x * y - x * y` would not be zero.
        if !inst.fast || !old.scalar(a).is_float() || a == b {
            return None;
        }
        let subtracts = op == Binary::Sub;
        let (left, right) = (self.products(a, false, inst), self.products(b, subtracts, inst));
        if let (Some(left), Some(right)) = (&left, &right)
            && left.len() + right.len() <= MAX_MOVED
            && self.is_used_once(inst.results[0])
        {
            self.sums.insert(inst.results[0], left.iter().chain(right).copied().collect());
        }
        let keeps_right = !self.is_used_once(b) && self.is_used_once(a);
        let (start, negates_start, products) = match (left, right) {
            (Some(left), None) => (b, subtracts, left),
            (Some(left), Some(_)) if keeps_right => (b, subtracts, left),
            (_, right) => (a, false, right?),
        };
        let start = self.signed(start, negates_start);
        Some(products.into_iter().fold(start, |sum, Product { factors: [x, y], is_negated }| {
            let (x, y) = (self.signed(x, is_negated), self.rewriter.value(y));
            self.rewriter.new.op(Op::Fma, &[x, y, sum])
        }))
    }

    /// The products that a term of `sum` consists of.
    fn products(&self, term: Value, negates: bool, sum: &InstData) -> Option<Products> {
        let old = self.rewriter.old;
        let inst = old.producer(term).filter(|inst| inst.fast && !(self.is_known)(term))?;
        let mut products = match inst.op {
            // A product from outside a loop is better left there.
            _ if inst.parent != sum.parent => return None,
            Op::Binary(Binary::Mul) => {
                smallvec![Product { factors: [inst.operands[0], inst.operands[1]], is_negated: false }]
            }
            _ => self.sums.get(&term)?.clone(),
        };
        products.iter_mut().for_each(|product: &mut Product| product.is_negated ^= negates);
        Some(products)
    }

    fn signed(&mut self, old: Value, negates: bool) -> Value {
        let value = self.rewriter.value(old);
        if negates { self.rewriter.new.unary(Unary::Neg, value) } else { value }
    }

    fn is_used_once(&self, value: Value) -> bool {
        self.uses[value.as_u32() as usize] == 1
    }
}
