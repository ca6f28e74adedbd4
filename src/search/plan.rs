//! A question, checked and lowered.

use std::sync::Arc;

use super::Settings;
use crate::engine::{Job, Lane, Points};
use crate::error::{Result, refuse};
use crate::judge::{BaselineJudge, Findings, PropertyJudge, Ruling, TargetJudge};
use crate::number::{Extent, Real, Rounding, Value};
use crate::program::{Losses, Program};
use crate::question::grid::{Axis, Grid, Selection, Tile};
use crate::question::{Claim, Question};
use crate::report::{Count, Report};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Goal {
    Sweep,
    Proof,
    /// A proof that also counts non-finite points.
    FiniteProof,
}

pub(crate) struct Plan {
    pub goal: Goal,
    pub program: Arc<Program>,
    pub losses: Losses,
    pub grid: Grid,
    pub target: Option<TargetJudge>,
    pub property: Option<PropertyJudge>,
    pub rival: Option<(BaselineJudge, Arc<Program>)>,
    /// The report, before any findings.
    pub blank: Report,
    notices: Vec<String>,
    loading: Rounding,
}

impl Plan {
    pub fn new(question: &Question, goal: Goal) -> Result<Self> {
        let network = question.network;
        let arithmetic = network.arithmetic_or(question.arithmetic)?;
        let (program, losses) = Program::lower(network, question.arithmetic)?;
        let mut notices: Vec<_> = losses.notice(&arithmetic).into_iter().collect();
        let selection = Selection::new(arithmetic, question.grid, question.round_inputs);
        let (grid, property, domain) = select(question, selection, &mut notices)?;
        notices.extend(check_inputs(&grid, &program)?);
        let (target, rival) = judges(question, &program, &grid, goal)?;
        let blank = Report {
            grid: grid.format,
            round_inputs: question.round_inputs,
            target: question.target.as_ref().map(ToString::to_string),
            against: question.against,
            output: target.as_ref().map(|judge| judge.output).or(question.output),
            claim: question.claim.as_ref().map(Into::into),
            points: grid.points().map(Count),
            empty_boxes: question.property().map(|p| p.cases.len() - grid.boxes.len()),
            ..Report::new(network, arithmetic, domain)
        };
        match (goal, &blank.points) {
            (Goal::Sweep, Some(points)) if *points <= Count::from(1 << 64) => {}
            (Goal::Sweep, points) => refuse!(
                "the grid has {} points, and `sweep` takes up to 2^64. Use `prove` to decide a claim on it, or narrow the --domain",
                points.as_ref().map_or("infinitely many".to_owned(), |points| format!(
                    "about 2^{}",
                    points.log2()
                ))
            ),
            _ if question.claim.is_none() => {
                refuse!("`prove` needs a claim: give --eps, --max-error, --max-ulp or --property")
            }
            _ => {}
        }
        let program = Arc::new(program);
        Ok(Self {
            goal,
            program,
            losses,
            grid,
            target,
            property,
            rival,
            blank,
            notices,
            loading: arithmetic.nearest(),
        })
    }

    pub fn announce(&self, settings: &Settings) {
        self.notices.iter().for_each(|notice| settings.notice(notice));
    }

    /// A grid value as the network holds it.
    pub fn load(&self, input: Value) -> Value {
        self.loading.round(input)
    }

    pub fn loaded(&self, tile: &Tile) -> Vec<Extent> {
        tile.sides
            .iter()
            .map(|side| Extent::between(self.load(side.lo), self.load(side.hi)))
            .collect()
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

    /// Rules on all of `tile` from the extents of its outputs; `None` where that is not enough.
    pub fn screen(&self, tile: &Tile, outputs: &[Extent], findings: &Findings) -> Option<Ruling> {
        let by_target = match &self.target {
            _ if self.rival.is_some() => return None,
            Some(judge) => judge.screen(tile, outputs[judge.output], findings)?,
            None => Ruling::AllPass,
        };
        match &self.property {
            Some(judge) => judge.screen(&self.grid, tile, outputs, findings),
            None => (by_target != Ruling::Open).then_some(by_target),
        }
    }

    /// Judges one point, whose outputs are known.
    pub fn judge_point(
        &self,
        point: &Tile,
        outputs: &[Value],
        findings: &mut Findings,
    ) -> Result<()> {
        if let Some(judge) = &self.target {
            judge.judge_point(&self.grid, point, outputs[judge.output], findings, false)?;
        }
        self.property.iter().for_each(|j| j.judge_point(&self.grid, point, outputs, findings));
        Ok(())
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

type Judges = (Option<TargetJudge>, Option<(BaselineJudge, Arc<Program>)>);

fn judges(question: &Question, program: &Program, grid: &Grid, goal: Goal) -> Result<Judges> {
    let (inputs, outputs) = (program.inputs, program.outputs());
    let bound = question.claim.as_ref().and_then(Claim::bound);
    if let Some((_, bound)) = bound.filter(|(_, bound)| **bound < Real::ZERO) {
        refuse!("an error can't be within {}; give a bound of 0 or more", bound.readable());
    }
    if let Some(output) = question.output.filter(|&output| output >= outputs) {
        refuse!("there is no output {output}: the network has {outputs}, counted from 0");
    }
    if let Some(against) = question.against {
        let place = |error: crate::Error| error.at(format_args!("--against {against}"));
        let rival = Program::lower(question.network, Some(against)).map_err(place)?.0;
        check_inputs(grid, &rival).map_err(place)?;
        let watched = question.output.map_or(0..outputs, |output| output..output + 1);
        return Ok((
            None,
            Some((
                BaselineJudge::new(against, watched, bound.map(|(_, bound)| bound)),
                Arc::new(rival),
            )),
        ));
    }
    let Some(target) = &question.target else {
        if bound.is_some() || question.output.is_some() {
            refuse!("there is nothing to measure the error against; give a --target");
        }
        return Ok((None, None));
    };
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
    let judge = TargetJudge::new(target.clone(), output, program.output_format, bound);
    Ok((if goal == Goal::Sweep { Some(judge.tracking()) } else { bound.map(|_| judge) }, None))
}
