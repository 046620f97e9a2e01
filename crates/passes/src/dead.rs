//! Removes what neither the results nor any effect depend on.
//!
//! All is dead until shown to be live, so a value that only feeds itself around a loop goes too.

use crate::analysis::Roots;
use std::collections::HashSet;
use trefoil_ir::{
    Definition, Function, Inst, InstData, Op, Reducer, Region, Rewrite, Rewriter, Value, Values,
};

/// Drops dead instructions, and the dead results of branches and loops.
pub fn remove_dead_code(f: &Function) -> Function {
    let mut live = Liveness::new(f);
    let unread = unread_arrays(f);
    for inst in f.walk(f.body) {
        let has_effect = match f[inst].op {
            Op::Store | Op::Accumulate(_) => !unread.contains(&f[inst].operands[0]),
            // A length that is not known may be too great, which is an error.
            Op::Alloc(_) => f.int_constant(f[inst].operands[0]).is_none_or(|length| length > u16::MAX.into()),
            Op::Load(_) | Op::Get(_) | Op::If => false,
            ref op => !op.is_pure() && !op.is_loop(),
        };
        if has_effect {
            live.keep(inst);
        }
    }
    live.pending.extend(&f[f.body].yields);
    live.settle();
    Sweep { rewriter: Rewriter::new(f), live }.run()
}

/// The instructions of a parallel loop's body that decide whether an iteration faults. Running just those, at any time,
/// finds the same fault. There are none if the body prints, or writes an array from outside that they read.
pub fn deciding_faults(f: &Function, roots: &Roots, body: Region) -> Option<HashSet<Inst>> {
    if f.contains(body, |op| matches!(op, Op::Print(_))) {
        return None;
    }
    let (mut live, mut read) = (Liveness::new(f), HashSet::new());
    let class = |inst: Inst| roots.class(f[inst].operands[0]);
    loop {
        let decides = |&inst: &Inst| match f[inst].op {
            Op::Store | Op::Accumulate(_) => read.contains(&class(inst)),
            ref op => matches!(op, Op::Check(..)),
        };
        f.walk(body).filter(decides).for_each(|inst| live.keep(inst));
        live.settle();
        let needed: HashSet<Inst> = f.walk(body).filter(|inst| live.insts[inst.as_u32() as usize]).collect();
        let count = read.len();
        read.extend(
            needed.iter().filter(|&&inst| matches!(f[inst].op, Op::Load(_))).map(|&inst| class(inst)),
        );
        if read.len() == count {
            let is_local = |array: &Value| f.is_defined_in(*array, body);
            return roots.written(f, body).intersection(&read).all(is_local).then_some(needed);
        }
    }
}

/// The allocations that are only ever written.
fn unread_arrays(f: &Function) -> HashSet<Value> {
    let roots = Roots::new(f);
    let mut unread = HashSet::new();
    for inst in f.walk(f.body).map(|inst| &f[inst]) {
        match inst.op {
            Op::Alloc(_) if roots.is_alone(inst.results[0]) => drop(unread.insert(inst.results[0])),
            Op::Store | Op::Accumulate(_) => {}
            _ => inst.operands.iter().for_each(|operand| _ = unread.remove(operand)),
        }
    }
    unread
}

struct Liveness<'a> {
    f: &'a Function,
    insts: Vec<bool>,
    values: Vec<bool>,
    pending: Vec<Value>,
}

impl<'a> Liveness<'a> {
    fn new(f: &'a Function) -> Self {
        Self {
            f,
            insts: vec![false; f.inst_count()],
            values: vec![false; f.value_count()],
            pending: Vec::new(),
        }
    }

    fn settle(&mut self) {
        while let Some(value) = self.pending.pop() {
            self.need(value);
        }
    }

