//! The commands that a call gives a GPU: few waits, each of which costs as much as a launch, and what
//! comes of a command that fails.

use std::{
    ops::Range,
    sync::{Arc, Mutex},
};
use trefoil_conformance::Simulator;
use trefoil_gpu::{Gpu, Writer};
use trefoil_ir::{Error, Result, text};
use trefoil_runtime::{
    Address, Argument, ArrayRef, Device, DeviceState, Driver, Dump, Handle, Kernel, Operand, Program, Queue,
    Shape, Spec,
};

#[derive(Default)]
struct Log {
    commands: Vec<&'static str>,
    /// The positions of the commands that fail, and how.
    failing: Option<(Range<usize>, Error)>,
}

/// A driver or a queue that notes what it is asked for.
struct Logged<T>(T, Arc<Mutex<Log>>);

impl<T> Logged<T> {
    fn note(&self, command: &'static str) -> Result<()> {
        let Log { commands, failing } = &mut *self.1.lock().unwrap();
        let failure = failing.as_ref().filter(|(positions, _)| positions.contains(&commands.len()));
        commands.push(command);
        failure.map_or(Ok(()), |(_, error)| Err(error.clone()))
    }
}

impl Driver for Logged<Simulator> {
    fn shape(&self) -> Shape {
        self.0.shape()
    }

    fn describe(&self) -> String {
        self.0.describe()
    }

    fn allocate(&self, bytes: u64) -> Result<Handle> {
        self.note("allocate")?;
        self.0.allocate(bytes)
    }

    fn compile(&self, kernel: &Kernel, dump: &Dump) -> Result<Handle> {
        self.note("compile")?;
        self.0.compile(kernel, dump)
    }

    fn queue(&self) -> Result<Box<dyn Queue>> {
        self.note("queue")?;
        Ok(Box::new(Logged(self.0.queue()?, self.1.clone())))
    }
}

impl Queue for Logged<Box<dyn Queue>> {
    fn clear(&mut self, at: &Address, bytes: u64) -> Result<()> {
        self.note("clear")?;
        self.0.clear(at, bytes)
    }

    fn copy(&mut self, to: &Address, from: &Address, bytes: u64) -> Result<()> {
        self.note("copy")?;
        self.0.copy(to, from, bytes)
    }

    fn write(&mut self, to: &Address, from: &[u8]) -> Result<()> {
        self.note("write")?;
        self.0.write(to, from)
    }

    fn read(&mut self, to: &mut [u8], from: &Address) -> Result<()> {
        self.note("read")?;
        self.0.read(to, from)
    }

    fn launch(&mut self, code: &Handle, groups: u32, operands: &[Operand]) -> Result<()> {
        self.note("launch")?;
        self.0.launch(code, groups, operands)
    }

    fn wait(&mut self) -> Result<()> {
        self.note("wait")?;
        self.0.wait()
    }
}

/// `@f(%x: mut [u32])`, in which `%n` is the array's length.
fn program(results: &str, body: &str) -> Program {
    let source = format!("version 1 fn @f(%x: mut [u32]) {results} {{ %n = len %x {body} }}");
    let module = text::parse("test.tir", &source).unwrap();
    Program::from_untrusted(&module, module.find("f").unwrap()).unwrap()
}

fn logged_device(failing: Option<(Range<usize>, Error)>) -> (Gpu, Arc<Mutex<Log>>) {
    let log = Arc::new(Mutex::new(Log { failing, ..Log::default() }));
    let state = DeviceState::new(&Spec::parse("gpu").unwrap(), &[]).unwrap();
    let driver = Arc::new(Logged(Simulator::new(Simulator::SMALL_GPU), log.clone()));
    (Gpu::new(state, driver, Writer { stage: "ptx", write: trefoil_cuda::ptx }), log)
}

/// The commands of the second call, on a buffer of zeros.
fn warm_commands(results: &str, body: &str) -> Vec<&'static str> {
    let (program, (device, log)) = (program(results, body), logged_device(None));
    let mut x = device.allocate(4 * 8192).unwrap();
    for _ in 0..2 {
        log.lock().unwrap().commands.clear();
        device.run(&program, &mut [Argument::Array(ArrayRef::device_mut(&mut x))]).unwrap();
    }
    log.lock().unwrap().commands.clone()
}

