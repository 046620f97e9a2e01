//! What moves between the host and a device that has its own memory.

use crate::{devices, double, lineup};
use trefoil::{Device, Result, kernel, parallel};

pub fn devices_with_own_memory(options: &str) -> impl Iterator<Item = Device> + use<> {
    let names = lineup::names().filter(|name| !["interp", "cpu"].iter().any(|kind| name.starts_with(kind)));
    Vec::from_iter(names.map(|name| lineup::open(&format!("{name}{options}")))).into_iter()
}

pub fn moved(device: &Device) -> (u64, u64) {
    (device.stats().bytes_to_device, device.stats().bytes_to_host)
}

#[kernel]
fn add_doubles(x: &[u32], only_measured: &mut [u8], only_read: &mut [u32], out: &mut [u32]) {
    let mut doubled = vec![0; x.len()];
    double(x, &mut doubled);
    for i in parallel(0..out.len()) {
        out[i] += doubled[i] + only_read[0] + only_measured.len() as u32;
    }
}

#[test]
fn only_what_is_accessed_goes_in_and_only_what_is_written_comes_back() -> Result<()> {
    for device in devices_with_own_memory("") {
        let mut out = [1; 50];
        add_doubles::run(&device, &[10; 100], &mut [0; 7000], &mut [300], &mut out)?;
        assert_eq!((out, moved(&device)), ([7321; 50], (400 + 4 + 200, 200)), "{device:?}");
    }
    Ok(())
}

#[kernel]
fn dot(x: &[u32], y: &[u32]) -> u32 {
    let mut sum = 0;
    for i in parallel(0..x.len()) {
        sum += x[i] * y[i];
    }
    sum
}

#[test]
fn an_input_that_is_passed_twice_goes_in_once() -> Result<()> {
    for device in devices_with_own_memory("") {
        let x = [3; 100];
        assert_eq!((dot::run(&device, &x, &x)?, moved(&device)), (900, (400, 0)), "{device:?}");
    }
    Ok(())
}

#[kernel]
fn double_the_middle(x: &[u32], out: &mut [u32], every_other: &mut [u32]) {
    for i in parallel(10..30) {
        out[i] = 2 * x[i];
        every_other[2 * i] = x[i];
    }
}

#[test]
fn what_is_surely_written_does_not_go_in() -> Result<()> {
    for device in devices_with_own_memory("") {
        let (mut out, mut every_other) = ([1; 100], [1; 100]);
        double_the_middle::run(&device, &[4; 100], &mut out, &mut every_other)?;
        assert_eq!((out.iter().sum::<u32>(), every_other.iter().sum::<u32>()), (240, 160), "{device:?}");
        assert_eq!(moved(&device), (4 * (20 + 39), 4 * (20 + 39)), "{device:?}");
    }
    Ok(())
}

#[test]
fn copies_of_any_size_arrive_whole_and_touch_nothing_else() -> Result<()> {
    let values = Vec::from_iter((0..(5 << 20) + 3_u32).map(|i| (i ^ i >> 9 ^ i >> 17) as u8));
    for device in devices_with_own_memory("") {
        for len in [1, 4097, (256 << 10) - 1, (256 << 10) + 1, (2 << 20) + 1, values.len()] {
            let mut buffer = device.zeros::<u8>(len + 2)?;
            buffer.slice_mut(1..=len)?.write(&values[..len])?;
            assert!(buffer.to_vec()? == [&[0], &values[..len], &[0]].concat(), "{len} bytes on {device:?}");
        }
    }
    Ok(())
}

#[test]
fn a_buffer_starts_as_zeros_where_another_lay() -> Result<()> {
    for device in devices("") {
        drop(device.upload(&[u64::MAX; 1000])?);
        assert_eq!(device.zeros::<u64>(1000)?.to_vec()?, [0; 1000], "{device:?}");
    }
    Ok(())
}
