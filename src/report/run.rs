//! The part of a report that says how the work was done.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use crate::error::{Error, Result, quote, refuse};
use crate::files::FileFacts;

/// How a run went. Unlike the rest of a report, this differs from one run to the next.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Run {
    /// The version of everyfloat.
    pub program: String,
    /// The engine that ran the points; for merged or resumed runs, each that took part.
    pub backend: String,
    /// Its hardware.
    pub device: String,
    /// Why the CPU ran work that was meant for a GPU, or worth one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub fallback: Option<String>,
    /// The GPU's kernels that ran.
    pub kernels: Vec<String>,
    /// Those that failed their self-test or did not compile, each with the reason.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub set_aside: Vec<String>,
    /// The bytes that came back from the GPU.
    pub bytes_read_back: u128,
    /// Points that the GPU left to the host, since they came too near a tie or left a guard.
    pub handed_back: u128,
    /// The number of threads.
    pub threads: usize,
    /// Points that were run one by one.
    pub evaluated: u128,
    /// Points that were accounted for as regions. In a proof, at most 2^128 - 1 are counted.
    pub settled: u128,
    /// Cells that were run. Each stands for all points that the network rounds to the same inputs.
    pub cells: u128,
    /// Those that the second engine ran again.
    pub cells_cross_checked: u128,
    /// The terms and neurons that the evaluated points and cells went through.
    pub work: u128,
    /// The terms and neurons that were bounded over regions.
    pub bounded: u128,
    /// The branches that were bounded where neurons were split.
    pub branches: u128,
    /// How much was to be cross-checked.
    pub check: Option<Check>,
    /// The second engine.
    pub checked_by: Option<Backend>,
    /// Evaluated points that the second engine ran again.
    pub cross_checked: u128,
    /// Points that were run again through the original network.
    pub replayed: u128,
    /// Always 0: a mismatch is an error, and leaves no report.
    pub mismatches: u128,
    /// Wall-clock time, added up over shards and resumptions.
    pub seconds: f64,
    /// Whether a signal or the time limit stopped the run early.
    pub stopped: bool,
    /// Whether a search gave up for lack of memory.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub lacked_memory: bool,
    /// The share of the grid, or of the shard, that is done. Along an infinite axis it goes by width.
    pub share_done: f64,
    /// The number of boxes that a proof left open.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub open_count: Option<usize>,
    /// The largest of those, each as a domain.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub open: Vec<String>,
    /// The share of the grid, or of the shard, that each box of `open` holds.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(crate) open_shares: Vec<f64>,
    /// For a shard that was cut by width, the share of the grid that it holds.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) share_of_grid: Option<f64>,
    /// Each file that was read; for merged or resumed runs, those of all that took part.
    pub files: Vec<FileFacts>,
    /// Whether a release that didn't record its files did some of the work.
    #[serde(default = "unless_stated")]
    pub files_incomplete: bool,
}

/// Each release that records its files also writes whether they are all.
fn unless_stated() -> bool {
    true
}

impl Run {
    /// The most boxes in [`open`](Self::open).
    pub(crate) const LISTED_BOXES: usize = 8;

