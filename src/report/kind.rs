//! The kinds of run that can be split into shards and resumed.

use std::fmt;

use serde::{Deserialize, Serialize};

/// The same question can be put to each kind, and the work of one must never pass for another's.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Kind {
    /// The only kind that everyfloat 0.1 stored. A stored shard of a sweep names no kind.
    #[default]
    Sweep,
    Proof,
    Worst,
}

impl Kind {
    pub const ALL: [Self; 3] = [Self::Sweep, Self::Proof, Self::Worst];

    pub fn is_sweep(&self) -> bool {
        *self == Self::Sweep
    }

    /// The command that runs it.
    pub fn command(self) -> &'static str {
        match self {
            Self::Sweep => "sweep",
            Self::Proof => "prove",
            Self::Worst => "worst",
        }
    }
}

/// The noun for messages, which follows "a".
impl fmt::Display for Kind {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(match self {
            Self::Sweep => "sweep",
            Self::Proof => "proof",
            Self::Worst => "search for the worst error",
        })
    }
}
