//! Testing and timing this machine's engines.

#[cfg(test)]
mod tests;

use std::sync::Arc;
use std::time::{Duration, Instant};

use serde::Serialize;

use crate::engine::gpu::{self, Device, Gpu, NativeArithmetic};
use crate::engine::reference::Reference;
use crate::engine::{Engine, Job, Lane, Outcome, Points, Request, Values};
use crate::error::{Error, ErrorKind, Result};
use crate::model::{Activation, Layer, Network, Neuron};
use crate::number::{Arithmetic, Format, Real, Value};
use crate::plan::{Engines, Settings};
use crate::program::Program;
use crate::report::{Backend, Check, Compile};
use crate::search::random;
use crate::sync::thread_pool;
use crate::watch::Watch;

/// The widths of the dense ReLU network that is run, from its inputs to its output.
const WIDTHS: [usize; 4] = [2, 32, 32, 1];
/// The test is a square with this many values on a side, and as many scattered points again.
const TEST_SIDE: usize = 32;
const TIMING: Duration = Duration::from_millis(120);

/// What this machine's engines do: whether they give the reference's bits, and how fast.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Probe {
    /// Whether no trial has a fault.
    pub passed: bool,
    /// The version of everyfloat.
    pub program: &'static str,
    /// The operating system and the processor's architecture.
    pub system: String,
    /// The number of threads that the CPU's engines were timed on.
    pub threads: usize,
    /// One for each arithmetic and each engine that can run it.
    pub trials: Vec<Trial>,
    /// The adapters.
    pub devices: Vec<Device>,
    /// What the chosen adapters' own types do. Empty after a fault.
    pub native: Vec<NativeArithmetic>,
}

/// One engine in one arithmetic.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Trial {
    /// The arithmetic.
    pub arithmetic: Arithmetic,
    /// The engine.
    pub backend: Backend,
    /// Its hardware.
    pub device: String,
    /// The kernels that a GPU ran. Each has passed its self-test.
    pub kernels: Vec<&'static str>,
    /// Those that gave way to another, each with the reason.
    pub set_aside: Vec<String>,
    /// The points at which it agreed with the reference; 0 for the reference itself.
    pub compared: usize,
    /// Where it disagreed, or how its device failed.
    pub fault: Option<String>,
    /// Multiply-adds a second, on a dense 2-32-32-1 network with positive weights and inputs,
    /// where ReLU leaves no term to skip. `None` after a fault.
    pub macs_per_second: Option<f64>,
}

impl Probe {
    /// Tries each engine in each of `arithmetics`. Of `settings`, the threads, the device,
    /// `no_native` and `compile` apply. By default only a hardware GPU gets generated kernels.
    pub fn run(arithmetics: &[Arithmetic], settings: &Settings) -> Result<Self> {
        let (threads, devices) = (settings.thread_count()?, gpu::devices());
        let wants_gpu = !devices.is_empty() || settings.device.is_some();
        let compile = match settings.compile {
            Compile::Auto if devices.iter().all(|device| device.software) => Compile::Never,
            Compile::Auto => Compile::Always,
            chosen => chosen,
        };
        let (mut trials, no_native) = (Vec::new(), settings.no_native);
        for &arithmetic in arithmetics {
            let workload = Workload::new(arithmetic)?;
            let on_gpu =
                (wants_gpu && gpu::can_run(&workload.timed).is_ok()).then_some(Backend::Gpu);
            for backend in [Backend::Reference, Backend::Cpu].into_iter().chain(on_gpu) {
                let device = settings.device.clone().filter(|_| backend == Backend::Gpu);
                let chosen = Settings { backend, device, no_native, compile, ..Settings::new() };
                trials.extend(workload.trial(&chosen.threads(threads).check(Check::Off))?);
            }
        }
        let passed = trials.iter().all(|trial| trial.fault.is_none());
        let native = if passed && trials.iter().any(|trial| trial.backend == Backend::Gpu) {
            let device = settings.device.as_deref();
            gpu::probe_native(&Gpu::open(
                gpu::Options { device, allows_software: true, ..gpu::Options::default() },
                &Watch::default(),
            )?)?
        } else {
            Vec::new()
        };
        let system = format!("{} {}", std::env::consts::OS, std::env::consts::ARCH);
        let program = env!("CARGO_PKG_VERSION");
        Ok(Self { passed, program, system, threads, trials, devices, native })
    }
}

