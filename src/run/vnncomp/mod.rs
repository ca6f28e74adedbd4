//! `prove --vnncomp`: the result file of the competition VNN-COMP.

mod witness;

use std::path::Path;

use crate::files::{self, FileRoles, OutputFile};
use crate::question::property::Declaration;
use crate::{Network, Property, Report, Result, Settings, Verdict};
use witness::Witness;

const REJECTED: &str = "--vnncomp says `unknown`, since the competition would reject this counterexample: \
    it needs an input in the box at which the model, in its own types, meets the unsafe case";

/// A file that tells how the run ended, however that was. It says `timeout` while the run lasts,
/// which stands after a kill, and `error` if it is dropped without a verdict.
pub(crate) struct ResultFile<'a> {
    path: &'a Path,
    is_pending: bool,
}

impl<'a> ResultFile<'a> {
    /// Called before anything is loaded, when the run's inputs aren't all known. Only an earlier
    /// result is replaced then. That starts with a bare word, as no input does.
    pub fn begin(path: &'a Path) -> Result<Self> {
        OutputFile::create(path)?;
        let earlier = if path.exists() { files::read(path)? } else { Vec::new() };
        let mut first_line = earlier.trim_ascii_start().iter().take_while(|&&byte| byte != b'\n');
        let mut file = Self { path, is_pending: false };
        if first_line.all(|byte| byte.is_ascii_alphabetic() || b"_- \r".contains(byte)) {
            file.mark_pending()?;
        }
        Ok(file)
    }

    /// Replaces whatever else the file holds, unless it has another role in the run.
    pub fn check(&mut self, roles: &mut FileRoles) -> Result<()> {
        roles.write("--vnncomp", Some(self.path))?;
        self.mark_pending()
    }

    /// Passes on how the run ended. After a stop, `timeout` stands.
    pub fn hear(&mut self, outcome: Result<Report>) -> Result<Report> {
        outcome.inspect_err(|error| self.is_pending &= !error.is_stop())
    }

    /// `model` is the network as its file has it, which is what the competition runs.
    pub fn finish(
        mut self,
        report: &Report,
        property: &Property,
        model: &Network,
        settings: &Settings,
    ) -> Result<()> {
        self.write(&match (&report.counterexample, report.verdict) {
            (Some(point), _) => match Witness::near(&point.at, report, property, model) {
                Some(witness) => format!("sat\n{}", assignment(witness, &property.tensors)),
                None => {
                    settings.notice(REJECTED);
                    "unknown".to_owned()
                }
            },
            (None, Some(Verdict::Holds)) => "unsat".to_owned(),
            (None, _) if report.run.stopped => "timeout".to_owned(),
            (None, _) => "unknown".to_owned(),
        })?;
        self.is_pending = false;
        Ok(())
    }

    fn mark_pending(&mut self) -> Result<()> {
        self.is_pending = true;
        self.write("timeout")
    }

    fn write(&self, text: &str) -> Result<()> {
        OutputFile::create(self.path)?.finish(|out| writeln!(out, "{text}"))
    }
}

impl Drop for ResultFile<'_> {
    fn drop(&mut self) {
        if self.is_pending {
            // The error that ends the run is the one to show, and it may be about this very file.
            let _ = self.write("error");
        }
    }
}

/// A counterexample in the form for the property's version of VNN-LIB, of which 2 has `tensors`.
fn assignment(Witness { inputs, outputs }: Witness, tensors: &[Declaration]) -> String {
    if tensors.is_empty() {
        let named = |letter: char, values: &[String]| -> Vec<_> {
            values.iter().enumerate().map(|(k, value)| format!("({letter}_{k} {value})")).collect()
        };
        return format!("({})", [named('X', &inputs), named('Y', &outputs)].concat().join("\n "));
    }
    let (mut lines, mut values) = (Vec::new(), inputs.into_iter().chain(outputs));
    for Declaration { name, element_type, shape, .. } in tensors {
        let lengths: Vec<_> = shape.iter().map(usize::to_string).collect();
        lines.push(format!("{name} {element_type} [{}]", lengths.join(",")));
        lines.extend(values.by_ref().take(shape.iter().product()));
    }
    lines.join("\n")
}
