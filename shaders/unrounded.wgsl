// Sums whose terms are not rounded one by one: a tensor core's blocks, and exact sums. Each goes over
// its terms twice, first to survey them and then to add them up in integers.

const NO_EXPONENT = -1000;

struct Survey {
    // The largest sum of two factors' exponents.
    largest: i32,
    // The IEEE sum of the terms that are not finite, or zero.
    special: u32,
}

const NO_TERMS = Survey(NO_EXPONENT, 0u);

// A factor's exponent counts as at least `emin`.
fn survey_term(survey: Survey, weight: u32, source: u32, emin: i32) -> Survey {
    let exponent = max(unpack(weight).exponent, emin) + max(unpack(source).exponent, emin);
    let counts = is_ordinary(weight) && is_ordinary(source);
    let a = survey.special;
    let b = special_product(weight, source);
    return Survey(
        max(survey.largest, select(NO_EXPONENT, exponent, counts)),
        select(NAN, a | b, a == 0u || b == 0u || a == b),
    );
}

// The survey of a block that has only the sum so far.
fn start_block(running: u32) -> Survey {
    let exponent = max(unpack(running).exponent, 1) + 127;
    return Survey(select(NO_EXPONENT, exponent, is_ordinary(running)), select(running, 0u, is_finite(running)));
}

// The exponent of the steps to which a unit cuts each term, if it keeps so many bits below the largest.
// A term is below 2^(k+2) grains, and no unit has n·2^(k+2) above 2^31, so the totals fit.
fn grain_of(survey: Survey, kept_bits: u32) -> i32 {
    return survey.largest - 127 - i32(kept_bits);
}

// Cuts significand · 2^scale toward zero, and files it under positive (x) or negative (y).
fn in_grains(sign: u32, significand: u32, scale: i32) -> vec2u {
    let grains = (significand << u32(clamp(scale, 0, 31))) >> u32(clamp(-scale, 0, 31));
    return select(vec2(grains, 0u), vec2(0u, grains), (sign & SIGN) != 0u);
}

fn grains_of_sum(running: u32, grain: i32) -> vec2u {
    let x = unpack(running);
    return in_grains(running, select(0u, x.significand, is_ordinary(running)), x.exponent - 23 - grain);
}

fn grains_of_term(weight: u32, source: u32, grain: i32) -> vec2u {
    let x = unpack(weight);
    let y = unpack(source);
    // No tensor core takes more than 10 fraction bits, so the low word is zero.
    let product = significand_product(x.significand, y.significand, 10u).y;
    let counts = is_ordinary(weight) && is_ordinary(source);
    return in_grains(weight ^ source, select(0u, product, counts), x.exponent + y.exponent - 127 - 28 - grain);
}

fn finish_block(survey: Survey, totals: vec2u, kept_bits: u32) -> u32 {
    let total = max(totals.x, totals.y) - min(totals.x, totals.y);
    if survey.special != 0u || total == 0u {
        return survey.special;
    }
    // The cut is toward zero, so it needs no sticky bit.
    let shift = countLeadingZeros(total);
    let sign = select(0u, SIGN, totals.y > totals.x);
    let fraction_bits = min(kept_bits, 23u);
    let highest = INFINITY - (HIDDEN >> fraction_bits);
    let cut = directed(fraction_bits, MODE_ZERO, highest, highest, SIGN | highest);
    return pack(cut, sign, grain_of(survey, kept_bits) + 31 - i32(shift), (total << shift) >> 1u);
}

// An exact sum is added up in 64 bits below its largest product. Each product that loses bits there is
// rounded down by less than a unit. If that could change the result, the host runs the point.
struct Window {
    // The sum of exponents at which a product's last bit is one unit.
    exponent: i32,
    total: vec2u,
    lost: u32,
}

// A product is below 2^62, so with this much room above it the total of so many `terms` is too.
fn open_window(survey: Survey, terms: u32) -> Window {
    return Window(survey.largest + 32 - i32(countLeadingZeros(terms)), vec2(0u), 0u);
}

fn add_exactly(window: Window, weight: u32, source: u32, fraction_bits: u32) -> Window {
    let x = unpack(weight);
    let y = unpack(source);
    let counts = is_ordinary(weight) && is_ordinary(source);
    let product = select(vec2(0u), significand_product(x.significand, y.significand, fraction_bits), counts);
    let distance = min(u32(window.exponent - x.exponent - y.exponent), 63u);
    let units = wide_shift_right(product, distance);
    let loses = u32(any(wide_shift_left(units, distance) != product));
    let below = wide_subtract(window.total, wide_add(units, vec2(loses, 0u)));
    let total = select(wide_add(window.total, units), below, (weight ^ source) >= SIGN);
    return Window(window.exponent, total, window.lost + loses);
}

fn close_window(to: Rounding, survey: Survey, window: Window) -> u32 {
    if survey.special != 0u {
        return admit(to, survey.special);
    }
    let scale = window.exponent - 254 - 60;
    let sum = round_total(to, window.total, scale);
    // Two ends may also be equal for wrapping by whole turns, or for overflowing to NaN on both sides.
    let is_open = to.family == FAMILY_WRAPPING || sum == NAN;
    if window.lost != 0u && (is_open || sum != round_total(to, wide_add(window.total, vec2(window.lost, 0u)), scale)) {
        status |= POINT_HANDED_BACK;
    }
    return sum;
}

// Rounds `total` · 2^scale, where `total` is signed.
fn round_total(to: Rounding, total: vec2u, scale: i32) -> u32 {
    let sign = total.y & SIGN;
    return round_units(to, sign, select(total, wide_subtract(vec2(0u), total), sign != 0u), scale);
}
