//! Calls of `@Host` methods, from whichever thread a device makes them.

use crate::{
    channel,
    device::Lines,
    failure::{Failure, Outcome},
    jni::{self, Env, Global},
    make::{Made, Maker},
    program::Knowledge,
    survey::Census,
    upcalls::Upcalls,
};
use std::{
    panic::AssertUnwindSafe,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
};
use trefoil_ir::{Constant, Error};
use trefoil_jvm::{
    HostMethod, Passed,
    descriptor::{Signature, scalar},
};
use trefoil_runtime::{Argument, HostFunction, Results};

/// The calls of one translation that are under way, each at its number.
#[derive(Default)]
pub struct Calls(Mutex<Vec<Option<Arc<Context>>>>);

/// What the host methods of one call need.
struct Context {
    knowledge: Arc<Knowledge>,
    objects: Vec<Global>,
    lines: Arc<Lines>,
    /// Each with the text of its fault.
    failures: Mutex<Vec<(String, Failure)>>,
}

/// A call's place among those under way.
pub struct Ticket<'c> {
    calls: &'c Calls,
    context: Arc<Context>,
    pub number: usize,
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Calls {
    /// The number is the least that is free, so that it is the same on all ranks of `mpi`.
    pub fn enter(
        &self,
        env: Env,
        knowledge: &Arc<Knowledge>,
        census: &Census,
        lines: &Arc<Lines>,
    ) -> Outcome<Ticket<'_>> {
        let objects = (0..).map_while(|number| census.objects.get(number)).map(|object| env.global(object));
        let (objects, knowledge, lines) =
            (objects.collect::<Outcome<_>>()?, knowledge.clone(), lines.clone());
        // Only a thread of Java's can find this class.
        Upcalls::get(env)?;
        let (context, mut all) =
            (Arc::new(Context { knowledge, objects, lines, failures: Mutex::default() }), lock(&self.0));
        let number = all.iter().position(Option::is_none).unwrap_or_else(|| {
            all.push(None);
            all.len() - 1
        });
        all[number] = Some(context.clone());
        Ok(Ticket { calls: self, context, number })
    }

    pub fn function(self: &Arc<Self>, method: HostMethod) -> HostFunction {
        let calls = AssertUnwindSafe(self.clone());
        Arc::new(move |arguments| {
            let scalar = |argument: &Argument| {
                if let Argument::Scalar(value) = argument { Some(*value) } else { None }
            };
            let numbers: Vec<Constant> = arguments.iter().map_while(scalar).collect();
            let calls = &calls;
            let context =
                lock(&(**calls).0)[numbers[0].bits() as usize].clone().expect("the call is under way");
            let call = |env| {
                let outcome = context.call(env, &method, &numbers, &mut arguments[numbers.len()..]);
                outcome.map_err(|failure| context.keep(env, &method, failure))
            };
            Env::attached(call).unwrap_or_else(|| Err("the JVM takes no more threads".into()))
        })
    }
}

impl Ticket<'_> {
    /// What a host method has thrown, if that is the cause of an error.
    pub fn cause(&self, error: &Error) -> Option<Failure> {
        let Error::Fault { message, .. } = error else { return None };
        let mut failures = lock(&self.context.failures);
        let position = failures.iter().position(|(text, _)| text == message)?;
        Some(failures.swap_remove(position).1)
    }
}

impl Drop for Ticket<'_> {
    fn drop(&mut self) {
        lock(&self.calls.0)[self.number] = None;
    }
}

impl Context {
    fn call(
        &self,
        env: Env,
        host: &HostMethod,
        numbers: &[Constant],
        lent: &mut [Argument],
    ) -> Outcome<Results> {
        env.reserve(host.arguments.len() as i32 + 16)?;
        // The method may print too.
        self.lines.flush(env)?;
        let nothing = Census::default();
        let mut maker = Maker::new(env, &self.knowledge.classes, &nothing).knowing(&self.objects);
        let (mut lent, mut written, mut made) = (lent.iter_mut(), Vec::new(), Vec::new());
        for passed in &host.arguments {
            made.push(
                match (passed, passed_count(passed).checked_sub(1).and_then(|skipped| lent.nth(skipped))) {
                    (Passed::Value(output), _) => maker.value(output, numbers)?,
                    (&Passed::Array(element), Some(Argument::Array(array))) => {
                        let copy = env.array_from(element, array.bytes().expect("it is on the host"))?;
                        written.extend(array.bytes_mut().map(|bytes| (made.len(), bytes)));
                        Made::Reference(Some(copy))
                    }
                    (Passed::Channel(item), Some(Argument::Channel(given))) => {
                        Made::Reference(Some(channel::wrap(env, given.pipe.clone(), item, |name| {
                            maker.class(name)
                        })?))
                    }
                    _ => unreachable!("the front end has described the call"),
                },
            );
        }
        let (method, class) = (&host.method, maker.class(&host.method.class)?);
        let arguments: Vec<jni::Argument> = made.iter().map(Made::as_argument).collect();
        let (id, result) = (
            env.method(&class, &method.name, &method.descriptor, host.is_static)?,
            Signature::of(&method.descriptor).result,
        );
        let returned = env.invoke(&class, id, host.is_static, &arguments, result.map(scalar))?;
        for (at, bytes) in written.into_iter().filter(|(_, bytes)| !bytes.is_empty()) {
            let Made::Reference(Some(copy)) = &made[at] else { unreachable!("it is an array") };
            bytes.copy_from_slice(env.pin(copy, bytes.len())?.bytes());
        }
        Ok(match returned {
            None => Results::new(),
            Some(Ok(number)) => Results::from_iter([number]),
            Some(Err(object)) => {
                let words = Upcalls::get(env)?.primitives(env, object.as_deref())?;
                host.results.iter().zip(words).map(|(&ty, word)| Constant::from_bits(ty, word)).collect()
            }
        })
    }

    /// Gives the text for the fault, which is all that other ranks get.
    fn keep(&self, env: Env, host: &HostMethod, failure: Failure) -> String {
        let words = match &failure {
            Failure::Thrown(exception) => env.described(exception).unwrap_or_default(),
            _ => String::new(),
        };
        let text = format!("the host method `{}` has failed: {words}", host.method.name);
        lock(&self.failures).push((text.clone(), failure));
        text
    }
}

/// How many of the host function's arguments after the numbers stand for one of the method's.
fn passed_count(passed: &Passed) -> usize {
    match passed {
        Passed::Value(_) => 0,
        Passed::Array(_) => 1,
        Passed::Channel(_) => 2,
    }
}
