//! Runs a layer of neurons on one block.
//!
//! Each neuron first tries the [fast](super::fast) kernel, or that for [fixed point](super::fixed),
//! [posits](super::posits) or [exact sums](super::exact), if its arithmetic has one. Where that gives
//! up, as near overflow, the [general](super::general) one takes over. [Directed](super::directed) sums
//! have a kernel of their own.

use std::cell::{Cell, OnceCell};

use super::carrier::{Carrier, Row, non_finite, splat, surely_finite};
use super::directed::Directed;
use super::exact::Exact;
use super::fast::{Fast, FastLayer};
use super::fixed::Fixed;
use super::function::Function;
use super::general::{General, Neuron, Part};
use super::live::Live;
use super::posits::Posits;
use super::prepare::Task;
use super::rows::{Detail, Exponents, Rows};
use super::simd::{Lanes, Mask, Simd, vectorized};
use crate::error::Result;
use crate::number::{Mode, Summation, Unary};
use crate::program::{Dot, Sum};
use crate::watch::Pace;

/// Once the fast kernel has failed on most of a layer, it is left out for this many blocks.
const RESTING_BLOCKS: u32 = 15;
/// Widened rows take twice the room of the rows themselves, so a longer sum widens as it goes.
pub(super) const MAX_WIDENED_TERMS: usize = 1 << 12;

pub(super) struct Neurons<'a, T> {
    dot: &'a Dot,
    fast: Option<FastLayer<T>>,
    /// The blocks that are left before the fast kernel is tried again.
    resting: Cell<u32>,
    other: Option<Other<'a, T>>,
    directed: Option<Directed<T>>,
    general: OnceCell<General<T>>,
    /// For values beyond the range of `T`.
    wide: OnceCell<General<f64>>,
    twins: Option<Box<[General<f64>; 2]>>,
    is_relu: bool,
    /// Any other activation, which is applied to the stored sums.
    activation: Option<Function>,
}

/// The quick kernels for other sums than running ones of floats.
#[expect(clippy::large_enum_variant, reason = "a layer has one, in a box of its own")]
enum Other<'a, T> {
    Exact(Exact<'a>),
    Fixed(Fixed),
    Posits(Posits<T>),
}

/// Room that all layers share.
pub(super) struct Scratch<S: Simd, T: Carrier> {
    live: Live,
    /// The stretch of sources that `live` lists, and their exponents once its `closes` are filled in.
    stretch: Option<(u32, u32)>,
    exponents: Option<Exponents>,
    stack: Vec<Row<S, T>>,
    wide_stack: Vec<Row<S, f64>>,
    /// The rows that `live` lists, once a kernel has widened them.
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

    /// Gathers the sources of neuron `index`, and gives their exponents.
    #[inline(always)]
    fn survey(&mut self, dot: &Dot, index: usize, task: &Task<T>, rows: &Rows<S, T>) -> Exponents {
        let sum = &dot.sums()[index];
        self.gather(sum, task, rows);
        *self.exponents.get_or_insert_with(|| {
            self.live.close(&dot.closes[sum.sources()], dot.arithmetic.summation());
            self.live.exponents()
        })
    }

    /// Returns whether `widened` has each part of the gathered rows.
    #[inline(always)]
    fn widen(&mut self, rows: &Rows<S, T>) -> bool {
        let terms = self.live.terms();
        if self.widened.is_empty() && terms.len() <= MAX_WIDENED_TERMS {
            for part in 0..T::PARTS {
                for term in terms {
                    self.widened.push(T::widen::<S>(&rows.live()[term.slot as usize], part));
                }
            }
        }
        terms.len() <= MAX_WIDENED_TERMS
    }
}

