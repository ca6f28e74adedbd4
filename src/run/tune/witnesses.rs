//! The points at which earlier assignments went wrong. They refute most of the later ones.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use super::space::Space;
use crate::engine::reference::Machine;
use crate::error::Result;
use crate::judge::Records;
use crate::model::Network;
use crate::number::{Format, Mode, Rounding, Value};
use crate::plan::inputs::{check_loading, fed_format};
use crate::plan::overflows::refuse_saturated;
use crate::plan::{Both, Engines, Plan, Settings};
use crate::program::Program;
use crate::question::Question;
use crate::question::grid::{Place, Tile, affordable};
use crate::report::Backend;
use crate::search::context::Context;
use crate::search::goal::Goal;
use crate::search::hunt::Hunt;
use crate::sync::lock;
use crate::watch::{Pace, Watch};

/// Only an assignment that passes them all runs them all, and it goes on to far dearer tests.
const MAX_WITNESSES: usize = 256;
/// A generation of the hunt has some hundred points.
const GENERATIONS: usize = 16;

pub(super) struct Witnesses {
    /// The one that refuted an assignment last comes first.
    points: Vec<Witness>,
    baseline: Option<Arc<Program>>,
    watch: Watch,
    judges: Mutex<HashMap<JudgesKey, Arc<Plan>>>,
}

/// A claim, a way to load the inputs and a format of outputs. That is all that judges know of an
/// assignment.
type JudgesKey = (usize, Rounding, Format);

struct Witness {
    /// The claim that it is tried on.
    claim: usize,
    place: Place,
    baseline: Option<Vec<Value>>,
}

/// What the witnesses make of an assignment.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Hearing {
    Passed,
    /// The witness with this index is a counterexample.
    RefutedBy(usize),
    /// A weight or an input overflows.
    Unloadable,
}

impl Witnesses {
    pub fn new(plan: &Plan, watch: &Watch) -> Self {
        let baseline = plan.programs().baseline.cloned();
        Self { points: Vec::new(), baseline, watch: watch.clone(), judges: Mutex::default() }
    }

    pub fn add(&mut self, claim: usize, place: Place) -> Result<()> {
        let is_same = |known: &Witness| (known.claim, &known.place) == (claim, &place);
        if let Some(index) = self.points.iter().position(is_same) {
            self.promote(index);
            return Ok(());
        }
        let run =
            |program| Machine::new(program).outputs_at(&place.at, &mut Pace::new(&self.watch));
        let baseline = self.baseline.as_deref().map(run).transpose()?;
        self.points.truncate(affordable(MAX_WITNESSES, place.at.len()));
        self.points.insert(0, Witness { claim, place, baseline });
        Ok(())
    }

    pub fn promote(&mut self, index: usize) {
        self.points[..=index].rotate_right(1);
    }

    /// Runs `network`, which has an assignment, at each point on the reference engine, and judges
    /// it exactly. So a refutation here is as good as that of a proof.
    pub fn hear(&self, space: &Space, network: &Network) -> Result<Hearing> {
        for claim in 0..space.claims.len() {
            let question = &space.about(claim, network);
            let hearing = match question.forbids_overflow() {
                true => self.hear_overflows(claim, question),
                false => self.hear_outputs(claim, question),
            };
            match if_it_loads(hearing)?.unwrap_or(Hearing::Unloadable) {
                Hearing::Passed => {}
                refusal => return Ok(refusal),
            }
        }
        Ok(Hearing::Passed)
    }

    /// The witnesses of one claim, each with its index.
    fn of(&self, claim: usize) -> impl Iterator<Item = (usize, &Witness)> {
        self.points.iter().enumerate().filter(move |(_, witness)| witness.claim == claim)
    }

