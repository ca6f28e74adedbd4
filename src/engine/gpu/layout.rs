//! The records, constants and bindings that the host and the shaders share, and their WGSL.

use bytemuck::{Pod, Zeroable};

use crate::engine::digest;
use crate::engine::sieve::Listed;
use crate::number::routine::fixed_point;
use crate::number::{self, Mode, Taper, Value};

macro_rules! records {
    ($($(#[$doc:meta])* $name:ident { $($(#[$note:meta])* $field:ident: $type:ident,)* })*) => {
        $(
            $(#[$doc])*
            #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Pod, Zeroable)]
            #[repr(C)]
            pub(super) struct $name { $($(#[$note])* pub $field: $type,)* }
        )*

        fn records() -> String {
            [$(
                "struct ", stringify!($name), " { ",
                $(stringify!($field), ": ", stringify!($type), ", ",)*
                "}\n",
            )*].concat()
        }
    };
}

macro_rules! constants {
    ($($(#[$doc:meta])* $name:ident = $value:expr;)*) => {
        $($(#[$doc])* pub(super) const $name: u32 = $value;)*

        fn constants() -> String {
            [$(constant(stringify!($name), $name)),*].concat()
        }
    };
}

records! {
    /// A rounding. Values are fp32 bit patterns, and `emin` carries fp32's bias.
    Rounding {
        fraction_bits: u32,
        emin: u32,
        mode: u32,
        largest: u32,
        /// Results below this are flushed. Zero without `+ftz`.
        smallest: u32,
        /// What a positive and a negative overflow give.
        too_high: u32,
        too_low: u32,
        /// What a positive infinity gives.
        infinity: u32,
        /// The magnitude of the least value.
        lowest: u32,
        /// How its values are spaced, and for a posit or where it wraps, its bits.
        family: u32,
        bits: u32,
        exponent_bits: u32,
    }

    Dispatch {
        /// The parts of the wave.
        first_part: u32,
        parts: u32,
        /// Work that is too long for one dispatch runs in phases.
        phase: u32,
        /// Each point's count of work starts from this, so that no stale count can pass.
        ticket: u32,
        /// Always zero, which the shader's compiler can't know.
        zero: u32,
    }

    /// The points of one job that run in one wave.
    Part {
        job: u32,
        /// Its first workgroup in the dispatch.
        first_group: u32,
        first_point: u32,
        end_point: u32,
        memory: u32,
    }

    /// A job, or a range of its points. A field that is named as a binding is an index into it.
    Job {
        first_point: u32,
        /// The points of a workgroup, and the words of `memory` that they take together.
        group_points: u32,
        group_words: u32,
        lanes: u32,
        tasks: u32,
        bundles: u32,
        /// The tape's own words, which tasks and bundles count from. A multiple of four.
        words: u32,
        /// In `words`: the first task of each phase, and the end of the last.
        phases: u32,
        phase_count: u32,
        /// In `words`: the place in `words` of each table.
        tables: u32,
        /// In the tape's words: an operand for each output.
        output_names: u32,
        output_count: u32,
        axes: u32,
        axis_count: u32,
        tally: u32,
        /// In `tallies`: the number of points that are handed back, and then room for some.
        handed_back: u32,
        handed_back_room: u32,
        /// Or [`UNWANTED`].
        outputs: u32,
        /// Or [`UNWANTED`].
        sieve: u32,
        /// In `outputs`: those of the baseline that its sieve reads. Or [`UNWANTED`].
        baseline: u32,
        /// The job of the baseline, where one generated kernel runs both.
        partner: u32,
    }

    /// A sieve, on a range of a job's points.
    Sieve {
        /// In `quads`: for each step, its kind and its operands.
        steps: u32,
        step_count: u32,
        /// The first of its slots, which follow those of the tape.
        slot: u32,
        violated: u32,
        changed: u32,
        first_score: u32,
        second_score: u32,
        /// For each score, the key from which a point may be listed. The third is for violations.
        first_least: u32,
        second_least: u32,
        third_least: u32,
        /// Whether that lists all violations, and not just the first.
        lists_all: u32,
        tally: u32,
        /// The number of points that can be listed.
        room: u32,
        inputs: Rounding,
        outputs: Rounding,
        /// If its points are cells, in `quads`: for each axis, its input, its pitch among the corners,
        /// the logarithm of a brick's side, and its pitch among the bricks.
        cell_axes: u32,
        cell_axis_count: u32,
        /// In `words`: how far each corner of a cell lies from the first.
        corners: u32,
        corner_count: u32,
        /// In `words`: a span for each output, by which the baseline may stray from its corners.
        strays: u32,
    }

    /// The number `point / divisor % length`.
    Digit {
        /// The [`reciprocal`]s of the divisor, and of the divisor times the length.
        step: u32,
        period: u32,
        length: u32,
    }

    /// An input.
    Lane {
        /// Which of its values a point takes.
        digit: Digit,
        /// The first value's place in `words`; with a stride of 0, its signed rank in the format.
        first: u32,
        stride: u32,
    }

    /// An axis of the digest.
    Axis {
        digit: Digit,
        /// Its seed plus its first position.
        low: u32,
        high: u32,
    }

    /// An instruction, or a stretch of its results.
    Task {
        kind: u32,
        flags: u32,
        /// The slot of the first result. The others follow it. Neurons go by their bundles instead.
        slot: u32,
        /// The number of results, or of bundles.
        count: u32,
        /// The first operand in the tape's words, the first bundle, or the first input.
        first: u32,
        /// The operands of each result.
        length: u32,
        /// The number of a table, or what a way of summing needs to know.
        data: u32,
        /// The fraction bits and the biased emin of a format that holds the operands. The latter is
        /// signed.
        source_bits: u32,
        source_emin: u32,
        /// Of a neuron, the accumulator's.
        rounding: Rounding,
        /// From the accumulator to the format, in a kernel that does that itself.
        narrowing: Rounding,
    }

    /// Up to sixteen neurons that read the same sources, and whose results lie side by side.
    Bundle {
        slot: u32,
        count: u32,
        /// The number of sources.
        length: u32,
        /// In the tape's words: each source's slot, and above [`SLOT_BITS`], what its term closes.
        sources: u32,
        /// In the tape's words: for each source, a row with a weight for each neuron.
        weights: u32,
        biases: u32,
        /// The guard: the fast path is exact if each source is zero or has a magnitude between these.
        above: u32,
        below: u32,
    }
}

constants! {
    SIGN = 1 << 31;
    MAGNITUDE = !SIGN;
    ONE = 1f32.to_bits();
    INFINITY = f32::INFINITY.to_bits();
    NAN = 0x7fc0_0000;

    MODE_EVEN = 0;
    MODE_AWAY = 1;
    MODE_ZERO = 2;
    MODE_UP = 3;
    MODE_DOWN = 4;
    MODE_ODD = 5;

    /// Fixed point counts as a float with 23 fraction bits, of which it has only the subnormals.
    FAMILY_FLOAT = 0;
    FAMILY_WRAPPING = 1;
    FAMILY_HIFLOAT8 = 2;
    FAMILY_POSIT = 3;

    /// Magnitudes from 2^-63 to below 2^63 are moderate. A sum or a product of two is zero or normal.
    MODERATE_ABOVE = (64 << 23) - 1;
    MODERATE_BELOW = 190 << 23;

    TASK_DOT = 0;
    TASK_INPUT = 1;
    TASK_SELECT = 2;
    TASK_MUL_ADD = 3;
    /// The kinds from here on take one operand.
    TASK_COPY = 4;
    TASK_CONVERT = 5;
    TASK_TABLE = 6;
    TASK_QUINTIC = 7;
    TASK_SQRT = 8;
    TASK_ABS = 9;
    TASK_NEG = 10;
    TASK_STEP = 11;
    TASK_SIGN = 12;
    TASK_RELU = 13;
    /// The power of two whose exponent's field is the operand's last bits.
    TASK_POWER = 14;
    /// The kinds from here on join a run of operands, and round.
    TASK_ADD = 15;
    TASK_SUB = 16;
    TASK_MUL = 17;
    TASK_DIV = 18;
    TASK_PRELU = 19;
    /// The kinds from here on compare.
    TASK_MIN = 20;
    TASK_MAX = 21;
    TASK_LESS = 22;
    TASK_LESS_OR_EQUAL = 23;
    TASK_EQUAL = 24;
    /// The kinds from here on have a kernel of their own.
    TASK_MEAN = 25;
    /// The kinds from here on read integers.
    TASK_RESCALE = 26;
    TASK_SCALED_SUM = 27;
    TASK_ENTRY = 28;
    TASK_SHARE = 29;
    LEAST_TOTAL = fixed_point::LEAST_TOTAL as u32;
    MOST_TOTAL = fixed_point::MOST_TOTAL as u32;

    /// A result that is infinite or NaN makes the point count as non-finite.
    FLAG_COUNTS = 1;
    /// After that, a negative result becomes zero.
    FLAG_RELU = 2;
    /// The device's own f32 may do the operation on moderate operands.
    FLAG_FAST = 4;
    FLAG_FUSED = 8;
    FLAG_BIAS_FIRST = 16;
    /// A long neuron takes several tasks. All but the first resume, and all but the last are partial.
    FLAG_RESUMES = 32;
    FLAG_PARTIAL = 64;
    /// A sum that is not finite goes to the host, which asks its [twins](number::Arithmetic::twins).
    FLAG_HAS_TWINS = 128;

    /// An operand is a slot, or this plus the place of a constant in the tape's words.
    CONSTANT = 1 << 31;
    /// The weight of a source that a neuron of a bundle doesn't read. No true weight is -0.
    GAP = SIGN;
    SLOT_BITS = 25;
    /// The bits of a square root that are worked out: fp32's 24, and two for rounding.
    ROOT_BITS = 26;

    /// A binade's word is the place of its quintics times this, plus the logarithm of their number.
    QUINTIC_DEPTHS = 16;
    /// A quintic's margin is a power of two of units, with an exponent below this.
    QUINTIC_MARGINS = 32;
    /// Its unit is 2^(code - `QUINTIC_SCALE_BIAS`), where the code is below `QUINTIC_SCALES`.
    QUINTIC_SCALES = 512;
    QUINTIC_SCALE_BIAS = 190;
    /// The code of a segment that has no quintic.
    QUINTIC_NONE = QUINTIC_SCALES - 1;

    GROUP_POINTS = 128;
    /// A point's first slots hold its state, and its values follow.
    SLOT_WORK = 0;
    SLOT_STATUS = 1;
    SLOT_HASH = 2;
    STATE_SLOTS = 4;
    POINT_NON_FINITE = 1;
    /// The host runs the point instead: a result came too near a tie, wrapped from too far, or left a
    /// guard for good.
    POINT_HANDED_BACK = 2;

    /// A tally starts with three 64-bit sums. An extent for each output follows them.
    TALLY_WORK = 0;
    TALLY_DIGEST = 2;
    TALLY_NON_FINITE = 4;
    TALLY_WORDS = 6;
    EXTENT_MIN = 0;
    EXTENT_MAX = 1;
    EXTENT_NAN = 2;
    EXTENT_WORDS = 3;
    /// The outputs that are tallied in one phase.
    TALLY_OUTPUTS = GROUP_POINTS / EXTENT_WORDS;
    UNWANTED = u32::MAX;
    /// Stands for the outputs of a point that is handed back.
    UNSETTLED = u32::MAX;

    STEP_CONSTANT = 0;
    STEP_TABLE = 1;
    STEP_INPUT = 2;
    STEP_OUTPUT = 3;
    STEP_BASELINE = 4;
    STEP_IS_BROKEN = 5;
    STEP_HAS_NEW_LEADER = 6;
    /// The kinds from here on read one step.
    STEP_NEG = 7;
    STEP_ABS = 8;
    STEP_STRICT = 9;
    STEP_IS_MET = 10;
    STEP_PER_ULP = 11;
    STEP_LOCATE = 12;
    STEP_TERM = 13;
    /// The kinds from here on read two.
    STEP_ADD = 14;
    STEP_SUB = 15;
    STEP_MUL = 16;
    STEP_MIN = 17;
    STEP_MAX = 18;
    STEP_EXCESS = 19;
    SEGMENT_WORDS = 10;
    /// No score reaches the first key. The second is that of a violation at the first point.
    NO_KEY = u32::MAX;
    LAST_KEY = NO_KEY - 1;
    MARK_MULTIPLIER = Listed::MULTIPLIER;

    /// A sieve's tally has two counts, the highest key that each score surely reaches, the number of
    /// listed points, and then the index and the mark of each.
    SIFTED_VIOLATIONS = 0;
    SIFTED_CHANGED = 1;
    SIFTED_BARS = 2;
    SIFTED_LISTED = 5;
    SIFTED_LIST = 6;
}

/// The buffers that a packet runs on.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Store {
    /// All that is uploaded. It is bound once for each type of record in it.
    Heap,
    /// The slots of the points of one wave.
    Memory,
    Tallies,
    Outputs,
}

/// The storage bindings, in order: name, type of element, and buffer.
pub(super) const BINDINGS: [(&str, &str, Store); 12] = [
    ("parts", "Part", Store::Heap),
    ("jobs", "Job", Store::Heap),
    ("lanes", "Lane", Store::Heap),
    ("axes", "Axis", Store::Heap),
    ("tasks", "Task", Store::Heap),
    ("bundles", "Bundle", Store::Heap),
    ("sieves", "Sieve", Store::Heap),
    ("quads", "vec4u", Store::Heap),
    ("words", "u32", Store::Heap),
    ("memory", "u32", Store::Memory),
    ("tallies", "atomic<u32>", Store::Tallies),
    ("outputs", "u32", Store::Outputs),
];

pub(super) fn constant(name: &str, value: u32) -> String {
    format!("const {name} = {value}u;\n")
}

/// The WGSL that every shader starts with.
pub(super) fn prelude() -> String {
    let mut source = records() + &constants();
    for (name, value) in [
        ("GAMMA", digest::GAMMA),
        ("FIRST_MULTIPLIER", digest::MULTIPLIERS[0]),
        ("SECOND_MULTIPLIER", digest::MULTIPLIERS[1]),
    ] {
        source += &format!("const {name} = vec2({}u, {}u);\n", value as u32, value >> 32);
    }
    for (binding, (name, element, store)) in BINDINGS.iter().enumerate() {
        let access = if *store == Store::Heap { "read" } else { "read_write" };
        source += &format!(
            "@group(0) @binding({binding}) var<storage, {access}> {name}: array<{element}>;\n"
        );
    }
    source
}

/// The size of a record, in words.
pub(super) const fn words<T>() -> usize {
    size_of::<T>() / 4
}

impl Digit {
    /// For points below 2^24, and a period of at most that.
    pub fn new(divisor: u32, length: u32) -> Self {
        Self { step: reciprocal(divisor), period: reciprocal(divisor * length), length }
    }
}

/// A multiplier m, above five bits for a shift s, such that n / `divisor` is n·m >> (24 + s) for all
/// n below 2^24. With 2^s ≥ `divisor`, rounding m up adds less than 1 / `divisor` to the quotient.
pub(super) fn reciprocal(divisor: u32) -> u32 {
    let shift = divisor.next_power_of_two().ilog2();
    ((1u64 << (24 + shift)).div_ceil(divisor.into()) as u32) << 5 | shift
}

impl From<number::Rounding> for Rounding {
    fn from(rounding: number::Rounding) -> Self {
        let format = rounding.format;
        let too_high = format.limit().scaled(2);
        let fraction_bits = if format.is_fixed() { 23 } else { format.fraction_bits() };
        let family = match format.taper() {
            Some(Taper::Posit { .. }) => FAMILY_POSIT,
            Some(Taper::HiFloat8) => FAMILY_HIFLOAT8,
            None if rounding.wraps() => FAMILY_WRAPPING,
            None => FAMILY_FLOAT,
        };
        Self {
            fraction_bits,
            emin: (format.last_place() + fraction_bits as i32 + 127) as u32,
            mode: match rounding.mode {
                Mode::Even => MODE_EVEN,
                Mode::Away => MODE_AWAY,
                Mode::Zero => MODE_ZERO,
                Mode::Up => MODE_UP,
                Mode::Down => MODE_DOWN,
                Mode::Odd => MODE_ODD,
            },
            largest: bits(format.limit()),
            smallest: if rounding.flush { bits(Value::power_of_two(format.emin())) } else { 0 },
            too_high: bits(rounding.round(too_high)),
            too_low: bits(rounding.round(-too_high)),
            infinity: bits(rounding.round(Value::INFINITY)),
            lowest: bits(-format.lowest()),
            family,
            bits: format.bits().unwrap_or(0),
            exponent_bits: format.exponent_bits().unwrap_or(0),
        }
    }
}

/// A value as the shaders hold it.
#[inline]
pub(super) fn bits(value: Value) -> u32 {
    canonical(value.to_f32())
}

#[inline]
pub(super) fn canonical(value: f32) -> u32 {
    // Adding zero turns -0 into +0.
    if value.is_nan() { NAN } else { (value + 0.0).to_bits() }
}

/// A word that is ordered as numbers are.
pub(super) fn order_key(number: f32) -> u32 {
    let bits = canonical(number);
    if bits >= SIGN { !bits } else { bits | SIGN }
}

/// Undoes [`order_key`].
pub(super) fn of_key(key: u32) -> f32 {
    f32::from_bits(if key >= SIGN { key ^ SIGN } else { !key })
}
