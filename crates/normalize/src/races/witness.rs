//! Emits the check that two chosen iterations do not meet.

use super::{Pattern, Site, Suspect, race_check};
use crate::sharing::array_name;
use trefoil_ir::{Binary, Compare, Inst, Op, Rewriter, Scalar, Template, Unary, Value};

/// Emits the check for a suspect, before its loop.
pub(super) fn check(rewriter: &mut Rewriter, owner: Inst, suspect: &Suspect) {
    let f = rewriter.old;
    let bounds = rewriter.values(&f[owner].operands[..2]);
    let [start, end] = [bounds[0], bounds[1]].map(|bound| rewriter.new.cast(Scalar::I64, bound));
    let trips = rewriter.new.binary(Binary::Sub, end, start);
    let mut trial = Trial { rewriter, owner, start, trips };

    let [first, second] = trial.choose(suspect);
    let (write, other) = (trial.visit(&suspect.write, first), trial.visit(&suspect.other, second));
    let b = &mut rewriter.new;
    let conditions = [
        b.compare(Compare::Lt, bounds[0], bounds[1]),
        b.compare(Compare::Ne, first, second),
        b.compare(Compare::Eq, write.index, other.index),
        other.happens,
    ];
    let meet = conditions.into_iter().fold(write.happens, |all, next| b.binary(Binary::And, all, next));
    let miss = b.unary(Unary::Not, meet);

    let (write_access, other_access) = (suspect.write.access, suspect.other.access);
    let name = array_name(f, f[write_access].operands[0]);
    let verb = |access: Inst| match f[access].op {
        Op::Load(_) => "reads",
        Op::Store => "writes",
        _ => "updates",
    };
    let middle = format!(" of a parallel loop {} an element of {name} that iteration ", verb(write_access));
    let text = Template::interleaved(&["iteration ", &middle, &format!(" {}", verb(other_access))]);
    b.loc.clone_from(&f[write_access].loc);
    b.push(race_check(f, text, write_access, other_access), &[miss, write.iteration, other.iteration], &[]);
}

/// Looks at iterations of a loop that has not started. They are numbered from 0, as `i64`.
struct Trial<'r, 'a> {
    rewriter: &'r mut Rewriter<'a>,
    owner: Inst,
    start: Value,
    trips: Value,
}

/// What one iteration does at one site, in the first iteration of each loop between.
struct Visit {
    /// The loop's index.
    iteration: Value,
    happens: Value,
    /// The element's index, as an `i64`.
    index: Value,
}

impl Trial<'_, '_> {
    /// The iterations in which the write and the other access meet, if any do.
    fn choose(&mut self, suspect: &Suspect) -> [Value; 2] {
        let [zero, one] = [0i64, 1].map(|number| self.rewriter.new.literal(number));
        if let Pattern::Periodic(period, more) = suspect.pattern {
            let period = period.map_or(zero, |period| self.rewriter.value(period));
            let period = self.rewriter.new.cast(Scalar::I64, period);
            return [zero, self.rewriter.new.binary_int(Binary::Add, period, more)];
        }
        let [origin, next, other] = [(&suspect.write, zero), (&suspect.write, one), (&suspect.other, zero)]
            .map(|(site, number)| self.visit(site, number).index);
        let b = &mut self.rewriter.new;
        let [stride, distance] = [next, other].map(|index| b.binary(Binary::Sub, index, origin));
        // The iterations that the write takes to get to where the other starts.
        let steps = b.binary(Binary::Div, distance, stride);
        match suspect.pattern {
            Pattern::Crossing => {
                let is_first = b.compare(Compare::Eq, steps, zero);
                [steps, b.cast(Scalar::I64, is_first)]
            }
            Pattern::Mirrored => {
                let below = b.binary(Binary::Sub, steps, one);
                let first = b.binary(Binary::Shr, below, one);
                [first, b.binary(Binary::Sub, steps, first)]
            }
            _ => {
                let stands_still = b.compare(Compare::Eq, stride, zero);
                let back = b.literal(-1i64);
                let steps = b.select(stands_still, back, steps);
                // In the middle of the loop, clear of any conditions that guard its ends.
                let room = b.binary(Binary::Sub, self.trips, steps);
                let second = b.binary(Binary::Shr, room, one);
                [b.binary(Binary::Add, second, steps), second]
            }
        }
    }

    fn visit(&mut self, site: &Site, number: Value) -> Visit {
        let (f, b) = (self.rewriter.old, &mut self.rewriter.new);
        let [unsigned, trips] = [number, self.trips].map(|value| b.cast(Scalar::U64, value));
        let mut happens = b.compare(Compare::Lt, unsigned, trips);
        let iteration = b.binary(Binary::Add, self.start, number);
        let iteration = b.cast(f.scalar(f[self.owner].operands[0]), iteration);
        site.recipe.follow(self.rewriter, Some((self.owner, iteration)));
        for &(inst, is_first_region) in site.path.iter().filter(|&&(inst, _)| f[inst].op != Op::Loop) {
            let first = self.rewriter.value(f[inst].operands[0]);
            let enters = match f[inst].op {
                Op::If if is_first_region => first,
                Op::If => self.rewriter.new.unary(Unary::Not, first),
                _ => {
                    let end = self.rewriter.value(f[inst].operands[1]);
                    self.rewriter.new.compare(Compare::Lt, first, end)
                }
            };
            happens = self.rewriter.new.binary(Binary::And, happens, enters);
        }
        let index = self.rewriter.value(f[site.access].operands[1]);
        Visit { iteration, happens, index: self.rewriter.new.cast(Scalar::I64, index) }
    }
}
