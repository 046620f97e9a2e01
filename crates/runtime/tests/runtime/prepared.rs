use crate::program;
use std::sync::{
    Arc,
    atomic::{AtomicU32, Ordering::Relaxed},
};
use trefoil_ir::Error;
use trefoil_runtime::Prepared;

#[test]
fn threads_that_ask_at_once_share_one_value_for_each_device() {
    let (program, made) = (program(), AtomicU32::new(0));
    let devices: [Prepared<usize>; 3] = Default::default();
    std::thread::scope(|scope| {
        for position in (0..devices.len()).cycle().take(12) {
            let (device, program, made) = (&devices[position], &program, &made);
            let make = move || {
                made.fetch_add(1, Relaxed);
                Ok(position)
            };
            scope.spawn(move || assert_eq!(device.get_or_make(program, make), Ok(&position)));
        }
    });
    assert_eq!(made.into_inner(), 3);
}

#[test]
fn a_failure_is_not_kept() {
    let (program, device) = (program(), Prepared::default());
    assert!(device.get_or_make(&program, || Err(Error::Internal("once".into()))).is_err());
    assert_eq!(device.get_or_make(&program, || Ok(1)), Ok(&1));
}

#[test]
fn a_value_goes_with_its_device_or_its_program() {
    let (code, program) = (Arc::new(()), program());
    for _ in 0..3 {
        let device = Prepared::default();
        device.get_or_make(&program, || Ok(code.clone())).unwrap();
        assert_eq!(Arc::strong_count(&code), 2);
    }
    assert_eq!(Arc::strong_count(&code), 1);

    let device = Prepared::default();
    device.get_or_make(&program, || Ok(code.clone())).unwrap();
    drop(program);
    assert_eq!(Arc::strong_count(&code), 1);
}
