//! Choosing the points that are plotted, and gathering what is found there into pixels.

use std::cmp::Reverse;
use std::collections::BTreeSet;
use std::ops::Range;

use super::canvas::Canvas;
use super::ruler::{Ruler, Scale, between, partition};
use super::slice_sweep::SpotGrid;
use super::spot::Spot;
use crate::error::{Result, refuse};
use crate::judge::Measure;
use crate::number::enclosure::Interval;
use crate::number::{Format, Value};
use crate::plan::{Plan, Settings};
use crate::question::Question;
use crate::question::grid::{Axis, Grid, Side, Tile};
use crate::report::text::{counted, list};
use crate::report::{ClaimFacts, Point, Report};
use crate::watch::Watch;

/// For a plot along one input, and for one over two: the pixels along an input, and the gaps
/// between the samples of a strip. A strip is a stretch of an input that no pixel's edge divides.
const DETAIL: [(usize, usize); 2] = [(400, 32), (80, 2)];
/// With no target, the first outputs are plotted, up to this many.
const PLOTTED_OUTPUTS: usize = 6;
/// After a proof, a slice that SIMD can run is swept in full up to this many points × parameters.
const SWEPT_WORK: u128 = 1 << 37;
/// In any format, it is swept in full up to this many points.
const SWEPT_POINTS: u128 = 1 << 18;
/// Each spot is swept as a tile with a range for every input. This limits spots × inputs.
const MAX_SIDES: usize = 1 << 28;

