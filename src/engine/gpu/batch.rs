//! A batch of jobs on its way through one device, a few packets at a time.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Instant;

use super::flight::Flight;
use super::lock;
use super::packet::{Packed, Packet, Share};
use super::session::Session;
use super::settle::settle;
use super::tape::Tape;
use crate::engine::{Job, Outcome, Tally, Usage, Values};
use crate::error::{Error, Result};
use crate::number::Extent;

/// While the host reads one packet of a batch, the device has another to run.
const FLIGHTS: usize = 2;

/// A job, and whether its outputs are wanted beside its tally.
#[derive(Clone, Debug)]
pub(crate) struct Request {
    pub job: Job,
    pub wants_outputs: bool,
}

pub(super) struct Batch {
    pub session: Arc<Session>,
    pub usage: Usage,
    jobs: Vec<Job>,
    tapes: Vec<Arc<Tape>>,
    waiting: VecDeque<Share>,
    flights: VecDeque<Flight>,
    /// What the packets that have landed add up to.
    tallies: Vec<Tally>,
    outputs: Vec<Option<Vec<f32>>>,
}

/// What a packet brought back for one share.
enum Returned {
    Tally(Tally, Vec<u32>),
    /// More points were handed back than the list holds.
    Overflow,
}

impl Batch {
    pub fn new(session: Arc<Session>, requests: Vec<Request>) -> Self {
        let (usage, jobs, tapes, waiting, flights, tallies, outputs) = Default::default();
        let mut batch = Self { session, usage, jobs, tapes, waiting, flights, tallies, outputs };
        for (index, Request { job, wants_outputs }) in requests.into_iter().enumerate() {
            let (points, width) = (0..job.len(), job.program.outputs());
            let extents = vec![Extent::empty(); width];
            batch.tallies.push(Tally { non_finite: 0, digest: 0, extents });
            batch.outputs.push(wants_outputs.then(|| vec![0.0; points.len() * width]));
            let share = Share { job: index, points, wants_outputs, may_hand_back_all: false };
            batch.waiting.push_back(share);
            batch.jobs.push(job);
        }
        batch.write_tapes();
        batch
    }

    /// Goes on with another session. Only the packets that have not been read run again.
    pub fn restart(&mut self, session: Arc<Session>) {
        let lost = self.flights.drain(..).flat_map(|flight| flight.packet.shares);
        self.waiting.extend(lost.map(|packed| packed.share));
        self.session = session;
        self.write_tapes();
    }

    fn write_tapes(&mut self) {
        self.tapes = self.session.tapes(&self.jobs);
        // Neighbours that use the same kernels can share dispatches.
        let order =
            |share: &Share| (self.tapes[share.job].main_kernel(), &self.tapes[share.job].kernels);
        self.waiting.make_contiguous().sort_by_key(order);
    }

    /// Reads the packets that have landed, and launches more. Returns whether the batch is done.
    pub fn advance(&mut self) -> Result<bool> {
        loop {
            while self.flights.len() < FLIGHTS && !self.waiting.is_empty() {
                self.launch()?;
            }
            match self.flights.front() {
                None => return Ok(true),
                Some(flight) if !flight.has_landed(&self.session.context)? => return Ok(false),
                Some(_) => self.land()?,
            }
        }
    }

    pub fn into_outcomes(self) -> Vec<Outcome> {
        let outputs = self.outputs.into_iter().map(|outputs| outputs.map(Values::Narrow));
        self.tallies
            .into_iter()
            .zip(outputs)
            .map(|(tally, outputs)| Outcome { tally, outputs })
            .collect()
    }

    fn launch(&mut self) -> Result<()> {
        let kernel = self.tapes[self.waiting[0].job].main_kernel();
        let mut packet = Packet::new(kernel, self.session.budget(kernel));
        while let Some(share) = self.waiting.front_mut() {
            let (job, tape) = (&self.jobs[share.job], &self.tapes[share.job]);
            let room = packet.room(share, job, tape);
            // A share is split only if it doesn't fit in a packet of its own.
            if room < share.points.len() && !packet.shares.is_empty() {
                break;
            }
            let end = share.points.start + room.clamp(1, share.points.len());
            packet.push(Share { points: share.points.start..end, ..*share }, job, tape);
            share.points.start = end;
            if !share.points.is_empty() {
                break;
            }
            self.waiting.pop_front();
        }
        packet.close();
        #[cfg(test)]
        self.session.rig.tamper(&self.session.context, &mut packet);
        let shares: Vec<_> = packet.shares.iter().map(|packed| packed.share.clone()).collect();
        let flight = Flight::launch(&self.session.context, packet);
        self.flights.push_back(flight.inspect_err(|_| self.waiting.extend(shares))?);
        Ok(())
    }

    /// Takes in the first flight. After an error, nothing of it has counted.
    fn land(&mut self) -> Result<()> {
        let (session, flight) = (Arc::clone(&self.session), &self.flights[0]);
        let (packet, landed) = (&flight.packet, Instant::now());
        let returned = flight.read(&session.context, |tallies, outputs| {
            let read = |packed: &Packed| {
                packed.check_work(tallies, flight.ticket)?;
                let Share { job, ref points, may_hand_back_all, .. } = packed.share;
                if let Some(kept) = &mut self.outputs[job] {
                    let first = points.start * self.jobs[job].program.outputs();
                    let values = bytemuck::cast_slice(&outputs[packed.outputs.clone()]);
                    kept[first..][..values.len()].copy_from_slice(values);
                }
                match packed.handed_back(tallies) {
                    Some(list) if list.iter().all(|&point| points.contains(&(point as usize))) => {
                        Ok(Returned::Tally(packed.tally(tallies), list.to_vec()))
                    }
                    None if !may_hand_back_all => Ok(Returned::Overflow),
                    _ => Err(Error::device("it handed back points that it was not given")),
                }
            };
            packet.shares.iter().map(read).collect::<Result<Vec<_>>>()
        })?;
        lock(&session.paces).record(packet.kernel, packet.work, flight.submitted, landed);
        self.usage.bytes_read_back += 4 * (packet.tally_words + packet.output_words) as u64;
        let kernels = packet.waves.iter().flat_map(|wave| &wave.kernels);
        self.usage.kernels.extend(kernels.map(|kernel| kernel.name()));

        for (Packed { share, .. }, returned) in packet.shares.iter().zip(returned) {
            match returned {
                Returned::Tally(tally, handed_back) => {
                    let (job, outputs) = (&self.jobs[share.job], &mut self.outputs[share.job]);
                    add(&mut self.tallies[share.job], &tally);
                    if !handed_back.is_empty() {
                        let settled = settle(job, &handed_back, outputs.as_deref_mut());
                        add(&mut self.tallies[share.job], &settled);
                        self.usage.handed_back += handed_back.len() as u64;
                    }
                }
                Returned::Overflow => {
                    self.waiting.push_front(Share { may_hand_back_all: true, ..share.clone() });
                }
            }
        }
        self.flights.pop_front().expect("there is a flight").retire(&session.context);
        Ok(())
    }
}

fn add(total: &mut Tally, more: &Tally) {
    total.non_finite += more.non_finite;
    total.digest = total.digest.wrapping_add(more.digest);
    for (extent, more) in total.extents.iter_mut().zip(&more.extents) {
        *extent = extent.join(*more);
    }
}
