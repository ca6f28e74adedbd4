//! The arithmetic in 32-bit integers that TensorFlow Lite has from gemmlowp.
//!
//! A *fraction* is an integer that counts in units of 2^-31.

/// A real factor, as a left shift, a fraction, and a right shift. It rounds after each of the last
/// two: first with ties upward, and then with ties away from zero. Shifts are below 32.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Multiplier {
    pub left: u32,
    pub fraction: i32,
    pub right: u32,
}

/// A softmax adds up its powers in units of 2^-19, and so has a total of at least this.
pub(crate) const LEAST_TOTAL: i32 = 1 << 19;
/// Beyond this, a share would take a shift of more than 31 places.
pub(crate) const MOST_TOTAL: i32 = (1 << 28) - 1;

impl Multiplier {
    /// The nearest with a fraction of at least 1/2, or else zero. `None` unless 0 ≤ `factor` < 2^30.
    pub fn nearest(factor: f64) -> Option<Self> {
        if !(0.0..f64::from(1 << 30)).contains(&factor) {
            return None;
        }
        let exponent = (factor.to_bits() >> 52) as i32 - 1022;
        let (fraction, exponent) = match (factor * 2f64.powi(31 - exponent.max(-99))).round() {
            2_147_483_648.0 => (1 << 30, exponent + 1),
            fraction => (fraction as i32, exponent),
        };
        Some(if exponent < -31 { Self::new(0, 0) } else { Self::new(fraction, exponent) })
    }

    /// The fraction times 2^`exponent`.
    pub fn new(fraction: i32, exponent: i32) -> Self {
        Self { left: exponent.max(0) as u32, fraction, right: (-exponent).max(0) as u32 }
    }

    pub fn exponent(self) -> i32 {
        self.left as i32 - self.right as i32
    }

    /// The factor, exactly.
    pub fn factor(self) -> f64 {
        f64::from(self.fraction) * 2f64.powi(self.exponent() - 31)
    }

    /// The most that its two roundings move a product: half a unit before the right shift, and half
    /// a unit in it, if there is one.
    pub fn error(self) -> f64 {
        0.5 / 2f64.powi(self.right as i32) + if self.right > 0 { 0.5 } else { 0.0 }
    }

    /// Whether it takes numbers up to this magnitude without an overflow.
    pub fn takes(self, magnitude: u64) -> bool {
        magnitude <= (i32::MAX >> self.left) as u64
    }

    /// Monotonic, since each step is.
    #[inline(always)]
    pub fn apply(self, x: i32) -> i32 {
        shift_rounding(times_fraction(x << self.left, self.fraction), self.right)
    }
}

/// To nearest, with ties upward. Not both are -2^31.
#[inline(always)]
fn times_fraction(x: i32, fraction: i32) -> i32 {
    ((i64::from(x) * i64::from(fraction) + (1 << 30)) >> 31) as i32
}

/// x / 2^`places` to nearest, with ties away from zero.
#[inline(always)]
pub(crate) fn shift_rounding(x: i32, places: u32) -> i32 {
    let rest = ((1u32 << places) - 1) as i32;
    (x >> places) + i32::from(x & rest > (rest >> 1) + i32::from(x < 0))
}

/// 2 / (1 + x) in units of 2^-29, for a fraction x ≥ 0, by three of Newton's steps.
#[inline(always)]
fn two_over_one_plus(x: i32) -> i32 {
    // 48/17 and -32/17 give the best first guess.
    const GUESS: [i32; 2] = [1_515_870_810, -1_010_580_540];
    let half = (x >> 1) + (1 << 30);
    let mut quotient = GUESS[0] + times_fraction(half, GUESS[1]);
    for _ in 0..3 {
        quotient += 4 * times_fraction(quotient, (1 << 29) - times_fraction(half, quotient));
    }
    quotient
}

/// 1 / (1 + x), as fractions.
#[inline(always)]
fn one_over_one_plus(x: i32) -> i32 {
    let half = two_over_one_plus(x);
    half.saturating_add(half)
}

/// One over the total of a softmax, as a fraction and the shift that leaves 8 bits of a share.
#[inline(always)]
pub(crate) fn reciprocal(total: i32) -> (i32, u32) {
    let total = total.clamp(LEAST_TOTAL, MOST_TOTAL);
    let zeros = total.leading_zeros();
    (one_over_one_plus((total << zeros) & i32::MAX), 35 - zeros)
}

/// 256·`power` / total, for a fraction and a [`reciprocal`]. It is within 1/2 + 2^-12 of that, as
/// the reciprocal is within a few units.
#[inline(always)]
pub(crate) fn share(power: i32, (fraction, places): (i32, u32)) -> i32 {
    shift_rounding(times_fraction(power, fraction), places)
}

/// e^x as a fraction, for x ≤ 0 in units of 2^-`places`.
pub(crate) fn exp(x: i32, places: u32) -> i32 {
    const EXP_OF_MINUS_EIGHTH: i32 = 1_895_147_668;
    const THIRD: i32 = 715_827_883;
    /// e^-(1/4), e^-(1/2), e^-1, and so on.
    const FACTORS: [i32; 7] =
        [1_672_461_947, 1_302_514_674, 790_015_084, 290_630_308, 39_332_535, 720_401, 242];
    if x == 0 {
        return i32::MAX;
    }
    // x is a number from -1/4 to 0, less some quarters. That number has a Taylor series about -1/8.
    let quarter = 1 << (places - 2);
    let near = (x & (quarter - 1)) - quarter;
    let step = (near << (31 - places)) + (1 << 28);
    let square = times_fraction(step, step);
    let higher = shift_rounding(times_fraction(square, square), 2) + times_fraction(square, step);
    let series = step + shift_rounding(times_fraction(higher, THIRD) + square, 1);
    let start = EXP_OF_MINUS_EIGHTH + times_fraction(EXP_OF_MINUS_EIGHTH, series);

    let quarters = (near - x) >> (places - 2);
    let factors = FACTORS.iter().enumerate().filter(|(bit, _)| quarters >> bit & 1 == 1);
    factors.fold(start, |power, (_, &factor)| times_fraction(power, factor))
}

/// tanh x as a fraction, for x in units of 2^-27.
pub(crate) fn tanh(x: i32) -> i32 {
    (two_over_one_plus(exp(-x.abs(), 26)) - (1 << 29)).saturating_mul(4) * x.signum()
}

/// 1 / (1 + e^-x) as a fraction, for x in units of 2^-27.
pub(crate) fn sigmoid(x: i32) -> i32 {
    match (x.signum(), one_over_one_plus(exp(-x.abs(), 27))) {
        (0, _) => 1 << 30,
        (1, upper) => upper,
        (_, upper) => i32::MAX - upper,
    }
}
