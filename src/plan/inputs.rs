//! Which inputs a verdict covers, and which of them a sweep lists.

use super::axis_cells;
use super::partition::Partition;
use super::real_box::{RealBox, WIDE_FORMATS};
use crate::error::{Result, refuse};
use crate::judge::PropertyJudge;
use crate::number::{Arithmetic, Format, Real};
use crate::program::Program;
use crate::question::Question;
use crate::question::grid::{Axis, Grid, Selection, Side, Tile};
use crate::question::property::Property;

/// No sweep runs more points than this one by one. Beyond it, one of a quantized network lists cells.
const MAX_RUN_POINTS: u128 = 1 << 40;
/// The most cells that are listed along an input, which is enough for codes of 16 bits.
const MAX_LISTED_CELLS: u128 = 1 << 17;

/// The points of a run.
#[derive(Clone)]
pub(crate) struct Inputs {
    pub grid: Grid,
    /// As the report shows it.
    pub domain: String,
    /// Whether the grid is all that the real points of the domain round to.
    pub round_inputs: bool,
    /// How the points were taken from the domain, before any thinning.
    pub selection: Selection,
}

impl Inputs {
    /// The grid that the question names, or else every input that the user could feed. The network
    /// runs in `arithmetic`, and loads its inputs in `loading`.
    pub fn covered(
        question: &Question,
        arithmetic: Arithmetic,
        loading: Arithmetic,
    ) -> Result<Self> {
        if let (Some(real_box), Some(domain)) = (RealBox::of(question)?, &question.domain) {
            let (inputs, selection) = (question.network.inputs(), real_box.selection());
            let grid = Grid::of_domain(&real_box.domain, inputs, selection)?;
            let domain = domain.for_inputs(inputs)?.to_string();
            return Ok(Self { grid, domain, round_inputs: true, selection });
        }
        let on = |format| Selection::new(arithmetic, format, question.round_inputs);
        if question.grid.is_some() {
            return Self::select(question, on(question.grid));
        }
        if let Some(property) = question.property() {
            return Self::covered_by_property(question, property, loading);
        }
        let own = arithmetic.format();
        if question.is_of_rows {
            let rounding = Selection::new(loading, wide_format(question, own), true);
            return Self::select(question, rounding.uncut());
        }
        match (wide_format(question, own), question.listed) {
            // In a comparison, a format with values of its own answers for those too, if it has any here.
            (None, Some(common)) => (!common.contains(own))
                .then(|| Self::select(question, on(None).uncut()).ok())
                .flatten()
                .map_or_else(|| Self::select(question, on(Some(common)).uncut()), Ok),
            (wide, _) => Self::select(question, on(wide).uncut()),
        }
    }

    /// What the points of its boxes round to as they are loaded, or else as they are fed.
    fn covered_by_property(
        question: &Question,
        property: &Property,
        loading: Arithmetic,
    ) -> Result<Self> {
        property.check_input_types()?;
        let rounded_to = |to| Self::select(question, Selection::new(to, None, true).uncut());
        let (own, fed) = (loading.format(), fed_to_property(question, loading.format()));
        if !property.can_be_fed(own) {
            return rounded_to(fed.into());
        }
        // A comparison that reads an input is about the input that was fed, before it is rounded.
        let loaded = rounded_to(loading)?;
        let compares_inputs =
            || loaded.property_judge(question).is_some_and(|judge| !judge.inputs.is_empty());
        if fed != own && compares_inputs() { rounded_to(fed.into()) } else { Ok(loaded) }
    }

    /// What a sweep of `program` lists, where these are the inputs that it covers. `None` for the same.
    /// Each listed point is an input that could be fed, so a violation there decides the claim.
    pub fn listed(
        &self,
        question: &Question,
        arithmetic: Arithmetic,
        program: &Program,
    ) -> Result<Option<Self>> {
        if let Some(RealBox { listed, .. }) = RealBox::of(question)? {
            let grid = self.grid.thinned_to(listed);
            return Ok((grid.points() != self.grid.points()).then(|| Self { grid, ..self.clone() }));
        }
        if question.grid.is_some() {
            return Ok(None);
        }
        let on = |format, round_inputs| Selection::new(arithmetic, Some(format), round_inputs);
        if let Some(property) = question.property() {
            let loaded = Some(program.arithmetic.format()).filter(|&own| own != self.grid.format);
            let common = question.listed.map(|own| match property.can_be_fed(own) {
                true => own,
                false => fed_to_property(question, own),
            });
            let Some(format) = common.or(loaded).filter(|&own| property.can_be_fed(own)) else {
                return Ok(None);
            };
            // Those of its values that lie in the boxes, unless one box has none.
            let thinned = || Self { grid: self.grid.thinned_to(format), ..self.clone() };
            let inside = Self::select(question, on(format, false)).ok();
            return Ok(inside.or_else(|| (self.grid.boxes.len() == 1).then(thinned)));
        }
        if !question.has_baseline() {
            let common = question.listed.filter(|&common| common != self.grid.format);
            return common
                .map(|own| Self::select(question, on(own, question.round_inputs).uncut()))
                .transpose();
        }
        let mut grid = self.grid.thinned_to(question.listed.unwrap_or(arithmetic.format()));
        if grid.len(&grid.boxes[0]) > MAX_RUN_POINTS {
            grid = one_of_each_cell(&grid, program, self.grid.format).unwrap_or(grid);
        }
        Ok((grid.points() != self.grid.points()).then(|| Self { grid, ..self.clone() }))
    }

