//! A stand-in for the driver's library. Its streams run as late as they may, to expose a missing wait.
#![allow(unsafe_op_in_unsafe_fn, reason = "each function has the contract of the one that it stands for")]

use super::api::{Api, GraphApi, KernelNode, OUT_OF_MEMORY, Pointer, Ref, SUCCESS, Status};
use std::{
    cell::RefCell,
    collections::{HashMap, VecDeque},
    ffi::{CStr, c_char, c_int, c_uint},
    sync::{Mutex, MutexGuard},
};

/// One GPU. Its context's handle is its index plus one.
#[derive(Default)]
pub struct Gpu {
    pub capability: [c_int; 2],
    /// The status that calls of a name give instead of working.
    pub failures: HashMap<&'static str, Status>,
    /// All that was made and not destroyed, with its bytes if it is memory.
    pub objects: HashMap<usize, Vec<u8>>,
    pub compilations: usize,
    pub launches: Vec<Launch>,
    pub graph_launches: usize,
    graphs: HashMap<usize, Vec<Launch>>,
    streams: HashMap<usize, VecDeque<Command>>,
    /// A linker's error log.
    log: usize,
}

/// The groups, the threads and the first parameter.
type Launch = (c_uint, c_uint, u32);

enum Command {
    Clear { at: usize, bytes: usize },
    Copy { to: usize, from: usize, bytes: usize },
    Record { event: usize },
}

static GPUS: Mutex<Vec<&Mutex<Gpu>>> = Mutex::new(Vec::new());

thread_local! {
    /// The thread's stack of contexts.
    pub static CONTEXTS: RefCell<Vec<usize>> = const { RefCell::new(Vec::new()) };
}

/// Adds a GPU, so that each test has its own, and returns its index.
pub fn plug_in(capability: [c_int; 2]) -> usize {
    let mut gpus = GPUS.lock().unwrap();
    gpus.push(Box::leak(Box::new(Mutex::new(Gpu { capability, ..Gpu::default() }))));
    gpus.len() - 1
}

pub fn gpu(index: usize) -> MutexGuard<'static, Gpu> {
    let gpu = GPUS.lock().unwrap()[index];
    gpu.lock().unwrap()
}

impl Gpu {
    fn make(&mut self, bytes: usize) -> Ref {
        let mut memory = vec![0xA5; bytes];
        let start = memory.as_mut_ptr();
        self.objects.insert(start as usize, memory);
        start.cast()
    }

    fn enqueue(&mut self, stream: Ref, command: Command) {
        self.streams.entry(stream as usize).or_default().push_back(command);
    }

    unsafe fn run(&mut self, stream: usize, commands: usize) {
        for command in self.streams.entry(stream).or_default().drain(..commands).collect::<Vec<_>>() {
            match command {
                Command::Clear { at, bytes } => self.reach(at, bytes).write_bytes(0, bytes),
                Command::Copy { to, from, bytes } => {
                    self.reach(to, bytes).copy_from(self.reach(from, bytes), bytes)
                }
                Command::Record { .. } => {}
            }
        }
    }

    fn reach(&self, at: usize, bytes: usize) -> *mut u8 {
        let holds = |(&start, memory): (&usize, &Vec<u8>)| start <= at && at + bytes <= start + memory.len();
        assert!(self.objects.iter().any(holds), "a command reaches outside the driver's memory");
        at as *mut u8
    }
}

fn in_context(name: &str, work: impl FnOnce(&mut Gpu)) -> Status {
    let context = CONTEXTS.with_borrow(|stack| *stack.last().expect("a context is current"));
    let mut gpu = gpu(context - 1);
    gpu.failures.get(name).copied().unwrap_or_else(|| {
        work(&mut gpu);
        SUCCESS
    })
}

