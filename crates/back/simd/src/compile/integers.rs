//! The IR's arithmetic on words of 32 bits.

use super::code::{Code, ONE, ZERO};
use crate::isa::{Opcode, Operand, Reg};
use trefoil_ir::{Binary, Compare, Constant, Op, Scalar, Unary};
use trefoil_passes::analysis::Range;

/// A value in one word or two. A narrower one fills its word by its own sign. Only a type of 64 bits has a high word
/// other than 0, and an array is a `u64` of its address and its length.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Number {
    pub ty: Scalar,
    pub low: Operand,
    pub high: Operand,
}

impl Number {
    pub fn word(ty: Scalar, low: Operand) -> Self {
        Self { ty, low, high: ZERO }
    }

    pub fn truth(low: Operand) -> Self {
        Self::word(Scalar::Bool, low)
    }

    pub fn int(ty: Scalar, value: i128) -> Self {
        Constant::int(ty, value).into()
    }

    pub fn is_long(self) -> bool {
        self.ty.bits() > 32
    }

    pub fn is_vector(self) -> bool {
        self.low.is_vector() || self.high.is_vector()
    }

    /// The same words.
    pub fn typed(self, ty: Scalar) -> Self {
        Self { ty, ..self }
    }

    /// Without a high word, if an integer in this range has none.
    pub fn within(self, range: impl FnOnce() -> Range) -> Self {
        if self.high != ZERO && self.ty.is_int() && range().fits(Scalar::U32) {
            Self { high: ZERO, ..self }
        } else {
            self
        }
    }

    /// Those that its type has.
    pub fn words(self) -> impl Iterator<Item = Operand> {
        [self.low, self.high].into_iter().take(crate::assembly::words(self.ty))
    }

    /// The registers of a variable, each with the word that it is to get.
    pub fn taking(self, value: Self) -> impl Iterator<Item = (Reg, Operand)> {
        self.words().zip(value.words()).filter_map(|(own, word)| Some((own.reg()?, word)))
    }
}

impl From<Constant> for Number {
    fn from(constant: Constant) -> Self {
        let (ty, bits) = (constant.ty(), constant.bits());
        let low = if ty.is_signed() { constant.as_int() as u32 } else { bits as u32 };
        Self { ty, low: low.into(), high: ((bits >> 32) as u32).into() }
    }
}

impl Code {
    /// The result of an operation that [`pure`](trefoil_ir::eval::pure) knows, but for `Interior`.
    pub fn compute(&mut self, op: &Op, operands: &[Number]) -> Number {
        match (op, operands) {
            (Op::Select, &[condition, a, b]) => self.choose(condition.low, a, b),
            (&Op::Bitcast(to), &[x]) if to.is_float() || x.ty.is_float() => x.typed(to),
            (&Op::Cast(to), &[x]) if to == x.ty => x,
            _ if operands[0].ty.is_float() || matches!(op, Op::Cast(to) if to.is_float()) => {
                self.on_floats(op, operands)
            }
            (&(Op::Cast(to) | Op::Bitcast(to)), &[x]) => self.cast(to, x),
            (&Op::Unary(op), &[x]) => self.unary(op, x),
            (&Op::Binary(op), &[a, b]) => self.binary(op, a, b),
            (&Op::Compare(op), &[a, b]) => Number::truth(self.compare(op, a, b)),
            _ => unreachable!("{op:?} is no arithmetic"),
        }
    }

    /// A register for each word. It has no value yet.
    pub fn variable(&mut self, ty: Scalar, is_vector: bool, has_high: bool) -> Number {
        let low = self.register(is_vector).into();
        Number {
            ty,
            low,
            high: if has_high && ty.bits() > 32 { self.register(is_vector).into() } else { ZERO },
        }
    }

    pub fn variable_from(&mut self, initial: Number, is_vector: bool) -> Number {
        let variable = self.variable(initial.ty, is_vector, true);
        self.assign(variable.taking(initial));
        variable
    }

    pub fn choose(&mut self, condition: Operand, a: Number, b: Number) -> Number {
        Number {
            ty: a.ty,
            low: self.select(condition, a.low, b.low),
            high: self.select(condition, a.high, b.high),
        }
    }

    /// The number that the low bits of a word stand for, in a type of one word.
    pub fn wrapped(&mut self, ty: Scalar, word: Operand) -> Number {
        let unused = 32 - ty.bits();
        if ty.is_signed() {
            let raised = self.op(Opcode::Shl, word, unused);
            return Number::word(ty, self.op(Opcode::Sar, raised, unused));
        }
        Number::word(ty, self.op(Opcode::And, word, u32::MAX >> unused))
    }

