//! The tables of docs/speed.md. Each ratio is of the best times of runs that take turns.
//!
//! `cargo bench --bench ratios -- [SECTION…] [NETWORK.onnx]` runs the sections named, or all of
//! `kernels`, `quantizers`, `scaling`, `pruning`, `cells` and `cluster`. A network of two inputs replaces
//! the example one.

mod common;

use std::alloc::{GlobalAlloc, Layout, System};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::Instant;

use common::{Dense, Workload, every_point, peers};
use everyfloat::{
    Approximation, Backend, Claim, Format, Memorization, Network, Question, Real, Report, Settings,
    Shard, Table, Verdict,
};

/// Many short runs, since a shared machine changes speed from second to second.
const ROUNDS: usize = 7;

/// The best seconds of each run.
fn race<const N: usize>(rounds: usize, runs: [&dyn Fn(); N]) -> [f64; N] {
    (0..rounds).fold([f64::INFINITY; N], |best, _| {
        std::array::from_fn(|k| {
            let start = Instant::now();
            runs[k]();
            best[k].min(start.elapsed().as_secs_f64())
        })
    })
}

fn sweep(question: &Question, settings: &Settings) -> Report {
    question.sweep(settings).unwrap()
}

fn cpu() -> Settings {
    Settings::new().backend(Backend::Cpu)
}

fn row(what: &str, [first, second]: [f64; 2]) {
    println!("| {what} | {first:.3} s | {second:.3} s | {:.2}× |", first / second);
}

fn kernels() {
    println!(
        "| Arithmetic | Instructions | Ceiling | All live | Share | Random |\n|---|--:|--:|--:|--:|--:|"
    );
    // Each arithmetic, with the AVX-512 instructions that its inner loop has for 16 MACs.
    let kernels = [
        ("fp32", 2),
        ("fp16+acc=fp32", 2),
        ("fp64", 4),
        ("fp16", 6),
        ("bf16", 6),
        ("e5m2", 6),
        ("p16q8", 12),
        ("fp16+round=zero", 4),
        ("fp16+unit=h100", 8),
        ("fp16+order=pairwise", 10),
        ("fp16+round=up", 13),
    ];
    let (dense, settings) = (Dense::new(2, true), every_point(Backend::Cpu));
    let ceiling_macs = peers::ceiling(&dense, 1 << 20) as f64;
    for (name, instructions) in kernels {
        let [live, random] = [true, false].map(|all_live| Workload::new(name, all_live, 20));
        let run = |workload: &Workload| drop(sweep(&workload.question(), &settings));
        let times = race(
            ROUNDS,
            [&|| run(&live), &|| run(&random), &|| _ = peers::ceiling(&dense, 1 << 20)],
        );
        let [own, skipping, bare] =
            [live.macs as f64 / times[0], random.macs as f64 / times[1], ceiling_macs / times[2]]
                .map(|rate| rate / 1e9);
        // The bare layer has 2 instructions for 16 MACs.
        let ceiling = bare * 2.0 / f64::from(instructions);
        let share = 100.0 * own / ceiling;
        println!(
            "| `{name}` | {instructions} | {ceiling:.1} | {own:.1} | {share:.0}% | {skipping:.1} |"
        );
    }
    println!("\n| fp16, all live | Theirs | Ours | Ratio |\n|---|---|---|---|");
    let workload = Workload::new("fp16", true, 14);
    let ours = |backend| drop(sweep(&workload.question(), &every_point(backend)));
    row(
        "`half`, against `cpu`",
        race(ROUNDS, [&|| _ = peers::half(&dense, 1 << 14), &|| ours(Backend::Cpu)]),
    );
    row(
        "`rustc_apfloat`, against `reference`",
        race(ROUNDS, [&|| _ = peers::apfloat(&dense, 1 << 14), &|| ours(Backend::Reference)]),
    );
}

