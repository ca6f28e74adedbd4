//! Tests that drive the public API and the program. They share one binary, as linking is slow.

mod cli;
#[cfg(unix)]
mod cluster;
mod compare;
mod html;
mod program;
#[cfg(unix)]
mod readme;
#[cfg(unix)]
mod slurm;
mod stored;
mod theorems;
