//! The axes whose lengths a model's inputs leave open. Only the batch may go without a length, since
//! what holds for a batch of one holds for any.

use std::collections::{HashMap, HashSet};
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher, Hash};

use super::proto::Dimension;
use super::tensor;
use crate::error::{Result, excerpt, refuse};
use crate::model::{Labels, Network};
use crate::number::Format;
use crate::program::{Instruction, Operation, Program, Sum, ValueId};

/// An axis with one of these in its name is no batch, even if it is the first.
const WORDS_FOR_TIME: [&str; 6] = ["time", "seq", "len", "step", "frame", "token"];
/// A batch is tried with as many entries as stay within this work, which takes some milliseconds.
const TRIED_WORK: u64 = 1 << 15;
const MAX_TRIED_ENTRIES: u64 = 64;

/// An open axis of an input.
#[derive(Clone)]
pub(super) struct OpenAxis {
    input: String,
    pub position: usize,
    /// The name that the model gives it, unless that is empty.
    name: Option<String>,
}

impl OpenAxis {
    /// The name that every axis has, as in `x:1`.
    pub fn place(&self) -> String {
        format!("{}:{}", self.input, self.position)
    }

    /// How the user gives it a length.
    pub fn flag(&self) -> String {
        format!("--axis {}=N", excerpt(&self.name.clone().unwrap_or_else(|| self.place()), 100))
    }
}

/// The shape of `input`, and the axis in it that has length 1 for being taken as the batch: the
/// one that is called so, or else the first, unless that is called a time. `labels` has the given
/// lengths, and notes those used.
pub(super) fn shape(
    input: &str,
    declared: &[Dimension],
    labels: &mut Labels,
) -> Result<(Vec<usize>, Option<OpenAxis>)> {
    let is_called = |axis: &Dimension, word: &str| axis.dim_param.to_lowercase().contains(word);
    let is_time = |axis: &Dimension| WORDS_FOR_TIME.iter().any(|word| is_called(axis, word));
    let first = declared.first().filter(|axis| !is_time(axis)).map(|_| 0);
    let batch_position = declared.iter().position(|axis| is_called(axis, "batch")).or(first);
    let (mut lengths, mut batch, mut missing) = (Vec::new(), None, Vec::new());
    for (position, Dimension { dim_value, dim_param }) in declared.iter().enumerate() {
        if let Some(length) = dim_value.filter(|&length| length > 0) {
            lengths.push(length);
            continue;
        }
        let name = (!dim_param.is_empty()).then(|| dim_param.clone());
        let axis = OpenAxis { input: input.into(), position, name };
        let names = [axis.place()].into_iter().chain(axis.name.clone());
        let given = Vec::from_iter(names.filter(|name| labels.axis_lengths.contains_key(name)));
        lengths.push(given.first().map_or(1, |name| labels.axis_lengths[name] as i64));
        match given.is_empty() {
            false => labels.axes_found.extend(given),
            true if Some(position) == batch_position => batch = Some(axis),
            true => missing.push(axis),
        }
    }
    let shape = tensor::shape(&lengths)?;
    if !missing.is_empty() {
        let flags = Vec::from_iter(missing.iter().map(OpenAxis::flag)).join(" ");
        refuse!(
            "only its batch may have no fixed length; give the length that you use with {flags}, or \
             export the model with a fixed shape"
        );
    }
    Ok((shape, batch))
}