/// Makes the table. The first functions need no context, and the others may be told to fail.
macro_rules! mock {
    (
        $($plain:ident($($plain_param:tt: $plain_type:ty),*) $plain_body:block)*
        @in $gpu:ident:
        $($name:ident($($param:tt: $ty:ty),*) $body:block)*
        @graphs:
        $($graph_name:ident($($graph_param:tt: $graph_type:ty),*) $graph_body:block)*
    ) => {
        pub static API: Api = Api {
            $($plain: {
                unsafe extern "system" fn call($($plain_param: $plain_type),*) -> Status {
                    $plain_body;
                    SUCCESS
                }
                call
            },)*
            $($name: {
                unsafe extern "system" fn call($($param: $ty),*) -> Status {
                    in_context(stringify!($name), |#[allow(unused_variables)] $gpu| $body)
                }
                call
            },)*
            graphs: Some(GraphApi {
                $($graph_name: {
                    unsafe extern "system" fn call($($graph_param: $graph_type),*) -> Status {
                        in_context(stringify!($graph_name), |$gpu| $graph_body)
                    }
                    call
                },)*
            }),
            cuMemAlloc_v2: allocate,
            cuLinkAddData_v2: compile,
            cuModuleLoadData: load,
        };
    };
}

mock! {
    cuInit(_: c_uint) {}
    cuDriverGetVersion(version: *mut c_int) { *version = 12040 }
    cuGetErrorString(_: Status, text: *mut *const c_char) { *text = c"mock trouble".as_ptr() }
    cuDeviceGetCount(count: *mut c_int) { *count = GPUS.lock().unwrap().len() as c_int }
    cuDeviceGet(device: *mut c_int, index: c_int) { *device = index }
    cuDeviceGetName(name: *mut c_char, _: c_int, _: c_int) { name.copy_from(c"Mock".as_ptr(), 5) }
    cuDeviceTotalMem_v2(bytes: *mut usize, _: c_int) { *bytes = MEMORY_BYTES }
    cuDeviceGetAttribute(value: *mut c_int, which: c_uint, device: c_int) {
        *value = match which {
            75 | 76 => gpu(device as usize).capability[which as usize - 75],
            _ => 1024,
        }
    }
    cuDevicePrimaryCtxRetain(context: *mut Ref, device: c_int) { *context = (device as usize + 1) as Ref }
    cuCtxGetCurrent(context: *mut Ref) { *context = CONTEXTS.with_borrow(|stack| *stack.last().unwrap_or(&0)) as Ref }
    cuCtxPushCurrent_v2(context: Ref) { CONTEXTS.with_borrow_mut(|stack| stack.push(context as usize)) }
    cuCtxPopCurrent_v2(context: *mut Ref) { *context = CONTEXTS.with_borrow_mut(Vec::pop).unwrap() as Ref }

    @in gpu:
    cuMemFree_v2(start: Pointer) { gpu.objects.remove(&(start as usize)).unwrap(); }
    cuMemHostAlloc(start: *mut Ref, bytes: usize, _: c_uint) { *start = gpu.make(bytes) }
    cuMemFreeHost(start: Ref) { gpu.objects.remove(&(start as usize)).unwrap(); }
    cuMemsetD8Async(at: Pointer, _: u8, bytes: usize, stream: Ref) {
        gpu.enqueue(stream, Command::Clear { at: at as usize, bytes })
    }
    cuMemcpyDtoDAsync_v2(to: Pointer, from: Pointer, bytes: usize, stream: Ref) {
        gpu.enqueue(stream, Command::Copy { to: to as usize, from: from as usize, bytes })
    }
    cuMemcpyHtoDAsync_v2(to: Pointer, from: *const u8, bytes: usize, stream: Ref) {
        gpu.enqueue(stream, Command::Copy { to: to as usize, from: from as usize, bytes })
    }
    cuMemcpyDtoHAsync_v2(to: *mut u8, from: Pointer, bytes: usize, stream: Ref) {
        gpu.enqueue(stream, Command::Copy { to: to as usize, from: from as usize, bytes })
    }

    cuStreamCreate(stream: *mut Ref, _: c_uint) { *stream = gpu.make(1) }
    cuStreamSynchronize(stream: Ref) {
        let pending = gpu.streams.get(&(stream as usize)).map_or(0, VecDeque::len);
        gpu.run(stream as usize, pending)
    }
    cuStreamDestroy_v2(stream: Ref) { gpu.objects.remove(&(stream as usize)).unwrap(); }
    cuEventCreate(event: *mut Ref, _: c_uint) { *event = gpu.make(1) }
    cuEventRecord(event: Ref, stream: Ref) { gpu.enqueue(stream, Command::Record { event: event as usize }) }
    cuEventSynchronize(awaited: Ref) {
        let is_record = |command: &Command| matches!(*command, Command::Record { event } if event == awaited as usize);
        let record = gpu.streams.iter().find_map(|(&stream, queue)| Some((stream, queue.iter().rposition(is_record)?)));
        record.into_iter().for_each(|(stream, position)| gpu.run(stream, position + 1))
    }
    cuEventDestroy_v2(event: Ref) { gpu.objects.remove(&(event as usize)).unwrap(); }

    cuLinkCreate_v2(_: c_uint, _: *mut c_uint, values: *mut Ref, linker: *mut Ref) {
        (gpu.log, *linker) = (*values as usize, gpu.make(1))
    }
    cuLinkComplete(_: Ref, cubin: *mut *mut u8, bytes: *mut usize) {
        (*cubin, *bytes) = (CUBIN.as_ptr().cast_mut().cast(), CUBIN.count_bytes() + 1)
    }
    cuLinkDestroy(linker: Ref) { gpu.objects.remove(&(linker as usize)).unwrap(); }
    cuModuleGetFunction(function: *mut Ref, module: Ref, _: *const c_char) { *function = module }
    cuModuleUnload(module: Ref) { gpu.objects.remove(&(module as usize)).unwrap(); }
    cuLaunchKernel(
        _: Ref, groups: c_uint, _: c_uint, _: c_uint, threads: c_uint, _: c_uint, _: c_uint,
        _: c_uint, _: Ref, parameters: *mut Ref, _: *mut Ref
    ) {
        gpu.launches.push((groups, threads, *(*parameters).cast()))
    }

    @graphs:
    cuGraphCreate(graph: *mut Ref, _: c_uint) {
        *graph = gpu.make(1);
        gpu.graphs.insert(*graph as usize, Vec::new());
    }
    cuGraphAddKernelNode(node: *mut Ref, graph: Ref, after: *const Ref, count: usize, kernel: *const KernelNode) {
        let nodes = gpu.graphs.get_mut(&(graph as usize)).unwrap();
        assert!(if nodes.is_empty() { count == 0 } else { count == 1 && *after as usize == nodes.len() });
        nodes.push(launch_of(&*kernel));
        *node = nodes.len() as Ref
    }
    cuGraphInstantiateWithFlags(executable: *mut Ref, graph: Ref, _: u64) {
        *executable = gpu.make(1);
        gpu.graphs.insert(*executable as usize, gpu.graphs[&(graph as usize)].clone());
    }
    cuGraphExecKernelNodeSetParams(executable: Ref, node: Ref, kernel: *const KernelNode) {
        gpu.graphs.get_mut(&(executable as usize)).unwrap()[node as usize - 1] = launch_of(&*kernel)
    }
    cuGraphLaunch(executable: Ref, _: Ref) {
        gpu.launches.extend(&gpu.graphs[&(executable as usize)]);
        gpu.graph_launches += 1
    }
    cuGraphExecDestroy(executable: Ref) { gpu.objects.remove(&(executable as usize)).unwrap(); }
    cuGraphDestroy(graph: Ref) { gpu.objects.remove(&(graph as usize)).unwrap(); }
}

unsafe fn launch_of(kernel: &KernelNode) -> Launch {
    (kernel.grid[0], kernel.block[0], *(*kernel.parameters).cast())
}

pub const MEMORY_BYTES: usize = 1 << 30;
const CUBIN: &CStr = c"machine code";

unsafe extern "system" fn allocate(start: *mut Pointer, bytes: usize) -> Status {
    if bytes > MEMORY_BYTES {
        return OUT_OF_MEMORY;
    }
    in_context("cuMemAlloc_v2", |gpu| *start = gpu.make(bytes) as Pointer)
}

unsafe extern "system" fn compile(
    _: Ref,
    _: c_uint,
    ptx: *mut u8,
    bytes: usize,
    _: *const c_char,
    _: c_uint,
    _: *mut c_uint,
    _: *mut Ref,
) -> Status {
    assert_eq!(CStr::from_ptr(ptx.cast()).count_bytes() + 1, bytes);
    in_context("the log", |gpu| (gpu.log as *mut c_char).copy_from(c"line 7: mock log".as_ptr(), 17));
    in_context("cuLinkAddData_v2", |gpu| gpu.compilations += 1)
}

unsafe extern "system" fn load(module: *mut Ref, image: *const u8) -> Status {
    assert_eq!(CStr::from_ptr(image.cast()), CUBIN);
    in_context("cuModuleLoadData", |gpu| *module = gpu.make(1))
}
