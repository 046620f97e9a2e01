//! `Channel`, and its items: boxes and records, which travel as their primitives.

use super::{
    Lowerer, Lowering,
    value::{Choice, Kind, Reference, Val},
};
use crate::{
    class::Member,
    descriptor::{Name, Primitive, class_of, scalar, spelled, type_of},
};
use trefoil_ir::{ChannelOp, Compare, End, FaultKind, Scalar, Value};

/// The class of channels.
pub const CHANNEL: &str = "trefoil/Channel";

/// The most components of an item, at all depths. `Items.java` has the same limit.
const MAX_COMPONENTS: usize = 64;

impl Lowerer<'_, '_> {
    pub(super) fn channel_method(&mut self, method: &Member, arguments: &[Val]) -> Lowering<Option<Val>> {
        if let ("of", [item, Val::Leaf(capacity)]) = (&*method.name, arguments) {
            return self.new_channel(item, *capacity).map(Some);
        }
        let end = match &*method.name {
            "send" | "close" => End::Sender,
            "receive" | "cancel" => End::Receiver,
            _ => return self.unsupported_call(method),
        };
        let receiver = self.as_reference(&arguments[0])?;
        let receiver = self.non_null(&receiver)?;
        self.for_choices(&receiver, |this, choice| {
            let (item, channel) = this.end_of(choice, end)?;
            match &*method.name {
                "send" => {
                    let mut operands = vec![channel];
                    this.take_apart(&type_of(&item), &arguments[1], &mut operands)?;
                    Ok(Some(Val::Leaf(this.b.op(ChannelOp::Send.into(), &operands))))
                }
                "receive" => this.receive(&item, channel).map(Some),
                _ => {
                    this.b.push(ChannelOp::Close(end).into(), &[channel], &[]);
                    this.close_on_host(choice, end);
                    Ok(None)
                }
            }
        })
    }

    fn new_channel(&mut self, item: &Val, capacity: Value) -> Lowering<Val> {
        let Some((ty, class)) = item.kind().and_then(|kind| match kind {
            Kind::Class(ty) => Some((ty, class_of(ty)?)),
            _ => None,
        }) else {
            return self
                .refuse("this channel's items have no one class", "write one such as `Integer.class`");
        };
        self.primitives_of(ty)?;
        let has_room = self.compare_int(Compare::Gt, capacity, 0);
        let texts = ["a channel's capacity must be at least 1"];
        self.check(FaultKind::Assertion, has_room, "IllegalArgumentException", &texts, &[])?;
        let capacity = self.cast(Scalar::U64, capacity);
        let channel = Val::Leaf(self.b.op(ChannelOp::Make.into(), &[capacity]));
        let choice = self.choice(Kind::Channel(class.into()), vec![channel], None);
        Ok(self.surely(choice))
    }

    /// The class of a channel's items, and what stands for it in the IR.
    pub(super) fn end_of(&mut self, choice: &Choice, end: End) -> Lowering<(Name, Value)> {
        let position = match &*choice.kind {
            Kind::Channel(item) => return Ok((item.clone(), choice.parts[0].leaf())),
            &Kind::Given(position) => position,
            _ => return self.cannot_use(choice),
        };
        let described = &self.job.shape.channels[position];
        self.outputs.ends[position][end as usize] = true;
        // It has one sender and one receiver, so the host has neither, and a chip may keep it to itself.
        if self.outputs.ends[position] == [true; 2] && described.capacity > 0 {
            self.lessons.enclosed.insert(position);
        }
        let capacity = if self.lessons.enclosed.contains(&position) { described.capacity } else { 0 };
        Ok((described.item.clone(), self.given_at(position, capacity)))
    }

    fn given_at(&mut self, position: usize, capacity: u64) -> Value {
        let operands = [position as u64, capacity].map(|number| self.b.literal(number));
        let b = &mut self.b;
        *self
            .given
            .entry(position)
            .or_insert_with(|| b.at_depth(0, |b| b.op(ChannelOp::Given.into(), &operands)))
    }

