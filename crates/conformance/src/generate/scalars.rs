//! Expressions. Each is made from the top down, for a type that its user asks for.

use super::{Generator, data::Flavour};
use trefoil_ir::{Binary, Compare, FaultKind, Math, Op, Scalar, Template, Unary, Value};

impl Generator {
    /// An expression as high as the scope allows.
    pub(super) fn value(&mut self, ty: Scalar) -> Value {
        if self.scope.height == 0 || self.b.inst_count() > self.max_insts + 20 {
            return self.leaf(ty);
        }
        self.scope.height -= 1;
        let value = if ty == Scalar::Bool && self.dice.percent(60) {
            self.comparison()
        } else {
            self.one_of(
                "value",
                ty,
                &[
                    (14, |g, ty| Some(g.binary(ty))),
                    (5, Self::unary),
                    (5, |g, ty| {
                        let from = if g.dice.percent(50) { g.any_type() } else { g.dice.pick(&g.types) };
                        let value = g.operand(from);
                        Some(g.convert(ty, value))
                    }),
                    (3, |g, ty| {
                        let (condition, a, b) = (g.condition(), g.operand(ty), g.second_operand(ty));
                        Some(g.b.select(condition, a, b))
                    }),
                    (2, |g, ty| {
                        let (a, b) = (g.operand(ty), g.second_operand(ty));
                        let condition = g.b.compare(g.dice.pick(Compare::ALL), a, b);
                        let [a, b] = g.dice.pick(&[[a, b], [b, a]]);
                        Some(g.b.select(condition, a, b))
                    }),
                    (3, Self::division),
                    (2, |g, ty| {
                        let operands = ty.is_float().then(|| [(); 3].map(|()| g.operand(ty)))?;
                        Some(g.b.op(Op::Fma, &operands))
                    }),
                    (2, Self::bitcast),
                    (4, Self::math),
                    (3, Self::chain),
                    (2, |g, ty| {
                        let condition = g.may_nest().then(|| g.condition())?;
                        let arms = [(); 2].map(|()| g.region(&[], |g, _| vec![g.operand(ty)]));
                        Some(g.b.push(Op::If, &[condition], &arms)[0])
                    }),
                ],
            )
        };
        self.scope.height += 1;
        self.scope.values.push(value);
        value
    }

    /// An expression that is often lower, and rarely a constant.
    pub(super) fn operand(&mut self, ty: Scalar) -> Value {
        if self.dice.percent(35) { self.leaf(ty) } else { self.value(ty) }
    }

    pub(super) fn second_operand(&mut self, ty: Scalar) -> Value {
        if self.dice.percent(40) { self.uniform(ty) } else { self.operand(ty) }
    }

    fn leaf(&mut self, ty: Scalar) -> Value {
        if let Some(unused) = self.scope.unused.pop() {
            return self.convert(ty, unused);
        }
        let old = match self.dice.below(10) {
            0 => self.any_axis().map(|axis| axis.index),
            1 => self.dice.any(&self.scope.variables).map(|&(variable, _)| self.b.get(variable)),
            2 => self.dice.any(self.scope.values.iter().copied()),
            3..=5 => self.recent(ty),
            _ if self.b.inst_count() > self.max_insts + 20 => self.recent(ty),
            _ => None,
        };
        if let Some(old) = old {
            return self.convert(ty, old);
        }
        // The index of a load may hold loads itself, which must come to an end.
        let is_uniform = self.dice.percent(if self.scope.axes.is_empty() { 50 } else { 8 });
        if is_uniform || self.b.inst_count() > self.max_insts + 50 {
            return self.uniform(ty);
        }
        let height = std::mem::take(&mut self.scope.height);
        let loaded = self.load(ty);
        self.scope.height = height;
        self.scope.values.push(loaded);
        loaded
    }

    fn recent(&mut self, ty: Scalar) -> Option<Value> {
        self.dice
            .any(self.scope.values.iter().rev().copied().filter(|&value| self.b.scalar(value) == ty).take(5))
    }

    pub(super) fn literal(&mut self, ty: Scalar) -> Value {
        let flavour = self.dice.flavour();
        self.b.literal(self.dice.constant(ty, flavour))
    }

    /// A constant or a parameter.
    pub(super) fn uniform(&mut self, ty: Scalar) -> Value {
        if self.dice.percent(60) {
            return self.literal(ty);
        }
        let old = self.dice.any(self.uniforms.iter().copied().filter(|&value| self.b.scalar(value) == ty));
        old.filter(|_| self.dice.percent(50)).unwrap_or_else(|| {
            let flavour = self.dice.flavour();
            let constant = self.dice.constant(ty, flavour);
            let value = self.scalar_parameter("k", constant);
            self.uniforms.push(value);
            value
        })
    }

    /// A few values for later statements to use.
    pub(super) fn computation(&mut self) -> Option<()> {
        let values: Vec<Value> = self.any_types(1, 2).into_iter().map(|ty| self.value(ty)).collect();
        self.offer(&values);
        Some(())
    }

    pub(super) fn binary_op(&mut self, ty: Scalar) -> Binary {
        let ops = Binary::ALL.iter().copied().chain([Binary::Add, Binary::Add, Binary::Sub, Binary::Mul]);
        self.dice.any(ops.filter(|op| op.accepts(ty))).expect("every type has one")
    }

