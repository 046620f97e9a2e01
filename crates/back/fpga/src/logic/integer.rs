//! The IR's operations on integers and truth values, as gates.

use super::{Number, Timing};
use trefoil_ir::{Binary, Compare, Unary};
use trefoil_netlist::Wire;
use trefoil_passes::analysis::Range;

/// A constant factor with no more set bits than this takes adders, and no multiplier.
const MAX_SHIFTED_TERMS: u32 = 3;

pub fn unary(op: Unary, x: Number) -> Number {
    let (wire, Range { low, high }) = (x.wire, x.range);
    let within = |wire, low, high| Number::within(x.ty, wire, Range { low, high });
    let count = |wire| within(wire, 0, x.ty.bits().into());
    match op {
        Unary::Neg => within(negated(wire), -high, -low),
        Unary::Not if x.ty.is_signed() => within(!wire, !high, !low),
        Unary::Not => Number::new(x.ty, !wire),
        Unary::Abs => within(negated_if(x.sign(), wire), 0, high.max(-low)),
        Unary::CountOnes => count(wire.count_ones()),
        Unary::LeadingZeros => count(wire.leading_zeros()),
        Unary::TrailingZeros => count(wire.graph.concat(wire.chunks(1).into_iter().rev()).leading_zeros()),
        _ => unreachable!("{op:?} takes a float"),
    }
}

pub fn binary<'g>(op: Binary, a: Number<'g>, b: Number<'g>, timing: Timing) -> Number<'g> {
    let (ty, x, y, width) = (a.ty, a.wire, b.wire, a.ty.bits());
    let range = result_range(op, a, b);
    let distance = || y.resize(width.ilog2());
    let wire = match op {
        Binary::Add => x + y,
        Binary::Sub => x - y,
        Binary::Mul => return Number::of_bits(ty, product(x, y, Number::bits(range), timing), range),
        Binary::MulHigh => {
            product(x, y, 2 * width, timing).above(width) - a.sign().select(y, 0) - b.sign().select(x, 0)
        }
        Binary::Div | Binary::Rem => {
            let magnitude = |number: Number<'g>| {
                let greatest = number.range.high.max(-number.range.low);
                negated_if(number.sign(), number.wire).resize(Number::bits(Range { low: 0, high: greatest }))
            };
            let [quotient, remainder] = divide(magnitude(a), magnitude(b)).map(|part| part.resize(width));
            let is_undefined = compare(Compare::Eq, b, Number::new(ty, x.graph.truth(false)));
            match op {
                Binary::Div => is_undefined.select(x, negated_if(a.sign() ^ b.sign(), quotient)),
                _ => is_undefined.select(0, negated_if(a.sign(), remainder)),
            }
        }
        Binary::And => x & y,
        Binary::Or => x | y,
        Binary::Xor => x ^ y,
        Binary::Shl => x.shl_by(distance()),
        Binary::Shr => {
            let signs = a.sign().repeat(width);
            match distance().value() {
                Some(distance) => x.then(signs).slice(distance as u32, width),
                None => (x ^ signs).shr_by(distance()) ^ signs,
            }
        }
        Binary::Min => compare(Compare::Lt, b, a).select(y, x),
        Binary::Max => compare(Compare::Lt, a, b).select(y, x),
        _ => unreachable!("{op:?} takes floats"),
    };
    Number::within(ty, wire, range)
}

/// The values that [`binary`] may give.
pub fn result_range(op: Binary, a: Number, b: Number) -> Range {
    // The simplifier subtracts a constant by adding its complement, so all sums may wrap alike.
    let wrapped = |Range { low, high }| {
        let excess = (low - a.ty.min_int()) >> a.ty.bits() << a.ty.bits();
        Range { low: low - excess, high: high - excess }
    };
    Range::of_binary(op, a.ty, a.range, b.range)
        .map(|range| if matches!(op, Binary::Add | Binary::Sub) { wrapped(range) } else { range })
        .filter(|range| range.fits(a.ty))
        .unwrap_or(Range::of_type(a.ty))
}

pub fn compare<'g>(op: Compare, a: Number<'g>, b: Number<'g>) -> Wire<'g> {
    if let Some(answer) = a.range.compare(op, b.range) {
        return a.wire.graph.truth(answer);
    }
    let both = a.range.hull(b.range);
    let [x, y] = [a, b].map(|number| number.wire.resize(Number::bits(both)));
    // With its sign turned over, a signed number orders as an unsigned one.
    let rank =
        |wire: Wire<'g>| if both.low < 0 { wire.resize(wire.width() - 1).then(!wire.top()) } else { wire };
    match op {
        Compare::Eq => x.eq(y),
        Compare::Lt if b.range == (Range { low: 0, high: 0 }) => a.sign(),
        Compare::Lt => rank(x).lt(rank(y)),
        Compare::Gt => compare(Compare::Lt, b, a),
        Compare::Ne | Compare::Le | Compare::Ge => !compare(op.negated(), a, b),
    }
}

fn negated(wire: Wire) -> Wire {
    wire.graph.constant(wire.width(), 0) - wire
}

fn negated_if<'g>(condition: Wire<'g>, wire: Wire<'g>) -> Wire<'g> {
    condition.select(negated(wire), wire)
}

/// The low `width` bits of an unsigned product, from pieces that fit one multiplier each.
fn product<'g>(a: Wire<'g>, b: Wire<'g>, width: u32, timing: Timing) -> Wire<'g> {
    let zeros = width.min(a.low_zeros() + b.low_zeros());
    let width = width - zeros;
    let mut factors = [a, b].map(|factor| factor.slice(factor.low_zeros(), width).trimmed());
    factors.sort_by_key(|factor| (factor.value().is_some(), std::cmp::Reverse(factor.width())));
    let ([a, b], mut terms) = (factors, Vec::new());
    let is_sparse = b.value().is_some_and(|factor| factor.count_ones() <= MAX_SHIFTED_TERMS);
    let [a_bits, b_bits] = if is_sparse { [a.width().max(1), 1] } else { timing.factor_bits };
    for (a_low, a) in (0..).step_by(a_bits as usize).zip(a.chunks(a_bits)) {
        for (low, b) in (a_low..width).step_by(b_bits as usize).zip(b.chunks(b_bits)) {
            terms.push((a.resize(width - low) * b.resize(width - low)).raised(low));
        }
    }
    terms.retain(|term| term.value() != Some(0));
    terms.sort_by_key(|term| term.low_zeros());
    Wire::sum(terms).unwrap_or(a.resize(0)).resize(width).raised(zeros)
}

/// The unsigned quotient and remainder, by one subtraction for each bit of the dividend.
fn divide<'g>(dividend: Wire<'g>, divisor: Wire<'g>) -> [Wire<'g>; 2] {
    if let Some(shift) = divisor.value().filter(|divisor| divisor.is_power_of_two()).map(u128::ilog2) {
        return [dividend.above(shift), dividend.resize(shift)];
    }
    let (mut quotient, mut rest) = (dividend.resize(0), dividend.resize(0));
    for bit in dividend.chunks(1).into_iter().rev() {
        let trial = bit.then(rest);
        // While the rest is short, the divisor's high bits need only be zeros.
        let difference = trial.resize(trial.width() + 1) - divisor.resize(trial.width());
        let fits = !difference.top() & divisor.above(trial.width()).eq(0);
        quotient = fits.then(quotient);
        rest = fits.select(difference, trial).resize(trial.width().min(divisor.width()));
    }
    [quotient, rest]
}
