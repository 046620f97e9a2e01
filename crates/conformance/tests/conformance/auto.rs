//! `auto`, over members that the tests control.

use std::sync::{
    Arc, Mutex,
    atomic::{AtomicUsize, Ordering::Relaxed},
    mpsc,
};
use trefoil_conformance::open_device;
use trefoil_devices::{Auto, Candidate, Policy};
use trefoil_ir::{Error, Loc, Result, Sketch, text};
use trefoil_runtime::{Argument, ArrayRef, Device, DeviceState, DiskCache, Memory, Program, Results, Spec};

fn program(source: &str) -> Program {
    let module = text::parse("test.tir", &format!("version 1 {source}")).unwrap();
    Program::from_untrusted(&module, module.functions.keys().next_back().unwrap()).unwrap()
}

/// Adds 1 to each element.
fn increment(name: &str) -> Program {
    program(&format!(
        "fn @{name}(%x: mut [u8]) {{
            %n = len %x
            parallel %i in 0..%n {{ %v = load %x[%i] %w = add %v, 1 store %x[%i], %w }}
        }}"
    ))
}

/// By the estimates, it is for a GPU. But it leaves its long loop at once, and counts the call.
const SEEMS_HEAVY: &str = "fn @f(%x: mut [u32]) {
    %n = len %x
    parallel %i in 0..%n {
        %v = load %x[%i]
        %w = for %k in 0..2000u32 (%sum = %v) {
            %next = add %sum, 1 %again = eq %next, 0 yield %next while %again
        }
        store %x[%i], %w
    }
}";

/// The estimates take it for a GPU that is worth a wait.
const SEEMS_ENDLESS: &str = "%never = for %k in 0..100000000000u64 (%sum = %i) {
    %next = add %sum, 1 %again = eq %next, 0 yield %next while %again
}";

fn candidate(name: &str, open: impl Fn() -> Result<Arc<dyn Device>> + Send + Sync + 'static) -> Candidate {
    Candidate { name: name.into(), open: Box::new(open) }
}

fn plain(name: &'static str) -> Candidate {
    candidate(name, move || open_device(name))
}

/// With how often it has been opened.
fn counted(name: &'static str) -> (Candidate, Arc<AtomicUsize>) {
    let count = Arc::new(AtomicUsize::new(0));
    let shared = count.clone();
    (candidate(name, move || open_device(name).inspect(|_| _ = shared.fetch_add(1, Relaxed))), count)
}

fn auto(policy: Policy, candidates: Vec<Candidate>, cache: Option<DiskCache>) -> Auto {
    Auto::new(DeviceState::new(&Spec::parse("auto").unwrap(), &[]).unwrap(), policy, candidates, cache)
}

fn run_on_host(device: &Auto, program: &Program, x: &mut [u32]) -> Result<Results> {
    device.run(program, &mut [Argument::Array(ArrayRef::host_mut(bytemuck::cast_slice_mut(x)))])
}

