use crate::{LARGE, devices, gather_sum};
use trefoil::{Device, Error, Result, kernel, parallel};

#[test]
fn the_earliest_fault_of_any_worker_reaches_the_caller() -> Result<()> {
    for device in devices("") {
        let mut indices = vec![1; LARGE];
        for position in [LARGE - 1, LARGE / 2, 5] {
            indices[position] = position;
            let error = gather_sum::run(&device, &[3, 4], &indices).unwrap_err();
            let expected = format!("index out of bounds: the len is 2 but the index is {position}");
            assert!(matches!(&error, Error::Fault { message, .. } if *message == expected), "{error:?}");
        }
        assert_eq!(gather_sum::run(&device, &[3, 4], &vec![1; LARGE])?, 4 * LARGE as u64);
    }
    Ok(())
}

const DIVISION_LINE: u32 = line!() + 3;
#[kernel]
fn share(total: i32, people: i32) -> i32 {
    total / people
}

#[test]
fn a_fault_names_its_place_and_shows_its_line() {
    for device in devices("") {
        let error = share::run(&device, 6, 0).unwrap_err();
        let Error::Fault { location, .. } = &error else { panic!("{error:?}") };
        assert_eq!((location.file(), location.line()), (file!(), DIVISION_LINE));

        let text = error.to_string();
        assert!(text.starts_with("attempt to divide by zero"), "{text}");
        assert!(text.contains(&location.to_string()) && text.contains("total / people"), "{text}");
        assert_eq!(format!("{error:?}"), format!("Fault: {text}"));
    }
}

const WRITE_LINE: u32 = line!() + 4;
#[kernel]
fn scatter(targets: &[usize], out: &mut [usize]) {
    for i in parallel(0..targets.len()) {
        out[targets[i]] = i;
    }
}

#[test]
fn the_interpreter_finds_a_race_that_leaves_other_memory_alone_elsewhere() -> Result<()> {
    let (targets, mut out) = (vec![1; LARGE], [7; 3]);
    let error = scatter::run(&Device::open("interp")?, &targets, &mut out).unwrap_err();
    let Error::Race { write, other, .. } = &error else { panic!("{error:?}") };
    assert_eq!((write.line(), other.line()), (WRITE_LINE, WRITE_LINE));

    for device in &devices("")[1..] {
        scatter::run(device, &targets, &mut out)?;
        assert_eq!((out[0], out[2]), (7, 7));
    }
    Ok(())
}

#[test]
fn code_for_another_processor_is_refused_and_not_run_elsewhere() -> Result<()> {
    let device = Device::open(if cfg!(target_arch = "x86_64") { "cpu,isa=neon" } else { "cpu,isa=avx2" })?;
    let error = share::run(&device, 6, 2).unwrap_err();
    assert!(matches!(&error, Error::Unavailable { message, .. } if message.contains("cannot run isa=")));
    assert_eq!(device.stats().launches, 0);
    Ok(())
}
