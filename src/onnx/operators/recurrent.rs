//! `RNN`, `GRU` and `LSTM`, unrolled. One layer takes the inputs of all steps, and each step has a
//! layer for its state.

use std::collections::BTreeMap;
use std::ops::Range;

use super::elementwise::{choose_by, function, operation, within};
use super::{integers, matrices};
use crate::error::{Result, quote, refuse};
use crate::number::Binary::{Add, Less, Mul, Sub};
use crate::number::Unary;
use crate::onnx::builder::Builder;
use crate::onnx::call::{Call, required};
use crate::onnx::proto::Attribute;
use crate::onnx::tensor::Tensor;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Kind {
    Rnn,
    Gru,
    Lstm,
    /// onnxruntime's `DynamicQuantizeLSTM`, whose weights are codes, and transposed.
    QuantizedLstm,
}

impl Kind {
    /// The number of its gates and of its states, and its usual activations.
    fn parts(self) -> (usize, usize, &'static [Unary]) {
        use Unary::{Sigmoid, Tanh};
        match self {
            Self::Rnn => (1, 1, &[Tanh]),
            Self::Gru => (3, 1, &[Sigmoid, Tanh]),
            Self::Lstm | Self::QuantizedLstm => (4, 2, &[Sigmoid, Tanh, Tanh]),
        }
    }
}

/// The states after each step, and then the last of each kind of state.
pub(super) fn unroll(builder: &mut Builder, call: &Call, kind: Kind) -> Result<Vec<Tensor>> {
    let ways: [(_, &[bool]); 3] =
        [("forward", &[false]), ("reverse", &[true]), ("bidirectional", &[false, true])];
    let (backwards, is_batch_first) = (call.choice("direction", &ways)?, call.flag("layout")?);
    // Swapping the first two axes goes between the layouts of the inputs and the states.
    let swap = if is_batch_first { [1, 0, 2] } else { [0, 1, 2] };
    let (data, recurrence) = (call.operand(0)?, call.operand(2)?);
    if data.rank() != 3 || recurrence.rank() != 3 || data.len() == 0 || recurrence.len() == 0 {
        refuse!("its input and its weights each need three axes, and none of length 0");
    }
    let data = builder.permuted(data, &swap)?;
    let (steps, batch, inputs) = (data.shape[0], data.shape[1], data.shape[2]);
    let hidden = recurrence.shape[if kind == Kind::QuantizedLstm { 1 } else { 2 }];
    let (directions, (_, state_count, _)) = (backwards.len(), kind.parts());
    check_shapes(call, kind, [directions, inputs, hidden])?;
    let zero = Tensor::scalar(data.element, 0.0);
    let mut initial = Vec::new();
    for k in 5..5 + state_count {
        let shape = [directions, batch, hidden];
        initial.push(match call.optional(k) {
            Some(given) => {
                builder.permuted(shaped(given, k, &swap.map(|axis| shape[axis]))?, &swap)?
            }
            None => builder.broadcast_to(&zero, &shape)?,
        });
    }

    // Each result is put together from rows of `hidden` values, which come with their places.
    let mut results = vec![Vec::new(); 1 + state_count];
    let (by_length, activations) =
        (entries_by_length(call, steps, batch)?, activations(call, kind, directions)?);
    for (direction, activations) in activations.chunks(activations.len() / directions).enumerate() {
        let cell = Cell { call, kind, direction, hidden, activations };
        for (&length, entries) in &by_length {
            let rows_at =
                |block: usize| Vec::from_iter(entries.iter().map(|entry| block * batch + entry));
            let sequence = rows(builder, &data, &Vec::from_iter((0..length).flat_map(rows_at)))?;
            let projected = cell.project(builder, &sequence, 1, 0..kind.parts().0)?;
            let states = initial.iter().map(|all| rows(builder, all, &rows_at(direction)));
            let mut states = states.collect::<Result<Vec<_>>>()?;
            for step in 0..length {
                let time = if backwards[direction] { length - 1 - step } else { step };
                let own = Vec::from_iter(time * entries.len()..(time + 1) * entries.len());
                let from_input = rows(builder, &projected, &own)?;
                states = cell.step(builder, &from_input, &states)?;
                results[0].push((rows_at(time * directions + direction), states[0].clone()));
            }
            for time in (length..steps).filter(|_| call.gives(0)) {
                let zeros = builder.broadcast_to(&zero, &[entries.len(), hidden])?;
                results[0].push((rows_at(time * directions + direction), zeros));
            }
            (1..).zip(states).for_each(|(k, state)| results[k].push((rows_at(direction), state)));
        }
    }
    let assemble = |(k, parts): (usize, Vec<(Vec<usize>, Tensor)>)| {
        if !call.gives(k) {
            return Ok(zero.clone());
        }
        let places = |rows: Vec<usize>| {
            rows.iter().flat_map(|row| row * hidden..(row + 1) * hidden).collect()
        };
        let all = builder
            .merged(&Vec::from_iter(parts.into_iter().map(|(rows, part)| (places(rows), part))))?;
        if k > 0 {
            return builder.permuted(&all.reshaped(vec![directions, batch, hidden])?, &swap);
        }
        let order = if is_batch_first { [2, 0, 1, 3] } else { [0, 1, 2, 3] };
        builder.permuted(&all.reshaped(vec![steps, directions, batch, hidden])?, &order)
    };
    results.into_iter().enumerate().map(assemble).collect()
}

