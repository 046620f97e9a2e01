//! From LLVM's text to machine code.
#![allow(unsafe_code)]

use super::{Api, api::Ref};
use crate::{isa::Isa, target::Target};
use std::{
    cell::RefCell,
    ffi::{CStr, CString, c_char, c_int},
    fmt,
    ptr::null_mut,
};
use trefoil_ir::{Error, Result};

// Values of LLVM's enums.
const SEVERITY_ERROR: c_int = 0;
const VERIFIER_RETURNS_STATUS: c_int = 2;
const CODEGEN_LEVEL_DEFAULT: c_int = 2;
const RELOCATION_PIC: c_int = 2;
const CODE_MODEL_SMALL: c_int = 3;

/// A form of machine code.
#[derive(Clone, Copy)]
pub enum Output {
    Assembly = 0,
    /// Relocatable ELF.
    Object = 1,
}

/// A module in a context of its own, and the machine that it is for.
pub struct Module {
    api: &'static Api,
    context: Ref,
    module: Ref,
    machine: Ref,
    diagnostics: Box<Diagnostics>,
}

/// Collects the errors that LLVM would otherwise print before it ends the process.
struct Diagnostics {
    api: &'static Api,
    errors: RefCell<String>,
}

impl Module {
    /// Reads text that names no target, and aims it at this one.
    pub fn parse(api: &'static Api, text: &str, target: &Target) -> Result<Self> {
        let diagnostics = Box::new(Diagnostics { api, errors: RefCell::default() });
        // SAFETY: all references are live, and `drop` disposes of those that are not null. The parser takes
        // over the buffer. The boxed diagnostics outlive the context.
        unsafe {
            let context = (api.LLVMContextCreate)();
            let mut this = Self { api, context, module: null_mut(), machine: null_mut(), diagnostics };
            (api.LLVMContextSetDiagnosticHandler)(context, collect, (&raw const *this.diagnostics) as Ref);

            let name = c"trefoil".as_ptr();
            let buffer =
                (api.LLVMCreateMemoryBufferWithMemoryRangeCopy)(text.as_ptr().cast(), text.len(), name);
            let mut message = null_mut();
            if (api.LLVMParseIRInContext)(context, buffer, &mut this.module, &mut message) != 0 {
                return Err(this.defect("parse", &take_message(api, message)));
            }
            this.set_target(target)?;
            this.set_attributes(target);
            Ok(this)
        }
    }

    fn set_target(&mut self, target: &Target) -> Result<()> {
        let api = self.api;
        let [triple, cpu, features] =
            [target.isa.triple(), target.isa.baseline_cpu(), &target.features].map(c_string);
        let (mut back_end, mut message) = (null_mut(), null_mut());
        // SAFETY: all references and strings are live, and LLVM copies the strings and the layout.
        unsafe {
            if (api.LLVMGetTargetFromTriple)(triple.as_ptr(), &mut back_end, &mut message) != 0 {
                let (isa, cause) = (target.isa.name(), take_message(api, message));
                let text = format!(
                    "this libLLVM cannot make code for {isa} ({cause}); set TREFOIL_LLVM to a full one"
                );
                return Err(Error::Unavailable(text));
            }
            self.machine = (api.LLVMCreateTargetMachine)(
                back_end,
                triple.as_ptr(),
                cpu.as_ptr(),
                features.as_ptr(),
                CODEGEN_LEVEL_DEFAULT,
                RELOCATION_PIC,
                CODE_MODEL_SMALL,
            );
            let layout = (api.LLVMCreateTargetDataLayout)(self.machine);
            (api.LLVMSetTarget)(self.module, triple.as_ptr());
            (api.LLVMSetModuleDataLayout)(self.module, layout);
            (api.LLVMDisposeTargetData)(layout);
        }
        Ok(())
    }

    /// Gives each function the settings that the C interface has no other way to make.
    fn set_attributes(&mut self, target: &Target) {
        let api = self.api;
        let mut attributes = Vec::new();
        if target.host_model.is_some() {
            // SAFETY: the name is a message, which the caller owns.
            attributes.push((c"tune-cpu", unsafe { take_message(api, (api.LLVMGetHostCPUName)()) }));
        }
        if target.isa == Isa::Avx512 {
            // Tuning for most of Intel's processors would split each vector in two.
            attributes
                .extend([c"prefer-vector-width", c"min-legal-vector-width"].map(|key| (key, "512".into())));
        }
        // A large frame must not step over its thread's guard page. Older versions lack these probes, or
        // get them wrong.
        if api.version >= if target.isa == Isa::Neon { 18 } else { 16 } {
            attributes.push((c"probe-stack", "inline-asm".into()));
        }
        for (key, value) in attributes {
            let value = c_string(&value);
            // SAFETY: the functions are the live module's, and LLVM copies the strings.
            unsafe {
                let mut function = (api.LLVMGetFirstFunction)(self.module);
                while !function.is_null() {
                    if (api.LLVMIsDeclaration)(function) == 0 {
                        (api.LLVMAddTargetDependentFunctionAttr)(function, key.as_ptr(), value.as_ptr());
                    }
                    function = (api.LLVMGetNextFunction)(function);
                }
            }
        }
    }

