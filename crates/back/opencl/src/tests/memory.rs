//! Loads, stores and atomics.

use super::*;
use trefoil_ir::{Binary, Compare, Op, ThreadOp, eval};

#[test]
fn an_array_is_read_and_written_in_any_type() {
    let Some(driver) = driver() else { return };
    let (mut b, row, _) = begin();
    let (data, output) = (array(&mut b), array(&mut b));
    // The compiler cannot see that the two indices are equal.
    let (same, one, two) = (b.param(Scalar::U64, false), b.literal(1.0f32), b.literal(2u32));
    b.store(data, row, two);
    b.store(data, same, one);
    let [eight, ten, four, pair] = [8u64, 10, 4, 2].map(|index| b.literal(index));
    let mut values = vec![b.load(Scalar::U32, data, row), b.load(Scalar::Bool, data, eight)];
    values.push(b.op(ThreadOp::LoadOnce(Scalar::I8).into(), &[data, ten]));
    let quad = b.push(ThreadOp::LoadMany(Scalar::F32, 4).into(), &[data, four], &[]);
    b.push(ThreadOp::StoreMany.into(), &[data, eight, quad[3], quad[2], one, quad[0]], &[]);
    values.extend(b.push(ThreadOp::LoadMany(Scalar::U64, 2).into(), &[data, four], &[]));
    values.push(b.load(Scalar::U64, data, pair));
    store_row(&mut b, output, row, &values);

    let (mut data, mut output) = ([0, 0xf0_0040, 0x2_0000_0001, 0x4_0000_0003, 0, 0], [0; 6]);
    run(&*driver, &finish(b, 1), 1, &mut [&mut data, &mut output], &[0u64.into()]);
    assert_eq!(output, [0x3f80_0000, 1, 0xf0, 0x3_0000_0004, 0x1_3f80_0000, 0x2_0000_0001]);
}

const THREADS: u32 = 32;
const GROUPS: u32 = 4;
/// Threads update the elements of one word in turn.
fn slots(ty: Scalar) -> u64 {
    8 / ty.bytes()
}

/// A term for which no order of updates rounds.
fn term(op: Binary, ty: Scalar, thread: u64) -> Constant {
    match op {
        Binary::Mul if ty.is_float() => Constant::float(ty, [-2.0, 0.5, 1.0][thread as usize % 3]),
        Binary::Add if ty.is_float() => Constant::from_bits(ty, thread),
        Binary::Mul => Constant::int(ty, i128::from(thread) * 2 + 3),
        _ => Constant::int(ty, i128::from(thread * thread * 37 % 101) - 50),
    }
}

#[test]
fn updates_are_atomic_in_every_space() {
    let Some(driver) = driver() else { return };
    let can_reduce = |ty| Binary::ALL.iter().filter_map(move |&op| Some((op, ty, op.identity(ty)?)));
    let cases: Vec<_> = Scalar::ALL.into_iter().flat_map(can_reduce).collect();
    let fill = |ty: Scalar, element: &dyn Fn(u64) -> Constant| -> u64 {
        (0..slots(ty)).map(|slot| element(slot).bits() << (slot * 8 * ty.bytes())).sum()
    };
    let identities: Vec<u64> = cases.iter().map(|&(_, ty, identity)| fill(ty, &|_| identity)).collect();
    let terms = |thread| cases.iter().map(move |&(op, ty, _)| term(op, ty, thread).bits());

    for space in [None, Some(ThreadOp::Shared(Scalar::U64)), Some(ThreadOp::Private(Scalar::U64))] {
        let (mut b, _, thread) = begin();
        let (input, output) = (array(&mut b), array(&mut b));
        let range = [0, cases.len() as u64].map(|bound| b.literal(bound));
        let target = space.map_or(output, |op| b.op(op.into(), &range[1..]));
        let is_first = b.compare_int(Compare::Eq, thread, 0);
        let copy = |b: &mut Builder, to, from| {
            let each = |b: &mut Builder, index, _: &[Value]| {
                let word = b.load(Scalar::U64, from, index);
                b.store(to, index, word);
                vec![]
            };
            if space.is_some() {
                b.push(ThreadOp::Barrier.into(), &[], &[]);
                b.if_else(is_first, |b| b.for_range(range, &[], each).to_vec(), |_| vec![]);
                b.push(ThreadOp::Barrier.into(), &[], &[]);
            }
        };
        copy(&mut b, target, output);
        for (column, &(op, ty, _)) in cases.iter().enumerate() {
            let index = word_index(&mut b, ty, thread, cases.len(), column);
            let term = b.load(ty, input, index);
            let slot = b.binary_int(Binary::Rem, thread, slots(ty).into());
            let index = b.binary_int(Binary::Add, slot, (column as u64 * slots(ty)).into());
            b.push(Op::Accumulate(op), &[target, index, term], &[]);
        }
        copy(&mut b, output, target);

        let (groups, threads) = match space {
            None => (GROUPS, THREADS),
            Some(ThreadOp::Shared(_)) => (1, THREADS),
            Some(_) => (1, 1),
        };
        let mut input: Vec<u64> = (0..THREADS.into()).flat_map(terms).collect();
        let mut output = identities.clone();
        run(&*driver, &finish(b, threads), groups, &mut [&mut input, &mut output], &[]);
        for (&(op, ty, identity), word) in cases.iter().zip(output) {
            for slot in 0..slots(ty) {
                let updaters = (0..groups).flat_map(|_| (slot..threads.into()).step_by(slots(ty) as usize));
                let update = |x, thread| eval::pure(&Op::Binary(op), &[x, term(op, ty, thread)]).unwrap();
                let expected = updaters.fold(identity, update);
                let found = Constant::from_bits(ty.unsigned(), word >> (slot * 8 * ty.bytes())).bits();
                assert!(agrees(found, expected), "{op:?} in {space:?} gave {found:x}, not {expected:x?}");
            }
        }
    }
}

#[test]
fn contending_threads_lose_no_update() {
    const GROUPS: u64 = 100_000;
    let Some(driver) = driver() else { return };
    let (mut b, group, _) = begin();
    let (counters, tickets) = (array(&mut b), array(&mut b));
    let [zero, one, two] = [0u64, 1, 2].map(|x| b.literal(x));
    let ticket = b.op(ThreadOp::FetchAdd.into(), &[counters, zero, one]);
    b.store(tickets, group, ticket);
    let (half, short) = (b.literal(0.5f32), b.literal(1u16));
    b.push(Op::Accumulate(Binary::Add), &[counters, two, half], &[]);
    let slot = b.binary_int(Binary::And, group, 3);
    let slot = b.binary_int(Binary::Add, slot, 8);
    b.push(Op::Accumulate(Binary::Add), &[counters, slot, short], &[]);

    let (mut counters, mut tickets) = ([0; 3], vec![0; GROUPS as usize]);
    run(&*driver, &finish(b, 1), GROUPS as u32, &mut [&mut counters, &mut tickets], &[]);
    assert_eq!(counters, [GROUPS, (GROUPS as f32 / 2.0).to_bits().into(), GROUPS / 4 * 0x1_0001_0001_0001]);
    tickets.sort_unstable();
    assert!(tickets.into_iter().eq(0..GROUPS));
}
