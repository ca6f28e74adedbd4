//! One question, asked in several arithmetics on the same inputs.

mod family;
mod ranking;
mod rows;
mod sheet;
mod sort;
mod table;
mod widths;

pub(crate) use family::RowFamily;
pub(crate) use ranking::ErrorRange;
use rows::Finished;
pub use rows::{Comparison, Row};
pub(crate) use sort::Figure;
pub use sort::Sort;
pub(crate) use table::Column;
use widths::Widths;

use super::cost::Cost;
use super::idle_margin::warn_of_an_idle_margin;
use super::overflow_count::count_overflows;
use super::sweep::sweep;
use crate::engine::gpu;
use crate::error::{Result, refuse, unless_stopped};
use crate::number::{Arithmetic, Format};
use crate::plan::inputs::wide_format;
use crate::plan::{Plan, Settings};
use crate::question::{Claim, Question};
use crate::report::{Backend, Count, Report};
use crate::watch::{Forecast, Progress, Watch};

const STOPPED: &str = "stopped early";

impl Question<'_> {
    /// Sweeps once in each of `arithmetics`. Unless the question names a grid, each lists fp16's
    /// points, and its verdict covers as much as that of [`sweep`](Self::sweep).
    ///
    /// With no target, errors are measured against the same network in `against`, by default fp32.
    /// The question's own baseline, if it has one, replaces that default. Beside a property, errors
    /// are measured only where a baseline is given. An arithmetic that can't load
    /// the network or the inputs gets a row that says why. A time limit covers all rows.
    ///
    /// ```
    /// use everyfloat::{Claim, Network, Question, Settings};
    ///
    /// let third = r#"{"version": 1, "inputs": 1, "layers": [
    ///     {"activation": "none", "neurons": [{"weights": [0.333]}]}]}"#;
    /// let formats = ["fp16".parse()?, "bf16".parse()?, "e4m3fn".parse()?];
    /// let comparison = Question::new(&Network::from_json(third)?)
    ///     .domain("0:1".parse()?)
    ///     .claim(Claim::MaxError("0.001".parse()?))
    ///     .compare(&formats, None, &Settings::new())?;
    /// assert_eq!(comparison.narrowest().map(|row| row.arithmetic()), Some(formats[0]));
    /// # Ok::<(), everyfloat::Error>(())
    /// ```
    pub fn compare(
        &self,
        arithmetics: &[Arithmetic],
        against: Option<Arithmetic>,
        settings: &Settings,
    ) -> Result<Comparison> {
        settings.refuse_sweep_files("compare")?;
        if settings.save_violations.is_some() {
            refuse!("--save-violations is for one arithmetic; give it to `sweep`");
        }
        if arithmetics.is_empty() {
            refuse!("there is nothing to compare; give --formats, as in fp16,bf16,e4m3fn");
        }
        settings.watching(|watch| self.compare_rows(arithmetics, against, (settings, watch)))
    }

    fn compare_rows(
        &self,
        arithmetics: &[Arithmetic],
        against: Option<Arithmetic>,
        (settings, watch): (&Settings, &Watch),
    ) -> Result<Comparison> {
        let common = self.common_to_rows(against)?.mean(self.mean);
        // A saturating arithmetic loads anything, so what is refused here is no row's fault.
        let uniform = Question { network: &self.network.uniform(), ..common.clone() };
        let loading = wide_format(&common, Format::FP16).unwrap_or(Format::FP64);
        let asked =
            Plan::of_sweep(&uniform.arithmetic(Arithmetic::from(loading).saturating()), watch)?
                .asked;
        let asked = Report { layers: self.network.layer_arithmetics().clone(), ..asked };
        let is_baseline = |&arithmetic: &Arithmetic| {
            Plan::of_sweep(&common.clone().arithmetic(arithmetic), watch)
                .is_ok_and(|row| row.is_own_baseline())
        };
        if arithmetics.iter().all(is_baseline) {
            refuse!(
                "every row is the baseline itself, so nothing can differ; add a format to test"
            );
        }
        let points = asked.points.as_ref().map(|points| Count(&points.0 * arithmetics.len()));
        watch.begin(Progress { points, ..Progress::default() }, Forecast::Steady);
        let mut comparison = Comparison {
            rows: Vec::new(),
            asked,
            stopped: false,
            lacked_memory: false,
            sort: None,
        };
        for (index, &arithmetic) in arithmetics.iter().enumerate() {
            let question = common.clone().arithmetic(arithmetic);
            let [from, to] = [index, index + 1].map(|row| row as f64 / arithmetics.len() as f64);
            let how = (settings, &watch.part(from, to));
            let outcome = match admit(&question, how) {
                Err(refusal) if !refusal.is_stop() && !refusal.is_lack_of_memory() => {
                    Err(refusal.to_string())
                }
                admitted => match admitted.and_then(|plan| run(&question, &plan, how)) {
                    // The rows that are done stand.
                    Err(error) if error.is_lack_of_memory() && comparison.has_results() => {
                        comparison.lacked_memory = true;
                        Err(error.to_string())
                    }
                    other => {
                        let finished = unless_stopped(other)?.unwrap_or(Err(STOPPED));
                        comparison.stopped |= finished.is_err();
                        finished.map_err(str::to_owned)
                    }
                },
            };
            comparison.rows.push(Row {
                arithmetic,
                widths: Widths::of(self.network, &arithmetic),
                outcome,
                best_for: Vec::new(),
            });
        }
        comparison.mark_best();
        Ok(comparison)
    }

    /// The same question, with one listing and against one baseline whatever the arithmetic.
    pub(super) fn common_to_rows(&self, against: Option<Arithmetic>) -> Result<Self> {
        self.refuse_rows()?;
        if let Some(Claim::Eps(_) | Claim::MaxUlp(_)) = self.claim {
            refuse!(
                "--eps and --max-ulp allow a coarser format more error, so they can't compare formats; use --max-error"
            );
        }
        if self.forbids_overflow() || self.also_forbids_overflow {
            refuse!("`compare` counts the overflows of each row anyway; drop --no-overflow");
        }
        let needs_baseline =
            self.target.is_none() && self.against_network.is_none() && self.property().is_none();
        let against = against.or(self.against).or(needs_baseline.then_some(Format::FP32.into()));
        Ok(Self { against, listed: Some(Format::FP16), mean: false, ..self.clone() })
    }
}

