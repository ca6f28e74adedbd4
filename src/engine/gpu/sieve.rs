//! A sieve as its shader reads it, and what that shader returns.

use std::ops::Range;

use super::heap::{Heap, rank};
use super::layout::{self, SIFTED_LIST, canonical, of_key, order_key, words};
use crate::engine::Request;
use crate::engine::sieve::{
    Cells, Contest, Listed, Listing, Sieve, SieveStep, Sifted, Span, at_least,
};
use crate::error::{Error, Result};
use crate::number::{Mode, Overflow, Rounding};

/// There is room to list this many points, and one more for so many points. That is about a
/// thousandth of the outputs. With many more, the host is quicker at judging all outputs in blocks.
const LEAST_ROOM: usize = 12;
const POINTS_PER_PLACE: usize = 2048;

/// The last word of a constant step that is the same on every tile.
pub(super) const LITERAL: u32 = 1;

/// A sieve without the numbers that differ from tile to tile. A kernel is generated for this.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) struct Shape {
    pub steps: Vec<[u32; 4]>,
    /// The steps for the verdict, for a change, and for the two scores.
    pub judgement: [u32; 4],
    /// Of the inputs and of the outputs.
    pub formats: [layout::Rounding; 2],
    pub has_cells: bool,
    /// A bound on [`Sieve::turns`].
    pub turns: usize,
}

impl Shape {
    pub fn of(request: &Request) -> Option<Self> {
        let sieve = request.sieve()?;
        let [first, second] = sieve.contests.map(|contest| contest.score);
        Some(Self {
            steps: sieve.steps.iter().map(outline).collect(),
            judgement: [sieve.violated, sieve.changed, first, second],
            formats: formats(sieve),
            has_cells: sieve.cells.is_some(),
            // Tiles have more or fewer corners, and should share a kernel all the same.
            turns: sieve.turns(request.job.program.outputs()).next_multiple_of(512),
        })
    }
}

fn formats(sieve: &Sieve) -> [layout::Rounding; 2] {
    let [inputs, outputs] = [sieve.inputs, sieve.outputs].map(|own| Rounding::new(own, Mode::Even));
    [inputs.into(), Rounding { overflow: Overflow::Saturate, ..outputs }.into()]
}

/// The words of the tally for a sieve with so much `room` in its list.
pub(super) fn tally_words(sieve: &Sieve, room: usize) -> usize {
    SIFTED_LIST as usize + sieve.cells.as_ref().map_or(2 * room, |cells| cells.bricks)
}

pub(super) fn room(points: usize) -> usize {
    LEAST_ROOM + points / POINTS_PER_PLACE
}

/// The slots that a point needs for it.
pub(super) fn slots(sieve: &Sieve) -> usize {
    1 + 2 * sieve.steps.len()
}

/// A bound on what [`place`] adds to the heap.
pub(super) fn heap_words(sieve: &Sieve) -> usize {
    let data = |step: &SieveStep| match step {
        SieveStep::Table(_, spans) => 2 * spans.len(),
        SieveStep::Locate(_, curve) => 2 + curve.segments.len() * layout::SEGMENT_WORDS as usize,
        _ => 0,
    };
    let cells = |own: &Cells| 4 + 4 * own.axes.len() + own.corners.len() + 2 * own.strays.len();
    let steps: usize = sieve.steps.iter().map(|step| 4 + data(step)).sum();
    2 * words::<layout::Sieve>() + 4 + steps + sieve.cells.as_ref().map_or(0, cells)
}

/// Returns the index of its record. Its slots start at `slot`, and its tally at `tally`.
pub(super) fn place(heap: &mut Heap, sieve: &Sieve, slot: usize, tally: usize, room: usize) -> u32 {
    let steps: Vec<_> = sieve.steps.iter().map(|step| encode(heap, sieve, step)).collect();
    let [first, second] = sieve.contests;
    let least = |contest: Contest| contest.least.map_or(layout::NO_KEY, order_key);
    let [inputs, outputs] = formats(sieve);
    let record = layout::Sieve {
        steps: heap.place(&steps),
        step_count: steps.len() as u32,
        slot: slot as u32,
        violated: sieve.violated,
        changed: sieve.changed,
        first_score: first.score,
        second_score: second.score,
        first_least: least(first),
        second_least: least(second),
        third_least: if sieve.listed_violations == Listing::None { layout::NO_KEY } else { 1 },
        lists_all: u32::from(sieve.listed_violations == Listing::All),
        tally: tally as u32,
        room: room as u32,
        inputs,
        outputs,
        ..sieve.cells.as_ref().map(|cells| place_cells(heap, cells)).unwrap_or_default()
    };
    heap.place(&[record])
}

/// Returns the fields of a sieve that name them.
fn place_cells(heap: &mut Heap, Cells { axes, corners, strays, .. }: &Cells) -> layout::Sieve {
    let axes = axes.iter().map(|a| [a.input, a.corner_pitch, a.brick_shift, a.brick_pitch]);
    let axes = Vec::from_iter(axes);
    layout::Sieve {
        cell_axes: heap.place(&axes),
        cell_axis_count: axes.len() as u32,
        corners: heap.place(corners),
        corner_count: corners.len() as u32,
        strays: place_spans(heap, strays.iter().map(|&stray| [-at_least(stray), at_least(stray)])),
        ..layout::Sieve::default()
    }
}

