//! Turns a verified module into [`Code`], together with the math functions that it uses.

mod control;
mod lifetimes;
mod simple;
mod tasks;

use crate::code::{Code, NO_ARRAY, Register, Routine, Step, Target};
use cranelift_entity::{EntityRef, PrimaryMap};
use lifetimes::{Lifetimes, Point};
use std::collections::HashMap;
use trefoil_ir::{FuncId, Function, Label, Math, Op, Region, Result, Scalar, Value, Variable};

/// The code of a module's functions, and the way into the last. With `fast_math`, all math
/// functions are the fast ones.
pub(crate) fn decode(functions: &[Function], fast_math: bool) -> Result<(Code, Routine)> {
    let mut linker = Linker::default();
    let entry = linker.functions(functions, fast_math)?;
    Ok((linker.code, entry))
}

/// A math function on one type, and whether it is the fast version.
type MathVersion = (Math, Scalar, bool);

#[derive(Default)]
struct Linker {
    code: Code,
    math: HashMap<MathVersion, Routine>,
}

impl Linker {
    /// Decodes the functions of one module, and returns the last.
    fn functions(&mut self, functions: &[Function], fast_math: bool) -> Result<Routine> {
        let mut routines = PrimaryMap::new();
        for function in functions {
            self.link_math(function, fast_math)?;
            let routine = Decoder::new(self, function, &routines, fast_math).function()?;
            routines.push(routine);
        }
        Ok(routines.last().expect("a module has its entry").1.clone())
    }

    fn link_math(&mut self, function: &Function, fast_math: bool) -> Result<()> {
        for inst in function.walk(function.body).map(|inst| &function[inst]) {
            let Op::Math(op) = inst.op else { continue };
            let version @ (_, ty, fast) = (op, function.scalar(inst.results[0]), inst.fast || fast_math);
            if !self.math.contains_key(&version) {
                let definition = trefoil_math::definition(op, ty, fast);
                let routine = self.functions(definition.functions.values().as_slice(), false)?;
                self.math.insert(version, routine);
            }
        }
        Ok(())
    }
}

/// Appends the steps of one function.
struct Decoder<'a> {
    code: &'a mut Code,
    function: &'a Function,
    callees: &'a PrimaryMap<FuncId, Routine>,
    math: &'a HashMap<MathVersion, Routine>,
    fast_math: bool,
    lifetimes: Lifetimes,
    /// The register of the first value. The others follow.
    base: usize,
    no_array: Register,
    variables: HashMap<Variable, Register>,
    /// The end of each block, and the number of parallel loops, scopes and tasks around it.
    blocks: HashMap<Label, (Target, usize)>,
    enclosures: usize,
}

impl<'a> Decoder<'a> {
    fn new(
        linker: &'a mut Linker,
        function: &'a Function,
        callees: &'a PrimaryMap<FuncId, Routine>,
        fast_math: bool,
    ) -> Self {
        let Linker { code, math } = linker;
        let no_array = code.registers.push(NO_ARRAY);
        let base = code.registers.len();
        for value in (0..function.value_count()).map(Value::new) {
            code.registers.push(function.constant(value).map_or(NO_ARRAY, |constant| constant.bits()));
        }
        let lifetimes = Lifetimes::of_arrays(function);
        let (variables, blocks, enclosures) = Default::default();
        Self {
            code,
            function,
            callees,
            math,
            fast_math,
            lifetimes,
            base,
            no_array,
            variables,
            blocks,
            enclosures,
        }
    }

    fn function(mut self) -> Result<Routine> {
        let body = self.function.body;
        let start = self.here();
        self.instructions(body)?;
        self.emit(Step::Return);
        let (params, results) =
            (self.registers(self.function.params()), self.registers(&self.function[body].yields));
        Ok(Routine { start, params, results })
    }

    fn instructions(&mut self, region: Region) -> Result<()> {
        self.release(Point::Entry(region));
        for &inst in &self.function[region].insts {
            self.instruction(inst)?;
            self.release(Point::After(inst));
        }
        Ok(())
    }

    fn register(&self, value: Value) -> Register {
        Register::new(self.base + value.index())
    }

    fn registers(&self, values: &[Value]) -> Vec<Register> {
        values.iter().map(|&value| self.register(value)).collect()
    }

    /// A register for the decoder's own use, which starts with these bits.
    fn spare(&mut self, bits: u64) -> Register {
        self.code.registers.push(bits)
    }

    fn emit(&mut self, step: Step) {
        self.code.steps.push(step);
    }

    /// A target that is yet to be [placed](Self::place).
    fn target(&mut self) -> Target {
        self.code.targets.push(usize::MAX)
    }

    fn place(&mut self, target: Target) {
        self.code.targets[target] = self.code.steps.len();
    }

    fn here(&mut self) -> Target {
        self.code.targets.push(self.code.steps.len())
    }

    /// The step that copies between registers of `like`'s type.
    fn copying(&self, to: Register, from: Register, like: Value) -> Step {
        if self.function.ty(like).is_array() { Step::Hold { to, from } } else { Step::Copy { to, from } }
    }

    /// Copies in pairs. No value is on both sides.
    fn assign(&mut self, to: &[Value], from: &[Value]) {
        for (&to, &from) in to.iter().zip(from) {
            self.emit(self.copying(self.register(to), self.register(from), to));
        }
    }

    /// Gives up the arrays that are last used at this point.
    fn release(&mut self, point: Point) {
        let arrays = self.lifetimes.take_ending_at(point);
        self.release_arrays(&arrays);
    }

    fn release_arrays(&mut self, values: &[Value]) {
        for &value in values.iter().filter(|&&value| self.function.ty(value).is_array()) {
            self.emit(Step::Hold { to: self.register(value), from: self.no_array });
        }
    }
}
