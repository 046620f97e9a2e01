//! Parallel loops, and their reductions.

use super::{Area, Code, Forms, LANE, Lowering, Number, ONE, ZERO};
use crate::{
    assembly::Datum,
    isa::{Label, Opcode, Operand},
};
use std::rc::Rc;
use trefoil_ir::{Binary, Compare, InstData, Op, Reducer, Scalar};
use trefoil_passes::analysis::Lanes;

/// Who runs the code that is being lowered.
#[derive(Clone)]
pub struct Gang {
    pub shapes: Rc<Lanes>,
    /// Whether the elements do, and not the sequencer alone.
    pub is_parallel: bool,
    pub mask: Operand,
    /// Whether a branch or a loop may have switched elements off.
    pub has_diverged: bool,
    pub may_be_empty: bool,
    /// Whether its elements may record faults.
    pub records: bool,
}

impl Gang {
    pub fn sequencer() -> Self {
        Self {
            shapes: Rc::default(),
            is_parallel: false,
            mask: ONE,
            has_diverged: false,
            may_be_empty: false,
            records: false,
        }
    }
}

/// The memory through which the sequencer reads vectors.
pub struct Rows {
    label: Label,
    bytes: u32,
}

impl Rows {
    pub fn new(code: &mut Code) -> Self {
        Self { label: code.label("rows"), bytes: 0 }
    }

    pub fn define(&self, code: &mut Code) {
        code.define(self.label, Datum::Zeros(self.bytes.into()));
    }
}

