use crate::{devices, double};
use trefoil::{Buffer, Device, Error, Result, kernel, parallel};

fn refusal<T: std::fmt::Debug>(result: Result<T>) -> String {
    match result {
        Err(Error::Invalid { message, .. }) => message,
        other => panic!("{other:?}"),
    }
}

#[test]
fn buffers_stay_on_the_device_between_calls() -> Result<()> {
    for device in devices("") {
        let (mut a, mut b) = (device.upload(&[1, 2, 3])?, device.zeros::<u32>(3)?);
        for _ in 0..3 {
            double::run(&device, &a, &mut b)?;
            std::mem::swap(&mut a, &mut b);
        }
        assert_eq!(a.to_vec()?, [8, 16, 24]);
        let stats = device.stats();
        assert_eq!((stats.bytes_to_device, stats.bytes_to_host, stats.peak_bytes), (12, 12, 24));
        assert!(stats.launches >= 3);
    }
    Ok(())
}

#[test]
fn sub_ranges_are_arguments_with_bounds_of_their_own() -> Result<()> {
    for device in devices("") {
        let mut buffer = device.upload(&[1_u32, 2, 3, 4, 5, 6, 7])?;
        let (front, mut back) = buffer.split_at_mut(3)?;
        double::run(&device, &front.slice(1..)?, &mut back.slice_mut(1..=2)?)?;
        let too_short = double::run(&device, &front, &mut back.slice_mut(..0)?);
        assert!(matches!(too_short, Err(Error::Fault { .. })));

        let mut values = [0; 7];
        buffer.read(&mut values)?;
        assert_eq!(values, [1, 2, 3, 4, 4, 6, 7]);
    }
    Ok(())
}

#[kernel]
fn advance(counters: &mut [(u8, Option<u32>)]) {
    for i in parallel(0..counters.len()) {
        if let (step, Some(count)) = counters[i] {
            counters[i].1 = Some(count + step as u32);
        }
    }
}

#[test]
fn elements_that_a_device_lays_out_differently_come_back_whole() -> Result<()> {
    for device in devices("") {
        let mut counters = device.zeros::<(u8, Option<u32>)>(4)?;
        counters.slice_mut(1..)?.write(&[(1, Some(10)), (2, None), (3, Some(30))])?;
        advance::run(&device, &mut counters.slice_mut(2..)?)?;
        assert_eq!(counters.to_vec()?, [(0, None), (1, Some(10)), (2, None), (3, Some(33))]);
    }
    Ok(())
}

#[test]
fn buffers_may_have_no_bytes() -> Result<()> {
    for device in devices("") {
        let (empty, mut out) = (device.upload::<u32>(&[])?, device.zeros::<u32>(0)?);
        double::run(&device, &empty, &mut out)?;
        assert!(out.is_empty() && out.to_vec()?.is_empty());
        assert_eq!(device.zeros::<()>(3)?.slice(1..)?.to_vec()?, [(), ()]);
    }
    Ok(())
}

#[test]
fn wrong_lengths_and_ranges_are_errors() -> Result<()> {
    let mut buffer = Device::open("interp")?.zeros::<f64>(3)?;
    assert_eq!(
        refusal(buffer.write(&[1.0])),
        "a buffer of length 3 cannot be written from a slice of length 1"
    );
    assert_eq!(
        refusal(buffer.read(&mut [0.0; 4])),
        "a buffer of length 3 cannot be read into a slice of length 4"
    );
    assert_eq!(refusal(buffer.slice(1..4)), "the range 1..4 is not within a buffer of length 3");
    assert!(refusal(buffer.slice_mut(..=usize::MAX)).contains("not within"));
    assert!(refusal(buffer.split_at_mut(4)).contains("not within"));
    assert_eq!(buffer.to_vec()?, [0.0; 3]);
    Ok(())
}

#[test]
fn a_buffer_belongs_to_one_device_and_its_clones() -> Result<()> {
    for (device, twin) in devices("").into_iter().zip(devices("")) {
        let (input, mut out) = (device.upload(&[4_u32])?, [0]);
        assert!(refusal(double::run(&twin, &input, &mut out)).contains("buffer of another device"));
        assert!(
            refusal(double::run(&twin, &input.slice(..)?, &mut out)).contains("buffer of another device")
        );
        let clone = device.clone();
        drop(device);
        double::run(&clone, &input, &mut out)?;
        assert_eq!(out, [8]);
    }
    Ok(())
}

#[test]
fn a_buffer_outlives_its_device_and_moves_between_threads() -> Result<()> {
    for device in devices("") {
        let buffer: Buffer<i16> = device.upload(&[-1, 2])?;
        drop(device);
        assert_eq!(std::thread::spawn(move || buffer.to_vec()).join().unwrap()?, [-1, 2]);
    }
    Ok(())
}