    /// Adds the work of `other`.
    pub(crate) fn absorb(&mut self, other: &Self) {
        let names = [
            (&mut self.backend, &other.backend),
            (&mut self.device, &other.device),
            (&mut self.program, &other.program),
        ];
        for (ours, theirs) in names {
            for name in theirs.split("; ").filter(|name| !name.is_empty()) {
                if !ours.split("; ").any(|known| known == name) {
                    *ours =
                        if ours.is_empty() { name.to_owned() } else { format!("{ours}; {name}") };
                }
            }
        }
        let counts = [
            (&mut self.evaluated, other.evaluated),
            (&mut self.settled, other.settled),
            (&mut self.cells, other.cells),
            (&mut self.cells_cross_checked, other.cells_cross_checked),
            (&mut self.work, other.work),
            (&mut self.bounded, other.bounded),
            (&mut self.branches, other.branches),
            (&mut self.cross_checked, other.cross_checked),
            (&mut self.replayed, other.replayed),
            (&mut self.bytes_read_back, other.bytes_read_back),
            (&mut self.handed_back, other.handed_back),
        ];
        for (ours, theirs) in counts {
            *ours = ours.saturating_add(theirs);
        }
        self.absorb_files(other);
        self.lacked_memory |= other.lacked_memory;
        let lists = [(&mut self.kernels, &other.kernels), (&mut self.set_aside, &other.set_aside)];
        for (ours, theirs) in lists {
            ours.extend_from_slice(theirs);
            ours.sort();
            ours.dedup();
        }
        self.fallback = self.fallback.take().or_else(|| other.fallback.clone());
        self.checked_by = self.checked_by.or(other.checked_by);
        self.check = self.check.into_iter().chain(other.check).min();
        self.seconds += other.seconds;
    }

    /// Turns the shares of a shard that was cut by width into shares of the grid.
    pub(crate) fn widen_to_grid(&mut self) {
        let Some(scale) = self.share_of_grid.take() else { return };
        self.open_shares.iter_mut().chain([&mut self.share_done]).for_each(|share| *share *= scale);
    }

    /// Adds what another shard has settled and left open. Both must have been widened to the grid.
    pub(crate) fn absorb_open(&mut self, other: &Self) {
        self.share_done = (self.share_done + other.share_done).min(1.0);
        let counts = [self.open_count, other.open_count].into_iter().flatten();
        self.open_count = counts.reduce(usize::saturating_add);
        let listed = |run: &Self| run.open.clone().into_iter().zip(run.open_shares.clone());
        let mut boxes: Vec<_> = listed(self).chain(listed(other)).collect();
        boxes.sort_by(|a, b| b.1.total_cmp(&a.1));
        (self.open, self.open_shares) = boxes.into_iter().take(Self::LISTED_BOXES).unzip();
    }
}

/// Which engine runs the points.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Backend {
    /// A hardware GPU where one can run the job, and otherwise [`Cpu`](Self::Cpu).
    #[default]
    Auto,
    /// Compute shaders, even on a software adapter. The CPU takes over only if no kernel works.
    Gpu,
    /// SIMD. Formats too wide for it run on [`Reference`](Self::Reference).
    Cpu,
    /// Scalar integers.
    Reference,
}

/// How much of the work a second engine repeats.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Check {
    /// Only the reported points.
    Off,
    /// Seeded tiles, for a few percent of the time.
    Sample,
    /// Every evaluated point.
    Full,
}

/// When a GPU gets a kernel that is generated for the network. The results are the same.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Compile {
    /// Once a run has gone on for a while. It goes on while the kernel compiles.
    #[default]
    Auto,
    /// Before the first point, unless the network is too large for one.
    Always,
    /// The GPU interprets the network throughout.
    Never,
}

impl FromStr for Compile {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        match text {
            "auto" => Ok(Self::Auto),
            "always" => Ok(Self::Always),
            "never" => Ok(Self::Never),
            _ => refuse!("can't compile {}: choose from auto, always and never", quote(text)),
        }
    }
}

impl FromStr for Backend {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        match [Self::Auto, Self::Gpu, Self::Cpu, Self::Reference]
            .into_iter()
            .find(|b| b.to_string() == text)
        {
            Some(backend) => Ok(backend),
            None => refuse!(
                "unknown back end {}: choose from auto, gpu, cpu and reference",
                quote(text)
            ),
        }
    }
}

impl FromStr for Check {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        match [Self::Off, Self::Sample, Self::Full]
            .into_iter()
            .find(|check| check.to_string() == text)
        {
            Some(check) => Ok(check),
            None => refuse!("unknown check {}: choose from full, sample and off", quote(text)),
        }
    }
}

impl fmt::Display for Backend {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.pad(&format!("{self:?}").to_lowercase())
    }
}

impl fmt::Display for Check {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.pad(&format!("{self:?}").to_lowercase())
    }
}
