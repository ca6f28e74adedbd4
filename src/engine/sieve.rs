//! A sieve judges the points of a job on the device, and holds back the few that need the host.
//!
//! It is a short program on intervals of `f32`, which are rounded outward. A point at which some
//! step is unknown or overflows is *in doubt*. The device counts the points whose verdict is sure and
//! that can't be a record, and lists all others.

use std::ops::Range;

use crate::number::{Format, Value};

/// The least and the most that a number can be. NaN says that it is unknown.
pub(crate) type Span = [f32; 2];
/// The place of a step in its sieve.
pub(crate) type StepId = u32;

/// A step takes about as long as this many terms of a neuron.
const STEP_COST: u64 = 16;

#[derive(Clone, Debug)]
pub(crate) struct Sieve {
    pub steps: Vec<SieveStep>,
    /// A point violates the claim where this is at least +0.
    pub violated: StepId,
    /// A point counts as changed where this is.
    pub changed: StepId,
    pub contests: [Contest; 2],
    pub listed_violations: Listing,
    /// The format of [`SieveStep::Input`].
    pub inputs: Format,
    /// The format of [`SieveStep::Excess`] and [`SieveStep::PerUlp`].
    pub outputs: Format,
    /// Present where the job's points are cells.
    pub cells: Option<Cells>,
}

/// Cells, whose corners are the points of the baseline's job. Nothing is listed or counted. Instead
/// they are grouped into *bricks*, each of which keeps the highest first score of its cells.
#[derive(Clone, Debug)]
pub(crate) struct Cells {
    pub axes: Vec<CellAxis>,
    /// How far each corner of a cell lies from its first, in the baseline's job.
    pub corners: Vec<u32>,
    /// For each output, how far the baseline may stray from the hull of a cell's corners.
    pub strays: Vec<f64>,
    pub bricks: usize,
}

/// An input that has several cells. One at place p along it adds p·`corner_pitch` to the number of
/// its first corner, and (p >> `brick_shift`)·`brick_pitch` to that of its brick.
#[derive(Clone, Copy, Debug)]
pub(crate) struct CellAxis {
    pub input: u32,
    pub corner_pitch: u32,
    pub brick_shift: u32,
    pub brick_pitch: u32,
}

/// A score whose highest point is sought. A point is listed unless its score is surely below `least`,
/// or surely below that of another point.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Contest {
    pub score: StepId,
    /// `None` where no point is sought.
    pub least: Option<f32>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Listing {
    None,
    First,
    All,
}

/// Steps that answer a question give +∞ for yes and -∞ for no.
#[derive(Clone, Debug)]
pub(crate) enum SieveStep {
    Constant(Span),
    /// A span for each value of this input.
    Table(usize, Vec<Span>),
    /// The input, which takes neighbouring values from this one on.
    Input(usize, Value),
    /// Zero if the output is not finite.
    Output(usize),
    /// In doubt if the baseline's output is not finite.
    Baseline(usize),
    /// Whether one of these outputs is not finite.
    IsBroken(Range<usize>),
    /// Whether the first of the largest outputs is not the baseline's, or an output is NaN. In doubt
    /// if one of the baseline's is not finite.
    HasNewLeader,
    Neg(StepId),
    Abs(StepId),
    /// Turns zero into -0, which counts as below +0. Only `Min`, `Max` and `IsMet` may read it.
    Strict(StepId),
    /// Whether it is at least +0.
    IsMet(StepId),
    Add(StepId, StepId),
    Sub(StepId, StepId),
    Mul(StepId, StepId),
    Min(StepId, StepId),
    Max(StepId, StepId),
    /// The error of an output from a target, less the target's distance from the format.
    Excess(StepId, StepId),
    /// The reciprocal of a number's unit in the last place.
    PerUlp(StepId),
    /// Finds the segment of a curve that holds a number, or is in doubt.
    Locate(StepId, Curve),
    /// One of the terms of the segment that was located.
    Term(StepId, usize),
}

/// A function, in segments. Segment k is the one to try for `origin + k / density`, and a little on.
#[derive(Clone, Debug)]
pub(crate) struct Curve {
    pub origin: f32,
    pub density: f32,
    pub segments: Vec<Segment>,
}

/// At each x in `reach`, the function is in a + b·(x - centre) + c·(x - centre)², where the terms
/// are the centre, a, b and c.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Segment {
    pub reach: Span,
    pub terms: [Span; 4],
}

/// What a sieve made of a job. The counts leave out the points that are listed.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Sifted {
    pub violations: u64,
    pub changed: u64,
    pub listed: Vec<Listed>,
    /// With [`Cells`], the most that a score can be in each brick. It is +∞ where a cell is in doubt.
    pub bricks: Vec<f32>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Listed {
    /// Its index in the job.
    pub point: u32,
    /// A hash of its outputs, or zero if the device left those to the host.
    pub mark: u32,
}

impl Sieve {
    /// Within these, all loops of one point stay below the limit of Mesa 22.3.
    pub const MAX_STEPS: usize = 2048;
    pub const MAX_OUTPUTS: usize = 4096;
    pub const MAX_TURNS: usize = 32_768;
    /// The spans of all tables together, which take 16 MiB.
    pub const MAX_SPANS: usize = 1 << 21;

    /// The work of one point, in the units of a program's cost.
    pub fn cost(&self) -> u64 {
        self.steps.len() as u64 * STEP_COST
    }

    /// The turns of the loops within its steps, for a point with so many `outputs`.
    pub fn turns(&self, outputs: usize) -> usize {
        let (axes, corners) =
            self.cells.as_ref().map_or((0, 0), |cells| (cells.axes.len(), cells.corners.len()));
        let of_step = |step: &SieveStep| match step {
            SieveStep::Baseline(_) => axes + corners,
            SieveStep::IsBroken(range) => range.len(),
            SieveStep::HasNewLeader => outputs * (1 + axes + corners),
            _ => 0,
        };
        axes + self.steps.iter().map(of_step).sum::<usize>()
    }
}

/// The first `f32` that is not below `number`.
pub(crate) fn at_least(number: f64) -> f32 {
    let nearest = number as f32;
    if f64::from(nearest) < number { nearest.next_up() } else { nearest }
}

impl Sifted {
    /// Whether both can be true of the same points, if this one had more of them in doubt.
    pub fn may_agree_with(&self, surer: &Self) -> bool {
        let may_be_equal = |ours: u64, theirs: u64| {
            ours <= theirs + surer.listed.len() as u64 && theirs <= ours + self.listed.len() as u64
        };
        let mut bricks = self.bricks.iter().zip(&surer.bricks);
        may_be_equal(self.violations, surer.violations)
            && may_be_equal(self.changed, surer.changed)
            && bricks.all(|(&ours, &theirs)| ours == theirs || ours == f32::INFINITY)
    }
}

impl Listed {
    pub const MULTIPLIER: u32 = 0x9e37_79b9;

    /// Whether the device saw these outputs, which are the job's and then its baseline's.
    pub fn agrees_with(self, outputs: impl Iterator<Item = Value>) -> bool {
        let bits = |value: Value| match value.to_f32() {
            number if number.is_nan() => 0x7fc0_0000,
            number => (number + 0.0).to_bits(),
        };
        let absorb =
            |mark: u32, value| mark.wrapping_mul(Self::MULTIPLIER).wrapping_add(bits(value));
        self.mark == 0 || self.mark == outputs.fold(1, absorb)
    }
}
