//! The pipeline, under a device that is slow, wrong or lost.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use super::{Done, Setup, available, on_cpu, on_gpu, wave};
use crate::engine::{Answer, Engine, Pending, Request};
use crate::number::Format;
use crate::run::tests::outside_run;
use crate::watch::Watch;
use crate::{Check, Claim, Error, ErrorKind, Network, Question, Result, checkpoint_share};

/// 205² points, of which some violate the claim.
fn question(network: &Network) -> Question<'_> {
    Question::new(network)
        .arithmetic(Format::FP16.into())
        .grid(Format::FP16)
        .domain("0.5:0.6".parse().unwrap())
        .against(Format::FP32.into())
        .claim(Claim::MaxError("0.0005".parse().unwrap()))
}

/// Each job is a batch of its own, and there are 64.
fn many_batches(settings: crate::Settings) -> Setup {
    Setup { batch_work: 1, ..Setup::new(settings.every_point(true), 1 << 10) }
}

/// `spoil` is shown each answer, until it says that it has spoilt one.
fn spoiling(setup: Setup, spoil: fn(usize, &mut Answer) -> bool) -> Setup {
    let state = Mutex::new((0, false));
    let submit = move |queue: &dyn Engine, requests| {
        let (mut answers, mut state) = (
            queue.submit(requests, &Watch::default())?.wait(&Watch::default())?,
            state.lock().unwrap(),
        );
        for answer in &mut answers {
            *state = (state.0 + 1, state.1 || spoil(state.0, answer));
        }
        Ok(Box::new(Done(answers)) as Box<dyn Pending>)
    };
    Setup { submit: Arc::new(submit), ..setup }
}

fn flip(word: &mut u64) -> bool {
    *word ^= 1;
    true
}

#[test]
fn the_default_check_catches_one_wrong_bit_anywhere_in_an_answer() {
    if !available() {
        return;
    }
    let faults: [fn(usize, &mut Answer) -> bool; 6] = [
        |k, answer| k == 20 && flip(&mut answer.outcome.tally.digest),
        |k, answer| k == 20 && flip(&mut answer.outcome.tally.non_finite),
        |k, answer| k == 20 && flip(&mut answer.baseline.as_mut().unwrap().tally.digest),
        |k, answer| k >= 20 && answer.sifted.as_mut().is_some_and(|s| flip(&mut s.violations)),
        |_, answer| {
            let listed = answer.sifted.as_mut().and_then(|sifted| sifted.listed.first_mut());
            listed.map(|listed| listed.mark ^= 1 << 9).is_some()
        },
        |_, answer| answer.sifted.as_mut().is_some_and(|sifted| sifted.listed.pop().is_some()),
    ];
    let wave = wave();
    for (index, fault) in faults.into_iter().enumerate() {
        let outcome = spoiling(many_batches(on_gpu()), fault).sweep(&question(&wave));
        assert_eq!(outcome.err().map(|error| error.kind()), Some(ErrorKind::Mismatch), "{index}");
    }
}

#[test]
fn the_check_of_a_long_run_catches_a_fault_that_sets_in_midway() {
    if !available() {
        return;
    }
    let (wave, count) = (wave(), AtomicUsize::new(0));
    let submit = move |queue: &dyn Engine, requests| {
        let mut answers = queue.submit(requests, &Watch::default())?.wait(&Watch::default())?;
        if count.fetch_add(1, Relaxed) >= 40 {
            answers.iter_mut().for_each(|answer| _ = flip(&mut answer.outcome.tally.digest));
        }
        Ok(Slow::boxed(Box::new(Done(answers)), Arc::default()))
    };
    let setup =
        Setup { idle_check_rate: Some(1e8), submit: Arc::new(submit), ..many_batches(on_gpu()) };
    assert_eq!(setup.sweep(&question(&wave)).unwrap_err().kind(), ErrorKind::Mismatch);
}

/// Samples are taken only in idle time, and at intervals.
#[test]
fn the_check_of_a_long_run_does_not_hold_up_a_device_that_is_never_waited_for() {
    if !available() {
        return;
    }
    let wave = wave();
    let setup = Setup { idle_check_rate: Some(1e8), ..many_batches(on_gpu()) };
    let report = spoiling(setup, |_, _| false).sweep(&question(&wave)).unwrap();
    let run = report.run.clone();
    assert!(run.cross_checked > 0 && run.cross_checked < run.evaluated / 2, "{run:?}");
    assert_eq!(outside_run(report), on_cpu(&question(&wave)).unwrap());
}

/// A batch that takes a while, and counts toward `in_flight` until it is collected.
struct Slow {
    inner: Box<dyn Pending>,
    submitted: Instant,
    in_flight: Arc<AtomicUsize>,
}

impl Slow {
    fn boxed(inner: Box<dyn Pending>, in_flight: Arc<AtomicUsize>) -> Box<dyn Pending> {
        in_flight.fetch_add(1, Relaxed);
        Box::new(Self { inner, submitted: Instant::now(), in_flight })
    }
}

