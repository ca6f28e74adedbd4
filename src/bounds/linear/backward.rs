//! Bounding nodes by substituting their rules backward, down to the inputs.
//!
//! The pass rounds to nearest, and then allows for that. A coefficient is a sum of at most N
//! products, so it is off by at most N·2^-52 of the sum of their magnitudes, and the same goes for
//! the constant. Weighted by the magnitudes of the nodes, all of that comes to less than N·2^-52
//! times Σ |coefficient|·[`size`](super::Node::size).

use fearless_simd::{Level, dispatch};

use super::{LEAST_SIZE, NO_CAUSE, NodeId, Plane, Relaxation, Rule, magnitude, quadratic};
use crate::number::enclosure::{Interval, sub_up};
use crate::program::Program;

/// The objectives that one pass bounds side by side.
pub(crate) const LANES: usize = 8;
pub(super) type Lanes = [f64; LANES];

/// Covers every product that underflows, since no factor of one is above 2^400.
pub(super) const UNDERFLOW: f64 = 1e-150;

/// Further shares would take too much memory, and with so many inputs they say little.
const MAX_SHARES: usize = 1 << 22;

/// What a plane gives away.
#[derive(Clone, Debug)]
pub(crate) struct Looseness {
    /// For rounding, which cutting the box won't remove.
    pub floor: f64,
    /// For gaps, and for each input how much of that it is to blame for.
    pub gap: f64,
    pub blame: Vec<f64>,
}

impl Relaxation {
    /// Narrows the range of each usable node to what planes above and below it allow.
    pub fn tighten(&mut self, nodes: impl IntoIterator<Item = NodeId>) {
        let is_due = |&id: &NodeId| {
            let node = &self.nodes[id as usize];
            self.is_usable(id) && node.tightened.is_none() && !matches!(node.rule, Rule::Free)
        };
        let mut nodes: Vec<_> = nodes.into_iter().filter(is_due).collect();
        nodes.sort_unstable();
        nodes.dedup();
        for batch in nodes.chunks(LANES / 2) {
            if self.is_stopped_before(1) {
                return;
            }
            let constant = self.narrow_by_planes(batch);
            for (&node, lane) in batch.iter().zip((0..).step_by(2)) {
                self.note_shares(node, lane);
                if self.inputs <= quadratic::MAX_INPUTS {
                    for lane in [lane, lane + 1] {
                        let slopes = self.coefficients[..self.inputs].iter().map(|all| all[lane]);
                        self.kept_planes.extend(slopes.chain([constant[lane]]));
                    }
                }
            }
        }
    }

    /// Whether it is time to stop, and not to make so many more `passes`.
    pub(super) fn is_stopped_before(&mut self, passes: usize) -> bool {
        self.pace.spend(passes * (self.nodes.len() + self.terms.len())).is_err()
    }

    /// One pass for up to half of [`LANES`] usable nodes. Each has a lane for the plane above it, and
    /// one for that above its negative. Returns the constants of those.
    pub(super) fn narrow_by_planes(&mut self, nodes: &[NodeId]) -> Lanes {
        let Totals { constant, highest } =
            self.substitute(nodes.iter().flat_map(|&node| [(node, 1.0), (node, -1.0)]));
        for (&node, lane) in nodes.iter().zip((0..).step_by(2)) {
            self.narrow(node, Interval { lo: -highest[lane + 1], hi: highest[lane] });
        }
        constant
    }

    /// A plane above each of these usable nodes. Up to [`LANES`] of them take one pass, in order.
    pub fn planes(&mut self, nodes: &[NodeId]) -> Vec<Plane> {
        let mut planes = Vec::with_capacity(nodes.len());
        for batch in nodes.chunks(LANES) {
            let Totals { constant, highest } =
                self.substitute(batch.iter().map(|&node| (node, 1.0)));
            for (lane, &node) in batch.iter().enumerate() {
                let slopes =
                    self.coefficients[..self.inputs].iter().map(|lanes| lanes[lane]).collect();
                let highest = self.range(node).hi.min(highest[lane]);
                planes.push(Plane { slopes, constant: constant[lane], highest });
            }
        }
        planes
    }

