//! What to find out about a network: domains and grids, targets, claims, properties and tables.

pub(crate) mod around;
mod claim;
pub(crate) mod grid;
pub(crate) mod property;
pub(crate) mod table;
pub(crate) mod target;

pub use claim::Claim;

use self::around::Around;
use self::grid::Domain;
use self::property::Property;
use self::table::Table;
use self::target::Target;
use crate::error::{Result, refuse};
use crate::files::{FileFacts, Source};
use crate::model::Network;
use crate::number::{Arithmetic, Format, Real};

pub(crate) const ROWS_ARE_FOR_PROVE: &str = "only `prove` takes --around, --radius and --robust, as it \
    gives a verdict for each row; run that, with one --format, or give one box as --domain";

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
    pub(crate) around: Option<Around<'a>>,
    /// Whether the domain was made from the boxes around rows, and so is rounded as a property's is.
    pub(crate) is_of_rows: bool,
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
            around: None,
            is_of_rows: false,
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

    /// Has [`prove`](Self::prove) decide the claim on a box around each row of `table`, and give a
    /// verdict for each in [`rows`](crate::Report::rows).
    ///
    /// A box reaches `radius` to each side, which has one number for all inputs or one for each. A
    /// [`domain`](Self::domain) clips it. Its points are all that its real numbers round to, unless a
    /// [`grid`](Self::grid) is named.
    ///
    /// ```
    /// use everyfloat::{Claim, Network, Question, Settings, Table, Verdict};
    ///
    /// let larger = r#"{"version": 1, "format": "fp16", "inputs": 2, "layers": [
    ///     {"activation": "none", "neurons": [{"weights": [1, 0]}, {"weights": [0, 1]}]}]}"#;
    /// let network = Network::from_json(larger)?;
    /// let table = Table::from_rows(2, [9, 1, 6, 5].map(Into::into).into())?;
    /// let question = Question::new(&network).around(&table, [1.into()]);
    /// let report = question.claim(Claim::Robust(None)).prove(&Settings::new())?;
    /// let verdicts = Vec::from_iter(report.rows.iter().map(|row| row.verdict));
    /// assert_eq!(verdicts, [Verdict::Holds, Verdict::Violated]);
    /// # Ok::<(), everyfloat::Error>(())
    /// ```
    #[must_use]
    pub fn around(self, table: &'a Table, radius: impl IntoIterator<Item = Real>) -> Self {
        Self { around: Some(Around { table, radius: radius.into_iter().collect() }), ..self }
    }

    /// For all runs but a proof.
    pub(crate) fn refuse_rows(&self) -> Result<()> {
        if self.around.is_some() {
            refuse!("{ROWS_ARE_FOR_PROVE}");
        }
        if self.claims_robustness() && !self.is_of_rows {
            refuse!(
                "--robust is about the class of each row of a table; give `prove` one, as in \
                 --around images.csv --radius 0.01"
            );
        }
        Ok(())
    }

    pub(crate) fn claims_robustness(&self) -> bool {
        matches!(self.claim, Some(Claim::Robust(_)))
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
        let sources = networks.flat_map(|network| &network.labels.sources).chain(property);
        sources.cloned().chain(self.table_of_rows()).collect()
    }

    /// Those that were read, as a report names them.
    pub(crate) fn files(&self) -> Vec<FileFacts> {
        let of_baseline = |file: FileFacts| match file.role.strip_prefix("network") {
            Some(part) => file.in_role(&format!("baseline{part}")),
            None => file.in_role(&format!("baseline_{}", file.role)),
        };
        let baseline = self.against_network.into_iter().flat_map(Network::files).map(of_baseline);
        let property = self.property().and_then(|own| own.source.as_ref()?.facts.clone());
        let table = self.table_of_rows().and_then(|source| source.facts);
        self.network.files().into_iter().chain(baseline).chain(property).chain(table).collect()
    }

    fn table_of_rows(&self) -> Option<Source> {
        self.around.as_ref()?.table.source("the table of --around", "around")
    }

    pub(crate) fn property(&self) -> Option<&Property> {
        match &self.claim {
            Some(Claim::Property(property)) => Some(property),
            _ => None,
        }
    }
}
