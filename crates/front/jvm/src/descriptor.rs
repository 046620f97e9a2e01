//! Types as class files spell them: `I`, `[F`, `Ljava/lang/String;`, and `(IF)V` for a method.

use std::sync::Arc;
use trefoil_ir::Scalar;

/// A name or a descriptor. Classes have their internal names, such as `java/lang/Math`.
pub type Name = Arc<str>;

/// A primitive type.
pub struct Primitive {
    /// Its descriptor.
    pub descriptor: &'static str,
    /// What Java calls it.
    pub keyword: &'static str,
    /// The class of its boxes.
    pub boxed: &'static str,
    /// Its type in the IR.
    pub scalar: Scalar,
}

const fn primitive(
    descriptor: &'static str,
    keyword: &'static str,
    boxed: &'static str,
    scalar: Scalar,
) -> Primitive {
    Primitive { descriptor, keyword, boxed, scalar }
}

static PRIMITIVES: [Primitive; 8] = [
    primitive("F", "float", "java/lang/Float", Scalar::F32),
    primitive("I", "int", "java/lang/Integer", Scalar::I32),
    primitive("D", "double", "java/lang/Double", Scalar::F64),
    primitive("J", "long", "java/lang/Long", Scalar::I64),
    primitive("B", "byte", "java/lang/Byte", Scalar::I8),
    primitive("Z", "boolean", "java/lang/Boolean", Scalar::Bool),
    primitive("S", "short", "java/lang/Short", Scalar::I16),
    primitive("C", "char", "java/lang/Character", Scalar::U16),
];

impl Primitive {
    /// The primitive with this descriptor.
    pub fn of(ty: &str) -> Option<&'static Self> {
        PRIMITIVES.iter().find(|primitive| primitive.descriptor == ty)
    }

    /// The primitive that this class boxes.
    pub fn boxed_by(class: &str) -> Option<&'static Self> {
        PRIMITIVES.iter().find(|primitive| primitive.boxed == class)
    }

    /// The primitive with this type in the IR.
    pub fn with(scalar: Scalar) -> &'static Self {
        PRIMITIVES.iter().find(|primitive| primitive.scalar == scalar).expect("Java has this type")
    }
}

/// The IR's type for a primitive type.
pub fn scalar(ty: &str) -> Option<Scalar> {
    Primitive::of(ty).map(|primitive| primitive.scalar)
}

/// The type that the JVM computes in: `int` for all that is narrower.
pub(crate) fn promoted(scalar: Scalar) -> Scalar {
    if scalar.bytes() < 4 { Scalar::I32 } else { scalar }
}

/// Whether a value takes two of the JVM's slots.
pub(crate) fn is_wide(ty: &str) -> bool {
    matches!(ty, "J" | "D")
}

/// The class that a type names, unless it is a primitive or an array.
pub fn class_of(ty: &str) -> Option<&str> {
    ty.strip_prefix('L')?.strip_suffix(';')
}

/// The class of a type of references.
pub(crate) fn class_name(ty: &str) -> &str {
    class_of(ty).unwrap_or(ty)
}

/// The type of a class. An array class is named by its type already.
pub fn type_of(class: &str) -> Name {
    if class.starts_with('[') { class.into() } else { format!("L{class};").into() }
}

/// A type as source code writes it, such as `float[]` or `java.lang.String`.
pub fn spelled(ty: &str) -> String {
    let element = ty.trim_start_matches('[');
    let name = Primitive::of(element).map_or_else(|| class_of(element).unwrap_or(element), |p| p.keyword);
    dotted(name) + &"[]".repeat(ty.len() - element.len())
}

/// A class's name as `Class.getName` gives it.
pub fn dotted(class: &str) -> String {
    class.replace('/', ".")
}

/// A class's name without its package and outer classes.
pub(crate) fn simple(class: &str) -> &str {
    let name = class.rsplit(['/', '$']).next().unwrap_or(class);
    // A local class has a number in front.
    Some(name.trim_start_matches(|c: char| c.is_ascii_digit()))
        .filter(|rest| !rest.is_empty())
        .unwrap_or(name)
}

pub(crate) fn is_type(text: &str) -> bool {
    split_type(text).is_some_and(|(_, rest)| rest.is_empty())
}

fn split_type(text: &str) -> Option<(&str, &str)> {
    let element = text.trim_start_matches('[');
    let length = match element.get(..1)? {
        "L" => element.find(';')? + 1,
        letter => Primitive::of(letter).map(|_| 1)?,
    };
    let dimensions = text.len() - element.len();
    (dimensions <= 255).then(|| text.split_at(dimensions + length))
}

/// The parts of a method's descriptor.
pub struct Signature<'a> {
    /// The parameters' types, without the receiver.
    pub params: Vec<&'a str>,
    /// The result's type, unless it is `void`.
    pub result: Option<&'a str>,
}

impl<'a> Signature<'a> {
    /// Takes apart the descriptor of a method that was read or made by this crate.
    pub fn of(descriptor: &'a str) -> Self {
        Self::parse(descriptor).expect("descriptors are checked as they are read")
    }

    pub(crate) fn parse(descriptor: &'a str) -> Option<Self> {
        let (mut rest, mut params) = (descriptor.strip_prefix('(')?, Vec::new());
        loop {
            match rest.strip_prefix(')') {
                Some("V") => return Some(Self { params, result: None }),
                Some(result) => return is_type(result).then_some(Self { params, result: Some(result) }),
                None => {
                    let (param, after) = split_type(rest)?;
                    params.push(param);
                    rest = after;
                }
            }
        }
    }
}
