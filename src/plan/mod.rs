//! A question, checked and lowered; the settings of its run; and the choice of engines.

mod axis_cells;
mod baseline;
mod both;
pub(crate) mod engines;
pub(crate) mod inputs;
mod judging;
mod mean;
pub(crate) mod overflows;
mod partition;
mod real_box;
pub(crate) mod rows;
mod settings;
mod zero_divisors;

use std::sync::Arc;

pub(crate) use axis_cells::AxisCells;
pub(crate) use both::Both;
pub(crate) use engines::Engines;
pub use settings::Settings;

use self::baseline::Baseline;
use self::inputs::{Inputs, check_loading, fed_format, holding};
use self::overflows::{Overflows, Twins};
use self::partition::Partition;
use crate::engine::{Job, Lane, Points};
use crate::error::{Result, refuse};
use crate::judge::{PropertyJudge, Signal, TargetJudge, Test, UnsafeCase};
use crate::number::enclosure::Interval;
use crate::number::{Arithmetic, Rational, Real, power_of_two};
use crate::program::{Losses, Program};
use crate::question::grid::{Axis, Grid, Selection, Side, Tile, affordable};
use crate::question::{Claim, Question};
use crate::report::{Bracket, Correction, Count, Covered, NetworkFacts, Report, Run};
use crate::watch::Watch;

#[derive(Clone)]
pub(crate) struct Plan {
    pub program: Arc<Program>,
    pub losses: Losses,
    pub grid: Grid,
    selection: Selection,
    pub target: Option<TargetJudge>,
    /// Also present in the plan of a row whose class is claimed to be robust.
    pub property: Option<PropertyJudge>,
    pub baseline: Option<Baseline>,
    /// Present where the claim is that no step overflows. Each non-finite point then violates it.
    pub overflows: Option<Overflows>,
    /// What was asked, as a report with no findings.
    pub asked: Report,
    pub(crate) notices: Vec<String>,
    /// Under `+order=any`, the program in each order that has a name. Otherwise just `program`.
    pub(crate) named_orders: Vec<Arc<Program>>,
    /// The first of the run's arithmetics that has `+order=any`.
    pub(crate) any_order: Option<Arithmetic>,
    /// What it takes to violate a claim on the error or the class.
    pub(crate) unsafe_case: UnsafeCase,
    /// The cells of each input, in each program. `None` where the search can't use cells.
    pub(crate) partitions: Option<Both<Vec<Partition>>>,
}

impl Plan {
    /// For a sweep, which lists a grid of up to 2^64 points.
    pub fn of_sweep(question: &Question, watch: &Watch) -> Result<Self> {
        let plan = Self::on(question, true, watch)?;
        plan.any_order.iter().try_for_each(Arithmetic::refuse_any_order)?;
        let points = match &plan.asked.points {
            Some(points) if *points <= Count::from(1 << 64) => return Ok(plan),
            Some(points) => format!("about 2^{}", points.log2()),
            None => "infinitely many".to_owned(),
        };
        refuse!(
            "the grid has {points} points of {}, and `sweep` takes up to 2^64. Use `prove` to \
             decide a claim on it, or narrow the --domain, where lo:hi:N takes only N values",
            plan.grid.format
        )
    }

    /// For a proof, which judges only what its claim needs, and looks for no worst error.
    pub fn of_proof(question: &Question, watch: &Watch) -> Result<Self> {
        let mut plan = Self::new(question, watch)?;
        match question.claim {
            None => refuse!(
                "`prove` needs a claim: give --eps, --max-error, --max-ulp, --same-class, --robust, --property or --no-overflow"
            ),
            Some(Claim::NoOverflow) => plan = plan.running(Twins::without_outputs),
            Some(Claim::Property(_)) => plan = plan.judging_only_its_property(),
            Some(_) => {}
        }
        Ok(plan.without_records())
    }

    fn judging_only_its_property(mut self) -> Self {
        (self.target, self.baseline) = (None, None);
        let has_cells = self.has_cells();
        let partitions = self.partitions.take().filter(|_| has_cells);
        self.partitions = partitions.map(|both| Both { baseline: None, ..both });
        self
    }

