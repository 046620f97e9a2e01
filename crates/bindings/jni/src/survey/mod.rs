//! Reads what a program can reach in Java's heap: its [`Shape`], and the inputs that go with that.
//!
//! Objects come first, by the fields that the program needs. Then each array that they hold gets a pool, and
//! so do the arrays that stand in one place of a table. An array that would be in two pools makes the survey
//! start again, with fewer pools for its type.

mod pools;
mod table;

pub use pools::{Part, Pool, check_pool};
pub use table::Column;

use crate::{
    classes::{Classes, Field, View},
    failure::{Failure, Outcome},
    identity::{FEW, Identities},
    jni::{Env, Local, Object},
    kept::{self, Keeper},
};
use pools::{Arrays, Sharing};
use std::{borrow::Cow, sync::Arc};
use trefoil_ir::{Constant, Type};
use trefoil_jvm::{Channel, ENSEMBLE, Held, Shape, descriptor::Name};
use trefoil_runtime::Pipe;

/// The most objects that are known individually.
const MAX_OBJECTS: usize = 4096;

/// What a survey finds.
#[derive(Default)]
pub struct Census {
    pub shape: Shape,
    pub inputs: Vec<Input>,
    /// The objects of the shape, and then those of tables that tell identities.
    pub objects: Identities,
    pub arrays: Identities,
    /// In the order of the shape's.
    pub pools: Vec<Pool>,
    /// Of the kept arrays that were met.
    pub keepers: Vec<Arc<Keeper>>,
    /// Of the shape's channels.
    pub pipes: Vec<Arc<Pipe>>,
}

pub enum Input {
    Number(Constant),
    /// The primitives of this pool.
    Pool(usize),
    Column(Column),
}

/// Why a survey ends early.
enum Halt {
    /// It must start again, since the sharing has changed.
    Again,
    Failed(Failure),
}

impl<T: Into<Failure>> From<T> for Halt {
    fn from(failure: T) -> Self {
        Self::Failed(failure.into())
    }
}

type Surveying<T> = Result<T, Halt>;

struct Surveyor<'a, 'c> {
    env: Env,
    classes: &'a mut Cow<'c, Classes>,
    sharing: &'a mut Sharing,
    census: Census,
    /// For each object of the shape.
    views: Vec<Arc<View>>,
    arrays: Arrays,
}

pub fn survey(env: Env, classes: &mut Cow<Classes>, program: &Object) -> Outcome<Census> {
    // Two sets of identities, and a few for each level of a table.
    env.reserve(2 * FEW as i32 + 2 * table::MAX_DEPTH as i32 + 32)?;
    let mut sharing = Sharing::default();
    loop {
        let (census, arrays) = (Census::default(), Arrays::new(kept::is_any()));
        let mut surveyor =
            Surveyor { env, classes, sharing: &mut sharing, census, views: Vec::new(), arrays };
        match surveyor.run(program) {
            Ok(()) => return Ok(surveyor.census),
            Err(Halt::Again) => {}
            Err(Halt::Failed(failure)) => return Err(failure),
        }
    }
}

impl Surveyor<'_, '_> {
    fn run(&mut self, program: &Object) -> Surveying<()> {
        let env = self.env;
        let root = self.reference(Some(env.another(program)?), None, false)?;
        self.census.shape.arguments.push(root);
        for at in 0..self.classes.statics.len() {
            let known = self.classes.statics[at].clone();
            let (class, Field { member, id, ty }) =
                (known.class.get(env).ok_or(Failure::Outdated)?, known.field);
            let held = match ty.map(|ty| env.static_number(&class, id, ty)) {
                Some(number) if known.is_final => Held::Constant(number),
                Some(number) => Held::Number(self.number(number)),
                None => self.reference(
                    env.static_reference(&class, id),
                    Some(&member.descriptor),
                    known.is_final,
                )?,
            };
            self.census.shape.statics.push((member, held));
        }
        while let Some(view) = self.views.get(self.census.shape.objects.len()).cloned() {
            let (number, View::Object(class, fields)) = (self.census.shape.objects.len(), &*view) else {
                unreachable!("it is an object")
            };
            let mut object =
                trefoil_jvm::Object { class: class.clone(), fields: Vec::with_capacity(fields.len()) };
            for Field { member, id, ty } in fields {
                let held = match *ty {
                    Some(ty) => {
                        Held::Number(self.number(env.number_in(&self.census.objects[number], *id, ty)))
                    }
                    None => self.reference(
                        env.reference_in(&self.census.objects[number], *id),
                        Some(&member.descriptor),
                        false,
                    )?,
                };
                object.fields.push((member.clone(), held));
            }
            self.census.shape.objects.push(object);
        }
        self.place_arrays()
    }

    fn input(&mut self, ty: Type, input: Input) -> usize {
        self.census.shape.inputs.push(ty);
        self.census.inputs.push(input);
        self.census.inputs.len() - 1
    }

    fn number(&mut self, number: impl Into<Constant>) -> usize {
        let number = number.into();
        self.input(number.ty().into(), Input::Number(number))
    }

    fn view(&mut self, object: &Object) -> Outcome<Arc<View>> {
        match self.classes.view(self.env, &self.env.class_of(object)) {
            Some(view) => Ok(view.clone()),
            None => self.classes.to_mut().meet(self.env, object),
        }
    }

    /// What a field of this type holds. If it is static and final, an array's length is a constant.
    fn reference(
        &mut self,
        object: Option<Local>,
        declared: Option<&Name>,
        is_constant: bool,
    ) -> Surveying<Held> {
        let Some(object) = object else { return Ok(Held::Null) };
        if let Some(ty) = declared.filter(|ty| is_exact(ty)) {
            return self.held_array(object, ty, is_constant);
        }
        let view = self.view(&object)?;
        Ok(match &*view {
            View::Array(ty) => return self.held_array(object, ty, is_constant),
            View::Text => Held::Text(self.env.text(&object).into()),
            View::Channel => {
                let ((pipe, item), Census { pipes, shape, .. }) =
                    (crate::channel::open_up(self.env, &object)?, &mut self.census);
                Held::Channel(pipes.iter().position(|known| Arc::ptr_eq(known, &pipe)).unwrap_or_else(|| {
                    // Only locales keep a channel on a chip, and other programs should not compile again for its state.
                    let is_for_locales = matches!(self.views.first().map(|view| &**view), Some(View::Object(class, _)) if &**class == ENSEMBLE);
                    let capacity = pipe.capacity_if_unused().filter(|_| is_for_locales).unwrap_or(0);
                    shape.channels.push(Channel { item, capacity });
                    pipes.push(pipe);
                    pipes.len() - 1
                }))
            }
            View::Foreign(words) => Held::Foreign(words.clone()),
            View::Object(..) if self.views.len() >= MAX_OBJECTS => {
                Held::Foreign(format!("more than {MAX_OBJECTS} objects that are not in arrays").into())
            }
            View::Object(..) => {
                let (number, is_new) = self.census.objects.add(self.env, object)?;
                self.views.extend(is_new.then_some(view));
                Held::Object(number)
            }
        })
    }
}

/// Whether all values of a type of references have just that class: it is an array of primitives, of any rank.
fn is_exact(ty: &str) -> bool {
    !ty.ends_with(';')
}
