//! Feeds the parser named by `PARSER`, and briefly uses whatever it accepts.

#![no_main]

use std::path::PathBuf;
use std::sync::LazyLock;
use std::time::Duration;

use everyfloat::{
    Arithmetic, Backend, Claim, Format, Network, Question, Real, Report, Result, Settings, Table,
};
use libfuzzer_sys::fuzz_target;
use tempfile::TempDir;

static PARSER: LazyLock<String> = LazyLock::new(|| std::env::var("PARSER").expect("set PARSER"));
static FOLDER: LazyLock<TempDir> = LazyLock::new(|| tempfile::tempdir().unwrap());
static NETWORK: LazyLock<Network> = LazyLock::new(|| {
    let layer = r#"{"activation": "relu", "neurons": [{"weights": [1, -2], "bias": 0.5}]}"#;
    Network::from_json(&format!(
        r#"{{"version": 1, "format": "p1q2", "inputs": 2, "layers": [{layer}]}}"#
    ))
    .unwrap()
});

fn file(bytes: &[u8]) -> PathBuf {
    let path = FOLDER.path().join("input");
    std::fs::write(&path, bytes).unwrap();
    path
}

fn settings() -> Settings {
    Settings::new().backend(Backend::Reference).threads(1).time_limit(Duration::ZERO)
}

fn feed(bytes: &[u8]) -> Result<()> {
    let (text, question) = (String::from_utf8_lossy(bytes), Question::new(&NETWORK));
    let bounded = |question: Question<'static>| question.claim(Claim::Eps(Real::ZERO));
    match PARSER.as_str() {
        "number" => {
            let number: Real = text.parse()?;
            let value = Format::BF16.round(&number);
            assert!(
                !value.is_finite()
                    || Format::BF16.round(&Format::BF16.decimal(value).parse()?) == value
            );
            assert_eq!(number.to_string().parse::<Real>()?, number);
        }
        "expression" => drop(bounded(question).target(text.parse()?).sweep(&settings())?),
        "domain" => drop(
            question
                .domain(text.parse()?)
                .round_inputs(bytes.len().is_multiple_of(2))
                .sweep(&settings())?,
        ),
        "arithmetic" => {
            let arithmetic: Arithmetic = text.parse()?;
            assert_eq!(arithmetic.to_string().parse::<Arithmetic>().unwrap(), arithmetic);
            question.arithmetic(arithmetic).domain("1,0.5:1:3".parse()?).sweep(&settings())?;
        }
        "network" => drop(Network::from_json(&text)?.to_json()),
        "onnx" => drop(Network::load(file(bytes))?),
        "tflite" => {
            let network = Network::load(file(bytes))?;
            let runtime = ["tflite-micro", "litert"][bytes.len() % 2].parse()?;
            Question::new(&network).arithmetic(runtime).domain("1".parse()?).sweep(&settings())?;
        }
        "property" => drop(question.claim(Claim::Property(text.parse()?)).sweep(&settings())?),
        "table" => drop(Table::load(file(bytes))?),
        "checkpoint" => {
            let path = file(bytes);
            drop(Report::from_json(&text).map(|report| report.to_string()));
            drop(Report::merge(&[&path]));
            bounded(question).target("x*y".parse()?).sweep(&settings().checkpoint(path))?;
        }
        other => panic!("there is no parser named {other}"),
    }
    Ok(())
}

fuzz_target!(|bytes: &[u8]| {
    if let Err(error) = feed(bytes) {
        assert_ne!(error.kind(), everyfloat::ErrorKind::Mismatch, "{error}");
    }
});
