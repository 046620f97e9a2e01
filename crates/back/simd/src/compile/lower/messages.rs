//! Checks, prints, and requests to the host.
//!
//! An element that fails a check *records* the message in its private memory, and stops. The others go on, since an earlier
//! one may yet fail. When the gang has finished, the first record is reported.

use super::{Area, Code, Lowering, Number, ONE, ZERO};
use crate::{
    assembly::{Datum, Message, SLOT_BYTES, words},
    compile::step::{Step, Trap},
    isa::{Label, Opcode, Operand},
};
use foldhash::HashMap;
use trefoil_ir::{Error, Function, Inst, InstData, Op, Region, Result};
use trefoil_runtime::{HostCall, Site};

/// The most words in the message of a check in a parallel loop.
const MAX_RECORD_WORDS: usize = 256;

pub struct Messages {
    sites: HashMap<Site, Label>,
    /// The room for a record, whose first word is 0 until there is one.
    pub record_words: u32,
    /// The code that reports one.
    report: Label,
    is_reported: bool,
}

impl Messages {
    pub fn new(f: &Function, code: &mut Code) -> Result<Self> {
        let bodies = f.walk(f.body).filter(|&inst| f[inst].op.is_parallel()).map(|inst| f[inst].regions[0]);
        let checks = bodies
            .flat_map(|body| f.walk(body))
            .map(|inst| &f[inst])
            .filter(|inst| matches!(inst.op, Op::Check(..)));
        let size =
            |check: &InstData| check.operands.iter().map(|&value| words(f.scalar(value))).sum::<usize>();
        let longest = checks.max_by_key(|check| size(check));
        if let Some(check) = longest.filter(|check| size(check) > MAX_RECORD_WORDS) {
            let message = format!(
                "on `simd`, the values of a fault in a parallel loop may take {} bytes",
                4 * (MAX_RECORD_WORDS - 1)
            );
            return Err(Error::unsupported(&check.loc, message, "put fewer into its message"));
        }
        Ok(Self {
            sites: HashMap::default(),
            record_words: longest.map_or(0, size) as u32,
            report: code.label("report"),
            is_reported: false,
        })
    }
}

