//! Dense chains, against a simulation that shares no code with the product. Its formats are so small
//! that `f64` holds every sum and product exactly.

use fastrand::Rng;

use super::super::{prove_unaided, small_tiles};
use crate::{
    Activation, Backend, Claim, Layer, Network, Neuron, Question, Real, Settings, Verdict,
};

#[derive(Clone, Copy)]
enum Numbers {
    /// All bits, and those before the point.
    Fixed(i32, i32),
    /// The bits of the fraction and of the exponent.
    Float(i32, i32),
}
use Numbers::{Fixed, Float};

#[derive(Clone, Copy)]
struct Machine {
    format: Numbers,
    /// `None` sums exactly.
    accumulator: Option<Numbers>,
    round: fn(f64) -> f64,
    saturates: bool,
}

fn machines() -> Vec<(&'static str, Machine)> {
    let machine =
        |format, accumulator, round, saturates| Machine { format, accumulator, round, saturates };
    let (fixed, float, even) = (Fixed(7, 3), Float(3, 2), f64::round_ties_even as fn(f64) -> f64);
    vec![
        ("fixed7i3", machine(fixed, Some(fixed), f64::floor, false)),
        ("fixed7i3+sat", machine(fixed, Some(fixed), f64::floor, true)),
        ("fixed7i3+round=even", machine(fixed, Some(fixed), even, false)),
        ("fixed7i3+round=zero+sat", machine(fixed, Some(fixed), f64::trunc, true)),
        ("fixed7i3+acc=fixed11i5", machine(fixed, Some(Fixed(11, 5)), f64::floor, false)),
        ("fixed7i3+acc=fixed9i2", machine(fixed, Some(Fixed(9, 2)), f64::floor, false)),
        ("fixed7i3+acc=fixed5i3+round=zero", machine(fixed, Some(Fixed(5, 3)), f64::trunc, false)),
        ("fixed7i3+acc=fixed10i4+sat", machine(fixed, Some(Fixed(10, 4)), f64::floor, true)),
        ("fixed7i3+acc=exact", machine(fixed, None, f64::floor, false)),
        ("fixed7i3+acc=exact+sat+round=up", machine(fixed, None, f64::ceil, true)),
        ("p3q2", machine(float, Some(float), even, false)),
        ("p3q2+sat", machine(float, Some(float), even, true)),
        ("p3q2+round=zero", machine(float, Some(float), f64::trunc, false)),
        ("p3q2+round=down", machine(float, Some(float), f64::floor, false)),
        ("p3q2+acc=p5q3+sat", machine(float, Some(Float(5, 3)), even, true)),
        ("p3q2+acc=exact", machine(float, None, even, false)),
    ]
}

impl Numbers {
    /// As if the range had no end.
    fn round(self, x: f64, round: fn(f64) -> f64) -> f64 {
        let step = 2f64.powi(match self {
            Fixed(bits, before) => before - bits,
            Float(p, q) => (x.abs().log2().floor() as i32).max(2 - (1 << (q - 1))).min(99) - p,
        });
        round(x / step) * step
    }

    fn range(self) -> [f64; 2] {
        match self {
            Fixed(bits, before) => {
                [-1.0, 1.0 - 2f64.powi(1 - bits)].map(|x| x * 2f64.powi(before - 1))
            }
            Float(p, q) => {
                [-1.0, 1.0].map(|x| x * (2.0 - 2f64.powi(-p)) * 2f64.powi((1 << (q - 1)) - 1))
            }
        }
    }
}

impl Machine {
    fn round(&self, x: f64, numbers: Numbers, is_limited: bool) -> f64 {
        let (rounded, [lo, hi]) = (numbers.round(x, self.round), numbers.range());
        match numbers {
            _ if !is_limited || (lo..=hi).contains(&rounded) || !x.is_finite() => rounded,
            _ if self.saturates => rounded.clamp(lo, hi),
            Fixed(..) => (rounded - lo).rem_euclid(-2.0 * lo) + lo,
            // IEEE 754 stops at the largest value where it rounds toward zero.
            Float(..) if (self.round)(0.75f64.copysign(x)) == 0.0 => rounded.clamp(lo, hi),
            Float(..) => f64::INFINITY.copysign(x),
        }
    }

    /// `None` if it overflows.
    fn load(&self, x: f64) -> Option<f64> {
        let round =
            if matches!(self.format, Fixed(..)) { self.round } else { f64::round_ties_even };
        let [lo, hi] = self.format.range();
        Some(self.format.round(x, round)).filter(|x| (lo..=hi).contains(x))
    }

    /// The last of the `parameters` is the bias.
    fn sum(&self, parameters: &[f64], inputs: &[f64], is_limited: bool) -> f64 {
        let add = |x| self.accumulator.map_or(x, |own| self.round(x, own, is_limited));
        let products = parameters.iter().zip(inputs).map(|(weight, x)| add(weight * x));
        let sum = products.chain([parameters[inputs.len()]]).fold(0.0, |sum, term| add(sum + term));
        self.round(sum, self.format, is_limited)
    }

