//! How many points a second the host can feed to a large GPU, and take back.
//!
//! A sweep runs once on whatever adapter there is, and its answers are recorded. It then runs again
//! on one thread, with a stand-in that writes each batch's tapes and packets, and answers at once from
//! the record. Only the calls to the driver are left out.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::time::Instant;

use super::{Done, Setup, available, on_gpu, wave};
use crate::engine::gpu::tests::Packer;
use crate::engine::{Answer, Engine, Pending, Request, Wants};
use crate::number::Format;
use crate::run::tests::outside_run;
use crate::watch::Watch;
use crate::{Check, Claim, Question};

const REPLAYS: usize = 10;

/// A batch of 40 ms at 5·10^12 multiply-adds a second.
const BATCH_WORK: u64 = 200_000_000_000;

fn name(request: &Request) -> String {
    format!("{:?} {}", request.job.points, matches!(request.wants, Wants::Outputs))
}

#[test]
#[ignore = "a benchmark: cargo test --release --lib stand_in -- --ignored --nocapture"]
fn the_host_beside_a_stand_in() {
    assert!(available());
    let wave = wave();
    let question = Question::new(&wave).arithmetic(Format::FP16.into());
    let question = question.domain("0x1p-8:0x1.ffcp-1".parse().unwrap());
    let question = question.target("sin(3*x)*y".parse().unwrap());
    let question = question.claim(Claim::Eps("0.01".parse().unwrap()));

    println!("| Sweep | Points | Points a second |\n|---|---|---|");
    for (label, every_point) in [("Every point", true), ("Pruned", false)] {
        let record = Arc::new(Mutex::new(HashMap::<String, Answer>::new()));
        let packer = Packer::new(BATCH_WORK);
        let submit = move |queue: &dyn Engine, requests: Vec<Request>| {
            let (mut record, names) =
                (record.lock().unwrap(), Vec::from_iter(requests.iter().map(name)));
            if names.iter().all(|name| record.contains_key(name)) {
                packer.pack(requests);
            } else {
                record.extend(
                    names
                        .iter()
                        .cloned()
                        .zip(queue.submit(requests, &Watch::default())?.wait(&Watch::default())?),
                );
            }
            let answers = names.iter().map(|name| record[name].clone()).collect();
            Ok(Box::new(Done(answers)) as Box<dyn Pending>)
        };
        let setup = Setup::new(on_gpu().check(Check::Off).every_point(every_point), 1 << 22);
        let setup = Setup { batch_work: BATCH_WORK, submit: Arc::new(submit), ..setup };
        let recorded = setup.sweep(&question).unwrap();
        let points = recorded.run.evaluated;
        let replay = |_| {
            let (started, report) = (Instant::now(), setup.sweep(&question).unwrap());
            let seconds = started.elapsed().as_secs_f64();
            assert_eq!(outside_run(report), outside_run(recorded.clone()));
            seconds
        };
        let best = (0..REPLAYS).map(replay).fold(f64::INFINITY, f64::min);
        println!("| {label} | {points} | {:.2e} |", points as f64 / best);
    }
}
