//! Expressions that are too large for one program.

use crate::{assert_everywhere, devices, interp, simulator};
use trefoil::{Array, Edge, Error, Evaluation};

fn on_a_small_stack(work: impl FnOnce() + Send + 'static) {
    std::thread::Builder::new().stack_size(256 << 10).spawn(work).unwrap().join().unwrap();
}

#[test]
fn a_deep_chain_takes_many_launches_of_few_programs() {
    on_a_small_stack(|| {
        let start = Array::from_slice(&[1_u32, 2, 3]);
        let (mut chain, mut wanted) = (start.clone(), [1_u32, 2, 3]);
        for step in 0..50_000 {
            chain = chain * (2 * step + 3) + &start;
            wanted = [0, 1, 2].map(|i| wanted[i].wrapping_mul(2 * step + 3).wrapping_add(i as u32 + 1));
        }
        for device in devices().into_iter().filter(|device| !device.name().starts_with("opencl")) {
            assert_eq!(chain.to_vec(&device).unwrap(), wanted);
            let stats = device.stats();
            assert!(stats.compiles <= 6 && stats.launches > 100, "{}: {stats:?}", device.name());
        }
    });
}

#[test]
fn a_chain_that_grows_on_the_right_stores_little() {
    on_a_small_stack(|| {
        let (device, x) = (interp(), Array::<u64>::range(100));
        let sum = (0..30_000).fold(x.clone(), |sum, k| (&x ^ k) * &x + sum);
        let wanted = (0..30_000).fold(99, |sum, k| (99 ^ k) * 99 + sum);
        assert_eq!(sum.to_vec(&device).unwrap()[99], wanted);
        assert!(device.stats().peak_bytes <= 4 * 800);
    });
}

#[test]
fn deep_chains_of_views_and_reductions_are_cut_too() {
    on_a_small_stack(|| {
        let (device, start) = (interp(), Array::from_slice(&[1, 2, 3, 4, 5, 6, 7]));
        let turned = (0..100_000).fold(start.clone(), |x, _| x.shift([1], Edge::Wrap));
        assert_eq!(turned.to_vec(&device).unwrap(), [3, 4, 5, 6, 7, 1, 2]);
        let swayed = (0..2000).fold(start.clone(), |x, k| x.shift([k % 2 * 2 - 1], Edge::Constant(0)));
        assert_eq!(swayed.to_vec(&device).unwrap(), [0, 2, 3, 4, 5, 6, 7]);
        let lowered = (0..2000).fold(start.clone(), |x, _| &x - x.min() + 5);
        assert_eq!(lowered.to_vec(&device).unwrap(), [5, 6, 7, 8, 9, 10, 11]);
        let joined = Array::concat(0, (0..3000).map(|k| Array::from_slice(&[k])));
        assert_eq!(joined.to_vec(&device).unwrap(), Vec::from_iter(0..3000));
    });
}

#[test]
fn an_extent_may_follow_from_a_long_chain_of_others() {
    let padded = (0..700).fold(Array::from_slice(&[1, 2]), |x, _| x.pad([(1, 1)], Edge::Clamp));
    assert_eq!(padded.to_vec(&interp()).unwrap(), [[1; 701], [2; 701]].concat());
    let cropped = (0..700).fold(Array::<u32>::range(5000), |x, _| x.section_axis(0, 1..));
    assert_eq!(cropped.to_vec(&interp()).unwrap(), Vec::from_iter(700..5000));
}

#[test]
fn a_chain_of_divided_indices_is_cut() {
    // Each step multiplies a position by 6, modulo 59.
    let shuffled = (0..5 * 58).fold(Array::<u8>::range(60), |x, _| x.reshape([6, 10]).transpose());
    let device = interp();
    assert_eq!(shuffled.to_vec(&device).unwrap(), Vec::from_iter(0..60));
    assert!(device.stats().launches >= 5);
}

#[test]
fn no_kernel_takes_more_arrays_than_a_device_allows() {
    let total = |terms: Vec<Array<i32>>| terms.into_iter().reduce(|a, b| a + b).unwrap();
    assert_everywhere(&total((0..100).map(|k| Array::from_slice(&[k, 1])).collect()), &[4950, 100]);

    // Each term waits for the second sum.
    let x = Array::from_slice(&[1, 2]);
    let terms: Vec<_> = (0..150).map(|k| &x * k).collect();
    let sum = total(terms.clone());
    assert_everywhere(&terms.iter().fold(sum, |rest, term| rest - term), &[0, 0]);

    for device in devices() {
        let mut results = vec![[0; 2]; 200];
        let arrays = terms[..100].iter().chain([&x; 100]);
        let all = arrays.zip(&mut results).fold(Evaluation::new(), |all, (array, to)| all.write(array, to));
        all.run(&device).unwrap();
        assert_eq!(results, Vec::from_iter((0..100).chain([1; 100]).map(|k| [k, 2 * k])));
    }
}

#[test]
fn very_many_results_take_few_programs() {
    let (device, count) = (interp(), 50_000);
    let negated: Vec<_> = (0..count).map(|k| -Array::from_slice(&[k])).collect();
    let mut results = vec![[0]; 2 * negated.len()];
    let arrays = negated.iter().chain(std::iter::repeat(&negated[7]));
    let all = arrays.zip(&mut results).fold(Evaluation::new(), |all, (array, to)| all.write(array, to));
    all.run(&device).unwrap();
    assert!(results.concat().into_iter().eq((0..count).map(|k| -k).chain((0..count).map(|_| -7))));
    assert!(device.stats().compiles <= 6);
}

#[test]
fn an_input_of_many_pieces_is_copied_once() {
    let (device, x) = (simulator(), Array::from_vec(vec![1_u8; 500]));
    let sum = (0..1000).fold(x.clone(), |sum, _| sum + &x);
    assert_eq!(sum.to_vec(&device).unwrap(), [(1001 % 256) as u8; 500]);
    assert_eq!((device.stats().bytes_to_device, device.stats().bytes_to_host), (500, 500));
}

#[test]
fn results_and_faults_come_from_any_piece() {
    let device = interp();
    let steps: Vec<_> =
        std::iter::successors(Some(Array::from_slice(&[0_i32])), |x| Some(x + 1)).take(2000).collect();
    let mut results = vec![[0]; 2000];
    let all = steps.iter().zip(&mut results).fold(Evaluation::new(), |all, (step, to)| all.write(step, to));
    all.run(&device).unwrap();
    assert_eq!(results.concat(), Vec::from_iter(0..2000));

    let (quotient, line) = (1 / (&steps[1000] - 1000), line!());
    let error = (0..1000).fold(quotient, |x, _| x + 1).to_vec(&device).unwrap_err();
    assert!(matches!(error, Error::Fault { location, .. } if location.line() == line));
}
