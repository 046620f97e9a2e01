//! The driver, against a mock of NVIDIA's library.

use super::{
    api::OUT_OF_MEMORY,
    mock::{API, CONTEXTS, MEMORY_BYTES, gpu, plug_in},
    queue::BOUNCE_BYTES,
    *,
};
use trefoil_ir::{Builder, Loc, Module, Scalar};
use trefoil_runtime::{Address, Operand};

const MIB: usize = 1 << 20;

fn open_mock() -> (Cuda, usize) {
    let index = plug_in([9, 0]);
    (Cuda::open(&API, index, None).unwrap(), index)
}

fn block(cuda: &Cuda, bytes: usize, offset: u64) -> Address {
    Address { block: cuda.allocate((bytes as u64 + offset + 1).next_multiple_of(256)).unwrap(), offset }
}

fn pattern(bytes: usize, seed: usize) -> Vec<u8> {
    (0..bytes).map(|at| ((at + seed) % 251) as u8).collect()
}

fn round_trip(cuda: &Cuda, queue: &mut dyn Queue, bytes: usize, seed: usize) -> Result<()> {
    let (at, data, mut back) = (block(cuda, bytes, 3), pattern(bytes, seed), vec![0; bytes]);
    queue.write(&at, &data)?;
    queue.read(&mut back, &at)?;
    assert!(back == data, "{bytes} bytes came back changed");
    Ok(())
}

/// A kernel with one `i8` parameter and a private array.
fn kernel(private_bytes: u64) -> Kernel {
    let mut b = Builder::new("kernel", Loc::default());
    for ty in [Scalar::U32, Scalar::U32, Scalar::I8] {
        b.param(ty, false);
    }
    let length = b.literal(private_bytes);
    b.op(ThreadOp::Private(Scalar::U8).into(), &[length]);
    let mut module = Module::default();
    module.functions.push(b.finish(&[]));
    Kernel { module, threads: 64 }
}

fn compile(cuda: &Cuda, private_bytes: u64) -> Result<Handle> {
    cuda.compile(&kernel(private_bytes), &Dump::default())
}

#[test]
fn a_missing_library_or_gpu_is_unavailable() {
    let unavailable = |error| match error {
        Some(Error::Unavailable(message)) => message,
        other => panic!("{other:?}"),
    };
    assert!(
        unavailable(Api::open("libtrefoil-has-no-such-driver.so").err()).contains("install NVIDIA's driver")
    );
    assert!(unavailable(Cuda::open(&API, 1000, None).err()).contains("no `cuda:1000`"));
    assert!(unavailable(Cuda::open(&API, plug_in([3, 5]), None).err()).contains("too old"));
}

#[test]
fn the_target_follows_the_capability() {
    for (capability, target) in
        [([5, 2], Target::Maxwell), ([7, 5], Target::Volta), ([12, 0], Target::Ampere)]
    {
        assert_eq!(Cuda::open(&API, plug_in(capability), None).unwrap().target, target);
    }
    assert_eq!(open_mock().0.describe(), "Mock, 1.0 GiB, compute capability 9.0, driver for CUDA 12.4");
}

#[test]
fn copies_of_awkward_sizes_arrive_whole() {
    let (cuda, _) = open_mock();
    let mut queue = cuda.queue().unwrap();
    for edge in [1, BOUNCE_BYTES, MIB, 4 * MIB, 17 * MIB, 72 * MIB] {
        (edge - 1..=edge + 1).for_each(|bytes| round_trip(&cuda, &mut *queue, bytes, bytes).unwrap());
    }
}

#[test]
fn commands_keep_their_order_as_the_bounce_buffer_fills() {
    let (cuda, _) = open_mock();
    let mut queue = cuda.queue().unwrap();
    let mut expected = pattern(4 * BOUNCE_BYTES, 0);
    let [first, second] = [(); 2].map(|()| block(&cuda, expected.len(), 0));
    for (offset, piece) in (0..).step_by(10_007).zip(expected.chunks(10_007)) {
        queue.write(&Address { offset, ..first.clone() }, piece).unwrap();
    }
    queue.clear(&Address { offset: 5, ..first.clone() }, 100).unwrap();
    expected[5..105].fill(0);
    queue.copy(&second, &first, expected.len() as u64).unwrap();
    let mut back = vec![0; expected.len()];
    queue.read(&mut back, &second).unwrap();
    assert!(back == expected);
    assert!(matches!(queue.clear(&first, 1 << 40), Err(Error::Internal(_))));
}

#[test]
fn threads_share_bounded_staging_and_nothing_leaks() {
    let (cuda, index) = open_mock();
    std::thread::scope(|scope| {
        for seed in 0..16 {
            let cuda = &cuda;
            scope.spawn(move || round_trip(cuda, &mut *cuda.queue().unwrap(), seed * MIB / 3, seed).unwrap());
        }
    });
    assert!(gpu(index).objects.values().map(Vec::len).sum::<usize>() < 145 * MIB);
    let survivors = (block(&cuda, 1, 0), compile(&cuda, 4).unwrap(), cuda.queue().unwrap());
    drop(cuda);
    std::thread::spawn(|| drop(survivors)).join().unwrap();
    assert!(gpu(index).objects.is_empty());
}

#[test]
fn the_callers_context_stays_current() {
    let ((cuda, own), (_, other)) = (open_mock(), open_mock());
    for stack in [vec![], vec![other + 1], vec![own + 1]] {
        CONTEXTS.set(stack.clone());
        round_trip(&cuda, &mut *cuda.queue().unwrap(), MIB, 0).unwrap();
        assert_eq!(CONTEXTS.take(), stack);
    }
}

