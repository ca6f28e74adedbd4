//! Finding the type that holds a network's parameters.

use std::borrow::Cow;
use std::sync::Arc;

use crate::error::{Result, quote, refuse};
use crate::model::{Constant, Graph, Network, Neuron, Operator};
use crate::number::{Arithmetic, Format, Real};
use crate::onnx::element::{Element, is_wide};

/// The network, and the type of its model's tensors. If fp64 can't hold a parameter, all are
/// rounded as the network's own arithmetic loads them.
pub(super) fn storable(network: &Network) -> Result<(Cow<'_, Network>, Element)> {
    let network = match network.arithmetic {
        Some(arithmetic) if misfit(&network.graph, Format::FP64).is_some() => {
            Cow::Owned(as_loaded(network, arithmetic)?)
        }
        _ => Cow::Borrowed(network),
    };
    let graph = &network.graph;
    if let Some(parameter) = misfit(graph, Format::FP64) {
        refuse!(
            "ONNX can't hold the parameter {} exactly; save as JSON, or give the network a format \
             to round to, fp64 or narrower",
            quote(&parameter.readable())
        );
    }
    let own_format = network.arithmetic.map(|arithmetic| arithmetic.format());
    let own_types = graph.nodes.iter().map(|node| node.own_type);
    let mut formats = own_types.chain([own_format, graph.input_type]).flatten();
    let is_narrow = formats.all(Format::is_narrow) && misfit(graph, Format::FP32).is_none();
    Ok((network, if is_narrow { Element::Fp32 } else { Element::Fp64 }))
}

/// The first parameter that is not a value of `format`.
fn misfit(graph: &Graph, format: Format) -> Option<&Real> {
    let neurons = graph.layers.iter().flat_map(|layer| &layer.neurons);
    let constants = graph.nodes.iter().flat_map(|node| match &node.operator {
        Operator::Constants { values, .. } => &values[..],
        _ => &[],
    });
    let finite = constants.filter_map(|constant| match constant {
        Constant::Finite(number) => Some(number),
        Constant::NonFinite(_) => None,
    });
    let mut all =
        neurons.flat_map(|neuron| neuron.weights.iter().chain(&neuron.bias)).chain(finite);
    all.find(|parameter| parameter.as_value() != Some(format.round(parameter)))
}

/// The network with its parameters as `own` loads them.
fn as_loaded(network: &Network, own: Arithmetic) -> Result<Network> {
    let mut rounded = network.clone();
    let Graph { layers, nodes, .. } = Arc::make_mut(&mut rounded.graph);
    for (k, node) in nodes.iter_mut().enumerate() {
        let narrow_type = node.own_type.filter(|&format| !is_wide(format));
        let arithmetic = narrow_type.map_or(own, |format| own.cast(format));
        let arithmetic = arithmetic.for_weights(node.is_matrix_layer(layers));
        match &mut node.operator {
            Operator::Layer { index, .. } => {
                for (n, neuron) in layers[*index].neurons.iter_mut().enumerate() {
                    let place = format_args!("layer {index}, neuron {n}");
                    round_neuron(neuron, &arithmetic).map_err(|e| e.at(place))?;
                }
            }
            Operator::Constants { values, saturate } => {
                let arithmetic = if *saturate { arithmetic.saturating() } else { arithmetic };
                for constant in values {
                    if let Constant::Finite(number) = constant {
                        let loaded = arithmetic.load(number).map_err(|e| e.at(network.place_of(k)));
                        *number = Real::of(loaded?.value);
                    }
                }
            }
            _ => {}
        }
    }
    Ok(rounded)
}

fn round_neuron(neuron: &mut Neuron, arithmetic: &Arithmetic) -> Result<()> {
    for weight in &mut neuron.weights {
        // A weight is rounded twice as it loads, and the second result may overflow the first format.
        let first = arithmetic.weight_format().round(weight);
        let loaded = arithmetic.load_weight(weight)?.value;
        let loads_alike = |candidate: &Real| {
            arithmetic.load_weight(candidate).is_ok_and(|again| again.value == loaded)
        };
        if let Some(rounded) =
            [loaded, first].into_iter().flat_map(Real::try_from).find(loads_alike)
        {
            *weight = rounded;
        }
    }
    if let Some(bias) = &mut neuron.bias {
        *bias = Real::of(arithmetic.load(bias)?.value);
    }
    Ok(())
}
