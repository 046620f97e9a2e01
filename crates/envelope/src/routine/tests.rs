use super::*;
use trefoil_ir::{Module, text};
use trefoil_runtime::Argument;

/// These functions have no arrays.
#[derive(Clone)]
enum NoArray {}

impl Array for NoArray {
    fn bytes(&self) -> u64 {
        match *self {}
    }

    fn element(&self) -> Scalar {
        match *self {}
    }
}

fn parse(function: &str) -> (Module, FuncId) {
    let module = text::parse("test.tir", &format!("version 1 {function}")).unwrap();
    let entry = module.find("f").unwrap();
    (module, entry)
}

fn assert_agrees_with_interp(function: &str, calls: &[&[Constant]]) {
    let (module, entry) = parse(function);
    let routine = Routine::<NoArray>::new(&module[entry]);
    for arguments in calls {
        let data: Vec<_> = arguments.iter().map(|&value| value.into()).collect();
        let found: Vec<Constant> = routine.evaluate(&data).iter().map(Datum::scalar).collect();
        let mut arguments: Vec<Argument> = arguments.iter().map(|&value| Argument::Scalar(value)).collect();
        assert_eq!(found, trefoil_interp::run(&module, entry, &mut arguments, |_| ()).unwrap().into_vec());
    }
}

#[test]
fn loops_carry_swap_and_stop_early() {
    let function = "fn @f(%start: i8, %end: i8, %limit: u32) -> u32, u32, u32 {
        %a, %b = for %i in %start..%end (%x = 0u32, %y = 1u32) {
            %sum = add %x, %y
            %again = lt %sum, %limit
            yield %sum, %x while %again
        }
        %power = loop (%p = 1u32) {
            %is_small = lt %p, 10
            %next = if %is_small { %t = mul %p, 3 yield %t } else { %t2 = add %p, 1 yield %t2 }
            %more = lt %next, 5000
            yield %next while %more
        }
        return %a, %b, %power
    }";
    let call = |start: i8, end: i8, limit: u32| [start.into(), end.into(), limit.into()];
    let calls = [call(3, 3, 9), call(5, -5, 9), call(-128, 127, u32::MAX), call(-2, 100, 50)];
    assert_agrees_with_interp(function, &calls.each_ref().map(|call| &call[..]));
}

#[test]
fn math_has_the_bits_of_the_library_also_on_its_cold_paths() {
    let function = "fn @f(%x: f64) -> f64, f32, f64 {
        %sine = sin %x
        %narrow = cast f32 %x
        %cosine = fast cos %narrow
        %rest = fmod %x, 0.3
        return %sine, %cosine, %rest
    }";
    assert_agrees_with_interp(function, &[&[0.5f64.into()], &[1e30f64.into()], &[(-7e11f64).into()]]);
}

#[test]
fn an_endless_loop_can_be_stopped() {
    let (module, entry) = parse("fn @f() { loop () { yield while true } }");
    let routine = Routine::<NoArray>::new(&module[entry]);
    assert_eq!(
        routine.run(&mut routine.frame([]), |effect, _| Err(matches!(effect, Effect::Poll))),
        Err(true)
    );
}
