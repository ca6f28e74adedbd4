//! The codes at the two ends of a quantized model, or of one in fixed point.

use std::collections::{HashMap, HashSet};

use crate::engine::reference::Machine;
use crate::model::{Code, Coding, Network, Operator, origin};
use crate::number::{Binary, Format, Value};
use crate::program::{Instruction, Operation, Program, ValueId, Zip};

/// Where a program's inputs have become codes, and where its outputs still are.
pub(super) struct Ends {
    pub inputs: End,
    pub outputs: End,
    /// The nodes that quantize the inputs.
    pub quantizing: HashSet<usize>,
    /// Multiplies the values of `outputs` by their scales. Fixed point has no such step.
    pub scaling: Option<Instruction>,
}

pub(super) struct End {
    /// With an entry for each value, or one for all.
    pub coding: Coding,
    pub range: [i64; 2],
    /// Each is a code less its offset, since a program may leave zero points out.
    pub values: Vec<ValueId>,
    pub offsets: Vec<i64>,
    /// In fixed point, its format. Each value is then its code times the scale.
    pub fixed: Option<Format>,
}

impl Ends {
    /// `None` unless each input goes only into an integer code, and each output comes from one.
    pub fn of(network: &Network, program: &Program) -> Option<Self> {
        let (inputs, quantizing) = input_end(network, program)?;
        let (outputs, scaling) = output_end(network, program)?;
        Some(Self { inputs, outputs, quantizing, scaling: Some(scaling) })
    }

    /// `None` unless the inputs and the outputs are in fixed point.
    pub fn in_fixed_point(program: &Program) -> Option<Self> {
        let inputs = (0..program.inputs as ValueId).collect();
        let inputs = End::in_fixed_point(program.arithmetic.format(), inputs)?;
        let outputs = End::in_fixed_point(program.output_format, program.outputs.clone())?;
        Some(Self { inputs, outputs, quantizing: HashSet::new(), scaling: None })
    }
}

impl End {
    /// From the coding of each value and its place there. All must have one type of integer.
    fn new(codings: &[(&Coding, usize)], values: Vec<ValueId>) -> Option<Self> {
        let code = codings[0].0.code;
        let range = code.range().filter(|_| codings.iter().all(|(own, _)| own.code == code))?;
        let scales = codings.iter().map(|(coding, k)| coding.scale(*k)).collect();
        let zero_points: Vec<_> = codings.iter().map(|(coding, k)| coding.zero_point(*k)).collect();
        let offsets = zero_points.iter().copied().map(i64::from).collect();
        let coding = Coding::new(code, scales, zero_points);
        Some(Self { coding, range: range.map(i64::from), values, offsets, fixed: None })
    }

    fn in_fixed_point(format: Format, values: Vec<ValueId>) -> Option<Self> {
        let bits = format.bits().filter(|_| format.is_fixed())?;
        let code = Code::Integer { bits, is_signed: true };
        let coding = Coding::new(code, vec![format.smallest()?], vec![0]);
        let (range, offsets) = ([-1 << (bits - 1), (1 << (bits - 1)) - 1], vec![0; values.len()]);
        Some(Self { coding, range, values, offsets, fixed: Some(format) })
    }

    /// The type of C that holds a code.
    pub fn type_name(&self) -> &'static str {
        match self.coding.code {
            Code::Integer { bits: ..=8, is_signed: true } => "int8_t",
            Code::Integer { bits: ..=8, is_signed: false } => "uint8_t",
            Code::Integer { bits: ..=16, is_signed: true } => "int16_t",
            Code::Integer { is_signed: true, .. } => "int32_t",
            _ => "uint16_t",
        }
    }

    /// The codes at each of `points`, one point after another.
    pub fn codes_at(&self, program: &Program, points: &[Value]) -> Vec<i64> {
        let values = values_at(program, &self.values, points).into_iter();
        let place = self.fixed.map_or(0, Format::last_place);
        values
            .zip(self.offsets.iter().cycle())
            .map(|(v, offset)| v.scaled(-place).to_f64() as i64 + offset)
            .collect()
    }
}

/// What `values` are at each of `points`, one point after another.
pub(super) fn values_at(program: &Program, values: &[ValueId], points: &[Value]) -> Vec<Value> {
    let program = Program { outputs: values.to_vec(), ..program.clone() };
    let mut machine = Machine::new(&program);
    let run = |point| machine.outputs_at(point, &mut <_>::default()).expect("nothing can stop it");
    points.chunks(program.inputs).flat_map(run).collect()
}

fn input_end(network: &Network, program: &Program) -> Option<(End, HashSet<usize>)> {
    let (graph, is_input) = (&network.graph, |&id: &ValueId| (id as usize) < program.inputs);
    let (mut codings, mut quantizing) = (vec![None; program.inputs], HashSet::new());
    for (n, node) in graph.nodes.iter().enumerate() {
        if !node.operands.iter().flatten().any(is_input) {
            continue;
        }
        let Operator::Quantize { coding, .. } = &node.operator else { return None };
        for (k, &input) in node.operands[0].iter().enumerate() {
            codings.get_mut(input as usize)?.replace((coding, k)).is_none().then_some(())?;
        }
        quantizing.insert(n);
    }
    // Each step of those nodes has one source that comes from an input, and the last gives its code.
    let mut values = Vec::from_iter(0..program.inputs as ValueId);
    let mut origins: HashMap<_, _> = values.iter().copied().zip(0..).collect();
    for (results, step) in program.numbered().filter(|(_, step)| quantizing.contains(&step.node)) {
        for (index, result) in results.enumerate() {
            let &input = step.sources_of(index).iter().find_map(|source| origins.get(source))?;
            values[input] = result as ValueId;
            origins.insert(result as ValueId, input);
        }
    }
    let mut end = End::new(&codings.into_iter().collect::<Option<Vec<_>>>()?, values)?;
    // Zero has the code of the zero point, unless a scale of zero makes it NaN.
    let found = values_at(program, &end.values, &vec![Value::ZERO; program.inputs]);
    end.offsets.iter_mut().zip(&found).for_each(|(offset, zero)| *offset -= zero.to_f64() as i64);
    found.iter().all(|code| code.is_finite()).then_some((end, quantizing))
}

fn output_end(network: &Network, program: &Program) -> Option<(End, Instruction)> {
    let nodes = network.node_results();
    let (results, steps): (Vec<_>, Vec<_>) = program.numbered().unzip();
    let (mut codings, mut values, mut scaling) = (Vec::new(), Vec::new(), None);
    for (&in_graph, &in_program) in network.graph.outputs.iter().zip(&program.outputs) {
        let (node, place) = origin(&nodes, in_graph)?;
        let Operator::Dequantize(coding) = &network.graph.nodes[node].operator else { return None };
        let (step, index) = origin(&results, in_program)?;
        let Operation::Zip(Zip { operator: Binary::Mul, rounding, .. }) = steps[step].operation
        else {
            return None;
        };
        (scaling.get_or_insert((rounding, step)).0 == rounding).then_some(())?;
        codings.push((coding, place));
        values.push(steps[step].sources_of(index)[0]);
    }
    Some((End::new(&codings, values)?, steps[scaling?.1].clone()))
}