fn check_shapes(call: &Call, kind: Kind, [directions, inputs, hidden]: [usize; 3]) -> Result<()> {
    if let Some(stated) = call.int("hidden_size")?.filter(|&stated| stated != hidden as i64) {
        refuse!("`hidden_size` is {stated}, but its weights are for {hidden}");
    }
    let width = kind.parts().0 * hidden;
    for (k, length) in [(1, inputs), (2, hidden)] {
        let is_turned = kind == Kind::QuantizedLstm;
        let shape =
            if is_turned { [directions, length, width] } else { [directions, width, length] };
        shaped(call.operand(k)?, k, &shape)?;
    }
    for (k, length) in [(3, 2 * width), (7, 3 * hidden)] {
        call.optional(k).map(|given| shaped(given, k, &[directions, length])).transpose()?;
    }
    for k in (8..12).filter(|_| kind == Kind::QuantizedLstm) {
        let given = call.operand(k)?;
        shaped(given, k, &[directions, width][..given.rank().clamp(1, 2)])?;
    }
    Ok(())
}

fn shaped<'a>(operand: &'a Tensor, k: usize, shape: &[usize]) -> Result<&'a Tensor> {
    if operand.shape != shape {
        refuse!("operand {k} has shape {:?}, where {shape:?} is needed", operand.shape);
    }
    Ok(operand)
}

/// The entries of the batch, by the length of their sequences.
fn entries_by_length(
    call: &Call,
    steps: usize,
    batch: usize,
) -> Result<BTreeMap<usize, Vec<usize>>> {
    let Some(lengths) = call.optional(4) else { return Ok([(steps, (0..batch).collect())].into()) };
    let mut entries = BTreeMap::<usize, Vec<usize>>::new();
    let lengths = shaped(lengths, 4, &[batch])?.integers().map_err(|e| e.at("`sequence_lens`"))?;
    for (entry, &length) in lengths.iter().enumerate() {
        if !(1..=steps as i64).contains(&length) {
            refuse!("`sequence_lens` has {length}, and must lie from 1 to {steps}");
        }
        entries.entry(length as usize).or_default().push(entry);
    }
    Ok(entries)
}

/// A matrix of some of the runs along the last axis of `data`.
fn rows(builder: &mut Builder, data: &Tensor, chosen: &[usize]) -> Result<Tensor> {
    let width = data.shape[data.rank() - 1];
    let matrix = data.reshaped(vec![data.len() / width, width])?;
    builder.indexed(
        &matrix,
        vec![chosen.len(), width],
        |axis, k| if axis == 0 { chosen[k] } else { k },
    )
}

/// One direction of the operator. Its matrices have a row for each entry of the batch.
struct Cell<'a> {
    call: &'a Call<'a>,
    kind: Kind,
    direction: usize,
    hidden: usize,
    activations: &'a [Activation],
}

