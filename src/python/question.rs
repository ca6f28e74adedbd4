//! The question that a call's keywords ask.

use std::path::PathBuf;
use std::sync::Arc;

use pyo3::prelude::*;

use super::keywords::{Keywords, flag};
use super::network::PyNetwork;
use crate::run::client::given;
use crate::{Arithmetic, Claim, Domain, Error, Format, Network, Property, Question, Target};

/// A [`Question`] that owns all its parts, since a report draws its plots after the call has
/// returned. By then, the files that the call named may be gone.
pub(super) struct OwnedQuestion {
    network: Arc<Network>,
    format: Option<Arithmetic>,
    domain: Option<Domain>,
    grid: Option<Format>,
    round_inputs: bool,
    target: Option<Target>,
    output: Option<usize>,
    claim: Option<Claim>,
}

impl OwnedQuestion {
    pub fn new(network: &PyNetwork, keywords: &Keywords) -> PyResult<Self> {
        Ok(Self {
            network: Arc::clone(&network.0),
            format: keywords.parse("format")?,
            domain: keywords.parse("domain")?,
            grid: keywords.parse("grid")?,
            round_inputs: keywords.is_on("round_inputs")?,
            target: keywords.parse("target")?,
            output: keywords.whole("output")?,
            claim: claim(keywords)?,
        })
    }

    pub fn question(&self) -> Question<'_> {
        let mut question = Question::new(&self.network).round_inputs(self.round_inputs);
        question = given(question, self.format, Question::arithmetic);
        question = given(question, self.domain.clone(), Question::domain);
        question = given(question, self.grid, Question::grid);
        question = given(question, self.target.clone(), Question::target);
        question = given(question, self.output, Question::output);
        given(question, self.claim.clone(), Question::claim)
    }
}

fn claim(keywords: &Keywords) -> PyResult<Option<Claim>> {
    let property = keywords.get::<PathBuf>("property")?.map(Property::load).transpose()?;
    let claims = [
        ("eps", keywords.parse("eps")?.map(Claim::Eps)),
        ("max_error", keywords.parse("max_error")?.map(Claim::MaxError)),
        ("max_ulp", keywords.parse("max_ulp")?.map(Claim::MaxUlp)),
        ("property", property.map(Claim::Property)),
    ];
    let mut made = claims.into_iter().filter_map(|(name, claim)| Some((flag(name), claim?)));
    match (made.next(), made.next()) {
        (Some((one, _)), Some((other, _))) => {
            Err(Error::input(format!("{one} and {other} are two claims; give only one")).into())
        }
        (only, _) => Ok(only.map(|(_, claim)| claim)),
    }
}