/// All that the plots of a report show.
pub(crate) struct Slice {
    /// The pixels by value, and then those by position unless the grid is infinite.
    pub rasters: Vec<Raster>,
    pub outputs: Range<usize>,
    /// The measure of each slot of a spot's worst errors. Empty with no target or baseline.
    pub measures: Vec<Measure>,
    /// The point that the plots go through, and its name.
    pub marked: Option<(Vec<Value>, &'static str)>,
    /// Sentences on what is shown.
    pub notes: Vec<String>,
}

/// The pixels on one scale, with the last input changing fastest.
pub(crate) struct Raster {
    pub rulers: Vec<Ruler>,
    pub pixels: Vec<Pixel>,
}

pub(crate) struct Pixel {
    pub spot: Spot,
    /// The target's value, roughly, at the middle of the pixel.
    pub target: Option<f64>,
}

/// Where the pixels of a slice lie.
struct Layout {
    tile: Tile,
    /// Whether no input varies but those that are plotted.
    is_whole: bool,
    /// The rulers of each scale.
    scales: Vec<Vec<Ruler>>,
    strips: Vec<(usize, Vec<Side>)>,
}

/// Spots for a sweep to fill in, if the plots show all of its grid. Otherwise they show a slice
/// through a point that only the sweep can find.
pub(crate) fn blank_canvas(plan: &Plan) -> Option<Canvas> {
    let layout = Layout::new(plan, &centre(&plan.grid)).ok()?;
    layout.is_whole.then(|| Canvas::new(layout.strips))
}

impl Layout {
    fn new(plan: &Plan, anchor: &[Value]) -> Result<Self> {
        let (tile, inputs, is_whole) = through(&plan.grid, anchor);
        let Some(&(pixels, _)) = DETAIL.get(inputs.len().wrapping_sub(1)) else {
            refuse!("the grid is a single point");
        };
        let rulers_on = |scale| -> Option<Vec<_>> {
            let ruler =
                |&k: &usize| Ruler::new(k, &plan.grid.axes[k], tile.sides[k], scale, pixels);
            inputs.iter().map(ruler).collect()
        };
        let scales: Vec<_> =
            [Scale::Value, Scale::Position].into_iter().filter_map(rulers_on).collect();
        // Every pixel of either scale is a whole number of strips, so the strips are swept only once.
        let strips_along = |(n, &k): (usize, &usize)| {
            let starts = scales.iter().flat_map(|rulers| &rulers[n].pixels).map(|side| side.lo);
            let parts = partition(&plan.grid.axes[k], tile.sides[k], sorted(starts));
            (k, parts.into_iter().flatten().collect())
        };
        let strips: Vec<(_, Vec<_>)> = inputs.iter().enumerate().map(strips_along).collect();
        let spots: usize = strips.iter().map(|(_, strips)| strips.len()).product();
        if spots * anchor.len() > MAX_SIDES {
            refuse!("with {} inputs, they would take too long", anchor.len());
        }
        Ok(Self { tile, is_whole, scales, strips })
    }
}

impl Slice {
    /// `canvas` is what the report's own sweep filled in.
    pub fn new(
        question: &Question,
        report: &Report,
        (settings, watch): (&Settings, &Watch),
        canvas: Option<&Canvas>,
    ) -> Result<Self> {
        // A grid that is too large for a sweep has slices and samples that are not.
        let mut plan = Plan::on(question, report.digest.is_some(), watch)?;
        let on_grid = |point: &Point| match &plan.overflows {
            Some(overflows) => Point { at: overflows.on_grid(&point.at), ..point.clone() },
            None => point.clone(),
        };
        let marked = marked_point(report).map(|(point, name)| (on_grid(point), name));
        let marked = marked.as_ref().map(|(point, name)| (point, *name));
        // A sweep's counterexample may lie between its listed points.
        let marked =
            marked.filter(|(point, _)| plan.grid.holds(&Tile::of_point(point.part, &point.at)));
        let anchor = marked.map_or_else(|| centre(&plan.grid), |(point, _)| point.at.clone());
        let Layout { tile, is_whole, scales, strips } = Layout::new(&plan, &anchor)?;

        let mut notes = Vec::new();
        if !is_whole {
            let name = marked.map_or("the middle of the grid", |(_, name)| name);
            let at = list(plan.grid.format, &anchor);
            notes
                .push(format!("This is a slice through {name}, {at}: the other inputs are fixed."));
        }
        if report.covers.is_some() {
            let listed = "Each pixel shows the worst of its listed points. The verdict covers those between them too.";
            notes.push(listed.to_owned());
        } else if report.digest.is_some() || is_quick(&plan, &tile) {
            notes.push("Each pixel shows the worst of all its points.".to_owned());
        } else {
            thin(&mut plan.grid, &tile, &strips, DETAIL[strips.len() - 1].1, &anchor);
            let sample = counted(plan.grid.len(&tile), "point");
            notes.push(format!(
                "There are too many points to run, so each pixel shows the worst of a sample, \
                 {sample} in all. A bad point can hide between them; the verdict doesn't rest on them."
            ));
        }
        let all = plan.program.outputs();
        let outputs =
            report.output.map_or(0..all.min(PLOTTED_OUTPUTS), |output| output..output + 1);
        if report.output.is_none() && all > PLOTTED_OUTPUTS {
            notes.push(format!("These are the first {PLOTTED_OUTPUTS} of {all} outputs."));
        }
        let spot_grid =
            SpotGrid { plan: &plan, slice: &tile, strips: &strips, outputs: outputs.clone() };
        let points = || plan.grid.pieces.iter().map(|piece| plan.grid.len(piece)).sum();
        let known = canvas.map(|canvas| canvas.spots(points())).unwrap_or_default();
        let spots = spot_grid.run((settings, watch), &report.run, known)?;
        Ok(Self {
            rasters: scales
                .into_iter()
                .map(|rulers| Raster::new(rulers, &spot_grid, &spots))
                .collect(),
            outputs,
            measures: match &plan.target {
                Some(judge) => judge.tracked.clone(),
                None => plan.baseline.iter().map(|_| Measure::Error).collect(),
            },
            marked: marked.map(|(_, name)| (anchor, name)),
            notes,
        })
    }
}

impl Raster {
    fn new(rulers: Vec<Ruler>, spot_grid: &SpotGrid, spots: &[Spot]) -> Self {
        // Each pixel's spots, and its middle on each plotted input, built up an input at a time.
        let mut pixels = vec![(vec![0], Vec::new())];
        for (ruler, (input, strips)) in rulers.iter().zip(spot_grid.strips) {
            let span = |(pixel, side): (usize, &Side)| {
                let start = strips.partition_point(|strip| strip.lo < side.lo);
                (start..strips.partition_point(|strip| strip.hi <= side.hi), ruler.middle(pixel))
            };
            let spans: Vec<_> = ruler.pixels.iter().enumerate().map(span).collect();
            let mut longer = Vec::new();
            for (rows, middles) in pixels {
                for (span, middle) in &spans {
                    let of_row = |row: &usize| {
                        row * strips.len() + span.start..row * strips.len() + span.end
                    };
                    let middles = [&middles[..], &[(*input, *middle)]].concat();
                    longer.push((rows.iter().flat_map(of_row).collect(), middles));
                }
            }
            pixels = longer;
        }
        let at_lo = spot_grid.slice.sides.iter().map(|side| Interval::between(side.lo, side.lo));
        let mut middle: Vec<_> = at_lo.collect();
        let pixel = |(members, middles): (Vec<usize>, Vec<(usize, Value)>)| {
            middles.into_iter().for_each(|(k, at)| middle[k] = Interval::between(at, at));
            let spot = members.into_iter().map(|i| &spots[i]).fold(Spot::default(), Spot::join);
            let target = spot_grid.plan.target.as_ref().map(|judge| judge.target.enclose(&middle));
            let target = target.map(|range| range.lo.midpoint(range.hi));
            Pixel { target: target.filter(|target| target.is_finite() && spot.has_points), spot }
        };
        Self { rulers, pixels: pixels.into_iter().map(pixel).collect() }
    }
}

/// The point that says most about the claim, and its name.
fn marked_point(report: &Report) -> Option<(&Point, &'static str)> {
    let records = [&report.max_excess, &report.max_ulp_error, &report.max_error];
    let worst = records.into_iter().flatten().next().map(|worst| (&worst.point, "the worst point"));
    let first = report.counterexample.as_ref().map(|point| (point, "the counterexample"));
    let counterexample = report.deepest().map(|d| (&d.point, "the deepest violation")).or(first);
    // The worst error is among finite outputs, and need not be where a property fails.
    let is_bound = (report.claim.as_ref())
        .is_none_or(|own| !matches!(own, ClaimFacts::Property(_)) && own.threshold().is_none());
    let is_finite = |point: &Point| point.output.iter().all(|output| output.is_finite());
    counterexample.filter(|(point, _)| !(is_bound && is_finite(point))).or(worst).or(counterexample)
}

fn centre(grid: &Grid) -> Vec<Value> {
    let sides = grid.axes.iter().zip(&grid.boxes[0].sides);
    sides.map(|(axis, &side)| axis.floor(between(side, 1, 2))).collect()
}

/// The slice through `anchor` along the two inputs with the most values, those inputs, and whether
/// no other input varies.
fn through(grid: &Grid, anchor: &[Value]) -> (Tile, Vec<usize>, bool) {
    let widen = |a: Side, b: Side| Side { lo: a.lo.min(b.lo), hi: a.hi.max(b.hi) };
    let hull =
        |k: usize| grid.boxes.iter().map(|tile| tile.sides[k]).fold(grid.boxes[0].sides[k], widen);
    let mut inputs: Vec<_> = (0..anchor.len()).filter(|&k| hull(k).lo < hull(k).hi).collect();
    let is_whole = inputs.len() <= 2;
    inputs.sort_by_cached_key(|&k| Reverse(grid.axes[k].len(hull(k))));
    inputs.truncate(2);
    inputs.sort_unstable();
    let tile = inputs.iter().fold(Tile::of_point(0, anchor), |tile, &k| tile.with_side(k, hull(k)));
    (tile, inputs, is_whole)
}

/// Whether every point of the slice `tile` can be swept in a few seconds.
fn is_quick(plan: &Plan, tile: &Tile) -> bool {
    let points = plan.grid.len(tile);
    let work = points.saturating_mul(plan.cost().max(256).into());
    points <= SWEPT_POINTS
        || (work <= SWEPT_WORK
            && plan.programs().iter().all(|program| program.formats().all(Format::is_narrow)))
}

/// Leaves only a few values in each strip: its ends, and `gaps` - 1 between them.
fn thin(
    grid: &mut Grid,
    tile: &Tile,
    strips: &[(usize, Vec<Side>)],
    gaps: usize,
    anchor: &[Value],
) {
    grid.pieces = grid.pieces.iter().filter_map(|piece| piece.within(tile)).collect();
    for &(k, ref strips) in strips {
        let axis = &grid.axes[k];
        let sample = |&strip| (0..=gaps).map(move |step| axis.floor(between(strip, step, gaps)));
        // A tile's ends must be on its axes.
        let ends = grid.pieces.iter().flat_map(|piece| [piece.sides[k].lo, piece.sides[k].hi]);
        let values = sorted(strips.iter().flat_map(sample).chain(ends).chain([anchor[k]]));
        grid.axes[k] = Axis::Listed(values.into());
    }
}

fn sorted(values: impl Iterator<Item = Value>) -> Vec<Value> {
    values.collect::<BTreeSet<_>>().into_iter().collect()
}
