//! Turns `while steps < limit && ...` into a `For` with an exit. Once that is unrolled, most trips
//! neither count nor compare.

use super::{exits::WayOut, has};
use trefoil_ir::{
    Binary, Builder, Compare, Function, Inst, InstData, Op, Region, Rewrite, Rewriter, Unary, Value, Values,
};

/// In a longer body, counting costs too little to matter.
const MAX_BODY: usize = 40;

/// Takes the small loops of pure arithmetic. The function must be simplified. Simplify afterwards.
pub fn count_trips(f: &Function) -> Option<Function> {
    has(f, |inst| inst.op == Op::Loop && Count::of(f, inst).is_some())
        .then(|| Counter(Rewriter::new(f)).run())
}

/// A carried value that goes up by one, and must be below a limit for the loop to go on.
struct Count {
    at: usize,
    limit: Value,
    is_below: Value,
}

impl Count {
    fn of(f: &Function, repeat: &InstData) -> Option<Self> {
        let body = &f[repeat.regions[0]];
        let is_plain = body.insts.len() <= MAX_BODY
            && body.insts.iter().all(|&inst| f[inst].op.is_pure())
            && body.params.iter().all(|&param| !f.ty(param).is_array());
        let (Op::Binary(Binary::And), conditions) = f.expression(body.yields[0]).filter(|_| is_plain)? else {
            return None;
        };
        conditions.iter().find_map(|&is_below| {
            let (Op::Compare(Compare::Lt), &[count, limit]) = f.expression(is_below)? else { return None };
            let at = body.params.iter().position(|&param| param == count)?;
            let (Op::Binary(Binary::Add), &[previous, step]) = f.expression(body.yields[1 + at])? else {
                return None;
            };
            (previous == count && f.int_constant(step) == Some(1) && f.region_of(limit) != repeat.regions[0])
                .then_some(Self { at, limit, is_below })
        })
    }
}

struct Counter<'a>(Rewriter<'a>);

impl<'a> Rewrite<'a> for Counter<'a> {
    fn rewriter(&mut self) -> &mut Rewriter<'a> {
        &mut self.0
    }

    fn inst(&mut self, inst: Inst) {
        let old = self.0.old;
        let data = &old[inst];
        let Some(count) = (data.op == Op::Loop).then(|| Count::of(old, data)).flatten() else {
            return self.copy(inst);
        };
        let initial = self.0.values(&data.operands);
        let bounds = [initial[count.at], self.0.value(count.limit)];
        let way_out = WayOut::open(&mut self.0.new, &initial);

        let types = self.0.new.types(&[&bounds[..1], &initial].concat());
        let params = self.0.new.begin(&types);
        let mut yields = self.trip(data.regions[0], &count, &params[1..], params[0], true);
        let b = &mut self.0.new;
        let stops = b.unary(Unary::Not, yields[0]);
        let leave = |b: &mut Builder| {
            way_out.take(b, &yields[1..]);
            Vec::new()
        };
        b.if_else(stops, leave, |_| Vec::new());
        yields[0] = b.literal(true);
        let body = b.end(&yields);
        let carried = b.push(Op::For, &[&bounds, &initial[..]].concat(), &[body]);

        let reached = b.binary(Binary::Max, bounds[0], bounds[1]);
        let last = self.trip(data.regions[0], &count, &carried, reached, false);
        let results = way_out.close(&mut self.0.new, &last[1..]);
        self.0.bind_all(&data.results, &results);
    }
}

impl Counter<'_> {
    /// What the body yields when the count is `index`, which is known to be below its limit or not.
    fn trip(
        &mut self,
        body: Region,
        count: &Count,
        carried: &[Value],
        index: Value,
        is_below: bool,
    ) -> Values {
        let old = self.0.old;
        let is_below = self.0.new.literal(is_below);
        self.0.bind_all(&old[body].params, carried);
        self.0.bind_all(&[old[body].params[count.at], count.is_below], &[index, is_below]);
        let others = old[body].insts.iter().filter(|&&inst| old[inst].results[0] != count.is_below);
        others.for_each(|&inst| self.copy(inst));
        self.0.values(&old[body].yields)
    }
}
