//! Each function of one value, defined once: its name, its shape, its limits and its formula.
//!
//! To add a function, add its variant, list it in [`Unary::ALL`], and fill in the two matches that
//! the compiler then points to. Rounding, ranges, tables and cubics all follow from the definition.

use super::shape::{Shape, Turn};
use crate::number::enclosure::{Enclosure, Function};
use crate::number::{Format, Mode, Rounding, Value};

/// A function of one value. Its parameters are finite and exact.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Unary {
    /// The larger of x and 0. NaN stays NaN.
    Relu,
    /// 1 where x ≥ 0, and otherwise 0, NaN included.
    Step,
    Sigmoid,
    Tanh,
    Abs,
    Neg,
    Sign,
    Floor,
    Ceil,
    /// The nearest integer, with ties to even.
    Round,
    LeakyRelu {
        alpha: Value,
    },
    Elu {
        alpha: Value,
    },
    Selu {
        alpha: Value,
        gamma: Value,
    },
    Celu {
        alpha: Value,
    },
    Gelu,
    /// The form of GELU that is written with `tanh`.
    GeluTanh,
    /// x·sigmoid(alpha·x).
    Swish {
        alpha: Value,
    },
    Mish,
    HardSigmoid {
        alpha: Value,
        beta: Value,
    },
    HardSwish,
    Softplus,
    Softsign,
    Exp,
    Log,
    Sqrt,
    Reciprocal,
    Sin,
    Cos,
    Erf,
    Pow {
        exponent: Value,
    },
}

pub(super) struct Definition<T> {
    pub name: &'static str,
    pub shape: Shape,
    pub rule: Rule<T>,
}

pub(super) enum Rule<T> {
    /// The result is a `Value` itself, for every argument.
    Exact(fn(Value) -> Value),
    /// The formula holds for the finite numbers of the domain. The limits are those at -∞ and +∞.
    Formula { formula: Box<dyn Fn(T) -> T>, limits: [Limit; 2] },
}

/// A limit, as two factors, since SELU's can have more bits than a `Value` holds.
/// A factor of zero gives zero, even with an infinite one.
#[derive(Clone, Copy)]
pub(super) struct Limit(pub Value, pub Value);

const INF: f64 = f64::INFINITY;
const ONE: Value = Value::ONE;

impl Unary {
    /// Every function, with each parameter at 1.
    pub const ALL: [Self; 30] = [
        Self::Relu,
        Self::Step,
        Self::Sigmoid,
        Self::Tanh,
        Self::Abs,
        Self::Neg,
        Self::Sign,
        Self::Floor,
        Self::Ceil,
        Self::Round,
        Self::LeakyRelu { alpha: ONE },
        Self::Elu { alpha: ONE },
        Self::Selu { alpha: ONE, gamma: ONE },
        Self::Celu { alpha: ONE },
        Self::Gelu,
        Self::GeluTanh,
        Self::Swish { alpha: ONE },
        Self::Mish,
        Self::HardSigmoid { alpha: ONE, beta: ONE },
        Self::HardSwish,
        Self::Softplus,
        Self::Softsign,
        Self::Exp,
        Self::Log,
        Self::Sqrt,
        Self::Reciprocal,
        Self::Sin,
        Self::Cos,
        Self::Erf,
        Self::Pow { exponent: ONE },
    ];

    /// The parameters, with their names in network files.
    pub(super) fn parameters_mut(&mut self) -> Vec<(&'static str, &mut Value)> {
        use Unary::*;
        match self {
            LeakyRelu { alpha } | Elu { alpha } | Celu { alpha } | Swish { alpha } => {
                vec![("alpha", alpha)]
            }
            Selu { alpha, gamma } => vec![("alpha", alpha), ("gamma", gamma)],
            HardSigmoid { alpha, beta } => vec![("alpha", alpha), ("beta", beta)],
            Pow { exponent } => vec![("exponent", exponent)],
            Relu | Step | Sigmoid | Tanh | Abs | Neg | Sign | Floor | Ceil | Round | Gelu
            | GeluTanh | Mish | HardSwish | Softplus | Softsign | Exp | Log | Sqrt | Reciprocal
            | Sin | Cos | Erf => Vec::new(),
        }
    }

