//! A batch of requests on its way through one device, a few packets at a time.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Instant;

use super::flight::Flight;
use super::kernel::GENERATED;
use super::order::Order;
use super::pace::Route;
use super::packet::{Packed, Packet, Share};
use super::session::Session;
use super::settle::settle;
use super::{lock, sieve};
use crate::engine::{Answer, Request, Sifted, Tally, Usage};
use crate::error::{Error, Result};

/// While the host reads one packet of a batch, the device has another to run.
const FLIGHTS: usize = 2;

pub(super) struct Batch {
    pub session: Arc<Session>,
    pub usage: Usage,
    pub orders: Vec<Order>,
    /// Whether each order knows what runs it.
    has_kernels: bool,
    waiting: VecDeque<Share>,
    flights: VecDeque<Flight>,
}

/// What a packet brought back for one share.
struct Returned {
    /// For each job, its tally and the points that were handed back.
    tallies: Vec<(Tally, Vec<u32>)>,
    sifted: Option<Sifted>,
}

impl Batch {
    pub fn new(session: Arc<Session>, requests: Vec<Request>) -> Self {
        Self::of(session, requests.into_iter().map(Order::new).collect())
    }

    /// Runs up to `most` points of each order, on no other kernels than it has.
    pub fn for_a_test(session: Arc<Session>, orders: Vec<Order>, most: usize) -> Self {
        let mut batch = Self::of(session, orders);
        batch.has_kernels = true;
        for share in &mut batch.waiting {
            (share.may_hand_back_all, share.is_for_a_test) = (true, true);
            share.points.end = share.points.end.min(most);
        }
        batch
    }

    fn of(session: Arc<Session>, orders: Vec<Order>) -> Self {
        let share = |(order, own): (usize, &Order)| Share {
            order,
            points: 0..own.request.job.len(),
            may_hand_back_all: false,
            is_for_a_test: false,
        };
        let waiting = orders.iter().enumerate().map(share).collect();
        let (usage, flights) = Default::default();
        Self { session, usage, orders, has_kernels: false, waiting, flights }
    }

    /// Goes on with another session. Only the packets that have not been read run again.
    pub fn restart(&mut self, session: Arc<Session>) {
        let lost = self.flights.drain(..).flat_map(|flight| flight.packet.shares);
        self.waiting.extend(lost.map(|packed| packed.share));
        (self.session, self.has_kernels) = (session, false);
    }

    pub fn choose_kernels(&mut self) -> Result<()> {
        self.session.forget_dropped_programs();
        self.orders.iter_mut().try_for_each(|order| order.choose_kernels(&self.session))?;
        // Neighbours that use the same kernels can share dispatches.
        let kernels = |share: &Share| {
            let order = &self.orders[share.order];
            (order.route(), &order.tapes[0].kernels)
        };
        self.waiting.make_contiguous().sort_by_key(kernels);
        self.has_kernels = true;
        Ok(())
    }

    /// Reads the packets that have landed, and launches more. Returns whether the batch is done.
    pub fn advance(&mut self) -> Result<bool> {
        if !self.has_kernels {
            self.choose_kernels()?;
        }
        loop {
            while self.flights.len() < FLIGHTS
                && let Some(packet) = self.next_packet()
            {
                self.launch(packet)?;
            }
            match self.flights.front() {
                None => return Ok(true),
                Some(flight) if !flight.has_landed(&self.session.context)? => return Ok(false),
                Some(_) => self.land()?,
            }
        }
    }

    pub fn into_answers(self) -> Vec<Answer> {
        self.orders.into_iter().map(Order::into_answer).collect()
    }

    /// Packs as much of what waits as fits.
    pub fn next_packet(&mut self) -> Option<Packet> {
        let route = self.orders[self.waiting.front()?.order].route();
        let mut packet = Packet::new(route, self.session.budget(route));
        while let Some(share) = self.waiting.front_mut() {
            let order = &self.orders[share.order];
            let room = packet.room(share, order);
            // A share is split only if it doesn't fit in a packet of its own.
            if room < share.points.len() && !packet.shares.is_empty() {
                break;
            }
            // Cells share their corners, and so stay together. They have few enough outputs for that.
            let least = order.request.corners().map_or(1, |_| share.points.len());
            let end = share.points.start + room.clamp(least, share.points.len());
            packet.push(Share { points: share.points.start..end, ..*share }, order);
            share.points.start = end;
            if !share.points.is_empty() {
                break;
            }
            self.waiting.pop_front();
        }
        packet.close();
        #[cfg(test)]
        self.session.rig.tamper(&self.session.context, &mut packet);
        Some(packet)
    }

