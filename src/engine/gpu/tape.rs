//! A program as the kernels read it: tasks and terms on numbered slots, cut into phases.

use super::carrier::{Guard, Method};
use super::chain::{Node, Program, Stage, Term};
use super::kernel::Variant;
use super::layout::{self, RESUME, SLOT_BITS, STATE_WORDS, Task, bits};
use crate::model::Activation;
use crate::number::{Order, Summation, Value};

/// The turns of all loops in one phase. Mesa 22.3 silently ends an invocation's loops after 65,535.
const PHASE_TURNS: usize = 50_000;
/// At most, the turns that a task takes beside those of its terms.
const TASK_TURNS: usize = 8;
/// A longer neuron is split into several tasks.
const TASK_TERMS: usize = 2048;
/// The widths for which the dense kernel is compiled.
const DENSE_WIDTHS: [u32; 3] = [16, 32, 64];

#[derive(Default)]
pub(super) struct Tape {
    pub tasks: Vec<Task>,
    pub terms: Vec<layout::Term>,
    /// For the dense kernel: each node's weights, with zeros for missing terms.
    pub rows: Vec<[u32; 4]>,
    /// The first task of each phase, and the end of the last.
    pub phases: Vec<u32>,
    pub input_slot: u32,
    pub output_slot: u32,
    /// The words of scratch memory that a point needs.
    pub scratch: usize,
    /// What the kernel counts for one point.
    pub work: usize,
}

/// A bound on the words of a program's tape and lanes, rows aside.
pub(super) fn words(program: &Program) -> usize {
    let stage = |stage: &Stage| {
        let tasks = 1 + stage.nodes.len() + 2 * stage.terms.len() / TASK_TERMS;
        tasks * (size_of::<Task>() / 4 + 1) + stage.terms.len() * size_of::<layout::Term>() / 4
    };
    program.stages.iter().map(stage).sum::<usize>()
        + program.inputs * (size_of::<layout::Lane>() / 4 + 1)
}

/// The variant that runs a program fastest, once it is compiled.
pub(super) fn best_variant(program: &crate::program::Program) -> Variant {
    let program = &Program::of(program).expect("it is a chain");
    Variant { dense: dense_width(program), specialised: true }
}

fn dense_width(program: &Program) -> Option<u32> {
    let widths = widths(program);
    let widest = widths.clone().max().unwrap_or(0);
    let width = DENSE_WIDTHS.into_iter().find(|&width| widest <= width as usize)?;
    let padded: usize =
        widths.zip(&program.stages).map(|(w, s)| w.next_multiple_of(4) * s.nodes.len()).sum();
    let terms: usize = program.stages.iter().map(|stage| stage.terms.len()).sum();
    let tasks: usize = program.stages.iter().map(|stage| 1 + stage.nodes.len()).sum();
    let reversed = program.arithmetic.order() == Order::Reverse;
    let is_ordered = |stage: &Stage| {
        sums(stage).all(|terms| {
            terms.is_sorted_by(|a, b| if reversed { a.input > b.input } else { a.input < b.input })
        })
    };
    let suits = Method::of(&program.arithmetic) != Method::Plain
        && padded <= 2 * (terms + tasks)
        && terms * term_turns(program.arithmetic.summation()) + tasks * TASK_TURNS <= PHASE_TURNS
        && program.stages.iter().all(is_ordered);
    suits.then_some(width)
}

/// The number of inputs, and then of each stage's nodes.
fn widths(program: &Program) -> impl Iterator<Item = usize> + Clone {
    [program.inputs].into_iter().chain(program.stages.iter().map(|stage| stage.nodes.len()))
}

fn sums(stage: &Stage) -> impl Iterator<Item = &[Term]> {
    stage.nodes.iter().filter_map(|node| match node {
        Node::Constant(_) => None,
        Node::Sum { terms, .. } => Some(stage.terms_of(terms)),
    })
}

/// At most, the turns that a term takes. Leaving a loop takes one too.
fn term_turns(summation: Summation) -> usize {
    match summation {
        // Neighbouring points share their turns, and may be on either side of the guard.
        Summation::Chain { .. } => 2,
        Summation::Pairwise => 3,
        Summation::Blocks(_) => 5,
    }
}

/// The depth of a pairwise sum's stack after each term.
fn depths(terms: &[Term], start: u32) -> impl Iterator<Item = u32> {
    terms.iter().scan(start, |depth, term| {
        *depth = *depth + 1 - term.closes;
        Some(*depth)
    })
}

