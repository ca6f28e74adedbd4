//! Hints on where to cut a box so that its program shortens. No result depends on them.

use crate::model::Activation;
use crate::number::{Extent, Value};
use crate::program::{Node, Program};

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
    let stage = program.stages.first()?;
    let is_step = match stage.activation {
        Activation::Step => true,
        Activation::Relu => false,
        _ => return None,
    };
    let mut faces = vec![Vec::new(); program.inputs];
    for node in &stage.nodes {
        let Node::Sum { terms, bias } = node else { continue };
        let [term] = stage.terms_of(terms) else { continue };
        // Dividing by a power of two is exact.
        if term.weight.is_ordinary() && term.weight.odd_parts().0 == 1 {
            let (input, rising) = (term.input as usize, !term.weight.is_negative());
            let at = if rising { -*bias } else { *bias }.scaled(-term.weight.exponent());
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
    let mut gains = vec![1.0; program.outputs()];
    for (l, stage) in program.stages.iter().enumerate().rev() {
        let width =
            l.checked_sub(1).map_or(program.inputs, |before| program.stages[before].nodes.len());
        let mut before = vec![0.0; width];
        for (node, gain) in stage.nodes.iter().zip(gains) {
            let Node::Sum { terms, .. } = node else { continue };
            for term in stage.terms_of(terms) {
                before[term.input as usize] += gain * term.weight.to_f64().abs();
            }
        }
        gains = before;
    }
    gains
}
