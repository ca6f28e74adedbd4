//! From a model to a network: its inputs, the operators that its outputs need, and their codes.

use std::collections::{BTreeSet, HashMap, HashSet};

use super::operators::{self, Kind};
use super::schema::{self, Model, Stored, Table};
use crate::error::{Result, excerpt, quote, refuse};
use crate::model::{Builtin, Code, Coding, Labels, Network, Operator, Port};
use crate::number::Format;
use crate::onnx::{Draft, Element, Setting, Tensor};
use crate::watch::Watch;

/// One use of an operator.
pub(super) struct Call<'a> {
    pub draft: &'a mut Draft,
    pub name: &'a str,
    pub options: Table<'a>,
    /// Real numbers, or integers that are no codes. `None` where one is left out.
    pub operands: Vec<Option<Tensor>>,
    /// The shape that the file states for each result.
    pub shapes: Vec<Vec<i64>>,
}

struct Reader<'a> {
    model: Model<'a>,
    draft: Draft,
    /// The real values of each tensor so far.
    known: HashMap<i32, Tensor>,
}

pub(crate) fn import(bytes: &[u8], watch: &Watch) -> Result<Network> {
    let (model, draft) = (Model::open(bytes)?, Draft::new(bytes.len(), watch));
    let (inputs, outputs) = (model.inputs()?, model.outputs()?);
    let mut reader = Reader { model, draft, known: HashMap::new() };
    let needed = reader.needed(&outputs)?;
    let mut labels = Labels { inputs: reader.inputs(&inputs)?, ..Labels::default() };
    for (index, operator) in needed {
        let place = format!("operator {index} ({})", operator.name);
        reader.run(&operator).map_err(|e| e.at(place))?;
    }
    let mut values = Vec::new();
    for index in outputs {
        let stored = reader.stored(index)?;
        let Some(own) = reader.known.get(&index).and_then(Tensor::values) else {
            refuse!("the output {} does not depend on the input", quote(stored.name));
        };
        reader.draft.spend(own.len())?;
        values.extend(own.iter());
        labels.outputs.push(port(&stored));
    }
    let network = reader.draft.finish(values, labels)?;
    // Which runtime a model of codes is meant for, only its user knows.
    Ok(if network.graph.is_quantized() {
        network
    } else {
        network.with_arithmetic(Format::FP32.into())
    })
}

