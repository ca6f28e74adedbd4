//! The report: what was run, and what was found.

mod bracket;
mod claim;
pub(crate) mod columns;
mod correction;
mod deepest;
mod files;
mod headline;
pub(crate) mod info;
mod kind;
mod merge;
mod overflow;
mod rows;
mod run;
mod seal;
pub(crate) mod text;
mod worst_fields;

use std::collections::BTreeMap;
use std::path::Path;

use serde::{Deserialize, Serialize};

pub use bracket::Bracket;
pub use claim::ClaimFacts;
pub(crate) use correction::Correction;
pub use deepest::Deepest;
pub(crate) use headline::ANY_ORDER;
pub(crate) use kind::Kind;
pub use overflow::OverflowFacts;
pub use rows::{AroundFacts, RowVerdict};
pub use run::{Backend, Check, Compile, Run};
pub use seal::ShardFacts;

use crate::error::{Error, Result, refuse};
use crate::files::{decode, read};
use crate::judge::Verdict;
use crate::model::{Calibration, Network};
pub use crate::number::Count;
use crate::number::{Arithmetic, Extent, Format, Value};
use crate::watch::Watch;

/// The version of the fields and of the digest's definition. Added fields don't change it.
const VERSION: u32 = 1;

/// The result of a sweep or a proof. It serializes to the JSON report, and prints as text.
///
/// For a finished sweep, everything outside [`run`](Self::run) is the same for every back end,
/// thread count, sharding, interruption and choice of pruning, but for what it finds among points
/// that it [covers](Self::covers) and doesn't list. A proof has no counts, extremes or digest.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Report {
    /// The version of the report's format.
    pub version: u32,
    /// The network that was run.
    pub network: NetworkFacts,
    /// The length that each open axis of its file was given.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub axes: BTreeMap<String, usize>,
    /// Its arithmetic.
    pub arithmetic: Arithmetic,
    /// Whether each node ran in its own type. `arithmetic` is then the type of the inputs.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub own_types: bool,
    /// The matrix layers that ran in an arithmetic of their own, by number.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub layers: BTreeMap<usize, Arithmetic>,
    /// What fixed the scales of the activations.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub calibration: Option<Calibration>,
    /// The box, with an entry for each input. Where there are many boxes, it says so in words.
    pub domain: String,
    /// Present where there is a box around each row of a table.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub around: Option<AroundFacts>,
    /// The format that the points were taken from.
    pub grid: Format,
    /// Whether the grid is all that the box's real points round to.
    pub round_inputs: bool,
    /// The target, as it was written.
    pub target: Option<String>,
    /// The arithmetic of the baseline, whose outputs stood in for a target.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub against: Option<Arithmetic>,
    /// The baseline's network, where it is another.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub against_network: Option<NetworkFacts>,
    /// As [`own_types`](Self::own_types), for the baseline.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub against_own_types: bool,
    /// As [`layers`](Self::layers), for a baseline whose file gives its layers their arithmetics.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub against_layers: BTreeMap<usize, Arithmetic>,
    /// As [`calibration`](Self::calibration), for a baseline that is another network.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub against_calibration: Option<Calibration>,
    /// The output that the target is for.
    pub output: Option<usize>,
    /// What was claimed.
    pub claim: Option<ClaimFacts>,
    /// Whether the mean and the RMS error were asked for.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub mean: bool,
    /// The fixes since everyfloat 0.1 that affect this run.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(crate) corrections: Vec<Correction>,
    /// The size of the whole grid; `None` where it is infinite, or is [`around`](Self::around) rows.
    pub points: Option<Count>,
    /// Present where a sweep lists only some of the inputs that its verdict and its bracket cover.
    /// The grid, the counts, the extremes and the digest are then about those that it lists.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub covers: Option<Covered>,
    /// With a property, the number of its boxes that were left out. Only everyfloat 0.1 left any out.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub empty_boxes: Option<usize>,
    /// `None` where nothing was claimed.
    pub verdict: Option<Verdict>,
    /// With [`around`](Self::around), the verdict of each row, in the table's order. A shard has only
    /// its own rows. The [`counterexample`](Self::counterexample) is that of the first that fails.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub rows: Vec<RowVerdict>,
    /// Points that violate the claim.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub violations: Option<u128>,
    /// Points at which the claim was still open at the highest precision.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub undecided: Option<u128>,
    /// A violating point. In a sweep, the first in grid order, if a listed point violates the claim.
    pub counterexample: Option<Point>,
    /// Inputs at which the result depends on a division by a zero whose sign a runtime would see.
    /// They leave the claim undecided, and the bracket without an upper end.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub zero_divisor: Option<Vec<Value>>,
    /// Present in a sweep of a property, though perhaps as `null`. See [`Self::deepest`]. A shard
    /// lacks it unless all of it was searched.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[serde(deserialize_with = "deepest::present")]
    pub(crate) deepest: Option<Option<Deepest>>,
    /// Points at which some step is infinite or NaN. A neuron's step is its finished sum.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub non_finite: Option<u128>,
    /// The range of each output.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub outputs: Vec<OutputRange>,
    /// With a target or a baseline, the largest error at a point with a finite output.
    pub max_error: Option<Worst>,
    /// With [`mean`](Self::mean), the mean error over the box, once all of its points are listed. It
    /// is infinite where a measured output is infinite or NaN at one of them.
    #[serde(default, skip_serializing_if = "Option::is_none", with = "worst_fields::plain")]
    pub mean_error: Option<Value>,
    /// The same for the root of the mean square.
    #[serde(default, skip_serializing_if = "Option::is_none", with = "worst_fields::plain")]
    pub rms_error: Option<Value>,
    /// A bracket on the largest error, from `worst` or from a sweep with a baseline and no named grid.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub worst: Option<Bracket>,
    /// With [`covers`](Self::covers), the point that gives the lower end of the bracket. Otherwise
    /// that is the point of [`max_error`](Self::max_error).
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub worst_point: Option<Point>,
    /// With [`Claim::Eps`](crate::Claim::Eps), the largest excess.
    pub max_excess: Option<Worst>,
    /// With [`Claim::MaxUlp`](crate::Claim::MaxUlp), the largest error in units of the last place.
    pub max_ulp_error: Option<Worst>,
    /// Points at which the largest output is another one than under [`against`](Self::against).
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub changed: Option<u128>,
    /// A checksum of every output and its position, in 16 hexadecimal digits.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub digest: Option<String>,
    /// Present where this is the report of one shard.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub shard: Option<ShardFacts>,
    /// How the work was done.
    pub run: Run,
}

