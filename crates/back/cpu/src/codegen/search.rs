//! A loop that only counts until it finds something, such as a divisor. Lanes try a gang of its trips at a time.

use super::{
    function::Lowering,
    gang::Gang,
    register::{Reg, Ty},
    writer::Variable,
};
use std::{collections::HashSet, rc::Rc};
use trefoil_ir::{Binary, Function, InstData, Op, Value};
use trefoil_passes::analysis::{Lanes, size};

/// A larger body is not worth another copy.
const MAX_SIZE: usize = 64;

const PARTS: u32 = 2;

/// Most searches are short, so this many trips run one by one first.
const PLAIN_TRIPS: u64 = 8;

impl Lowering<'_> {
    /// Before a loop: the count of its trips, if it is a search that a single lane makes.
    pub fn start_search(&mut self, of_loop: &InstData) -> Option<Variable> {
        (self.gang.lanes() == 1 && self.only.is_none() && is_search(self.f, of_loop))
            .then(|| self.out.variable(Reg::word(0)))
    }

    /// Between two trips: once, moves the loop's parameters on to a later trip, before which none stops the loop or faults.
    pub fn skip_fruitless_trips(&mut self, of_loop: &InstData, trips: Variable, state: &[Vec<Variable>]) {
        let (f, body) = (self.f, of_loop.regions[0]);
        let steps = counters(f, of_loop).expect("it is a search");
        let bytes = steps.iter().map(|&(at, _)| f.scalar(f[body].params[at]).bytes()).fold(4, u64::max);
        let width = self.out.isa.vector_bytes() / bytes as u32;
        let lanes = u64::from(width * PARTS);
        let strides: Vec<_> = steps.iter().map(|&(at, step)| (f[body].params[at], step)).collect();

        let made = self.out.get(trips);
        let made = self.out.binary_bits("add", made, 1);
        self.out.set(trips, made);
        let is_long = self.out.compare_bits("eq", made, PLAIN_TRIPS);
        let (found, head) = (self.out.when(is_long), self.out.loop_head());
        let current = self.read(state);
        if of_loop.op == Op::For {
            // The last trip is left to the loop, whose results come from it.
            let (index, end) = (current[0][0], self.scalar(of_loop.operands[1]));
            let left = self.out.binary("sub", end, index);
            let left = self.out.resize(left, Ty::WORD.bits(), false);
            let has_room = self.out.compare_bits("ugt", left, lanes);
            self.out.jump_unless(has_room, found);
        }
        let shapes = Rc::new(Lanes::with_strides(f, &self.ranges, body, &strides));
        let gang = Gang { width, parts: PARTS, shapes, replay: Some(found), ..Gang::single(found) };
        let single = std::mem::replace(&mut self.gang, gang);
        self.values.extend(f[body].params.iter().copied().zip(current.iter().cloned()));
        self.region(body);
        let stops: Vec<Reg> =
            self.vectors(f[body].yields[0]).into_iter().map(|again| self.out.not(again)).collect();
        let stops = self.any(&stops);
        self.gang = single;
        self.out.jump_if(stops, found);
        for (at, step) in steps {
            let next = self.out.binary_bits("add", current[at][0], lanes.wrapping_mul(step as u64));
            self.out.set(state[at][0], next);
        }
        self.out.jump(head);
        self.out.start(found);
    }
}

pub fn is_search(f: &Function, of_loop: &InstData) -> bool {
    counters(f, of_loop).is_some_and(|counters| !counters.is_empty())
}

/// The position and the step of each parameter that a loop uses, if it is a search and they all count.
fn counters(f: &Function, of_loop: &InstData) -> Option<Vec<(usize, i64)>> {
    let (body, is_counted) = (of_loop.regions[0], of_loop.op == Op::For);
    // A load beyond the trip that stops might lie outside its array.
    let has_effect = |op: &Op| !op.is_pure() && !matches!(op, Op::If | Op::Check(..));
    if f.constant(f[body].yields[0]).is_some() || f.contains(body, has_effect) || size(f, body) > MAX_SIZE {
        return None;
    }
    let used: HashSet<Value> = f.uses(body).collect();
    let carried = f[body].params.iter().enumerate().skip(is_counted.into()).zip(&f[body].yields[1..]);
    let step = |((at, &param), &next): ((usize, &Value), &Value)| match f.expression(next)? {
        (Op::Binary(Binary::Add), &[own, step]) if own == param && f.scalar(own).is_int() => {
            Some((at, f.constant(step)?.bits() as i64))
        }
        _ => None,
    };
    let index = is_counted.then_some(Some((0, 1)));
    index.into_iter().chain(carried.filter(|((_, param), _)| used.contains(param)).map(step)).collect()
}
