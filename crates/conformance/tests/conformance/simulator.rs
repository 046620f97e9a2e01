//! The simulator runs right kernels, and names what is wrong with others.

use trefoil_conformance::Simulator;
use trefoil_ir::{
    Binary, Builder, Compare, Error, Loc, Module, Op, Result,
    Scalar::{F32, U32, U64},
    ThreadOp::{self, *},
    Type, Value, text,
};
use trefoil_runtime::{Address, Driver, Kernel, Operand, Program};

const THREADS: u32 = 64;

/// The parameters of a kernel, with the numbers as `u64`.
#[derive(Clone, Copy)]
struct Params {
    group: Value,
    thread: Value,
    input: Value,
    out: Value,
}

/// Runs two groups on `0..128` and on 128 elements of garbage, and gives those afterwards.
fn run(body: impl FnOnce(&mut Builder, Params)) -> Result<Vec<u64>> {
    let mut b = Builder::new("probe", Loc::default());
    let numbers = [(); 2].map(|()| b.param(U32, false));
    let [input, out] = [false, true].map(|mutable| b.param(Type::Array(U64), mutable));
    let [group, thread] = numbers.map(|number| b.cast(U64, number));
    body(&mut b, Params { group, thread, input, out });
    let mut module = Module::default();
    module.functions.push(b.finish(&[]));

    let empty = text::parse("empty.tir", "version 1 fn @empty() {}")?;
    let program = Program::from_untrusted(&empty, empty.find("empty").unwrap())?;
    let driver = Simulator::new(Simulator::SMALL_GPU);
    let code = driver.compile(&Kernel { module, threads: THREADS }, program.dump())?;
    let [input, out] = [(); 2].map(|()| Address { block: driver.allocate(1024).unwrap(), offset: 0 });
    let (mut queue, mut elements) = (driver.queue()?, Vec::from_iter(0..128_u64));
    queue.write(&input, bytemuck::cast_slice(&elements))?;
    queue.launch(&code, 2, &[Operand::Array(&input), Operand::Array(&out)])?;
    queue.read(bytemuck::cast_slice_mut(&mut elements), &out)?;
    Ok(elements)
}

#[track_caller]
fn assert_refused(complaint: &str, body: impl FnOnce(&mut Builder, Params)) {
    let outcome = run(body);
    let is_named = |text: &str| text.contains("`probe`") && text.contains(complaint);
    assert!(matches!(&outcome, Err(Error::Internal(text)) if is_named(text)), "{outcome:?}");
}

fn array(b: &mut Builder, op: ThreadOp, length: u64) -> Value {
    let length = b.literal(length);
    b.op(op.into(), &[length])
}

fn barrier(b: &mut Builder) {
    b.push(Barrier.into(), &[], &[]);
}

fn in_first_thread(
    b: &mut Builder,
    p: Params,
    then: impl Fn(&mut Builder),
    otherwise: impl Fn(&mut Builder),
) {
    let is_first = b.compare_int(Compare::Eq, p.thread, 0);
    let arm = |b: &mut Builder, build: &dyn Fn(&mut Builder)| {
        build(b);
        vec![]
    };
    b.if_else(is_first, |b| arm(b, &then), |b| arm(b, &otherwise));
}

/// Each thread takes the input of its mirror image in the group, and then that of its neighbour.
fn reverse_and_swap(b: &mut Builder, p: Params, waits: bool) {
    let shared = array(b, Shared(U64), THREADS.into());
    let first = b.binary_int(Binary::Mul, p.group, THREADS.into());
    let index = b.binary(Binary::Add, first, p.thread);
    let value = b.load(U64, p.input, index);
    b.store(shared, p.thread, value);
    if waits {
        barrier(b);
    }
    let mirror = b.binary_int(Binary::Xor, p.thread, 63);
    let value = b.load(U64, shared, mirror);
    let value = b.op(Exchange(1).into(), &[value]);
    b.store(p.out, index, value);
}

