//! Cuts each gate down to the low bits that something reads, also round loops. So an index that only feeds an address
//! is as wide as that.

use super::{Action, Body, Flow};
use crate::logic::leaves;
use foldhash::HashMap;
use trefoil_netlist::{Gate, Graph, Net, Wire};

#[derive(Default)]
struct Demands<'g> {
    widths: HashMap<Net, u32>,
    /// The sources that only pass another wire on.
    links: HashMap<Net, Wire<'g>>,
    pending: Vec<(Wire<'g>, u32)>,
}

pub fn narrow(mut flow: Flow) -> Flow {
    let mut demands = Demands::default();
    demands.pending.extend(flow.body.results.iter().map(|&result| (result, result.width())));
    demands.survey(&flow.body);
    demands.spread();
    flow.argument_bits =
        flow.arguments.iter().map(|source| demands.widths.get(&source.net).copied().unwrap_or(0)).collect();
    let narrowed = demands.rebuild(flow.sources.graph);
    let new = |wire: Wire<'_>| {
        narrowed.get(&wire.net).copied().unwrap_or_else(|| flow.sources.graph.constant(wire.width(), 0))
    };
    replace(&mut flow.body, &new, &|source| {
        if demands.links.contains_key(&source.net) { new(source).trimmed() } else { source }
    });
    let mut names: Vec<_> = flow.names.drain().collect();
    names.sort();
    for (net, name) in names {
        if let Some(leaf) = narrowed.get(&net).and_then(|&wire| leaves(wire).first().copied()) {
            flow.names.entry(leaf.net).or_insert(name);
        }
    }
    flow
}

impl<'g> Demands<'g> {
    fn survey(&mut self, body: &Body<'g>) {
        self.links.extend(body.carries.iter().map(|carry| (carry.previous.net, carry.next)));
        for step in &body.steps {
            let mut whole = step.inputs.clone();
            if let Action::Loop(nest) = &step.action {
                whole.extend(
                    [nest.again, nest.next_index].into_iter().chain(nest.sums.iter().map(|sum| sum.term)),
                );
            }
            self.pending.extend(whole.into_iter().map(|wire| (wire, wire.width())));
            if let Some(inner) = step.body() {
                self.links
                    .extend(step.outputs.iter().map(|output| output.net).zip(inner.results.iter().copied()));
                self.survey(inner);
            }
        }
    }

    fn spread(&mut self) {
        while let Some((wire, width)) = self.pending.pop() {
            let width = width.min(wire.width());
            if width <= self.widths.get(&wire.net).copied().unwrap_or(0) {
                continue;
            }
            self.widths.insert(wire.net, width);
            let mut below = 0;
            for (at, arg) in wire.args().into_iter().enumerate() {
                let needed = match (wire.gate(), at) {
                    (Gate::Slice(low), _) => low + width,
                    (Gate::Concat, _) => width.saturating_sub(below),
                    (Gate::Call(_) | Gate::Shr | Gate::Equal | Gate::Less, _) | (Gate::Shl, 1) => arg.width(),
                    _ => width,
                };
                below += arg.width();
                self.pending.push((arg, needed));
            }
            self.pending.extend(self.links.get(&wire.net).map(|&link| (link, width)));
        }
    }

    /// Each wire that is read, with zeros for the bits that are not.
    fn rebuild(&self, graph: &'g Graph) -> HashMap<Net, Wire<'g>> {
        let (mut order, mut narrowed) = (Vec::from_iter(&self.widths), HashMap::<Net, Wire>::default());
        order.sort();
        for (&net, &width) in order {
            let wire = graph.wire(net);
            let arg = |arg: Wire<'g>| {
                narrowed.get(&arg.net).copied().unwrap_or_else(|| graph.constant(arg.width(), 0))
            };
            let args: Vec<_> = wire.args().into_iter().map(arg).collect();
            let new = match wire.gate() {
                Gate::Source(number) if self.links.contains_key(&net) => graph.source(number, width),
                Gate::Source(_) => wire,
                Gate::Call(number) => graph.call(number, wire.width(), &args),
                gate => graph.gate(gate, width, &args),
            };
            narrowed.insert(net, new.resize(wire.width()));
        }
        narrowed
    }
}

fn replace<'g>(
    body: &mut Body<'g>,
    new: &impl Fn(Wire<'g>) -> Wire<'g>,
    new_source: &impl Fn(Wire<'g>) -> Wire<'g>,
) {
    for carry in &mut body.carries {
        carry.previous = new_source(carry.previous);
        carry.next = new(carry.next).resize(carry.previous.width());
    }
    body.carries.retain(|carry| carry.previous.width() > 0);
    body.results.iter_mut().for_each(|result| *result = new(*result));
    for step in &mut body.steps {
        step.inputs.iter_mut().for_each(|input| *input = new(*input));
        step.outputs.iter_mut().for_each(|output| *output = new_source(*output));
        let inner = match &mut step.action {
            Action::Loop(nest) => {
                let terms = nest.sums.iter_mut().map(|sum| &mut sum.term);
                [&mut nest.again, &mut nest.next_index]
                    .into_iter()
                    .chain(terms)
                    .for_each(|wire| *wire = new(*wire));
                &mut nest.body
            }
            Action::Lanes { body, .. } => body,
            _ => continue,
        };
        replace(inner, new, new_source);
        inner
            .results
            .iter_mut()
            .zip(&step.outputs)
            .for_each(|(result, output)| *result = result.resize(output.width()));
    }
}