    fn hear_overflows(&self, claim: usize, question: &Question) -> Result<Hearing> {
        let (network, fed) = (question.network, fed_format(question)?);
        let (program, losses) =
            Program::lower_trapping(network, question.arithmetic, fed, &self.watch)?;
        refuse_saturated(&losses)?;
        let grid = &self.judges_of(claim, question, &program)?.grid;
        if check_loading(grid, &program)?.is_some() {
            return Ok(Hearing::Unloadable);
        }
        let (mut machine, pace) = (Machine::new(&program), &mut Pace::new(&self.watch));
        for (index, Witness { place, .. }) in self.of(claim) {
            // The grid is what the first layer makes of the box, so it varies.
            let sides = grid.axes.iter().zip(&grid.boxes[0].sides).zip(&place.at);
            let at = sides.map(|((axis, side), &x)| axis.floor(x.clamp(side.lo, side.hi)));
            if !machine.run_at(&Vec::from_iter(at), pace)? {
                return Ok(Hearing::RefutedBy(index));
            }
        }
        Ok(Hearing::Passed)
    }

    fn hear_outputs(&self, claim: usize, question: &Question) -> Result<Hearing> {
        let (network, fed) = (question.network, fed_format(question)?);
        let (program, _) = Program::lower_on(network, question.arithmetic, fed, &self.watch)?;
        let plan = self.judges_of(claim, question, &program)?;
        let (mut machine, pace) = (Machine::new(&program), &mut Pace::new(&self.watch));
        for (index, Witness { place, baseline, .. }) in self.of(claim) {
            // A property's grid is what the first layer makes of its points, so it varies.
            let at = place.at.iter().map(|&x| Rounding::new(plan.grid.format, Mode::Even).round(x));
            let place = &Place { part: place.part, at: at.collect() };
            if !plan.grid.holds(&Tile::of_point(place.part, &place.at)) {
                continue;
            }
            let both = Both {
                tested: &machine.outputs_at(&place.at, pace)?[..],
                baseline: baseline.as_deref(),
            };
            let mut findings = Records::keeping(1).findings();
            plan.judge_point(&Tile::of_point(place.part, &place.at), both, &mut findings)?;
            if findings.violations > 0 && self.is_sure(question, &program, place)? {
                return Ok(Hearing::RefutedBy(index));
            }
        }
        Ok(Hearing::Passed)
    }

    /// Whether a violation by the question's `program` stands for either sign of a zero.
    fn is_sure(&self, question: &Question, program: &Program, place: &Place) -> Result<bool> {
        let mut programs = self.baseline.as_deref().into_iter().chain([program]);
        Ok(!programs.any(Program::may_divide_by_negative_zero)
            || Plan::of_proof(question, &self.watch)?.fails_for_any_sign(
                place.part,
                &place.at,
                &self.watch,
            )?)
    }

    fn judges_of(&self, claim: usize, question: &Question, program: &Program) -> Result<Arc<Plan>> {
        let key = (claim, program.arithmetic.nearest(), program.output_format);
        if let Some(known) = lock(&self.judges).get(&key) {
            return Ok(Arc::clone(known));
        }
        let plan = Arc::new(Plan::of_proof(question, &self.watch)?);
        lock(&self.judges).insert(key, Arc::clone(&plan));
        Ok(plan)
    }
}

/// `None` where a parameter or an input overflows, which rules an assignment out. Any other refusal
/// says nothing about the claim, and so stays an error.
pub(super) fn if_it_loads<T>(outcome: Result<T>) -> Result<Option<T>> {
    match outcome {
        Err(error) if error.is_overflow() => Ok(None),
        other => other.map(Some),
    }
}

/// A short hunt on the CPU for the points that `goal` looks for. It is seeded, and so repeats itself.
pub(super) fn hunt(plan: &Plan, goal: &dyn Goal, watch: &Watch) -> Result<Records> {
    let (settings, tiles) = (Settings::new().backend(Backend::Cpu).threads(1), &plan.grid.pieces);
    let engines = Engines::open(&plan.program, 0.0, &settings, watch)?;
    let context = Context::new(plan, &engines, tiles, Records::keeping(1), true, watch);
    let hunt = Hunt::new(tiles, goal.hunting(plan));
    for _ in 0..GENERATIONS {
        if context.records().violations.is_empty() {
            hunt.run(&context)?;
        }
    }
    Ok(context.records().clone())
}
