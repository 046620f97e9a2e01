//! Builds kernels, by way of the disk cache, and sets their arguments.
#![allow(unsafe_code)]

use super::{
    api::{Answer, Id, Owned, Status},
    context::Context,
    floats::Floats,
    place, pocl,
};
use crate::writer::{self, Needs};
use std::{
    ffi::CString,
    ptr::{null, null_mut},
    sync::{Mutex, PoisonError},
};
use trefoil_ir::{Error, Result, Type};
use trefoil_runtime::{DiskCache, Dump, Fingerprint, Kernel, Operand, Resource};

const PROGRAM_BINARY_SIZES: u32 = 0x1165;
const PROGRAM_BINARIES: u32 = 0x1166;
const PROGRAM_BUILD_LOG: u32 = 0x1183;
const KERNEL_WORK_GROUP_SIZE: u32 = 0x11b0;
const KERNEL_LOCAL_MEM_SIZE: u32 = 0x11b2;

/// A compiled kernel.
pub struct Code {
    /// It keeps its program alive. The lock lasts from setting the arguments until the launch has taken them.
    kernel: Mutex<Owned>,
    threads: usize,
    params: Vec<Type>,
}

impl Resource for Code {}

impl Code {
    pub fn compile(
        context: &Context,
        floats: Floats,
        kernel: &Kernel,
        cache: Option<&DiskCache>,
        dump: &Dump,
    ) -> Result<Self> {
        context.check()?;
        let adapted = floats.adapt(kernel);
        let (properties, kernels) = (&context.device.properties, std::slice::from_ref(&*adapted));
        let needs = Needs::of(kernels);
        properties.check(floats, &needs)?;
        let mut source = writer::write(kernels, &needs, properties.dialect);
        dump.write("kernel.cl", &source);
        let mut options = needs.build_options().to_owned();
        if properties.is_pocl_3_1() {
            source.insert_str(0, pocl::DECLARATIONS);
            options += pocl::options(kernel.threads);
        }

        let c_string = |text: &str| CString::new(text).expect("the writer makes no zero byte");
        let (options, entry) = (c_string(&options), c_string(&writer::entry_name(kernel, 0)));
        let build = Build { context, options, entry };
        let key =
            Fingerprint::of(("opencl", &properties.name, &properties.software, &build.options, &source));
        let compiled = match cache.and_then(|cache| build.load(&cache.load(key)?)) {
            Some(compiled) => compiled,
            None => {
                let (program, compiled) = build.compile(&source)?;
                if let Some((cache, binary)) = cache.and_then(|cache| Some((cache, build.binary(&program)?)))
                {
                    cache.store(key, &binary);
                }
                compiled
            }
        };
        build.check_fit(kernel, &compiled)?;
        let params = kernel.entry().types(kernel.params());
        Ok(Self { kernel: Mutex::new(compiled), threads: kernel.threads as usize, params })
    }

    /// Enqueues the kernel. Gives what the driver said, unless the operands do not suit the kernel.
    pub fn launch(
        &self,
        context: &Context,
        queue: &Owned,
        groups: u32,
        operands: &[Operand],
    ) -> Result<Status> {
        let suits = |(operand, &ty): (&Operand, &Type)| match operand {
            Operand::Scalar(constant) => ty == constant.ty().into(),
            Operand::Array(_) => ty.is_array(),
        };
        if operands.len() != self.params.len() || !operands.iter().zip(&self.params).all(suits) {
            return Err(Error::Internal("the operands of a launch do not suit its kernel".into()));
        }
        let (api, kernel) = (context.api, self.kernel.lock().unwrap_or_else(PoisonError::into_inner));
        let mut index = 0;
        let mut set = |bytes: usize, value: *const u64| {
            // SAFETY: the value has the parameter's type, and is copied at once.
            let status = unsafe { (api.clSetKernelArg)(kernel.id, index, bytes, value.cast()) };
            index += 1;
            status.result().map_err(|status| context.error("set an argument", 0, status))
        };
        for operand in operands {
            match *operand {
                Operand::Scalar(constant) => set(constant.ty().bytes() as usize, &constant.bits().to_le())?,
                Operand::Array(address) => {
                    let (buffer, _) = place(address)?;
                    set(size_of::<Id>(), (&raw const buffer).cast())?;
                    set(size_of::<u64>(), &address.offset)?;
                }
            }
        }
        let (all, group) = (groups as usize * self.threads, self.threads);
        // SAFETY: there is one dimension, and the kernel's checks keep its accesses within the arrays.
        Ok(unsafe {
            (api.clEnqueueNDRangeKernel)(queue.id, kernel.id, 1, null(), &all, &group, 0, null(), null_mut())
        })
    }
}

