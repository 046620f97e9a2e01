//! Classes, as much of them as lowering needs.

mod decode;
mod instr;
mod lambda;
mod library;
mod read;
mod stand_ins;

pub(crate) use instr::{Arithmetic, CallSite, Instr, Literal, Test};
pub use instr::{Invocation, Member};
pub use lambda::Lambda;
pub use library::{Library, Loader};
pub(crate) use stand_ins::{ENUM, OBJECT, STRING, is_in_jdk};

use crate::{
    descriptor::{Name, Signature, dotted, spelled},
    flow::Flow,
    output::Call,
};
use std::{
    ops::Range,
    sync::{Arc, OnceLock},
};
use trefoil_ir::{Loc, Source};

/// How Eclipse's compiler starts the names of the table for a switch on an enum, and of the method that fills it.
pub(crate) const SWITCH_TABLE: &str = "$SWITCH_TABLE$";

/// A class or an interface. Two are equal if their names are.
pub struct Class {
    /// Its internal name.
    pub name: Name,
    pub(crate) parent: Option<Name>,
    pub(crate) interfaces: Vec<Name>,
    pub(crate) fields: Vec<Declared>,
    pub(crate) methods: Vec<Arc<Method>>,
    /// Whether Trefoil knows that the parents are all of them. It does not for a JDK class that it cannot read.
    pub(crate) is_known: bool,
}

impl Class {
    /// Its own methods.
    pub fn methods(&self) -> &[Arc<Method>] {
        &self.methods
    }

    pub(crate) fn method(&self, name: &str, descriptor: &str) -> Option<&Arc<Method>> {
        self.methods.iter().find(|method| &*method.id.name == name && &*method.id.descriptor == descriptor)
    }
}

impl PartialEq for Class {
    fn eq(&self, other: &Self) -> bool {
        self.name == other.name
    }
}

impl Eq for Class {}

impl std::hash::Hash for Class {
    fn hash<H: std::hash::Hasher>(&self, state: &mut H) {
        self.name.hash(state);
    }
}

/// A field, where it is declared.
#[derive(Clone)]
pub(crate) struct Declared {
    pub id: Member,
    pub is_static: bool,
    pub is_final: bool,
    /// What a static field holds before its class's initialiser runs.
    pub constant: Option<Literal>,
}

/// A method, where it is declared.
pub struct Method {
    /// Its class, name and descriptor.
    pub id: Member,
    /// Whether it has no receiver.
    pub is_static: bool,
    /// Whether the compiler made it up.
    pub is_synthetic: bool,
    /// The parameters' names, if the class file has them.
    pub param_names: Vec<Option<Name>>,
    pub(crate) reach: Reach,
    pub(crate) code: Option<Code>,
    /// The source file. Without one, a place is named by its method.
    pub(crate) file: Option<Arc<Source>>,
    /// Whether stack traces leave it out.
    pub(crate) is_hidden: bool,
    pub(crate) marks: Marks,
    pub(crate) flow: OnceLock<trefoil_ir::Result<Arc<Flow>>>,
}

/// What Trefoil's annotations say of a method.
#[derive(Clone, Copy, Default)]
pub(crate) struct Marks {
    /// Whether it runs on the host, and then whether it may write its arrays.
    pub host: Option<bool>,
    /// How many copies of it a circuit has.
    pub instances: Option<i32>,
}

impl Declared {
    /// A final field of objects.
    pub fn component(id: Member) -> Self {
        Self { id, is_static: false, is_final: true, constant: None }
    }
}

/// Who may override a method.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Reach {
    Private,
    Package,
    Everywhere,
}

#[derive(Default)]
pub(crate) struct Code {
    /// Jumps, and all else that names an instruction, do so by its position here.
    pub instrs: Vec<Instr>,
    /// For each instruction, its line or 0.
    pub lines: Vec<u32>,
    pub names: Vec<(Scope, Name)>,
    /// The variables that are marked `@Parallel`.
    pub marks: Vec<Scope>,
    /// The calls of accessors in record patterns, and where a `MatchException` is made of what they throw.
    pub accessors: Vec<(Range<usize>, usize)>,
    /// A construct that rules the whole method out: its instruction, what it is, and what to write instead.
    pub obstacle: Option<(usize, &'static str, &'static str)>,
}

/// Where a local variable holds a value.
#[derive(Clone)]
pub(crate) struct Scope {
    pub slot: u16,
    pub instrs: Range<usize>,
}

impl Code {
    pub fn name(&self, slot: u16, at: usize) -> Option<&Name> {
        let named = self.names.iter().find(|(scope, _)| scope.slot == slot && scope.instrs.contains(&at));
        named.map(|(_, name)| name)
    }
}

impl Method {
    /// The name and the parameters' types, as in `saxpy(float, float[])`.
    pub fn spelled(&self) -> String {
        self.id.spelled_call()
    }

    pub(crate) fn line(&self, at: usize) -> u32 {
        self.code.as_ref().and_then(|code| code.lines.get(at)).copied().unwrap_or(0)
    }

    /// A line of this method, for a stack trace.
    pub(crate) fn call(&self, line: u32) -> Call {
        Call { method: self.id.clone(), file: self.file.as_ref().map(|file| file.name.clone()), line }
    }

    pub(crate) fn loc(&self, at: usize) -> Loc {
        match (&self.file, self.line(at)) {
            (Some(file), line @ 1..) => Loc::new(file, line, 0),
            (_, line) => {
                let name = format!("{}.{}", dotted(&self.id.class), self.id.name);
                Loc::new(&Arc::new(Source { name, first_line: 1, text: String::new() }), line, 0)
            }
        }
    }
}

impl Member {
    pub(crate) fn spelled_call(&self) -> String {
        let params: Vec<String> = Signature::of(&self.descriptor).params.into_iter().map(spelled).collect();
        format!("{}({})", self.name, params.join(", "))
    }
}
