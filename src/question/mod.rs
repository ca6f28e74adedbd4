//! What to find out about a network: domains and grids, targets, claims, properties and tables.

mod claim;
pub(crate) mod grid;
pub(crate) mod property;
pub(crate) mod table;
pub(crate) mod target;

pub use claim::Claim;

use self::grid::Domain;
use self::property::Property;
use self::target::Target;
use crate::model::Network;
use crate::number::{Arithmetic, Format};

/// A network, an arithmetic, a grid and perhaps a claim: all that a report's findings depend on.
///
/// ```
/// use everyfloat::{Claim, Network, Question, Settings, Verdict};
///
/// let thrice = r#"{"version": 1, "inputs": 1, "layers": [
///     {"activation": "none", "neurons": [{"weights": [3]}]}]}"#;
/// let network = Network::from_json(thrice)?;
/// let report = Question::new(&network)
///     .arithmetic("fp16".parse()?)
///     .domain("-4:4".parse()?)
///     .target("3*x".parse()?)
///     .claim(Claim::MaxUlp("0.5".parse()?))
///     .sweep(&Settings::new())?;
/// assert_eq!(report.verdict, Some(Verdict::Holds));
/// # Ok::<(), everyfloat::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Question<'a> {
    pub(crate) network: &'a Network,
    pub(crate) arithmetic: Option<Arithmetic>,
    pub(crate) domain: Option<Domain>,
    pub(crate) grid: Option<Format>,
    pub(crate) round_inputs: bool,
    pub(crate) target: Option<Target>,
    pub(crate) output: Option<usize>,
    /// Stands in for a target: the same network in this arithmetic.
    pub(crate) against: Option<Arithmetic>,
    pub(crate) claim: Option<Claim>,
}

impl<'a> Question<'a> {
    /// Asks about `network` in its own arithmetic, on the unit cube, with no claim.
    pub fn new(network: &'a Network) -> Self {
        let (arithmetic, domain, grid, target, output, against, claim) = Default::default();
        Self {
            network,
            arithmetic,
            domain,
            grid,
            round_inputs: false,
            target,
            output,
            against,
            claim,
        }
    }

    /// Sets the arithmetic.
    #[must_use]
    pub fn arithmetic(self, arithmetic: Arithmetic) -> Self {
        Self { arithmetic: Some(arithmetic), ..self }
    }

    /// Sets the box. A property brings its own.
    #[must_use]
    pub fn domain(self, domain: Domain) -> Self {
        Self { domain: Some(domain), ..self }
    }

    /// Takes the points from another format. The network rounds them, and the target doesn't.
    #[must_use]
    pub fn grid(self, format: Format) -> Self {
        Self { grid: Some(format), ..self }
    }

    /// Takes all that the box's real points round to, instead of the values inside it.
    #[must_use]
    pub fn round_inputs(self, round_inputs: bool) -> Self {
        Self { round_inputs, ..self }
    }

    /// Sets the function that errors are measured against.
    #[must_use]
    pub fn target(self, target: Target) -> Self {
        Self { target: Some(target), ..self }
    }

    /// Says which output, from 0, the target is for. Needed where there are several.
    #[must_use]
    pub fn output(self, output: usize) -> Self {
        Self { output: Some(output), ..self }
    }

    /// Sets the claim.
    #[must_use]
    pub fn claim(self, claim: Claim) -> Self {
        Self { claim: Some(claim), ..self }
    }

    pub(crate) fn property(&self) -> Option<&Property> {
        match &self.claim {
            Some(Claim::Property(property)) => Some(property),
            _ => None,
        }
    }
}
