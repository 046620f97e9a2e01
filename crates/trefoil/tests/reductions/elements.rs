//! Reductions into the elements of slices and arrays.

use crate::{devices, everywhere, numbers, whole_floats};
use trefoil::{Value, kernel, parallel};

fn keys(count: usize) -> Vec<usize> {
    numbers(count, 13).map(|key| key as usize).collect()
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Value)]
struct Cluster {
    sum: f32,
    peak: f32,
    count: u16,
    seen: bool,
}

#[test]
fn each_field_of_a_bin_has_its_own_operation() {
    #[kernel]
    fn gather(x: &[f32], keys: &[usize], clusters: &mut [Cluster]) {
        for i in parallel(0..x.len()) {
            let cluster = &mut clusters[keys[i]];
            cluster.sum -= x[i];
            cluster.peak = cluster.peak.max(x[i]);
            cluster.count += 1;
            cluster.seen = true;
        }
    }
    everywhere(|device, size| {
        let (x, keys, mut clusters) = (whole_floats(size), keys(size), vec![Cluster::default(); 14]);
        let mut expected = clusters.clone();
        gather::run(device, &x, &keys, &mut clusters).unwrap();
        gather(&x, &keys, &mut expected);
        assert_eq!(clusters, expected);
    });
}

#[test]
fn local_arrays_reduce_by_fixed_and_by_varying_indices() {
    #[kernel]
    fn tally(keys: &[usize]) -> ([u32; 13], [usize; 3], u32) {
        let (mut bins, mut powers, mut pairs) = ([1; 13], [0; 3], vec![0u32; 169]);
        for i in parallel(1..keys.len().max(1)) {
            bins[keys[i]] += 1;
            pairs[keys[i - 1] * 13 + keys[i]] += 2;
            for power in 0..3 {
                powers[power] += keys[i] << power;
            }
        }
        (bins, powers, pairs[20])
    }
    everywhere(|device, size| {
        let keys = keys(size);
        assert_eq!(tally::run(device, &keys).unwrap(), tally(&keys));
    });
}

#[test]
fn a_depth_buffer_with_and_without_owners() {
    #[kernel]
    fn draw(z: &[f32], keys: &[usize], far: &mut [f32], near: &mut [f32], owner: &mut [usize]) {
        for i in parallel(0..z.len()) {
            if z[i] > far[keys[i]] {
                far[keys[i]] = z[i];
            }
        }
        for i in parallel(0..z.len()) {
            if z[i] < near[keys[i]] {
                near[keys[i]] = z[i];
                owner[keys[i]] = i;
            }
        }
    }
    everywhere(|device, size| {
        let (z, keys) = (whole_floats(size), keys(size));
        let mut drawn = (vec![-90.0; 13], vec![90.0; 13], vec![0; 13]);
        let mut expected = drawn.clone();
        draw::run(device, &z, &keys, &mut drawn.0, &mut drawn.1, &mut drawn.2).unwrap();
        draw(&z, &keys, &mut expected.0, &mut expected.1, &mut expected.2);
        assert_eq!(drawn, expected);
    });
}

#[test]
fn a_sieve_stores_one_constant() {
    #[kernel]
    fn sieve(composite: &mut [bool]) {
        let n = composite.len();
        for factor in parallel(2..n) {
            let mut multiple = factor * factor;
            while multiple < n {
                composite[multiple] = true;
                multiple += factor;
            }
        }
    }
    for device in devices() {
        let mut composite = vec![false; 10_000];
        sieve::run(&device, &mut composite).unwrap();
        assert_eq!(composite[2..].iter().filter(|&&is_composite| !is_composite).count(), 1229);
    }
}

#[test]
fn rows_and_columns_of_a_matrix() {
    #[kernel]
    fn margins(x: &[f32], rows: &mut [f32], columns: &mut [f32], total: &mut [f32]) {
        for row in parallel(0..rows.len()) {
            for column in parallel(0..columns.len()) {
                let value = x[row * columns.len() + column];
                rows[row] += value;
                columns[column] += value;
                total[1] += value;
            }
        }
    }
    everywhere(|device, size| {
        let (x, mut sums) = (whole_floats(size), (vec![1.0; size / 17], vec![2.0; 17], vec![3.0; 2]));
        let mut expected = sums.clone();
        margins::run(device, &x, &mut sums.0, &mut sums.1, &mut sums.2).unwrap();
        margins(&x, &mut expected.0, &mut expected.1, &mut expected.2);
        assert_eq!(sums, expected);
    });
}