    /// For `worst`. Its only claim is that the outputs are finite.
    pub fn of_worst(question: &Question, gap: f64, watch: &Watch) -> Result<Self> {
        if !(0.0..f64::INFINITY).contains(&gap) {
            refuse!("--gap is a share of the worst error, such as 0.01, and can't be {gap}");
        }
        if question.claim.is_some() {
            refuse!("`worst` takes no claim; drop it, or decide it with `prove`");
        }
        if question.target.is_none() && !question.has_baseline() {
            refuse!(
                "`worst` needs something to measure the error against; give a --target, or --against fp32"
            );
        }
        let mut plan = Self::new(question, watch)?;
        plan.asked.worst = Some(Bracket::widest(gap));
        // An unbounded format has no infinities, and no other holds an error this large.
        let has_infinities = plan.program.output_format.is_bounded();
        Ok(if has_infinities { plan.claiming_error_within(power_of_two(1 << 15)) } else { plan })
    }

    /// Refuses to run every point where that would never end, or would prove nothing.
    pub fn refuse_every_point(&self, settings: &Settings) -> Result<()> {
        if settings.every_point && self.asked.points.is_none() {
            refuse!("the grid is infinite, so --every-point would never end; drop it");
        }
        if settings.every_point && self.is_any_order() {
            refuse!("--every-point runs one order, and so can't cover `+order=any`; drop one");
        }
        Ok(())
    }

    /// The same plan, with judges that look for no worst error.
    pub fn without_records(mut self) -> Self {
        self.target.iter_mut().for_each(|judge| judge.tracked.clear());
        self.baseline.iter_mut().for_each(|baseline| baseline.judge.tracks = false);
        self
    }

    /// The same plan, whose judges claim this bound on the error. Its report doesn't say so.
    pub fn claiming_error_within(mut self, bound: Rational) -> Self {
        self.target.iter_mut().for_each(|judge| judge.bound_error(bound.clone()));
        let test = Test::Within(Interval::of_rational(&bound), bound);
        self.baseline.iter_mut().for_each(|baseline| baseline.judge.test = test.clone());
        self
    }

    /// For all inputs that the question covers, on a grid of any size. The judges look for the worst
    /// errors.
    pub fn new(question: &Question, watch: &Watch) -> Result<Self> {
        Self::on(question, false, watch)
    }

