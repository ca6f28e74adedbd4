//! The records, constants and bindings that the host and the shaders share, and their WGSL.

use bytemuck::{Pod, Zeroable};

use crate::engine::digest;
use crate::number::Value;

/// A type that the shaders know too.
pub(super) trait Shared {
    const NAME: &str;
    fn literal(&self) -> String;
}

impl Shared for u32 {
    const NAME: &str = "u32";
    fn literal(&self) -> String {
        format!("{self}u")
    }
}

impl Shared for u64 {
    const NAME: &str = "vec2u";
    fn literal(&self) -> String {
        format!("vec2u({}u, {}u)", *self as u32, self >> 32)
    }
}

macro_rules! records {
    ($($(#[$doc:meta])* $name:ident { $($(#[$note:meta])* $field:ident: $type:ty,)* })*) => {
        $(
            $(#[$doc])*
            #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Pod, Zeroable)]
            #[repr(C)]
            pub(super) struct $name { $($(#[$note])* pub $field: $type,)* }

            impl Shared for $name {
                const NAME: &str = stringify!($name);
                fn literal(&self) -> String {
                    format!("{}({})", Self::NAME, [$(self.$field.literal()),*].join(", "))
                }
            }
        )*

        fn records() -> String {
            [$(
                "struct ", stringify!($name), " { ",
                $(stringify!($field), ": ", <$type>::NAME, ", ",)*
                "}\n",
            )*].concat()
        }
    };
}

macro_rules! constants {
    ($($(#[$doc:meta])* $name:ident = $value:expr;)*) => {
        $($(#[$doc])* pub(super) const $name: u32 = $value;)*

        fn constants() -> String {
            [$(constant(stringify!($name), &$name)),*].concat()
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
        /// What an exact infinity gives, less its sign.
        infinity: u32,
    }

    /// An arithmetic, as data.
    Settings {
        accumulator: Rounding,
        result: Rounding,
        /// The last step of a tensor core's block.
        cut: Rounding,
        kept_bits: u32,
        /// Whether the accumulator has a format of its own.
        narrows: u32,
        /// Whether terms run from the last source to the first.
        reversed: u32,
        /// Where the entries for negative sums start in an activation table.
        negative_entries: u32,
    }

    Dispatch {
        first_group: u32,
        /// Work that is too long for one dispatch runs in phases.
        phase: u32,
        /// Each point's count of work starts from this, so that no stale count can pass.
        ticket: u32,
    }

    /// The points of a workgroup.
    Group {
        part: u32,
        first: u32,
        count: u32,
        scratch: u32,
    }

    /// A job, or a range of its points. A field that is named as a binding is an index into it.
    Part {
        first: u32,
        lanes: u32,
        inputs: u32,
        input_slot: u32,
        tasks: u32,
        terms: u32,
        rows: u32,
        /// In `words`: the first task of each phase, and the end of the last.
        phases: u32,
        phase_count: u32,
        tanh_table: u32,
        sigmoid_table: u32,
        outputs: u32,
        output_slot: u32,
        axes: u32,
        axis_count: u32,
        tally: u32,
        /// The place of the raw outputs.
        kept: u32,
    }

    /// An input. A point takes value number `point / divisor % length`.
    Lane {
        divisor: u32,
        length: u32,
        /// The first value's place in `words`; with a stride of 0, its signed rank in the format.
        first: u32,
        stride: u32,
    }

    /// An axis of the digest.
    Axis {
        divisor: u32,
        length: u32,
        /// Its seed plus its first position.
        low: u32,
        high: u32,
    }

    /// A neuron, a stretch of a long one, or the start of a layer. For the latter, `first` and
    /// `count` give the slots that are read, and `slot` and `start` those that are written.
    Task {
        kind: u32,
        slot: u32,
        /// The terms.
        first: u32,
        count: u32,
        /// The sum before the first term, or [`RESUME`]. In a pairwise sum, the stack's depth.
        start: u32,
        /// Added last. For a constant, its value.
        bias: u32,
        /// The guard: the fast path may run if each source is zero or has a magnitude between these.
        above: u32,
        below: u32,
    }

    Term {
        weight: u32,
        /// The source's slot, and above [`SLOT_BITS`], how many sums or terms it closes.
        link: u32,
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

    METHOD_PLAIN = 0;
    METHOD_NORMAL = 1;
    METHOD_PRODUCTS = 2;
    METHOD_CARRIER = 3;

    TASK_OPEN = 0;
    TASK_CONSTANT = 1;
    /// Leaves its sum in its slot, for the next task to resume.
    TASK_PARTIAL = 2;
    TASK_LINEAR = 3;
    TASK_RELU = 4;
    TASK_STEP = 5;
    TASK_TANH = 6;
    TASK_SIGMOID = 7;
    RESUME = u32::MAX;
    SLOT_BITS = 25;

    GROUP_POINTS = 128;
    /// The inputs that are made, or the outputs that are tallied, in one phase.
    PHASE_VALUES = 4096;

    /// A point's words in scratch memory. Its slots follow them.
    STATE_WORK = 0;
    STATE_NON_FINITE = 1;
    STATE_SOURCES = 2;
    STATE_RESULTS = 4;
    STATE_HASH = STATE_SOURCES;
    STATE_WORDS = 6;

    /// A tally starts with three 64-bit sums. An extent for each output follows them.
    TALLY_WORK = 0;
    TALLY_DIGEST = 2;
    TALLY_NON_FINITE = 4;
    TALLY_WORDS = 6;
    EXTENT_MIN = 0;
    EXTENT_MAX = 1;
    EXTENT_NAN = 2;
    EXTENT_WORDS = 3;
}

/// The buffers of a round.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Store {
    /// All that is uploaded. It is bound once for each type of record in it.
    Heap,
    Scratch,
    Tallies,
    Outputs,
}

/// The storage bindings, in order: name, type of element, and buffer.
pub(super) const BINDINGS: [(&str, &str, Store); 11] = [
    ("groups", Group::NAME, Store::Heap),
    ("parts", Part::NAME, Store::Heap),
    ("lanes", Lane::NAME, Store::Heap),
    ("axes", Axis::NAME, Store::Heap),
    ("tasks", Task::NAME, Store::Heap),
    ("terms", Term::NAME, Store::Heap),
    ("rows", "vec4u", Store::Heap),
    ("words", u32::NAME, Store::Heap),
    ("scratch", u32::NAME, Store::Scratch),
    ("tallies", "atomic<u32>", Store::Tallies),
    ("outputs", u32::NAME, Store::Outputs),
];
pub(super) const SETTINGS_BINDING: u32 = BINDINGS.len() as u32;

pub(super) fn constant(name: &str, value: &impl Shared) -> String {
    format!("const {name} = {};\n", value.literal())
}

/// The WGSL that every kernel starts with. Settings that aren't `fixed` come from a uniform buffer.
pub(super) fn prelude(fixed: Option<&Settings>) -> String {
    let mut source = records() + &constants();
    source += &constant("GAMMA", &digest::GAMMA);
    source += &constant("FIRST_MULTIPLIER", &digest::MULTIPLIERS[0]);
    source += &constant("SECOND_MULTIPLIER", &digest::MULTIPLIERS[1]);
    for (binding, (name, element, store)) in BINDINGS.iter().enumerate() {
        let access = if *store == Store::Heap { "read" } else { "read_write" };
        source += &format!(
            "@group(0) @binding({binding}) var<storage, {access}> {name}: array<{element}>;\n"
        );
    }
    source
        + &match fixed {
            // Not a `const`, with which an overshift would be an error even in a dead branch.
            Some(settings) => format!("var<private> settings = {};\n", settings.literal()),
            None => {
                format!("@group(0) @binding({SETTINGS_BINDING}) var<uniform> settings: Settings;\n")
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