/// A device that takes only the programs of one name.
struct Picky(Arc<dyn Device>, &'static str);

impl Device for Picky {
    fn state(&self) -> &DeviceState {
        self.0.state()
    }

    fn run(&self, program: &Program, arguments: &mut [Argument]) -> Result<Results> {
        self.0.run(program, arguments)
    }

    fn rehearse(&self, program: &Program, _: &[Sketch]) -> Result<()> {
        let refusal = || Error::unsupported(&Loc::default(), "it has another name", "rename it");
        (program.function().name == self.1).then_some(()).ok_or_else(refusal)
    }

    fn allocate(&self, bytes: u64) -> Result<Memory> {
        self.0.allocate(bytes)
    }
}

/// A processor and two GPUs, and for each a program that only it takes.
fn picky_trio() -> (Auto, [Program; 3]) {
    let names = [("cpu,threads=1", "first"), ("simulator", "second"), ("simulator", "third")];
    let candidates =
        names.map(|(name, takes)| candidate(name, move || Ok(Arc::new(Picky(open_device(name)?, takes)))));
    (auto(Policy::EndToEnd, candidates.into(), None), names.map(|(_, takes)| increment(takes)))
}

fn contents(buffer: ArrayRef) -> Vec<u8> {
    let mut bytes = vec![0; buffer.size()];
    ArrayRef::host_mut(&mut bytes).copy_from(&buffer).unwrap();
    bytes
}

/// Runs, writes and reads random parts of a buffer of zeros, and keeps a model beside it.
fn exercise(device: &Auto, programs: &[Program], mut buffer: ArrayRef, seed: u64) {
    let (mut model, mut dice) = (vec![0_u8; buffer.size()], fastrand::Rng::with_seed(seed));
    for _ in 0..300 {
        let ends = [(); 2].map(|()| dice.usize(..=model.len()));
        let range =
            if dice.u8(..5) == 0 { 0..model.len() } else { ends[0].min(ends[1])..ends[0].max(ends[1]) };
        let (mut part, expected) = (buffer.reborrow().slice(range.clone()), &mut model[range]);
        match dice.usize(..5) {
            3 => {
                dice.fill(expected);
                part.copy_from(&ArrayRef::host(expected)).unwrap();
            }
            4 => assert_eq!(contents(part), expected),
            member => {
                device.run(&programs[member], &mut [Argument::Array(part)]).unwrap();
                expected.iter_mut().for_each(|byte| *byte = byte.wrapping_add(1));
            }
        }
    }
    assert_eq!(contents(buffer), model);
}

#[test]
fn parts_of_a_buffer_follow_the_work_while_threads_share_it() {
    let (device, programs) = picky_trio();
    let mut buffer = device.allocate(600).unwrap();
    let (left, rest) = ArrayRef::device_mut(&mut buffer).split_at(200);
    let (middle, right) = rest.split_at(200);
    std::thread::scope(|scope| {
        for (part, seed) in [left, middle, right].into_iter().zip(0..) {
            let (device, programs) = (&device, &programs);
            scope.spawn(move || exercise(device, programs, part, seed));
        }
    });
    exercise(&device, &programs, ArrayRef::device_mut(&mut device.allocate(100).unwrap()), 3);
}

#[test]
fn a_buffer_moves_only_when_its_device_changes() {
    let (device, [on_cpu, on_gpu, _]) = picky_trio();
    let mut buffer = device.allocate(1000).unwrap();
    let mut traffic_after = |program| {
        device.run(program, &mut [Argument::Array(ArrayRef::device_mut(&mut buffer))]).unwrap();
        [device.stats().bytes_to_device, device.stats().bytes_to_host]
    };
    let totals = [&on_gpu, &on_gpu, &on_cpu, &on_cpu, &on_gpu].map(&mut traffic_after);
    assert_eq!(totals, [[0, 0], [0, 0], [0, 1000], [0, 1000], [1000, 1000]]);
}

#[test]
fn small_calls_do_not_start_the_gpu() {
    let (gpu, opened) = counted("simulator");
    let (device, program) = (auto(Policy::EndToEnd, vec![plain("cpu"), gpu], None), increment("f"));
    let mut x = [0; 25];
    run_on_host(&device, &program, &mut x).unwrap();
    device.finish_preparing();
    assert_eq!((x, opened.load(Relaxed)), ([0x0101_0101; 25], 0));
}

#[test]
fn calls_go_on_while_a_driver_starts_and_each_runs_once() {
    let (proceed, gate) = mpsc::channel::<()>();
    let (gate, gpu) = (Mutex::new(gate), open_device("simulator").unwrap());
    let shared = gpu.clone();
    let slow = candidate("simulator", move || {
        let _ = gate.lock().unwrap().recv();
        Ok(shared.clone())
    });
    let (device, program) = (auto(Policy::Peak, vec![plain("cpu"), slow], None), program(SEEMS_HEAVY));
    let (mut x, mut calls) = (vec![0; 20_000], 0);
    let mut call = || {
        run_on_host(&device, &program, &mut x).unwrap();
        calls += 1;
    };
    (0..20).for_each(|_| call());
    drop(proceed);
    device.finish_preparing();
    while gpu.stats().launches == 0 {
        call();
    }
    (0..20).for_each(|_| call());
    assert!(x.iter().all(|&count| count == calls));
}

#[test]
fn a_later_device_remembers_which_member_lost() {
    let (folder, program) = (tempfile::tempdir().unwrap(), program(SEEMS_HEAVY));
    let opens_the_gpu = |is_first| {
        let (gpu, opened) = counted("simulator");
        let device = auto(Policy::Peak, vec![plain("cpu"), gpu], Some(DiskCache::at(folder.path().into())));
        let (mut x, mut made) = (vec![0; 20_000], 0);
        // The first device goes on until it has timed both.
        let on_gpu = || device.stats().bytes_to_host / 80_000;
        while made < 10 || is_first && (on_gpu() < 2 || made < on_gpu() + 5) {
            run_on_host(&device, &program, &mut x).unwrap();
            device.finish_preparing();
            made += 1;
        }
        opened.load(Relaxed) > 0
    };
    assert_eq!([opens_the_gpu(true), opens_the_gpu(false)], [true, false]);
}

#[test]
fn a_member_that_is_missing_is_left_out_unless_all_are() {
    let missing = |name: &'static str| candidate(name, move || Err(Error::Unavailable(format!("no {name}"))));
    let (program, mut x) = (increment("f"), [0]);
    let device = auto(Policy::EndToEnd, vec![missing("cpu"), plain("simulator")], None);
    run_on_host(&device, &program, &mut x).unwrap();
    assert_eq!((x, contents(ArrayRef::device(&device.allocate(2).unwrap()))), ([0x0101_0101], vec![0; 2]));

    let device = auto(Policy::EndToEnd, vec![missing("cpu"), missing("cuda")], None);
    assert_eq!(run_on_host(&device, &program, &mut x), Err(Error::Unavailable("no cpu".into())));
    assert!(device.allocate(2).is_err() && device.describe().is_err());
}

#[test]
fn a_call_that_no_gpu_can_hold_runs_once_on_the_processor() {
    // The first only writes its argument, and may be tried on the GPU. The second may not.
    for old in ["add 0u32, 0", "load %x[%i]"] {
        let program = program(&format!(
            "fn @f(%x: mut [u32]) {{
                %n = len %x %t = alloc u32 100000
                parallel %i in 0..%n {{ %old = {old} %new = add %old, 1 store %x[%i], %new }}
                parallel %i in 0..100000u64 {{
                    {SEEMS_ENDLESS}
                    %far = mul %never, 7919 %at = rem %far, 100000 accumulate add %t[%at], 1
                }}
                %count = load %t[5] store %x[0], %count
            }}"
        ));
        let (gpu, opened) = counted("simulator,memory=64KiB");
        let (device, mut x) = (auto(Policy::EndToEnd, vec![plain("cpu"), gpu], None), [0; 3]);
        run_on_host(&device, &program, &mut x).unwrap();
        assert_eq!((x, opened.load(Relaxed)), ([1; 3], 1), "{old}");
    }
}