    /// The same, but only for the inputs that a sweep lists if it `is_listing`.
    pub fn on(question: &Question, is_listing: bool, watch: &Watch) -> Result<Self> {
        question.refuse_rows()?;
        overflows::check_question(question)?;
        let network = question.network;
        let arithmetic = network.arithmetic_or(question.arithmetic)?;
        let fed = fed_format(question)?;
        let (program, losses) = Program::lower_on(network, question.arithmetic, fed, watch)?;
        let mut notices = losses.notices(&arithmetic, network);
        let covered = Inputs::covered(question, arithmetic, program.arithmetic)?;
        let listed =
            if is_listing { covered.listed(question, arithmetic, &program)? } else { None };
        let covers = listed.as_ref().map(|_| Covered {
            grid: covered.grid.format,
            points: covered.grid.points().map(Count),
        });
        let (inputs, wider_grid) = match listed {
            Some(listed) => (listed, Some(covered.grid)),
            None => (covered, None),
        };
        let property = inputs.property_judge(question);
        let Inputs { grid, domain, round_inputs, selection } = inputs;
        // An input that a user could feed is covered even if it overflows.
        let may_overflow = program.arithmetic.nearest().wraps()
            || question.forbids_overflow()
            || (question.grid.is_none() && question.has_baseline());
        let wide = match check_loading(&grid, &program) {
            Err(error) if error.is_overflow() && may_overflow => Some(holding(grid.format)),
            other => other.map(|saturated| notices.extend(saturated)).map(|()| None)?,
        };
        let loaded = |program: Program| match wide {
            Some(wide) => Arc::new(program.loading_from(wide)),
            None => Arc::new(program),
        };
        let program = loaded(program);
        check_measure(question, &program)?;
        let mean = question.mean && is_listing;
        let covered_grid = wider_grid.as_ref().unwrap_or(&grid);
        mean.then(|| mean::check_mean(question, &grid, covered_grid)).transpose()?;
        let target = target_judge(question, &program)?;
        let baseline = Baseline::of(question, &program, covered_grid, &mut notices, watch)?;
        let programs = Vec::from_iter(baseline.iter().map(|own| &*own.program).chain([&*program]));
        let mut asked = Report {
            grid: grid.format,
            round_inputs,
            covers,
            mean,
            against: baseline.as_ref().map(|baseline| baseline.arithmetic),
            output: target.as_ref().map(|judge| judge.output).or(question.output),
            points: grid.points().map(Count),
            ..describe(question, arithmetic, domain, watch)?
        };
        asked.corrections = Correction::affecting(question, &asked, &programs)?;
        let unsafe_case = match (&target, &baseline) {
            (Some(judge), _) => {
                UnsafeCase::of_errors([[Signal::Output(judge.output), Signal::Target]].into_iter())
            }
            (_, Some(baseline)) => baseline.judge.unsafe_case(program.outputs()),
            (None, None) => UnsafeCase::default(),
        };
        let in_order = |named| {
            let (network, chosen) = network.in_order_of(question.arithmetic, named);
            Ok(loaded(Program::lower_on(&network, chosen, fed, watch)?.0))
        };
        let any_order =
            network.arithmetics(question.arithmetic)?.into_iter().find(Arithmetic::is_any_order);
        let named_orders = match any_order {
            Some(any) => any.in_named_orders().map(in_order).collect::<Result<_>>()?,
            None => vec![Arc::clone(&program)],
        };
        // A listing runs no cells. Under `+order=any`, a run says nothing of the other orders.
        let can_run_cells = !is_listing && any_order.is_none();
        let both = Both { tested: &program, baseline: baseline.as_ref().map(|own| &own.program) };
        let judges_cells = baseline.is_some() || property.is_some() || question.claims_robustness();
        let partitions =
            (can_run_cells && judges_cells).then(|| both.map(|own| Partition::of_inputs(own)));
        let overflows = Overflows::of(question, (&grid, &losses), &mut notices, watch)?;
        let plan = Self {
            program,
            losses,
            grid,
            selection,
            target,
            property,
            baseline,
            overflows,
            asked,
            notices,
            named_orders,
            any_order,
            unsafe_case,
            partitions,
        };
        Ok(plan.running(Twins::with_outputs))
    }

    /// Where the claim is that no step overflows, it gets the programs that `rewrite` makes for that.
    fn running(mut self, rewrite: fn(&Twins) -> Program) -> Self {
        if let Some(overflows) = &self.overflows {
            self.program = Arc::new(rewrite(&overflows.whole));
            self.named_orders = match self.any_order {
                Some(_) => overflows.named_orders().iter().map(rewrite).map(Arc::new).collect(),
                None => vec![Arc::clone(&self.program)],
            };
        }
        self
    }

    /// Whether the network takes the very steps that its baseline does.
    pub fn is_own_baseline(&self) -> bool {
        self.baseline.as_ref().is_some_and(|baseline| baseline.is_the_network)
    }

    /// Refuses a comparison that can't fail, which is what comes of forgetting `--format`.
    pub fn comparing_two(self) -> Result<Self> {
        if self.is_own_baseline() {
            refuse!(
                "the network and its baseline compute the same, so they can't differ; choose the \
                 arithmetic to test, as in --format fp16, or give the original as --against FILE"
            );
        }
        Ok(self)
    }

    /// Whether the network rounds several points of the grid to the same inputs.
    pub fn has_cells(&self) -> bool {
        let sides = self.grid.axes.iter().zip(&self.grid.boxes[0].sides);
        let mut inputs = self.partitions.iter().flat_map(|both| &both.tested).zip(sides);
        inputs.any(|(partition, (axis, &side))| partition.count(axis, side) < axis.len(side))
    }

