//! The groups of flags that several commands take.

use std::cell::OnceCell;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use clap::Args;
use clap::builder::{PossibleValuesParser, TypedValueParser};

use super::console;
use super::progress::Watcher;
use super::stop::Stop;
use crate::error::{quote, refuse};
use crate::model::{AxisLengths, axis_lengths};
use crate::run::client::{Against, with_margin};
pub(super) use crate::run::client::{given, seconds};
use crate::watch::{Watch, parse_size};
use crate::{
    Arithmetic, Backend, Check, Claim, Compile, Domain, Format, Network, Property, Question, Real,
    Result, Settings, Table, Target,
};

/// One value of a flag, which stands for several arithmetics.
pub(super) type List = Vec<Arithmetic>;

/// A network and its arithmetic.
#[derive(Args)]
pub(super) struct NetworkFlags {
    /// The network: an ONNX model, a .tflite file or a JSON network file
    pub network: PathBuf,

    /// The arithmetic, as in fp16, e4m3fn or bf16+acc=fp32+fma [default: the network's own]
    #[arg(long, value_name = "ARITHMETIC")]
    pub format: Option<Arithmetic>,

    #[command(flatten)]
    pub layers: LayerFlags,
}

impl NetworkFlags {
    /// For a command that takes no baseline.
    pub fn load_alone(&self, settings: &Settings) -> Result<Network> {
        self.apply(self.layers.axes.load_alone(&self.network, settings)?, settings)
    }

    /// The network as its file has it.
    pub fn read(&self, settings: &Settings) -> Result<Network> {
        self.layers.axes.load(&self.network, settings)
    }

    /// The network, with `--format` as its own arithmetic.
    pub fn load(&self, settings: &Settings) -> Result<Network> {
        self.apply(self.read(settings)?, settings)
    }

    /// The same, from the network as its file has it.
    pub fn apply(&self, model: Network, settings: &Settings) -> Result<Network> {
        let network = self.layers.apply(model, self.format.as_slice(), settings)?;
        Ok(given(network, self.format, Network::with_arithmetic))
    }

    /// Its matrix layers will run in the `candidates`.
    pub fn load_for_tuning(
        &self,
        candidates: &[Arithmetic],
        settings: &Settings,
    ) -> Result<Network> {
        Ok(given(
            self.layers.load(&self.network, candidates, settings)?,
            self.format,
            Network::with_arithmetic,
        ))
    }
}

#[derive(Args)]
pub(super) struct LayerFlags {
    /// Run matrix layer K, a number from 0 or a node's name, in its own arithmetic; may be repeated
    #[arg(long, value_name = "K=ARITHMETIC", value_parser = layer, allow_hyphen_values = true)]
    layer: Vec<(String, Arithmetic)>,

    #[command(flatten)]
    pub calibration: CalibrationFlags,

    #[command(flatten)]
    axes: AxisFlags,
}

impl LayerFlags {
    /// The network at `path`, with these arithmetics for its layers, and `tested` for the others.
    pub fn load(&self, path: &Path, tested: &[Arithmetic], settings: &Settings) -> Result<Network> {
        self.apply(self.axes.load(path, settings)?, tested, settings)
    }

    fn apply(&self, model: Network, tested: &[Arithmetic], settings: &Settings) -> Result<Network> {
        let network = model.with_layers(self.layer.iter().cloned());
        self.calibration.apply(network.map_err(|e| e.at("--layer"))?, tested, settings)
    }
}

#[derive(Args)]
pub(super) struct AxisFlags {
    /// Give length N to an axis that an ONNX model leaves open, as in time=16; may be repeated
    #[arg(long, value_name = "NAME=N", value_parser = axis)]
    axis: Vec<(String, usize)>,
}

impl AxisFlags {
    pub fn load(&self, path: &Path, settings: &Settings) -> Result<Network> {
        load_network(path, &axis_lengths(self.axis.iter().cloned())?, settings)
    }

    /// For a command that takes no baseline, whose file could have had a use for an `--axis`.
    pub fn load_alone(&self, path: &Path, settings: &Settings) -> Result<Network> {
        let network = self.load(path, settings)?;
        network.refuse_unknown_axes(None).map(|()| network)
    }
}

fn axis(text: &str) -> Result<(String, usize)> {
    match text.rsplit_once('=').map(|(name, length)| (name, length.parse())) {
        Some((name, Ok(length))) => Ok((name.to_owned(), length)),
        _ => refuse!("{} gives no axis a length; write NAME=N, as in time=16", quote(text)),
    }
}

#[derive(Args)]
pub(super) struct CalibrationFlags {
    /// Fix the activations' scales under /tensor and nvfp4 from these points: CSV or .npy
    #[arg(long, value_name = "TABLE")]
    pub calibrate: Option<PathBuf>,

    /// The columns of a table that hold the inputs, by name or by number from 0, as in x,y or 1..64
    #[arg(long, value_name = "LIST", value_delimiter = ',')]
    pub columns: Vec<String>,

    /// Whether `--columns` is also for a table of the command's own.
    #[arg(skip)]
    pub shares_columns: bool,
}