/// Exchanges neighbours, by way of a temporary, and adds 1.
const EXCHANGE: &str = "%n = len %x %t = alloc u32 %n
    parallel %i in 0..%n { %v = OLD store %t[%i], %v }
    parallel %i in 0..%n { %j = xor %i, 1 %v = load %t[%j] %w = add %v, 1 store %x[%i], %w }";

#[test]
fn a_processor_without_room_is_passed_over_until_it_has_some() {
    for old in ["cast u32 %i", "load %x[%i]"] {
        let program = program(&format!("fn @f(%x: mut [u32]) {{ {} }}", EXCHANGE.replace("OLD", old)));
        let device = auto(Policy::Latency, vec![plain("cpu,memory=64KiB"), plain("simulator")], None);
        let runs_on_the_gpu = || {
            let (mut x, before) = (Vec::from_iter(0..4000), device.stats().bytes_to_host);
            run_on_host(&device, &program, &mut x).unwrap();
            assert!(x.iter().zip(0..).all(|(&value, i)| value == (i ^ 1) + 1), "{old}");
            device.stats().bytes_to_host > before
        };
        let (first, ballast) = (runs_on_the_gpu(), device.allocate(60_000).unwrap());
        let second = runs_on_the_gpu();
        drop(ballast);
        assert_eq!([first, second, runs_on_the_gpu()], [false, true, false], "{old}");
    }
}

#[test]
fn faults_and_prints_come_from_the_member_that_ran() {
    let source = "fn @second(%x: mut [u32]) { print \"once\" store %x[9], 1 }";
    let (device, lines) = (picky_trio().0, Arc::new(Mutex::new(Vec::new())));
    let sink = lines.clone();
    device.redirect_prints(Arc::new(move |line| sink.lock().unwrap().push(line.to_owned())));
    assert!(matches!(run_on_host(&device, &program(source), &mut [0]), Err(Error::Fault { .. })));
    assert!(matches!(run_on_host(&device, &increment("other"), &mut [0]), Err(Error::Unsupported { .. })));
    assert_eq!(*lines.lock().unwrap(), ["once"]);
}
