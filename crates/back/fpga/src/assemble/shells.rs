//! The modules around a function's circuit: the core for the program's own, and an accelerator for that of a task.

use super::{Inputs, Outputs, function};
use crate::{
    accelerator::Design,
    blocks::{
        Ports, Stream,
        bus::axi,
        channel::Port,
        control::{Control, Outcome, Reply},
        interconnect::Bus,
    },
    interface::Argument,
};
use trefoil_ir::End;
use trefoil_netlist::{Builder, Part, Wire};

/// The ports by which an accelerator uses an end of a queue.
pub struct QueueEnd {
    pub key: (u32, End),
    /// The widths of the fields of a request, and of its answer.
    request: Vec<u32>,
    answer: Vec<u32>,
}

/// Makes `m` the core. `identity` tells it from others.
pub fn core<'m>(m: &'m Builder<'m>, design: &Design, identity: u64) {
    let (interface, memory, reset) =
        (&design.scheduler.flow.interface, design.scheduler.memory, m.register("ap_rst", 1));
    m.update(reset, m.truth(true), !m.input("ap_rst_n", 1));
    m.clock("ap_clk", reset);
    let (control, starts) =
        (Control::new(m, interface, !design.children.is_empty()), m.link("call_starts", 1));
    let is_aborted = if design.uses_channels { m.state("is_aborted", 1, 0) } else { m.truth(false) };
    let inputs = Inputs { arguments: control.arguments.clone(), starts, reply: control.reply, is_aborted };
    let Outputs { ends, messages, buses, aborts, ports, .. } = function(m, design, &inputs);
    assert!(ports.is_empty(), "each queue is opened before it is used");
    if design.uses_channels {
        m.update(is_aborted, starts | aborts, aborts);
    }
    let master = |(at, buses)| {
        let name = format!("gmem{at}");
        axi(m.within(&name, || Bus::shared(m, buses, memory.width)), &name, memory)
    };
    let errors: Vec<_> = buses.into_iter().enumerate().map(master).collect();
    let (word, has_bus_error) =
        (messages.fields[0].resize(32), m.flag("bus_failed", m.truth(true), m.any(errors)));
    let outcome = Outcome { ends, messages: messages.with(vec![word]), has_bus_error, is_aborted, identity };
    m.assign(starts, control.finish(interface, outcome));
}

/// Makes `m` an accelerator, which [`team`](super::team) knows the ports of.
pub fn accelerator<'m>(m: &'m Builder<'m>, design: &Design) -> Vec<QueueEnd> {
    let (flow, memory, starts) = (design.scheduler.flow, design.scheduler.memory, m.input("starts", 1));
    let all = flow.interface.arguments.iter().zip(&flow.argument_bits);
    let widths: Vec<_> =
        all.filter(|((_, argument), _)| argument.parameter().is_some()).map(|(_, &bits)| bits).collect();
    let mut parameters = m.input("parameters", widths.iter().sum()).split(widths).into_iter();
    let argument =
        |(name, argument): &(String, Argument)| match argument.parameter().and_then(|_| parameters.next()) {
            Some(bits) => m.hold(&format!("arg_{name}"), starts, bits).resize(argument.bits()),
            None => m.input(&format!("setting_{name}"), argument.bits()),
        };
    let inputs = Inputs {
        arguments: flow.interface.arguments.iter().map(argument).collect(),
        starts,
        reply: Reply {
            arrives: m.input("reply_arrives", 1),
            asker: m.input("reply_asker", Argument::Number.bits()),
            word: m.input("reply_word", 64),
        },
        is_aborted: m.input("is_aborted", 1),
    };
    let Outputs { ends, is_late, messages, buses, aborts, ports } = function(m, design, &inputs);
    let outcome = ends
        .fields
        .split_first()
        .map(|(&has_failed, words)| m.concat([&[has_failed, is_late], words].concat()));
    ends.with(outcome.into_iter().collect()).output("end", &["outcome"]);
    messages.output("message", &["word", "goes_on"]);
    m.output("aborts", m.flag("aborting", m.truth(true), aborts));
    for (at, buses) in buses.into_iter().enumerate().filter(|(_, buses)| !buses.is_empty()) {
        m.within(&format!("gmem{at}"), || Bus::shared(m, buses, memory.width)).output(&format!("bus{at}"));
    }
    ports.into_iter().map(|(key, port)| QueueEnd::output(key, port)).collect()
}

impl QueueEnd {
    fn name(&self) -> String {
        format!("queue{}_{}", self.key.0, self.key.1.name())
    }

    fn output(key: (u32, End), Port { requests, answer, closes }: Port) -> Self {
        let (m, fields) = (requests.m, Vec::from_iter(requests.fields.iter().map(|field| field.trimmed())));
        let widths = |wires: &[Wire]| wires.iter().map(|wire| wire.width()).collect();
        let end = Self { key, request: widths(&fields), answer: widths(&answer) };
        let name = end.name();
        requests.with(vec![m.concat(fields)]).output(&name, &["request"]);
        m.output(&format!("{name}_closes"), closes);
        let words =
            m.input(&format!("{name}_answer"), end.answer.iter().sum()).split(end.answer.iter().copied());
        answer.into_iter().zip(words).for_each(|(link, word)| m.assign(link, word));
        end
    }

    /// The same port, in the module around the accelerator.
    pub(super) fn of<'m>(&self, part: &Part<'m>) -> Port<'m> {
        let (m, name) = (part.builder, self.name());
        let (requests, answer) = (
            part.drain(&name, &["request"]),
            Vec::from_iter(self.answer.iter().map(|&width| m.link("answer", width))),
        );
        part.set(&format!("{name}_answer"), m.concat(answer.iter().copied()));
        let (fields, closes) =
            (requests.fields[0].split(self.request.iter().copied()), part.get(&format!("{name}_closes")));
        if answer.is_empty() {
            requests.accept(m.truth(false));
            return Port::closing(m, closes);
        }
        Port { requests: Stream { fields, ..requests }, answer, closes }
    }
}
