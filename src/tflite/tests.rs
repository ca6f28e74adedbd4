//! Whole and damaged files. scripts/runtimes compares each operator with the runtimes.

use super::{import, is_model};
use crate::corrupt;
use crate::engine::reference::Machine;
use crate::model::Network;
use crate::number::{Format, Runtime};
use crate::program::Program;
use crate::watch::Watch;

const FLOATS: &[u8] = include_bytes!("../../examples/pump.tflite");
const CODES: &[u8] = include_bytes!("../../examples/pump-int8.tflite");
/// A model of the kind that `scripts/runtimes/tflite_cases.py` calls `a classifier`.
const CLASSIFIER: &[u8] = include_bytes!("../../tests/fixtures/classifier.tflite");

fn read(file: &[u8]) -> Network {
    import(file, &Watch::default()).unwrap()
}

#[test]
fn floats_run_in_fp32_and_codes_in_a_runtime_that_must_be_named() {
    assert_eq!(read(FLOATS).arithmetic(), Some(Format::FP32.into()));
    let refusal = |file, runtime: Option<Runtime>| {
        Program::lower(&read(file), runtime.map(Into::into)).unwrap_err().to_string()
    };
    let message = refusal(CODES, None);
    assert!(message.contains("tflite-micro") && message.contains("litert"), "{message}");
    assert!(refusal(CODES, Some(Runtime::Onnxruntime)).contains("runs no .tflite file"));
    assert!(refusal(FLOATS, Some(Runtime::TfliteMicro)).contains("only for .tflite files of int8"));
    assert!(refusal(CLASSIFIER, Some(Runtime::Litert)).contains("MUL in litert"));
}

#[test]
fn both_runtimes_are_handed_the_same_codes() {
    let network = read(CODES);
    let step = network.graph.codings().next().unwrap().scale(0).to_f32();
    for runtime in [Runtime::TfliteMicro, Runtime::Litert] {
        let program = Program::lower(&network, Some(runtime.into())).unwrap().0;
        let at = |steps: f32| {
            let mut machine = Machine::new(&program);
            assert!(machine.run_untraced(&[(steps * step).into(), 0.5.into()]));
            machine.outputs().next()
        };
        let ties = (0..255u8).map(|k| f32::from(k) + 0.5).filter(|tie| tie * step / step == *tie);
        assert!(ties.clone().count() > 100 && ties.clone().all(|tie| at(tie) == at(tie.ceil())));
        assert_eq!(at(1e30), at(255.0));
    }
}

#[test]
fn json_keeps_what_the_runtimes_need() {
    for network in [CODES, CLASSIFIER].map(read) {
        let copy = Network::from_json(&network.to_json()).unwrap();
        let [ours, theirs] = [network, copy]
            .map(|own| Program::lower(&own, Some(Runtime::TfliteMicro.into())).unwrap().0);
        assert!(ours.is_same_as(&theirs));
    }
}

#[test]
fn damaged_files_are_refused_or_else_lowered_without_a_panic() {
    let mut refused = 0;
    for file in [FLOATS, CODES, CLASSIFIER] {
        for copy in corrupt::copies(file, 1500).filter(|copy| is_model(copy)) {
            let Ok(network) = import(&copy, &Watch::default()) else {
                refused += 1;
                continue;
            };
            // The end of a file may hold only what is not read, such as names of signatures.
            assert!(!file.starts_with(&copy) || network.to_json() == read(file).to_json());
            for runtime in [Runtime::TfliteMicro, Runtime::Litert] {
                drop(Program::lower(&network, Some(runtime.into())));
            }
        }
    }
    assert!(refused > 5000, "{refused}");
}
