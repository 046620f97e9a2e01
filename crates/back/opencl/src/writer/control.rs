//! Branches, loops and blocks.

use super::function::Writer;
use trefoil_ir::{Inst, Op, Region, Value};

impl Writer<'_> {
    /// Writes a region, but for its parameters and yields.
    pub fn instructions(&mut self, region: Region) {
        let f = self.f;
        for &id in &f[region].insts {
            match f[id].op {
                Op::If => self.branch(id),
                Op::Loop => self.repeat(id),
                Op::For => self.count(id),
                Op::Block(label) => {
                    self.indented(|w| w.instructions(f[id].regions[0]));
                    self.line(format_args!("{label}:;"));
                }
                _ => self.statement(id),
            }
        }
    }

    fn branch(&mut self, id: Inst) {
        let (f, inst) = (self.f, &self.f[id]);
        let arm = |w: &mut Self, region: Region| {
            w.instructions(region);
            w.assign(&inst.results, &f[region].yields);
        };
        inst.results.iter().for_each(|&result| self.declare(result));
        let condition = self.operand(inst.operands[0]);
        let has_else = !inst.results.is_empty() || !f[inst.regions[1]].insts.is_empty();
        self.line(format_args!("if (!{condition}) goto {id}_{};", if has_else { "else" } else { "end" }));
        self.indented(|w| arm(w, inst.regions[0]));
        if has_else {
            self.indented(|w| w.line(format_args!("goto {id}_end;")));
            self.line(format_args!("{id}_else:;"));
            self.indented(|w| arm(w, inst.regions[1]));
        }
        self.line(format_args!("{id}_end:;"));
    }

    fn repeat(&mut self, id: Inst) {
        let inst = &self.f[id];
        self.define_all(&inst.results, &inst.operands);
        let again = self.trip(id);
        self.line(format_args!("if ({again}) goto {id}_again;"));
    }

    fn count(&mut self, id: Inst) {
        let inst = &self.f[id];
        let (index, end) = (self.f[inst.regions[0]].params[0], self.operand(inst.operands[1]));
        self.define_all(&inst.results, &inst.operands[2..]);
        self.define(index, self.operand(inst.operands[0]));
        self.line(format_args!("if ({index} >= {end}) goto {id}_end;"));
        let again = self.trip(id);
        // The index is below the end, so this cannot overflow.
        self.line(format_args!("if ((++{index} < {end}) & {again}) goto {id}_again;"));
        self.line(format_args!("{id}_end:;"));
    }

    /// Writes a loop's body, and returns the condition for another trip. The results' variables carry
    /// values from one trip to the next. The body cannot name them, so no assignment spoils another.
    fn trip(&mut self, id: Inst) -> String {
        let inst = &self.f[id];
        let body = &self.f[inst.regions[0]];
        self.line(format_args!("{id}_again:;"));
        self.indented(|w| {
            w.define_all(&body.params[body.params.len() - inst.results.len()..], &inst.results);
            w.instructions(inst.regions[0]);
            w.assign(&inst.results, &body.yields[1..]);
        });
        self.operand(body.yields[0])
    }

    fn define_all(&mut self, values: &[Value], sources: &[Value]) {
        values.iter().zip(sources).for_each(|(&value, &source)| self.define(value, self.operand(source)));
    }

    fn assign(&mut self, values: &[Value], sources: &[Value]) {
        for (value, source) in values.iter().zip(self.operands(sources)) {
            self.line(format_args!("{value} = {source};"));
        }
    }
}
