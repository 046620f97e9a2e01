//! Runs some iterations of a nest as a call of their own, on windows of its arrays.

mod form;
mod layout;

pub use layout::{Layout, padded};

use crate::{Array, Datum, Part, routine::Routine, split, the_loop};
use form::Form;
use std::{
    collections::HashMap,
    ops::Range,
    sync::{Arc, Mutex, PoisonError},
};
use trefoil_ir::{Constant, Function, Result};
use trefoil_passes::{
    ahead_of,
    analysis::{Reach, Reaches},
};
use trefoil_runtime::{Argument, ArrayRef, Program, Results, with_large_stack};

/// An array that windows are cut from.
pub trait Cut: Array {
    /// Whether both stand for the same bytes.
    fn is(&self, other: &Self) -> bool;

    /// Whether all of it lies on the device already, so that it is passed whole and takes no more room.
    fn is_in_place(&self) -> bool {
        false
    }
}

/// A nest whose arrays are `A`s.
pub struct Nest<A> {
    function: Arc<Function>,
    /// Gives the loop's bounds and initial values.
    operands: Routine<A>,
    reaches: Reaches,
    /// The parameters that are not only accessed by name, and so cannot be cut.
    pinned: Vec<bool>,
    programs: Mutex<HashMap<Form, Program>>,
}

/// The envelope and the nests of a function without tasks and channels. It needs a large stack.
pub fn cut<A: Cut>(f: &Function) -> (Routine<A>, Vec<Nest<A>>) {
    let mut functions: Vec<Function> = split(f).functions.into_iter().map(|(_, f)| f).collect();
    let envelope = Routine::new(&functions.pop().expect("the envelope is last"));
    (envelope, functions.into_iter().map(Nest::new).collect())
}

impl<A: Cut> Nest<A> {
    fn new(mut f: Function) -> Self {
        // Arrays that are the same become one parameter.
        f.overlapping = false;
        let mut ahead = ahead_of(&f, *f[f.body].insts.last().expect("a nest ends with its loop"));
        let operands = ahead.values(&the_loop(&f).operands);
        let (operands, pinned) = (Routine::new(&ahead.new.finish(&operands)), form::pinned(&f));
        let function = Arc::new(f);
        Self {
            operands,
            reaches: Reaches::new(function.clone()),
            pinned,
            function,
            programs: Mutex::default(),
        }
    }

    /// Pure instructions, and then the loop.
    pub fn function(&self) -> &Function {
        &self.function
    }

    /// Whether its loop has just one iteration, as that round sequential code has.
    pub fn is_sequential(&self) -> bool {
        form::is_sequential(&self.function)
    }

    /// The loop's indices, and its initial values.
    pub fn start(&self, data: &[Datum<A>]) -> (Range<i128>, Vec<Constant>) {
        let operands: Vec<_> = self.operands.evaluate(data).iter().map(Datum::scalar).collect();
        (operands[0].as_int()..operands[1].as_int(), operands[2..].to_vec())
    }

    /// What some iterations touch.
    pub fn reach(&self, data: &[Datum<A>], indices: Range<i128>) -> Reach {
        self.reaches.of(&Vec::from_iter(data.iter().map(Datum::sketch)), indices)
    }

    /// What a device gets as a rule: with one window of each array, and no array twice.
    pub fn usual_program(&self, whole: &Program) -> Result<Program> {
        self.program(whole, &Form::usual(&self.function))
    }

    #[allow(unsafe_code)]
    fn program(&self, whole: &Program, form: &Form) -> Result<Program> {
        let mut programs = self.programs.lock().unwrap_or_else(PoisonError::into_inner);
        if !programs.contains_key(form) {
            let nest = &self.function;
            let function = with_large_stack(|| Ok(form.apply(nest)))?;
            // SAFETY: only `run` runs it, with windows that hold all that its iterations reach.
            programs.insert(form.clone(), unsafe { whole.derived(function) });
        }
        Ok(programs[form].clone())
    }

    /// Hands `call` the program and the arguments for a part. The layout is for its iterations or more, and `windows`
    /// has the bytes of each of its windows.
    pub fn run<'w>(
        &self,
        whole: &Program,
        data: &[Datum<A>],
        layout: &Layout<A>,
        windows: impl Iterator<Item = ArrayRef<'w>>,
        Part { indices, initial, terms }: Part,
        call: impl FnOnce(&Program, &mut [Argument]) -> Result<Results>,
    ) -> Result<Vec<Constant>> {
        let program = self.program(whole, &Form { stores_terms: terms.is_some(), ..layout.form.clone() })?;
        let length = |array: &A| (array.bytes() / array.element().bytes()).into();
        let scalar = |datum: &Datum<A>| datum.as_array().map_or_else(|| datum.scalar(), length);
        let mut arguments: Vec<_> = data.iter().map(scalar).map(Argument::Scalar).collect();
        for (bytes, window) in layout.arrays.iter().flat_map(|array| &array.windows).zip(windows) {
            assert_eq!(window.size() as u64, bytes.end - bytes.start);
            arguments.extend([Argument::Array(window), Argument::Scalar(bytes.start.into())]);
        }
        let index = self.function.scalar(the_loop(&self.function).operands[0]);
        let bounds = [indices.start, indices.end].map(|bound| Constant::int(index, bound));
        arguments.extend(bounds.into_iter().chain(initial).map(Argument::Scalar));
        if let Some(terms) = terms {
            let array = ArrayRef::host_mut(bytemuck::cast_slice_mut(terms));
            arguments.extend([Argument::Array(array), Argument::Scalar((indices.start as u64).into())]);
        }
        call(&program, &mut arguments).map(Results::into_vec)
    }
}
