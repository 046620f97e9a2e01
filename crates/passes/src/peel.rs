//! Writes out the trips of a `while` loop that walks through a small local array, as an insertion sort does. Its indices
//! become constants, so the array can lie in registers.

use crate::analysis::size;
use std::collections::HashMap;
use trefoil_ir::{Binary, Constant, Function, Inst, Op, Rewrite, Rewriter, Value, Values};

const MAX_LENGTH: i128 = 64;

/// With more instructions in all copies, no loop is touched: one that stays keeps its array in memory.
const MAX_SIZE: usize = 8000;

/// The function must be simplified, with its [carried values separated](crate::separate_carried). Simplify afterwards.
pub fn peel(f: &Function) -> Option<Function> {
    let loops = f.walk(f.body).filter(|&inst| f[inst].op == Op::Loop);
    let walks: HashMap<Inst, Walk> = loops.filter_map(|inst| Some((inst, Walk::of(f, inst)?))).collect();
    let total: usize =
        walks.iter().map(|(&inst, walk)| walk.counts.len() * size(f, f[inst].regions[0])).sum();
    (1..=MAX_SIZE).contains(&total).then(|| Peeler { rewriter: Rewriter::new(f), walks: &walks }.run())
}

/// A carried value that counts from a constant, and indexes the array.
struct Walk {
    at: usize,
    /// What it is in each trip, up to the array's end.
    counts: Vec<i128>,
}

impl Walk {
    fn of(f: &Function, repeat: Inst) -> Option<Self> {
        let body = Some(f[repeat].regions[0]).filter(|&body| !f.contains(body, Op::is_loop))?;
        f[body].params.iter().enumerate().find_map(|(at, &counter)| {
            let start = f.int_constant(f[repeat].operands[at])?;
            let step = match f.expression(f[body].yields[1 + at])? {
                (Op::Binary(Binary::Add), &[own, step]) if own == counter => f.constant(step)?,
                _ => return None,
            };
            let step = [1, -1].into_iter().find(|&unit| Constant::int(step.ty(), unit) == step)?;
            let mut accesses = f.walk(body).map(|inst| &f[inst]).filter(|inst| inst.op.is_access());
            let length = accesses.find_map(|access| match f.expression(access.operands[0])? {
                (Op::Alloc(_), &[length]) if follows(f, access.operands[1], counter) => {
                    f.int_constant(length)
                }
                _ => None,
            })?;
            let counts =
                (0..).map(|trip| start + trip * step).take_while(|count| (-1..=length).contains(count));
            (length <= MAX_LENGTH).then(|| Self { at, counts: counts.collect() })
        })
    }
}

/// Whether a value is the counter, but for constants and casts.
fn follows(f: &Function, value: Value, counter: Value) -> bool {
    match f.expression(value) {
        Some((Op::Cast(_), &[source])) => follows(f, source, counter),
        Some((Op::Binary(_), &[source, other])) => f.constant(other).is_some() && follows(f, source, counter),
        _ => value == counter,
    }
}

struct Peeler<'a> {
    rewriter: Rewriter<'a>,
    walks: &'a HashMap<Inst, Walk>,
}

impl<'a> Rewrite<'a> for Peeler<'a> {
    fn rewriter(&mut self) -> &mut Rewriter<'a> {
        &mut self.rewriter
    }

    fn inst(&mut self, inst: Inst) {
        let Some(Walk { at, counts }) = self.walks.get(&inst) else { return self.copy(inst) };
        let old = self.rewriter.old;
        let data = &old[inst];
        let mut state = self.rewriter.values(&data.operands);
        state.insert(0, self.rewriter.new.literal(true));
        for &count in counts {
            state = self.unless_stopped(&state, |this, carried| {
                let mut carried = Values::from(carried);
                carried[*at] = this.rewriter.new.int(old.scalar(data.results[*at]), count);
                this.splice(data.regions[0], &carried)
            });
        }
        // Mostly the last of those has plainly stopped, and this goes.
        state = self.unless_stopped(&state, |this, carried| {
            let body = this.region(data.regions[0]);
            let mut results = this.rewriter.new.push(Op::Loop, carried, &[body]);
            results.insert(0, this.rewriter.new.literal(false));
            results
        });
        self.rewriter.bind_all(&data.results, &state[1..]);
    }
}

impl Peeler<'_> {
    /// A state says whether to go on, and then holds the carried values.
    fn unless_stopped(
        &mut self,
        state: &[Value],
        go_on: impl FnOnce(&mut Self, &[Value]) -> Values,
    ) -> Values {
        self.rewriter.new.begin(&[]);
        let next = go_on(self, &state[1..]);
        let new = &mut self.rewriter.new;
        let (then, stopped) = (new.end(&next), new.literal(false));
        new.begin(&[]);
        let otherwise = new.end(&[&[stopped], &state[1..]].concat());
        new.push(Op::If, &state[..1], &[then, otherwise])
    }
}