/// All inputs that a sweep's verdict is about.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Covered {
    /// The format that they are values of.
    pub grid: Format,
    /// How many they are; `None` for infinitely many.
    pub points: Option<Count>,
}

/// A network's size and identity.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct NetworkFacts {
    /// The number of inputs.
    pub inputs: usize,
    /// The number of layers.
    pub layers: usize,
    /// The number of neurons.
    pub neurons: usize,
    /// The number of weights and biases.
    pub parameters: usize,
    /// The hash of its structure and exact parameters.
    pub sha256: String,
}

impl NetworkFacts {
    pub(crate) fn of(network: &Network, watch: &Watch) -> Result<Self> {
        Ok(Self {
            inputs: network.inputs(),
            layers: network.layers().len(),
            neurons: network.neurons(),
            parameters: network.parameters(),
            sha256: network.hash_unless_stopped(watch)?,
        })
    }
}

/// Inputs, and the network's outputs there.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Point {
    /// The inputs.
    pub at: Vec<Value>,
    /// The outputs.
    pub output: Vec<Value>,
    /// The baseline's outputs, if there is a baseline.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub baseline: Vec<Value>,
    /// Under `+order=any`, the arithmetic with a named order in which the outputs are these.
    /// Every layer that has `+order=any` is summed in that order.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub arithmetic: Option<Arithmetic>,
    /// With [`Claim::NoOverflow`](crate::Claim::NoOverflow), the first step that overflows there.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub overflow: Option<Box<OverflowFacts>>,
    /// The box of a union in which the point is counted.
    #[serde(rename = "box", default, skip_serializing_if = "is_first")]
    pub(crate) part: usize,
}

