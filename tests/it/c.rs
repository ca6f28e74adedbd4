//! C files as a user writes, compiles and runs them. `src/c/tests/` compares them on random networks.

use std::io::Write;
use std::process::Command;

use everyfloat::{Network, Settings};

use crate::program::{Sandbox, assert_says, printed_by, run};

const STRICT: &str = "-Wall -Wextra -Werror -pedantic";
const SELF_TEST: &str = "#include \"net.h\"\nint main(void) { return net_self_test(); }\n";

/// `None`, after saying why, where a tool is missing and `EVERYFLOAT_REQUIRE_C` is not set.
fn sandbox(tools: &[&str]) -> Option<Sandbox> {
    let is_missing = |tool: &&&str| Command::new(tool).arg("--version").output().is_err();
    if let Some(tool) = tools.iter().find(is_missing) {
        assert!(std::env::var_os("EVERYFLOAT_REQUIRE_C").is_none(), "the tests of C need {tool}");
        // The test harness would hide what `eprintln!` prints.
        let notice = format!("SKIPPED a test of C, which needs {tool}\n");
        std::io::stderr().write_all(notice.as_bytes()).unwrap();
        return None;
    }
    let sandbox = Sandbox::new();
    sandbox.write("sensor.onnx", include_bytes!("../../examples/sensor.onnx"));
    sandbox.write("int8.onnx", include_bytes!("../../examples/wave-int8.onnx"));
    sandbox.write("pump.tflite", include_bytes!("../../examples/pump-int8.tflite"));
    sandbox.write("main.c", SELF_TEST);
    Some(sandbox)
}

#[track_caller]
fn shell(sandbox: &Sandbox, line: &str, code: i32) -> String {
    run(sandbox.tool("sh", "-c").arg(line), code).stdout
}

#[test]
fn the_examples_give_the_bits_of_eval() {
    let Some(sandbox) = sandbox(&["gcc", "clang"]) else { return };
    let fusing = "-O3 -march=native -ffp-contract=fast";
    for (model, format, compiler) in [
        ("sensor.onnx", "fp32", format!("gcc -std=gnu99 {fusing}")),
        ("sensor.onnx", "bf16+acc=fp32+fma", "clang -std=c99 -O1".to_owned()),
        ("wave.onnx", "onnxruntime", format!("clang -std=c99 {fusing}")),
        ("int8.onnx", "onnxruntime", "gcc -std=c99 -O2".to_owned()),
        ("pump.tflite", "tflite-micro", "clang -std=c99 -O2".to_owned()),
        ("wave.onnx", "fixed16i6", "gcc -std=c99 -O2".to_owned()),
    ] {
        sandbox.run(&format!("convert {model} net.c --format {format}"), 0);
        let network = Network::load(sandbox.path(model)).unwrap();
        let mut rng = fastrand::Rng::with_seed(0);
        let inputs =
            Vec::from_iter((0..50 * network.inputs()).map(|_| f64::from(rng.f32() * 2.0 - 1.0)));
        let mut main = format!(
            "#include <stdio.h>\n#include \"net.h\"\nconst double all[] = {{{}}};\n",
            format!("{inputs:?}").trim_matches(['[', ']'])
        );
        main += "int main(void) {
            for (int row = 0; row < 50; row++) {
                float x[NET_INPUTS], y[NET_OUTPUTS];
                for (int k = 0; k < NET_INPUTS; k++) x[k] = (float)all[row * NET_INPUTS + k];
                net(x, y);
                for (int k = 0; k < NET_OUTPUTS; k++) printf(\"%.17g\\n\", y[k]);
            }
            return net_self_test();
        }\n";
        sandbox.write("main.c", main);
        let printed = shell(&sandbox, &format!("{compiler} {STRICT} main.c net.c && ./a.out"), 0);
        let got =
            Vec::from_iter(printed.lines().map(|line| line.parse::<f64>().unwrap().to_bits()));
        let outputs = network
            .evaluate_floats(Some(format.parse().unwrap()), &inputs, &Settings::new())
            .unwrap();
        let wanted = (0..50).flat_map(|row| outputs.row(row)).map(|y| y.to_f64().to_bits());
        assert_eq!(got, Vec::from_iter(wanted), "{model} in {format}");
    }
}

#[test]
fn flags_that_change_bits_fail_to_compile() {
    let Some(sandbox) = sandbox(&["gcc", "clang"]) else { return };
    sandbox.run("convert thrice.json net.c", 0);
    let fails = |line: String, words| {
        assert_says(
            &run(sandbox.tool("sh", "-c").arg(line + " -fsyntax-only net.c"), 1).stderr,
            words,
        );
    };
    for compiler in ["gcc", "clang"] {
        for flag in ["-ffast-math", "-Ofast", "-ffinite-math-only"] {
            fails(format!("{compiler} {flag}"), "-fno-fast-math");
        }
        if cfg!(all(target_arch = "x86_64", target_os = "linux")) {
            for flag in ["-funsafe-math-optimizations", "-freciprocal-math", "-fno-signed-zeros"] {
                fails(format!("{compiler} {flag}"), "-fno-fast-math");
            }
            fails(format!("{compiler} -m32 -march=i386 -ffreestanding"), "excess precision");
        }
        shell(&sandbox, &format!("{compiler} -ffast-math -fno-fast-math -fsyntax-only net.c"), 0);
    }
    if cfg!(target_os = "linux") {
        fails("gcc -fsingle-precision-constant".to_owned(), "without_single_precision_constant");
    }
}

