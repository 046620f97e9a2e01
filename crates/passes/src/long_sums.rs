//! Under `math=fast`, deals the terms of a long sum into two, so that an addition need not wait for the one before.

use crate::contract::use_counts;
use std::collections::HashMap;
use trefoil_ir::{Binary, Function, Inst, Op, Rewrite, Rewriter, Value};

/// A processor overlaps shorter sums with what follows them.
const MIN_ADDITIONS: usize = 8;

/// The function must be simplified.
pub fn halve_sums(f: &Function) -> Option<Function> {
    let uses = use_counts(f);
    // By its latest value, each sum's additions, with the position of the running operand.
    let mut sums: HashMap<Value, Vec<(Inst, usize)>> = HashMap::new();
    let is_addition = |&inst: &Inst| {
        f[inst].fast && f[inst].op == Op::Binary(Binary::Add) && f.scalar(f[inst].results[0]).is_float()
    };
    for inst in f.walk(f.body).filter(is_addition) {
        let operands = &f[inst].operands;
        let length = |at: usize| {
            let is_private = uses[operands[at].as_u32() as usize] == 1;
            sums.get(&operands[at])
                .filter(|sum| is_private && f[sum[0].0].parent == f[inst].parent)
                .map_or(0, Vec::len)
        };
        let running = usize::from(length(1) > length(0));
        let mut sum =
            (length(running) > 0).then(|| sums.remove(&operands[running])).flatten().unwrap_or_default();
        sum.push((inst, running));
        sums.insert(f[inst].results[0], sum);
    }
    let mut links = HashMap::new();
    for sum in sums.values().filter(|sum| sum.len() >= MIN_ADDITIONS) {
        let link = |(nth, &(inst, running)): (usize, &(Inst, usize))| {
            (inst, Link { first: sum[0].0, nth, running, is_last: nth + 1 == sum.len() })
        };
        links.extend(sum.iter().enumerate().map(link));
    }
    (!links.is_empty()).then(|| Dealer { rewriter: Rewriter::new(f), links, halves: HashMap::new() }.run())
}

#[derive(Clone, Copy)]
struct Link {
    first: Inst,
    nth: usize,
    running: usize,
    is_last: bool,
}

struct Dealer<'a> {
    rewriter: Rewriter<'a>,
    links: HashMap<Inst, Link>,
    /// By each sum's first addition.
    halves: HashMap<Inst, [Value; 2]>,
}

impl<'a> Rewrite<'a> for Dealer<'a> {
    fn rewriter(&mut self) -> &mut Rewriter<'a> {
        &mut self.rewriter
    }

    fn inst(&mut self, inst: Inst) {
        let Some(&Link { first, nth, running, is_last }) = self.links.get(&inst) else {
            return self.copy(inst);
        };
        let data = &self.rewriter.old[inst];
        let term = self.rewriter.value(data.operands[1 - running]);
        if nth == 0 {
            self.halves.insert(first, [term, self.rewriter.value(data.operands[running])]);
            return;
        }
        let halves = self.halves.get_mut(&first).expect("the first addition has come");
        halves[nth % 2] = self.rewriter.new.binary(Binary::Add, halves[nth % 2], term);
        if is_last {
            let sum = self.rewriter.new.binary(Binary::Add, halves[0], halves[1]);
            self.rewriter.bind(data.results[0], sum);
        }
    }
}