impl Pending for Slow {
    fn poll(&mut self) -> Result<bool> {
        Ok(self.inner.poll()? && self.submitted.elapsed() > Duration::from_millis(30))
    }

    fn into_answers(self: Box<Self>) -> Vec<Answer> {
        self.in_flight.fetch_sub(1, Relaxed);
        self.inner.into_answers()
    }
}

#[test]
fn a_checkpoint_leaves_the_batches_running_and_counts_them_as_open() {
    if !available() {
        return;
    }
    let (wave, folder) = (wave(), tempfile::tempdir().unwrap());
    let [path, copy] = ["checkpoint", "copy"].map(|name| folder.path().join(name));
    let settings = on_gpu().check(Check::Off).checkpoint_interval(Duration::ZERO);
    let (in_flight, found_running) =
        (Arc::new(AtomicUsize::new(0)), Arc::new(Mutex::new(Vec::new())));
    let submit = {
        let (path, copy, found_running) = (path.clone(), copy.clone(), Arc::clone(&found_running));
        move |queue: &dyn Engine, requests: Vec<Request>| {
            let mut found = found_running.lock().unwrap();
            found.push(in_flight.load(Relaxed));
            if found.len() == 50 {
                std::fs::copy(&path, &copy).unwrap();
            }
            Ok(Slow::boxed(queue.submit(requests, &Watch::default())?, Arc::clone(&in_flight)))
        }
    };
    let setup =
        Setup { submit: Arc::new(submit), ..many_batches(settings.clone().checkpoint(path)) };
    let truth = on_cpu(&question(&wave)).unwrap();
    assert_eq!(outside_run(setup.sweep(&question(&wave)).unwrap()), truth);
    let found = found_running.lock().unwrap();
    assert!(found[2..64].iter().all(|batches| (2..=4).contains(batches)), "{found:?}");

    assert!((0.1..0.9).contains(&checkpoint_share(&copy).unwrap()));
    let resumed = many_batches(settings.checkpoint(copy)).sweep(&question(&wave)).unwrap();
    assert_eq!(outside_run(resumed), truth);
}

struct Lost;

impl Pending for Lost {
    fn poll(&mut self) -> Result<bool> {
        Err(Error::device("it was lost"))
    }

    fn into_answers(self: Box<Self>) -> Vec<Answer> {
        unreachable!("it is never done")
    }
}

#[test]
fn a_device_that_is_lost_for_good_leaves_all_finished_work_in_the_checkpoint() {
    if !available() {
        return;
    }
    let (wave, folder, count) = (wave(), tempfile::tempdir().unwrap(), AtomicUsize::new(0));
    let path = folder.path().join("checkpoint");
    let settings = on_gpu().checkpoint(&path).checkpoint_interval(Duration::from_secs(3600));
    let submit = move |queue: &dyn Engine, requests| -> Result<Box<dyn Pending>> {
        if count.fetch_add(1, Relaxed) >= 32 {
            return Ok(Box::new(Lost));
        }
        Ok(Box::new(Done(queue.submit(requests, &Watch::default())?.wait(&Watch::default())?)))
    };
    // A claim that holds, so that no job runs twice for the sake of its violations.
    let question = question(&wave).claim(Claim::MaxError("1".parse().unwrap()));
    let failing = Setup { submit: Arc::new(submit), ..many_batches(settings.clone()) };
    assert_eq!(failing.sweep(&question).unwrap_err().kind(), ErrorKind::Device);
    // Of the 32 batches before the loss, two were still on their way.
    assert!((29.0..31.0).contains(&(64.0 * checkpoint_share(&path).unwrap())));
    let resumed = many_batches(settings).sweep(&question).unwrap();
    assert_eq!(resumed.run.evaluated, 205 * 205);
    assert_eq!(outside_run(resumed), on_cpu(&question).unwrap());
}

struct Hung;

impl Pending for Hung {
    fn poll(&mut self) -> Result<bool> {
        Ok(false)
    }

    fn into_answers(self: Box<Self>) -> Vec<Answer> {
        unreachable!("it is never done")
    }
}

#[test]
fn a_stop_does_not_wait_for_a_device_that_hangs() {
    let stopped = &Watch::default().limited_to(Duration::ZERO);
    let pending: Box<dyn Pending> = Box::new(Hung);
    assert_eq!(pending.wait(stopped).unwrap_err().kind(), ErrorKind::Stopped);
    if !available() {
        return;
    }
    let (wave, folder) = (wave(), tempfile::tempdir().unwrap());
    let settings = on_gpu().checkpoint(folder.path().join("checkpoint"));
    let submit = Arc::new(|_: &dyn Engine, _| Ok(Box::new(Hung) as Box<dyn Pending>));
    let limited = many_batches(settings.clone().time_limit(Duration::from_millis(200)));
    let run = Setup { submit, ..limited }.sweep(&question(&wave)).unwrap().run;
    assert!(run.stopped && run.evaluated == 0, "{run:?}");
    let resumed = many_batches(settings).sweep(&question(&wave)).unwrap();
    assert_eq!(outside_run(resumed), on_cpu(&question(&wave)).unwrap());
}
