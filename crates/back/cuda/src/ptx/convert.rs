//! Casts.

use super::{
    function::{Known, Writer},
    text::{Class, Term, computed},
};
use trefoil_ir::{Constant, Scalar};

impl Writer<'_> {
    pub fn cast(&mut self, from: Scalar, to: Scalar, x: Known) -> Term {
        let int = |value| Term::from(Constant::int(to, value));
        match (from, to) {
            _ if from == to => x.term,
            (Scalar::Bool, _) => self.text.select(x.term, int(1), int(0)),
            (Scalar::F32, Scalar::F64) => self.convert("cvt", from, to, x.term),
            _ if to.is_float() => self.convert("cvt.rn", from, to, x.term),
            _ if from.is_float() => self.saturate(from, to, x.term),
            _ if to.bits() == 64 && from.bits() == 64 => x.term,
            _ if to.bits() == 64 => self.convert("cvt", from, to, x.term),
            _ => {
                let word = self.text.low_word(x.term);
                if x.range.fits(to) { word } else { self.text.wrap(to, word) }
            }
        }
    }

    pub fn bitcast(&mut self, to: Scalar, x: Term) -> Term {
        let bits = self.text.copy(x);
        self.text.wrap(to, bits)
    }

    fn saturate(&mut self, from: Scalar, to: Scalar, x: Term) -> Term {
        let int = |value| Term::from(Constant::int(to, value));
        let mut result = self.convert("cvt.rzi", from, to, x);
        if to.bits() < 32 {
            result = self.text.arithmetic("min", to, &[result, int(to.max_int())]);
            result = self.text.arithmetic("max", to, &[result, int(to.min_int())]);
        }
        // With 64 bits on either side, `cvt` turns a NaN into the highest bit instead of 0.
        if [from, to].map(Class::from).contains(&Class::Wide) {
            let is_nan = self.text.test("nan", from, x, x);
            result = self.text.select(is_nan, int(0), result);
        }
        result
    }

    fn convert(&mut self, name: &str, from: Scalar, to: Scalar, x: Term) -> Term {
        self.text.op(to, format_args!("{name}.{}.{}", computed(to), computed(from)), &[x])
    }
}
