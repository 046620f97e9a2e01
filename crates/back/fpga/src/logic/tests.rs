//! Each operation on operands of random ranges, as a pipeline, against the IR's own arithmetic.

use super::{Calculator, Logic, Number, Operators, Pace, Timing};
use crate::Platform;
use fastrand::Rng;
use trefoil_ir::{Binary, Compare, Constant, Op, Scalar, Unary, eval};
use trefoil_netlist::{Graph, Library, Simulator};
use trefoil_passes::analysis::Range;

const ITEMS: usize = 40;

fn operations(ty: Scalar) -> Vec<(Op, usize)> {
    let unary = Unary::ALL.iter().filter(|op| op.accepts(ty)).map(|&op| (Op::Unary(op), 1));
    let binary = Binary::ALL.iter().filter(|op| op.accepts(ty)).map(|&op| (Op::Binary(op), 2));
    let casts =
        Scalar::ALL.into_iter().filter(|&to| eval::cast(ty, to).is_some()).map(|to| (Op::Cast(to), 1));
    let compare = Compare::ALL.iter().map(|&op| (Op::Compare(op), 2));
    unary.chain(binary).chain(casts).chain(compare).chain(ty.is_float().then_some((Op::Fma, 3))).collect()
}

fn value(rng: &mut Rng, ty: Scalar) -> i128 {
    let bits = match rng.u8(..4) {
        0 if ty.is_float() => {
            Constant::float(ty, [0.0, 1.0, -0.25, 6.0, f64::INFINITY, f64::NAN][rng.usize(..6)]).bits()
        }
        0 => 1 << rng.u32(..ty.bits()),
        1 => rng.u64(..),
        _ => (rng.i64(..) >> rng.u32(..64)) as u64,
    };
    Constant::from_bits(ty, bits).as_int()
}

fn range(rng: &mut Rng, ty: Scalar) -> Range {
    let [a, b] = [(); 2].map(|()| value(rng, ty));
    match rng.u8(..4) {
        0 => Range { low: a, high: a },
        1 | 2 if !ty.is_float() => Range { low: a.min(b), high: a.max(b) },
        _ => Range::of_type(ty),
    }
}

fn check(rng: &mut Rng, op: &Op, ty: Scalar, ranges: &[Range]) {
    let (library, graph) = (Library::new("test"), Graph::default());
    let operators = Operators::new(&library, Timing::of(&Platform::find("ulx3s-85f").unwrap()));
    let sources: Vec<_> =
        (0..).zip(ranges).map(|(at, &range)| graph.source(at, Number::bits(range).max(1))).collect();
    let operands: Vec<_> =
        sources.iter().zip(ranges).map(|(&source, &range)| Number::of_bits(ty, source, range)).collect();
    let result = Calculator { operators: &operators, specialises: true }.apply(op, &operands);
    let timetable = Logic::cone(result.wire).timetable(&operators, Pace::Operator);
    let mut simulator = Simulator::new(&library.module("top", |m| {
        let inputs = sources
            .iter()
            .enumerate()
            .map(|(at, source)| (source.net, m.input(&format!("in_{at}"), source.width())));
        m.output(
            "result",
            timetable.build(m, &operators, &inputs.collect(), m.truth(true), &Default::default()).outputs[0],
        );
    }));

    let mut item = || {
        Vec::from_iter(
            ranges
                .iter()
                .map(|range| Constant::from_bits(ty, value(rng, ty).clamp(range.low, range.high) as u64)),
        )
    };
    let (items, latency) = (Vec::from_iter((0..ITEMS).map(|_| item())), timetable.latency as usize);
    for cycle in 0..ITEMS + latency {
        for (port, (operand, source)) in items.get(cycle).into_iter().flatten().zip(&sources).enumerate() {
            simulator.set(port, &[operand.bits() & (u64::MAX >> (64 - source.width()))]);
        }
        simulator.settle();
        if let Some(item) = cycle.checked_sub(latency).map(|at| &items[at]) {
            let (found, expected) = (
                Constant::from_bits(result.ty, simulator.get(ranges.len())[0]),
                eval::pure(op, item).unwrap(),
            );
            let are_nans = result.ty.is_float() && found.as_float().is_nan() && expected.as_float().is_nan();
            assert!(
                found == expected || are_nans,
                "{op:?} of {item:?} within {ranges:?} gives {found}, not {expected}"
            );
            assert!(
                (result.range.low..=result.range.high).contains(&found.as_int()),
                "{op:?} within {ranges:?}"
            );
        }
        simulator.tick();
    }
}

#[test]
fn narrow_operands_give_what_wide_ones_do() {
    let rng = &mut Rng::with_seed(7);
    for ty in Scalar::ALL {
        for (op, arity) in operations(ty) {
            for _ in 0..12 {
                let ranges: Vec<_> = (0..arity).map(|_| range(rng, ty)).collect();
                check(rng, &op, ty, &ranges);
            }
        }
    }
}
