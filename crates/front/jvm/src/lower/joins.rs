//! Where paths meet: at the end of a labelled region, which each path leaves with its state.

use super::{
    Lowerer, Lowering, Stop,
    homes::Home,
    reached,
    value::{Choice, Origin, Reference, Val},
};
use crate::{descriptor::Name, flow::Web};
use std::collections::BTreeMap;
use trefoil_ir::{Label, MAX_NESTING, Op, Value};

/// The most kinds that one reference may have.
const MAX_CHOICES: usize = 256;

/// What the variables hold at a point of a method.
#[derive(Clone, Default, PartialEq)]
pub(super) struct State {
    pub locals: BTreeMap<Web, Val>,
    pub stack: Vec<Val>,
    /// What outlives calls: the elements of small arrays of references, and fields that are being set.
    pub cells: BTreeMap<Home, Val>,
}

impl State {
    /// An outline of what may be this state or the other.
    pub fn or(mut self, other: &Self) -> Self {
        fn merge<K: Ord + Copy>(own: &mut BTreeMap<K, Val>, other: &BTreeMap<K, Val>) {
            for (&key, val) in other {
                own.entry(key).and_modify(|known| *known = known.or(val)).or_insert_with(|| val.clone());
            }
        }
        merge(&mut self.locals, &other.locals);
        merge(&mut self.cells, &other.cells);
        self.stack.iter_mut().zip(&other.stack).for_each(|(own, other)| *own = own.or(other));
        self
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Target {
    Block(usize),
    Return,
}

/// An open labelled region.
pub(super) struct Join {
    label: Label,
    /// Of the region around it.
    depth: usize,
    /// What waits on the stack, and is the same on all paths.
    waiting: Vec<Val>,
    stack_homes: Vec<Home>,
    /// The state at each way out.
    pub edges: Vec<State>,
}

impl Lowerer<'_, '_> {
    pub(super) fn open_join(&mut self) -> Lowering<Join> {
        let depth = self.depth();
        if depth >= MAX_NESTING {
            let message = format!("calls, loops and branches nest more than {MAX_NESTING} deep");
            return self.refuse(message, "write them one after another");
        }
        self.b.begin(&[]);
        Ok(Join {
            label: self.b.label(),
            depth,
            waiting: Vec::new(),
            stack_homes: Vec::new(),
            edges: Vec::new(),
        })
    }

    /// Opens the region that a block of the current method follows.
    pub(super) fn open_join_before(&mut self, block: usize) -> Lowering {
        let mut join = self.open_join()?;
        let (operands, ways_in) =
            (&self.frame().flow.operands, &self.frame().flow.blocks[block].predecessors);
        let is_agreed = |&(height, source): &(usize, &usize)| {
            ways_in.iter().all(|&from| operands.leaving[from][height] == *source)
        };
        let agreed = operands.entering[block].iter().enumerate().take_while(is_agreed).count();
        join.waiting = self.state.stack.iter().take(agreed).cloned().collect();
        self.frame_mut().joins.push((Target::Block(block), join));
        Ok(())
    }

    /// Leaves the region with a state. If its end comes next anyway, that takes no `Exit`.
    pub(super) fn leave(&mut self, join: &mut Join, state: State, is_at_end: bool) {
        while join.stack_homes.len() < state.stack.len() {
            join.stack_homes.push(self.homes.add(join.depth, "value".into()));
        }
        for (height, (&home, val)) in join.stack_homes.iter().zip(&state.stack).enumerate() {
            if join.waiting.get(height) != Some(val) {
                self.write_home(home, val);
            }
        }
        join.edges.push(state);
        if !is_at_end {
            self.b.exit(join.label);
        }
    }

    /// Ends the region, and returns the states that leave it.
    pub(super) fn end_join(&mut self, join: &mut Join) -> Vec<State> {
        let region = self.b.end(&[]);
        self.b.push(Op::Block(join.label), &[], &[region]);
        std::mem::take(&mut join.edges)
    }

    /// Ends the region, and returns the state after it.
    pub(super) fn close_join(&mut self, mut join: Join) -> Lowering<State> {
        let mut edges = self.end_join(&mut join).into_iter();
        let first = edges.next().ok_or(Stop::Diverged)?;
        let mut outline = edges.fold(first, |outline, edge| outline.or(&edge));
        for (val, &home) in outline.stack.iter_mut().zip(&join.stack_homes) {
            *val = self.read_home(home, val);
        }
        let state = self.read_state(outline);
        let is_unwieldy =
            |val: &Val| matches!(val, Val::Reference(reference) if reference.choices.len() > MAX_CHOICES);
        if state.stack.iter().chain(state.locals.values()).any(is_unwieldy) {
            let message = format!("a reference may be any of more than {MAX_CHOICES} objects or classes");
            return self.refuse(message, "put the objects in an array, and choose an index");
        }
        Ok(state)
    }

    /// Fetches what varies in an outline's variables and cells.
    pub(super) fn read_state(&mut self, mut outline: State) -> State {
        for (&web, val) in &mut outline.locals {
            *val = self.read_home(self.frame().homes[web], val);
        }
        for (&home, val) in &mut outline.cells {
            *val = self.read_home(home, val);
        }
        outline
    }

    /// Starts a cell, which lasts to the end of the program, or of this parallel iteration or task.
    pub(super) fn new_cell(&mut self, name: Name, val: Val) -> Home {
        let cell = self.homes.add(self.parallel_depth.max(self.tasks.depth()), name);
        self.set_cell(cell, val);
        cell
    }

    pub(super) fn set_cell(&mut self, cell: Home, val: Val) {
        self.writes.push(Origin::Cell(cell));
        self.write_home(cell, &val);
        self.state.cells.insert(cell, val);
    }

    pub(super) fn cell(&mut self, cell: Home) -> Lowering<Val> {
        self.reads.push(Origin::Cell(cell));
        match self.state.cells.get(&cell) {
            Some(val) => Ok(val.clone()),
            None => {
                self.refuse("an object is used that escaped from its constructor", "pass its fields instead")
            }
        }
    }

    /// Lowers the first case whose condition holds, or else the last.
    pub(super) fn first_of<T>(
        &mut self,
        mut cases: Vec<(Value, T)>,
        mut lower: impl FnMut(&mut Self, T) -> Lowering<Option<Val>>,
    ) -> Lowering<Option<Val>> {
        let last = cases.pop().ok_or(Stop::Diverged)?.1;
        if cases.is_empty() {
            return lower(self, last);
        }
        let (mut join, cells) = (self.open_join()?, self.state.cells.clone());
        let mut case = |this: &mut Self, case, is_last| {
            this.state.cells.clone_from(&cells);
            if let Some(result) = reached(lower(this, case))? {
                let state = State {
                    stack: Vec::from_iter(result),
                    cells: this.state.cells.clone(),
                    ..State::default()
                };
                this.leave(&mut join, state, is_last);
            }
            Ok(())
        };
        for (condition, earlier) in cases {
            self.when(condition, |this| case(this, earlier, false))?;
        }
        case(self, last, true)?;
        let mut state = self.close_join(join)?;
        self.state.cells = state.cells;
        Ok(state.stack.pop())
    }

    /// Lowers something for the choice that holds. Choices with equal keys share one case.
    pub(super) fn for_groups<K: PartialEq>(
        &mut self,
        reference: &Reference,
        mut key: impl FnMut(&mut Self, &Choice) -> Lowering<K>,
        mut lower: impl FnMut(&mut Self, K, Reference) -> Lowering<Option<Val>>,
    ) -> Lowering<Option<Val>> {
        let mut groups: Vec<(K, Vec<Choice>)> = Vec::new();
        for choice in &reference.choices {
            let key = key(self, choice)?;
            match groups.iter_mut().find(|(known, _)| *known == key) {
                Some((_, choices)) => choices.push(choice.clone()),
                None => groups.push((key, vec![choice.clone()])),
            }
        }
        let mut cases = Vec::new();
        for (key, choices) in groups {
            let holds =
                self.is_among(reference, |choice| choices.iter().any(|own| own.number == choice.number));
            cases.push((holds, (key, self.narrowed(reference, choices))));
        }
        self.first_of(cases, |this, (key, narrowed)| lower(this, key, narrowed))
    }

    /// Lowers something for the choice that holds.
    pub(super) fn for_choices(
        &mut self,
        reference: &Reference,
        mut lower: impl FnMut(&mut Self, &Choice) -> Lowering<Option<Val>>,
    ) -> Lowering<Option<Val>> {
        self.for_groups(reference, |_, choice| Ok(choice.number), |this, _, one| lower(this, &one.choices[0]))
    }

    /// As [`for_choices`](Self::for_choices), for what always has a value.
    pub(super) fn of_choices(
        &mut self,
        reference: &Reference,
        mut lower: impl FnMut(&mut Self, &Choice) -> Lowering<Val>,
    ) -> Lowering<Val> {
        let val = self.for_choices(reference, |this, choice| lower(this, choice).map(Some))?;
        Ok(val.expect("each case has a value"))
    }

    /// An `If` without an `else`. The state afterwards is whatever `then` left.
    pub(super) fn when(&mut self, condition: Value, then: impl FnOnce(&mut Self) -> Lowering) -> Lowering {
        let loc = self.b.loc.clone();
        self.b.begin(&[]);
        reached(then(self))?;
        let arms = [self.b.end(&[]), self.b.region(&[], |_, _| Vec::new())];
        self.b.loc = loc;
        self.b.push(Op::If, &[condition], &arms);
        Ok(())
    }
}