/// What each engine runs in one arithmetic.
struct Workload {
    tests: [Job; 2],
    expected: Vec<Outcome>,
    timed: Arc<Program>,
}

impl Workload {
    fn new(arithmetic: Arithmetic) -> Result<Self> {
        let rng = &mut random::seeded(0);
        let program = dense_program(arithmetic, |_| rng.f64() - 0.5)?;
        let timed = dense_program(arithmetic, |fan_in| (0.5 + rng.f64()) / fan_in as f64)?;
        let mut draw = |count| draw_values(arithmetic.format(), count, rng);
        let square = Points::Product(vec![lane(draw(TEST_SIDE)), lane(draw(TEST_SIDE))]);
        let rows = Points::Rows(Values::new(arithmetic.format(), draw(2 * TEST_SIDE.pow(2))));
        let tests = [square, rows].map(|points| Job { program: Arc::clone(&program), points });
        Ok(Self { expected: Reference.run(&tests, &Watch::default())?, tests, timed })
    }

    /// `None` where the engine hands this arithmetic on to another.
    fn trial(&self, settings: &Settings) -> Result<Option<Trial>> {
        let (arithmetic, backend) = (self.timed.arithmetic, settings.backend);
        let (device, kernels, set_aside, compared, fault, macs_per_second) = Default::default();
        let mut trial = Trial {
            arithmetic,
            backend,
            device,
            kernels,
            set_aside,
            compared,
            fault,
            macs_per_second,
        };
        let outcome = match Engines::open(&self.timed, f64::INFINITY, settings, &Watch::default()) {
            Ok(engines) if engines.main.backend != backend => match engines.fallback() {
                Some(flaw) => Err(Error::device(flaw)),
                None => return Ok(None),
            },
            opened => opened.and_then(|engines| self.measure(&engines, &mut trial)),
        };
        match outcome {
            Err(error) if error.kind() == ErrorKind::Input => Err(error),
            _ => Ok(Some(Trial { fault: outcome.err().map(|error| error.to_string()), ..trial })),
        }
    }

    fn measure(&self, engines: &Engines, trial: &mut Trial) -> Result<()> {
        let engine = &*engines.main.engine;
        trial.device = engine.device();
        if trial.backend != Backend::Reference {
            trial.compared = self.compare(engine)?;
        }
        trial.macs_per_second = Some(self.time(engines)?);
        let usage = engine.usage();
        trial.kernels = usage.kernels.into_iter().collect();
        trial.set_aside = usage.set_aside.into_iter().collect();
        Ok(())
    }

    /// Returns the number of points compared.
    fn compare(&self, engine: &dyn Engine) -> Result<usize> {
        let mismatch = |message: String| Err(Error::new(ErrorKind::Mismatch, message));
        let outcomes = engine.run(&self.tests, &Watch::default())?;
        for (index, (job, expected)) in self.tests.iter().zip(&self.expected).enumerate() {
            let outcome = outcomes.get(index);
            for point in 0..job.len() {
                let [ours, right] = [outcome, Some(expected)].map(|outcome| {
                    let outputs = outcome?.outputs.as_ref().filter(|all| all.len() == job.len());
                    Some(outputs?.get(point))
                });
                if ours != right {
                    let mut at = [Value::ZERO; 2];
                    job.point(point, &mut at);
                    let [ours, right] =
                        [ours, right].map(|y| y.map_or("nothing".to_owned(), |y| y.to_string()));
                    return mismatch(format!("gives {ours} for {right} at {},{}", at[0], at[1]));
                }
            }
            if outcome.map(|outcome| &outcome.tally) != Some(&expected.tally) {
                return mismatch("gives a wrong summary of right outputs".to_owned());
            }
        }
        Ok(self.tests.iter().map(Job::len).sum())
    }