    pub fn property_judge(&self, question: &Question) -> Option<PropertyJudge> {
        Some(PropertyJudge::new(&self.grid, &question.property()?.cases))
    }

    fn select(question: &Question, selection: Selection) -> Result<Self> {
        let (inputs, outputs) = (question.network.inputs(), question.network.outputs());
        let round_inputs = selection.round_inputs;
        let Some(property) = question.property() else {
            if question.domain.is_none() && question.has_baseline() {
                refuse!(
                    "a comparison with a baseline needs --domain, the range of each input, as in \
                     --domain -1:1 or --domain 20:30,40:60"
                );
            }
            let domain = question.domain.clone().unwrap_or_default().for_inputs(inputs)?;
            let grid = Grid::of_domain(&domain, inputs, selection)?;
            return Ok(Self { grid, domain: domain.to_string(), round_inputs, selection });
        };
        if question.domain.is_some() {
            refuse!("a property brings its own domain; drop --domain");
        }
        property.check_shapes(question.network)?;
        if property.inputs != inputs || property.outputs > outputs {
            refuse!(
                "the property declares {} inputs and {} outputs, but the network has {inputs} and {outputs}; use the property written for it",
                property.inputs,
                property.outputs
            );
        }
        // An input with a declared type has only the values of that type to be rounded.
        let types = Vec::from_iter(
            property.input_types().map(|own| own.filter(|_| question.grid.is_none())),
        );
        let grid = Grid::of_cases(&property.cases, &types, selection)?;
        let domain = match &grid.boxes[..] {
            few @ ([_] | [_, _]) => {
                few.iter().map(Tile::to_string).collect::<Vec<_>>().join(" or ")
            }
            many => format!("a union of {} boxes", many.len()),
        };
        Ok(Self { grid, domain, round_inputs, selection })
    }
}

/// The format of the points that the network is fed, where that need not be its own.
pub(crate) fn fed_format(question: &Question) -> Result<Option<Format>> {
    if let Some(real_box) = RealBox::of(question)? {
        return Ok(Some(real_box.format()));
    }
    let own = question.network.arithmetic_or(question.arithmetic)?.format();
    let has_real_boxes = question.property().is_some() || question.is_of_rows;
    let declared = || has_real_boxes.then(|| fed_to_property(question, own));
    let common = || question.listed.map(|common| common.hull(own));
    Ok(question.grid.or_else(|| wide_format(question, own)).or_else(declared).or_else(common))
}

/// A format that holds the inputs of a property as they reach a network in `own`. They have the types
/// that it declares. A real may come as the network's file takes it, or as any value of `own`.
fn fed_to_property(question: &Question, own: Format) -> Format {
    let of_reals = question.network.fed_type().map_or(own, |format| format.hull(own));
    let types = question.property().into_iter().flat_map(Property::input_types);
    types.map(|declared| declared.unwrap_or(of_reals)).reduce(Format::hull).unwrap_or(of_reals)
}

/// The format of the data that a network in `own` and its baseline are fed, if there is a baseline.
pub(crate) fn wide_format(question: &Question, own: Format) -> Option<Format> {
    let baseline = question.against_network.or(question.against.map(|_| question.network))?;
    let computed = || baseline.arithmetic_or(question.against).ok().map(|own| own.format());
    // A file that was made for a wider format is fed that, whatever it is asked to compute in.
    let undeclared = || computed().into_iter().chain(baseline.labels.format).reduce(wider);
    let fed = baseline.declared_type().or_else(undeclared).unwrap_or(own);
    Some(wider(fed, own))
}

/// `other` if it holds every value of `format`, and otherwise `format`.
fn wider(format: Format, other: Format) -> Format {
    if other.contains(format) { other } else { format }
}

/// The format in which engines take the values of `grid`, where a step of the program loads them.
pub(crate) fn holding(grid: Format) -> Format {
    WIDE_FORMATS.into_iter().find(|wide| wide.contains(grid)).unwrap_or(Format::WIDEST)
}

/// The middle of each cell, as a value of `format`. `None` where the program makes no larger cells.
fn one_of_each_cell(grid: &Grid, program: &Program, format: Format) -> Option<Grid> {
    let partitions = Partition::of_inputs(program);
    let old = grid.axes.iter().zip(&grid.boxes[0].sides).zip(&partitions);
    let (axes, sides): (Vec<_>, Vec<_>) = old
        .map(|((axis, &side), partition)| {
            match axis_cells::middles(partition, axis, side, MAX_LISTED_CELLS) {
                Some(middles) => {
                    let side = Side { lo: middles[0], hi: middles[middles.len() - 1] };
                    (Axis::Listed(middles.into()), side)
                }
                None => (axis.clone(), side),
            }
        })
        .unzip();
    Some(Grid::of_box(format, axes, sides)).filter(|cells| cells.points() != grid.points())
}

/// Refuses a grid whose points overflow or wrap as they are loaded, or notes that they saturate.
pub(crate) fn check_loading(grid: &Grid, program: &Program) -> Result<Option<String>> {
    let mut notice = None;
    for (k, side) in grid.boxes.iter().flat_map(|tile| tile.sides.iter().enumerate()) {
        for end in [side.lo, side.hi] {
            let loaded = program.arithmetic.load(&Real::of(end));
            if loaded.map_err(|e| e.at(format_args!("input {k}")))?.overflowed {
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
