//! The tasks for a layer of neurons.
//!
//! Lists of sources and of weights that neurons share are placed once, so a convolution's tape is
//! in step with its program.

use std::collections::HashMap;
use std::ops::Range;

use half::f16;

use super::values::in_place;
use super::{TASK_LENGTH, Writer, reading, task};
use crate::engine::gpu::guard::{Guard, Sizes};
use crate::engine::gpu::kernel::Kernel;
use crate::engine::gpu::layout::{
    self, Bundle, FLAG_BIAS_FIRST, FLAG_COUNTS, FLAG_FUSED, FLAG_HAS_TWINS, FLAG_PARTIAL,
    FLAG_RELU, FLAG_RESUMES, GAP, SLOT_BITS, Task, bits,
};
use crate::number::{Order, Summation, Unary};
use crate::program::{Dot, Sum, ValueId};

/// Bundles have their own copies of the weights, up to this many times the size of the instruction.
const BUNDLE_GROWTH: usize = 8;
/// Neurons with different sources still share a bundle if one in this many of its weights is real.
/// A term alone costs about that much more, since it has loads of its own.
const SPARSEST_BUNDLE: usize = 3;

impl Writer<'_> {
    pub(super) fn dot(&mut self, dot: &Dot, sources: &[ValueId], slot: u32, kernel: Kernel) {
        if kernel != self.kernel() {
            self.start_phase(kernel);
        }
        let arithmetic = &dot.arithmetic;
        let narrows = arithmetic.accumulator_format() != arithmetic.format() && !kernel.narrows();
        let (finish, function) = match dot.activation {
            Some(Unary::Relu) => (FLAG_COUNTS | FLAG_RELU, None),
            function => (FLAG_COUNTS, function),
        };
        let mut task = reading(
            arithmetic.operand_format(),
            task(layout::TASK_DOT, slot, arithmetic.accumulator()),
        );
        (task.flags, task.length) = (if narrows { 0 } else { finish }, 0);
        task.flags |= if arithmetic.twins().is_some() { FLAG_HAS_TWINS } else { 0 };
        task.narrowing = arithmetic.result().into();
        match arithmetic.summation() {
            Summation::Chain { fused, bias_first } => {
                task.flags |= if fused { FLAG_FUSED } else { 0 };
                task.flags |= if bias_first { FLAG_BIAS_FIRST } else { 0 };
            }
            Summation::Pairwise => task.data = self.free_slot,
            Summation::Blocks(block) => task.data = block.kept_bits,
            Summation::Exact => self.tape.unsure += dot.sums().len(),
        }
        Layer::new(self, dot, sources, task).write(slot);

        if narrows {
            let flags = finish | task.flags & FLAG_HAS_TWINS;
            self.convert(arithmetic.result(), &in_place(slot, dot.sums().len()), slot, flags);
        }
        if let Some(function) = function {
            let nearest = arithmetic.result().to_nearest();
            self.map(function, nearest, &in_place(slot, dot.sums().len()), slot);
        }
    }
}

/// Weights that are on the tape.
#[derive(Clone, Copy)]
struct Placed {
    first: u32,
    sizes: Sizes,
}

/// Writes the sums of one instruction.
struct Layer<'w, 'a> {
    writer: &'w mut Writer<'a>,
    dot: &'w Dot,
    sources: &'w [ValueId],
    task: Task,
    kernel: Kernel,
    guard: Option<Guard>,
    /// The words that bundles may still take.
    spare_words: usize,
    placed_sources: HashMap<Range<usize>, u32>,
    /// By the weights of each neuron of a bundle. It stays empty unless the layer shares weights.
    placed_weights: HashMap<Vec<Range<usize>>, Placed>,
}

impl<'w, 'a> Layer<'w, 'a> {
    fn new(writer: &'w mut Writer<'a>, dot: &'w Dot, sources: &'w [ValueId], task: Task) -> Self {
        let (kernel, size) = (writer.kernel(), dot.weights.len() + sources.len());
        let (guard, spare_words) = (Guard::new(kernel, &dot.arithmetic), BUNDLE_GROWTH * size);
        let (placed_sources, placed_weights) = Default::default();
        Self {
            writer,
            dot,
            sources,
            task,
            kernel,
            guard,
            spare_words,
            placed_sources,
            placed_weights,
        }
    }

    fn write(mut self, mut slot: u32) {
        let mut sums = self.dot.sums();
        self.start(self.task);
        while let [first, ..] = sums {
            // Sixteen neurons cost little more than two bundles of four.
            let widths = [(16, 9), (4, 2)].into_iter().filter(|&(_, fewest)| sums.len() >= fewest);
            let mut bundles = widths.map(|(most, fewest)| (&sums[..most.min(sums.len())], fewest));
            let count = match bundles.find_map(|(sums, fewest)| self.bundle(sums, fewest, slot)) {
                Some(count) => count,
                None => {
                    self.single(first, slot);
                    1
                }
            };
            (sums, slot) = (&sums[count..], slot + count as u32);
        }
    }

