//! `Tasks.scope` and `spawn`, and the threads of locales.

use super::{
    Lowerer, Lowering, Stop, reached,
    value::{Kind, Origin, Val},
};
use crate::class::{Invocation, Member, Method};
use std::{collections::BTreeSet, sync::Arc};
use trefoil_ir::{Op, Piece, Task};

pub(super) const TASKS: &str = "trefoil/Tasks";
/// The class of the program that locales make together.
pub const ENSEMBLE: &str = "trefoil/Ensemble";

/// The scopes and tasks that are open.
#[derive(Default)]
pub(super) struct Tasks {
    /// The number of the scope that may spawn here, and how many there have been.
    scope: Option<usize>,
    scopes: usize,
    /// Each with the depth of its region. It is named after the first method with the most instances.
    open: Vec<(usize, Option<Task>)>,
    locales: Vec<Locale>,
}

struct Locale {
    name: String,
    /// The pools that its threads touch, and those that they write.
    touched: BTreeSet<Origin>,
    written: BTreeSet<Origin>,
}

impl Tasks {
    /// That of the innermost task's region, or 0.
    pub fn depth(&self) -> usize {
        self.open.last().map_or(0, |&(depth, _)| depth)
    }
}

impl Lowerer<'_, '_> {
    pub(super) fn task_method(&mut self, method: &Member, arguments: &[Val]) -> Lowering {
        match (&*method.name, arguments) {
            ("scope", [body]) => self.scope(body),
            ("spawn", [scope, task]) => self.spawn(scope, task),
            ("within", [name, threads]) => self.locale(name, threads),
            _ => self.unsupported_call(method),
        }
    }

    fn scope(&mut self, body: &Val) -> Lowering {
        self.tasks.scopes += 1;
        let (loc, outer) = (self.b.loc.clone(), self.tasks.scope.replace(self.tasks.scopes));
        let arguments = vec![body.clone(), self.plain(Kind::Scope(self.tasks.scopes))];
        self.b.begin(&[]);
        let method = Member::new("trefoil/Tasks$Body", "run", "(Ltrefoil/Tasks;)V");
        let end = reached(self.invoke(Invocation::Virtual, &method, arguments))?;
        let region = self.b.end(&[]);
        (self.b.loc, self.tasks.scope) = (loc, outer);
        self.b.push(Op::Scope, &[], &[region]);
        end.ok_or(Stop::Diverged)?;
        self.state = self.read_state(self.state.clone());
        Ok(())
    }

    fn spawn(&mut self, scope: &Val, task: &Val) -> Lowering {
        if self.tasks.scope.is_none_or(|number| scope.kind() != Some(&Kind::Scope(number))) {
            let help = "spawn from the body of that scope itself, or open a scope here";
            return self.refuse("this spawns into a scope other than the innermost of its own task", help);
        }
        let task = self.as_reference(task)?;
        let task = Val::Reference(self.non_null_saying(&task, Some("task"))?.into());
        let (state, loc, scope) = (self.state.clone(), self.b.loc.clone(), self.tasks.scope.take());
        let (first_write, first_home) = (self.writes.len(), self.homes.next());
        self.b.begin(&[]);
        self.tasks.open.push((self.depth(), None));
        reached(self.run_program(task))?;
        let (named, region) = (self.tasks.open.pop().and_then(|(_, named)| named), self.b.end(&[]));
        (self.state, self.b.loc, self.tasks.scope) = (state, loc.clone(), scope);
        if self.writes[first_write..]
            .iter()
            .any(|written| matches!(*written, Origin::Cell(cell) if cell < first_home))
        {
            return self.refuse(
                "this task replaces a row of an array that its creator has made",
                "copy the elements",
            );
        }
        // No line of the user's spawns a locale's thread, so it stands where it starts.
        if self.b.loc.source.is_none() {
            let start =
                self.b[region].insts.iter().map(|&inst| &self.b[inst].loc).find(|loc| loc.source.is_some());
            self.b.loc = start.cloned().unwrap_or_default();
        }
        let unnamed = || Task {
            name: self.tasks.locales.last().map_or("task", |last| &last.name).into(),
            instances: 1,
        };
        self.b.push(Op::Spawn(Arc::new(named.unwrap_or_else(unnamed))), &[], &[region]);
        self.b.loc = loc;
        Ok(())
    }

    fn run_program(&mut self, program: Val) -> Lowering {
        let method = Member::new("trefoil/Device$Program", "run", "()V");
        self.invoke(Invocation::Virtual, &method, vec![program]).map(drop)
    }

    /// Takes note of a call.
    pub(super) fn note_in_task(&mut self, method: &Method) -> Lowering {
        let count = method.marks.instances.unwrap_or(1);
        let Some(instances) =
            u32::try_from(count).ok().filter(|count| (1..=Task::MAX_INSTANCES).contains(count))
        else {
            let message = format!("`{}` is marked `@Instances({count})`", method.spelled());
            return self.refuse(message, format!("give a number from 1 to {}", Task::MAX_INSTANCES));
        };
        if let Some((_, named)) = self.tasks.open.last_mut()
            && !method.is_synthetic
            && named.as_ref().is_none_or(|known| known.instances < instances)
        {
            *named = Some(Task { name: method.id.name.to_string(), instances });
        }
        Ok(())
    }

    /// Spawns a locale's threads, and sees that it keeps to its own memory.
    fn locale(&mut self, name: &Val, threads: &Val) -> Lowering {
        let Some(Kind::Text(name)) = name.kind() else { return self.malformed("a locale has no name") };
        let name = name
            .0
            .iter()
            .filter_map(|piece| if let Piece::Text(text) = piece { Some(&**text) } else { None });
        let (first_read, first_write) = (self.reads.len(), self.writes.len());
        self.tasks.locales.push(Locale {
            name: name.collect(),
            touched: BTreeSet::new(),
            written: BTreeSet::new(),
        });
        self.run_program(threads.clone())?;

        let pools = |origins: &[Origin]| {
            origins.iter().copied().filter(|origin| matches!(origin, Origin::Pool(_))).collect()
        };
        let (own, others) = self.tasks.locales.split_last_mut().expect("it was pushed");
        own.written = pools(&self.writes[first_write..]);
        own.touched = &own.written | &pools(&self.reads[first_read..]);
        let meets = |other: &&mut Locale| {
            !(other.written.is_disjoint(&own.touched) && other.touched.is_disjoint(&own.written))
        };
        if let Some(other) = others.iter_mut().find(meets) {
            let message =
                format!("the locales `{}` and `{}` share an array, and one writes it", other.name, own.name);
            return self
                .refuse(message, "a locale's memory is private, so send the values through a channel");
        }
        Ok(())
    }
}
