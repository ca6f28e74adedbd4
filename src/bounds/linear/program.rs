//! Relaxing a program, hand in hand with running it on intervals.
//!
//! Intervals show where nothing overflows, and which terms are absorbed. Planes then narrow the
//! ranges that the next instruction's intervals start from.

use std::collections::HashMap;
use std::ops::Range;

use super::nonlinear::{Bend, Origin, Pairing, Step};
use super::{NodeId, Relaxation, Site, magnitude};
use crate::bounds::error::{Errors, Factors, NeuronErrors, Partial, sum_of_run};
use crate::bounds::facts::{Facts, Refiner};
use crate::bounds::{Bounds, Shortened};
use crate::error::Result;
use crate::number::enclosure::Interval;
use crate::number::routine::Routine;
use crate::number::{Binary, Extent, Format, Rounding, Unary, Value};
use crate::program::{Dot, Instruction, Operation, Program, ValueId, Zip};

pub(super) const EVERYWHERE: Interval = Interval { lo: f64::NEG_INFINITY, hi: f64::INFINITY };

/// What a tile passes on to its parts about one result of its shortened program.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Inherited {
    pub(super) origin: Origin,
    /// Its range; for a neuron, that of its sum.
    pub(super) range: Interval,
}

/// Which neurons are tightened.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Tightening {
    /// Those that may bend. That is all that the gaps depend on.
    Bending,
    /// All, since the bounds on rounding errors depend on every range. Errors also keep ReLUs bending
    /// however small the tile is, so those get slopes of their own.
    All,
}

/// Adds one program to a relaxation.
pub(super) struct Relaxer<'a> {
    pub relaxation: &'a mut Relaxation,
    tightening: Tightening,
    is_baseline: bool,
    pairing: fn(Origin) -> Pairing,
    /// The node of each value so far.
    nodes: Vec<NodeId>,
    /// For some values that are 0 or 1, a node that is at least zero at 1, and at most zero at 0.
    pub guards: HashMap<ValueId, NodeId>,
    /// For each result, what was inherited, and once it is relaxed, what is to be passed on.
    inherited: Vec<Inherited>,
    first_result: usize,
}

impl Relaxation {
    /// Adds a program that reads the inputs, which it loads within `loaded`. Returns what
    /// [`Shortened::within`] does, and the node of each output. A baseline must be added first.
    pub fn add_program(
        &mut self,
        shortened: &Shortened,
        loaded: &[Extent],
        is_baseline: bool,
        tightening: Tightening,
    ) -> Result<((Shortened, Bounds), Vec<NodeId>)> {
        let program = &shortened.program;
        let loading = program.arithmetic.nearest();
        let smallest_normal = || Value::power_of_two(loading.format.emin());
        let mut nodes = Vec::with_capacity(program.values());
        for (input, &extent) in (0..).zip(loaded) {
            let may_flush =
                loading.flush && Value::from(self.range(input).abs().lo) < smallest_normal();
            let is_exact = loading.format.contains(self.grid) && !may_flush;
            nodes.push(if is_exact { input } else { self.round(input, loading, extent) });
        }
        nodes.extend(
            program.constants.iter().map(|&constant| self.free(interval(Extent::of(constant)))),
        );
        self.terms.reserve(program.cost() as usize);

        let pace = &mut self.pace.clone();
        let mut relaxer = Relaxer {
            pairing: if is_baseline {
                Pairing::Lead
            } else if self.twins.is_empty() {
                |_| Pairing::None
            } else {
                Pairing::Follow
            },
            is_baseline,
            relaxation: self,
            tightening,
            nodes,
            guards: HashMap::new(),
            inherited: shortened
                .inherited
                .as_deref()
                .map_or_else(|| origins(program), <[_]>::to_vec),
            first_result: program.first_result(),
        };
        let facts = Facts::new(program, loaded, &mut relaxer, pace)?;
        relaxer.relaxation.pace.spend(0)?;
        let outputs =
            program.outputs.iter().map(|&output| relaxer.nodes[output as usize]).collect();
        Ok((shortened.simplified(&facts, Some(&relaxer.inherited), pace)?, outputs))
    }