impl<'a> Reader<'a> {
    fn stored(&mut self, index: i32) -> Result<Stored<'a>> {
        let stored = self.model.tensor(index)?;
        let lists = stored.shape.len() + stored.scales.len() + stored.zero_points.len();
        self.draft.spend(lists + stored.name.len() / 16).map(|()| stored)
    }

    /// The operators that `outputs` need, in order. Refuses those that aren't supported, and names all.
    fn needed(&mut self, outputs: &[i32]) -> Result<Vec<(usize, schema::Operator<'a>)>> {
        let (mut wanted, mut needed) =
            (HashSet::<i32>::from_iter(outputs.iter().copied()), Vec::new());
        let mut missing = BTreeSet::new();
        for index in (0..self.model.operators()?).rev() {
            let mut operator = self.model.operator(index)?;
            self.draft.spend(16 + operator.inputs.len() + operator.outputs.len())?;
            if !operator.outputs.iter().any(|output| wanted.contains(output)) {
                continue;
            }
            match operators::kind_of(operator.name) {
                None => drop(missing.insert(operator.name)),
                // The file states the new shape, so whatever works that out need not run.
                Some(Kind::Reshape) => operator.inputs.truncate(1),
                Some(_) => {}
            }
            wanted.extend(&operator.inputs);
            needed.push((index, operator));
        }
        if !missing.is_empty() {
            let (plural, list) =
                (if missing.len() > 1 { "s" } else { "" }, Vec::from_iter(missing));
            refuse!(
                "unsupported operator{plural}: {}; docs/runtimes.md lists those that are supported",
                list.join(", ")
            );
        }
        needed.reverse();
        Ok(needed)
    }

    /// Inputs are real numbers, whatever the model takes.
    fn inputs(&mut self, indices: &[i32]) -> Result<Vec<Port>> {
        let stored = indices.iter().map(|&index| self.stored(index)).collect::<Result<Vec<_>>>()?;
        let numbered =
            stored.iter().map(|own| self.draft.input(&own.shape)).collect::<Result<Vec<_>>>()?;
        for ((&index, stored), tensor) in indices.iter().zip(&stored).zip(numbered) {
            self.draft.start(excerpt(stored.name, 200), "QUANTIZE");
            let defined = self.define(index, stored, tensor, Some(Builtin::Input));
            defined.map_err(|e| e.at(format_args!("input {}", quote(stored.name))))?;
        }
        Ok(stored.iter().map(port).collect())
    }

    fn run(&mut self, operator: &schema::Operator) -> Result<()> {
        let kind = operators::kind_of(operator.name).expect("it was checked");
        let results =
            operator.outputs.iter().map(|&k| self.stored(k)).collect::<Result<Vec<_>>>()?;
        self.draft.start(excerpt(results[0].name, 200), operator.name);
        let coding = coding_of(&results[0])?;
        let (mut operands, mut inputs) = (Vec::new(), Vec::new());
        for (k, &index) in operator.inputs.iter().enumerate() {
            let stored = (index != -1).then(|| self.stored(index)).transpose()?;
            let read = |stored| {
                self.operand(index, stored, kind.takes_data_as(k, stored), (kind, &coding))
            };
            operands.push(stored.as_ref().map(read).transpose()?);
            inputs.push(stored);
        }
        let shapes = results.iter().map(|result| result.shape.clone()).collect();
        let (name, options) = (operator.name, operator.options);
        let mut call = Call { draft: &mut self.draft, name, options, operands, shapes };
        let tensors = operators::run(&mut call, kind)?;
        if tensors.len() != results.len() {
            refuse!("it has {} results, and should have {}", results.len(), tensors.len());
        }
        for ((&index, stored), tensor) in operator.outputs.iter().zip(&results).zip(tensors) {
            let shape = Vec::from_iter(tensor.shape.iter().map(|&length| length as i64));
            if shape != stored.shape {
                return misshapen(&tensor, &stored.shape);
            }
            if kind.only_moves() && coding_of(stored)? == coding {
                self.keep(index, tensor)?;
            } else {
                self.define(index, stored, tensor, operators::builtin(name, &inputs))?;
            }
        }
        Ok(())
    }

    /// The real values of a tensor that an operator of this kind reads, whose result has this coding.
    /// Unless it `is_data`, it holds weights or indices.
    fn operand(
        &mut self,
        index: i32,
        stored: &Stored,
        is_data: bool,
        (kind, of_result): (Kind, &Option<Coding>),
    ) -> Result<Tensor> {
        let coding = if is_data { coding_of(stored)? } else { None };
        if kind.only_moves() && is_data && coding != *of_result {
            refuse!(
                "it moves codes to another scale or zero point, which runtimes treat differently"
            );
        }
        let is_int8 = |coding: &Option<Coding>| coding.as_ref().map(|own| own.code == INT8);
        let is_whole = match (is_data, stored.element) {
            _ if kind.only_moves() || kind == Kind::Convert => true,
            (true, _) => is_int8(&coding) == is_int8(of_result) && is_int8(&coding) != Some(false),
            (false, Element::Int8) => {
                of_result.is_some() && stored.zero_points.iter().all(|&zero| zero == 0)
            }
            (false, element) => element.is_float() != of_result.is_some() || kind != Kind::Layer,
        };
        if !is_whole {
            refuse!(
                "it mixes floats and codes, or has the old codes of uint8; convert the model to \
                 floats, or to int8 with a representative data set"
            );
        }
        if let Some(known) = self.known.get(&index) {
            return Ok(known.clone());
        }
        if stored.data.is_empty() {
            refuse!("its operand {} is neither stored nor computed before", quote(stored.name));
        }
        let constant = self.draft.constant(stored.element, &stored.shape, stored.data)?;
        match coding {
            // As values of the graph, they keep their codes.
            Some(coding) if of_result.is_some() => {
                self.draft.apply(Operator::Dequantize(coding), &[&constant])
            }
            _ if constant.element.is_float() => Ok(constant.retyped(Element::Fp32)),
            _ if kind != Kind::Layer && coding.is_none() => Ok(constant),
            _ => self.parameters(stored, &constant),
        }
    }

    /// Weights or biases that are stored as codes.
    fn parameters(&mut self, stored: &Stored, codes: &Tensor) -> Result<Tensor> {
        if stored.scales.is_empty() {
            refuse!("its operand {} is of integers, but has no scale", quote(stored.name));
        }
        let scales = Tensor::of_floats(Element::Fp32, stored.scales.iter().map(|&own| own.into()));
        let zero_point = stored.zero_points.first().filter(|_| stored.scales.len() == 1);
        let zero_point = Tensor::of_integers(stored.element, [zero_point.copied().unwrap_or(0)]);
        let axis = [("axis", Setting::Int(stored.axis.into()))];
        self.draft.run("DequantizeLinear", &[codes, &scales, &zero_point], &axis)
    }

    /// Gives a tensor its values, which pass through its codes if it has any.
    fn define(
        &mut self,
        index: i32,
        stored: &Stored,
        mut values: Tensor,
        builtin: Option<Builtin>,
    ) -> Result<()> {
        if let Some(coding) = coding_of(stored)? {
            let quantize = Operator::quantize(coding.clone(), builtin);
            let codes = self.draft.apply(quantize, &[&values])?;
            values = self.draft.apply(Operator::Dequantize(coding), &[&codes])?;
        }
        self.keep(index, values)
    }

    fn keep(&mut self, index: i32, values: Tensor) -> Result<()> {
        self.known.insert(index, values).map_or(Ok(()), |_| Err(schema::damaged()))
    }
}

