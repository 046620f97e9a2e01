//! A GPU repeats its last launch for as long as that fits.

use crate::devices;
use trefoil::{Error, Result, kernel, parallel};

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

/// Three launches a step, of which one changes with each step and one can fault.
#[kernel]
fn stir(steps: u32, stray_step: u32, x: &mut [u32], y: &mut [u32]) {
    for step in 0..steps {
        for i in parallel(0..x.len()) {
            y[i] = x[(i + 1) % x.len()].wrapping_mul(3).wrapping_add(step);
        }
        for i in parallel(1..x.len()) {
            x[i] ^= y[i - 1];
        }
        for i in parallel(0..x.len()) {
            y[i] = x[x[i] as usize % x.len() + (step == stray_step) as usize * 1000];
        }
    }
}

/// On `cuda`, such a loop runs as graphs.
#[test]
fn a_long_time_loop_keeps_its_steps_apart_and_stops_at_its_fault() -> Result<()> {
    let start = || (Vec::from_iter(0..50), vec![0; 50]);
    let mut expected = start();
    stir(333, u32::MAX, &mut expected.0, &mut expected.1);
    for device in devices("") {
        let (mut x, mut y) = start();
        assert!(
            matches!(stir::run(&device, 333, 300, &mut x, &mut y), Err(Error::Fault { .. })),
            "{device:?}"
        );
        (x, y) = start();
        stir::run(&device, 333, u32::MAX, &mut x, &mut y)?;
        assert_eq!((x, y), expected, "{device:?}");
    }
    Ok(())
}
