//! Checkpoints, shards and Slurm: however a sweep is cut up, its report is the same.

use std::sync::LazyLock;
use std::time::Duration;

use everyfloat::checkpoint_share;
use serde_json::{Value as Json, json};

use crate::program::{PROGRAM, Sandbox, assert_says, findings, run, wait_until};
use crate::slurm::Slurm;

/// Four million points: little for SIMD, and more than the reference engine does in a test.
const SWEEP: &str = "sweep wave.onnx --format fp16 --domain 0.25:1 --target sin(3*x)*y \
                     --max-error 0.015";
const SLOWLY: &str = "--backend reference --threads 1";
const SMALL: &str = "sweep wave.onnx --format e5m2 --target x*y --max-error 0.25";
/// A share of progress is a rounded sum. This is far less than one point's.
const NOISE: f64 = 1e-9;

static WHOLE: LazyLock<Json> =
    LazyLock::new(|| findings(Sandbox::new().run(&format!("{SWEEP} --json"), 1).json()));

#[test]
fn twenty_kills_lose_nothing() {
    let (sandbox, mut random) = (Sandbox::new(), fastrand::Rng::with_seed(7));
    let line = format!("{SWEEP} --checkpoint c --checkpoint-interval 0.01 --json");
    let share = || checkpoint_share(sandbox.path("c")).unwrap_or(0.0);
    // A full check holds SIMD to the reference's pace. A real GPU would finish at once.
    let devices = sandbox.run("devices --json", 0).json();
    let software =
        devices["devices"].as_array().unwrap().iter().find(|device| device["software"] == true);
    for kill in 0..20 {
        let engine = match &software {
            Some(device) if kill == 10 => format!("gpu --device {}", device["index"]),
            _ => ["reference", "cpu --check full"][kill % 2].to_owned(),
        };
        let (threads, pruning) = (random.u8(1..=3), ["", "--every-point"][random.usize(..2)]);
        let before = share();
        let running = sandbox
            .start_sweep(&format!("{line} --backend {engine} --threads {threads} {pruning}"));
        wait_until("progress is saved", || share() > before + NOISE);
        std::thread::sleep(Duration::from_millis(random.u64(..60)));
        drop(running);
        assert!(before < share() && share() < 1.0);
    }
    let report = sandbox.run(&line, 1).json();
    assert_says(report["run"]["backend"].as_str().unwrap(), "reference");
    assert_eq!(findings(report), *WHOLE);
}

#[test]
fn signals_and_the_time_limit_save_and_exit_75() {
    let sandbox = Sandbox::new();
    let line = format!("{SWEEP} --checkpoint c --json");
    let mut before = 0.0;
    let mut check_stopped = |report: Json| {
        let verdict = if report["counterexample"].is_null() { "partial" } else { "violated" };
        assert_eq!(
            (&report["verdict"], &report["run"]["stopped"]),
            (&json!(verdict), &json!(true))
        );
        let share = checkpoint_share(sandbox.path("c")).unwrap();
        let reported = report["run"]["share_done"].as_f64().unwrap();
        assert!(share > before - NOISE && share > reported - NOISE, "{before} {share} {reported}");
        before = share;
    };
    for signal in ["TERM", "INT", "USR1", "USR2"] {
        let running = sandbox.start_sweep(&format!("{line} {SLOWLY}"));
        running.signal(signal);
        let (code, stdout) = running.finish();
        assert_eq!(code, Some(75), "{signal}");
        check_stopped(serde_json::from_str(&stdout).unwrap());
    }
    wait_until("a run that is cut short makes progress", || {
        check_stopped(sandbox.run(&format!("{line} {SLOWLY} --time-limit 0.2"), 75).json());
        checkpoint_share(sandbox.path("c")).unwrap() > NOISE
    });
    let printed = sandbox.run(&line, 1);
    assert_says(&printed.stderr, "resuming at");
    assert_eq!(findings(printed.json()), *WHOLE);
}

