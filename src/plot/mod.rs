//! What the plots of a page show: a slice of the grid, swept and gathered into pixels.

pub(crate) mod canvas;
pub(crate) mod ruler;
pub(crate) mod slice;
mod slice_sweep;
pub(crate) mod spot;
