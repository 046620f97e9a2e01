//! Random trees of tasks end as they do on `interp`. `TREFOIL_TEST_TREES=FIRST..END` runs other seeds.

use std::ops::Range;
use trefoil_conformance::{Target, task_tree, usual_devices};
use trefoil_ir::Error;

fn seeds(count: u64) -> Range<u64> {
    let Ok(chosen) = std::env::var("TREFOIL_TEST_TREES") else { return 0..count };
    let (first, end) = chosen.split_once("..").unwrap();
    first.parse().unwrap()..end.parse().unwrap()
}

fn assert_agree(device: &str, count: u64, has_channels: bool) {
    let (mut reference, mut target) =
        (Target::open(Target::REFERENCE).unwrap(), Target::open(device).unwrap());
    let mut faults = 0;
    for seed in seeds(count) {
        println!("seed {seed} on {device}");
        let (case, program) = task_tree(seed, has_channels).unwrap();
        let expected = reference.run(&program, &case);
        assert!(
            matches!(expected.results, Ok(_) | Err(Error::Fault { .. })),
            "{:?}\n{}",
            expected.results,
            case.module
        );
        faults += usize::from(expected.results.is_err());
        if let Some(difference) = target.run(&program, &case).difference(&expected, &case) {
            panic!("seed {seed} on {device}: {difference}\n{}", case.module);
        }
    }
    assert!(
        seeds(count).count() < 30 || (1..seeds(count).count() / 2).contains(&faults),
        "{faults} trees have a fault"
    );
}

#[test]
fn on_the_usual_devices() {
    for device in usual_devices().unwrap() {
        let has_channels = ["cpu", "fpga"].iter().any(|kind| device.starts_with(kind));
        assert_agree(&device, if device.starts_with("opencl") { 10 } else { 60 }, has_channels);
    }
}

#[test]
fn on_a_chip_with_short_queues_and_stalls() {
    assert_agree("fpga,link=netlist,stalls=random,queue=2,timeout=120", 40, true);
}

#[test]
fn when_the_host_creates_them() {
    assert_agree("fpga,link=netlist,stalls=random,queue=2,timeout=120,tasks=host", 15, false);
}

#[test]
fn on_ranks() {
    assert_agree("mpi~3,each=interp", 60, true);
}

#[test]
fn in_batches() {
    assert_agree("simulator,batch=300", 30, false);
}