fn place_spans(heap: &mut Heap, spans: impl IntoIterator<Item = Span>) -> u32 {
    let first = heap.words.len();
    heap.words.extend(spans.into_iter().flatten().map(canonical));
    first as u32
}

fn encode(heap: &mut Heap, sieve: &Sieve, step: &SieveStep) -> [u32; 4] {
    let [kind, a, b, c] = outline(step);
    match *step {
        SieveStep::Constant([lo, hi]) => [kind, canonical(lo), canonical(hi), c],
        SieveStep::Table(_, ref spans) => [kind, a, place_spans(heap, spans.iter().copied()), c],
        SieveStep::Input(_, first) => [kind, a, rank(sieve.inputs, first), c],
        SieveStep::Locate(_, ref curve) => {
            let segments = curve.segments.iter().flat_map(|s| [s.reach].into_iter().chain(s.terms));
            let spans = [[curve.origin, curve.density]].into_iter().chain(segments);
            [kind, a, place_spans(heap, spans), curve.segments.len() as u32]
        }
        _ => [kind, a, b, c],
    }
}

/// The kind of a step and its operands, with zeros for its numbers.
fn outline(step: &SieveStep) -> [u32; 4] {
    use layout::*;
    match *step {
        SieveStep::Constant([lo, hi]) if lo == hi && lo.is_infinite() => {
            [STEP_CONSTANT, canonical(lo), canonical(hi), LITERAL]
        }
        SieveStep::Constant(_) => [STEP_CONSTANT, 0, 0, 0],
        SieveStep::Table(k, _) => [STEP_TABLE, k as u32, 0, 0],
        SieveStep::Input(k, _) => [STEP_INPUT, k as u32, 0, 0],
        SieveStep::Output(k) => [STEP_OUTPUT, k as u32, 0, 0],
        SieveStep::Baseline(k) => [STEP_BASELINE, k as u32, 0, 0],
        SieveStep::IsBroken(Range { start, end }) => [STEP_IS_BROKEN, start as u32, end as u32, 0],
        SieveStep::HasNewLeader => [STEP_HAS_NEW_LEADER, 0, 0, 0],
        SieveStep::Neg(x) => [STEP_NEG, x, 0, 0],
        SieveStep::Abs(x) => [STEP_ABS, x, 0, 0],
        SieveStep::Strict(x) => [STEP_STRICT, x, 0, 0],
        SieveStep::IsMet(x) => [STEP_IS_MET, x, 0, 0],
        SieveStep::PerUlp(x) => [STEP_PER_ULP, x, 0, 0],
        SieveStep::Locate(x, _) => [STEP_LOCATE, x, 0, 0],
        SieveStep::Term(segment, k) => [STEP_TERM, segment, k as u32, 0],
        SieveStep::Add(x, y) => [STEP_ADD, x, y, 0],
        SieveStep::Sub(x, y) => [STEP_SUB, x, y, 0],
        SieveStep::Mul(x, y) => [STEP_MUL, x, y, 0],
        SieveStep::Min(x, y) => [STEP_MIN, x, y, 0],
        SieveStep::Max(x, y) => [STEP_MAX, x, y, 0],
        SieveStep::Excess(x, y) => [STEP_EXCESS, x, y, 0],
    }
}

/// Reads the tally of a sieve on `points`. `None` if more were listed than there is room for.
pub(super) fn read(tally: &[u32], points: &Range<usize>) -> Result<Option<Sifted>> {
    let count = |word: u32| u64::from(tally[word as usize]);
    let (violations, changed) = (count(layout::SIFTED_VIOLATIONS), count(layout::SIFTED_CHANGED));
    let Some(list) = tally[SIFTED_LIST as usize..].get(..2 * count(layout::SIFTED_LISTED) as usize)
    else {
        return Ok(None);
    };
    let mut listed: Vec<_> =
        list.chunks(2).map(|entry| Listed { point: entry[0], mark: entry[1] }).collect();
    listed.sort_by_key(|entry| entry.point);
    let is_sound = listed.iter().all(|entry| points.contains(&(entry.point as usize)))
        && listed.is_sorted_by(|a, b| a.point < b.point)
        && violations.max(changed) as usize + listed.len() <= points.len();
    if !is_sound {
        return Err(Error::device("it judged points that it was not given"));
    }
    Ok(Some(Sifted { violations, changed, listed, bricks: Vec::new() }))
}

/// The same for a sieve on cells.
pub(super) fn read_bricks(tally: &[u32]) -> Result<Sifted> {
    let bricks = Vec::from_iter(tally[SIFTED_LIST as usize..].iter().copied().map(of_key));
    // A word that no cell has raised reads as NaN.
    if bricks.iter().any(|score| score.is_nan()) {
        return Err(Error::device("it left cells out"));
    }
    Ok(Sifted { bricks, ..Sifted::default() })
}