/// Refuses the `batches` of `single` unless the model treats each entry of a longer batch just as it
/// does the only one. A sum over time doesn't, nor does a positional encoding.
///
/// `read` reads the model again, with so many entries in each batch.
pub(super) fn check_batches(
    single: &Network,
    batches: &[OpenAxis],
    read: impl Fn(usize) -> Result<Network>,
) -> Result<()> {
    // A model that has no program is refused by each run, with the cause.
    let Some((work, alone)) = formulas(single, batches) else { return Ok(()) };
    let entries = (TRIED_WORK / work).clamp(2, MAX_TRIED_ENTRIES) as usize;
    let is_batch = match read(entries) {
        Ok(longer) => formulas(&longer, batches).is_none_or(|(_, each)| each == alone),
        // A model that takes no batch of two has the length 1 built in.
        Err(_) => entries == 2 || read(2).is_err(),
    };
    if is_batch {
        return Ok(());
    }
    let mut flags = Vec::from_iter(batches.iter().map(OpenAxis::flag));
    flags.dedup();
    refuse!(
        "the model combines values along an open axis, or tells them apart by their place, so that is \
         no batch; give the length that you use with {}, or export the model with a fixed shape",
        flags.join(" or ")
    )
}

/// How a value is computed, whichever entry of the batch it belongs to.
#[derive(Clone, Copy)]
struct Formula {
    hash: u64,
    /// The entry that it reads, if it reads any.
    entry: Option<usize>,
}

impl Formula {
    /// Where it reads two entries, its hash is none that the formulas of a batch of one can have.
    fn of_list(members: impl Iterator<Item = Self>) -> Self {
        members.fold(Self { hash: 0, entry: None }, |list, next| {
            let is_mixed = list.entry.zip(next.entry).is_some_and(|(a, b)| a != b);
            Self {
                hash: hash_of((list.hash, next.hash, is_mixed)),
                entry: list.entry.or(next.entry),
            }
        })
    }

    fn then(self, step: impl Hash) -> Self {
        Self { hash: hash_of((self.hash, step)), ..self }
    }
}

/// The work of one point, and the hashes of the outputs' formulas.
fn formulas(network: &Network, batches: &[OpenAxis]) -> Option<(u64, HashSet<u64>)> {
    let (program, _) = Program::lower(network, Some(Format::FP64.into())).ok()?;
    let mut all = Vec::with_capacity(program.values());
    for port in &network.labels.inputs {
        let batch = batches.iter().find(|axis| axis.input == port.name).map(|axis| axis.position);
        let along = batch.map(|axis| (tensor::strides(&port.shape)[axis], port.shape[axis]));
        all.extend((0..port.size()).map(|k| match along {
            Some((stride, entries)) => Formula {
                hash: hash_of((&port.name, k / stride / entries, k % stride)),
                entry: Some(k / stride % entries),
            },
            None => Formula { hash: hash_of((&port.name, k)), entry: None },
        }));
    }
    all.extend(program.constants.iter().map(|value| Formula { hash: hash_of(value), entry: None }));
    for Instruction { operation, sources, .. } in &program.instructions {
        let reading =
            |sources: &[ValueId]| Formula::of_list(sources.iter().map(|&v| all[v as usize]));
        let results: Vec<_> = match operation {
            Operation::Dot(dot) => {
                // Neurons share their sources and their weights, so each stretch is hashed once.
                let (mut of_sources, mut of_weights) = (HashMap::new(), HashMap::new());
                let activation = hash_of(format!("{:?}", dot.activation));
                let neuron = |sum: &Sum| {
                    let read = of_sources
                        .entry(sum.sources())
                        .or_insert_with(|| reading(&sources[sum.sources()]));
                    let weights = of_weights
                        .entry(sum.weights())
                        .or_insert_with(|| hash_of(&dot.weights[sum.weights()]));
                    read.then((*weights, sum.bias, activation))
                };
                dot.sums().iter().map(neuron).collect()
            }
            other => {
                let rule = hash_of(format!("{other:?}"));
                sources.chunks(other.run_length()).map(|run| reading(run).then(rule)).collect()
            }
        };
        all.extend(results);
    }
    Some((
        program.cost(),
        program.outputs.iter().map(|&output| all[output as usize].hash).collect(),
    ))
}

fn hash_of(parts: impl Hash) -> u64 {
    BuildHasherDefault::<DefaultHasher>::default().hash_one(parts)
}
