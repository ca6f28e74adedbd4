//! Tiles that wait for their turn, within a budget of memory.

use crate::plan::Plan;
use crate::search::context::Budget;
use crate::search::region::Task;

/// The last task is taken first.
pub(super) struct Stack<'a> {
    plan: &'a Plan,
    budget: Budget,
    tasks: Vec<Task>,
    /// The memory that their programs take. Those that tasks share count for each.
    program_bytes: u64,
    /// So many of the first tasks are known to have lost their programs.
    stripped: usize,
}

impl<'a> Stack<'a> {
    pub fn new(plan: &'a Plan, budget: Budget) -> Self {
        Self { plan, budget, tasks: Vec::new(), program_bytes: 0, stripped: 0 }
    }

    /// Whether its tiles alone take too much. Nothing can be dropped from those.
    pub fn is_overfull(&self) -> bool {
        let each = self.tasks.first().map_or(0, Task::bytes_of_tile);
        each * self.tasks.len() as u64 > self.budget.tiles
    }

    /// Where there is no room for its programs, the tasks that will wait longest lose theirs.
    pub fn push(&mut self, task: Task) {
        self.program_bytes += task.bytes_of_programs(self.plan);
        while self.program_bytes > self.budget.programs
            && let Some(older) = self.tasks.get_mut(self.stripped)
        {
            self.program_bytes -= older.bytes_of_programs(self.plan);
            older.drop_programs(self.plan);
            self.stripped += 1;
        }
        self.tasks.push(task);
    }

    pub fn extend(&mut self, tasks: impl IntoIterator<Item = Task>) {
        tasks.into_iter().for_each(|task| self.push(task));
    }

    pub fn pop(&mut self) -> Option<Task> {
        self.tasks.len().checked_sub(1).map(|last| self.remove(last))
    }

    /// The task that would wait longest, which is usually the largest, unless it is the only one.
    pub fn pop_oldest(&mut self) -> Option<Task> {
        (self.tasks.len() > 1).then(|| self.remove(0))
    }

    pub fn into_tasks(self) -> Vec<Task> {
        self.tasks
    }

    fn remove(&mut self, index: usize) -> Task {
        let task = self.tasks.remove(index);
        self.program_bytes -= task.bytes_of_programs(self.plan);
        self.stripped -= usize::from(index < self.stripped);
        task
    }
}