impl Cell<'_> {
    /// The next states, from what the input gives each gate.
    fn step(&self, b: &mut Builder, from_input: &Tensor, states: &[Tensor]) -> Result<Vec<Tensor>> {
        match self.kind {
            Kind::Rnn => {
                let from_state = self.project(b, &states[0], 2, 0..1)?;
                let sums = operation(b, Add, from_input, &from_state)?;
                Ok(vec![self.activate(b, 0, &sums)?])
            }
            Kind::Gru => Ok(vec![self.gru_step(b, from_input, &states[0])?]),
            Kind::Lstm | Kind::QuantizedLstm => {
                self.lstm_step(b, from_input, &states[0], &states[1])
            }
        }
    }

    /// The gates are the update z, the reset r, and the candidate.
    fn gru_step(&self, b: &mut Builder, from_input: &Tensor, state: &Tensor) -> Result<Tensor> {
        let resets_last = self.call.flag("linear_before_reset")?;
        let from_state = self.project(b, state, 2, 0..if resets_last { 3 } else { 2 })?;
        let both = [self.gates(b, from_input, 0..2)?, self.gates(b, &from_state, 0..2)?];
        let sums = operation(b, Add, &both[0], &both[1])?;
        let gates = self.activate(b, 0, &sums)?;
        let (update, reset) = (self.gates(b, &gates, 0..1)?, self.gates(b, &gates, 1..2)?);
        let remembered = if resets_last {
            let projected = self.gates(b, &from_state, 2..3)?;
            operation(b, Mul, &reset, &projected)?
        } else {
            let kept = operation(b, Mul, &reset, state)?;
            self.project(b, &kept, 2, 2..3)?
        };
        let seen = self.gates(b, from_input, 2..3)?;
        let sums = operation(b, Add, &seen, &remembered)?;
        let (candidate, rest) = (self.activate(b, 1, &sums)?, complement(b, &update)?);
        blend(b, [&rest, &candidate], [&update, state])
    }

    /// The gates are the input, the output, the forgetting, and the candidate.
    fn lstm_step(
        &self,
        b: &mut Builder,
        from_input: &Tensor,
        state: &Tensor,
        cell: &Tensor,
    ) -> Result<Vec<Tensor>> {
        let from_state = self.project(b, state, 2, 0..4)?;
        let sums = operation(b, Add, from_input, &from_state)?;
        let gate = |b: &mut Builder, k: usize, cell: &Tensor| {
            let mut sums = self.gates(b, &sums, k..k + 1)?;
            if let Some(peepholes) = self.parameters(b, 7, k..k + 1)? {
                let seen = operation(b, Mul, &peepholes, cell)?;
                sums = operation(b, Add, &sums, &seen)?;
            }
            self.activate(b, 0, &sums)
        };
        let input = gate(b, 0, cell)?;
        let is_coupled = self.call.flag("input_forget")?;
        let forget = if is_coupled { complement(b, &input)? } else { gate(b, 2, cell)? };
        let candidate = self.gates(b, &sums, 3..4)?;
        let candidate = self.activate(b, 1, &candidate)?;
        let cell = blend(b, [&forget, cell], [&input, &candidate])?;
        // `clip` is for the gates alone, as in onnxruntime.
        let (output, shown) = (gate(b, 1, &cell)?, self.activations[2].apply(b, &cell)?);
        Ok(vec![operation(b, Mul, &output, &shown)?, cell])
    }

    /// What some `gates` get of `data`, through the weights that are operand `k`, and their biases.
    fn project(
        &self,
        b: &mut Builder,
        data: &Tensor,
        k: usize,
        gates: Range<usize>,
    ) -> Result<Tensor> {
        let skipped = (k - 1) * self.kind.parts().0;
        let biases = self.parameters(b, 3, skipped + gates.start..skipped + gates.end)?;
        let mut own = |k: usize| self.own_part(b, self.call.operand(k)?);
        let weights = own(k)?;
        if self.kind == Kind::QuantizedLstm {
            let (scales, zero_points) = (own(6 + 2 * k)?, own(7 + 2 * k)?);
            let weights = ((&weights, Some(&zero_points)), &scales);
            let products = integers::dynamic_product(b, self.call, data, weights)?;
            return matrices::with_bias(b, products, biases.as_ref());
        }
        let chosen = Vec::from_iter(gates.start * self.hidden..gates.end * self.hidden);
        let weights = rows(b, &weights, &chosen)?;
        let neurons = matrices::dense_neurons(b, &weights, biases.as_ref())?;
        b.layer(neurons, (data.shape[0], 1), data)?.reshaped(vec![data.shape[0], chosen.len()])
    }

    /// What operand `k`, if it is given, lists for some `gates`.
    fn parameters(&self, b: &mut Builder, k: usize, gates: Range<usize>) -> Result<Option<Tensor>> {
        let Some(lists) = self.call.optional(k) else { return Ok(None) };
        let list = self.own_part(b, lists)?;
        self.gates(b, &list, gates).map(Some)
    }

    /// The part of an operand that is for this direction.
    fn own_part(&self, b: &mut Builder, operand: &Tensor) -> Result<Tensor> {
        let rest = &operand.shape[1..];
        let index = |axis, k| if axis == 0 { self.direction } else { k };
        b.indexed(operand, [&[1], rest].concat(), index)?.reshaped(rest.into())
    }

    /// The part of the last axis that is for some `gates`.
    fn gates(&self, b: &mut Builder, data: &Tensor, gates: Range<usize>) -> Result<Tensor> {
        let last = data.rank() - 1;
        let shape = [&data.shape[..last], &[gates.len() * self.hidden]].concat();
        b.indexed(
            data,
            shape,
            |axis, k| if axis == last { gates.start * self.hidden + k } else { k },
        )
    }

    fn activate(&self, b: &mut Builder, k: usize, sums: &Tensor) -> Result<Tensor> {
        let sums = match self.call.float("clip")? {
            None => sums.clone(),
            Some(clip) if clip > 0.0 => within(b, sums, clip.into())?,
            Some(clip) => refuse!("`clip` is {clip}, and must be positive"),
        };
        self.activations[k].apply(b, &sums)
    }
}

