//! Tapered formats: floats whose precision falls as their exponent moves away from zero.

use super::Value;

/// How a tapered format shares its bits between the exponent and the fraction.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Taper {
    /// After the sign comes the *regime*, a run of equal bits that counts steps of 2^E binades.
    /// What it leaves goes to E exponent bits, and then to the fraction.
    Posit { bits: u8, exponent_bits: u8 },
    /// A prefix says how long the exponent is.
    HiFloat8,
}

impl Taper {
    /// The exponents of the smallest and of the largest value, which are powers of two.
    pub const fn exponents(self) -> [i32; 2] {
        match self {
            Self::Posit { bits, exponent_bits } => {
                let top = (bits as i32 - 2) << exponent_bits;
                [-top, top]
            }
            Self::HiFloat8 => [-22, 15],
        }
    }

    /// The fraction bits of the values with this exponent. With -n, a posit has lost n of its exponent
    /// bits too, and has only the powers of two whose exponents are multiples of 2^n.
    #[inline]
    pub const fn fraction_bits(self, exponent: i32) -> i32 {
        match self {
            Self::Posit { bits, exponent_bits } => {
                let regime = (if exponent < 0 { !exponent } else { exponent }) >> exponent_bits;
                let (left, exponent_bits) = (bits as i32 - 3 - regime, exponent_bits as i32);
                if left < 0 { -exponent_bits } else { left - exponent_bits }
            }
            Self::HiFloat8 => match exponent.unsigned_abs() {
                0..4 => 3,
                4..8 => 2,
                8..16 => 1,
                _ => 0,
            },
        }
    }

    /// The exponents of the powers of two on either side of a binade that has no fraction bits.
    pub fn neighbours(self, exponent: i32) -> [i32; 2] {
        let gap = 1 << -self.fraction_bits(exponent);
        [exponent & -gap, (exponent & -gap) + gap]
    }

    /// The number of steps from zero to the magnitude of a value. For a posit, that is its code.
    pub fn rank(self, value: Value) -> u64 {
        if value.is_zero() {
            return 0;
        }
        let (exponent, fraction) = (value.exponent(), value.high << 1);
        match self {
            Self::Posit { bits, exponent_bits } => {
                // The code, from the top of a word: the regime, the bit that ends it, and the rest.
                let regime = exponent >> exponent_bits;
                let (head, length) = match regime {
                    0.. => (!(u64::MAX >> (regime + 1)), regime + 2),
                    _ => (1 << (63 + regime), 1 - regime),
                };
                let exponent = (exponent as u64).unbounded_shl(64 - u32::from(exponent_bits));
                (head | (exponent | fraction >> exponent_bits) >> length) >> (65 - bits)
            }
            Self::HiFloat8 => {
                let before = self.binades().take_while(|&(own, _)| own < exponent);
                let bits = self.fraction_bits(exponent) as u32;
                1 + before.map(|(_, bits)| 1 << bits).sum::<u64>()
                    + fraction.unbounded_shr(64 - bits)
            }
        }
    }

    /// Undoes [`Self::rank`].
    pub fn magnitude(self, rank: u64) -> Value {
        if rank == 0 {
            return Value::ZERO;
        }
        match self {
            Self::Posit { bits, exponent_bits } => {
                let code = rank << (65 - bits);
                let (ones, zeros) = (code.leading_ones() as i32, code.leading_zeros() as i32);
                let regime = if ones > 0 { ones - 1 } else { -zeros };
                let rest = code << (ones + zeros + 1);
                let exponent = rest.unbounded_shr(64 - u32::from(exponent_bits)) as i32;
                let high = 1 << 63 | rest << exponent_bits >> 1;
                Value { high, ..Value::power_of_two((regime << exponent_bits) + exponent) }
            }
            Self::HiFloat8 => {
                let mut place = rank - 1;
                for (exponent, bits) in self.binades() {
                    if place < 1 << bits {
                        let significand = u128::from(1 << bits | place);
                        return Value::from_parts(false, significand, exponent - bits);
                    }
                    place -= 1 << bits;
                }
                unreachable!("no value has the rank {rank}")
            }
        }
    }

    /// How a value other than NaN is stored.
    pub fn bit_pattern(self, value: Value) -> u64 {
        match self {
            Self::Posit { bits, .. } if value.is_negative() => (1 << bits) - self.rank(value),
            Self::Posit { .. } => self.rank(value),
            Self::HiFloat8 => u64::from(value.is_negative()) << 7 | hifloat8_pattern(value),
        }
    }

    /// Each exponent, with its fraction bits.
    fn binades(self) -> impl Iterator<Item = (i32, i32)> {
        let [least, most] = self.exponents();
        (least..=most).map(move |exponent| (exponent, self.fraction_bits(exponent)))
    }
}

/// The seven bits of a magnitude. An exponent is stored as its sign, and its magnitude less the
/// leading one.
fn hifloat8_pattern(value: Value) -> u64 {
    const PREFIXES: [u64; 5] = [0b000_1000, 0b001_0000, 0b010_0000, 0b100_0000, 0b110_0000];
    let exponent = value.exponent();
    match exponent {
        // An infinity has the code of 1.5·2^15.
        _ if !value.is_finite() => 0b110_1111,
        ..-15 => Taper::HiFloat8.rank(value),
        _ => {
            let size = u64::from(exponent.unsigned_abs());
            let (length, bits) =
                (64 - size.leading_zeros(), Taper::HiFloat8.fraction_bits(exponent));
            let field = if exponent > 0 { size - (1 << (length - 1)) } else { size };
            PREFIXES[length as usize] | field << bits | value.high << 1 >> (64 - bits)
        }
    }
}