/// Refuses a row whose parameters or inputs overflow, whose bits are not those that would run, or
/// which the chosen engine can't run.
fn admit(question: &Question, (settings, watch): (&Settings, &Watch)) -> Result<Plan> {
    let plan = Plan::of_sweep(question, watch)?;
    let arithmetic = &plan.asked.arithmetic;
    if question.network.may_sum_codes(arithmetic) && arithmetic.quantizers() != [None; 2] {
        refuse!(
            "a fused layer sums its stored codes under every quantizer; compare on the original model"
        );
    }
    if settings.backend == Backend::Gpu || settings.device.is_some() {
        gpu::can_run(&plan.program)?;
    }
    warn_of_an_idle_margin(&plan, watch)?;
    Ok(plan)
}

/// What there is to say instead, if it was stopped.
fn run(
    question: &Question,
    plan: &Plan,
    (settings, watch): (&Settings, &Watch),
) -> Result<std::result::Result<Finished, &'static str>> {
    watch.check()?;
    // Beside others, the baseline's own arithmetic is a row like any other.
    let report = sweep(question, plan, (settings, watch), None)?;
    let arithmetics = question.network.arithmetics(question.arithmetic)?;
    let mut roundings = arithmetics.iter().flat_map(|own| [own.accumulator(), own.result()]);
    let overflowed = match roundings.any(|rounding| rounding.hides_overflow()) {
        _ if report.run.stopped => None,
        true => count_overflows(question, (settings, &watch.doing("counting overflows")))?,
        false => report.non_finite,
    };
    let stop = match report.counterexample {
        Some(_) => "violated, and stopped before its counts were done",
        None => STOPPED,
    };
    Ok(overflowed.ok_or(stop).map(|overflowed| Finished {
        cost: Cost::of_network(question.network, &report.arithmetic).map(|cost| cost.weights),
        report,
        overflowed,
        zeroed_weights: plan.losses.vanished_weights,
        saturated_parameters: plan.losses.saturated_parameters,
    }))
}