    fn start(&mut self, task: Task) {
        self.writer.start_task(Task { first: self.writer.tape.bundles.len() as u32, ..task });
    }

    /// Adds a bundle of at least the `fewest` first of `sums`, if they suit one. Returns how many.
    fn bundle(&mut self, sums: &[Sum], fewest: usize, slot: u32) -> Option<usize> {
        if !self.kernel.has_bundles() || sums[0].length as usize > TASK_LENGTH {
            return None;
        }
        let alike = sums.iter().take_while(|sum| sum.sources() == sums[0].sources()).count();
        let (sums, sources, length, weights) = if alike >= fewest {
            let (sums, length) = (&sums[..alike], sums[0].length as usize);
            let key: Vec<_> = sums.iter().map(Sum::weights).collect();
            let weights = match self.placed_weights.get(&key) {
                Some(&placed) => placed,
                None => self.place_rows(sums, length, |_, term| term)?,
            };
            if self.dot.shares_weights() {
                self.placed_weights.insert(key, weights);
            }
            (sums, self.place_sources(sums[0].sources()), length, weights)
        } else {
            let all = self.merge_sources(sums)?;
            let (sources, is_reversed) = (self.sources, self.is_reversed());
            let weights = self.place_rows(sums, all.len(), |sum, term| {
                let source = sources[sum.sources()][term];
                all.partition_point(|&other| other != source && (other > source) == is_reversed)
            })?;
            (sums, self.writer.place(&self.writer.operands(&all)), all.len(), weights)
        };
        let mut biases: Vec<_> = sums.iter().map(|sum| bits(sum.bias)).collect();
        let sizes = biases.iter().map(|&bias| Sizes::of([bias])).fold(Sizes::NONE, Sizes::join);
        biases.resize(self.kernel.pitch(sums.len()).min(16), 0);
        let biases = Placed { first: self.writer.place_quads(&biases), sizes };
        self.push(slot, sums.len(), length, sources, weights, biases);
        Some(sums.len())
    }

    fn is_reversed(&self) -> bool {
        self.dot.arithmetic.order() == Order::Reverse
    }

    /// One list that has the sources of each of `sums` in their order, if it leaves few gaps.
    /// Pruning makes such layers out of dense ones.
    fn merge_sources(&self, sums: &[Sum]) -> Option<Vec<ValueId>> {
        let comes_before =
            |a: &ValueId, b: &ValueId| if self.is_reversed() { a > b } else { a < b };
        let lists = sums.iter().map(|sum| &self.sources[sum.sources()]);
        if self.dot.shares_weights() || !lists.clone().all(|list| list.is_sorted_by(comes_before)) {
            return None;
        }
        let mut all: Vec<_> = lists.flatten().copied().collect();
        let terms = all.len();
        all.sort_unstable();
        all.dedup();
        if self.is_reversed() {
            all.reverse();
        }
        let places = all.len() * self.kernel.pitch(sums.len()).min(16);
        (all.len() <= TASK_LENGTH && places <= SPARSEST_BUNDLE * terms).then_some(all)
    }

    /// Places `length` rows of weights, if there is room. `row_of` gives the row of a neuron's term.
    fn place_rows(
        &mut self,
        sums: &[Sum],
        length: usize,
        row_of: impl Fn(&Sum, usize) -> usize,
    ) -> Option<Placed> {
        let pitch = self.kernel.pitch(sums.len());
        let words = length * pitch;
        if words > self.spare_words.min(self.writer.spare_words) {
            return None;
        }
        self.spare_words -= words;
        self.writer.spare_words -= words;

        let (mut rows, mut sizes) = (vec![GAP; words], Sizes::NONE);
        for (neuron, sum) in sums.iter().enumerate() {
            let weights = self.weights(sum.weights());
            for (term, &weight) in weights.iter().enumerate() {
                rows[row_of(sum, term) * pitch + neuron] = weight;
            }
            sizes = sizes.join(Sizes::of(weights));
        }
        if pitch > 16 {
            for (singles, halves) in rows.chunks_mut(pitch).map(|row| row.split_at_mut(16)) {
                let half = |weight| u32::from(f16::from_f32(f32::from_bits(weight)).to_bits());
                for (word, pair) in halves.iter_mut().zip(singles.chunks(2)) {
                    *word = half(pair[0]) | half(pair[1]) << 16;
                }
            }
        }
        Some(Placed { first: self.writer.place_quads(&rows), sizes })
    }