    /// Bounds sign·node from above for each objective, and leaves the coefficients behind.
    fn substitute(&mut self, objectives: impl Iterator<Item = (NodeId, f64)> + Clone) -> Totals {
        let end =
            objectives.clone().map(|(node, _)| node as usize + 1).fold(self.inputs, usize::max);
        self.coefficients.clear();
        self.coefficients.resize(end, [0.0; LANES]);
        for (lane, (node, sign)) in objectives.enumerate() {
            self.coefficients[node as usize][lane] = sign;
        }
        let mut coefficients = std::mem::take(&mut self.coefficients);
        let totals = self.pass(&mut coefficients, Sums::default(), 0, |_, _| None);
        self.coefficients = coefficients;
        totals
    }

    /// Substitutes the rules into `coefficients`, and adds up the rest on top of `start`. Both took
    /// so many `roundings` to set up. A node for which there are `lines` has those in place of its rule.
    #[inline(always)]
    fn pass(
        &self,
        coefficients: &mut [Lanes],
        start: Sums,
        roundings: usize,
        lines: impl Fn(usize, &Lanes) -> Option<Lines>,
    ) -> Totals {
        let sums = dispatch!(Level::new(), _ => substitute(self, coefficients, start, &lines));
        let roundings = roundings + self.terms.len() + 4 * coefficients.len() + 16;
        let raise = |sum: Lanes| {
            std::array::from_fn(|lane| {
                let own_error = sums.size[lane] * (roundings as f64 * f64::EPSILON);
                let bound = sub_up(sum[lane], -(own_error + UNDERFLOW));
                if bound.is_nan() { f64::INFINITY } else { bound }
            })
        };
        Totals { constant: raise(sums.constant), highest: raise(sums.highest) }
    }

    /// Keeps how much each input adds to the width of `node`, from two lanes of the last pass.
    fn note_shares(&mut self, node: NodeId, lane: usize) {
        let inputs = self.coefficients.iter().zip(&self.nodes[..self.inputs]);
        let widths = inputs.map(|(lanes, input)| {
            (lanes[lane].abs() + lanes[lane + 1].abs()) * (input.range.hi - input.range.lo)
        });
        let total = widths.clone().sum::<f64>().max(f64::MIN_POSITIVE);
        if self.shares.len() < MAX_SHARES {
            self.shares.extend(widths.map(|width| (width / total) as f32));
        }
        self.nodes[node as usize].tightened = Some(self.tightened);
        self.tightened += 1;
    }

    /// The planes above a node that was tightened, and above its negative: slopes, then a constant.
    pub(super) fn kept_planes(&self, node: NodeId) -> Option<[&[f64]; 2]> {
        let (first, length) = (2 * self.nodes[node as usize].tightened? as usize, self.inputs + 1);
        Some([first, first + 1].map(|plane| &self.kept_planes[plane * length..][..length]))
    }

    /// What the plane in `lane` of the last pass gives away.
    pub fn looseness(&self, lane: usize) -> Looseness {
        let mut looseness = Looseness { floor: 0.0, gap: 0.0, blame: vec![0.0; self.inputs] };
        for (node, lanes) in
            self.nodes.iter().zip(&self.coefficients).filter(|(_, lanes)| lanes[lane] != 0.0)
        {
            let gap = lanes[lane].abs() * node.gap;
            looseness.floor += lanes[lane].abs() * node.error;
            looseness.gap += gap;
            for &cause in node.causes.iter().filter(|&&cause| cause != NO_CAUSE) {
                match self.nodes[cause as usize].tightened {
                    Some(earlier) => {
                        let shares = self.shares.get(earlier as usize * self.inputs..);
                        looseness
                            .blame
                            .iter_mut()
                            .zip(shares.unwrap_or_default())
                            .for_each(|(blame, &share)| *blame += gap * f64::from(share));
                    }
                    None => looseness
                        .blame
                        .get_mut(cause as usize)
                        .into_iter()
                        .for_each(|blame| *blame += gap),
                }
            }
        }
        looseness
    }
}

/// An objective in each lane that is a weighted sum of usable nodes.
pub(super) struct Objectives<'a> {
    relaxation: &'a Relaxation,
    coefficients: &'a mut Vec<Lanes>,
    start: Sums,
    terms: usize,
}

/// In each lane, a line over `operand` that stands for a node on the side of its coefficient.
#[derive(Default)]
pub(super) struct Lines {
    pub operand: NodeId,
    pub slopes: Lanes,
    pub offsets: Lanes,
    /// As [`size`](super::Node::size).
    pub sizes: Lanes,
}