    /// Between integers.
    pub fn cast(&mut self, to: Scalar, x: Number) -> Number {
        match (to.bits() > 32, x.is_long()) {
            (true, false) if x.ty.is_signed() => {
                Number { ty: to, low: x.low, high: self.op(Opcode::Sar, x.low, 31) }
            }
            _ if to.bits() > 32 || Range::of_type(x.ty).fits(to) => x.typed(to),
            _ => self.wrapped(to, x.low),
        }
    }

    fn unary(&mut self, op: Unary, x: Number) -> Number {
        let (ty, bits) = (x.ty, x.ty.bits());
        match op {
            Unary::Neg => self.binary(Binary::Sub, Number::int(ty, 0), x),
            Unary::Not => self.binary(Binary::Xor, x, Number::int(ty, -1)),
            Unary::Abs => {
                let is_negative = self.is_negative(x);
                self.negated_if(is_negative, x)
            }
            Unary::LeadingZeros => Number::word(ty, self.leading_zeros(x)),
            Unary::TrailingZeros => {
                let (less, others) =
                    (self.binary(Binary::Sub, x, Number::int(ty, 1)), self.unary(Unary::Not, x));
                let below = self.binary(Binary::And, less, others);
                let above = self.leading_zeros(below);
                Number::word(ty, self.op(Opcode::Sub, bits.into(), above))
            }
            Unary::CountOnes => {
                let x = self.cast(ty.unsigned(), x);
                let [low, high] = [x.low, x.high].map(|word| self.count_ones(word));
                Number::word(ty, self.op(Opcode::Add, low, high))
            }
            _ => unreachable!("{op:?} takes floats"),
        }
    }

    pub fn is_negative(&mut self, x: Number) -> Operand {
        self.op(Opcode::Lt, if x.is_long() { x.high } else { x.low }, ZERO)
    }

    pub fn negated_if(&mut self, condition: Operand, x: Number) -> Number {
        let negated = self.unary(Unary::Neg, x);
        self.choose(condition, negated, x)
    }

    pub fn leading_zeros(&mut self, x: Number) -> Operand {
        let x = self.cast(x.ty.unsigned(), x);
        let ([low, high], is_short) =
            ([x.low, x.high].map(|word| self.op(Opcode::Clz, word, ZERO)), self.op(Opcode::Eq, x.high, ZERO));
        let low = self.op(Opcode::Add, low, x.ty.bits().wrapping_sub(32));
        self.select(is_short, low, high)
    }

    /// Sums neighbouring fields up to bytes, and those by a product.
    fn count_ones(&mut self, word: Operand) -> Operand {
        let bytes = [(1, 0x5555_5555), (2, 0x3333_3333), (4, 0x0f0f_0f0f)].into_iter().fold(
            word,
            |word, (width, mask)| {
                let upper = self.op(Opcode::Shr, word, width);
                let [lower, upper] = [word, upper].map(|fields| self.op(Opcode::And, fields, mask));
                self.op(Opcode::Add, lower, upper)
            },
        );
        let total = self.op(Opcode::Mul, bytes, 0x0101_0101);
        self.op(Opcode::Shr, total, 24)
    }

    /// On integers and truth values.
    pub fn binary(&mut self, op: Binary, a: Number, b: Number) -> Number {
        let mut on_words =
            |op| Number { ty: a.ty, low: self.op(op, a.low, b.low), high: self.op(op, a.high, b.high) };
        let (parts, carry) = match op {
            Binary::And if a.ty == Scalar::Bool => return Number::truth(self.both(a.low, b.low)),
            Binary::And => return on_words(Opcode::And),
            Binary::Or => return on_words(Opcode::Or),
            Binary::Xor => return on_words(Opcode::Xor),
            Binary::Add => (on_words(Opcode::Add), Opcode::Add),
            Binary::Sub => (on_words(Opcode::Sub), Opcode::Sub),
            Binary::Mul => return self.multiply(a, b),
            Binary::MulHigh => return self.multiply_high(a, b),
            Binary::Div => return self.divide(a, b)[0],
            Binary::Rem => return self.divide(a, b)[1],
            Binary::Shl | Binary::Shr => return self.shift(op == Binary::Shl, a, b.low),
            _ => {
                let is_first = self.compare(if op == Binary::Min { Compare::Lt } else { Compare::Gt }, a, b);
                let chosen = self.choose(is_first, a, b);
                let is_short = op == Binary::Min && !a.ty.is_signed() && [a.high, b.high].contains(&ZERO);
                return if is_short { Number { high: ZERO, ..chosen } } else { chosen };
            }
        };
        if !a.is_long() {
            return self.wrapped(a.ty, parts.low);
        }
        let wraps = if op == Binary::Add {
            self.op(Opcode::LtU, parts.low, a.low)
        } else {
            self.op(Opcode::LtU, a.low, b.low)
        };
        Number { high: self.op(carry, parts.high, wraps), ..parts }
    }

