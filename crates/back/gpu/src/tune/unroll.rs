//! Unrolls small innermost loops, so that a thread has several loads under way, and neighbours can merge.

use super::has;
use trefoil_ir::{Binary, Function, Inst, Op, Region, Rewrite, Rewriter, ThreadOp, Value, Values};

/// The most trips, and the most instructions in all copies, of a loop that disappears.
const WHOLE: (i128, usize) = (32, 2500);
/// The same for the copies in the body of a loop that stays.
const PART: (usize, usize) = (16, 320);
/// What longer rounds leave goes in rounds of so many trips first, since that is most of a short loop.
const SHORT_ROUND: usize = 4;

/// Unrolling stops once it has added this many instructions to a kernel.
const MAX_GROWTH: usize = 6000;

/// The function must be simplified. Simplify afterwards.
pub fn unroll(f: &Function) -> Option<Function> {
    has(f, |inst| inst.op == Op::For).then(|| Unroller { rewriter: Rewriter::new(f), room: MAX_GROWTH }.run())
}

struct Unroller<'a> {
    rewriter: Rewriter<'a>,
    room: usize,
}

impl<'a> Rewrite<'a> for Unroller<'a> {
    fn rewriter(&mut self) -> &mut Rewriter<'a> {
        &mut self.rewriter
    }

    fn inst(&mut self, inst: Inst) {
        let old = self.rewriter.old;
        let data = &old[inst];
        let Some(size) = old.runs_every_trip(data).then(|| plain_size(old, data.regions[0])).flatten() else {
            return self.copy(inst);
        };
        let operands = self.rewriter.values(&data.operands);
        let bounds = old.int_constant(data.operands[0]).zip(old.int_constant(data.operands[1]));
        let trips = bounds.map(|(start, end)| (end - start).max(0));
        let whole = trips.filter(|&trips| trips <= WHOLE.0).map(|trips| trips as usize);
        let copies = 1 << (PART.1 / size).clamp(1, PART.0).ilog2();
        let results = match whole {
            Some(trips) if trips * size <= WHOLE.1 && self.take_room(trips * size) => {
                self.trips(data.regions[0], operands[0], trips, &operands[2..])
            }
            _ if copies > 1 && self.take_room(copies * size) => {
                self.in_rounds(data.regions[0], &operands, copies)
            }
            _ => return self.copy(inst),
        };
        self.rewriter.bind_all(&data.results, &results);
    }
}

/// The instructions of a trip, if it has no loop, and never waits or calls.
fn plain_size(f: &Function, body: Region) -> Option<usize> {
    // No access may move past an exit, so such copies would gain little.
    if f.contains(body, Op::is_access) && f.contains(body, |op| matches!(op, Op::Exit(_))) {
        return None;
    }
    f.walk(body).try_fold(1, |size, inst| match f[inst].op {
        Op::Loop | Op::For | Op::Call(_) | Op::Thread(ThreadOp::Barrier) => None,
        // These become no instruction.
        Op::Get(_) | Op::Set(_) | Op::Declare(_) => Some(size),
        _ => Some(size + 1),
    })
}

impl Unroller<'_> {
    fn take_room(&mut self, size: usize) -> bool {
        self.room.checked_sub(size).inspect(|&left| self.room = left).is_some()
    }

    /// Copies of a body for the indices from `first`. Returns what the last one carries.
    fn trips(&mut self, body: Region, first: Value, count: usize, initial: &[Value]) -> Values {
        (0..count).fold(initial.into(), |carried: Values, nth| {
            let index = self.rewriter.new.binary_int(Binary::Add, first, nth as i128);
            self.splice(body, &[&[index], &carried[..]].concat())[1..].into()
        })
    }

    /// A loop over rounds of `copies` trips, and others over the trips that are left.
    fn in_rounds(&mut self, body: Region, operands: &[Value], copies: usize) -> Values {
        let (mut start, end, mut carried) = (operands[0], operands[1], Values::from(&operands[2..]));
        let b = &mut self.rewriter.new;
        let ty = b.scalar(start);
        let last = b.binary(Binary::Max, start, end);
        let count = b.binary(Binary::Sub, last, start);
        let (mut count, zero) = (b.cast(ty.unsigned(), count), b.int(ty.unsigned(), 0));
        for copies in [copies].into_iter().chain((copies > SHORT_ROUND).then_some(SHORT_ROUND)) {
            let rounds = self.rewriter.new.binary_int(Binary::Shr, count, copies.ilog2().into());
            let first_of = move |this: &mut Self, round: Value| {
                let b = &mut this.rewriter.new;
                let done = b.binary_int(Binary::Mul, round, copies as i128);
                let done = b.cast(ty, done);
                b.binary(Binary::Add, start, done)
            };
            carried = self.for_range([zero, rounds], &carried, |this, round, carried| {
                let first = first_of(this, round);
                this.trips(body, first, copies, carried)
            });
            start = first_of(self, rounds);
            count = self.rewriter.new.binary_int(Binary::And, count, copies as i128 - 1);
        }
        self.for_range([start, end], &carried, |this, index, carried| this.trips(body, index, 1, carried))
    }

    fn for_range(
        &mut self,
        bounds: [Value; 2],
        initial: &[Value],
        body: impl FnOnce(&mut Self, Value, &[Value]) -> Values,
    ) -> Values {
        let operands = [&bounds, initial].concat();
        let params = self.rewriter.new.begin(&self.rewriter.new.types(&operands[1..]));
        let mut yields = body(self, params[0], &params[1..]);
        let b = &mut self.rewriter.new;
        yields.insert(0, b.literal(true));
        let region = b.end(&yields);
        b.push(Op::For, &operands, &[region])
    }
}
