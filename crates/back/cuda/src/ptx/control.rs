//! Branches, loops and blocks.
//!
//! A loop keeps its state in the registers of its results, which its body cannot name, and each trip
//! starts with a copy. So carried values may swap places without one overwriting another.

use super::{
    function::Writer,
    text::{Class, Term},
};
use trefoil_ir::{Constant, InstData, Label, Region, Value};

impl Writer<'_> {
    pub fn branch(&mut self, inst: &InstData) -> Vec<Term> {
        let class = |&result: &Value| match self.f.ty(result) {
            ty if ty.is_array() => Class::Wide,
            ty => ty.scalar().into(),
        };
        let results: Vec<Term> =
            inst.results.iter().map(class).map(|class| self.text.register(class)).collect();
        let [otherwise, end] = [self.text.mark(), self.text.mark()];
        self.text.jump_unless(self.term(inst.operands[0]), otherwise);
        let yields = self.region(inst.regions[0]);
        self.assign_all(&results, &yields);
        self.text.jump(end);
        self.text.place(otherwise);
        let yields = self.region(inst.regions[1]);
        self.assign_all(&results, &yields);
        self.text.place(end);
        results
    }

    pub fn repeat(&mut self, inst: &InstData) -> Vec<Term> {
        let state = self.copy_all(&self.terms(&inst.operands));
        let top = self.text.mark();
        self.text.place(top);
        let again = self.trip(inst.regions[0], &state);
        self.text.jump_if(again, top);
        state
    }

    pub fn count(&mut self, inst: &InstData) -> Vec<Term> {
        let (body, ty) = (inst.regions[0], self.f.scalar(inst.operands[0]));
        let (index, end) = (self.text.copy(self.term(inst.operands[0])), self.term(inst.operands[1]));
        let state = self.copy_all(&self.terms(&inst.operands[2..]));
        let [top, done] = [self.text.mark(), self.text.mark()];
        let is_empty = self.text.test("ge", ty, index, end);
        self.text.jump_if(is_empty, done);

        self.text.place(top);
        self.define(&self.f[body].params[..1], &[index]);
        let again = self.trip(body, &state);
        // The index is below the end, so this cannot overflow.
        let next = self.text.arithmetic("add", ty, &[index, Constant::int(ty, 1).into()]);
        self.text.assign(index, next);
        let mut goes_on = self.text.test("lt", ty, index, end);
        if !self.f.runs_every_trip(inst) {
            goes_on = self.text.bitwise("and", &[goes_on, again]);
        }
        self.text.jump_if(goes_on, top);
        self.text.place(done);
        state
    }

    pub fn block(&mut self, label: Label, inst: &InstData) {
        let end = self.text.mark();
        self.block_ends.insert(label, end);
        self.region(inst.regions[0]);
        self.text.place(end);
    }

    /// Writes a loop's body, and returns whether it asks to run again.
    fn trip(&mut self, body: Region, state: &[Term]) -> Term {
        let (params, carried) = (&self.f[body].params, self.copy_all(state));
        self.define(&params[params.len() - state.len()..], &carried);
        let yields = self.region(body);
        self.assign_all(state, &yields[1..]);
        yields[0]
    }

    fn copy_all(&mut self, terms: &[Term]) -> Vec<Term> {
        terms.iter().map(|&term| self.text.copy(term)).collect()
    }

    fn assign_all(&mut self, to: &[Term], from: &[Term]) {
        to.iter().zip(from).for_each(|(&to, &from)| self.text.assign(to, from));
    }
}