    /// Jobs of at most `job_points`, with about `points` in all.
    fn timed_batch(&self, points: usize, job_points: usize) -> Vec<Job> {
        let (side, format) = (points.min(job_points).isqrt(), self.timed.arithmetic.format());
        let axis = (0..side).map(|i| Value::from(1.0 + i as f64 / side as f64));
        let axis = lane(axis.map(|x| format.round(&Real::of(x))).collect());
        let square = Points::Product(vec![axis.clone(), axis]);
        vec![Job { program: Arc::clone(&self.timed), points: square }; points / side.pow(2)]
    }

    /// Multiply-adds a second.
    fn time(&self, engines: &Engines) -> Result<f64> {
        let watch = &Watch::default();
        let run = |batch: &[Job]| -> Result<usize> {
            let requests = batch.iter().map(|job| Request::of(job, false)).collect();
            engines.main.engine.submit(requests, watch)?.wait(watch)?;
            Ok(batch.iter().map(Job::len).sum())
        };
        // Batches grow until their overhead is small. The first may compile a shader.
        let job_points = engines.job_points(&self.timed) as usize;
        let mut batch = self.timed_batch(64, job_points);
        run(&batch)?;
        loop {
            let (started, points) = (Instant::now(), run(&batch)?);
            if started.elapsed() >= TIMING / 8 {
                break;
            }
            batch = self.timed_batch(4 * points, job_points);
        }
        let (pool, started) = (thread_pool(engines.threads)?, Instant::now());
        let counts = pool.broadcast(|_| {
            let mut points = run(&batch)?;
            while started.elapsed() < TIMING {
                points += run(&batch)?;
            }
            Ok(points)
        });
        let points: usize = counts.into_iter().sum::<Result<_>>()?;
        let macs: usize = WIDTHS.windows(2).map(|pair| pair[0] * pair[1]).sum();
        Ok(points as f64 * macs as f64 / started.elapsed().as_secs_f64())
    }
}

/// `parameter` draws a weight or a bias, for a neuron with that many inputs.
fn dense_program(
    arithmetic: Arithmetic,
    mut parameter: impl FnMut(usize) -> f64,
) -> Result<Arc<Program>> {
    let layers = WIDTHS.windows(2).map(|pair| {
        let mut draw = || Real::of(parameter(pair[0]).into());
        let neurons = (0..pair[1])
            .map(|_| Neuron::dense((0..pair[0]).map(|_| draw()).collect(), Some(draw())));
        let activation = if pair[1] == 1 { Activation::None } else { Activation::Relu };
        Layer::new(activation, neurons.collect())
    });
    let network = Network::new(WIDTHS[0], layers.collect())?;
    Ok(Arc::new(Program::lower(&network, Some(arithmetic))?.0))
}

/// Finite values of either sign: half near 1, and half from anywhere in the format's range.
fn draw_values(format: Format, count: usize, rng: &mut fastrand::Rng) -> Vec<Value> {
    let lowest = format.smallest().map_or(-1000, Value::exponent);
    let highest = format.largest().map_or(1000, Value::exponent);
    let draw = || {
        let (lowest, highest) = if rng.bool() { (-3, 2) } else { (lowest, highest + 1) };
        let exponent = rng.i32(lowest..=highest);
        format.round(&Real::of(Value::from(2.0 * rng.f64() - 1.0).scaled(exponent)))
    };
    std::iter::repeat_with(draw).filter(|value| value.is_finite()).take(count).collect()
}

fn lane(mut values: Vec<Value>) -> Lane {
    values.sort();
    Lane::Listed { values, position: 0 }
}