impl CalibrationFlags {
    pub fn apply(
        &self,
        network: Network,
        tested: &[Arithmetic],
        settings: &Settings,
    ) -> Result<Network> {
        let Some(path) = &self.calibrate else {
            if !self.columns.is_empty() && !self.shares_columns {
                refuse!("--columns has no table to choose from; drop it, or give the table");
            }
            return Ok(network);
        };
        let table = match self.shares_columns {
            true => Table::load_beside(path, &self.columns, network.inputs()),
            false => Table::load_columns(path, &self.columns),
        };
        let table = table.map_err(|e| e.at("--calibrate"))?;
        table.notices().iter().for_each(|notice| console::say(format_args!("note: {notice}")));
        network.calibrated_for(tested, &table, settings).map_err(|e| e.at("--calibrate"))
    }
}

fn layer(text: &str) -> Result<(String, Arithmetic)> {
    // An arithmetic alone can have an equals sign too, as in `fp16+acc=fp32`.
    match text.split_once('=').filter(|_| text.parse::<Arithmetic>().is_err()) {
        Some((layer, arithmetic)) => Ok((layer.to_owned(), arithmetic.parse()?)),
        None => refuse!("{} names no layer; write K=ARITHMETIC, as in 0=fp16", quote(text)),
    }
}

/// Loads a network, and shows what the user should know of how its file was read.
fn load_network(path: &Path, lengths: &AxisLengths, settings: &Settings) -> Result<Network> {
    let network = Watch::run(None, settings.memory, |watch| Network::read(path, lengths, watch))?;
    for notice in network.notices() {
        console::say(format_args!("note: {}: {notice}", path.display()));
    }
    Ok(network)
}

/// The grid, the target and the claim.
#[derive(Args)]
#[command(next_help_heading = "Question")]
pub(super) struct QuestionFlags {
    /// The inputs to cover: LO:HI for all of them, or a list with an entry for each
    ///
    /// A baseline and --no-overflow need it, and otherwise the default is 0:1.
    /// An entry is LO:HI, one number, LO:HI:N for N points, or `all` for every finite value.
    #[arg(long, allow_hyphen_values = true)]
    pub domain: Option<Domain>,

    /// The inputs are exactly the values of this format [default: all that could be fed]
    ///
    /// The network rounds them, and a target or a baseline gets them as they are.
    #[arg(long, value_name = "FORMAT")]
    pub grid: Option<Format>,

    /// Take all that the box's real points round to, not only the values inside it
    #[arg(long)]
    pub round_inputs: bool,

    /// The function that errors are measured against, as in 'sin(pi*x) + y^2'
    #[arg(long, value_name = "EXPR", allow_hyphen_values = true)]
    pub target: Option<Target>,

    /// Measure errors against a baseline: the same network in this arithmetic, or another network
    #[arg(long, value_name = "ARITHMETIC|FILE")]
    pub against: Option<Against>,

    /// The arithmetic of the network that --against names [default: that network's own]
    #[arg(long, value_name = "ARITHMETIC", requires = "against")]
    pub against_format: Option<Arithmetic>,

    /// The output that errors are measured at, from 0; a target needs it where there are several
    #[arg(long, value_name = "K", allow_negative_numbers = true)]
    pub output: Option<usize>,

    #[command(flatten)]
    pub claim: ClaimFlags,

    /// With --same-class, let the class change where the baseline's leads by less than M
    ///
    /// With a threshold, M is the distance of the baseline's output from it.
    #[arg(long, value_name = "M", allow_hyphen_values = true)]
    margin: Option<Real>,

    /// No step is infinite or NaN, wraps or saturates; it needs --domain, and no baseline
    #[arg(long, help_heading = "Claim (at most one)")]
    pub no_overflow: bool,

    /// The network of `--against`, once it is loaded.
    #[arg(skip)]
    baseline: OnceCell<Network>,
}

impl QuestionFlags {
    /// What the flags ask about `network`.
    pub fn about<'a>(&'a self, network: &'a Network, settings: &Settings) -> Result<Question<'a>> {
        let mut question = Question::new(network).round_inputs(self.round_inputs);
        question = given(question, self.domain.clone(), Question::domain);
        question = given(question, self.grid, Question::grid);
        question = given(question, self.target.clone(), Question::target);
        question = given(question, self.output, Question::output);
        question = match (&self.against, self.against_format) {
            (Some(Against::Arithmetic(arithmetic)), None) => question.against(*arithmetic),
            (Some(Against::Arithmetic(_)), Some(_)) => {
                refuse!(
                    "--against-format is for --against FILE; give the arithmetic once, to --against"
                )
            }
            (Some(Against::File(path)), format) => {
                let baseline = load_network(path, &network.labels.axis_lengths, settings)
                    .map_err(|e| e.at("--against"))?;
                given(
                    question.against_network(self.baseline.get_or_init(|| baseline)),
                    format,
                    Question::against,
                )
            }
            (None, _) => question,
        };
        network.refuse_unknown_axes(self.baseline.get())?;
        let claim = with_margin(self.claim.load()?, self.margin.clone())?;
        question = given(question, claim, Question::claim);
        Ok(if self.no_overflow { question.and_no_overflow() } else { question })
    }
}

