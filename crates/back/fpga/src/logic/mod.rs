//! Arithmetic as gates, and gates as pipelines.

mod integer;
mod number;
mod operators;
mod pipeline;
#[cfg(test)]
mod tests;
mod timetable;
mod timing;

pub use number::Number;
pub use operators::{Calculator, Operator, Operators};
pub use pipeline::{delayed, delayed_flags};
pub use timetable::{Logic, Pace, Timetable};
pub use timing::Timing;

use trefoil_netlist::{Graph, Wire};

/// The gates and sources that a wire names bits of.
pub fn leaves<'g>(wire: Wire<'g>) -> Vec<Wire<'g>> {
    if wire.gate().is_wiring() { wire.args().into_iter().flat_map(leaves).collect() } else { vec![wire] }
}

/// The leaves of several wires, each once and in order.
pub fn all_leaves<'g>(wires: impl IntoIterator<Item = Wire<'g>>) -> Vec<Wire<'g>> {
    let mut all: Vec<_> = wires.into_iter().flat_map(leaves).collect();
    all.sort_by_key(|leaf| leaf.net);
    all.dedup_by_key(|leaf| leaf.net);
    all
}

/// The same wiring in another graph, on what `leaf` makes of each leaf.
pub fn rewire<'g, 'm>(
    wire: Wire<'g>,
    to: &'m Graph,
    leaf: &mut impl FnMut(Wire<'g>) -> Wire<'m>,
) -> Wire<'m> {
    if !wire.gate().is_wiring() {
        return leaf(wire);
    }
    let args: Vec<_> = wire.args().into_iter().map(|arg| rewire(arg, to, leaf)).collect();
    to.gate(wire.gate(), wire.width(), &args)
}