/// 1 ⊖ `gate`.
fn complement(builder: &mut Builder, gate: &Tensor) -> Result<Tensor> {
    operation(builder, Sub, &Tensor::scalar(gate.element, 1.0), gate)
}

/// a ⊗ x ⊕ b ⊗ y.
fn blend(builder: &mut Builder, [a, x]: [&Tensor; 2], [b, y]: [&Tensor; 2]) -> Result<Tensor> {
    let (first, second) = (operation(builder, Mul, a, x)?, operation(builder, Mul, b, y)?);
    operation(builder, Add, &first, &second)
}

#[derive(Clone, Copy)]
enum Activation {
    Function(Unary),
    /// alpha ⊗ x ⊕ beta.
    Affine(f32, f32),
    /// alpha ⊗ tanh(beta ⊗ x).
    ScaledTanh(f32, f32),
    /// x where it is above alpha, and otherwise 0.
    Thresholded(f32),
}

/// The activations of each direction in turn. Each takes the next alpha and beta only if it has one.
fn activations(call: &Call, kind: Kind, directions: usize) -> Result<Vec<Activation>> {
    use Activation::*;
    let usual = kind.parts().2.repeat(directions);
    let Some(given) = call.attribute("activations", Attribute::STRINGS)? else {
        return Ok(usual.into_iter().map(Function).collect());
    };
    // The default of `RNN` has two, and exporters write it for one direction too.
    if given.strings.len() != usual.len() && (kind, given.strings.len()) != (Kind::Rnn, 2) {
        refuse!("it has {} `activations`, and needs {}", given.strings.len(), usual.len());
    }
    let mut alphas = call.floats("activation_alpha")?.unwrap_or_default().iter();
    let mut betas = call.floats("activation_beta")?.unwrap_or_default().iter();
    if alphas.clone().chain(betas.clone()).any(|number| !number.is_finite()) {
        refuse!("`activation_alpha` and `activation_beta` must be finite");
    }
    let (mut alpha, mut beta) = (|| alphas.next().copied(), || betas.next().copied());
    // Runtimes disagree on the defaults of the last three.
    let stated = |number: Option<f32>| required(number, "activation_alpha` or `activation_beta");
    let read = |name: &Vec<u8>| {
        let name = String::from_utf8_lossy(name);
        Ok(match &*name.to_lowercase() {
            "relu" => Function(Unary::Relu),
            "tanh" => Function(Unary::Tanh),
            "sigmoid" => Function(Unary::Sigmoid),
            "softsign" => Function(Unary::Softsign),
            "softplus" => Function(Unary::Softplus),
            "elu" => Function(Unary::Elu { alpha: alpha().unwrap_or(1.0).into() }),
            "leakyrelu" => Function(Unary::LeakyRelu { alpha: alpha().unwrap_or(0.01).into() }),
            "hardsigmoid" => Function(Unary::HardSigmoid {
                alpha: alpha().unwrap_or(0.2).into(),
                beta: beta().unwrap_or(0.5).into(),
            }),
            "affine" => Affine(stated(alpha())?, stated(beta())?),
            "scaledtanh" => ScaledTanh(stated(alpha())?, stated(beta())?),
            "thresholdedrelu" => Thresholded(stated(alpha())?),
            _ => refuse!("the activation {} is not supported", quote(&name)),
        })
    };
    given.strings[..usual.len()].iter().map(read).collect()
}

impl Activation {
    fn apply(self, b: &mut Builder, x: &Tensor) -> Result<Tensor> {
        let number = |number: f32| Tensor::scalar(x.element, number.into());
        match self {
            Self::Function(unary) => function(b, unary, x),
            Self::Affine(alpha, beta) => {
                let scaled = operation(b, Mul, &number(alpha), x)?;
                operation(b, Add, &scaled, &number(beta))
            }
            Self::ScaledTanh(alpha, beta) => {
                let scaled = operation(b, Mul, &number(beta), x)?;
                let bent = function(b, Unary::Tanh, &scaled)?;
                operation(b, Mul, &number(alpha), &bent)
            }
            Self::Thresholded(alpha) => {
                let is_above = operation(b, Less, &number(alpha), x)?;
                choose_by(b, &is_above, x, &number(0.0))
            }
        }
    }
}
