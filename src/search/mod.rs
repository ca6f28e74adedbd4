//! Working through the tiles of a grid. Each module uses only those that are listed above it.

pub(crate) mod random;

pub(crate) mod region;

pub(crate) mod check;

pub(crate) mod context;

mod linear;

pub(crate) mod hunt;

mod cells;

pub(crate) mod goal;

pub(crate) mod ledger;

mod dispatch;

pub(crate) mod walk;

pub(crate) mod rows;
