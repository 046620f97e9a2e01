//! The passes that reshape loops.

use crate::{all, count, function, is_check, is_load};
use trefoil_ir::{Binary, Function, Inst, Module, Op, Region, Scalar};
use trefoil_passes::{
    analysis::{Lanes, Ranges},
    *,
};
use trefoil_runtime::{Argument, ArrayRef};

fn innermost_parallel(f: &Function) -> Inst {
    all(f, f.body, Op::is_parallel)
        .into_iter()
        .find(|&inst| !f.contains(f[inst].regions[0], Op::is_parallel))
        .unwrap()
}

/// The function after hoisting, and the unchecked version of its first innermost loop.
pub fn interior(f: &Function) -> (Function, Region) {
    let f = simplify(&hoist_checks(f));
    let is_split = |&inst: &Inst| matches!(f.expression(f[inst].operands[0]), Some((Op::Interior, _)));
    let versions =
        all(&f, f.body, |op| *op == Op::If).into_iter().find(is_split).expect("the loop has versions");
    let unchecked = f[versions].regions[0];
    (f, unchecked)
}

fn strides(f: &Function, region: Region) -> Vec<Option<i64>> {
    let lanes = Lanes::new(f, &Ranges::new(f), innermost_parallel(f));
    all(f, region, Op::is_access).into_iter().map(|access| lanes.access_stride(&f[access])).collect()
}

const PRODUCT: &str = "fn @f(%n: u64, %a: [f32], %b: [f32], %c: mut [f32]) {
    parallel %i in 0..%n {
        %row = mul %i, %n
        parallel %j in 0..%n {
            %sum = for %k in 0..%n (%s = 0.0f32) {
                %ik = add %row, %k
                %kn = mul %k, %n
                %kj = add %kn, %j
                %x = load %a[%ik]
                %y = load %b[%kj]
                %p = mul %x, %y
                %t = add %s, %p
                yield %t
            }
            %ij = add %row, %j
            store %c[%ij], %sum
        }
    }
}";

#[test]
fn checks_leave_inner_loops_too() {
    let (f, unchecked) = interior(&function(PRODUCT));
    assert_eq!(count(&f, unchecked, is_check), 0);
    assert_eq!(count(&f, f.body, is_check), 3);
    assert_eq!(strides(&f, unchecked), [Some(0), Some(1), Some(1)]);
}

#[test]
fn a_check_on_loaded_data_stays() {
    let (f, unchecked) = interior(&function(
        "fn @f(%n: u64, %at: [u64], %x: [f32], %out: mut [f32]) {
            parallel %i in 0..%n { %j = load %at[%i] %v = load %x[%j] store %out[%i], %v }
        }",
    ));
    assert_eq!(count(&f, unchecked, is_check), 1);
}

#[test]
fn edges_split_off_whatever_way_they_are_written() {
    let neighbours = [
        "%p = max %i, 1 %j = sub %p, 1",
        "%p = add %i, 1 %last = sub %n, 1 %j = min %p, %last",
        "%p = add %i, 1 %j = rem %p, %n",
        "%p = add %i, %n %q = sub %p, 1 %j = rem %q, %n",
        "%is_first = eq %i, 0 %p = sub %i, 1 %j = select %is_first, %i, %p",
        "%p = cast i32 %i %q = add %p, -2 %m = cast i32 %n %last = sub %m, 1 %r = max %q, 0 %s = min %r, %last
         %j = cast u64 %s",
    ];
    for neighbour in neighbours {
        let (f, unchecked) = interior(&function(&format!(
            "fn @f(%n: u64, %x: [f32], %out: mut [f32]) {{
                parallel %i in 0..%n {{ {neighbour} %v = load %x[%j] store %out[%i], %v }}
            }}"
        )));
        assert_eq!(strides(&f, unchecked), [Some(1), Some(1)], "{neighbour}");
        assert_eq!(count(&f, unchecked, is_check), 0, "{neighbour}");
    }
}

#[test]
fn a_test_in_the_middle_is_no_edge() {
    let (f, unchecked) = interior(&function(
        "fn @f(%n: u64, %half: u64, %out: mut [bool]) {
            parallel %i in 0..%n { %is_low = lt %i, %half store %out[%i], %is_low }
        }",
    ));
    assert_eq!(count(&f, unchecked, |op| matches!(op, Op::Compare(_))), 1);
}