impl Point {
    /// With nothing beside the outputs.
    pub(crate) fn new(part: usize, at: Vec<Value>, output: Vec<Value>) -> Self {
        Self { at, output, baseline: Vec::new(), arithmetic: None, overflow: None, part }
    }
}

/// The largest value of some measure of error, and the first point at which it is reached.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(into = "worst_fields::WorstFields", from = "worst_fields::WorstFields")]
#[non_exhaustive]
pub struct Worst {
    /// The value, rounded to nearest at 30 significant bits.
    pub value: Value,
    /// Where it is reached.
    pub point: Point,
}

/// The ends of one output's values, NaN left out. Both are `None` where it is always NaN.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct OutputRange {
    /// The least value.
    pub min: Option<Value>,
    /// The greatest value.
    pub max: Option<Value>,
}

fn is_first(part: &usize) -> bool {
    *part == 0
}

impl Report {
    /// A report with no claim and no findings.
    pub(crate) fn new(
        network: &Network,
        arithmetic: Arithmetic,
        domain: String,
        watch: &Watch,
    ) -> Result<Self> {
        Ok(Self {
            version: VERSION,
            network: NetworkFacts::of(network, watch)?,
            axes: network.open_axes(),
            arithmetic,
            own_types: false,
            layers: BTreeMap::new(),
            calibration: network.calibration().cloned(),
            domain,
            around: None,
            grid: arithmetic.format(),
            round_inputs: false,
            target: None,
            against: None,
            against_network: None,
            against_own_types: false,
            against_layers: BTreeMap::new(),
            against_calibration: None,
            output: None,
            claim: None,
            mean: false,
            corrections: Vec::new(),
            points: None,
            covers: None,
            empty_boxes: None,
            verdict: None,
            rows: Vec::new(),
            violations: None,
            undecided: None,
            counterexample: None,
            zero_divisor: None,
            deepest: None,
            non_finite: None,
            outputs: Vec::new(),
            max_error: None,
            mean_error: None,
            rms_error: None,
            worst: None,
            worst_point: None,
            max_excess: None,
            max_ulp_error: None,
            changed: None,
            digest: None,
            shard: None,
            run: Run::default(),
        })
    }

    /// Reads a JSON report.
    pub fn load(path: impl AsRef<Path>) -> Result<Self> {
        let path = path.as_ref();
        Self::from_json(&decode(&read(path)?)).map_err(|e| e.at(path.display()))
    }

    /// Reads the text of a JSON report.
    pub fn from_json(text: &str) -> Result<Self> {
        parse_versioned(text, "report", VERSION).map(Self::upgrade_seal)
    }

    /// The JSON report.
    pub fn to_json(&self) -> String {
        serde_json::to_string_pretty(self).expect("a report has only text as keys")
    }

    /// In a sweep of a property, the violation with the largest margin.
    ///
    /// `None` where there is no violation, or where everyfloat 0.1 did a part of the work.
    pub fn deepest(&self) -> Option<&Deepest> {
        self.deepest.as_ref()?.as_ref()
    }

