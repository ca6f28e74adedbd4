//! Runs a layer of neurons on one block.
//!
//! Each neuron first tries the [fast](super::fast) kernel, if its arithmetic has one. That gives up
//! near overflow, and the [general](super::general) one then takes over. [Exact](super::exact) and
//! [directed](super::directed) sums have kernels of their own.

use std::cell::{Cell, OnceCell};

use super::carrier::{Carrier, Row, non_finite, splat, surely_finite};
use super::directed::Directed;
use super::exact::Exact;
use super::fast::{Fast, FastLayer};
use super::function::Function;
use super::general::{General, Neuron, Part};
use super::live::Live;
use super::prepare::Task;
use super::rows::{Detail, Exponents, Rows};
use super::simd::{Lanes, Mask, Simd, vectorized};
use crate::error::Result;
use crate::number::{Mode, Summation, Unary};
use crate::program::{Dot, Sum};
use crate::watch::Pace;

/// Once the fast kernel has failed on most of a layer, it is left out for this many blocks.
const RESTING_BLOCKS: u32 = 15;

pub(super) struct Neurons<'a, T> {
    dot: &'a Dot,
    fast: Option<FastLayer<T>>,
    /// The blocks that are left before the fast kernel is tried again.
    resting: Cell<u32>,
    exact: Option<Exact<'a>>,
    directed: Option<Directed<T>>,
    general: OnceCell<General<T>>,
    /// For values beyond the range of `T`.
    wide: OnceCell<General<f64>>,
    is_relu: bool,
    /// Any other activation, which is applied to the stored sums.
    activation: Option<Function>,
}

/// Room that all layers share.
pub(super) struct Scratch<S: Simd, T: Carrier> {
    live: Live,
    /// The stretch of sources that `live` lists, and their exponents once its `closes` are filled in.
    stretch: Option<(u32, u32)>,
    exponents: Option<Exponents>,
    stack: Vec<Row<S, T>>,
    wide_stack: Vec<Row<S, f64>>,
    /// The rows that `live` lists, once an exact sum has widened them.
    widened: Vec<Row<S, f64>>,
}

impl<S: Simd, T: Carrier> Scratch<S, T> {
    pub fn new() -> Self {
        let (live, stretch, exponents, stack, wide_stack, widened) = Default::default();
        Self { live, stretch, exponents, stack, wide_stack, widened }
    }

    #[inline(always)]
    fn gather(&mut self, sum: &Sum, task: &Task<T>, rows: &Rows<S, T>) {
        let stretch = Some((sum.first_source, sum.length));
        if self.stretch != stretch {
            (self.stretch, self.exponents) = (stretch, None);
            self.widened.clear();
            self.live.gather(&task.sources[sum.sources()], rows);
        }
    }
}

impl<'a, T: Carrier> Neurons<'a, T> {
    pub fn new(dot: &'a Dot) -> Self {
        let (is_relu, nearest) =
            (dot.activation == Some(Unary::Relu), dot.arithmetic.result().to_nearest());
        let other = dot.activation.filter(|_| !is_relu);
        Self {
            dot,
            fast: Fast::new(&dot.arithmetic).map(|fast| FastLayer::new(fast, dot)),
            resting: Cell::new(0),
            exact: (dot.arithmetic.summation() == Summation::Exact).then(|| Exact::new(dot)),
            directed: Directed::new(dot),
            general: OnceCell::new(),
            wide: OnceCell::new(),
            is_relu,
            activation: other
                .map(|function| Function::new::<T>(function, nearest, dot.sums().len())),
        }
    }

    /// What the layer needs to know of its sources to take shorter ways.
    pub fn wanted_detail(&self) -> Detail {
        let accumulator = self.dot.arithmetic.accumulator();
        let is_native = accumulator.format == T::FORMAT
            && (accumulator.mode == Mode::Even || self.directed.is_some())
            && !accumulator.flush
            && !matches!(self.dot.arithmetic.summation(), Summation::Blocks(_));
        match &self.fast {
            _ if is_native => Detail::Liveness,
            Some(fast) => Detail::Exponents { ample: fast.ample_exponent() },
            None => Detail::ALL,
        }
    }

    #[inline(always)]
    pub fn run<S: Simd>(
        &self,
        simd: S,
        task: &Task<T>,
        rows: &mut Rows<S, T>,
        scratch: &mut Scratch<S, T>,
        pace: &mut Pace,
    ) -> Result<()> {
        scratch.stretch = None;
        let resting = self.resting.replace(self.resting.get().saturating_sub(1));
        if let Some(fast) = self.fast.as_ref().filter(|_| resting == 0) {
            // A function for each case, or the running sums would not stay in registers.
            let run = match (fast.rounds(), fast.is_fused()) {
                (false, false) => Self::run_fast::<S, false, false>,
                (false, true) => Self::run_fast::<S, false, true>,
                (true, false) => Self::run_fast::<S, true, false>,
                (true, true) => Self::run_fast::<S, true, true>,
            };
            if 2 * run(self, simd, fast, task, rows, scratch, pace)? > self.dot.sums().len() {
                self.resting.set(RESTING_BLOCKS);
            }
        } else if let Some(exact) = &self.exact {
            self.run_exact(simd, exact, task, rows, scratch, pace)?;
        } else {
            for (index, sum) in self.dot.sums().iter().enumerate() {
                pace.spend(sum.length as usize)?;
                self.run_general(simd, index, task, rows, scratch);
            }
        }
        if let Some(activation) = &self.activation {
            activation.run(simd, rows, &[], task.first_slot, task.detail);
        }
        Ok(())
    }

