//! Compiled C against the reference engine. `tests/it/c.rs` tests it as a user meets it.

mod builder;
mod fixed;
mod floats;
mod integers;

use std::io::Write;
use std::process::Command;
use std::{fs, io};

use fastrand::Rng;

use super::ends::values_at;
use crate::model::{Network, random};
use crate::number::{Format, Value};
use crate::program::Program;

/// Each file is compiled in one of these ways, which its length picks.
const COMPILERS: [&str; 7] = [
    "gcc -std=c99 -O0",
    "gcc -std=gnu99 -O3 -march=native -ffp-contract=fast",
    "clang -std=c99 -O0 -march=native -ffp-contract=fast",
    "gcc -std=c11 -Os",
    "clang -std=c99 -O2 -march=native -ffp-contract=fast",
    "gcc -std=c99 -O0 -fsanitize=undefined,float-cast-overflow -fno-sanitize-recover=all",
    "gcc -std=gnu99 -O2 -march=native",
];

/// Runs `net` on the doubles in one file, and writes the outputs to another.
const MAIN: &str = r#"
#include <stdio.h>
#include "net.h"
int main(void) {
    FILE *from = fopen("inputs", "rb"), *to = fopen("outputs", "wb");
    double given[NET_INPUTS], got[NET_OUTPUTS];
    REAL x[NET_INPUTS], y[NET_OUTPUTS];
    while (fread(given, sizeof given, 1, from)) {
        for (int k = 0; k < NET_INPUTS; k++) x[k] = (REAL)given[k];
        net(x, y);
        for (int k = 0; k < NET_OUTPUTS; k++) got[k] = y[k];
        fwrite(got, sizeof got, 1, to);
    }
    return net_self_test();
}
"#;

fn has_compilers() -> bool {
    let is_missing = |tool: &&str| Command::new(tool).arg("--version").output().is_err();
    let Some(tool) = ["gcc", "clang"].into_iter().find(is_missing) else { return true };
    assert!(std::env::var_os("EVERYFLOAT_REQUIRE_C").is_none(), "the tests of C need {tool}");
    // The test harness would hide what `eprintln!` prints.
    let notice = format!("SKIPPED a test of C, which needs {tool}\n");
    io::stderr().write_all(notice.as_bytes()).unwrap();
    false
}

/// Compares every bit at `points`, and returns the source. A failure leaves the files behind.
fn compare(network: &Network, points: &[Value]) -> String {
    let (files, mut folder) = (super::files(network, "net").unwrap(), tempfile::tempdir().unwrap());
    folder.disable_cleanup(true);
    let real = if files.header.contains("net(const float") { "float" } else { "double" };
    let given = |&x: &Value| if real == "float" { x.to_f32().into() } else { x };
    let points = Vec::from_iter(points.iter().map(given));
    let inputs = Vec::from_iter(points.iter().map(|x| x.to_f64()));
    for (name, bytes) in [
        ("net.c", files.source.as_bytes()),
        ("net.h", files.header.as_bytes()),
        ("main.c", MAIN.as_bytes()),
        ("inputs", bytemuck::cast_slice(&inputs)),
    ] {
        fs::write(folder.path().join(name), bytes).unwrap();
    }
    let compiler = COMPILERS[files.source.len() % COMPILERS.len()];
    let line =
        format!("{compiler} -Wall -Wextra -Werror -pedantic -DREAL={real} main.c net.c && ./a.out");
    let ran = Command::new("sh").args(["-c", &line]).current_dir(&folder).output().unwrap();
    let place = format!("{line}, in {}", folder.path().display());

    let (program, _) = Program::lower(network, None).unwrap();
    let bytes = fs::read(folder.path().join("outputs")).unwrap_or_default();
    let got = bytes.as_chunks().0.iter().map(|&bytes| f64::from_ne_bytes(bytes));
    let wanted = values_at(&program, &program.outputs, &points);
    for (k, (got, wanted)) in got.zip(&wanted).enumerate() {
        let point = &points[k / network.outputs() * network.inputs()..][..network.inputs()];
        let (output, printed) = (k % network.outputs(), Value::from(got));
        assert!(
            got.to_bits() == wanted.to_f64().to_bits(),
            "output {output} at {point:?} is {printed}, not {wanted}: {place}"
        );
    }
    assert!(
        ran.status.success(),
        "{place}: {}\n{}",
        ran.status,
        String::from_utf8_lossy(&ran.stderr)
    );
    assert_eq!(bytes.len(), 8 * wanted.len());
    folder.disable_cleanup(false);
    files.source
}

/// Values of `format`, and now and then one that it has to round.
fn points(rng: &mut Rng, format: Format, count: usize) -> Vec<Value> {
    let value = |_| match rng.u8(..8) {
        0 => (rng.f64() * 2.0 - 1.0).into(),
        _ => random::value(rng, format),
    };
    (0..count).map(value).collect()
}
