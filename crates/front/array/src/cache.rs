//! The programs of the outlines that the process has met lately.
#![allow(unsafe_code)]

use crate::{
    lower::{Parameter, lower},
    outline::{Inquiry, Outline, Question, Sizes},
};
use foldhash::HashMap;
use std::sync::{Arc, LazyLock, Mutex, MutexGuard, PoisonError};
use trefoil_ir::{Module, Result};
use trefoil_runtime::{Program, with_large_stack};

/// Beyond this many outlines, the one that was used longest ago goes.
const MAX_OUTLINES: usize = 1024;

/// An outline gets this many programs with numbers compiled in. The next takes all numbers as arguments.
const MAX_SPECIALIZED: usize = 3;

/// A program, and the calls that it serves.
pub struct Variant {
    pub program: Program,
    pub parameters: Vec<Parameter>,
    answers: Vec<(Question, Option<u64>)>,
}

#[derive(Default)]
struct Cache {
    entries: HashMap<Outline, Entry>,
    clock: u64,
}

#[derive(Default)]
struct Entry {
    variants: Vec<Arc<Variant>>,
    last_use: u64,
}

pub fn variant(outline: &Outline, sizes: &Sizes) -> Result<Arc<Variant>> {
    let known = match cache().find(outline, sizes) {
        Ok(variant) => return Ok(variant),
        Err(known) => known,
    };
    let variant = Arc::new(make(outline, sizes, known < MAX_SPECIALIZED)?);
    let mut cache = cache();
    // Another thread may have been quicker.
    Ok(cache.find(outline, sizes).unwrap_or_else(|_| cache.insert(outline, variant)))
}

fn cache() -> MutexGuard<'static, Cache> {
    static CACHE: LazyLock<Mutex<Cache>> = LazyLock::new(Mutex::default);
    CACHE.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Cache {
    /// A variant that serves, or else the number of those that do not.
    fn find(&mut self, outline: &Outline, sizes: &Sizes) -> Result<Arc<Variant>, usize> {
        self.clock += 1;
        let entry = self.entries.get_mut(outline).ok_or(0_usize)?;
        entry.last_use = self.clock;
        let serves = |variant: &&Arc<Variant>| {
            variant.answers.iter().all(|&(question, answer)| sizes.answer(question) == answer)
        };
        entry.variants.iter().find(serves).cloned().ok_or(entry.variants.len())
    }

    fn insert(&mut self, outline: &Outline, variant: Arc<Variant>) -> Arc<Variant> {
        let entry = self.entries.entry(outline.clone()).or_default();
        entry.last_use = self.clock;
        entry.variants.push(variant.clone());
        if self.entries.len() > MAX_OUTLINES {
            let oldest = self.entries.values().map(|entry| entry.last_use).min();
            self.entries.retain(|_, entry| Some(entry.last_use) != oldest);
        }
        variant
    }
}

#[cold]
fn make(outline: &Outline, sizes: &Sizes, specializes: bool) -> Result<Variant> {
    let mut inquiry = Inquiry::new(sizes, specializes);
    let (function, parameters) = with_large_stack(|| Ok(lower(outline, &mut inquiry)))?;
    let mut module = Module::default();
    let entry = module.functions.push(function);
    // SAFETY: the program runs only with the arguments that `parameters` takes from a graph with this outline and
    // these answers. Building that graph checked its shapes, and gathered positions have checks.
    let program = unsafe { Program::from_trusted(&module, entry) }?;
    Ok(Variant { program, parameters, answers: inquiry.answers.into_iter().collect() })
}
