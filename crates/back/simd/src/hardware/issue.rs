//! The sequencer: decodes an instruction, waits until it may go, and tells the datapaths what to do.

use super::{
    Design, WORD,
    datapath::{self, HIGH_WORD, OPERANDS, OUTSIDE},
    is,
};
use crate::isa::{Action, Opcode, Unit, field};
use trefoil_fpga::kit::Stream;
use trefoil_netlist::{Builder, Wire};

/// The instruction that is next to issue, and so reads its operands.
struct Current<'m> {
    opcode: Wire<'m>,
    d: Wire<'m>,
    /// `a`, `b` and `c`. An immediate's is `s0`.
    sources: [Wire<'m>; 3],
    immediate: Wire<'m>,
    is_immediate: Wire<'m>,
    /// Whether it has no mask where it could.
    is_unmasked: Wire<'m>,
    is_quick: Wire<'m>,
    is_transfer: Wire<'m>,
    uses_chain: Wire<'m>,
    /// For each of [`Unit::LATE`].
    units: Wire<'m>,
    /// A bit for each register that it uses, and one for that which it writes late.
    needs: Wire<'m>,
    claims: Wire<'m>,
}

/// A result that goes to the late file in this cycle.
struct Arrival<'m> {
    writes: Wire<'m>,
    number: Wire<'m>,
    unit: Wire<'m>,
}

fn one_hot<'m>(number: Wire<'m>) -> Wire<'m> {
    number.graph.concat((0..1 << number.width()).map(|own| number.eq(own)))
}

fn decode<'m>(m: &'m Builder<'m>, design: &Design, word: Wire<'m>, advances: Wire<'m>) -> Current<'m> {
    let get = |(low, width): (u32, u32)| word.slice(low, width);
    let (opcode, is_immediate, bits) =
        (get(field::OPCODE), get(field::IS_IMMEDIATE), design.number_bits() + 1);
    let [d, a, c] = [field::D, field::A, field::C].map(|place| get(place).resize(bits));
    let b = is_immediate.select(0, get(field::B).resize(bits));
    let [is_quick, is_transfer, uses_chain] = [
        is(opcode, |op| op.unit() == Unit::Quick),
        is(opcode, |op| matches!(op.unit(), Unit::Transfer(..))),
        is(opcode, |op| op.unit().uses_chain()),
    ];
    // Nothing waits for `s0` or `v0`.
    let bit_of = |register: Wire<'m>| one_hot(register).above(2).raised(2);
    let hold = |name: &str, wire| m.hold(&format!("now_{name}"), advances, wire);
    Current {
        opcode: hold("opcode", opcode),
        d: hold("d", d),
        sources: [hold("a", a), hold("b", b), hold("c", c)],
        immediate: hold("immediate", get(field::B)),
        is_immediate: hold("is_immediate", is_immediate),
        is_unmasked: hold("is_unmasked", is(opcode, Opcode::takes_mask) & c.eq(0)),
        is_quick: hold("is_quick", is_quick),
        is_transfer: hold("is_transfer", is_transfer),
        uses_chain: hold("uses_chain", uses_chain),
        units: hold(
            "units",
            m.concat(Unit::LATE.map(|unit| is(opcode, |op| op.unit() == unit && design.has(unit)))),
        ),
        needs: hold("needs", m.any([d, a, b, c].map(bit_of))),
        claims: hold("claims", bit_of(d)),
    }
}