#[test]
fn bad_checkpoints_are_refused_and_left_untouched() {
    let sandbox = Sandbox::new();
    let line = format!("{SMALL} --checkpoint c");
    sandbox.run(&line, 1);
    let good = sandbox.read("c");
    let cases = [
        (good[..good.len() / 2].to_owned(), line.clone(), "damaged"),
        (good.replace("e5m2", "bf16"), line.clone(), "damaged"),
        (String::new(), line.clone(), "damaged"),
        (sandbox.read("thrice.json"), line.clone(), "no checkpoint"),
        (good.replacen(r#""version":3"#, r#""version":99"#, 1), line.clone(), "version 99"),
        (good.clone(), line.replace("e5m2", "e5m2+fma"), "another arithmetic"),
        (good.clone(), line.replace("0.25", "0.5"), "another claim"),
        (good.clone(), format!("{line} --domain 0:2"), "another domain"),
        (good.clone(), format!("{line} --shard 0/2"), "another shard"),
    ];
    for (content, line, words) in cases {
        sandbox.write("c", &content);
        sandbox.refuses(&line, words);
        assert_eq!(sandbox.read("c"), content);
    }
}

#[test]
fn two_processes_cannot_share_a_checkpoint() {
    let sandbox = Sandbox::new();
    let line = format!("{SWEEP} {SLOWLY} --checkpoint c --checkpoint-interval 1000");
    let _first = sandbox.start_sweep(&line);
    wait_until("the first save", || sandbox.path("c").exists());
    let saved = sandbox.read("c");
    sandbox.refuses(&line, "another process");
    assert_eq!(sandbox.read("c"), saved);
}

#[test]
fn a_failed_write_keeps_the_last_good_checkpoint() {
    let sandbox = Sandbox::new();
    let line = format!("{SWEEP} {SLOWLY} --checkpoint c --time-limit 0.1");
    sandbox.run(&line, 75);
    let good = sandbox.read("c");
    sandbox.write("limited.sh", "ulimit -f 1; trap '' XFSZ; exec \"$@\"");
    let mut limited = sandbox.tool("sh", "limited.sh");
    let printed = run(limited.arg(PROGRAM).args(line.split_whitespace()), 2);
    assert_says(&printed.stderr, "the last good one stands");
    assert_eq!(sandbox.read("c"), good);
    sandbox.run(&line, 75);
}

#[test]
fn merge_takes_each_shard_of_one_sweep_once() {
    let sandbox = Sandbox::new();
    for (shard, engine) in ["cpu", "reference", "cpu", "cpu"].iter().enumerate() {
        sandbox.run(&format!("{SMALL} --backend {engine} --shard {shard}/4 --report {shard}"), 0);
    }
    sandbox.run(&format!("{SMALL} --report whole"), 1);
    assert!(sandbox.run("merge 3 1 0 2 --report merged", 1).stdout.starts_with("VIOLATED"));
    assert_eq!(findings(sandbox.json("merged")), findings(sandbox.json("whole")));

    sandbox.refuses("merge 1", "--array=0,2-3");
    sandbox.refuses("merge 0 1 2 3 1", "repeated");
    sandbox.refuses("merge whole", "not the report of a shard");
    let mut edited = sandbox.json("3");
    edited["violations"] = json!(999);
    for damaged in [edited.to_string(), sandbox.read("3")[..200].to_owned()] {
        sandbox.write("other", damaged);
        sandbox.refuses("merge 0 1 2 other", "damaged");
    }
    sandbox.write(
        "wider.json",
        sandbox.read("thrice.json").replace("[3]", "[3, 1]").replace("s\": 1", "s\": 2"),
    );
    let others = [
        ("wave.onnx", "wider.json", "network"),
        ("e5m2", "e5m2+ftz", "arithmetic"),
        ("--target", "--domain 0:2 --target", "domain"),
        ("x*y", "x+y", "target"),
        ("0.25", "0.5", "claim"),
        ("3/4", "3/5", "number of shards"),
    ];
    for (from, to, what) in others {
        sandbox.run(&format!("{SMALL} --shard 3/4 --report other").replace(from, to), 0);
        sandbox.refuses("merge 0 1 2 other", &format!("another {what}"));
    }
    sandbox.run(&format!("{SWEEP} {SLOWLY} --shard 0/1 --time-limit 0 --report other"), 75);
    sandbox.refuses("merge other", "stopped early");
}

#[test]
fn submit_refuses_before_it_writes() {
    let sandbox = Sandbox::new();
    let cases = [
        ("--shards 2 -- sweep wave.onnx --format fp64", "prove"),
        ("--shards 2 -- sweep absent.json", "absent.json"),
        ("--shards 2 -- sweep thrice.json --wrong", "--wrong"),
        ("--shards 2 -- sweep thrice.json --shard 0/2", "drop --shard"),
        ("--shards 2 -- sweep thrice.json --dump=all.npy", "drop --dump"),
        ("--shards 2 -- prove thrice.json", "needs a claim"),
        ("--shards 2 -- eval thrice.json", "can be submitted"),
        ("--shards 2 --array=0-5 -- sweep thrice.json", "--array"),
        ("--shards 0 -- sweep thrice.json", "--shards"),
        ("-- sweep thrice.json", "--shards"),
        ("--status", "nothing was submitted"),
    ];
    let submit =
        |flags| run(sandbox.command(&format!("submit --dir run {flags}")).env("PATH", ""), 2);
    for (flags, words) in cases {
        assert_says(&submit(flags).stderr, words);
        assert!(!sandbox.path("run").exists());
    }
    assert_says(&submit("--shards 2 -- sweep thrice.json").stderr, "can't run sbatch");
    assert!(!sandbox.path("run/plan.json").exists());
}

#[test]
fn submit_finds_a_baseline_from_the_folder_of_the_first_submission() {
    let (sandbox, elsewhere) = (Sandbox::new(), Sandbox::new());
    std::fs::create_dir(elsewhere.path("run")).unwrap();
    sandbox.write("baseline.json", sandbox.read("thrice.json"));
    let line = "sweep thrice.json --format bf16 --domain 0:1 --against baseline.json";
    let plan = json!({
        "version": 1, "shards": 2, "directory": sandbox.path(""), "sbatch": [],
        "sweep": line.split(' ').collect::<Vec<_>>(),
        "question": sandbox.run(&format!("{line} --json"), 0).json(),
    });
    elsewhere.write("run/plan.json", plan.to_string());
    // With no Slurm on the path, the sweep passes its check and the queue can't be read.
    let printed = run(elsewhere.command("submit --dir run --dry-run").env("PATH", ""), 2);
    assert_says(&printed.stderr, "can't run squeue");
}

#[test]
fn the_script_keeps_text_as_text() {
    let sandbox = Sandbox::new();
    for name in ["a b'c\"$(touch run) `touch run` %a *", "d\r\n#SBATCH\t'é\u{85}$HOME"] {
        let (network, target) = (format!("{name}\\n.json"), "3 *\n(x)");
        sandbox.write(&network, sandbox.read("thrice.json"));
        let mut submit = sandbox.command("submit --shards 1 -p short --dry-run --dir");
        let script =
            run(submit.args([name, "--", "sweep", &network, "--target", target]), 0).stdout;
        assert!(!sandbox.path(name).exists());
        assert_says(&script, " -p short --array=0 ");
        assert!(!script.contains(|c: char| c.is_control() && c != '\n'));

        std::fs::create_dir_all(sandbox.path(name).join("shards")).unwrap();
        sandbox.write("script", script);
        run(sandbox.tool("bash", "script").env("SLURM_ARRAY_TASK_ID", "0"), 0);
        assert_eq!(sandbox.json(&format!("{name}/shards/0.json"))["target"], target);
        assert!(!sandbox.path("run").exists());
    }
}

#[test]
fn slurm_gives_the_unsharded_report_despite_cancels_and_requeues() {
    const DIR: &str = "it's 100%a\n$run";
    let Some(slurm) = Slurm::start() else { return };
    let sandbox = Sandbox::new();
    let submit = |flags: &str, code| {
        let mut command = sandbox.command("submit --dir");
        run(slurm.serve(command.arg(DIR).args(flags.split_whitespace())), code)
    };
    let status = |field| -> Json {
        let shards = submit("--status --json", 0).json()["shards"].take();
        shards.as_array().unwrap().iter().map(|shard| shard[field].clone()).collect()
    };
    let log = |shard| std::fs::read_to_string(sandbox.path(DIR).join(format!("logs/{shard}.log")));

    let first =
        submit(&format!("--shards 3 --job-name wave --time=30 -- {SWEEP} {SLOWLY}"), 0).stdout;
    let array = first.split(' ').nth(1).unwrap();
    wait_until("all tasks run", || {
        (0..3).all(|i| log(i).is_ok_and(|log| log.contains("to cover")))
    });
    assert_says(&submit("", 0).stdout, "no shard needs submitting");
    slurm.run(&format!("scancel {array}_0"));
    slurm.run(&format!("scontrol requeue {array}_1"));
    // This is the warning that Slurm sends before a task's time runs out.
    slurm.run(&format!("scancel --batch --signal=USR1 {array}_2"));
    wait_until("the tasks stop", || status("state") == json!(["idle", "pending", "pending"]));
    assert!(
        status("share_done").as_array().unwrap().iter().all(|share| share.as_f64() > Some(NOISE))
    );
    assert_says(&submit("--status", 0).stdout, "0 of 3 shards are done");

    assert_says(&submit(&format!("-- {SMALL}"), 2).stderr, "another arithmetic");
    assert_says(&submit("--shards 4", 2).stderr, "another number of shards");
    assert_says(&submit(&format!("-- {SWEEP}"), 0).stdout, "sweeps shards 0 of 3");
    for shard in [1, 2] {
        // Slurm keeps the slow script of these two, so SIMD brings their checkpoints forward.
        let mut sweep = sandbox.command(&format!("{SWEEP} --shard {shard}/3 --checkpoint"));
        run(sweep.arg(format!("{DIR}/shards/{shard}.checkpoint")), 0);
    }
    // The new merge job, which is in no array, has kept the name too.
    let named = slurm.run("squeue --noheader --name=wave --array --format=%K");
    assert!(["1", "2", "N/A"].iter().all(|job| named.lines().any(|line| line == *job)), "{named}");
    // Slurm refuses to restart a job within the second in which it ended it.
    std::thread::sleep(Duration::from_secs(1));
    for shard in [1, 2] {
        slurm.run(&format!("scontrol update jobid={array}_{shard} starttime=now"));
    }
    let result = format!("{DIR}/report.json");
    wait_until("the merge job has run", || sandbox.path(&result).exists());
    assert_eq!(findings(sandbox.json(&result)), *WHOLE);
    (0..3).for_each(|shard| assert_says(&log(shard).unwrap(), "resuming at"));
    assert_eq!(status("state"), json!(["done", "done", "done"]));
    assert!(submit("", 1).stdout.starts_with("VIOLATED"));
}
