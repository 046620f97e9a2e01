//! The classes of a program, read as they are needed, and the JVM's rules for finding their members.

use super::{
    Class, Declared, Lambda, Member, Method, OBJECT, Reach,
    stand_ins::{is_in_jdk, stand_in, unknown},
};
use crate::descriptor::{Name, class_of, dotted};
use std::{collections::HashMap, sync::Arc};
use trefoil_ir::{Error, Loc, Result};

/// Gives the class file of the class with this internal name, if there is one.
pub type Loader<'a> = dyn FnMut(&str) -> Result<Option<Vec<u8>>> + 'a;

/// The classes that have been read.
#[derive(Clone, Default)]
pub struct Library {
    classes: HashMap<Name, Arc<Class>>,
}

impl Library {
    /// Adds a class, unless there is one of its name.
    pub fn add(&mut self, class: Class) -> Arc<Class> {
        self.classes.entry(class.name.clone()).or_insert_with(|| Arc::new(class)).clone()
    }

    /// Adds the class of a lambda.
    pub fn add_lambda(&mut self, lambda: &Lambda) -> Arc<Class> {
        self.classes.get(&lambda.name).cloned().unwrap_or_else(|| self.add(lambda.class()))
    }

    /// Whether the fields of this class's objects mean something to a program: it is the user's, or a box.
    pub fn can_look_into(class: &str) -> bool {
        !is_in_jdk(class) || stand_in(class).is_some()
    }

    /// The class with this name.
    pub fn class(&mut self, loader: &mut Loader, name: &str) -> Result<Arc<Class>> {
        if let Some(class) = self.classes.get(name) {
            return Ok(class.clone());
        }
        let class = match stand_in(name) {
            Some(class) => class,
            None => match loader(name)? {
                Some(bytes) => Class::read(&format!("{name}.class"), &bytes)?,
                None if is_in_jdk(name) => unknown(name),
                None => {
                    let message = format!("the class file of `{}` cannot be found", dotted(name));
                    return Err(Error::unsupported(&Loc::default(), message, "put it on the class path"));
                }
            },
        };
        if &*class.name != name {
            let message = format!("{name}.class holds the class `{}`", dotted(&class.name));
            return Err(Error::invalid(&Loc::default(), message));
        }
        Ok(self.add(class))
    }

    /// The class and its superclasses, from the bottom up.
    pub(crate) fn lineage(&mut self, loader: &mut Loader, name: &str) -> Result<Vec<Arc<Class>>> {
        let mut lineage = vec![self.class(loader, name)?];
        while let Some(parent) = lineage.last().and_then(|class| class.parent.clone()) {
            if lineage.iter().any(|class| class.name == parent) {
                return Err(Error::invalid(&Loc::default(), format!("`{}` extends itself", dotted(&parent))));
            }
            lineage.push(self.class(loader, &parent)?);
        }
        Ok(lineage)
    }

    /// The lineage, and then all its interfaces.
    fn ancestors(&mut self, loader: &mut Loader, name: &str) -> Result<Vec<Arc<Class>>> {
        let (mut ancestors, mut next) = (self.lineage(loader, name)?, 0);
        while let Some(class) = ancestors.get(next).cloned() {
            for interface in &class.interfaces {
                if ancestors.iter().all(|known| known.name != *interface) {
                    ancestors.push(self.class(loader, interface)?);
                }
            }
            next += 1;
        }
        Ok(ancestors)
    }

    /// All fields of a class's objects, those of its superclasses first.
    pub fn fields(&mut self, loader: &mut Loader, class: &str) -> Result<Vec<Member>> {
        let lineage = self.lineage(loader, class)?;
        let declared = lineage.iter().rev().flat_map(|class| &class.fields);
        Ok(declared.filter(|field| !field.is_static).map(|field| field.id.clone()).collect())
    }

    /// The declaration that a reference to a field means.
    pub(crate) fn field(&mut self, loader: &mut Loader, field: &Member) -> Result<Option<Declared>> {
        let declared_in = |class: &Arc<Class>| {
            let is_meant =
                |own: &&Declared| own.id.name == field.name && own.id.descriptor == field.descriptor;
            class.fields.iter().find(is_meant).cloned()
        };
        match declared_in(&self.class(loader, &field.class)?) {
            Some(own) => Ok(Some(own)),
            None => Ok(self.ancestors(loader, &field.class)?.iter().find_map(declared_in)),
        }
    }