pub fn build<'m>(m: &'m Builder<'m>, design: &Design) {
    m.comment("The sequencer. It issues in order, and knows which registers are still to be written.");
    let (always, starts) = (m.truth(true), m.input("starts", 1));
    let [issues, is_turning] = ["does_issue", "is_turning"].map(|name| m.link(name, 1));
    let (next, is_valid) = (Stream::input(m, "next", &[("word", 64)]), m.state("now_valid", 1, 0));
    let advances = m.named("now_advances", !is_valid | issues);
    let now = decode(m, design, next.fields[0], advances);
    m.update(is_valid, advances | is_turning, next.valid & !is_turning);
    next.accept(advances);
    let executes = |name: &str, condition: Wire<'m>| m.flag(name, always, issues & condition);
    let later = |name: &str, wire: Wire<'m>| m.delay(&format!("{name}_order"), wire);
    let (d, has_result) = (m.delay("executing_d", now.d), now.d.above(1).ne(0));

    let answers = Stream::input(m, "answer", &[("register", now.d.width()), ("word", WORD)]);
    let ([answered, answer], mut waits) = (answers.parts(), Vec::new());
    let files = [false, true].map(|is_vector| {
        let [is_own, is_answered] =
            [now.d, answered].map(|register| register.bit(0).eq(u128::from(is_vector)));
        let offer = (answers.valid & is_answered, answered.above(1));
        let name = if is_vector { "vector" } else { "scalar" };
        let (arrival, collides, is_free) =
            m.within(name, || timetable(m, design, &now, issues & is_own, offer));
        waits.push(is_own & collides);
        (arrival, is_answered & is_free)
    });
    let takes_answer = answers.accept(files[0].1 | files[1].1);
    let outside =
        m.delay("outside_word", (takes_answer & !answered.bit(0)).select(answer, m.input("any_holds", 1)));

    let busy = m.state("busy_registers", now.needs.width(), 0);
    let arrives = |register: usize| {
        let Arrival { writes, number, .. } = files[register % 2].0;
        writes & number.eq(register as u128 / 2)
    };
    let arrived = m.concat((0..busy.width() as usize).map(arrives));
    m.update(busy, always, busy & !arrived | (issues & !now.is_quick).select(now.claims, 0));
    let (is_chain_busy, frees_chain) = (m.state("is_chain_busy", 1, 0), m.input("frees_chain", 1));
    m.update(is_chain_busy, frees_chain | issues & now.uses_chain, !frees_chain);
    waits.extend([
        (busy & now.needs).ne(0),
        now.uses_chain & is_chain_busy,
        now.is_transfer & !m.input("has_room", 1),
    ]);
    m.assign(issues, is_valid & !is_turning & !m.any(waits));

    // Which file has each register. That may be noted a cycle late, since a quick result is forwarded, and a late one awaited.
    let (is_late, writes_quickly) = (
        m.memory("is_late", 1, now.needs.width().into()),
        executes("writes_quickly", now.is_quick & has_result),
    );
    is_late.write(executes("has_result", has_result), d, !writes_quickly);
    let mut orders = [Vec::new(), Vec::new()];
    for (name, register) in OPERANDS.into_iter().zip(now.sources) {
        let (is_stored, is_forwarded) = (register.above(1).ne(0), writes_quickly & register.eq(d));
        let is_in = |file: Wire<'m>| is_stored & !is_forwarded & file;
        let own = m.concat([is_forwarded, is_in(!is_late.peek(register)), is_in(is_late.peek(register))]);
        let is_given = match name {
            "b" => now.is_immediate,
            _ => m.truth(name == "c") & now.is_unmasked,
        };
        let for_element = register.bit(0).select(own, 0).then(!register.bit(0)).then(register.eq(1));
        for (orders, source) in
            orders.iter_mut().zip([own.then(is_given).resize(datapath::SOURCES), for_element])
        {
            orders.extend([register.above(1), source]);
        }
    }
    let shared = executing_orders(now.opcode).map(|(name, wire)| later(name, wire));
    for (((orders, (arrival, _)), put), file) in
        orders.iter_mut().zip(&files).zip([Opcode::Put, Opcode::PutEach]).zip(0..)
    {
        orders.extend(shared);
        orders.extend([
            executes("does_put", now.opcode.eq(put as u128)),
            writes_quickly & d.bit(0).eq(file),
            d.above(1),
        ]);
        orders.extend([arrival.writes, arrival.number, arrival.unit]);
    }

    let own = m.instance("the_datapath", datapath::module(m, design));
    datapath::orders(design)
        .into_iter()
        .zip(&orders[0])
        .for_each(|((name, _), &order)| own.set(&name, order));
    let nothing = m.constant(WORD, 0);
    let given =
        [("a_given", nothing), ("b_given", now.immediate), ("c_given", always), ("lane_number", nothing)];
    given.into_iter().chain([("outside_word", outside)]).for_each(|(name, word)| own.set(name, word));
    m.output("all_orders", m.concat(orders[1].iter().copied()));
    let [a, b, c] = OPERANDS.map(|name| own.get(&format!("{name}_value")));
    OPERANDS.into_iter().zip([a, b, c]).for_each(|(name, value)| m.output(&format!("{name}_scalar"), value));

    // A branch is decided as it executes, in time to hold the next instruction back.
    let [goes_if, goes_unless] = [Opcode::If, Opcode::IfNot]
        .map(|branch| executes("may_jump", is(now.opcode, |op| op == branch || op == Opcode::Jump)));
    let (jumps, stops) =
        (c.bit(0).select(goes_if, goes_unless), executes("is_halting", now.opcode.eq(Opcode::Halt as u128)));
    m.assign(is_turning, jumps | stops);
    m.output("jumps", jumps);
    m.output("stops", stops);
    m.output("target", b);

    let is_storing =
        later("is_storing", is(now.opcode, |op| matches!(op.unit(), Unit::Transfer(Action::Store(_), _))));
    m.output("fills_chain", executes("fills_chain", now.uses_chain));
    m.output("is_storing", is_storing);
    m.output("command_valid", executes("has_command", now.is_transfer));
    m.output("command_opcode", m.delay("executing_opcode", now.opcode));
    m.output("command_register", d);
    m.output("command_address", is_storing.select(b, own.get("sum_value")));
    m.output("command_datum", a);

    let issued = m.register("instruction_count", 48);
    m.update(issued, executes("has_issued", always), issued + 1);
    m.update(issued, starts, 0);
    m.output("issued", issued);
}

