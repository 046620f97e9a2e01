//! Functions from `.tir` text.

use crate::{
    boundary::{c_string, free, get, guarded, list, making, mistake, text},
    data::{borrow_all, trefoil_data},
    device::trefoil_device,
    status::trefoil_status,
};
use std::{
    ffi::{OsStr, c_char},
    os::unix::ffi::OsStrExt,
};
use trefoil_runtime::{Argument, Program};

/// A function of the IR, ready for any device. It keeps the code that devices make of it.
pub struct trefoil_program(Program);

/// Reads a function from a `.tir` file. See docs/ir.md.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn trefoil_program_load(
    path: *const c_char,
    function: *const c_char,
    out: *mut *mut trefoil_program,
) -> trefoil_status {
    // SAFETY: the caller's promise.
    unsafe {
        making(out, |_| {
            let path = OsStr::from_bytes(c_string(path, "path")?.to_bytes());
            Program::read(path.as_ref(), &text(function, "function")?).map(trefoil_program)
        })
    }
}

/// Reads a function from the text of a `.tir` file.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn trefoil_program_parse(
    source: *const c_char,
    function: *const c_char,
    out: *mut *mut trefoil_program,
) -> trefoil_status {
    // SAFETY: the caller's promise.
    unsafe {
        making(out, |_| {
            let source = c_string(source, "source")?.to_bytes();
            Program::parse("<source>", source, &text(function, "function")?).map(trefoil_program)
        })
    }
}

/// Whether the function's parameter at this position, from 0, is an array that it may write.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn trefoil_program_writes(program: *const trefoil_program, position: usize) -> bool {
    // SAFETY: the caller's promise.
    unsafe { program.as_ref() }
        .is_some_and(|program| program.0.function().mutable.get(position) == Some(&true))
}

/// Runs the function, and waits for it. Only the arrays of `mut` parameters are written, and they may overlap no
/// other argument. `results` has one scalar for each value that the function returns.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn trefoil_program_run(
    device: *const trefoil_device,
    program: *const trefoil_program,
    arguments: *const trefoil_data,
    argument_count: usize,
    results: *const trefoil_data,
    result_count: usize,
) -> trefoil_status {
    // SAFETY: the caller's promise.
    guarded(|_| unsafe {
        let (device, program) = (&get(device, "device")?.device, &get(program, "program")?.0);
        let (function, name) = (program.function(), &program.function().name);
        let (params, returned) = (function.types(function.params()), function.result_types());
        for (what, wanted, given) in
            [("arguments", params.len(), argument_count), ("results", returned.len(), result_count)]
        {
            if wanted != given {
                return Err(mistake(format!("the number of {what} of `{name}` is {wanted}, not {given}")));
            }
        }
        let mut places = Vec::new();
        for (nth, (data, ty)) in list(results, result_count, "results")?.iter().zip(returned).enumerate() {
            let label = format!("results[{nth}]");
            data.check_type(ty.scalar(), &label)?;
            places.push(data.single(ty.scalar(), &label)?);
        }
        let (mut scalars, mut arrays) = (Vec::new(), Vec::new());
        for (nth, (data, &ty)) in
            list(arguments, argument_count, "arguments")?.iter().zip(&params).enumerate()
        {
            let label = format!("arguments[{nth}]");
            data.check_type(ty.scalar(), &label)?;
            match ty.is_array() {
                true => arrays.push((data, ty.scalar(), function.mutable[nth])),
                false => scalars.push(data.single(ty.scalar(), &label)?.value()),
            }
        }
        let mut arrays = borrow_all(&arrays)?.into_iter().map(Argument::Array);
        let mut scalars = scalars.into_iter().map(Argument::Scalar);
        let in_order =
            params.iter().filter_map(|ty| if ty.is_array() { arrays.next() } else { scalars.next() });
        let values = device.run(program, &mut in_order.collect::<Vec<_>>())?;
        places.iter().zip(values).for_each(|(place, value)| place.set(value));
        Ok(())
    })
}

/// Frees the handle, unless it is NULL.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn trefoil_program_free(program: *mut trefoil_program) {
    // SAFETY: the caller's promise.
    unsafe { free(program) }
}