    /// The first of the things that define a run in which `other` differs.
    pub(crate) fn differs_in(&self, other: &Self) -> Option<&'static str> {
        // Rounding a property's constants can move its boxes, which makes it no other run.
        let is_of_property = self.is_of_property();
        let has_other_points = (self.corrections == other.corrections || !is_of_property)
            && (&self.domain, &self.points) != (&other.domain, &other.points);
        let [ours, theirs] = [self, other].map(|report| report.around.as_ref());
        let differences = [
            (self.network != other.network, "network"),
            (
                (self.arithmetic, self.own_types) != (other.arithmetic, other.own_types),
                "arithmetic",
            ),
            (self.layers != other.layers, "arithmetic of a layer"),
            (
                (&self.calibration, &self.against_calibration)
                    != (&other.calibration, &other.against_calibration),
                "calibration",
            ),
            (ours.map(|own| &own.sha256) != theirs.map(|own| &own.sha256), "table of --around"),
            (ours.map(|own| &own.radius) != theirs.map(|own| &own.radius), "radius"),
            (ours != theirs, "domain"),
            (self.grid != other.grid, "grid"),
            // A property's domain is its boxes as they were selected, so rounding may change nothing.
            (
                self.round_inputs != other.round_inputs && (!is_of_property || has_other_points),
                "grid",
            ),
            (has_other_points, "domain"),
            ((&self.target, self.output) != (&other.target, other.output), "target"),
            (self.against != other.against, "baseline"),
            (
                (&self.against_network, self.against_own_types, &self.against_layers)
                    != (&other.against_network, other.against_own_types, &other.against_layers),
                "baseline",
            ),
            (self.claim != other.claim, "claim"),
            (self.mean != other.mean, "choice of --mean"),
            (self.covers != other.covers, "grid"),
            (self.worst.zip(other.worst).is_some_and(|(a, b)| a.gap != b.gap), "gap"),
        ];
        differences.into_iter().find(|(differs, _)| *differs).map(|(_, name)| name)
    }

    fn is_of_property(&self) -> bool {
        matches!(self.claim, Some(ClaimFacts::Property(_)))
    }

    /// The point with the largest error that was found, listed or not.
    pub(crate) fn point_of_worst_error(&self) -> Option<&Point> {
        self.worst_point.as_ref().or(self.max_error.as_ref().map(|worst| &worst.point))
    }

    /// Whether inputs that could be fed may have a larger error than `max_error`, with no bracket to say so.
    pub(crate) fn has_only_listed_errors(&self) -> bool {
        let rounds_a_property = self.round_inputs && self.is_of_property();
        self.max_error.is_some()
            && self.worst.is_none()
            && (self.covers.is_some() || rounds_a_property)
    }

    /// The `--grid` that asks for this run's points, if `current` has others and is otherwise alike.
    pub(crate) fn grid_to_name(&self, current: &Self) -> Option<Format> {
        (self.covers.is_none() && self.differs_in(current) == Some("grid")).then_some(self.grid)
    }

    /// Sets a sweep's verdict from its counts, and from any verdict that was reached `beyond` its listing.
    pub(crate) fn conclude(&mut self, beyond: Option<Verdict>) {
        self.verdict = match (&self.claim, self.undecided) {
            _ if self.counterexample.is_some() => Some(Verdict::Violated),
            _ if self.run.stopped && beyond != Some(Verdict::Holds) => Some(Verdict::Partial),
            (None, _) => None,
            (_, Some(1..)) => Some(Verdict::Undecided),
            // Violations were counted, but the reference engine has confirmed none.
            _ if matches!(self.violations, Some(1..)) => Some(Verdict::Undecided),
            _ if beyond.is_some_and(|beyond| beyond != Verdict::Holds) => Some(Verdict::Undecided),
            _ => Some(Verdict::Holds),
        };
    }
}

impl OutputRange {
    pub(crate) fn of(extent: Extent) -> Self {
        let [min, max] = [extent.min, extent.max].map(|end| extent.has_numbers().then_some(end));
        Self { min, max }
    }
}

/// Reads a JSON file of ours, after making sure that its version is one that this program knows.
pub(crate) fn parse_versioned<T: serde::de::DeserializeOwned>(
    text: &str,
    kind: &str,
    newest: u32,
) -> Result<T> {
    #[derive(Deserialize)]
    struct Head {
        version: u32,
    }
    let damaged = |cause| Error::input(format!("this {kind} is damaged, or is no {kind}: {cause}"));
    let Head { version } = serde_json::from_str(text).map_err(damaged)?;
    if !(1..=newest).contains(&version) {
        refuse!(
            "this {kind} has version {version}, and this program reads up to version {newest}; upgrade everyfloat"
        );
    }
    serde_json::from_str(text).map_err(damaged)
}
