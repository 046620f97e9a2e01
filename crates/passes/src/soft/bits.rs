//! Takes a float type out of a function that only moves such values.

use std::sync::Arc;
use trefoil_ir::{
    Builder, Constant, Function, Op, Region, Rewriter, Scalar, Table, ThreadOp, Type, Value, Values,
};

/// Gives the function unsigned integers wherever it has `float`, also among its parameters and results.
///
/// Gives nothing if an instruction computes with that type, or prints it.
pub fn floats_as_bits(f: &Function, float: Scalar) -> Option<Function> {
    let mut retyper =
        Retyper { rewriter: Rewriter::into_builder(f, Builder::new(f.name.clone(), f.loc.clone())), float };
    for (&param, &mutable) in f.params().iter().zip(&f.mutable) {
        let ty = retyper.ty(f.ty(param));
        let new = retyper.rewriter.new.param(ty, mutable);
        retyper.rewriter.bind(param, new);
    }
    let results = retyper.splice(f.body)?;
    let mut retyped = retyper.rewriter.new.finish(&results);
    (retyped.cold, retyped.overlapping) = (f.cold, f.overlapping);
    Some(retyped)
}

struct Retyper<'a> {
    rewriter: Rewriter<'a>,
    float: Scalar,
}

impl Retyper<'_> {
    fn splice(&mut self, region: Region) -> Option<Values> {
        let old = self.rewriter.old;
        for &inst in &old[region].insts {
            let data = &old[inst];
            let has_floats =
                data.operands.iter().chain(&data.results).any(|&value| old.ty(value) == self.float.into());
            let (op, operands) = (self.op(&data.op, has_floats)?, self.values(&data.operands));
            let regions =
                data.regions.iter().map(|&region| self.region(region)).collect::<Option<Vec<_>>>()?;
            let types = self.types(&data.results);
            self.rewriter.imitate(inst);
            let results = match op {
                Op::Bitcast(ty) if self.rewriter.new.scalar(operands[0]) == ty => operands,
                _ => self.rewriter.new.push_typed(op, &operands, &regions, &types),
            };
            self.rewriter.bind_all(&data.results, &results);
        }
        Some(self.values(&old[region].yields))
    }

    fn region(&mut self, region: Region) -> Option<Region> {
        let old = &self.rewriter.old[region].params;
        let types = self.types(old);
        let params = self.rewriter.new.begin(&types);
        self.rewriter.bind_all(old, &params);
        let yields = self.splice(region)?;
        Some(self.rewriter.new.end(&yields))
    }

    fn op(&self, op: &Op, has_floats: bool) -> Option<Op> {
        Some(match *op {
            Op::Bitcast(ty) => Op::Bitcast(self.scalar(ty)),
            Op::Alloc(ty) => Op::Alloc(self.scalar(ty)),
            Op::Load(ty) => Op::Load(self.scalar(ty)),
            Op::Table(ref table) => {
                Op::Table(Arc::new(Table { element: self.scalar(table.element), ..Table::clone(table) }))
            }
            Op::Thread(ThreadOp::Shared(ty)) => ThreadOp::Shared(self.scalar(ty)).into(),
            Op::Thread(ThreadOp::Private(ty)) => ThreadOp::Private(self.scalar(ty)).into(),
            Op::Thread(ThreadOp::LoadOnce(ty)) => ThreadOp::LoadOnce(self.scalar(ty)).into(),
            Op::Thread(ThreadOp::LoadMany(ty, count)) => ThreadOp::LoadMany(self.scalar(ty), count).into(),
            Op::Thread(ThreadOp::Exchange(_) | ThreadOp::StoreMany) => op.clone(),
            Op::Select | Op::Store | Op::If | Op::Loop | Op::For | Op::Call(_) => op.clone(),
            _ => (!has_floats).then(|| op.clone())?,
        })
    }

    fn values(&mut self, old: &[Value]) -> Values {
        let value = |&value: &Value| match self.rewriter.old.constant(value) {
            Some(constant) => {
                let bits = Constant::from_bits(self.scalar(constant.ty()), constant.bits());
                self.rewriter.new.literal(bits)
            }
            None => self.rewriter.value(value),
        };
        old.iter().map(value).collect()
    }

    fn types(&self, old: &[Value]) -> Vec<Type> {
        old.iter().map(|&value| self.ty(self.rewriter.old.ty(value))).collect()
    }

    fn ty(&self, ty: Type) -> Type {
        let element = self.scalar(ty.scalar());
        if ty.is_array() { Type::Array(element) } else { element.into() }
    }

    fn scalar(&self, ty: Scalar) -> Scalar {
        if ty == self.float { ty.unsigned() } else { ty }
    }
}
