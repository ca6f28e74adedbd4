//! The question that a call's keywords ask.

use std::path::PathBuf;
use std::sync::Arc;

use pyo3::prelude::*;
use pyo3::types::PyString;

use super::calls::Data;
use super::environment::detach;
use super::keywords::{Keywords, flag};
use super::network::PyNetwork;
use crate::run::client::{Against, given, with_margin};
use crate::{
    Arithmetic, Claim, Domain, Error, Format, Network, Property, Question, Real, Table, Target,
};

/// A [`Question`] that owns all its parts, since a report draws its plots after the call has
/// returned. By then, the files that the call named may be gone.
pub(super) struct OwnedQuestion {
    network: Arc<Network>,
    format: Option<Arithmetic>,
    domain: Option<Domain>,
    /// With its radius.
    around: Option<(Table, Vec<Real>)>,
    grid: Option<Format>,
    round_inputs: bool,
    target: Option<Target>,
    baseline: Baseline,
    output: Option<usize>,
    claim: Option<Claim>,
    no_overflow: bool,
    mean: bool,
}

impl OwnedQuestion {
    pub fn new(network: &PyNetwork, keywords: &Keywords) -> PyResult<Self> {
        let around = around(keywords)?;
        let has_file = around.as_ref().is_some_and(|(table, _)| table.facts("").is_some());
        Ok(Self {
            network: network.as_run_sharing(keywords, has_file)?,
            around,
            format: keywords.parse("format")?,
            domain: keywords.parse("domain")?,
            grid: keywords.parse("grid")?,
            round_inputs: keywords.is_on("round_inputs")?,
            target: keywords.parse("target")?,
            baseline: Baseline::new(network, keywords)?,
            output: keywords.whole("output")?,
            claim: claim(keywords)?,
            no_overflow: keywords.is_on("no_overflow")?,
            mean: keywords.is_on("mean")?,
        })
    }

    pub fn question(&self) -> Question<'_> {
        let mut question =
            Question::new(&self.network).round_inputs(self.round_inputs).mean(self.mean);
        question = given(question, self.format, Question::arithmetic);
        question = given(question, self.domain.clone(), Question::domain);
        if let Some((table, radius)) = &self.around {
            question = question.around(table, radius.clone());
        }
        question = given(question, self.grid, Question::grid);
        question = given(question, self.target.clone(), Question::target);
        question = given(question, self.baseline.network.as_deref(), Question::against_network);
        question = given(question, self.baseline.arithmetic, Question::against);
        question = given(question, self.output, Question::output);
        question = given(question, self.claim.clone(), Question::claim);
        if self.no_overflow { question.and_no_overflow() } else { question }
    }
}

/// What `against` and `against_format` say.
struct Baseline {
    network: Option<Arc<Network>>,
    arithmetic: Option<Arithmetic>,
}

impl Baseline {
    fn new(tested: &PyNetwork, keywords: &Keywords) -> PyResult<Self> {
        let format = keywords.parse("against_format")?;
        let network = match keywords.get::<Bound<PyAny>>("against")? {
            Some(network) if network.is_instance_of::<PyNetwork>() => {
                Arc::clone(&network.cast::<PyNetwork>()?.get().0)
            }
            Some(path) if !path.is_instance_of::<PyString>() => {
                tested.load_baseline(keywords.py(), path.extract()?)?.0
            }
            _ => match (keywords.parse("against")?, format) {
                (Some(Against::File(path)), _) => tested.load_baseline(keywords.py(), path)?.0,
                (Some(Against::Arithmetic(arithmetic)), None) => {
                    return Ok(Self { network: None, arithmetic: Some(arithmetic) });
                }
                (None, None) => return Ok(Self { network: None, arithmetic: None }),
                (_, Some(_)) => {
                    let fault = "`against_format` needs another network, or its file, as `against`";
                    return Err(Error::input(fault).into());
                }
            },
        };
        Ok(Self { network: Some(network), arithmetic: format })
    }
}

fn around(keywords: &Keywords) -> PyResult<Option<(Table, Vec<Real>)>> {
    let radius = keywords.read("radius", |list| list.split(',').map(str::parse).collect())?;
    let columns: Vec<String> = keywords.get("columns")?.unwrap_or_default();
    match (keywords.get::<Data>("around")?, radius) {
        (Some(rows), Some(radius)) => {
            let table = detach(keywords.py(), || rows.table(&columns));
            Ok(Some((table.map_err(|e| e.at("--around"))?, radius)))
        }
        (None, None) => Ok(None),
        _ => Err(Error::input("`around` and `radius` go together; give both").into()),
    }
}

fn claim(keywords: &Keywords) -> PyResult<Option<Claim>> {
    let property = keywords.get::<PathBuf>("property")?.map(Property::load).transpose()?;
    // Only a bool turns the claim on or off. Any number, 0 included, is a threshold.
    let threshold = |name| match keywords.get::<bool>(name) {
        Ok(is_on) => Ok((is_on == Some(true)).then_some(None)),
        Err(_) => keywords.parse(name).map(Some),
    };
    let claims = [
        ("eps", keywords.parse("eps")?.map(Claim::Eps)),
        ("max_error", keywords.parse("max_error")?.map(Claim::MaxError)),
        ("max_ulp", keywords.parse("max_ulp")?.map(Claim::MaxUlp)),
        ("same_class", threshold("same_class")?.map(Claim::SameClass)),
        ("robust", threshold("robust")?.map(Claim::Robust)),
        ("property", property.map(Claim::Property)),
    ];
    let mut made = claims.into_iter().filter_map(|(name, claim)| Some((flag(name), claim?)));
    match (made.next(), made.next()) {
        (Some((one, _)), Some((other, _))) => {
            Err(Error::input(format!("{one} and {other} are two claims; give only one")).into())
        }
        (only, _) => Ok(with_margin(only.map(|(_, claim)| claim), keywords.parse("margin")?)?),
    }
}
