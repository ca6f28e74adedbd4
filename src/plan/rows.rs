//! A plan for the box around each row of a table, all from one lowering of the network.

use super::Plan;
use super::inputs::Inputs;
use super::real_box::RealBox;
use crate::engine::reference::Machine;
use crate::error::{Result, refuse};
use crate::judge::{Classes, PropertyJudge};
use crate::number::{Real, Value};
use crate::program::Program;
use crate::question::Question;
use crate::question::around::{Around, Boxes};
use crate::question::grid::Tile;
use crate::question::property::Case;
use crate::report::text::counted;
use crate::report::{AroundFacts, Count, Point};
use crate::watch::{Pace, Watch};

pub(crate) struct RowPlans<'a> {
    pub boxes: Boxes<'a>,
    /// For the least box that holds all the others. Its report is that of the whole table. It is
    /// never run, and under `--robust` it has no judge.
    pub whole: Plan,
    /// That box is its domain.
    question: Question<'a>,
    /// For a claim about classes, with the network as `eval` runs it on the table.
    classifier: Option<(Classes, Program)>,
    /// As from [`Plan::on_zero_divisors`], for the outputs that give a row its class.
    zero_divisors: Vec<Plan>,
}

impl<'a> RowPlans<'a> {
    /// Refuses here, before any work, a table of which some row can't be asked about.
    pub fn new(asked: &Question<'a>, around: &Around<'a>, watch: &Watch) -> Result<Self> {
        if asked.property().is_some() {
            refuse!("a property brings its own boxes; drop --around, or make another claim");
        }
        let boxes = Boxes::new(around, asked.domain.as_ref(), asked.network.inputs())?;
        let question = Question { around: None, is_of_rows: true, ..asked.clone() };
        let question = question.domain(boxes.hull());
        let whole = Plan::of_proof(&question, watch).map_err(|error| {
            // The user gave no range, so the row that is beyond a format gets the blame.
            let row = boxes.furthest_row();
            let own = || Plan::of_proof(&question.clone().domain(boxes.of_row(row)), watch).err();
            error.is_overflow().then(own).flatten().map_or(error, |own| boxes.blame(row, own))
        });
        let mut whole = whole?.comparing_two()?;
        whole.notices.extend(boxes.notices());
        let (rows, report) = (boxes.table.rows(), &mut whole.asked);
        report.domain = format!("the boxes around {}", counted(rows as u128, "row"));
        (report.points, report.run.files) = (None, asked.files());
        report.around = Some(AroundFacts {
            rows,
            sha256: boxes.sha256(),
            radius: around.radius.iter().map(Real::readable).collect(),
            domain: asked.domain.as_ref().map(ToString::to_string),
        });

        let classes = (asked.claim.as_ref())
            .and_then(|claim| Classes::of(claim, asked.output, asked.network.outputs()));
        let classifier = match classes {
            Some(classes) => Some((classes, lower_for_table(asked, around, &whole, watch)?)),
            None => None,
        };
        let zero_divisors = match classifier.as_ref().filter(|_| asked.claims_robustness()) {
            Some((classes, _)) => keeping(whole.clone(), classes, 0).on_zero_divisors(),
            None => Vec::new(),
        };
        let plans = Self { boxes, whole, question, classifier, zero_divisors };
        // Only a box that isn't rounded can lack points.
        for row in (0..rows).filter(|_| !plans.whole.asked.round_inputs) {
            watch.check()?;
            plans.inputs(&plans.about(row)).map_err(|e| plans.boxes.blame(row, e))?;
        }
        Ok(plans)
    }

    pub fn claims_robustness(&self) -> bool {
        self.question.claims_robustness()
    }

    /// `None` where the claim is about no classes.
    pub fn classes(&self) -> Option<&Classes> {
        self.classifier.as_ref().map(|(classes, _)| classes)
    }

