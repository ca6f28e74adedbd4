//! A sieve as its shader reads it, and what that shader returns.

use std::ops::Range;

use super::heap::{Heap, rank};
use super::layout::{self, SIFTED_LIST, canonical, order_key, words};
use crate::engine::sieve::{Contest, Listed, Listing, Sieve, SieveStep, Sifted, Span};
use crate::error::{Error, Result};
use crate::number::{Mode, Overflow, Rounding};

/// There is room to list this many points, and one more for so many points. That is about a
/// thousandth of the outputs. With many more, the host is quicker at judging all outputs in blocks.
const LEAST_ROOM: usize = 12;
const POINTS_PER_PLACE: usize = 2048;

/// The words of the tally for a sieve on this many points.
pub(super) fn tally_words(points: usize) -> usize {
    SIFTED_LIST as usize + 2 * room(points)
}

fn room(points: usize) -> usize {
    LEAST_ROOM + points / POINTS_PER_PLACE
}

/// The slots that a point needs for it.
pub(super) fn slots(sieve: &Sieve) -> usize {
    1 + 2 * sieve.steps.len()
}

/// What the shader counts for one point that has `outputs`.
pub(super) fn work(sieve: &Sieve, outputs: usize) -> usize {
    let turns = |step: &SieveStep| match step {
        SieveStep::IsBroken(range) => 1 + range.len(),
        SieveStep::HasNewLeader => 1 + outputs,
        _ => 1,
    };
    1 + sieve.steps.iter().map(turns).sum::<usize>()
}

/// A bound on what [`place`] adds to the heap.
pub(super) fn heap_words(sieve: &Sieve) -> usize {
    let data = |step: &SieveStep| match step {
        SieveStep::Table(_, spans) => 2 * spans.len(),
        SieveStep::Locate(_, curve) => 2 + curve.segments.len() * layout::SEGMENT_WORDS as usize,
        _ => 0,
    };
    2 * words::<layout::Sieve>() + 4 + sieve.steps.iter().map(|step| 4 + data(step)).sum::<usize>()
}

/// Returns the index of its record. Its slots start at `slot`, and its tally at `tally`.
pub(super) fn place(
    heap: &mut Heap,
    sieve: &Sieve,
    slot: usize,
    tally: usize,
    points: usize,
) -> u32 {
    let steps: Vec<_> = sieve.steps.iter().map(|step| encode(heap, sieve, step)).collect();
    let [first, second] = sieve.contests;
    let least = |contest: Contest| contest.least.map_or(layout::NO_KEY, order_key);
    let nearest = Rounding::new(sieve.outputs, Mode::Even);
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
        room: room(points) as u32,
        inputs: Rounding::new(sieve.inputs, Mode::Even).into(),
        outputs: Rounding { overflow: Overflow::Saturate, ..nearest }.into(),
    };
    heap.place(&[record])
}

fn place_spans(heap: &mut Heap, spans: impl IntoIterator<Item = Span>) -> u32 {
    let first = heap.words.len();
    heap.words.extend(spans.into_iter().flatten().map(canonical));
    first as u32
}

fn encode(heap: &mut Heap, sieve: &Sieve, step: &SieveStep) -> [u32; 4] {
    use layout::*;
    match *step {
        SieveStep::Constant([lo, hi]) => [STEP_CONSTANT, canonical(lo), canonical(hi), 0],
        SieveStep::Table(axis, ref spans) => {
            [STEP_TABLE, place_spans(heap, spans.iter().copied()), axis.divisor, axis.length]
        }
        SieveStep::Input(axis, first) => {
            [STEP_INPUT, rank(sieve.inputs, first), axis.divisor, axis.length]
        }
        SieveStep::Output(k) => [STEP_OUTPUT, k as u32, 0, 0],
        SieveStep::Baseline(k) => [STEP_BASELINE, k as u32, 0, 0],
        SieveStep::IsBroken(Range { start, end }) => [STEP_IS_BROKEN, start as u32, end as u32, 0],
        SieveStep::HasNewLeader => [STEP_HAS_NEW_LEADER, 0, 0, 0],
        SieveStep::Neg(x) => [STEP_NEG, x, 0, 0],
        SieveStep::Abs(x) => [STEP_ABS, x, 0, 0],
        SieveStep::Strict(x) => [STEP_STRICT, x, 0, 0],
        SieveStep::IsMet(x) => [STEP_IS_MET, x, 0, 0],
        SieveStep::PerUlp(x) => [STEP_PER_ULP, x, 0, 0],
        SieveStep::Locate(x, ref curve) => {
            let segments = curve.segments.iter().flat_map(|s| [s.reach].into_iter().chain(s.terms));
            let spans = [[curve.origin, curve.density]].into_iter().chain(segments);
            [STEP_LOCATE, x, place_spans(heap, spans), curve.segments.len() as u32]
        }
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
    Ok(Some(Sifted { violations, changed, listed }))
}
