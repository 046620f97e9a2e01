//! The `mpi` device, as each rank sees it. With the feature `mpi` the ranks are processes under `mpiexec`, and else threads.
#![allow(clippy::needless_range_loop)]

use std::sync::{
    Arc, Mutex,
    atomic::{AtomicU32, Ordering::Relaxed},
};
use trefoil::{Array, Device, Error, Receiver, Sender, kernel, parallel};

fn in_jobs(sizes: &[usize], name: &str, work: impl Fn(&Device) + Sync) {
    trefoil_conformance::in_jobs(sizes, name, |device| work(&Device::__from_back_end(device)));
}

fn noise(len: usize) -> Vec<f32> {
    (0..len as u32).map(|i| (i.wrapping_mul(0x9e37_79b9) >> 8) as f32 / 1e6).collect()
}

#[kernel]
fn relax(n: usize, from: &[f32], to: &mut [f32]) {
    for row in parallel(1..n - 1) {
        for column in parallel(1..n - 1) {
            let at = row * n + column;
            to[at] = 0.25 * (from[at - n] + from[at - 1] + from[at + 1] + from[at + n]);
        }
    }
}

#[kernel]
fn relax_often(n: usize, steps: u32, a: &mut [f32], b: &mut [f32]) {
    for _ in 0..steps / 2 {
        relax(n, a, b);
        relax(n, b, a);
    }
}

#[test]
fn a_stencil_is_spread_and_sends_only_its_halos() {
    const N: usize = 400;
    in_jobs(&[1, 2, 3, 4], "mpi", |device| {
        let (mut a, mut b) = (noise(N * N), noise(N * N));
        let (mut on_a, mut on_b) = (device.upload(&a).unwrap(), device.upload(&b).unwrap());
        relax_often::run(device, N, 2, &mut on_a, &mut on_b).unwrap();
        let before = device.stats().bytes_to_ranks;
        relax_often::run(device, N, 48, &mut on_a, &mut on_b).unwrap();
        for _ in 0..25 {
            relax::run(device, N, &on_a, &mut on_b).unwrap();
            relax::run(device, N, &on_b, &mut on_a).unwrap();
        }
        let (sent, peak) =
            ((device.stats().bytes_to_ranks - before) as usize / 98, device.stats().peak_bytes as usize);
        let neighbours = usize::from(device.rank() > 0) + usize::from(device.rank() + 1 < device.ranks());
        let halos = neighbours * (N - 2) * 4;
        // The ranks also tell each other how they fare.
        assert!((halos..halos + 200).contains(&sent), "a step sends {sent} bytes for halos of {halos}");
        assert!(peak * device.ranks() * 10 <= 2 * N * N * 4 * 12, "the rank holds {peak} bytes");
        println!("rank {}: {sent} bytes a step, halos of {halos}, {peak} bytes held", device.rank());
        relax_often(N, 100, &mut a, &mut b);
        assert!(on_a.to_vec().unwrap() == a && on_b.to_vec().unwrap() == b);
    });
}

#[kernel]
fn rotate(from: &[f32], to: &mut [f32]) {
    let n = from.len();
    for i in parallel(0..n) {
        to[i] = if i == 0 { from[n - 1] } else { from[i - 1] };
    }
}

#[kernel]
fn transpose(n: usize, from: &[f32], to: &mut [f32]) {
    for row in parallel(0..n) {
        for column in 0..n {
            to[column * n + row] = from[row * n + column];
        }
    }
}

#[kernel]
fn survey(x: &[f32], bins: &mut [u32]) -> (f32, f32, usize) {
    let (mut sum, mut best, mut best_at) = (0.0, 0.0, 0);
    for i in parallel(0..x.len()) {
        sum += x[i];
        bins[x[i] as usize] += 1;
        if x[i] > best {
            (best, best_at) = (x[i], i);
        }
    }
    (sum, best, best_at)
}

