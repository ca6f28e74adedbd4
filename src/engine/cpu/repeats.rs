//! Running the later layers once for neighbouring points that the first layer can't tell apart.
//!
//! Along an input whose products are nearly absorbed, the first layer changes only now and then.
//! Intervals can't collapse such an input, but equal results there give equal outputs. And each
//! result is monotonic in the input, so results that are equal at two points are so in between.

use std::sync::Arc;

use super::{Cpu, Raw};
use crate::engine::{Job, Lane, Outcome, Points, Tally, Values, digest};
use crate::number::Summation;
use crate::program::{Instruction, Operation, Program, ValueId};
use crate::watch::Pace;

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
    /// would then have to be counted. After a stop, too.
    pub(super) fn run_without_repeats(&self, job: &Job, pace: &mut Pace) -> Option<Outcome> {
        let Points::Product(lanes) = &job.points else { return None };
        let head = head_of(&job.program, job.len())?;
        let ascending =
            (0..lanes.len()).filter(|&k| matches!(lanes[k], Lane::Consecutive { length: 8.., .. }));
        let changes = |axis| Some((self.changes(&head, Lines { lanes, axis }, pace)?, axis));
        let (_, axis) = ascending
            .filter_map(changes)
            .min()
            .filter(|&(changes, _)| changes <= PROBED_POINTS / 2)?;
        let (lines, tail) = (Lines { lanes, axis }, tail_of(&job.program, &head)?);

        let (results, mut rows) = self.run_head(&head, lines, pace)?;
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
        let outputs = self.run_finite(Arc::new(tail), Points::Rows(inputs), pace)?;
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
    fn run_head(
        &self,
        head: &Arc<Program>,
        lines: Lines,
        pace: &mut Pace,
    ) -> Option<(Values, Vec<usize>)> {
        let (Lines { lanes, axis }, format) = (lines, head.arithmetic.format());
        let (length, stride, width) = (lanes[axis].len(), lines.stride(), head.outputs());
        let marks: Vec<_> = (0..length - 1).step_by(MARK_SPACING).chain([length - 1]).collect();
        let mut marked = lanes.to_vec();
        marked[axis] = Lane::Listed {
            values: marks.iter().map(|&i| lanes[axis].value(format, i)).collect(),
            position: 0,
        };
        let mut results = self.run_finite(Arc::clone(head), Points::Product(marked), pace)?;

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
            results.append(self.run_finite(
                Arc::clone(head),
                Points::Rows(table.gather(&picks, 1)),
                pace,
            )?);
        }
        Some((results, rows))
    }

    /// How often in `PROBED_POINTS` steps the results change, in the middle of the middle line.
    fn changes(
        &self,
        head: &Arc<Program>,
        Lines { lanes, axis }: Lines,
        pace: &mut Pace,
    ) -> Option<usize> {
        let (format, length) = (head.arithmetic.format(), lanes[axis].len().min(PROBED_POINTS));
        let mut line: Vec<_> =
            lanes.iter().map(|lane| Lane::Pinned(lane.value(format, lane.len() / 2))).collect();
        let first = lanes[axis].value(format, (lanes[axis].len() - length) / 2);
        line[axis] = Lane::Consecutive { first, length: length as u32, position: 0 };
        let results = self.run_finite(Arc::clone(head), Points::Product(line), pace)?;
        let changes =
            (1..length).filter(|&point| !results.rows_are_equal(point - 1, point, head.outputs()));
        Some((changes.count() + 1) * PROBED_POINTS / length)
    }

    fn run_finite(&self, program: Arc<Program>, points: Points, pace: &mut Pace) -> Option<Values> {
        let Raw { outputs, non_finite } =
            self.run_raw(&[Job { program, points }], pace).ok()?.pop()?;
        (non_finite == 0).then_some(outputs)
    }
}