    fn launch(&mut self, packet: Packet) -> Result<()> {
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
            let read_share = |packed: &Packed| {
                let order = &mut self.orders[packed.share.order];
                read(packed, order, (flight.ticket, packet.route), tallies, outputs)
            };
            packet.shares.iter().map(read_share).collect::<Result<Vec<_>>>()
        })?;
        lock(&session.rates).record(packet.route, packet.work, flight.submitted, landed);
        self.usage.bytes_read_back += 4 * (packet.tally_words + packet.output_words) as u64;
        for wave in &packet.waves {
            let kernels = wave.generated.as_ref().map_or(&wave.kernels, |own| &own.written.kernels);
            self.usage.kernels.extend(kernels.iter().map(|kernel| kernel.name()));
            self.usage.kernels.extend(wave.generated.as_ref().map(|_| GENERATED));
        }

        let mut overflowed = Vec::new();
        for (Packed { share, .. }, returned) in packet.shares.iter().zip(returned) {
            let Some(Returned { tallies, sifted }) = returned else {
                // The tape has the soft float for what lies outside the guards.
                let may_hand_back_all = matches!(packet.route, Route::Tape(_));
                self.waiting.push_front(Share { may_hand_back_all, ..share.clone() });
                overflowed.push(share.order);
                continue;
            };
            let order = &mut self.orders[share.order];
            order.add_sifted(sifted);
            for (k, (tally, handed_back)) in tallies.into_iter().enumerate() {
                order.add_tally(k, &tally);
                if !handed_back.is_empty() {
                    let job = order.request.jobs().nth(k).expect("each tally has a job");
                    let settled = settle(job, &handed_back, order.outputs[k].as_deref_mut());
                    order.add_tally(k, &settled);
                    order.handed_back[k] += handed_back.len();
                    self.usage.handed_back += handed_back.len() as u64;
                }
            }
        }
        self.flights.pop_front().expect("there is a flight").retire(&session.context);
        overflowed.into_iter().try_for_each(|order| self.orders[order].run_on_tape(&session))
    }
}

/// Reads the results of a share, and copies its outputs to `order`. `None` if more points were handed
/// back than a list holds.
fn read(
    packed: &Packed,
    order: &mut Order,
    (ticket, route): (u32, Route),
    tallies: &[u32],
    outputs: &[u32],
) -> Result<Option<Returned>> {
    let Share { ref points, may_hand_back_all, .. } = packed.share;
    let first_output = points.start * order.request.job.program.outputs();
    let mut results = Vec::new();
    for (places, kept) in packed.jobs.iter().zip(&mut order.outputs) {
        places.check_work(tallies, ticket)?;
        if let Some(kept) = kept {
            let values = bytemuck::cast_slice(&outputs[places.outputs.clone()]);
            kept[first_output..][..values.len()].copy_from_slice(values);
        }
        match places.handed_back(tallies) {
            Some(list) if list.iter().all(|&point| places.points.contains(&(point as usize))) => {
                results.push((places.tally(tallies), list.to_vec()));
            }
            None if !may_hand_back_all => return Ok(None),
            _ => return Err(Error::device("it handed back points that it was not given")),
        }
    }
    let Some(at) = packed.sifted.clone() else {
        return Ok(Some(Returned { tallies: results, sifted: None }));
    };
    let sifted = match order.request.corners() {
        Some(_) => Some(sieve::read_bricks(&tallies[at])?),
        None => sieve::read(&tallies[at], points)?,
    };
    // What a generated kernel hands back also takes places in the sieve's list.
    let may_be_crowded = matches!(route, Route::Generated(_))
        && !may_hand_back_all
        && results.iter().any(|(_, handed_back)| !handed_back.is_empty());
    Ok((sifted.is_some() || !may_be_crowded).then_some(Returned { tallies: results, sifted }))
}
