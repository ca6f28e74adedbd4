//! Choosing what the second engine repeats, so that by default it doesn't hold a GPU up.
//!
//! A run that the host can check whole in a few seconds is checked whole. In a longer one, a thread
//! checks samples while it waits for the device: the time that it waits earns it samples, and those
//! that it doesn't get to are dropped. Each arithmetic, and so each kernel, is sampled in any case,
//! and so is the run as a whole at short intervals.

use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use fastrand::Rng;

use crate::number::Arithmetic;
use crate::plan::engines::FULL_CHECK_SECONDS;
use crate::program::{Operation, Program};
use crate::search::context::Context;
use crate::search::region::Task;
use crate::sync::lock;

/// Pruning may leave so little that all of it can be checked. That is assumed until the work so far
/// says otherwise, which takes at least this share of the time that checking everything may take.
const FIRST_SHARE: f64 = 1.0 / 6.0;
const SAMPLE_SECONDS: f64 = 0.01;
/// A thread that is never idle still takes a sample this often.
const SAMPLE_INTERVAL: Duration = Duration::from_millis(400);
/// Idle time is of no use long after it has passed.
const MOST_CREDIT_SECONDS: f64 = 0.5;

/// Whether the second engine repeats a job.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Repeat {
    Never,
    IfIdle,
    Always,
}

/// What the samplers of a run share.
#[derive(Default)]
struct Coverage {
    /// The work of all jobs so far. Infinite once that has been too much to check.
    work: Mutex<f64>,
    /// Those that a sample was sure to run.
    arithmetics: Mutex<Vec<Arithmetic>>,
}

/// Chooses for one thread. Its clones are for the other threads of the run.
#[derive(Clone, Default)]
pub(super) struct Sampler {
    coverage: Arc<Coverage>,
    /// The idle seconds that no sample has been chosen to fill.
    credit: f64,
    last_sample: Option<Instant>,
}

impl Sampler {
    /// How many of the `points` of a task to repeat at most, and how surely.
    pub fn choose(
        &mut self,
        context: &Context,
        task: &Task,
        points: u128,
        rng: &mut Rng,
    ) -> (u128, Repeat) {
        let (checker, cost) = (&context.checkers.tested, task.cost());
        let Some(rate) = checker.engines.idle_check_rate else {
            let sample = checker.points_to_repeat(points, cost, rng);
            return (sample, if sample > 0 { Repeat::Always } else { Repeat::Never });
        };
        let is_new = task.programs.iter().filter(|s| self.coverage.adds(&s.program)).count() > 0;
        if context.prunes && self.coverage.affords(context, rate, points as f64 * cost as f64) {
            return (points, Repeat::Always);
        }
        let sample = points.min((rate * SAMPLE_SECONDS / cost as f64) as u128).max(1);
        if is_new || self.last_sample.is_none_or(|last| last.elapsed() >= SAMPLE_INTERVAL) {
            self.last_sample = Some(Instant::now());
            (sample, Repeat::Always)
        } else if self.credit > 0.0 {
            self.credit -= sample as f64 * cost as f64 / rate;
            (sample, Repeat::IfIdle)
        } else {
            (0, Repeat::Never)
        }
    }

    /// Hears that the thread has waited for the device this long, or checked meanwhile.
    pub fn earn(&mut self, idle: Duration) {
        self.credit = MOST_CREDIT_SECONDS.min(self.credit + idle.as_secs_f64());
    }
}

impl Coverage {
    /// Whether, with this much more `work`, the run still looks short enough to check whole.
    fn affords(&self, context: &Context, rate: f64, work: f64) -> bool {
        let whole = FULL_CHECK_SECONDS * rate * context.engines().threads as f64;
        let (share, mut total) = (context.share_done().max(FIRST_SHARE), lock(&self.work));
        *total = if *total + work <= whole * share { *total + work } else { f64::INFINITY };
        total.is_finite()
    }

    /// Notes the arithmetics that choose a program's kernels, and returns whether one is new.
    fn adds(&self, program: &Program) -> bool {
        let of_layers = program.instructions.iter().filter_map(|step| match &step.operation {
            Operation::Dot(dot) => Some(&dot.arithmetic),
            _ => None,
        });
        let (mut of_layers, mut seen) = (of_layers.peekable(), lock(&self.arithmetics));
        let (before, own) = (seen.len(), of_layers.peek().is_none().then_some(&program.arithmetic));
        for arithmetic in of_layers.chain(own) {
            if !seen.contains(arithmetic) {
                seen.push(*arithmetic);
            }
        }
        seen.len() > before
    }
}
