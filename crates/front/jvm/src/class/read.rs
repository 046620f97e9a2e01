//! Reads a class file, with `noak`.

use super::{
    Class, Code, Declared, Instr, Marks, Member, Method, Reach, SWITCH_TABLE, Scope, decode::Decoder,
};
use crate::descriptor::{Name, Signature, is_type, is_wide};
use noak::{
    AccessFlags, MStr,
    error::{DecodeError, DecodeErrorKind},
    reader::{
        self, Attribute, DecodeMany,
        attributes::{
            self, BootstrapMethods, ConstantValue, LocalVariableTable, MethodParameters,
            RuntimeInvisibleTypeAnnotations, RuntimeVisibleAnnotations, RuntimeVisibleTypeAnnotations,
            SourceFile,
            annotations::{ElementValue, TargetInfo},
        },
        cpool::ConstantPool,
    },
};
use std::sync::{Arc, OnceLock};
use trefoil_ir::{Error, Loc, Result, Source};

const MAGIC: [u8; 4] = [0xca, 0xfe, 0xba, 0xbe];
const PARALLEL: &str = "Ltrefoil/Parallel;";

const HOST: &str = "Ltrefoil/Host;";
const INSTANCES: &str = "Ltrefoil/Instances;";
const STRAY_MARK: (&str, &str) =
    ("`@Parallel` stands on something other than a loop's variable", "write `for (@Parallel int i = ...`");
const TRY: (&str, &str) = ("`try` is not supported", "catch the exception around the call of the device");
pub(super) const SYNCHRONIZED: (&str, &str) =
    ("`synchronized` is not supported", "lock around the call of the device");

/// What is wrong with a class file.
pub(super) struct Flaw(pub String);

pub(super) type Reading<T> = std::result::Result<T, Flaw>;

impl From<DecodeError> for Flaw {
    fn from(error: DecodeError) -> Self {
        match error.kind() {
            DecodeErrorKind::UnexpectedEoi => Self("it is cut short".into()),
            _ => Self(error.to_string()),
        }
    }
}

pub(super) fn text(text: &MStr) -> Name {
    text.chars_lossy().collect::<String>().into()
}

/// Passes on a member whose descriptor is well formed.
pub(super) fn checked(member: Member, is_method: bool) -> Reading<Member> {
    let descriptor = &member.descriptor;
    match if is_method { Signature::parse(descriptor).is_some() } else { is_type(descriptor) } {
        true => Ok(member),
        false => Err(Flaw(format!("`{}` has the descriptor `{descriptor}`", member.name))),
    }
}

impl Class {
    /// Reads a class file. Errors call it `origin`.
    pub fn read(origin: &str, bytes: &[u8]) -> Result<Self> {
        let invalid = |message: String| Error::invalid(&Loc::default(), format!("{origin} {message}"));
        if !bytes.starts_with(&MAGIC) {
            return Err(invalid("is no class file; javac makes those".into()));
        }
        read_class(bytes).map_err(|Flaw(flaw)| invalid(format!("is a damaged class file: {flaw}")))
    }
}

fn read_class(bytes: &[u8]) -> Reading<Class> {
    let file = reader::Class::new(bytes)?;
    let pool = file.pool();
    let class_name = |index| Reading::Ok(text(pool.retrieve::<reader::cpool::Class>(index)?.name));
    let name = class_name(file.this_class())?;
    let member = |own_name, descriptor, is_method| {
        let [own_name, descriptor] =
            [own_name, descriptor].map(|index| pool.retrieve::<reader::cpool::Utf8>(index));
        checked(
            Member { class: name.clone(), name: text(own_name?), descriptor: text(descriptor?) },
            is_method,
        )
    };

    let bootstraps = match file.attributes().find_attribute::<BootstrapMethods>(pool)? {
        Some(table) => table.methods().into_iter().collect::<std::result::Result<_, _>>()?,
        None => Vec::new(),
    };
    let decoder = Decoder { pool, bootstraps };
    let mut fields = Vec::new();
    for field in file.fields() {
        let field = field?;
        let constant = field.attributes().find_attribute::<ConstantValue>(pool)?;
        fields.push(Declared {
            constant: constant.map(|constant| decoder.literal(constant.value(), 0)).transpose()?,
            id: member(field.name(), field.descriptor(), false)?,
            is_static: field.access_flags().contains(AccessFlags::STATIC),
            is_final: field.access_flags().contains(AccessFlags::FINAL),
        });
    }
    let source = match file.attributes().find_attribute::<SourceFile>(pool)? {
        Some(source) => Some(text(pool.retrieve(source.source_file())?).to_string()),
        None => None,
    };
    let source = source.map(|name| Arc::new(Source { name, first_line: 1, text: String::new() }));
    let mut methods = Vec::new();
    for method in file.methods() {
        let method = method?;
        let id = member(method.name(), method.descriptor(), true)?;
        methods.push(Arc::new(Method { file: source.clone(), ..read_method(&decoder, id, &method)? }));
    }
    Ok(Class {
        parent: file.super_class().map(class_name).transpose()?,
        interfaces: file.interfaces().into_iter().map(|index| class_name(index?)).collect::<Reading<_>>()?,
        name,
        fields,
        methods,
        is_known: true,
    })
}

