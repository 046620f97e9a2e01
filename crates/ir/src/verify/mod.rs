//! Checks all that passes and back ends take for granted.
//!
//! One walk over each function checks scopes and limits, asks `signature` about each instruction's
//! types, and notes where arrays flow, so that `read_only` can find writes to what must not be
//! written. What only shows after inlining is left to normalising: allocations, exits and
//! assignments in parallel loops.

mod read_only;
mod signature;

use crate::{
    Definition, Error, FuncId, Function, Inst, InstData, Label, Loc, MAX_INSTRUCTIONS, MAX_NESTING, Module,
    Op, Region, Result, Value, Variable,
};
use cranelift_entity::{EntitySet, SecondaryMap};
use read_only::ArrayFlow;
use signature::Signature;
pub(crate) use signature::list_types;

/// Checks that every function is well formed.
pub fn verify(module: &Module) -> Result<()> {
    let functions = module.functions.values().as_slice();
    (0..functions.len()).try_for_each(|at| verify_with(&functions[at], &functions[..at]))
}

/// Checks that a function without calls is well formed.
pub fn verify_function(function: &Function) -> Result<()> {
    verify_with(function, &[])
}

pub(crate) fn too_deep(loc: &Loc) -> Error {
    let message = format!("regions nest deeper than the limit of {MAX_NESTING}");
    Error::unsupported(loc, message, "flatten the control flow")
}

pub(crate) fn too_long(loc: &Loc) -> Error {
    let message = format!("the function passes the limit of {MAX_INSTRUCTIONS} instructions");
    Error::unsupported(loc, message, "use loops, or split it into functions that run one by one")
}

fn verify_with(function: &Function, earlier: &[Function]) -> Result<()> {
    verify_header(function).map_err(|message| Error::invalid(&function.loc, message))?;
    let mut verifier = Verifier {
        function,
        earlier,
        visible: SecondaryMap::new(),
        live_variables: SecondaryMap::new(),
        declared: EntitySet::new(),
        open_labels: SecondaryMap::new(),
        used_labels: EntitySet::new(),
        instructions: 0,
        arrays: ArrayFlow::new(function),
    };
    verifier.region(function.body, 0, &function.loc)?;
    if function.result_types().iter().any(|ty| ty.is_array()) {
        let message = "a function cannot return an array: write to a `mut` parameter instead";
        return Err(Error::invalid(&function.loc, message));
    }
    verifier.arrays.verify()
}

fn verify_header(function: &Function) -> Result<(), &'static str> {
    let params = function.params();
    if function.mutable.len() != params.len() || function[function.body].owner.is_some() {
        return Err("the function's body does not match its parameters");
    }
    if params
        .iter()
        .zip(&function.mutable)
        .any(|(&param, &mutable)| mutable && !function.ty(param).is_array())
    {
        return Err("only an array parameter can be `mut`");
    }
    if function.cold && params.iter().any(|&param| function.ty(param).is_array()) {
        return Err("a `cold` function takes scalars only");
    }
    Ok(())
}

struct Verifier<'a> {
    function: &'a Function,
    /// The functions that this one may call.
    earlier: &'a [Function],
    visible: SecondaryMap<Value, bool>,
    live_variables: SecondaryMap<Variable, bool>,
    declared: EntitySet<Variable>,
    open_labels: SecondaryMap<Label, bool>,
    used_labels: EntitySet<Label>,
    instructions: usize,
    arrays: ArrayFlow<'a>,
}

impl<'a> Verifier<'a> {
    fn region(&mut self, region: Region, depth: usize, loc: &Loc) -> Result<()> {
        if depth > MAX_NESTING {
            return Err(too_deep(loc));
        }
        let function = self.function;
        let data = &function[region];
        data.params.iter().for_each(|&value| self.visible[value] = true);
        for &inst in &data.insts {
            let inst_data = &function[inst];
            self.enter(inst)?;
            for &inner in &inst_data.regions {
                self.region(inner, depth + 1, &inst_data.loc)?;
            }
            self.leave(inst_data)?;
        }
        self.uses(&data.yields).map_err(|message| Error::invalid(loc, message))?;

        for &value in data.params.iter().chain(data.insts.iter().flat_map(|&inst| &function[inst].results)) {
            self.visible[value] = false;
        }
        for &inst in &data.insts {
            if let Op::Declare(variable) = function[inst].op {
                self.live_variables[variable] = false;
            }
        }
        Ok(())
    }

