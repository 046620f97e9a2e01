//! The translations of one class of programs: one for each shape of the heap that its calls have met.

use crate::{
    classes::Classes,
    failure::{Failure, Outcome},
    host::Calls,
    jni::{Env, Object},
    pace::Pace,
    survey::{Census, survey},
};
use std::{
    borrow::Cow,
    sync::{Arc, PoisonError, RwLock, mpsc},
};
use trefoil_ir::{Error, Loc, Module, Op};
use trefoil_jvm::{Invocation, Job, Library, Loader, Member, Needs, Outputs, Shape, Statics, lower};
use trefoil_runtime::{Program, with_large_stack_while};

/// The most translations that are kept. The oldest gives way.
const MAX_TRANSLATIONS: usize = 64;

/// How often lowering may ask for more of the heap.
const MAX_ROUNDS: usize = 2000;

pub struct Translations {
    entry: Member,
    /// Learning runs Java code, such as class initialisers, which may wait for other threads or call this very
    /// program. So it works on a copy, and holds no lock.
    current: RwLock<Arc<Knowledge>>,
}

#[derive(Default)]
pub struct Knowledge {
    pub classes: Classes,
    translations: Vec<Arc<Translation>>,
}

pub struct Translation {
    shape: Shape,
    pub program: Program,
    pub outputs: Outputs,
    /// For each input, whether the program looks at it.
    pub uses: Vec<bool>,
    pub prints: bool,
    /// Whether it may call Java, or wait for it.
    pub needs_java: bool,
    pub calls: Arc<Calls>,
    pub pace: Pace,
}

/// A call that is ready to run.
pub struct Prepared {
    pub knowledge: Arc<Knowledge>,
    pub translation: Arc<Translation>,
    pub census: Census,
}

impl Translations {
    pub fn new(returns: bool) -> Self {
        let entry = match returns {
            true => Member::new("trefoil/Device$Computation", "call", "()Ljava/lang/Object;"),
            false => Member::new("trefoil/Device$Program", "run", "()V"),
        };
        Self { entry, current: RwLock::default() }
    }

    pub fn prepare(&self, env: Env, instance: &Object) -> Outcome<Prepared> {
        loop {
            let before = self.current.read().unwrap_or_else(PoisonError::into_inner).clone();
            let (census, translation, learned) = match self.consult(env, &before, instance) {
                Err(Failure::Outdated) => self.consult(env, &Knowledge::default(), instance),
                consulted => consulted,
            }?;
            let Some(knowledge) = learned.map(Arc::new) else {
                return Ok(Prepared { knowledge: before, translation, census });
            };
            // If another thread was quicker, its translation is shared, so that devices compile once.
            let mut current = self.current.write().unwrap_or_else(PoisonError::into_inner);
            if Arc::ptr_eq(&current, &before) {
                *current = knowledge.clone();
                return Ok(Prepared { knowledge, translation, census });
            }
        }
    }

    /// Surveys and translates. Gives new knowledge too, if there is any.
    fn consult(
        &self,
        env: Env,
        knowledge: &Knowledge,
        instance: &Object,
    ) -> Outcome<(Census, Arc<Translation>, Option<Knowledge>)> {
        let mut classes = Cow::Borrowed(&knowledge.classes);
        for _ in 0..MAX_ROUNDS {
            let census = survey(env, &mut classes, instance)?;
            let mut translations = Cow::Borrowed(&knowledge.translations[..]);
            let translation = match translations.iter().rfind(|known| known.shape == census.shape) {
                Some(known) => known.clone(),
                None => {
                    let Some(new) = self.translate(env, classes.to_mut(), &census.shape)?.map(Arc::new)
                    else {
                        drop(census);
                        classes.to_mut().satisfy_needs(env)?;
                        continue;
                    };
                    let kept = &translations[translations.len().saturating_sub(MAX_TRANSLATIONS - 1)..];
                    translations = [kept, std::slice::from_ref(&new)].concat().into();
                    new
                }
            };
            let learned = match classes {
                Cow::Borrowed(_) => None,
                Cow::Owned(classes) => Some(Knowledge { classes, translations: translations.into_owned() }),
            };
            return Ok((census, translation, learned));
        }
        let message = format!("the program reads more than {MAX_ROUNDS} groups of fields");
        Err(Error::unsupported(&Loc::default(), message, "split it").into())
    }

    /// The translation for a shape, or none if the needs have grown.
    fn translate(&self, env: Env, classes: &mut Classes, shape: &Shape) -> Outcome<Option<Translation>> {
        let name = classes.program_name();
        let job = Job {
            name: &name,
            method: &self.entry,
            invocation: Invocation::Virtual,
            shape,
            input_names: &[],
            statics: Statics::Live,
        };
        let (mut outputs, calls) = (Outputs::default(), Arc::<Calls>::default());
        let lowered = classes.with_loader(env, |library, needs, loader| {
            lower_elsewhere(&job, library, loader, needs, &mut outputs)
        });
        let program = lowered.and_then(|function| {
            let Some(function) = function else { return Ok(None) };
            let mut module = Module::default();
            let entry = module.functions.push(function);
            let hosts = outputs.hosts.iter().map(|method| calls.function(method.clone())).collect();
            #[allow(unsafe_code)]
            // SAFETY: the front end checks each index and each slice, and the inputs of each call are as its shape says.
            Ok(Some(
                unsafe { Program::from_trusted(&module, entry)?.with_hosts(hosts) }
                    .with_inferred_mutability(),
            ))
        });
        let program = program.map_err(|failure| match failure {
            Failure::Error(error, _) => Failure::Error(error.clone(), outputs.trace(&error).into()),
            other => other,
        })?;
        Ok(program.map(|program| {
            let f = program.function();
            let used: std::collections::HashSet<_> = f.uses(f.body).collect();
            let (uses, prints) = (
                f.params().iter().map(|param| used.contains(param)).collect(),
                f.contains(f.body, |op| matches!(op, Op::Print(_))),
            );
            let needs_java =
                prints || !outputs.hosts.is_empty() || outputs.ends.as_flattened().contains(&true);
            Translation {
                shape: shape.clone(),
                program,
                outputs,
                uses,
                prints,
                needs_java,
                calls,
                pace: Pace::new(shape.inputs.len()),
            }
        }))
    }
}

/// Lowers on a thread with a large stack, while this one, which is Java's, loads classes for it.
fn lower_elsewhere(
    job: &Job,
    library: &mut Library,
    loader: &mut Loader,
    needs: &mut Needs,
    outputs: &mut Outputs,
) -> trefoil_ir::Result<Option<trefoil_ir::Function>> {
    let (requests, requested) = mpsc::channel();
    let work = move || {
        let mut loader = |name: &str| {
            let (answer, answered) = mpsc::channel();
            let _ = requests.send((name.to_owned(), answer));
            answered.recv().unwrap_or_else(|_| Err(Error::Internal("no class loader answers".into())))
        };
        lower(job, library, &mut loader, needs, outputs)
    };
    with_large_stack_while(work, || {
        requested.into_iter().for_each(|(name, answer)| drop(answer.send(loader(&name))))
    })
}