#[test]
fn threads_share_and_exchange_values() {
    assert_eq!(run(|b, p| reverse_and_swap(b, p, true)), Ok((0..128).map(|at| at ^ 62).collect()));
}

#[test]
fn threads_take_turns_out_of_order_and_memory_starts_as_garbage() {
    let out = run(|b, p| {
        let (counter, [zero, one]) = (array(b, Shared(U64), 1), [0_u64, 1].map(|number| b.literal(number)));
        in_first_thread(b, p, |b| b.store(counter, zero, zero), |_| {});
        barrier(b);
        let turn = b.op(FetchAdd.into(), &[counter, zero, one]);
        b.store(p.out, turn, p.thread);
    });
    let mut out = out.unwrap();
    let (order, untouched) = out.split_at_mut(64);
    assert!(!order.is_sorted() && !untouched.contains(&0));
    order.sort_unstable();
    assert_eq!(order, Vec::from_iter(0..64));
}

#[test]
fn malformed_kernels_are_refused() {
    assert_refused("cannot have this operation", |b, p| _ = b.op(Op::Len, &[p.out]));
    assert_refused("not `mut`", |b, p| b.store(p.input, p.thread, p.thread));
    assert_refused("not `mut`", |b, p| _ = b.op(FetchAdd.into(), &[p.input, p.thread, p.thread]));
    assert_refused("shared bytes", |b, _| _ = array(b, Shared(F32), 1 << 20));
    assert_refused("parameters, and the limit", |b, _| (0..500).for_each(|_| _ = b.param(U32, false)));
    assert_refused("a partner", |b, p| _ = b.op(Exchange(32).into(), &[p.thread]));
    assert_refused("16 bytes at most", |b, p| _ = b.op(LoadMany(U64, 4).into(), &[p.input, p.thread]));
    assert_refused("must take", |b, p| {
        let narrow = b.cast(U32, p.thread);
        b.op(LoadOnce(U64).into(), &[p.input, narrow]);
    });
    assert_refused("outside its region", |b, p| {
        b.begin(&[]);
        let lost = b.cast(U32, p.thread);
        b.end(&[]);
        b.cast(U64, lost);
    });
}

#[test]
fn threads_must_meet() {
    assert_refused("have ended", |b, p| in_first_thread(b, p, barrier, |_| {}));
    assert_refused("do not meet", |b, p| in_first_thread(b, p, barrier, barrier));
}

#[test]
fn wrong_accesses_are_found() {
    assert_refused("of parameter 3 lies outside", |b, p| {
        let index = b.binary_int(Binary::Add, p.thread, 65);
        b.store(p.out, index, index);
    });
    assert_refused("of private array 0 lies outside", |b, p| {
        let private = array(b, Private(U64), 63);
        b.store(private, p.thread, p.thread);
    });
    assert_refused("not aligned to 16", |b, p| _ = b.op(LoadMany(U64, 2).into(), &[p.input, p.thread]));
    assert_refused("never written", |b, p| reverse_and_swap(b, p, false));
    assert_refused("never written", |b, p| {
        let private = array(b, Private(U64), 2);
        in_first_thread(b, p, |b| b.store(private, p.group, p.group), |_| {});
        b.load(U64, private, p.group);
    });
    assert_refused("no barrier between", |b, p| {
        let shared = array(b, Shared(U64), THREADS.into());
        b.store(shared, p.thread, p.thread);
        barrier(b);
        let neighbour = b.binary_int(Binary::Xor, p.thread, 1);
        let value = b.load(U64, shared, neighbour);
        b.store(shared, p.thread, value);
    });
}

#[test]
fn a_block_must_outlive_the_commands_that_use_it() {
    let driver = Simulator::new(Simulator::PROCESSOR);
    let mut queue = driver.queue().unwrap();
    queue.clear(&Address { block: driver.allocate(256).unwrap(), offset: 0 }, 256).unwrap();
    assert!(queue.wait().unwrap_err().to_string().contains("freed while"));
}