    /// What must hold before an instruction's regions are looked at.
    fn enter(&mut self, inst: Inst) -> Result<()> {
        let data = &self.function[inst];
        self.instructions += 1;
        if self.instructions > MAX_INSTRUCTIONS {
            return Err(too_long(&data.loc));
        }
        let owned = |&region: &Region| self.function[region].owner == Some(inst);
        if !data.regions.iter().all(owned) || matches!(data.regions[..], [a, b] if a == b) {
            return Err(Error::invalid(&data.loc, "a region is used twice"));
        }
        self.uses(&data.operands)
            .and_then(|()| self.scopes(&data.op))
            .map_err(|message| Error::invalid(&data.loc, message))
    }

    /// What must hold once they have been.
    fn leave(&mut self, inst: &'a InstData) -> Result<()> {
        let invalid = |message| Error::invalid(&inst.loc, message);
        let callee = match inst.op {
            Op::Call(id) | Op::Launch(id) => Some(self.callee(id).map_err(invalid)?),
            _ => None,
        };
        if self.function.cold {
            allowed_in_cold(&inst.op, callee).map_err(invalid)?;
        }
        Signature { function: self.function, inst, callee }.verify().map_err(invalid)?;
        self.arrays.note(inst, callee);
        inst.results.iter().for_each(|&value| self.visible[value] = true);
        if let Op::Block(label) = inst.op {
            self.open_labels[label] = false;
        }
        Ok(())
    }

    fn uses(&self, values: &[Value]) -> Result<(), String> {
        values.iter().try_for_each(|&value| match self.function.values.get(value) {
            Some(data) if matches!(data.definition, Definition::Constant(_)) => Ok(()),
            Some(_) if self.visible[value] => Ok(()),
            Some(data) => {
                let name = data.name.as_ref().map_or_else(|| value.to_string(), |name| format!("`{name}`"));
                Err(format!("{name} is used before its definition, or outside its region"))
            }
            None => Err(format!("{value} belongs to another function")),
        })
    }

    fn scopes(&mut self, op: &Op) -> Result<(), String> {
        match *op {
            Op::Declare(variable) | Op::Get(variable) | Op::Set(variable) => {
                let Some(data) = self.function.variables.get(variable) else {
                    return Err(format!("{variable} belongs to another function"));
                };
                if matches!(op, Op::Declare(_)) {
                    if !self.declared.insert(variable) {
                        return Err(format!("the variable `{}` is declared twice", data.name));
                    }
                    self.live_variables[variable] = true;
                } else if !self.live_variables[variable] {
                    return Err(format!("the variable `{}` is not in scope", data.name));
                }
            }
            Op::Block(label) => {
                if label.as_u32() >= self.function.labels || !self.used_labels.insert(label) {
                    return Err("each block needs a new label of its own".into());
                }
                self.open_labels[label] = true;
            }
            Op::Exit(label) if !self.open_labels[label] => {
                return Err("`exit` stands outside the block that it names".into());
            }
            _ => {}
        }
        Ok(())
    }

    fn callee(&self, id: FuncId) -> Result<&'a Function, String> {
        let callee = self.earlier.get(id.as_u32() as usize);
        callee.ok_or_else(|| "a callee must stand before its caller, so that nothing recurses".into())
    }
}

fn allowed_in_cold(op: &Op, callee: Option<&Function>) -> Result<(), String> {
    let has_effect =
        matches!(op, Op::Check(..) | Op::Print(_) | Op::Parallel(_) | Op::Alloc(_) | Op::Launch(_));
    match callee {
        _ if has_effect || op.is_concurrent() => Err(format!(
            "a `cold` function has no effects, so it cannot hold `{}`",
            crate::text::mnemonic(op)
        )),
        Some(callee) if !callee.cold => {
            Err(format!("a `cold` function cannot call `{}`, which is not `cold`", callee.name))
        }
        _ => Ok(()),
    }
}