impl<'a, T: Carrier> Neurons<'a, T> {
    pub fn new(dot: &'a Dot) -> Self {
        let (is_relu, nearest) =
            (dot.activation == Some(Unary::Relu), dot.arithmetic.result().to_nearest());
        let (other, twins) = (dot.activation.filter(|_| !is_relu), dot.arithmetic.twins());
        Self {
            dot,
            fast: Fast::new(&dot.arithmetic).map(|fast| FastLayer::new(fast, dot)),
            resting: Cell::new(0),
            other: match dot.arithmetic.summation() {
                Summation::Exact => Some(Other::Exact(Exact::new(dot))),
                _ => Fixed::new(dot)
                    .map(Other::Fixed)
                    .or_else(|| Posits::new(dot).map(Other::Posits)),
            },
            directed: Directed::new(dot),
            general: OnceCell::new(),
            wide: OnceCell::new(),
            twins: twins.map(|twins| Box::new(twins.map(|twin| General::new(dot, &twin)))),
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
        match (&self.fast, &self.other) {
            (_, Some(Other::Exact(exact))) if exact.wants_exponents() => Detail::ALL,
            (_, Some(Other::Exact(_) | Other::Fixed(_))) => Detail::Liveness,
            _ if is_native => Detail::Liveness,
            (Some(fast), _) => Detail::Exponents { ample: fast.ample_exponent() },
            (None, _) => Detail::ALL,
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
        } else if let Some(other) = &self.other {
            self.run_other(simd, other, task, rows, scratch, pace)?;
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
    fn run_other<S: Simd>(
        &self,
        simd: S,
        other: &Other<T>,
        task: &Task<T>,
        rows: &mut Rows<S, T>,
        scratch: &mut Scratch<S, T>,
        pace: &mut Pace,
    ) -> Result<()> {
        vectorized!(simd, {
            for (index, sum) in self.dot.sums().iter().enumerate() {
                pace.spend(sum.length as usize)?;
                let exponents = scratch.survey(self.dot, index, task, rows);
                let is_widened = !matches!(other, Other::Posits(_)) && scratch.widen(rows);
                let neuron =
                    Neuron { index, sum, terms: scratch.live.terms(), ends_dead: false, exponents };
                let row = match other {
                    Other::Posits(posits) => posits.sum(simd, neuron, rows.live()),
                    _ if !is_widened => None,
                    Other::Fixed(fixed) => fixed.sum::<S, T>(simd, neuron, &scratch.widened),
                    Other::Exact(exact) => exact.short_sum::<S, T>(simd, neuron, &scratch.widened),
                };
                match row {
                    Some(row) => self.finish(index, row, task, rows),
                    None => self.run_general(simd, index, task, rows, scratch),
                }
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
            let exponents = scratch.survey(dot, index, task, rows);
            let (terms, ends_dead) = (scratch.live.terms(), scratch.live.ends_dead);
            let neuron = Neuron { index, sum, terms, ends_dead, exponents };
            let general = || self.general.get_or_init(|| General::new(dot, &dot.arithmetic));
            let mut row = if let Some(Other::Exact(exact)) = &self.other {
                exact.any_sum::<S, T>(simd, neuron, rows.live())
            } else if let Some(directed) = &self.directed {
                directed.sum(simd, sum, terms, rows.live())
            } else if const { T::PARTS == 1 } || general().suits(neuron) {
                general().sum(simd, neuron, rows.live(), &mut scratch.stack)
            } else {
                let wide = self.wide.get_or_init(|| General::new(dot, &dot.arithmetic));
                in_parts(simd, wide, neuron, rows, &mut scratch.wide_stack)
            };
            if let Some(twins) = self.twins.as_deref().filter(|_| !surely_finite::<S, T>(row)) {
                let ours = in_parts(simd, &twins[0], neuron, rows, &mut scratch.wide_stack);
                let right = in_parts(simd, &twins[1], neuron, rows, &mut scratch.wide_stack);
                for ((x, ours), right) in row.iter_mut().zip(ours).zip(right) {
                    // The difference of two infinities is NaN too.
                    *x = (ours - right).simd_eq(x.zeros()).select(ours, x.filled(T::of(f64::NAN)));
                }
            }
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

/// A neuron's finished sums, by way of `f64`.
#[inline(always)]
fn in_parts<S: Simd, T: Carrier>(
    simd: S,
    wide: &General<f64>,
    neuron: Neuron,
    rows: &Rows<S, T>,
    stack: &mut Vec<Row<S, f64>>,
) -> Row<S, T> {
    let mut row = splat(simd, T::ZERO);
    for part in 0..T::PARTS {
        T::narrow::<S>(
            &wide.sum(simd, neuron, Part::<S, T>(rows.live(), part), stack),
            part,
            &mut row,
        );
    }
    row
}