    /// A queue on the chip goes with the call, but its channel must stay closed when the locales start again.
    fn close_on_host(&mut self, choice: &Choice, end: End) {
        let Kind::Given(position) = *choice.kind else { return };
        if self.lessons.enclosed.contains(&position) {
            let count = self.job.shape.channels.len();
            self.outputs.ends.resize(2 * count, [false; 2]);
            self.outputs.ends[count + position][end as usize] = true;
            let original = self.given_at(count + position, 0);
            self.b.push(ChannelOp::Close(end).into(), &[original], &[]);
        }
    }

    fn receive(&mut self, item: &Name, channel: Value) -> Lowering<Val> {
        let types = self.primitives_of(&type_of(item))?;
        let mut results = self.b.push(ChannelOp::Receive(types).into(), &[channel], &[]).into_iter();
        let has_come = results.next().expect("it says whether an item has come");
        let [item, null] = [self.put_together(&type_of(item), &mut results)?, self.plain(Kind::Null)];
        let [item, null] = [self.as_reference(&item)?, self.as_reference(&null)?];
        let tag = Val::Leaf(self.select(has_come, item.tag.leaf(), null.tag.leaf()));
        let mut choices = [&item.choices[..], &null.choices].concat();
        choices.sort_by_key(|choice| choice.number);
        Ok(Val::Reference(Reference { tag, choices }.into()))
    }

    /// Those that a value of a type consists of, if it is a primitive, a box or a record of such.
    pub(super) fn primitives_of(&mut self, ty: &str) -> Lowering<Vec<Scalar>> {
        let (mut pending, mut primitives, mut components) = (vec![Name::from(ty)], Vec::new(), 0);
        while let Some(part) = pending.pop() {
            if let Some(primitive) =
                scalar(&part).or_else(|| Some(Primitive::boxed_by(class_of(&part)?)?.scalar))
            {
                primitives.push(primitive);
                continue;
            }
            let class = Name::from(class_of(&part).unwrap_or(crate::class::OBJECT));
            let parent = self.ask(|library, loader| library.class(loader, &class))?.parent.clone();
            let fields = self.fields_of(&class)?;
            components += fields.len();
            if parent.as_deref() != Some("java/lang/Record") || components > MAX_COMPONENTS {
                let help = format!(
                    "use a box, or a record of up to {MAX_COMPONENTS} primitives, boxes and such records"
                );
                return self.refuse(format!("a `{}` cannot travel as a value", spelled(ty)), help);
            }
            pending.extend(fields.iter().rev().map(|field| field.descriptor.clone()));
        }
        Ok(primitives)
    }

    fn take_apart(&mut self, ty: &str, val: &Val, primitives: &mut Vec<Value>) -> Lowering {
        let Some(class) = class_of(ty) else {
            primitives.push(self.typed(val.clone(), scalar(ty))?.leaf());
            return Ok(());
        };
        let object = self.as_reference(val)?;
        let object = self.non_null_saying(&object, Some("a value that travels is null, or holds null"))?;
        let object = self.check_cast(&object, ty)?;
        let object = self.as_reference(&object)?;
        self.fields_of(&class.into())?.iter().try_for_each(|field| {
            let part = self.get_field(&object, field)?;
            self.take_apart(&field.descriptor, &part, primitives)
        })
    }

    /// The value of a type that [`primitives_of`](Self::primitives_of) has taken.
    pub(super) fn put_together(
        &mut self,
        ty: &str,
        primitives: &mut dyn Iterator<Item = Value>,
    ) -> Lowering<Val> {
        let Some(class) = class_of(ty).map(Name::from) else {
            return Ok(Val::Leaf(primitives.next().expect("each primitive has a value")));
        };
        let fields = self.fields_of(&class)?;
        let parts = fields
            .iter()
            .map(|field| self.put_together(&field.descriptor, primitives))
            .collect::<Lowering<_>>()?;
        self.object(&class, parts)
    }
}
