//! The large steps of ridge regression on features that are stored as bytes.
//!
//! With `X` the rows less their rounded mean, these are `X X'`, `X W`, `U' X`, and the solution of a dual system.

mod cholesky;
mod gram;
mod products;
mod words;

use ndarray::{Array1, Array3, ArrayView1, ArrayView2, Axis};

pub use cholesky::solve;

use crate::Result;
use crate::support::matrix::mirror;
use crate::support::pages::zeros;
use crate::support::simd::kernel;

/// Rows of features, and the mean that they are counted from. Both have their features contiguous.
#[derive(Clone, Copy)]
pub struct Centred<'a> {
    pub rows: ArrayView2<'a, u8>,
    pub mean: ArrayView1<'a, u8>,
}

/// Shaped (mix, row, row): the sum of the blocks' Gram matrices, times their factors in each row of `mixes`.
pub fn grams(blocks: &[Centred], mixes: ArrayView2<f32>) -> Result<Array3<f32>> {
    let count = blocks[0].rows.nrows();
    let mut grams = zeros((mixes.nrows(), count, count))?;
    gram::each_gram(blocks, mixes, |mix, upper| {
        let mut gram = grams.index_axis_mut(Axis(0), mix);
        gram.assign(&upper);
        mirror(gram);
        Ok(())
    })?;
    Ok(grams)
}

/// Shaped (mix, row, target): the solution for each of [`grams`] with its penalty.
pub fn duals(
    blocks: &[Centred],
    mixes: ArrayView2<f32>,
    targets: ArrayView2<f32>,
    penalties: &[f32],
) -> Result<Array3<f32>> {
    let mut duals = zeros((mixes.nrows(), targets.nrows(), targets.ncols()))?;
    duals.assign(&targets);
    gram::each_gram(blocks, mixes, |mix, gram| {
        solve(gram, penalties[mix], duals.index_axis_mut(Axis(0), mix))
    })?;
    Ok(duals)
}

#[inline(always)]
fn bytes(row: ArrayView1<'_, u8>) -> &[u8] {
    row.to_slice().expect("the features are contiguous")
}

kernel! {
    /// Each feature's rounded mean, and its mean square about that.
    pub fn moments<'a>(_simd: S, rows: ArrayView2<'a, u8>) -> (Array1<u8>, Array1<f32>) {
        let (mut sums, mut squares) = (vec![0.0; rows.ncols()], vec![0.0; rows.ncols()]);
        // So many squares fit 32 bits.
        for rows in rows.axis_chunks_iter(Axis(0), 1 << 16) {
            let mut totals = [(); 2].map(|()| vec![0_u32; rows.ncols()]);
            for row in rows.outer_iter() {
                let [sums, squares] = &mut totals;
                for ((sum, square), &value) in sums.iter_mut().zip(squares).zip(bytes(row)) {
                    *sum += u32::from(value);
                    *square += u32::from(value).pow(2);
                }
            }
            for (all, totals) in [&mut sums, &mut squares].into_iter().zip(totals) {
                all.iter_mut().zip(totals).for_each(|(all, total)| *all += f64::from(total));
            }
        }
        let count = rows.nrows() as f64;
        let means: Array1<u8> = sums.iter().map(|sum| (sum / count).round() as u8).collect();
        let spread = |at: usize| (squares[at] - 2.0 * f64::from(means[at]) * sums[at]) / count + f64::from(means[at]).powi(2);
        let spreads = Array1::from_shape_fn(means.len(), |at| spread(at) as f32);
        (means, spreads)
    }
}

#[cfg(test)]
mod tests {
    use ndarray::Array2;

    use super::*;

    #[test]
    fn each_step_agrees_with_floats() {
        for (count, features) in [(1, 1), (7, 6), (150, 701)] {
            let rows =
                Array2::from_shape_fn((count, features), |(a, b)| ((a + 3) * (b + a * 7).pow(2) % 256) as u8);
            let (mean, spreads) = moments(rows.view());
            let (block, floats) = (
                Centred { rows: rows.view(), mean: mean.view() },
                rows.mapv(f32::from) - mean.mapv(f32::from),
            );
            assert!(
                (floats.pow2().mean_axis(Axis(0)).unwrap() - spreads).iter().all(|error| error.abs() < 0.1)
            );
            assert!(floats.mean_axis(Axis(0)).unwrap().iter().all(|mean| mean.abs() <= 0.5));

            let whole = |shape| Array2::from_shape_fn(shape, |(a, b)| ((a + b * b) % 3) as f32 - 1.0);
            let (weights, targets) = (whole((features, 5)), whole((count, 5)));
            assert_eq!(block.times(weights.view()).unwrap(), floats.dot(&weights));
            assert_eq!(block.combined(targets.view()).unwrap(), targets.t().dot(&floats));

            let scale = 1e-4 / features as f32;
            let mixes = ndarray::arr2(&[[scale, 0.0], [0.25 * scale, 0.75 * scale]]);
            let expected = floats.dot(&floats.t()) * scale;
            for mut gram in grams(&[block, block], mixes.view()).unwrap().outer_iter_mut() {
                assert!((&gram - &expected).iter().all(|error| error.abs() < 1e-5));
                let mut duals = targets.clone();
                solve(gram.view_mut(), 0.2, duals.view_mut()).unwrap();
                assert!(
                    (expected.dot(&duals) + 0.2 * duals - &targets).iter().all(|error| error.abs() < 1e-3)
                );
            }
        }
    }
}
