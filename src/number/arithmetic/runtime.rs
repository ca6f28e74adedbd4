//! The runtimes whose own bits are known. docs/runtimes.md has their rules.

use std::fmt;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Runtime {
    Onnxruntime,
    TfliteMicro,
    Litert,
}

impl Runtime {
    pub const ALL: [Self; 3] = [Self::Onnxruntime, Self::TfliteMicro, Self::Litert];

    /// The runtime that goes by `name`, which is in lower case.
    pub fn named(name: &str) -> Option<Self> {
        let name = name.trim().replace('_', "-");
        Self::ALL.into_iter().find(|runtime| runtime.to_string() == name)
    }
}

impl fmt::Display for Runtime {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.pad(match self {
            Self::Onnxruntime => "onnxruntime",
            Self::TfliteMicro => "tflite-micro",
            Self::Litert => "litert",
        })
    }
}
