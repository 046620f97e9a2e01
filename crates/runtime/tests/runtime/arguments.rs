use crate::{Idle, program};
use trefoil_runtime::{Argument, ArrayRef, Device};

#[test]
fn each_unfit_argument_is_named_with_its_cause() {
    let (device, other, program) = (Idle::open("idle"), Idle::open("idle"), program());
    let (mut own, mut foreign) = (device.allocate(16).unwrap(), other.allocate(16).unwrap());
    let value = || Argument::Scalar(7_u32.into());
    let refusal = |arguments: &mut [Argument]| device.run(&program, arguments).unwrap_err().to_string();
    let refusal_of = |array: ArrayRef| refusal(&mut [value(), Argument::Array(array)]);

    assert_eq!(refusal(&mut [value()]), "`fill` takes 2 arguments, but was given 1");
    assert_eq!(
        refusal(&mut [Argument::Scalar(7_i32.into()), value()]),
        "argument 1 of `fill` must have the type u32, but has i32"
    );
    assert_eq!(
        refusal(&mut [value(), value()]),
        "argument `out` of `fill` must have the type [u32], but has u32"
    );
    assert!(refusal(&mut [Argument::Array(ArrayRef::host(&[])), value()]).ends_with("but is an array"));
    assert!(refusal_of(ArrayRef::device(&own)).ends_with("must be mutable"));
    assert!(refusal_of(ArrayRef::device_mut(&mut foreign)).contains("another device"));
    assert!(refusal_of(ArrayRef::device_mut(&mut own).slice(0..6)).contains("no whole number of u32"));
    assert!(refusal_of(ArrayRef::device_mut(&mut own).slice(2..6)).contains("not aligned"));

    for array in [ArrayRef::device_mut(&mut own).slice(4..12), ArrayRef::host_mut(&mut [])] {
        assert!(device.run(&program, &mut [value(), Argument::Array(array)]).is_ok());
    }
}
