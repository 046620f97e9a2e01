//! Structs, tuples, arrays, options and enums: as elements, arguments, results and constants.

use crate::harness::{DEVICES, floats, ints};
use trefoil::{Value, kernel, parallel};

#[derive(Clone, Copy, Debug, Default, PartialEq, PartialOrd, Value)]
struct Mixed {
    flag: bool,
    wide: f64,
    narrow: i16,
    bytes: [u8; 3],
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Value)]
#[repr(i16)]
enum Level {
    High = 500,
    Low = -3,
    Middle,
}

#[derive(Clone, Copy, Debug, Value)]
struct Nested {
    mixed: [Mixed; 2],
    level: Option<Level>,
    pair: (u8, Option<Option<f32>>),
}

#[derive(Clone, Copy, Debug, Value)]
#[repr(C, packed)]
struct Packed {
    tag: u8,
    value: u32,
}

#[derive(Clone, Copy, Debug, Value)]
#[repr(align(32))]
struct Aligned(f32);

#[derive(Clone, Copy, Debug, Value)]
struct Marker;

#[derive(Clone, Copy, Debug, Value)]
struct Histogram {
    bins: [u32; 40],
    total: u32,
}

fn mixed(n: usize) -> Vec<Mixed> {
    let one = |i: i32| Mixed { flag: i > 0, wide: i.into(), narrow: i as i16 % 3, bytes: [i as u8, 1, 2] };
    ints(n).into_iter().map(one).collect()
}

#[test]
fn structs_as_elements() {
    #[kernel]
    fn update(items: &mut [Mixed]) -> Mixed {
        for i in parallel(0..items.len()) {
            items[i].wide *= 0.5;
            items[i].bytes[i % 3] ^= 0xf0;
            if items[i].flag {
                items[i] = Mixed { narrow: 7, flag: false, ..items[i] };
            }
        }
        items.swap(0, 5);
        items[0]
    }
    agree!(update(&mut items); items = mixed(37));
}

#[test]
fn types_nest_in_slices_buffers_arguments_and_results() {
    #[kernel]
    fn rotate(items: &mut [Nested], seed: Nested) -> Option<Nested> {
        let last = items.last().copied();
        for (i, item) in parallel(items.iter_mut().enumerate()) {
            item.mixed[i % 2] = seed.mixed[1];
            item.level = item.level.or(seed.level).filter(|&level| level != Level::Low);
            item.pair.1 = if i == 0 { Some(None) } else { item.pair.1.map(|inner| inner.map(|x| x + 1.0)) };
        }
        last
    }
    let one = |level| Nested { mixed: [mixed(2)[0], mixed(2)[1]], level, pair: (1, Some(Some(2.0))) };
    let (initial, seed) = ([None, Some(Level::Low), Some(Level::High)].map(one), one(Some(Level::Middle)));
    agree!(rotate(&mut items, seed); items = initial);
    agree!(rotate(&mut [], seed));

    let mut expected = initial;
    rotate(&mut expected, seed);
    for device in &*DEVICES {
        let mut buffer = device.upload(&initial).unwrap();
        rotate::run(device, &mut buffer, seed).unwrap();
        assert_eq!(format!("{:?}", buffer.to_vec().unwrap()), format!("{expected:?}"));
    }
}

#[test]
fn unusual_layouts() {
    #[kernel]
    fn touch(
        packed: &mut [Packed],
        aligned: &mut [Aligned],
        flags: &mut [bool],
        unit: (Marker, ()),
    ) -> Marker {
        for i in 0..2 {
            packed[i].value += u32::from(packed[i].tag);
            aligned[i].0 += 1.0;
            flags[i] = !flags[i];
        }
        unit.0
    }
    agree!(touch(&mut packed, &mut aligned, &mut flags, (Marker, ()));
        packed = [Packed { tag: 1, value: 1 << 20 }; 2], aligned = [Aligned(1.0), Aligned(2.0)], flags = [true, false]);
}

