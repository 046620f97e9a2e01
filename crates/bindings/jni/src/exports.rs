//! The methods of `trefoil.Native`. No panic leaves them.
//!
//! A handle is the address of a boxed value. Java's side passes one only between making and freeing it, and
//! takes turns with those of kept arrays.
#![allow(unsafe_code, non_snake_case)]

use crate::{
    call,
    channel::{self, Mould},
    device::{Lines, Opened},
    failure::Outcome,
    jni::{Argument, Env, Local, Object},
    kept::Kept,
    places::{self, Scoped, Site},
    program::Translations,
};
use jni_sys::{JNI_VERSION_1_8, JavaVM, jclass};
use std::{
    ffi::c_void,
    panic::{AssertUnwindSafe, catch_unwind},
    sync::Arc,
};
use trefoil_ir::{End, Error};
use trefoil_runtime::{Pipe, Stats};

/// A `long` that stands for a `T`.
#[repr(transparent)]
pub struct Handle<T>(*mut T);

impl<T> Handle<T> {
    pub fn new(value: T) -> Self {
        Self(Box::into_raw(Box::new(value)))
    }

    /// The handle in a field of Java's.
    pub fn from_bits(bits: u64) -> Self {
        Self(std::ptr::with_exposed_provenance_mut(bits as usize))
    }

    pub fn bits(&self) -> u64 {
        self.0.expose_provenance() as u64
    }

    pub fn get(&self) -> &T {
        // SAFETY: it has not been freed.
        unsafe { &*self.0 }
    }

    fn get_mut(&mut self) -> &mut T {
        // SAFETY: as above, and no other thread is using it.
        unsafe { &mut *self.0 }
    }

    fn free(self) -> T {
        // SAFETY: `new` made it, and this is its last use.
        *unsafe { Box::from_raw(self.0) }
    }
}

impl<T> Default for Handle<T> {
    fn default() -> Self {
        Self(std::ptr::null_mut())
    }
}

/// Does a method's work. If that fails, an exception is pending and the result means nothing.
fn guarded<T: Default>(env: Env, work: impl FnOnce() -> Outcome<T>) -> T {
    let outcome = catch_unwind(AssertUnwindSafe(work)).unwrap_or_else(|panic| {
        let text = panic.downcast_ref::<String>().map(String::as_str).or(panic.downcast_ref().copied());
        Err(Error::Internal(text.unwrap_or("a panic").into()).into())
    });
    outcome.unwrap_or_else(|failure| {
        if catch_unwind(AssertUnwindSafe(|| failure.throw(env))).is_err() {
            env.throw_out_of_memory();
        }
        T::default()
    })
}

#[unsafe(no_mangle)]
extern "system" fn JNI_OnLoad(vm: *mut JavaVM, _: *mut c_void) -> i32 {
    trefoil_devices::give_signals_back();
    Env::introduce(vm);
    JNI_VERSION_1_8
}

macro_rules! natives {
    ($env:ident; $(fn $name:ident($($params:tt)*) -> $result:ty $body:block)*) => {$(
        #[unsafe(export_name = concat!("Java_trefoil_Native_", stringify!($name)))]
        extern "system" fn $name($env: Env, _: jclass, $($params)*) -> $result {
            guarded($env, || $body)
        }
    )*};
}

fn returned(object: Outcome<Local>) -> Outcome<Option<Object>> {
    object.map(|object| Some(object.into_result()))
}

