//! From PTX to machine code, and from that to a launch.

use super::{
    api::{Api, KernelNode, Ref, Status, text_in},
    context::{Context, Object, Purpose, Shared},
};
use crate::ptx::entry_name;
use smallvec::SmallVec;
use std::{any::Any, ffi::c_uint, ptr::null_mut, sync::Arc};
use trefoil_ir::{Error, Result};
use trefoil_runtime::{Handle, Kernel, Resource};

const JIT_ERROR_LOG_BUFFER: c_uint = 5;
const JIT_ERROR_LOG_BUFFER_SIZE_BYTES: c_uint = 6;
const JIT_INPUT_PTX: c_uint = 1;
const LOG_BYTES: usize = 8 << 10;

/// Compiles PTX for the context's GPU. Only the linker's interface hands out the machine code.
pub fn assemble(context: &Arc<Context>, ptx: &str) -> Result<Vec<u8>> {
    const PURPOSE: &str = "compile a kernel";
    let mut source = [ptx.as_bytes(), &[0]].concat();
    let mut log = vec![0u8; LOG_BYTES];
    let mut options = [JIT_ERROR_LOG_BUFFER, JIT_ERROR_LOG_BUFFER_SIZE_BYTES];
    let mut values: [Ref; 2] = [log.as_mut_ptr().cast(), std::ptr::without_provenance_mut(LOG_BYTES)];

    // SAFETY: the log and the options outlive the linker, and the code is copied while that owns it.
    let mut link = || unsafe {
        let (options, values) = (options.as_mut_ptr(), values.as_mut_ptr());
        let destroy = context.api.cuLinkDestroy;
        let linker = Object::new(
            context,
            PURPOSE,
            |api, new| (api.cuLinkCreate_v2)(2, options, values, new),
            destroy,
        )?;
        let (text, length, name) = (source.as_mut_ptr(), source.len(), c"kernel.ptx".as_ptr());
        context.call(PURPOSE, |api| {
            (api.cuLinkAddData_v2)(
                linker.handle(),
                JIT_INPUT_PTX,
                text,
                length,
                name,
                0,
                null_mut(),
                null_mut(),
            )
        })?;
        let (mut cubin, mut bytes) = (null_mut(), 0);
        context.call(PURPOSE, |api| (api.cuLinkComplete)(linker.handle(), &mut cubin, &mut bytes))?;
        Ok(std::slice::from_raw_parts(cubin, bytes).to_vec())
    };
    link().map_err(|error| match (error, text_in(&log)) {
        (error, log) if log.is_empty() => error,
        (Error::Internal(message), log) => Error::Internal(format!("{message}:\n{log}")),
        (Error::Unavailable(message), log) => Error::Unavailable(format!("{message}:\n{log}")),
        (error, _) => error,
    })
}

/// A kernel that is ready to launch.
pub struct Code {
    _module: Object,
    function: Shared,
    threads: u32,
    parameters: usize,
    /// What a launch reserves for the private arrays of all threads that the GPU can hold.
    local_bytes: u64,
}

impl Resource for Code {}

impl Code {
    /// Loads what `assemble` made of the kernel.
    pub fn load(context: &Arc<Context>, kernel: &Kernel, cubin: &[u8], local_bytes: u64) -> Result<Self> {
        let purpose = Purpose::needing("load a kernel", cubin.len() as u64);
        let (name, mut function) = (entry_name(0, kernel) + "\0", null_mut());
        // SAFETY: the image is the driver's own work, and the name ends in a zero.
        let module = unsafe {
            let unload = context.api.cuModuleUnload;
            let module = Object::new(
                context,
                purpose,
                |api, new| (api.cuModuleLoadData)(new, cubin.as_ptr()),
                unload,
            )?;
            context.call(purpose, |api| {
                (api.cuModuleGetFunction)(&mut function, module.handle(), name.as_ptr().cast())
            })?;
            module
        };
        let parameters = kernel.params().len();
        Ok(Self {
            _module: module,
            function: Shared(function),
            threads: kernel.threads,
            parameters,
            local_bytes,
        })
    }
}

/// A kernel with its grid and operands.
#[derive(Clone)]
pub struct Launch {
    code: Arc<Code>,
    groups: u32,
    /// One for each parameter. The driver takes as many of a word's first bytes as that has.
    words: Words,
}

pub type Words = SmallVec<[u64; 32]>;

impl Launch {
    pub fn new(code: &Handle, groups: u32, words: Words) -> Result<Self> {
        let code = (code.clone() as Arc<dyn Any + Send + Sync>).downcast::<Code>();
        let code = code.map_err(|_| Error::Internal("the code to launch is not CUDA's".into()))?;
        if words.len() != code.parameters {
            let message = format!("a kernel of {} parameters got {} operands", code.parameters, words.len());
            return Err(Error::Internal(message));
        }
        Ok(Self { code, groups, words })
    }

    /// Tells kernels apart, among those that are loaded.
    pub fn kernel(&self) -> usize {
        self.code.function.0.addr()
    }

    /// For a launch of the same kernel.
    pub fn differs_from(&self, other: &Self) -> bool {
        self.groups != other.groups || self.words != other.words
    }

    /// Gives it to a call of the driver, which may only read the parameters, and only until it returns.
    pub fn describe_to(
        &self,
        context: &Context,
        call: impl FnOnce(&Api, &KernelNode) -> Status,
    ) -> Result<()> {
        let mut pointers: SmallVec<[Ref; 32]> =
            self.words.iter().map(|word| std::ptr::from_ref(word).cast_mut().cast()).collect();
        let node = KernelNode {
            function: self.code.function.0,
            grid: [self.groups, 1, 1],
            block: [self.code.threads, 1, 1],
            shared_bytes: 0,
            parameters: pointers.as_mut_ptr(),
            extra: null_mut(),
        };
        context.call(Purpose::needing("launch a kernel", self.code.local_bytes), |api| call(api, &node))
    }

    pub fn start(&self, stream: &Object) -> Result<()> {
        self.describe_to(&stream.context, |api, node| {
            let (groups, threads, stream) = (node.grid[0], node.block[0], stream.handle());
            // SAFETY: there is a pointer for each parameter, and the driver copies the values before it returns.
            unsafe {
                (api.cuLaunchKernel)(
                    node.function,
                    groups,
                    1,
                    1,
                    threads,
                    1,
                    1,
                    0,
                    stream,
                    node.parameters,
                    node.extra,
                )
            }
        })
    }
}
