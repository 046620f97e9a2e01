//! What random programs seldom reach, and the cycles that compiled code takes.

use super::{open, program, run};
use std::fmt::Write;
use trefoil_runtime::Device;

#[test]
fn quotients_are_exact_next_to_each_multiple() {
    let mut noise = fastrand::Rng::with_seed(1);
    for (ty, bits) in [("u32", 32), ("u64", 64)] {
        let f = program(&format!(
            "(%data: mut [u64]) {{
                %n = len %data
                %pairs = div %n, 2
                parallel %i in 0..%pairs {{
                    %j = add %i, %pairs
                    %long_x = load %data[%i]  %x = cast {ty} %long_x
                    %long_y = load %data[%j]  %y = cast {ty} %long_y
                    %q = div %x, %y  %long_q = cast u64 %q  store %data[%i], %long_q
                    %r = rem %x, %y  %long_r = cast u64 %r  store %data[%j], %long_r
                }}
            }}"
        ));
        let most = u64::MAX >> (64 - bits);
        let pair = |_| {
            let y = [noise.u64(..) & most, most, most / 2 + 1, most / 2 + 2][noise.usize(..4)]
                >> noise.u32(..bits);
            let multiple = [most, noise.u64(..) & most][noise.usize(..2)] / y.max(1) * y;
            (multiple.wrapping_sub(noise.u64(..2)) & most, y)
        };
        let pairs = Vec::from_iter((0..20_000).map(pair));
        let mut data = Vec::from_iter(pairs.iter().map(|pair| pair.0).chain(pairs.iter().map(|pair| pair.1)));
        run(&open("link=emulator"), &f, bytemuck::cast_slice_mut(&mut data));
        for (at, &(x, y)) in pairs.iter().enumerate() {
            let expected = (x.checked_div(y).unwrap_or(x), x.checked_rem(y).unwrap_or(0));
            assert_eq!((data[at], data[pairs.len() + at]), expected, "{x} / {y}");
        }
    }
}

#[test]
fn spills_overflow_from_private_memory_into_main() {
    const VALUES: u32 = 600;
    for kind in ["parallel", "for"] {
        let mut body =
            format!("(%data: mut [u32]) {{ %n = len %data {kind} %i in 0..%n {{ %x0 = load %data[%i]\n");
        (1..=VALUES)
            .for_each(|at| _ = writeln!(body, "%y{at} = mul %x{0}, %x{0} %x{at} = add %y{at}, {at}", at - 1));
        _ = writeln!(body, "%sum{VALUES} = add %x{VALUES}, 1");
        (0..VALUES).rev().for_each(|at| {
            _ = writeln!(body, "%z{at} = mul %sum{}, 3 %sum{at} = xor %z{at}, %x{at}", at + 1)
        });
        let (f, device) =
            (program(&(body + "store %data[%i], %sum0 } }")), open("link=netlist,floats=soft,pes=2"));
        let expected = |first: u32| {
            let xs = Vec::from_iter(
                (1..=VALUES)
                    .scan(first, |x, at| Some(std::mem::replace(x, x.wrapping_mul(*x).wrapping_add(at)))),
            );
            let last = xs[xs.len() - 1].wrapping_pow(2).wrapping_add(VALUES + 1);
            xs.iter().rev().fold(last, |sum, x| sum.wrapping_mul(3) ^ x)
        };
        let mut data = [5, 6, 7];
        run(&device, &f, &mut data);
        assert_eq!(data, [5, 6, 7].map(expected));
        let text = device.emit(&f, "asm").unwrap();
        assert!(text.contains("put ") && text.contains(", spills+"), "{text}");
    }
}

/// The cycles and the instructions of a call.
fn pace(keys: &str, body: &str, length: usize) -> [f64; 2] {
    let device = open(&format!("link=netlist,{keys}"));
    run(&device, &program(body), &mut vec![0x3f80_0000; length]);
    [device.stats().cycles, device.stats().instructions].map(|count| count as f64)
}

#[test]
fn unrolling_hides_the_latency_of_floats() {
    let body = "(%data: mut [f32]) {
        %n = len %data
        parallel %i in 0..%n {
            %x = load %data[%i]
            %total = for %j in 0u32..512u32 (%sum = 0.0f32) {
                %y = cast f32 %j  %d = sub %y, %x  %square = mul %d, %d  %a = add %square, 0.5
                %root = sqrt %a  %cube = mul %a, %root  %pull = div %x, %cube  %b = mul %pull, %d
                %c = mul %b, %y  %e = add %c, %root  %f = mul %e, %e  %term = sub %f, %pull
                %next = add %sum, %term
                yield %next
            }
            store %data[%i], %total
        }
    }";
    let [cycles, instructions] = pace("pes=1", body, 3);
    assert!(instructions / cycles > 0.75, "{instructions} in {cycles}");
}

#[test]
fn more_elements_take_no_longer_for_more_iterations() {
    let body = "(%data: mut [u32]) {
        %n = len %data
        parallel %i in 0..%n {
            %x = load %data[%i]
            %last = for %j in 0u32..1000u32 (%level = %x) {
                %leak = shr %level, 3  %kept = sub %level, %leak  %is_low = lt %kept, %j
                %next = if %is_low { %input = load %data[%i]  %more = add %kept, %input  yield %more } else { yield %kept }
                yield %next
            }
            store %data[%i], %last
        }
    }";
    let [one, ten] = [1, 10].map(|elements| pace(&format!("floats=soft,pes={elements}"), body, 10)[0]);
    assert!(one / ten > 8.0, "{one} and {ten}");
}

#[test]
fn one_processor_takes_one_program_after_another() {
    let (device, mut data) = (open("link=netlist,floats=soft,pes=2"), [1, 2, 3]);
    for op in ["add", "mul", "xor"] {
        let body = format!(
            "(%a: mut [u32]) {{ parallel %i in 0..3 {{ %x = load %a[%i] %y = {op} %x, 5 store %a[%i], %y }} }}"
        );
        run(&device, &program(&body), &mut data);
    }
    assert_eq!(data, [1, 2, 3].map(|x| ((x + 5) * 5) ^ 5));
}

#[test]
fn much_soft_float_shares_its_code() {
    let body = |sines: usize| {
        let mut body =
            String::from("(%data: mut [f64]) { %n = len %data %start = cast f64 %n %x0 = sqrt %start\n");
        body += "%u = sin %x0 parallel %i in 0..%n { %own = load %data[%i] %y0 = add %own, %u\n";
        (1..=sines).for_each(|at| _ = writeln!(body, "%y{at} = sin %y{}", at - 1));
        program(&format!("{body} store %data[%i], %y{sines} }} }}"))
    };
    let device = open("link=netlist,floats=soft,pes=2");
    let [few, more] = [1, 2].map(|sines| device.emit(&body(sines), "asm").unwrap());
    assert!(more.lines().count() - few.lines().count() < 2000, "{more}");
    assert!(crate::Assembly::parse("test.s", &more, device.config()).is_ok());
    let mut data = [0.5, -3.0, 1e9];
    let expected = data.map(|own: f64| (own + 3_f64.sqrt().sin()).sin().sin());
    run(&device, &body(2), bytemuck::cast_slice_mut(&mut data));
    assert!(data.iter().zip(expected).all(|(found, expected)| (found - expected).abs() < 1e-6), "{data:?}");
}
