//! The instruction sets that code is made for.

/// A set of vector instructions, with the scalar ones that come with it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Isa {
    /// x86-64-v4: AVX-512 F, BW, CD, DQ and VL.
    Avx512,
    /// x86-64-v3: AVX2, FMA and BMI.
    Avx2,
    /// Any x86-64.
    Sse2,
    /// Any AArch64.
    Neon,
}

impl Isa {
    /// Every instruction set, the widest first.
    pub const ALL: [Self; 4] = [Self::Avx512, Self::Avx2, Self::Sse2, Self::Neon];

    /// The widest that this processor has.
    pub fn detect() -> Option<Self> {
        Self::ALL.into_iter().find(|isa| isa.runs_here())
    }

    /// The name in a device string.
    pub const fn name(self) -> &'static str {
        match self {
            Self::Avx512 => "avx512",
            Self::Avx2 => "avx2",
            Self::Sse2 => "sse2",
            Self::Neon => "neon",
        }
    }

    /// LLVM's name for the target. Objects are always ELF, which the loader reads.
    pub const fn triple(self) -> &'static str {
        match self {
            Self::Neon => "aarch64-unknown-linux-gnu",
            _ => "x86_64-unknown-linux-gnu",
        }
    }

    /// The size of a vector register.
    pub const fn vector_bytes(self) -> u32 {
        match self {
            Self::Avx512 => 64,
            Self::Avx2 => 32,
            Self::Sse2 | Self::Neon => 16,
        }
    }

    /// The number of vector registers.
    pub(crate) const fn vector_registers(self) -> usize {
        if matches!(self, Self::Avx512 | Self::Neon) { 32 } else { 16 }
    }

    /// Whether masks have registers of their own, and make no access dearer. Such a processor also gathers and scatters well.
    pub(crate) const fn has_mask_registers(self) -> bool {
        matches!(self, Self::Avx512)
    }

    /// Whether one instruction loads or stores some of a vector's neighbouring elements of this size.
    pub(crate) const fn masks_accesses(self, bytes: u64) -> bool {
        self.has_mask_registers() || (matches!(self, Self::Avx2) && bytes >= 4)
    }

    /// LLVM's name for the least processor that has this instruction set.
    pub(crate) const fn baseline_cpu(self) -> &'static str {
        match self {
            Self::Avx512 => "x86-64-v4",
            Self::Avx2 => "x86-64-v3",
            Self::Sse2 => "x86-64",
            Self::Neon => "generic",
        }
    }

    /// Whether this processor has all that code for this instruction set may use.
    #[cfg(target_arch = "x86_64")]
    pub fn runs_here(self) -> bool {
        macro_rules! has {
            ($($feature:tt)*) => { $(std::arch::is_x86_feature_detected!($feature))&&* };
        }
        match self {
            Self::Avx512 => {
                Self::Avx2.runs_here() && has!("avx512f" "avx512bw" "avx512cd" "avx512dq" "avx512vl")
            }
            Self::Avx2 => has!("avx2" "fma" "bmi1" "bmi2" "lzcnt" "movbe" "popcnt" "f16c"),
            Self::Sse2 => true,
            Self::Neon => false,
        }
    }

    /// Whether this processor has all that code for this instruction set may use.
    #[cfg(not(target_arch = "x86_64"))]
    pub fn runs_here(self) -> bool {
        self == Self::Neon && cfg!(target_arch = "aarch64")
    }
}
