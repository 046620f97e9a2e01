//! The JDK's basic classes, by their parents and fields. So there is no need of a JDK, nor of reading it.

use super::{Class, Declared, Member};
use crate::descriptor::Primitive;

pub(crate) const OBJECT: &str = "java/lang/Object";
pub(crate) const STRING: &str = "java/lang/String";
pub(crate) const ENUM: &str = "java/lang/Enum";
const NUMBER: &str = "java/lang/Number";
const COMPARABLE: &str = "java/lang/Comparable";
const SERIALIZABLE: &str = "java/io/Serializable";
const CHAR_SEQUENCE: &str = "java/lang/CharSequence";

/// Whether a class belongs to the JDK, whose code is not inlined.
pub(crate) fn is_in_jdk(class: &str) -> bool {
    ["java/", "jdk/", "sun/"].iter().any(|prefix| class.starts_with(prefix))
}

pub(super) fn stand_in(name: &str) -> Option<Class> {
    let ordered = [COMPARABLE, SERIALIZABLE];
    let class = |parent: &str, interfaces: &[&str], fields: &[(&str, &str)]| Class {
        name: name.into(),
        parent: (name != OBJECT).then(|| parent.into()),
        interfaces: interfaces.iter().map(|&interface| interface.into()).collect(),
        fields: (fields.iter())
            .map(|(field, ty)| Declared::component(Member::new(name, field, ty)))
            .collect(),
        methods: Vec::new(),
        is_known: true,
    };
    Some(match name {
        OBJECT | COMPARABLE | SERIALIZABLE | CHAR_SEQUENCE => class(OBJECT, &[], &[]),
        "java/lang/Record" | "java/lang/Cloneable" => class(OBJECT, &[], &[]),
        NUMBER => class(OBJECT, &[SERIALIZABLE], &[]),
        STRING => class(OBJECT, &[COMPARABLE, SERIALIZABLE, CHAR_SEQUENCE], &[]),
        ENUM => class(OBJECT, &ordered, &[("name", "Ljava/lang/String;"), ("ordinal", "I")]),
        _ => {
            let ty = Primitive::boxed_by(name)?.descriptor;
            class(if matches!(ty, "Z" | "C") { OBJECT } else { NUMBER }, &ordered, &[("value", ty)])
        }
    })
}

/// A class of the JDK that cannot be read.
pub(super) fn unknown(name: &str) -> Class {
    let (interfaces, fields, methods) = Default::default();
    Class { name: name.into(), parent: Some(OBJECT.into()), interfaces, fields, methods, is_known: false }
}