    /// For a claim about classes, the row as it is loaded, with the reference engine's outputs there.
    pub fn own_point(&self, row: usize, watch: &Watch) -> Result<Option<Point>> {
        let Some((_, program)) = &self.classifier else { return Ok(None) };
        let load = |number: &Real| program.arithmetic.load_input(number).map(|loaded| loaded.value);
        let at = match self.boxes.table.row(row).iter().map(load).collect::<Result<Vec<_>>>() {
            // Against a baseline, a row that overflows as it loads is judged like any other point.
            Err(_) if !self.claims_robustness() => return Ok(None),
            at => at?,
        };
        let output = Machine::new(program).outputs_at(&at, &mut Pace::new(watch))?;
        Ok(Some(Point { arithmetic: self.whole.name_of_order(0), ..Point::new(0, at, output) }))
    }

    /// Whether a margin excuses `row` itself, as the baseline is unsure of its class there.
    pub fn is_excused(&self, row: usize, watch: &Watch) -> Result<bool> {
        let at =
            self.boxes.table.row(row).iter().map(|number| self.whole.grid.format.round(number));
        self.whole.is_excused_at(&Vec::from_iter(at), watch)
    }

    /// Whether the box of `row` has the point `at`. A domain or a grid can leave out the row itself.
    pub fn is_in_box(&self, row: usize, at: &[Value]) -> Result<bool> {
        Ok(self.inputs(&self.about(row))?.grid.holds(&Tile::of_point(0, at)))
    }

    /// Whether the class `at` a point may depend on the sign of a zero.
    pub fn meets_zero_divisor(&self, at: &[Value], watch: &Watch) -> Result<bool> {
        let flags = self.zero_divisors.iter().map(|plan| plan.is_flagged(at, watch));
        Ok(flags.collect::<Result<Vec<_>>>()?.contains(&true))
    }

    /// The plan of a proof around `row`, which under `--robust` must come with its `class`.
    pub fn of_row(&self, row: usize, class: Option<usize>, watch: &Watch) -> Result<Plan> {
        let question = self.about(row);
        let Inputs { grid, selection, .. } = self.inputs(&question)?;
        // The format that stands for the real numbers of a claim of no overflow depends on the box.
        if grid.format != self.whole.grid.format {
            return Plan::of_proof(&question, watch);
        }
        let mut plan = Plan { grid, selection, ..self.whole.clone() };
        plan.asked.points = plan.grid.points().map(Count);
        if let Some(overflows) = &mut plan.overflows {
            overflows.real_box = RealBox::of(&question)?;
        }
        Ok(match self.classes().filter(|_| self.claims_robustness()) {
            Some(classes) => keeping(plan, classes, class.expect("a row with none needs no proof")),
            None => plan,
        })
    }

    fn about(&self, row: usize) -> Question<'a> {
        self.question.clone().domain(self.boxes.of_row(row))
    }

    fn inputs(&self, question: &Question) -> Result<Inputs> {
        Inputs::covered(question, self.whole.asked.arithmetic, self.whole.program.arithmetic)
    }
}

/// The same plan, with the property that every point has this `class`.
fn keeping(mut plan: Plan, classes: &Classes, class: usize) -> Plan {
    let cases = [Case { bounds: Vec::new(), unsafe_when: classes.leaving(class) }];
    plan.property = Some(PropertyJudge::new(&plan.grid, &cases));
    plan.judging_only_its_property()
}

/// Under `+order=any`, a row's own class is that of the first named order.
fn lower_for_table(
    question: &Question,
    around: &Around,
    plan: &Plan,
    watch: &Watch,
) -> Result<Program> {
    let (network, chosen) = (question.network, question.arithmetic);
    let ordered = plan.name_of_order(0).map(|named| network.in_order_of(chosen, named));
    let (network, chosen) =
        ordered.as_ref().map_or((network, chosen), |(own, chosen)| (own, *chosen));
    let loading = network.loading_of_numbers(chosen, around.table.cells())?;
    Ok(Program::lower_loading(network, chosen, loading, watch)?.0)
}
