//! Lets a `while` loop leave at its test.
//!
//! In the IR such a loop is `if test { ... } else { ... }`, and then asks `test` again whether to go on.
//! Here the arm that stops the loop jumps out of it, and the other arm joins the body.

use super::has;
use trefoil_ir::{
    Binary, Builder, Definition, Function, Inst, Label, Op, Region, Rewrite, Rewriter, Unary, Value, Values,
    Variable,
};

/// The most instructions after the branch. They must be pure, and are copied into its arms.
const MAX_TAIL: usize = 16;

/// The function must be simplified. Simplify afterwards.
pub fn leave_early(f: &Function) -> Option<Function> {
    has(f, |inst| inst.op.is_loop() && Test::of(f, inst.regions[0]).is_some())
        .then(|| Leaver(Rewriter::new(f)).run())
}

/// The last branch of a loop's body, one arm of which stops the loop.
struct Test {
    body: Region,
    /// The branch's position in the body.
    at: usize,
    /// What its condition is when it stops the loop.
    stops_if: bool,
}

impl Test {
    fn of(f: &Function, body: Region) -> Option<Self> {
        let insts = &f[body].insts;
        let at = insts.iter().rposition(|&inst| !f[inst].op.is_pure())?;
        let branch = &f[insts[at]];
        if branch.op != Op::If || insts.len() - at > MAX_TAIL || f.region_of(branch.operands[0]) != body {
            return None;
        }
        let mut tests = [false, true].into_iter().map(|stops_if| Self { body, at, stops_if });
        tests.find(|test| test.truth(f, f[body].yields[0], 4) == Some(false))
    }

    /// What a condition is known to be in the arm that stops.
    fn truth(&self, f: &Function, condition: Value, depth: u32) -> Option<bool> {
        let branch = f[self.body].insts[self.at];
        let inner = |value| self.truth(f, value, depth.checked_sub(1)?);
        match f[condition].definition {
            _ if condition == f[branch].operands[0] => Some(self.stops_if),
            Definition::Constant(constant) => Some(constant.bits() != 0),
            Definition::Result(inst, at) if inst == branch => {
                inner(f[f[branch].regions[usize::from(!self.stops_if)]].yields[at])
            }
            _ => match f.expression(condition)? {
                (Op::Unary(Unary::Not), &[x]) => inner(x).map(|holds| !holds),
                (Op::Binary(Binary::And), both) => {
                    both.iter().any(|&x| inner(x) == Some(false)).then_some(false)
                }
                (Op::Binary(Binary::Or), both) => {
                    both.iter().any(|&x| inner(x) == Some(true)).then_some(true)
                }
                _ => None,
            },
        }
    }
}

struct Leaver<'a>(Rewriter<'a>);

impl<'a> Rewrite<'a> for Leaver<'a> {
    fn rewriter(&mut self) -> &mut Rewriter<'a> {
        &mut self.0
    }

    fn inst(&mut self, inst: Inst) {
        let old = self.0.old;
        let data = &old[inst];
        let has_scalars_only = data.results.iter().all(|&result| !old.ty(result).is_array());
        let test = (data.op.is_loop() && has_scalars_only).then(|| Test::of(old, data.regions[0])).flatten();
        let Some(test) = test else { return self.copy(inst) };

        let operands = self.0.values(&data.operands);
        let way_out = WayOut::open(&mut self.0.new, &operands[operands.len() - data.results.len()..]);
        let body = self.body(&test, &way_out);
        self.0.imitate(inst);
        let last = self.0.new.push(data.op.clone(), &operands, &[body]);
        let results = way_out.close(&mut self.0.new, &last);
        self.0.bind_all(&data.results, &results);
    }
}

impl Leaver<'_> {
    fn body(&mut self, test: &Test, way_out: &WayOut) -> Region {
        let old = self.0.old;
        let body = &old[test.body];
        let params = self.0.new.begin(&old.types(&body.params));
        self.0.bind_all(&body.params, &params);
        self.insts(&body.insts[..test.at]);
        let condition = self.0.value(old[body.insts[test.at]].operands[0]);
        let arms = [true, false].map(|holds| {
            self.0.new.begin(&[]);
            if holds == test.stops_if {
                let yields = self.rest_of_trip(test, holds);
                way_out.take(&mut self.0.new, &yields[1..]);
            }
            self.0.new.end(&[])
        });
        self.0.new.push(Op::If, &[condition], &arms);
        let yields = self.rest_of_trip(test, !test.stops_if);
        self.0.new.end(&yields)
    }

    /// One arm of the branch and what follows it. Returns what the body then yields.
    fn rest_of_trip(&mut self, test: &Test, holds: bool) -> Values {
        let old = self.0.old;
        let body = &old[test.body];
        let branch = &old[body.insts[test.at]];
        let known = self.0.new.literal(holds);
        self.0.bind(branch.operands[0], known);
        let chosen = self.splice(branch.regions[usize::from(!holds)], &[]);
        self.0.bind_all(&branch.results, &chosen);
        self.insts(&body.insts[test.at + 1..]);
        self.0.values(&body.yields)
    }

    fn insts(&mut self, insts: &[Inst]) {
        for &inst in insts {
            self.0.imitate(inst);
            self.inst(inst);
        }
    }
}

/// A block around a loop, with a variable for each of its results.
pub struct WayOut {
    results: Vec<Variable>,
    label: Label,
}

impl WayOut {
    /// `initial` are scalars.
    pub fn open(b: &mut Builder, initial: &[Value]) -> Self {
        let results = initial.iter().map(|&value| b.declare("result", value)).collect();
        b.begin(&[]);
        Self { results, label: b.label() }
    }

    /// Leaves the block, with these results.
    pub fn take(&self, b: &mut Builder, results: &[Value]) {
        self.assign(b, results);
        b.exit(self.label);
    }

    /// Gives the results, which are `last` unless the way was taken.
    pub fn close(self, b: &mut Builder, last: &[Value]) -> Values {
        self.assign(b, last);
        let block = b.end(&[]);
        b.push(Op::Block(self.label), &[], &[block]);
        self.results.into_iter().map(|result| b.get(result)).collect()
    }

    fn assign(&self, b: &mut Builder, values: &[Value]) {
        self.results.iter().zip(values).for_each(|(&variable, &value)| b.set(variable, value));
    }
}
