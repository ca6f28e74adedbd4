//! The claim that no step overflows. Its violations are the non-finite points of a program in which
//! every arithmetic [traps](Arithmetic::trapping).

mod cause;

use self::cause::NodeLabel;
use super::inputs::{check_loading, fed_format, holding};
use super::real_box::RealBox;
use crate::error::{Error, Result, refuse};
use crate::model::Network;
use crate::number::{Arithmetic, Real, Value};
use crate::program::{Losses, Program};
use crate::question::Question;
use crate::question::grid::Grid;
use crate::report::OverflowFacts;
use crate::watch::{Pace, Watch};

/// All that a plan needs for this claim.
#[derive(Clone)]
pub(crate) struct Overflows {
    pub whole: Twins,
    /// Under `+order=any`, the same in each order that has a name.
    named_orders: Vec<Twins>,
    nodes: Vec<NodeLabel>,
    pub(super) real_box: Option<RealBox>,
}

/// A network as it runs, and as it traps. The two agree up to the first step that overflows.
#[derive(Clone)]
pub(crate) struct Twins {
    pub real: Program,
    pub trapping: Program,
}

impl Twins {
    fn new(question: &Question, grid: &Grid, watch: &Watch) -> Result<Self> {
        let (real, _) =
            Program::lower_on(question.network, question.arithmetic, fed_format(question)?, watch)?;
        Ok(Self { real: with_loading(real, grid), trapping: trapping(question, grid, watch)? })
    }

    /// A program with the real outputs, which is non-finite just where a step overflows.
    pub fn with_outputs(&self) -> Program {
        match self.real.hides_overflow() {
            true => self.real.beside(&self.trapping),
            false => self.real.clone(),
        }
    }

    /// The same, for a search that needs no outputs.
    pub fn without_outputs(&self) -> Program {
        self.trapping.without_outputs()
    }
}

/// The question's network as it traps, for the points of `grid`.
pub(crate) fn trapping(question: &Question, grid: &Grid, watch: &Watch) -> Result<Program> {
    let (network, fed) = (question.network, fed_format(question)?);
    Ok(with_loading(Program::lower_trapping(network, question.arithmetic, fed, watch)?.0, grid))
}

/// If any point of `grid` overflows as it loads, loading becomes a step.
fn with_loading(program: Program, grid: &Grid) -> Program {
    match check_loading(grid, &program) {
        Ok(None) => program,
        _ => program.loading_from(holding(grid.format)),
    }
}

impl Overflows {
    /// `None` where the question has another claim. Lowering its network had these `losses`.
    pub fn of(
        question: &Question,
        (grid, losses): (&Grid, &Losses),
        notices: &mut Vec<String>,
        watch: &Watch,
    ) -> Result<Option<Self>> {
        if !question.forbids_overflow() {
            return Ok(None);
        }
        refuse_saturated(losses)?;
        let (network, real_box) = (question.network, RealBox::of(question)?);
        let arithmetics = network.arithmetics(question.arithmetic)?;
        notices.extend(exemptions(network, &arithmetics));
        let [lowest, largest] = [true, false].map(|end| Real::of(grid.format.end(end)));
        let mut ends = question.domain.iter().flat_map(|domain| domain.ends());
        if real_box.is_none() && ends.any(|[lo, hi]| *lo < lowest || *hi > largest) {
            notices.push(format!(
                "the domain reaches beyond {}, and --grid leaves that part out; without it, the \
                 claim covers every number of the domain",
                grid.format
            ));
        }
        let in_order = |named| {
            let (network, arithmetic) = network.in_order_of(question.arithmetic, named);
            Twins::new(&Question { network: &network, arithmetic, ..question.clone() }, grid, watch)
        };
        let any_order = arithmetics.into_iter().find(Arithmetic::is_any_order);
        let orders = any_order.into_iter().flat_map(Arithmetic::in_named_orders);
        Ok(Some(Self {
            whole: Twins::new(question, grid, watch)?,
            named_orders: orders.map(in_order).collect::<Result<_>>()?,
            nodes: NodeLabel::all(network),
            real_box,
        }))
    }

    /// The programs that points can be run on. There are several under `+order=any`.
    pub fn named_orders(&self) -> &[Twins] {
        match &self.named_orders[..] {
            [] => std::slice::from_ref(&self.whole),
            several => several,
        }
    }

    /// The first step of `twins` that overflows `at` a point, on the reference engine.
    pub fn first_at(
        &self,
        twins: &Twins,
        at: &[Value],
        pace: &mut Pace,
    ) -> Result<Option<OverflowFacts>> {
        cause::first_overflow([&twins.real, &twins.trapping], &self.nodes, at, pace)
    }

    /// A point of the grid, as the user is to feed it.
    pub fn fed_as(&self, at: &[Value]) -> Vec<Value> {
        self.real_box.as_ref().map_or_else(|| at.to_vec(), |own| own.fed_as(at))
    }

    /// Undoes [`Self::fed_as`].
    pub fn on_grid(&self, at: &[Value]) -> Vec<Value> {
        self.real_box.as_ref().map_or_else(|| at.to_vec(), |own| own.on_grid(at))
    }
}

/// Refuses a question that has this claim, and something that doesn't go with it.
pub(super) fn check_question(question: &Question) -> Result<()> {
    if question.also_forbids_overflow {
        refuse!(
            "--no-overflow is a claim of its own; give one claim to each run. Only `tune` takes both"
        );
    }
    if !question.forbids_overflow() {
        return Ok(());
    }
    if question.has_baseline() || question.target.is_some() || question.output.is_some() {
        refuse!(
            "--no-overflow is about every step, and measures no error; drop --against, --target and --output"
        );
    }
    if question.domain.is_none() {
        refuse!(
            "--no-overflow needs --domain, the range of each input, as in --domain -1:1 or \
             --domain 20:30,40:60"
        );
    }
    for arithmetic in question.network.arithmetics(question.arithmetic)? {
        if let Some(runtime) = arithmetic.runtime() {
            refuse!(
                "--no-overflow can't see into the kernels of {runtime}; name a format, as in --format fp32"
            );
        }
        if !arithmetic.format().is_bounded() {
            refuse!("{arithmetic} has no largest value to overflow; write pPqQ");
        }
    }
    Ok(())
}

/// A parameter that doesn't fit is an error under this claim, even with `+sat`.
pub(crate) fn refuse_saturated(losses: &Losses) -> Result<()> {
    match losses.saturated_parameters {
        0 => Ok(()),
        count => Err(Error::overflow(format!(
            "parameters overflow as they are loaded, whatever the input: {count}; --no-overflow \
             needs a format that holds them"
        ))),
    }
}

/// Notices on the results that stop at the end of a range in these `arithmetics`, and violate nothing.
pub(crate) fn exemptions(network: &Network, arithmetics: &[Arithmetic]) -> Vec<String> {
    let clips = network.graph.is_quantized() || arithmetics.iter().any(Arithmetic::is_scaled);
    let mut formats = arithmetics.iter().flat_map(|own| [own.format(), own.accumulator_format()]);
    let all = [
        (clips, "a quantizer with a scale clips by design, and --no-overflow doesn't count that"),
        (
            formats.any(|format| format.is_posit()),
            "a posit never overflows: a result beyond its largest value stops there, and \
             --no-overflow counts only NaR",
        ),
    ];
    all.into_iter().filter(|(applies, _)| *applies).map(|(_, notice)| notice.to_owned()).collect()
}
