//! Control flow, with the emitter itself handed to the code inside.

use super::{Arithmetic, Emitter};
use trefoil_ir::{Label, Op, Scalar, ThreadOp, Value, Values, Variable};

impl Emitter<'_> {
    pub fn choose(
        &mut self,
        condition: Value,
        then: impl FnOnce(&mut Self) -> Vec<Value>,
        otherwise: impl FnOnce(&mut Self) -> Vec<Value>,
    ) -> Values {
        self.begin(&[]);
        let yields = then(self);
        let then = self.end(&yields);
        self.begin(&[]);
        let yields = otherwise(self);
        let otherwise = self.end(&yields);
        self.push(Op::If, &[condition], &[then, otherwise])
    }

    pub fn when(&mut self, condition: Value, build: impl FnOnce(&mut Self)) {
        self.begin(&[]);
        build(self);
        let regions = [self.end(&[]), self.region(&[], |_, _| Vec::new())];
        self.push(Op::If, &[condition], &regions);
    }

    /// A loop from 0 to `count`. `body` turns the index and the carried values into the next ones.
    pub fn fold(
        &mut self,
        count: Value,
        initial: &[Value],
        body: impl FnOnce(&mut Self, Value, &[Value]) -> Vec<Value>,
    ) -> Values {
        let (ty, types) = (self.scalar(count), self.types(&[&[count], initial].concat()));
        let (zero, again) = (self.int(ty, 0), self.literal(true));
        let params = self.begin(&types);
        let next = body(self, params[0], &params[1..]);
        let region = self.end(&[vec![again], next].concat());
        self.push(Op::For, &[&[zero, count], initial].concat(), &[region])
    }

    pub fn times(&mut self, count: Value, body: impl FnOnce(&mut Self, Value)) {
        self.fold(count, &[], |e, index, _| {
            body(e, index);
            Vec::new()
        });
    }

    /// A loop over `first`, `first + step` and so on, below `end`. `first` is below `step`.
    pub fn strided(&mut self, [first, end, step]: [Value; 3], body: impl FnOnce(&mut Self, Value)) {
        let rest = self.sub(end, first);
        let trips = self.div_up(rest, step);
        self.times(trips, |e, trip| {
            let index = e.mul_add(trip, step, first);
            body(e, index);
        });
    }

    /// As [`strided`](Self::strided), for a loop that is not worth unrolling.
    pub fn stepping(&mut self, [first, end, step]: [Value; 3], body: impl FnOnce(&mut Self, Value)) {
        let runs = self.is_below(first, end);
        self.when(runs, |e| {
            let index = e.begin(&[Scalar::U32.into()])[0];
            body(e, index);
            let next = e.add(index, step);
            let again = e.is_below(next, end);
            let region = e.end(&[again, next]);
            e.push(Op::Loop, &[first], &[region]);
        });
    }

    /// The group's threads share out the indices below `end`.
    pub fn share_out(&mut self, end: Value, body: impl FnOnce(&mut Self, Value)) {
        let step = self.threads;
        let step = self.literal(step);
        self.stepping([self.thread, end, step], body);
    }

    pub fn block(&mut self, build: impl FnOnce(&mut Self, Label)) {
        let label = self.label();
        self.begin(&[]);
        build(self, label);
        let region = self.end(&[]);
        self.push(Op::Block(label), &[], &[region]);
    }

    pub fn declare_all(&mut self, name: &str, initial: &[Value]) -> Vec<Variable> {
        initial.iter().map(|&value| self.declare(name, value)).collect()
    }

    pub fn get_all(&mut self, variables: &[Variable]) -> Vec<Value> {
        variables.iter().map(|&variable| self.get(variable)).collect()
    }

    pub fn set_all(&mut self, variables: &[Variable], values: &[Value]) {
        variables.iter().zip(values).for_each(|(&variable, &value)| self.set(variable, value));
    }

    /// An array that the group shares. A group of one has no need to.
    pub fn shared(&mut self, element: Scalar, length: u64) -> Value {
        match self.threads {
            1 => self.private(element, length),
            _ => self.array(ThreadOp::Shared(element), length),
        }
    }

    pub fn private(&mut self, element: Scalar, length: u64) -> Value {
        self.array(ThreadOp::Private(element), length)
    }

    fn array(&mut self, op: ThreadOp, length: u64) -> Value {
        let length = self.literal(length.max(1));
        self.at_depth(0, |b| b.op(op.into(), &[length]))
    }

    /// Loads a whole element, at an index of any width.
    pub fn element(&mut self, array: Value, index: Value) -> Value {
        let (ty, index) = (self.scalar(array), self.wide(index));
        self.load(ty, array, index)
    }

    /// Stores at an index of any width.
    pub fn put(&mut self, array: Value, index: Value, value: Value) {
        let index = self.wide(index);
        self.store(array, index, value);
    }

    pub fn barrier(&mut self) {
        if self.threads > 1 {
            self.push(ThreadOp::Barrier.into(), &[], &[]);
        }
    }
}
