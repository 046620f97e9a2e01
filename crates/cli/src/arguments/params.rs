//! Matches what the command line says with a function's parameters.

use crate::mistake;
use clap::Args;
use std::collections::HashMap;
use trefoil_ir::{Function, Result, Type};

/// What the command line says of the parameters.
#[derive(Args)]
pub struct Assignments {
    /// A number, `true` or `false` for a scalar, and a .npy file for an array
    #[arg(value_name = "NAME=VALUE")]
    values: Vec<String>,
    /// Start a `mut` array as zeros. SHAPE is such as `100` or `480x640`, or another array's name
    #[arg(long, value_name = "NAME=SHAPE")]
    zeros: Vec<String>,
    /// Start a `mut` array from this file, which stays as it is
    #[arg(long, value_name = "NAME=FILE")]
    from: Vec<String>,
}

/// A parameter, and what is said of it.
pub struct Param<'a> {
    /// Its name, or its position if it has no name of its own.
    pub name: String,
    pub ty: Type,
    pub mutable: bool,
    pub value: Option<&'a str>,
    pub start: Option<Start<'a>>,
}

/// What a `mut` array holds when the call begins.
#[derive(Clone, Copy)]
pub enum Start<'a> {
    Zeros(&'a str),
    From(&'a str),
}

/// A function's parameters, in order.
pub struct Params<'a> {
    pub list: Vec<Param<'a>>,
    function: &'a Function,
    positions: HashMap<String, usize>,
}

impl<'a> Params<'a> {
    pub fn new(function: &'a Function, assignments: &'a Assignments) -> Result<Self> {
        let mut params = Self { list: Vec::new(), function, positions: HashMap::new() };
        for (position, (&value, &mutable)) in function.params().iter().zip(&function.mutable).enumerate() {
            let name = function[value].name.as_deref().filter(|&name| params.position(name).is_none());
            let name = name.map_or_else(|| position.to_string(), str::to_owned);
            params.positions.insert(name.clone(), position);
            params.list.push(Param { name, ty: function.ty(value), mutable, value: None, start: None });
        }
        for assignment in &assignments.values {
            let (param, value) = params.split(assignment, "NAME=VALUE")?;
            if param.value.replace(value).is_some() {
                return Err(mistake(format!("`{}` is given twice", param.name)));
            }
        }
        params.note_starts(&assignments.zeros, "--zeros NAME=SHAPE", Start::Zeros)?;
        params.note_starts(&assignments.from, "--from NAME=FILE", Start::From)?;
        Ok(params)
    }

    pub fn position(&self, name: &str) -> Option<usize> {
        self.positions.get(name.trim_start_matches('%')).copied()
    }

    /// The function's name and parameters, for a message.
    pub fn signature(&self) -> String {
        let show = |param: &Param| {
            format!("{}: {}{}", param.name, if param.mutable { "mut " } else { "" }, param.ty)
        };
        format!("`{}({})`", self.function.name, self.list.iter().map(show).collect::<Vec<_>>().join(", "))
    }

    fn note_starts(
        &mut self,
        assignments: &'a [String],
        form: &str,
        start: fn(&'a str) -> Start<'a>,
    ) -> Result<()> {
        for assignment in assignments {
            let (param, value) = self.split(assignment, form)?;
            if !param.mutable {
                return Err(mistake(format!("`{form}` is for `mut` arrays, which `{}` is not", param.name)));
            }
            if param.start.replace(start(value)).is_some() {
                return Err(mistake(format!("`{}` takes one `--zeros` or `--from`, not two", param.name)));
            }
        }
        Ok(())
    }

    fn split(&mut self, assignment: &'a str, form: &str) -> Result<(&mut Param<'a>, &'a str)> {
        let Some((name, value)) = assignment.split_once('=').filter(|(_, value)| !value.is_empty()) else {
            return Err(mistake(format!("expected `{form}` for {}, found `{assignment}`", self.signature())));
        };
        match self.position(name) {
            Some(position) => Ok((&mut self.list[position], value)),
            None => Err(mistake(format!("{} has no parameter `{name}`", self.signature()))),
        }
    }
}
