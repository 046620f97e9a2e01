//! Changes which function a loaded library calls for one of its imports.
#![allow(unsafe_code)]

use memmap2::Mmap;
use object::{NativeFile, Object, ObjectSymbol, ObjectSymbolTable, RelocationTarget};
use std::{
    error::Error,
    ffi::{CStr, OsStr, c_void},
    fs::File,
    os::unix::{ffi::OsStrExt, fs::FileExt},
    path::PathBuf,
};

pub struct Library {
    path: PathBuf,
    /// What was added to the addresses in its file.
    bias: u64,
}

impl Library {
    /// Those that are loaded.
    pub fn all() -> Vec<Self> {
        unsafe extern "C" fn add(info: *mut libc::dl_phdr_info, _: usize, all: *mut c_void) -> i32 {
            // SAFETY: the loader describes a library, which has a name, and passes on the vector below.
            unsafe {
                let path = OsStr::from_bytes(CStr::from_ptr((*info).dlpi_name).to_bytes()).into();
                (*all.cast::<Vec<Library>>()).push(Library { path, bias: (*info).dlpi_addr });
            }
            0
        }
        let mut all = Vec::<Self>::new();
        // SAFETY: `add` takes the pointer for what it is.
        unsafe { libc::dl_iterate_phdr(Some(add), (&raw mut all).cast()) };
        all
    }

    pub fn is_named(&self, start: &str) -> bool {
        self.path.file_name().is_some_and(|name| name.as_bytes().starts_with(start.as_bytes()))
    }

    /// # Safety
    ///
    /// The library must stay loaded, and `replacement` must be able to stand for the import from now on.
    pub unsafe fn redirect(&self, import: &str, replacement: *const ()) -> Result<(), Box<dyn Error>> {
        // SAFETY: the loader has mapped this file too, and relies on its staying as it is.
        let bytes = unsafe { Mmap::map(&File::open(&self.path)?) }?;
        let file = NativeFile::parse(&*bytes)?;
        let mut symbols = file.dynamic_symbol_table().into_iter().flat_map(|table| table.symbols());
        let symbol = symbols.find(|symbol| symbol.is_undefined() && symbol.name() == Ok(import));
        let target = RelocationTarget::Symbol(symbol.ok_or("no such import")?.index());
        // The slots are often read-only, which does not hold for this file.
        let memory = File::options().read(true).write(true).open("/proc/self/mem")?;
        // An upgrade may have replaced the file since it was loaded. The first page has its build's identity.
        let mut start = vec![0; bytes.len().min(4096)];
        memory.read_exact_at(&mut start, self.bias)?;
        if !bytes.starts_with(&start) {
            return Err("the file is not what was loaded".into());
        }
        for (slot, relocation) in file.dynamic_relocations().into_iter().flatten() {
            if relocation.target() == target {
                memory.write_all_at(&replacement.addr().to_ne_bytes(), self.bias + slot)?;
            }
        }
        Ok(())
    }
}
