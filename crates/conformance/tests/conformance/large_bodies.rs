//! Loops so large that back ends treat them differently.

use crate::targets;
use trefoil_ir::{Constant, text};
use trefoil_runtime::{Argument, ArrayRef, Program};

#[test]
fn a_long_body_with_an_edge_sums_every_term() {
    for length in [700, 2100, 3100] {
        let steps: String = (0..length).map(|at| format!("%v{} = add %v{at}, %step\n", at + 1)).collect();
        let source = format!(
            "version 1
            fn @f(%x: [u8], %step: u32) -> u32 {{
                %n = len %x
                %last = sub %n, 1
                %sum = parallel %i in 0..%n (add 0u32) {{
                    %next = add %i, 1
                    %at = min %next, %last
                    %byte = load %x[%at]
                    %v0 = cast u32 %byte
                    {steps}
                    yield %v{length}
                }}
                return %sum
            }}"
        );
        let module = text::parse("large.tir", &source).unwrap();
        let program = Program::from_untrusted(&module, module.find("f").unwrap()).unwrap();
        let x: Vec<u8> = (0..100).collect();
        let expected: u32 = (1..100).sum::<u32>() + 99 + 100 * 3 * length;
        for target in targets() {
            let mut arguments = [Argument::Array(ArrayRef::host(&x)), Argument::Scalar(3u32.into())];
            let results = target.device().run(&program, &mut arguments).unwrap();
            assert_eq!(results[..], [Constant::from(expected)], "{length} steps on {}", target.name);
        }
    }
}

#[test]
fn many_sums_fit_a_small_stack() {
    const SUMS: usize = 200;
    let listed = |item: &dyn Fn(usize) -> String| (0..SUMS).map(item).collect::<Vec<_>>().join(", ");
    let source = format!(
        "version 1
        fn @f(%n: u32) -> {} {{
            {sums} = parallel %i in 0u32..%n ({}) {{ %term = cast f64 %i yield {} }}
            return {sums}
        }}",
        listed(&|_| "f64".into()),
        listed(&|at| format!("add {at}.0f64")),
        listed(&|_| "%term".into()),
        sums = listed(&|at| format!("%sum{at}")),
    );
    let module = text::parse("sums.tir", &source).unwrap();
    let program = Program::from_untrusted(&module, module.find("f").unwrap()).unwrap();
    let expected: Vec<Constant> = (0..SUMS).map(|at| (4950.0 + at as f64).into()).collect();
    for target in targets().iter().take(2) {
        let (device, program) = (target.device(), &program);
        let run = move || device.run(program, &mut [Argument::Scalar(100u32.into())]).unwrap();
        let small = std::thread::Builder::new().stack_size(256 << 10);
        let results = std::thread::scope(|scope| small.spawn_scoped(scope, run).unwrap().join().unwrap());
        assert_eq!(results[..], expected, "on {}", target.name);
    }
}
