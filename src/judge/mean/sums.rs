//! Sums that are exact, and so come out the same in any order.

use std::fmt;
use std::str::FromStr;

use dashu_int::UBig;
use serde::{Deserialize, Serialize};

use crate::error::{Error, Result, quote, refuse};
use crate::judge::measure::reported;
use crate::number::{Value, serde_as_text};
use crate::question::grid::Weights;

/// Each term is cut to this many bits before it is added.
const KEPT_BITS: u32 = 40;
/// The exponent fields of `f64`.
const FIELDS: usize = 2048;

/// The errors of some points and their squares, each times its point's weight, added up.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct ErrorSums {
    pub(super) errors: Sum,
    pub(super) squares: Sum,
}

impl ErrorSums {
    pub const INFINITE: Self = Self { errors: Sum::Infinite, squares: Sum::Infinite };

    pub fn is_zero(&self) -> bool {
        *self == Self::default()
    }

    pub fn merge(&mut self, other: &Self) {
        self.errors.add(&other.errors);
        self.squares.add(&other.squares);
    }

    /// The mean and the RMS error, where these are the sums of a whole box.
    pub fn averages(&self) -> [Value; 2] {
        let squares = self.squares.rounded();
        let half = if squares.is_ordinary() { squares.exponent() / 2 } else { 0 };
        let root = Value::from(squares.scaled(-2 * half).to_f64().sqrt()).scaled(half);
        [self.errors.rounded(), root].map(|average| reported().round(average))
    }
}

/// A sum of terms that are not negative.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(super) enum Sum {
    #[default]
    Zero,
    /// An odd integer, times 2 to this power.
    Finite(UBig, i64),
    Infinite,
}

impl Sum {
    fn scaled(integer: UBig, scale: i64) -> Self {
        let zeros = integer.trailing_zeros();
        zeros.map_or(Self::Zero, |zeros| Self::Finite(integer >> zeros, scale + zeros as i64))
    }

    fn add(&mut self, other: &Self) {
        *self = match (&*self, other) {
            (_, Self::Zero) | (Self::Infinite, _) => return,
            (Self::Finite(a, of_a), Self::Finite(b, of_b)) => {
                let scale = *of_a.min(of_b);
                Self::scaled((a << (of_a - scale) as usize) + (b << (of_b - scale) as usize), scale)
            }
            _ => other.clone(),
        };
    }

    fn rounded(&self) -> Value {
        match self {
            Self::Zero => Value::ZERO,
            Self::Finite(odd, scale) => {
                Weights::rounding().round_scaled(&odd.clone().into(), *scale)
            }
            Self::Infinite => Value::INFINITY,
        }
    }
}

/// A [`Sum`] in the making, with a machine word for the terms of each binade.
pub(super) struct Adder {
    binades: Box<[u64; FIELDS]>,
    beyond: Sum,
}

impl Adder {
    /// With no more terms, no word overflows.
    pub const MOST_TERMS: u128 = 1 << (64 - KEPT_BITS);

    pub fn new() -> Self {
        Self { binades: Box::new([0; FIELDS]), beyond: Sum::Zero }
    }

    /// Does what [`Self::add`] does, for a term that is zero or normal.
    #[inline(always)]
    pub fn add_double(&mut self, term: f64) {
        let bits = term.to_bits();
        self.binades[(bits >> 52) as usize % FIELDS] += (bits << 11 | 1 << 63) >> (64 - KEPT_BITS);
    }

    pub fn add(&mut self, term: Value) {
        let scale = i64::from(term.exponent()) + 1 - i64::from(KEPT_BITS);
        self.beyond.add(&match term.is_finite() {
            true => Sum::scaled((term.significand() >> (128 - KEPT_BITS)).into(), scale),
            false => Sum::Infinite,
        });
    }

    pub fn finish(mut self) -> Sum {
        // The first word is that of the zeros.
        for (field, &word) in (1..).zip(&self.binades[1..]).filter(|&(_, &word)| word > 0) {
            self.beyond.add(&Sum::scaled(word.into(), field - 1022 - i64::from(KEPT_BITS)));
        }
        self.beyond
    }
}

impl fmt::Display for Sum {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Zero => write!(f, "0x0p+0"),
            Self::Finite(odd, scale) => write!(f, "{odd:#x}p{scale:+}"),
            Self::Infinite => write!(f, "inf"),
        }
    }
}

impl FromStr for Sum {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let finite = || {
            let (digits, scale) = text.strip_prefix("0x")?.split_once('p')?;
            let scale = scale.parse::<i32>().ok()?;
            Some(Self::scaled(UBig::from_str_radix(digits, 16).ok()?, scale.into()))
        };
        match finite() {
            Some(sum) => Ok(sum),
            None if text == "inf" => Ok(Self::Infinite),
            None => refuse!("{} is no sum of errors", quote(text)),
        }
    }
}

serde_as_text!(Sum);

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn doubles_add_up_as_values_do_in_any_order() {
        let mut rng = fastrand::Rng::with_seed(3);
        let normal = f64::MIN_POSITIVE.to_bits()..=f64::MAX.to_bits();
        let mut terms = Vec::from_iter((0..500).map(|_| f64::from_bits(rng.u64(normal.clone()))));
        terms.extend([0.0, f64::MIN_POSITIVE, f64::MAX, f64::MAX]);
        let (mut quick, mut general) = (Adder::new(), Adder::new());
        terms.iter().for_each(|&term| quick.add_double(term));
        terms.iter().rev().for_each(|&term| general.add(term.into()));
        let sum = quick.finish();
        assert_eq!(sum, general.finish());
        for sum in [sum, Sum::Zero, Sum::Infinite] {
            assert_eq!(sum.to_string().parse::<Sum>().unwrap(), sum);
        }
    }

    #[test]
    fn a_word_holds_the_most_terms_of_the_largest_size() {
        let mut adder = Adder::new();
        (0..Adder::MOST_TERMS).for_each(|_| adder.add_double(1f64.next_down()));
        assert_eq!(adder.finish().to_string(), "0xffffffffffp-16");
    }
}
