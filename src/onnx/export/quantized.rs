//! Writing quantized nodes and parameters, in the QDQ form.

use super::writer::Writer;
use crate::error::{Result, refuse};
use crate::model::{Coding, Layer, Neuron, NeuronCodes};
use crate::number::{Format, Mode, Real, Rounding, Value};
use crate::onnx::element::Element;
use crate::onnx::proto::Node;

impl Writer {
    /// A `QuantizeLinear` or a `DequantizeLinear` of the newest tensor, whose rows have `width` values.
    pub fn coding_node(&mut self, operator: &str, coding: &Coding, width: usize) -> Node {
        let is_uniform = coding.scales.len() == 1 && coding.zero_points.len() == 1;
        let (shape, count) = if is_uniform { (&[][..], 1) } else { (&[width][..], width) };
        let scales = (0..count).map(|k| coding.scale(k).to_f64());
        let zero_points = (0..count).map(|k| coding.zero_point(k));
        let lists = [
            self.floats("scales", Element::Fp32, shape, scales),
            self.codes("zero_points", Element::of_code(coding.code), shape, zero_points),
        ];
        self.node(operator, &lists, "coded")
    }

    /// The weights of a layer that has codes, as a matrix with a row for each neuron.
    pub fn coded_weights(&mut self, layer: &Layer) -> Result<Option<String>> {
        let codes: Option<Vec<&NeuronCodes>> =
            layer.neurons.iter().map(|n| n.codes.as_deref()).collect();
        // A layer in which some neurons lack them never sums in integers.
        let Some(codes) = codes else { return Ok(None) };
        let rows = Vec::from_iter(codes.iter().map(|codes| (&codes.weights[..], codes.scale)));
        let weights = layer.neurons.iter().flat_map(|neuron| &neuron.weights);
        self.dequantized("weights", &rows, &[rows.len(), rows[0].0.len()], weights).map(Some)
    }

    /// The biases of a layer that has codes for them, as a list.
    pub fn coded_biases(&mut self, layer: &Layer) -> Result<Option<String>> {
        let codes = layer
            .neurons
            .iter()
            .map(|neuron| neuron.codes.as_ref()?.bias.as_ref().zip(neuron.bias()));
        let Some(codes) = codes.collect::<Option<Vec<_>>>() else {
            let has_code =
                |neuron: &Neuron| neuron.codes.as_ref().map(|codes| codes.bias.is_some());
            let have_codes: Option<Vec<_>> = layer.neurons.iter().map(has_code).collect();
            if have_codes.is_some_and(|all| all.contains(&true)) {
                refuse!("ONNX can't hold codes for only some of a layer's biases; save as JSON");
            }
            return Ok(None);
        };
        let rows = Vec::from_iter(
            codes.iter().map(|((code, scale), _)| (std::slice::from_ref(code), *scale)),
        );
        self.dequantized("biases", &rows, &[rows.len()], codes.iter().map(|&(_, bias)| bias))
            .map(Some)
    }

    /// Stores `rows` of codes, each with its scale, and the nodes that make `parameters` of them.
    fn dequantized<'a>(
        &mut self,
        part: &str,
        rows: &[(&[i32], Value)],
        shape: &[usize],
        parameters: impl Iterator<Item = &'a Real> + Clone,
    ) -> Result<String> {
        let pairs =
            rows.iter().flat_map(|&(codes, scale)| codes.iter().map(move |&code| (code, scale)));
        // The model that they came from rounded them to its own type.
        let gives_them = |element: &Element| {
            let [single, own] = [Some(Format::FP32), element.format()]
                .map(|format| Rounding::new(format.unwrap_or(Format::FP32), Mode::Even));
            let value = |(code, scale): (i32, Value)| {
                Some(own.round(single.mul(f64::from(code).into(), scale)))
            };
            pairs.clone().map(value).eq(parameters.clone().map(Real::as_value))
        };
        let Some(own) = [Element::Fp32, Element::Fp16, Element::Bf16].into_iter().find(gives_them)
        else {
            refuse!(
                "ONNX can't hold {part} that are not their codes times their scales; save as JSON"
            );
        };
        let fits = |element: &Element| {
            pairs.clone().all(|(code, _)| element.wrap(code.into()) == i64::from(code))
        };
        let narrowest =
            [Element::Int8, Element::Int16].into_iter().find(fits).filter(|_| shape.len() > 1);
        let stored = narrowest.unwrap_or(Element::Int32);
        let codes =
            self.codes(&format!("{part}.codes"), stored, shape, pairs.map(|(code, _)| code));
        let scales = rows.iter().map(|(_, scale)| scale.to_f64());
        let lists = [
            self.floats(&format!("{part}.scales"), Element::Fp32, &shape[..1], scales),
            self.codes(&format!("{part}.zero_points"), stored, &shape[..1], rows.iter().map(|_| 0)),
        ];
        Ok(self.aside(codes, |writer| {
            writer.push(writer.node("DequantizeLinear", &lists, part).with_int("axis", 0));
            for (from, to) in [(Element::Fp32, own), (own, writer.element)] {
                if from != to {
                    writer.push(
                        writer.node("Cast", &[], &format!("{part}.{to}")).with_int("to", to as i64),
                    );
                }
            }
        }))
    }

    /// Stores integers, packed as `element` is. In a float type, only zeros can be stored so.
    fn codes(
        &mut self,
        part: &str,
        element: Element,
        shape: &[usize],
        codes: impl Iterator<Item = i32>,
    ) -> String {
        let bits = Vec::from_iter(
            codes.flat_map(|code| (0..element.bits()).map(move |bit| (code >> bit & 1) as u8)),
        );
        let bytes = bits.chunks(8).map(|byte| byte.iter().rfold(0, |high, bit| high << 1 | bit));
        self.store(part, element, shape, bytes.collect())
    }
}
