//! Lowers a static method where no JVM runs: its arguments are numbers and rectangular arrays.

use crate::{
    class::{Invocation, Library, Loader, Method},
    descriptor::{Signature, dotted, scalar, spelled},
    lower::{Job, Statics, lower},
    output::{Output, Outputs},
    shape::{Elements, Held, Length, Needs, Pool, Shape},
};
use trefoil_ir::{Error, Function, Result, Scalar, Type};

/// How often lowering may start again, for another class's initialiser or another kind of element.
const MAX_ROUNDS: usize = 2000;

/// A method as a function.
pub struct Standalone {
    /// In source form, with all arrays mutable. It has the method's parameters, and then the lengths of those
    /// with several dimensions, such as `m.dim0` and `m.dim1`. It returns a primitive, or a record's.
    pub function: Function,
    /// For each of the method's parameters, its dimensions.
    pub ranks: Vec<usize>,
}

impl Standalone {
    /// Lowers a method, after the initialisers of the classes whose static fields it reads. This recurses deeply.
    pub fn lower(method: &Method, library: &mut Library, loader: &mut Loader) -> Result<Self> {
        let refusal = |message: String, help: &str| {
            Error::unsupported(&method.loc(0), format!("`{}` {message}", method.spelled()), help)
        };
        if !method.is_static {
            return Err(refusal("is not static".into(), "make it so, or call it from Java"));
        }
        let params = Signature::of(&method.id.descriptor).params;
        let (shape, input_names) = shape_of(method, &params).map_err(|ty| {
            refusal(format!("takes a `{ty}`"), "pass primitives and arrays of them, or call it from Java")
        })?;
        let job = Job {
            name: &method.id.name,
            method: &method.id,
            invocation: Invocation::Static,
            shape: &shape,
            input_names: &input_names,
            statics: Statics::Computed,
        };
        let (mut needs, mut outputs, mut orders) = (Needs::default(), Outputs::default(), vec![Vec::new()]);
        for _ in 0..MAX_ROUNDS {
            if let Some(function) = lower(&job, library, loader, &mut needs, &mut outputs)? {
                if let Some(host) = outputs.hosts.first() {
                    let message = format!("calls `{}`, which is marked `@Host`", host.method.spelled_call());
                    return Err(refusal(message, "call it from Java"));
                }
                if !outputs.result.as_ref().is_none_or(is_numbers) {
                    let help = "return a primitive or a record of primitives, or call it from Java";
                    return Err(refusal("returns more than numbers".into(), help));
                }
                return Ok(Self { function, ranks: params.into_iter().map(rank).collect() });
            }
            if orders.last() != Some(&needs.initialised) {
                if orders.contains(&needs.initialised) {
                    let class = dotted(&needs.initialised[0]);
                    let message =
                        format!("needs `{class}`, whose initialiser and another wait for each other");
                    return Err(refusal(message, "call it from Java"));
                }
                orders.push(needs.initialised.clone());
            }
        }
        Err(refusal(format!("uses more than {MAX_ROUNDS} groups of fields"), "split it"))
    }
}

fn rank(ty: &str) -> usize {
    ty.len() - ty.trim_start_matches('[').len()
}

/// The shape in which each array is a pool, and the inputs' names. The error is a type that cannot be passed.
fn shape_of(method: &Method, params: &[&str]) -> std::result::Result<(Shape, Vec<String>), String> {
    let (mut shape, mut names) = (Shape::default(), Vec::new());
    for (position, ty) in params.iter().enumerate() {
        let element = scalar(&ty[rank(ty)..]).ok_or_else(|| spelled(ty))?;
        shape.inputs.push(if rank(ty) == 0 { element.into() } else { Type::Array(element) });
        let name = method.param_names.get(position).and_then(Option::as_deref);
        names.push(name.map_or_else(|| position.to_string(), str::to_owned));
    }
    for (position, ty) in params.iter().enumerate() {
        let (rank, first_length) = (rank(ty), shape.inputs.len());
        for axis in (0..rank).filter(|_| rank > 1) {
            shape.inputs.push(Scalar::I32.into());
            names.push(format!("{}.dim{axis}", names[position]));
        }
        for axis in (0..rank).rev() {
            let elements = match axis + 1 == rank {
                true => Elements::Numbers(position),
                false => Elements::Rows { pool: shape.pools.len() - 1, width: first_length + axis + 1 },
            };
            shape.pools.push(Pool { ty: ty[axis..].into(), elements });
        }
        let array = |length| Held::Array { pool: shape.pools.len() - 1, start: None, length };
        shape.arguments.push(match rank {
            0 => Held::Number(position),
            1 => array(Length::OfPool),
            _ => array(Length::Input(first_length)),
        });
    }
    Ok((shape, names))
}

fn is_numbers(output: &Output) -> bool {
    match output {
        Output::Number(_) => true,
        Output::Object { identity: None, fields, .. } => fields.iter().all(|(_, field)| is_numbers(field)),
        _ => false,
    }
}
