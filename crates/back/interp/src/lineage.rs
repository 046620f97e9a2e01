//! Which earlier moments are concurrent with the running task.
//!
//! A moment is not if it lies in that task, in an ancestor before that spawned the way down here, or in a task that
//! one of those has waited for by then. Channels order nothing.

/// The position of a task. The call itself is 0.
pub(crate) type TaskId = usize;

#[derive(Default)]
pub(crate) struct Lineage {
    /// At their positions less one. They are forgotten when no scope is open.
    tasks: Vec<Task>,
    /// From which time on each task ran.
    turns: Vec<(u64, TaskId)>,
    open_scopes: usize,
}

struct Task {
    parent: TaskId,
    born: u64,
    /// When its scope ended.
    joined: Option<u64>,
}

impl Lineage {
    pub(crate) fn current(&self) -> TaskId {
        self.turns.last().map_or(0, |&(_, task)| task)
    }

    #[inline]
    pub(crate) fn has_scopes(&self) -> bool {
        self.open_scopes > 0
    }

    pub(crate) fn open_scope(&mut self) {
        self.open_scopes += 1;
    }

    pub(crate) fn close_scope(&mut self, children: &[TaskId], now: u64) {
        children.iter().for_each(|&child| self.tasks[child - 1].joined = Some(now));
        self.open_scopes -= 1;
        if self.open_scopes == 0 {
            *self = Self::default();
        }
    }

    /// Makes a child of the running task, and lets it run.
    pub(crate) fn spawn(&mut self, now: u64) -> TaskId {
        self.tasks.push(Task { parent: self.current(), born: now, joined: None });
        self.switch(self.tasks.len(), now);
        self.tasks.len()
    }

    pub(crate) fn parent(&self) -> TaskId {
        self.tasks[self.current() - 1].parent
    }

    pub(crate) fn switch(&mut self, task: TaskId, now: u64) {
        if task != self.current() {
            self.turns.push((now, task));
        }
    }

    pub(crate) fn is_concurrent(&self, mut time: u64) -> bool {
        let turn = self.turns.partition_point(|&(start, _)| start <= time).checked_sub(1);
        let mut other = turn.map_or(0, |turn| self.turns[turn].1);
        while let Some(&Task { parent, joined: Some(joined), .. }) = self.task(other) {
            (other, time) = (parent, joined);
        }
        let (mut own, mut limit) = (self.current(), u64::MAX);
        while own != other {
            let Some(task) = self.task(own) else { return true };
            (own, limit) = (task.parent, task.born);
        }
        time >= limit
    }

    fn task(&self, id: TaskId) -> Option<&Task> {
        self.tasks.get(id.checked_sub(1)?)
    }
}
