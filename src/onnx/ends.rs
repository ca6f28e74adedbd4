//! Codes as a model's inputs and outputs. Users see the real values that they stand for.

use std::collections::HashMap;
use std::rc::Rc;

use super::builder::{Builder, DraftNode, Origin};
use super::element::{Element, is_wide};
use super::tensor::Tensor;
use crate::error::{Result, quote, refuse};
use crate::model::{Coding, Labels, Operator, ValueId};
use crate::number::{Format, Value};

/// Tensors of codes, each with the scales and zero points that an operator states for it.
#[derive(Default)]
pub(super) struct Codings {
    pub made: Vec<(Rc<[ValueId]>, Coding)>,
    pub read: Vec<(Rc<[ValueId]>, Coding)>,
}

/// The scale and the zero point of some codes. `None` for a code that has two.
#[derive(Default)]
pub(super) struct Scales(HashMap<ValueId, Option<(Value, i32)>>);

/// Such codes are their own real values.
const UNSCALED: Option<(Value, i32)> = Some((Value::ONE, 0));

impl Scales {
    fn of(tensors: &[(Rc<[ValueId]>, Coding)]) -> Self {
        let mut scales = Self::default();
        for (values, coding) in tensors {
            for (k, &value) in values.iter().enumerate() {
                scales.state(value, Some((coding.scale(k), coding.zero_point(k))));
            }
        }
        scales
    }

    fn state(&mut self, value: ValueId, scale: Option<(Value, i32)>) {
        self.0.entry(value).or_insert(scale).take_if(|known| Some(*known) != scale);
    }

    /// For each pair, gives the second code the scale of the first, if that has one.
    fn pass(&mut self, pairs: impl Iterator<Item = (ValueId, ValueId)>) {
        for (from, to) in pairs {
            if let Some(&scale) = self.0.get(&from) {
                self.state(to, scale);
            }
        }
    }

    /// `None` if no value has a scale. One that has none, such as padding, shares that of the rest.
    fn coding(&self, values: &[ValueId], element: Element) -> Result<Option<Coding>> {
        let mut known = values.iter().filter_map(|value| self.0.get(value).copied());
        let Some(first) = known.next() else { return Ok(None) };
        let shared = first.filter(|_| known.all(|other| other == first));
        let each = values.iter().map(|value| self.0.get(value).copied().unwrap_or(shared));
        let Some((scales, zero_points)) = each.collect() else {
            refuse!(
                "its codes have no one scale and zero point; export the model with floating-point \
                 inputs and outputs"
            );
        };
        Ok(Some(Coding::new(element.to_string().parse()?, scales, zero_points)))
    }
}

/// The codes for an input of integers. Their scale is known only once [`scale_inputs`] has run.
pub(super) fn quantize_input(builder: &mut Builder, name: &str, input: &Tensor) -> Result<Tensor> {
    builder.origin = Origin { name: name.into(), ..Origin::default() };
    builder.codes_near(&input.retyped(Element::Fp32), input.element, 0)
}

/// Has each input of codes quantized with the scale that the model reads it with.
pub(super) fn scale_inputs(builder: &mut Builder, labels: &mut Labels) -> Result<()> {
    let is_code = |element: &str| element.parse().map(Element::of_code).ok();
    if labels.inputs.iter().all(|port| is_code(&port.element).is_none()) {
        return Ok(());
    }
    let (mut scales, starts) = (Scales::of(&builder.codings.read), starts(builder));
    for (step, &start) in builder.steps.iter().zip(&starts).rev() {
        scales.pass(choices(step, start).map(|(operand, result)| (result, operand)));
    }
    let mut next = 0;
    for port in &mut labels.inputs {
        let first = next;
        next += port.size() as ValueId;
        let (Some(element), name) = (is_code(&port.element), quote(&port.name)) else { continue };
        // Only the step that makes codes of it reads the input itself.
        let reads_it =
            |step: &DraftNode| step.node.operands.first().is_some_and(|all| all[0] == first);
        let Some(n) = builder.steps.iter().position(reads_it) else { continue };
        let codes = Rc::from_iter(starts[n]..starts[n] + (next - first));
        let coding = match scales.coding(&codes, element) {
            Ok(Some(coding)) => coding,
            Ok(None) if element.is_float() => continue,
            Ok(None) => refuse!(
                "input {name}: it is {element}, and has no scale; export the model with \
                 floating-point inputs"
            ),
            Err(error) => return Err(error.at(format_args!("input {name}"))),
        };
        builder.codings.made.push((codes, coding.clone()));
        let DraftNode { node, origin, .. } = &mut builder.steps[n];
        node.operator = Operator::quantize(coding, None);
        (node.own_type, node.is_pinned) = (Some(Format::FP32), false);
        origin.operator = "QuantizeLinear".into();
        port.element = Element::Fp32.to_string();
        labels.notices.push(format!("input {name} is {element}, and takes real values, not codes"));
    }
    Ok(())
}

/// The real values of an output of codes that have a scale. Any other output stays as it is.
/// `scales` is kept from one output to the next.
pub(super) fn dequantize_output(
    builder: &mut Builder,
    (name, output): (&str, Tensor),
    scales: &mut Option<Scales>,
    labels: &mut Labels,
) -> Result<Tensor> {
    let element = output.element;
    let may_be_codes =
        builder.holds_codes(&output) || element.format().is_some_and(|f| !is_wide(f));
    let Some(values) = output.values().filter(|_| may_be_codes) else { return Ok(output) };
    let scales = scales.get_or_insert_with(|| {
        let mut scales = Scales::of(&builder.codings.made);
        for (step, start) in builder.steps.iter().zip(starts(builder)) {
            scales.pass(choices(step, start));
        }
        scales
    });
    let is_scaled =
        values.iter().any(|code| scales.0.get(code).is_some_and(|own| *own != UNSCALED));
    let Some(coding) = scales.coding(values, element)?.filter(|_| is_scaled) else {
        return Ok(output);
    };
    let shown = quote(name);
    labels.notices.push(format!("output {shown} is {element}, and gives real values, not codes"));
    builder.origin =
        Origin { name: name.into(), operator: "DequantizeLinear".into(), ..Origin::default() };
    builder.elementwise(Operator::Dequantize(coding), &[&output.retyped(Element::Fp32)], false)
}

/// The first result of each step.
fn starts(builder: &Builder) -> Vec<ValueId> {
    let inputs = builder.values - builder.steps.iter().map(DraftNode::width).sum::<usize>();
    let start = |next: &mut usize, step: &DraftNode| {
        Some(std::mem::replace(next, *next + step.width()) as ValueId)
    };
    builder.steps.iter().scan(inputs, start).collect()
}

/// Where a step takes extremes, each value that it reads, with the result that may be that value.
fn choices(step: &DraftNode, start: ValueId) -> impl Iterator<Item = (ValueId, ValueId)> {
    let operands = step.node.operands.iter().filter(|_| step.node.operator.takes_extremes());
    operands.flat_map(move |operand| {
        let run = operand.len() / step.width();
        operand.iter().enumerate().map(move |(k, &value)| (value, start + (k / run) as ValueId))
    })
}
