//! Cells that the device judges lead to the CPU's verdicts.

use super::{available, on_gpu, wave};
use crate::number::Format;
use crate::{Backend, Check, Claim, Compile, Network, Question, Report, Settings, Verdict};

fn on_cpu() -> Settings {
    Settings::new().backend(Backend::Cpu).threads(1)
}

/// A network in fp16 on inputs of fp32, so that a cell has millions of points.
fn in_cells<'a>(network: &'a Network, domain: &str) -> Question<'a> {
    let question = Question::new(network).arithmetic(Format::FP16.into()).grid(Format::FP32);
    question.domain(domain.parse().unwrap()).against(Format::FP32.into())
}

fn assert_on_device(Report { run, .. }: &Report) {
    // Each cell has at least two outputs of four bytes.
    assert!(run.cells > 10_000 && run.bytes_read_back < 2 * run.cells, "{run:?}");
    assert!(run.set_aside.iter().all(|flaw| flaw.starts_with("native")), "{run:?}");
}

#[test]
fn claims_at_and_beside_the_worst_error_get_the_cpus_verdict() {
    if !available() {
        return;
    }
    let wave = wave();
    let question = in_cells(&wave, "0.5:0.75,0.5:0.625");
    let bracket = question.worst(0.01, &on_cpu()).unwrap().worst.unwrap();
    let (lower, upper) = (bracket.lower, bracket.upper);
    for compile in [Compile::Never, Compile::Always] {
        let prove = |bound: f64, check| {
            let claim = Claim::MaxError(bound.try_into().unwrap());
            question.clone().claim(claim).prove(&on_gpu().compile(compile).check(check)).unwrap()
        };
        assert_eq!(prove(lower * 0.999, Check::Off).verdict, Some(Verdict::Violated));
        for check in [Check::Off, Check::Full] {
            let report = prove(upper * 1.05, check);
            assert_eq!(report.verdict, Some(Verdict::Holds));
            assert_on_device(&report);
            assert_eq!(report.run.cells_cross_checked > 0, check == Check::Full);
        }
        let ours = question.worst(0.01, &on_gpu().compile(compile)).unwrap().worst.unwrap();
        assert!(ours.lower <= upper && lower <= ours.upper, "{ours:?}");
    }
}