    /// Runs LLVM's verifier.
    pub fn verify(&self) -> Result<()> {
        let mut message = null_mut();
        // SAFETY: the module is live. There is a message even if all is well.
        let (failed, message) = unsafe {
            let status = (self.api.LLVMVerifyModule)(self.module, VERIFIER_RETURNS_STATUS, &mut message);
            (status != 0, take_message(self.api, message))
        };
        if failed { Err(self.defect("verify", &message)) } else { Ok(()) }
    }

    /// Runs passes, named as for `opt -passes`.
    pub fn optimize(&mut self, pipeline: &str) -> Result<()> {
        let (api, pipeline) = (self.api, c_string(pipeline));
        // SAFETY: all references are live. Taking an error's message consumes the error.
        unsafe {
            let options = (api.LLVMCreatePassBuilderOptions)();
            let error = (api.LLVMRunPasses)(self.module, pipeline.as_ptr(), self.machine, options);
            (api.LLVMDisposePassBuilderOptions)(options);
            if error.is_null() {
                return Ok(());
            }
            let message = (api.LLVMGetErrorMessage)(error);
            let defect = self.defect("optimise", &CStr::from_ptr(message).to_string_lossy());
            (api.LLVMDisposeErrorMessage)(message);
            Err(defect)
        }
    }

    /// Makes machine code. That spoils the module.
    pub fn emit(self, output: Output) -> Result<Vec<u8>> {
        let api = self.api;
        let (mut message, mut buffer) = (null_mut(), null_mut());
        // SAFETY: all references are live. LLVM gives a buffer in any case, and a message if it fails.
        let (code, failure) = unsafe {
            let emit = api.LLVMTargetMachineEmitToMemoryBuffer;
            let failed = emit(self.machine, self.module, output as c_int, &mut message, &mut buffer) != 0;
            let (start, size) = ((api.LLVMGetBufferStart)(buffer), (api.LLVMGetBufferSize)(buffer));
            let code = std::slice::from_raw_parts(start, size).to_vec();
            (api.LLVMDisposeMemoryBuffer)(buffer);
            (code, if failed { take_message(api, message) } else { self.diagnostics.errors.take() })
        };
        if failure.is_empty() { Ok(code) } else { Err(self.defect("compile", &failure)) }
    }

    fn defect(&self, step: &str, message: &str) -> Error {
        Error::Internal(format!("LLVM {} could not {step} the code: {}", self.api.version, message.trim()))
    }
}

impl fmt::Display for Module {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        // SAFETY: the module is live, and the text is a message.
        f.write_str(&unsafe { take_message(self.api, (self.api.LLVMPrintModuleToString)(self.module)) })
    }
}

impl Drop for Module {
    fn drop(&mut self) {
        // SAFETY: each is disposed of once, the context last. Null is allowed, as for `delete`.
        unsafe {
            (self.api.LLVMDisposeTargetMachine)(self.machine);
            (self.api.LLVMDisposeModule)(self.module);
            (self.api.LLVMContextDispose)(self.context);
        }
    }
}

unsafe extern "C" fn collect(diagnostic: Ref, diagnostics: Ref) {
    // SAFETY: `parse` registered this with a pointer to the module's diagnostics.
    unsafe {
        let Diagnostics { api, errors } = &*diagnostics.cast::<Diagnostics>();
        if (api.LLVMGetDiagInfoSeverity)(diagnostic) == SEVERITY_ERROR {
            errors.borrow_mut().push_str(&take_message(api, (api.LLVMGetDiagInfoDescription)(diagnostic)));
        }
    }
}

/// # Safety
/// `message` is one of LLVM's, and is not used again.
unsafe fn take_message(api: &Api, message: *mut c_char) -> String {
    // SAFETY: the caller's promise.
    unsafe {
        let text = CStr::from_ptr(message).to_string_lossy().into_owned();
        (api.LLVMDisposeMessage)(message);
        text
    }
}

fn c_string(text: &str) -> CString {
    CString::new(text).expect("names of targets and passes hold no zero byte")
}