/// The converter states 1 for each length that it can't work out.
pub(super) fn misshapen<T>(result: &Tensor, stated: &[i64]) -> Result<T> {
    refuse!(
        "its result has shape {:?}, but the file says {stated:?}; convert the model with no open \
         axis, as in keras.Input(shape, batch_size=1)",
        result.shape
    )
}

const INT8: Code = Code::Integer { bits: 8, is_signed: true };

/// That of a tensor of data, which holds either codes or floats.
fn coding_of(stored: &Stored) -> Result<Option<Coding>> {
    let zero_point = stored.zero_points.first().map_or(0, |&zero| zero.clamp(-999, 999) as i32);
    match (stored.element, &stored.scales[..]) {
        (Element::Fp32, _) => Ok(None),
        (Element::Fp16, _) if !stored.data.is_empty() => Ok(None),
        (element @ (Element::Int8 | Element::Uint8), &[scale])
            if scale > 0.0 && scale.is_finite() =>
        {
            let code = Code::Integer { bits: 8, is_signed: element == Element::Int8 };
            Ok(Some(Coding::new(code, vec![scale.into()], vec![zero_point])))
        }
        (element, _) => refuse!(
            "{} is {element}, where fp32 is needed, or 8-bit codes with one positive scale",
            quote(stored.name)
        ),
    }
}

/// Users see real numbers at both ends.
fn port(stored: &Stored) -> Port {
    let shape = stored.shape.iter().map(|&length| length as usize).collect();
    Port { name: excerpt(stored.name, 200), shape, element: Element::Fp32.to_string() }
}

impl Call<'_> {
    pub fn operand(&self, k: usize) -> Result<Tensor> {
        match self.operands.get(k) {
            Some(Some(operand)) => Ok(operand.clone()),
            _ => refuse!("operand {k} is missing"),
        }
    }

    /// The constant integers of operand `k`.
    pub fn integers(&self, k: usize) -> Result<Vec<i64>> {
        Ok(self.operand(k)?.integers()?.to_vec())
    }

    /// An option of type `int`.
    pub fn int(&self, place: usize, default: i32) -> Result<i64> {
        self.options.get(place, default).map(i64::from)
    }
}
