//! Variables of the IR for Java's. A *home* has one for each leaf that it has ever held.
//!
//! Each assignment writes its home at once, but reads use the assigned value for as long as that is known.
//! So constants and the kinds of references stay in sight, and the IR has the variables that the user wrote.

use super::{
    Lowerer,
    value::{Choice, Kind, Reference, Val},
};
use crate::descriptor::Name;
use smallvec::SmallVec;
use std::{collections::HashMap, rc::Rc};
use trefoil_ir::{Op, Type, Value, Variable};

#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(super) struct Home(usize);

impl Home {
    /// The home that was made so many after this one.
    pub fn after(self, count: usize) -> Self {
        Self(self.0 + count)
    }
}

/// The way to a leaf: a choice's number and a part's position, for each level. A tag's way ends early.
type Path = SmallVec<[(i32, usize); 2]>;
const TAG: (i32, usize) = (-1, 0);

#[derive(Default)]
pub(super) struct Homes {
    /// The depth of the region to declare its variables in, and its name.
    list: Vec<(usize, Name)>,
    variables: HashMap<(Home, Path), Variable>,
}

impl Homes {
    pub fn add(&mut self, depth: usize, name: Name) -> Home {
        self.list.push((depth, name));
        Home(self.list.len() - 1)
    }

    /// The home that `add` gives next.
    pub fn next(&self) -> Home {
        Home(self.list.len())
    }

    pub fn name(&self, home: Home) -> Name {
        self.list[home.0].1.clone()
    }
}

impl Lowerer<'_, '_> {
    pub(super) fn write_home(&mut self, home: Home, val: &Val) {
        self.write_at(home, &mut Path::new(), val, &self.homes.name(home));
    }

    fn write_at(&mut self, home: Home, path: &mut Path, val: &Val, name: &Name) {
        match val {
            &Val::Leaf(value) => self.write_leaf(home, path, value, name),
            Val::Reference(reference) => {
                let mut write = |this: &mut Self, step, val, name: &Name| {
                    path.push(step);
                    this.write_at(home, path, val, name);
                    path.pop();
                };
                write(self, TAG, &reference.tag, name);
                for choice in &reference.choices {
                    let fields = if let Kind::Object(class) = &*choice.kind {
                        self.fields.get(class).cloned()
                    } else {
                        None
                    };
                    for (position, part) in choice.parts.iter().enumerate() {
                        let field = fields.as_ref().and_then(|fields| fields.get(position.checked_sub(1)?));
                        let name = field
                            .map_or_else(|| name.clone(), |field| format!("{name}.{}", field.name).into());
                        write(self, (choice.number, position), part, &name);
                    }
                }
            }
            Val::Unread | Val::Varying => {}
        }
    }

    fn write_leaf(&mut self, home: Home, path: &Path, value: Value, name: &Name) {
        let (key, depth) = ((home, path.clone()), self.homes.list[home.0].0);
        match self.homes.variables.get(&key) {
            Some(&variable) => self.b.set(variable, value),
            None if depth == self.depth() => {
                self.homes.variables.insert(key, self.b.declare(name.clone(), value));
            }
            None => {
                let (ty, outlives) = (self.b.ty(value), self.is_visible(value, depth));
                let variable = self.b.at_depth(depth, |b| {
                    // A stand-in for an array would seem to be one more that the variable may hold.
                    let initial = match ty {
                        Type::Scalar(scalar) => b.int(scalar, 0),
                        Type::Array(_) if outlives => value,
                        Type::Array(element) => {
                            let none = b.literal(0u64);
                            b.op(Op::Alloc(element), &[none])
                        }
                    };
                    b.declare(name.clone(), initial)
                });
                self.homes.variables.insert(key, variable);
                self.b.set(variable, value);
            }
        }
    }

    /// Whether a value may be used in the open region at this depth.
    fn is_visible(&self, value: Value, depth: usize) -> bool {
        // Regions open in the order of their numbers.
        self.b.open_regions()[..=depth].binary_search(&self.b.region_of(value)).is_ok()
    }

    /// Whether a value is that of a reduction so far. It must be read anew wherever paths meet: a test of the older value,
    /// beside an assignment that keeps the newer, would not look like a running best.
    fn is_running(&self, home: Home, value: Value) -> bool {
        self.homes.list[home.0].0 < self.parallel_depth
            && !self.is_visible(value, self.parallel_depth - 1)
            && matches!(self.b.expression(value), Some((Op::Get(_), _)))
    }

    /// What a home holds, by an outline of it. The leaves that vary or are out of sight are fetched.
    pub(super) fn read_home(&mut self, home: Home, outline: &Val) -> Val {
        self.read_at(home, &mut Path::new(), outline)
    }

    fn read_at(&mut self, home: Home, path: &mut Path, outline: &Val) -> Val {
        match outline {
            &Val::Leaf(value) if self.is_visible(value, self.depth()) && !self.is_running(home, value) => {
                Val::Leaf(value)
            }
            Val::Leaf(_) | Val::Varying => match self.homes.variables.get(&(home, path.clone())) {
                Some(&variable) => Val::Leaf(self.b.get(variable)),
                None => Val::Unread,
            },
            Val::Unread => Val::Unread,
            Val::Reference(reference) => {
                let mut read = |step, outline| {
                    path.push(step);
                    let val = self.read_at(home, path, outline);
                    path.pop();
                    val
                };
                let tag = read(TAG, &reference.tag);
                let mut choices = Vec::new();
                for choice in &reference.choices {
                    let parts =
                        choice.parts.iter().enumerate().map(|(at, part)| read((choice.number, at), part));
                    choices.push(choice.with_parts(parts.collect()));
                }
                Val::Reference(Rc::new(Reference { tag, choices }))
            }
        }
    }
}

impl Choice {
    fn with_parts(&self, parts: Vec<Val>) -> Self {
        Self { number: self.number, kind: self.kind.clone(), parts, origins: self.origins.clone() }
    }
}

impl Val {
    /// An outline of what may be this value or the other.
    pub fn or(&self, other: &Self) -> Self {
        match (self, other) {
            _ if self == other => self.clone(),
            (Self::Unread, _) | (_, Self::Unread) => Self::Unread,
            (Self::Reference(a), Self::Reference(b)) => {
                let mut choices = a.choices.clone();
                for choice in &b.choices {
                    match choices.binary_search_by_key(&choice.number, |known| known.number) {
                        Ok(at) => {
                            let known = &mut choices[at];
                            known
                                .parts
                                .iter_mut()
                                .zip(&choice.parts)
                                .for_each(|(part, other)| *part = part.or(other));
                            known.origins.extend(&choice.origins);
                        }
                        Err(at) => choices.insert(at, choice.clone()),
                    }
                }
                Self::Reference(Rc::new(Reference { tag: a.tag.or(&b.tag), choices }))
            }
            (Self::Reference(_), _) | (_, Self::Reference(_)) => Self::Unread,
            _ => Self::Varying,
        }
    }

    /// An outline for a variable that a loop assigns. Tags and the starts of arrays likely stay as they are.
    pub fn loosened(&self) -> Self {
        let Self::Reference(reference) = self else { return self.or(&Self::Varying) };
        let loosen = |choice: &Choice| {
            let kept = usize::from(matches!(*choice.kind, Kind::Array(..)));
            let (start, rest) = choice.parts.split_at(kept);
            choice.with_parts(start.iter().cloned().chain(rest.iter().map(Self::loosened)).collect())
        };
        let choices = reference.choices.iter().map(loosen).collect();
        Self::Reference(Rc::new(Reference { tag: reference.tag.clone(), choices }))
    }
}
