//! A nest as its envelope knows it: what it reaches, and its versions for the ways that arrays can lie.

use super::{independence::Candidacy, variant::Variant};
use crate::{
    call::Call,
    datum::{Data, Datum, View},
    nest::{Nest, Peeled},
};
use smallvec::SmallVec;
use std::{
    collections::HashMap,
    ops::Range,
    sync::{Arc, Mutex, PoisonError},
};
use trefoil_envelope::{Part, Tally, the_loop};
use trefoil_ir::{Constant, Function, Loc, Op, Result, Scalar, Sketch};
use trefoil_passes::analysis::{Reach, Reaches, Touch};
use trefoil_runtime::{Kernel, Shape, with_large_stack};

pub type Sketches = SmallVec<[Sketch; 12]>;

/// The indices of the outermost loop, and the reach of them all.
pub type Survey = (Range<i128>, Arc<Reach>);

pub struct Callee {
    function: Arc<Function>,
    plain: Versions,
    variants: Mutex<HashMap<Variant, Arc<Versions>>>,
    reaches: Reaches,
    /// Most nests get the same sizes again and again.
    last_survey: Mutex<Option<(Sketches, Survey)>>,
    prints: bool,
    /// If it may run beside the next nest.
    candidacy: Option<Candidacy>,
}

impl Callee {
    /// `is_independent` is about the envelope's next nest. It needs a large stack.
    pub fn new(mut f: Function, is_independent: bool) -> Self {
        let (prints, plain) = (f.contains(f.body, |op| matches!(op, Op::Print(_))), Versions::new(f.clone()));
        f.overlapping = false;
        let candidacy = is_independent.then(|| Candidacy::new(&f)).flatten();
        let function = Arc::new(f);
        let reaches = Reaches::new(function.clone());
        Self {
            function,
            plain,
            variants: Mutex::default(),
            reaches,
            last_survey: Mutex::default(),
            prints,
            candidacy,
        }
    }

    pub fn function(&self) -> &Function {
        &self.function
    }

    pub fn prints(&self) -> bool {
        self.prints
    }

    pub fn has_results(&self) -> bool {
        !the_loop(self.function()).results.is_empty()
    }

    pub fn loc(&self) -> &Loc {
        &the_loop(self.function()).loc
    }

    /// What a message calls an array.
    pub fn name_of(&self, param: usize) -> String {
        let f = self.function();
        f[f.params()[param]].name.as_ref().map_or_else(|| "an array".into(), |name| format!("`{name}`"))
    }

    /// The indices of the outermost loop, and its initial values.
    pub fn outermost(&self, arguments: &[Datum]) -> (Range<i128>, Vec<Constant>) {
        self.plain.apart.outermost(arguments)
    }

    pub fn survey(&self, arguments: &[Datum], sketches: &Sketches) -> Survey {
        let last = || self.last_survey.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some((_, survey)) = last().as_ref().filter(|(known, ..)| known == sketches) {
            return survey.clone();
        }
        let indices = self.outermost(arguments).0;
        let reach = Arc::new(self.reach(sketches, indices.clone()));
        *last() = Some((sketches.clone(), (indices.clone(), reach.clone())));
        (indices, reach)
    }

    /// Whether it should run beside the next nest, and can do so unseen.
    #[inline]
    pub fn suits_an_aside(&self, shape: Shape, arguments: &[Datum]) -> bool {
        self.candidacy.as_ref().is_some_and(|candidacy| {
            let sketches: Sketches = arguments.iter().map(Datum::sketch).collect();
            candidacy.is_narrow_and_long(self.function(), shape, &sketches)
                && !self.survey(arguments, &sketches).1.may_fault
        })
    }

    pub fn reach(&self, sketches: &[Sketch], indices: Range<i128>) -> Reach {
        self.reaches.of(sketches, indices)
    }

    /// Whether an access names the parameter itself, and so could name another.
    pub fn is_direct(&self, touch: &Touch) -> bool {
        let f = self.function();
        f[touch.access].operands[0] == f.params()[touch.param]
    }

    /// Gives the loop's results. If it has none, its launches may still be pending.
    pub fn run(&self, call: &mut Call, arguments: &[Datum]) -> Result<Vec<Constant>> {
        self.plain.nest_for(arguments).run(call, arguments, None)
    }

    /// For a loop that runs in parts.
    pub fn tally(&self, arguments: &[Datum]) -> Tally {
        let (all, initial) = self.outermost(arguments);
        Tally::new(self.function(), all, initial)
    }

    /// Runs one of those.
    pub fn run_part(
        &self,
        call: &mut Call,
        variant: &Variant,
        arguments: &[Datum],
        part: Part,
    ) -> Result<Vec<Constant>> {
        let Part { indices, initial, terms } = part;
        let Some(terms) = terms else {
            let versions = (*variant != Variant::default()).then(|| self.versions(variant)).transpose()?;
            let nest = versions.as_deref().unwrap_or(&self.plain).nest_for(arguments);
            return nest.run(call, arguments, Some((indices, initial)));
        };
        let stored = call.allocate(Scalar::U64, terms.len() as u64)?;
        let own = [Datum::Array(stored.clone()), (indices.start as u64).into()];
        let (variant, arguments) = (
            Variant { stores_terms: true, ..variant.clone() },
            Data::from_iter(arguments.iter().cloned().chain(own)),
        );
        let results = self.run_part(call, &variant, &arguments, Part { indices, initial, terms: None })?;
        call.download(bytemuck::cast_slice_mut(terms), stored.address()).map(|()| results)
    }

    /// The outermost loop for the host to run, if there are parallel loops inside it.
    pub fn peeled(&self) -> Result<Option<Peeled<'_>>> {
        self.plain.overlapping.as_ref().unwrap_or(&self.plain.apart).peeled()
    }

    /// The kernels that it would launch for typical arguments. It needs a large stack.
    pub fn kernels(&self, shape: Shape) -> Vec<Kernel> {
        self.plain.apart.kernels(shape)
    }

    fn versions(&self, variant: &Variant) -> Result<Arc<Versions>> {
        let mut variants = self.variants.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(versions) = variants.get(variant) {
            return Ok(versions.clone());
        }
        let versions = with_large_stack(|| {
            let mut f = variant.apply(self.function());
            f.overlapping = self.plain.overlapping.is_some();
            Ok(Arc::new(Versions::new(f)))
        })?;
        Ok(variants.entry(variant.clone()).or_insert(versions).clone())
    }
}

/// Arrays that trade places in a loop could be the same for all that the compiler knows, but hardly
/// ever are. So such a nest has two versions, and the host looks.
struct Versions {
    apart: Nest,
    overlapping: Option<Nest>,
    mutable: Vec<bool>,
}

impl Versions {
    fn new(mut f: Function) -> Self {
        let overlapping = f.overlapping.then(|| Nest::new(f.clone()));
        f.overlapping = false;
        Self { mutable: f.mutable.clone(), apart: Nest::new(f), overlapping }
    }

    fn nest_for(&self, arguments: &[Datum]) -> &Nest {
        let arrays = || arguments.iter().enumerate().filter_map(|(at, datum)| Some((at, datum.as_array()?)));
        let meets_another = |(at, array): (usize, &View)| {
            self.mutable[at] && arrays().any(|(other_at, other)| other_at != at && array.overlaps(other))
        };
        self.overlapping.as_ref().filter(|_| arrays().any(meets_another)).unwrap_or(&self.apart)
    }
}
