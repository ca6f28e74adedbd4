//! `tune`: the cheapest arithmetic for each layer with which a claim holds on the whole grid.

mod search;
mod sensitivity;
mod space;
mod table;
mod witnesses;

use std::time::{Duration, Instant};

use serde::Serialize;
use serde_json::json;

use search::{Counts, Tuner};
use sensitivity::{Measurement, Sensitivity};
use space::Space;
use witnesses::Witnesses;

use super::cost::Cost;
use super::idle_margin::warn_of_an_idle_margin;
use crate::error::{Result, refuse};
use crate::files::FileFacts;
use crate::judge::Verdict;
use crate::number::{Arithmetic, Format};
use crate::plan::overflows::exemptions;
use crate::plan::{Plan, Settings};
use crate::question::{Claim, Question};
use crate::report::Report;
use crate::watch::{Forecast, Progress, Watch};

const DEFAULT_TIME_LIMIT: Duration = Duration::from_secs(60);

/// The result of [`Question::tune`]. It prints as tables, with the flags that repeat its answer.
#[derive(Clone, Debug)]
pub struct Tuning {
    /// The question, with no findings.
    pub(crate) asked: Report,
    /// The grid, if the question names one.
    named_grid: Option<Format>,
    /// Whether it is claimed that no step overflows, alone or beside the claim of `asked`.
    forbids_overflow: bool,
    candidates: Vec<Arithmetic>,
    names: Vec<String>,
    sensitivity: Sensitivity,
    answer: Option<Answer>,
    /// Whether every assignment that is cheaper than the answer was refuted. With none, all were.
    is_exhaustive: bool,
    stopped: bool,
    tally: Counts,
    seconds: f64,
}

/// An assignment, and the proofs that the claims hold with it. One of no overflow comes first.
#[derive(Clone, Debug)]
struct Answer {
    layers: Vec<Arithmetic>,
    costs: Vec<Cost>,
    proofs: Vec<Report>,
}

