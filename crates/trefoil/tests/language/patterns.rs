//! Patterns in `let`, `match`, parameters and assignments.

use crate::harness::ints;
use trefoil::{Value, kernel, parallel};

#[derive(Clone, Copy, Debug, PartialEq, Value)]
enum Cell {
    Empty,
    Wall,
    Door,
}

#[derive(Clone, Copy, Debug, Value)]
struct Tile {
    cell: Cell,
    height: i32,
    link: Option<(u8, u8)>,
}

#[derive(Clone, Copy, Debug, Value)]
struct Pair(i32, i32);

const LIMIT: i32 = 50;

#[test]
fn literals_ranges_constants_and_guards() {
    #[kernel]
    fn grade(x: &[i32], out: &mut [i32]) {
        for i in parallel(0..x.len()) {
            out[i] = match x[i] {
                0 | 1 | -3 => 0,
                LIMIT => 1,
                n @ 2..=9 => n,
                n @ (10..LIMIT | -20..-10) if n % 2 == 0 => -n,
                i32::MIN..-90 => 2,
                90.. => 3,
                n if matches!(n % 7, 1 | 3..=4 if n > 0) => 4,
                _ => 5,
            };
        }
    }
    agree!(grade(&Vec::from_iter(-100..100), &mut out); out = [0; 200]);
}

#[test]
fn structs_enums_and_options() {
    #[kernel]
    fn cost(tile: &Tile) -> i32 {
        use Cell::*;
        match tile {
            Tile { cell: Wall, .. } => 1000,
            Tile { cell: Cell::Door, link: Some((x, 0) | (0, x)), .. } => i32::from(*x),
            &Tile { link: Some((x, y)), height, .. } if height > 0 => i32::from(x + y),
            Tile { link: None, height, cell: Empty } => height * 2,
            _ => -1,
        }
    }
    for cell in [Cell::Empty, Cell::Wall, Cell::Door] {
        for link in [None, Some((0, 4)), Some((5, 0)), Some((2, 3))] {
            agree!(cost(&Tile { cell, height: 3, link }));
            agree!(cost(&Tile { cell, height: -3, link }));
        }
    }
}

#[test]
fn each_alternative_gets_its_try_at_the_guard() {
    #[kernel]
    fn positive(a: i32, b: i32) -> i32 {
        match Pair(a, b) {
            Pair(x, _) | Pair(_, x) if x > 0 => x,
            Pair(..) => 0,
        }
    }
    for (a, b) in [(1, 2), (-1, 2), (-1, -2)] {
        agree!(positive(a, b));
    }
}

#[test]
fn slices_and_arrays() {
    #[kernel]
    fn shape(x: &[i32], [first, middle @ .., last]: [i32; 4]) -> i32 {
        let (mut rest, mut sum) = (x, first * last + middle[x.len() % 2]);
        while let [a, b, tail @ ..] = rest {
            sum += a * b;
            rest = tail;
        }
        match (x, rest) {
            ([], _) => -1,
            ([only], _) => *only,
            ([.., 0..=100], []) => sum,
            (_, &[odd]) => sum + odd,
            _ => -sum,
        }
    }
    for n in 0..9 {
        agree!(shape(&ints(n), [1, 2, 3, 4]));
    }
}

#[test]
fn bindings_by_reference_write_through() {
    #[kernel]
    fn raise(tiles: &mut [Tile]) -> Pair {
        for Tile { height, link, .. } in parallel(tiles.iter_mut()) {
            *height += 1;
            if let Some((x, y)) = link {
                (*x, *y) = (*y, *x);
            }
        }
        let mut pair = Pair(1, 2);
        let Pair(ref mut a, ref b) = pair;
        *a += b;
        pair
    }
    let tile = |link| Tile { cell: Cell::Door, height: 1, link };
    agree!(raise(&mut tiles); tiles = [tile(None), tile(Some((1, 2)))]);
}

#[test]
fn destructuring_assignment() {
    #[kernel]
    fn shuffle(x: &mut [i32], tile: Tile) -> (i32, i32, i32, Cell) {
        let (mut a, mut b, height, cell);
        (a, _, b) = (x[0], x[1], x[2]);
        [x[0], x[1], ..] = [x[1], x[0], 5];
        Pair(a, b) = Pair(b, a);
        ((x[2], a), ..) = ((a, x[2] * b), 1, 2);
        Tile { height, cell, .. } = tile;
        (a, b, height, cell)
    }
    agree!(shuffle(&mut x, Tile { cell: Cell::Wall, height: 8, link: None }); x = [1, 2, 3]);
}

#[test]
fn a_match_may_have_more_arms_than_regions_may_nest() {
    macro_rules! squares {
        ($($tens:literal)*) => {
            #[kernel]
            fn square(n: (u8, u8)) -> u32 {
                match n {
                    $(($tens, 0) => $tens, ($tens, 1) => $tens + 100, ($tens, 2) => 2, ($tens, 3) => 3, ($tens, 4) => 4,
                      ($tens, 5) => 5, ($tens, 6) => 6, ($tens, 7) => 7, ($tens, n) if n > 9 => $tens * 1000,)*
                    _ => 999,
                }
            }
        };
    }
    squares!(0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15 16 17 18 19 20 21 22 23 24 25 26 27 28 29);
    for n in [(0, 0), (13, 1), (20, 10), (29, 1), (29, 8), (30, 0)] {
        agree!(square(n));
    }
}
