//! Operations on corresponding elements, and NumPy's rule for which elements correspond.

use super::{check_accepted, check_same_type, checked};
use crate::{
    Function,
    graph::{Expr, Layout, Node, Op, Origin, Shape},
};
use trefoil_ir::{Result, Scalar};

impl Expr {
    /// Applies `function`, after broadcasting the operands to one shape.
    pub fn apply(origin: Origin, function: Function, operands: &[&Self]) -> Result<Self> {
        let (name, arity) = (function.name(), function.arity());
        if operands.len() != arity {
            let plural = if arity == 1 { "" } else { "s" };
            return Err(
                origin.error(format!("`{name}` takes {arity} operand{plural}, not {}", operands.len()))
            );
        }
        let (conditions, values) = operands.split_at(usize::from(function == Function::Select));
        if let Some(condition) = conditions.iter().find(|condition| condition.ty() != Scalar::Bool) {
            return Err(
                origin.error(format!("the condition of `select` must be bool, not {}", condition.ty()))
            );
        }
        let ty = values[0].ty();
        values.iter().try_for_each(|value| check_same_type(origin, name, ty, value.ty()))?;
        check_accepted(origin, name, ty, function.accepts(ty))?;

        let widest = operands.iter().max_by_key(|operand| operand.rank()).expect("there is one");
        if operands.iter().any(|operand| operand.rank() > 0 && operand.shape() != widest.shape()) {
            let shape = common_shape(origin, operands)?;
            let spread = |&operand: &&Self| {
                if operand.rank() == 0 { operand.clone() } else { operand.spread(origin, &shape) }
            };
            let spread: Vec<Self> = operands.iter().map(spread).collect();
            return Self::apply(origin, function, &Vec::from_iter(&spread));
        }
        let arrays = || operands.iter().copied().filter(|input| input.rank() > 0);
        let layout = match arrays().all(|input| input.0.layout == Layout::Flat) {
            true => Layout::Flat,
            false => arrays().find_map(Self::close_axis).map_or(Layout::Pairs, Layout::Along),
        };
        let shape = Shape::from_slice(widest.shape());
        Ok(Node::new(origin, Op::Apply(function), function.result(ty), shape, operands, layout).finish())
    }

    /// Rust's `as`. To `bool`, it tests whether an element differs from zero.
    pub fn cast(&self, origin: Origin, ty: Scalar) -> Result<Self> {
        Ok(if ty == self.ty() { self.clone() } else { self.like(origin, Op::Cast, ty).finish() })
    }

    /// Each element to a whole power: `powi` for floats, and `wrapping_pow` for integers.
    pub fn power(&self, origin: Origin, exponent: i64) -> Result<Self> {
        let ty = self.ty();
        check_accepted(origin, "pow", ty, ty != Scalar::Bool)?;
        let range = if ty.is_float() { Scalar::I32 } else { Scalar::U32 };
        if !(range.min_int()..=range.max_int()).contains(&exponent.into()) {
            return Err(origin.error(format!("the exponent for {ty} must fit {range}, but is {exponent}")));
        }
        Ok(self.like(origin, Op::Power, ty).with([exponent as u64]))
    }

    /// Repeats the array along axes of extent 1, and along new ones in front.
    pub fn broadcast(&self, origin: Origin, shape: &[usize]) -> Result<Self> {
        let mut extents = self.shape().iter().rev().zip(shape.iter().rev());
        if self.rank() > shape.len() || extents.any(|(&from, &to)| from != to && from != 1) {
            return Err(origin.error(format!("the shape {:?} does not broadcast to {shape:?}", self.shape())));
        }
        Ok(self.spread(origin, &checked(origin, shape.into())?))
    }

    fn spread(&self, origin: Origin, shape: &Shape) -> Self {
        if self.0.shape == *shape {
            return self.clone();
        }
        let added = shape.len() - self.rank();
        let axes =
            (added..).zip(self.shape()).map(|(axis, &from)| (from == shape[axis]).then_some(axis as u8));
        let layout = match self.count() == shape.iter().product::<usize>() {
            _ if self.rank() == 0 => Layout::Flat,
            true => self.layout_after(|axis| axis + added),
            false => Layout::Pairs,
        };
        Node::new(origin, Op::Axes(axes.collect()), self.ty(), shape.clone(), &[self], layout).finish()
    }

    fn like(&self, origin: Origin, op: Op, ty: Scalar) -> Node {
        Node::new(origin, op, ty, self.0.shape.clone(), &[self], self.0.layout)
    }
}

fn common_shape(origin: Origin, operands: &[&Expr]) -> Result<Shape> {
    let rank = operands.iter().map(|operand| operand.rank()).max().unwrap_or(0);
    let mut shape = Shape::from_elem(1, rank);
    for (nth, operand) in operands.iter().enumerate() {
        for earlier in &operands[..nth] {
            let (a, b) = (earlier.shape(), operand.shape());
            if a.iter().rev().zip(b.iter().rev()).any(|(&a, &b)| a != b && a != 1 && b != 1) {
                return Err(origin.error(format!("the shapes {a:?} and {b:?} do not broadcast together")));
            }
        }
        for (common, &extent) in shape.iter_mut().rev().zip(operand.shape().iter().rev()) {
            if extent != 1 {
                *common = extent;
            }
        }
    }
    checked(origin, shape)
}
