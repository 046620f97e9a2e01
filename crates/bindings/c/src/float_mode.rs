//! The processor's rules for floats. A program that is linked with `-ffast-math` flushes subnormals on every thread.

use std::arch::asm;

/// Sets IEEE's default rules on this thread until it is dropped. Threads that start meanwhile inherit them.
pub struct DefaultMode(Mode);

impl DefaultMode {
    #[inline]
    pub fn enter() -> Self {
        let callers = get();
        if callers & !FLAGS != DEFAULT {
            set(DEFAULT);
        }
        Self(callers)
    }
}

impl Drop for DefaultMode {
    #[inline]
    fn drop(&mut self) {
        if self.0 & !FLAGS != DEFAULT {
            set(self.0);
        }
    }
}

#[cfg(target_arch = "x86_64")]
use x86::*;

#[cfg(target_arch = "x86_64")]
mod x86 {
    use super::asm;

    pub(super) type Mode = u32;
    /// MXCSR with all exceptions masked.
    pub(super) const DEFAULT: Mode = 0x1f80;
    /// The bits that only record what has happened.
    pub(super) const FLAGS: Mode = 0x3f;

    pub(super) fn get() -> Mode {
        let mut mode = 0;
        // SAFETY: it writes only `mode`.
        unsafe { asm!("stmxcsr [{}]", in(reg) &raw mut mode, options(nostack)) };
        mode
    }

    pub(super) fn set(mode: Mode) {
        // SAFETY: this is the mode that Rust assumes, or the caller's own, just before the return to it.
        unsafe { asm!("ldmxcsr [{}]", in(reg) &raw const mode, options(nostack)) };
    }
}

#[cfg(target_arch = "aarch64")]
use arm::*;

#[cfg(target_arch = "aarch64")]
mod arm {
    use super::asm;

    pub(super) type Mode = u64;
    pub(super) const DEFAULT: Mode = 0;
    /// FPCR holds none.
    pub(super) const FLAGS: Mode = 0;

    pub(super) fn get() -> Mode {
        let mode;
        // SAFETY: it only reads a register.
        unsafe { asm!("mrs {}, fpcr", out(reg) mode, options(nostack)) };
        mode
    }

    pub(super) fn set(mode: Mode) {
        // SAFETY: this is the mode that Rust assumes, or the caller's own, just before the return to it.
        unsafe { asm!("msr fpcr, {}", in(reg) mode, options(nostack)) };
    }
}
