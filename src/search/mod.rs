//! Working through the tiles of a grid: planning, scheduling, cutting and cross-checking.

mod audit;
mod batch;
mod both;
mod cells;
pub(crate) mod check;
mod confirm;
pub(crate) mod engines;
pub(crate) mod frontier;
pub(crate) mod goal;
mod hunt;
mod judging;
mod ledger;
mod linearized;
pub(crate) mod open;
mod outlook;
pub(crate) mod plan;
mod points;
pub(crate) mod random;
mod region;
mod rows;
pub(crate) mod settings;
pub(crate) mod summary;
pub(crate) mod walk;
mod watch;
mod worker;

pub(crate) use both::Both;
pub(crate) use cells::{Cell, Survey};
pub(crate) use engines::Engines;
pub(crate) use frontier::lock;
pub(crate) use plan::Plan;
pub(crate) use rows::run_rows;
pub(crate) use settings::thread_pool;
pub use settings::{Observer, Progress, Settings};
pub(crate) use watch::watch;
