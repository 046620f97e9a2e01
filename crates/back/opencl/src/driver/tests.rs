use super::*;
use crate::tests::{allocate, array, begin, driver, finish, run};
use trefoil_ir::{Binary, Op, Scalar, ThreadOp};
use trefoil_runtime::Operand;

/// A driver with a context of its own, and the settings of a discrete GPU.
fn separate(cache: Option<DiskCache>) -> Option<OpenCl> {
    driver()?;
    let context = Box::leak(Box::new(Context::new(&Device::all().unwrap()[0]).unwrap()));
    Some(OpenCl { context, cache, floats: context.device.properties.floats, stages: true })
}

/// Adds its scalar to the first word of its array.
fn adder() -> Kernel {
    let (mut b, zero, _) = begin();
    let (array, term) = (array(&mut b), b.param(Scalar::U64, false));
    b.push(Op::Accumulate(Binary::Add), &[array, zero, term], &[]);
    finish(b, 1)
}

fn add_two_and_three(driver: &dyn Driver) -> u64 {
    let mut sum = [2];
    run(driver, &adder(), 1, &mut [&mut sum], &[3u64.into()]);
    sum[0]
}

#[test]
fn ranges_of_any_size_are_written_cleared_copied_and_read() {
    let (Some(plain), Some(staged)) = (driver(), separate(None)) else { return };
    for driver in [&*plain, &staged] {
        let mut queue = driver.queue().unwrap();
        for size in [0, 1, 16, 1001, (64 << 10) + 1, (17 << 20) + 3] {
            let block = allocate(driver, 3 * size + 16).block;
            let at = |offset: usize| Address { block: block.clone(), offset: offset as u64 };
            let mut expected: Vec<u8> = (0..3 * size + 16).map(|n| (n % 251 + 1) as u8).collect();
            queue.write(&at(0), &expected.clone()).unwrap();
            queue.copy(&at(size + 1), &at(0), size as u64).unwrap();
            expected.copy_within(..size, size + 1);
            queue.clear(&at(2 * size + 16), size as u64).unwrap();
            expected[2 * size + 16..].fill(0);
            queue.write(&at(3), &vec![7; size / 2]).unwrap();
            expected[3..][..size / 2].fill(7);

            let mut found = vec![0; expected.len() - 1];
            queue.read(&mut [], &at(expected.len())).unwrap();
            queue.read(&mut found, &at(1)).unwrap();
            assert!(found == expected[1..], "size {size}");
        }
    }
}

#[test]
fn threads_launch_one_kernel_with_their_own_operands() {
    const LAUNCHES: u64 = 600;
    let Some(driver) = driver() else { return };
    let code = driver.compile(&adder(), &Dump::default()).unwrap();
    let add_up = |term: u64| {
        let (mut queue, sum, mut found) = (driver.queue().unwrap(), allocate(&*driver, 8), [0; 8]);
        queue.clear(&sum, 8).unwrap();
        for _ in 0..LAUNCHES {
            queue.launch(&code, 1, &[Operand::Array(&sum), Operand::Scalar(term.into())]).unwrap();
        }
        queue.read(&mut found, &sum).unwrap();
        assert_eq!(u64::from_le_bytes(found), LAUNCHES * term);
        assert!(matches!(queue.launch(&code, 1, &[Operand::Array(&sum)]), Err(Error::Internal(_))));
    };
    std::thread::scope(|scope| (1..5).for_each(|term| drop(scope.spawn(move || add_up(term)))));
}

#[test]
fn all_works_after_memory_has_run_out() {
    let Some(driver) = separate(None) else { return };
    let memory_bytes = driver.context.device.properties.memory_bytes;
    for bytes in [memory_bytes.next_multiple_of(256) + 256, u64::MAX - 255] {
        assert!(matches!(driver.allocate(bytes), Err(Error::OutOfMemory { .. })));
    }
    // Whether the device has this in one piece or not, it is free again afterwards.
    assert!(matches!(driver.allocate(memory_bytes / 256 * 256), Ok(_) | Err(Error::OutOfMemory { .. })));
    assert_eq!(add_two_and_three(&driver), 5);
}

#[test]
fn a_lost_context_fails_every_call() {
    let Some(driver) = separate(None) else { return };
    let (mut queue, address) = (driver.queue().unwrap(), allocate(&driver, 8));
    driver.context.lose(api::Status::OUT_OF_RESOURCES);
    let errors = [
        driver.allocate(256).err(),
        driver.compile(&adder(), &Dump::default()).err(),
        driver.queue().err(),
        queue.clear(&address, 0).err(),
        queue.read(&mut [0], &address).err(),
        queue.wait().err(),
    ];
    for error in errors {
        assert!(matches!(error, Some(Error::Unavailable(text)) if text.contains("lost its context")));
    }
}

#[test]
fn a_cached_binary_is_used_and_a_failed_build_shows_the_log() {
    let folder = tempfile::tempdir().unwrap();
    let Some(driver) = separate(Some(DiskCache::at(folder.path().into()))) else { return };
    let entries = || -> Vec<_> {
        let files =
            folder.path().read_dir().unwrap().flat_map(|folder| folder.unwrap().path().read_dir().unwrap());
        files.map(|file| file.unwrap().metadata().unwrap().modified().unwrap()).collect()
    };
    assert_eq!(add_two_and_three(&driver), 5);
    let stored = entries();
    assert_eq!(add_two_and_three(&driver), 5);
    assert_eq!((stored.len(), entries()), (1, stored));

    let (mut b, ..) = begin();
    let nowhere = b.label();
    b.exit(nowhere);
    let error = driver.compile(&finish(b, 1), &Dump::default()).err();
    assert!(matches!(error, Some(Error::Internal(text)) if text.contains("label0")));
}

#[test]
fn too_much_local_memory_is_refused() {
    let Some(driver) = driver() else { return };
    let (mut b, _, thread) = begin();
    let output = array(&mut b);
    let length = b.literal(Device::all().unwrap()[0].properties.local_bytes + 16);
    let (shared, byte) = (b.op(ThreadOp::Shared(Scalar::U8).into(), &[length]), b.literal(1u8));
    b.store(shared, thread, byte);
    let byte = b.op(ThreadOp::LoadOnce(Scalar::U8).into(), &[shared, thread]);
    b.store(output, thread, byte);
    // Some compilers refuse it themselves, in their own words.
    let error = driver.compile(&finish(b, 1), &Dump::default()).err().unwrap().to_string();
    assert!(error.contains("local memory") || error.contains("shared data"), "{error}");
}

#[test]
fn a_device_past_the_last_is_unavailable() {
    assert!(matches!(open(count().unwrap_or(0)), Err(Error::Unavailable(_))));
}

#[test]
#[cfg(target_os = "linux")]
fn the_process_keeps_its_signal_handlers() {
    let Some(driver) = driver() else { return };
    assert_eq!(add_two_and_three(&*driver), 5);
    let status = std::fs::read_to_string("/proc/self/status").unwrap();
    let caught = status.lines().find_map(|line| line.strip_prefix("SigCgt:")).unwrap();
    let caught = u64::from_str_radix(caught.trim(), 16).unwrap();
    // Rust's own are for stack overflows.
    let signals: Vec<_> = (1..32).filter(|signal| caught >> (signal - 1) & 1 == 1).collect();
    assert_eq!(signals, [libc::SIGBUS, libc::SIGSEGV]);
}
