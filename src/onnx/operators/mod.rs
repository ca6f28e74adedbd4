//! What each ONNX operator means. docs/operators.md says the same in words.
//!
//! An operator takes every form that it has had, whichever operator set the model names, unless
//! two forms look alike and differ in meaning.

mod attention;
mod casts;
mod constants;
mod convolutions;
mod elementwise;
mod functions;
mod integers;
mod linear_models;
mod matrices;
mod moving;
mod normalizing;
mod on_codes;
mod quantizing;
mod recurrent;
mod reducing;
mod reshaping;
mod windows;

use self::recurrent::{Kind, unroll};
use self::reducing::Total;
use super::builder::Builder;
use super::call::Call;
use super::proto;
use super::tensor::Tensor;
use crate::error::{Result, quote, refuse};
use crate::model::Reduction;
use crate::number::{Binary, Unary};

/// The newest operator sets against which these tables were checked.
pub(super) const NEWEST_OPSET: i64 = 29;
pub(super) const NEWEST_ML_OPSET: i64 = 5;
pub(super) const ML_DOMAIN: &str = "ai.onnx.ml";
pub(super) const RUNTIME_DOMAIN: &str = "com.microsoft";

pub(super) struct Definition {
    most_operands: usize,
    /// The attributes that are understood, with spaces between them.
    attributes: &'static str,
    pub meaning: Meaning,
}

pub(super) enum Meaning {
    One(fn(&mut Builder, &Call) -> Result<Tensor>),
    /// Gives the first results, and may stop after the last that is read.
    Several(fn(&mut Builder, &Call) -> Result<Vec<Tensor>>),
    /// Runs one of the node's own graphs.
    Branch,
}

const ANY: usize = usize::MAX;
/// How operator sets before 7 asked for broadcasting.
const BROADCAST: &str = "axis broadcast";
const REDUCE: &str = "axes keepdims noop_with_empty_axes";

/// The attributes of a recurrent operator, with those of its own.
macro_rules! recurrent {
    ($own:literal) => {
        concat!("activation_alpha activation_beta activations clip direction hidden_size layout output_sequence ", $own)
    };
}