    /// `exact`, rounded to a value that lies within `extent`.
    pub(super) fn round(&mut self, exact: NodeId, rounding: Rounding, extent: Extent) -> NodeId {
        if !self.is_usable(exact) {
            return self.free(interval(extent));
        }
        let errors = Errors::new(rounding);
        let [drift, error] = errors.centred(errors.up_to(magnitude(self.range(exact))));
        let rounded = self.rounded([(exact, 1.0)].into_iter(), drift, error, interval(extent));
        let moved = self.range(exact) + Interval::point(drift);
        self.narrow(rounded, Partial { error, ..Partial::exact(moved) }.range());
        rounded
    }

    /// The opposite or the magnitude of a value of `format` is one too, but for the lowest value of
    /// fixed point.
    fn unless_beyond(&mut self, exact: NodeId, format: Format) -> NodeId {
        let is_beyond = format.is_fixed() && Value::from(self.range(exact).hi) > format.limit();
        if is_beyond { self.free(EVERYWHERE) } else { exact }
    }
}

impl Refiner for Relaxer<'_> {
    fn refine_sums(
        &mut self,
        dot: &Dot,
        sources: &[ValueId],
        facts: &mut Facts,
        results: Range<usize>,
    ) {
        self.relax_sums(dot, sources, facts, results.clone());
        if self.tightening == Tightening::All {
            let may_matter = |&&node: &&NodeId| {
                dot.activation != Some(Unary::Relu) || self.relaxation.range(node).hi > 0.0
            };
            let live: Vec<_> =
                self.nodes[results.clone()].iter().filter(may_matter).copied().collect();
            self.relaxation.tighten(live);
            if dot.activation == Some(Unary::Relu) && !self.relaxation.is_thorough() {
                self.relaxation.tighten_bending(&self.nodes[results.clone()]);
            }
        }
        let sums = self.nodes[results.clone()].to_vec();
        let nearest = dot.arithmetic.result().to_nearest();
        let first = self.site(results.start);
        let activated = dot.activation.map(|function| self.apply(function, &sums, nearest, first));
        for (value, &sum) in results.clone().zip(&sums) {
            self.inherited[value - self.first_result].range = self.relaxation.range(sum);
            facts.narrow(value as ValueId, self.relaxation.range(sum), nearest.format);
        }
        if let Some(activated) = activated {
            self.nodes[results].copy_from_slice(&activated);
        }
    }

    fn prepare(&mut self, Instruction { operation, sources, .. }: &Instruction, facts: &mut Facts) {
        let (format, first) = (result_format(operation), self.site(self.nodes.len()));
        let operands: Vec<_> = sources.iter().map(|&source| self.nodes[source as usize]).collect();
        let results = match operation {
            Operation::Dot(_) => return,
            Operation::Map { function, rounding } => {
                self.apply(*function, &operands, *rounding, first)
            }
            Operation::Convert { rounding, .. } => {
                (self.relaxation.saturate(&operands, *rounding, first))
                    .iter()
                    .map(|&x| self.relaxation.round(x, *rounding, Extent::anything()))
                    .collect()
            }
            Operation::Snap { element } => (sources.chunks(2).zip(operands.chunks(2)))
                .map(|(pair, nodes)| self.relaxation.snap(nodes[0], facts.range(pair[1]), *element))
                .collect(),
            Operation::Zip(zip) => self.zip(zip, (sources, &operands), first),
            Operation::Routine(routine) => self.routine(routine, &operands, first),
            Operation::Select => self.select(sources, facts, first),
        };
        self.note_guards(operation, sources, first.value);
        self.nodes.extend(results);
        // Relaxing has tightened the operands, so the intervals can start from narrower ranges.
        for (&source, node) in sources.iter().zip(operands) {
            format
                .into_iter()
                .for_each(|format| facts.narrow(source, self.relaxation.range(node), format));
        }
    }

    fn refine_results(&mut self, operation: &Operation, facts: &mut Facts, results: Range<usize>) {
        for value in results {
            let (node, range) = (self.nodes[value], interval(facts.range(value as ValueId)));
            if range == EVERYWHERE || range.lo == range.hi || !self.relaxation.is_usable(node) {
                self.nodes[value] = self.relaxation.free(range);
                continue;
            }
            self.relaxation.narrow(node, range);
            if let Some(format) = result_format(operation) {
                let inherited = &mut self.inherited[value - self.first_result].range;
                self.relaxation.narrow(node, *inherited);
                *inherited = self.relaxation.range(node);
                facts.narrow(value as ValueId, *inherited, format);
            }
        }
    }
}

