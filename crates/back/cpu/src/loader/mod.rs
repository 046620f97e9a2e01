//! Maps one relocatable ELF object into executable memory, so that cached code runs without LLVM.
//!
//! The image is a stub for each symbol, and then the sections. A stub is a jump through the address in
//! its second half. So calls reach the host's functions however far away they are, and the second halves
//! serve as the global offset table. Compiled code has no variables: once relocated, all is read-only.
#![allow(unsafe_code)]

mod imports;
mod relocate;

use memmap2::{Mmap, MmapMut};
use object::{
    Architecture, LittleEndian, Object, ObjectSection, ObjectSymbol, RelocationFlags, RelocationTarget,
    SectionFlags, SymbolIndex, elf,
    read::elf::{ElfFile64, ElfSection64},
};
use relocate::{Fixup, STUB_BYTES};
use std::collections::HashMap;
use trefoil_ir::{Error, Result};

type File<'a> = ElfFile64<'a, LittleEndian>;

/// Code in memory that can be executed, and no longer written.
pub struct Image {
    pages: Mmap,
    entry: usize,
}

impl Image {
    /// Loads an object that defines the symbol `entry`.
    pub fn load(object: &[u8], entry: &str) -> Result<Self> {
        let file = File::parse(object).map_err(malformed)?;
        let layout = Layout::of(&file)?;
        let mut pages = MmapMut::map_anon(layout.size)
            .map_err(|error| Error::OutOfMemory { bytes: layout.size as u64, reason: error.to_string() })?;
        layout.link(&file, &mut pages)?;
        let symbol = file.symbol_by_name(entry).ok_or_else(|| malformed(format!("it lacks `{entry}`")))?;
        let entry =
            layout.offset_of(&file, symbol.index()).ok_or_else(|| malformed("its entry is undefined"))?;
        let pages = pages.make_exec().map_err(|error| {
            Error::Unavailable(format!("this system forbids running generated code ({error}); use `interp`"))
        })?;
        flush_instruction_cache(&pages);
        Ok(Self { pages, entry })
    }

    /// The entry's address, which is valid while the image lives.
    pub fn entry(&self) -> *const u8 {
        &self.pages[self.entry]
    }
}

/// Where each section goes in the image.
struct Layout {
    sections: HashMap<object::SectionIndex, usize>,
    size: usize,
}

impl Layout {
    fn of(file: &File) -> Result<Self> {
        let mut size = file.elf_symbol_table().len() * STUB_BYTES;
        let mut sections = HashMap::new();
        for section in file.sections() {
            let name = section.name().map_err(malformed)?;
            // Nothing unwinds through compiled code.
            if !has_flag(&section, elf::SHF_ALLOC) || name == ".eh_frame" {
                continue;
            }
            if has_flag(&section, elf::SHF_WRITE) && !name.starts_with(".data.rel.ro") && section.size() > 0 {
                return Err(malformed(format!("its section `{name}` is writable")));
            }
            size = size.next_multiple_of(section.align().max(64) as usize);
            sections.insert(section.index(), size);
            size += section.size() as usize;
        }
        Ok(Self { sections, size })
    }

    /// Where a symbol of the object's own lies in the image.
    fn offset_of(&self, file: &File, symbol: SymbolIndex) -> Option<usize> {
        let symbol = file.symbol_by_index(symbol).ok()?;
        Some(self.sections.get(&symbol.section_index()?)? + symbol.address() as usize)
    }

    /// Fills the image, for the address at which it lies.
    fn link(&self, file: &File, image: &mut [u8]) -> Result<()> {
        let (architecture, base) = (file.architecture(), image.as_ptr() as u64);
        for section in file.sections() {
            let Some(&start) = self.sections.get(&section.index()) else { continue };
            let contents = section.data().map_err(malformed)?;
            image[start..][..contents.len()].copy_from_slice(contents);

            for (offset, relocation) in section.relocations() {
                let (RelocationTarget::Symbol(symbol), RelocationFlags::Elf { r_type }) =
                    (relocation.target(), relocation.flags())
                else {
                    return Err(malformed("a relocation has no symbol"));
                };
                let stub = symbol.0 * STUB_BYTES;
                let own = self.offset_of(file, symbol).map(|offset| base + offset as u64);
                let address = own.map_or_else(|| import(file, symbol), Ok)?;
                image[stub..][..STUB_BYTES].copy_from_slice(&relocate::stub(architecture, address));

                let place = start + offset as usize;
                let fixup = Fixup {
                    place: base + place as u64,
                    symbol: own.unwrap_or(base + stub as u64),
                    table_entry: base + (stub + STUB_BYTES / 2) as u64,
                    addend: relocation.addend(),
                };
                let applied = match architecture {
                    Architecture::Aarch64 => fixup.apply_aarch64(r_type, &mut image[place..]),
                    _ => fixup.apply_x86_64(r_type, &mut image[place..]),
                };
                applied
                    .ok_or_else(|| malformed(format!("relocation {r_type} is unknown or out of range")))?;
            }
        }
        Ok(())
    }
}

fn import(file: &File, symbol: SymbolIndex) -> Result<u64> {
    let name = file.symbol_by_index(symbol).and_then(|symbol| symbol.name()).map_err(malformed)?;
    imports::address(name)
        .map(|address| address as u64)
        .ok_or_else(|| malformed(format!("it calls `{name}`")))
}

fn has_flag(section: &ElfSection64<LittleEndian>, flag: u32) -> bool {
    matches!(section.flags(), SectionFlags::Elf { sh_flags } if sh_flags & u64::from(flag) != 0)
}

fn malformed(cause: impl std::fmt::Display) -> Error {
    Error::Internal(format!("the compiled object cannot be loaded: {cause}"))
}

#[cfg(target_arch = "aarch64")]
fn flush_instruction_cache(code: &[u8]) {
    unsafe extern "C" {
        fn __clear_cache(start: *const u8, end: *const u8);
    }
    let range = code.as_ptr_range();
    // SAFETY: the range is mapped.
    unsafe { __clear_cache(range.start, range.end) }
}

/// x86 keeps its caches coherent by itself.
#[cfg(not(target_arch = "aarch64"))]
fn flush_instruction_cache(_: &[u8]) {}