natives! {
    env;

    fn hasLlvm() -> bool { Ok(trefoil_devices::has_llvm()) }
    fn offerLlvm(folder: Object) -> () { trefoil_devices::offer_llvm(env.text(&folder).into()); Ok(()) }
    fn list() -> Option<Object> { returned(listings(env)) }

    fn open(name: Object) -> Handle<Opened> { Opened::open(&env.text(&name)).map(Handle::new) }
    fn name(device: Handle<Opened>) -> Option<Object> { returned(env.string(&device.get().name)) }
    fn stats(device: Handle<Opened>) -> Option<Object> {
        let Stats { compiles, launches, bytes_to_device, bytes_to_host, peak_bytes, cycles, instructions, bytes_to_ranks } =
            device.get().stats();
        returned(env.longs(&[compiles, launches, bytes_to_device, bytes_to_host, peak_bytes, cycles, bytes_to_ranks, instructions]))
    }
    fn rank(device: Handle<Opened>) -> i32 { Ok(device.get().get()?.rank().0 as i32) }
    fn ranks(device: Handle<Opened>) -> i32 { Ok(device.get().get()?.rank().1 as i32) }
    fn takesLocale(device: Handle<Opened>, name: Object) -> bool { Ok(device.get().get()?.takes_locale(&env.text(&name))) }
    fn close(device: Handle<Opened>) -> () { device.get().close(); Ok(()) }
    fn freeDevice(device: Handle<Opened>) -> () { drop(device.free()); Ok(()) }
    fn nextLine(lines: Handle<Lines>) -> Option<Object> { lines.get().next().map_or(Ok(None), |line| returned(env.string(&line))) }

    fn newProgram(returns: bool) -> Handle<Translations> { Ok(Handle::new(Translations::new(returns))) }
    fn freeProgram(program: Handle<Translations>) -> () { drop(program.free()); Ok(()) }
    fn run(device: Handle<Opened>, program: Handle<Translations>, instance: Object) -> Option<Object> {
        Ok(call::run(env, device.get(), program.get().prepare(env, &instance)?)?.map(Local::into_result))
    }
    fn ir(program: Handle<Translations>, instance: Object) -> Option<Object> {
        returned(env.string(&program.get().prepare(env, &instance)?.translation.program.function().to_string()))
    }

    fn keep(device: Handle<Opened>, arrays: Object) -> Handle<Kept> { Kept::new(env, device.get(), &arrays).map(Handle::new) }
    fn sync(kept: Handle<Kept>) -> () { kept.get().sync(env) }
    fn upload(mut kept: Handle<Kept>) -> () { kept.get_mut().upload(env) }
    fn release(kept: Handle<Kept>) -> () { kept.free().sync(env) }

    fn newPipe(capacity: i32) -> Handle<Arc<Pipe>> { Ok(Handle::new(Arc::new(Pipe::new(capacity as u64)))) }
    fn connect(device: Handle<Opened>, sender: i32, receiver: i32, capacity: i32) -> Handle<Arc<Pipe>> {
        Ok(Handle::new(device.get().get()?.connect([sender as usize, receiver as usize], capacity as u64)?))
    }
    fn send(pipe: Handle<Arc<Pipe>>, words: Object) -> i32 { channel::send(env, pipe.get(), &words) }
    fn receive(pipe: Handle<Arc<Pipe>>, words: Object) -> i32 { channel::receive(env, pipe.get(), &words) }
    fn closeEnd(pipe: Handle<Arc<Pipe>>, is_receiver: bool) -> bool { Ok(channel::close(pipe.get(), End::ALL[usize::from(is_receiver)])) }
    fn freePipe(pipe: Handle<Arc<Pipe>>) -> () { drop(pipe.free()); Ok(()) }
    fn newMould(class: Object, names: Object, descriptors: Object) -> Handle<Mould> {
        Mould::new(env, &class, &names, &descriptors).map(Handle::new)
    }
    fn assemble(mould: Handle<Mould>, class: Object, numbers: Object, references: Object) -> Option<Object> {
        returned(mould.get().assemble(env, &class, &numbers, &references))
    }
    fn freeMould(mould: Handle<Mould>) -> () { drop(mould.free()); Ok(()) }

    fn machine() -> Option<Object> { returned(places::describe(env, &trefoil_devices::machine())) }
    fn openSite(name: Object) -> Handle<Site> { Site::open(&env.text(&name)).map(Handle::new) }
    fn bindThread(site: Handle<Site>) -> () { site.get().bind_thread() }
    fn freeSite(site: Handle<Site>) -> () { drop(site.free()); Ok(()) }
    fn allocate(site: Handle<Site>, bytes: i32) -> Handle<Scoped> { site.get().allocate(bytes as u64).map(Handle::new) }
    fn buffer(memory: Handle<Scoped>) -> Option<Object> { returned(memory.get().buffer(env)) }
    fn closeMemory(memory: Handle<Scoped>) -> () { memory.get().close(); Ok(()) }
    fn freeMemory(memory: Handle<Scoped>) -> () { drop(memory.free()); Ok(()) }
}

fn listings(env: Env) -> Outcome<Local> {
    let class = env.find_class("trefoil/Listing")?;
    let constructor =
        env.method(&class, "<init>", "(Ljava/lang/String;Ljava/lang/String;ZLjava/lang/String;)V", false)?;
    let listing = |listing: trefoil_devices::Listing| {
        let is_ready = Argument::Number(listing.status.is_ok().into());
        let details = env.string(&listing.status.unwrap_or_else(|error| error.to_string()))?;
        let [kind, summary] = [env.string(listing.kind)?, env.string(listing.summary)?];
        env.construct(
            &class,
            constructor,
            &[(&*kind).into(), (&*summary).into(), is_ready, (&*details).into()],
        )
        .map(Some)
    };
    env.array_of(&class, trefoil_devices::list().into_iter().map(listing))
}