#[test]
fn tests_for_the_edges_of_an_image_keep_no_check_inside() {
    let conditions = [
        "%low = gt %y, 0  %last = sub %n, 1  %high = lt %y, %last  %c = and %low, %high  %v = sub %y, 1",
        "%half = div %width, 2  %p = add %y, %k  %v = sub %p, %half  %low = ge %p, %half  %high = lt %v, %n  %c = and %low, %high",
    ];
    for condition in conditions {
        let (f, unchecked) = interior(&function(&format!(
            "fn @f(%n: u64, %width: u64, %a: [f32], %out: mut [f32]) {{
                parallel %y in 0..%n {{ parallel %x in 0..%n {{
                    %sum = for %k in 0..%width (%s = 0.0f32) {{
                        {condition}
                        %t = if %c {{ %r = mul %v, %n  %at = add %r, %x  %e = load %a[%at]  %u = add %s, %e  yield %u }}
                            else {{ yield %s }}
                        yield %t
                    }}
                    %row = mul %y, %n  %own = add %row, %x  store %out[%own], %sum
                }} }}
            }}"
        )));
        assert_eq!(count(&f, unchecked, |op| is_check(op) || *op == Op::If), 0, "{condition}");
    }
}

#[test]
fn an_inner_loop_as_long_as_the_outer_one_makes_no_edge() {
    let has_edges = |body: &str| {
        let f = function(&format!(
            "fn @f(%n: u64, %x: [f32], %y: [f32], %out: mut [f32]) {{
                %m = len %x
                parallel %i in 0..%n {{
                    %sum = for %j in 0..%m (%s = 0.0f32) {{ {body}  %t = add %s, %v  yield %t }}
                    store %out[%i], %sum
                }}
            }}"
        ));
        Interior::new(&f, &all(&f, f.body, Op::is_parallel)).unwrap().has_edges
    };
    let guarded =
        |load: &str| format!("%c = le %j, %i  %v = if %c {{ {load}  yield %w }} else {{ yield 0.0f32 }}");
    assert!(!has_edges("%v = load %x[%i]"));
    assert!(!has_edges(&guarded("%w = load %x[%j]")));
    assert!(has_edges(&guarded("%back = sub %i, %j  %w = load %y[%back]")));
}

#[test]
fn a_loop_over_pairs_loads_its_own_element_once() {
    let pairs = |test: &str| {
        let (f, unchecked) = interior(&function(&format!(
            "fn @f(%n: u64, %a: [f32], %b: [f32], %out: mut [f32]) {{
                parallel %i in 0..%n {{
                    %sum = for %j in 0..%n (%s = 0.0f32) {{
                        %other = load %b[%j]  %c = {test}
                        %t = if %c {{ %own = load %a[%i]  %p = mul %own, %other  %u = add %s, %p  yield %u }}
                            else {{ yield %s }}
                        yield %t
                    }}
                    store %out[%i], %sum
                }}
            }}"
        )));
        let trip = f[all(&f, unchecked, |op| *op == Op::For)[0]].regions[0];
        [count(&f, trip, is_load), count(&f, trip, is_check)]
    };
    assert_eq!(["ne %i, %j", "gt %other, 0.0"].map(pairs), [[1, 0]; 2]);
}

#[test]
fn two_rows_of_a_large_stencil_share_their_loads() {
    let tap = |nth: usize| {
        let (down, right, next) = (nth / 4, nth % 4, nth + 1);
        format!(
            "%d{nth} = mul %n, {down}  %e{nth} = add %own, %d{nth}  %at{nth} = add %e{nth}, {right}
            %v{nth} = load %a[%at{nth}]  %s{next} = add %s{nth}, %v{nth} "
        )
    };
    let stencil = |taps: usize| {
        function(&format!(
            "fn @f(%n: u64, %m: u64, %s0: f32, %a: [f32], %out: mut [f32]) {{
                parallel %y in 0..%m {{ parallel %x in 0..%m {{
                    %row = mul %y, %n  %own = add %row, %x  {}  store %out[%own], %s{taps}
                }} }}
            }}",
            String::from_iter((0..taps).map(tap))
        ))
    };
    let f = simplify(&tile(&stencil(16), 4).unwrap());
    let f = hasten(&simplify(&share_sums(&f, Scalar::I64).unwrap()));
    let body = f[innermost_parallel(&f)].regions[0];
    assert_eq!(count(&f, body, is_load), 5 * 4);
    // No element is still needed when the next is loaded.
    for (load, next) in all(&f, body, is_load).windows(2).map(|pair| (pair[0], pair[1])) {
        assert!(f.walk(body).all(|inst| inst < next || !f[inst].operands.contains(&f[load].results[0])));
    }
    assert!(tile(&stencil(12), 4).is_none());
}

