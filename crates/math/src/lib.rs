//! Trefoil's math library, written in its IR. Internal: depend on `trefoil` instead.
//!
//! Every device runs these definitions, and so gets the same bits. They are inlined into vector code: the
//! main paths have no branch and no table, and `f32` stays in 32 bits. No instruction is marked `fast`,
//! even in the fast versions, because they rely on each rounding. `docs/math.md` gives the errors.

mod coefficients;
mod exponential;
mod expr;
mod format;
mod huge_angle;
mod hyperbolic;
mod inverse_trigonometric;
mod logarithm;
mod power;
mod remainder;
mod root;
mod soft;
mod trigonometric;
mod wide;

pub use soft::soft_float;

use expr::Expr;
use std::sync::OnceLock;
use trefoil_ir::{Math, Module, Scalar};

/// The definition of a function on `f32` or `f64`, in core form, built on first use.
///
/// The last function of the module is the entry. Any before it are `cold`, and have names that no other
/// definition uses.
///
/// # Panics
///
/// If `ty` is not a float type.
pub fn definition(function: Math, ty: Scalar, fast: bool) -> &'static Module {
    static MODULES: [[[OnceLock<Module>; 2]; 2]; Math::ALL.len()] =
        [const { [const { [const { OnceLock::new() }; 2] }; 2] }; Math::ALL.len()];
    let single = format::Format::of(ty).is_single();
    MODULES[function as usize][usize::from(single)][usize::from(fast)].get_or_init(|| {
        let name = format!("{}.{ty}{}", function.name(), if fast { ".fast" } else { "" });
        let params = [ty, if function == Math::Powi { Scalar::I32 } else { ty }];
        expr::module(name, &params[..function.arity()], |arguments| body(function, fast, arguments))
    })
}

fn body<'a>(function: Math, fast: bool, arguments: &[Expr<'a>]) -> Expr<'a> {
    let x = arguments[0];
    match function {
        Math::Sin if fast => trigonometric::sin_fast(x),
        Math::Sin => trigonometric::sin(x),
        Math::Cos if fast => trigonometric::cos_fast(x),
        Math::Cos => trigonometric::cos(x),
        Math::Tan if fast => trigonometric::tan_fast(x),
        Math::Tan => trigonometric::tan(x),
        Math::Asin => inverse_trigonometric::asin(x, fast),
        Math::Acos => inverse_trigonometric::acos(x, fast),
        Math::Atan => inverse_trigonometric::atan(x, fast),
        Math::Atan2 => inverse_trigonometric::atan2(x, arguments[1], fast),
        Math::Sinh => hyperbolic::sinh(x),
        Math::Cosh => hyperbolic::cosh(x),
        Math::Tanh if fast => hyperbolic::tanh_fast(x),
        Math::Tanh => hyperbolic::tanh(x),
        Math::Asinh if fast => hyperbolic::asinh_fast(x),
        Math::Asinh => hyperbolic::asinh(x),
        Math::Acosh if fast => hyperbolic::acosh_fast(x),
        Math::Acosh => hyperbolic::acosh(x),
        Math::Atanh if fast => hyperbolic::atanh_fast(x),
        Math::Atanh => hyperbolic::atanh(x),
        Math::Exp if fast => exponential::exp_fast(x),
        Math::Exp => exponential::exp(x),
        Math::Exp2 if fast => exponential::exp2_fast(x),
        Math::Exp2 => exponential::exp2(x),
        Math::ExpM1 => exponential::exp_m1(x),
        Math::Ln if fast => logarithm::ln_fast(x),
        Math::Ln => logarithm::ln(x),
        Math::Log2 if fast => logarithm::log2_fast(x),
        Math::Log2 => logarithm::log2(x),
        Math::Log10 if fast => logarithm::log10_fast(x),
        Math::Log10 => logarithm::log10(x),
        Math::Ln1p if fast => logarithm::ln_1p_fast(x),
        Math::Ln1p => logarithm::ln_1p(x),
        Math::Powf if fast => power::powf_fast(x, arguments[1]),
        Math::Powf => power::powf(x, arguments[1]),
        Math::Powi if fast => power::powi_fast(x, arguments[1]),
        Math::Powi => power::powi(x, arguments[1]),
        Math::Cbrt => root::cbrt(x),
        Math::Hypot => root::hypot(x, arguments[1]),
        Math::Fmod => remainder::fmod(x, arguments[1]),
        Math::Round => remainder::round(x),
    }
}