#[test]
fn enums_cast_and_compare_by_their_discriminants() {
    #[kernel]
    fn rank(a: Level, b: Level) -> (i32, u8, bool, bool, std::cmp::Ordering) {
        (a as i32, b as u8, a < b, a == Level::Middle, b.cmp(&a))
    }
    for a in [Level::High, Level::Low, Level::Middle] {
        agree!(rank(a, Level::Middle));
    }
}

#[test]
fn derived_orders_give_extremes_and_a_running_best() {
    #[derive(Clone, Copy, Debug, PartialEq, PartialOrd, Value)]
    struct Score(std::marker::PhantomData<Level>, f32);

    #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Value)]
    struct Rank(u8, Level);

    #[derive(Clone, Copy, Debug, PartialEq, PartialOrd, Value)]
    struct Meters(f32);

    #[kernel]
    fn extremes(x: &[f32], level: Level) -> (Level, Level, Rank, Score) {
        let mut best = Meters(0.0);
        for &v in parallel(x) {
            if Meters(v) > best {
                best = Meters(v);
            }
        }
        let rank = std::cmp::max(Rank(1, level), Rank(1, Level::Middle));
        (
            level.max(Level::Middle),
            level.clamp(Level::Low, Level::Middle),
            rank,
            Score(std::marker::PhantomData, best.0),
        )
    }
    agree!(extremes(&floats(50), Level::High));
    agree!(extremes(&floats(5), Level::Low));
}

#[test]
fn compound_values_compare_part_by_part() {
    #[kernel]
    fn relate(x: &[Mixed], out: &mut [[bool; 8]]) {
        for i in parallel(0..out.len()) {
            let (a, b) = (x[i / x.len()], x[i % x.len()]);
            let [p, q] = [a, b].map(|item| item.flag.then_some(item.narrow));
            let pairs = [(a.narrow, a.wide), (b.narrow, b.wide)];
            out[i] = [
                a == b,
                a < b,
                a >= b,
                p == q,
                p < q,
                pairs[0] <= pairs[1],
                a.bytes > b.bytes,
                x[..i % 3] != [a],
            ];
        }
    }
    agree!(relate(&mixed(9), &mut out); out = [[false; 8]; 81]);
}

#[test]
fn arrays_are_copied_not_shared() {
    #[kernel]
    fn bumped<const N: usize>(mut array: [i32; N]) -> [i32; N] {
        array[1] += 1;
        array
    }

    #[kernel]
    fn copies<const N: usize>(at: usize, out: &mut [[i32; N]]) -> [i32; N] {
        let mut a = [3; N];
        let before = a;
        a[at] = 9;
        let (mut b, mut c) = (before, before);
        b[0] = 1;
        c[2] = 2;
        let old = out[0];
        out[0] = bumped(a);
        (out[1], out[2], out[3]) = (b, if at > 1 { c } else { before }, old);
        std::mem::swap(&mut a, &mut b);
        a[at] += b[at];
        a
    }
    agree!(copies<4>(1, &mut out); out = [[5; 4]; 4]);
    agree!(copies<50>(33, &mut out); out = [[5; 50]; 4]);
}

#[test]
fn local_arrays_in_parallel_loops() {
    #[kernel]
    fn smooth(x: &[f32], out: &mut [f32]) {
        for i in parallel(0..out.len()) {
            let mut window = [0.0; 5];
            window.copy_from_slice(&x[i..i + 5]);
            for end in 1..5 {
                let mut k = end;
                while k > 0 && window[k - 1] > window[k] {
                    window.swap(k - 1, k);
                    k -= 1;
                }
            }
            let corners = [[x[i], 1.0], [2.0, x[i + 1]]];
            let ramp: [f32; 20] = std::array::from_fn(|k| k as f32 * x[i]);
            out[i] = window[2] + corners[i % 2][i / 2 % 2] + ramp[i % 20];
        }
    }
    agree!(smooth(&floats(104), &mut out); out = [0.0; 100]);
}