    fn keep(&mut self, inst: Inst) {
        let f = self.f;
        let mut next = Some(inst);
        while let Some(inst) =
            next.filter(|inst| !std::mem::replace(&mut self.insts[inst.as_u32() as usize], true))
        {
            let data = &f[inst];
            let carried = if data.op.is_loop() { data.results.len() } else { 0 };
            self.pending.extend(&data.operands[..data.operands.len() - carried]);
            if matches!(data.op, Op::Loop | Op::For) {
                self.pending.push(f[data.regions[0]].yields[0]);
            }
            if data.regions.is_empty() {
                self.pending.extend(&data.results);
            }
            next = f[data.parent].owner;
        }
    }

    fn need(&mut self, value: Value) {
        let f = self.f;
        if std::mem::replace(&mut self.values[value.as_u32() as usize], true) {
            return;
        }
        match f[value].definition {
            Definition::Constant(_) => {}
            Definition::Param(region, at) => {
                let Some(owner) = f[region].owner else { return };
                let carried = at.checked_sub(usize::from(f[owner].op != Op::Loop));
                self.pending.extend(carried.map(|at| f[owner].results[at]));
            }
            Definition::Result(inst, at) => {
                self.keep(inst);
                let data = &f[inst];
                let from_end = |values: &[Value]| values[values.len() - data.results.len() + at];
                self.pending.extend(data.regions.iter().map(|&region| from_end(&f[region].yields)));
                if data.op.is_loop() {
                    self.pending.push(from_end(&data.operands));
                }
                if let Op::Parallel(reducers) = &data.op {
                    let group = Reducer::positions(reducers).find(|(_, positions)| positions.contains(&at));
                    self.pending
                        .extend(group.into_iter().flat_map(|(_, positions)| &data.results[positions]));
                }
            }
        }
    }

    fn has(&self, value: Value) -> bool {
        self.values[value.as_u32() as usize]
    }

    /// The list without the last entries that belong to dead results.
    fn filter(&self, inst: &InstData, values: &[Value]) -> Values {
        let (fixed, carried) = values.split_at(values.len() - inst.results.len());
        let carried = carried.iter().zip(&inst.results).filter(|&(_, &result)| self.has(result));
        fixed.iter().chain(carried.map(|(value, _)| value)).copied().collect()
    }
}

struct Sweep<'a> {
    rewriter: Rewriter<'a>,
    live: Liveness<'a>,
}

impl<'a> Rewrite<'a> for Sweep<'a> {
    fn rewriter(&mut self) -> &mut Rewriter<'a> {
        &mut self.rewriter
    }

    fn inst(&mut self, inst: Inst) {
        let old = self.rewriter.old;
        let data = &old[inst];
        if !self.live.insts[inst.as_u32() as usize] {
            return;
        }
        if !matches!(data.op, Op::If | Op::Scope) && !data.op.is_loop() {
            return self.copy(inst);
        }
        let mut regions = Vec::new();
        for &region in &data.regions {
            let region = &old[region];
            let carries = matches!(data.op, Op::Loop | Op::For);
            let params = if carries { self.live.filter(data, &region.params) } else { region.params.clone() };
            let new_params = self.rewriter.new.begin(&old.types(&params));
            self.rewriter.bind_all(&params, &new_params);
            region.insts.iter().for_each(|&inner| self.inst(inner));
            let yields = self.rewriter.values(&self.live.filter(data, &region.yields));
            regions.push(self.rewriter.new.end(&yields));
        }
        let op = match &data.op {
            Op::Parallel(reducers) => {
                let live =
                    Reducer::positions(reducers).filter(|(_, at)| self.live.has(data.results[at.start]));
                Op::Parallel(live.map(|(reducer, _)| reducer).collect())
            }
            op => op.clone(),
        };
        let operands =
            if op.is_loop() { self.live.filter(data, &data.operands) } else { data.operands.clone() };
        let operands = self.rewriter.values(&operands);
        self.rewriter.imitate(inst);
        let results = self.rewriter.new.push(op, &operands, &regions);
        self.rewriter.bind_all(&self.live.filter(data, &data.results), &results);
    }
}