impl Lowering<'_> {
    pub(super) fn parallel_loop(&mut self, inst: &InstData, reducers: &[Reducer]) {
        let (f, body, elements) = (self.f, inst.regions[0], self.target.config.elements);
        self.hoist_invariants(body);
        let operands = Vec::from_iter(inst.operands.iter().map(|&operand| self.first(operand)));
        let (&[start, end], initial) = operands.split_first_chunk().expect("it has bounds");
        // Each element folds its own terms. The best so far is the sequencer's.
        let mut running = Vec::new();
        for (reducer, at) in Reducer::positions(reducers) {
            running.extend(initial[at].iter().map(|&initial| match reducer {
                Reducer::Fold(op) => {
                    self.code.variable_from(op.identity(initial.ty).expect("it can reduce").into(), true)
                }
                Reducer::Best { .. } => self.code.variable_from(initial, false),
            }));
        }
        let first = self.code.variable(start.ty, false, [start.high, end.high] != [ZERO; 2]);
        self.code.assign(first.taking(start));
        let (enters, head) = (self.code.compare(Compare::Lt, start, end), self.code.label("gang"));
        self.when(enters, |this| {
            let shapes = Rc::new(Lanes::along(f, &this.ranges, f[body].params[0]));
            this.gang = Gang { shapes, is_parallel: true, ..Gang::sequencer() };
            this.start_records(body);
            this.code.place(head);
            let (left, lane) = (this.distance(first, end), Number::word(Scalar::U32, LANE));
            this.gang.mask = this.code.compare(Compare::Lt, lane.typed(left.ty), left);
            let all = this.advanced(first, lane);
            this.bind(f[body].params[0], Forms { all, first });
            this.region(body);
            this.report_records();
            let (terms, mut pairs) =
                (Vec::from_iter(f[body].yields.iter().map(|&term| this.all(term))), Vec::new());
            for (reducer, at) in Reducer::positions(reducers) {
                match (reducer, running[at.start]) {
                    (Reducer::Fold(op), own) => {
                        let folded = this.code.compute(&Op::Binary(op), &[own, terms[at.start]]);
                        pairs.extend(own.taking(this.code.choose(this.gang.mask, folded, own)));
                    }
                    (Reducer::Best { beats, .. }, _) => this.offer(beats, &terms[at.clone()], &running[at]),
                }
            }
            let step = Number::int(left.ty, elements.into());
            let again = this.code.compare(Compare::Gt, left, step);
            pairs.extend(first.taking(this.advanced(first, step)));
            this.code.assign_and_repeat(pairs, again, head);
        });
        for (reducer, at) in Reducer::positions(reducers) {
            if let Reducer::Fold(op) = reducer {
                running[at.start] = self.fold_elements(op, initial[at.start], running[at.start]);
            }
        }
        inst.results.iter().zip(running).for_each(|(&result, total)| self.bind(result, total));
    }

    /// A new best is rare, so the elements that beat the old one go one by one.
    fn offer(&mut self, beats: Compare, term: &[Number], best: &[Number]) {
        let old_key = self.code.variable_from(best[1], false);
        let is_better = self.code.compute(&Op::Compare(beats), &[term[1], old_key]).low;
        let candidates = [term[0].low, is_better]
            .into_iter()
            .fold(self.gang.mask, |mask, holds| self.code.both(mask, holds));
        let has_candidate = self.code.any(candidates);
        self.when(has_candidate, |this| {
            this.each_element(candidates, term, |this, term| {
                let is_better = this.code.compute(&Op::Compare(beats), &[term[1], best[1]]).low;
                this.when(is_better, |this| {
                    this.code.assign(best.iter().zip(term).flat_map(|(best, &own)| best.taking(own)))
                });
            });
        });
    }

    fn fold_elements(&mut self, op: Binary, initial: Number, own: Number) -> Number {
        // Flipping bits turns each of these into one that the hardware has.
        let sign = if own.ty.is_signed() { 1 << 31 } else { 0 };
        let built_in = match op {
            _ if own.is_long() || own.ty.is_float() => None,
            Binary::Add => Some((Opcode::Sum, 0)),
            Binary::Or => Some((Opcode::Union, 0)),
            Binary::And => Some((Opcode::Union, u32::MAX)),
            Binary::Xor => Some((Opcode::Parity, 0)),
            Binary::Max => Some((Opcode::Greatest, sign)),
            Binary::Min => Some((Opcode::Greatest, !sign)),
            _ => None,
        };
        let Some((instruction, flips)) = built_in else {
            let total = self.code.variable_from(initial, false);
            self.each_element(ONE, &[own], |this, own| {
                let folded = this.code.compute(&Op::Binary(op), &[total, own[0]]);
                this.code.assign(total.taking(folded));
            });
            return total;
        };
        let flipped = self.code.op(Opcode::Xor, own.low, flips);
        let total = self.code.fetch(instruction, false, [flipped, ZERO, ONE], Area::Nowhere);
        let total = self.code.op(Opcode::Xor, total, flips);
        self.code.binary(op, initial, Number::word(own.ty, total))
    }

    /// Makes the sequencer run what `lower` makes for each element of a mask in turn, with that element's own values.
    pub(super) fn each_element(
        &mut self,
        mask: Operand,
        values: &[Number],
        lower: impl FnOnce(&mut Self, &[Number]),
    ) {
        let (row_bytes, rows) = (4 * self.target.config.elements, self.rows.label);
        let words =
            Vec::from_iter([mask].into_iter().chain(values.iter().flat_map(|value| [value.low, value.high])));
        let vectors = Vec::from_iter(words.iter().copied().filter(|word| word.is_vector()));
        let row = |nth: usize| Operand::Symbol(rows, nth as u32 * row_bytes);
        for (nth, &vector) in vectors.iter().enumerate() {
            self.code.effect(Opcode::StoreRow32, [vector, row(nth), ONE], Area::Rows);
        }
        self.rows.bytes = self.rows.bytes.max(vectors.len() as u32 * row_bytes);
        self.count_up(row_bytes, 4, |this, offset| {
            let mut rows = (0..).map(row);
            let mut own = |word: Operand| match word.is_vector().then(|| rows.next()).flatten() {
                Some(row) => this.code.fetch(Opcode::Load32, false, [offset, row, ZERO], Area::Rows),
                None => word,
            };
            let is_active = own(mask);
            let values = Vec::from_iter(values.iter().map(|value| Number {
                ty: value.ty,
                low: own(value.low),
                high: own(value.high),
            }));
            this.gang = Gang::sequencer();
            this.when(is_active, |this| lower(this, &values));
        });
    }
}