#[test]
fn all_works_after_running_out_of_memory() {
    let (cuda, index) = open_mock();
    let (mut queue, code) = (cuda.queue().unwrap(), compile(&cuda, 4).unwrap());
    let operands = [Operand::Scalar((-2i8).into())];
    let bytes = |error| match error {
        Some(Error::OutOfMemory { bytes, .. }) => bytes as usize,
        other => panic!("{other:?}"),
    };
    gpu(index).failures.extend([("cuMemHostAlloc", OUT_OF_MEMORY), ("cuLaunchKernel", OUT_OF_MEMORY)]);
    assert_eq!(bytes(cuda.allocate(2 * MEMORY_BYTES as u64).err()), 2 * MEMORY_BYTES);
    assert_eq!(bytes(cuda.queue().err()), BOUNCE_BYTES);
    assert_eq!(bytes(round_trip(&cuda, &mut *queue, MIB, 0).err()), 8 * MIB);
    assert_eq!(bytes(queue.launch(&code, 7, &operands).err()), 16 * MIB);

    gpu(index).failures.clear();
    round_trip(&cuda, &mut *queue, MIB, 0).unwrap();
    queue.launch(&code, 7, &operands).unwrap();
    assert!(matches!(queue.launch(&code, 7, &[]), Err(Error::Internal(_))));
    assert_eq!(gpu(index).launches, [(7, 64, -2i32 as u32)]);

    // The buffers that are pinned by now serve for a copy that would like more.
    gpu(index).failures.insert("cuMemHostAlloc", OUT_OF_MEMORY);
    round_trip(&cuda, &mut *queue, 9 * MIB, 0).unwrap();
}

#[test]
fn a_lost_context_is_reported_by_every_later_call() {
    for call in ["cuStreamSynchronize", "cuMemcpyHtoDAsync_v2", "cuEventRecord", "cuMemcpyDtoHAsync_v2"] {
        let (cuda, index) = open_mock();
        let (mut queue, at, code) = (cuda.queue().unwrap(), block(&cuda, 8, 0), compile(&cuda, 4).unwrap());
        gpu(index).failures.insert(call, 700);
        let lost = round_trip(&cuda, &mut *queue, 5 * MIB, 0).unwrap_err();
        assert!(
            matches!(&lost, Error::Unavailable(text) if text.contains("lost (mock trouble, CUDA error 700)"))
        );
        gpu(index).failures.clear();
        let errors = [
            cuda.allocate(256).err(),
            cuda.queue().err(),
            compile(&cuda, 4).err(),
            queue.clear(&at, 0).err(),
            queue.copy(&at, &at, 0).err(),
            queue.write(&at, &[1]).err(),
            queue.read(&mut [], &at).err(),
            queue.launch(&code, 1, &[Operand::Scalar(0i8.into())]).err(),
            queue.wait().err(),
        ];
        errors.into_iter().for_each(|error| assert_eq!(error.as_ref(), Some(&lost)));
    }
}

#[test]
fn long_runs_of_launches_become_graphs_and_keep_their_order_and_operands() {
    for failing in ["nothing", "cuGraphAddKernelNode", "cuGraphExecKernelNodeSetParams", "cuGraphLaunch"] {
        let (cuda, index) = open_mock();
        let (mut queue, codes) =
            (cuda.queue().unwrap(), [4, 8, 12].map(|bytes| compile(&cuda, bytes).unwrap()));
        gpu(index).failures.insert(failing, OUT_OF_MEMORY);
        let launches: Vec<_> = (0..1000_u32).map(|step| (1 + step / 300, 64, step % 7)).collect();
        for (step, &(groups, _, operand)) in launches.iter().enumerate() {
            queue.launch(&codes[step % 3], groups, &[Operand::Scalar((operand as i8).into())]).unwrap();
            if step % 450 == 449 {
                queue.clear(&block(&cuda, 1, 0), 0).unwrap();
                assert_eq!(gpu(index).launches.len(), step + 1);
            }
        }
        queue.wait().unwrap();
        assert!(gpu(index).launches == launches, "{failing}");
        assert!(failing != "nothing" || gpu(index).graph_launches > 25);
        drop((queue, codes, cuda));
        assert!(gpu(index).objects.is_empty(), "{failing}");
    }
}

#[test]
fn a_refusal_carries_the_log_or_the_limit() {
    let (cuda, index) = open_mock();
    gpu(index).failures.insert("cuLinkAddData_v2", 218);
    assert!(matches!(compile(&cuda, 4), Err(Error::Internal(text)) if text.ends_with("line 7: mock log")));
    assert!(
        matches!(compile(&cuda, 1 << 20), Err(Error::Unsupported { message, .. }) if message.contains("512000"))
    );
    assert!(gpu(index).objects.is_empty());
}

#[test]
fn machine_code_is_cached_by_text_and_capability() {
    let folder = tempfile::tempdir().unwrap();
    for (capability, private_bytes, compilations) in
        [([8, 0], 4, 1), ([8, 0], 4, 0), ([8, 0], 8, 1), ([8, 6], 4, 1)]
    {
        let index = plug_in(capability);
        let cuda = Cuda::open(&API, index, Some(DiskCache::at(folder.path().into()))).unwrap();
        compile(&cuda, private_bytes).unwrap();
        assert_eq!(gpu(index).compilations, compilations);
    }
}
