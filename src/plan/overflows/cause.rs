//! Finding the first step that overflows at a point, and what becomes of its result.

use crate::engine::reference::{Event, Machine};
use crate::error::Result;
use crate::model::Network;
use crate::number::{Format, Mode, Rounding, Value};
use crate::program::{Instruction, Operation, Program};
use crate::report::OverflowFacts;
use crate::watch::Pace;

/// What `everyfloat info` calls a node, beside its number.
#[derive(Clone)]
pub(super) struct NodeLabel {
    name: Option<String>,
    matrix_layer: Option<usize>,
}

impl NodeLabel {
    pub fn all(network: &Network) -> Vec<Self> {
        let name = |node| network.labels.nodes.get(node).filter(|name: &&String| !name.is_empty());
        let label = |node: usize| Self { name: name(node).cloned(), matrix_layer: None };
        let mut all = Vec::from_iter((0..network.graph.nodes.len()).map(label));
        network.matrix_layers().enumerate().for_each(|(k, node)| all[node].matrix_layer = Some(k));
        all
    }
}

/// `None` where no step overflows.
pub(super) fn first_overflow(
    programs: [&Program; 2],
    nodes: &[NodeLabel],
    at: &[Value],
    pace: &mut Pace,
) -> Result<Option<OverflowFacts>> {
    let [real, trapping] = programs.map(Program::showing_steps);
    let values = Machine::new(&trapping).outputs_at(at, pace)?;
    let trapped = trapping.numbered().find_map(|(results, step)| {
        let index = values[results.clone()].iter().position(|value| !value.is_finite())?;
        Some((results.start, step, index))
    });
    let Some((first, step, index)) = trapped else { return Ok(None) };

    // A few nodes take other steps where they trap, and then the real program has no such result.
    let [theirs, ours] = [&real, &trapping].map(|program| {
        Vec::from_iter(program.numbered().filter(|(_, other)| other.node == step.node))
    });
    let place = ours.iter().position(|(results, _)| results.start == first).unwrap_or_default();
    let is_alike = |(a, b): (&(_, &Instruction), &(_, &Instruction))| {
        (name_of(&a.1.operation), a.1.width()) == (name_of(&b.1.operation), b.1.width())
    };
    let result = match ours.len() == theirs.len() && ours.iter().zip(&theirs).all(is_alike) {
        true => Some(Machine::new(&real).outputs_at(at, pace)?[theirs[place].0.start + index]),
        false => None,
    };

    let is_of_neuron = ours[..=place].iter().any(|(results, earlier)| {
        matches!(earlier.operation, Operation::Dot(_)) && results.len() == step.width()
    });
    let label = nodes.get(step.node);
    Ok(Some(OverflowFacts {
        input: label.is_none().then_some(index),
        node: label.map(|_| step.node),
        name: label.and_then(|label| label.name.clone()),
        layer: label.and_then(|label| label.matrix_layer),
        neuron: is_of_neuron.then_some(index),
        step: name_of(&step.operation).to_owned(),
        unlimited: (unlimited_sum(step, index, &trapping, &values))
            .or_else(|| in_fp64(step, index, &values))
            .filter(|value| value.is_finite()),
        result,
    }))
}

fn name_of(operation: &Operation) -> &'static str {
    match operation {
        Operation::Dot(_) => "sum",
        Operation::Map { function, .. } => function.name(),
        Operation::Convert { .. } | Operation::Snap { .. } => "rounding",
        Operation::Zip(zip) => zip.operator.name(),
        Operation::Select => "where",
        Operation::Routine(_) => "routine",
    }
}

/// The sum of neuron `index` of `step` in an accumulator with no limit, before it is rounded to the
/// format. The roundings on the way may be what takes it out of range. `None` for any other step, and
/// where the accumulator has no such form.
fn unlimited_sum(
    step: &Instruction,
    index: usize,
    whole: &Program,
    values: &[Value],
) -> Option<Value> {
    let mut step = step.clone();
    let Operation::Dot(dot) = &mut step.operation else { return None };
    dot.arithmetic = dot.arithmetic.with_unlimited_sums();
    // With all values as its constants, the step reads them by the same numbers.
    let (constants, instructions) = (values.to_vec(), vec![step]);
    let alone = Program { inputs: 0, constants, instructions, outputs: vec![0], ..*whole };
    let (mut neuron, mut sum) = (0, None);
    Machine::new(&alone).run(&[], &mut |event| match event {
        Event::Result { index, .. } => neuron = index,
        Event::Conversion { value, .. } if neuron == index => sum = Some(value),
        _ => {}
    });
    sum
}

/// Result `index` of `step` from the same `values`, in fp64.
fn in_fp64(step: &Instruction, index: usize, values: &[Value]) -> Option<Value> {
    let wide = Rounding::new(Format::FP64, Mode::Even);
    let mut sources = step.sources_of(index).iter().map(|&source| values[source as usize]);
    match &step.operation {
        Operation::Dot(dot) => {
            let sum = &dot.sums()[index];
            let factors = dot.weights[sum.weights()].iter().copied().zip(sources);
            Some(wide.sum_of_products(factors.chain([(sum.bias, Value::ONE)])))
        }
        Operation::Map { function, .. } => {
            Some(function.rounded(wide.round(sources.next()?), &wide))
        }
        Operation::Convert { .. } => Some(wide.round(sources.next()?)),
        Operation::Zip(zip) => sources.reduce(|a, b| zip.operator.apply(a, b, &wide)),
        Operation::Select | Operation::Snap { .. } | Operation::Routine(_) => None,
    }
}
