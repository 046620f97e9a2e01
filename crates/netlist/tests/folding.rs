//! Random expressions, folded as they are built, against plain arithmetic.

use fastrand::Rng;
use trefoil_netlist::{Builder, Library, Simulator, Wire, bits_for, identifier, ones};

const TRIALS: usize = 8;

/// A wire, and what it should be in each trial.
type Known<'m> = (Wire<'m>, [u128; TRIALS]);

fn number(rng: &mut Rng, width: u32) -> u128 {
    let patterns =
        [0, 1, u128::MAX, ones(rng.u32(..=width)), 1 << rng.u32(..width.max(1)), rng.u128(..), rng.u128(..)];
    (patterns[rng.usize(..patterns.len())] << rng.u32(..2)) & ones(width)
}

fn combine<'m>(m: &'m Builder, rng: &mut Rng, [(a, x), (b, y), (c, z)]: [Known<'m>; 3]) -> Known<'m> {
    let (n, k, width) = (rng.u32(..70), rng.u32(..70), a.width());
    let constant = number(rng, k);
    let sign = |x: u128| if width > 0 && x >> (width - 1) == 1 { !ones(width) } else { 0 };
    let (wire, value): (Wire, &dyn Fn(u128, u128, u128) -> u128) = match rng.u32(..21) {
        0 => (m.constant(k, constant), &|_, _, _| constant),
        1 => (a.slice(n / 4, k), &|x, _, _| x >> (n / 4)),
        2 => (a.resize(n.min(60)).then(b.resize(k.min(60))), &|x, y, _| x & ones(n.min(60)) | y << n.min(60)),
        3 => (a.resize_signed(k), &|x, _, _| x | sign(x)),
        4 => (!a, &|x, _, _| !x),
        5 => (a & b, &|x, y, _| x & y),
        6 => (a | b, &|x, y, _| x | y),
        7 => (a ^ b, &|x, y, _| x ^ y),
        8 => (a + b, &|x, y, _| x + y),
        9 => (a - b, &|x, y, _| x.wrapping_sub(y)),
        10 => (a * b, &|x, y, _| x.wrapping_mul(y)),
        11 => (a.shl_by(b.resize(n % 8)), &|x, y, _| x << (y & ones(n % 8))),
        12 => (a.shr_by(b.resize(n % 8)), &|x, y, _| x >> (y & ones(n % 8))),
        13 => (a.eq(b), &|x, y, _| (x == y).into()),
        14 | 15 => (a.lt(b), &|x, y, _| (x < y).into()),
        16 => (c.bit(0).select(a, b), &|x, y, z| if z & 1 == 1 { x } else { y }),
        17 => (a.count_ones(), &|x, _, _| x.count_ones().into()),
        18 => (a.leading_zeros(), &|x, _, _| (width - bits_for(x)).into()),
        19 => (c.resize(2).pick(&[a, b, b, c]), &|x, y, z| [x, y, y, z][z as usize % 4]),
        _ => (a << (n / 4), &|x, _, _| x << (n / 4)),
    };
    (wire, std::array::from_fn(|at| value(x[at], y[at], z[at]) & ones(wire.width())))
}

#[test]
fn folded_gates_give_what_arithmetic_does() {
    for seed in 0..1500 {
        let (rng, mut ports) = (&mut Rng::with_seed(seed), Vec::new());
        let module = Library::new("test").module("random", |m| {
            let mut known = Vec::new();
            for (at, width) in [1, rng.u32(2..9), rng.u32(2..70), rng.u32(2..120)].into_iter().enumerate() {
                ports.push(std::array::from_fn(|_| number(rng, width)));
                known.push((m.input(&format!("in_{at}"), width), ports[at]));
            }
            for at in 0..60 {
                let operands = std::array::from_fn(|_| known[rng.usize(..known.len())]);
                let (wire, values) = combine(m, rng, operands);
                m.output(&format!("out_{at}"), wire.resize(128));
                ports.push(values);
                known.push((wire, values));
            }
        });
        let mut simulator = Simulator::new(&module);
        for trial in 0..TRIALS {
            for (at, (port, values)) in module.ports.iter().zip(&ports).enumerate() {
                let limbs = [values[trial] as u64, (values[trial] >> 64) as u64];
                if port.is_output {
                    assert_eq!(simulator.get(at), limbs, "seed {seed}, {}", port.name);
                } else {
                    simulator.set(at, &limbs[..module.width(port.net).div_ceil(64) as usize]);
                    simulator.settle();
                }
            }
        }
    }
}

#[test]
fn any_text_becomes_an_identifier() {
    for (text, expected) in [("Saxpy.run", "saxpy_run"), ("__a__b_", "a_b"), ("2 é*/", "v2"), ("", "v")] {
        assert_eq!(identifier(text), expected);
    }
}