#[rustfmt::skip]
pub(super) fn standard(operator: &str) -> Option<Definition> {
    use {elementwise as each, functions::apply};
    Some(match operator {
        "Identity" => one(1, "", reshaping::identity),
        "Dropout" => several(3, "ratio seed is_test", reshaping::dropout),
        "Reshape" => one(2, "shape allowzero", reshaping::reshape),
        "Flatten" => one(1, "axis", reshaping::flatten),
        "Squeeze" => one(2, "axes", reshaping::squeeze),
        "Unsqueeze" => one(2, "axes", reshaping::unsqueeze),

        "Transpose" => one(1, "perm", moving::transpose),
        "Concat" => one(ANY, "axis", moving::concat),
        "Split" => several(2, "axis split num_outputs", moving::split),
        "Slice" => one(5, "starts ends axes", moving::slice),
        "Gather" => one(2, "axis", moving::gather),
        "GatherND" => one(2, "batch_dims", moving::gather_nd),
        "Expand" => one(2, "", moving::expand),
        "Tile" => one(3, "", moving::tile),
        "Pad" => one(4, "mode paddings pads value", moving::pad),

        "Constant" => one(0, "value sparse_value value_float value_floats value_int value_ints", constants::constant),
        "ConstantOfShape" => one(1, "value", constants::constant_of_shape),
        "Range" => one(3, "stash_type", constants::range),
        "Shape" => one(1, "start end", constants::shape),
        "Size" => one(1, "", constants::size),
        "Mod" => one(2, "fmod", constants::modulo),
        "If" => Definition { most_operands: 1, attributes: "then_branch else_branch", meaning: Meaning::Branch },

        "Cast" => one(1, "to saturate round_mode", casts::cast),
        "CastLike" => one(2, "saturate round_mode", casts::cast),

        "Add" => one(2, BROADCAST, |b, call| each::arithmetic(b, call, Binary::Add)),
        "Sub" => one(2, BROADCAST, |b, call| each::arithmetic(b, call, Binary::Sub)),
        "Mul" => one(2, BROADCAST, |b, call| each::arithmetic(b, call, Binary::Mul)),
        "Div" => one(2, BROADCAST, |b, call| each::arithmetic(b, call, Binary::Div)),
        "PRelu" => one(2, "", each::prelu),
        "Sum" => one(ANY, "", |b, call| each::first_to_last(b, call, Binary::Add)),
        "Min" => one(ANY, "", |b, call| each::first_to_last(b, call, Binary::Min)),
        "Max" => one(ANY, "", |b, call| each::first_to_last(b, call, Binary::Max)),
        "Clip" => one(3, "min max", each::clip),
        "Where" => one(3, "", each::choose),
        "Less" => one(2, BROADCAST, |b, call| each::compare(b, call, Binary::Less)),
        "LessOrEqual" => one(2, "", |b, call| each::compare(b, call, Binary::LessOrEqual)),
        "Equal" => one(2, BROADCAST, |b, call| each::compare(b, call, Binary::Equal)),
        "Greater" => one(2, BROADCAST, each::greater),
        "GreaterOrEqual" => one(2, "", each::greater_or_equal),
        "And" => one(2, BROADCAST, |b, call| each::logic(b, call, Binary::Min)),
        "Or" => one(2, BROADCAST, |b, call| each::logic(b, call, Binary::Max)),
        "Not" => one(1, "", each::not),

        "Abs" => one(1, "", |b, call| apply(b, call, Unary::Abs)),
        "Ceil" => one(1, "", |b, call| apply(b, call, Unary::Ceil)),
        "Cos" => one(1, "", |b, call| apply(b, call, Unary::Cos)),
        "Erf" => one(1, "", |b, call| apply(b, call, Unary::Erf)),
        "Exp" => one(1, "", |b, call| apply(b, call, Unary::Exp)),
        "Floor" => one(1, "", |b, call| apply(b, call, Unary::Floor)),
        "HardSwish" => one(1, "", |b, call| apply(b, call, Unary::HardSwish)),
        "Log" => one(1, "", |b, call| apply(b, call, Unary::Log)),
        "Mish" => one(1, "", |b, call| apply(b, call, Unary::Mish)),
        "Neg" => one(1, "", |b, call| apply(b, call, Unary::Neg)),
        "Reciprocal" => one(1, "", |b, call| apply(b, call, Unary::Reciprocal)),
        "Relu" => one(1, "", |b, call| apply(b, call, Unary::Relu)),
        "Round" => one(1, "", |b, call| apply(b, call, Unary::Round)),
        "Sigmoid" => one(1, "", |b, call| apply(b, call, Unary::Sigmoid)),
        "Sign" => one(1, "", |b, call| apply(b, call, Unary::Sign)),
        "Sin" => one(1, "", |b, call| apply(b, call, Unary::Sin)),
        "Softplus" => one(1, "", |b, call| apply(b, call, Unary::Softplus)),
        "Softsign" => one(1, "", |b, call| apply(b, call, Unary::Softsign)),
        "Sqrt" => one(1, "", |b, call| apply(b, call, Unary::Sqrt)),
        "Tanh" => one(1, "", |b, call| apply(b, call, Unary::Tanh)),
        "Celu" => one(1, "alpha", functions::celu),
        "Elu" => one(1, "alpha", functions::elu),
        "Gelu" => one(1, "approximate", functions::gelu),
        "HardSigmoid" => one(1, "alpha beta", functions::hard_sigmoid),
        "LeakyRelu" => one(1, "alpha", functions::leaky_relu),
        "Selu" => one(1, "alpha gamma", functions::selu),
        "Swish" => one(1, "alpha", functions::swish),
        "Pow" => one(2, BROADCAST, functions::pow),

        "MatMul" => one(2, "", matrices::matmul),
        "Gemm" => one(3, "alpha beta transA transB broadcast", matrices::gemm),
        "Conv" => one(3, "auto_pad dilations group kernel_shape pads strides", convolutions::conv),
        "ConvTranspose" => one(3, "auto_pad dilations group kernel_shape output_padding output_shape pads strides", convolutions::conv_transpose),
        "RNN" => several(6, recurrent!(""), |b, call| unroll(b, call, Kind::Rnn)),
        "GRU" => several(6, recurrent!("linear_before_reset"), |b, call| unroll(b, call, Kind::Gru)),
        "LSTM" => several(8, recurrent!("input_forget"), |b, call| unroll(b, call, Kind::Lstm)),
        "Attention" => several(7, "is_causal kv_num_heads left_window_size q_num_heads qk_matmul_output_mode right_window_size scale softcap softmax_precision", attention::attention),

        "QuantizeLinear" => one(3, "axis block_size output_dtype precision saturate", quantizing::quantize),
        "DequantizeLinear" => one(3, "axis block_size output_dtype", quantizing::dequantize),
        "QLinearMatMul" => one(8, "", quantizing::matmul),
        "QLinearConv" => one(9, "auto_pad dilations group kernel_shape pads strides", quantizing::conv),
        "DynamicQuantizeLinear" => several(1, "", integers::quantize),
        "MatMulInteger" => one(4, "", integers::matmul),
        "ConvInteger" => one(4, "auto_pad dilations group kernel_shape pads strides", integers::conv),

        "ReduceSum" => one(2, REDUCE, |b, call| reducing::reduce(b, call, Reduction::Sum)),
        "ReduceMean" => one(2, REDUCE, |b, call| reducing::reduce(b, call, Reduction::Mean)),
        "ReduceMin" => one(2, REDUCE, |b, call| reducing::reduce(b, call, Reduction::Min)),
        "ReduceMax" => one(2, REDUCE, |b, call| reducing::reduce(b, call, Reduction::Max)),
        "ReduceProd" => one(2, REDUCE, reducing::product),
        "ReduceL1" => one(2, REDUCE, |b, call| reducing::total(b, call, Total::L1)),
        "ReduceL2" => one(2, REDUCE, |b, call| reducing::total(b, call, Total::L2)),
        "ReduceSumSquare" => one(2, REDUCE, |b, call| reducing::total(b, call, Total::SumSquare)),
        "ReduceLogSum" => one(2, REDUCE, |b, call| reducing::total(b, call, Total::LogSum)),
        "ReduceLogSumExp" => one(2, REDUCE, |b, call| reducing::total(b, call, Total::LogSumExp)),
        "MaxPool" => one(1, "auto_pad ceil_mode dilations kernel_shape pads storage_order strides", |b, call| reducing::pool(b, call, Reduction::Max)),
        "AveragePool" => one(1, "auto_pad ceil_mode count_include_pad dilations kernel_shape pads strides", |b, call| reducing::pool(b, call, Reduction::Mean)),
        "GlobalMaxPool" => one(1, "", |b, call| reducing::global_pool(b, call, Reduction::Max)),
        "GlobalAveragePool" => one(1, "", |b, call| reducing::global_pool(b, call, Reduction::Mean)),

        "Softmax" => one(1, "axis", |b, call| normalizing::softmax(b, call, false)),
        "LogSoftmax" => one(1, "axis", |b, call| normalizing::softmax(b, call, true)),
        "LayerNormalization" => several(3, "axis epsilon stash_type", normalizing::layer_norm),
        "RMSNormalization" => one(2, "axis epsilon stash_type", normalizing::rms_norm),
        "LpNormalization" => one(1, "axis p", normalizing::lp_norm),
        "BatchNormalization" => one(5, "epsilon is_test momentum spatial training_mode", normalizing::batch_norm),
        _ => return None,
    })
}

