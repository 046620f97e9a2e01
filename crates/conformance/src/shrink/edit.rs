//! Changes that make the program smaller.

use super::arguments::simpler;
use crate::Case;
use std::ops::Range;
use trefoil_ir::{Constant, FuncId, Function, Inst, Module, Op, Reducer, Rewrite, Rewriter, Value, Values};

pub struct Edit {
    function: FuncId,
    action: Action,
}

#[derive(Clone)]
enum Action {
    /// Drops an instruction. Each result becomes this number, or an array among the operands.
    Remove(Inst, i128),
    /// Replaces an instruction's one result with this operand.
    Forward(Inst, usize),
    /// Replaces an instruction with one run of this region, or a call with the callee's body.
    Dissolve(Inst, usize),
    /// Drops these results of a branch or a loop, with what feeds them.
    Narrow(Inst, Range<usize>),
    /// Replaces this operand.
    Constant(Inst, usize, Constant),
    /// Drops this result of the entry.
    Forget(usize),
}

/// The edits that apply, with those that remove the most first.
pub fn all(case: &Case) -> Vec<Edit> {
    let results = 0..case.function().result_types().len();
    let mut edits: Vec<Edit> =
        results.map(|at| Edit { function: case.entry, action: Action::Forget(at) }).collect();
    for (id, function) in case.module.functions.iter().rev() {
        let mut insts: Vec<Inst> = function.walk(function.body).collect();
        // Effects and regions keep everything else alive.
        insts.sort_by_key(|&inst| (function[inst].regions.is_empty(), !function[inst].results.is_empty()));
        let actions = insts.into_iter().flat_map(|inst| actions(function, inst));
        edits.extend(actions.map(|action| Edit { function: id, action }));
    }
    edits
}

fn actions(function: &Function, inst: Inst) -> Vec<Action> {
    let data = &function[inst];
    let is_named_by = |op: &Op| match (&data.op, op) {
        (Op::Declare(a), Op::Get(b) | Op::Set(b)) => a == b,
        (Op::Block(a), Op::Exit(b)) => a == b,
        _ => false,
    };
    let is_named = function.contains(function.body, is_named_by);
    let operands_like = |result: Value| {
        (0..data.operands.len()).filter(move |&at| function.ty(data.operands[at]) == function.ty(result))
    };
    let has_stand_in =
        |&result: &Value| !function.ty(result).is_array() || operands_like(result).next().is_some();

    let mut actions = Vec::new();
    if data.results.iter().all(has_stand_in) && !(is_named && data.regions.is_empty()) {
        actions.push(Action::Remove(inst, 0));
        actions.extend((!data.results.is_empty()).then_some(Action::Remove(inst, 1)));
    }
    if !is_named {
        let count = if matches!(data.op, Op::Call(_)) { 1 } else { data.regions.len() };
        actions.extend((0..count).map(|region| Action::Dissolve(inst, region)));
    }
    let parts: Vec<Range<usize>> = match &data.op {
        Op::Parallel(reducers) => Reducer::positions(reducers).map(|(_, positions)| positions).collect(),
        Op::If | Op::Loop | Op::For => (0..data.results.len()).map(|at| at..at + 1).collect(),
        _ => Vec::new(),
    };
    let parts = parts.into_iter().filter(|part| data.results[part.clone()].iter().all(has_stand_in));
    actions.extend(parts.map(|part| Action::Narrow(inst, part)));
    if let [result] = data.results[..] {
        actions.extend(operands_like(result).map(|at| Action::Forward(inst, at)));
    }
    // Variables are renamed only by a plain copy, and a print's values tell which iteration it is in.
    let keeps_operands = data.op.is_source_form() || matches!(data.op, Op::Print(_));
    for (at, &operand) in data.operands.iter().enumerate().filter(|_| !keeps_operands) {
        let constants = function.constant(operand).into_iter().flat_map(simpler);
        actions.extend(constants.map(|constant| Action::Constant(inst, at, constant)));
    }
    actions
}

impl Edit {
    pub fn apply(&self, case: &Case) -> Case {
        let old = &case.module[self.function];
        let mut editor =
            Editor { rewriter: Rewriter::new(old), module: &case.module, action: Some(&self.action) };
        let edited = if let Action::Forget(at) = self.action {
            let params = editor.rewriter.values(old.params());
            let mut results = editor.splice(old.body, &params);
            results.remove(at);
            editor.rewriter.new.finish(&results)
        } else {
            editor.run()
        };
        let mut case = case.clone();
        case.module.functions[self.function] = edited;
        case
    }
}

