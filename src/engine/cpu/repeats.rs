//! Running the later layers once for neighbouring points that the first layer can't tell apart.
//!
//! Along an input whose products are nearly absorbed, the first layer changes only now and then.
//! Intervals can't collapse such an input, but equal results there give equal outputs. And each
//! result is monotonic in the input, so results that are equal at two points are so in between.

use std::sync::Arc;

use super::{Cpu, Raw};
use crate::engine::{Job, Lane, Outcome, Points, Tally, Values, digest};
use crate::model::Activation;
use crate::number::Summation;
use crate::program::{Node, Program, Stage};

/// Comparing one result of the first layer takes about as long as this many terms.
const COMPARISON_COST: u64 = 24;
/// The points along a lane on which the share of repeats is estimated.
const PROBED_POINTS: usize = 64;
/// The first layer first runs on points this far apart.
const MARK_SPACING: usize = 12;
const MIN_JOB_POINTS: usize = 1024;
const MAX_HELD_RESULTS: usize = 1 << 22;

/// A job's points, as lines along one of its lanes.
#[derive(Clone, Copy)]
struct Lines<'a> {
    lanes: &'a [Lane],
    axis: usize,
}

impl Cpu {
    /// `None` where this would not pay, or where some sum is not finite, since a repeated point
    /// would then have to be counted.
    pub(super) fn run_without_repeats(&self, job: &Job) -> Option<Outcome> {
        let Points::Product(lanes) = &job.points else { return None };
        let (head, tail) = split(&job.program, job.len())?;
        let ascending =
            (0..lanes.len()).filter(|&k| matches!(lanes[k], Lane::Consecutive { length: 8.., .. }));
        let changes = |axis| Some((self.changes(&head, Lines { lanes, axis })?, axis));
        let (_, axis) = ascending
            .filter_map(changes)
            .min()
            .filter(|&(changes, _)| changes <= PROBED_POINTS / 2)?;
        let lines = Lines { lanes, axis };

        let (results, mut rows) = self.run_head(&head, lines)?;
        let (width, stride) = (head.outputs(), lines.stride());
        let mut distinct = Vec::new();
        for start in lines.starts() {
            let mut last = None;
            for row in rows[start..].iter_mut().step_by(stride).take(lanes[axis].len()) {
                if !last
                    .is_some_and(|last| last == *row || results.rows_are_equal(last, *row, width))
                {
                    distinct.push(*row);
                }
                last = Some(std::mem::replace(row, distinct.len() - 1));
            }
        }
        let (inputs, width) = (results.gather(&distinct, width), job.program.outputs());
        let outputs = self.run_finite(
            Arc::new(Program { stages: tail.to_vec(), inputs: head.outputs(), ..*head }),
            Points::Rows(inputs),
        )?;
        let hashes: Vec<_> =
            (0..distinct.len()).map(|row| digest::hash(&outputs, row * width, width)).collect();
        let extents = (0..width).map(|k| outputs.extent(k, width, distinct.len())).collect();
        let tally = Tally {
            non_finite: 0,
            digest: digest::of_hashes(job, |point| hashes[rows[point]]),
            extents,
        };
        Some(Outcome { tally, outputs: Some(outputs.gather(&rows, width)) })
    }

    /// Rows of the head's results, and the row of each point.
    fn run_head(&self, head: &Arc<Program>, lines: Lines) -> Option<(Values, Vec<usize>)> {
        let (Lines { lanes, axis }, format) = (lines, head.arithmetic.format());
        let (length, stride, width) = (lanes[axis].len(), lines.stride(), head.outputs());
        let marks: Vec<_> = (0..length - 1).step_by(MARK_SPACING).chain([length - 1]).collect();
        let mut marked = lanes.to_vec();
        marked[axis] = Lane::Listed {
            values: marks.iter().map(|&i| lanes[axis].value(format, i)).collect(),
            position: 0,
        };
        let mut results = self.run_finite(Arc::clone(head), Points::Product(marked))?;

        // Points between marks that differ are run too. Their inputs are picked from this table.
        let table = lanes.iter().flat_map(|lane| (0..lane.len()).map(|i| lane.value(format, i)));
        let (table, mut picks) = (Values::new(format, table), Vec::new());
        let (mut rows, mut next_row) =
            (vec![0; lanes.iter().map(Lane::len).product()], results.len() / width);
        for start in lines.starts() {
            let first_mark = start / (length * stride) * marks.len() * stride + start % stride;
            let corner = lines.places(start);
            for (m, span) in marks.windows(2).enumerate() {
                let (left, right) = (first_mark + m * stride, first_mark + (m + 1) * stride);
                let is_flat = results.rows_are_equal(left, right, width);
                (rows[start + span[0] * stride], rows[start + span[1] * stride]) = (left, right);
                for i in span[0] + 1..span[1] {
                    rows[start + i * stride] = if is_flat { left } else { next_row };
                    if !is_flat {
                        picks.extend(
                            corner
                                .iter()
                                .enumerate()
                                .map(|(k, place)| if k == axis { place + i } else { *place }),
                        );
                        next_row += 1;
                    }
                }
            }
        }
        if !picks.is_empty() {
            results
                .append(self.run_finite(Arc::clone(head), Points::Rows(table.gather(&picks, 1)))?);
        }
        Some((results, rows))
    }

