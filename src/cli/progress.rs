//! Showing how a run goes: a bar on a terminal, and an occasional line in a log.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use indicatif::{ProgressBar, ProgressStyle};

use super::console;
use super::stop::Stop;
use crate::report::text::{percent, points};
use crate::run::client::{FIRST_LINE, LONGEST_SILENCE, describe};
use crate::sync::lock;
use crate::{Observer, Progress};

const BAR_STEPS: u64 = 1000;
const BAR_DELAY: Duration = Duration::from_millis(300);

/// The bar that is on the screen. Like the screen, it belongs to the whole process.
static BAR: Mutex<Option<ProgressBar>> = Mutex::new(None);

/// Takes the bar off the screen, so that text can follow. The next progress brings it back.
pub(super) fn clear() {
    lock(&BAR).take().iter().for_each(ProgressBar::finish_and_clear);
}

/// The program's [`Observer`].
pub(super) struct Watcher {
    stop: Arc<Stop>,
    next_line: Mutex<Duration>,
}

impl Watcher {
    pub fn new(stop: Arc<Stop>) -> Self {
        Self { stop, next_line: Mutex::new(FIRST_LINE) }
    }

    fn announce(&self, progress: &Progress) {
        *lock(&self.next_line) = FIRST_LINE;
        let faced = points(progress.points.as_ref());
        let faced = match progress.doing {
            Some(doing) => format!("{doing} on {faced}"),
            None => format!("{faced} to cover"),
        };
        let has_points = progress.points != Some(0.into());
        console::say(match (progress.bracket, progress.resumed_share) {
            (Some([_, upper]), _) if upper.is_finite() => {
                format!("{faced}; resuming with no error above {upper:.4e}")
            }
            // A share is a rounded sum, so a fresh start need not be at 0 exactly.
            (None, share @ 1e-9..) if has_points => {
                format!("{faced}; resuming at {}", percent(share))
            }
            _ => faced,
        });
    }

    fn log(&self, progress: &Progress) {
        let mut next_line = lock(&self.next_line);
        if progress.elapsed >= *next_line {
            *next_line = progress.elapsed + progress.elapsed.min(LONGEST_SILENCE);
            console::say(describe(progress));
        }
    }
}

impl Observer for Watcher {
    fn notice(&self, message: &str) {
        console::say(format_args!("note: {message}"));
    }

    fn progress(&self, progress: &Progress) {
        if progress.elapsed.is_zero() {
            self.announce(progress);
        } else if progress.elapsed >= BAR_DELAY && !draw(progress) {
            self.log(progress);
        }
    }

    fn should_stop(&self) -> bool {
        self.stop.is_due()
    }
}

/// Returns whether stderr is a terminal that can show a bar.
fn draw(progress: &Progress) -> bool {
    let mut bar = lock(&BAR);
    let bar = bar.get_or_insert_with(|| {
        let style = ProgressStyle::with_template("{bar:24} {wide_msg}");
        ProgressBar::new(BAR_STEPS).with_style(style.expect("the template is valid"))
    });
    bar.set_message(describe(progress));
    bar.set_position((progress.share * BAR_STEPS as f64) as u64);
    !bar.is_hidden()
}
