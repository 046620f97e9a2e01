//! Float sums and products in the [fixed order](trefoil_ir::Reducer::Fold), at one term a cycle.

use super::{Ports, Stream};
use crate::logic::{Operator, Operators, delayed, delayed_flags};
use trefoil_ir::{Binary, Reducer, Scalar};
use trefoil_netlist::{Builder, Wire, bits_for};

/// The sums that may be in the tree at once.
const TURNS: u32 = 16;
const LEVELS: u32 = 64;

/// Takes `(term, whether it is the last)`, and gives each total. Totals of runs skip the columns.
pub fn fixed_order<'m>(
    operators: &Operators,
    (op, ty): (Binary, Scalar),
    is_of_runs: bool,
    terms: Stream<'m>,
) -> Stream<'m> {
    let (m, name) = (terms.m, format!("{ty}_{}_{}", op.name(), if is_of_runs { "runs" } else { "terms" }));
    let module = m.library.module(&name, |m| {
        m.comment(&format!("Reduces by `{}` in the order that every device has.", op.name()));
        let (operator, identity) = (operators.combining(op, ty), op.identity(ty).expect("it reduces"));
        let identity = m.constant(ty.bits(), identity.bits().into());
        let terms = Stream::input(m, "in", &[("term", ty.bits()), ("last", 1)]).queued("terms", 2);
        let leaves =
            if is_of_runs { terms } else { m.within("column", || columns(&operator, identity, terms)) };
        m.within("tree", || tree(&operator, identity, leaves)).output("out", &["total"]);
    });
    let part = m.instance(&name, module);
    part.feed("in", &["term", "last"], terms);
    part.drain("out", &["total"])
}

/// The total of each column of each run, and whether it is the last of all. A term meets the one above it 128 terms
/// later, when the adder has long finished with that.
fn columns<'m>(operator: &Operator, identity: Wire<'m>, terms: Stream<'m>) -> Stream<'m> {
    let (m, [term, is_last], column_bits) = (terms.m, terms.parts(), Reducer::COLUMNS.ilog2());
    let (position, is_padding) = (m.state("position", Reducer::RUN.ilog2(), 0), m.state("is_padding", 1, 0));
    let (column, is_top) = (position.resize(column_bits), m.state("is_top", 1, 1));
    let is_last_column = column.eq(u128::from(Reducer::COLUMNS - 1));
    // A last row is filled up, so that the columns leave in order.
    let ends_sum = (is_padding | is_last) & (is_top | is_last_column);
    let ends_run = ends_sum | position.eq(u128::from(Reducer::RUN - 1));

    let adds = m.link("adds", 1);
    let operand = m.link("above", term.width());
    let operands = [is_top.select(identity, operand), is_padding.select(identity, term)]
        .map(|operand| m.delay("operand", operand));
    let arrives = delayed_flags(m, "valid", adds, operator.latency + 1).top();
    let partials = Stream::pushed(
        m,
        "partials",
        2 * Reducer::COLUMNS as u32,
        arrives,
        vec![operator.place(m, &operands)],
    );
    m.assign(operand, partials.fields[0]);
    let [seats, runs] = [(is_top, vec![]), (ends_run, vec![column, ends_sum])]
        .map(|(pushes, fields)| Stream::new(m, "push", adds & pushes, fields));
    let has_room = seats.ready & runs.ready;
    let (seats, runs) = (seats.queued("seats", 2 * Reducer::COLUMNS as u32), runs.queued("runs", TURNS));
    // The partial sums of a run that has ended stand before those of the next.
    let is_open = is_top.select(has_room, partials.valid & !runs.valid);
    m.assign(adds, is_open & (is_padding | terms.valid));
    terms.accept(is_open & !is_padding);
    m.update(position, adds, ends_run.select(0, position + 1));
    m.update(is_top, adds & (ends_run | is_last_column), ends_run);
    m.update(is_padding, adds, (is_padding | is_last) & !ends_sum);

    let ([last_column, is_last_run], left) = (runs.parts(), m.state("left", column_bits, 0));
    let leaves = Stream::new(
        m,
        "leaf",
        runs.valid & partials.valid,
        vec![operand, is_last_run & left.eq(last_column)],
    );
    m.update(left, leaves.moves(), left.eq(last_column).select(0, left + 1));
    partials.accept(leaves.moves() | adds & !is_top);
    seats.accept(leaves.moves());
    runs.accept(leaves.moves() & left.eq(last_column));
    leaves.queued("leaves", 2)
}

/// Pairs neighbours, level by level, with one adder. A node waits at its level until its neighbour comes.
fn tree<'m>(operator: &Operator, identity: Wire<'m>, leaves: Stream<'m>) -> Stream<'m> {
    let (m, [leaf, is_last_leaf]): (&Builder, _) = (leaves.m, leaves.parts());
    let (always, level_bits, turn_bits) = (m.truth(true), LEVELS.ilog2(), TURNS.ilog2());
    let widths = [leaf.width(), level_bits, 1, 1, turn_bits];
    let (returns, returned) = (m.link("returns", 1), m.link("returned", widths.iter().sum()));
    let is_first_leaf = m.state("is_first_leaf", 1, 1);
    let seats = Stream::new(m, "seat", m.link("seat_taken", 1), Vec::new());
    let enters = leaves.accept(!returns & (seats.ready | !is_first_leaf));
    m.assign(seats.valid, enters & is_first_leaf);
    m.update(is_first_leaf, enters, is_last_leaf);
    let entering = m.concat([
        leaf,
        m.constant(level_bits, 0),
        is_first_leaf,
        is_last_leaf,
        m.counter("turn_in", turn_bits, enters & is_last_leaf),
    ]);
    let (is_there, node) =
        (m.flag("node_valid", always, returns | enters), m.delay("node", returns.select(returned, entering)));
    let [value, level, is_first, is_last, turn] = node.split(widths)[..] else {
        unreachable!("there are five")
    };

    // A total that has overtaken an earlier one goes round again.
    let (is_total, turn_out) = (is_first & is_last, m.state("turn_out", turn_bits, 0));
    let leaves_tree = is_there & is_total & turn.eq(turn_out);
    m.update(turn_out, leaves_tree, turn_out + 1);
    let (waiting, occupied) =
        (m.memory("waiting", value.width() + 1, LEVELS.into()), m.state("occupied", LEVELS, 0));
    let (neighbour, has_neighbour) = (waiting.peek(level), !is_total & level.pick(&occupied.chunks(1)));
    let waits = is_there & !is_last & !has_neighbour;
    waiting.write(waits, level, is_first.then(value));
    let bit = m.constant(LEVELS, 1).shl_by(level);
    m.update(occupied, is_there & !is_total, occupied & !bit | waits.select(bit, 0));

    let operands = [has_neighbour.select(neighbour.above(1), identity), value]
        .map(|operand| m.delay("operand", operand));
    let (cycles, label) = (
        operator.latency + 1,
        m.concat([level + 1, has_neighbour.select(neighbour.bit(0), is_first), is_last, turn]),
    );
    let now = m.counter("cycle_count", bits_for(cycles), always);
    m.assign(returned, operator.place(m, &operands).then(delayed(m, "label", label, cycles, now)));
    m.assign(returns, delayed_flags(m, "valid", is_there & !waits & !leaves_tree, cycles).top());
    Stream::join(vec![
        Stream::pushed(m, "totals", TURNS, leaves_tree, vec![value]),
        seats.queued("seats", TURNS),
    ])
}
