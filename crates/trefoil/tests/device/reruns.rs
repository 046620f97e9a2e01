//! A GPU repeats its last launch for as long as that fits.

use crate::devices;
use trefoil::{Result, kernel, parallel};

#[kernel]
fn shifted_copy(x: &[u32], shift: usize, count: usize, addend: u32, out: &mut [u32]) {
    for i in parallel(0..count) {
        out[i] = x[i + shift] + addend;
    }
}

/// Each call here differs from the one before in one way.
#[test]
fn a_call_like_the_last_still_has_its_own_bounds_checks_and_alignment() -> Result<()> {
    let values: Vec<u32> = (0..5000).collect();
    for device in devices("") {
        let (x, mut out) = (device.upload(&values)?, device.zeros(4096)?);
        let mut expected = vec![0; 4096];
        let calls = [
            (0, 0, 4096, 1),
            (0, 0, 4096, 2),
            (1, 0, 4096, 2),
            (0, 0, 4096, 3),
            (0, 0, 100, 4),
            (0, 4, 100, 4),
        ];
        for (first, shift, count, addend) in calls {
            shifted_copy::run(&device, &x.slice(first..first + 4200)?, shift, count, addend, &mut out)?;
            shifted_copy(&values[first..], shift, count, addend, &mut expected);
            assert!(out.to_vec()? == expected, "{device:?}: {first}, {shift}, {count}, {addend}");
        }
        assert!(shifted_copy::run(&device, &x.slice(..4200)?, 4104, 100, 4, &mut out).is_err(), "{device:?}");
    }
    Ok(())
}
