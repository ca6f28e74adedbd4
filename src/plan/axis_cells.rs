//! The cells along one input of a tile.

use super::partition::Partition;
use crate::number::Value;
use crate::question::grid::{Axis, Side};

/// They are counted at once, and listed only when asked.
pub(crate) struct AxisCells<'a> {
    axis: &'a Axis,
    side: Side,
    /// A cell ends wherever one of these has an end. `None` where each value is a cell.
    partitions: Option<Vec<&'a Partition>>,
    /// There are at most this many.
    pub count: u128,
    /// Whether the baseline too is constant along each cell, and so needs no corners.
    pub is_flat: bool,
}

impl<'a> AxisCells<'a> {
    pub fn new(axis: &'a Axis, side: Side, partitions: Vec<&'a Partition>, is_flat: bool) -> Self {
        let ends = partitions.iter().map(|partition| partition.count(axis, side) - 1);
        let count = ends.fold(1, u128::saturating_add).min(axis.len(side));
        let partitions = (count < axis.len(side)).then_some(partitions);
        Self { axis, side, partitions, count, is_flat }
    }

    /// The cells, in ascending order.
    pub fn list(&self) -> Vec<Side> {
        let (mut cells, mut rest, mut guess) = (Vec::new(), self.side, 1);
        loop {
            let cell = self.first_cell(rest, guess);
            cells.push(cell);
            if cell.hi == rest.hi {
                return cells;
            }
            (rest.lo, guess) = (self.axis.advance(cell.hi, 1), self.axis.len(cell) - 1);
        }
    }

    fn first_cell(&self, side: Side, guess: u128) -> Side {
        let Some(partitions) = &self.partitions else { return Side { hi: side.lo, ..side } };
        partitions.iter().fold(side, |cell, partition| partition.first_cell(self.axis, cell, guess))
    }

    /// Cuts after the cell in which `lower` ends, or else after the first cell.
    pub fn cut_near(&self, lower: Side) -> Option<[Side; 2]> {
        let after =
            |lo| self.axis.cut(self.side, self.first_cell(Side { lo, ..self.side }, 1).hi, false);
        after(lower.hi).or_else(|| after(self.side.lo))
    }

    /// Two parts with about equally many cells.
    pub fn halve(&self) -> Option<[Side; 2]> {
        let Some(partitions) = &self.partitions else { return self.axis.halve(self.side) };
        let up_to = |steps| Side { hi: self.axis.advance(self.side.lo, steps), ..self.side };
        let count =
            |steps| AxisCells::new(self.axis, up_to(steps), partitions.clone(), false).count;
        let (mut least, mut most) = (0, self.axis.steps(self.side.lo, self.side.hi)?);
        while least < most {
            let middle = least.midpoint(most);
            if count(middle) < self.count / 2 { least = middle + 1 } else { most = middle }
        }
        self.cut_near(up_to(least))
    }
}

/// The middle value of each cell on `side`, unless there are more than `most`, or no fewer than values.
pub(crate) fn middles(
    partition: &Partition,
    axis: &Axis,
    side: Side,
    most: u128,
) -> Option<Vec<Value>> {
    let row = AxisCells::new(axis, side, vec![partition], false);
    let middle = |cell: Side| {
        axis.floor(Value::from(cell.lo.to_f64().midpoint(cell.hi.to_f64())).clamp(cell.lo, cell.hi))
    };
    (row.count <= most && row.count < axis.len(side))
        .then(|| row.list().into_iter().map(middle).collect())
}

#[cfg(test)]
mod tests {
    use fastrand::Rng;

    use super::*;
    use crate::engine::reference::Machine;
    use crate::model::random;
    use crate::number::Format;
    use crate::program::Program;

    #[test]
    fn a_program_is_constant_on_each_cell() {
        let (mut rng, wide, mut merged) = (Rng::with_seed(2), Format::ieee(8, 5), 0);
        let (axis, limit) = (Axis::Every(wide), Value::from(6.0));
        for arithmetic in random::arithmetics() {
            for draw in [random::chain, random::layered, random::graph, random::quantized_graph] {
                let Ok((program, _)) = Program::lower(&draw(&mut rng, arithmetic, 1, 2), None)
                else {
                    continue;
                };
                let [a, b] = [(); 2].map(|()| random::value(&mut rng, wide).clamp(-limit, limit));
                let (partition, mut machine) =
                    (Partition::of_inputs(&program), Machine::new(&program));
                let row = AxisCells::new(
                    &axis,
                    Side { lo: a.min(b), hi: a.max(b) },
                    vec![&partition[0]],
                    false,
                );
                let cells = row.list();
                assert!(cells.len() as u128 <= row.count);
                let mut outputs = |x: Value| {
                    machine.run_untraced(&[x]);
                    Vec::from_iter(machine.outputs())
                };
                for cell in cells.into_iter().filter(|cell| cell.lo != cell.hi) {
                    let inside = axis.advance(cell.lo, rng.u128(..axis.len(cell)));
                    let [first, last, other] = [cell.lo, cell.hi, inside].map(&mut outputs);
                    assert!(first == last && first == other, "{cell:?} in {program:?}");
                    merged += usize::from(partition[0].has_several_steps());
                }
            }
        }
        assert!(merged > 100, "{merged}");
    }
}
