//! Barriers and exchanges, in the control flow that schedules put around them.

use super::*;
use trefoil_ir::{Binary, Compare, Op, ThreadOp};

fn barrier(b: &mut Builder) {
    b.push(ThreadOp::Barrier.into(), &[], &[]);
}

fn global_thread(b: &mut Builder, group: Value, thread: Value, threads: u32) -> Value {
    let first = b.binary_int(Binary::Mul, group, threads.into());
    b.binary(Binary::Add, first, thread)
}

#[test]
fn values_of_every_type_are_exchanged() {
    let Some(driver) = driver() else { return };
    let bits = |thread: u64| thread.wrapping_mul(0x9e37_79b9_7f4a_7c15);
    let partner = |column: usize| 1 + 3 * column as u32;
    let (mut b, _, thread) = begin();
    let (input, output) = (array(&mut b), array(&mut b));
    let exchange = |(column, ty): (usize, Scalar)| {
        let index = word_index(&mut b, ty, thread, Scalar::ALL.len(), column);
        let own = b.load(ty, input, index);
        b.op(ThreadOp::Exchange(partner(column)).into(), &[own])
    };
    let received: Vec<Value> = Scalar::ALL.into_iter().enumerate().map(exchange).collect();
    store_row(&mut b, output, thread, &received);

    let own = |thread, column: usize| Constant::from_bits(Scalar::ALL[column], bits(thread)).bits();
    let cells = || (0..64u64).flat_map(|thread| (0..Scalar::ALL.len()).map(move |column| (thread, column)));
    let mut input: Vec<u64> = cells().map(|(thread, column)| own(thread, column)).collect();
    let mut output = vec![0; input.len()];
    run(&*driver, &finish(b, 64), 1, &mut [&mut input, &mut output], &[]);
    assert!(cells().map(|(thread, column)| own(thread ^ u64::from(partner(column)), column)).eq(output));
}

/// Each group leaves early or not, takes its own number of trips, and its own arm in each.
#[test]
fn barriers_hold_in_loops_and_branches_that_a_group_takes_together() {
    const GROUPS: u64 = 6;
    let Some(driver) = driver() else { return };
    let most = driver.shape().group_threads;
    for threads in [32, if most == 1 { 256 } else { most }] {
        let (mut b, group, thread) = begin();
        let output = array(&mut b);
        let (zero, length, label) = (b.literal(0u64), b.literal(u64::from(threads)), b.label());
        let shared = b.op(ThreadOp::Shared(Scalar::U64).into(), &[length]);
        let rotate = |b: &mut Builder, x| {
            b.store(shared, thread, x);
            barrier(b);
            let next = b.binary_int(Binary::Add, thread, 1);
            let next = b.binary(Binary::Rem, next, length);
            let x = b.load(Scalar::U64, shared, next);
            barrier(b);
            vec![x]
        };
        let block = b.region(&[], |b, _| {
            let leaves = b.compare_int(Compare::Eq, group, 2);
            b.if_else(leaves, |b| (b.exit(label), vec![]).1, |_| vec![]);
            let x = b.for_range([zero, group], &[thread], |b, trip, x| {
                let own_trips = b.binary_int(Binary::And, x[0], 3);
                let x =
                    b.for_range([zero, own_trips], x, |b, _, x| vec![b.binary_int(Binary::Mul, x[0], 3)])[0];
                let parity = b.binary_int(Binary::And, trip, 1);
                let is_even = b.compare_int(Compare::Eq, parity, 0);
                let add_partner = |b: &mut Builder| {
                    let other = b.op(ThreadOp::Exchange(5).into(), &[x]);
                    vec![b.binary(Binary::Add, other, thread)]
                };
                b.if_else(is_even, |b| rotate(b, x), add_partner).to_vec()
            })[0];
            let is_late = b.compare_int(Compare::Gt, group, 3);
            let x = b.if_else(is_late, |b| rotate(b, x), |_| vec![x])[0];
            let (index, stores) =
                (global_thread(b, group, thread, threads), b.compare_int(Compare::Ne, thread, 0));
            b.if_else(stores, |b| (b.store(output, index, x), vec![]).1, |_| vec![]);
            vec![]
        });
        b.push(Op::Block(label), &[], &[block]);

        let mut output = vec![0; (GROUPS * u64::from(threads)) as usize];
        run(&*driver, &finish(b, threads), GROUPS as u32, &mut [&mut output], &[]);
        for (group, found) in output.chunks(threads as usize).enumerate() {
            let mut x: Vec<u64> = (0..threads.into()).collect();
            for trip in 0..group {
                x.iter_mut().for_each(|x| *x *= 3u64.pow(*x as u32 & 3));
                match trip % 2 {
                    0 => x.rotate_left(1),
                    _ => x = (0..x.len()).map(|thread| x[thread ^ 5] + thread as u64).collect(),
                }
            }
            x.rotate_left((group > 3).into());
            let unwritten = if group == 2 { x.len() } else { 1 };
            x[..unwritten].fill(0);
            assert_eq!(found, x, "group {group} of {threads} threads");
        }
    }
}

#[test]
fn a_barrier_orders_global_memory() {
    let Some(driver) = driver() else { return };
    let (mut b, _, thread) = begin();
    let (data, other) = (array(&mut b), b.binary_int(Binary::Xor, thread, 63));
    b.store(data, thread, thread);
    barrier(&mut b);
    let seen = b.load(Scalar::U64, data, other);
    barrier(&mut b);
    b.store(data, thread, seen);
    let mut data = [0; 64];
    run(&*driver, &finish(b, 64), 1, &mut [&mut data], &[]);
    assert!(data.into_iter().eq((0..64).rev()));
}