#[test]
fn buffers_follow_any_pattern_of_access() {
    in_jobs(&[3], "mpi", |device| {
        let (n, one) = (301, Device::open("cpu").unwrap());
        let (mut x, mut y) = (noise(n * n), vec![0.0; n * n]);
        let (mut on_x, mut on_y) = (device.upload(&x).unwrap(), device.zeros::<f32>(n * n).unwrap());
        for _ in 0..2 {
            rotate::run(device, &on_x, &mut on_y).unwrap();
            rotate(&x, &mut y);
            transpose::run(device, n, &on_y, &mut on_x).unwrap();
            transpose(n, &y, &mut x);
            on_x.slice_mut(30_000..30_400).unwrap().write(&[1.5; 400]).unwrap();
            x[30_000..30_400].fill(1.5);
        }
        let (front, mut back) = on_x.split_at_mut(45_301).unwrap();
        rotate::run(device, &front.slice(1..).unwrap(), &mut back).unwrap();
        let (front, back) = x.split_at_mut(45_301);
        rotate(&front[1..], back);
        assert!(on_x.to_vec().unwrap() == x);

        let (mut bins, mut on_bins) = (vec![7; 20], device.upload(&[7_u32; 20]).unwrap());
        assert_eq!(
            survey::run(device, &on_x, &mut on_bins).unwrap(),
            survey::run(&one, &x, &mut bins).unwrap()
        );
        assert_eq!(on_bins.to_vec().unwrap(), bins);
        let squares = |device| (Array::from_slice(&x) * Array::from_slice(&y)).sum().to_vec(device).unwrap();
        assert_eq!(squares(device), squares(&one));
    });
}

#[test]
fn an_array_may_be_longer_than_a_message() {
    in_jobs(&[2], "mpi", |device| {
        let (x, mut y) = (noise(9_000_000), vec![0.0; 9_000_000]);
        rotate::run(device, &x, &mut y).unwrap();
        assert!(y[1..] == x[..x.len() - 1]);
    });
}

#[kernel]
fn look_up(indices: &[usize], table: &[f32], out: &mut [f32]) {
    for i in parallel(0..out.len()) {
        out[i] = table[indices[i]];
    }
}

#[test]
fn the_first_fault_reaches_all_ranks_and_the_device_goes_on() {
    in_jobs(&[1, 2, 3, 4], "mpi", |device| {
        let (mut indices, mut out) = (vec![1; 1000], device.zeros::<f32>(1000).unwrap());
        for bad in [999, 400, 0] {
            indices[bad] = 5000 + bad;
            let error = look_up::run(device, &indices, &[1.0, 2.0], &mut out).unwrap_err();
            let expected =
                look_up::run(&Device::open("interp").unwrap(), &indices, &[1.0, 2.0], &mut [0.0; 1000]);
            assert!(
                matches!(error, Error::Fault { .. })
                    && error.to_string() == expected.unwrap_err().to_string()
            );
        }
        look_up::run(device, &[1; 1000], &[1.0, 2.0], &mut out).unwrap();
        assert_eq!(out.to_vec().unwrap(), [2.0; 1000]);
    });
}

#[test]
fn a_rank_without_room_stops_all() {
    in_jobs(&[2], "mpi,memory=30kB", |device| {
        let (table, mut out) = (device.upload(&noise(10_000)).unwrap(), [0.0]);
        let error = look_up::run(device, &[9_999], &table, &mut out).unwrap_err();
        assert!(
            matches!(error, Error::OutOfMemory { .. }) && error.to_string().contains("on rank 0"),
            "{error}"
        );
        assert!(table.to_vec().unwrap() == noise(10_000));
    });
}

#[test]
fn ranks_that_differ_are_told_so() {
    in_jobs(&[3], "mpi", |device| {
        let len = if device.rank() == 2 { 4 } else { 5 };
        let error = rotate::run(device, &noise(len), &mut [0.0; 5]).unwrap_err().to_string();
        assert!(
            error.contains("rank 0 wants to run `rotate`, and rank 2 does so with other arguments"),
            "{error}"
        );
        let outcome = if device.rank() == 1 {
            device.zeros::<u8>(1).map(drop)
        } else {
            rotate::run(device, &[], &mut [])
        };
        assert!(outcome.unwrap_err().to_string().contains("rank 1 wants to make a buffer"));
        rotate::run(device, &noise(5), &mut [0.0; 5]).unwrap();
    });
}

#[kernel]
fn rotate_often(steps: &[u32], a: &mut [f32], b: &mut [f32]) {
    for _ in 0..steps[0] {
        rotate(a, b);
        rotate(b, a);
    }
}