    /// How often in `PROBED_POINTS` steps the results change, in the middle of the middle line.
    fn changes(&self, head: &Arc<Program>, Lines { lanes, axis }: Lines) -> Option<usize> {
        let (format, length) = (head.arithmetic.format(), lanes[axis].len().min(PROBED_POINTS));
        let mut line: Vec<_> =
            lanes.iter().map(|lane| Lane::Pinned(lane.value(format, lane.len() / 2))).collect();
        let first = lanes[axis].value(format, (lanes[axis].len() - length) / 2);
        line[axis] = Lane::Consecutive { first, length: length as u32, position: 0 };
        let results = self.run_finite(Arc::clone(head), Points::Product(line))?;
        let changes =
            (1..length).filter(|&point| !results.rows_are_equal(point - 1, point, head.outputs()));
        Some((changes.count() + 1) * PROBED_POINTS / length)
    }

    fn run_finite(&self, program: Arc<Program>, points: Points) -> Option<Values> {
        let Raw { outputs, non_finite } = self.run_raw(&[Job { program, points }]).pop()?;
        (non_finite == 0).then_some(outputs)
    }
}

/// The stages up to the first activation, and the rest, if the first are cheap and monotonic.
fn split(program: &Program, points: usize) -> Option<(Arc<Program>, &[Stage])> {
    let last = program.stages.iter().position(|stage| stage.activation != Activation::None)?;
    let (early, late) = program.stages.split_at(last + 1);
    let width = early[last].nodes.len();
    let overhead = early.iter().map(Stage::cost).sum::<u64>() + COMPARISON_COST * width as u64;
    let pays = overhead * 3 < program.cost()
        && points >= MIN_JOB_POINTS
        && (1..=MAX_HELD_RESULTS).contains(&(points * width));
    // An input that reaches a neuron by two paths could rise along one, and fall along the other.
    let never_forks = |stage: &Stage| stage.terms.is_sorted_by(|a, b| a.input < b.input);
    let is_monotonic = || {
        early[..last].iter().all(never_forks)
            && !matches!(program.arithmetic.summation(), Summation::Blocks(_))
    };
    // The later stages take the results as inputs, which must be finite.
    let is_finite = |node: &Node| !matches!(node, Node::Constant(value) if !value.is_finite());
    let fits = pays && is_monotonic() && early[last].nodes.iter().all(is_finite);
    fits.then(|| (Arc::new(Program { stages: early.to_vec(), ..*program }), late))
}

impl Lines<'_> {
    /// The distance between neighbours on a line, among the job's points.
    fn stride(self) -> usize {
        self.lanes[self.axis + 1..].iter().map(Lane::len).product()
    }

    /// The first point of each line.
    fn starts(self) -> impl Iterator<Item = usize> {
        let (stride, slabs) =
            (self.stride(), self.lanes[..self.axis].iter().map(Lane::len).product());
        let slab = stride * self.lanes[self.axis].len();
        (0..slabs).flat_map(move |outer: usize| outer * slab..outer * slab + stride)
    }

    /// Where each input of `point` stands, if all lanes' values are listed one after another.
    fn places(self, mut point: usize) -> Vec<usize> {
        let mut end: usize = self.lanes.iter().map(Lane::len).sum();
        let mut places = vec![0; self.lanes.len()];
        for (place, lane) in places.iter_mut().zip(self.lanes).rev() {
            end -= lane.len();
            *place = end + point % lane.len();
            point /= lane.len();
        }
        places
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::engine::tests::assert_matches_reference;
    use crate::model::{Layer, Network, Neuron};
    use crate::number::{Arithmetic, Real, Value};

    #[test]
    fn repeats_along_any_lane_give_the_outputs_of_the_reference() {
        let mut rng = fastrand::Rng::with_seed(1);
        let mut layer = |before, neurons| {
            let mut number = || Real::try_from(rng.f64() - 0.4).unwrap();
            let neuron = |_| Neuron::dense((0..before).map(|_| number()).collect(), Some(number()));
            Layer::new(Activation::Relu, (0..neurons).map(neuron).collect())
        };
        let network =
            Network::new(3, vec![layer(3, 4), layer(4, 24), layer(24, 24), layer(24, 2)]).unwrap();
        for (name, small, large) in
            [("bf16", -12, 0), ("fp16+ftz", -13, 0), ("fp64", -40, 0), ("fp16", -13, 15)]
        {
            let arithmetic: Arithmetic = name.parse().unwrap();
            let cpu = Cpu::new(&arithmetic).unwrap().skipping_repeats(true);
            let program = Arc::new(Program::lower(&network, arithmetic).unwrap().0);
            for axis in 0..3 {
                let lane = |k| {
                    let (exponent, length) = if k == axis { (small, 70) } else { (large, 4) };
                    Lane::Consecutive { first: Value::power_of_two(exponent), length, position: 5 }
                };
                let job = Job {
                    program: Arc::clone(&program),
                    points: Points::Product((0..3).map(lane).collect()),
                };
                let overflows =
                    assert_matches_reference(&cpu, std::slice::from_ref(&job))[0].tally.non_finite
                        > 0;
                assert_eq!(cpu.run_without_repeats(&job).is_none(), overflows, "{name}");
            }
        }
    }

    #[test]
    fn a_head_that_may_not_be_monotonic_is_never_split_off() {
        let layer = |activation, before: usize, neurons| {
            Layer::new(activation, vec![Neuron::dense(vec![Real::from(1); before], None); neurons])
        };
        let splits = |arithmetic: &str, copies| {
            let hidden = [(copies, 2), (2, 32), (32, 32)]
                .map(|(before, neurons)| layer(Activation::Relu, before, neurons));
            let layers = [layer(Activation::None, 1, copies)].into_iter().chain(hidden).collect();
            let network = Network::new(1, layers).unwrap();
            split(&Program::lower(&network, arithmetic.parse().unwrap()).unwrap().0, 4096).is_some()
        };
        assert!(splits("fp16", 1));
        assert!(!splits("fp16", 2) && !splits("fp16+unit=v100", 1));
    }
}
