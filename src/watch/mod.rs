//! The one handle that long work holds: it shows its progress there, and asks it whether to stop
//! and how much memory is left.

mod handle;
mod memory;
mod pace;
mod progress;

#[cfg(feature = "cli")]
pub(crate) use handle::STOPPED;
pub(crate) use handle::Watch;
pub(crate) use memory::{Room, parse_size};
pub(crate) use pace::Pace;
pub(crate) use progress::Forecast;
pub use progress::{Observer, Progress};
