//! Fields and methods.

use super::{Env, Local, Object};
use crate::failure::Outcome;
use jni_sys::{jfieldID, jmethodID, jvalue};
use smallvec::SmallVec;
use std::ptr::null_mut;
use trefoil_ir::{Constant, Scalar};

/// It is valid for as long as its class is loaded.
#[derive(Clone, Copy)]
pub struct FieldId(jfieldID);

/// It is valid for as long as its class is loaded.
#[derive(Clone, Copy)]
pub struct MethodId(jmethodID);

// SAFETY: these are valid on all threads.
unsafe impl Send for FieldId {}
// SAFETY: as above.
unsafe impl Sync for FieldId {}
// SAFETY: as above.
unsafe impl Send for MethodId {}
// SAFETY: as above.
unsafe impl Sync for MethodId {}

/// A value for a parameter or a field.
#[derive(Clone, Copy)]
pub enum Argument<'a> {
    Number(Constant),
    Reference(Option<&'a Object>),
}

impl<'a> From<&'a Object> for Argument<'a> {
    fn from(object: &'a Object) -> Self {
        Self::Reference(Some(object))
    }
}

fn values(arguments: &[Argument]) -> SmallVec<[jvalue; 4]> {
    let value = |argument: &Argument| match *argument {
        // All members of the union start at its low byte.
        Argument::Number(number) => jvalue { j: number.bits() as i64 },
        Argument::Reference(object) => jvalue { l: object.map_or(null_mut(), Object::raw) },
    };
    arguments.iter().map(value).collect()
}

/// A name as the JNI takes it: each half of a surrogate pair by itself, and with a final zero.
fn modified_utf8(name: &str) -> Vec<u8> {
    noak::MString::from(name).as_bytes().iter().copied().chain([0]).collect()
}

/// Evaluates the function of the JNI that suits a primitive type.
macro_rules! get {
    ($env:expr, $ty:expr, $holder:expr, $field:expr, $($scalar:ident $function:ident)*) => {
        match $ty {
            $(Scalar::$scalar => Constant::from(jni!($env, $function, $holder.raw(), $field.0)),)*
            other => unreachable!("Java has no {other}"),
        }
    };
}

impl Env {
    /// A class that the loader of this library has.
    pub fn find_class(self, name: &str) -> Outcome<Local> {
        let name = modified_utf8(name);
        self.made(jni!(self, FindClass, name.as_ptr().cast()))
    }

    /// Finding a member initialises its class.
    pub fn field(self, class: &Object, name: &str, ty: &str, is_static: bool) -> Outcome<FieldId> {
        let (name, ty) = (modified_utf8(name), modified_utf8(ty));
        self.checked(FieldId(match is_static {
            true => jni!(self, GetStaticFieldID, class.raw(), name.as_ptr().cast(), ty.as_ptr().cast()),
            false => jni!(self, GetFieldID, class.raw(), name.as_ptr().cast(), ty.as_ptr().cast()),
        }))
    }

    pub fn method(self, class: &Object, name: &str, descriptor: &str, is_static: bool) -> Outcome<MethodId> {
        let (name, ty) = (modified_utf8(name), modified_utf8(descriptor));
        self.checked(MethodId(match is_static {
            true => jni!(self, GetStaticMethodID, class.raw(), name.as_ptr().cast(), ty.as_ptr().cast()),
            false => jni!(self, GetMethodID, class.raw(), name.as_ptr().cast(), ty.as_ptr().cast()),
        }))
    }

    pub fn number_in(self, object: &Object, field: FieldId, ty: Scalar) -> Constant {
        get!(self, ty, object, field,
            Bool GetBooleanField I8 GetByteField I16 GetShortField U16 GetCharField
            I32 GetIntField I64 GetLongField F32 GetFloatField F64 GetDoubleField)
    }

    pub fn static_number(self, class: &Object, field: FieldId, ty: Scalar) -> Constant {
        get!(self, ty, class, field,
            Bool GetStaticBooleanField I8 GetStaticByteField I16 GetStaticShortField U16 GetStaticCharField
            I32 GetStaticIntField I64 GetStaticLongField F32 GetStaticFloatField F64 GetStaticDoubleField)
    }

    pub fn reference_in(self, object: &Object, field: FieldId) -> Option<Local> {
        self.local(jni!(self, GetObjectField, object.raw(), field.0))
    }

    pub fn static_reference(self, class: &Object, field: FieldId) -> Option<Local> {
        self.local(jni!(self, GetStaticObjectField, class.raw(), field.0))
    }

