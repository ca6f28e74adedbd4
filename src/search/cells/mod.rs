//! Cells: running the network under test exactly, and bounding only its baseline.
//!
//! The points that a network rounds to the same inputs form a *cell*, on which it is constant. So it
//! runs once for each cell. The baseline runs on the corners, which neighbours share, and
//! [can't stray far](crate::bounds::Shortened::strays) from those. That clears most cells, and the
//! few others go back to the search as tiles. Cells on which the baseline is constant too, or which have
//! a property in its place, are *flat*, and need no corners.

mod bricks;
mod ceilings;
mod lattice;
mod layout;
mod run;

pub(crate) use lattice::Lattice;
pub(crate) use layout::Layout;
pub(crate) use run::{RanCells, run};