    pub fn is_any_order(&self) -> bool {
        self.any_order.is_some()
    }

    /// Under `+order=any`, the first arithmetic that has it, as it is in one of the named orders.
    pub fn name_of_order(&self, index: usize) -> Option<Arithmetic> {
        self.any_order?.in_named_orders().nth(index)
    }

    /// The programs that points can be run on. There are several under `+order=any`.
    pub fn named_orders(&self) -> &[Arc<Program>] {
        &self.named_orders
    }

    pub fn programs(&self) -> Both<&Arc<Program>> {
        Both {
            tested: &self.program,
            baseline: self.baseline.as_ref().map(|baseline| &baseline.program),
        }
    }

    /// The work of running one point through the whole programs.
    pub fn cost(&self) -> u64 {
        self.programs().iter().map(|program| program.cost()).sum()
    }

    /// The same, for every point.
    pub fn work(&self) -> f64 {
        self.asked.points.as_ref().map_or(f64::INFINITY, Count::to_f64) * self.cost() as f64
    }

    /// Opens the engines of a run, and gives the notices that go with it.
    pub fn open_engines(&self, settings: &Settings, watch: &Watch) -> Result<Engines> {
        let engines = Engines::open(&self.program, self.work(), settings, watch)?;
        let engines = engines.fitted(self.bytes_of_a_thread(!settings.every_point), watch)?;
        self.announce(watch);
        Ok(engines)
    }

    /// About the memory that one thread of a search takes, beside the tiles that wait for it.
    pub fn bytes_of_a_thread(&self, prunes: bool) -> u64 {
        // It holds a tile's programs, their shorter forms, what bounds know of each term and each
        // value, and the programs of its batch.
        let to_bound = |program: &Program| 3 * program.bytes() + 200 * program.values() as u64;
        let of_programs = self.programs().map(|program| {
            engines::bytes_to_run(program) + if prunes { to_bound(program) } else { 0 }
        });
        let inputs = self.program.inputs;
        let of_samples = affordable(256, inputs) * inputs * size_of::<Side>();
        of_programs.into_iter().sum::<u64>() + of_samples as u64
    }

    pub fn announce(&self, watch: &Watch) {
        self.notices.iter().for_each(|notice| watch.notice(notice));
        let slow =
            self.baseline.as_ref().and_then(|own| engines::slowness(&own.program, self.work()));
        slow.inspect(|notice| watch.notice(format!("the baseline {notice}")));
    }

    /// Runs `program` on each combination of the inputs in `reads`.
    pub fn job(&self, program: &Arc<Program>, tile: &Tile, reads: &[bool]) -> Job {
        let (format, loading) = (program.arithmetic.format(), program.arithmetic.nearest());
        let lane = |(k, axis): (usize, &Axis)| {
            let side = tile.sides[k];
            match axis {
                _ if !reads[k] => Lane::Pinned(loading.round(side.lo)),
                Axis::Every(own) if *own == format && own.taper().is_none() => Lane::Consecutive {
                    first: side.lo,
                    length: axis.len(side) as u32,
                    position: self.grid.position(tile, k),
                },
                _ => {
                    let values = axis.values(side).map(|value| loading.round(value)).collect();
                    Lane::Listed { values, position: self.grid.position(tile, k) }
                }
            }
        };
        Job {
            program: Arc::clone(program),
            points: Points::Product(self.grid.axes.iter().enumerate().map(lane).collect()),
        }
    }
}

/// The report of `question`, with as much as can be said before it is lowered.
fn describe(
    question: &Question,
    arithmetic: Arithmetic,
    domain: String,
    watch: &Watch,
) -> Result<Report> {
    let (network, other) = (question.network, question.against_network);
    Ok(Report {
        target: question.target.as_ref().map(ToString::to_string),
        own_types: network.runs_in_own_types(question.arithmetic),
        layers: network.layer_arithmetics().clone(),
        against_layers: (other.filter(|_| question.against.is_none()))
            .map(|other| other.layer_arithmetics().clone())
            .unwrap_or_default(),
        against_calibration: other.and_then(|other| other.calibration().cloned()),
        against_network: other.map(|other| NetworkFacts::of(other, watch)).transpose()?,
        against_own_types: other.is_some_and(|other| other.runs_in_own_types(question.against)),
        claim: question.claim.as_ref().map(Into::into),
        empty_boxes: question.property().map(|_| 0),
        run: Run::reading(question.files()),
        ..Report::new(network, arithmetic, domain, watch)?
    })
}

