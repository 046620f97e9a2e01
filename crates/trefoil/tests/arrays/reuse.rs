//! Building an expression again compiles nothing. Each test has expressions of its own, as programs are shared.

use crate::{devices, interp};
use trefoil::{Array, Edge};

#[test]
fn new_data_scalars_sizes_and_lines_compile_nothing() {
    for device in devices() {
        let x = Array::from_slice(&[1, 2, 3]);
        assert_eq!((&x * 2 + x.shift([1], Edge::Constant(7))).sum().to_scalar(&device), Ok(22));
        let compiles = device.stats().compiles;
        for n in [0, 1, 5, 5000] {
            let x = Array::from_vec(vec![3; n as usize]);
            let wanted = if n == 0 { 0 } else { 3 * n * n + 3 * (n - 1) - n };
            assert_eq!((&x * n + x.shift([1], Edge::Constant(-n))).sum().to_scalar(&device), Ok(wanted));
        }
        assert_eq!(device.stats().compiles, compiles, "{}", device.name());
    }
}

#[test]
fn a_thousand_offsets_and_shapes_compile_five_times_at_most() {
    let device = interp();
    for offset in 0..1000 {
        let turned = Array::<i16>::range(1000).shift([offset], Edge::Wrap).section_axis(0, offset as usize..);
        assert_eq!(turned.argmin().to_scalar(&device), Ok(0));
    }
    assert!(device.stats().compiles <= 5);

    let device = interp();
    for columns in 2..1002 {
        let rows = 5000 / columns + 1;
        let sums = Array::<u16>::range(rows * columns).reshape([rows, columns]).max_axis(1);
        assert_eq!(sums.to_vec(&device).unwrap()[1], 2 * columns as u16 - 1);
    }
    assert!(device.stats().compiles <= 5);
}

#[test]
fn what_is_shared_is_part_of_the_expression() {
    let (device, a, b) = (interp(), Array::from_slice(&[5_i8]), Array::from_slice(&[3_i8]));
    let results =
        [(&a, &b, &a), (&a, &b, &b), (&b, &a, &a)].map(|(x, y, z)| ((x - y) * z).to_scalar(&device).unwrap());
    assert_eq!(results, [10, 6, -10]);
}

#[test]
fn threads_share_arrays_and_programs() {
    let (device, x) = (interp(), Array::<u32>::range(100).pow(2));
    std::thread::scope(|scope| {
        for factor in 0..8 {
            let (device, x) = (&device, &x);
            scope.spawn(move || assert_eq!((x * factor).sum().to_scalar(device), Ok(328_350 * factor)));
        }
    });
    assert_eq!(device.stats().compiles, 1);
}
