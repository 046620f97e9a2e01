//! Registers, arithmetic and private memory. The sequencer has one, and so has each element.
//!
//! An instruction *reads* its operands in one cycle, and *executes* in the next. A quick result goes to one file at the end
//! of that, and straight to the next instruction. A late one goes to a second file, so the two never wait for each other.

use super::{Design, WORD, chosen};
use crate::isa::{PRIVATE_WORDS, Unit};
use std::sync::Arc;
use trefoil_fpga::kit::{Calculator, Number, Operator};
use trefoil_ir::{Compare, Op, Scalar};
use trefoil_netlist::{Builder, Module, Wire};

/// Where an operand comes from has a bit for each of these, and with none it is zero: the instruction that is executing,
/// the quick file, the late file, what is *given*, and the element's number. An immediate is given to the sequencer, and a
/// scalar to an element.
pub const SOURCES: u32 = 5;
pub const OPERANDS: [&str; 3] = ["a", "b", "c"];

/// What the sequencer tells a datapath in each cycle, with the widths. The bits of `when_` are for less, equal and greater,
/// and those of a `truths_` for `a` alone, `b` alone and both.
pub fn orders(design: &Design) -> Vec<(String, u32)> {
    let number = design.number_bits();
    let reading = OPERANDS
        .into_iter()
        .flat_map(|name| [(format!("{name}_number"), number), (format!("{name}_source"), SOURCES)]);
    let others = [
        ("is_sum", 1),
        ("is_difference", 1),
        ("truths_if", 3),
        ("truths_else", 3),
        ("true_when", 3),
        ("is_signed", 1),
        // Each unit has its own use for these.
        ("variant", 2),
        ("does_put", 1),
        ("quick_writes", 1),
        ("quick_number", number),
        ("late_writes", 1),
        ("late_number", number),
        ("late_unit", Unit::LATE.len() as u32 + 2),
    ];
    reading.chain(others.map(|(name, width)| (name.into(), width))).collect()
}

/// The bits of `late_unit` after those of [`Unit::LATE`].
pub const HIGH_WORD: u32 = Unit::LATE.len() as u32;
pub const OUTSIDE: u32 = HIGH_WORD + 1;

/// The width of an operand. Only `fma` needs more of `c` than whether it holds.
pub fn operand_bits(design: &Design, name: &str) -> u32 {
    if name == "c" && !design.config.has_floats { 1 } else { WORD }
}

pub fn module(m: &Builder, design: &Design) -> Arc<Module> {
    m.library.module("datapath", |m| build(m, design))
}

