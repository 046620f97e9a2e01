//! From PTX to machine code, and from that to a launch.

use super::{
    api::{Ref, text_in},
    context::{Context, Object, Purpose, Shared},
};
use crate::ptx::entry_name;
use smallvec::SmallVec;
use std::{ffi::c_uint, ptr::null_mut, sync::Arc};
use trefoil_ir::{Error, Result};
use trefoil_runtime::{Kernel, Resource};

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

    /// Each word holds one parameter. The driver takes as many of its first bytes as that has.
    pub fn launch(&self, stream: &Object, groups: u32, words: &mut [u64]) -> Result<()> {
        if words.len() != self.parameters {
            let message = format!("a kernel of {} parameters got {} operands", self.parameters, words.len());
            return Err(Error::Internal(message));
        }
        let mut pointers: SmallVec<[Ref; 32]> =
            words.iter_mut().map(|word| std::ptr::from_mut(word).cast()).collect();
        let (function, threads, pointers) = (self.function.0, self.threads, pointers.as_mut_ptr());
        // SAFETY: there is a pointer for each parameter, and the driver copies the values before it returns.
        stream.context.call(Purpose::needing("launch a kernel", self.local_bytes), |api| unsafe {
            (api.cuLaunchKernel)(
                function,
                groups,
                1,
                1,
                threads,
                1,
                1,
                0,
                stream.handle(),
                pointers,
                null_mut(),
            )
        })
    }
}