#[test]
fn a_loop_that_never_updates_never_touches_the_element() {
    #[kernel]
    fn add_large(x: &[f32], out: &mut [f32]) {
        for i in parallel(0..x.len()) {
            if x[i] > 1000.0 {
                out[5] += x[i];
            }
        }
    }
    everywhere(|device, size| add_large::run(device, &whole_floats(size), &mut Vec::new()).unwrap());
}

#[test]
fn shortest_paths_relax_in_place() {
    #[kernel]
    fn relax(n: usize, distance: &mut [u32]) {
        for via in 0..n {
            for from in parallel(0..n) {
                for to in parallel(0..n) {
                    let through = distance[from * n + via] + distance[via * n + to];
                    if through < distance[from * n + to] {
                        distance[from * n + to] = through;
                    }
                }
            }
        }
    }
    for device in devices() {
        let mut distance: Vec<u32> = numbers(23 * 23, 1000).collect();
        let mut expected = distance.clone();
        relax::run(&device, 23, &mut distance).unwrap();
        relax(23, &mut expected);
        assert_eq!(distance, expected);
    }
}

#[test]
fn a_best_element_may_have_other_conditions_on_either_side() {
    #[kernel]
    fn draw(z: &[f32], keys: &[usize], a: &mut [f32], b: &mut [f32], c: &mut [f32], d: &mut [f32]) {
        for i in parallel(0..z.len()) {
            let (z, k) = (z[i], keys[i]);
            if i % 3 != 0 && z > a[k] {
                a[k] = z;
            }
            if z > b[k] && i % 3 != 0 {
                b[k] = z;
            }
            if i > 0 && keys[i - 1] != k && z < c[k] && z > -90.0 && i % 5 != 0 {
                c[k] = z;
            }
            if z > d[k] {
                let scaled = z * 0.5 + k as f32;
                if scaled < 40.0 {
                    d[k] = z;
                }
            }
        }
    }
    everywhere(|device, size| {
        let (z, keys, mut depths) = (whole_floats(size), keys(size), [[0.5; 13]; 4]);
        let mut expected = depths;
        let [a, b, c, d] = &mut depths;
        draw::run(device, &z, &keys, a, b, c, d).unwrap();
        let [a, b, c, d] = &mut expected;
        draw(&z, &keys, a, b, c, d);
        assert_eq!(depths, expected);
    });
}

#[test]
fn a_best_element_with_an_owner_and_a_later_test_that_may_fault() {
    #[kernel]
    fn draw(z: &[f32], keys: &[usize], far: &mut [f32], owner: &mut [usize]) {
        for i in parallel(0..z.len()) {
            let k = keys[i];
            if i > 0 && z[i] > far[k] && keys[i - 1] > 3 {
                far[k] = z[i];
                owner[k] = i;
            }
        }
        for i in parallel(0..z.len()) {
            let (z, k) = (-2.0 * z[i], keys[i]);
            if z > far[k] && keys[i / 2] > 3 {
                far[k] = z;
            }
        }
    }
    everywhere(|device, size| {
        let (z, keys, mut got) = (whole_floats(size), keys(size), ([0.5; 13], [0; 13]));
        let mut expected = got;
        draw::run(device, &z, &keys, &mut got.0, &mut got.1).unwrap();
        draw(&z, &keys, &mut expected.0, &mut expected.1);
        assert_eq!(got, expected);
    });
}

#[test]
fn the_branch_may_stand_on_the_right_of_the_assignment() {
    #[kernel]
    fn vote(x: &[f32], keys: &[usize], votes: &mut [i32], total: &mut [f32]) {
        for i in parallel(0..x.len()) {
            votes[keys[i]] = match x[i] as i32 {
                ..-50 => votes[keys[i]] - 2,
                -50..=0 => votes[keys[i]],
                positive => votes[keys[i]] + 1000 / positive,
            };
            total[0] = if x[i] > 0.0 { total[0] + x[i] } else { total[0] - 1.0 };
        }
    }
    everywhere(|device, size| {
        let (x, keys, mut got) = (whole_floats(size), keys(size), ([7; 13], [1.0]));
        let mut expected = got;
        vote::run(device, &x, &keys, &mut got.0, &mut got.1).unwrap();
        vote(&x, &keys, &mut expected.0, &mut expected.1);
        assert_eq!(got, expected);
    });
}