impl Relaxer<'_> {
    /// Adds a node for each finished sum of a layer.
    ///
    /// Where intervals leave it open whether a sum passes the end of its range, it is first taken to
    /// go on, and planes may then show that it stays inside.
    fn relax_sums(
        &mut self,
        dot: &Dot,
        sources: &[ValueId],
        facts: &mut Facts,
        results: Range<usize>,
    ) {
        let (errors, unlimited) =
            (NeuronErrors::new(&dot.arithmetic), NeuronErrors::unlimited(&dot.arithmetic));
        let (mut nodes, mut terms, mut open) = (Vec::new(), Vec::new(), Vec::new());
        for (index, value) in results.clone().enumerate() {
            let (relaxation, extent) = (&mut *self.relaxation, facts.range(value as ValueId));
            let range = interval(extent);
            // No relation is needed for a constant, nor for a sum that ReLU turns into one.
            let is_dead = dot.activation == Some(Unary::Relu) && range.hi <= 0.0;
            let may_be_finite =
                range != EVERYWHERE || (unlimited.is_some() && !extent.is_never_finite());
            let mut is_linear = range.lo < range.hi && may_be_finite && !is_dead;
            nodes.clear();
            terms.clear();
            let bias = is_linear.then(|| {
                facts.live_terms(
                    dot,
                    sources,
                    index,
                    #[inline(always)]
                    |term| {
                        let node = self.nodes[term.source as usize];
                        is_linear &= relaxation.is_usable(node);
                        nodes.push(node);
                        terms.push(Factors::new(term, relaxation.range(node)));
                    },
                )
            });
            let Some(bias) = bias.filter(|bias| is_linear && bias.is_finite()) else {
                self.nodes.push(relaxation.free(range));
                continue;
            };
            let mut relax = |errors: &NeuronErrors, sum: Partial, range| {
                let weights = nodes.iter().zip(&terms).map(|(&node, term)| (node, term.weight));
                let [drift, error] = errors.centred(sum.error);
                relaxation.rounded(weights, bias.to_f64() + drift, error, range)
            };
            let sum = errors.finished_sum(&terms, bias);
            self.nodes.push(match &unlimited {
                Some((errors, _)) if sum.error == f64::INFINITY || range == EVERYWHERE => {
                    open.push(value);
                    let sum = errors.finished_sum(&terms, bias);
                    relax(errors, sum, sum.range())
                }
                _ => relax(&errors, sum, range),
            });
        }
        if let Some((_, room)) = unlimited {
            let fits = |range: Interval| room.lo <= range.lo && range.hi <= room.hi;
            let nodes = open.iter().map(|&value| self.nodes[value]);
            let outside = Vec::from_iter(nodes.filter(|&node| !fits(self.relaxation.range(node))));
            self.relaxation.tighten(outside);
            for value in open {
                let (id, range) = (value as ValueId, self.relaxation.range(self.nodes[value]));
                if fits(range) && self.relaxation.is_usable(self.nodes[value]) {
                    facts.clear_of_overflow(id, range, dot.arithmetic.format());
                } else {
                    self.nodes[value] = self.relaxation.free(interval(facts.range(id)));
                }
            }
        }
        for value in results {
            self.relaxation
                .narrow(self.nodes[value], self.inherited[value - self.first_result].range);
        }
    }

    pub fn node(&self, value: ValueId) -> NodeId {
        self.nodes[value as usize]
    }

    fn site(&self, value: usize) -> Site {
        Site { is_baseline: self.is_baseline, value: value as ValueId, step: 0 }
    }

    fn step(&self, bend: Bend, site: Site) -> Step {
        let origin = self.inherited[site.value as usize - self.first_result].origin;
        Step { bend, pairing: (self.pairing)(origin), site: Some(site) }
    }

    /// Relaxes those steps whose operands are usable. They make the values from `first` on.
    fn bend_all(&mut self, bends: impl Iterator<Item = Bend>, first: Site) -> Vec<NodeId> {
        let results = self.bend_some(bends.map(Some), first).into_iter();
        results.map(|result| result.unwrap_or_else(|| self.relaxation.free(EVERYWHERE))).collect()
    }

    /// The same, with no result where there is no step, or none that can be relaxed.
    pub fn bend_some(
        &mut self,
        bends: impl Iterator<Item = Option<Bend>>,
        first: Site,
    ) -> Vec<Option<NodeId>> {
        let is_usable =
            |bend: &Bend| bend.operands().iter().all(|&node| self.relaxation.is_usable(node));
        let bends: Vec<_> = bends.map(|bend| bend.filter(is_usable)).collect();
        let steps = bends.iter().enumerate();
        let steps = steps.filter_map(|(k, bend)| Some(self.step((*bend)?, first.after(k))));
        let mut results = self.relaxation.bend_all(&Vec::from_iter(steps)).into_iter();
        bends.iter().map(|bend| bend.and_then(|_| results.next())).collect()
    }

    /// The rounded function of each operand.
    fn apply(
        &mut self,
        function: Unary,
        operands: &[NodeId],
        nearest: Rounding,
        first: Site,
    ) -> Vec<NodeId> {
        let slope = match function {
            Unary::Relu => return self.bend_all(operands.iter().map(|&x| Bend::Relu(x)), first),
            Unary::Neg => {
                let negate = |&x: &NodeId| {
                    let opposite =
                        self.relaxation.affine(&[(x, -Interval::ONE)], Interval::point(0.0));
                    self.relaxation.unless_beyond(opposite, nearest.format)
                };
                return operands.iter().map(negate).collect();
            }
            Unary::Abs => Some(-Interval::ONE),
            Unary::LeakyRelu { alpha } => Some(Interval::between(alpha, alpha)),
            _ => None,
        };
        let bend =
            |&x: &NodeId| if slope.is_some() { Bend::Relu(x) } else { Bend::Function(function, x) };
        let bent = self.bend_all(operands.iter().map(bend), first);
        let finish = |(&x, bent): (&NodeId, NodeId)| {
            let exact = slope.map_or(bent, |slope| self.relaxation.leaky(x, bent, slope));
            if function == Unary::Abs {
                self.relaxation.unless_beyond(exact, nearest.format)
            } else {
                self.relaxation.round(exact, nearest, Extent::anything())
            }
        };
        operands.iter().zip(bent).map(finish).collect()
    }

    fn zip(
        &mut self,
        zip: &Zip,
        (sources, operands): (&[ValueId], &[NodeId]),
        first: Site,
    ) -> Vec<NodeId> {
        let runs = || operands.chunks(zip.length);
        let exact = match zip.operator {
            Binary::Add | Binary::Sub => return runs().map(|run| self.add_up(zip, run)).collect(),
            Binary::Min | Binary::Max => return self.extremes(zip, operands, first),
            Binary::Less | Binary::LessOrEqual | Binary::Equal => {
                return runs().map(|_| self.relaxation.free(EVERYWHERE)).collect();
            }
            Binary::Mul => self.products(sources, first),
            Binary::Div => self.bend_all(runs().map(|run| Bend::Quotient(run[0], run[1])), first),
            Binary::PRelu => {
                let positive = self.bend_all(runs().map(|run| Bend::Relu(run[0])), first);
                let leaky = |(run, positive): (&[NodeId], _)| {
                    self.relaxation.leaky(run[0], positive, self.relaxation.range(run[1]))
                };
                runs().zip(positive).map(leaky).collect()
            }
        };
        exact
            .into_iter()
            .map(|exact| self.relaxation.round(exact, zip.rounding, Extent::anything()))
            .collect()
    }

    fn routine(&mut self, routine: &Routine, operands: &[NodeId], first: Site) -> Vec<NodeId> {
        let runs = || operands.chunks(routine.run_length());
        let bends = runs().filter_map(|run| match routine {
            Routine::Function(function) => Some(Bend::Function(function.exact(), run[0])),
            Routine::MulAdd => Some(Bend::Product(run[0], run[1])),
            _ => None,
        });
        let mut bent = self.bend_all(bends, first).into_iter();
        if matches!(routine, Routine::Table { .. }) {
            let is_usable = |&node: &NodeId| self.relaxation.is_usable(node);
            let usable = Vec::from_iter(operands.iter().copied().filter(is_usable));
            self.relaxation.tighten(usable);
        }
        runs().map(|run| self.relaxation.routine(routine, run, bent.next())).collect()
    }

    /// A sum of a run, or the difference of two values.
    fn add_up(&mut self, zip: &Zip, run: &[NodeId]) -> NodeId {
        let relaxation = &mut *self.relaxation;
        if !run.iter().all(|&node| relaxation.is_usable(node)) {
            return relaxation.free(EVERYWHERE);
        }
        let sign = |k: usize| if zip.subtracts(k) { -1.0 } else { 1.0 };
        let terms = run.iter().enumerate().map(|(k, &node)| (node, sign(k)));
        let sum = sum_of_run(zip, run.iter().map(|&node| relaxation.range(node)));
        relaxation.rounded(terms, 0.0, sum.error, sum.range())
    }

    /// The least or the greatest of each run, a member at a time.
    fn extremes(&mut self, zip: &Zip, operands: &[NodeId], first: Site) -> Vec<NodeId> {
        let mut leaders: Vec<_> = operands.iter().step_by(zip.length).copied().collect();
        for member in 1..zip.length {
            let challengers = || operands[member..].iter().step_by(zip.length).copied();
            let is_max = zip.operator == Binary::Max;
            let excesses: Vec<_> = leaders
                .iter()
                .zip(challengers())
                .map(|(&a, b)| self.relaxation.excess(a, is_max, b))
                .collect();
            let first = Site { step: member as u32, ..first };
            let positive =
                self.bend_all(excesses.iter().map(|&(excess, _)| Bend::Relu(excess)), first);
            let results = challengers().zip(excesses).zip(positive);
            leaders = results
                .map(|((b, (_, sign)), positive)| self.relaxation.combine(b, sign, positive))
                .collect();
        }
        leaders
    }
}