impl Question<'_> {
    /// Gives each matrix layer one of `candidates`, so that the claim is proved for the whole grid
    /// and the weights and their scales take as few bits as it can find.
    ///
    /// It covers the inputs that [`prove`](Self::prove) does, and has the baseline of
    /// [`compare`](Self::compare). A layer that has an [arithmetic of its own](crate::Network::with_layer)
    /// keeps it. All other nodes run in the question's arithmetic, or else the network's, or else fp32.
    /// It ends once every cheaper assignment is refuted, or at the time limit, which is 60 s unless
    /// `settings` has another.
    ///
    /// With [`Claim::NoOverflow`], which [may go with another claim](Self::and_no_overflow), the fewest
    /// integer bits win among equal costs.
    ///
    /// ```
    /// use everyfloat::{Arithmetic, Claim, Network, Question, Settings};
    ///
    /// let network = Network::load("examples/wave.onnx")?;
    /// let tuning = Question::new(&network)
    ///     .domain("0:1:32".parse()?)
    ///     .claim(Claim::MaxError("0.01".parse()?))
    ///     .tune(&Arithmetic::list("e4m3fn,fp16")?, &Settings::new())?;
    /// assert!(tuning.is_cheapest());
    /// println!("{:?} takes {:?} bits", tuning.layers(), tuning.cost());
    /// # Ok::<(), everyfloat::Error>(())
    /// ```
    pub fn tune(&self, candidates: &[Arithmetic], settings: &Settings) -> Result<Tuning> {
        let limit = settings.time_left_of(DEFAULT_TIME_LIMIT);
        settings
            .watching(|watch| self.tune_layers(candidates, (settings, &watch.limited_to(limit))))
    }

    fn tune_layers(
        &self,
        candidates: &[Arithmetic],
        (settings, watch): (&Settings, &Watch),
    ) -> Result<Tuning> {
        let (started, claims) = (Instant::now(), self.to_tune(settings)?);
        let (question, forbids_overflow) =
            (&claims[claims.len() - 1], claims[0].forbids_overflow());
        let all = [&self.network.arithmetics(question.arithmetic)?[..], candidates].concat();
        if let Some(runtime) = all.iter().find_map(Arithmetic::runtime) {
            refuse!(
                "{runtime} runs every layer in its own way, so `tune` takes it only as --against"
            );
        }
        if claims.len() > 1 {
            Plan::of_proof(&claims[0], watch)?.announce(watch);
        }
        let plan = Plan::of_proof(question, watch)?;
        plan.refuse_every_point(settings)?;
        let candidates = distinct(candidates, plan.asked.arithmetic)?;
        let kept = self.network.layer_arithmetics().values().chain([&plan.asked.arithmetic]);
        if kept.chain(&candidates).any(|arithmetic| self.network.may_sum_codes(arithmetic)) {
            refuse!(
                "a fused layer sums its stored codes in every arithmetic; tune the original model, or the QDQ form without `+qdq=fused`"
            );
        }
        let mut space = Space::new(&claims, &candidates)?;
        if plan.is_own_baseline() && candidates == [plan.asked.arithmetic] {
            refuse!("the one candidate is the baseline, so nothing can differ; add a cheaper one");
        }
        plan.announce(watch);
        warn_of_an_idle_margin(&plan, watch)?;
        if forbids_overflow {
            exemptions(self.network, &candidates).iter().for_each(|notice| watch.notice(notice));
        }
        let start = Progress {
            points: plan.asked.points.clone(),
            status: Some(String::new()),
            ..Progress::default()
        };
        watch.begin(start, Forecast::Within(watch.time_left()));

        let mut witnesses = Witnesses::new(&plan, watch);
        let sensitivity =
            Sensitivity::measure(&space, &candidates, &mut witnesses, (settings, watch))?;
        sensitivity.inform(&mut space, &candidates);
        let mut tuner = Tuner::new(&space, witnesses, (settings, watch))?;
        let is_exhaustive = tuner.run()?;
        let answer = tuner.best.take().map(|(assignment, proofs)| {
            let choices = || space.choices(&assignment);
            let layers = choices().map(|choice| choice.arithmetic).collect();
            Answer { layers, costs: choices().map(|choice| choice.cost).collect(), proofs }
        });
        Ok(Tuning {
            names: self.network.layer_names().map(str::to_owned).collect(),
            asked: plan.asked.clone(),
            named_grid: question.grid,
            forbids_overflow,
            candidates,
            sensitivity,
            answer,
            is_exhaustive,
            stopped: !is_exhaustive && watch.is_stopped(),
            tally: tuner.tally,
            seconds: started.elapsed().as_secs_f64(),
        })
    }

    /// A question for each claim, with one of no overflow first.
    fn to_tune(&self, settings: &Settings) -> Result<Vec<Self>> {
        settings.refuse_sweep_files("tune")?;
        self.refuse_rows()?;
        if settings.save_violations.is_some() {
            refuse!("--save-violations is for one assignment; give its flags to `sweep`");
        }
        if self.claim.is_none() {
            refuse!(
                "`tune` needs a claim to meet: give --max-error, --same-class, --property or --no-overflow"
            );
        }
        if self.also_forbids_overflow && self.property().is_some() {
            refuse!(
                "--no-overflow needs --domain, and a property brings its own; drop one of the two"
            );
        }
        let mut question = Question { also_forbids_overflow: false, ..self.clone() };
        if self.network.arithmetic_or(self.arithmetic).is_err() {
            question = question.arithmetic(Format::FP32.into());
        }
        if question.forbids_overflow() {
            return Ok(vec![question]);
        }
        let (target, output, against, against_network) = Default::default();
        let bare = Question { target, output, against, against_network, ..question.clone() };
        let of_overflow = self.also_forbids_overflow.then(|| bare.claim(Claim::NoOverflow));
        // Nothing is listed here, so the grid is that of a proof with the answer's flags.
        let question = Question { listed: None, ..question.common_to_rows(None)? };
        Ok(of_overflow.into_iter().chain([question]).collect())
    }
}

/// The candidates, each once. `usual` is the arithmetic of the nodes that are no matrix layers.
fn distinct(given: &[Arithmetic], usual: Arithmetic) -> Result<Vec<Arithmetic>> {
    if given.is_empty() {
        refuse!("there is nothing to choose from; give --candidates, as in mxfp4,mxfp8,fp16");
    }
    if let Some(own) = given.iter().chain([&usual]).find(|own| !own.format().is_bounded()) {
        refuse!("{own} has an unbounded exponent, so no number of bits stores it; write pPqQ");
    }
    let is_first = |&(k, candidate): &(usize, &Arithmetic)| !given[..k].contains(candidate);
    Ok(given.iter().enumerate().filter(is_first).map(|(_, &candidate)| candidate).collect())
}

