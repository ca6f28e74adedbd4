//! `identify`: the arithmetic that gives the outputs which a device recorded.

mod candidates;
mod digits;
mod outcome;
mod rows;
mod table;

use std::collections::BTreeSet;
use std::sync::Arc;

pub use outcome::{Candidate, Identification};

use candidates::Choice;
use digits::Reading;
use outcome::Score;
use rows::Rows;

use crate::engine::Values;
use crate::error::{ErrorKind, Result, refuse};
use crate::model::Network;
use crate::number::{Arithmetic, Format, Value};
use crate::plan::Settings;
use crate::program::Program;
use crate::question::table::Recording;
use crate::report::Run;
use crate::search::rows::run_rows;
use crate::sync::thread_pool;
use crate::watch::Watch;

impl Network {
    /// Runs the rows of `inputs` in each of `arithmetics`, and compares with the `outputs` that a
    /// device gave. With no `outputs`, each row of `inputs` has them after its inputs.
    ///
    /// With no `arithmetics`, it tries each runtime and each arithmetic that is likely for this
    /// network. Being stopped is an error.
    ///
    /// ```
    /// use everyfloat::{Arithmetic, Network, Recording, Settings};
    ///
    /// let sum = r#"{"version": 1, "inputs": 3, "layers": [
    ///     {"activation": "none", "neurons": [{"weights": [1, 1, 1]}]}]}"#;
    /// let rows = Recording::from_floats(4, &[2048.0, 1.0, 1.0, 2050.0])?;
    /// let tried = Arithmetic::list("fp16,fp16+acc=fp32")?;
    /// let found = Network::from_json(sum)?.identify(&rows, None, &tried, &Settings::new())?;
    /// assert_eq!(found.matches(), ["fp16+acc=fp32"]);
    /// # Ok::<(), everyfloat::Error>(())
    /// ```
    pub fn identify(
        &self,
        inputs: &Recording,
        outputs: Option<&Recording>,
        arithmetics: &[Arithmetic],
        settings: &Settings,
    ) -> Result<Identification> {
        settings.refuse_sweep_files("identify")?;
        let choices = candidates::list(self, arithmetics)?;
        let threads = thread_pool(settings.thread_count()?)?;
        settings.watching(|watch| {
            let rows = threads.install(|| Rows::new(self, inputs, outputs, watch))?;
            let mut trials = Trials {
                network: self,
                rows: &rows,
                how: (settings, watch),
                threads: &threads,
                readings: None,
                candidates: Vec::new(),
                possible: Vec::new(),
                run: Run::reading([self.files(), rows.files()].concat()),
            };
            // Only arithmetics of one format can have one program, so few are held at a time.
            for alike in choices.chunk_by(|a, b| a.format == b.format) {
                trials.try_all(alike)?;
            }
            trials.finish()
        })
    }
}

struct Trials<'a> {
    network: &'a Network,
    rows: &'a Rows<'a>,
    how: (&'a Settings, &'a Watch),
    threads: &'a rayon::ThreadPool,
    /// The recorded outputs, in the last format that they were needed in.
    readings: Option<(Format, Vec<Reading>)>,
    candidates: Vec<Candidate>,
    /// The different lists of outputs that the recording doesn't rule out.
    possible: Vec<Vec<Value>>,
    run: Run,
}

impl Trials<'_> {
    fn try_all(&mut self, choices: &[Choice]) -> Result<()> {
        let mut programs: Vec<(Arc<Program>, usize)> = Vec::new();
        for choice in choices {
            let outcome = match self.lower(choice) {
                Ok((program, loading)) => {
                    if let Some(&(_, k)) = programs.iter().find(|(own, _)| own.is_same_as(&program))
                    {
                        self.candidates[k].names.push(choice.name.clone());
                        continue;
                    }
                    let program = Arc::new(program);
                    programs.push((Arc::clone(&program), self.candidates.len()));
                    self.score(&program, loading)
                }
                Err(error) => Err(error),
            };
            let outcome = match outcome {
                Err(error) if error.kind() == ErrorKind::Input && !error.is_lack_of_memory() => {
                    Err(error.to_string())
                }
                other => Ok(other?),
            };
            self.candidates.push(Candidate { names: vec![choice.name.clone()], outcome });
        }
        Ok(())
    }

    /// The program, and the arithmetic that loads its inputs.
    fn lower(&self, &Choice { chosen, .. }: &Choice) -> Result<(Program, Arithmetic)> {
        let (network, watch) = (self.network, self.how.1);
        watch.check()?;
        network.arithmetics(chosen)?.iter().try_for_each(Arithmetic::refuse_any_order)?;
        let loading = network.loading_of_table(chosen, &self.rows.inputs)?;
        let (program, losses) = Program::lower_loading(network, chosen, loading, watch)?;
        // What a runtime does on other processors may be why nothing matches.
        if let Some(runtime) = chosen.filter(|chosen| chosen.runtime().is_some()) {
            losses.notices(&runtime, network).into_iter().for_each(|notice| watch.notice(notice));
        }
        Ok((program, loading))
    }

    fn score(&mut self, program: &Arc<Program>, loading: Arithmetic) -> Result<Score> {
        let ((settings, watch), rows, format) = (self.how, self.rows, program.output_format);
        // What one candidate saturates is no news about the device, so nobody is told.
        let inputs = self.network.load_table(&loading, &rows.inputs, &Settings::new())?;
        let ran = run_rows(program, &Values::new(loading.format(), inputs), settings, watch)?;
        self.run.absorb(&ran.run);
        self.run.threads = ran.run.threads;
        let readings = match self.readings.take().filter(|(own, _)| *own == format) {
            Some((_, readings)) => readings,
            None => self.threads.install(|| rows.outputs.read(format, watch))?,
        };
        let outputs: Vec<_> = (0..readings.len()).map(|index| ran.outputs.get(index)).collect();
        let score = rows.score(&outputs, &readings);
        if score.different == 0 && !self.possible.contains(&outputs) {
            self.possible.push(outputs);
        }
        self.readings = Some((format, readings));
        Ok(score)
    }

    fn finish(mut self) -> Result<Identification> {
        self.candidates.sort_by_key(|candidate| match &candidate.outcome {
            Ok(score) => (score.different, score.unclear, score.largest),
            Err(_) => (usize::MAX, 0, Value::ZERO),
        });
        let found = Identification {
            candidates: self.candidates,
            rows: self.rows.inputs.rows(),
            outputs: self.rows.outputs.len(),
            has_one_reading: self.possible.len() == 1,
            variety: BTreeSet::from_iter(self.possible.first().into_iter().flatten()).len(),
            has_rounded_inputs: self.rows.has_rounded_inputs,
            columns: self.rows.names.clone(),
            may_be_codes: self.rows.may_be_codes(),
            run: Run { share_done: 1.0, ..self.run },
        };
        if found.candidates.iter().all(|candidate| candidate.failure().is_some()) {
            refuse!(
                "no candidate can run this network on these rows:\n{}",
                found.refusals().join("\n")
            );
        }
        Ok(found)
    }
}
