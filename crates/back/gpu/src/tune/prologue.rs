//! Moves what is the same in all threads to the host, and drops the parameters that no thread needs.

use super::{merge::widened, uniform::Uniform};
use std::collections::{BTreeSet, HashMap, HashSet};
use trefoil_ir::{Builder, Function, Inst, InstData, Op, Rewrite, Rewriter, Scalar, Type, Value};
use trefoil_runtime::Kernel;

/// The prologue and the kernel. `f` has no dead code, and asks only for the lengths of its parameters.
pub fn separate(f: &Function) -> (Function, Function) {
    let uniform = Uniform::new(f);
    let on_host = |inst: &InstData| inst.results.first().is_some_and(|&result| uniform.has(f, result));
    let mut needed = HashSet::new();
    for inst in f.walk(f.body).map(|inst| &f[inst]).filter(|inst| !on_host(inst)) {
        let used = inst.operands.iter().chain(inst.regions.iter().flat_map(|&region| &f[region].yields));
        needed.extend(used.filter(|&&value| uniform.has(f, value) && f.constant(value).is_none()));
    }
    // A thread that extends an integer itself knows its range, which makes for shorter code.
    let crossing: BTreeSet<Value> = needed.iter().map(|&value| extended(f, value).unwrap_or(value)).collect();
    let crossing = Vec::from_iter(crossing);

    let mut host = with_params(f, &f.params()[Kernel::NUMBERS..], &HashMap::new());
    f.walk(f.body).filter(|&inst| on_host(&f[inst])).for_each(|inst| host.copy(inst));
    let operands = host.values(&crossing);

    let stays = |inst: &InstData| {
        !on_host(inst)
            || (needed.contains(&inst.results[0]) && crossing.binary_search(&inst.results[0]).is_err())
    };
    let rewriter = with_params(f, &[&f.params()[..Kernel::NUMBERS], &crossing].concat(), &widened(f));
    let mut threads = Threads { rewriter, stays: &stays };
    f[f.body].insts.iter().for_each(|&inst| threads.inst(inst));
    let mut kernel = threads.rewriter.new.finish(&[]);
    kernel.overlapping = f.overlapping;
    (host.new.finish(&operands), kernel)
}

/// The 32-bit integer that a wider one is made of.
fn extended(f: &Function, value: Value) -> Option<Value> {
    let (Op::Cast(Scalar::U64 | Scalar::I64), &[narrow]) = f.expression(value)? else { return None };
    matches!(f.scalar(narrow), Scalar::U32 | Scalar::I32).then_some(narrow)
}

/// Starts a copy in which these values are the parameters, some of them with other elements.
fn with_params<'a>(f: &'a Function, values: &[Value], elements: &HashMap<Value, Scalar>) -> Rewriter<'a> {
    let mut rewriter = Rewriter::into_builder(f, Builder::new(f.name.clone(), f.loc.clone()));
    let mutable: HashSet<Value> =
        f.params().iter().zip(&f.mutable).filter(|&(_, &mutable)| mutable).map(|(&param, _)| param).collect();
    for &value in values {
        let ty = elements.get(&value).map_or(f.ty(value), |&element| Type::Array(element));
        let param = rewriter.new.param(ty, mutable.contains(&value));
        rewriter.bind(value, param);
    }
    rewriter
}

struct Threads<'a> {
    rewriter: Rewriter<'a>,
    stays: &'a dyn Fn(&InstData) -> bool,
}

impl<'a> Rewrite<'a> for Threads<'a> {
    fn rewriter(&mut self) -> &mut Rewriter<'a> {
        &mut self.rewriter
    }

    fn inst(&mut self, inst: Inst) {
        if (self.stays)(&self.rewriter.old[inst]) {
            self.copy(inst);
        }
    }
}
