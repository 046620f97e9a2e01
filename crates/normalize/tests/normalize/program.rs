//! A function in both forms, and ways to compare them.

use trefoil_ir::{Binary, Constant, Error, Function, Module, Op, Result, Scalar, text, verify_function};
use trefoil_normalize::{guard_accesses, normalize};
use trefoil_runtime::{Argument, ArrayRef};

/// An argument.
#[derive(Clone, Debug, PartialEq)]
pub enum Input {
    Scalar(Constant),
    Array(Scalar, Vec<u8>),
}

pub fn scalar(value: impl Into<Constant>) -> Input {
    Input::Scalar(value.into())
}

pub fn array<T: Into<Constant> + Default>(values: impl IntoIterator<Item = T>) -> Input {
    let ty = T::default().into().ty();
    let bytes = |value: T| value.into().bits().to_le_bytes().into_iter().take(ty.bytes() as usize);
    Input::Array(ty, values.into_iter().flat_map(bytes).collect())
}

/// What a run gives: its results, its arguments afterwards, and its lines.
pub type Outcome = Result<(Vec<Constant>, Vec<Input>, Vec<String>)>;

pub struct Program {
    source: Module,
    core: Module,
}

/// The last function of `functions`, whose first line is line 1, with checks for its accesses.
pub fn compile(functions: &str) -> Result<Program> {
    let source = guard_accesses(&text::parse("test.tir", &format!("version 1 {functions}")).unwrap());
    let core = normalize(&source, source.functions.keys().next_back().unwrap())?;
    verify_function(&core).unwrap_or_else(|error| panic!("{error}\n{core}"));
    for data in core.walk(core.body).map(|inst| &core[inst]) {
        assert!(!data.op.is_source_form() && !matches!(data.op, Op::Call(_)), "{core}");
        assert!(data.op != Op::Len || core.params().contains(&data.operands[0]), "{core}");
    }
    Ok(Program { source, core: Module { functions: [core].into_iter().collect() } })
}

#[track_caller]
pub fn program(functions: &str) -> Program {
    compile(functions).unwrap_or_else(|error| panic!("{error}"))
}

/// Asserts that the program is refused at this line, with these words in the message or the help.
#[track_caller]
pub fn assert_refused(functions: &str, line: u32, words: &str) {
    match compile(functions) {
        Err(ref error @ Error::Unsupported { ref loc, .. }) => {
            assert!(loc.line == line && error.to_string().contains(words), "{error}");
        }
        Err(error) => panic!("{error}"),
        Ok(program) => panic!("accepted as\n{}", program.core()),
    }
}

impl Program {
    pub fn core(&self) -> &Function {
        self.core.functions.values().next().unwrap()
    }

    /// How many operations of the core form pass the test.
    pub fn count(&self, test: impl Fn(&Op) -> bool) -> usize {
        let core = self.core();
        core.walk(core.body).filter(|&inst| test(&core[inst].op)).count()
    }

    /// Whether the core form accumulates by several operations. A comparison that was made one of
    /// them then conflicts with the others even where it would not have stored.
    pub fn mixes_operations(&self) -> bool {
        Binary::ALL.iter().filter(|&&op| self.count(|other| *other == Op::Accumulate(op)) > 0).count() > 1
    }

    /// Runs the core form, looking for races.
    pub fn run(&self, inputs: &[Input]) -> Outcome {
        run(&self.core, inputs, true)
    }

    /// Runs the core form as a device would that does not look for races.
    pub fn run_blind(&self, inputs: &[Input]) -> Outcome {
        run(&self.core, inputs, false)
    }

    /// Whether a run of the core form reaches an `Accumulate`.
    pub fn runs_accumulate(&self, inputs: &[Input]) -> bool {
        let traced = self.core().to_string().replace("accumulate ", "print \"reached\" accumulate ");
        !run(&text::parse("traced.tir", &traced).unwrap(), inputs, false).unwrap().2.is_empty()
    }

    /// Runs the source form in order.
    pub fn run_plain(&self, inputs: &[Input]) -> Outcome {
        run(&self.source, inputs, false)
    }

    /// Whether two iterations of the source form meet at an element, even if only to reduce.
    pub fn has_race(&self, inputs: &[Input]) -> bool {
        matches!(run(&self.source, inputs, true), Err(Error::Race { .. }))
    }

    /// Asserts that both forms give the same bits, or the same fault.
    #[track_caller]
    pub fn assert_plain(&self, inputs: &[Input]) {
        assert_eq!(self.run(inputs), self.run_plain(inputs), "for {inputs:?}\n{}", self.core());
    }
}

fn run(module: &Module, inputs: &[Input], finds_races: bool) -> Outcome {
    let (mut inputs, mut lines) = (inputs.to_vec(), Vec::new());
    let mut arguments: Vec<Argument> = inputs
        .iter_mut()
        .map(|input| match input {
            Input::Scalar(value) => Argument::Scalar(*value),
            Input::Array(_, bytes) => Argument::Array(ArrayRef::host_mut(bytes)),
        })
        .collect();
    let (entry, print) =
        (module.functions.keys().next_back().unwrap(), |line: &str| lines.push(line.to_owned()));
    let results = match finds_races {
        true => trefoil_interp::run(module, entry, &mut arguments, print),
        false => trefoil_interp::run_plain(module, entry, &mut arguments, print),
    }?;
    Ok((results.to_vec(), inputs, lines))
}

/// Every sequence of up to `length` of these values.
pub fn sequences<T: Copy>(values: &[T], length: usize) -> Vec<Vec<T>> {
    let mut all = vec![Vec::new()];
    let mut longest = 0;
    for _ in 0..length {
        let shorter = std::mem::replace(&mut longest, all.len())..longest;
        for at in shorter {
            let longer: Vec<Vec<T>> = values.iter().map(|&value| [&all[at][..], &[value]].concat()).collect();
            all.extend(longer);
        }
    }
    all
}

/// The floats on which comparisons and `max` differ, and two plain ones.
pub const AWKWARD: [f32; 6] = [f32::NAN, f32::NEG_INFINITY, -0.0, 0.0, 1.0, 2.0];
