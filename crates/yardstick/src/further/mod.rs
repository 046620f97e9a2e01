//! Times kernels of other shapes against the same loops in C with OpenMP, on the same host arrays.

mod kernels;
mod peer;

use crate::{
    Failure,
    bench::{filled, median, milliseconds},
    kernels::{bits, uniform},
};
use peer::Peer;
use std::{
    io::{Write, stdout},
    thread,
    time::Duration,
};
use trefoil::Device;

const ROUNDS: usize = 3;
const CALLS: usize = 4;

/// After this, the idle threads of one side no longer spin on the cores that the other needs.
const REST: Duration = Duration::from_millis(30);

type Contest = fn(&Arena) -> Result<[f64; 2], Failure>;

macro_rules! contests {
    ($($name:ident)*) => { &[$((stringify!($name), $name)),*] };
}

pub const CONTESTS: &[(&str, Contest)] = contests! {
    sparse gram transpose matvec softmax column_sums heat grey sobel life nearest filter search collatz
    box_mean pairs despeckle blocks narrow
};

/// All of them, if none is named.
pub fn report(device: &str, names: &[String]) -> Result<(), Failure> {
    let (arena, mut ratios) = (Arena::new(device, false)?, Vec::new());
    for (name, contest) in
        CONTESTS.iter().filter(|(name, _)| names.is_empty() || names.iter().any(|own| own == name))
    {
        let [ours, theirs] = contest(&arena)?;
        writeln!(stdout(), "{name:<12} Trefoil {ours:7.2} ms, OpenMP {theirs:7.2} ms: {:.2}", theirs / ours)?;
        ratios.push((theirs / ours).ln());
    }
    writeln!(stdout(), "geometric mean: {:.2}", (ratios.iter().sum::<f64>() / ratios.len() as f64).exp())?;
    Ok(())
}

pub struct Arena {
    device: Device,
    peer: Peer,
    /// Whether to check small problems, instead of timing large ones.
    is_quick: bool,
}

impl Arena {
    fn new(device: &str, is_quick: bool) -> Result<Self, Failure> {
        Ok(Self { device: Device::open(device)?, peer: Peer::compile()?, is_quick })
    }

    fn size(&self, full: usize) -> usize {
        if self.is_quick { full.isqrt() + 30 } else { full }
    }

    /// Gives our median time and the peer's, if the answers agree. The peer gets `words`, and then the output.
    #[allow(unsafe_code)]
    fn race<T: Copy + Into<f64> + From<u8>>(
        &self,
        (name, words): (&str, &[usize]),
        outputs: usize,
        ours: impl Fn(&Device, &mut [T]) -> trefoil::Result<()>,
    ) -> Result<[f64; 2], Failure> {
        let (mut outputs, mut times) =
            ([(); 2].map(|()| vec![T::from(1); outputs]), [Vec::new(), Vec::new()]);
        for side in (0..2).cycle().take(if self.is_quick { 2 } else { 2 * ROUNDS }) {
            let out = &mut outputs[side];
            let words = [words, &[out.as_mut_ptr() as usize]].concat();
            let mut call = || match side {
                0 => Ok(ours(&self.device, out)?),
                // SAFETY: each contest gives the sizes and addresses of its own arrays.
                _ => unsafe { self.peer.call(name, &words) },
            };
            thread::sleep(REST);
            call()?;
            for _ in 0..CALLS {
                times[side].push(milliseconds(&mut call)?);
            }
        }
        let [ours, theirs] = outputs.map(|out| Vec::from_iter(out.into_iter().map(T::into)));
        let is_close = |&(a, b): &(&f64, &f64)| (a - b).abs() <= 1e-4 * b.abs();
        // A rounding can tip a choice between two that nearly tie.
        let strays = ours.len() - ours.iter().zip(&theirs).filter(is_close).count();
        if strays > ours.len() / 100_000 {
            return Err(format!("{name}: {strays} results differ from those of C").into());
        }
        Ok(times.map(median))
    }
}

fn address<T>(values: &[T]) -> usize {
    values.as_ptr() as usize
}

