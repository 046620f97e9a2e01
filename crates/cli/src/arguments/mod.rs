//! Makes a call's arguments: arrays from files, then arrays of zeros, then scalars. Each may take
//! its shape or its value from those before.

mod params;

use crate::{
    array::{Array, Shape},
    mistake, npy,
    output::{self, Destination},
    terminal::tell,
};
pub use params::Assignments;
use params::{Param, Params, Start};
use std::{collections::HashMap, path::Path};
use trefoil_ir::{Constant, Error, Function, Result, Scalar};
use trefoil_runtime::{Argument, ArrayRef};

pub const HELP: &str = "\
A `mut` array is written to its file once the call has succeeded. It starts from that file if there
is one, and otherwise as zeros in the shape of the other arrays. `--zeros` and `--from` override this.
`image.dim0`, as a scalar's value or as its name, is the length of the first axis of the array `image`.

Examples:
  trefoil run blur.tir blur image=in.npy out=out.npy
  trefoil run histogram.tir histogram bytes=in.npy bins=bins.npy --zeros bins=256 --device interp";

/// The arguments of a call, and where its outputs go.
pub struct Call<'a> {
    params: Params<'a>,
    /// One for each parameter, as are the next two.
    arrays: Vec<Option<Array>>,
    scalars: Vec<Option<Constant>>,
    destinations: Vec<Option<Destination>>,
}

impl<'a> Call<'a> {
    pub fn new(function: &'a Function, assignments: &'a Assignments, java_ranks: &[usize]) -> Result<Self> {
        let params = Params::new(function, assignments)?;
        check_complete(&params)?;
        let destinations = destinations(&params)?;
        let stored = params.list.iter().zip(&destinations).map(|(param, file)| read(param, file.as_ref()));
        let arrays = stored.collect::<Result<_>>()?;
        let mut call = Self { params, arrays, scalars: Vec::new(), destinations };
        call.add_zeros()?;
        call.check_java_arrays(java_ranks)?;
        let scalar = |param: &Param| (!param.ty.is_array()).then(|| call.scalar(param)).transpose();
        call.scalars = call.params.list.iter().map(scalar).collect::<Result<_>>()?;
        Ok(call)
    }

    pub fn arguments(&mut self) -> Vec<Argument<'_>> {
        let slots = self.params.list.iter().zip(&mut self.arrays).zip(&self.scalars);
        slots
            .map(|((param, array), scalar)| match (array, param.mutable) {
                (Some(array), true) => Argument::Array(ArrayRef::host_mut(array.bytes_mut())),
                (Some(array), false) => Argument::Array(ArrayRef::host(array.bytes())),
                (None, _) => Argument::Scalar(scalar.expect("what is no array is a scalar")),
            })
            .collect()
    }

    pub fn save(&self) -> Result<()> {
        let outputs = self.destinations.iter().zip(&self.arrays);
        output::save(outputs.filter_map(|(file, array)| file.as_ref().zip(array.as_ref())))
    }

    /// Makes the arrays that no file gave: first those whose shape is stated, then the rest.
    fn add_zeros(&mut self) -> Result<()> {
        for stated in [true, false] {
            for (position, param) in self.params.list.iter().enumerate() {
                let shape = match param.start {
                    _ if !param.mutable || self.arrays[position].is_some() => continue,
                    Some(Start::Zeros(shape)) => self.stated_shape(param, shape)?,
                    _ if stated => continue,
                    _ => self.common_shape(param)?,
                };
                let zeros = Array::zeros(param.ty.scalar(), shape);
                self.arrays[position] = Some(zeros.map_err(|cause| wrong(param, &cause))?);
            }
        }
        Ok(())
    }

    /// An array of one dimension takes the elements of any shape.
    fn check_java_arrays(&self, ranks: &[usize]) -> Result<()> {
        for ((param, array), &rank) in self.params.list.iter().zip(&self.arrays).zip(ranks) {
            let Some(Array { shape, .. }) = array else { continue };
            if rank > 1 && shape.0.len() != rank {
                return Err(wrong(
                    param,
                    &format!("it has {rank} dimensions in Java, but the shape {shape} here"),
                ));
            }
            if rank == 1 && shape.0.iter().product::<u64>() > i32::MAX as u64 {
                return Err(wrong(
                    param,
                    &format!("the shape {shape} has more elements than a Java array holds"),
                ));
            }
        }
        Ok(())
    }

    fn shape_of(&self, array: &str) -> Option<&Shape> {
        self.arrays[self.params.position(array)?].as_ref().map(|array| &array.shape)
    }

    fn stated_shape(&self, param: &Param, text: &str) -> Result<Shape> {
        Shape::parse(text).or_else(|| self.shape_of(text).cloned()).ok_or_else(|| {
            wrong(
                param,
                &format!("`{text}` is neither a shape, such as `480x640`, nor an array that has one"),
            )
        })
    }

    /// The shape of all other arrays, for an output that is told none.
    fn common_shape(&self, output: &Param) -> Result<Shape> {
        let mut others =
            self.params.list.iter().filter_map(|other| Some((&other.name, self.shape_of(&other.name)?)));
        let name = &output.name;
        let unknown = |why: &str| wrong(output, &format!("{why}, so give its shape: `--zeros {name}=SHAPE`"));
        let (first, shape) =
            others.next().ok_or_else(|| unknown("its file is new and no other array is read"))?;
        if let Some((second, other)) = others.find(|&(_, other)| other != shape) {
            return Err(unknown(&format!(
                "its file is new, and `{first}` is {shape} but `{second}` is {other}"
            )));
        }
        tell(&format!("note: `{name}` starts as {shape} zeros, like `{first}`"));
        Ok(shape.clone())
    }

    fn scalar(&self, param: &Param) -> Result<Constant> {
        let (text, ty) = (param.value.unwrap_or(&param.name), param.ty.scalar());
        let literal = match axis(&self.params, text) {
            Some((array, axis)) => {
                let shape = self.shape_of(array).expect("all arrays are made");
                let missing =
                    || wrong(param, &format!("`{array}` has the shape {shape}, and so no axis {axis}"));
                shape.0.get(axis).ok_or_else(missing)?.to_string()
            }
            None if ty == Scalar::Bool => text.to_ascii_lowercase(),
            None => text.to_owned(),
        };
        Constant::parse(ty, literal.trim()).ok_or_else(|| {
            let expected = match ty {
                Scalar::Bool => "`true` or `false`".into(),
                _ if ty.is_float() => "a number in its range, such as `2.5` or `-1e-3`".into(),
                _ => format!("a whole number from {} to {}", ty.min_int(), ty.max_int()),
            };
            wrong(param, &format!("`{literal}` is no {ty}; expected {expected}"))
        })
    }
}