impl Lowering<'_> {
    fn declare(&mut self, name: &str, message: Message) -> Label {
        let label = self.code.label(name);
        self.code.assembly.messages.push((label, message));
        label
    }

    /// The words of the message of a check or a print.
    fn message_words(&mut self, inst: Inst, values: &[Number]) -> Vec<Operand> {
        let site = Site::of(self.f, inst).expect("it is a check or a print");
        let known = self.messages.sites.get(&site).copied();
        let label = known.unwrap_or_else(|| {
            self.declare(site.kind.map_or("line", |_| "fault"), Message::Site(site.clone()))
        });
        self.messages.sites.insert(site, label);
        [label.into()].into_iter().chain(values.iter().flat_map(|value| value.words())).collect()
    }

    fn send(&mut self, words: impl IntoIterator<Item = Operand>) {
        words.into_iter().for_each(|word| self.code.effect(Opcode::Send, [word, ZERO, ZERO], Area::Nowhere));
    }

    fn trap_unless(&mut self, holds: Operand, words: Vec<Operand>) {
        let (holds, earlier) =
            (self.code.in_register(holds), self.gang.records.then_some(self.messages.report));
        self.code.steps.push(Step::Trap(Trap { holds, words, earlier }));
    }

    /// Whether a check fails in the first element if in any, with values that the sequencer knows.
    fn is_for_sequencer(&self, check: &InstData, has_diverged: bool) -> bool {
        !has_diverged
            && self.gang.shapes.is_uniform(check.operands[0])
            && check.operands.iter().all(|&value| self.shape(value).stride().is_some())
    }

    pub(super) fn check(&mut self, inst: Inst) {
        let (data, holds) = (&self.f[inst], self.all(self.f[inst].operands[0]).low);
        let is_trap = self.is_for_sequencer(data, self.gang.has_diverged);
        if holds == ONE {
            return;
        }
        let values = Vec::from_iter(
            data.operands[1..].iter().map(|&value| if is_trap { self.first(value) } else { self.all(value) }),
        );
        let words = self.message_words(inst, &values);
        if is_trap {
            return self.trap_unless(holds, words);
        }
        let fails = self.code.op(Opcode::AndNot, self.gang.mask, holds);
        words.into_iter().zip(0..).for_each(|(word, at)| {
            self.code.effect(Opcode::PutEach, [word, Operand::Number(at), fails], Area::FaultRecord)
        });
        (self.gang.mask, self.gang.may_be_empty) = (self.code.both(self.gang.mask, holds), true);
    }

    /// Whether elements may record faults in an instruction.
    pub(super) fn may_record(&self, inst: Inst, has_diverged: bool) -> bool {
        let (f, data) = (self.f, &self.f[inst]);
        let mut inner = data.regions.iter().flat_map(|&region| &f[region].insts);
        match data.op {
            _ if !self.gang.is_parallel => false,
            Op::Check(..) => !self.is_for_sequencer(data, has_diverged),
            _ => {
                inner.any(|&inner| self.may_record(inner, has_diverged || self.gang.shapes.diverges(f, data)))
            }
        }
    }

    /// The vector of whether each element has a record, or else whether it has none.
    fn has_record(&mut self, wanted: bool) -> Operand {
        let number = self.code.fetch(Opcode::Get, true, [ZERO; 3], Area::FaultRecord);
        self.code.op(if wanted { Opcode::Ne } else { Opcode::Eq }, number, ZERO)
    }

    /// Takes the elements that have failed in a branch or a loop out of the mask.
    pub(super) fn drop_faulted_after(&mut self, inst: Inst) {
        if self.may_record(inst, self.gang.has_diverged) {
            let is_sound = self.has_record(false);
            (self.gang.mask, self.gang.may_be_empty) = (self.code.both(self.gang.mask, is_sound), true);
        }
    }

    /// Before a parallel loop with this body.
    pub(super) fn start_records(&mut self, body: Region) {
        self.gang.records = self.f[body].insts.iter().any(|&inst| self.may_record(inst, false));
        if self.gang.records {
            self.code.effect(Opcode::PutEach, [ZERO, ZERO, ONE], Area::FaultRecord);
            self.messages.is_reported = true;
        }
    }

    /// After each gang.
    pub(super) fn report_records(&mut self) {
        if self.gang.records {
            let has_record = self.has_record(true);
            let has_any = self.code.any(has_record);
            self.code.jump_when(has_any, true, self.messages.report);
        }
    }

    /// It sends all the room of a record. The host ignores what follows a fault.
    pub(super) fn write_report(&mut self) {
        if self.messages.is_reported {
            self.code.close_scope(0);
            self.code.place(self.messages.report);
            let has_record = self.has_record(true);
            for at in 0..self.messages.record_words {
                let words = self.code.fetch(Opcode::Get, true, [ZERO, at.into(), ZERO], Area::FaultRecord);
                let word = self.code.fetch(Opcode::First, false, [words, ZERO, has_record], Area::Nowhere);
                self.send([word]);
            }
            self.code.effect(Opcode::Halt, [ZERO; 3], Area::Nowhere);
        }
    }

    pub(super) fn print(&mut self, inst: Inst) {
        let values = Vec::from_iter(self.f[inst].operands.iter().map(|&value| self.all(value)));
        let print = |this: &mut Self, values: &[Number]| {
            let words = this.message_words(inst, values);
            this.send(words);
        };
        if self.gang.is_parallel {
            self.each_element(self.gang.mask, &values, print)
        } else {
            print(self, &values)
        }
    }

    /// Lets the host use the memory, and gives its reply. An odd one ends the call.
    pub(super) fn ask(
        &mut self,
        name: &str,
        request: Message,
        words: impl Iterator<Item = Operand>,
    ) -> Operand {
        let label = self.declare(name, request);
        self.code.effect(Opcode::Sync, [ZERO; 3], Area::Nowhere);
        self.send([label.into()].into_iter().chain(words));
        let reply = self.code.fetch(Opcode::Receive, false, [ZERO; 3], Area::Nowhere);
        let is_even = self.code.op(Opcode::Xor, reply, ONE);
        self.trap_unless(is_even, Vec::new());
        reply
    }

    pub(super) fn call_host(&mut self, inst: &InstData) {
        let (call, results) =
            (HostCall::of(self.f, inst).expect("it calls the host"), self.code.label("returned"));
        self.code.define(results, Datum::Zeros(inst.results.len() as u64 * u64::from(SLOT_BYTES)));
        let words = Vec::from_iter(
            inst.operands.iter().map(|&value| self.first(value)).flat_map(|number| [number.low, number.high]),
        );
        self.ask("host", Message::Host(call), [results.into()].into_iter().chain(words));
        for (&result, nth) in inst.results.iter().zip(0..) {
            let returned =
                self.load_at(self.f.scalar(result), Operand::Symbol(results, nth * SLOT_BYTES), Area::Slots);
            self.bind(result, returned);
        }
    }
}
