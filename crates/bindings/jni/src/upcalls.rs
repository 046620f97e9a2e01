//! The methods of `trefoil.Upcalls`, and the few of the JDK that every call may need.

use crate::{
    failure::{Failure, Outcome},
    jni::{Argument, Env, Global, Local, MethodId, Object, Weak},
};
use std::sync::OnceLock;
use trefoil_ir::Constant;
use trefoil_jvm::{
    Call,
    descriptor::{Primitive, dotted},
};

pub struct Upcalls {
    /// A strong reference would keep Trefoil's class loader, and so this library, for ever.
    class: Weak,
    system: Global,
    identity_hash: MethodId,
    print_pending: MethodId,
}

impl Upcalls {
    pub fn get(env: Env) -> Outcome<&'static Self> {
        static UPCALLS: OnceLock<Upcalls> = OnceLock::new();
        if let Some(upcalls) = UPCALLS.get() {
            return Ok(upcalls);
        }
        let (class, system) = (env.find_class("trefoil/Upcalls")?, env.find_class("java/lang/System")?);
        let upcalls = Self {
            identity_hash: env.method(&system, "identityHashCode", "(Ljava/lang/Object;)I", true)?,
            print_pending: env.method(&class, "printPending", "(J)V", true)?,
            class: env.weak(&class)?,
            system: system.global()?,
        };
        Ok(UPCALLS.get_or_init(|| upcalls))
    }

    fn class(&self, env: Env) -> Outcome<Local> {
        self.class.get(env).ok_or_else(Failure::out_of_references)
    }

    /// Calls a method that returns a reference.
    fn call(&self, env: Env, name: &str, descriptor: &str, arguments: &[Argument]) -> Outcome<Option<Local>> {
        let class = self.class(env)?;
        env.call_static(&class, env.method(&class, name, descriptor, true)?, arguments)
    }

    fn strings(&self, env: Env, array: Option<Local>) -> Outcome<Vec<String>> {
        let Some(array) = array else { return Ok(Vec::new()) };
        (0..env.length(&array))
            .map(|at| Ok(env.element(&array, at)?.map_or_else(String::new, |text| env.text(&text))))
            .collect()
    }

    pub fn identity_hash(&self, env: Env, object: &Object) -> Outcome<i32> {
        env.call_static_int(&self.system, self.identity_hash, &[object.into()])
    }

    /// Prints the lines that a device has queued.
    pub fn print_pending(&self, env: Env, lines: i64) -> Outcome<()> {
        env.call_static_void(&*self.class(env)?, self.print_pending, &[Argument::Number(lines.into())])
    }

    /// A class's internal name, and whether it is a lambda's: `"lambda"`, `"opaque"` if that is not serializable, or `""`.
    pub fn describe(&self, env: Env, class: &Object) -> Outcome<Vec<String>> {
        self.strings(
            env,
            self.call(env, "describe", "(Ljava/lang/Class;)[Ljava/lang/String;", &[class.into()])?,
        )
    }

    /// What `Upcalls.describeLambda` says of a serializable lambda.
    pub fn describe_lambda(&self, env: Env, lambda: &Object) -> Outcome<Vec<String>> {
        let class = env.class_of(lambda);
        let form = env.call(lambda, env.method(&class, "writeReplace", "()Ljava/lang/Object;", false)?)?;
        let descriptor = "(Ljava/lang/Class;Ljava/lang/Object;)[Ljava/lang/String;";
        self.strings(
            env,
            self.call(
                env,
                "describeLambda",
                descriptor,
                &[(&*class).into(), Argument::Reference(form.as_deref())],
            )?,
        )
    }

    /// The class that an internal name means to another class.
    pub fn find(&self, env: Env, name: &str, from: &Object) -> Outcome<Option<Local>> {
        let name = env.string(&dotted(name))?;
        self.call(
            env,
            "find",
            "(Ljava/lang/String;Ljava/lang/Class;)Ljava/lang/Class;",
            &[(&*name).into(), from.into()],
        )
    }

    pub fn initialise(&self, env: Env, class: &Object) -> Outcome<()> {
        self.call(env, "initialise", "(Ljava/lang/Class;)Ljava/lang/Class;", &[class.into()]).map(drop)
    }

    pub fn class_file(&self, env: Env, class: &Object) -> Outcome<Option<Vec<u8>>> {
        let Some(bytes) = self.call(env, "classFile", "(Ljava/lang/Class;)[B", &[class.into()])? else {
            return Ok(None);
        };
        Ok(Some(env.pin(&bytes, env.length(&bytes) as usize)?.bytes().to_vec()))
    }

    /// Copies an array of references into another, or without one into a new array.
    pub fn copy(&self, env: Env, from: &Object, to: Option<&Object>) -> Outcome<Local> {
        let descriptor = "([Ljava/lang/Object;[Ljava/lang/Object;)[Ljava/lang/Object;";
        self.call(env, "copy", descriptor, &[from.into(), Argument::Reference(to)])?
            .ok_or_else(Failure::out_of_references)
    }

    /// The bits of the primitives in a box or a record.
    pub fn primitives(&self, env: Env, value: Option<&Object>) -> Outcome<Vec<u64>> {
        let words = self.call(env, "primitives", "(Ljava/lang/Object;)[J", &[Argument::Reference(value)])?;
        env.words(&*words.ok_or_else(Failure::out_of_references)?)
    }

    pub fn exception(&self, env: Env, kind: &str, message: &str) -> Outcome<Local> {
        let [kind, message] = [env.string(kind)?, env.string(message)?];
        let descriptor = "(Ljava/lang/String;Ljava/lang/String;)Ljava/lang/Throwable;";
        self.call(env, "exception", descriptor, &[(&*kind).into(), (&*message).into()])?
            .ok_or_else(Failure::out_of_references)
    }

    /// The message of a `ClassCastException` as the JVM words it.
    pub fn cast_message(&self, env: Env, from: &Object, to: &Object) -> Outcome<Option<Local>> {
        self.call(
            env,
            "castMessage",
            "(Ljava/lang/Class;Ljava/lang/Class;)Ljava/lang/String;",
            &[from.into(), to.into()],
        )
    }

    /// Puts the program's calls on top of a new exception's stack trace.
    pub fn retrace(&self, env: Env, exception: &Object, trace: &[Call]) -> Outcome<()> {
        let parts = |Call { method, file, line }: &Call| {
            [Some(dotted(&method.class)), Some(method.name.to_string()), file.clone(), Some(line.to_string())]
        };
        let parts: Vec<Option<String>> = trace.iter().flat_map(parts).collect();
        let parts = parts.iter().map(|part| part.as_deref().map(|part| env.string(part)).transpose());
        let parts = env.array_of(&*env.find_class("java/lang/String")?, parts)?;
        let descriptor = "(Ljava/lang/Throwable;[Ljava/lang/String;)Ljava/lang/Throwable;";
        self.call(env, "retrace", descriptor, &[exception.into(), (&*parts).into()]).map(drop)
    }
}

/// A primitive's box, as `valueOf` gives it.
pub fn boxed(env: Env, number: Constant) -> Outcome<Option<Local>> {
    static BOXES: [OnceLock<(Global, MethodId)>; 11] = [const { OnceLock::new() }; 11];
    let known = &BOXES[number.ty() as usize];
    let (class, value_of) = match known.get() {
        Some(known) => known,
        None => {
            let Primitive { descriptor, boxed, .. } = Primitive::with(number.ty());
            let class = env.find_class(boxed)?.global()?;
            let value_of = env.method(&class, "valueOf", &format!("({descriptor})L{boxed};"), true)?;
            known.get_or_init(|| (class, value_of))
        }
    };
    env.call_static(class, *value_of, &[Argument::Number(number)])
}
