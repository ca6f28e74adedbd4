//! The batch scripts.

use std::path::Path;

use super::folder::{Folder, Submission};
use crate::Result;
use crate::error::refuse;

pub(super) struct Scripts {
    pub shard: String,
    pub merge: String,
}

impl Scripts {
    pub fn new(program: &Path, folder: &Folder, plan: &Submission) -> Result<Self> {
        let (program, shards) = (path_word(program)?, plan.shards);
        let (folder, directory) = (path_word(folder.path())?, path_word(&plan.directory)?);
        let arguments = words(&plan.arguments[1..]);
        let (kind, command) = (plan.kind, plan.kind.command());
        // After one shard's counterexample the others are of no use, and the merge waits for them.
        let cancel =
            if plan.ends_at_a_counterexample() { r#" --cancel "$SLURM_ARRAY_JOB_ID""# } else { "" };
        let shard = format!(
            r#"#!/bin/bash
# One shard of a {kind}. `everyfloat submit` writes this file anew each time.
#SBATCH --job-name=everyfloat
#SBATCH --open-mode=append
#SBATCH --requeue
# Shortly before its time runs out, a task saves its progress and requeues itself.
#SBATCH --signal=B:USR1@60

shard=$SLURM_ARRAY_TASK_ID
files={folder}/shards/$shard
cd {directory} || exit 2
exec {program} {command} \
    --shard "$shard/{shards}" --checkpoint "$files.checkpoint" --report "$files.json" \
    --requeue "${{SLURM_ARRAY_JOB_ID}}_$shard"{cancel} \
    {arguments}
"#
        );
        let merge = format!(
            r"#!/bin/bash
# Joins the shards of a {kind}. `everyfloat submit` writes this file anew each time.
#SBATCH --job-name=everyfloat-merge
#SBATCH --open-mode=append
#SBATCH --kill-on-invalid-dep=yes

cd {folder} || exit 2
exec {program} merge --report report.json shards/*.json
"
        );
        Ok(Self { shard, merge })
    }
}

fn path_word(path: &Path) -> Result<String> {
    match path.to_str() {
        Some(text) => Ok(word(text)),
        None => refuse!("{}: `submit` needs paths in UTF-8; rename it", path.display()),
    }
}

pub(super) fn words(texts: &[String]) -> String {
    texts.iter().map(|text| word(text)).collect::<Vec<_>>().join(" ")
}

/// One word of bash that stands for `text`, on one line.
fn word(text: &str) -> String {
    let is_plain = |c: char| c.is_ascii_alphanumeric() || "+,-./:=@_".contains(c);
    if !text.is_empty() && text.chars().all(is_plain) {
        text.to_owned()
    } else if text.contains(char::is_control) {
        format!("$'{}'", text.as_bytes().escape_ascii())
    } else {
        format!("'{}'", text.replace('\'', r"'\''"))
    }
}
