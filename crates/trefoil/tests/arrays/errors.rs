//! Mistakes and faults name the line that built the operation.

use crate::{devices, interp};
use trefoil::{Array, Edge, Element, Error, Evaluation, Scan, Span};

#[track_caller]
fn assert_mistake<T: Element>(array: Array<T>, text: &str) {
    let line = std::panic::Location::caller().line();
    let error = array.reverse(9).cast::<u8>().abs().to_vec(&interp()).unwrap_err();
    let Error::Invalid { message, location: Some(location), .. } = &error else { panic!("{error:?}") };
    assert!(message.contains(text), "{message}");
    assert_eq!((location.file(), location.line()), (file!(), line));
    assert_eq!(array.shape().unwrap_err(), error);
}

#[test]
fn the_first_mistake_is_reported_with_its_shapes_and_line() {
    let (grid, pair) = (Array::full([2, 3], 1.0_f32), Array::full([2], 1.0_f32));
    assert_mistake(&grid + &pair, "[2, 3] and [2]");
    assert_mistake(2.0 * (&pair - &grid), "[2] and [2, 3]");
    assert_mistake(grid.lt(&pair), "[2, 3] and [2]");
    assert_mistake(grid.gt(0.0).select(1.0, &pair), "[2, 3] and [2]");
    assert_mistake(grid.mul_add(1.0, &pair), "[2, 3] and [2]");
    assert_mistake(grid.inner(&pair), "[2, 3] and [2]");
    assert_mistake(Array::concat(0, [&grid, &pair]), "[2, 3] and [2]");
    assert_mistake(Array::<f32>::concat(0, &[]), "at least one");
    assert_mistake(grid.reshape([4, 2]), "[2, 3] has 6 elements, but [4, 2] has 8");
    assert_mistake(grid.broadcast([3]), "[2, 3] does not broadcast to [3]");
    assert_mistake(grid.permute([1, 1]), "does not list each axis");
    assert_mistake(grid.section([0..2, 1..4]), "1..4 is not within axis 1 of the shape [2, 3]");
    assert_mistake(grid.section_axis(0, Span::new(..).step(0)), "step along axis 0 is 0");
    assert_mistake(grid.shift([1], Edge::Wrap), "one entry for each axis");
    assert_mistake(grid.sum_axis(2), "no axis 2");
    assert_mistake(grid.gt(0.0).scan(0, Scan::Sum), "no elements of type bool");
    assert_mistake(Array::full([0, 2], 1).max_axis(0), "finds no element");
    assert_mistake(Array::full([0], 1).pad([(1, 0)], Edge::Clamp), "no element to pad with");
}

#[test]
fn shapes_past_the_limits_are_refused() {
    let pair = Array::full([2], 1);
    assert_mistake(Array::full([1; 33], 0), "32 axes");
    assert_mistake(Array::full([1 << 32, 1 << 32], 0), "2^56 elements");
    assert_mistake(pair.reshape([usize::MAX / 2 + 2, 2]), "2^56 elements");
    assert_mistake(pair.stretch([usize::MAX]), "2^56 elements");
    assert_mistake(pair.pad([(usize::MAX, usize::MAX)], Edge::Wrap), "2^56 elements");
    assert!(matches!(Array::full([1 << 50], 0).to_vec(&interp()), Err(Error::OutOfMemory { .. })));
    assert!(matches!(Array::full([1 << 50], 0).eval(&interp()), Err(Error::OutOfMemory { .. })));
}

#[test]
fn a_fault_names_its_own_line_though_the_program_is_shared() {
    for device in devices() {
        let assert_fault = |array: Array<i32>, line: u32, text: &str| {
            let error = (array + 1).to_vec(&device).unwrap_err();
            let Error::Fault { message, location, .. } = &error else { panic!("{error:?}") };
            assert_eq!((&**message, location.file(), location.line()), (text, file!(), line));
        };
        let (x, text) =
            (Array::from_slice(&[1, 0, -1, 7]), "index out of bounds: the len is 4 but the index is -1");
        assert_fault(8 / &x, line!(), "attempt to divide by zero");
        assert_fault(9 / &x, line!(), "attempt to divide by zero");
        assert_fault(i32::MIN % (&x | 1), line!(), "attempt to calculate the remainder with overflow");
        assert_fault(x.gather(&x), line!(), text);
        assert_fault(Array::full([4], 0).gather(&x), line!(), text);
        assert_eq!(x.sum().to_scalar(&device), Ok(7));
    }
}

#[test]
fn a_destination_must_fit_and_is_left_alone_if_not() {
    let (device, other) = (interp(), interp());
    let mut buffer = device.upload(&[1, 2]).unwrap();
    let doubled = Array::from_buffer(&buffer).stretch([2]);
    let message = |error: Error| error.to_string();
    assert!(
        message(doubled.write_to(&device, &mut buffer).unwrap_err()).contains("[4] cannot be written to 2")
    );
    assert!(message(doubled.to_scalar(&device).unwrap_err()).contains("[4] cannot be written to 1"));
    assert!(message(doubled.to_vec(&other).unwrap_err()).contains("lies on another device"));
    assert!(message(Array::range(2).write_to(&other, &mut buffer).unwrap_err()).contains("another device"));
    let wrong = doubled.reshape([3]);
    assert!(
        Evaluation::new()
            .write(&Array::range(2), &mut buffer)
            .write(&wrong, &mut [0; 3])
            .run(&device)
            .is_err()
    );
    assert_eq!(buffer.to_vec().unwrap(), [1, 2]);
}
