//! What `identify` found.

use serde_json::json;

use crate::number::Value;
use crate::report::Run;

/// The result of [`Network::identify`](crate::Network::identify). It prints as a table.
#[derive(Clone, Debug)]
pub struct Identification {
    pub(super) candidates: Vec<Candidate>,
    pub(super) rows: usize,
    /// Those of all rows.
    pub(super) outputs: usize,
    /// Whether all candidates that the recording allows give the same bits.
    pub(super) has_one_reading: bool,
    /// How many different values the first of them gives.
    pub(super) variety: usize,
    pub(super) has_rounded_inputs: bool,
    pub(super) may_be_codes: bool,
    /// The names of the columns of inputs, and of outputs.
    pub(super) columns: [Vec<String>; 2],
    pub(crate) run: Run,
}

/// An arithmetic that was tried, with any others that take the very same steps for this network.
#[derive(Clone, Debug)]
pub struct Candidate {
    pub(super) names: Vec<String>,
    pub(super) outcome: Result<Score, String>,
}

/// Each output is counted once.
#[derive(Clone, Debug)]
pub(super) struct Score {
    pub equal: usize,
    /// Those that agree with the recorded digits, which are too few to name one value.
    pub unclear: usize,
    pub different: usize,
    /// The largest difference among those that differ.
    pub largest: Value,
    /// The first row that differs, and its place in the table.
    pub first: Option<(usize, String)>,
}

impl Score {
    pub fn new() -> Self {
        Self { equal: 0, unclear: 0, different: 0, largest: Value::ZERO, first: None }
    }
}

impl Identification {
    /// The nearest comes first, and those that can't run the network come last.
    pub fn candidates(&self) -> &[Candidate] {
        &self.candidates
    }

    /// The names of the arithmetics that give every bit of every output.
    pub fn matches(&self) -> Vec<&str> {
        names(self.fitting().filter(|own| self.is_match(own)))
    }

    /// The names of those that agree with every recorded digit, where that leaves some bits open.
    pub fn fits(&self) -> Vec<&str> {
        names(self.fitting().filter(|own| !self.is_match(own)))
    }

    /// Whether the recording allows several candidates that take different steps.
    pub fn is_ambiguous(&self) -> bool {
        self.fitting().count() > 1
    }

    /// How the work was done, and the files that were read.
    pub fn run(&self) -> &Run {
        &self.run
    }

    /// The JSON report.
    pub fn to_json(&self) -> String {
        let entry = |Candidate { names, outcome }: &Candidate| match outcome {
            Ok(Score { equal, unclear, different, largest, first }) => json!({
                "names": names,
                "equal": equal,
                "unclear": unclear,
                "different": different,
                "share_equal": *equal as f64 / self.outputs as f64,
                "largest_difference": match largest.is_finite() {
                    true => json!(largest.to_f64()),
                    false => json!("inf"),
                },
                "first_different_row": first.as_ref().map(|(row, _)| row),
            }),
            Err(why) => json!({"names": names, "error": why}),
        };
        let report = json!({
            "matches": self.matches(),
            "fits": self.fits(),
            "ambiguous": self.is_ambiguous(),
            "rows": self.rows,
            "outputs": self.outputs,
            "notes": self.caveats(),
            "candidates": Vec::from_iter(self.candidates.iter().map(entry)),
            "run": self.run,
        });
        format!("{report:#}")
    }

    /// The candidates that no recorded digit rules out.
    pub(super) fn fitting(&self) -> impl Iterator<Item = &Candidate> {
        self.candidates.iter().filter(|own| own.different() == Some(0))
    }

    /// Digits can name one value of a coarse format and still allow another of a finer one. So
    /// where candidates with different bits fit, the device's bits are not known.
    fn is_match(&self, candidate: &Candidate) -> bool {
        self.has_one_reading && candidate.equal() == Some(self.outputs)
    }
}

fn names<'a>(candidates: impl Iterator<Item = &'a Candidate>) -> Vec<&'a str> {
    candidates.flat_map(|own| &own.names).map(String::as_str).collect()
}

impl Candidate {
    /// Each is an arithmetic, or `its own types` for a model that has several.
    pub fn names(&self) -> &[String] {
        &self.names
    }

    /// The outputs that are the recorded value; `None` where there is a [`failure`](Self::failure).
    pub fn equal(&self) -> Option<usize> {
        Some(self.outcome.as_ref().ok()?.equal)
    }

    /// The outputs that can't have been printed as what was recorded.
    pub fn different(&self) -> Option<usize> {
        Some(self.outcome.as_ref().ok()?.different)
    }

    /// The largest difference among those. It is infinite where just one side is NaN.
    pub fn largest_difference(&self) -> Option<f64> {
        Some(self.outcome.as_ref().ok()?.largest.to_f64())
    }

    /// Why it can't run the network, or these rows.
    pub fn failure(&self) -> Option<&str> {
        self.outcome.as_ref().err().map(String::as_str)
    }
}