/// The making of one kernel.
struct Build<'a> {
    context: &'a Context,
    options: CString,
    entry: CString,
}

impl Build<'_> {
    /// Gives the program and its kernel.
    fn compile(&self, source: &str) -> Result<(Owned, Owned)> {
        let (context, api) = (self.context, self.context.api);
        let failed = |status| context.error("compile a kernel", 0, status);
        // SAFETY: there is one string, with its length.
        let program = unsafe {
            Owned::create(api.clReleaseProgram, |status| {
                (api.clCreateProgramWithSource)(
                    context.id(),
                    1,
                    &source.as_ptr().cast(),
                    &source.len(),
                    status,
                )
            })
        };
        let program = program.map_err(failed)?;
        let kernel = self.finish(&program).map_err(|status| match failed(status) {
            Error::Internal(reason) => Error::Internal(format!("{reason}\n{}", self.log(&program))),
            error => error,
        })?;
        Ok((program, kernel))
    }

    /// The kernel of a binary, unless the driver no longer takes that.
    fn load(&self, binary: &[u8]) -> Option<Owned> {
        let (context, api, device) = (self.context.id(), self.context.api, self.context.device.id);
        // SAFETY: there is one device and one binary, with its length. The cache has checked it.
        let program = unsafe {
            Owned::create(api.clReleaseProgram, |status| {
                (api.clCreateProgramWithBinary)(
                    context,
                    1,
                    &device,
                    &binary.len(),
                    &binary.as_ptr(),
                    null_mut(),
                    status,
                )
            })
        };
        self.finish(&program.ok()?).ok()
    }

    fn finish(&self, program: &Owned) -> Result<Owned, Status> {
        let (api, device) = (self.context.api, self.context.device.id);
        // SAFETY: the strings end in zero. Without a callback the build is done when the call returns.
        unsafe {
            (api.clBuildProgram)(program.id, 1, &device, self.options.as_ptr(), null(), null()).result()?;
            Owned::create(api.clReleaseKernel, |status| {
                (api.clCreateKernel)(program.id, self.entry.as_ptr(), status)
            })
        }
    }

    fn log(&self, program: &Owned) -> String {
        let (ask, device) = (self.context.api.clGetProgramBuildInfo, self.context.device.id);
        // SAFETY: `Answer` gives room of the size that it states.
        Answer::of(|n, to, size| unsafe { ask(program.id, device, PROGRAM_BUILD_LOG, n, to, size) }).text()
    }

    fn binary(&self, program: &Owned) -> Option<Vec<u8>> {
        let ask = self.context.api.clGetProgramInfo;
        // SAFETY: the program has one device. So it takes one pointer, to room of the size that it gave.
        unsafe {
            let bytes = Answer::of(|n, to, size| ask(program.id, PROGRAM_BINARY_SIZES, n, to, size)).number();
            let mut binary = Some(vec![0u8; bytes as usize]).filter(|binary| !binary.is_empty())?;
            let mut room = binary.as_mut_ptr();
            let status =
                ask(program.id, PROGRAM_BINARIES, size_of_val(&room), (&raw mut room).cast(), null_mut());
            status.result().ok().map(|()| binary)
        }
    }

    /// Refuses a kernel that could not be launched.
    fn check_fit(&self, kernel: &Kernel, compiled: &Owned) -> Result<()> {
        let (ask, device) = (self.context.api.clGetKernelWorkGroupInfo, self.context.device);
        // SAFETY: `Answer` gives room of the size that it states.
        let number =
            |key| Answer::of(|n, to, size| unsafe { ask(compiled.id, device.id, key, n, to, size) }).number();
        let limits = [
            ("threads in a group", kernel.threads.into(), number(KERNEL_WORK_GROUP_SIZE)),
            ("bytes of local memory", number(KERNEL_LOCAL_MEM_SIZE), device.properties.local_bytes),
        ];
        limits.iter().find(|(_, needed, limit)| needed > limit).map_or(Ok(()), |(what, needed, limit)| {
            let name = &device.properties.name;
            let message =
                format!("a kernel needs {needed} {what}, and the OpenCL device {name} gives it {limit}");
            Err(Error::unsupported(
                &kernel.entry().loc,
                message,
                "make the loop's body smaller, or use another device",
            ))
        })
    }
}
