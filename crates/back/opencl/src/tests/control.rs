//! Branches, loops, blocks and calls.

use super::*;
use trefoil_ir::{Binary, Compare, MAX_NESTING, Op, Table};

#[test]
fn loops_carry_their_values_and_stop() {
    let Some(driver) = driver() else { return };
    let (mut b, row, _) = begin();
    let (first, second) = (array(&mut b), array(&mut b));
    let [zero, one] = [0u64, 1].map(|x| b.literal(x));

    // Values and arrays that change places, and a range that may be empty.
    let swapped = b.for_range([zero, row], &[zero, one, first, second], |b, _, x| {
        vec![x[1], b.binary(Binary::Add, x[0], x[1]), x[3], x[2]]
    });
    let range = [125i8, 127].map(|x| b.literal(x));
    let last = b.for_range(range, &[range[1]], |_, index, _| vec![index]);
    let halvings = b.repeat(&[row, zero], |b, x| {
        let half = b.binary_int(Binary::Shr, x[0], 1);
        (b.compare_int(Compare::Ne, half, 0), vec![half, b.binary_int(Binary::Add, x[1], 1)])
    });
    let until_row = b.region(&[Scalar::U64.into(); 2], |b, x| vec![b.compare(Compare::Ne, x[0], row), x[0]]);
    let three = b.literal(3u64);
    let stopped = b.push(Op::For, &[zero, three, three], &[until_row]);

    let (steps, label) = (b.declare("steps", zero), b.label());
    let block = b.region(&[], |b, _| {
        b.repeat(&[], |b, _| {
            let so_far = b.get(steps);
            let is_done = b.compare(Compare::Ge, so_far, row);
            b.if_else(is_done, |b| (b.exit(label), vec![]).1, |_| vec![]);
            let more = b.binary_int(Binary::Add, so_far, 3);
            b.set(steps, more);
            (b.literal(true), vec![])
        });
        vec![]
    });
    b.push(Op::Block(label), &[], &[block]);
    let steps = b.get(steps);
    store_row(&mut b, swapped[2], row, &[swapped[0], last[0], halvings[1], stopped[0], steps]);

    let mut arrays = [[0; 30]; 2];
    let [first, second] = &mut arrays;
    run(&*driver, &finish(b, 1), 6, &mut [first, second], &[]);
    for (row, fibonacci) in [0, 1, 1, 2, 3, 5].into_iter().enumerate() {
        let n = row as u64;
        let expected = [fibonacci, 126, u64::from(n.max(1).ilog2()) + 1, n.min(2), n.next_multiple_of(3)];
        assert_eq!(arrays[row % 2][row * 5..][..5], expected);
        assert_eq!(arrays[1 - row % 2][row * 5..][..5], [0; 5]);
    }
}

#[test]
fn regions_nest_deeper_than_brackets_may() {
    fn nest(b: &mut Builder, row: Value, depth: u64) -> Value {
        let reached = b.literal(depth);
        if depth == MAX_NESTING as u64 + 20 {
            return reached;
        }
        let goes_on = b.compare(Compare::Gt, row, reached);
        b.if_else(goes_on, |b| vec![nest(b, row, depth + 1)], |_| vec![reached])[0]
    }
    let Some(driver) = driver() else { return };
    let (mut b, row, _) = begin();
    let (output, depth) = (array(&mut b), nest(&mut b, row, 0));
    b.store(output, row, depth);
    let mut output = [0; 300];
    run(&*driver, &finish(b, 1), 300, &mut [&mut output], &[]);
    assert_eq!(output, std::array::from_fn(|row| row.min(MAX_NESTING + 20) as u64));
}

#[test]
fn cold_functions_read_tables_and_give_several_results() {
    let Some(driver) = driver() else { return };
    let mut cold = Builder::new("cold", Loc::default());
    let index = cold.param(Scalar::U64, false);
    let bytes = [-1i16, 2, 300].iter().flat_map(|x| x.to_le_bytes()).collect();
    let table = cold.op(Op::Table(Arc::new(Table { element: Scalar::I16, bytes })), &[]);
    let element = cold.load(Scalar::I16, table, index);
    let results = [cold.cast(Scalar::F32, element), cold.compare_int(Compare::Lt, element, 0)];
    let mut cold = cold.finish(&results);
    cold.cold = true;
    let (types, mut module) = (cold.result_types(), Module::default());
    let cold = module.functions.push(cold);

    let (mut b, row, _) = begin();
    let (output, results) = (array(&mut b), b.call(cold, &[row], &types));
    store_row(&mut b, output, row, &results);
    module.functions.push(b.finish(&[]));
    let (kernel, mut output) = (Kernel { module, threads: 1 }, [0; 6]);
    run(&*driver, &kernel, 3, &mut [&mut output], &[]);
    let bits = |x: f32| u64::from(x.to_bits());
    assert_eq!(output, [bits(-1.0), 1, bits(2.0), 0, bits(300.0), 0]);

    let both = crate::source(&[kernel.clone(), kernel]);
    for name in ["table0[]", "table1[]", "k0_fn0(ulong", "k1_fn0(ulong", "k0_entry", "k1_entry"] {
        assert_eq!(both.matches(name).count(), 1, "{name} in {both}");
    }
}