#[track_caller]
fn assert_waits_once_and_allocates_nothing(commands: &[&str]) {
    let (last, others) = commands.split_last().unwrap();
    let are_asynchronous = others.iter().all(|command| ["launch", "clear", "write"].contains(command));
    assert!(["read", "wait"].contains(last) && are_asynchronous, "{commands:?}");
}

#[test]
fn a_loop_that_cannot_fault_is_a_launch_and_a_wait() {
    assert_eq!(warm_commands("", "parallel %i in 0..%n { store %x[%i], 1 }"), ["launch", "wait"]);
}

#[test]
fn results_come_in_one_copy_with_the_news_that_nothing_faulted() {
    assert_waits_once_and_allocates_nothing(&warm_commands(
        "-> f32, u32",
        "%sum, %most = parallel %i in 0..%n (add 0.0f32, max 0u32) {
             %k = load %x[%i]
             %at = cast u64 %k
             %v = load %x[%at]
             %term = cast f32 %v
             yield %term, %v
         }
         return %sum, %most",
    ));
}

#[test]
fn launches_with_a_temporary_follow_each_other_without_a_wait() {
    assert_waits_once_and_allocates_nothing(&warm_commands(
        "",
        "%t = alloc u32 %n
         for %step in 0..20 {
             parallel %i in 0..%n { %k = load %x[%i] %at = cast u64 %k %v = load %x[%at] store %t[%i], %v }
             parallel %j in 0..%n { %w = load %t[%j] store %x[%j], %w }
         }",
    ));
}

#[test]
fn whichever_command_fails_the_caller_gets_the_error_and_only_a_lost_context_lasts() {
    let program = program(
        "-> u32",
        "%t = alloc u32 %n
         parallel %i in 0..%n { %k = load %x[%i] %at = cast u64 %k accumulate add %t[%at], 1u32 }
         parallel %p in 0..1 { print \"a line\" store %x[%p], 5 }
         %sum = parallel %j in 0..%n (add 0u32) { %v = load %t[%j] yield %v }
         return %sum",
    );
    let call = |device: &Gpu| {
        let mut x = [1_u32; 100];
        device.redirect_prints(Arc::new(|_| ()));
        let array = ArrayRef::host_mut(bytemuck::cast_slice_mut(&mut x));
        let results = device.run(&program, &mut [Argument::Array(array)])?;
        Ok((results[0].bits(), x[0]))
    };
    let (device, log) = logged_device(None);
    let right: Result<_> = Ok((100, 5));
    assert_eq!(call(&device), right);
    let commands = log.lock().unwrap().commands.clone();
    for (at, command) in commands.into_iter().enumerate() {
        let lost = Error::Unavailable("lost".into());
        let (device, _) = logged_device(Some((at..usize::MAX, lost.clone())));
        assert_eq!([call(&device), call(&device)], [Err(lost.clone()), Err(lost)], "{command} {at}");

        let (device, _) =
            logged_device(Some((at..at + 1, Error::OutOfMemory { bytes: 1, reason: "full".into() })));
        let first = call(&device);
        assert!(
            first == right || matches!(first, Err(Error::OutOfMemory { .. })),
            "{command} {at}: {first:?}"
        );
        assert_eq!(call(&device), right, "after {command} {at}");
    }
}

#[test]
fn scalars_beyond_the_limit_on_parameters_go_through_memory() {
    let program = program(
        "",
        "%a = cast f32 %n
         %b = cast f64 %n
         %third = div %a, 3.0
         %byte = cast i8 %a
         %is_many = gt %b, 2.5
         parallel %i in 0..%n {
             %narrow = cast f32 %i
             %scaled = mul %narrow, %third
             %wide = cast f64 %scaled
             %sum = add %wide, %b
             %large = cast u32 %sum
             %low = cast i8 %i
             %signed = sub %low, %byte
             %small = cast u32 %signed
             %chosen = select %is_many, %large, %small
             store %x[%i], %chosen
         }",
    );
    let call = |parameters, len| {
        let ((device, log), mut x) = (logged_device(None), vec![0_u32; len]);
        let device = device.with_shape(Shape { parameters, ..Simulator::SMALL_GPU });
        let array = ArrayRef::host_mut(bytemuck::cast_slice_mut(&mut x));
        device.run(&program, &mut [Argument::Array(array)]).map(|_| {
            let writes = log.lock().unwrap().commands.iter().filter(|&&command| command == "write").count();
            (x, writes)
        })
    };
    assert_eq!(call(500, 3), Ok((vec![3, 4, 5], 0)));
    assert_eq!(call(4, 3), Ok((vec![3, 4, 5], 1)));
    assert_eq!(call(4, 2), Ok((vec![u32::MAX - 1, u32::MAX], 1)));
    assert!(matches!(call(1, 3), Err(Error::Unsupported { .. })));
}

/// Two loops of few threads that take long, on temporaries, and then a third that needs both.
fn two_long_loops(second_reads: &str) -> String {
    let long_loop = |from: &str, to: &str| {
        format!(
            "parallel %i in 0..%n {{
                %first = load %{from}[%i]
                %last = for %k in 0..12000u32 (%sum = %first) {{ %mixed = xor %sum, %k %next = add %mixed, 3 yield %next }}
                store %{to}[%i], %last
            }}"
        )
    };
    let (first, second) = (long_loop("x", "a"), long_loop(second_reads, "b"));
    format!(
        "%a = alloc u32 %n %b = alloc u32 %n {first} {second}
         parallel %i in 0..%n {{
             %back = sub %n, %i %at = sub %back, 1 %p = load %a[%at] %q = load %b[%at] %sum = add %p, %q
             store %x[%i], %sum
         }}"
    )
}