impl<'a> Objectives<'a> {
    /// All are zero. `coefficients` is only room to work in.
    pub fn new(relaxation: &'a Relaxation, coefficients: &'a mut Vec<Lanes>) -> Self {
        coefficients.clear();
        coefficients.resize(relaxation.nodes.len(), [0.0; LANES]);
        Self { relaxation, coefficients, start: Sums::default(), terms: 0 }
    }

    /// Adds `weight`·(`node` - `origin`) to the objective in `lane`. That is one more product in a
    /// coefficient and one in the constant, and so both count toward the size, though they may cancel.
    pub fn add(&mut self, lane: usize, node: NodeId, weight: f64, origin: f64) {
        let size = magnitude(self.relaxation.range(node)) + origin.abs() + LEAST_SIZE;
        self.coefficients[node as usize][lane] += weight;
        self.start.highest[lane] -= weight * origin;
        self.start.size[lane] += weight.abs() * size;
        self.terms += 1;
    }

    /// An upper bound on each. A node for which there are `lines` has those in place of its rule.
    pub fn highest(self, lines: impl Fn(usize, &Lanes) -> Option<Lines>) -> Lanes {
        self.relaxation.pass(self.coefficients, self.start, 2 * self.terms, lines).highest
    }
}

/// About how many terms and nodes are read to tighten each result of `program`.
pub(crate) fn cost_of_tightening(program: &Program) -> u64 {
    let (mut before, mut total) = (0, 0);
    for (results, instruction) in program.numbered() {
        let passes = results.len().div_ceil(LANES / 2) as u64;
        total += passes * (before + results.end as u64);
        before += instruction.cost();
    }
    total
}

/// For each lane, the constant of its plane, and the plane's highest point in the box.
struct Totals {
    constant: Lanes,
    highest: Lanes,
}

/// [`Totals`] before the pass's own errors are allowed for, and Σ |coefficient|·size.
#[derive(Clone, Copy, Default)]
struct Sums {
    constant: Lanes,
    highest: Lanes,
    size: Lanes,
}

/// Compilers vectorize each loop over the lanes.
#[inline(always)]
fn substitute(
    Relaxation { nodes, inputs, terms, relus, .. }: &Relaxation,
    coefficients: &mut [Lanes],
    Sums { highest: mut total, mut constant, mut size }: Sums,
    lines: &impl Fn(usize, &Lanes) -> Option<Lines>,
) -> Sums {
    for (id, node) in nodes[..coefficients.len()].iter().enumerate().rev() {
        if id + 1 == *inputs {
            constant = total;
        }
        let own = coefficients[id];
        if own.iter().fold(true, |are_zero, &coefficient| are_zero & (coefficient == 0.0)) {
            continue;
        }
        if let Some(Lines { operand, slopes, offsets, sizes }) = lines(id, &own) {
            let times = |factors: Lanes| std::array::from_fn(|lane| own[lane] * factors[lane]);
            add(&mut size, times(sizes).map(f64::abs));
            add(&mut total, times(offsets));
            add(&mut coefficients[operand as usize], times(slopes));
            continue;
        }
        let by_sign = |if_negative: f64, if_positive: f64| -> Lanes {
            std::array::from_fn(|lane| {
                own[lane] * if own[lane] > 0.0 { if_positive } else { if_negative }
            })
        };
        add(&mut size, by_sign(-node.size, node.size));
        match &node.rule {
            Rule::Free => add(&mut total, by_sign(node.range.lo, node.range.hi)),
            Rule::Affine { terms: range, constant } => {
                let radius = node.error + node.gap;
                add(&mut total, by_sign(constant - radius, constant + radius));
                for &(source, weight) in &terms[range.start as usize..range.end as usize] {
                    add(
                        &mut coefficients[source as usize],
                        std::array::from_fn(|lane| own[lane] * weight),
                    );
                }
            }
            Rule::Band { source, lower, upper, tuned } => {
                add(&mut total, by_sign(lower.offset, upper.offset));
                let lower = lower.slopes(*tuned, relus);
                let slope = |lane: usize| if own[lane] > 0.0 { upper.slope } else { lower[lane] };
                add(
                    &mut coefficients[*source as usize],
                    std::array::from_fn(|lane| own[lane] * slope(lane)),
                );
            }
        }
    }
    Sums { constant, highest: total, size }
}

#[inline(always)]
fn add(sums: &mut Lanes, addends: Lanes) {
    for lane in 0..LANES {
        sums[lane] += addends[lane];
    }
}