fn build<'m>(m: &'m Builder<'m>, design: &Design) {
    m.comment("Two files of registers, the units that compute, and a private memory.");
    let inputs: Vec<_> =
        orders(design).into_iter().map(|(name, width)| (m.input(&name, width), name)).collect();
    let order = |name: &str| inputs.iter().find(|(_, own)| own == name).expect("it is an order").0;
    let [quick_file, late_file] =
        ["quick_file", "late_file"].map(|name| m.memory(name, WORD, design.config.registers().into()));
    let (quick, lane) = (m.link("quick_result", WORD), m.input("lane_number", WORD));
    let [a, b, c] = OPERANDS.map(|name| {
        let (number, bits) = (order(&format!("{name}_number")), operand_bits(design, name));
        let words = [
            quick,
            quick_file.peek(number),
            late_file.peek(number),
            m.input(&format!("{name}_given"), bits),
            lane,
        ];
        let sources =
            order(&format!("{name}_source")).chunks(1).into_iter().zip(words.map(|word| word.resize(bits)));
        let operand = m.delay(&format!("operand_{name}"), chosen(m, sources).resize(bits));
        m.output(&format!("{name}_value"), operand);
        operand
    });

    let (sum, difference) = (m.named("the_sum", a + b), m.named("the_difference", a.resize(WORD + 1) - b));
    let (is_less, is_equal) = (difference.top() ^ order("is_signed") & (a.top() ^ b.top()), a.eq(b));
    let when = order("true_when");
    let holds = is_less.select(when.bit(0), is_equal.select(when.bit(1), when.bit(2)));
    let truths = c.bit(0).select(order("truths_if"), order("truths_else")).chunks(1);
    let logic = chosen(m, truths.into_iter().zip([a & !b, !a & b, a & b]));
    let arithmetic = chosen(m, [(order("is_sum"), sum), (order("is_difference"), difference.resize(WORD))]);
    m.assign(quick, arithmetic | logic | holds);
    m.output("sum_value", sum);
    quick_file.write(order("quick_writes"), order("quick_number"), quick);

    let private = m.memory("private_words", WORD, PRIVATE_WORDS.into());
    private.write(order("does_put") & c.bit(0), b, a);
    let (variant, is_signed, units) = (order("variant"), order("is_signed"), &design.units);
    let product = placed(m, &units.multiply, &[a, b]);
    let float = |operator: &Option<_>, operands: &[Wire<'m>]| {
        operator
            .as_ref()
            .map_or(m.constant(0, 0), |operator: &std::rc::Rc<Operator>| placed(m, operator, operands))
    };
    let result = |unit: Unit| match unit {
        _ if !design.has(unit) => m.constant(0, 0),
        Unit::Shift => shift(m, [a, b], variant.bit(0), is_signed),
        Unit::Count => m.delay("zeros_counted", a.leading_zeros()),
        Unit::Multiply => product.resize(WORD),
        Unit::Get => m.delay("late_private", private.read("early_private", m.truth(true), sum)),
        Unit::FloatCompare => compare_floats(m, design, [a, b], variant),
        Unit::Fma => float(&units.fma, &fma_operands(m, [a, b, c], variant)),
        Unit::Divide => float(&units.divide, &[a, b]),
        Unit::Root => float(&units.root, &[a]),
        Unit::Convert => float(&units.convert, &[a.then(is_signed & a.top())]),
        // A vote comes from outside.
        _ => m.constant(0, 0),
    };
    let results =
        Unit::LATE.map(result).into_iter().chain([product.above(WORD), m.input("outside_word", WORD)]);
    let late = m.named("late_result", chosen(m, order("late_unit").chunks(1).into_iter().zip(results)));
    late_file.write(order("late_writes"), order("late_number"), late);
}

/// Its result comes a cycle later at least.
fn placed<'m>(m: &'m Builder<'m>, operator: &Operator, operands: &[Wire<'m>]) -> Wire<'m> {
    m.delay_by("unit_result", operator.place(m, operands), u32::from(operator.latency == 0))
}

/// A shift to the left is one to the right of a word with zeros below it.
fn shift<'m>(m: &'m Builder<'m>, [a, b]: [Wire<'m>; 2], is_left: Wire<'m>, is_signed: Wire<'m>) -> Wire<'m> {
    let wide = is_left.select(a.raised(WORD - 1), a.then((is_signed & a.top()).repeat(WORD - 1)));
    let distance = b.resize(5) ^ is_left.repeat(5);
    let coarse = m.delay("shifted_coarsely", wide.shr_by(distance.above(2).raised(2)).resize(WORD + 3));
    coarse.shr_by(m.delay("fine_distance", distance.resize(2))).resize(WORD)
}

/// The variants are equal, less, and either.
fn compare_floats<'m>(
    m: &'m Builder<'m>,
    design: &Design,
    operands: [Wire<'m>; 2],
    variant: Wire<'m>,
) -> Wire<'m> {
    let calculator = Calculator { operators: design.operators, specialises: false };
    let operands = operands.map(|operand| Number::new(Scalar::F32, operand));
    let answers = [Compare::Eq, Compare::Lt].map(|op| calculator.gates(&Op::Compare(op), &operands).wire);
    m.delay("floats_compared", chosen(m, variant.chunks(1).into_iter().zip(answers)))
}

/// The variants are `a × b + c`, `a × b + -0`, `a × 1 + b` and `a × 1 + -b`, which all round once.
fn fma_operands<'m>(m: &'m Builder<'m>, [a, b, c]: [Wire<'m>; 3], variant: Wire<'m>) -> [Wire<'m>; 3] {
    let [one, sign] = [1.0_f32, -0.0].map(|float| m.constant(WORD, float.to_bits().into()));
    [a, variant.bit(1).select(one, b), variant.pick(&[c, sign, b, b ^ sign])]
        .map(|operand| m.delay("fma_operand", operand))
}
