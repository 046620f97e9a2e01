use crate::Idle;
use trefoil_ir::Error;
use trefoil_runtime::{ArrayRef, Device, HostBlock};

#[test]
fn blocks_are_aligned_zeros() {
    let device = Idle::open("idle");
    for size in [0, 1, 63, HostBlock::LARGE - 1, HostBlock::LARGE, 3 * HostBlock::LARGE + 1] {
        let memory = device.allocate(size as u64).unwrap();
        let array = ArrayRef::device(&memory);
        assert_eq!(array.host_address().unwrap().addr().get() % 64, 0);
        assert!(array.bytes().unwrap() == vec![0; size]);
    }
}

#[test]
fn copies_touch_only_their_range_and_are_counted() {
    let device = Idle::open("idle");
    let mut memory = device.allocate(6).unwrap();
    ArrayRef::device_mut(&mut memory).slice(2..4).copy_from(&ArrayRef::host(&[7, 8])).unwrap();
    let mut bytes = [9; 5];
    ArrayRef::host_mut(&mut bytes).copy_from(&ArrayRef::device(&memory).slice(1..6)).unwrap();
    assert_eq!(bytes, [0, 7, 8, 0, 0]);
    assert_eq!((device.stats().bytes_to_device, device.stats().bytes_to_host), (2, 5));
}

#[test]
fn the_cap_counts_live_blocks_only() {
    let device = Idle::open("idle,memory=100");
    let first = device.allocate(60).unwrap();
    assert!(matches!(device.allocate(41), Err(Error::OutOfMemory { bytes: 41, .. })));
    drop(first);
    device.allocate(100).unwrap();
    assert_eq!(device.stats().peak_bytes, 100);
}

#[test]
fn a_refusal_by_the_system_leaves_no_trace() {
    let device = Idle::open("idle");
    for bytes in [1 << 60, u64::MAX] {
        assert!(matches!(device.allocate(bytes), Err(Error::OutOfMemory { .. })));
    }
    device.allocate(10).unwrap();
    assert_eq!(device.stats().peak_bytes, 10);
}