/// The array and the axis that a name such as `image.dim1` stands for.
fn axis<'t>(params: &Params, name: &'t str) -> Option<(&'t str, usize)> {
    let (array, axis) = name.rsplit_once(".dim")?;
    params.list[params.position(array)?].ty.is_array().then_some((array, axis.parse().ok()?))
}

fn check_complete(params: &Params) -> Result<()> {
    let is_implied = |param: &Param| !param.ty.is_array() && axis(params, &param.name).is_some();
    let missing = params
        .list
        .iter()
        .filter(|param| param.value.is_none() && param.start.is_none() && !is_implied(param));
    let form =
        |param: &Param| format!("{}={}", param.name, if param.ty.is_array() { "FILE.npy" } else { "VALUE" });
    match missing.map(form).collect::<Vec<_>>().join(" ") {
        forms if forms.is_empty() => Ok(()),
        forms => Err(mistake(format!("{} still needs `{forms}`", params.signature()))),
    }
}

fn destinations(params: &Params) -> Result<Vec<Option<Destination>>> {
    let mut writers = HashMap::new();
    let destination = |param @ Param { name, .. }: &Param| {
        let Some(path) = param.value.filter(|_| param.mutable) else {
            if param.mutable {
                tell(&format!("note: `{name}` is not saved; add `{name}=FILE.npy` to keep it"));
            }
            return Ok(None);
        };
        if Shape::parse(path).is_some() {
            return Err(wrong(
                param,
                &format!("expected a file; a shape is given as `--zeros {name}={path}`"),
            ));
        }
        let file = Destination::new(Path::new(path))?;
        match writers.insert(file.resolved.clone(), name.clone()) {
            Some(other) => Err(wrong(param, &format!("`{other}` is written to {path} already"))),
            None => Ok(Some(file)),
        }
    };
    params.list.iter().map(destination).collect()
}

/// The array that a file gives a parameter, if one does.
fn read(param: &Param, destination: Option<&Destination>) -> Result<Option<Array>> {
    let name = &param.name;
    let read = |path: &Path| npy::read(path, param.ty.scalar(), name);
    match (param.start, destination, param.value) {
        (Some(Start::From(path)), ..) => read(Path::new(path)).map(Some),
        (None, Some(file), _) if file.has_contents() => {
            let afresh = format!("`--zeros {name}=SHAPE` starts afresh");
            let array = read(&file.given).map_err(|error| mistake(format!("{error} ({afresh})")))?;
            tell(&format!(
                "note: `{name}` starts from {}, which is {}; {afresh}",
                file.given.display(),
                array.shape
            ));
            Ok(Some(array))
        }
        (_, None, Some(path)) if param.ty.is_array() => read(Path::new(path)).map(Some),
        _ => Ok(None),
    }
}

fn wrong(param: &Param, cause: &str) -> Error {
    mistake(format!("argument `{}`: {cause}", param.name))
}