#[test]
fn the_self_test_finds_inputs_at_which_a_network_does_not_saturate() {
    let Some(sandbox) = sandbox(&["gcc"]) else { return };
    let layer = r#"{"activation": "tanh", "neurons": [{"weights": [1, 2], "bias": -5000}]}"#;
    sandbox.write("far.json", format!(r#"{{"version": 1, "inputs": 2, "layers": [{layer}]}}"#));
    sandbox.run("convert far.json net.c --format fp32", 0);
    let source = sandbox.read("net.c");
    for (text, code) in [(source.clone(), 0), (source.replace("-5000.0f", "-5000.5f"), 2)] {
        sandbox.write("net.c", text);
        shell(&sandbox, "gcc main.c net.c && ./a.out", code);
    }
}

#[test]
fn the_self_test_catches_another_rounding_of_fixed_point_or_posits() {
    let Some(sandbox) = sandbox(&["gcc"]) else { return };
    for (format, flags, right, wrong) in [
        ("fixed16i6", "-DNET_NO_FLOAT", "10, EF_DOWN", "10, EF_ZERO"),
        ("posit8", "", ".mode = EF_EVEN", ".mode = EF_ZERO"),
    ] {
        sandbox.run(&format!("convert wave.onnx net.c --format {format}"), 0);
        let source = sandbox.read("net.c");
        for (text, code) in [(source.clone(), 0), (source.replace(right, wrong), 2)] {
            sandbox.write("net.c", text);
            shell(&sandbox, &format!("gcc {STRICT} {flags} main.c net.c && ./a.out"), code);
        }
    }
}

#[test]
fn the_self_test_catches_what_no_compiler_can_see() {
    let Some(sandbox) = sandbox(&["gcc"]) else { return };
    sandbox.run("convert wave.onnx net.c --format fp32+fma", 0);
    let source = sandbox.read("net.c");
    shell(&sandbox, "gcc -O1 -c net.c && gcc main.c net.o && ./a.out", 0);
    if cfg!(target_os = "linux") {
        // Linking with this flag makes the processor flush subnormals.
        shell(&sandbox, "gcc -ffast-math main.c net.o && ./a.out", 1);
    }
    for mode in ["FE_UPWARD", "FE_DOWNWARD", "FE_TOWARDZERO"] {
        let main = SELF_TEST.replace("return", &format!("fesetround({mode}); return"));
        sandbox.write("rounding.c", format!("#include <fenv.h>\n{main}"));
        shell(&sandbox, "gcc rounding.c net.o -lm && ./a.out", 1);
    }
    let twice_rounded = source.replace("ef_sum_to_odd((double)a * b, c)", "((double)a * b + c)");
    let twice_rounded =
        twice_rounded.replace("__builtin_fmaf(a, b, c)", "(float)((double)a * b + c)");
    for (edited, code) in [(twice_rounded, 1), (source.replace("x < 0 ? 0 : x", "x"), 2)] {
        sandbox.write("net.c", edited);
        shell(&sandbox, "gcc main.c net.c && ./a.out", code);
    }
}

#[test]
fn names_stay_inside_comments_and_identifiers() {
    let Some(sandbox) = sandbox(&["gcc"]) else { return };
    // Each name keeps its length, so the file stays whole.
    let mut model = include_bytes!("../../examples/wave-int8.onnx").to_vec();
    for (old, new) in [
        (&b"values0_QuantizeLinear"[..], &b"*/\n#error in ef_add /*"[..]),
        (b"values1_QuantizeLinear", b"$net \xc3\xa9 *\\\n/ a b ??/\n/"),
        (b"input", b"*/ x\\"),
    ] {
        while let Some(place) = model.windows(old.len()).position(|bytes| bytes == old) {
            model[place..][..old.len()].copy_from_slice(new);
        }
    }
    sandbox.write("hostile.onnx", model);
    for (stem, name) in [
        ("my model-v1.2", "my_model_v1_2"),
        ("3\"*\\??\n;", "net_3"),
        ("tanhf", "net_tanhf"),
        ("int", "net_int"),
        ("ef_round", "net_ef_round"),
        ("сеть", "net"),
        ("i", "i"),
        ("outputs", "outputs"),
    ] {
        let mut convert = sandbox.command("convert hostile.onnx --format fp32+qdq=fused");
        let printed = run(convert.arg(format!("{stem}.c")), 0);
        assert_says(&printed.stderr, &format!("with the function {name}\n"));
        let [header, source] = ["h", "c"].map(|ending| sandbox.read(&format!("{stem}.{ending}")));
        assert_says(&source, "#error in ef_add");
        sandbox.write(
            "all.c",
            format!("{header}{source}int main(void) {{ return {name}_self_test(); }}\n"),
        );
        shell(&sandbox, &format!("gcc -std=c99 {STRICT} all.c && ./a.out"), 0);
    }
}

#[test]
fn the_first_comment_says_what_a_report_does() {
    let sandbox = sandbox(&[]).unwrap();
    let flags = "--format bf16+acc=fp32 --layer 1=fp16";
    sandbox.run(&format!("convert wave.onnx net.c {flags}"), 0);
    let report = sandbox.run(&format!("sweep wave.onnx --domain 0:1:2 --json {flags}"), 0).json();
    for file in ["net.c", "net.h"] {
        let text = sandbox.read(file);
        for words in
            [&report["network"]["sha256"], &report["arithmetic"], &"layer 1 in fp16".into()]
        {
            assert_says(text.split_once("*/").unwrap().0, words.as_str().unwrap());
        }
    }
}

#[test]
fn a_refusal_names_its_cause_and_loses_nothing() {
    let sandbox = sandbox(&[]).unwrap();
    sandbox.write("mine.h", "int mine(void);\n");
    let before = sandbox.files();
    for (format, words) in [
        ("fp16+unit=h100", "tensor core"),
        ("fp128", "beyond fp64"),
        ("p10", "beyond fp64"),
        ("fp32+order=any", "`+order=any`"),
        ("fp32 --layer 0=fp32+order=any", "`+order=any`"),
    ] {
        sandbox.refuses(&format!("convert wave.onnx net.c --format {format}"), words);
    }
    sandbox.refuses("convert wave.onnx mine.c", "mine.h: everyfloat didn't write");
    sandbox.refuses("convert wave.onnx main.c", "main.c: everyfloat didn't write");
    assert_eq!(sandbox.files(), before);
    assert_says(&sandbox.run("convert int8.onnx net.c", 0).stderr, "+qdq=fused");
    assert!(!sandbox.read("net.h").contains("net_codes"));
    sandbox.run("convert int8.onnx net.c --format fp32+qdq=fused", 0);
    assert_says(&sandbox.read("net.h"), "void net_codes(const int8_t *inputs, int8_t *outputs);");
}

/// Runs the self-test from reset, and ends QEMU by semihosting. There is no library at all.
const FIRMWARE: &str = r#"
#include "net.h"
void __aeabi_memclr(volatile char *bytes, uint32_t count) { while (count) bytes[--count] = 0; }
void __aeabi_memclr4(volatile char *bytes, uint32_t count) { __aeabi_memclr(bytes, count); }
void __aeabi_memclr8(volatile char *bytes, uint32_t count) { __aeabi_memclr(bytes, count); }
void reset(void) {
    const uint32_t result[2] = {0x20026, 40 + (uint32_t)net_self_test()};
    __asm__ volatile("movs r0, #0x20; mov r1, %0; bkpt 0xab" : : "r"(result) : "r0", "r1", "memory");
}
__attribute__((section(".vectors"))) void (*const vectors[2])(void) = {(void (*)(void))0x20010000, reset};
"#;

#[test]
fn a_model_of_integers_runs_on_a_cortex_m_without_floats() {
    let Some(sandbox) = sandbox(&["clang", "ld.lld", "qemu-system-arm"]) else { return };
    sandbox.run("convert int8.onnx net.c --format fp32+qdq=fused", 0);
    sandbox.write("main.c", FIRMWARE);
    sandbox.write(
        "link.ld",
        "ENTRY(reset) SECTIONS { .text 0 : { *(.vectors) *(.text*) *(.rodata*) } /DISCARD/ : { *(.ARM.exidx*) } }",
    );
    let build = format!(
        "clang --target=thumbv7m-none-eabi -mcpu=cortex-m3 -ffreestanding -Os {STRICT} -c main.c net.c $0 \
         && ld.lld -T link.ld main.o net.o"
    );
    let (code, printed) = printed_by(sandbox.tool("sh", "-c").args([&build, "-DWITH_FLOAT"]));
    assert_eq!(code, Some(1));
    assert_says(&printed.stderr, "undefined symbol: __aeabi_f");

    let qemu = "qemu-system-arm -M mps2-an385 -display none -nic none -semihosting -kernel a.out";
    let of_onnx = sandbox.read("net.c");
    sandbox.run("convert pump.tflite net.c --format tflite-micro", 0);
    let of_tflite = sandbox.read("net.c");
    for (source, code) in
        [(of_onnx.replace("sum += ", "sum -= "), 42), (of_onnx, 40), (of_tflite, 40)]
    {
        sandbox.write("net.c", source);
        run(sandbox.tool("sh", "-c").args([&build, "-DNET_NO_FLOAT"]), 0);
        shell(&sandbox, &format!("exec {qemu}"), code);
    }
}