    fn binary(&mut self, ty: Scalar) -> Value {
        let a = self.operand(ty);
        self.combined_with(a)
    }

    /// Any binary operation on `a` and another value, on either side.
    pub(super) fn combined_with(&mut self, a: Value) -> Value {
        let ty = self.b.scalar(a);
        let op = self.binary_op(ty);
        let b = if self.dice.percent(3) { a } else { self.second_operand(ty) };
        let (a, b) = if self.dice.percent(20) { (b, a) } else { (a, b) };
        self.apply(op, a, b)
    }

    pub(super) fn apply(&mut self, op: Binary, a: Value, b: Value) -> Value {
        let b = if op == Binary::CopySign { self.without_nan(b) } else { b };
        self.b.binary(op, a, b)
    }

    /// Two operations with constants in a row, which invite the compiler to merge them.
    fn chain(&mut self, ty: Scalar) -> Option<Value> {
        let (value, first_op, first) = (self.operand(ty), self.binary_op(ty), self.literal(ty));
        let second_op = if self.dice.percent(50) { first_op } else { self.binary_op(ty) };
        let second = if self.dice.percent(30) { first } else { self.literal(ty) };
        let value = self.apply(first_op, value, first);
        Some(self.apply(second_op, value, second))
    }

    fn unary(&mut self, ty: Scalar) -> Option<Value> {
        let op = self.dice.any(Unary::ALL.iter().copied().filter(|op| op.accepts(ty)))?;
        let operand = self.operand(ty);
        Some(self.b.unary(op, operand))
    }

    fn division(&mut self, ty: Scalar) -> Option<Value> {
        let dividend = ty.is_int().then(|| self.operand(ty))?;
        let flavour = self.dice.pick(&[Flavour::Tied, Flavour::Small, Flavour::Edgy, Flavour::Plain]);
        let constant = self.dice.constant(ty, flavour);
        let divisor = match self.dice.below(3) {
            0 => self.b.literal(constant),
            1 => self.scalar_parameter("divisor", constant),
            _ => self.load_fresh(ty, flavour),
        };
        if self.faulty && self.dice.percent(30) {
            let is_safe = self.b.compare_int(Compare::Ne, divisor, 0);
            let template = Template::interleaved(&["", " divided by zero"]);
            self.b.check(FaultKind::Division, is_safe, template, &[dividend]);
        }
        let [quotient, rest] = [Binary::Div, Binary::Rem].map(|op| self.b.binary(op, dividend, divisor));
        if self.dice.percent(80) {
            return Some(self.dice.pick(&[quotient, rest]));
        }
        // This is the dividend again, unless the divisor is zero.
        let whole = self.b.binary(Binary::Mul, quotient, divisor);
        Some(self.b.binary(Binary::Add, whole, rest))
    }

    fn bitcast(&mut self, ty: Scalar) -> Option<Value> {
        let from = self.allowed_type(|other| other.bits() == ty.bits() && other != ty)?;
        let operand = self.operand(from);
        let operand = self.without_nan(operand);
        Some(self.b.op(Op::Bitcast(ty), &[operand]))
    }

    fn math(&mut self, ty: Scalar) -> Option<Value> {
        self.math_calls = self.math_calls.checked_sub(1).filter(|_| ty.is_float())?;
        let function = self.dice.pick(Math::ALL);
        let mut operands = vec![self.operand(ty)];
        if function.arity() == 2 {
            operands.push(self.second_operand(if function == Math::Powi { Scalar::I32 } else { ty }));
        }
        Some(self.b.op(Op::Math(function), &operands))
    }

    /// The value, or 1 for a NaN, whose sign and payload are unspecified.
    pub(super) fn without_nan(&mut self, value: Value) -> Value {
        let ty = self.b.scalar(value);
        if !ty.is_float() {
            return value;
        }
        let (is_number, one) = (self.b.compare(Compare::Eq, value, value), self.b.int(ty, 1));
        self.b.select(is_number, value, one)
    }

    /// A value of the type that depends on `value`.
    pub(super) fn convert(&mut self, ty: Scalar, value: Value) -> Value {
        let from = self.b.scalar(value);
        if ty == Scalar::Bool && from.is_int() {
            let bit = self.b.binary_int(Binary::And, value, 1);
            self.b.compare_int(Compare::Ne, bit, 0)
        } else if ty == Scalar::Bool && from.is_float() {
            self.b.compare_int(Compare::Gt, value, 0)
        } else if ty.is_float() && from == Scalar::Bool {
            let bit = self.b.cast(Scalar::U8, value);
            self.b.cast(ty, bit)
        } else {
            self.b.cast(ty, value)
        }
    }

    /// A value of `a`'s type that changes when either does.
    pub(super) fn mix(&mut self, a: Value, b: Value) -> Value {
        let ty = self.b.scalar(a);
        let b = self.convert(ty, b);
        let ops = [Binary::Add, Binary::Sub, Binary::Xor].into_iter().filter(|op| op.accepts(ty));
        self.b.binary(self.dice.any(ops).expect("every type has one"), a, b)
    }
}
