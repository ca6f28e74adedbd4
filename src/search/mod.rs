//! Working through the tiles of a grid. Start at the main loop, in `walk::worker`: it hands each
//! `region` to a `goal`, runs it through `dispatch`, and enters what is found in the `ledger`.
//!
//! `docs/design.md` gives the job of each module, and the order in which they may use each other.

pub(crate) mod branches;
mod cells;
pub(crate) mod check;
pub(crate) mod context;
mod dispatch;
pub(crate) mod goal;
pub(crate) mod hunt;
pub(crate) mod ledger;
mod linear;
pub(crate) mod random;
pub(crate) mod region;
pub(crate) mod rows;
pub(crate) mod walk;
