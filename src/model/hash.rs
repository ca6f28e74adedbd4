//! The hash that identifies a network in reports and checkpoints.

use sha2::{Digest, Sha256};

use super::Network;
use crate::number::Real;

impl Network {
    /// SHA-256 of the structure and the exact parameters, whichever file they came from.
    pub(crate) fn hash(&self) -> String {
        let mut hasher = Sha256::new();
        let count = |n: usize| (n as u64).to_le_bytes();
        let add_number = |hasher: &mut Sha256, number: &Real| match number.as_value() {
            Some(value) => {
                hasher.update([u8::from(value.is_negative())]);
                hasher.update(value.exponent().to_le_bytes());
                hasher.update(value.significand().to_le_bytes());
            }
            None => hasher.update(format!("({number})")),
        };
        hasher.update(count(self.inputs()));
        for layer in self.layers() {
            hasher.update([layer.activation as u8]);
            hasher.update(count(layer.neurons.len()));
            for neuron in &layer.neurons {
                hasher.update(count(2 * neuron.weights.len() + usize::from(neuron.bias.is_some())));
                for (input, weight) in neuron.terms() {
                    hasher.update(count(input));
                    add_number(&mut hasher, weight);
                }
                if let Some(bias) = &neuron.bias {
                    add_number(&mut hasher, bias);
                }
            }
        }
        hasher.finalize().iter().map(|byte| format!("{byte:02x}")).collect()
    }
}