/// The operators of [`ML_DOMAIN`], which skl2onnx writes.
#[rustfmt::skip]
pub(super) fn machine_learning(operator: &str) -> Option<Definition> {
    Some(match operator {
        "ArrayFeatureExtractor" => one(2, "", moving::extract_features),
        "LinearClassifier" => several(1, "classlabels_ints classlabels_strings coefficients intercepts multi_class post_transform", linear_models::classifier),
        "LinearRegressor" => one(1, "coefficients intercepts post_transform targets", linear_models::regressor),
        "Normalizer" => one(1, "norm", normalizing::normalizer),
        "Scaler" => one(1, "offset scale", normalizing::scaler),
        "ZipMap" => one(1, "classlabels_int64s classlabels_strings", reshaping::identity),
        _ => return None,
    })
}

/// The operators of [`RUNTIME_DOMAIN`], which onnxruntime's quantizer writes.
#[rustfmt::skip]
pub(super) fn of_runtime(operator: &str) -> Option<Definition> {
    Some(match operator {
        "QuantizeLinear" | "DequantizeLinear" => return standard(operator),
        "QGemm" => one(9, "alpha transA transB", quantizing::gemm),
        "QLinearAdd" => one(8, "", |b, call| on_codes::pair(b, call, Binary::Add)),
        "QLinearMul" => one(8, "", |b, call| on_codes::pair(b, call, Binary::Mul)),
        "QLinearSigmoid" => one(5, "", |b, call| on_codes::function(b, call, |b, call| functions::apply(b, call, Unary::Sigmoid))),
        "QLinearLeakyRelu" => one(5, "alpha", |b, call| on_codes::function(b, call, functions::leaky_relu)),
        "QLinearSoftmax" => one(5, "axis opset", on_codes::softmax),
        "QLinearConcat" => one(ANY, "axis", on_codes::concat),
        "QLinearWhere" => one(9, "", on_codes::choose),
        "QLinearAveragePool" => one(5, "auto_pad ceil_mode channels_last count_include_pad kernel_shape pads strides", on_codes::pool),
        "QLinearGlobalAveragePool" => one(5, "channels_last", on_codes::global_pool),
        "DynamicQuantizeMatMul" => one(5, "", integers::dynamic_matmul),
        "MatMulIntegerToFloat" => one(7, "", integers::matmul_to_float),
        "DynamicQuantizeLSTM" => several(12, recurrent!("input_forget"), |b, call| unroll(b, call, Kind::QuantizedLstm)),
        _ => return None,
    })
}

/// An operator with one result.
pub(super) fn one(
    most_operands: usize,
    attributes: &'static str,
    run: fn(&mut Builder, &Call) -> Result<Tensor>,
) -> Definition {
    Definition { most_operands, attributes, meaning: Meaning::One(run) }
}

fn several(
    most_operands: usize,
    attributes: &'static str,
    run: fn(&mut Builder, &Call) -> Result<Vec<Tensor>>,
) -> Definition {
    Definition { most_operands, attributes, meaning: Meaning::Several(run) }
}

impl Definition {
    /// Refuses a node that has more than the operator's meaning takes into account.
    pub fn check(&self, node: &proto::Node) -> Result<()> {
        // The first operator sets had a hint on memory, which changes no result.
        let known = self.attributes.split_whitespace().chain(["consumed_inputs"]);
        let is_known = |name: &str| known.clone().any(|known| known == name);
        if let Some(other) = node.attribute.iter().find(|attribute| !is_known(&attribute.name)) {
            refuse!("attribute {} is not supported", quote(&other.name));
        }
        if node.input.len() > self.most_operands {
            let (given, most) = (node.input.len(), self.most_operands);
            refuse!("it has {given} operands, and takes at most {most}");
        }
        Ok(())
    }
}
