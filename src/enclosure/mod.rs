//! Rigorous enclosures of real functions.

use crate::float::{Rounding, Value};

pub(crate) fn rounded_tanh(_: Value, _: &Rounding) -> Value {
    unimplemented!()
}

pub(crate) fn rounded_sigmoid(_: Value, _: &Rounding) -> Value {
    unimplemented!()
}