    pub fn set_field(self, object: &Object, FieldId(field): FieldId, value: Argument) {
        let object = object.raw();
        let number = match value {
            Argument::Number(number) => number,
            Argument::Reference(to) => {
                return jni!(self, SetObjectField, object, field, to.map_or(null_mut(), Object::raw));
            }
        };
        let bits = number.bits();
        match number.ty() {
            Scalar::Bool => jni!(self, SetBooleanField, object, field, bits != 0),
            Scalar::I8 => jni!(self, SetByteField, object, field, bits as i8),
            Scalar::I16 => jni!(self, SetShortField, object, field, bits as i16),
            Scalar::U16 => jni!(self, SetCharField, object, field, bits as u16),
            Scalar::I32 => jni!(self, SetIntField, object, field, bits as i32),
            Scalar::I64 => jni!(self, SetLongField, object, field, bits as i64),
            Scalar::F32 => jni!(self, SetFloatField, object, field, f32::from_bits(bits as u32)),
            Scalar::F64 => jni!(self, SetDoubleField, object, field, f64::from_bits(bits)),
            other => unreachable!("Java has no {other}"),
        }
    }

    /// A new object whose fields are all zero.
    pub fn allocate(self, class: &Object) -> Outcome<Local> {
        self.made(jni!(self, AllocObject, class.raw()))
    }

    pub fn construct(self, class: &Object, constructor: MethodId, arguments: &[Argument]) -> Outcome<Local> {
        let arguments = values(arguments);
        self.made(jni!(self, NewObjectA, class.raw(), constructor.0, arguments.as_ptr()))
    }

    /// Calls a method without parameters that returns a reference.
    pub fn call(self, object: &Object, method: MethodId) -> Outcome<Option<Local>> {
        self.checked(self.local(jni!(self, CallObjectMethodA, object.raw(), method.0, std::ptr::null())))
    }

    /// What an object's `toString` gives.
    pub fn to_string(self, object: &Object) -> Outcome<Option<Local>> {
        self.call(object, self.method(&self.class_of(object), "toString", "()Ljava/lang/String;", false)?)
    }

    /// The same as text, unless that fails.
    pub fn described(self, object: &Object) -> Option<String> {
        self.to_string(object).ok().flatten().map(|text| self.text(&text))
    }

    /// Calls just this method of a class. Unless it is static, the first argument is its receiver. `result` is none for
    /// `void`, and else the type of a primitive. It gives that, or a reference.
    pub fn invoke(
        self,
        class: &Object,
        MethodId(method): MethodId,
        is_static: bool,
        arguments: &[Argument],
        result: Option<Option<Scalar>>,
    ) -> Outcome<Option<Result<Constant, Option<Local>>>> {
        let (class, values) = (class.raw(), values(&arguments[usize::from(!is_static)..]));
        macro_rules! call {
            ($for_class:ident $for_object:ident) => {
                match arguments.first().filter(|_| !is_static) {
                    Some(Argument::Reference(Some(receiver))) => {
                        jni!(self, $for_object, receiver.raw(), class, method, values.as_ptr())
                    }
                    Some(_) => unreachable!("a receiver is an object"),
                    None => jni!(self, $for_class, class, method, values.as_ptr()),
                }
            };
        }
        let Some(result) = result else {
            call!(CallStaticVoidMethodA CallNonvirtualVoidMethodA);
            return self.checked(None);
        };
        self.checked(Some(match result {
            None => Err(self.local(call!(CallStaticObjectMethodA CallNonvirtualObjectMethodA))),
            Some(Scalar::Bool) => Ok(call!(CallStaticBooleanMethodA CallNonvirtualBooleanMethodA).into()),
            Some(Scalar::I8) => Ok(call!(CallStaticByteMethodA CallNonvirtualByteMethodA).into()),
            Some(Scalar::I16) => Ok(call!(CallStaticShortMethodA CallNonvirtualShortMethodA).into()),
            Some(Scalar::U16) => Ok(call!(CallStaticCharMethodA CallNonvirtualCharMethodA).into()),
            Some(Scalar::I32) => Ok(call!(CallStaticIntMethodA CallNonvirtualIntMethodA).into()),
            Some(Scalar::I64) => Ok(call!(CallStaticLongMethodA CallNonvirtualLongMethodA).into()),
            Some(Scalar::F32) => Ok(call!(CallStaticFloatMethodA CallNonvirtualFloatMethodA).into()),
            Some(Scalar::F64) => Ok(call!(CallStaticDoubleMethodA CallNonvirtualDoubleMethodA).into()),
            Some(other) => unreachable!("Java has no {other}"),
        }))
    }

    /// Calls a static method that returns a reference.
    pub fn call_static(
        self,
        class: &Object,
        method: MethodId,
        arguments: &[Argument],
    ) -> Outcome<Option<Local>> {
        let arguments = values(arguments);
        self.checked(self.local(jni!(
            self,
            CallStaticObjectMethodA,
            class.raw(),
            method.0,
            arguments.as_ptr()
        )))
    }

    pub fn call_static_int(self, class: &Object, method: MethodId, arguments: &[Argument]) -> Outcome<i32> {
        let arguments = values(arguments);
        self.checked(jni!(self, CallStaticIntMethodA, class.raw(), method.0, arguments.as_ptr()))
    }

    pub fn call_static_void(self, class: &Object, method: MethodId, arguments: &[Argument]) -> Outcome<()> {
        let arguments = values(arguments);
        jni!(self, CallStaticVoidMethodA, class.raw(), method.0, arguments.as_ptr());
        self.checked(())
    }
}
