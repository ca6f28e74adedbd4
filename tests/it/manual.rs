//! The commands in the README and the manual work as they are written, print what they show, and
//! exit with the code that goes with that.
//!
//! Each page runs in a folder of its own, with a copy of `examples/`. A `console` block has commands
//! that start with `$`, each followed by its output, in which `…` stands for any text. The width
//! of a gap doesn't count, since a table's columns move with what `…` stands for. A block whose
//! opening line says `file=NAME` is saved under that name.

use std::fs;
use std::path::{Path, PathBuf};

use crate::program::{PROGRAM, Sandbox, printed_by};

const CHECKOUT: &str = env!("CARGO_MANIFEST_DIR");

#[test]
fn every_command_prints_what_its_page_shows() {
    let pages = files_in("docs").chain([Path::new(CHECKOUT).join("README.md")]);
    let pages = pages.filter(|page| page.extension().is_some_and(|extension| extension == "md"));
    let outcomes: Vec<_> = pages.flat_map(|page| run_page(&page)).collect();
    assert!(outcomes.len() > 20, "only {} commands were found", outcomes.len());
    let failures: Vec<_> = outcomes.into_iter().filter_map(Result::err).collect();
    assert!(failures.is_empty(), "{}", failures.join("\n\n"));
}

#[test]
fn only_an_ellipsis_stands_for_other_text() {
    assert!(matches("a\n…\nd … s\n", "a\nb\nc\nd 12 s\n"));
    assert!(matches("a\n…\n", "a\n"));
    assert!(!matches("a\nc\n", "a\nb\nc\n"));
    assert!(!matches("a\n…\nc\n", "a\nb\nc\nd\n"));
    assert!(!matches("…\nb\n…\na\n…\n", "a\nb\n"));
}

fn files_in(folder: &str) -> impl Iterator<Item = PathBuf> {
    fs::read_dir(Path::new(CHECKOUT).join(folder)).unwrap().map(|entry| entry.unwrap().path())
}

fn run_page(page: &Path) -> Vec<Result<(), String>> {
    let (sandbox, text) = (Sandbox::new(), fs::read_to_string(page).unwrap());
    fs::create_dir(sandbox.path("examples")).unwrap();
    for example in files_in("examples").filter(|path| path.is_file()) {
        fs::copy(&example, sandbox.path("examples").join(example.file_name().unwrap())).unwrap();
    }
    let mut outcomes = Vec::new();
    for block in text.split("\n```").skip(1).step_by(2) {
        let (opening, body) = block.split_once('\n').unwrap();
        if let Some((_, name)) = opening.split_once(" file=") {
            sandbox.write(name, format!("{body}\n"));
        } else if opening == "console" {
            for example in format!("\n{}", body.replace("\\\n", "")).split("\n$ ").skip(1) {
                let (command, shown) = example.split_once('\n').unwrap_or((example, ""));
                let outcome = run_command(&sandbox, command, shown);
                outcomes.push(outcome.map_err(|printed| {
                    format!("{}: `{command}` printed\n{printed}", page.display())
                }));
            }
        }
    }
    outcomes
}

/// A page may show what went to stderr, or leave it out.
fn run_command(sandbox: &Sandbox, command: &str, shown: &str) -> Result<(), String> {
    // `cargo run --release --` is the README's way to start the program.
    let script = format!("everyfloat() {{ \"$0\" \"$@\"; }}\n{command}")
        .replace("cargo run --release --", "everyfloat");
    let (code, printed) = printed_by(sandbox.tool("sh", "-c").args([&script, PROGRAM]));
    let all = printed.stderr + &printed.stdout;
    let is_shown = ["", "…"].contains(&shown.trim())
        || matches(shown, &printed.stdout)
        || matches(shown, &all);
    match is_shown && code == Some(exit_code(shown)) {
        true => Ok(()),
        false => Err(format!("{all}and exited with {code:?}")),
    }
}

/// The exit code that goes with the output that a page shows.
fn exit_code(shown: &str) -> i32 {
    let codes = [
        ("VIOLATED", 1),
        ("NO MATCH", 1),
        ("TOO FEW", 1),
        ("error:", 2),
        ("UNDECIDED", 3),
        ("STOPPED", 75),
    ];
    let is_shown = |(word, _): &(&str, i32)| shown.lines().any(|line| line.starts_with(word));
    codes.into_iter().find(is_shown).map_or(0, |(_, code)| code)
}

fn matches(shown: &str, printed: &str) -> bool {
    let lines = |text: &str| -> String {
        let words = |line: &str| Vec::from_iter(line.split_whitespace()).join(" ");
        let lines = text.trim_end().lines().map(words);
        lines.map(|line| if line == "…" { line } else { line + "\n" }).collect()
    };
    let (shown, printed) = (lines(shown), lines(printed));
    let mut parts = shown.split('…');
    let rest = printed.strip_prefix(parts.next().unwrap());
    let Some(last) = parts.next_back() else { return rest == Some("") };
    let rest =
        rest.and_then(|rest| parts.try_fold(rest, |rest, part| Some(rest.split_once(part)?.1)));
    rest.is_some_and(|rest| rest.ends_with(last))
}