/// `--mean`, for the commands that list every point.
#[derive(Args)]
#[command(next_help_heading = "Question")]
pub(super) struct MeanFlag {
    /// Also report the mean and the RMS error over the box
    ///
    /// Each listed point weighs as much as the part of the box that is nearest to it.
    #[arg(long)]
    pub mean: bool,
}

/// At most one claim.
#[derive(Args)]
#[group(multiple = false)]
#[command(next_help_heading = "Claim (at most one)")]
pub(super) struct ClaimFlags {
    /// The error is at most E more than that of the correctly rounded target
    #[arg(long, value_name = "E", allow_hyphen_values = true)]
    pub eps: Option<Real>,

    /// The error is at most E
    #[arg(long, value_name = "E", allow_hyphen_values = true)]
    pub max_error: Option<Real>,

    /// The error is at most U units in the last place of the target
    #[arg(long, value_name = "U", allow_hyphen_values = true)]
    pub max_ulp: Option<Real>,

    /// The argmax of the outputs is the baseline's; with =T, both are above T or neither is
    #[arg(long, value_name = "T", require_equals = true)]
    pub same_class: Option<Option<Real>>,

    /// No point meets the unsafe case of this VNN-LIB file, which also gives the domain
    #[arg(long, value_name = "FILE")]
    pub property: Option<PathBuf>,
}

impl ClaimFlags {
    pub fn load(&self) -> Result<Option<Claim>> {
        let property = self.property.as_ref().map(Property::load).transpose()?;
        let claims = [
            self.eps.clone().map(Claim::Eps),
            self.max_error.clone().map(Claim::MaxError),
            self.max_ulp.clone().map(Claim::MaxUlp),
            self.same_class.clone().map(Claim::SameClass),
            property.map(Claim::Property),
        ];
        Ok(claims.into_iter().flatten().next())
    }
}

/// Engines and resources.
#[derive(Args)]
#[command(next_help_heading = "Engines")]
pub(super) struct RunFlags {
    /// The engine; `auto` takes a hardware GPU where one can run the job, and otherwise the CPU
    #[arg(long, default_value = "auto")]
    #[arg(value_parser = PossibleValuesParser::new(["auto", "gpu", "cpu", "reference"])
        .try_map(|name| name.parse::<Backend>()))]
    pub backend: Backend,

    /// GPUs, by index, PCI id or part of the name; `everyfloat devices` lists them
    #[arg(long, value_name = "LIST")]
    pub device: Option<String>,

    /// On a GPU, use no kernel that relies on the device's own rounding; the results are the same
    #[arg(long)]
    pub no_native: bool,

    /// When a GPU gets a kernel made for this network; `auto` makes one during a long run
    #[arg(long, default_value = "auto", value_name = "WHEN", value_parser = compile_choices())]
    pub compile: Compile,

    /// How much a second engine repeats [default: sample; on a GPU, all that the CPU has time for]
    #[arg(long, value_parser = PossibleValuesParser::new(["full", "sample", "off"])
        .try_map(|name| name.parse::<Check>()))]
    pub check: Option<Check>,

    /// Run each point through the whole network, with no pruning
    #[arg(long)]
    pub every_point: bool,

    /// The number of threads [default: the cores of the machine, or of the Slurm job]
    #[arg(long, value_name = "N", allow_negative_numbers = true)]
    pub threads: Option<usize>,

    /// The most memory to take, as in 4GB [default: the limit of the job, or what is free]
    #[arg(long, value_name = "SIZE", value_parser = parse_size, allow_hyphen_values = true)]
    memory: Option<u64>,

    /// Stop early after this long, with exit code 75
    #[arg(long, value_name = "SECONDS", value_parser = seconds, allow_hyphen_values = true)]
    pub time_limit: Option<Duration>,
}

pub(super) fn compile_choices() -> impl TypedValueParser<Value = Compile> {
    PossibleValuesParser::new(["auto", "always", "never"]).try_map(|name| name.parse::<Compile>())
}

impl RunFlags {
    /// Starts the clock and listens for signals, so call it first, and once. Runs with these
    /// settings show their progress, and share the one time limit.
    pub fn start(&self) -> Result<(Settings, Arc<Stop>)> {
        let (settings, stop) = (self.settings(), Stop::listen(self.time_limit)?);
        let settings = given(settings, self.time_limit, Settings::time_limit).with_running_clock();
        Ok((settings.observer(Arc::new(Watcher::new(Arc::clone(&stop)))), stop))
    }

    /// Without progress, signals or the time limit.
    pub fn settings(&self) -> Settings {
        let mut settings = Settings::new().backend(self.backend).every_point(self.every_point);
        settings = settings.no_native(self.no_native).compile(self.compile);
        settings = given(settings, self.device.as_ref(), Settings::device);
        settings = given(settings, self.check, Settings::check);
        settings = given(settings, self.memory, Settings::memory);
        given(settings, self.threads, Settings::threads)
    }
}
