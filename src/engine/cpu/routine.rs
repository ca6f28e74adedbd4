//! The routines of runtimes, on rows of `f32`.

use super::carrier::{Carrier, MAX_POINTS, Row, VECTORS, Vector, load, points, splat, store};
use super::prepare::Task;
use super::rows::Rows;
use super::simd::{Lanes, Mask, Simd, vectorized};
use crate::number::Binary;
use crate::number::routine::{Mlas, Routine, Singles, entry, fixed_point};

#[inline(never)]
pub(super) fn run<S: Simd, T: Carrier>(
    routine: &Routine,
    simd: S,
    task: &Task<T>,
    rows: &mut Rows<S, T>,
) {
    let runs = (task.first_slot..).zip(task.sources.chunks_exact(routine.run_length()));
    // A loop for each routine, so that none has a choice to make for each row.
    macro_rules! all {
        (|$run:ident| $result:expr) => {
            vectorized!(simd, {
                for (slot, $run) in runs {
                    let row = $result;
                    rows.set(slot, T::of_singles::<S>(row), task.detail);
                }
            })
        };
    }
    macro_rules! functions {
        ($function:expr, $($name:ident)*) => {
            match $function {
                $(Mlas::$name => all!(|run| apply::<S>(Mlas::$name, singles(rows, run[0])))),*
            }
        };
    }
    match routine {
        Routine::Function(function) => functions!(function, Tanh Sigmoid Erf Gelu GeluTanh Exp),
        Routine::MulAdd => all!(|run| {
            let (a, b, c) = (singles(rows, run[0]), singles(rows, run[1]), singles(rows, run[2]));
            Hardware(simd).mul_add(a, b, c)
        }),
        Routine::WideMean { .. } => all!(|run| wide_mean(simd, rows, run)),
        _ => on_integers(routine, simd, task, rows),
    }
}

#[inline(always)]
fn singles<S: Simd, T: Carrier>(rows: &Rows<S, T>, slot: u32) -> Row<S, f32> {
    T::to_singles::<S>(rows.of(slot))
}

#[inline(always)]
fn apply<S: Simd>(function: Mlas, row: Row<S, f32>) -> Row<S, f32> {
    let mut results = function.apply(&mut Hardware(row[0].token()), row);
    for (result, x) in results.iter_mut().zip(row) {
        *result = x.simd_eq(x).select(*result, x);
    }
    results
}

#[inline(always)]
fn wide_mean<S: Simd, T: Carrier>(simd: S, rows: &Rows<S, T>, run: &[u32]) -> Row<S, f32> {
    let (whole, rest) = run.as_chunks::<4>();
    let mut means = splat(simd, 0f32);
    for (i, mean) in means.iter_mut().enumerate() {
        let mut lanes = [[Vector::<S, f64>::splat(simd, 0.0); 2]; 4];
        for slots in whole {
            for (lane, &slot) in lanes.iter_mut().zip(slots) {
                *lane = plus::<S>(*lane, S::widen(singles(rows, slot)[i]));
            }
        }
        let mut sum = plus::<S>(plus::<S>(lanes[0], lanes[2]), plus::<S>(lanes[1], lanes[3]));
        for &slot in rest {
            sum = plus::<S>(sum, S::widen(singles(rows, slot)[i]));
        }
        let count = sum[0].filled(run.len() as f64);
        *mean = S::narrow(sum[0] / count, sum[1] / count);
    }
    means
}

#[inline(always)]
fn plus<S: Simd>(a: [S::Doubles; 2], b: [S::Doubles; 2]) -> [S::Doubles; 2] {
    [a[0] + b[0], a[1] + b[1]]
}

