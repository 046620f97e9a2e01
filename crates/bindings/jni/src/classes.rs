//! The JVM's classes that a program has met, and how to read what it needs of them.

use crate::{
    failure::{Failure, Outcome},
    jni::{Env, FieldId, Local, Object, Weak},
    upcalls::Upcalls,
};
use std::sync::Arc;
use trefoil_ir::{Error, Loc, Scalar};
use trefoil_jvm::{
    CHANNEL, Invocation, Lambda, Library, Loader, Member, Needs,
    descriptor::{Name, dotted, scalar},
};

#[derive(Clone, Default)]
pub struct Classes {
    pub library: Library,
    pub needs: Needs,
    /// The program's own class comes first. None is kept from being unloaded.
    known: Vec<Known>,
    pub statics: Vec<Static>,
}

#[derive(Clone)]
struct Known {
    name: Name,
    class: Arc<Weak>,
    /// Once an object of it has been met.
    view: Option<Arc<View>>,
}

/// What a program sees of a class's objects.
pub enum View {
    /// With its type.
    Array(Name),
    Text,
    Channel,
    Object(Name, Vec<Field>),
    /// With the words for it.
    Foreign(Name),
}

#[derive(Clone)]
pub struct Field {
    pub member: Member,
    pub id: FieldId,
    pub ty: Option<Scalar>,
}

#[derive(Clone)]
pub struct Static {
    pub class: Arc<Weak>,
    pub field: Field,
    pub is_final: bool,
}

impl Classes {
    /// The view of this class, if there is one yet.
    pub fn view(&self, env: Env, class: &Object) -> Option<&Arc<View>> {
        self.known.iter().find_map(|known| known.view.as_ref().filter(|_| known.class.is(env, class)))
    }

    /// What to call the program: by its class, or for a lambda by the class that it stands in.
    pub fn program_name(&self) -> String {
        dotted(self.known.first().and_then(|own| own.name.split("$$Lambda").next()).unwrap_or("program"))
    }

    pub fn view_named(&self, name: &str) -> Option<&Arc<View>> {
        self.known.iter().find(|known| &*known.name == name)?.view.as_ref()
    }

    /// Makes the view of an object's class.
    pub fn meet(&mut self, env: Env, object: &Object) -> Outcome<Arc<View>> {
        let (upcalls, class) = (Upcalls::get(env)?, env.class_of(object));
        let [name, nature] =
            <[String; 2]>::try_from(upcalls.describe(env, &class)?).expect("it says two things");
        let position = self.note(env, &name, &class)?;
        let foreign = match &*nature {
            "opaque" => Some("a lambda from outside the program that is not serializable".into()),
            _ => (!name.starts_with('[') && !Library::can_look_into(&name))
                .then(|| format!("a `{}`", dotted(&name))),
        };
        if let Some(words) = foreign {
            return Ok(self.known[position].view.insert(Arc::new(View::Foreign(words.into()))).clone());
        }
        if nature == "lambda" {
            self.library.add_lambda(&lambda(&name, &upcalls.describe_lambda(env, object)?));
        }
        self.look_into(env, &name)
    }

    /// Makes the view of a class that is not foreign.
    pub fn look_into(&mut self, env: Env, name: &str) -> Outcome<Arc<View>> {
        self.require(env, name)?;
        let view = Arc::new(match name {
            "java/lang/String" => View::Text,
            CHANNEL => View::Channel,
            _ if name.starts_with('[') => View::Array(name.into()),
            _ => {
                let members =
                    self.with_loader(env, |library, needs, loader| needs.fields_of(library, loader, name))?;
                let fields = members.into_iter().map(|member| self.field(env, member, false));
                View::Object(name.into(), fields.collect::<Outcome<_>>()?)
            }
        });
        self.known
            .iter_mut()
            .filter(|known| &*known.name == name)
            .for_each(|known| known.view = Some(view.clone()));
        Ok(view)
    }

    fn field(&mut self, env: Env, member: Member, is_static: bool) -> Outcome<Field> {
        let id =
            env.field(&*self.require(env, &member.class)?, &member.name, &member.descriptor, is_static)?;
        Ok(Field { id, ty: scalar(&member.descriptor), member })
    }

