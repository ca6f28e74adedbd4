//! Running sums in fp32 that round toward zero, up or down, by the processor's own rounding modes.
//!
//! Rust allows another mode only inside one block of assembly, so that block holds a whole sum.
//! IEEE 754 then gives every result, also where it is subnormal or overflows.

use super::carrier::{Carrier, Row, splat};
use super::elementwise::Converter;
use super::live::LiveTerm;
use super::simd::{Simd, vectorized};
use crate::number::{Arithmetic, Format, Mode, Rounding, Summation};
use crate::program::{Dot, Sum};

/// A layer. `T` is `f32`.
pub(super) struct Directed<T> {
    /// The bits of x86's control register that choose the mode.
    mode: u32,
    bias_first: bool,
    weights: Vec<T>,
    narrowing: Option<Converter<T>>,
}

/// Whether the kernel takes an arithmetic, on an instruction set that
/// [has it](super::InstructionSet::directs_rounding).
pub(super) fn takes(arithmetic: &Arithmetic) -> bool {
    mode_of(arithmetic).is_some()
}

fn mode_of(arithmetic: &Arithmetic) -> Option<u32> {
    let rounding = arithmetic.accumulator();
    let place =
        [Mode::Down, Mode::Up, Mode::Zero].iter().position(|&mode| mode == rounding.mode)?;
    let is_plain = rounding == Rounding::new(Format::FP32, rounding.mode)
        && matches!(arithmetic.summation(), Summation::Chain { fused: false, .. });
    is_plain.then_some((place as u32 + 1) << 13)
}

impl<T: Carrier> Directed<T> {
    pub fn new(Dot { arithmetic, weights, .. }: &Dot) -> Option<Self> {
        Some(Self {
            mode: mode_of(arithmetic).filter(|_| T::FORMAT == Format::FP32)?,
            bias_first: matches!(arithmetic.summation(), Summation::Chain { bias_first: true, .. }),
            weights: weights.iter().map(|weight| T::of(weight.to_f64())).collect(),
            narrowing: (arithmetic.format() != Format::FP32)
                .then(|| Converter::new(arithmetic.result())),
        })
    }

    /// A neuron's finished sums.
    #[inline(never)]
    pub fn sum<S: Simd>(
        &self,
        simd: S,
        sum: &Sum,
        terms: &[LiveTerm],
        rows: &[Row<S, T>],
    ) -> Row<S, T> {
        vectorized!(simd, {
            let (weights, bias) = (&self.weights[sum.weights()], T::of(sum.bias.to_f64()));
            let (first, last) = if self.bias_first { (bias, T::ZERO) } else { (T::ZERO, bias) };
            let mut sums = splat(simd, first);
            add_up::<S, T>(self.mode, &mut sums, terms, (weights, rows), last);
            match &self.narrowing {
                Some(narrowing) => narrowing.apply::<S>(&sums),
                None => sums,
            }
        })
    }
}

/// Adds each product to `sums`, and then `last`.
#[cfg(target_arch = "x86_64")]
#[inline(always)]
fn add_up<S: Simd, T: Carrier>(
    mode: u32,
    sums: &mut Row<S, T>,
    terms: &[LiveTerm],
    (weights, rows): (&[T], &[Row<S, T>]),
    last: T,
) {
    use std::mem::offset_of;
    /// Rust's own setting: ties to even, with no traps.
    const DEFAULT: u32 = 0x1f80;

    let is_held = |term: &LiveTerm| {
        (term.index as usize) < weights.len() && (term.slot as usize) < rows.len()
    };
    assert!(T::FORMAT == Format::FP32 && terms.iter().all(is_held));
    let (controls, terms) = ([DEFAULT | mode, DEFAULT], terms.as_ptr_range());
    // Registers 0 to 7 hold the sums, 8 a weight, and 9 a product.
    macro_rules! run {
        ($v:literal: $($i:literal)*) => {
            std::arch::asm!(
                "ldmxcsr [{controls}]",
                $(concat!("vmovups ", $v, $i, ", [{sums} + ", $i, " * {vector}]"),)*
                "jmp 3f",
                "2:",
                "mov eax, [rcx + {index}]",
                concat!("vbroadcastss ", $v, "8, dword ptr [{weights} + 4 * rax]"),
                "mov eax, [rcx + {slot}]",
                "imul rax, rax, 8 * {vector}",
                "add rax, {rows}",
                $(
                    concat!("vmulps ", $v, "9, ", $v, "8, [rax + ", $i, " * {vector}]"),
                    concat!("vaddps ", $v, $i, ", ", $v, $i, ", ", $v, "9"),
                )*
                "add rcx, {term}",
                "3:",
                "cmp rcx, {end}",
                "jne 2b",
                concat!("vbroadcastss ", $v, "8, dword ptr [{last}]"),
                $(
                    concat!("vaddps ", $v, $i, ", ", $v, $i, ", ", $v, "8"),
                    concat!("vmovups [{sums} + ", $i, " * {vector}], ", $v, $i),
                )*
                "ldmxcsr [{controls} + 4]",
                controls = in(reg) controls.as_ptr(),
                sums = in(reg) sums.as_mut_ptr(),
                weights = in(reg) weights.as_ptr(),
                rows = in(reg) rows.as_ptr(),
                end = in(reg) terms.end,
                last = in(reg) &raw const last,
                index = const offset_of!(LiveTerm, index),
                slot = const offset_of!(LiveTerm, slot),
                term = const size_of::<LiveTerm>(),
                vector = const size_of::<Row<S, T>>() / 8,
                inout("rcx") terms.start => _,
                out("rax") _,
                clobber_abi("sysv64"),
                options(nostack),
            )
        };
    }
    // SAFETY: only AVX-512 and AVX2 have vectors of these sizes, and a vector proves that the
    // processor has its set. Every read was checked above, and the mode is put back.
    unsafe {
        match size_of_val(&sums[0]) {
            64 => run!("zmm": 0 1 2 3 4 5 6 7),
            32 => run!("ymm": 0 1 2 3 4 5 6 7),
            _ => unreachable!("other instruction sets carry these sums in `f64`"),
        }
    }
}

#[cfg(not(target_arch = "x86_64"))]
fn add_up<S: Simd, T: Carrier>(
    _: u32,
    _: &mut Row<S, T>,
    _: &[LiveTerm],
    _: (&[T], &[Row<S, T>]),
    _: T,
) {
    unreachable!("other instruction sets carry these sums in `f64`")
}