/// Each kind of quantizer, against bare e4m3fn on the same network and points.
fn quantizers() {
    println!("| Arithmetic | Its time | `e4m3fn+sat+acc=fp32` | Slower by |\n|---|---|---|---|");
    let settings = every_point(Backend::Cpu);
    let beside = |what: &str, own: Question, bare: &Question| {
        let runs = [&own, bare].map(|question| || drop(sweep(question, &settings)));
        row(what, race(ROUNDS, [&runs[0], &runs[1]]));
    };
    let workload = Workload::new("e4m3fn+sat+acc=fp32", true, 20);
    let bare = workload.question().grid("e4m3fn".parse().unwrap());
    let names = "e4m3fn/row int8/row int8/tensor mxfp8 mxfp4 e4m3fn/mx-up mxint8 nvfp4 \
        fp16+weights=int4/row fp16+acc=fp32+activations=e4m3fn fp16+acc=fp32+bias=after";
    for name in names.split_whitespace() {
        beside(&format!("`{name}`"), bare.clone().arithmetic(name.parse().unwrap()), &bare);
    }
    let ones = Table::from_rows(4, vec![Real::from(1); 4]).unwrap();
    let calibrated = workload.network.clone().calibrated(&ones).unwrap();
    for name in ["int8/tensor", "nvfp4"] {
        let own = workload.question_about(&calibrated).grid("e4m3fn".parse().unwrap());
        beside(&format!("`{name}`, calibrated"), own.arithmetic(name.parse().unwrap()), &bare);
    }

    let [original, model] =
        ["wave", "wave-int8"].map(|name| Network::load(format!("examples/{name}.onnx")).unwrap());
    let ask = |network, name: &str| {
        let question = Question::new(network).arithmetic(name.parse().unwrap());
        question.grid(Format::FP16).domain("0.5:1".parse().unwrap())
    };
    for name in ["fp32", "fp32+qdq=fused"] {
        let bare = ask(&original, "e4m3fn+sat+acc=fp32");
        beside(&format!("`wave-int8.onnx` in `{name}`"), ask(&model, name), &bare);
    }
}

fn scaling() {
    let (workload, one) = (Workload::new("fp16", false, 22), every_point(Backend::Cpu));
    let (plain, two) = (workload.question(), one.clone().threads(2));
    row(
        "One thread | Two threads",
        race(2 * ROUNDS, [&|| drop(sweep(&plain, &one)), &|| drop(sweep(&plain, &two))]),
    );
    // Half of the worst error, so that points of both kinds are counted.
    let targeted = plain.clone().target("sin(3*x)*y".parse().unwrap());
    let bound = sweep(&targeted, &two).max_error.unwrap().value.to_f64() / 2.0;
    let claimed = targeted.claim(Claim::Eps(bound.try_into().unwrap()));
    row(
        "A `sin(3*x)*y` target and `--eps` | No target",
        race(2 * ROUNDS, [&|| drop(sweep(&claimed, &one)), &|| drop(sweep(&plain, &one))]),
    );
    // Ten thousand, and one thousand, values of the second input.
    let [large, small] = ["0.75:1,0x1.3c4p-10:1", "0.75:1,0x1.064p-1:1"]
        .map(|domain| plain.clone().domain(domain.parse().unwrap()));
    row(
        "Ten times the points | A tenth of those",
        race(2 * ROUNDS, [&|| drop(sweep(&large, &one)), &|| drop(sweep(&small, &one))]),
    );
    let [large, small] =
        [large, small].map(|question| peak_bytes(|| drop(sweep(&question, &one))) / 1000);
    println!(
        "| The peak heap of the former | That of the latter | {large} kB | {small} kB | {:.2}× |",
        large as f64 / small as f64
    );
}

/// The seconds of an every-point sweep, from one shard of it.
fn extrapolate(question: &Question, shards: u32) -> f64 {
    let report = sweep(question, &cpu().every_point(true).shard(Shard::new(0, shards).unwrap()));
    report.run.seconds * report.points.unwrap().to_f64() / report.shard.unwrap().points as f64
}

fn pruning(network: &Network) {
    let question =
        Question::new(network).arithmetic("bf16".parse().unwrap()).domain("-1:1".parse().unwrap());
    let [pruned] = race(3, [&|| drop(sweep(&question, &cpu()))]);
    row("Every point of bf16 on [-1,1]² | Pruned", [extrapolate(&question, 16), pruned]);

    let approximate = |format: &str, eps: &str| {
        let approximation = Approximation::new("sin(3*x)*y".parse().unwrap(), eps.parse().unwrap());
        approximation.format(format.parse().unwrap()).build(&cpu()).unwrap()
    };
    let built = approximate("fp16", "0.01");
    let question = Question::new(&built.network)
        .target("sin(3*x)*y".parse().unwrap())
        .claim(Claim::Eps("0.01".parse().unwrap()));
    let [whole] = race(3, [&|| drop(approximate("fp16", "0.01"))]);
    row(
        "Every point of `approximate 'sin(3*x)*y' --eps 0.01` | Building and verifying it",
        [extrapolate(&question, 256), whole],
    );
    row(
        "The same with `--eps 0.02`, in fp32 | In fp16",
        race(3, [&|| drop(approximate("fp32", "0.02")), &|| drop(approximate("fp16", "0.02"))]),
    );

    let workload = Workload::new("fp16", true, 22);
    let settings = every_point(Backend::Cpu);
    let run =
        |every_point| drop(sweep(&workload.question(), &settings.clone().every_point(every_point)));
    row(
        "Pruning where nothing can be pruned | Every point",
        race(ROUNDS, [&|| run(false), &|| run(true)]),
    );

    let mut rng = fastrand::Rng::with_seed(1);
    let [many, few] = [100_000, 10_000].map(|rows| {
        Table::from_rows(
            5,
            (0..5 * rows).map(|_| Real::try_from(f64::from(rng.f32())).unwrap()).collect(),
        )
        .unwrap()
    });
    let memorize = |table| {
        drop(Memorization::new(table).format("fp32".parse().unwrap()).build(&cpu()).unwrap())
    };
    row(
        "`memorize` of 100,000 rows of 4 inputs in fp32 | 10,000 rows",
        race(3, [&|| memorize(&many), &|| memorize(&few)]),
    );
}