#[test]
fn large_values_travel_in_memory() {
    #[kernel]
    fn tally(x: &[i32], start: Histogram, weights: &[u32; 40], calls: &mut u8) -> Option<Histogram> {
        let mut histogram = start;
        for &value in parallel(x) {
            let bin = value.unsigned_abs() as usize % 40;
            histogram.bins[bin] += weights[bin];
            histogram.total += 1;
        }
        *calls += 1;
        if x.is_empty() { None } else { Some(histogram) }
    }
    let start = Histogram { bins: [1; 40], total: 40 };
    for n in [0, 500] {
        agree!(tally(&ints(n), start, &std::array::from_fn(|k| k as u32), &mut calls); calls = 1);
    }
}

#[test]
fn constants_and_statics() {
    const ORIGIN: Mixed = Mixed { flag: true, wide: 0.25, narrow: -2, bytes: *b"abc" };
    const WEIGHTS: &[f32] = &[0.5, 1.5, 2.5];
    const OFFSETS: [(i32, i32); 4] = [(0, 1), (1, 0), (0, -1), (-1, 0)];
    static LEVELS: [Option<Level>; 3] = [Some(Level::Low), None, Some(Level::High)];
    static SQUARES: [u16; 256] = {
        let (mut table, mut i) = ([0; 256], 0);
        while i < 256 {
            table[i] = (i * i) as u16;
            i += 1;
        }
        table
    };

    #[kernel]
    fn look_up(i: usize) -> (Mixed, Mixed, f32, i32, Option<Level>, u16, u8, usize) {
        const SCALE: f32 = f32::EPSILON * 1e7;
        let mut turns = 0;
        for (dx, dy) in OFFSETS {
            turns = turns * 3 + dx - dy;
        }
        let weight = WEIGHTS[i % WEIGHTS.len()] * SCALE + WEIGHTS.iter().sum::<f32>();
        let square = SQUARES[i] + SQUARES[250..].iter().fold(0, |a, b| a ^ b);
        let size = size_of::<Mixed>() + const { 3 * 4 };
        (
            ORIGIN,
            Mixed::default(),
            weight,
            turns + OFFSETS[i % 4].1,
            LEVELS[i % 3],
            square,
            b"0123"[i % 4],
            size,
        )
    }
    for i in [0, 1, 2, 7, 100] {
        agree!(look_up(i));
    }
}

#[test]
fn a_constant_list_of_slices() {
    const WORDS: [&[u8]; 3] = [b"a", b"bcd", b""];

    #[kernel]
    fn last_letter(i: usize) -> (Option<u8>, usize) {
        (WORDS[i].last().copied(), WORDS.iter().map(|word| word.len()).sum())
    }
    for i in 0..3 {
        agree!(last_letter(i));
    }
}

#[test]
fn option_methods() {
    #[kernel]
    fn all(a: Option<i32>, b: Option<i32>) -> ([i32; 5], [Option<i32>; 8], [bool; 4]) {
        let (mut c, mut d) = (a, a);
        let numbers = [
            a.unwrap_or(1),
            a.unwrap_or_else(|| b.unwrap_or_default()),
            a.map_or(2, |x| x * 2),
            a.map_or_else(|| 3, i32::abs),
            a.zip(b).map_or(0, |(x, y)| x - y),
        ];
        if let Some(x) = d.as_mut() {
            *x += 1;
        }
        let options =
            [a.and(b), a.or(b), a.and_then(|x| x.checked_div(x - 4)), c.take(), c, d.replace(5), d, a.max(b)];
        (numbers, options, [a.is_some(), a.is_none(), a.is_some_and(|x| x > 0), a.is_none_or(|x| x > 0)])
    }
    for a in [None, Some(4), Some(-7)] {
        agree!(all(a, None));
        agree!(all(a, Some(2)));
    }
}