    /// The method that the named class has or inherits.
    pub(crate) fn resolve(&mut self, loader: &mut Loader, method: &Member) -> Result<Option<Arc<Method>>> {
        self.find(loader, &method.class, method, |_| true)
    }

    /// The method that a virtual call runs on an object of this class.
    pub(crate) fn select(
        &mut self,
        loader: &mut Loader,
        class: &str,
        method: &Member,
    ) -> Result<Option<Arc<Method>>> {
        // Reading the JDK takes time, and its methods that programs can name are public or protected.
        let is_unread = is_in_jdk(&method.class) && !self.classes.contains_key(&method.class);
        let named = if is_unread { None } else { self.resolve(loader, method)? };
        let can_override = |own: &Method| !own.is_static && own.reach != Reach::Private;
        match named {
            Some(named) if named.reach == Reach::Private => Ok(Some(named)),
            Some(named) if named.reach == Reach::Package => {
                // Only a class of the same package overrides it, but that may open it to others.
                let mut chosen = named;
                for class in self.lineage(loader, class)?.iter().rev() {
                    let own = class.method(&method.name, &method.descriptor).filter(|own| can_override(own));
                    let sees = chosen.reach == Reach::Everywhere
                        || package(&class.name) == package(&chosen.id.class);
                    chosen = own.filter(|_| sees).cloned().unwrap_or(chosen);
                }
                Ok(Some(chosen))
            }
            _ => self.find(loader, class, method, can_override),
        }
    }

    fn find(
        &mut self,
        loader: &mut Loader,
        class: &str,
        method: &Member,
        suits: impl Fn(&Method) -> bool,
    ) -> Result<Option<Arc<Method>>> {
        let declared_in = |class: &Arc<Class>| {
            class.method(&method.name, &method.descriptor).filter(|own| suits(own)).cloned()
        };
        if let Some(own) = declared_in(&self.class(loader, class)?) {
            return Ok(Some(own));
        }
        if let Some(inherited) = self.lineage(loader, class)?.iter().find_map(declared_in) {
            return Ok(Some(inherited));
        }
        // Of the default methods, the one in the most specific interface.
        let mut best: Option<Arc<Method>> = None;
        for candidate in self.ancestors(loader, class)?.iter().filter_map(declared_in) {
            let is_better = match &best {
                _ if candidate.is_static || candidate.reach == Reach::Private || candidate.code.is_none() => {
                    false
                }
                Some(best) => self.extends(loader, &candidate.id.class, &best.id.class)? == Some(true),
                None => true,
            };
            best = if is_better { Some(candidate) } else { best };
        }
        Ok(best)
    }

    /// Whether a class is the other one or below it, if that can be told.
    pub(crate) fn extends(&mut self, loader: &mut Loader, class: &str, other: &str) -> Result<Option<bool>> {
        if class == other
            || other == OBJECT
            || self.class(loader, class)?.interfaces.iter().any(|own| &**own == other)
        {
            return Ok(Some(true));
        }
        let ancestors = self.ancestors(loader, class)?;
        let is_found = ancestors.iter().any(|ancestor| &*ancestor.name == other);
        Ok((is_found || !is_in_jdk(other) || ancestors.iter().all(|class| class.is_known))
            .then_some(is_found))
    }

    /// Whether a value of one type is also of another, if that can be told.
    pub(crate) fn is_assignable(
        &mut self,
        loader: &mut Loader,
        from: &str,
        to: &str,
    ) -> Result<Option<bool>> {
        Ok(match (from.strip_prefix('['), to.strip_prefix('['), class_of(from), class_of(to)) {
            _ if from == to => Some(true),
            (Some(from), Some(to), ..) => self.is_assignable(loader, from, to)?,
            (Some(_), _, _, Some(to)) => {
                Some(matches!(to, OBJECT | "java/lang/Cloneable" | "java/io/Serializable"))
            }
            (_, _, Some(from), Some(to)) => self.extends(loader, from, to)?,
            _ => Some(false),
        })
    }
}

fn package(class: &str) -> &str {
    class.rsplit_once('/').map_or("", |(package, _)| package)
}
