//! One question, asked in several arithmetics on the same inputs.

mod table;
mod widths;

use serde::Serialize;
use serde_json::json;

use widths::Widths;

use super::cost::Cost;
use super::saturation::count_saturated;
use super::sweep::sweep;
use crate::engine::gpu;
use crate::error::{Result, refuse, unless_stopped};
use crate::judge::Verdict;
use crate::number::{Arithmetic, Format, Overflow};
use crate::plan::inputs::wide_format;
use crate::plan::{Plan, Settings};
use crate::question::{Claim, Question};
use crate::report::{Backend, Count, Report};
use crate::watch::{Forecast, Progress, Watch};

const STOPPED: &str = "stopped early";

/// The result of [`Question::compare`]. It prints as a table.
#[derive(Clone, Debug)]
pub struct Comparison {
    rows: Vec<Row>,
    /// What the rows have in common, with no findings.
    pub(crate) asked: Report,
    stopped: bool,
    /// Whether the memory kept a row from being run.
    lacked_memory: bool,
}

/// One arithmetic of a [`Comparison`].
#[derive(Clone, Debug)]
pub struct Row {
    arithmetic: Arithmetic,
    widths: Widths,
    outcome: std::result::Result<Finished, String>,
}

#[derive(Clone, Debug, Serialize)]
struct Finished {
    #[serde(skip)]
    report: Report,
    cost: Option<u64>,
    overflowed: u128,
    zeroed_weights: u64,
    saturated_parameters: u64,
}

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
        let common = self.common_to_rows(against)?;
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
        let mut comparison =
            Comparison { rows: Vec::new(), asked, stopped: false, lacked_memory: false };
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
            });
        }
        Ok(comparison)
    }

    /// The same question, with one listing and against one baseline whatever the arithmetic.
    pub(super) fn common_to_rows(&self, against: Option<Arithmetic>) -> Result<Self> {
        if let Some(Claim::Eps(_) | Claim::MaxUlp(_)) = self.claim {
            refuse!(
                "--eps and --max-ulp allow a coarser format more error, so they can't compare formats; use --max-error"
            );
        }
        let needs_baseline =
            self.target.is_none() && self.against_network.is_none() && self.property().is_none();
        let against = against.or(self.against).or(needs_baseline.then_some(Format::FP32.into()));
        Ok(Self { against, listed: Some(Format::FP16), ..self.clone() })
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
    let overflowed = match roundings.any(|rounding| rounding.overflow == Overflow::Saturate) {
        _ if report.run.stopped => None,
        true => count_saturated(question, (settings, &watch.doing("counting saturated points")))?,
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

impl Comparison {
    /// A row for each arithmetic, in the order given.
    pub fn rows(&self) -> &[Row] {
        &self.rows
    }

    /// The row that meets the claim with the fewest bits in an activation, then in a weight, then
    /// in the accumulator. Scales are counted. Of equals, the first.
    pub fn narrowest(&self) -> Option<&Row> {
        let holding = self.rows.iter().filter(|row| row.verdict() == Some(Verdict::Holds));
        holding.min_by_key(|row| row.widths)
    }

    /// Whether some row meets the claim; `None` where nothing was claimed. It is
    /// [`Partial`](Verdict::Partial) if a signal or the time limit kept a row from finishing,
    /// and [`Undecided`](Verdict::Undecided) if a lack of memory did.
    pub fn verdict(&self) -> Option<Verdict> {
        if self.stopped {
            return Some(Verdict::Partial);
        }
        if self.lacked_memory {
            return Some(Verdict::Undecided);
        }
        let is_reached = |&verdict: &_| self.rows.iter().any(|row| row.verdict() == Some(verdict));
        let best = [Verdict::Holds, Verdict::Undecided].into_iter().find(is_reached);
        self.asked.claim.as_ref().map(|_| best.unwrap_or(Verdict::Violated))
    }

    fn has_results(&self) -> bool {
        self.rows.iter().any(|row| row.outcome.is_ok())
    }

    /// `{"reports": […], "narrowest": …, "stopped": …, "run": …}`, with an entry of `reports` for each row.
    pub fn to_json(&self) -> String {
        let reports: Vec<_> = self.rows.iter().map(Row::to_json).collect();
        let narrowest = self.narrowest().map(Row::arithmetic);
        let (stopped, run) = (self.stopped, json!({"files": self.asked.run.files}));
        let all =
            json!({"reports": reports, "narrowest": narrowest, "stopped": stopped, "run": run});
        format!("{all:#}")
    }
}

impl Row {
    /// The arithmetic.
    pub fn arithmetic(&self) -> Arithmetic {
        self.arithmetic
    }

    /// The report of its sweep; `None` where there is a [`failure`](Self::failure).
    pub fn report(&self) -> Option<&Report> {
        Some(&self.finished()?.report)
    }

    /// Why it has no report.
    pub fn failure(&self) -> Option<&str> {
        self.outcome.as_ref().err().map(String::as_str)
    }

    /// The verdict of its report, if there is one.
    pub fn verdict(&self) -> Option<Verdict> {
        self.report()?.verdict
    }

    /// The bits that store the weights of all matrix layers, and their scales; `None` where the
    /// exponent is unbounded.
    pub fn cost(&self) -> Option<u64> {
        self.finished()?.cost
    }

    /// The points at which an input or an operation overflows or saturates.
    pub fn overflowed(&self) -> Option<u128> {
        Some(self.finished()?.overflowed)
    }

    /// The weights that are not zero, but round to it.
    pub fn zeroed_weights(&self) -> Option<u64> {
        Some(self.finished()?.zeroed_weights)
    }

    /// The weights and biases that saturate as they are loaded.
    pub fn saturated_parameters(&self) -> Option<u64> {
        Some(self.finished()?.saturated_parameters)
    }

    fn finished(&self) -> Option<&Finished> {
        self.outcome.as_ref().ok()
    }

    fn to_json(&self) -> serde_json::Value {
        let (mut entry, facts) = match &self.outcome {
            Ok(finished) => (json!(finished.report), json!(finished)),
            Err(why) => {
                (json!({"arithmetic": self.arithmetic, "verdict": null}), json!({"error": why}))
            }
        };
        entry["bits"] = json!(self.widths);
        for (name, fact) in facts.as_object().into_iter().flatten() {
            entry[name] = fact.clone();
        }
        entry
    }
}
