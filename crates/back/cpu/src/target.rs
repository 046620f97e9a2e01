//! The processor that code is made for.
#![allow(unsafe_code)]

use crate::isa::Isa;

/// All that code generation knows of the processor. It is found without LLVM, for the cache's key.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Target {
    pub isa: Isa,
    /// This processor's useful extensions beyond the instruction set's baseline, in LLVM's notation.
    pub features: String,
    /// This processor's model, if it can run the code, which is then tuned for it.
    pub host_model: Option<String>,
}

impl Target {
    pub fn new(isa: Isa) -> Self {
        let runs_here = isa.runs_here();
        let features = if runs_here { host_extensions(isa).join(",") } else { String::new() };
        Self { isa, features, host_model: runs_here.then(host_model) }
    }
}

#[cfg(target_arch = "x86_64")]
fn host_extensions(isa: Isa) -> Vec<&'static str> {
    macro_rules! detect {
        ($($feature:tt)*) => { [$((std::arch::is_x86_feature_detected!($feature), concat!("+", $feature))),*] };
    }
    detect!("avx512vbmi" "avx512vbmi2" "avx512vpopcntdq" "avx512bitalg" "avx512vnni" "gfni")
        .into_iter()
        .filter_map(|(present, name)| (present && isa == Isa::Avx512).then_some(name))
        .collect()
}

#[cfg(not(target_arch = "x86_64"))]
fn host_extensions(_: Isa) -> Vec<&'static str> {
    Vec::new()
}

#[cfg(target_arch = "x86_64")]
#[allow(unused_unsafe, reason = "`__cpuid` is safe in newer versions of Rust")]
fn host_model() -> String {
    use std::arch::x86_64::__cpuid;
    // SAFETY: every x86-64 processor has these leaves.
    let (vendor, signature) = unsafe { (__cpuid(0).ebx, __cpuid(1).eax) };
    format!("{vendor:x}:{signature:x}")
}

#[cfg(not(target_arch = "x86_64"))]
fn host_model() -> String {
    std::fs::read_to_string("/sys/devices/system/cpu/cpu0/regs/identification/midr_el1").unwrap_or_default()
}
