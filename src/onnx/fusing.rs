//! Finishing a graph: layers take in the biases and activations that follow them.

use super::budget::{self, Budget};
use super::builder::{Bias, DraftNode};
use crate::error::{Result, quote};
use crate::model::{Activation, Layer, Node, Operator, ValueId};
use crate::number::Real;

/// Joins to each layer the `Add` of a constant, and then the activation, that alone reads it.
/// Renumbers the values, those in `outputs` too.
pub(super) fn fuse(
    inputs: usize,
    steps: Vec<DraftNode>,
    outputs: &mut [ValueId],
    budget: &mut Budget,
) -> Result<Vec<DraftNode>> {
    let mut readers = vec![0u8; inputs + steps.iter().map(DraftNode::width).sum::<usize>()];
    for &value in steps.iter().flat_map(|step| &step.node.operands).flatten().chain(&*outputs) {
        readers[value as usize] = readers[value as usize].saturating_add(1);
    }
    let mut renumbered: Vec<ValueId> = (0..inputs as ValueId).collect();
    let renumber = |values: &mut [ValueId], renumbered: &[ValueId]| {
        values.iter_mut().for_each(|value| *value = renumbered[*value as usize]);
    };
    // The steps that stay, and the first result of each, and then that of the next.
    let (mut kept, mut starts) = (Vec::<DraftNode>::new(), vec![inputs as ValueId]);
    for mut step in steps {
        let sole_operand = match &step.node.operands[..] {
            [operand] if operand.iter().all(|&value| readers[value as usize] == 1) => {
                Some(operand.clone())
            }
            _ => None,
        };
        step.node.operands.iter_mut().for_each(|operand| renumber(operand, &renumbered));
        if let Some(tensor) = sole_operand
            && let Some(k) = source_of(&step.node.operands[0], &starts)
            && absorb(&mut kept[k], starts[k], &step, &tensor, budget)?
        {
            renumbered.extend(&step.node.operands[0]);
            continue;
        }
        let start = starts[kept.len()];
        starts.push(start + step.width() as ValueId);
        renumbered.extend(start..starts[kept.len() + 1]);
        kept.push(step);
    }
    renumber(outputs, &renumbered);
    Ok(kept)
}

/// The step whose results are just these distinct `values`, in any order.
fn source_of(values: &[ValueId], starts: &[ValueId]) -> Option<usize> {
    let k = starts.partition_point(|&start| start <= values[0]).checked_sub(1)?;
    let results = starts[k]..starts[k + 1];
    (values.len() == results.len() && values.iter().all(|v| results.contains(v))).then_some(k)
}

/// Makes `reader` part of `source`, whose first result is `start`, if it can be. `tensor` is the
/// reader's operand as the builder numbered it.
fn absorb(
    source: &mut DraftNode,
    start: ValueId,
    reader: &DraftNode,
    tensor: &[ValueId],
    budget: &mut Budget,
) -> Result<bool> {
    let is_open = |layer: &&mut Layer| layer.activation == Activation::None;
    let Some(layer) = source.layer.as_mut().filter(is_open) else { return Ok(false) };
    match (&source.bias, &reader.layer, activation_of(&reader.node)) {
        _ if source.node.own_type != reader.node.own_type => return Ok(false),
        _ if source.node.is_pinned != reader.node.is_pinned => return Ok(false),
        (_, _, Some(activation)) => layer.activation = activation,
        (Bias::Awaited(product), Some(shift), _) if **product == *tensor => {
            let Bias::Offered(codes) = &reader.bias else { return Ok(false) };
            let mut biases = vec![(None, None); tensor.len()];
            for (k, &value) in reader.node.operands[0].iter().enumerate() {
                let code = codes.as_ref().map(|codes| codes[k]);
                biases[(value - start) as usize] = (shift.neurons[k].bias(), code);
            }
            set_biases(layer, &mut source.node.operator, &biases, budget)
                .map_err(|e| e.at(format_args!("node {}", quote(&reader.origin.name))))?;
        }
        _ => return Ok(false),
    }
    source.bias = Bias::Settled;
    if source.origin.operator != reader.origin.operator {
        source.origin.operator += &format!("+{}", reader.origin.operator);
    }
    Ok(true)
}

/// A bias, and its code and scale.
type CodedBias<'a> = (Option<&'a Real>, Option<(i32, f32)>);

/// Gives each result of a layer its bias. Vectors share their neurons only if they share biases.
fn set_biases(
    layer: &mut Layer,
    operator: &mut Operator,
    biases: &[CodedBias],
    budget: &mut Budget,
) -> Result<()> {
    let neurons = &mut layer.neurons;
    if let Operator::Layer { vectors, groups, .. } = operator
        && biases.chunks(neurons.len()).any(|part| *part != biases[..neurons.len()])
    {
        budget.spend(biases.len(), neurons[0].weights.len() * budget::PARAMETER)?;
        *neurons = neurons.iter().cycle().take(biases.len()).cloned().collect();
        (*vectors, *groups) = (1, *vectors * *groups);
    }
    for (neuron, (bias, code)) in neurons.iter_mut().zip(biases) {
        neuron.bias = bias.cloned();
        if let Some(codes) = &mut neuron.codes {
            codes.bias = code.map(|(code, scale)| (code, scale.into()));
        }
    }
    Ok(())
}

fn activation_of(node: &Node) -> Option<Activation> {
    let Operator::Unary(function) = node.operator else { return None };
    let all = [Activation::Relu, Activation::Step, Activation::Tanh, Activation::Sigmoid];
    all.into_iter().find(|activation| activation.function() == Some(function))
}