/// The loops over points are plain, for the compiler to vectorize.
#[inline(never)]
fn on_integers<S: Simd, T: Carrier>(
    routine: &Routine,
    simd: S,
    task: &Task<T>,
    rows: &mut Rows<S, T>,
) {
    vectorized!(simd, {
        let count = points::<S, f32>();
        let (mut firsts, mut rests) = ([0; MAX_POINTS], [0; MAX_POINTS]);
        let (firsts, rests) = (&mut firsts[..count], &mut rests[..count]);
        // The results of one softmax share their total, and so its reciprocal.
        let (mut total, mut reciprocals) = (&[][..], [(0, 0); MAX_POINTS]);
        let mut results = [0.0; MAX_POINTS];
        for (slot, run) in (task.first_slot..).zip(task.sources.chunks_exact(routine.run_length()))
        {
            add_up(simd, rows, &run[..1], firsts);
            add_up(simd, rows, &run[1..], rests);
            macro_rules! each {
                (|$k:ident| $result:expr) => {
                    for $k in 0..count {
                        results[$k] = $result as f32;
                    }
                };
            }
            match routine {
                Routine::Rescale { channels, .. } => {
                    let channel = channels[firsts[0] as usize];
                    each!(|k| channel.apply(rests[k]))
                }
                &Routine::Add { multipliers: [a, b, sum], sign } => {
                    each!(|k| sum.apply(a.apply(firsts[k]) + sign * b.apply(rests[k])))
                }
                Routine::Share { powers, .. } => {
                    if std::mem::replace(&mut total, &run[1..]) != &run[1..] {
                        for k in 0..count {
                            reciprocals[k] = fixed_point::reciprocal(rests[k]);
                        }
                    }
                    each!(|k| fixed_point::share(entry(powers, firsts[k]), reciprocals[k]))
                }
                Routine::Table { first, entries } => each!(|k| entry(entries, firsts[k] - first)),
                _ => unreachable!("{} reads no integers", routine.name()),
            }
            let mut row = load::<S, f32>(simd, &results);
            for &source in run.iter().filter(|&&source| !rows.exponents(source).is_finite()) {
                for (result, x) in row.iter_mut().zip(singles(rows, source)) {
                    *result = x.is_finite().select(*result, x.filled(f32::NAN));
                }
            }
            rows.set(slot, T::of_singles::<S>(row), task.detail);
        }
    })
}

/// The sum of these slots' integers at each point. What is not finite counts as 0.
#[inline(always)]
fn add_up<S: Simd, T: Carrier>(simd: S, rows: &Rows<S, T>, slots: &[u32], sums: &mut [i32]) {
    let mut total = splat(simd, 0f32);
    for &slot in slots {
        let is_finite = rows.exponents(slot).is_finite();
        for (sum, x) in total.iter_mut().zip(singles(rows, slot)) {
            let x = if is_finite { x } else { x.is_finite().select(x, x.zeros()) };
            *sum = sum.add_bits(S::to_integers(x));
        }
    }
    store::<S, f32>(&total, bytemuck::cast_slice_mut(sums));
}

/// Each step is taken for a whole row, so that its vectors hide each other's latency.
struct Hardware<S>(S);

impl<S: Simd> Singles for Hardware<S> {
    type Number = Row<S, f32>;

    #[inline(always)]
    fn constant(&mut self, number: f32) -> Self::Number {
        splat(self.0, number)
    }

    #[inline(always)]
    fn join(&mut self, mut a: Self::Number, operator: Binary, b: Self::Number) -> Self::Number {
        for i in 0..VECTORS {
            a[i] = match operator {
                Binary::Add => a[i] + b[i],
                Binary::Sub => a[i] - b[i],
                Binary::Mul => a[i] * b[i],
                Binary::Div => a[i] / b[i],
                Binary::Min => a[i].min(b[i]),
                _ => a[i].max(b[i]),
            };
        }
        a
    }

    #[inline(always)]
    fn mul_add(&mut self, mut a: Self::Number, b: Self::Number, c: Self::Number) -> Self::Number {
        for i in 0..VECTORS {
            a[i] = a[i].mul_add_precise(b[i], c[i]);
        }
        a
    }

    #[inline(always)]
    fn if_less(
        &mut self,
        [a, b]: [Self::Number; 2],
        mut yes: Self::Number,
        no: Self::Number,
    ) -> Self::Number {
        for i in 0..VECTORS {
            yes[i] = a[i].simd_lt(b[i]).select(yes[i], no[i]);
        }
        yes
    }

    /// Neighbouring points nearly always agree.
    #[inline(always)]
    fn is_less(&mut self, [a, b]: [Self::Number; 2]) -> Option<bool> {
        let (mut less, mut other) = (a[0].simd_lt(b[0]), !a[0].simd_lt(b[0]));
        for i in 1..VECTORS {
            (less, other) = (less | a[i].simd_lt(b[i]), other | !a[i].simd_lt(b[i]));
        }
        (less.any() != other.any()).then_some(less.any())
    }

    /// Its bits are the integer (`exponent` + 127)·2^23.
    #[inline(always)]
    fn power_of_two(&mut self, mut exponents: Self::Number) -> Self::Number {
        for exponent in &mut exponents {
            *exponent = S::to_integers((*exponent + exponent.filled(127.0)) * 8_388_608.0);
        }
        exponents
    }
}
