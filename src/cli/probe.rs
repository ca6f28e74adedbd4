//! `everyfloat probe`.

use clap::Args;

use super::flags::{compile_choices, given};
use super::{Exit, console, devices};
use crate::report::columns::table;
use crate::report::text::amount;
use crate::{Arithmetic, Compile, Probe, Result, Settings};

const EXAMPLES: &str = "\
Examples:
  everyfloat probe
  everyfloat probe --format bf16+acc=fp32 --format fp64 --threads 1 --json";

/// Test this machine's engines against the reference, and time them
#[derive(Args)]
#[command(after_help = EXAMPLES)]
pub(super) struct ProbeCommand {
    /// An arithmetic to try; may be repeated
    #[arg(long, value_name = "ARITHMETIC", default_values = ["e4m3fn", "fp16", "bf16", "fp32"])]
    format: Vec<Arithmetic>,

    /// GPUs, by index, PCI id or part of the name [default: all that a sweep would take]
    #[arg(long, value_name = "LIST")]
    device: Option<String>,

    /// Test the kernels that do not rely on the GPU's own rounding
    #[arg(long)]
    no_native: bool,

    /// Whether to time kernels made for the network; `auto` does so on a hardware GPU
    #[arg(long, default_value = "auto", value_name = "WHEN", value_parser = compile_choices())]
    compile: Compile,

    /// The number of threads [default: the cores of the machine, or of the Slurm job]
    #[arg(long, value_name = "N", allow_negative_numbers = true)]
    threads: Option<usize>,

    /// Print JSON
    #[arg(long)]
    json: bool,
}

impl ProbeCommand {
    pub fn run(self) -> Result<Exit> {
        let settings = Settings::new().no_native(self.no_native).compile(self.compile);
        let settings = given(settings, self.device, Settings::device);
        console::say("testing and timing each engine");
        let probe = Probe::run(&self.format, &given(settings, self.threads, Settings::threads))?;
        if self.json { console::print_json(&probe) } else { console::print(describe(&probe)) }?;
        Ok(if probe.passed { Exit::Success } else { Exit::Fault })
    }
}

fn describe(probe: &Probe) -> String {
    let trials = probe.trials.iter().map(|trial| {
        [
            trial.arithmetic.to_string(),
            trial.backend.to_string(),
            trial.macs_per_second.map_or_else(|| "-".to_owned(), amount),
            match (&trial.fault, trial.compared) {
                (Some(fault), _) => format!("FAILED: {fault}"),
                (None, 0) => "-".to_owned(),
                (None, points) => format!("agrees at {} points", amount(points as f64)),
            },
            if trial.kernels.is_empty() { "-".to_owned() } else { trial.kernels.join(", ") },
            trial.device.clone(),
        ]
    });
    let mut parts = vec![
        match probe.passed {
            true => "PASSED: every engine gives the reference's bits".to_owned(),
            false => "FAILED: an engine is wrong or broken on this machine".to_owned(),
        },
        format!("everyfloat {} on {}, threads: {}", probe.program, probe.system, probe.threads),
        table(&["arithmetic", "engine", "MACs/s", "test", "kernel", "device"], &[], trials),
        devices::describe(&probe.devices),
    ];
    for trial in &probe.trials {
        let said = |flaw| format!("set aside in {}: {flaw}", trial.arithmetic);
        parts.extend(trial.set_aside.iter().map(said));
    }
    if !probe.native.is_empty() {
        let answer = |yes| if yes { "yes" } else { "no" };
        let rows = probe.native.iter().map(|own| {
            let [subnormals, fuses, has_fma, folds] =
                [own.keeps_subnormals, own.fuses, own.has_fma, own.folds].map(answer);
            [own.name, own.rounding, subnormals, fuses, has_fma, folds, &own.device]
                .map(str::to_owned)
        });
        let head =
            ["type", "rounding", "subnormals", "fuses a*b+c", "fuses fma", "folds x+c-c", "device"];
        let table = table(&head, &[], rows);
        parts.push(format!("The device's own arithmetic, with no barrier or guard:\n{table}"));
    }
    parts.join("\n\n")
}
