//! `prove --vnncomp`: the result file of the competition VNN-COMP.

use std::path::Path;

use crate::files::{self, FileRoles, OutputFile};
use crate::question::property::Declaration;
use crate::{Point, Property, Report, Result, Value, Verdict};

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

    pub fn finish(mut self, report: &Report, property: &Property) -> Result<()> {
        self.write(&match (&report.counterexample, report.verdict) {
            (Some(point), _) => format!("sat\n{}", assignment(point, &property.tensors)),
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
fn assignment(Point { at, output, .. }: &Point, tensors: &[Declaration]) -> String {
    if tensors.is_empty() {
        let named = |letter: char, values: &[Value]| -> Vec<_> {
            let pair = |(k, value): (usize, &Value)| format!("({letter}_{k} {})", value.in_full());
            values.iter().enumerate().map(pair).collect()
        };
        return format!("({})", [named('X', at), named('Y', output)].concat().join("\n "));
    }
    let (mut lines, mut values) = (Vec::new(), at.iter().chain(output));
    for Declaration { name, element_type, shape } in tensors {
        let lengths: Vec<_> = shape.iter().map(usize::to_string).collect();
        lines.push(format!("{name} {element_type} [{}]", lengths.join(",")));
        lines.extend(values.by_ref().take(shape.iter().product()).map(|value| value.in_full()));
    }
    lines.join("\n")
}
