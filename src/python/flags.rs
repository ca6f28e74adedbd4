//! Keyword arguments, read as the program reads its flags.

use std::ffi::OsString;
use std::path::PathBuf;
use std::sync::Arc;

use clap::{Args, Parser};

use crate::cli::build::BuildFlags;
use crate::cli::flags::{QuestionFlags, RunFlags, given};
use crate::cli::misuse;
use crate::{
    Arithmetic, Claim, Domain, Error, Network, Question, Real, Result, Settings, Shard, Target,
};

#[derive(Parser)]
#[command(no_binary_name = true, disable_help_flag = true)]
struct Flags<T: Args> {
    #[command(flatten)]
    own: T,
    #[command(flatten)]
    run: RunFlags,
}

#[derive(Args)]
pub(super) struct Evaluate {
    #[arg(long)]
    pub format: Option<Arithmetic>,
}

/// For a sweep or a proof.
#[derive(Args)]
pub(super) struct Ask {
    #[arg(long)]
    format: Option<Arithmetic>,
    #[command(flatten)]
    question: QuestionFlags,
    #[arg(long)]
    shard: Option<Shard>,
    #[arg(long)]
    checkpoint: Option<PathBuf>,
    #[arg(long)]
    dump: Option<PathBuf>,
    #[arg(long)]
    save_violations: Option<PathBuf>,
}

#[derive(Args)]
pub(super) struct Compare {
    #[arg(long, value_delimiter = ',')]
    pub formats: Vec<Arithmetic>,
    #[arg(long)]
    pub against: Option<Arithmetic>,
    #[command(flatten)]
    pub question: QuestionFlags,
}

#[derive(Args)]
pub(super) struct Approximate {
    #[arg(long)]
    pub target: Target,
    #[arg(long)]
    pub eps: Real,
    #[arg(long)]
    pub domain: Option<Domain>,
    #[command(flatten)]
    pub build: BuildFlags,
}

#[derive(Args)]
pub(super) struct Memorize {
    #[arg(long)]
    pub columns: Vec<String>,
    #[command(flatten)]
    pub build: BuildFlags,
}

impl Ask {
    pub fn with_files(&self, mut settings: Settings) -> Settings {
        settings = given(settings, self.shard, Settings::shard);
        settings = given(settings, self.checkpoint.as_ref(), Settings::checkpoint);
        settings = given(settings, self.dump.as_ref(), Settings::dump);
        given(settings, self.save_violations.as_ref(), Settings::save_violations)
    }
}

/// A [`Question`] that outlives its call.
pub(super) struct Asked {
    network: Arc<Network>,
    flags: Ask,
    claim: Option<Claim>,
}

impl Asked {
    pub fn new(network: Arc<Network>, mut flags: Ask) -> Result<Self> {
        // A property is read only once, as its file may be gone when the page is drawn.
        let claim = flags.question.claim.load()?;
        flags.question.claim.property = None;
        Ok(Self { network, flags, claim })
    }

    pub fn question(&self) -> Result<Question<'_>> {
        let question = self.flags.question.about(&self.network)?;
        let question = given(question, self.flags.format, Question::arithmetic);
        Ok(given(question, self.claim.clone(), Question::claim))
    }
}

/// A call's own flags, and the settings that the others make.
pub(super) fn parse<T: Args>(flags: Vec<OsString>) -> Result<(T, Settings)> {
    let Flags { own, run } = Flags::try_parse_from(flags).map_err(|usage| {
        // What follows the first paragraph speaks of the command line.
        Error::input(misuse(usage).to_string().split("\n\n").next().unwrap_or("").trim_end())
    })?;
    Ok((own, given(run.settings(), run.time_limit, Settings::time_limit)))
}
