//! The relocations of position-independent code in the small code model, by the processors' ELF supplements.

use object::{Architecture, elf};

pub const STUB_BYTES: usize = 16;

/// Eight bytes of code that jump to `address`, and then the address.
pub fn stub(architecture: Architecture, address: u64) -> [u8; STUB_BYTES] {
    let jump = match architecture {
        // ldr x16, .+8; br x16
        Architecture::Aarch64 => [0x50, 0x00, 0x00, 0x58, 0x00, 0x02, 0x1f, 0xd6],
        // jmp [rip + 2]; ud2
        _ => [0xff, 0x25, 0x02, 0x00, 0x00, 0x00, 0x0f, 0x0b],
    };
    (u128::from(address) << 64 | u128::from(u64::from_le_bytes(jump))).to_le_bytes()
}

/// The addresses that one relocation is computed from.
pub struct Fixup {
    /// What is patched.
    pub place: u64,
    /// The symbol, or an import's stub.
    pub symbol: u64,
    /// Where the symbol's address is stored.
    pub table_entry: u64,
    pub addend: i64,
}

impl Fixup {
    /// Patches the start of `code`, unless the kind is unknown or the value does not fit.
    pub fn apply_x86_64(&self, kind: u32, code: &mut [u8]) -> Option<()> {
        match kind {
            elf::R_X86_64_64 => write(code, self.absolute(self.symbol).to_le_bytes()),
            elf::R_X86_64_PC64 => write(code, self.relative(self.symbol).to_le_bytes()),
            elf::R_X86_64_PC32 | elf::R_X86_64_PLT32 => self.write_relative_32(code, self.symbol),
            elf::R_X86_64_GOTPCREL | elf::R_X86_64_GOTPCRELX | elf::R_X86_64_REX_GOTPCRELX => {
                self.write_relative_32(code, self.table_entry)
            }
            _ => None,
        }
    }

    /// Patches the start of `code`, unless the kind is unknown or the value does not fit.
    pub fn apply_aarch64(&self, kind: u32, code: &mut [u8]) -> Option<()> {
        // `adrp` finds a page, and the next instruction adds the offset in units of its access.
        let page = |target| {
            let pages = signed_field((self.absolute(target) >> 12) - (self.place >> 12) as i64, 21)?;
            Some((pages & 3) << 29 | (pages >> 2) << 5)
        };
        let offset = |target, unit: u32| {
            let offset = self.absolute(target) as u32 & 0xfff;
            offset.is_multiple_of(unit).then_some((offset / unit) << 10)
        };
        let field = match kind {
            elf::R_AARCH64_ABS64 => return write(code, self.absolute(self.symbol).to_le_bytes()),
            elf::R_AARCH64_PREL64 => return write(code, self.relative(self.symbol).to_le_bytes()),
            elf::R_AARCH64_PREL32 => return self.write_relative_32(code, self.symbol),
            elf::R_AARCH64_CALL26 | elf::R_AARCH64_JUMP26 => {
                signed_field(self.relative(self.symbol) >> 2, 26)
            }
            elf::R_AARCH64_ADR_PREL_PG_HI21 => page(self.symbol),
            elf::R_AARCH64_ADD_ABS_LO12_NC | elf::R_AARCH64_LDST8_ABS_LO12_NC => offset(self.symbol, 1),
            elf::R_AARCH64_LDST16_ABS_LO12_NC => offset(self.symbol, 2),
            elf::R_AARCH64_LDST32_ABS_LO12_NC => offset(self.symbol, 4),
            elf::R_AARCH64_LDST64_ABS_LO12_NC => offset(self.symbol, 8),
            elf::R_AARCH64_LDST128_ABS_LO12_NC => offset(self.symbol, 16),
            elf::R_AARCH64_ADR_GOT_PAGE => page(self.table_entry),
            elf::R_AARCH64_LD64_GOT_LO12_NC => offset(self.table_entry, 8),
            _ => None,
        }?;
        // The assembler leaves the field zero.
        write(code, (u32::from_le_bytes(*code.first_chunk()?) | field).to_le_bytes())
    }

    fn absolute(&self, target: u64) -> i64 {
        (target as i64).wrapping_add(self.addend)
    }

    fn relative(&self, target: u64) -> i64 {
        self.absolute(target).wrapping_sub(self.place as i64)
    }

    fn write_relative_32(&self, code: &mut [u8], target: u64) -> Option<()> {
        write(code, signed_field(self.relative(target), 32)?.to_le_bytes())
    }
}

/// The low `bits` of a value, if they hold all of it.
fn signed_field(value: i64, bits: u32) -> Option<u32> {
    matches!(value >> (bits - 1), 0 | -1).then_some(value as u32 & (u32::MAX >> (32 - bits)))
}

fn write<const N: usize>(code: &mut [u8], bytes: [u8; N]) -> Option<()> {
    *code.first_chunk_mut()? = bytes;
    Some(())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn patched(kind: u32, instruction: u32, place: u64, symbol: u64) -> Option<u32> {
        let mut code = instruction.to_le_bytes();
        Fixup { place, symbol, table_entry: 0, addend: 0 }.apply_aarch64(kind, &mut code)?;
        Some(u32::from_le_bytes(code))
    }

    #[test]
    fn aarch64_fields_are_encoded_and_checked() {
        let (bl, adrp, ldr_q) = (0x9400_0000, 0x9000_0008, 0x3dc0_0100);
        assert_eq!(patched(elf::R_AARCH64_CALL26, bl, 0x1010, 0x1000), Some(0x97ff_fffc));
        assert_eq!(patched(elf::R_AARCH64_CALL26, bl, 0, 1 << 27), None);
        assert_eq!(patched(elf::R_AARCH64_ADR_PREL_PG_HI21, adrp, 0x1ffc, 0x6000), Some(0xb000_0028));
        assert_eq!(patched(elf::R_AARCH64_ADR_PREL_PG_HI21, adrp, 0x2000, 0x1fff), Some(0xf0ff_ffe8));
        assert_eq!(patched(elf::R_AARCH64_LDST128_ABS_LO12_NC, ldr_q, 0, 0x5040), Some(0x3dc0_1100));
        assert_eq!(patched(elf::R_AARCH64_LDST128_ABS_LO12_NC, ldr_q, 0, 0x5048), None);
    }
}
