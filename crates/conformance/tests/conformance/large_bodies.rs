//! Loops on either side of the sizes at which back ends stop making several versions of a body.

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
