//! Tiles that wait for their turn, within a budget of memory.

use crate::plan::Plan;
use crate::search::region::Task;

/// The last task is taken first.
pub(super) struct Stack<'a> {
    plan: &'a Plan,
    tasks: Vec<Task>,
    /// The memory that their programs take, and may take. Those that tasks share count for each.
    program_bytes: u64,
    most_program_bytes: u64,
    most_tile_bytes: u64,
}

impl<'a> Stack<'a> {
    pub fn new(plan: &'a Plan, [most_tile_bytes, most_program_bytes]: [u64; 2]) -> Self {
        Self { plan, tasks: Vec::new(), program_bytes: 0, most_program_bytes, most_tile_bytes }
    }

    /// Whether its tiles alone take too much. Nothing can be dropped from those.
    pub fn is_overfull(&self) -> bool {
        let each = self.tasks.first().map_or(0, Task::bytes_of_tile);
        each * self.tasks.len() as u64 > self.most_tile_bytes
    }

    /// Where there is no room for its programs, the tasks that will wait longest lose theirs.
    pub fn push(&mut self, task: Task) {
        self.program_bytes += task.bytes_of_programs(self.plan);
        for older in &mut self.tasks {
            if self.program_bytes <= self.most_program_bytes {
                break;
            }
            self.program_bytes -= older.bytes_of_programs(self.plan);
            older.drop_programs(self.plan);
        }
        self.tasks.push(task);
    }

    pub fn extend(&mut self, tasks: impl IntoIterator<Item = Task>) {
        tasks.into_iter().for_each(|task| self.push(task));
    }

    pub fn pop(&mut self) -> Option<Task> {
        self.tasks.pop().inspect(|task| self.program_bytes -= task.bytes_of_programs(self.plan))
    }

    /// The task that would wait longest, which is usually the largest, unless it is the only one.
    pub fn pop_oldest(&mut self) -> Option<Task> {
        let oldest = (self.tasks.len() > 1).then(|| self.tasks.remove(0));
        oldest.inspect(|task| self.program_bytes -= task.bytes_of_programs(self.plan))
    }

    pub fn take_all(&mut self) -> Vec<Task> {
        self.program_bytes = 0;
        std::mem::take(&mut self.tasks)
    }
}
