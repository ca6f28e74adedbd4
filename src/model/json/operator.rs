//! A node of version 2, and the fields that each operator takes.

use std::borrow::Cow;

use serde::{Deserialize, Serialize};

use super::numbers::{NeuronRecord, Number, Scale};
use crate::error::{Error, Result, quote, refuse};
use crate::model::{Activation, Builtin, Code, Coding, Constant, Layer, Operator, Reduction};
use crate::number::{Binary, Format, Real, Unary, Value};

#[derive(Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields, expecting = "a node, with `name`, `op` and `reads`")]
pub(super) struct NodeRecord<'a> {
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub name: String,
    /// What references call the node, where its name can't serve.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub id: Option<String>,
    pub op: String,
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub onnx: String,
    #[serde(rename = "type", skip_serializing_if = "Option::is_none")]
    pub own_type: Option<Format>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub pinned: bool,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub reads: Vec<String>,

    // Each of the other fields is for only some operators.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub inner_type: Option<Format>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub length: Option<usize>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub vectors: Option<usize>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub groups: Option<usize>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub saturate: Option<bool>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub fused: Option<bool>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tflite: Option<Builtin>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub code: Option<Code>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub scales: Option<Vec<Scale>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub zero_points: Option<Vec<i32>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub alpha: Option<Number>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub beta: Option<Number>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub gamma: Option<Number>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub exponent: Option<Number>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub epsilon: Option<Number>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub values: Option<Cow<'a, [Constant]>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub activation: Option<Activation>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub neurons: Option<Vec<NeuronRecord<'a>>>,
}

impl<'a> NodeRecord<'a> {
    pub fn id(&self) -> &str {
        self.id.as_ref().unwrap_or(&self.name)
    }

    /// The fields that describe `operator`.
    pub fn of(operator: &'a Operator, layers: &'a [Layer]) -> Self {
        let (op, inner_type) = (operator.name().to_owned(), operator.inner_type());
        let mut record = Self { op, inner_type, ..Self::default() };
        match *operator {
            Operator::Constants { ref values, saturate } => {
                (record.values, record.saturate) = (Some(values.into()), saturate.then_some(true));
            }
            Operator::Layer { index, vectors, groups } => {
                let Layer { activation, neurons } = &layers[index];
                record.vectors = (vectors > 1).then_some(vectors);
                record.groups = (groups > 1).then_some(groups);
                record.activation = (*activation != Activation::None).then_some(*activation);
                record.neurons = Some(neurons.iter().map(Into::into).collect());
            }
            Operator::Unary(function) => {
                for (name, value) in function.parameters() {
                    *record.attribute(name) = Some(Number(Real::of(value)));
                }
            }
            Operator::Binary(_) | Operator::Where => {}
            Operator::Cast { saturate } => record.saturate = saturate.then_some(true),
            Operator::Reduce { length, .. }
            | Operator::Products { length }
            | Operator::Softmax { length, .. } => record.length = Some(length),
            Operator::LayerNorm { length, epsilon, .. } => {
                (record.length, record.epsilon) = (Some(length), Some(Number(Real::of(epsilon))));
            }
            Operator::Quantize { ref coding, saturate, is_fused, builtin, .. } => {
                record.tflite = builtin;
                record.give_coding(coding);
                record.saturate = (!saturate).then_some(false);
                record.fused = is_fused.then_some(true);
            }
            Operator::Dequantize(ref coding) => record.give_coding(coding),
        }
        record
    }

    fn give_coding(&mut self, Coding { code, scales, zero_points }: &Coding) {
        self.code = Some(*code);
        self.scales = Some(scales.iter().copied().map(Scale).collect());
        self.zero_points = (zero_points != &[0]).then(|| zero_points.clone());
    }