    /// Returns how many neurons the fast kernel gave up on.
    #[inline(never)]
    fn run_fast<S: Simd, const ROUNDS: bool, const FUSED: bool>(
        &self,
        simd: S,
        fast: &FastLayer<T>,
        task: &Task<T>,
        rows: &mut Rows<S, T>,
        scratch: &mut Scratch<S, T>,
        pace: &mut Pace,
    ) -> Result<usize> {
        vectorized!(simd, {
            let (detail, mut failures) = (self.detail_of_sums(task), 0);
            for (index, sum) in self.dot.sums().iter().enumerate() {
                pace.spend(sum.length as usize)?;
                scratch.gather(sum, task, rows);
                let live = &scratch.live;
                let mut row = fast.sum::<S, ROUNDS, FUSED>(simd, index, sum, live, rows.live());
                if surely_finite::<S, T>(row) {
                    self.rectify::<S>(&mut row);
                    rows.set_finite(task.first_slot + index as u32, row, detail);
                } else {
                    failures += 1;
                    self.run_general(simd, index, task, rows, scratch);
                }
            }
            Ok(failures)
        })
    }

    #[inline(never)]
    fn run_exact<S: Simd>(
        &self,
        simd: S,
        exact: &Exact,
        task: &Task<T>,
        rows: &mut Rows<S, T>,
        scratch: &mut Scratch<S, T>,
        pace: &mut Pace,
    ) -> Result<()> {
        vectorized!(simd, {
            for (index, sum) in self.dot.sums().iter().enumerate() {
                pace.spend(sum.length as usize)?;
                scratch.gather(sum, task, rows);
                let (terms, widened) = (scratch.live.terms(), &mut scratch.widened);
                let row = exact.sum::<S, T>(simd, sum, terms, rows.live(), widened);
                self.finish(index, row, task, rows);
            }
            Ok(())
        })
    }

    #[inline(never)]
    fn run_general<S: Simd>(
        &self,
        simd: S,
        index: usize,
        task: &Task<T>,
        rows: &mut Rows<S, T>,
        scratch: &mut Scratch<S, T>,
    ) {
        vectorized!(simd, {
            let (dot, sum) = (self.dot, &self.dot.sums()[index]);
            scratch.gather(sum, task, rows);
            let exponents = *scratch.exponents.get_or_insert_with(|| {
                scratch.live.close(&dot.closes[sum.sources()], dot.arithmetic.summation());
                scratch.live.exponents()
            });
            let (terms, ends_dead) = (scratch.live.terms(), scratch.live.ends_dead);
            let neuron = Neuron { index, sum, terms, ends_dead, exponents };
            let general = || self.general.get_or_init(|| General::new(dot));
            let row = if let Some(directed) = &self.directed {
                directed.sum(simd, sum, terms, rows.live())
            } else if const { T::PARTS == 1 } || general().has_range_for(neuron) {
                general().sum(simd, neuron, rows.live(), &mut scratch.stack)
            } else {
                let (wide, mut row) =
                    (self.wide.get_or_init(|| General::new(dot)), splat(simd, T::ZERO));
                for part in 0..T::PARTS {
                    let sources = Part::<S, T>(rows.live(), part);
                    let sums = wide.sum(simd, neuron, sources, &mut scratch.wide_stack);
                    T::narrow::<S>(&sums, part, &mut row);
                }
                row
            };
            self.finish(index, row, task, rows);
        });
    }

    /// Stores a neuron's finished sums, which may be any values.
    #[inline(always)]
    fn finish<S: Simd>(
        &self,
        index: usize,
        mut row: Row<S, T>,
        task: &Task<T>,
        rows: &mut Rows<S, T>,
    ) {
        let (slot, detail) = (task.first_slot + index as u32, self.detail_of_sums(task));
        if surely_finite::<S, T>(row) {
            self.rectify::<S>(&mut row);
            return rows.set_finite(slot, row, detail);
        }
        rows.flagged |= non_finite::<S, T>(&row);
        if self.is_relu {
            for x in &mut row {
                *x = x.simd_lt(x.zeros()).select(x.zeros(), *x);
            }
        }
        rows.set(slot, row, detail);
    }

    #[inline(always)]
    fn detail_of_sums(&self, task: &Task<T>) -> Detail {
        if self.activation.is_some() { Detail::Finiteness } else { task.detail }
    }

    /// For finite values only: what `max` makes of NaN differs by platform.
    #[inline(always)]
    fn rectify<S: Simd>(&self, row: &mut Row<S, T>) {
        if self.is_relu {
            for x in row {
                *x = x.max(x.zeros());
            }
        }
    }
}
