//! A network that is within ε of a target at every point of a grid.

use super::boxes::Cell;
use super::cells::Fitter;
use super::estimate::MAX_ESTIMATE;
use super::{Built, Options};
use crate::error::{Result, refuse};
use crate::model::Activation;
use crate::number::enclosure::Precise;
use crate::number::{Format, Real};
use crate::plan::Settings;
use crate::question::grid::{Domain, Grid, Selection};
use crate::question::target::Target;
use crate::question::{Claim, Question};
use crate::sync::thread_pool;
use crate::watch::Watch;

/// Larger grids are verified by a proof.
const MAX_SWEPT_POINTS: u64 = 1 << 32;
/// A larger network takes long enough to be announced.
const ANNOUNCED_PARAMETERS: f64 = 5e5;

/// Builds a network that meets [`Claim::Eps`] for a target, and verifies it at every point.
///
/// ```
/// use everyfloat::{Approximation, Settings};
///
/// let built = Approximation::new("x*(1 - x)".parse()?, "0.01".parse()?)
///     .format("bf16".parse()?)
///     .domain("-1:1".parse()?)
///     .build(&Settings::new())?;
/// assert!(built.is_verified());
/// # Ok::<(), everyfloat::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Approximation {
    target: Target,
    eps: Real,
    domain: Domain,
    options: Options,
}

impl Approximation {
    /// Asks for a ReLU network in fp16, on the unit cube. With `eps` zero it is correctly rounded.
    pub fn new(target: Target, eps: Real) -> Self {
        Self { target, eps, domain: Domain::default(), options: Options::DEFAULT }
    }

    /// Sets the box. A list gives the number of inputs; otherwise the target's last variable does.
    #[must_use]
    pub fn domain(self, domain: Domain) -> Self {
        Self { domain, ..self }
    }

    /// Sets the format.
    #[must_use]
    pub fn format(self, format: Format) -> Self {
        Self { options: Options { format, ..self.options }, ..self }
    }

    /// Sets the activation: [`Activation::Relu`] or [`Activation::Step`].
    #[must_use]
    pub fn activation(self, activation: Activation) -> Self {
        Self { options: Options { activation, ..self.options }, ..self }
    }

    /// Sets the most parameters allowed, in place of [`Built::DEFAULT_MAX_PARAMETERS`].
    #[must_use]
    pub fn max_parameters(self, max_parameters: u64) -> Self {
        Self { options: Options { max_parameters, ..self.options }, ..self }
    }

    /// Builds the network, and verifies it with a sweep, or with a proof above 2^32 points.
    ///
    /// Being stopped is an error while there is no network yet, and afterwards shows in the report.
    pub fn build(&self, settings: &Settings) -> Result<Built> {
        settings.refuse_sweep_files("approximate")?;
        let grid = self.grid()?;
        self.options.check(grid.axes.len(), settings)?;
        settings.watching(|watch| {
            let network = self.options.network(&grid, &self.cells(&grid, settings, watch)?)?;
            let report = Question::new(&network)
                .domain(self.domain.clone())
                .target(self.target.clone())
                .claim(Claim::Eps(self.eps.clone()))
                .verify(self.can_sweep(&grid), (settings, watch))?;
            Ok(Built::new(network, report))
        })
    }

    /// A sweep reports the largest error, and so needs a target that is small enough to work out.
    fn can_sweep(&self, grid: &Grid) -> bool {
        let sides: Vec<_> = grid.boxes[0].sides.iter().map(|side| (side.lo, side.hi)).collect();
        let is_too_large = |t: Precise| t.lo.is_none() || t.hi.is_none();
        grid.points().is_some_and(|points| points <= MAX_SWEPT_POINTS.into())
            && !self.target.enclose_precisely(&sides, 64).is_ok_and(is_too_large)
    }

    fn grid(&self) -> Result<Grid> {
        let (format, used) = (self.options.format, self.target.inputs());
        if self.eps < Real::ZERO {
            refuse!("an error can't be within {}; give an --eps of 0 or more", self.eps.readable());
        }
        let inputs = self.domain.listed_inputs().unwrap_or(used.max(1));
        if inputs < used {
            refuse!(
                "the target uses x{}, but the domain has only {inputs} entries; \
                 give one for each input, or one for all",
                used - 1
            );
        }
        let grid = Grid::of_domain(
            &self.domain,
            inputs,
            Selection::new(format.into(), None, false).uncut(),
        )?;
        if self.eps == Real::ZERO && grid.points().is_none() {
            refuse!(
                "--eps 0 needs a finite grid, and {format} has infinitely many values beside 0. \
                 Give an --eps above 0, or leave 0 out of the --domain"
            );
        }
        Ok(grid)
    }

    fn cells(&self, grid: &Grid, settings: &Settings, watch: &Watch) -> Result<Vec<Cell>> {
        let pool = thread_pool(settings.thread_count()?)?;
        let fitter = Fitter::new(self.options, grid, &self.target, &self.eps, watch);
        let parameters = pool.install(|| fitter.check_origin().and_then(|()| fitter.estimate()))?;
        let nearness = if parameters < MAX_ESTIMATE { "about" } else { "more than" };
        let estimate = format!("{nearness} {parameters:.1e}");
        if fitter.is_far_over_limit(parameters) {
            return Err(self.options.too_large(estimate));
        }
        Options::afford(parameters, watch)?;
        if parameters > ANNOUNCED_PARAMETERS {
            watch.notice(format!("building a network of {estimate} parameters"));
        }
        pool.install(|| fitter.cells())
    }
}