/// The orders from `is_sum` to `variant`.
fn executing_orders(opcode: Wire<'_>) -> [(&'static str, Wire<'_>); 7] {
    use Opcode::*;
    let among = |ops: &[Opcode]| is(opcode, |op| ops.contains(&op));
    // What the table's own arithmetic gives tells how each quick instruction treats its operands.
    let gives = |ops: &'static [Opcode], [a, b, c]: [u32; 3]| {
        is(opcode, |op| ops.contains(&op) && op.compute(a, b, c) == Some(1))
    };
    let truths = |c| {
        [[1, 0, c], [0, 1, c], [1, 1, c]]
            .map(|operands| gives(&[Mov, And, AndNot, Or, Xor, Select, Unless], operands))
    };
    let comparisons = &[Eq, Ne, Lt, Le, Gt, Ge, LtU, LeU, GtU, GeU];
    let true_when = [[0, 1, 0], [0, 0, 0], [1, 0, 0]].map(|operands| gives(comparisons, operands));
    [
        ("is_sum", among(&[Add])),
        ("is_difference", among(&[Sub])),
        ("truths_if", opcode.graph.concat(truths(1))),
        ("truths_else", opcode.graph.concat(truths(0))),
        ("true_when", opcode.graph.concat(true_when)),
        ("is_signed", among(&[Lt, Le, Gt, Ge, Sar, FromSigned])),
        ("variant", among(&[Shl, FMul, FSub, FEq, FLe]).then(among(&[FAdd, FSub, FLt, FLe]))),
    ]
}

/// The results on their way to one late file, by the cycles until they arrive. An answer to a transfer, which is offered
/// with its register, takes a cycle that nothing else has. Also gives whether the current instruction's result would
/// meet another, and whether an answer can go now.
fn timetable<'m>(
    m: &'m Builder<'m>,
    design: &Design,
    now: &Current<'m>,
    enters: Wire<'m>,
    (is_offered, answered): (Wire<'m>, Wire<'m>),
) -> (Arrival<'m>, Wire<'m>, Wire<'m>) {
    let (latencies, always, is_high) =
        (design.units.latencies(), m.truth(true), now.opcode.eq(Opcode::MulHigh as u128));
    let mut ahead = Arrival { writes: m.truth(false), number: m.constant(0, 0), unit: m.constant(0, 0) };
    let mut collisions = Vec::new();
    for stages in (1..=latencies.longest()).rev() {
        let own = |at: usize| {
            now.units.bit(at as u32) & u128::from(latencies.stages(Unit::LATE[at]) == Some(stages))
        };
        let select = |at: usize| match Unit::LATE.get(at) {
            Some(Unit::Multiply) => own(at) & !is_high,
            Some(Unit::Vote) => m.truth(false),
            Some(_) => own(at),
            None => {
                let unit = if at == HIGH_WORD as usize { Unit::Multiply } else { Unit::Vote };
                own(Unit::LATE.iter().position(|&late| late == unit).expect("it is late"))
                    & (is_high | u128::from(unit == Unit::Vote))
            }
        };
        let (unit, is_own) =
            (m.concat((0..=OUTSIDE as usize).map(select)), m.any((0..Unit::LATE.len()).map(own)));
        collisions.push(is_own & ahead.writes);
        // What stands in a free place does not matter, so only its valid bit waits for the decision to issue.
        let takes = if is_own.value() == Some(0) { is_own } else { !ahead.writes };
        ahead = Arrival {
            writes: m.flag(&format!("due_in_{stages}"), always, ahead.writes | enters & is_own),
            number: m.delay(&format!("number_in_{stages}"), takes.select(now.d.above(1), ahead.number)),
            unit: m.delay(&format!("unit_in_{stages}"), takes.select(unit, ahead.unit)),
        };
    }
    let arrival = Arrival {
        writes: m.flag("due_now", always, ahead.writes | is_offered),
        number: m.delay("number_now", ahead.writes.select(ahead.number, answered)),
        unit: m.delay("unit_now", ahead.writes.select(ahead.unit, 1 << OUTSIDE)),
    };
    (arrival, m.any(collisions), !ahead.writes)
}