struct Editor<'a> {
    rewriter: Rewriter<'a>,
    module: &'a Module,
    /// Taken when it is done, since a callee's instructions have the same numbers.
    action: Option<&'a Action>,
}

impl<'a> Rewrite<'a> for Editor<'a> {
    fn rewriter(&mut self) -> &mut Rewriter<'a> {
        &mut self.rewriter
    }

    fn inst(&mut self, inst: Inst) {
        use Action::*;
        let is_here = |action: &mut &Action| match **action {
            Remove(at, _) | Forward(at, _) | Dissolve(at, _) | Narrow(at, _) | Constant(at, ..) => at == inst,
            Forget(_) => false,
        };
        let Some(action) = self.action.take_if(is_here) else { return self.copy(inst) };
        let old = self.rewriter.old;
        let data = &old[inst];
        let mut operands = self.rewriter.values(&data.operands);
        let results = match *action {
            Remove(_, number) => {
                data.results.iter().map(|&result| self.stand_in(result, &operands, number)).collect()
            }
            Forward(_, at) => Values::from_slice(&[operands[at]]),
            Dissolve(_, region) => self.dissolve(inst, region, operands),
            Narrow(_, ref part) => self.narrow(inst, part, operands),
            Constant(_, at, constant) => {
                operands[at] = self.rewriter.new.literal(constant);
                let regions: Vec<_> = data.regions.iter().map(|&region| self.region(region)).collect();
                self.rewriter.new.push_typed(data.op.clone(), &operands, &regions, &old.types(&data.results))
            }
            Forget(_) => unreachable!("it names no instruction"),
        };
        self.rewriter.bind_all(&data.results, &results);
    }
}

impl Editor<'_> {
    fn stand_in(&mut self, result: Value, operands: &[Value], number: i128) -> Value {
        let (ty, new) = (self.rewriter.old.ty(result), &mut self.rewriter.new);
        let array = operands.iter().copied().find(|&operand| ty.is_array() && new.ty(operand) == ty);
        array.unwrap_or_else(|| new.int(ty.scalar(), number))
    }

    fn dissolve(&mut self, inst: Inst, region: usize, mut operands: Values) -> Values {
        let (old, module) = (self.rewriter.old, self.module);
        let data = &old[inst];
        match data.op {
            Op::Call(callee) => self.splice_function(&module[callee], &operands),
            Op::Parallel(_) => self.splice(data.regions[0], &operands[..1]),
            Op::For | Op::Loop => {
                if data.op == Op::For {
                    operands.remove(1);
                }
                self.splice(data.regions[0], &operands)[1..].into()
            }
            _ => self.splice(data.regions[region], &[]),
        }
    }

    /// Results, initial values, carried values and yields all line up at their ends.
    fn narrow(&mut self, inst: Inst, part: &Range<usize>, mut operands: Values) -> Values {
        let old = self.rewriter.old;
        let data = &old[inst];
        let within = |len: usize| len - data.results.len() + part.start..len - data.results.len() + part.end;
        let stand_ins: Values = match data.op {
            Op::If => Values::from_slice(&[self.stand_in(data.results[part.start], &[], 0)]),
            _ => operands.drain(within(operands.len())).collect(),
        };
        let mut regions = Vec::new();
        for &region in &data.regions {
            let mut types = old.types(&old[region].params);
            let carried = matches!(data.op, Op::For | Op::Loop).then(|| within(types.len()));
            carried.clone().into_iter().for_each(|carried| drop(types.drain(carried)));
            let mut params = self.rewriter.new.begin(&types);
            carried.into_iter().for_each(|carried| params.insert_from_slice(carried.start, &stand_ins));
            let mut yields = self.splice(region, &params);
            yields.drain(within(yields.len()));
            regions.push(self.rewriter.new.end(&yields));
        }
        let op = match &data.op {
            Op::Parallel(reducers) => {
                let kept = Reducer::positions(reducers).filter(|(_, positions)| positions != part);
                Op::Parallel(kept.map(|(reducer, _)| reducer).collect())
            }
            op => op.clone(),
        };
        let mut results = self.rewriter.new.push(op, &operands, &regions);
        results.insert_from_slice(part.start, &stand_ins);
        results
    }
}
