//! What the command line and the Python package both need, beside the public interface.

use std::path::{Path, PathBuf};
use std::str::FromStr;
use std::time::Duration;

use crate::error::{Error, Result, quote, refuse};
use crate::number::{Arithmetic, Real};
use crate::question::Claim;
use crate::report::text::{amount, duration, percent};
use crate::watch::Progress;

/// A log gets its first line of progress after this long. The pauses then double.
pub(crate) const FIRST_LINE: Duration = Duration::from_secs(5);
/// The longest pause between two lines of progress in a log.
pub(crate) const LONGEST_SILENCE: Duration = Duration::from_secs(300);

/// The value of `--against`. A name that is both an arithmetic and a file means the arithmetic.
#[derive(Clone)]
#[expect(clippy::large_enum_variant, reason = "a run has one")]
pub(crate) enum Against {
    Arithmetic(Arithmetic),
    File(PathBuf),
}

impl FromStr for Against {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        match text.parse() {
            Ok(arithmetic) => Ok(Self::Arithmetic(arithmetic)),
            Err(_) if Path::new(text).exists() || text.contains(['.', '/']) => {
                Ok(Self::File(text.into()))
            }
            Err(error) => {
                refuse!("there is no file {}, and it is no arithmetic: {error}", quote(text))
            }
        }
    }
}

/// Applies a builder's method where its option was given.
pub(crate) fn given<B, T>(builder: B, option: Option<T>, set: impl FnOnce(B, T) -> B) -> B {
    match option {
        Some(value) => set(builder, value),
        None => builder,
    }
}

/// The `claim`, with the value of `--margin` if that was given.
pub(crate) fn with_margin(claim: Option<Claim>, margin: Option<Real>) -> Result<Option<Claim>> {
    match (claim, margin) {
        (claim, None) => Ok(claim),
        (Some(Claim::SameClass(threshold)), Some(margin)) => {
            Ok(Some(Claim::SameClassWithMargin { threshold, margin }))
        }
        _ => refuse!(
            "--margin says where a baseline is unsure; give it with --same-class, or drop it"
        ),
    }
}

pub(crate) fn seconds(text: &str) -> Result<Duration> {
    match text.parse().map(Duration::try_from_secs_f64) {
        Ok(Ok(duration)) => Ok(duration),
        _ => refuse!("{} is not a number of seconds, as in 90 or 0.5", quote(text)),
    }
}

/// The share that is done, and where that tells them, the rate and the time that is left.
pub(crate) fn describe(progress: &Progress) -> String {
    let seconds = progress.elapsed.as_secs_f64();
    if let Some(status) = &progress.status {
        return format!("after {}: {status}", duration(seconds));
    }
    if let Some([lower, upper]) = progress.bracket.map(crate::Bracket::shown) {
        return format!("the worst error is from {lower} to {upper}, after {}", duration(seconds));
    }
    let mut line = format!("{} in {}", percent(progress.share), duration(seconds));
    if let Some(left) = progress.left {
        let pace = (progress.share - progress.resumed_share) / seconds;
        let rate = progress.points.as_ref().map(|points| points.to_f64() * pace);
        if let Some(rate) = rate.filter(|rate| rate.is_finite()) {
            line += &format!(", {} points/s", amount(rate));
        }
        line += &format!(", about {} left", duration(left.as_secs_f64()));
    }
    progress.doing.map_or(line.clone(), |doing| format!("{line}; {doing}"))
}
