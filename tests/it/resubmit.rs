//! What a folder remembers of its Slurm options, with scripts in the place of Slurm.

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;

use crate::program::{Sandbox, assert_says, run};

#[test]
fn slurm_options_stay_until_others_are_given() {
    let sandbox = Sandbox::new();
    for (name, script) in [("squeue", ""), ("sbatch", "echo \"$@\" >>calls; echo 7")] {
        sandbox.write(name, format!("#!/bin/sh\n{script}\n"));
        fs::set_permissions(sandbox.path(name), Permissions::from_mode(0o755)).unwrap();
    }
    let array_call = |flags: &str| {
        sandbox.write("calls", "");
        run(sandbox.command(&format!("submit --dir run {flags}")).env("PATH", sandbox.path("")), 0);
        sandbox.read("calls").lines().next().unwrap().to_owned()
    };
    let first = array_call("--shards 4 --max-running 2 -p gpu --time=30 -- sweep thrice.json");
    assert_says(&first, ".log -p gpu --time=30 --array=0-3%2 ");
    for again in ["", "-- sweep thrice.json --threads 1", "--shards 4 -- sweep thrice.json"] {
        assert_eq!(array_call(again), first);
    }
    assert_says(&array_call("--time=60 -- sweep thrice.json"), ".log --time=60 --array=0-3%2 ");
    assert_says(&array_call("--max-running 3"), ".log --time=60 --array=0-3%3 ");
}
