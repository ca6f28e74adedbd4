//! Whether an open axis is a batch: the model must treat each entry of a longer one just as it does
//! the only one. A sum over time doesn't, nor does a positional encoding.

use std::collections::{HashMap, HashSet};
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher, Hash};

use super::axes::OpenAxis;
use super::tensor;
use crate::error::{Result, refuse};
use crate::model::Network;
use crate::number::Format;
use crate::program::{Instruction, Operation, Program, Sum, ValueId};
use crate::watch::Watch;

/// A batch is tried with as many entries as stay within this size, which takes some milliseconds.
const TRIED_SIZE: u64 = 1 << 15;
const MAX_TRIED_ENTRIES: u64 = 64;

/// A model, as it was read with some lengths for its open axes.
pub(super) struct Reading {
    pub network: Network,
    /// The open axes that were given none, and are taken as batches of one.
    pub batches: Vec<OpenAxis>,
    /// The shape of each image that windows slide over.
    pub images: Vec<Vec<usize>>,
}

impl Reading {
    /// `read` reads the model again, with so many entries in each batch.
    pub fn check_batches(&self, watch: &Watch, read: impl Fn(usize) -> Result<Self>) -> Result<()> {
        if self.batches.is_empty() {
            return Ok(());
        }
        // A model that has no program is refused by each run, with the cause.
        let Some((size, alone)) = unless_refused(formulas(&self.network, &self.batches, watch))?
        else {
            return Ok(());
        };
        let entries = (TRIED_SIZE / size).clamp(2, MAX_TRIED_ENTRIES) as usize;
        // A model that takes no batch of two has the length 1 built in.
        let mut longer = unless_refused(read(entries))?;
        if longer.is_none() && entries > 2 {
            longer = unless_refused(read(2))?;
        }
        let Some(longer) = longer else { return Ok(()) };
        // Windows that slide along the axis may reach further than any length that is tried.
        if longer.images == self.images
            && unless_refused(formulas(&longer.network, &self.batches, watch))?
                .is_none_or(|(_, each)| each == alone)
        {
            return Ok(());
        }
        let mut flags = Vec::from_iter(self.batches.iter().map(OpenAxis::flag));
        flags.dedup();
        refuse!(
            "the model combines values along an open axis, or tells them apart by their place, so that \
             is no batch; give the length that you use with {}, or export the model with a fixed shape",
            flags.join(" or ")
        )
    }
}

/// `None` where the model is at fault. A stop or a lack of memory says nothing about the model.
fn unless_refused<T>(outcome: Result<T>) -> Result<Option<T>> {
    match outcome {
        Err(error) if error.is_stop() || error.is_lack_of_memory() => Err(error),
        other => Ok(other.ok()),
    }
}

/// How a value is computed, whichever entry of the batch it belongs to.
#[derive(Clone, Copy)]
struct Formula {
    hash: u64,
    /// The entry that it reads, if it reads any.
    entry: Option<usize>,
}

impl Formula {
    /// The hash records whether two entries meet, which they never do in a batch of one.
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

/// The size of the network's program, and the hashes of the outputs' formulas.
fn formulas(network: &Network, batches: &[OpenAxis], watch: &Watch) -> Result<(u64, HashSet<u64>)> {
    let (program, _) = Program::lower_on(network, Some(Format::FP64.into()), None, watch)?;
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
        watch.check()?;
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
    Ok((
        program.cost().max(program.values() as u64),
        program.outputs.iter().map(|&output| all[output as usize].hash).collect(),
    ))
}

fn hash_of(parts: impl Hash) -> u64 {
    BuildHasherDefault::<DefaultHasher>::default().hash_one(parts)
}
