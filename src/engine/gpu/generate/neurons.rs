//! The code for neurons: their guard, their sums, and what becomes of those.

use half::f16;

use super::code::{Code, Operand, Repeated};
use super::sums::Summing;
use super::{Half, Held, Network};
use crate::engine::gpu::kernel::Kernel;
use crate::engine::gpu::layout::{Bundle, FLAG_RELU, GAP, INFINITY, SLOT_BITS, Task};

impl Network<'_> {
    pub(super) fn neurons(&mut self, task: &Task, kernel: Kernel) -> Vec<Held> {
        let bundles = &self.tape.bundles[task.first as usize..][..task.count as usize];
        let has_guard = |bundle: &Bundle| bundle.above < bundle.below;
        let mut results = Vec::new();
        for bundles in bundles.chunk_by(|a, b| has_guard(a) == has_guard(b)) {
            let is_fast = has_guard(&bundles[0]);
            let summing = Summing { task, kernel, is_fast, to: self.code.rounding(task.rounding) };
            if is_fast {
                self.guard(task, bundles);
            }
            results.extend(if is_fast && kernel == Kernel::NativeHalf {
                self.in_pairs(&summing, bundles)
            } else {
                let sums = self.one_by_one(&summing, bundles);
                self.finish_sums(&summing, sums)
            });
        }
        results
    }

    /// The slot of each source, and what its term closes.
    fn sources(&self, bundle: &Bundle) -> impl Iterator<Item = (usize, u32)> + Clone + use<'_> {
        let words = self.words(bundle.sources, bundle.length as usize);
        words.iter().map(|word| ((word % (1 << SLOT_BITS)) as usize, word >> SLOT_BITS))
    }

    /// The weight of each source in one neuron, which may be a [`GAP`].
    fn weights(&self, kernel: Kernel, bundle: &Bundle, neuron: usize) -> Vec<u32> {
        let pitch = kernel.pitch(bundle.count as usize);
        let rows = self.words(bundle.weights, bundle.length as usize * pitch);
        rows.chunks(pitch).map(|row| row[neuron]).collect()
    }

    /// One guard for all of `bundles`, less the ends that no source can pass.
    fn guard(&mut self, task: &Task, bundles: &[Bundle]) {
        let above = bundles.iter().map(|bundle| bundle.above).max().unwrap_or(0);
        let below = bundles.iter().map(|bundle| bundle.below).min().unwrap_or(0);
        let least_field = task.source_emin.cast_signed() - task.source_bits.cast_signed();
        let least_source = if least_field > 0 { least_field.cast_unsigned() << 23 } else { 1 };
        let above = Some(above).filter(|&above| least_source <= above);

        let mut slots = Vec::from_iter(bundles.iter().flat_map(|b| self.sources(b)).map(|s| s.0));
        slots.sort_unstable();
        slots.dedup();
        let (mut values, mut pairs) = (Vec::new(), Vec::new());
        for source in slots.into_iter().map(|slot| &self.slots[slot]) {
            match &source.half {
                _ if above.is_none() && source.largest < below => {}
                Some(half) if above.is_none() => pairs.push(half.magnitudes.clone()),
                _ => values.push(source.bits.clone()),
            }
        }
        // Pairs are finite, so the device's own maximum will do.
        pairs.dedup();
        let widen = |widest, pair| self.code.bind(format_args!("max({widest}, {pair})"));
        if let Some(widest) = pairs.into_iter().reduce(widen) {
            values.push(self.code.bind(format_args!("from_half(max({widest}.x, {widest}.y))")));
        }
        self.require(&values, above, Some(below));
    }

    fn one_by_one(&mut self, summing: &Summing, bundles: &[Bundle]) -> Vec<Operand> {
        let mut neurons = Vec::new();
        for bundle in bundles {
            for (neuron, &bias) in
                self.words(bundle.biases, bundle.count as usize).iter().enumerate()
            {
                let (mut operands, mut closes) = (vec![Operand::Constant(bias)], Vec::new());
                let terms = self
                    .weights(summing.kernel, bundle, neuron)
                    .into_iter()
                    .zip(self.sources(bundle));
                for (weight, (slot, closed)) in terms.filter(|&(weight, _)| weight != GAP) {
                    operands.extend([Operand::Constant(weight), self.slots[slot].bits.clone()]);
                    closes.push(closed);
                }
                neurons.push((closes, operands));
            }
        }
        let mut sums = Vec::new();
        for alike in neurons.chunk_by(|a, b| a.0 == b.0) {
            let closes = &alike[0].0;
            let operands = Vec::from_iter(alike.iter().map(|(_, operands)| operands.clone()));
            let size = summing.instructions() * (closes.len() + 1);
            let repeated = Repeated { operands: &operands, size, blank: "0u" };
            sums.extend(self.code.repeat(repeated, |code, own| summing.write(code, own, closes)));
        }
        sums
    }

    fn finish_sums(&mut self, summing: &Summing, mut sums: Vec<Operand>) -> Vec<Held> {
        let Summing { task, kernel, is_fast, .. } = *summing;
        // Only the soft float follows an overflow. The guards of the others rule it out.
        let mut largest = (is_fast && kernel.has_bundles()).then_some(task.rounding.largest);
        if kernel.narrows() {
            let (format, to) = (task.narrowing, self.code.rounding(task.narrowing));
            // Where overflow is the only exception, handing it back is cheaper than following it.
            let is_plain = is_fast && format.smallest == 0 && format.too_high >= INFINITY;
            let function = match is_fast {
                true if is_plain => "round_carried",
                true => "fast_convert",
                false => "convert",
            };
            self.code.size += sums.len() * if is_fast { 8 } else { 50 };
            sums = sums
                .iter()
                .map(|x| self.code.bind(format_args!("{function}({to}, {x})")))
                .collect();
            largest = is_plain.then_some(format.largest);
            self.require(&sums, None, largest.map(|largest| largest + 1));
        }
        let Some(largest) = largest else {
            return sums.into_iter().map(|sum| self.finish(task, sum)).collect();
        };
        let function = if task.flags & FLAG_RELU != 0 { "relu" } else { "without_zero_sign" };
        let finish = |sum| self.code.bind(format_args!("{function}({sum})"));
        sums.into_iter().map(finish).map(|bits| Held { bits, half: None, largest }).collect()
    }

    /// Runs two neurons of a bundle in each word of f16. Within the guard a zero term changes no
    /// sum, so it stands for a gap, and for the partner of an odd neuron.
    fn in_pairs(&mut self, summing: &Summing, bundles: &[Bundle]) -> Vec<Held> {
        let pack = |both: [u32; 2]| {
            let half = |bits| u32::from(f16::from_f32(f32::from_bits(bits) + 0.0).to_bits());
            Operand::Constant(half(both[0]) | half(both[1]) << 16)
        };
        let mut pairs = Vec::new();
        for bundle in bundles {
            let slots = Vec::from_iter(self.sources(bundle).map(|(slot, _)| slot));
            let sources = Vec::from_iter(slots.into_iter().map(|slot| self.as_half(slot)));
            let biases = self.words(bundle.biases, bundle.count as usize);
            for (first, biases) in (0..).step_by(2).zip(biases.chunks(2)) {
                let [ours, theirs] = [0, 1].map(|lane| match lane < biases.len() {
                    true => self.weights(summing.kernel, bundle, first + lane),
                    false => vec![GAP; sources.len()],
                });
                let mut operands = vec![pack([biases[0], biases.get(1).copied().unwrap_or(0)])];
                for ((a, b), source) in ours.into_iter().zip(theirs).zip(&sources) {
                    if [a, b] != [GAP; 2] {
                        operands.extend([pack([a, b]), source.clone()]);
                    }
                }
                pairs.push((biases.len(), operands));
            }
        }
        let mut results = Vec::new();
        for alike in pairs.chunk_by(|a, b| a.1.len() == b.1.len()) {
            let operands = Vec::from_iter(alike.iter().map(|(_, operands)| operands.clone()));
            let repeated =
                Repeated { operands: &operands, size: operands[0].len(), blank: "vec2h()" };
            let recipe = |code: &mut Code, own: &[Operand]| summing.write_pair(code, own);
            for (pair, (lanes, _)) in self.code.repeat(repeated, recipe).into_iter().zip(alike) {
                results.extend(self.finish_pair(summing.task, pair).into_iter().take(*lanes));
            }
        }
        results
    }

    fn finish_pair(&mut self, task: &Task, mut pair: Operand) -> [Held; 2] {
        let magnitudes = if task.flags & FLAG_RELU != 0 {
            pair = self.code.bind(format_args!("half_relu({pair})"));
            pair.clone()
        } else {
            self.code.bind(format_args!("abs({pair})"))
        };
        ['x', 'y'].map(|lane| {
            let lane = self.code.bind(format_args!("{pair}.{lane}"));
            let bits = self.code.bind(format_args!("without_zero_sign(from_half({lane}))"));
            let half = Some(Half { lane, magnitudes: magnitudes.clone() });
            Held { bits, half, largest: task.rounding.largest }
        })
    }

    /// What `slot` holds, as an f16. Its format lies within that.
    fn as_half(&self, slot: usize) -> Operand {
        let Held { bits, half, .. } = &self.slots[slot];
        half.as_ref()
            .map_or_else(|| Operand::Named(format!("to_half({bits})")), |own| own.lane.clone())
    }
}
