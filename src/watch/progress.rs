//! What an observer hears, and the estimate of the time that is left.

use std::time::{Duration, Instant};

use crate::number::Count;

/// The recent pace is that of an eighth of the time so far, within these limits, or up to twice that.
const RECENT: [Duration; 2] = [Duration::from_secs(1), Duration::from_secs(30)];

/// Follows a run. Its methods are called on the thread that started the run.
pub trait Observer: Send + Sync {
    /// Something that the user should know, and that is not an error.
    fn notice(&self, _message: &str) {}

    /// Called as each stage of the work starts, and then several times a second.
    fn progress(&self, _progress: &Progress) {}

    /// Asked several times a second. A run that is told to stop saves its checkpoint and returns.
    fn should_stop(&self) -> bool {
        false
    }
}

/// How far a stage of a run has come.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Progress {
    /// The points that it faces; `None` where they are infinitely many.
    pub points: Option<Count>,
    /// The share of them that is done, from 0 to 1. For [`worst`](crate::Question::worst) and
    /// [`tune`](crate::Question::tune), it is at least the share of the time limit that is used.
    pub share: f64,
    /// The share that a checkpoint already held.
    pub resumed_share: f64,
    /// The time since it started or resumed; zero at the first call.
    pub elapsed: Duration,
    /// About how long it will go on. `None` where the share doesn't tell, as in a proof or a stall.
    pub left: Option<Duration>,
    /// From [`worst`](crate::Question::worst): the least and the most that the worst error can be.
    pub bracket: Option<[f64; 2]>,
    /// From [`tune`](crate::Question::tune): what it has found and what it is doing, in words.
    /// [Around](crate::Question::around) the rows of a table: how many hold, fail and stay open.
    pub status: Option<String>,
    /// In a run of several stages, what a later one is for, as in `proving the claim`.
    pub doing: Option<&'static str>,
}

/// What the share of a stage says of its time.
#[derive(Clone, Copy)]
pub(crate) enum Forecast {
    /// Equal shares take about equally long.
    Steady,
    /// Nothing: the last millionth may take longer than all the rest.
    Uneven,
    /// It ends after this long, if not before.
    Within(Duration),
}

pub(super) struct Stage {
    pub shown: Progress,
    forecast: Forecast,
    started: Instant,
    /// Two earlier times, each with its share. The recent pace is that since the first.
    marks: [(Duration, f64); 2],
}

impl Stage {
    pub fn new(shown: Progress, forecast: Forecast) -> Self {
        Self { marks: [(Duration::ZERO, shown.share); 2], shown, forecast, started: Instant::now() }
    }

    /// Goes on with work that is shown as a part of this stage.
    pub fn enter_part(&mut self, doing: Option<&'static str>, forecast: Forecast) {
        self.shown.doing = doing;
        self.forecast = match (self.forecast, forecast) {
            (own @ Forecast::Within(_), _) => own,
            (_, Forecast::Steady) => Forecast::Steady,
            _ => Forecast::Uneven,
        };
    }

    pub fn progress(&mut self) -> Progress {
        self.progress_after(self.started.elapsed().max(Duration::from_nanos(1)))
    }

    fn progress_after(&mut self, elapsed: Duration) -> Progress {
        let Progress { mut share, resumed_share, .. } = self.shown;
        if elapsed - self.marks[1].0 >= (elapsed / 8).clamp(RECENT[0], RECENT[1]) {
            self.marks = [self.marks[1], (elapsed, share)];
        }
        let pace_since =
            |(time, before): (Duration, f64)| (share - before) / (elapsed - time).as_secs_f64();
        // Easy parts often go first, so the slower of the two paces is the better guess.
        let pace = pace_since((Duration::ZERO, resumed_share)).min(pace_since(self.marks[0]));
        let mut left = None;
        match self.forecast {
            Forecast::Steady => left = Duration::try_from_secs_f64((1.0 - share) / pace).ok(),
            Forecast::Within(limit) => share = share.max(elapsed.div_duration_f64(limit)).min(1.0),
            Forecast::Uneven => {}
        }
        Progress { share, elapsed, left, ..self.shown.clone() }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The seconds that are said to be left after each second, at which so much is done.
    fn estimates(forecast: Forecast, shares: &[f64]) -> Vec<Option<f64>> {
        let mut stage = Stage::new(Progress::default(), forecast);
        let estimate = |(seconds, &share)| {
            stage.shown.share = share;
            Some(stage.progress_after(Duration::from_secs(seconds)).left?.as_secs_f64().round())
        };
        (1..).zip(shares).map(estimate).collect()
    }

    #[test]
    fn the_time_left_follows_a_run_that_slows_down_or_stalls() {
        let shares = [0.25, 0.5, 0.51, 0.999, 0.999];
        let expected = [Some(3.0), Some(2.0), Some(49.0), Some(0.0), None];
        assert_eq!(estimates(Forecast::Steady, &shares), expected);
        assert_eq!(estimates(Forecast::Uneven, &shares), [None; 5]);
    }
}
