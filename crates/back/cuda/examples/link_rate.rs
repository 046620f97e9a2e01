//! Measures the first NVIDIA GPU's driver: copies from and to a `Vec` against those with pinned memory,
//! and the time of the smallest commands.

use std::time::Instant;
use trefoil_ir::{Builder, Loc, Module, Result, Scalar};
use trefoil_runtime::{Address, Dump, Kernel};

const GIB: usize = 1 << 30;
const BURST: u32 = 10_000;

fn main() -> Result<()> {
    let driver = trefoil_cuda::open(0)?;
    println!("{}", driver.describe());
    let mut queue = driver.queue()?;
    let at = Address { block: driver.allocate(GIB as u64)?, offset: 0 };

    let code = driver.compile(&empty_kernel(), &Dump::default())?;
    let launch = median_seconds(2001, || queue.launch(&code, 1, &[]).and_then(|()| queue.wait()))?;
    let burst = median_seconds(7, || {
        (0..BURST).try_for_each(|_| queue.launch(&code, 1, &[])).and_then(|()| queue.wait())
    })?;
    let write = median_seconds(2001, || queue.write(&at, &[0; 64]).and_then(|()| queue.wait()))?;
    let read = median_seconds(2001, || queue.read(&mut [0; 64], &at))?;
    for (what, seconds) in [
        ("launch and wait", launch),
        ("one of many launches", burst / f64::from(BURST)),
        ("write 64 bytes and wait", write),
        ("read 64 bytes", read),
    ] {
        println!("{what}: {:.1} µs", seconds * 1e6);
    }

    let data: Vec<u8> = (0..GIB).map(|at| (at % 251) as u8).collect();
    let mut back = vec![0; GIB];
    for bytes in [GIB >> 10, GIB >> 7, GIB >> 4, GIB] {
        let mut probe = trefoil_cuda::PinnedProbe::new(0, bytes)?;
        let upload = [
            median_seconds(7, || queue.write(&at, &data[..bytes]).and_then(|()| queue.wait()))?,
            median_seconds(7, || probe.upload())?,
        ];
        let download = [
            median_seconds(7, || queue.read(&mut back[..bytes], &at))?,
            median_seconds(7, || probe.download())?,
        ];
        assert!(back[..bytes] == data[..bytes], "the data came back changed");
        for (what, seconds) in [("upload", upload), ("download", download)] {
            let [ordinary, pinned] = seconds.map(|seconds| bytes as f64 / seconds / 1e9);
            let (size, share) = (bytes >> 20, 100.0 * ordinary / pinned);
            println!(
                "{what} {size} MiB: {ordinary:.1} GB/s, {share:.0}% of {pinned:.1} GB/s with pinned memory"
            );
        }
    }

    let [mut up, mut down] =
        [trefoil_cuda::PinnedProbe::new(0, GIB)?, trefoil_cuda::PinnedProbe::new(0, GIB)?];
    let both = median_seconds(7, || {
        std::thread::scope(|scope| {
            let download = scope.spawn(|| down.download());
            up.upload().and(download.join().expect("it does not panic"))
        })
    })?;
    println!("both ways at once with pinned memory: {:.1} GB/s each", GIB as f64 / both / 1e9);
    Ok(())
}

fn empty_kernel() -> Kernel {
    let mut b = Builder::new("empty", Loc::default());
    b.param(Scalar::U32, false);
    b.param(Scalar::U32, false);
    let mut module = Module::default();
    module.functions.push(b.finish(&[]));
    Kernel { module, threads: 32 }
}

fn median_seconds(runs: usize, mut work: impl FnMut() -> Result<()>) -> Result<f64> {
    let time = |_| {
        let start = Instant::now();
        work().map(|()| start.elapsed())
    };
    let mut times = (0..runs).map(time).collect::<Result<Vec<_>>>()?;
    times.sort();
    Ok(times[runs / 2].as_secs_f64())
}