    fn note(&mut self, env: Env, name: &str, class: &Object) -> Outcome<usize> {
        match self.known.iter().position(|known| &*known.name == name) {
            Some(position) if self.known[position].class.is(env, class) => Ok(position),
            Some(_) => Err(Failure::Outdated),
            None => {
                self.known.push(Known { name: name.into(), class: Arc::new(env.weak(class)?), view: None });
                Ok(self.known.len() - 1)
            }
        }
    }

    /// The class that a name means to the first class that knows it.
    pub fn find(&self, env: Env, name: &str) -> Outcome<Option<Local>> {
        if let Some(known) = self.known.iter().find(|known| &*known.name == name) {
            return known.class.get(env).map(Some).ok_or(Failure::Outdated);
        }
        let upcalls = Upcalls::get(env)?;
        let mut classes = self.known.iter().filter_map(|known| known.class.get(env));
        classes.find_map(|from| upcalls.find(env, name, &from).transpose()).transpose()
    }

    /// As [`find`](Self::find), for a class that must be there. It is known from then on.
    pub fn require(&mut self, env: Env, name: &str) -> Outcome<Local> {
        let class = self.find(env, name)?.ok_or_else(|| missing(name))?;
        self.note(env, name, &class)?;
        Ok(class)
    }

    pub fn class_file(&mut self, env: Env, name: &str) -> Outcome<Option<Vec<u8>>> {
        let Some(class) = self.find(env, name)? else { return Ok(None) };
        self.note(env, name, &class)?;
        Upcalls::get(env)?.class_file(env, &class)
    }

    /// Lends out the library and the needs, with a loader for this thread.
    pub fn with_loader<T>(
        &mut self,
        env: Env,
        work: impl FnOnce(&mut Library, &mut Needs, &mut Loader) -> trefoil_ir::Result<T>,
    ) -> Outcome<T> {
        let (mut library, mut needs, mut failure) =
            (std::mem::take(&mut self.library), std::mem::take(&mut self.needs), None);
        let result = work(&mut library, &mut needs, &mut |name| {
            self.class_file(env, name).map_err(|cause| {
                failure = Some(cause);
                Error::Internal("a class loader has failed".into())
            })
        });
        (self.library, self.needs) = (library, needs);
        failure.map_or_else(|| Ok(result?), Err)
    }

    /// Catches up with needs that have grown.
    pub fn satisfy_needs(&mut self, env: Env) -> Outcome<()> {
        for name in self.needs.initialised.clone() {
            Upcalls::get(env)?.initialise(env, &*self.require(env, &name)?)?;
        }
        self.statics.clear();
        for (member, is_final) in self.needs.statics.clone() {
            let class = Arc::new(env.weak(&*self.require(env, &member.class)?)?);
            let field = self.field(env, member, true)?;
            self.statics.push(Static { class, field, is_final });
        }
        self.known.iter_mut().for_each(|known| known.view = None);
        Ok(())
    }
}

pub fn missing(class: &str) -> Failure {
    Error::unsupported(
        &Loc::default(),
        format!("the class `{}` cannot be found", dotted(class)),
        "put it on the class path",
    )
    .into()
}

/// Reads what `Upcalls.describeLambda` says.
fn lambda(name: &str, parts: &[String]) -> Lambda {
    let [interface, method, erased, instantiated, kind, owner, target, descriptor, lists @ ..] = parts else {
        unreachable!("it says at least eight things")
    };
    let mut lists =
        lists.split(String::is_empty).map(|list| list.iter().map(|part| part.as_str().into()).collect());
    let [captured, bridges, markers] = std::array::from_fn(|_| lists.next().expect("it gives three lists"));
    let invocation = match kind.as_str() {
        "invokeStatic" => Invocation::Static,
        "invokeSpecial" | "newInvokeSpecial" => Invocation::Special,
        _ => Invocation::Virtual,
    };
    let (implements, target) =
        (Member::new(interface, method, erased), Member::new(owner, target, descriptor));
    Lambda {
        name: name.into(),
        implements,
        instantiated: instantiated.as_str().into(),
        bridges,
        markers,
        target,
        invocation,
        captured,
    }
}
