//! Choices between values, without branches. A warp runs both arms anyway once its threads disagree.

use super::{has, uniform::Uniform};
use std::collections::HashMap;
use trefoil_ir::{Binary, Compare, Constant, Function, Inst, InstData, Op, Rewrite, Rewriter, Scalar, Value};

/// The most instructions in both arms of a branch that becomes selects.
const MAX_SPECULATED: usize = 48;
/// A chain of selects becomes a lookup if it has this many cases.
const CASES: std::ops::RangeInclusive<usize> = 3..=32;

/// Turns branches with cheap, pure arms into selects. Simplify afterwards.
pub fn speculate(f: &Function) -> Option<Function> {
    has(f, |inst| inst.op == Op::If && has_cheap_arms(f, inst))
        .then(|| Speculator { rewriter: Rewriter::new(f), uniform: Uniform::new(f) }.run())
}

struct Speculator<'a> {
    rewriter: Rewriter<'a>,
    uniform: Uniform,
}

impl<'a> Rewrite<'a> for Speculator<'a> {
    fn rewriter(&mut self) -> &mut Rewriter<'a> {
        &mut self.rewriter
    }

    fn inst(&mut self, inst: Inst) {
        let old = self.rewriter.old;
        let data = &old[inst];
        if data.op != Op::If || self.uniform.has(old, data.operands[0]) || !has_cheap_arms(old, data) {
            return self.copy(inst);
        }
        let condition = self.rewriter.value(data.operands[0]);
        let [then, otherwise] = [0, 1].map(|arm| self.splice(data.regions[arm], &[]));
        for ((&result, a), b) in data.results.iter().zip(then).zip(otherwise) {
            let chosen = self.rewriter.new.select(condition, a, b);
            self.rewriter.bind(result, chosen);
        }
    }
}

fn has_cheap_arms(f: &Function, branch: &InstData) -> bool {
    let mut ops = branch.regions.iter().flat_map(|&arm| f.walk(arm)).map(|inst| &f[inst].op);
    ops.by_ref().take(MAX_SPECULATED).all(|op| op.is_cheap() || *op == Op::If) && ops.next().is_none()
}

/// Turns a `match` from a few close integers to small constants into a shift of one constant that
/// holds them all. The function must be simplified. Simplify afterwards.
pub fn tabulate(f: &Function) -> Option<Function> {
    if !has(f, |inst| inst.op == Op::Select && Switch::of(f, inst.results[0]).is_some()) {
        return None;
    }
    let mut spans = HashMap::new();
    for (key, case, _) in f.walk(f.body).filter_map(|inst| equality(f, *f[inst].results.first()?)) {
        let span = spans.entry(key).or_insert([case; 2]);
        *span = [case.min(span[0]), case.max(span[1])];
    }
    Some(Tabulator { rewriter: Rewriter::new(f), spans }.run())
}

/// The integer and the constant that a condition compares, and whether it holds when they are equal.
fn equality(f: &Function, condition: Value) -> Option<(Value, i128, bool)> {
    let (&Op::Compare(op @ (Compare::Eq | Compare::Ne)), &[key, case]) = f.expression(condition)? else {
        return None;
    };
    Some((key, f.int_constant(case).filter(|_| f.scalar(key).is_int())?, op == Compare::Eq))
}

/// A chain of selects. The first case for a key counts.
struct Switch {
    key: Value,
    cases: Vec<(i128, Constant)>,
    otherwise: Constant,
}

impl Switch {
    fn of(f: &Function, mut value: Value) -> Option<Self> {
        let (mut key, mut cases) = (None, Vec::new());
        while let Some((Op::Select, &[condition, a, b])) = f.expression(value) {
            let (tested, case, is_equality) = equality(f, condition)?;
            let (chosen, rest) = if is_equality { (a, b) } else { (b, a) };
            if *key.get_or_insert(tested) != tested || cases.len() == *CASES.end() {
                return None;
            }
            cases.push((case, f.constant(chosen)?));
            value = rest;
        }
        let otherwise =
            f.constant(value).filter(|last| last.ty().is_int() && CASES.contains(&cases.len()))?;
        Some(Self { key: key?, cases, otherwise })
    }

    /// The results for the keys `low..=high` and then for any other, and the bits of each, if they fit.
    fn table(&self, [low, high]: [i128; 2]) -> Option<(u64, u32)> {
        let all = self.cases.iter().fold(self.otherwise.bits(), |all, (_, result)| all | result.bits());
        let width = all.max(1).ilog2() + 1;
        let result =
            |key| self.cases.iter().find(|&&(case, _)| case == key).map_or(self.otherwise, |case| case.1);
        ((high - low + 2) * i128::from(width) <= 64).then(|| {
            ((low..=high + 1).rev().fold(0, |table, key| table << width | result(key).bits()), width)
        })
    }
}

struct Tabulator<'a> {
    rewriter: Rewriter<'a>,
    /// The least and the greatest constant that each key is compared with. So all its tables line up.
    spans: HashMap<Value, [i128; 2]>,
}

impl<'a> Rewrite<'a> for Tabulator<'a> {
    fn rewriter(&mut self) -> &mut Rewriter<'a> {
        &mut self.rewriter
    }

    fn inst(&mut self, inst: Inst) {
        let data = &self.rewriter.old[inst];
        match (data.op == Op::Select).then(|| self.lookup(data.results[0])).flatten() {
            Some(result) => self.rewriter.bind(data.results[0], result),
            None => self.copy(inst),
        }
    }
}

impl Tabulator<'_> {
    fn lookup(&mut self, chain: Value) -> Option<Value> {
        let switch = Switch::of(self.rewriter.old, chain)?;
        let span @ [low, high] = self.spans[&switch.key];
        let (table, width) = switch.table(span)?;
        let key = self.rewriter.value(switch.key);
        let b = &mut self.rewriter.new;
        let key = b.cast(b.scalar(key).unsigned(), key);
        let position = b.binary_int(Binary::Sub, key, low);
        let position = b.binary_int(Binary::Min, position, high - low + 1);
        let position = b.cast(Scalar::U32, position);
        let shift = b.binary_int(Binary::Mul, position, width.into());
        let (table, shift) = (b.literal(table), b.cast(Scalar::U64, shift));
        let bits = b.binary(Binary::Shr, table, shift);
        let bits = b.binary_int(Binary::And, bits, (1 << width) - 1);
        Some(b.cast(switch.otherwise.ty(), bits))
    }
}