/// What it costs to cover every fp32 input, beside a sweep of the fp16 ones alone.
fn cells() {
    println!("| Sweep | Every fp32 input | `--grid fp16` | Ratio |\n|---|--:|--:|--:|");
    let sweeps = [
        ("sensor", "20:30,40:60,1000:1010", "0.055", Verdict::Holds),
        ("sensor", "20:30,40:60,1000:1010", "0.052", Verdict::Violated),
        ("wave", "0:1", "0.004", Verdict::Holds),
    ];
    for (name, domain, bound, verdict) in sweeps {
        let network = Network::load(format!("examples/{name}.onnx")).unwrap();
        let wide = Question::new(&network)
            .arithmetic(Format::FP16.into())
            .against(Format::FP32.into())
            .domain(domain.parse().unwrap())
            .claim(Claim::MaxError(bound.parse().unwrap()));
        let cover = || {
            let report = sweep(&wide, &cpu());
            assert!(report.verdict == Some(verdict) && report.worst.unwrap().closed, "{report}");
        };
        let narrow = wide.clone().grid(Format::FP16);
        let times = race(ROUNDS, [&cover, &|| drop(sweep(&narrow, &cpu()))]);
        row(&format!("`{name}.onnx` on `{domain}`, `--max-error {bound}`"), times);
    }
}

fn cluster(network: &Network) {
    let workload = Workload::new("fp16", false, 22);
    let (question, folder) =
        (workload.question().domain("0x1p-12:1".parse().unwrap()), tempfile::tempdir().unwrap());
    let (settings, path) = (every_point(Backend::Cpu).threads(2), folder.path().join("checkpoint"));
    let saving = || {
        sweep(&question, &settings.clone().checkpoint(&path));
        std::fs::remove_file(&path).unwrap();
    };
    row("A checkpoint | None", race(5, [&saving, &|| drop(sweep(&question, &settings))]));

    let question =
        Question::new(network).arithmetic("bf16".parse().unwrap()).domain("-1:1".parse().unwrap());
    let shard = |index| {
        let settings = cpu().threads(1).shard(Shard::new(index, 16).unwrap());
        race(5, [&|| drop(sweep(&question, &settings))])[0]
    };
    let times: Vec<_> = (0..16).map(shard).collect();
    row(
        "The slowest of 16 pruned shards | Their mean",
        [times.iter().copied().fold(0.0, f64::max), times.iter().sum::<f64>() / 16.0],
    );
}

/// The system's allocator, with a count of the bytes in use, while `peak_bytes` wants one.
struct Counting;

static COUNTING: AtomicUsize = AtomicUsize::new(0);
static PEAK: AtomicUsize = AtomicUsize::new(0);
/// Where the count starts, so that freeing older blocks can't take it to zero, which means off.
const BASE: usize = usize::MAX / 2;

// SAFETY: every call goes to `System` unchanged.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        if COUNTING.load(Relaxed) != 0 {
            PEAK.fetch_max(COUNTING.fetch_add(layout.size(), Relaxed) + layout.size(), Relaxed);
        }
        // SAFETY: the caller upholds `alloc`'s contract.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        if COUNTING.load(Relaxed) != 0 {
            COUNTING.fetch_sub(layout.size(), Relaxed);
        }
        // SAFETY: `pointer` came from `System`, with this layout.
        unsafe { System.dealloc(pointer, layout) }
    }
}

#[global_allocator]
static ALLOCATOR: Counting = Counting;

fn peak_bytes(run: impl Fn()) -> usize {
    PEAK.store(BASE, Relaxed);
    COUNTING.store(BASE, Relaxed);
    run();
    COUNTING.store(0, Relaxed);
    PEAK.load(Relaxed) - BASE
}

fn main() {
    let arguments = std::env::args().skip(1).filter(|argument| !argument.starts_with('-'));
    let (files, sections): (Vec<_>, Vec<_>) =
        arguments.partition(|argument| argument.contains('.'));
    let network =
        Network::load(files.first().map_or("examples/wave.onnx", String::as_str)).unwrap();
    let all: [(&str, &dyn Fn()); 6] = [
        ("kernels", &kernels),
        ("quantizers", &quantizers),
        ("scaling", &scaling),
        ("pruning", &|| pruning(&network)),
        ("cells", &cells),
        ("cluster", &|| cluster(&network)),
    ];
    for (name, run) in all {
        if sections.is_empty() || sections.iter().any(|section| section == name) {
            println!("\n{name}");
            run();
        }
    }
}
