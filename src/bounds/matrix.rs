//! Linear maps on many points at once, in `f32`. They guide searches, and no verdict rests on them.

use fearless_simd::{Level, dispatch};
use ndarray::linalg::general_mat_mul;
use ndarray::{Array2, aview_mut2, aview2};

/// The points, or the objectives, of one batch.
pub(crate) const WIDTH: usize = 64;
/// One quantity, for each member of a batch.
pub(crate) type Row = [f32; WIDTH];

/// A dense product is about this many times as quick for each weight as a sparse one.
const DENSE_GAIN: usize = 3;
/// With fewer results than this, packing the operands of a dense product costs more than it saves.
const LEAST_DENSE_RESULTS: usize = 8;

/// Each result is a weighted sum of some sources.
pub(crate) enum Matrix {
    /// A row of weights for each result, and a column for each of `sources`.
    Dense { sources: Vec<u32>, weights: Array2<f32> },
    /// The terms of each result, as those of a convolution are.
    Sparse(Vec<Vec<(u32, f32)>>),
}

impl Matrix {
    /// From the sources and weights of each result.
    pub fn new(results: Vec<Vec<(u32, f32)>>) -> Self {
        let all = || results.iter().flatten().map(|&(source, _)| source as usize);
        let (first, last) = (all().min().unwrap_or(0), all().max().unwrap_or(0));
        if results.len() < LEAST_DENSE_RESULTS {
            return Self::Sparse(results);
        }
        let (mut columns, mut sources) = (vec![None; last - first + 1], Vec::new());
        for source in all() {
            columns[source - first].get_or_insert_with(|| {
                sources.push(source as u32);
                sources.len() - 1
            });
        }
        if results.len() * sources.len() >= DENSE_GAIN * all().count() {
            return Self::Sparse(results);
        }
        let mut weights = Array2::zeros((results.len(), sources.len()));
        for (result, terms) in results.iter().enumerate() {
            for &(source, weight) in terms {
                let column = columns[source as usize - first].expect("each source has a column");
                weights[(result, column)] += weight;
            }
        }
        Self::Dense { sources, weights }
    }

    /// Adds its sum to each of the `results`.
    pub fn forward(&self, values: &[Row], results: &mut [Row], scratch: &mut Vec<Row>) {
        match self {
            Self::Dense { sources, weights } => {
                scratch.clear();
                scratch.extend(sources.iter().map(|&source| values[source as usize]));
                general_mat_mul(1.0, weights, &aview2(scratch), 1.0, &mut aview_mut2(results));
            }
            Self::Sparse(all) => dispatch!(Level::new(), _ => {
                for (terms, result) in all.iter().zip(results.iter_mut()) {
                    let mut sum = *result;
                    for &(source, weight) in terms {
                        add_scaled(&mut sum, weight, &values[source as usize]);
                    }
                    *result = sum;
                }
            }),
        }
    }

    /// Adds to the coefficient of each source what it gets through those of the `results`.
    pub fn backward(&self, results: &[Row], coefficients: &mut [Row], scratch: &mut Vec<Row>) {
        match self {
            Self::Dense { sources, weights } => {
                scratch.resize(sources.len(), [0.0; WIDTH]);
                general_mat_mul(1.0, &weights.t(), &aview2(results), 0.0, &mut aview_mut2(scratch));
                dispatch!(Level::new(), _ => {
                    for (&source, sum) in sources.iter().zip(scratch.iter()) {
                        add_scaled(&mut coefficients[source as usize], 1.0, sum);
                    }
                });
            }
            Self::Sparse(all) => dispatch!(Level::new(), _ => {
                for (terms, &own) in all.iter().zip(results) {
                    for &(source, weight) in terms {
                        add_scaled(&mut coefficients[source as usize], weight, &own);
                    }
                }
            }),
        }
    }
}

#[inline(always)]
fn add_scaled(sums: &mut Row, weight: f32, row: &Row) {
    for lane in 0..WIDTH {
        sums[lane] += weight * row[lane];
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn dense_and_sparse_products_are_the_sums_of_their_terms() {
        let mut rng = fastrand::Rng::with_seed(0);
        for (terms, is_dense) in [(30, true), (2, false)] {
            let mut term = |_| (rng.u32(5..40), f32::from(rng.i8(-9..9)));
            let results =
                Vec::from_iter((0..12).map(|_| Vec::from_iter((0..terms).map(&mut term))));
            let matrix = Matrix::new(results.clone());
            assert_eq!(matches!(matrix, Matrix::Dense { .. }), is_dense);

            let given = Vec::from_iter((0..40).map(|_| [(); WIDTH].map(|()| rng.i8(-9..9).into())));
            let (mut sums, mut passed) = (given[..12].to_vec(), given.clone());
            let (mut true_sums, mut true_passed) = (sums.clone(), passed.clone());
            for (result, terms) in results.iter().enumerate() {
                for &(source, weight) in terms {
                    add_scaled(&mut true_sums[result], weight, &given[source as usize]);
                    add_scaled(&mut true_passed[source as usize], weight, &given[result]);
                }
            }
            matrix.forward(&given, &mut sums, &mut Vec::new());
            matrix.backward(&given[..12], &mut passed, &mut Vec::new());
            assert_eq!((sums, passed), (true_sums, true_passed));
        }
    }
}
