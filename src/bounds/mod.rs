//! What holds on a whole box of inputs, and the shorter program that follows from it.
//!
//! [`Facts`] come from running a program on intervals, in its own arithmetic, and [linear] bounds can narrow them. Simplifying then
//! leaves out whatever they show to have no effect.

mod error;
mod facts;
mod hints;
mod interval;
pub(crate) mod linear;
pub(crate) mod matrix;
mod pair;
mod quantized;
mod quick;
mod routine;
mod simplify;
mod sum;
#[cfg(test)]
mod tests;

use std::sync::Arc;

pub(crate) use hints::{gains, median_face};
pub(crate) use routine::slope_of_routine;

use self::facts::Facts;
use self::linear::Inherited;
use crate::error::Result;
use crate::number::{Extent, Value};
use crate::program::Program;
use crate::watch::{Pace, Watch};

/// A program that gives the original's outputs at every point of some box. It is non-finite at
/// the same points too, unless `overflowed` says that all are.
#[derive(Clone, Debug)]
pub(crate) struct Shortened {
    pub program: Arc<Program>,
    /// Every point of the box is non-finite, whether or not what is left of the program shows it.
    pub overflowed: bool,
    /// What [linear] bounds have shown of each result on the box, if they were used.
    inherited: Option<Arc<[Inherited]>>,
}

/// What holds at every point of a box.
pub(crate) struct Bounds {
    pub outputs: Vec<Extent>,
    /// Whether it is known that all points are finite, or that all are not.
    pub finiteness_known: bool,
    /// For each input, whether it can still change anything.
    pub reads: Vec<bool>,
}

impl Shortened {
    pub fn whole(program: &Arc<Program>) -> Self {
        Self { program: Arc::clone(program), overflowed: false, inherited: None }
    }

    /// The memory that it holds.
    pub fn bytes(&self) -> u64 {
        self.program.bytes() + self.inherited.as_deref().map_or(0, size_of_val) as u64
    }

    /// Shortens further, for loaded inputs within `inputs`.
    pub fn within(&self, inputs: &[Extent], watch: &Watch) -> Result<(Self, Bounds)> {
        let pace = &mut Pace::new(watch);
        let facts = Facts::new(&self.program, inputs, &mut (), pace)?;
        self.simplified(&facts, self.inherited.as_deref(), pace)
    }

    fn simplified(
        &self,
        facts: &Facts,
        inherited: Option<&[Inherited]>,
        pace: &mut Pace,
    ) -> Result<(Self, Bounds)> {
        let overflowed = self.overflowed || facts.overflowed;
        let simplified = simplify::simplify(&self.program, facts, overflowed, pace)?;
        let varies = |input: usize| facts.range(input as u32).single().is_none();
        let bounds = Bounds {
            outputs: self.program.outputs.iter().map(|&output| facts.range(output)).collect(),
            finiteness_known: overflowed || !facts.doubtful.contains(&true),
            reads: (0..self.program.inputs)
                .map(|input| simplified.reads(input) && varies(input))
                .collect(),
        };
        let inherited = inherited.map(|entries| simplified.keep(entries).collect());
        Ok((Self { program: Arc::new(simplified.program), overflowed, inherited }, bounds))
    }
}

impl Bounds {
    /// The outputs, where the whole box is known without running a point.
    pub fn constant(&self) -> Option<Vec<Value>> {
        self.outputs
            .iter()
            .map(|output| output.single().filter(|_| self.finiteness_known))
            .collect()
    }
}
