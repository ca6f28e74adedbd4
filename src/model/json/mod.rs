//! The JSON network file. Version 1 holds a chain, and version 2 holds any graph.

mod chain;
mod graph;
mod layout;
mod numbers;
mod operator;
mod references;
#[cfg(test)]
mod tests;

use std::io::{self, Write};

use serde::de::Error as _;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use self::chain::ChainRecord;
use self::graph::GraphRecord;
use super::Network;
use crate::error::{Error, Result};

#[derive(Clone, Copy)]
enum Version {
    Chain = 1,
    Graph = 2,
}

impl Serialize for Version {
    fn serialize<S: Serializer>(&self, to: S) -> std::result::Result<S::Ok, S::Error> {
        to.serialize_u64(*self as u64)
    }
}

impl<'de> Deserialize<'de> for Version {
    fn deserialize<D: Deserializer<'de>>(from: D) -> std::result::Result<Self, D::Error> {
        match u64::deserialize(from)? {
            1 => Ok(Self::Chain),
            2 => Ok(Self::Graph),
            other => Err(D::Error::custom(format_args!(
                "the file has version {other}, and this everyfloat reads only versions 1 and 2"
            ))),
        }
    }
}

pub(crate) fn parse(text: &str) -> Result<Network> {
    #[derive(Deserialize)]
    #[serde(expecting = "a network")]
    struct Versioned {
        version: Version,
    }

    let mut network = match read::<Versioned>(text)?.version {
        Version::Chain => read::<ChainRecord>(text)?.into_network(),
        Version::Graph => read::<GraphRecord>(text)?.into_network(text.len()),
    }?;
    network.labels.format = network.arithmetic.map(|own| own.format());
    Ok(network)
}

/// Writes the earliest version that holds `network`.
pub(crate) fn write(network: &Network, out: &mut dyn Write) -> io::Result<()> {
    if network.is_chain() && network.gives_only_scores() && !network.labels.has_quantized_weights {
        layout::write(&ChainRecord::of(network), out)
    } else {
        layout::write(&GraphRecord::of(network), out)
    }
}

fn read<'a, T: Deserialize<'a>>(text: &'a str) -> Result<T> {
    serde_json::from_str(text).map_err(|e| {
        let (line, column, message) = (e.line(), e.column(), e.to_string());
        let cause = match e.is_eof() {
            true => "the file is cut short, or a bracket is not closed",
            false => message.trim_end_matches(&format!(" at line {line} column {column}")),
        };
        let cause = cause
            .replace("expected usize", "expected a whole number")
            .replace("expected u64", "expected a whole number")
            .replace("expected i32", "expected a whole number")
            .replace("expected value", "expected a JSON value, such as a finite number");
        Error::input(format!("line {line}, column {column}: {cause}"))
    })
}