/// The layers up to the first activation, if they are cheap, and monotonic in each input.
fn head_of(program: &Program, points: usize) -> Option<Arc<Program>> {
    let constants = program.inputs..program.first_result();
    let (mut newest, mut cost) = (0..program.inputs, 0);
    for (index, (results, instruction)) in program.numbered().enumerate() {
        let Operation::Dot(dot) = &instruction.operation else { return None };
        let is_near = |&source: &ValueId| {
            [&newest, &constants].iter().any(|near| near.contains(&(source as usize)))
        };
        cost += instruction.cost();
        let pays = (cost + COMPARISON_COST * results.len() as u64) * 3 < program.cost()
            && points >= MIN_JOB_POINTS
            && (1..=MAX_HELD_RESULTS).contains(&(points * results.len()));
        // An input that reaches a neuron by two paths could rise along one, and fall along the other.
        let forks = || {
            dot.term_count() > instruction.sources.len()
                || !instruction.sources.is_sorted_by(|a, b| a < b)
        };
        let is_monotonic = || {
            !matches!(dot.arithmetic.summation(), Summation::Blocks(_))
                && !dot.arithmetic.accumulator().wraps()
                && !dot.arithmetic.result().wraps()
                && dot.arithmetic.twins().is_none()
                && instruction.sources.iter().all(is_near)
                && dot.activation.map_or_else(
                    || !forks(),
                    |function| function.is_monotonic() && reads_each_once(instruction),
                )
        };
        // The later layers load these results as their inputs, which must leave them as they are.
        if !(pays && dot.arithmetic == program.arithmetic && is_monotonic()) {
            return None;
        }
        if dot.activation.is_some() {
            return Some(Arc::new(Program {
                constants: program.constants.clone(),
                instructions: program.instructions[..=index].to_vec(),
                outputs: results.map(|result| result as ValueId).collect(),
                output_format: program.arithmetic.format(),
                ..*program
            }));
        }
        newest = results;
    }
    None
}

/// Whether no neuron reads a value twice, as a layer of a graph may.
fn reads_each_once(instruction: &Instruction) -> bool {
    (0..instruction.width())
        .map(|index| instruction.sources_of(index))
        .all(|sources| sources.is_sorted_by(|a, b| a < b) || sources.is_sorted_by(|a, b| a > b))
}

/// The rest of `program`, with the outputs of `head` as its inputs, if it reads no earlier value.
fn tail_of(program: &Program, head: &Program) -> Option<Program> {
    let (inputs, first_result) = (program.inputs as ValueId, program.first_result() as ValueId);
    let (first, width) = (head.outputs[0], head.outputs() as ValueId);
    let renumber = |values: &[ValueId]| -> Option<Vec<_>> {
        let renumber = |&value: &ValueId| match value {
            _ if value >= first + width => Some(value - first + first_result - inputs),
            _ if value >= first => Some(value - first),
            _ => (inputs..first_result).contains(&value).then(|| value - inputs + width),
        };
        values.iter().map(renumber).collect()
    };
    let moved = |old: &Instruction| {
        Some(Instruction {
            sources: renumber(&old.sources)?,
            operation: old.operation.clone(),
            ..*old
        })
    };
    let later = &program.instructions[head.instructions.len()..];
    Some(Program {
        inputs: head.outputs(),
        constants: program.constants.clone(),
        instructions: later.iter().map(moved).collect::<Option<_>>()?,
        outputs: renumber(&program.outputs)?,
        ..*program
    })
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
    use crate::model::{Activation, Layer, Network, Neuron};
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
            let cpu = Cpu::new().skipping_repeats(true);
            let program = Arc::new(Program::lower(&network, Some(arithmetic)).unwrap().0);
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
                assert_eq!(
                    cpu.run_without_repeats(&job, &mut Pace::default()).is_none(),
                    overflows,
                    "{name}"
                );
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
            head_of(&Program::lower(&network, arithmetic.parse().ok()).unwrap().0, 4096).is_some()
        };
        assert!(splits("fp16", 1));
        assert!(!splits("fp16", 2) && !splits("fp16+unit=v100", 1));
    }
}
