//! Hints on where to cut a box so that its program shortens. No result depends on them.

use crate::number::{Extent, Unary, Value};
use crate::program::{Operation, Program};

/// Where a first-layer neuron that reads one input switches, as at the faces of built networks.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Face {
    pub input: usize,
    pub at: Value,
    /// Whether `at` itself behaves like the values above it.
    pub at_goes_up: bool,
}

/// The middle one of the faces that cut `inputs`, on the input that has most.
pub(crate) fn median_face(program: &Program, inputs: &[Extent]) -> Option<Face> {
    let first = program.instructions.first()?;
    let Operation::Dot(dot) = &first.operation else { return None };
    let is_step = match dot.activation? {
        Unary::Step => true,
        Unary::Relu => false,
        _ => return None,
    };
    let mut faces = vec![Vec::new(); program.inputs];
    for sum in dot.sums() {
        let terms = dot.terms(sum, &first.sources);
        let (&[weight], &[source]) = (terms.weights, terms.sources) else { continue };
        // Dividing by a power of two is exact.
        if weight.is_ordinary() && weight.odd_parts().0 == 1 && (source as usize) < program.inputs {
            let (input, rising) = (source as usize, !weight.is_negative());
            let at = if rising { -sum.bias } else { sum.bias }.scaled(-weight.exponent());
            let face = Face { input, at, at_goes_up: rising == is_step };
            if face.is_above(inputs[input].min) && !face.is_above(inputs[input].max) {
                faces[input].push(face);
            }
        }
    }
    let mut most = faces.into_iter().max_by_key(Vec::len).filter(|faces| !faces.is_empty())?;
    let middle = most.len() / 2;
    Some(*most.select_nth_unstable(middle).1)
}

impl Face {
    pub fn is_above(self, value: Value) -> bool {
        value < self.at || (value == self.at && !self.at_goes_up)
    }
}

/// For each input, roughly how much a change of it can widen the outputs.
pub(crate) fn gains(program: &Program) -> Vec<f64> {
    let mut gains = vec![0.0; program.values()];
    program.outputs.iter().for_each(|&output| gains[output as usize] = 1.0);
    for (results, instruction) in Vec::from_iter(program.numbered()).into_iter().rev() {
        // Of a large convolution, a sample of the neurons will do. An odd stride meets every channel.
        let is_shared =
            matches!(&instruction.operation, Operation::Dot(dot) if dot.shares_weights());
        let stride = if is_shared { (instruction.cost() >> 21) as usize | 1 } else { 1 };
        for (index, result) in results.enumerate().step_by(stride) {
            let gain = gains[result] * stride as f64;
            for (place, &source) in instruction.sources_of(index).iter().enumerate() {
                gains[source as usize] += gain
                    * match &instruction.operation {
                        Operation::Dot(dot) => {
                            dot.weights[dot.sums()[index].weights()][place].to_f64().abs()
                        }
                        _ => 1.0,
                    };
            }
        }
    }
    gains.truncate(program.inputs);
    gains
}