impl Tape {
    pub fn new(program: &crate::program::Program, variant: Variant) -> Self {
        let program = &Program::of(program).expect("it is a chain");
        let summation = program.arithmetic.summation();
        let stack = if summation == Summation::Pairwise {
            program.stages.iter().flat_map(sums).flat_map(|terms| depths(terms, 0)).max()
        } else {
            None
        };
        // After the stack come two banks of slots, which the layers write in turn.
        let size = |bank| widths(program).skip(bank).step_by(2).max().unwrap_or(0) as u32;
        let banks = [0, size(0)].map(|bank| stack.unwrap_or(0) + bank);
        let mut tape = Self {
            input_slot: banks[0],
            output_slot: banks[program.stages.len() % 2],
            scratch: (STATE_WORDS + banks[1] + size(1)) as usize,
            ..Self::default()
        };
        let guard = Guard::new(&program.arithmetic);
        for (l, (stage, width)) in program.stages.iter().zip(widths(program)).enumerate() {
            let layer = Task {
                kind: layout::TASK_OPEN,
                first: banks[l % 2],
                count: width as u32,
                slot: banks[1 - l % 2],
                start: stage.nodes.len() as u32,
                ..Task::default()
            };
            tape.push_stage(stage, layer, summation, &guard);
        }
        tape.cut_into_phases(summation);
        // Trees count additions as well as products, and blocks visit each term twice.
        let visits = if matches!(summation, Summation::Chain { .. }) { 1 } else { 2 };
        tape.work = tape.tasks.len() + visits * tape.terms.len();
        if variant.dense.is_some() {
            tape.make_dense(program);
        }
        tape
    }

    fn push_stage(&mut self, stage: &Stage, layer: Task, summation: Summation, guard: &Guard) {
        self.tasks.push(layer);
        let kind = match stage.activation {
            Activation::None => layout::TASK_LINEAR,
            Activation::Relu => layout::TASK_RELU,
            Activation::Step => layout::TASK_STEP,
            Activation::Tanh => layout::TASK_TANH,
            Activation::Sigmoid => layout::TASK_SIGMOID,
        };
        for (slot, node) in (layer.slot..).zip(&stage.nodes) {
            let task = |kind, bias: Value| Task { kind, slot, bias: bits(bias), ..Task::default() };
            match node {
                Node::Constant(value) => self.tasks.push(task(layout::TASK_CONSTANT, *value)),
                Node::Sum { terms, bias } => {
                    let (terms, first) = (stage.terms_of(terms), self.terms.len());
                    self.push_terms(terms, layer.first, summation);
                    let (above, below) = guard.bounds(&self.terms[first..], *bias);
                    let whole = Task { first: first as u32, above, below, ..task(kind, *bias) };
                    self.push_sum(whole, terms, summation);
                }
            }
        }
    }

    fn push_terms(&mut self, terms: &[Term], bank: u32, summation: Summation) {
        let linked = |term: &Term, closes: u32| layout::Term {
            weight: bits(term.weight),
            link: (bank + term.input) | closes << SLOT_BITS,
        };
        if let Summation::Blocks(_) = summation {
            for block in terms.split_inclusive(|term| term.closes == 1) {
                self.terms.extend(block.iter().map(|term| linked(term, block.len() as u32)));
            }
        } else {
            self.terms.extend(terms.iter().map(|term| linked(term, term.closes)));
        }
    }

    fn push_sum(&mut self, mut task: Task, mut terms: &[Term], summation: Summation) {
        if matches!(summation, Summation::Chain { bias_first: true, .. }) && !terms.is_empty() {
            // Adding zero to a rounded sum changes nothing.
            (task.start, task.bias) = (task.bias, 0);
        }
        while terms.len() > TASK_TERMS {
            let block_end = terms[..TASK_TERMS].iter().rposition(|term| term.closes == 1);
            let count = match (summation, block_end) {
                (Summation::Blocks(_), Some(last)) => last + 1,
                _ => TASK_TERMS,
            };
            self.tasks.push(Task { kind: layout::TASK_PARTIAL, count: count as u32, ..task });
            task.first += count as u32;
            task.start = match summation {
                Summation::Pairwise => depths(&terms[..count], task.start).last().unwrap_or(0),
                _ => RESUME,
            };
            terms = &terms[count..];
        }
        self.tasks.push(Task { count: terms.len() as u32, ..task });
    }

    fn cut_into_phases(&mut self, summation: Summation) {
        self.phases.push(0);
        let mut taken = 0;
        for (index, task) in (0..).zip(&self.tasks) {
            let terms = if task.kind == layout::TASK_OPEN { 0 } else { task.count as usize };
            let turns = TASK_TURNS + terms * term_turns(summation);
            if taken + turns > PHASE_TURNS {
                self.phases.push(index);
                taken = 0;
            }
            taken += turns;
        }
        self.phases.push(self.tasks.len() as u32);
    }

    /// Adds the rows. Of scratch memory, the dense kernel only needs room for inputs and outputs.
    fn make_dense(&mut self, program: &Program) {
        let reversed = program.arithmetic.order() == Order::Reverse;
        for (stage, width) in program.stages.iter().zip(widths(program)) {
            for node in &stage.nodes {
                let first = self.rows.len();
                self.rows.resize(first + width.div_ceil(4), [0; 4]);
                let Node::Sum { terms, .. } = node else { continue };
                let row = self.rows[first..].as_flattened_mut();
                for term in stage.terms_of(terms) {
                    let input = term.input as usize;
                    row[if reversed { width - 1 - input } else { input }] = bits(term.weight);
                }
            }
        }
        self.output_slot = 0;
        self.scratch = STATE_WORDS as usize + program.inputs.max(program.outputs());
        self.work += program.inputs + program.outputs();
    }

    pub fn phase_count(&self) -> u32 {
        self.phases.len() as u32 - 1
    }

    pub fn words(&self) -> usize {
        let bytes =
            size_of_val(&*self.tasks) + size_of_val(&*self.terms) + size_of_val(&*self.rows);
        bytes / 4 + self.phases.len()
    }
}