    /// The operator that the fields describe. A layer's neurons are added to `layers`.
    pub fn into_operator(mut self, layers: &mut Vec<Layer>) -> Result<Operator> {
        let op = std::mem::take(&mut self.op);
        let operator = match &*op {
            "constants" => Operator::Constants {
                values: take(&mut self.values, "values")?.into_owned(),
                saturate: self.saturate.take().unwrap_or(false),
            },
            "layer" => {
                let neurons = take(&mut self.neurons, "neurons")?.into_iter().map(Into::into);
                let activation = self.activation.take().unwrap_or(Activation::None);
                layers.push(Layer::new(activation, neurons.collect()));
                Operator::Layer {
                    index: layers.len() - 1,
                    vectors: self.vectors.take().unwrap_or(1),
                    groups: self.groups.take().unwrap_or(1),
                }
            }
            "where" => Operator::Where,
            "cast" => Operator::Cast { saturate: self.saturate.take().unwrap_or(false) },
            "reduce_sum" => self.take_reduction(Reduction::Sum)?,
            "reduce_mean" => self.take_reduction(Reduction::Mean)?,
            "reduce_min" => self.take_reduction(Reduction::Min)?,
            "reduce_max" => self.take_reduction(Reduction::Max)?,
            "products" => Operator::Products { length: self.take_length()? },
            "softmax" => Operator::Softmax { length: self.take_length()?, log: false },
            "log_softmax" => Operator::Softmax { length: self.take_length()?, log: true },
            "layer_norm" => Operator::LayerNorm {
                length: self.take_length()?,
                epsilon: self.take_attribute("epsilon")?,
                inner_type: self.inner_type.take(),
            },
            "quantize" => {
                let coding = self.take_coding()?;
                let saturate = self.saturate.take().unwrap_or(true);
                if !saturate && coding.code.range().is_some() {
                    refuse!("integer codes always saturate; drop `saturate`");
                }
                Operator::Quantize {
                    coding,
                    saturate,
                    is_fused: self.fused.take().unwrap_or(false),
                    builtin: self.tflite.take(),
                    inner_type: self.inner_type.take(),
                }
            }
            "dequantize" => Operator::Dequantize(self.take_coding()?),
            name if Unary::ALL.map(Unary::name).contains(&name) => {
                Operator::Unary(Unary::named(name, |attribute| self.take_attribute(attribute))?)
            }
            name => match Binary::ALL.into_iter().find(|binary| binary.name() == name) {
                Some(binary) => Operator::Binary(binary),
                None => refuse!("there is no operator {}; docs/files.md lists them", quote(name)),
            },
        };
        match self.field_left_over() {
            Some(field) => refuse!("the operator `{op}` takes no `{field}`"),
            None => Ok(operator),
        }
    }

    fn take_reduction(&mut self, reduction: Reduction) -> Result<Operator> {
        Ok(Operator::Reduce { reduction, length: self.take_length()? })
    }

    fn take_coding(&mut self) -> Result<Coding> {
        let scales = take(&mut self.scales, "scales")?.into_iter().map(|scale| scale.0).collect();
        let zero_points = self.zero_points.take().unwrap_or_else(|| vec![0]);
        Ok(Coding::new(take(&mut self.code, "code")?, scales, zero_points))
    }

    fn take_length(&mut self) -> Result<usize> {
        take(&mut self.length, "length")
    }

    /// An attribute that no format holds, such as 0.01, stands for the nearest fp32, as in ONNX.
    fn take_attribute(&mut self, name: &str) -> Result<Value> {
        let Number(number) = take(self.attribute(name), name)?;
        let exact = number.as_value().filter(|&value| Format::FP128.round(&number) == value);
        match exact.unwrap_or_else(|| Format::FP32.round(&number)) {
            value if value.is_finite() => Ok(value),
            _ => refuse!("its `{name}` is too large"),
        }
    }

    fn attribute(&mut self, name: &str) -> &mut Option<Number> {
        match name {
            "alpha" => &mut self.alpha,
            "beta" => &mut self.beta,
            "gamma" => &mut self.gamma,
            "exponent" => &mut self.exponent,
            "epsilon" => &mut self.epsilon,
            _ => unreachable!("the file has no field for the attribute `{name}`"),
        }
    }

    /// A field for some operators that has not been taken.
    fn field_left_over(self) -> Option<String> {
        const OF_EVERY_NODE: [&str; 7] = ["name", "id", "op", "onnx", "type", "pinned", "reads"];
        let fields = serde_json::to_value(Self { reads: Vec::new(), ..self }).ok()?;
        fields.as_object()?.keys().find(|field| !OF_EVERY_NODE.contains(&field.as_str())).cloned()
    }
}

fn take<T>(field: &mut Option<T>, name: &str) -> Result<T> {
    field.take().ok_or_else(|| Error::input(format!("its operator needs the field `{name}`")))
}
