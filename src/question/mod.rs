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
use crate::files::{FileFacts, Source};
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
    /// With no `grid`, the format whose values a sweep lists, if that is not the network's own.
    pub(crate) listed: Option<Format>,
    pub(crate) round_inputs: bool,
    pub(crate) target: Option<Target>,
    pub(crate) output: Option<usize>,
    /// The baseline's arithmetic, and its network if that is another.
    pub(crate) against: Option<Arithmetic>,
    pub(crate) against_network: Option<&'a Network>,
    pub(crate) claim: Option<Claim>,
    /// Whether [`Claim::NoOverflow`] is claimed beside that one.
    pub(crate) also_forbids_overflow: bool,
    pub(crate) mean: bool,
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
            listed: None,
            round_inputs: false,
            target,
            output,
            against,
            against_network: None,
            claim,
            also_forbids_overflow: false,
            mean: false,
        }
    }

    /// Sets the arithmetic.
    #[must_use]
    pub fn arithmetic(self, arithmetic: Arithmetic) -> Self {
        Self { arithmetic: Some(arithmetic), ..self }
    }

    /// Sets the box. A baseline needs one, and a property brings its own.
    #[must_use]
    pub fn domain(self, domain: Domain) -> Self {
        Self { domain: Some(domain), ..self }
    }

    /// Says that the inputs are exactly the values of this format. The network rounds them, and the
    /// target doesn't.
    ///
    /// Without it, a verdict covers every input that could be fed. With a baseline, those are the
    /// values of the type that its file declares, or else of its format. With a property, they are
    /// all that its real points round to. Otherwise they are the values of the network's format.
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

    /// Measures errors against a baseline in this arithmetic, instead of a target. The baseline is
    /// the same network, unless [`against_network`](Self::against_network) gives another.
    #[must_use]
    pub fn against(self, arithmetic: Arithmetic) -> Self {
        Self { against: Some(arithmetic), ..self }
    }

    /// Measures errors against another network, instead of a target. That network runs in its own
    /// arithmetic, unless [`against`](Self::against) gives one.
    #[must_use]
    pub fn against_network(self, network: &'a Network) -> Self {
        Self { against_network: Some(network), ..self }
    }

    pub(crate) fn has_baseline(&self) -> bool {
        self.against.is_some() || self.against_network.is_some()
    }

    /// Whether the largest output is a class, in the network and in its baseline.
    pub(crate) fn compares_scores(&self) -> bool {
        self.against_network.into_iter().chain([self.network]).all(Network::gives_only_scores)
    }

    /// Whether a sweep gives a bracket on the worst error of every input that could be fed.
    pub(crate) fn brackets_its_sweep(&self) -> bool {
        self.has_baseline() && self.grid.is_none() && self.property().is_none()
    }

    /// Says which output, from 0, errors are measured at. A target needs this where there are
    /// several. Against a baseline, the default is the largest error of all outputs.
    #[must_use]
    pub fn output(self, output: usize) -> Self {
        Self { output: Some(output), ..self }
    }

    /// Sets the claim.
    #[must_use]
    pub fn claim(self, claim: Claim) -> Self {
        Self { claim: Some(claim), ..self }
    }

    /// Adds [`Claim::NoOverflow`] to any claim that has been set. Only [`tune`](Self::tune) takes two.
    #[must_use]
    pub fn and_no_overflow(self) -> Self {
        match self.claim {
            None | Some(Claim::NoOverflow) => self.claim(Claim::NoOverflow),
            Some(_) => Self { also_forbids_overflow: true, ..self },
        }
    }

    pub(crate) fn forbids_overflow(&self) -> bool {
        matches!(self.claim, Some(Claim::NoOverflow))
    }

    /// Has [`sweep`](Self::sweep) and [`compare`](Self::compare) work out the mean and the RMS error
    /// of the listed points. Each weighs as much as the part of the box that is nearest to it.
    #[must_use]
    pub fn mean(self, mean: bool) -> Self {
        Self { mean, ..self }
    }

    /// The files that the question was read from, which no output of a run may replace.
    pub(crate) fn sources(&self) -> Vec<Source> {
        let property = self.property().and_then(|property| property.source.as_ref());
        let networks = self.against_network.into_iter().chain([self.network]);
        networks.flat_map(|network| &network.labels.sources).chain(property).cloned().collect()
    }

    /// Those that were read, as a report names them.
    pub(crate) fn files(&self) -> Vec<FileFacts> {
        let of_baseline = |file: FileFacts| match file.role.strip_prefix("network") {
            Some(part) => file.in_role(&format!("baseline{part}")),
            None => file.in_role(&format!("baseline_{}", file.role)),
        };
        let baseline = self.against_network.into_iter().flat_map(Network::files).map(of_baseline);
        let property = self.property().and_then(|own| own.source.as_ref()?.facts.clone());
        self.network.files().into_iter().chain(baseline).chain(property).collect()
    }

    pub(crate) fn property(&self) -> Option<&Property> {
        match &self.claim {
            Some(Claim::Property(property)) => Some(property),
            _ => None,
        }
    }
}
