//! A thin layer over the JNI, whose references delete themselves and whose calls check for exceptions.
//!
//! The JNI trusts its caller with types. So does this: a field or method must belong to the object that it is
//! used with, and arguments must suit its descriptor. No access rule applies, and no module needs opening.
#![allow(unsafe_code)]

/// Calls a function of the JNI.
macro_rules! jni {
    ($env:expr, $function:ident $(, $argument:expr)*) => {{
        let env = $env.0;
        // SAFETY: the environment is this thread's, no exception is pending, and references are alive.
        unsafe { ((**env).v1_2.$function)(env $(, $argument)*) }
    }};
}

mod arrays;
mod members;
mod references;

pub use arrays::Pinned;
pub use members::{Argument, FieldId, MethodId};
pub use references::{Global, Local, Object, Weak};

use crate::failure::{Failure, Outcome};
use jni_sys::{JNI_OK, JNI_VERSION_1_8, JNIEnv, JavaVM};
use std::{
    ptr::null_mut,
    sync::atomic::{AtomicPtr, Ordering},
};

static VM: AtomicPtr<JavaVM> = AtomicPtr::new(null_mut());

/// The JNI of the current thread.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct Env(*mut JNIEnv);

impl Env {
    /// Remembers the JVM that has loaded this library.
    pub fn introduce(vm: *mut JavaVM) {
        VM.store(vm, Ordering::Release);
    }

    /// The current thread's, if it is one of Java's.
    pub fn current() -> Option<Self> {
        let (vm, mut env) = (VM.load(Ordering::Acquire), null_mut());
        // SAFETY: the JVM has introduced itself before anything else ran, and any thread may ask.
        (unsafe { ((**vm).v1_2.GetEnv)(vm, &mut env, JNI_VERSION_1_8) } == JNI_OK).then_some(Self(env.cast()))
    }

    /// Does work on the current thread, which is one of Java's meanwhile, unless the JVM refuses that.
    pub fn attached<T>(work: impl FnOnce(Self) -> T) -> Option<T> {
        struct Guest(*mut JavaVM);
        impl Drop for Guest {
            fn drop(&mut self) {
                // SAFETY: this thread was attached, and has no frame of Java's.
                unsafe { ((**self.0).v1_2.DetachCurrentThread)(self.0) };
            }
        }
        if let Some(env) = Self::current() {
            return Some(work(env));
        }
        let (vm, mut env) = (VM.load(Ordering::Acquire), null_mut());
        // SAFETY: as above.
        let status = unsafe { ((**vm).v1_4.AttachCurrentThreadAsDaemon)(vm, &mut env, null_mut()) };
        let _guest = (status == JNI_OK).then(|| Guest(vm))?;
        Some(work(Self(env.cast())))
    }

    /// Makes room for so many more [`Local`]s than the 16 that there always is.
    pub fn reserve(self, locals: i32) -> Outcome<()> {
        if jni!(self, EnsureLocalCapacity, locals) == JNI_OK { Ok(()) } else { self.checked(()) }
    }

    /// Takes the pending exception, if there is one.
    fn checked<T>(self, result: T) -> Outcome<T> {
        if !jni!(self, ExceptionCheck) {
            return Ok(result);
        }
        let thrown = self.local(jni!(self, ExceptionOccurred));
        jni!(self, ExceptionClear);
        Err(thrown
            .and_then(|thrown| thrown.global().ok())
            .map_or_else(Failure::out_of_references, Failure::Thrown))
    }

    /// Leaves an exception pending. Only references may be dropped afterwards.
    pub fn throw(self, exception: &Object) {
        jni!(self, Throw, exception.raw());
    }

    /// As [`throw`](Self::throw), when there is no room even for a reference.
    pub fn throw_out_of_memory(self) {
        let class = jni!(self, FindClass, c"java/lang/OutOfMemoryError".as_ptr());
        if !class.is_null() {
            jni!(self, ThrowNew, class, std::ptr::null());
        }
    }

    pub fn string(self, text: &str) -> Outcome<Local> {
        let units: Vec<u16> = text.encode_utf16().collect();
        self.made(jni!(self, NewString, units.as_ptr(), units.len().try_into().unwrap_or(i32::MAX)))
    }

    /// The text of a `String`. Half a surrogate pair becomes U+FFFD.
    pub fn text(self, string: &Object) -> String {
        let length = jni!(self, GetStringLength, string.raw());
        let mut units = vec![0; length as usize];
        jni!(self, GetStringRegion, string.raw(), 0, length, units.as_mut_ptr());
        String::from_utf16_lossy(&units)
    }
}