fn read_method<'a>(decoder: &Decoder<'_, 'a>, id: Member, method: &reader::Method<'a>) -> Reading<Method> {
    let (pool, flags) = (decoder.pool, method.access_flags());
    let is_static = flags.contains(AccessFlags::STATIC);
    let code = method.attributes().find_attribute::<attributes::Code>(pool)?;
    let mut code = code.map(|code| read_code(decoder, &id, &code)).transpose()?;
    if let Some(code) = &mut code {
        let of_method = if flags.contains(AccessFlags::SYNCHRONIZED) {
            Some(SYNCHRONIZED)
        } else {
            (!marked(pool, &method.attributes())?.is_empty()).then_some(STRAY_MARK)
        };
        code.obstacle = of_method.map(|(what, help)| (0, what, help)).or(code.obstacle);
    }

    let mut slot = u16::from(!is_static);
    let mut param_names = Vec::new();
    for param in Signature::of(&id.descriptor).params {
        param_names.push(code.as_ref().and_then(|code| code.name(slot, 0)).cloned());
        slot = slot.saturating_add(1 + u16::from(is_wide(param)));
    }
    if let Some(table) = method.attributes().find_attribute::<MethodParameters>(pool)? {
        for (name, param) in param_names.iter_mut().zip(table.parameters()) {
            if let Some(index) = param?.name() {
                *name = Some(text(pool.retrieve(index)?));
            }
        }
    }
    let reach = match flags {
        _ if flags.contains(AccessFlags::PRIVATE) => Reach::Private,
        _ if flags.intersects(AccessFlags::PUBLIC | AccessFlags::PROTECTED) => Reach::Everywhere,
        _ => Reach::Package,
    };
    let is_synthetic = flags.contains(AccessFlags::SYNTHETIC);
    let (flow, marks) = (OnceLock::new(), read_marks(pool, method)?);
    Ok(Method {
        id,
        is_static,
        is_synthetic,
        param_names,
        reach,
        code,
        file: None,
        is_hidden: false,
        marks,
        flow,
    })
}

fn read_marks<'a>(pool: &ConstantPool<'a>, method: &reader::Method<'a>) -> Reading<Marks> {
    let (table, mut marks) =
        (method.attributes().find_attribute::<RuntimeVisibleAnnotations>(pool)?, Marks::default());
    for annotation in table.iter().flat_map(|table| table.annotations()) {
        let annotation = annotation?;
        // Each of the two has one element.
        let element =
            || match annotation.pairs().into_iter().next().transpose()?.map(|pair| pair.value().clone()) {
                Some(ElementValue::Boolean(index) | ElementValue::Int(index)) => {
                    Reading::Ok(Some(pool.get(index)?.value))
                }
                _ => Ok(None),
            };
        match pool.retrieve(annotation.type_())? {
            ty if ty == HOST => marks.host = Some(element()? != Some(0)),
            ty if ty == INSTANCES => marks.instances = element()?,
            _ => {}
        }
    }
    Ok(marks)
}

