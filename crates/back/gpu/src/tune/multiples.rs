//! Proves that an integer is a multiple of a power of two, if need be by demanding that of parameters.

use super::Demand;
use crate::report::Reports;
use std::collections::HashMap;
use trefoil_ir::{Binary, Definition, Function, Op, ThreadOp, Unary, Value};

/// How many operations deep a proof goes.
const MAX_DEPTH: u32 = 64;

/// What the parameters must be for a claim to hold.
pub type Proof = Vec<Demand>;

pub struct Multiples<'a> {
    f: &'a Function,
    may_demand: bool,
    known: HashMap<(Value, u32), Option<Proof>>,
}

impl<'a> Multiples<'a> {
    pub fn new(f: &'a Function, may_demand: bool) -> Self {
        Self { f, may_demand, known: HashMap::new() }
    }

    /// That the lowest `bits` of an integer, or of an array's address, are zero. At most 4.
    pub fn prove(&mut self, value: Value, bits: u32) -> Option<Proof> {
        self.within(value, bits, MAX_DEPTH)
    }

    fn within(&mut self, value: Value, bits: u32, depth: u32) -> Option<Proof> {
        if bits == 0 {
            return Some(Proof::new());
        }
        if let Some(proof) = self.known.get(&(value, bits)) {
            return proof.clone();
        }
        let mut proof = self.derive(value, bits, depth.checked_sub(1)?);
        proof.iter_mut().for_each(tidy);
        self.known.insert((value, bits), proof.clone());
        proof
    }

    fn derive(&mut self, value: Value, bits: u32, depth: u32) -> Option<Proof> {
        let f = self.f;
        let inst = match f[value].definition {
            Definition::Constant(constant) => {
                return (constant.bits().trailing_zeros() >= bits).then(Proof::new);
            }
            Definition::Param(region, param) => {
                // The hidden arrays meet any demand, but the hidden scalars none.
                let is_argument =
                    region == f.body && (param >= Reports::PARAMETERS || f.ty(value).is_array());
                return (is_argument && self.may_demand).then(|| vec![Demand { param, multiple: 1 << bits }]);
            }
            Definition::Result(inst, _) => &f[inst],
        };
        let x = &inst.operands;
        let count = || f.int_constant(x[1]).map(|count| count as u32 % f.scalar(value).bits());
        match inst.op {
            Op::Thread(ThreadOp::Shared(_) | ThreadOp::Private(_)) => Some(Proof::new()),
            Op::Cast(_) if f.scalar(x[0]).is_int() => self.within(x[0], bits, depth),
            Op::Unary(Unary::Neg) => self.within(x[0], bits, depth),
            Op::Select => self.both([(x[1], bits), (x[2], bits)], depth),
            Op::Binary(Binary::Add | Binary::Sub | Binary::Or | Binary::Xor | Binary::Min | Binary::Max) => {
                self.both([(x[0], bits), (x[1], bits)], depth)
            }
            Op::Binary(Binary::Shl) => self.within(x[0], bits.saturating_sub(count().unwrap_or(0)), depth),
            Op::Binary(Binary::Mul) => {
                // Of equal demands the first counts, and the length of a row is likelier to meet one than its number.

                let [length, number] = if is_parameter(f, x[1]) { [x[1], x[0]] } else { [x[0], x[1]] };
                let shares = (0..=bits).map(|share| [(length, bits - share), (number, share)]);
                shares.filter_map(|claims| self.both(claims, depth)).min_by_key(strictness)
            }
            Op::Binary(Binary::And) => {
                x.iter().filter_map(|&x| self.within(x, bits, depth)).min_by_key(strictness)
            }
            _ => None,
        }
    }

    fn both(&mut self, [a, b]: [(Value, u32); 2], depth: u32) -> Option<Proof> {
        Some([self.within(a.0, a.1, depth)?, self.within(b.0, b.1, depth)?].concat())
    }
}

fn is_parameter(f: &Function, value: Value) -> bool {
    match f.expression(value) {
        Some((Op::Cast(_), &[source])) => is_parameter(f, source),
        _ => f.params().contains(&value),
    }
}

fn strictness(proof: &Proof) -> (u32, usize) {
    (proof.iter().map(|demand| demand.multiple.ilog2()).sum(), proof.len())
}

/// Leaves the strictest demand on each parameter.
pub fn tidy(demands: &mut Proof) {
    demands.sort_by_key(|demand| (demand.param, std::cmp::Reverse(demand.multiple)));
    demands.dedup_by_key(|demand| demand.param);
}