/// Refuses a claim or an output that there is nothing to measure for.
fn check_measure(question: &Question, program: &Program) -> Result<()> {
    let bound = question.claim.as_ref().and_then(Claim::bound);
    if let Some((_, bound)) = bound.filter(|(_, bound)| **bound < Real::ZERO) {
        refuse!("an error can't be within {}; give a bound of 0 or more", bound.readable());
    }
    let outputs = program.outputs();
    if let Some(output) = question.output.filter(|&output| output >= outputs) {
        refuse!("there is no output {output}: the network has {outputs}, counted from 0");
    }
    match (&question.claim, question.target.is_some(), question.has_baseline()) {
        (_, true, true) => {
            refuse!("errors are measured against --target or --against, not both; drop one")
        }
        (Some(Claim::Eps(_) | Claim::MaxUlp(_)), _, true) => {
            refuse!(
                "--eps and --max-ulp need a --target; with --against, claim --max-error or --same-class"
            )
        }
        (Some(claim), ..) if claim.threshold().is_some() => check_classes(question, claim, outputs),
        (_, false, false) if bound.is_some() || question.output.is_some() => {
            refuse!(
                "there is nothing to measure the error against; give a --target, or --against fp32"
            )
        }
        _ => Ok(()),
    }
}

/// Refuses a `claim` about classes that these `outputs` don't have.
fn check_classes(question: &Question, claim: &Claim, outputs: usize) -> Result<()> {
    if let Some(margin) = claim.margin().filter(|&margin| *margin < Real::ZERO) {
        refuse!("--margin can't be {}; give 0 or more", margin.readable());
    }
    let is_robust = question.claims_robustness();
    let flag = if is_robust { "--robust" } else { "--same-class" };
    match (claim.threshold().flatten(), question.output) {
        _ if is_robust && (question.has_baseline() || question.target.is_some()) => refuse!(
            "--robust compares each point with its row, in one network; drop --against and \
             --target, or claim --same-class to compare with a baseline"
        ),
        _ if !is_robust && !question.has_baseline() => {
            refuse!("--same-class compares with a baseline; give one, as in --against fp32")
        }
        (None, _) if outputs == 1 => refuse!(
            "one output is always the largest; give a threshold between classes, as in {flag}=0.5"
        ),
        (None, Some(_)) if is_robust => {
            refuse!("--output is for a threshold; give one, as in --robust=0.5, or drop --output")
        }
        (None, _) if !question.compares_scores() => refuse!(
            "{flag} takes the largest of all outputs, but they are not one list, as \
             `everyfloat info` shows; export the model with only its scores, for one choice"
        ),
        (Some(_), None) if outputs > 1 => refuse!(
            "{flag}=T is for one output, and the network has {outputs}; pick one with --output K, \
             or drop the threshold to compare the largest"
        ),
        _ => Ok(()),
    }
}

fn target_judge(question: &Question, program: &Program) -> Result<Option<TargetJudge>> {
    let Some(target) = &question.target else { return Ok(None) };
    let (inputs, outputs) = (program.inputs, program.outputs());
    if target.inputs() > inputs {
        refuse!(
            "the target uses x{}, but the network's last input is x{}",
            target.inputs() - 1,
            inputs - 1
        );
    }
    let Some(output) = question.output.or((outputs == 1).then_some(0)) else {
        refuse!(
            "the network has {outputs} outputs; say which one the target is for with --output K, from 0"
        );
    };
    let bound = question.claim.as_ref().and_then(Claim::bound);
    Ok(Some(TargetJudge::new(target.clone(), output, program.output_format, bound).tracking()))
}