    fn whole_product(&mut self, a: Operand, b: Operand) -> Number {
        Number { ty: Scalar::U64, low: self.op(Opcode::Mul, a, b), high: self.op(Opcode::MulHigh, a, b) }
    }

    fn multiply(&mut self, a: Number, b: Number) -> Number {
        if !a.is_long() {
            let product = self.op(Opcode::Mul, a.low, b.low);
            return self.wrapped(a.ty, product);
        }
        let product = self.whole_product(a.low, b.low);
        let high = [(a.low, b.high), (a.high, b.low)].into_iter().fold(product.high, |sum, (x, y)| {
            let crossed = self.op(Opcode::Mul, x, y);
            self.op(Opcode::Add, sum, crossed)
        });
        Number { ty: a.ty, high, ..product }
    }

    fn multiply_high(&mut self, a: Number, b: Number) -> Number {
        let (ty, long) = (a.ty, |word| Number::word(Scalar::U64, word));
        let unsigned = match ty.bits() {
            32 => Number::word(ty, self.op(Opcode::MulHigh, a.low, b.low)),
            64 => {
                let pairs = [(a.low, b.low), (a.high, b.low), (a.low, b.high), (a.high, b.high)];
                let [lowest, first, second, highest] = pairs.map(|(x, y)| self.whole_product(x, y));
                let first = self.binary(Binary::Add, first, long(lowest.high));
                let second = self.binary(Binary::Add, second, long(first.low));
                let highest = self.binary(Binary::Add, highest, long(first.high));
                self.binary(Binary::Add, highest, long(second.high)).typed(ty)
            }
            bits => {
                let product = self.op(Opcode::Mul, a.low, b.low);
                return Number::word(
                    ty,
                    self.op(if ty.is_signed() { Opcode::Sar } else { Opcode::Shr }, product, bits),
                );
            }
        };
        // Read without its sign, a negative factor is too large by one unit of the upper half.
        [(a, b), (b, a)].into_iter().filter(|_| ty.is_signed()).fold(unsigned, |high, (factor, other)| {
            let is_negative = self.is_negative(factor);
            let excess = self.choose(is_negative, other, Number::int(ty, 0));
            self.binary(Binary::Sub, high, excess)
        })
    }

    pub fn shift(&mut self, is_left: bool, x: Number, count: Operand) -> Number {
        let (ty, right) = (x.ty, if x.ty.is_signed() { Opcode::Sar } else { Opcode::Shr });
        if !x.is_long() {
            let count = if ty.bits() < 32 { self.op(Opcode::And, count, ty.bits() - 1) } else { count };
            let shifted = self.op(if is_left { Opcode::Shl } else { right }, x.low, count);
            return if is_left { self.wrapped(ty, shifted) } else { Number::word(ty, shifted) };
        }
        // Bits cross from one word to the other.
        let (from, to) = if is_left { (x.low, x.high) } else { (x.high, x.low) };
        let [own, along, back] =
            if is_left { [Opcode::Shl, Opcode::Shl, Opcode::Shr] } else { [right, Opcode::Shr, Opcode::Shl] };
        let crossing = match count {
            Operand::Number(count) if count % 32 == 0 => ZERO,
            Operand::Number(count) => self.op(back, from, 32 - count % 32),
            _ => {
                let (started, rest) = (self.op(back, from, ONE), self.op(Opcode::Xor, count, 31));
                self.op(back, started, rest)
            }
        };
        let (moved, staying, is_far) =
            (self.op(own, from, count), self.op(along, to, count), self.op(Opcode::Shr, count, 5));
        let filling = if own == Opcode::Sar { self.op(own, from, 31) } else { ZERO };
        let joined = self.op(Opcode::Or, staying, crossing);
        let (from, to) = (self.select(is_far, filling, moved), self.select(is_far, moved, joined));
        if is_left { Number { ty, low: from, high: to } } else { Number { ty, low: to, high: from } }
    }

    /// On integers and truth values.
    pub fn compare(&mut self, op: Compare, a: Number, b: Number) -> Operand {
        use Opcode::*;
        let instruction = |is_signed: bool| {
            [[Eq, Ne, LtU, LeU, GtU, GeU], [Eq, Ne, Lt, Le, Gt, Ge]][usize::from(is_signed)][op as usize]
        };
        let by_low = self.op(instruction(a.ty.is_signed() && !a.is_long()), a.low, b.low);
        let is_tied = self.op(Eq, a.high, b.high);
        if op == Compare::Eq {
            return self.both(is_tied, by_low);
        }
        let by_high = self.op(instruction(a.ty.is_signed()), a.high, b.high);
        self.select(is_tied, by_low, by_high)
    }
}
