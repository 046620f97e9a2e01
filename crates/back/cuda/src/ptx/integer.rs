//! Arithmetic on integers and `bool`.

use super::{
    function::{Known, Writer},
    text::{Class, Term, computed},
};
use trefoil_ir::{Binary, Constant, Scalar, Unary};

impl Writer<'_> {
    pub fn integer_unary(&mut self, op: Unary, ty: Scalar, x: Term) -> Term {
        let raw = match op {
            Unary::Not if ty == Scalar::Bool => return self.text.bitwise("not", &[x]),
            Unary::Not => self.text.bitwise("not", &[x]),
            Unary::Neg => self.text.arithmetic("sub", ty, &[Constant::int(ty, 0).into(), x]),
            Unary::Abs => self.text.arithmetic("abs", ty, &[x]),
            _ => return self.count_bits(op, ty, x),
        };
        self.text.wrap(ty, raw)
    }

    fn count_bits(&mut self, op: Unary, ty: Scalar, x: Term) -> Term {
        let (class, spare_bits) = (Class::from(ty), 32u32.saturating_sub(ty.bits()));
        let mut x = self.text.wrap(ty.unsigned(), x);
        if op == Unary::TrailingZeros {
            if spare_bits > 0 {
                x = self.text.bitwise("or", &[x, (1u32 << ty.bits()).into()]);
            }
            x = self.text.bitwise("brev", &[x]);
        }
        let name = if op == Unary::CountOnes { "popc" } else { "clz" };
        let count = self.text.op(Class::Word, format_args!("{name}.{class}"), &[x]);
        if class == Class::Wide {
            self.text.op(class, "cvt.u64.u32", &[count])
        } else if op == Unary::LeadingZeros && spare_bits > 0 {
            self.text.arithmetic("sub", ty, &[count, spare_bits.into()])
        } else {
            count
        }
    }

    pub fn integer_binary(&mut self, op: Binary, ty: Scalar, a: Known, b: Known) -> Term {
        let terms = [a.term, b.term];
        let raw = match op {
            Binary::And | Binary::Or | Binary::Xor => return self.text.bitwise(op.name(), &terms),
            Binary::Min | Binary::Max => return self.text.arithmetic(op.name(), ty, &terms),
            Binary::MulHigh if ty.bits() >= 32 => return self.text.arithmetic("mul.hi", ty, &terms),
            Binary::MulHigh => {
                let product = self.text.arithmetic("mul.lo", ty, &terms);
                return self.text.arithmetic("shr", ty, &[product, ty.bits().into()]);
            }
            Binary::Shr => {
                let count = self.shift_count(ty, b);
                return self.text.arithmetic("shr", ty, &[a.term, count]);
            }
            Binary::Shl => {
                let count = self.shift_count(ty, b);
                self.text.bitwise("shl", &[a.term, count])
            }
            Binary::Div | Binary::Rem => {
                let divisor = self.safe_divisor(ty, a, b);
                self.text.arithmetic(op.name(), ty, &[a.term, divisor])
            }
            Binary::Mul => self.multiply(ty, a, b),
            Binary::Add | Binary::Sub => self.text.arithmetic(op.name(), ty, &terms),
            Binary::MinNan | Binary::MaxNan | Binary::CopySign => unreachable!("{op:?} takes floats"),
        };
        self.text.wrap(ty, raw)
    }

    fn multiply(&mut self, ty: Scalar, a: Known, b: Known) -> Term {
        let holds_both = |&half: &Scalar| ty.bits() == 64 && a.range.fits(half) && b.range.fits(half);
        let Some(half) = [Scalar::U32, Scalar::I32].into_iter().find(holds_both) else {
            return self.text.arithmetic("mul.lo", ty, &[a.term, b.term]);
        };
        let halves = [a, b].map(|factor| self.text.low_word(factor.term));
        self.text.op(ty, format_args!("mul.wide.{}", computed(half)), &halves)
    }

    /// PTX clamps a count that is too large, where the IR takes it modulo the width.
    fn shift_count(&mut self, ty: Scalar, count: Known) -> Term {
        let word = self.text.low_word(count.term);
        let is_in_range = count.range.low >= 0 && count.range.high < ty.bits().into();
        if is_in_range { word } else { self.text.bitwise("and", &[word, (ty.bits() - 1).into()]) }
    }

    /// Where PTX leaves a division undefined, the IR's quotient and remainder are those of a division by 1.
    fn safe_divisor(&mut self, ty: Scalar, a: Known, b: Known) -> Term {
        let int = |value| Term::from(Constant::int(ty, value));
        let may_be = |x: Known, value| (x.range.low..=x.range.high).contains(&value);
        let mut divisor = b.term;
        if may_be(b, 0) {
            let is_zero = self.text.test("eq", ty, b.term, int(0));
            divisor = self.text.select(is_zero, int(1), divisor);
        }
        if ty.bits() >= 32 && may_be(a, ty.min_int()) && may_be(b, -1) {
            let tests =
                [(a, ty.min_int()), (b, -1)].map(|(x, value)| self.text.test("eq", ty, x.term, int(value)));
            let overflows = self.text.bitwise("and", &tests);
            divisor = self.text.select(overflows, int(1), divisor);
        }
        divisor
    }
}
