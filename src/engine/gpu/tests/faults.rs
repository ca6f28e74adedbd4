//! Work that is cut short or lost is never a result.

use std::sync::Arc;

use super::{Fault, available, full_job, general};
use crate::ErrorKind;
use crate::engine::gpu::devices::Card;
use crate::engine::gpu::layout::{self, Group, Part, Task};
use crate::engine::gpu::round::Round;
use crate::engine::gpu::worker::Worker;
use crate::engine::gpu::{Gpu, lock};
use crate::engine::tests::assert_matches_reference;
use crate::engine::tests::draw::Draw;
use crate::engine::{Engine, Job};

/// An engine on a device that no other test uses, and a batch for it.
fn private_engine() -> (Gpu, Vec<Job>) {
    let mut draw = Draw::new("fp16");
    let shared = general(&draw.arithmetic).unwrap();
    let card = Arc::new(Card::new(0, shared.workers[0].card.adapter.clone()));
    let gpu = Gpu { workers: vec![Worker::new(card, draw.arithmetic).unwrap()] };
    (gpu, vec![full_job(&mut draw, &[2, 5, 1], 500, 0.0)])
}

fn record<T: bytemuck::Pod>(round: &mut Round, index: u32) -> &mut T {
    let words = size_of::<T>() / 4;
    &mut bytemuck::cast_slice_mut(&mut round.heap[index as usize * words..][..words])[0]
}

/// One neuron's loop ends a turn early.
const CUT_LOOP: Fault = |_, round| {
    let part = record::<Group>(round, round.waves[0].groups.start).part;
    let tasks = record::<Part>(round, part).tasks;
    let neuron = record::<Task>(round, tasks + 1);
    assert_eq!(neuron.kind, layout::TASK_RELU);
    neuron.count -= 1;
};
/// Only the tally runs, on what an earlier round left behind.
const SKIP_DISPATCHES: Fault = |_, round| round.waves[0].phases = [0, 0, 1];
const LOSE_DEVICE: Fault = |context, _| context.device.destroy();
const INVALID_CALL: Fault = |_, round| round.waves[0].groups.end = u32::MAX;

#[test]
fn a_fault_that_repeats_is_an_error() {
    if !available() {
        return;
    }
    let (gpu, jobs) = private_engine();
    assert_matches_reference(&gpu, &jobs);
    for (faults, cause) in [
        ([CUT_LOOP, SKIP_DISPATCHES], "did not finish its work"),
        ([LOSE_DEVICE, INVALID_CALL], "failed twice"),
    ] {
        *lock(&gpu.workers[0].rig.faults) = faults.into();
        let error = gpu.run(&jobs, &|_, _| true).unwrap_err();
        assert_eq!(error.kind(), ErrorKind::Device);
        assert!(error.to_string().contains(cause), "{error}");
    }
}

#[test]
fn a_lost_device_is_replaced() {
    if !available() {
        return;
    }
    let (gpu, jobs) = private_engine();
    let first = gpu.workers[0].card.context().unwrap();
    *lock(&gpu.workers[0].rig.faults) = vec![LOSE_DEVICE];
    assert_matches_reference(&gpu, &jobs);
    assert!(first.check().is_err());
    assert!(!Arc::ptr_eq(&first, &gpu.workers[0].card.context().unwrap()));
}