#[test]
fn only_independent_loops_get_queues_of_their_own() {
    let iterate = |first: u32| (0..12_000).fold(first, |sum: u32, k| (sum ^ k) + 3);
    // Three elements lie in the annex, of which the host keeps a copy.
    for (second_reads, queues, len) in [("x", 2, 3), ("x", 2, 20), ("a", 1, 20)] {
        let ((device, log), mut x) = (logged_device(None), Vec::from_iter(0..len));
        let array = ArrayRef::host_mut(bytemuck::cast_slice_mut(&mut x));
        device.run(&program("", &two_long_loops(second_reads)), &mut [Argument::Array(array)]).unwrap();
        let sum = |i| iterate(i) + if second_reads == "x" { iterate(i) } else { iterate(iterate(i)) };
        assert_eq!(x, Vec::from_iter((0..len).rev().map(sum)));
        assert_eq!(
            log.lock().unwrap().commands.iter().filter(|&&command| command == "queue").count(),
            queues
        );
    }
}

#[test]
fn batches_run_without_checks_where_the_whole_loop_could() {
    let (log, spec) = (Arc::<Mutex<Log>>::default(), Spec::parse("gpu,batch=4000").unwrap());
    let driver = Arc::new(Logged(Simulator::new(Simulator::SMALL_GPU), log.clone()));
    let writer = Writer { stage: "ptx", write: trefoil_cuda::ptx };
    let (device, mut x) =
        (Gpu::new(DeviceState::new(&spec, Gpu::KEYS).unwrap(), driver, writer), [1_u32; 8192]);
    let body = "%first = load %x[0] %last = cast u64 %first %end = mul %last, 8000
        parallel %i in 0..%end { store %x[%i], 2 }";
    let array = ArrayRef::host_mut(bytemuck::cast_slice_mut(&mut x));
    device.run(&program("", body), &mut [Argument::Array(array)]).unwrap();
    // A kernel that can fault needs another read, for its status.
    let count = |name| log.lock().unwrap().commands.iter().filter(|&&command| command == name).count();
    assert!(count("launch") > 4 && count("read") == count("launch"), "{:?}", log.lock().unwrap().commands);
    assert_eq!(x[7999..8001], [2, 1]);
}