    /// Adds a neuron that runs alone, in several tasks if it is long.
    fn single(&mut self, sum: &Sum, slot: u32) {
        let closes = &self.dot.closes[sum.sources()];
        let (is_long, is_bias_first) =
            (closes.len() > TASK_LENGTH, self.task.flags & FLAG_BIAS_FIRST != 0);
        let (mut done, mut depth) = (0, 0);
        loop {
            let end = done + self.stretch_length(&closes[done..]);
            let (is_first, is_last) = (done == 0, end == closes.len());
            if is_long {
                let mut flags = self.task.flags | if is_first { 0 } else { FLAG_RESUMES };
                if !is_last {
                    flags = flags & !(FLAG_COUNTS | FLAG_RELU) | FLAG_PARTIAL;
                }
                self.start(Task { flags, length: depth, ..self.task });
            }
            if self.kernel == Kernel::Pairwise {
                for &closed in &closes[done..end] {
                    depth = depth + 1 - u32::from(closed);
                    let slots = &mut self.writer.tape.slots;
                    *slots = (*slots).max((self.writer.free_slot + depth) as usize);
                }
            }
            let stretch = |whole: Range<usize>| whole.start + done..whole.start + end;
            let mut weights = self.place_weights(stretch(sum.weights()));
            if !is_first {
                // The sum so far is one more source, with a weight of 1.
                weights.sizes = weights.sizes.with(1.0);
            }
            let takes_bias = if is_bias_first { is_first } else { is_last };
            let bias = if takes_bias { bits(sum.bias) } else { 0 };
            let biases = Placed { first: self.writer.place(&[bias]), sizes: Sizes::of([bias]) };
            let sources = self.place_sources(stretch(sum.sources()));
            self.push(slot, 1, end - done, sources, weights, biases);
            if is_last {
                break;
            }
            done = end;
        }
        if is_long {
            self.start(self.task);
        }
    }

    /// How many of the terms with these `closes` one task takes. It never splits a block.
    fn stretch_length(&self, closes: &[u8]) -> usize {
        match closes.get(..TASK_LENGTH) {
            Some(most) if self.kernel == Kernel::Blocks => {
                most.iter().rposition(|&closes| closes == 1).expect("a block is short") + 1
            }
            _ => closes.len().min(TASK_LENGTH),
        }
    }

    fn weights(&self, stretch: Range<usize>) -> Vec<u32> {
        self.dot.weights[stretch].iter().copied().map(bits).collect()
    }

    fn place_weights(&mut self, stretch: Range<usize>) -> Placed {
        if let Some(&placed) = self.placed_weights.get(std::slice::from_ref(&stretch)) {
            return placed;
        }
        let weights = self.weights(stretch.clone());
        let placed = Placed { first: self.writer.place(&weights), sizes: Sizes::of(weights) };
        if self.dot.shares_weights() {
            self.placed_weights.insert(vec![stretch], placed);
        }
        placed
    }

    fn place_sources(&mut self, stretch: Range<usize>) -> u32 {
        *self.placed_sources.entry(stretch.clone()).or_insert_with(|| {
            let mut words = self.writer.operands(&self.sources[stretch.clone()]);
            let mut closes = self.dot.closes[stretch].to_vec();
            if self.kernel == Kernel::Blocks {
                for block in closes.split_inclusive_mut(|&closes| closes == 1) {
                    block.fill(block.len() as u8);
                }
            }
            for (word, closes) in words.iter_mut().zip(closes) {
                *word |= u32::from(closes) << SLOT_BITS;
            }
            self.writer.place(&words)
        })
    }

    fn push(
        &mut self,
        slot: u32,
        count: usize,
        length: usize,
        sources: u32,
        weights: Placed,
        biases: Placed,
    ) {
        let bounds = |guard: &Guard| guard.bounds(weights.sizes, biases.sizes, length);
        let (above, below) = self.guard.as_ref().map_or((0, 0), bounds);
        // Leaving a loop takes a turn too. Neighbouring points share their turns, and may be on
        // either side of the guard. Trees count additions, and blocks visit each term twice.
        let (turns, work) = match self.kernel {
            Kernel::Pairwise => (3 * length + 32, 2 * length),
            Kernel::Blocks | Kernel::Exact => (5 * length, 2 * length),
            _ => ((count + 1) * (length + 2), count * length),
        };
        self.writer.extend_task(turns, count * (length + 1));
        self.writer.tape.work += work;
        let (count, length, weights, biases) =
            (count as u32, length as u32, weights.first, biases.first);
        let bundle = Bundle { slot, count, length, sources, weights, biases, above, below };
        self.writer.tape.bundles.push(bundle);
    }
}