impl Tuning {
    /// An arithmetic for each matrix layer, with which the claim is proved; `None` if none was found.
    pub fn layers(&self) -> Option<&[Arithmetic]> {
        Some(&self.answer.as_ref()?.layers)
    }

    /// The bits that store all the weights of those layers, and their scales.
    pub fn cost(&self) -> Option<u64> {
        Some(self.total()?.weights)
    }

    /// Whether there is an answer, and every cheaper assignment was refuted.
    pub fn is_cheapest(&self) -> bool {
        self.answer.is_some() && self.is_exhaustive
    }

    /// The proof of the answer. Of two claims, it is not that of [no overflow](Self::overflow_report).
    pub fn report(&self) -> Option<&Report> {
        self.answer.as_ref()?.proofs.last()
    }

    /// The proof that no step of the answer overflows, if that was claimed.
    pub fn overflow_report(&self) -> Option<&Report> {
        self.answer.as_ref()?.proofs.first().filter(|_| self.forbids_overflow)
    }

    /// The worst error found with this matrix layer alone in `candidate`. It is infinite where an
    /// output is infinite or NaN, or a weight or an input overflows, or a step does against the claim.
    /// It is `None` if it wasn't measured, as no error is under [`Claim::NoOverflow`] alone.
    pub fn sensitivity(&self, layer: usize, candidate: Arithmetic) -> Option<f64> {
        let column = self.candidates.iter().position(|&other| other == candidate)?;
        self.sensitivity.cells.get(layer)?[column].error()
    }

    /// [`Holds`](Verdict::Holds) with an answer, and [`Violated`](Verdict::Violated) if every
    /// assignment was refuted. Otherwise [`Partial`](Verdict::Partial) if it was stopped.
    pub fn verdict(&self) -> Verdict {
        match self.answer {
            Some(_) => Verdict::Holds,
            None if self.is_exhaustive => Verdict::Violated,
            None if self.stopped => Verdict::Partial,
            None => Verdict::Undecided,
        }
    }

    /// The flags with which `sweep`, `prove` and `worst` run the answer on the same grid.
    pub fn flags(&self) -> Option<String> {
        let Report { arithmetic, own_types, .. } = self.asked;
        let format = (!own_types).then(|| format!("--format {arithmetic}"));
        let layers = self.layers()?.iter().enumerate().map(|(k, own)| format!("--layer {k}={own}"));
        let flags: Vec<_> = format
            .into_iter()
            .chain(self.named_grid.map(|grid| format!("--grid {grid}")))
            .chain(layers)
            .collect();
        Some(flags.join(" "))
    }

    /// The JSON report.
    pub fn to_json(&self) -> String {
        #[derive(Serialize)]
        struct Effort<'a> {
            #[serde(flatten)]
            tally: Counts,
            seconds: f64,
            files: &'a [FileFacts],
        }
        let of_layer = |cells: &Vec<Measurement>| -> serde_json::Map<_, _> {
            let number = |error: f64| if error.is_finite() { json!(error) } else { json!("inf") };
            let errors = cells.iter().map(|cell| json!(cell.error().map(number)));
            self.candidates.iter().map(ToString::to_string).zip(errors).collect()
        };
        let report = json!({
            "verdict": self.verdict(),
            "layers": self.layers(),
            "cost": self.cost(),
            "activation_bits": self.total().map(|cost| cost.activations),
            "integer_bits": self.integer_bits(),
            "cheapest": self.is_cheapest(),
            "flags": self.flags(),
            "candidates": self.candidates,
            "sensitivity": Vec::from_iter(self.sensitivity.cells.iter().map(of_layer)),
            "sensitivity_is_exact": self.sensitivity.is_exact,
            "stopped": self.stopped,
            "report": self.report(),
            "overflow_report": self.overflow_report(),
            "run": Effort { tally: self.tally, seconds: self.seconds, files: &self.asked.run.files },
        });
        format!("{report:#}")
    }

    /// For each layer of the answer that is in fixed point, its bits before the point. `None` if
    /// no layer is.
    fn integer_bits(&self) -> Option<Vec<Option<i32>>> {
        let all = Vec::from_iter(self.layers()?.iter().map(|own| own.format().integer_bits()));
        all.iter().any(Option::is_some).then_some(all)
    }

    fn total(&self) -> Option<Cost> {
        Some(self.answer.as_ref()?.costs.iter().copied().sum())
    }
}