    /// The layer and the neuron that overflow first, and what that gives.
    fn first_overflow(
        &self,
        layers: &[Vec<Vec<f64>>],
        loaded: &[f64],
    ) -> Option<(usize, usize, f64)> {
        let mut values = loaded.to_vec();
        for (k, layer) in layers.iter().enumerate() {
            let sums = Vec::from_iter(layer.iter().map(|neuron| self.sum(neuron, &values, true)));
            let is_changed = |&n: &usize| sums[n] != self.sum(&layer[n], &values, false);
            if let Some(n) = (0..sums.len()).find(is_changed) {
                return Some((k, n, sums[n]));
            }
            values = sums.into_iter().map(|sum| sum.max(0.0)).collect();
        }
        None
    }
}

fn network_of(layers: &[Vec<Vec<f64>>]) -> Network {
    let neuron = |parameters: &Vec<f64>| {
        let mut numbers = Vec::from_iter(parameters.iter().map(|&x| Real::try_from(x).unwrap()));
        let bias = numbers.pop();
        Neuron::dense(numbers, bias)
    };
    let layer =
        |neurons: &Vec<_>| Layer::new(Activation::Relu, neurons.iter().map(neuron).collect());
    Network::new(2, layers.iter().map(layer).collect()).unwrap()
}

#[test]
fn sweeps_and_proofs_of_chains_match_a_simulation() {
    let mut seen = [0; 3];
    for (seed, (name, machine)) in machines().into_iter().enumerate() {
        let mut rng = Rng::with_seed(seed as u64);
        for _ in 0..40 {
            let (mut width, size) = (2, rng.choice([0.7, 1.2, 2.0]).unwrap());
            let layers = Vec::from_iter((0..rng.usize(1..=3)).map(|_| {
                let (reads, neurons) = (width, rng.usize(1..=4));
                let mut number = || machine.load(size * (2.0 * rng.f64() - 1.0)).unwrap();
                width = neurons;
                Vec::from_iter((0..neurons).map(|_| Vec::from_iter((0..=reads).map(|_| number()))))
            }));
            // The ends are in 64ths, so few are values of the format, and some lie beyond it.
            let reach = rng.choice([80, 160, 250, 270]).unwrap();
            let ends = [(); 2].map(|()| [-rng.i32(0..=reach), rng.i32(0..=reach)]);
            let [xs, ys] = ends.map(|[lo, hi]| {
                let mut all = Vec::from_iter((lo..=hi).map(|n| machine.load(f64::from(n) / 64.0)));
                all.dedup();
                all
            });
            let ends = ends.map(|ends| ends.map(|n| f64::from(n) / 64.0));
            let is_beyond = xs.contains(&None) || ys.contains(&None);
            let points =
                xs.iter().flatten().flat_map(|&x| ys.iter().flatten().map(move |&y| [x, y]));
            let bad =
                Vec::from_iter(points.filter(|at| machine.first_overflow(&layers, at).is_some()));

            // Beside a domain that doesn't load, a sweep lists only the values that lie within it.
            let is_inside =
                |at: &[f64]| at.iter().zip(ends).all(|(x, [lo, hi])| (lo..=hi).contains(x));
            let listed = Vec::from_iter(bad.iter().filter(|&at| !is_beyond || is_inside(at)));

            let (network, domain) =
                (network_of(&layers), ends.map(|[lo, hi]| format!("{lo}:{hi}")));
            let question = Question::new(&network).arithmetic(name.parse().unwrap());
            let question =
                question.domain(domain.join(",").parse().unwrap()).claim(Claim::NoOverflow);
            let context = format!("{name} on {domain:?}: {layers:?}");
            let fast = Settings::new().backend(Backend::Cpu).threads(1);
            let sweeps =
                [question.sweep(&small_tiles()), question.sweep(&fast.clone().every_point(true))];
            let proofs = [prove_unaided(&question, &small_tiles()), question.prove(&fast).unwrap()];
            let sweeps = sweeps.map(Result::unwrap);
            for report in sweeps.iter().chain(&proofs) {
                let holds = bad.is_empty() && !is_beyond;
                let verdict = if holds { Verdict::Holds } else { Verdict::Violated };
                assert_eq!(report.verdict, Some(verdict), "{context}");
                let Some(point) = &report.counterexample else { continue };
                let at = Vec::from_iter(point.at.iter().map(|x| x.to_f64()));
                assert!(is_inside(&at), "{context}");
                let loaded = Vec::from_iter(at.iter().map(|&x| machine.load(x)));
                let first = point.overflow.as_ref().unwrap();
                assert_eq!(first.input, loaded.iter().position(Option::is_none), "{context}");
                let Some(loaded) = loaded.into_iter().collect::<Option<Vec<_>>>() else { continue };
                let (layer, neuron, sum) = machine.first_overflow(&layers, &loaded).unwrap();
                assert_eq!((first.node, first.neuron), (Some(layer), Some(neuron)), "{context}");
                let result = first.result.unwrap().to_f64();
                assert!(result == sum || (result.is_nan() && sum.is_nan()), "{context}");
                assert!(report.violations < Some(1) || loaded == *listed[0], "{context}");
            }
            for report in sweeps {
                assert_eq!(report.violations, Some(listed.len() as u128), "{context}");
            }
            seen[if is_beyond { 2 } else { usize::from(bad.is_empty()) }] += 1;
        }
    }
    assert!(seen[0] > 100 && seen[1] > 100 && seen[2] > 10, "{seen:?}");
}
