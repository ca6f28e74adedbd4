//! Pages, from the library and from the program.

use std::time::Duration;

use everyfloat::{Approximation, Claim, Network, Question, Settings};

use crate::program::{Sandbox, assert_says, run};

/// Zero, but for a spike of 1 at the fp16 value just above 1/2.
const SPIKE: &str = r#"{"version": 1, "format": "fp16", "inputs": 1, "layers": [
    {"activation": "step", "neurons": [
        {"weights": [1], "bias": "-0x1.004p-1"}, {"weights": [1], "bias": "-0x1.008p-1"}]},
    {"activation": "none", "neurons": [{"weights": [1, -1]}]}]}"#;

const SUM_OF_THREE: &str = r#"{"version": 1, "format": "e4m3fn", "inputs": 3, "layers": [
    {"activation": "none", "neurons": [{"weights": [1, 1, 1]}]}]}"#;

fn page_of(question: &Question) -> String {
    let settings = Settings::new();
    question.html(&question.sweep(&settings).unwrap(), &settings, "").unwrap()
}

#[test]
fn a_single_bad_point_shows_on_both_scales() {
    let network = Network::from_json(SPIKE).unwrap();
    let question = Question::new(&network).target("0".parse().unwrap());
    let page = page_of(&question.claim(Claim::MaxError("0.5".parse().unwrap())));
    assert!(page.contains("<h1>VIOLATED at 1 of 15,361 points</h1>"));
    assert_eq!(page.matches("<figcaption>Error, up to 1<").count(), 2);
    // The output's plot and the error's, on each scale.
    assert_eq!(page.matches(r#"<path class="shade violated""#).count(), 4);
}

#[test]
fn more_than_two_inputs_give_a_slice_through_the_worst_point() {
    let network = Network::from_json(SUM_OF_THREE).unwrap();
    let question = Question::new(&network).domain("1:2,0:2,0:1".parse().unwrap());
    let page = page_of(&question.target("-x - y - z".parse().unwrap()));
    assert!(page.contains("a slice through the worst point, (2, 2, 1)"));
    assert_eq!(page.matches("<figcaption>Error, up to 10<").count(), 2);
    assert!(page.contains(">x1<") && page.contains(">x2<") && !page.contains(">x0<"));
}

#[test]
fn an_infinite_grid_is_sampled_and_says_so() {
    let settings = Settings::new();
    let approximation = Approximation::new("x^2".parse().unwrap(), "0.1".parse().unwrap());
    let built = approximation.format("p10".parse().unwrap()).build(&settings).unwrap();
    let page = built.html(&settings, "").unwrap();
    assert!(page.contains("the worst of a sample") && page.contains(r#"<path class="envelope""#));
    assert!(!page.contains("<input"));
}

#[test]
fn a_stop_leaves_a_page_without_plots() {
    let network = Network::from_json(SPIKE).unwrap();
    let question = Question::new(&network);
    let report = question.sweep(&Settings::new()).unwrap();
    let page = question.html(&report, &Settings::new().time_limit(Duration::ZERO), "").unwrap();
    assert!(page.contains("No plots: they were stopped.") && !page.contains("<svg"));
}

#[test]
#[cfg(unix)]
fn names_stay_text_and_nothing_is_fetched() {
    let sandbox = Sandbox::new();
    let name = "<script>&a b.json";
    sandbox.write(name, SPIKE);
    for (command, formats) in
        [("sweep", "--format"), ("prove", "--format"), ("compare", "--formats")]
    {
        let flags = [formats, "fp16", "--target", "0", "--max-error", "0.5", "--html", "page.html"];
        run(sandbox.command(command).arg(name).args(flags), 1);
        let page = sandbox.read("page.html");
        let repeat =
            format!("everyfloat {command} '&lt;script&gt;&amp;a b.json' {}", flags.join(" "));
        assert!(page.contains(&repeat) && page.contains("<svg"), "{command}");
        for foreign in ["<script", "src=", "href=", "url(", "@import", "://"] {
            assert!(!page.contains(foreign), "{foreign}");
        }
    }
}

#[test]
fn a_page_that_cannot_be_written_is_refused_before_the_work() {
    Sandbox::new().refuses("approximate x --eps 0.1 --html missing/page.html", "missing");
}

#[test]
fn the_pages_of_prove_and_worst_show_what_the_answer_rests_on() {
    let sandbox = Sandbox::new();
    let page = |line: &str, code| {
        sandbox.run(&format!("{line} --html page"), code);
        sandbox.read("page")
    };
    let asked = "thrice.json --domain 1:2 --target 3*x";
    assert_says(&page(&format!("prove {asked} --max-error 1"), 0), "grid is proved</figcaption>");
    assert_says(&page(&format!("prove {asked} --max-error 0"), 1), "One counterexample decides");
    let bracket = page(&format!("worst {asked} --gap 0"), 0);
    assert_says(&bracket, "<h1>WORST ERROR is from 0.00195");
    assert_says(&bracket, "no point has more than about 0.0019531.");
    assert_says(&bracket, "<figcaption>Error, up to 0.001953<");
    assert_says(&page("worst thrice.json --domain all --target 0", 0), "the error has no bound");
}
