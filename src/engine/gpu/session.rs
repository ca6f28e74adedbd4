//! Runs rounds on an open device, for one arithmetic.

use std::ops::Range;
use std::sync::atomic::{AtomicU32, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Instant;

use wgpu::BufferUsages;

use super::context::{Context, Growing};
use super::kernel::{self, Kernel};
use super::layout::{BINDINGS, Dispatch, SETTINGS_BINDING, Settings, Store};
use super::lock;
use super::round::{Budget, Round};
use crate::engine::Tally;
use crate::error::Result;
use crate::number::Arithmetic;

/// Drivers time submissions out, so one holds no more than this, however little work that is.
const SUBMISSION_DISPATCHES: usize = 48;

pub(super) struct Session {
    pub context: Arc<Context>,
    arithmetic: Arithmetic,
    settings: wgpu::Buffer,
    idle: Mutex<Vec<Buffers>>,
}

/// What one call needs for itself.
pub(super) struct Buffers {
    heap: Growing,
    tallies: Growing,
    outputs: Growing,
    download: Growing,
}

impl Session {
    pub fn new(context: Arc<Context>, arithmetic: Arithmetic) -> Self {
        let descriptor = wgpu::BufferDescriptor {
            label: None,
            size: size_of::<Settings>() as u64,
            usage: BufferUsages::UNIFORM | BufferUsages::COPY_DST,
            mapped_at_creation: false,
        };
        let settings = context.device.create_buffer(&descriptor);
        context.queue.write_buffer(
            &settings,
            0,
            bytemuck::bytes_of(&kernel::settings(&arithmetic)),
        );
        Self { context, arithmetic, settings, idle: Mutex::default() }
    }

    /// Lends buffers from the pool. They are not used again after an error.
    pub fn with_buffers<T>(&self, task: impl FnOnce(&mut Buffers) -> Result<T>) -> Result<T> {
        let mut buffers = lock(&self.idle).pop().unwrap_or_else(|| Buffers {
            heap: Growing::new(BufferUsages::STORAGE | BufferUsages::COPY_DST),
            tallies: Growing::new(
                BufferUsages::STORAGE | BufferUsages::COPY_SRC | BufferUsages::COPY_DST,
            ),
            outputs: Growing::new(BufferUsages::STORAGE | BufferUsages::COPY_SRC),
            download: Growing::new(BufferUsages::MAP_READ | BufferUsages::COPY_DST),
        });
        let result = task(&mut buffers)?;
        lock(&self.idle).push(buffers);
        Ok(result)
    }

    /// Runs a round, and adds to the tallies of its jobs. Returns when its submission began.
    pub fn run(
        &self,
        round: &Round,
        budget: &Budget,
        buffers: &mut Buffers,
        tallies: &mut [Tally],
    ) -> Result<Instant> {
        static TICKETS: AtomicU32 = AtomicU32::new(1);
        let Context { device, queue, .. } = &*self.context;
        // Consecutive tickets lie far apart, so that no lost work can make up for a stale one.
        let ticket = TICKETS.fetch_add(1, Ordering::Relaxed).wrapping_mul(0x9e37_79b9);
        let kernels =
            |variant| [Kernel::Load, Kernel::evaluating(&self.arithmetic, variant), Kernel::Tally];
        let mut dispatches = Vec::new();
        for waves in round.waves.chunk_by(|a, b| a.variant == b.variant) {
            let pipelines = kernels(waves[0].variant).map(|kernel| self.context.pipeline(kernel));
            for wave in waves {
                for (pipeline, phases) in pipelines.iter().zip(wave.phases) {
                    dispatches.extend((0..phases).map(|phase| (wave, pipeline.clone(), phase)));
                }
            }
        }
        let heap = buffers.heap.fit(device, round.heap.len());
        let counts = buffers.tallies.fit(device, round.tally_words);
        let outputs = buffers.outputs.fit(device, round.output_words);
        let download = buffers.download.fit(device, round.tally_words);
        let tally_bytes = 4 * round.tally_words as u64;
        queue.write_buffer(&heap, 0, bytemuck::cast_slice(&round.heap));
        self.context.check()?;

        let mut shared = lock(&self.context.scratch);
        let scratch =
            shared.fit(device, round.waves.iter().map(|wave| wave.scratch).max().unwrap_or(0));
        let bindings = self.bind(|store| match store {
            Store::Heap => &heap,
            Store::Scratch => &scratch,
            Store::Tallies => &counts,
            Store::Outputs => &outputs,
        });
        let started = Instant::now();
        let mut encoder = self.context.encoder();
        encoder.clear_buffer(&counts, 0, Some(tally_bytes));
        let (mut pending, mut pending_work) = (0, 0);
        for (wave, pipeline, phase) in dispatches {
            // A wave's work counts once for each of its three kernels.
            if pending == SUBMISSION_DISPATCHES || pending_work > 3 * budget.work {
                queue.submit([std::mem::replace(&mut encoder, self.context.encoder()).finish()]);
                self.context.check()?;
                (pending, pending_work) = (0, 0);
            }
            let dispatch = Dispatch { first_group: wave.groups.start, phase, ticket };
            let mut pass = encoder.begin_compute_pass(&wgpu::ComputePassDescriptor::default());
            pass.set_pipeline(&pipeline);
            pass.set_bind_group(0, &bindings, &[]);
            pass.set_immediates(0, bytemuck::bytes_of(&dispatch));
            pass.dispatch_workgroups(wave.groups.end - wave.groups.start, 1, 1);
            (pending, pending_work) = (pending + 1, pending_work + wave.work);
        }
        encoder.copy_buffer_to_buffer(&counts, 0, &download, 0, tally_bytes);
        queue.submit([encoder.finish()]);
        drop(shared);

        self.context.read(&download, round.tally_words, |words| {
            round
                .shares
                .iter()
                .try_for_each(|share| share.read(words, ticket, &mut tallies[share.job]))
        })??;
        Ok(started)
    }

    /// Reads ranges of the last round's raw outputs, and hands each to `take` with its number.
    pub fn download(
        &self,
        ranges: &[Range<usize>],
        buffers: &mut Buffers,
        mut take: impl FnMut(usize, &[f32]),
    ) -> Result<()> {
        let words = ranges.iter().map(Range::len).sum();
        if words == 0 {
            return Ok(());
        }
        let outputs = buffers.outputs.fit(&self.context.device, 0);
        let download = buffers.download.fit(&self.context.device, words);
        let (mut encoder, mut offset) = (self.context.encoder(), 0);
        for run in ranges.chunk_by(|a, b| a.end == b.start) {
            let bytes = 4 * run.iter().map(Range::len).sum::<usize>() as u64;
            encoder.copy_buffer_to_buffer(
                &outputs,
                4 * run[0].start as u64,
                &download,
                offset,
                bytes,
            );
            offset += bytes;
        }
        self.context.queue.submit([encoder.finish()]);
        self.context.read(&download, words, |mut words| {
            for (number, range) in ranges.iter().enumerate() {
                let (own, rest) = words.split_at(range.len());
                take(number, bytemuck::cast_slice(own));
                words = rest;
            }
        })
    }

    fn bind<'a>(&'a self, buffer: impl Fn(Store) -> &'a wgpu::Buffer) -> wgpu::BindGroup {
        let storage = (0..).zip(BINDINGS).map(|(binding, (.., store))| (binding, buffer(store)));
        let entries: Vec<_> = storage
            .chain([(SETTINGS_BINDING, &self.settings)])
            .map(|(binding, buffer)| wgpu::BindGroupEntry {
                binding,
                resource: buffer.as_entire_binding(),
            })
            .collect();
        let layout = &self.context.bindings;
        self.context.device.create_bind_group(&wgpu::BindGroupDescriptor {
            label: None,
            layout,
            entries: &entries,
        })
    }
}