#[test]
fn host_arrays_that_differ_never_lead_ranks_apart() {
    in_jobs(&[3], "mpi", |device| {
        let (mut a, mut b) = ([1.0, 2.0, 3.0], [0.0; 3]);
        let steps = if device.rank() == 0 { 2 } else { 0 };
        let error = rotate_often::run(device, &[steps], &mut a, &mut b).unwrap_err();
        assert!(
            matches!(error, Error::Invalid { .. }) && error.to_string().contains("on rank 1 differs"),
            "{error}"
        );
        rotate_often::run(device, &[1], &mut a, &mut b).unwrap();
        assert_eq!(a, [2.0, 3.0, 1.0]);
    });
}

#[test]
fn nobody_waits_for_a_rank_that_has_ended() {
    in_jobs(&[4], "mpi", |device| {
        for _ in (0..2).filter(|_| device.rank() != 2) {
            let error = rotate::run(device, &noise(5), &mut [0.0; 5]).unwrap_err();
            assert!(
                matches!(error, Error::Unavailable { .. }) && error.to_string().contains("rank 2 has ended"),
                "{error}"
            );
        }
    });
}

thread_local! {
    static SORTS: AtomicU32 = const { AtomicU32::new(0) };
}

#[trefoil::host]
fn sort(values: &mut [f32]) -> usize {
    SORTS.with(|sorts| sorts.fetch_add(1, Relaxed));
    values.sort_by(f32::total_cmp);
    values.len()
}

#[kernel]
fn report(x: &mut [f32]) -> f32 {
    println!("start");
    for i in parallel(0..x.len()) {
        x[i] = -x[i];
        if i % 400 == 0 {
            println!("at {i}");
        }
    }
    let count = sort(x);
    println!("sorted {count}");
    x[0]
}

#[test]
fn prints_and_host_calls_happen_once() {
    trefoil_conformance::in_jobs(&[3], "mpi,threads=1", |device| {
        let lines = Arc::<Mutex<Vec<String>>>::default();
        let sink = lines.clone();
        device.redirect_prints(Arc::new(move |line| sink.lock().unwrap().push(line.into())));
        let device = Device::__from_back_end(device);
        let (mut x, is_first) = (device.upload(&noise(1000)).unwrap(), device.rank() == 0);
        let least = report::run(&device, &mut x).unwrap();
        assert_eq!(SORTS.with(|sorts| sorts.load(Relaxed)), u32::from(is_first));
        assert_eq!(
            lines.lock().unwrap().join(","),
            if is_first { "start,at 0,at 400,at 800,sorted 1000" } else { "" }
        );
        let mut expected = noise(1000);
        assert!(least == report(&mut expected) && x.to_vec().unwrap() == expected);
    });
}

#[kernel]
fn triple(items: Receiver<(u32, f32)>, out: Sender<(u32, f32)>) {
    for (number, value) in items {
        out.send((number, 3.0 * value));
    }
}

#[test]
fn items_pass_from_rank_to_rank_through_their_devices() {
    in_jobs(&[3], "mpi", |device| {
        let (feed, items) = device.channel_between(0, 1, 8).unwrap();
        let (out, results) = device.channel_between(1, 2, 64).unwrap();
        assert_eq!(
            [feed.is_some(), items.is_some() && out.is_some(), results.is_some()],
            [0, 1, 2].map(|rank| rank == device.rank())
        );
        feed.into_iter().for_each(|feed| assert!((0..3000).all(|i| feed.send((i, i as f32)))));
        items
            .zip(out)
            .into_iter()
            .for_each(|(items, out)| triple::run(&Device::open("cpu").unwrap(), items, out).unwrap());
        results
            .into_iter()
            .for_each(|results| assert!(results.into_iter().eq((0..3000).map(|i| (i, 3.0 * i as f32)))));
    });
}

#[test]
fn a_sender_learns_that_the_receiver_has_gone() {
    in_jobs(&[2], "mpi", |device| {
        let (sender, receiver) = device.channel_between::<u8>(1, 0, 2).unwrap();
        receiver.into_iter().for_each(|receiver| assert_eq!(receiver.recv(), Some(1)));
        sender.into_iter().for_each(|sender| assert!((0..100_000).any(|_| !sender.send(1))));
        let ((_, items), (out, _)) = (trefoil::channel(1), trefoil::channel(1));
        assert!(matches!(triple::run(device, items, out), Err(Error::Unsupported { .. })));
        assert!(device.channel_between::<u8>(0, 2, 1).unwrap_err().to_string().contains("no rank 2"));
    });
}