#[test]
fn a_walk_through_a_local_array_gets_constant_indices() {
    let f = simplify(&separate_carried(&function(
        "fn @f(%x: [u32], %key: u32) -> u64 {
            %w = alloc u32 5u64  for %k in 0u64..5 { %v = load %x[%k]  store %w[%k], %v }
            %found = loop (%j = 4u64) {
                %is_inside = gt %j, 0
                %next, %goes_on = if %is_inside {
                    %v2 = load %w[%j]  %is_greater = gt %v2, %key  %lower = sub %j, 1
                    %moved = select %is_greater, %lower, %j  yield %moved, %is_greater
                } else { yield %j, false }
                yield %next while %goes_on
            }
            return %found
        }",
    )));
    let f = simplify(&peel(&f).unwrap());
    assert_eq!(count(&f, f.body, |op| *op == Op::Loop), 0);
}

#[test]
fn small_numbers_are_worked_out_in_32_bits() {
    let (f, unchecked) = interior(&function(
        "fn @f(%n: u64, %t: u64, %mask: u64, %out: mut [f32]) {
            parallel %i in 0..%n { %p = mul %i, %t %m = and %p, %mask %v = cast f32 %m store %out[%i], %v }
        }",
    ));
    let product = f[all(&f, unchecked, |op| *op == Op::Binary(Binary::Mul))[0]].results[0];
    assert_eq!(f.scalar(product).bits(), 32);
}

#[test]
fn a_product_runs_tiles_over_a_panel() {
    let blocking = Blocking { rows: 6, row_bytes: 64, cache_bytes: 1024, min_terms: [1, 1] };
    for source in [
        PRODUCT.into(),
        PRODUCT.replace("parallel %j", "for %j"),
        PRODUCT.replace("add %kn, %j", "mul %k, %j"),
    ] {
        let f = simplify(&pack(&function(&source), blocking).unwrap());
        let tile = all(&f, f.body, |op| *op == Op::For)
            .into_iter()
            .find(|&inst| f[inst].results.len() == 6)
            .unwrap();
        let body = f[tile].regions[0];
        assert_eq!((count(&f, body, is_load), count(&f, body, is_check)), (6 + 1, 0));
    }
    assert!(pack(&function(&PRODUCT.replace("%b[%kj]", "%b[%ik]")), blocking).is_none());
}

#[test]
fn bytes_are_worked_out_in_16_bits_while_they_fit() {
    let products = |weight: u32| {
        let f = function(&format!(
            "fn @f(%a: u8, %b: u8) -> u32 {{
                %x = cast u32 %a %y = cast u32 %b
                %s = add %x, %y %t = max %s, 9 %u = xor %t, %x %p = mul %u, {weight}
                return %p
            }}"
        ));
        let f = simplify(&shorten(&f).unwrap());
        f.scalar(f[all(&f, f.body, |op| *op == Op::Binary(Binary::Mul))[0]].results[0]).bits()
    };
    assert_eq!([127, 129].map(products), [16, 32]);
}

#[test]
fn a_long_fast_sum_becomes_two() {
    let additions: String = (0..12)
        .map(|nth| format!("%v{nth} = load %x[{nth}] %s{} = add %s{nth}, %v{nth} ", nth + 1))
        .collect();
    let halved = |header: &str| {
        halve_sums(&function(&format!(
            "{header} @f(%s0: f32, %x: [f32]) -> f32 {{ {additions} return %s12 }}"
        )))
    };
    fn depth(f: &Function, value: trefoil_ir::Value) -> usize {
        match f.expression(value) {
            Some((Op::Binary(Binary::Add), terms)) => {
                1 + terms.iter().map(|&term| depth(f, term)).max().unwrap()
            }
            _ => 0,
        }
    }
    let f = halved("fast fn").unwrap();
    assert_eq!(
        (depth(&f, f[f.body].yields[0]), count(&f, f.body, |op| *op == Op::Binary(Binary::Add))),
        (7, 12)
    );
    assert!(halved("fn").is_none());
}