fn read_code<'a>(decoder: &Decoder<'_, 'a>, id: &Member, raw: &attributes::Code<'a>) -> Reading<Code> {
    let pool = decoder.pool;
    let (mut code, offsets) = decoder.code(raw)?;
    let at_offset = |offset: u32| offsets.partition_point(|&start| start < offset);
    let position = |offset: attributes::Index| at_offset(offset.as_u32());
    let scope =
        |slot, range: std::ops::Range<_>| Scope { slot, instrs: position(range.start)..position(range.end) };

    code.lines = vec![0; code.instrs.len() + 1];
    for attribute in raw.attributes() {
        let attribute = attribute?;
        // `noak` takes the offsets of this table for twice as wide as they are.
        let is_lines = pool.retrieve(attribute.name())? == "LineNumberTable";
        for &[a, b, c, d] in
            attribute.content().get(2..).filter(|_| is_lines).unwrap_or_default().as_chunks().0
        {
            code.lines[at_offset(u16::from_be_bytes([a, b]).into())] = u16::from_be_bytes([c, d]).into();
        }
    }
    for at in 1..code.lines.len() {
        if code.lines[at] == 0 {
            code.lines[at] = code.lines[at - 1];
        }
    }
    if let Some(table) = raw.attributes().find_attribute::<LocalVariableTable>(pool)? {
        for local in table.locals() {
            let local = local?;
            let name = reader::cpool::Index::<reader::cpool::Utf8>::new(local.name().as_u16())?;
            code.names.push((scope(local.index(), local.range()), text(pool.retrieve(name)?)));
        }
    }
    for target in marked(pool, &raw.attributes())? {
        let at = match target {
            TargetInfo::LocalVariable { table } => {
                // A variable has several ranges only if it is declared without a value.
                let mut entries = table.into_iter().collect::<std::result::Result<Vec<_>, _>>()?;
                // But for an initialiser, javac lists the ranges that it has in all constructors.
                let is_here = |slot: u16, range: std::ops::Range<attributes::Index>| {
                    let Ok(start @ 1..) = offsets.binary_search(&range.start.as_u32()) else { return false };
                    matches!(code.instrs[start - 1], Instr::Store(own) if own == slot)
                        && offsets.binary_search(&range.end.as_u32()).is_ok()
                };
                if &*id.name == "<init>" && entries.iter().any(|entry| is_here(entry.index(), entry.range()))
                {
                    entries.retain(|entry| is_here(entry.index(), entry.range()));
                }
                let mut ranges =
                    Vec::from_iter(entries.iter().map(|entry| scope(entry.index(), entry.range())));
                ranges.sort_by_key(|range| range.instrs.start);
                if let (Some(first), Some(last)) = (ranges.first(), ranges.last()) {
                    code.marks.push(Scope { slot: first.slot, instrs: first.instrs.start..last.instrs.end });
                    continue;
                }
                0
            }
            TargetInfo::Offset { offset } | TargetInfo::TypeArgument { offset, .. } => position(offset),
            _ => 0,
        };
        code.obstacle.get_or_insert((at, STRAY_MARK.0, STRAY_MARK.1));
    }
    for handler in raw.exception_handlers() {
        // javac guards the accessors of record patterns, and the constants of an enum's switch.
        let first = code.instrs.get(position(handler.handler()) + 1);
        let wraps_accessor =
            matches!(first, Some(Instr::New(class)) if &**class == "java/lang/MatchException");
        let caught = handler.catch_type().map(|class| pool.retrieve(class)).transpose()?;
        let guards_constant = (&*id.name == "<clinit>" || id.name.starts_with(SWITCH_TABLE))
            && caught.is_some_and(|class| class.name == "java/lang/NoSuchFieldError");
        if wraps_accessor {
            let guarded = position(handler.start())..position(handler.end());
            code.accessors.push((guarded, position(handler.handler()) + 1));
        } else if !guards_constant {
            code.obstacle.get_or_insert((position(handler.start()), TRY.0, TRY.1));
        }
    }
    Ok(code)
}

/// What `@Parallel` stands on.
fn marked<'a>(
    pool: &ConstantPool<'a>,
    attributes: &DecodeMany<'a, Attribute<'a>, u16>,
) -> Reading<Vec<TargetInfo<'a>>> {
    let visible = attributes.find_attribute::<RuntimeVisibleTypeAnnotations>(pool)?;
    let invisible = attributes.find_attribute::<RuntimeInvisibleTypeAnnotations>(pool)?;
    let tables = visible
        .map(|table| table.annotations())
        .into_iter()
        .chain(invisible.map(|table| table.annotations()));
    let mut targets = Vec::new();
    for annotation in tables.flatten() {
        let annotation = annotation?;
        if pool.retrieve(annotation.type_())? == PARALLEL {
            targets.push(annotation.target_info().clone());
        }
    }
    Ok(targets)
}