/// Whether some bias has bits below the least subnormal of `f64`, and is itself subnormal there.
pub(crate) fn has_bias_below_fp64(program: &Program) -> bool {
    let is_lost = |bias: Value| {
        bias.abs() < Value::from(f64::MIN_POSITIVE) && Value::from(bias.to_f64()) != bias
    };
    program.instructions.iter().any(|instruction| match &instruction.operation {
        Operation::Dot(dot) => dot.sums().iter().any(|sum| is_lost(sum.bias)),
        _ => false,
    })
}

/// What the results of a whole program start from.
fn origins(program: &Program) -> Vec<Inherited> {
    let (mut next, mut all) = (Origin::default(), Vec::new());
    for node in program.instructions.chunk_by(|a, b| a.node == b.node) {
        // A quantized layer has many steps. Only its last stands for the neurons.
        let is_layer = node.iter().any(|step| matches!(step.operation, Operation::Dot(_)));
        for (place, instruction) in (1..).zip(node) {
            let is_conversion = matches!(instruction.operation, Operation::Convert { .. });
            let counts = if is_layer { place == node.len() } else { !is_conversion };
            for _ in 0..instruction.width() {
                next.result += u32::from(counts);
                all.push(Inherited { origin: next, range: EVERYWHERE });
            }
        }
        next = Origin { node: next.node + u32::from(next.result > 0), result: 0 };
    }
    all
}

/// A format that holds the operands and the results of an operation on a few values, if one is
/// known. The result of a loose one may be left unrounded, and so has none.
pub(super) fn result_format(operation: &Operation) -> Option<Format> {
    match operation {
        Operation::Map { rounding, .. } => Some(rounding.format),
        Operation::Convert { from, rounding } => Some(from.hull(rounding.format)),
        Operation::Zip(zip) if !zip.is_loose => Some(zip.operands),
        Operation::Snap { .. } | Operation::Routine(_) => Some(Format::FP32),
        Operation::Zip(_) | Operation::Dot(_) | Operation::Select => None,
    }
}

/// Everywhere, unless all members of `extent` are finite.
pub(super) fn interval(extent: Extent) -> Interval {
    if extent.is_finite() { Interval::between(extent.min, extent.max) } else { EVERYWHERE }
}
