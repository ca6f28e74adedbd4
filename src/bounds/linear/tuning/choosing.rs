//! Choosing the operand to split. Only speed depends on this.

use super::hull::Hull;
use super::{Batch, Problem};
use crate::number::enclosure::Interval;

/// The splits with the highest scores, which are tried.
const TRIED: usize = 4;
/// A gap counts by this share on the side that the line is not on. A split there only adds a multiplier.
const FAR_SIDE: f32 = 0.01;
/// Where the bound peaks far from the split, one half loses the peak at once. So a score grows with
/// that distance, as a share of its half, plus this.
const AT_THE_PEAK: f32 = 0.2;

/// The operand of `bend` lies in `whole`, on either side of `at`.
struct Candidate {
    bend: usize,
    whole: Interval,
    at: f64,
}

impl Candidate {
    fn half(&self, side: usize) -> Interval {
        [Interval { hi: self.at, ..self.whole }, Interval { lo: self.at, ..self.whole }][side]
    }
}

impl Batch<'_> {
    /// The two halves of the problem in each of these `lanes`, or `None` where nothing is left to
    /// split. The `problems` are those that were tuned last, and their estimates are void afterwards.
    pub fn split(&mut self, problems: &[Problem], lanes: &[usize]) -> Vec<Option<[Problem; 2]>> {
        let candidates =
            Vec::from_iter(lanes.iter().map(|&lane| self.candidates(lane, &problems[lane])));
        // The best is the one whose halves have the lowest bounds together, with the lines as they are.
        let mut sums = vec![[0.0; TRIED]; lanes.len()];
        let most = candidates.iter().map(Vec::len).max().unwrap_or(0);
        for (rank, side) in (0..most).flat_map(|rank| [(rank, 0), (rank, 1)]) {
            let each = lanes.iter().zip(&candidates);
            let tried = each.filter_map(|(&lane, own)| Some((lane, own.get(rank)?)));
            tried.clone().for_each(|(lane, own)| self.confine(own.bend, lane, own.half(side)));
            self.backward(problems);
            tried.for_each(|(lane, own)| self.confine(own.bend, lane, own.whole));
            sums.iter_mut().zip(lanes).for_each(|(sums, &lane)| sums[rank] += self.estimate(lane));
        }
        let halves = |((&lane, candidates), sums): ((&usize, Vec<Candidate>), [f32; TRIED])| {
            let (best, _) = candidates.into_iter().zip(sums).min_by(|a, b| a.1.total_cmp(&b.1))?;
            Some([0, 1].map(|side| problems[lane].within(best.bend, best.half(side))))
        };
        lanes.iter().zip(candidates).zip(sums).map(halves).collect()
    }

    /// The splits that score highest, by what their gaps cost the bound of the `problem` in `lane`.
    fn candidates(&self, lane: usize, problem: &Problem) -> Vec<Candidate> {
        let bends = &self.stages.bends;
        let mut parts = vec![None; bends.len()];
        problem.splits.iter().for_each(|split| parts[split.bend] = Some(split.part));
        let mut best: Vec<(f32, Candidate)> = Vec::with_capacity(TRIED + 1);
        for (place, bend) in bends.iter().enumerate().filter(|own| own.1.outline.site.is_some()) {
            let [below, above] = match parts[place].map(|part| bend.outline.knots_over(part)) {
                Some([_] | [_, _]) => continue,
                Some(knots) => Hull::both(knots),
                None => bend.hulls,
            };
            let coefficient = self.coefficients[bend.slot][lane];
            let [near, far] = if coefficient > 0.0 { [above, below] } else { [below, above] };
            let far = Hull { gap: FAR_SIDE * far.gap, ..far };
            let Hull { gap, widest: at, .. } = if near.gap >= far.gap { near } else { far };
            let distance = self.lines[place].share_of_the_way(lane, at as f32);
            let score = coefficient.abs() * gap * (distance + AT_THE_PEAK);
            let rank = best.partition_point(|own| own.0 >= score);
            if gap > 0.0 && score.is_finite() && rank < TRIED {
                let whole = parts[place].unwrap_or(bend.outline.span());
                best.insert(rank, (score, Candidate { bend: place, whole, at }));
                best.truncate(TRIED);
            }
        }
        best.into_iter().map(|own| own.1).collect()
    }
}
