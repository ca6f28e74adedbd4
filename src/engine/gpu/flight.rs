//! A packet on the device, from its upload to its download.

use std::sync::atomic::{AtomicU32, Ordering};
use std::time::Instant;

use wgpu::BufferUsages;

use super::context::{Context, Download, Growing};
use super::layout::{BINDINGS, Dispatch, Store};
use super::lock;
use super::packet::Packet;
use super::shader::Shader;
use super::wave::Wave;
use crate::error::Result;

/// Drivers time submissions out, so one holds no more than this, however little work that is.
const SUBMISSION_DISPATCHES: usize = 32;

/// What a packet needs for itself. They are not used again after an error.
pub(super) struct Buffers {
    heap: Growing,
    tallies: Growing,
    outputs: Growing,
    download: Growing,
}

impl Buffers {
    fn new() -> Self {
        let results = BufferUsages::STORAGE | BufferUsages::COPY_SRC;
        Self {
            heap: Growing::new(BufferUsages::STORAGE | BufferUsages::COPY_DST),
            tallies: Growing::new(results | BufferUsages::COPY_DST),
            outputs: Growing::new(results),
            download: Growing::new(BufferUsages::MAP_READ | BufferUsages::COPY_DST),
        }
    }
}

pub(super) struct Flight {
    pub packet: Packet,
    pub ticket: u32,
    pub submitted: Instant,
    buffers: Buffers,
    download: Download,
}

impl Flight {
    /// Submits all of `packet`, and does not wait for it.
    pub fn launch(context: &Context, packet: Packet) -> Result<Self> {
        static TICKETS: AtomicU32 = AtomicU32::new(1);
        // Consecutive tickets lie far apart, so that no lost work can make up for a stale one.
        // Each has 20 bits, so that no count wraps.
        let ticket = TICKETS.fetch_add(1, Ordering::Relaxed).wrapping_mul(0x9e37_79b9) >> 12 | 1;
        let dispatches = dispatches(context, &packet, ticket)?;

        let Context { device, queue, .. } = context;
        let mut buffers = lock(&context.idle_buffers).pop().unwrap_or_else(Buffers::new);
        let result_words = packet.tally_words + packet.output_words;
        let heap = buffers.heap.fit(device, packet.heap.words.len());
        let tallies = buffers.tallies.fit(device, packet.tally_words);
        let outputs = buffers.outputs.fit(device, packet.output_words + packet.resident_words);
        let results = buffers.download.fit(device, result_words);
        queue.write_buffer(&heap, 0, bytemuck::cast_slice(&packet.heap.words));
        context.check()?;

        let mut shared_memory = lock(&context.memory);
        let most_memory = packet.waves.iter().map(|wave| wave.memory).max().unwrap_or(0);
        let memory = shared_memory.fit(device, most_memory);
        let bindings = bind(context, |store| match store {
            Store::Heap => &heap,
            Store::Memory => &memory,
            Store::Tallies => &tallies,
            Store::Outputs => &outputs,
        });
        let (submitted, tally_bytes) = (Instant::now(), 4 * packet.tally_words as u64);
        let mut encoder = context.encoder();
        encoder.clear_buffer(&tallies, 0, Some(tally_bytes));
        let (mut pending, mut pending_work) = (0, 0);
        for (pipeline, dispatch, groups, work) in dispatches {
            let is_full = pending_work > 0 && pending_work + work > packet.budget.work;
            if is_full || pending == SUBMISSION_DISPATCHES {
                queue.submit([std::mem::replace(&mut encoder, context.encoder()).finish()]);
                context.check()?;
                (pending, pending_work) = (0, 0);
            }
            let mut pass = encoder.begin_compute_pass(&wgpu::ComputePassDescriptor::default());
            pass.set_pipeline(&pipeline);
            pass.set_bind_group(0, &bindings, &[]);
            pass.set_immediates(0, bytemuck::bytes_of(&dispatch));
            pass.dispatch_workgroups(groups, 1, 1);
            (pending, pending_work) = (pending + 1, pending_work + work);
        }
        encoder.copy_buffer_to_buffer(&tallies, 0, &results, 0, tally_bytes);
        if packet.output_words > 0 {
            let bytes = 4 * packet.output_words as u64;
            encoder.copy_buffer_to_buffer(&outputs, 0, &results, tally_bytes, bytes);
        }
        queue.submit([encoder.finish()]);
        drop(shared_memory);
        let download = context.download(results, result_words)?;
        Ok(Self { packet, ticket, submitted, buffers, download })
    }

    pub fn has_landed(&self, context: &Context) -> Result<bool> {
        self.download.is_ready(context)
    }

    /// Shows `reader` the tallies and the outputs of a flight that has landed.
    pub fn read<T>(
        &self,
        context: &Context,
        reader: impl FnOnce(&[u32], &[u32]) -> Result<T>,
    ) -> Result<T> {
        self.download.read(context, |words| {
            let (tallies, outputs) = words.split_at(self.packet.tally_words);
            reader(tallies, outputs)
        })
    }

    /// Leaves its buffers to the next packet.
    pub fn retire(self, context: &Context) {
        lock(&context.idle_buffers).push(self.buffers);
    }
}

/// Each dispatch of a packet, with its pipeline, its number of workgroups and its work.
fn dispatches(
    context: &Context,
    packet: &Packet,
    ticket: u32,
) -> Result<Vec<(wgpu::ComputePipeline, Dispatch, u32, u64)>> {
    let mut dispatches = Vec::new();
    for Wave { kernels, generated, sifts, tally_phases, parts, groups, work, .. } in &packet.waves {
        let mut push = |pipeline, phase, work| {
            let (first_part, parts) = (parts.start, parts.len() as u32);
            let dispatch = Dispatch { first_part, parts, phase, ticket, zero: 0 };
            dispatches.push((pipeline, dispatch, *groups as u32, work));
        };
        for (phase, &kernel) in (0..).zip(kernels) {
            push(context.pipeline(Shader::Evaluate(kernel))?, phase, *work);
        }
        // A sieve takes two passes, and a generated kernel does all else in the first.
        for (phase, work) in (0..).zip([*work, 0]) {
            match generated {
                Some(kernel) if *sifts || phase == 0 => push(kernel.pipeline.clone(), phase, work),
                None if *sifts => push(context.pipeline(Shader::Sieve)?, phase, work),
                _ => {}
            }
        }
        for phase in (0..*tally_phases).filter(|_| generated.is_none()) {
            push(context.pipeline(Shader::Tally)?, phase, 0);
        }
    }
    Ok(dispatches)
}

fn bind<'a>(context: &Context, buffer: impl Fn(Store) -> &'a wgpu::Buffer) -> wgpu::BindGroup {
    let entry = |(binding, (_, _, store))| wgpu::BindGroupEntry {
        binding,
        resource: buffer(store).as_entire_binding(),
    };
    let entries: Vec<_> = (0..).zip(BINDINGS).map(entry).collect();
    let layout = &context.bindings;
    context.device.create_bind_group(&wgpu::BindGroupDescriptor {
        label: None,
        layout,
        entries: &entries,
    })
}
