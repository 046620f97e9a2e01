//! The functions that LLVM calls where a processor has no instruction. All are exact, so their results
//! are the same with every C library.
#![allow(unsafe_code)]

use std::ffi::{c_int, c_void};

unsafe extern "C" {
    fn memset(to: *mut c_void, byte: c_int, size: usize) -> *mut c_void;
    fn memcpy(to: *mut c_void, from: *const c_void, size: usize) -> *mut c_void;
    fn memmove(to: *mut c_void, from: *const c_void, size: usize) -> *mut c_void;
}

/// The address of the function with this name in C.
pub fn address(name: &str) -> Option<*const ()> {
    macro_rules! float_functions {
        ($($($double:literal)|* => $method:ident($($param:ident),*);)*) => {
            match name {
                $($($double)|* => float_functions!(@ f64, $method($($param),*)),)*
                $($(concat!($double, "f"))|* => float_functions!(@ f32, $method($($param),*)),)*
                _ => return None,
            }
        };
        (@ $float:ty, $method:ident($($param:ident),*)) => {{
            extern "C" fn function($($param: $float),*) -> $float {
                <$float>::$method($($param),*)
            }
            function as *const ()
        }};
    }
    Some(match name {
        "memset" => memset as *const (),
        "memcpy" => memcpy as *const (),
        "memmove" => memmove as *const (),
        _ => float_functions! {
            "floor" => floor(x);
            "ceil" => ceil(x);
            "trunc" => trunc(x);
            "round" => round(x);
            "rint" | "nearbyint" | "roundeven" => round_ties_even(x);
            "fma" => mul_add(a, b, c);
            "fmin" => min(a, b);
            "fmax" => max(a, b);
        },
    })
}
