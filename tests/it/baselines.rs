//! `--against` in runs that are split, resumed, submitted or drawn.

use everyfloat::checkpoint_share;

use crate::program::{Sandbox, assert_says, findings, run, wait_until};

const BOX: &str = "wave.onnx --format fp16 --grid fp16 --domain 0.5:1";
/// Each kind of baseline, and each claim that takes one.
const QUESTIONS: [&str; 3] = [
    "--against fp32 --max-error 0.002",
    "--against other.json --max-error 0.02",
    "--against other.json --against-format e5m2 --same-class=0.5",
];

fn sandbox() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.run("convert wave.onnx other.json --format bf16", 0);
    sandbox
}

#[test]
fn the_shards_that_submit_runs_merge_into_the_whole() {
    let sandbox = sandbox();
    for (index, question) in QUESTIONS.iter().enumerate() {
        let line = format!("sweep {BOX} {question}");
        let submit = format!("submit --shards 2 --dir run{index} --dry-run -- {line}");
        sandbox.write("script", sandbox.run(&submit, 0).stdout);
        std::fs::create_dir_all(sandbox.path(&format!("run{index}/shards"))).unwrap();
        for task in ["0", "1"] {
            run(sandbox.tool("bash", "script").env("SLURM_ARRAY_TASK_ID", task), 0);
        }
        let merge = format!("merge run{index}/shards/1.json run{index}/shards/0.json --json");
        let whole = findings(sandbox.run(&format!("{line} --json"), 1).json());
        assert_eq!(findings(sandbox.run(&merge, 1).json()), whole);
    }
    sandbox.refuses("merge run0/shards/0.json run1/shards/1.json", "another baseline");
}

#[test]
fn the_shards_of_a_proof_find_what_the_whole_does() {
    let sandbox = sandbox();
    for (bound, code) in [("0.05", 0), ("0.02", 1)] {
        let line = format!("prove {BOX} --against other.json --max-error {bound}");
        sandbox.run(&line, code);
        for index in 0..2 {
            sandbox.run(&format!("{line} --shard {index}/2 --report {index}"), 0);
        }
        sandbox.run("merge 0 1", code);
    }
}

#[test]
fn a_checkpoint_resumes_only_against_its_own_baseline() {
    let sandbox = sandbox();
    for (index, question) in QUESTIONS.iter().enumerate() {
        let line = format!("sweep {BOX} {question} --json");
        let saving = format!("{line} --checkpoint {index} --checkpoint-interval 0.01");
        let running = sandbox.start_sweep(&format!("{saving} --backend reference --threads 1"));
        let path = sandbox.path(&index.to_string());
        wait_until("progress is saved", || checkpoint_share(&path).is_ok_and(|share| share > 1e-9));
        drop(running);
        let resumed = sandbox.run(&saving, 1);
        assert_says(&resumed.stderr, "resuming at");
        assert_eq!(findings(resumed.json()), findings(sandbox.run(&line, 1).json()));
    }
    let other = QUESTIONS[0].replace("fp32", "bf16");
    sandbox.refuses(&format!("sweep {BOX} {other} --checkpoint 0"), "another baseline");
    sandbox.run("approximate x*y --format e5m2 --eps 1 -o other.json", 0);
    sandbox.refuses(&format!("sweep {BOX} {} --checkpoint 2", QUESTIONS[2]), "another baseline");
}

#[test]
fn pages_name_the_baseline_and_plot_the_error() {
    let sandbox = sandbox();
    for (line, code, words) in [
        (format!("sweep {BOX}:99 --against fp32"), 0, "against the same network in fp32"),
        (format!("sweep {BOX}:99 {}", QUESTIONS[2]), 1, "e5m2"),
        (format!("prove {BOX}:99 --against other.json --max-error 1"), 0, "bf16"),
        (format!("worst {BOX}:99 --against other.json --layer 1=mxfp8"), 0, "layer 1 in mxfp8"),
        (
            format!("worst {BOX}:99 --against fp32 --layer 1=fp16+order=any --gap 99"),
            0,
            "order=any",
        ),
    ] {
        sandbox.run(&format!("{line} --html page"), code);
        let page = sandbox.read("page");
        let subject = page.split(r#"class="subject">"#).nth(1).unwrap();
        assert_says(subject.split('<').next().unwrap(), words);
        assert_says(&page, "<figcaption>Error, up to");
    }
}
