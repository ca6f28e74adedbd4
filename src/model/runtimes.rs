//! What a network keeps of its file, for the runtimes that would run that file.

use serde::{Deserialize, Serialize};

use super::{Network, Operator};

/// The operator of TensorFlow Lite whose results a node quantizes. Operators that are the same on
/// real numbers may round in different ways. Hashes have their numbers, so a new one comes last.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Builtin {
    /// No operator, but the codes that the model takes. Every runtime is handed the same ones.
    Input,
    /// From real numbers.
    Quantize,
    /// `QUANTIZE`, from other codes.
    Requantize,
    FullyConnected,
    Conv2d,
    DepthwiseConv2d,
    AveragePool2d,
    MaxPool2d,
    Add,
    Sub,
    Mul,
    Mean,
    ReduceMax,
    Relu,
    Relu6,
    Tanh,
    Logistic,
    Softmax,
}

/// Whether the graph is what onnxruntime would compute, after the rewriting that it does by default.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) enum Vetting {
    /// The network came from no ONNX file.
    #[default]
    Unseen,
    /// With what the user should know of other processors.
    Passed(Vec<String>),
    /// With the node that is in the way, and why.
    Failed(String),
}

impl Builtin {
    /// The usual one for each name.
    pub const ALL: [Self; 16] = {
        use Builtin::*;
        [
            Quantize,
            FullyConnected,
            Conv2d,
            DepthwiseConv2d,
            AveragePool2d,
            MaxPool2d,
            Add,
            Sub,
            Mul,
            Mean,
            ReduceMax,
            Relu,
            Relu6,
            Tanh,
            Logistic,
            Softmax,
        ]
    };

    /// TensorFlow Lite's name for it.
    pub fn name(self) -> &'static str {
        match self {
            Self::Input | Self::Quantize | Self::Requantize => "QUANTIZE",
            Self::FullyConnected => "FULLY_CONNECTED",
            Self::Conv2d => "CONV_2D",
            Self::DepthwiseConv2d => "DEPTHWISE_CONV_2D",
            Self::AveragePool2d => "AVERAGE_POOL_2D",
            Self::MaxPool2d => "MAX_POOL_2D",
            Self::Add => "ADD",
            Self::Sub => "SUB",
            Self::Mul => "MUL",
            Self::Mean => "MEAN",
            Self::ReduceMax => "REDUCE_MAX",
            Self::Relu => "RELU",
            Self::Relu6 => "RELU6",
            Self::Tanh => "TANH",
            Self::Logistic => "LOGISTIC",
            Self::Softmax => "SOFTMAX",
        }
    }
}

impl Network {
    /// Whether it is a quantized model of TensorFlow Lite, or was converted from one to JSON.
    pub(crate) fn is_from_tflite(&self) -> bool {
        let mut operators = self.graph.nodes.iter().map(|node| &node.operator);
        operators.any(|operator| matches!(operator, Operator::Quantize { builtin: Some(_), .. }))
    }
}