fn floats<T: From<f32> + Clone + Default + Send>(len: usize, seed: u32) -> Vec<T> {
    filled(len, |i| uniform(seed, i).into())
}

fn sparse(arena: &Arena) -> Result<[f64; 2], Failure> {
    let (rows, mut starts, mut columns) = (arena.size(500_000), vec![0], Vec::new());
    for row in 0..rows as u32 {
        let entries = columns.len() as u32..columns.len() as u32 + 4 + bits(1, row) % 25;
        columns.extend(entries.map(|entry| (row + bits(2, entry) % 4000) % rows as u32));
        starts.push(columns.len() as u32);
    }
    let (values, x) = (floats(columns.len(), 3), floats(rows, 4));
    let words = [rows, address(&starts), address(&columns), address(&values), address(&x)];
    arena.race(("sparse", &words), rows, |device, out| {
        kernels::sparse::run(device, &starts, &columns, &values, &x, out)
    })
}

fn gram(arena: &Arena) -> Result<[f64; 2], Failure> {
    let [rows, columns, depth] = [700, 900, 1100].map(|size| arena.size(size));
    let (a, b) = (floats(rows * depth, 1), floats(columns * depth, 2));
    let words = [rows, columns, depth, address(&a), address(&b)];
    arena.race(("gram", &words), rows * columns, |device, out| {
        kernels::gram::run(device, rows, columns, depth, &a, &b, out)
    })
}

fn transpose(arena: &Arena) -> Result<[f64; 2], Failure> {
    let [rows, columns] = [3000, 3500].map(|size| arena.size(size));
    let a = floats(rows * columns, 1);
    arena.race(("transpose", &[rows, columns, address(&a)]), a.len(), |device, out| {
        kernels::transpose::run(device, rows, columns, &a, out)
    })
}

fn matvec(arena: &Arena) -> Result<[f64; 2], Failure> {
    let [rows, columns] = [5000, 3001].map(|size| arena.size(size));
    let (a, x) = (floats(rows * columns, 1), floats(columns, 2));
    arena.race(("matvec", &[rows, columns, address(&a), address(&x)]), rows, |device, out| {
        kernels::matvec::run(device, &a, &x, out)
    })
}

fn softmax(arena: &Arena) -> Result<[f64; 2], Failure> {
    let [rows, columns] = [10_000, 1000].map(|size| arena.size(size));
    let a = floats(rows * columns, 1);
    arena.race(("softmax", &[rows, columns, address(&a)]), a.len(), |device, out| {
        kernels::softmax::run(device, rows, columns, &a, out)
    })
}

fn column_sums(arena: &Arena) -> Result<[f64; 2], Failure> {
    let [rows, columns] = [6000, 3000].map(|size| arena.size(size));
    let a = floats(rows * columns, 1);
    arena.race(("column_sums", &[rows, columns, address(&a)]), columns, |device, out| {
        kernels::column_sums::run(device, rows, &a, out)
    })
}

fn heat(arena: &Arena) -> Result<[f64; 2], Failure> {
    let n = arena.size(230);
    let u = floats(n * n * n, 1);
    arena.race(("heat", &[n, address(&u)]), u.len(), |device, out| kernels::heat::run(device, n, &u, out))
}

fn grey(arena: &Arena) -> Result<[f64; 2], Failure> {
    let n = arena.size(24_000_000);
    let rgb = filled(3 * n, |i| bits(1, i) as u8);
    arena.race(("grey", &[n, address(&rgb)]), n, |device, out| kernels::grey::run(device, &rgb, out))
}

fn sobel(arena: &Arena) -> Result<[f64; 2], Failure> {
    let [rows, columns] = [4000, 6000].map(|size| arena.size(size));
    let image = filled(rows * columns, |i| (bits(1, i) % 64) as u8);
    arena.race(("sobel", &[rows, columns, address(&image)]), image.len(), |device, out| {
        kernels::sobel::run(device, rows, columns, &image, out)
    })
}

