//! The large steps of ridge regression on features that are stored as bytes.
//!
//! With `X` the rows less their rounded mean, these are `X X'`, `X W`, `U' X`, and the solution of a dual system.

mod cholesky;
mod gram;
mod words;

use ndarray::{Array1, Array2, Array3, ArrayView1, ArrayView2, Axis, s};
use rayon::prelude::*;

pub use cholesky::solve;

use crate::Result;
use crate::extract::zeros;
use crate::support::matrix::{TILE_ROWS, add_product, mirror};
use crate::support::pool;
use crate::support::simd::kernel;

/// The rows and the features that are turned into floats at once.
const BATCH: usize = 8 * TILE_ROWS;
const FEATURES: usize = 160;

/// Rows of features, and the mean that they are counted from. Both have their features contiguous.
#[derive(Clone, Copy)]
pub struct Centred<'a> {
    pub rows: ArrayView2<'a, u8>,
    pub mean: ArrayView1<'a, u8>,
}

impl Centred<'_> {
    /// `X weights`. The rows of `weights` are contiguous.
    pub fn times(&self, weights: ArrayView2<f32>) -> Result<Array2<f32>> {
        let mut out = Array2::zeros((self.rows.nrows(), weights.ncols()));
        let batches = out.axis_chunks_iter_mut(Axis(0), BATCH).into_par_iter().enumerate();
        batches.try_for_each_init(Vec::new, |floats, (batch, mut out)| {
            for (part, weights) in weights.axis_chunks_iter(Axis(0), FEATURES).enumerate() {
                add_product(
                    self.tile(batch, part * FEATURES, weights.nrows(), floats),
                    weights,
                    out.view_mut(),
                );
            }
            pool::checkpoint()
        })?;
        Ok(out)
    }

    /// `shares' X`, shaped (column of `shares`, feature).
    pub fn combined(&self, shares: ArrayView2<f32>) -> Result<Array2<f32>> {
        // A shorter stretch of each row would wait for memory.
        const WIDTH: usize = 512;
        let mut out = Array2::zeros((shares.ncols(), self.rows.ncols()));
        let parts = out.axis_chunks_iter_mut(Axis(1), WIDTH).into_par_iter().enumerate();
        parts.try_for_each_init(Vec::new, |floats, (part, mut out)| {
            shares.axis_chunks_iter(Axis(0), BATCH).enumerate().try_for_each(|(batch, shares)| {
                add_product(shares.t(), self.tile(batch, part * WIDTH, out.ncols(), floats), out.view_mut());
                pool::checkpoint()
            })
        })?;
        Ok(out)
    }

    /// `count` features of a batch from the `first` on, as floats.
    fn tile<'f>(
        &self,
        batch: usize,
        first: usize,
        count: usize,
        floats: &'f mut Vec<f32>,
    ) -> ArrayView2<'f, f32> {
        let rows = self
            .rows
            .slice(s![batch * BATCH..self.rows.nrows().min((batch + 1) * BATCH), first..first + count]);
        floats.resize(rows.len(), 0.0);
        convert(rows, bytes(self.mean.slice(s![first..first + count])), floats);
        ArrayView2::from_shape(rows.dim(), floats).expect("a float for each byte")
    }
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
    fn convert<'a>(_simd: S, rows: ArrayView2<'a, u8>, mean: &'a [u8], floats: &'a mut [f32]) {
        for (floats, row) in floats.chunks_exact_mut(mean.len()).zip(rows.outer_iter()) {
            for ((float, &value), &mean) in floats.iter_mut().zip(bytes(row)).zip(mean) {
                *float = (i32::from(value) - i32::from(mean)) as f32;
            }
        }
    }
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
