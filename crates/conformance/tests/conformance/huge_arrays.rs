//! An argument with more elements than 32 bits count. Only a few of its pages are ever touched.

use crate::targets;
use trefoil_conformance::{Fenced, Guarded};
use trefoil_ir::{Constant, text};
use trefoil_runtime::{Argument, ArrayRef, Program};

const PROGRAM: &str = "version 1
fn @increment(%x: mut [u8], %start: u64, %end: u64) -> u64 {
    parallel %i in %start..%end {
        %old = load %x[%i]
        %new = add %old, 1
        store %x[%i], %new
    }
    %n = len %x
    return %n
}";

#[test]
fn indices_past_two_billion_reach_their_elements() {
    const LEN: usize = (1 << 32) + 1000;
    let module = text::parse("huge.tir", PROGRAM).unwrap();
    let program = Program::from_untrusted(&module, module.find("increment").unwrap()).unwrap();
    for target in targets().iter().filter(|target| !target.interprets()) {
        let mut x = Guarded::new(LEN, Fenced::End);
        let increment = |x: &mut [u8], start: usize, end: usize| {
            let [start, end] = [start, end].map(|bound| Argument::Scalar((bound as u64).into()));
            target.device().run(&program, &mut [Argument::Array(ArrayRef::host_mut(x)), start, end])
        };
        for middle in [1 << 31, 1 << 32] {
            let results = increment(&mut x, middle - 300, middle + 301).unwrap();
            assert_eq!(results[..], [Constant::from(LEN as u64)]);
            let expected = [&[0; 100][..], &[1; 601], &[0; 99]].concat();
            assert_eq!(x[middle - 400..middle + 400], expected, "on {}", target.name);
        }
        assert_eq!(x[..1000], [0; 1000], "on {}", target.name);
        let fault = increment(&mut x, LEN - 300, LEN + 1).unwrap_err().to_string();
        assert!(fault.ends_with(&format!("the len is {LEN} but the index is {LEN}")), "{fault}");
    }
}
