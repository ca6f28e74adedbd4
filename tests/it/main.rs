//! Tests that drive the public API and the program. They share one binary, as linking is slow.

#[cfg(unix)]
mod audit;
#[cfg(unix)]
mod baselines;
#[cfg(unix)]
mod c;
mod cheapest;
mod cli;
#[cfg(unix)]
mod cluster;
mod compare;
mod corrections;
mod coverage;
#[cfg(unix)]
mod files;
mod html;
mod identify;
mod info;
mod layers;
#[cfg(unix)]
mod layout;
mod limits;
mod manual;
mod mean;
mod program;
#[cfg(unix)]
mod proofs;
mod properties;
mod quantizers;
mod reading;
#[cfg(unix)]
mod resubmit;
#[cfg(unix)]
mod rows;
#[cfg(unix)]
mod slurm;
mod stored;
mod study;
mod theorems;
mod tune;
#[cfg(unix)]
mod vnncomp;
#[cfg(unix)]
mod worst;