    /// The formulas are ONNX's, rearranged where those would cancel or overflow in a tail.
    pub(super) fn definition<T: Enclosure>(self) -> Definition<T> {
        use Function::{Cos, Erf, Erfc, Exp, Expm1, Log, Sigmoid, Sin, Sqrt, Tanh};
        use Shape::{FromZero, Monotonic, Pole, Turns, Wave};
        let rectifier =
            |alpha: Value| if alpha.is_negative() { Turns(Turn::AT_ZERO) } else { Monotonic };
        match self {
            Self::Relu => exact("relu", Monotonic, relu),
            Self::Step => exact("step", Monotonic, step),
            Self::Abs => exact("abs", Turns(Turn::AT_ZERO), Value::abs),
            Self::Neg => exact("neg", Monotonic, |x| -x),
            Self::Sign => exact("sign", Monotonic, |x| {
                if x.is_zero() || x.is_nan() { x } else { ONE.with_sign(x.is_negative()) }
            }),
            Self::Floor => exact("floor", Monotonic, |x| to_integer(x, Mode::Down)),
            Self::Ceil => exact("ceil", Monotonic, |x| to_integer(x, Mode::Up)),
            Self::Round => exact("round", Monotonic, |x| to_integer(x, Mode::Even)),

            Self::Sigmoid => formula("sigmoid", Monotonic, [0.0, 1.0], |x: T| x.map(Sigmoid)),
            Self::Tanh => formula("tanh", Monotonic, [-1.0, 1.0], |x: T| x.map(Tanh)),
            Self::Erf => formula("erf", Monotonic, [-1.0, 1.0], |x: T| x.map(Erf)),
            Self::Exp => formula("exp", Monotonic, [0.0, INF], |x: T| x.map(Exp)),
            Self::Log => {
                formula("log", FromZero(-Value::INFINITY), [f64::NAN, INF], |x: T| x.map(Log))
            }
            Self::Sqrt => {
                formula("sqrt", FromZero(Value::ZERO), [f64::NAN, INF], |x: T| x.map(Sqrt))
            }
            Self::Sin => formula("sin", Wave(Sin), [f64::NAN; 2], |x: T| x.map(Sin)),
            Self::Cos => formula("cos", Wave(Cos), [f64::NAN; 2], |x: T| x.map(Cos)),
            Self::Reciprocal => formula("reciprocal", Pole, [0.0; 2], |x: T| x.constant(1.0) / x),
            Self::Pow { exponent } => power(exponent),

            Self::LeakyRelu { alpha } => {
                let limits = [Limit(-Value::INFINITY, alpha), INF.into()];
                formula("leaky_relu", rectifier(alpha), limits, move |x: T| {
                    if x.is_negative() { x.constant(alpha) * x } else { x }
                })
            }
            Self::Elu { alpha } => {
                formula("elu", rectifier(alpha), [-alpha, Value::INFINITY], move |x: T| {
                    if x.is_negative() { x.constant(alpha) * x.map(Expm1) } else { x }
                })
            }
            Self::Selu { alpha, gamma } => {
                let limits = [Limit(-alpha, gamma), Limit(Value::INFINITY, gamma)];
                formula("selu", rectifier(alpha), limits, move |x: T| {
                    let gamma = x.constant(gamma);
                    gamma * if x.is_negative() { x.constant(alpha) * x.map(Expm1) } else { x }
                })
            }
            // The formula divides by alpha. As alpha falls to zero, the function tends to ReLU.
            Self::Celu { alpha } if alpha.is_zero() => exact("celu", Monotonic, relu),
            Self::Celu { alpha } => {
                let least = if alpha.is_negative() { -Value::INFINITY } else { -alpha };
                formula("celu", Monotonic, [least, Value::INFINITY], move |x: T| {
                    let alpha = x.constant(alpha);
                    if x.is_negative() { (x / alpha.clone()).map(Expm1) * alpha } else { x }
                })
            }

            // 1 + erf(t) = erfc(-t).
            Self::Gelu => formula("gelu", Turns(GELU_DIP), [0.0, INF], |x: T| {
                let half = x.constant(0.5);
                (-x.clone() * half.map(Sqrt)).map(Erfc) * half * x
            }),
            // (1 + tanh(t))/2 = sigmoid(2t).
            Self::GeluTanh => formula("gelu_tanh", Turns(GELU_TANH_DIP), [0.0, INF], |x: T| {
                let cubic = x.constant(44_715.0) / x.constant(1e6) * x.clone() * x.clone();
                let slope = (x.constant(8.0) / x.pi()).map(Sqrt) * (x.constant(1.0) + cubic);
                (slope * x.clone()).map(Sigmoid) * x
            }),
            Self::Swish { alpha } => {
                let (shape, limits) = match alpha {
                    _ if alpha.is_zero() => (Monotonic, [-INF, INF]),
                    _ if alpha.is_negative() => (Turns(SWISH_DIP.shrunk(alpha)), [-INF, 0.0]),
                    _ => (Turns(SWISH_DIP.shrunk(alpha)), [0.0, INF]),
                };
                formula("swish", shape, limits, move |x: T| {
                    (x.constant(alpha) * x.clone()).map(Sigmoid) * x
                })
            }
            Self::Mish => {
                formula("mish", Turns(MISH_DIP), [0.0, INF], |x: T| softplus(&x).map(Tanh) * x)
            }
            Self::Softplus => formula("softplus", Monotonic, [0.0, INF], |x: T| softplus(&x)),
            Self::Softsign => formula("softsign", Monotonic, [-1.0, 1.0], |x: T| {
                x.clone() / (x.constant(1.0) + magnitude(&x))
            }),
            Self::HardSigmoid { alpha, beta } => {
                let limits = match alpha {
                    _ if alpha.is_zero() => [beta.clamp(Value::ZERO, ONE); 2],
                    _ if alpha.is_negative() => [ONE, Value::ZERO],
                    _ => [Value::ZERO, ONE],
                };
                formula("hard_sigmoid", Monotonic, limits, move |x: T| {
                    (x.constant(beta) + x.constant(alpha) * x).ramp(1.0)
                })
            }
            // Dividing last keeps a result that is a binary number exact.
            Self::HardSwish => formula("hard_swish", Turns(HARD_SWISH_DIP), [0.0, INF], |x: T| {
                (x.constant(3.0) + x.clone()).ramp(6.0) * x.clone() / x.constant(6.0)
            }),
        }
    }
}

