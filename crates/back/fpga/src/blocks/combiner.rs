//! A table on the chip in which the updates of a histogram meet. What it has no room for goes on to memory.
//!
//! An integer update sees the ones just before it by forwarding. A slower one waits until they have left its place.

use super::{
    Ports, Stream,
    cache::place,
    walk::{Walk, walk},
};
use crate::logic::{Calculator, Number, Operators, delayed, delayed_flags};
use trefoil_ir::{Binary, Op, Scalar};
use trefoil_netlist::{Builder, Wire, bits_for};

const EVICTIONS: u32 = 16;

/// Takes `(enable, element's number, datum)`, and gives fewer `(element's number, datum)` with the same effect.
/// While `flushes` holds it keeps nothing back. It also gives whether it is empty.
pub fn combiner<'m>(
    name: &str,
    operators: &Operators,
    (op, ty, entries): (Binary, Scalar, u32),
    updates: Stream<'m>,
    flushes: Wire<'m>,
) -> (Stream<'m>, Wire<'m>) {
    let (m, address_bits) = (updates.m, updates.fields[1].width());
    let module = m.library.module(&format!("combiner_{ty}_{}_{entries}", op.name()), |m| {
        build(m, operators, (op, ty, entries), address_bits)
    });
    let part = m.instance(name, module);
    part.feed("in", &["enable", "address", "datum"], updates);
    part.set("flush_all", flushes);
    (part.drain("out", &["address", "datum"]), part.get("is_clean"))
}

fn build(m: &Builder, operators: &Operators, (op, ty, entries): (Binary, Scalar, u32), address_bits: u32) {
    m.comment(&format!("Combines updates by `{}` in a table of {entries} elements.", op.name()));
    let (always, place_bits) = (m.truth(true), entries.ilog2());
    let operator = (ty.is_float() || op == Binary::Mul).then(|| operators.combining(op, ty));
    let latency = operator.as_ref().map_or(0, |operator| operator.latency);
    let updates = Stream::input(m, "in", &[("enable", 1), ("address", address_bits), ("datum", ty.bits())]);
    let [enable, address, datum] = updates.parts();
    let updates =
        updates.filter(enable).with(vec![place(address, place_bits), address, datum]).queued("updates", 2);
    let (has_update, [own_place, address, datum]) = (updates.valid, updates.parts());

    // A visit is an empty update.
    let [fills, filled, starts] = [("fills_place", 1), ("filled_place", place_bits), ("is_started", 1)]
        .map(|(name, width)| m.link(name, width));
    let Walk { visits, is_over } = walk(m, entries, m.input("flush_all", 1), fills, filled);
    let ([visited, is_known], is_walking) = (visits.parts(), visits.valid);
    let (valid, at) =
        (delayed_flags(m, "stage_valid", starts, 3 + latency), is_walking.select(visited, own_place));
    let places: Vec<_> = std::iter::successors(Some(at), |&earlier| Some(m.delay("stage_place", earlier)))
        .take(3 + latency as usize)
        .collect();
    let meets = |stage: u32| valid.bit(stage) & places[stage as usize].eq(at);
    let evictions_waiting = m.state("evictions_waiting", bits_for(EVICTIONS), 0);
    let must_wait = if operator.is_some() { m.any((1..3 + latency).map(meets)) } else { m.truth(false) };
    let is_open = m.flag("is_open", always, evictions_waiting.lt(u128::from(EVICTIONS / 2))) & !must_wait;
    m.assign(starts, is_open & (is_walking | has_update));
    updates.accept(is_open & !is_walking);
    visits.accept(is_open);

    let twice = |name, wire| m.delay_by(name, wire, 2);
    let (is_real, counts) = (twice("is_real", !is_walking), twice("is_counted", is_known | !is_walking));
    let (address, datum) = (twice("stage_address", address), twice("stage_datum", datum));
    let (table, new) = (
        m.memory("table_entries", 1 + address_bits + ty.bits(), entries.into()),
        m.link("new_entry", 1 + address_bits + ty.bits()),
    );
    let mut found = table.read("early_entry", always, at);
    if operator.is_none() {
        found = m.delay("meets_second", meets(2)).select(m.delay("last_entry", new), found);
        found = m.delay("meets_first", meets(1)).select(new, found);
    }
    let [is_filled, old_address, old] = m.delay("old_entry", found).split([1, address_bits, ty.bits()])[..]
    else {
        unreachable!("there are three")
    };
    let is_hit = is_filled & is_real & old_address.eq(address);
    let value = match operator {
        Some(operator) => operator
            .place(m, &[is_hit.select(old, u128::from(op.identity(ty).expect("it reduces").bits())), datum]),
        None => {
            let calculator = Calculator { operators, specialises: false };
            is_hit.select(
                calculator.gates(&Op::Binary(op), &[old, datum].map(|wire| Number::new(ty, wire))).wire,
                datum,
            )
        }
    };
    let now = m.counter("cycle_count", bits_for(latency), always);
    m.assign(new, delayed(m, "new_address", is_real.then(address), latency, now).then(value));
    table.write(valid.bit(2 + latency), places[2 + latency as usize], new);

    m.assign(fills, valid.bit(2) & is_real & !is_filled);
    m.assign(filled, places[2]);
    let evicts = valid.bit(2) & is_filled & counts & !is_hit;
    let evictions = Stream::pushed(m, "evictions", EVICTIONS, evicts, vec![old_address, old]);
    m.update(
        evictions_waiting,
        evicts ^ evictions.moves(),
        evicts.select(evictions_waiting + 1, evictions_waiting - 1),
    );
    m.output("is_clean", is_over & !(has_update | evictions.valid | valid.above(1).ne(0)));
    evictions.output("out", &["address", "datum"]);
}
