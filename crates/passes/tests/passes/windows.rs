//! Loops over a window around the index, in each way that they are written.

use crate::{all, count, function, is_check, loops::interior};
use trefoil_ir::{Constant, Function, Module, Op, Scalar};
use trefoil_passes::analysis::{Lanes, Ranges};
use trefoil_runtime::{Argument, ArrayRef};

/// Each gives `%first` and `%last`, and says whether `%j` is inside.
const WINDOWS: [(&str, &str); 4] = [
    ("%first = sub %i, %r  %last = add %i, %r", "%low = ge %j, 0  %high = lt %j, %n  %c = and %low, %high"),
    ("%first = add %i, 0  %last = add %i, %r", "%c = lt %j, %n"),
    ("%first = sub %i, 1  %last = add %i, 1", "%c = lt %j, %n"),
    (
        "%p = max %i, %r  %first = sub %p, %r  %q = add %i, %r  %top = sub %n, 1  %last = min %q, %top",
        "%c = eq %j, %j",
    ),
];

fn filter(ty: Scalar, (bounds, test): (&str, &str), is_inclusive: bool) -> Function {
    let trip = format!(
        "{test}
        %t = if %c {{ %at = cast u64 %j  %v = load %x[%at]  %h = mul %s, 31  %u = add %h, %v  yield %u }} else {{ yield %s }}
        yield %t"
    );
    let sum = match is_inclusive {
        false => format!("%end = add %last, 1  %sum = for %j in %first..%end (%s = 7u32) {{ {trip} }}"),
        true => format!(
            "%runs = le %first, %last
            %sum = if %runs {{
                %gap = sub %last, %first  %plain = cast {} %gap  %wide = cast u64 %plain
                %most = min %wide, 18446744073709551614  %trips = add %most, 1
                %all = for %k in 0u64..%trips (%s = 7u32) {{ %nth = cast {ty} %k  %j = add %first, %nth  {trip} }}
                yield %all
            }} else {{ yield 7u32 }}",
            ty.unsigned()
        ),
    };
    function(&format!(
        "fn @f(%n: {ty}, %r: {ty}, %x: [u32], %out: mut [u32]) {{
            parallel %i in 0..%n {{ {bounds}  {sum}  %own = cast u64 %i  store %out[%own], %sum }}
        }}"
    ))
}

fn filters(types: &[Scalar]) -> impl Iterator<Item = (Scalar, Function)> {
    let forms = WINDOWS.into_iter().flat_map(|window| [(window, false), (window, true)]);
    forms.flat_map(|(window, is_inclusive)| {
        types.iter().map(move |&ty| (ty, filter(ty, window, is_inclusive)))
    })
}

fn outcome(f: &Function, numbers: [Constant; 2], len: u32) -> Result<Vec<u8>, String> {
    let mut module = Module::default();
    let entry = module.functions.push(f.clone());
    let (x, mut out) = (Vec::from_iter((1..=len).flat_map(u32::to_le_bytes)), vec![0; 4 * 127]);
    let arrays = [ArrayRef::host(&x), ArrayRef::host_mut(&mut out)].map(Argument::Array);
    let mut arguments = Vec::from_iter(numbers.map(Argument::Scalar).into_iter().chain(arrays));
    trefoil_interp::run(&module, entry, &mut arguments, |_| {}).map_err(|error| error.to_string())?;
    drop(arguments);
    Ok(out)
}

#[test]
fn lanes_run_a_window_in_step_and_load_neighbours() {
    for (_, before) in filters(&[Scalar::I32, Scalar::I64, Scalar::U64]) {
        let (f, unchecked) = interior(&before);
        let lanes = Lanes::new(&f, &Ranges::new(&f), all(&f, f.body, Op::is_parallel)[0]);
        assert_eq!(count(&f, unchecked, is_check), 0, "{f}");
        for inst in f.walk(unchecked).map(|inst| &f[inst]) {
            assert!(
                !lanes.diverges(&f, inst) && (!inst.op.is_access() || lanes.access_stride(inst) == Some(1)),
                "{f}"
            );
        }
    }
}

#[test]
fn a_window_may_be_empty_wrap_or_leave_its_array() {
    for (ty, before) in filters(&[Scalar::I8, Scalar::U8, Scalar::I32, Scalar::U32, Scalar::I64, Scalar::U64])
    {
        let after = trefoil_passes::simplify(&trefoil_passes::hoist_checks(&before));
        // Other radii of a wide type could take for ever.
        let radii: &[i128] = match ty {
            Scalar::I8 | Scalar::U8 => &[0, 2, 50, 100, 127, -1, -128],
            _ if ty.is_signed() => &[0, 2, 50, -1, -3],
            _ => &[0, 2, 50],
        };
        for (n, len) in [(0, 0), (1, 1), (40, 40), (40, 30), (127, 127)] {
            for &radius in radii {
                let numbers = [n, radius].map(|number| Constant::int(ty, number));
                assert_eq!(
                    outcome(&after, numbers, len),
                    outcome(&before, numbers, len),
                    "{numbers:?}, {len}\n{before}"
                );
            }
        }
    }
}
