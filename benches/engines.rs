//! MACs a second on one thread, for each engine and kind of format, beside other Rust code.

mod common;

use std::time::Duration;

use common::{Dense, Workload, every_point, peers};
use criterion::{Criterion, SamplingMode, Throughput, criterion_group, criterion_main};
use everyfloat::Backend;

const FORMATS: [&str; 14] = [
    "fp16",
    "bf16",
    "e5m2",
    "e4m3fn",
    "p4q5",
    "tf32",
    "p16q8",
    "fp32",
    "fp64",
    "fp16+acc=fp32",
    "fp16+fma",
    "fp16+round=zero",
    "fp16+order=pairwise",
    "fp16+unit=h100",
];

fn measure(criterion: &mut Criterion, group: &str, name: &str, macs: u64, run: impl Fn()) {
    let mut group = criterion.benchmark_group(group);
    group.sampling_mode(SamplingMode::Flat).throughput(Throughput::Elements(macs));
    group.bench_function(name, |bencher| bencher.iter(&run));
}

fn engines(criterion: &mut Criterion) {
    // A software adapter would only time the CPU, badly.
    let has_gpu = everyfloat::devices().iter().any(|device| !device.software);
    let mut plan =
        vec![(Backend::Cpu, &FORMATS[..], 18), (Backend::Reference, &["fp16", "fp64", "p23"], 12)];
    plan.extend(has_gpu.then_some((
        Backend::Gpu,
        &["fp16", "bf16", "p4q5", "fp32", "fp16+acc=fp32"][..],
        26,
    )));
    for (backend, formats, log_points) in plan {
        for format in formats {
            let (workload, settings) =
                (Workload::new(format, true, log_points), every_point(backend));
            measure(criterion, &backend.to_string(), format, workload.macs, || {
                drop(workload.question().sweep(&settings).unwrap())
            });
        }
    }
}

fn others(criterion: &mut Criterion) {
    let dense = Dense::new(2, true);
    type Run = fn(&Dense, usize) -> u64;
    let others: [(_, Run, _); 3] = [
        ("ceiling", peers::ceiling, 1 << 18),
        ("half", peers::half, 1 << 12),
        ("rustc_apfloat", peers::apfloat, 1 << 10),
    ];
    for (name, run, points) in others {
        measure(criterion, "others", name, dense.macs() * points as u64, || {
            _ = run(&dense, points)
        });
    }
}

criterion_group! {
    name = benches;
    config = Criterion::default().sample_size(10).warm_up_time(Duration::from_millis(300)).measurement_time(Duration::from_secs(1));
    targets = engines, others
}
criterion_main!(benches);
