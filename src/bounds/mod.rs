//! Shortening a program for a box of inputs, by running it on intervals in its own arithmetic.

mod face;
mod interval;
mod quick;
mod sum;
#[cfg(test)]
pub(crate) mod tests;

use std::sync::Arc;

pub(crate) use face::{gains, median_face};
use sum::Bounder;

use crate::number::{Extent, Value};
use crate::program::{Node, Program, Stage};

/// A program that gives the same outputs, and the same non-finite points, within some box.
#[derive(Clone, Debug)]
pub(crate) struct Shortened {
    pub program: Arc<Program>,
    /// Every point of the box is non-finite, whether or not what is left of the program shows it.
    pub overflowed: bool,
}

/// What holds at every point of a box.
pub(crate) struct Bounds {
    pub outputs: Vec<Extent>,
    /// Whether it is known that all points are finite, or that all are not.
    pub finiteness_known: bool,
    /// For each input, whether it can still change anything.
    pub reads: Vec<bool>,
}

impl Shortened {
    pub fn whole(program: &Arc<Program>) -> Self {
        Self { program: Arc::clone(program), overflowed: false }
    }

    /// Shortens further, for loaded inputs within `inputs`.
    pub fn within(&self, inputs: &[Extent]) -> (Self, Bounds) {
        let arithmetic = self.program.arithmetic;
        let bounder = Bounder::new(&arithmetic);
        let mut overflowed = self.overflowed;
        let mut values = inputs.to_vec();
        let mut drafts = Vec::with_capacity(self.program.stages.len());
        for stage in &self.program.stages {
            let (draft, results) = Draft::new(stage, &values, &bounder, &mut overflowed);
            drafts.push(draft);
            values = results;
        }
        let finiteness_known =
            overflowed || drafts.iter().all(|draft| !draft.doubtful.contains(&true));
        let (stages, mut reads) = keep_live(drafts, inputs.len(), overflowed);
        for (read, input) in reads.iter_mut().zip(inputs) {
            *read &= input.single().is_none();
        }
        let program = Arc::new(Program { arithmetic, inputs: inputs.len(), stages });
        (Self { program, overflowed }, Bounds { outputs: values, finiteness_known, reads })
    }
}

impl Bounds {
    /// The outputs, where the whole box is known without running a point.
    pub fn constant(&self) -> Option<Vec<Value>> {
        self.outputs
            .iter()
            .map(|output| output.single().filter(|_| self.finiteness_known))
            .collect()
    }
}

/// A stage without its idle terms, but still with all of its nodes.
struct Draft {
    stage: Stage,
    results: Vec<Option<Value>>,
    /// Nodes that may be non-finite at some points. They must run even if nothing reads them.
    doubtful: Vec<bool>,
}

impl Draft {
    fn new(
        old: &Stage,
        inputs: &[Extent],
        bounder: &Bounder,
        overflowed: &mut bool,
    ) -> (Self, Vec<Extent>) {
        let inputs = &bounder.inputs(inputs);
        let mut stage = Stage::new(old.activation);
        stage.nodes.reserve(old.nodes.len());
        stage.terms.reserve(old.terms.len());
        let mut doubtful = vec![false; old.nodes.len()];
        let mut results = Vec::with_capacity(old.nodes.len());
        for (node, doubtful) in old.nodes.iter().zip(&mut doubtful) {
            let (node, result) = match node {
                Node::Constant(value) => (node.clone(), Extent::of(*value)),
                Node::Sum { terms, bias } => {
                    let start = stage.terms.len() as u32;
                    let (sum, bias) =
                        bounder.sum(old.terms_of(terms), *bias, inputs, &mut stage.terms);
                    let result = interval::activation(old.activation, sum, &bounder.nearest);
                    *overflowed |= sum.is_never_finite();
                    *doubtful = !(sum.is_finite() && result.is_finite());
                    (Node::Sum { terms: start..stage.terms.len() as u32, bias }, result)
                }
            };
            stage.nodes.push(node);
            results.push(result);
        }
        (
            Self {
                stage,
                results: results.iter().map(|result| result.single()).collect(),
                doubtful,
            },
            results,
        )
    }
}

/// Works back from the outputs, keeping only the nodes that matter. Also says which inputs do.
fn keep_live(mut drafts: Vec<Draft>, inputs: usize, overflowed: bool) -> (Vec<Stage>, Vec<bool>) {
    let mut stages: Vec<Stage> = Vec::with_capacity(drafts.len());
    let mut live = vec![true; drafts.last().map_or(0, |draft| draft.results.len())];
    while let Some(draft) = drafts.pop() {
        let mut stage = Stage::new(draft.stage.activation);
        let mut read = vec![false; drafts.last().map_or(inputs, |before| before.results.len())];
        let mut renumbered = vec![0; live.len()];
        for (n, node) in draft.stage.nodes.iter().enumerate() {
            let must_run = draft.doubtful[n] && !overflowed;
            if !(live[n] || must_run) {
                continue;
            }
            renumbered[n] = stage.nodes.len() as u32;
            stage.nodes.push(match (node, draft.results[n]) {
                (_, Some(value)) if !must_run => Node::Constant(value),
                (Node::Constant(_), _) => node.clone(),
                (Node::Sum { terms, bias }, _) => {
                    let (start, terms) = (stage.terms.len() as u32, draft.stage.terms_of(terms));
                    terms.iter().for_each(|term| read[term.input as usize] = true);
                    stage.terms.extend_from_slice(terms);
                    Node::Sum { terms: start..stage.terms.len() as u32, bias: *bias }
                }
            });
        }
        for term in stages.last_mut().into_iter().flat_map(|after| &mut after.terms) {
            term.input = renumbered[term.input as usize];
        }
        stages.push(stage);
        live = read;
    }
    stages.reverse();
    (stages, live)
}
