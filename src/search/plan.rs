//! A question, checked and lowered.

use std::sync::Arc;

use super::{Both, Settings, slow};
use crate::engine::{Job, Lane, Points};
use crate::error::{Result, refuse};
use crate::judge::{BaselineJudge, Danger, PropertyJudge, Signal, TargetJudge, Test};
use crate::model::Network;
use crate::number::enclosure::Interval;
use crate::number::{Arithmetic, Rational, Real, power_of_two};
use crate::program::{Losses, Program};
use crate::question::grid::{Axis, Grid, Selection, Tile};
use crate::question::{Claim, Question};
use crate::report::{Bracket, Correction, Count, NetworkFacts, Report};

pub(crate) struct Plan {
    pub program: Arc<Program>,
    pub losses: Losses,
    pub grid: Grid,
    pub target: Option<TargetJudge>,
    pub property: Option<PropertyJudge>,
    pub baseline: Option<Baseline>,
    /// The report, before any findings.
    pub blank: Report,
    notices: Vec<String>,
    /// Under `+order=any`, the program in each order that has a name. Otherwise just `program`.
    named_orders: Vec<Arc<Program>>,
    /// The first of the run's arithmetics that has `+order=any`.
    any_order: Option<Arithmetic>,
    /// What it takes to violate a claim on the error or the class.
    pub(super) danger: Danger,
}

/// What stands in for a target.
pub(crate) struct Baseline {
    pub program: Arc<Program>,
    pub judge: BaselineJudge,
    arithmetic: Arithmetic,
}

