//! Arrays that stay on a device, and meet kernels there.

use crate::{devices, lineup, noise};
use trefoil::{Array, Edge, Evaluation, kernel, parallel};

#[kernel]
fn negate(x: &mut [i32]) {
    for i in parallel(0..x.len()) {
        x[i] = -x[i];
    }
}

#[test]
fn results_pass_to_and_from_kernels_without_a_copy() {
    for device in devices() {
        let mut buffer = (Array::<i32>::range(1000) * 2).to_buffer(&device).unwrap();
        negate::run(&device, &mut buffer).unwrap();
        let mut again =
            Array::from_buffer(&buffer).reshape([10, 100]).eval(&device).unwrap().to_buffer(&device).unwrap();
        drop(buffer);
        negate::run(&device, &mut again).unwrap();
        let stats = device.stats();
        assert_eq!((stats.bytes_to_device, stats.bytes_to_host), (0, 0), "{}", device.name());
        assert!(stats.peak_bytes < 8000, "{}", device.name());
        assert_eq!(Array::from_buffer(&again).sum().to_scalar(&device), Ok(999_000));
    }
}

#[test]
fn an_array_keeps_what_its_buffer_held() {
    for device in devices() {
        let mut buffer = device.upload(&[1, 2, 3]).unwrap();
        let first = Array::from_buffer(&buffer);
        negate::run(&device, &mut buffer).unwrap();
        let second = Array::from_buffer(&buffer);
        buffer.slice_mut(..1).unwrap().write(&[7]).unwrap();
        Array::from_buffer(&buffer).reverse(0).write_to(&device, &mut buffer).unwrap();
        let all = Array::concat(0, [first, second, Array::from_buffer(&buffer)]);
        drop(buffer);
        assert_eq!(all.to_vec(&device).unwrap(), [1, 2, 3, -1, -2, -3, -3, -2, 7]);
    }
}

#[test]
fn a_time_loop_keeps_its_state_on_the_device() {
    for device in devices() {
        let (mut a, mut b) = (Array::from_slice(&[1_u64, 0]), Array::from_slice(&[0_u64, 1]));
        for _ in 0..10 {
            (a, b) = (b.clone(), a + b);
            Evaluation::new().keep(&mut a).keep(&mut b).run(&device).unwrap();
        }
        assert_eq!(device.stats().bytes_to_host, 0);
        assert_eq!(b.to_vec(&device).unwrap(), [55, 89]);
    }
}

#[test]
fn one_array_may_go_to_several_places() {
    for device in devices() {
        let x = Array::from_slice(&[1, 2]);
        let (mut host, mut buffer) = ([0; 2], device.zeros(5).unwrap());
        let (mut front, mut back) = buffer.split_at_mut(2).unwrap();
        let both = Evaluation::new().write(&x, &mut host).write(&x, &mut front);
        both.write(&x.pad([(1, 0)], Edge::Wrap), &mut back).run(&device).unwrap();
        assert_eq!((host, buffer.to_vec().unwrap()), ([1, 2], vec![1, 2, 2, 1, 2]));
    }
}

#[test]
fn host_arrays_stream_through_a_small_device() {
    let (device, pixels) = (lineup::open("simulator,memory=64KiB"), noise(300 * 200, 1));
    let image = Array::from_slice(&pixels).reshape([300, 200]);
    for edge in [Edge::Clamp, Edge::Constant(0.0)] {
        let roots = image.sqrt();
        let smooth = roots.shift([1, 0], edge) + &roots + roots.shift([-1, 1], edge);
        assert!(smooth.to_vec(&device).unwrap() == smooth.to_vec(&crate::interp()).unwrap());
    }
}
