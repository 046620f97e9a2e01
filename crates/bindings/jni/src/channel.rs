//! The pipe behind a `Channel`.

use crate::{
    exports::Handle,
    failure::Outcome,
    jni::{Argument, Env, FieldId, Local, Object},
};
use std::{sync::Arc, time::Duration};
use trefoil_ir::{Constant, End, Scalar};
use trefoil_jvm::{
    CHANNEL,
    descriptor::{Name, scalar},
};
use trefoil_runtime::{Pipe, block_for};

/// How long Java's side goes without a look at its thread's interrupt.
const NAP: Duration = Duration::from_millis(20);

/// What `Native.send` and `Native.receive` return.
const CLOSED: i32 = 0;
const DONE: i32 = 1;
const AGAIN: i32 = 2;

pub fn send(env: Env, pipe: &Pipe, words: &Object) -> Outcome<i32> {
    let item = env.words(words)?;
    Ok(block_for(NAP, || pipe.poll_send(&item)).map_or(AGAIN, |is_sent| if is_sent { DONE } else { CLOSED }))
}

pub fn receive(env: Env, pipe: &Pipe, words: &Object) -> Outcome<i32> {
    match block_for(NAP, || pipe.poll_receive()) {
        Some(Some(mut item)) => {
            item.resize(env.length(words) as usize, 0);
            env.set_region(words, Scalar::I64, 0, bytemuck::cast_slice(&item)).map(|()| DONE)
        }
        Some(None) => Ok(CLOSED),
        None => Ok(AGAIN),
    }
}

/// Says whether both ends were open.
pub fn close(pipe: &Pipe, end: End) -> bool {
    let was_open = !End::ALL.into_iter().any(|end| pipe.is_closed(end));
    pipe.close(end);
    was_open
}

/// The pipe of a `Channel` that a program holds, and the class of its items.
pub fn open_up(env: Env, channel: &Object) -> Outcome<(Arc<Pipe>, Name)> {
    let class = env.class_of(channel);
    let handle = env.number_in(channel, env.field(&class, "handle", "J", false)?, Scalar::I64);
    let item = env.call(channel, env.method(&class, "lend", "()Ljava/lang/String;", false)?)?;
    let pipe = Handle::<Arc<Pipe>>::from_bits(handle.bits()).get().clone();
    Ok((pipe, env.text(&item.expect("a class has a name")).into()))
}

/// A new `Channel` over a pipe. `find` gives a class by its name.
pub fn wrap(env: Env, pipe: Arc<Pipe>, item: &str, find: impl Fn(&str) -> Outcome<Local>) -> Outcome<Local> {
    let (class, item) = (find(CHANNEL)?, find(item)?);
    let constructor = env.method(&class, "<init>", "(Ljava/lang/Class;J)V", false)?;
    env.construct(&class, constructor, &[(&*item).into(), Argument::Number(Handle::new(pipe).bits().into())])
}

/// The fields of a record, each with its type if that is a primitive.
pub struct Mould(Vec<(FieldId, Option<Scalar>)>);

impl Mould {
    pub fn new(env: Env, class: &Object, names: &Object, descriptors: &Object) -> Outcome<Self> {
        let field = |at| {
            let text = |all| Outcome::Ok(env.text(&env.element(all, at)?.expect("none is null")));
            let (name, descriptor) = (text(names)?, text(descriptors)?);
            Ok((env.field(class, &name, &descriptor, false)?, scalar(&descriptor)))
        };
        (0..env.length(names)).map(field).collect::<Outcome<_>>().map(Self)
    }

    /// A record of the class that this was made for. No constructor runs.
    pub fn assemble(
        &self,
        env: Env,
        class: &Object,
        numbers: &Object,
        references: &Object,
    ) -> Outcome<Local> {
        let record = env.allocate(class)?;
        for ((&(field, ty), bits), at) in self.0.iter().zip(env.words(numbers)?).zip(0..) {
            match ty {
                Some(ty) => env.set_field(&record, field, Argument::Number(Constant::from_bits(ty, bits))),
                None => env.set_field(
                    &record,
                    field,
                    Argument::Reference(env.element(references, at)?.as_deref()),
                ),
            }
        }
        Ok(record)
    }
}
