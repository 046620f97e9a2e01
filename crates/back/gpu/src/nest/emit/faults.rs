//! What a thread does when a check fails: it notes the fault in variables, leaves what it was
//! running, and reports from one place.

use super::{Arithmetic, Emitter};
use trefoil_ir::{Constant, Inst, Label, Value, Variable};

/// Where a failed check goes.
#[derive(Clone, Copy)]
pub enum Escape {
    Noting(Label),
    /// The iterations will be run again, one by one, and then note it.
    Silently(Label),
}

/// The fault that a thread has not reported yet.
pub struct Fault {
    /// 0 while there is none.
    site: Variable,
    position: Variable,
    words: Vec<Variable>,
}

impl Emitter<'_> {
    pub(super) fn lower_check(&mut self, inst: Inst) {
        let old = self.rewriter.old;
        let operands = self.rewriter.values(&old[inst].operands);
        let fail = |e: &mut Self| {
            match e.escape.expect("a check stands in an attempt") {
                Escape::Silently(label) => e.exit(label),
                Escape::Noting(label) => {
                    let site = e.reports.site(old, inst);
                    e.note(site, &operands[1..]);
                    e.exit(label);
                }
            }
            Vec::new()
        };
        self.choose(operands[0], |_| Vec::new(), fail);
    }

    pub(super) fn lower_print(&mut self, inst: Inst) {
        let old = self.rewriter.old;
        let values = self.rewriter.values(&old[inst].operands);
        let words: Vec<Value> = values.into_iter().map(|value| self.word_of(value)).collect();
        let site = self.reports.site(old, inst);
        self.reports.print(&mut self.rewriter.new, self.position, site, &words);
    }

    fn note(&mut self, site: u32, values: &[Value]) {
        let mut fault = self.fault.take().unwrap_or_else(|| Fault {
            site: self.lasting("site", 0u32),
            position: self.lasting("position", 0u32),
            words: Vec::new(),
        });
        while fault.words.len() < values.len() {
            fault.words.push(self.lasting("word", 0u64));
        }
        let (site, position) = (self.literal(site), self.position);
        self.set_all(&[fault.site, fault.position], &[site, position]);
        let words: Vec<Value> = values.iter().map(|&value| self.word_of(value)).collect();
        self.set_all(&fault.words, &words);
        self.fault = Some(fault);
        self.checks += 1;
    }

    fn lasting(&mut self, name: &str, initial: impl Into<Constant>) -> Variable {
        let initial = self.literal(initial);
        self.at_depth(0, |b| b.declare(name, initial))
    }

    /// Runs `build` with failed checks going to its end.
    pub fn escaping(&mut self, escape: fn(Label) -> Escape, build: impl FnOnce(&mut Self)) {
        self.block(|e, label| {
            let outer = e.escape.replace(escape(label));
            build(e);
            e.escape = outer;
        });
    }

    /// Runs `build` up to the first check that fails. Gives whether one did, if one can.
    pub fn attempt(&mut self, build: impl FnOnce(&mut Self)) -> Option<Value> {
        let checks = self.checks;
        self.escaping(Escape::Noting, build);
        let site = self.fault.as_ref().filter(|_| self.checks > checks)?.site;
        let site = self.get(site);
        Some(self.differs(site, 0))
    }

    /// As [`attempt`](Self::attempt), and reports the fault. The thread then goes on, since the rest
    /// of its work may hold an earlier one.
    pub fn reporting(&mut self, build: impl FnOnce(&mut Self)) {
        let Some(has_failed) = self.attempt(build) else { return };
        self.when(has_failed, |e| {
            let Fault { site, position, words } = e.fault.as_ref().expect("a check was met");
            let variables = [&[*site, *position], &words[..]].concat();
            let values = e.get_all(&variables);
            e.reports.fault(&mut e.rewriter.new, values[1], values[0], &values[2..]);
            e.forget_fault();
        });
    }

    pub fn forget_fault(&mut self) {
        let (site, none) = (self.fault.as_ref().expect("a check was met").site, self.literal(0u32));
        self.set(site, none);
    }

    /// Leaves the enclosing attempt too.
    pub fn give_up(&mut self) {
        let Some(Escape::Noting(label)) = self.escape else { panic!("there is no attempt to give up") };
        self.exit(label);
    }
}
