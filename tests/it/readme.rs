//! The README's commands work as they are written.

use std::path::Path;
use std::process::Command;

use crate::program::{PROGRAM, run};

#[test]
fn every_command_in_the_readme_succeeds() {
    let arguments = |line: &'static str| {
        line.strip_prefix("everyfloat ").or(line.strip_prefix("cargo run --release -- "))
    };
    let blocks = include_str!("../../README.md").split("```").skip(1).step_by(2);
    let commands: Vec<_> = blocks.flat_map(str::lines).filter_map(arguments).collect();
    assert!(commands.len() >= 5, "{commands:?}");
    for arguments in commands {
        let mut shell = Command::new("sh");
        shell.current_dir(Path::new(env!("CARGO_MANIFEST_DIR")));
        let printed = run(shell.args(["-c", &format!("\"$0\" {arguments}"), PROGRAM]), 0);
        let has_claim = arguments.contains("--eps") || arguments.contains("--max-error");
        assert!(
            !has_claim || printed.stdout.to_lowercase().contains("holds"),
            "{}",
            printed.stdout
        );
    }
}