fn life(arena: &Arena) -> Result<[f64; 2], Failure> {
    let n = arena.size(3000);
    let cells = filled(n * n, |i| (bits(1, i) % 2) as u8);
    arena.race(("life", &[n, address(&cells)]), n * n, |device, out| {
        kernels::life::run(device, n, &cells, out)
    })
}

fn nearest(arena: &Arena) -> Result<[f64; 2], Failure> {
    let (n, dimensions, count) = (arena.size(300_000), 6, 20);
    let (points, centres) = (floats(n * dimensions, 1), floats(count * dimensions, 2));
    let words = [n, dimensions, count, address(&points), address(&centres)];
    arena.race(("nearest", &words), n, |device, out| {
        kernels::nearest::run(device, dimensions, count, &points, &centres, out)
    })
}

fn filter(arena: &Arena) -> Result<[f64; 2], Failure> {
    let (n, taps) = (arena.size(3_000_000), floats(31, 1));
    let signal = floats(n + taps.len(), 2);
    let words = [n, taps.len(), address(&taps), address(&signal)];
    arena.race(("filter", &words), n, |device, out| kernels::filter::run(device, &taps, &signal, out))
}

fn search(arena: &Arena) -> Result<[f64; 2], Failure> {
    let (n, mut sorted) = (arena.size(500_000), filled(arena.size(100_000), |i| bits(1, i)));
    sorted.sort_unstable();
    let keys = filled(n, |i| bits(2, i));
    let words = [n, sorted.len(), address(&sorted), address(&keys)];
    arena.race(("search", &words), n, |device, out| kernels::search::run(device, &sorted, &keys, out))
}

fn collatz(arena: &Arena) -> Result<[f64; 2], Failure> {
    let n = arena.size(300_000);
    let words = [n];
    #[allow(clippy::redundant_closure, reason = "`run` is generic over the borrow")]
    arena.race(("collatz", &words), n, |device, out| kernels::collatz::run(device, out))
}

fn box_mean(arena: &Arena) -> Result<[f64; 2], Failure> {
    let (n, radius) = (arena.size(1300), 2);
    let image = floats(n * n, 1);
    arena.race(("box_mean", &[n, radius, address(&image)]), n * n, |device, out| {
        kernels::box_mean::run(device, n as isize, radius as isize, &image, out)
    })
}

fn pairs(arena: &Arena) -> Result<[f64; 2], Failure> {
    let n = arena.size(5000);
    let places = floats(3 * n, 1);
    arena.race(("pairs", &[n, address(&places)]), n, |device, out| {
        kernels::pairs::run(device, places.as_chunks().0, out)
    })
}

fn despeckle(arena: &Arena) -> Result<[f64; 2], Failure> {
    let n = arena.size(1_000_000);
    let signal = filled(n + 8, |i| bits(1, i) as u8);
    arena.race(("despeckle", &[n, address(&signal)]), n, |device, out| {
        kernels::despeckle::run(device, &signal, out)
    })
}

fn blocks(arena: &Arena) -> Result<[f64; 2], Failure> {
    let count = arena.size(300_000);
    let (a, b) = (floats(16 * count, 1), floats(16 * count, 2));
    arena.race(("blocks", &[count, address(&a), address(&b)]), a.len(), |device, out| {
        kernels::blocks::run(device, &a, &b, out)
    })
}

fn narrow(arena: &Arena) -> Result<[f64; 2], Failure> {
    let (rows, scales) = (arena.size(1_000_000), floats(5, 1));
    let a = floats(rows * scales.len(), 2);
    arena.race(("narrow", &[rows, scales.len(), address(&scales), address(&a)]), a.len(), |device, out| {
        kernels::narrow::run(device, rows, &scales, &a, out)
    })
}

#[test]
fn each_kernel_gives_the_results_of_c() {
    for device in ["cpu", "cpu,math=fast"] {
        let arena = match Arena::new(device, true) {
            Err(error) if std::env::var_os("CI").is_none() => {
                return trefoil_conformance::report_skip("the loops in C", &error.to_string());
            }
            arena => arena.unwrap(),
        };
        CONTESTS.iter().for_each(|(_, contest)| _ = contest(&arena).unwrap());
    }
}
