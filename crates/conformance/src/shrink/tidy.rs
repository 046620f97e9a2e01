//! Drops what an edit has left unused, which saves trying each piece of it.

use crate::Case;
use std::collections::{HashMap, HashSet};
use trefoil_ir::{Builder, FuncId, Function, Inst, Module, Op, Rewrite, Rewriter, Value, Values};

/// The case without unused arithmetic, functions and parameters.
pub fn tidied(case: Case) -> Case {
    let mut kept: HashMap<FuncId, Kept> = HashMap::new();
    let mut module = Module::default();
    for id in called(&case) {
        let old = &case.module[id];
        let live = live_values(old, &kept);
        let params: Vec<usize> =
            (0..old.params().len()).filter(|&at| live.contains(&old.params()[at])).collect();
        let mut rewriter = Rewriter::into_builder(old, Builder::new(old.name.clone(), old.loc.clone()));
        for &at in &params {
            let param = rewriter.new.param(old.ty(old.params()[at]), old.mutable[at]);
            rewriter.bind(old.params()[at], param);
        }
        let mut sweeper = Sweeper { rewriter, live, kept: &kept };
        old[old.body].insts.iter().for_each(|&inst| sweeper.inst(inst));
        let results = sweeper.rewriter.values(&old[old.body].yields);
        let new = module.functions.push(sweeper.rewriter.new.finish(&results));
        kept.insert(id, Kept { id: new, params });
    }
    let entry = &kept[&case.entry];
    Case {
        module,
        entry: entry.id,
        arguments: entry.params.iter().map(|&at| case.arguments[at].clone()).collect(),
    }
}

/// What has become of a function.
struct Kept {
    id: FuncId,
    /// The positions of the parameters that it still has.
    params: Vec<usize>,
}

/// The entry and all that it calls, with callees first.
fn called(case: &Case) -> Vec<FuncId> {
    let mut called = HashSet::from([case.entry]);
    for (id, function) in case.module.functions.iter().rev() {
        for inst in function.walk(function.body) {
            if let Op::Call(callee) = function[inst].op
                && called.contains(&id)
            {
                called.insert(callee);
            }
        }
    }
    case.module.functions.keys().filter(|id| called.contains(id)).collect()
}

fn is_needed(function: &Function, inst: Inst, live: &HashSet<Value>) -> bool {
    let data = &function[inst];
    let is_effect = !data.op.is_pure() && !matches!(data.op, Op::Get(_) | Op::Alloc(_));
    is_effect || data.results.iter().any(|result| live.contains(result))
}

fn needed_operands(function: &Function, inst: Inst, kept: &HashMap<FuncId, Kept>) -> Values {
    let data = &function[inst];
    match data.op {
        Op::Call(callee) => kept[&callee].params.iter().map(|&at| data.operands[at]).collect(),
        _ => data.operands.clone(),
    }
}

fn live_values(function: &Function, kept: &HashMap<FuncId, Kept>) -> HashSet<Value> {
    let insts: Vec<Inst> = function.walk(function.body).collect();
    let regions = insts.iter().flat_map(|&inst| &function[inst].regions).chain([&function.body]);
    let mut live: HashSet<Value> = regions.flat_map(|&region| &function[region].yields).copied().collect();
    for &inst in insts.iter().rev() {
        if is_needed(function, inst, &live) {
            live.extend(needed_operands(function, inst, kept));
        }
    }
    live
}

struct Sweeper<'a> {
    rewriter: Rewriter<'a>,
    live: HashSet<Value>,
    kept: &'a HashMap<FuncId, Kept>,
}

impl<'a> Rewrite<'a> for Sweeper<'a> {
    fn rewriter(&mut self) -> &mut Rewriter<'a> {
        &mut self.rewriter
    }

    fn inst(&mut self, inst: Inst) {
        let old = self.rewriter.old;
        if let Op::Call(callee) = old[inst].op {
            let arguments = self.rewriter.values(&needed_operands(old, inst, self.kept));
            let results =
                self.rewriter.new.call(self.kept[&callee].id, &arguments, &old.types(&old[inst].results));
            self.rewriter.bind_all(&old[inst].results, &results);
        } else if is_needed(old, inst, &self.live) {
            self.copy(inst);
        }
    }
}
