use crate::{LARGE, devices, double, interprets, through_temporary};
use trefoil::{Error, Result, kernel, parallel};

fn ramp(len: usize) -> Vec<u32> {
    (0..len as u32).collect()
}

/// `from` and `to` may be one element, so each load has to wait for the store before it.
#[kernel]
fn shuffle_rows(rows: &mut [u32], from: usize, to: usize) {
    for row in parallel(0..rows.len() / 4) {
        for _ in 0..20 {
            let before = rows[4 * row + from];
            rows[4 * row + to] = before + 1;
            rows[4 * row + 3] += rows[4 * row + from];
        }
    }
}

#[test]
fn loads_stay_behind_stores_to_the_same_array() -> Result<()> {
    for device in devices("") {
        for (from, to) in [(0, 0), (0, 1), (2, 3), (3, 1)] {
            let (mut rows, mut expected) = (ramp(4 * 67), ramp(4 * 67));
            shuffle_rows(&mut expected, from, to);
            shuffle_rows::run(&device, &mut rows, from, to)?;
            assert_eq!(rows, expected, "{device:?}, from {from} to {to}");
        }
    }
    Ok(())
}

#[kernel]
fn add(a: &[u32], b: &[u32], out: &mut [u32]) {
    for i in parallel(0..out.len()) {
        out[i] = a[i] + b[i];
    }
}

#[test]
fn one_array_may_be_passed_twice() -> Result<()> {
    for device in devices("") {
        let (host, mut out) = (ramp(101), vec![0; 100]);
        add::run(&device, &host, &host[1..], &mut out)?;
        assert!(out.iter().zip(0..).all(|(&sum, i)| sum == 2 * i + 1));
        let buffer = device.upload(&host)?;
        add::run(&device, &buffer, &buffer, &mut out)?;
        assert!(out.iter().zip(0..).all(|(&sum, i)| sum == 2 * i));
    }
    Ok(())
}

#[kernel]
fn double_then_add_neighbour(x: &[u32], doubled: &mut [u32], out: &mut [u32]) {
    double(x, doubled);
    for i in parallel(0..x.len()) {
        out[i] = doubled[i] + doubled[(i + 1).min(x.len() - 1)];
    }
}

#[test]
fn a_loop_sees_all_that_the_loop_before_wrote() -> Result<()> {
    let (x, mut expected) = (ramp(LARGE), vec![0; LARGE]);
    double_then_add_neighbour(&x, &mut vec![0; LARGE], &mut expected);
    for device in devices("") {
        let mut out = vec![0; LARGE];
        double_then_add_neighbour::run(&device, &x, &mut vec![0; LARGE], &mut out)?;
        assert!(out == expected, "{device:?}");
    }
    Ok(())
}

/// Writes each position in a range, but for every third, with its own low byte.
#[kernel]
fn number(out: &mut [u8], start: usize, end: usize) {
    for i in parallel(start..end) {
        if i % 3 != 1 {
            out[i] = i as u8;
        }
    }
}

#[test]
fn indices_are_global_and_untouched_elements_keep_their_values() -> Result<()> {
    let (start, end) = (1001, LARGE - 77);
    let mut expected = vec![9; LARGE];
    number(&mut expected, start, end);
    for device in devices("") {
        let mut host = vec![9_u8; LARGE];
        let mut buffer = device.upload(&host)?;
        number::run(&device, &mut host, start, end)?;
        number::run(&device, &mut buffer, start, end)?;
        assert!(host == expected && buffer.to_vec()? == expected, "{device:?}");
    }
    Ok(())
}

#[test]
fn positions_past_32_bits_are_reached() -> Result<()> {
    // On a processor, only the pages that are touched take memory.
    for device in devices("").into_iter().filter(|device| !interprets(device)) {
        let mut buffer = device.zeros::<u8>((1 << 32) + 100)?;
        for start in [(1 << 31) - 100, (1 << 32) - 100] {
            number::run(&device, &mut buffer, start, start + 200)?;
            let expected: Vec<_> =
                (start..start + 200).map(|i| if i % 3 == 1 { 0 } else { i as u8 }).collect();
            assert_eq!(buffer.slice(start..start + 200)?.to_vec()?, expected);
        }
        assert_eq!(buffer.slice(..100)?.to_vec()?, [0; 100]);
    }
    Ok(())
}

/// Its temporary cannot go in batches.
#[kernel]
fn through_scattered_temporary(len: usize, position: usize) -> u32 {
    let mut counts = vec![0_u32; len];
    for i in parallel(0..4 * len) {
        counts[i * 7919 % len] += 1;
    }
    counts[position]
}

#[test]
fn the_cap_covers_buffers_and_temporaries() -> Result<()> {
    for device in devices(",memory=64KiB") {
        let held = device.zeros::<u8>(40 << 10)?;
        assert!(matches!(device.upload(&[0_u8; 30 << 10]), Err(Error::OutOfMemory { bytes: 30_720, .. })));
        let error = through_scattered_temporary::run(&device, 10_000, 7).unwrap_err();
        assert!(matches!(error, Error::OutOfMemory { .. }) && error.to_string().contains("memory=65536"));
        drop(held);
        assert_eq!(through_scattered_temporary::run(&device, 10_000, 7)?, 4);
        assert!((40_000..=65_536).contains(&device.stats().peak_bytes));
    }
    Ok(())
}

#[test]
fn sizes_beyond_any_machine_are_errors() -> Result<()> {
    for device in devices("") {
        for len in [1 << 55, usize::MAX / 4 + 2, usize::MAX] {
            assert!(matches!(device.zeros::<u32>(len), Err(Error::OutOfMemory { .. })));
        }
        assert!(matches!(through_temporary::run(&device, 1 << 55, 0), Err(Error::OutOfMemory { .. })));
        // Where the size in bytes overflows, the plain function panics.
        let error = through_temporary::run(&device, usize::MAX / 4 + 2, 0).unwrap_err();
        assert!(matches!(error, Error::Fault { message, .. } if message == "capacity overflow"));
        assert_eq!(through_temporary::run(&device, 5, 4)?, 16);
    }
    Ok(())
}

#[test]
fn a_large_temporary_starts_as_zeros_in_each_call() -> Result<()> {
    for device in devices("") {
        for _ in 0..3 {
            assert_eq!(through_temporary::run(&device, 1 << 20, 1000)?, 1_000_000);
        }
    }
    Ok(())
}
