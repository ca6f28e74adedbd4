//! A program as a chain of layers, which is all that the kernels take.

use std::collections::HashMap;
use std::ops::Range;

use crate::model::Activation;
use crate::number::{Arithmetic, Value};
use crate::program::{self, Operation};

pub(super) struct Program {
    pub arithmetic: Arithmetic,
    pub inputs: usize,
    pub stages: Vec<Stage>,
}
pub(super) struct Stage {
    pub activation: Activation,
    pub nodes: Vec<Node>,
    pub terms: Vec<Term>,
}
pub(super) enum Node {
    Constant(Value),
    Sum { terms: Range<u32>, bias: Value },
}
pub(super) struct Term {
    pub weight: Value,
    pub input: u32,
    pub closes: u32,
}

impl Stage {
    fn new(activation: Activation) -> Self {
        Self { activation, nodes: Vec::new(), terms: Vec::new() }
    }

    pub fn terms_of(&self, terms: &Range<u32>) -> &[Term] {
        &self.terms[terms.start as usize..terms.end as usize]
    }
}

impl Program {
    pub fn outputs(&self) -> usize {
        self.stages[self.stages.len() - 1].nodes.len()
    }

    pub fn of(program: &program::Program) -> Option<Self> {
        let mut stages: Vec<Stage> = Vec::new();
        let mut places: HashMap<u32, u32> = (0..program.inputs as u32).map(|k| (k, k)).collect();
        let constant = |value: u32| {
            program.constants.get((value as usize).checked_sub(program.inputs)?).copied()
        };
        if program
            .instructions
            .first()
            .is_some_and(|first| first.sources.iter().any(|&source| constant(source).is_some()))
            || program.instructions.is_empty()
        {
            stages.push(Stage::new(Activation::None));
        }
        for (results, instruction) in program.numbered() {
            let Operation::Dot(dot) = &instruction.operation else { return None };
            let all = [
                Activation::None,
                Activation::Relu,
                Activation::Step,
                Activation::Tanh,
                Activation::Sigmoid,
            ];
            let mut stage = Stage::new(all.into_iter().find(|a| {
                a.function() == dot.activation && dot.arithmetic == program.arithmetic
            })?);
            if stages.last().is_some_and(|before| before.nodes.is_empty()) {
                places.clear();
            }
            for sum in dot.sums() {
                let first = stage.terms.len() as u32;
                for term in dot.terms(sum, &instruction.sources).iter() {
                    if !places.contains_key(&term.source) {
                        let before = stages.last_mut()?;
                        places.insert(term.source, before.nodes.len() as u32);
                        before.nodes.push(Node::Constant(constant(term.source)?));
                    }
                    stage.terms.push(Term {
                        weight: term.weight,
                        input: places[&term.source],
                        closes: term.closes.into(),
                    });
                }
                stage
                    .nodes
                    .push(Node::Sum { terms: first..stage.terms.len() as u32, bias: sum.bias });
            }
            stages.push(stage);
            places = results.map(|result| result as u32).zip(0..).collect();
        }
        let last = stages.last_mut()?;
        let mut nodes: Vec<_> = last.nodes.drain(..).map(Some).collect();
        for &output in &program.outputs {
            last.nodes.push(
                constant(output)
                    .map(Node::Constant)
                    .or_else(|| nodes.get_mut(*places.get(&output)? as usize)?.take())?,
            );
        }
        nodes.iter().all(Option::is_none).then_some(Self {
            arithmetic: program.arithmetic,
            inputs: program.inputs,
            stages,
        })
    }
}
