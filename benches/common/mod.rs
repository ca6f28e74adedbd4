//! The network and the inputs that all benchmarks share, and the loops that they are set beside.

pub mod peers;

use everyfloat::{
    Activation, Arithmetic, Backend, Check, Domain, Layer, Network, Neuron, Question, Real,
    Settings,
};

/// A dense ReLU network with two hidden layers of 32, as weights then bias for each neuron.
pub struct Dense {
    pub inputs: usize,
    pub layers: Vec<Vec<Vec<f32>>>,
}

impl Dense {
    /// With `all_live`, biases keep every ReLU positive, so that no term can be skipped.
    pub fn new(inputs: usize, all_live: bool) -> Self {
        let mut rng = fastrand::Rng::with_seed(1);
        let layers =
            [(inputs, 32, 4.0), (32, 32, 32.0), (32, 1, 0.0)].map(|(before, neurons, lift)| {
                let mut neuron = || {
                    let mut number = || {
                        rng.f32().mul_add(0.875, 0.125) * if rng.bool() { 1.0 } else { -1.0 }
                            / (before as f32).sqrt()
                    };
                    let mut numbers: Vec<_> = (0..=before).map(|_| number()).collect();
                    numbers[before] += if all_live { lift } else { 0.0 };
                    numbers
                };
                (0..neurons).map(|_| neuron()).collect()
            });
        Self { inputs, layers: layers.into() }
    }

    /// Small formats need four inputs to have enough points.
    pub fn for_arithmetic(arithmetic: Arithmetic, all_live: bool) -> Self {
        Self::new(if arithmetic.format().fraction_bits() < 7 { 4 } else { 2 }, all_live)
    }

    pub fn macs(&self) -> u64 {
        self.layers.iter().flatten().map(|neuron| neuron.len() as u64 - 1).sum()
    }

    pub fn network(&self) -> Network {
        let neuron = |numbers: &Vec<f32>| {
            let mut numbers: Vec<Real> =
                numbers.iter().map(|&n| f64::from(n).try_into().unwrap()).collect();
            let bias = numbers.pop();
            Neuron::dense(numbers, bias)
        };
        let activations = [Activation::Relu, Activation::Relu, Activation::None];
        let layers = self
            .layers
            .iter()
            .zip(activations)
            .map(|(neurons, a)| Layer::new(a, neurons.iter().map(neuron).collect()));
        Network::new(self.inputs, layers.collect()).unwrap()
    }
}

/// An every-point sweep of about 2^`log_points` points, on the values just below 1.
pub struct Workload {
    pub network: Network,
    arithmetic: Arithmetic,
    domain: Domain,
    pub macs: u64,
}

impl Workload {
    pub fn new(arithmetic: &str, all_live: bool, log_points: u32) -> Self {
        let arithmetic: Arithmetic = arithmetic.parse().unwrap();
        let dense = Dense::for_arithmetic(arithmetic, all_live);
        let (side, p) =
            (1u64 << (log_points / dense.inputs as u32), arithmetic.format().fraction_bits());
        let (binades, rest) = ((side - 1) >> p, (side - 1) & ((1 << p) - 1));
        let lowest = (1.0 - rest as f64 / 2f64.powi(p as i32 + 1)) / 2f64.powi(binades as i32);
        let domain = format!("{}:1", everyfloat::Value::from(lowest)).parse().unwrap();
        Self {
            network: dense.network(),
            arithmetic,
            domain,
            macs: dense.macs() * side.pow(dense.inputs as u32),
        }
    }

    pub fn question(&self) -> Question<'_> {
        self.question_about(&self.network)
    }

    /// The same question about another network.
    pub fn question_about<'a>(&self, network: &'a Network) -> Question<'a> {
        Question::new(network).arithmetic(self.arithmetic).domain(self.domain.clone())
    }
}

pub fn every_point(backend: Backend) -> Settings {
    Settings::new().backend(backend).every_point(true).check(Check::Off).threads(1)
}
