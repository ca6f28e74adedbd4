//! Work that is cut short or lost is never a result.

use std::sync::Arc;

use super::{Fault, available, full_job, private, session};
use crate::ErrorKind;
use crate::engine::gpu::layout::{self, Bundle, Part, words};
use crate::engine::gpu::packet::{Budget, Packet};
use crate::engine::gpu::{Gpu, lock};
use crate::engine::tests::assert_matches_reference;
use crate::engine::tests::draw::Draw;
use crate::engine::{Engine, Job, Points, Values};
use crate::watch::Watch;

fn private_engine() -> (Gpu, Vec<Job>) {
    (private(), vec![full_job(&mut Draw::new("bf16"), &[2, 5, 1], 500, 0.0)])
}

fn record<T: bytemuck::Pod>(packet: &mut Packet, index: u32) -> &mut T {
    let record = &mut packet.heap.words[index as usize * words::<T>()..][..words::<T>()];
    &mut bytemuck::cast_slice_mut(record)[0]
}

/// One bundle's loop ends a turn early.
const CUT_LOOP: Fault = |_, packet| {
    let job = record::<Part>(packet, packet.waves[0].parts.start).job;
    let first = record::<layout::Job>(packet, job).bundles;
    record::<Bundle>(packet, first).length -= 1;
};
/// Only the tally runs, on what an earlier packet left behind.
const SKIP_DISPATCHES: Fault = |_, packet| packet.waves[0].kernels.clear();
const LOSE_DEVICE: Fault = |context, _| context.device.destroy();
const INVALID_CALL: Fault = |_, packet| packet.waves[0].groups = 1 << 31;
const NO_FAULT: Fault = |_, _| {};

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
        *lock(&session(&gpu).rig.faults) = faults.into();
        let error = gpu.run(&jobs, &Watch::default()).unwrap_err();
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
    let first = gpu.runners[0].card.context().unwrap();
    *lock(&session(&gpu).rig.faults) = vec![LOSE_DEVICE];
    assert_matches_reference(&gpu, &jobs);
    assert!(first.check().is_err());
    assert!(!Arc::ptr_eq(&first, &gpu.runners[0].card.context().unwrap()));
}

#[test]
fn a_lost_device_loses_no_finished_work() {
    if !available() {
        return;
    }
    let (gpu, mut jobs) = private_engine();
    let mut draw = Draw::new("bf16");
    let rows = Values::new(draw.format, (0..2 * 1000).map(|_| draw.value(0.1)));
    jobs[0].points = Points::Rows(rows);
    // A packet has room for the outputs of 100 points, so the job takes ten.
    let budget = Budget { heap: 1 << 20, results: 110, memory: 1 << 20, work: 1 << 30 };
    let rig = Arc::clone(&session(&gpu).rig);
    rig.budget.set(budget).unwrap();
    *lock(&rig.faults) = [&[NO_FAULT; 20][..], &[LOSE_DEVICE], &[NO_FAULT; 8]].concat();
    assert_matches_reference(&gpu, &jobs);
    // Only the packet that met the loss, and the one that was still in flight, ran twice.
    assert_eq!(29 - lock(&rig.faults).len(), 10 + 2);
}
