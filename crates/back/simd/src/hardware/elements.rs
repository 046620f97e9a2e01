//! The elements, and the *chain* through them, which moves one element's address and datum in each cycle.

use super::{
    Design, SKEW, WORD,
    datapath::{self, OPERANDS, operand_bits},
};
use trefoil_netlist::{Builder, Wire, bits_for};

pub const FROM_SEQUENCER: [&str; 6] =
    ["all_orders", "a_scalar", "b_scalar", "c_scalar", "fills_chain", "is_storing"];
pub const FROM_TRANSFERS: [&str; 3] = ["shifts_addresses", "shifts_data", "last_datum"];
pub const TO_TRANSFERS: [&str; 4] = ["is_chain_filled", "first_address", "first_datum", "first_mask"];

/// Its inputs from the sequencer are those of the sequencer's own datapath in the same cycle.
pub fn build<'m>(m: &'m Builder<'m>, design: &Design) {
    let (count, address_bits) = (design.config.elements, design.config.address_bits());
    m.comment(&format!("{count} elements, which follow the sequencer by {SKEW} cycles."));
    let orders = datapath::orders(design);
    let widths = || orders.iter().map(|&(_, width)| width);
    let all = m.input("all_orders", widths().sum()).split(widths());
    let mut shared: Vec<(String, Wire)> = orders
        .iter()
        .zip(all)
        .map(|((name, _), order)| (name.clone(), m.delay_by(name, order, SKEW - 1)))
        .collect();
    for name in OPERANDS {
        // The sequencer has it as it executes, and an element needs it as it reads.
        let scalar = m.input(&format!("{name}_scalar"), operand_bits(design, name));
        shared.push((format!("{name}_given"), m.delay_by(&format!("{name}_broadcast"), scalar, SKEW - 1)));
    }
    let follow = |fills, _| m.flag("is_filling", m.truth(true), fills);
    let fills = (0..SKEW - 1).fold(m.input("fills_chain", 1), follow);
    shared.push(("fills_chain".into(), fills));
    shared.push(("is_storing".into(), m.delay_by("will_store", m.input("is_storing", 1), SKEW - 1)));
    shared.extend(["shifts_addresses", "shifts_data"].map(|name| (name.into(), m.input(name, 1))));
    m.output("is_chain_filled", follow(fills, SKEW));

    let module = m.library.module("element", |m| element(m, design));
    let (mut link, mut votes) =
        ([m.constant(address_bits, 0), m.input("last_datum", WORD), m.truth(false)], Vec::new());
    for lane in (0..count).rev() {
        let part = m.instance(&format!("element_{lane}"), module.clone());
        shared.iter().for_each(|(name, wire)| part.set(name, *wire));
        part.set("lane_number", m.constant(lane_bits(design), lane.into()));
        LINK.iter().zip(link).for_each(|(name, wire)| part.set(&format!("next_{name}"), wire));
        link = LINK.map(|name| part.get(&format!("own_{name}")));
        votes.push(part.get("own_vote"));
    }
    LINK.iter().zip(link).for_each(|(name, wire)| m.output(&format!("first_{name}"), wire));
    m.output("any_holds", m.delay("was_any", m.any(votes)));
}

const LINK: [&str; 3] = ["address", "datum", "mask"];

fn lane_bits(design: &Design) -> u32 {
    bits_for(design.config.elements - 1).max(1)
}

fn element<'m>(m: &'m Builder<'m>, design: &Design) {
    m.comment("A datapath, and its link of the chain. Its mask is the low bit of the operand c.");
    // An order drives up to a hundred cells in each element, so each takes its last step in a register of its own.
    m.stand_apart();
    let order = |name: &str, width| m.delay(&format!("own_{name}"), m.input(name, width));
    let part = m.instance("the_datapath", datapath::module(m, design));
    for (name, width) in datapath::orders(design) {
        part.set(&name, order(&name, width));
    }
    for name in OPERANDS {
        let given = format!("{name}_given");
        part.set(&given, m.input(&given, operand_bits(design, name)));
    }
    part.set("lane_number", m.input("lane_number", lane_bits(design)).resize(WORD));
    let [fills, is_storing] = ["fills_chain", "is_storing"].map(|name| order(name, 1));
    let [shifts_addresses, shifts_data] = ["shifts_addresses", "shifts_data"].map(|name| m.input(name, 1));
    let mask = part.get("c_value").bit(0);
    let address =
        is_storing.select(part.get("b_value"), part.get("sum_value")).resize(design.config.address_bits());
    let owns = [(address, shifts_addresses), (part.get("a_value"), shifts_data), (mask, shifts_addresses)];
    let link = std::array::from_fn::<_, 3, _>(|at| {
        let (name, (own, shifts)) = (LINK[at], owns[at]);
        let held = m.hold(
            &format!("chain_{name}"),
            fills | shifts,
            fills.select(own, m.input(&format!("next_{name}"), own.width())),
        );
        m.output(&format!("own_{name}"), held);
        held
    });
    part.set("outside_word", link[1]);
    m.output("own_vote", mask);
}
