//! Reading a kernel's results straight from its slots, since on a software adapter the tally would
//! take longer than the kernel.

use std::sync::Arc;

use wgpu::BufferUsages;

use crate::engine::gpu::batch::Batch;
use crate::engine::gpu::context::Growing;
use crate::engine::gpu::flight::Flight;
use crate::engine::gpu::kernel::Kernel;
use crate::engine::gpu::layout::{GROUP_POINTS, POINT_HANDED_BACK, SLOT_STATUS, canonical};
use crate::engine::gpu::lock;
use crate::engine::gpu::packet::Budget;
use crate::engine::gpu::session::Session;
use crate::engine::gpu::tests::{private, session};
use crate::engine::{Job, Request, wait_until};
use crate::watch::Watch;

pub(super) struct SlotReader {
    session: Arc<Session>,
    download: Growing,
}

impl SlotReader {
    pub fn new(kernel: Kernel) -> Self {
        let session = session(&private()).with_only(kernel);
        let copies = BufferUsages::COPY_SRC | BufferUsages::COPY_DST;
        *lock(&session.context.memory) = Growing::new(BufferUsages::STORAGE | copies);
        let one_wave = Budget { heap: 1 << 25, results: 1 << 25, memory: 1 << 25, work: 1 << 40 };
        session.rig.budget.set(one_wave).unwrap();
        Self { session, download: Growing::new(BufferUsages::MAP_READ | BufferUsages::COPY_DST) }
    }

    /// Shows `reader` the slots of all points. They are then cleared, so no later run can pass on them.
    fn run<T>(&mut self, job: &Job, reader: impl FnOnce(&[u32]) -> T) -> T {
        let context = &self.session.context;
        let mut batch = Batch::new(Arc::clone(&self.session), vec![Request::of(job, false)]);
        batch.choose_kernels().unwrap();
        let mut packet = batch.next_packet().unwrap();
        let [wave] = &mut packet.waves[..] else { panic!("the job should fit in one wave") };
        wave.tally_phases = 0;
        let words = wave.memory;
        let _flight = Flight::launch(context, packet).unwrap();

        let memory = lock(&context.memory).fit(&context.device, words);
        let copy = self.download.fit(&context.device, words);
        let mut encoder = context.encoder();
        encoder.copy_buffer_to_buffer(&memory, 0, &copy, 0, 4 * words as u64);
        encoder.clear_buffer(&memory, 0, Some(4 * words as u64));
        context.queue.submit([encoder.finish()]);
        let download = context.download(copy, words).unwrap();
        wait_until(&Watch::default(), || download.is_ready(context)).unwrap();
        download.read(context, |slots| Ok(reader(slots))).unwrap()
    }

    /// Compares each output of a job with `right`. Returns how many points were handed back instead.
    pub fn compare(&mut self, job: &Job, right: &[f32]) -> usize {
        let (tape, width) = (self.session.tape(&job.program).unwrap(), job.program.outputs());
        assert_eq!(right.len(), job.len() * width);
        let output_slots = &tape.words[tape.output_names as usize..][..width];
        let (group, kernel) = (GROUP_POINTS as usize, self.session.kernels);
        self.run(job, |slots| {
            let mut handed_back = 0;
            for (point, right) in right.chunks(width).enumerate() {
                let column = &slots[point / group * group * tape.slots + point % group..];
                let read = |slot: u32| column[slot as usize * group];
                if read(SLOT_STATUS) & POINT_HANDED_BACK != 0 {
                    handed_back += 1;
                    continue;
                }
                for (k, (&slot, &right)) in output_slots.iter().zip(right).enumerate() {
                    assert!(
                        read(slot) == canonical(right),
                        "{kernel:?}: output {k} of point {point} is {:e}, not {right:e}, in {:?}",
                        f32::from_bits(read(slot)),
                        job.program,
                    );
                }
            }
            handed_back
        })
    }
}