#[test]
fn a_tile_loads_what_its_rows_share_once() {
    // With a load that is each iteration's own, it is no product.
    let own = "%own = add %ik, %j %z = load %a[%own] %q = mul %x, %y %p = mul %q, %z";
    let f = simplify(&tile(&function(&PRODUCT.replace("%p = mul %x, %y", own)), 4).unwrap());
    let shared = f[all(&f, f.body, |op| *op == Op::For)[0]].regions[0];
    assert_eq!(f[shared].params.len(), 1 + 4);
    assert_eq!((count(&f, shared, is_load), count(&f, shared, is_check)), (2 * 4 + 1, 0));
}

#[test]
fn only_loops_without_an_order_widen() {
    let widens = |header: &str, body: &str| {
        let f = widen(&function(&format!(
            "{header} @f(%n: u64, %a: mut [f32]) -> f32 {{
                %r = for %i in 1..%n (%s = 0.0f32) {{ %v = load %a[%i] {body} }}
                return %r
            }}"
        )));
        f.contains(f.body, Op::is_parallel)
    };
    assert!(widens("fn", "%w = mul %v, %v store %a[%i], %w yield %s"));
    assert!(widens("fn", "%t = max %s, %v yield %t"));
    assert!(widens("fast fn", "%t = add %s, %v yield %t"));
    assert!(!widens("fn", "%t = add %s, %v yield %t"));
    assert!(widens(
        "fast fn",
        "%c = gt %v, 0.0 %t = if %c { %w = load %a[0] %u = sub %s, %w yield %u } else { yield %s } yield %t"
    ));
    assert!(!widens("fast fn", "%c = gt %v, 0.0 %u = add %s, %v %t = select %c, %u, %v yield %t"));
    assert!(!widens("fast fn", "%u = add %s, %v %t = mul %u, %v yield %t"));
    assert!(!widens("fast fn", "%t = sub %v, %s yield %t"));
    assert!(!widens("fn", "%next = add %i, 1 store %a[%next], %v yield %s"));
    assert!(!widens("fast fn", "%t = add %s, %v store %a[%i], %t yield %t"));
}

#[test]
fn the_columns_of_a_product_widen_though_a_loop_stands_inside() {
    let f = widen(&function(&PRODUCT.replace("parallel %j", "for %j")));
    assert_eq!(strides(&f, f[innermost_parallel(&f)].regions[0]), [Some(0), Some(1), Some(1)]);
}

#[test]
fn a_counter_stays_uniform_when_lanes_break() {
    let f = simplify(&separate_carried(&function(
        "fn @f(%n: u32, %out: mut [u32]) {
            parallel %i in 0u32..%n {
                %least = loop (%d = 2u32) {
                    %r = rem %i, %d
                    %goes_on = ne %r, 0
                    %later = add %d, 1
                    %next = select %goes_on, %later, %d
                    yield %next while %goes_on
                }
                %at = cast u64 %i
                store %out[%at], %least
            }
        }",
    )));
    let divisor = f[all(&f, f.body, |op| *op == Op::Binary(Binary::Rem))[0]].operands[1];
    assert!(Lanes::new(&f, &Ranges::new(&f), innermost_parallel(&f)).is_uniform(divisor));
}

#[test]
fn a_counter_that_two_tests_guard_is_left_behind_as_it_is() {
    let f = simplify(&separate_carried(&function(
        "fn @f(%n: u32) -> u32 {
            %steps = loop (%k = 0u32) {
                %is_early = lt %k, 256
                %square = mul %k, %k
                %is_small = le %square, %n
                %later = add %k, 1
                %if_early = select %is_small, %later, %k
                %next = select %is_early, %if_early, %k
                %goes_on = and %is_early, %is_small
                yield %next while %goes_on
            }
            return %steps
        }",
    )));
    assert_eq!(count(&f, f.body, |op| *op == Op::Select), 0);
}

#[test]
fn so_is_one_whose_second_test_stands_in_a_branch() {
    let f = simplify(&separate_carried(&function(
        "fn @f(%n: u32) -> u32 {
            %steps = loop (%k = 0u32) {
                %is_early = lt %k, 256
                %next, %goes_on = if %is_early {
                    %share = div %n, %k
                    %is_large = gt %share, 3
                    %later = add %k, 1
                    %if_early = select %is_large, %later, %k
                    yield %if_early, %is_large
                } else {
                    yield %k, false
                }
                yield %next while %goes_on
            }
            return %steps
        }",
    )));
    assert_eq!(count(&f, f.body, |op| *op == Op::Select), 0);
}

