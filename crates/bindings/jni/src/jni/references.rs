//! References to Java's objects.

use super::Env;
use crate::failure::{Failure, Outcome};
use jni_sys::{_jobject, jobject};
use std::{ops::Deref, ptr::NonNull};

/// A reference that is not null, and that someone else deletes.
#[repr(transparent)]
pub struct Object(NonNull<_jobject>);

impl Object {
    pub(super) fn raw(&self) -> jobject {
        self.0.as_ptr()
    }
}

/// A reference for one native call. A call may hold only a few.
pub struct Local(Object, Env);

/// A reference for any thread and time.
pub struct Global(Object);

/// A reference that lets its object be collected.
pub struct Weak(Object);

// SAFETY: global references, weak or not, are valid on all threads.
unsafe impl Send for Global {}
// SAFETY: as above.
unsafe impl Sync for Global {}
// SAFETY: as above.
unsafe impl Send for Weak {}
// SAFETY: as above.
unsafe impl Sync for Weak {}

impl Env {
    pub(super) fn local(self, raw: jobject) -> Option<Local> {
        NonNull::new(raw).map(|raw| Local(Object(raw), self))
    }

    /// The result of a function that gives null only if it throws.
    pub(super) fn made(self, raw: jobject) -> Outcome<Local> {
        self.checked(self.local(raw))?.ok_or_else(Failure::out_of_references)
    }

    pub fn are_same(self, a: &Object, b: &Object) -> bool {
        jni!(self, IsSameObject, a.raw(), b.raw())
    }

    pub fn class_of(self, object: &Object) -> Local {
        self.local(jni!(self, GetObjectClass, object.raw())).expect("an object has a class")
    }

    pub fn another(self, object: &Object) -> Outcome<Local> {
        self.local(jni!(self, NewLocalRef, object.raw())).ok_or_else(Failure::out_of_references)
    }

    pub fn global(self, object: &Object) -> Outcome<Global> {
        let raw = NonNull::new(jni!(self, NewGlobalRef, object.raw()));
        raw.map(|raw| Global(Object(raw))).ok_or_else(Failure::out_of_references)
    }

    pub fn weak(self, object: &Object) -> Outcome<Weak> {
        let raw = self.checked(NonNull::new(jni!(self, NewWeakGlobalRef, object.raw())))?;
        raw.map(|raw| Weak(Object(raw))).ok_or_else(Failure::out_of_references)
    }
}

impl Local {
    pub fn global(&self) -> Outcome<Global> {
        self.1.global(self)
    }

    /// Hands the reference to the JVM, as the result of a native method.
    pub fn into_result(self) -> Object {
        Object(std::mem::ManuallyDrop::new(self).0.0)
    }
}

impl Weak {
    pub fn is(&self, env: Env, object: &Object) -> bool {
        env.are_same(&self.0, object)
    }

    pub fn get(&self, env: Env) -> Option<Local> {
        env.local(jni!(env, NewLocalRef, self.0.raw()))
    }
}

impl Deref for Local {
    type Target = Object;

    fn deref(&self) -> &Object {
        &self.0
    }
}

impl Deref for Global {
    type Target = Object;

    fn deref(&self) -> &Object {
        &self.0
    }
}

impl Drop for Local {
    fn drop(&mut self) {
        jni!(self.1, DeleteLocalRef, self.0.raw());
    }
}

impl Drop for Global {
    fn drop(&mut self) {
        Env::current().inspect(|env| jni!(env, DeleteGlobalRef, self.0.raw()));
    }
}

impl Drop for Weak {
    fn drop(&mut self) {
        Env::current().inspect(|env| jni!(env, DeleteWeakGlobalRef, self.0.raw()));
    }
}
