//! Running tiles on an engine: in batches, through a queue, with a sample repeated on a second engine.

mod batch;
mod entry;
mod pipeline;
mod sampler;
mod sifting;

pub(crate) use pipeline::Pipeline;