// `scripts/function_fixture.py` prints the first four.
const GELU_DIP: Turn = Turn::near(-0.7517915246935645, -0.16997120747990366);
const GELU_TANH_DIP: Turn = Turn::near(-0.7524614220710163, -0.17004075057125406);
const SWISH_DIP: Turn = Turn::near(-1.2784645427610737, -0.2784645427610738);
const MISH_DIP: Turn = Turn::near(-1.1924312145154952, -0.30884341301725043);
const HARD_SWISH_DIP: Turn = Turn::exact(-1.5, -0.375);

#[inline]
pub(super) fn relu(x: Value) -> Value {
    if x.is_negative() { Value::ZERO } else { x }
}

#[inline]
pub(super) fn step(x: Value) -> Value {
    if x.is_negative() || x.is_nan() { Value::ZERO } else { ONE }
}

fn to_integer(x: Value, mode: Mode) -> Value {
    Rounding::new(Format::INTEGERS, mode).round(x)
}

fn magnitude<T: Enclosure>(x: &T) -> T {
    if x.is_negative() { -x.clone() } else { x.clone() }
}

/// log(1 + exp(x)) = max(x, 0) + log(1 + exp(-|x|)).
fn softplus<T: Enclosure>(x: &T) -> T {
    let tail = (-magnitude(x)).map(Function::Exp).map(Function::Log1p);
    if x.is_negative() { tail } else { x.clone() + tail }
}

/// A negative base needs an integer exponent, and 0^0 is 1.
fn power<T: Enclosure>(exponent: Value) -> Definition<T> {
    let is_odd = exponent.is_odd();
    let (at_zero, at_infinity) = match exponent {
        _ if exponent.is_zero() => (ONE, ONE),
        _ if exponent.is_negative() => (Value::INFINITY, Value::ZERO),
        _ => (Value::ZERO, Value::INFINITY),
    };
    let shape = match exponent {
        _ if !exponent.is_integer() => Shape::FromZero(at_zero),
        _ if exponent.is_negative() => Shape::Pole,
        _ if is_odd || exponent.is_zero() => Shape::Monotonic,
        _ => Shape::Turns(Turn::AT_ZERO),
    };
    let below = if exponent.is_integer() { at_infinity.with_sign(is_odd) } else { Value::NAN };
    formula("pow", shape, [below, at_infinity], move |x: T| {
        let size = magnitude(&x).power(exponent);
        if is_odd && x.is_negative() { -size } else { size }
    })
}

fn exact<T>(name: &'static str, shape: Shape, result: fn(Value) -> Value) -> Definition<T> {
    Definition { name, shape, rule: Rule::Exact(result) }
}

fn formula<T>(
    name: &'static str,
    shape: Shape,
    limits: [impl Into<Limit>; 2],
    formula: impl Fn(T) -> T + 'static,
) -> Definition<T> {
    let rule = Rule::Formula { formula: Box::new(formula), limits: limits.map(Into::into) };
    Definition { name, shape, rule }
}

impl<V: Into<Value>> From<V> for Limit {
    fn from(limit: V) -> Self {
        Self(limit.into(), ONE)
    }
}
