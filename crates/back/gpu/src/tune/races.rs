//! Keeps a broken promise of `parallel` from touching other memory.
//!
//! A compiler may load an element twice where the code loads it once. If another thread writes it in
//! between, a check could pass for one value, and the access then use the other.

use crate::report::Reports;
use std::collections::{HashMap, HashSet};
use trefoil_ir::{Definition, Function, Inst, Op, Rewrite, Rewriter, ThreadOp, Value, Variable};
use trefoil_passes::analysis::Roots;

/// Turns into `LoadOnce` the loads of written arguments that an address or a branch depends on.
pub fn load_once(f: &Function) -> Option<Function> {
    let roots = Roots::new(f);
    let mut written = roots.written(f, f.body);
    // No iteration can reach the hidden arguments, or another's part of a local array.
    let arguments: HashSet<Value> =
        f.params().iter().skip(Reports::PARAMETERS).map(|&p| roots.class(p)).collect();
    written.retain(|class| arguments.contains(class));
    let is_racy = |&value: &Value| matches!(f.expression(value), Some((Op::Load(_), &[array, _])) if written.contains(&roots.class(array)));
    let loads: HashSet<Value> = steering(f).into_iter().filter(is_racy).collect();
    (!loads.is_empty()).then(|| Pinner { rewriter: Rewriter::new(f), loads }.run())
}

/// The values that addresses and branches are computed from.
fn steering(f: &Function) -> HashSet<Value> {
    let mut pending = Vec::new();
    let mut assigned = HashMap::<Variable, Vec<Value>>::new();
    let mut stored = HashMap::<Value, Vec<Value>>::new();
    for inst in f.walk(f.body).map(|inst| &f[inst]) {
        let x = &inst.operands;
        match inst.op {
            Op::If => pending.push(x[0]),
            Op::Loop => pending.push(f[inst.regions[0]].yields[0]),
            Op::For => pending.extend([x[0], x[1], f[inst.regions[0]].yields[0]]),
            Op::Declare(variable) | Op::Set(variable) => assigned.entry(variable).or_default().push(x[0]),
            _ if !inst.op.is_pure() && x.first().is_some_and(|&first| f.ty(first).is_array()) => {
                pending.extend(&x[..2]);
                // A compiler may keep a private array in registers.
                if matches!(f.expression(x[0]), Some((Op::Thread(ThreadOp::Private(_)), _))) {
                    stored.entry(x[0]).or_default().extend(&x[2..]);
                }
            }
            _ => {}
        }
    }
    let mut found = HashSet::new();
    while let Some(value) = pending.pop() {
        if !found.insert(value) {
            continue;
        }
        match f[value].definition {
            Definition::Constant(_) => {}
            Definition::Param(region, at) => {
                let Some(owner) = f[region].owner.map(|owner| &f[owner]) else { continue };
                pending.extend(at.checked_sub((owner.op == Op::For).into()).map(|at| owner.results[at]));
            }
            Definition::Result(inst, at) => {
                let inst = &f[inst];
                let from_end = |values: &[Value]| values[values.len() - inst.results.len() + at];
                pending.extend(inst.regions.iter().map(|&region| from_end(&f[region].yields)));
                match inst.op {
                    Op::Loop | Op::For => pending.push(from_end(&inst.operands)),
                    Op::Get(variable) => pending.extend(assigned.remove(&variable).unwrap_or_default()),
                    Op::Load(_) => pending.extend(stored.remove(&inst.operands[0]).unwrap_or_default()),
                    _ => pending.extend(&inst.operands),
                }
            }
        }
    }
    found
}

struct Pinner<'a> {
    rewriter: Rewriter<'a>,
    /// By their results.
    loads: HashSet<Value>,
}

impl<'a> Rewrite<'a> for Pinner<'a> {
    fn rewriter(&mut self) -> &mut Rewriter<'a> {
        &mut self.rewriter
    }

    fn inst(&mut self, inst: Inst) {
        let data = &self.rewriter.old[inst];
        match data.op {
            Op::Load(ty) if self.loads.contains(&data.results[0]) => {
                let operands = self.rewriter.values(&data.operands);
                let value = self.rewriter.new.op(ThreadOp::LoadOnce(ty).into(), &operands);
                self.rewriter.bind(data.results[0], value);
            }
            _ => self.copy(inst),
        }
    }
}
