//! Loads libLLVM, and looks up the part of its C interface that is needed.
#![allow(unsafe_code)]

use super::{LibraryFile, OLDEST_VERSION, find::unavailable};
use libloading::Library;
use std::{
    ffi::{c_char, c_int, c_uint, c_void},
    path::PathBuf,
    sync::{Mutex, PoisonError},
};
use trefoil_ir::Result;

/// Any of LLVM's opaque references.
pub(super) type Ref = *mut c_void;
type Text = *const c_char;
type OwnedText = *mut c_char;
type Bool = c_int;

macro_rules! functions {
    ($($name:ident($($param:ty),*) $(-> $result:ty)?;)*) => {
        /// A loaded libLLVM. Threads may use it at once, each in a context of its own.
        #[allow(non_snake_case)]
        pub struct Api {
            /// The major version.
            pub version: u32,
            $(pub(super) $name: unsafe extern "C" fn($($param),*) $(-> $result)?,)*
        }

        impl Api {
            /// # Safety
            /// The library is LLVM, and stays loaded.
            unsafe fn look_up(library: &Library, version: u32) -> Result<Self, libloading::Error> {
                // SAFETY: the signatures are those of LLVM's headers.
                unsafe { Ok(Self { version, $($name: *library.get(stringify!($name).as_bytes())?,)* }) }
            }
        }
    };
}

functions! {
    LLVMContextCreate() -> Ref;
    LLVMContextDispose(Ref);
    LLVMContextSetDiagnosticHandler(Ref, unsafe extern "C" fn(Ref, Ref), Ref);
    LLVMGetDiagInfoDescription(Ref) -> OwnedText;
    LLVMGetDiagInfoSeverity(Ref) -> c_int;
    LLVMDisposeMessage(OwnedText);
    LLVMGetErrorMessage(Ref) -> OwnedText;
    LLVMDisposeErrorMessage(OwnedText);

    LLVMCreateMemoryBufferWithMemoryRangeCopy(Text, usize, Text) -> Ref;
    LLVMGetBufferStart(Ref) -> *const u8;
    LLVMGetBufferSize(Ref) -> usize;
    LLVMDisposeMemoryBuffer(Ref);

    LLVMParseIRInContext(Ref, Ref, *mut Ref, *mut OwnedText) -> Bool;
    LLVMVerifyModule(Ref, c_int, *mut OwnedText) -> Bool;
    LLVMPrintModuleToString(Ref) -> OwnedText;
    LLVMDisposeModule(Ref);
    LLVMSetTarget(Ref, Text);
    LLVMSetModuleDataLayout(Ref, Ref);
    LLVMGetFirstFunction(Ref) -> Ref;
    LLVMGetNextFunction(Ref) -> Ref;
    LLVMIsDeclaration(Ref) -> Bool;
    LLVMAddTargetDependentFunctionAttr(Ref, Text, Text);

    LLVMGetHostCPUName() -> OwnedText;
    LLVMGetTargetFromTriple(Text, *mut Ref, *mut OwnedText) -> Bool;
    LLVMCreateTargetMachine(Ref, Text, Text, Text, c_int, c_int, c_int) -> Ref;
    LLVMDisposeTargetMachine(Ref);
    LLVMCreateTargetDataLayout(Ref) -> Ref;
    LLVMDisposeTargetData(Ref);
    LLVMTargetMachineEmitToMemoryBuffer(Ref, Ref, c_int, *mut OwnedText, *mut Ref) -> Bool;

    LLVMCreatePassBuilderOptions() -> Ref;
    LLVMDisposePassBuilderOptions(Ref);
    LLVMRunPasses(Ref, Text, Ref, Ref) -> Ref;
}

impl Api {
    /// Loads the library, once in a process, and for good.
    pub fn load(file: &LibraryFile) -> Result<&'static Self> {
        static LOADED: Mutex<Vec<(PathBuf, &Api)>> = Mutex::new(Vec::new());
        let mut loaded = LOADED.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(&(_, api)) = loaded.iter().find(|(path, _)| *path == file.path) {
            return Ok(api);
        }
        let api =
            Self::open(file).map_err(|cause| unavailable(&format!("`{}` {cause}", file.path.display())))?;
        let api = &*Box::leak(Box::new(api));
        loaded.push((file.path.clone(), api));
        Ok(api)
    }

    fn open(file: &LibraryFile) -> Result<Self, String> {
        // SAFETY: the user or the system put this file forward as LLVM. It is opened with `RTLD_LOCAL`, so
        // that another LLVM may live in the process, and never closed. Symbols have the types of LLVM's headers.
        unsafe {
            let library = Library::new(&file.path).map_err(|error| format!("does not load: {error}"))?;
            let library = std::mem::ManuallyDrop::new(library);

            let mut version = OLDEST_VERSION;
            type GetVersion = unsafe extern "C" fn(*mut c_uint, *mut c_uint, *mut c_uint);
            if let Ok(get_version) = library.get::<GetVersion>(b"LLVMGetVersion") {
                get_version(&mut version, &mut 0, &mut 0);
            } else if library.get::<Ref>(b"LLVMPointerTypeInContext").is_err() {
                // The first symbol came with version 16, and the second with 15.
                return Err("is older than that, or another library".into());
            }

            // Registering is not thread-safe, so it comes before any use. A build may lack a target.
            for target in ["X86", "AArch64"] {
                for part in ["TargetInfo", "Target", "TargetMC", "AsmPrinter", "AsmParser"] {
                    let name = format!("LLVMInitialize{target}{part}");
                    if let Ok(initialize) = library.get::<unsafe extern "C" fn()>(name.as_bytes()) {
                        initialize();
                    }
                }
            }
            Self::look_up(&library, version).map_err(|error| format!("lacks a function: {error}"))
        }
    }
}