impl Plan {
    /// For a sweep, which takes a grid of up to 2^64 points.
    pub fn of_sweep(question: &Question) -> Result<Self> {
        let plan = Self::new(question)?;
        plan.any_order.iter().try_for_each(Arithmetic::refuse_any_order)?;
        let points = match &plan.blank.points {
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
    pub fn of_proof(question: &Question) -> Result<Self> {
        let mut plan = Self::new(question)?;
        match question.claim {
            None => refuse!(
                "`prove` needs a claim: give --eps, --max-error, --max-ulp, --same-class or --property"
            ),
            Some(Claim::Property(_)) => (plan.target, plan.baseline) = (None, None),
            Some(_) => {}
        }
        Ok(plan.without_records())
    }

    /// For `worst`. Its only claim is that the outputs are finite.
    pub fn of_worst(question: &Question, gap: f64) -> Result<Self> {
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
        let mut plan = Self::new(question)?;
        plan.blank.worst = Some(Bracket::widest(gap));
        // An unbounded format has no infinities, and no other holds an error this large.
        let has_infinities = plan.program.output_format.is_bounded();
        Ok(if has_infinities { plan.claiming_error_within(power_of_two(1 << 15)) } else { plan })
    }

    /// Refuses to run every point where that would never end, or would prove nothing.
    pub fn refuse_every_point(&self, settings: &Settings) -> Result<()> {
        if settings.every_point && self.blank.points.is_none() {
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

    /// For a grid of any size. The judges look for the worst errors.
    pub fn new(question: &Question) -> Result<Self> {
        let network = question.network;
        let arithmetic = network.arithmetic_or(question.arithmetic)?;
        let (program, losses) = Program::lower(network, question.arithmetic)?;
        let mut notices = losses.notices(&arithmetic, network);
        let selection = Selection::new(arithmetic, question.grid, question.round_inputs);
        let (grid, property, domain) = select(question, selection, &mut notices)?;
        notices.extend(check_inputs(&grid, &program)?);
        check_measure(question, &program)?;
        let target = target_judge(question, &program)?;
        let baseline = baseline(question, &program, &grid, &mut notices)?;
        let other = question.against_network;
        let bare = Report::new(network, arithmetic, domain);
        let blank = Report {
            grid: grid.format,
            round_inputs: question.round_inputs,
            target: question.target.as_ref().map(ToString::to_string),
            own_types: network.runs_in_own_types(question.arithmetic),
            layers: network.layer_arithmetics().clone(),
            against: baseline.as_ref().map(|baseline| baseline.arithmetic),
            against_layers: (other.filter(|_| question.against.is_none()))
                .map(|other| other.layer_arithmetics().clone())
                .unwrap_or_default(),
            against_calibration: other.and_then(|other| other.calibration().cloned()),
            against_network: other.map(NetworkFacts::of),
            against_own_types: other.is_some_and(|other| other.runs_in_own_types(question.against)),
            output: target.as_ref().map(|judge| judge.output).or(question.output),
            claim: question.claim.as_ref().map(Into::into),
            corrections: Correction::affecting(&bare.network, &arithmetic, question.property()),
            points: grid.points().map(Count),
            empty_boxes: question.property().map(|p| p.cases.len() - grid.boxes.len()),
            ..bare
        };
        let danger = match (&target, &baseline) {
            (Some(judge), _) => {
                Danger::of_errors([[Signal::Output(judge.output), Signal::Target]].into_iter())
            }
            (_, Some(baseline)) => baseline.judge.danger(program.outputs()),
            (None, None) => Danger::default(),
        };
        let program = Arc::new(program);
        let in_order = |named| {
            let network = network.changing_layers(|own| own.in_order_of(named));
            let chosen = (!blank.own_types).then(|| arithmetic.in_order_of(named));
            Ok(Arc::new(Program::lower(&network, chosen)?.0))
        };
        let any_order =
            network.arithmetics(question.arithmetic)?.into_iter().find(Arithmetic::is_any_order);
        let named_orders = match any_order {
            Some(any) => any.in_named_orders().map(in_order).collect::<Result<_>>()?,
            None => vec![Arc::clone(&program)],
        };
        Ok(Self {
            program,
            losses,
            grid,
            target,
            property,
            baseline,
            blank,
            notices,
            named_orders,
            any_order,
            danger,
        })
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

    /// The work of running every point through the whole programs.
    pub fn work(&self) -> f64 {
        let cost: u64 = self.programs().iter().map(|program| program.cost()).sum();
        self.blank.points.as_ref().map_or(f64::INFINITY, Count::to_f64) * cost as f64
    }

    pub fn announce(&self, settings: &Settings) {
        self.notices.iter().for_each(|notice| settings.notice(notice));
        let slow = self.baseline.as_ref().and_then(|own| slow::notice(&own.program, self.work()));
        slow.inspect(|notice| settings.notice(&format!("the baseline {notice}")));
    }

    /// Runs `program` on each combination of the inputs in `reads`.
    pub fn job(&self, program: &Arc<Program>, tile: &Tile, reads: &[bool]) -> Job {
        let (format, loading) = (program.arithmetic.format(), program.arithmetic.nearest());
        let lane = |(k, axis): (usize, &Axis)| {
            let side = tile.sides[k];
            match axis {
                _ if !reads[k] => Lane::Pinned(loading.round(side.lo)),
                Axis::Every(own) if *own == format => Lane::Consecutive {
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

/// The grid, the judge of a property, and the domain as the report shows it.
fn select(
    question: &Question,
    selection: Selection,
    notices: &mut Vec<String>,
) -> Result<(Grid, Option<PropertyJudge>, String)> {
    let (inputs, outputs) = (question.network.inputs(), question.network.outputs());
    let Some(Claim::Property(property)) = &question.claim else {
        let domain = question.domain.clone().unwrap_or_default().for_inputs(inputs)?;
        return Ok((Grid::of_domain(&domain, inputs, selection)?, None, domain.to_string()));
    };
    if question.domain.is_some() {
        refuse!("a property brings its own domain; drop --domain");
    }
    if property.inputs != inputs || property.outputs > outputs {
        refuse!(
            "the property declares {} inputs and {} outputs, but the network has {inputs} and {outputs}; use the property written for it",
            property.inputs,
            property.outputs
        );
    }
    let (grid, cases) = Grid::of_cases(&property.cases, inputs, selection)?;
    let (all, format) = (property.cases.len(), selection.format);
    if cases.len() < all {
        let empty = all - cases.len();
        notices.push(format!("{empty} of the property's {all} boxes hold no {format} point; --round-inputs takes what they round to"));
    }
    let domain = match &grid.boxes[..] {
        few @ ([_] | [_, _]) => few.iter().map(Tile::to_string).collect::<Vec<_>>().join(" or "),
        many => format!("a union of {} boxes", many.len()),
    };
    let judge = PropertyJudge::new(&grid, &cases);
    Ok((grid, Some(judge), domain))
}

/// Refuses a grid whose points overflow as they are loaded, or notes that they saturate.
fn check_inputs(grid: &Grid, program: &Program) -> Result<Option<String>> {
    let mut notice = None;
    for (k, side) in grid.boxes.iter().flat_map(|tile| tile.sides.iter().enumerate()) {
        for end in [side.lo, side.hi] {
            if program
                .arithmetic
                .load(&Real::of(end))
                .map_err(|e| e.at(format_args!("input {k}")))?
                .saturated
            {
                notice = Some(format!(
                    "input {k} reaches {}, which saturates in {}",
                    grid.format.decimal(end),
                    program.arithmetic
                ));
            }
        }
    }
    Ok(notice)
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
        (Some(Claim::SameClass(_)), _, false) => {
            refuse!("--same-class compares with a baseline; give one, as in --against fp32")
        }
        (Some(Claim::SameClass(None)), ..) if outputs == 1 => {
            refuse!(
                "one output is always the largest; give a threshold between classes, as in --same-class=0.5"
            )
        }
        (Some(Claim::SameClass(Some(_))), ..) if outputs > 1 && question.output.is_none() => {
            refuse!(
                "--same-class=T is for one output, and the network has {outputs}; pick one with --output K, \
             or drop the threshold to compare the largest"
            )
        }
        (_, false, false) if bound.is_some() || question.output.is_some() => {
            refuse!(
                "there is nothing to measure the error against; give a --target, or --against fp32"
            )
        }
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

fn baseline(
    question: &Question,
    tested: &Program,
    grid: &Grid,
    notices: &mut Vec<String>,
) -> Result<Option<Baseline>> {
    let (network, name) = match (question.against_network, question.against) {
        (None, None) => return Ok(None),
        (None, Some(arithmetic)) => (question.network, format!("--against {arithmetic}")),
        (Some(other), _) => (other, "the network of --against".to_owned()),
    };
    let [ours, theirs] = [(tested.inputs, tested.outputs()), (network.inputs(), network.outputs())];
    if ours != theirs {
        refuse!(
            "{name} has {} inputs and {} outputs, but the one under test has {} and {}",
            theirs.0,
            theirs.1,
            ours.0,
            ours.1
        );
    }
    let Ok(arithmetic) = network.arithmetic_or(question.against) else {
        refuse!("{name} names no format; choose one, as in --against-format fp32");
    };
    // A calibration belongs to its file, or else to the network under test alone.
    let calibration = question.against_network.and_then(|other| other.calibration.clone());
    let uniform = question.against.map(|_| Network { calibration, ..network.uniform() });
    let network = uniform.as_ref().unwrap_or(network);
    let (program, losses) = Program::lower(network, question.against).map_err(|e| e.at(&name))?;
    let arithmetics = network.arithmetics(question.against)?;
    arithmetics.iter().try_for_each(Arithmetic::refuse_any_order).map_err(|e| e.at(&name))?;
    let saturated = check_inputs(grid, &program).map_err(|e| e.at(&name))?;
    let own_notices = losses.notices(&arithmetic, network).into_iter().chain(saturated);
    notices.extend(own_notices.map(|notice| format!("{name}: {notice}")));

    let outputs = question.output.map_or(0..program.outputs(), |output| output..output + 1);
    let judge = BaselineJudge::new(name, outputs, question.claim.as_ref());
    Ok(Some(Baseline { program: Arc::new(program), judge, arithmetic }))
}