#[test]
fn a_flat_index_becomes_rows_and_columns() {
    let f = simplify(&unflatten(&function(
        "fn @f(%n: u64, %width: u64, %scale: [f32], %shift: [f32], %out: mut [f32]) {
            parallel %i in 0..%n {
                %row = div %i, %width
                %column = rem %i, %width
                %a = load %scale[%row]
                %b = load %shift[%column]
                %v = add %a, %b
                store %out[%i], %v
            }
        }",
    )));
    assert_eq!(strides(&f, f[innermost_parallel(&f)].regions[0]), [Some(0), Some(1), Some(1)]);
}

#[test]
fn the_envelope_keeps_the_time_loop_and_kernels_keep_private_bins() {
    let f = function(
        "fn @f(%steps: u64, %x: [u8], %bins: mut [u32]) {
            %n = len %x
            for %step in 0..%steps {
                parallel %i in 0..%n { %v = load %x[%i] %bin = cast u64 %v accumulate add %bins[%bin], 1 }
            }
        }",
    );
    let mut module = Module::default();
    let envelope = split(&f, &mut module, 1000.0);
    let time_loop = envelope[all(&envelope, envelope.body, Op::is_loop)[0]].regions[0];
    assert_eq!(count(&envelope, time_loop, |op| matches!(op, Op::Launch(_))), 1);
    assert_eq!(count(&envelope, envelope.body, Op::is_access), 0);
    let kernel = module.functions.values().next().unwrap();
    let is_private =
        |&inst: &Inst| matches!(kernel.expression(kernel[inst].operands[0]), Some((Op::Alloc(_), _)));
    assert!(all(kernel, kernel.body, |op| matches!(op, Op::Accumulate(_))).iter().any(is_private));
}

#[test]
fn exact_float_bins_are_private_if_an_iteration_updates_them_once() {
    let is_private = |body: &str| {
        let f = simplify(&hoist_checks(&function(&format!(
            "fn @f(%n: u64, %x: [u8], %bins: mut [f32]) {{
                parallel %i in 0..%n {{ %v = load %x[%i]  %bin = cast u64 %v  {body} }}
            }}"
        ))));
        analysis::histograms(&f, &analysis::Roots::new(&f), all(&f, f.body, Op::is_parallel)[0]).len() == 1
    };
    assert!(is_private("accumulate add %bins[%bin], 0.1"));
    assert!(is_private(
        "parallel %j in 0..%n { %w = load %x[%j]  %at = cast u64 %w  accumulate add %bins[%at], 0.1 }"
    ));
    assert!(!is_private("accumulate add %bins[%bin], 0.1  accumulate add %bins[%bin], 0.2"));
    assert!(!is_private(
        "for %j in 0..%n { %w = load %x[%j]  %at = cast u64 %w  accumulate add %bins[%at], 0.1 }"
    ));
}

#[test]
fn elements_stay_in_values_while_a_loop_runs() {
    let source = "version 1
    fn @f(%n: u64, %i: u64, %x: [i32], %c: mut [i32]) {
        for %k in 0..%n {
            %own = load %x[%i]
            %other = load %x[%k]
            %old = load %c[%i]
            %product = mul %own, %other
            %new = add %old, %product
            store %c[%i], %new
        }
    }";
    let mut module = trefoil_ir::text::parse_dump("test.tir", source).unwrap();
    let f = simplify(&hoist_elements(module.functions.values().next().unwrap()));
    let body = f[all(&f, f.body, |op| *op == Op::For)[0]].regions[0];
    assert_eq!([f.body, body].map(|region| count(&f, region, Op::is_access)), [4, 1]);

    let entry = module.functions.push(f);
    // A loop that does not run may have an index outside its arrays.
    for (n, i, expected) in [(3u64, 1u64, [5, 28]), (0, 9, [5, 10])] {
        let (x, mut c) = ([2i32, 3, 1].map(i32::to_le_bytes), [5i32, 10].map(i32::to_le_bytes));
        let arrays = [ArrayRef::host(x.as_flattened()), ArrayRef::host_mut(c.as_flattened_mut())];
        let scalars = [n, i].map(|number| Argument::Scalar(number.into()));
        let mut arguments = Vec::from_iter(scalars.into_iter().chain(arrays.map(Argument::Array)));
        trefoil_interp::run(&module, entry, &mut arguments, |_| {}).unwrap();
        drop(arguments);
        assert_eq!(c.map(i32::from_le_bytes), expected);
    }
}
