//! Products of the bytes with floats. The bytes become floats in the registers, and the mean is taken out afterwards.

use ndarray::{Array2, ArrayView2, ArrayViewMut2, Axis, s};
use rayon::prelude::*;

use super::{Centred, bytes};
use crate::Result;
use crate::support::pool;
use crate::support::simd::{Lanes, MAX_LANES, Simd, kernel, padded};
use crate::support::transpose::transposed;

/// Vectors of bytes, and columns of floats, that are multiplied at once.
const VECTORS: usize = 3;
const COLUMNS: usize = 4;
/// Rows that stay in the cache while each column meets them.
const BATCH: usize = 64 * VECTORS;
/// Rows that are read side by side. The processor foresees no more streams.
const STREAMS: usize = 16;

impl Centred<'_> {
    /// `X weights`.
    pub fn times(&self, weights: ArrayView2<f32>) -> Result<Array2<f32>> {
        let (features, count) = weights.dim();
        let mut columns = Array2::zeros((count.next_multiple_of(COLUMNS), padded(features)));
        columns.slice_mut(s![..count, ..features]).assign(&transposed(weights));
        let mut out = Array2::zeros((self.rows.nrows(), columns.nrows()));
        let batches = out.axis_chunks_iter_mut(Axis(0), BATCH).into_par_iter();
        batches.zip(self.rows.axis_chunks_iter(Axis(0), BATCH)).try_for_each(|(out, rows)| {
            write_products(rows, &columns, out);
            pool::checkpoint()
        })?;
        Ok(&out.slice(s![.., ..count]) - self.mean.mapv(f32::from).dot(&weights))
    }

    /// `shares' X`, shaped (column of `shares`, feature).
    pub fn combined(&self, shares: ArrayView2<f32>) -> Result<Array2<f32>> {
        let mut out =
            sum_rows(self.rows, shares)?.slice_move(s![..shares.ncols(), ..self.mean.len()]).to_owned();
        let mean = self.mean.mapv(f32::from);
        out.outer_iter_mut()
            .zip(shares.sum_axis(Axis(0)))
            .for_each(|(mut row, total)| row.scaled_add(-total, &mean));
        Ok(out)
    }
}

/// Padded to whole tiles. Halving fixes the order of the sum.
fn sum_rows(rows: ArrayView2<u8>, shares: ArrayView2<f32>) -> Result<Array2<f32>> {
    if rows.nrows() > 8 * BATCH {
        let ((top, rest), (first, second)) =
            (rows.split_at(Axis(0), rows.nrows() / 2), shares.split_at(Axis(0), rows.nrows() / 2));
        let (top, rest) = rayon::join(|| sum_rows(top, first), || sum_rows(rest, second));
        return Ok(top? + rest?);
    }
    let shape =
        (shares.ncols().next_multiple_of(COLUMNS), rows.ncols().next_multiple_of(VECTORS * MAX_LANES));
    let mut out = Array2::zeros(shape);
    for (rows, shares) in rows.axis_chunks_iter(Axis(0), BATCH).zip(shares.axis_chunks_iter(Axis(0), BATCH)) {
        pool::checkpoint()?;
        add_rows(rows.reborrow(), shares.reborrow(), out.as_slice_mut().expect("a new array"), shape.1);
    }
    Ok(out)
}

kernel! {
    fn write_products<'a>(simd: S, rows: ArrayView2<'a, u8>, columns: &'a Array2<f32>, out: ArrayViewMut2<'a, f32>) {
        let (mut out, width, lanes, zero) = (out, columns.ncols(), Lanes::<S>::COUNT, Lanes::splat(simd, 0.0));
        let groups = columns.as_slice().expect("a new array").chunks_exact(COLUMNS * width);
        for (group, columns) in groups.enumerate() {
            for top in (0..rows.nrows()).step_by(VECTORS) {
                let mut own = [&[][..]; VECTORS];
                for (row, own) in (top..).zip(&mut own) {
                    *own = &bytes(rows.index_axis_move(Axis(0), row.min(rows.nrows() - 1)))[..rows.ncols()];
                }
                let mut sums = [[zero; VECTORS]; COLUMNS];
                for at in (0..rows.ncols()).step_by(lanes) {
                    let mut values = [zero; VECTORS];
                    for (value, own) in values.iter_mut().zip(own) {
                        *value = floats(simd, own, at);
                    }
                    for (column, sums) in sums.iter_mut().enumerate() {
                        multiply_add(values, Lanes::load(simd, columns, column * width + at), sums);
                    }
                }
                for (column, sums) in sums.into_iter().enumerate() {
                    for (row, sum) in (top..rows.nrows()).zip(sums) {
                        out[(row, group * COLUMNS + column)] = sum.sum();
                    }
                }
            }
        }
    }
}

kernel! {
    /// `out` has rows of `width` values.
    fn add_rows<'a>(simd: S, rows: ArrayView2<'a, u8>, shares: ArrayView2<'a, f32>, out: &'a mut [f32], width: usize) {
        let (lanes, zero) = (Lanes::<S>::COUNT, Lanes::splat(simd, 0.0));
        for (out, shares) in out.chunks_exact_mut(COLUMNS * width).zip(shares.axis_chunks_iter(Axis(1), COLUMNS)) {
            let share = |row, column| shares.get((row, column)).copied().unwrap_or(0.0);
            let terms = rows.outer_iter().enumerate().map(|(row, own)| (bytes(own), std::array::from_fn(|column| share(row, column))));
            for terms in terms.collect::<Vec<(_, [f32; COLUMNS])>>().chunks(STREAMS) {
                for at in (0..rows.ncols()).step_by(VECTORS * lanes) {
                    let mut sums = [[zero; VECTORS]; COLUMNS];
                    for (own, shares) in terms {
                        let mut values = [zero; VECTORS];
                        for (vector, value) in values.iter_mut().enumerate() {
                            *value = floats(simd, own, at + vector * lanes);
                        }
                        for (sums, &share) in sums.iter_mut().zip(shares) {
                            multiply_add(values, zero.like(share), sums);
                        }
                    }
                    for (column, sums) in sums.into_iter().enumerate() {
                        for (vector, sum) in sums.into_iter().enumerate() {
                            let place = column * width + at + vector * lanes;
                            (Lanes::load(simd, out, place) + sum).store(out, place);
                        }
                    }
                }
            }
        }
    }
}

#[inline(always)]
fn multiply_add<S: Simd>(values: [Lanes<S>; VECTORS], factor: Lanes<S>, sums: &mut [Lanes<S>; VECTORS]) {
    for (sum, value) in sums.iter_mut().zip(values) {
        *sum = value.mul_add(factor, *sum);
    }
}

/// The bytes of `row` from `at` on, with zeros past its end.
#[inline(always)]
fn floats<S: Simd>(simd: S, row: &[u8], at: usize) -> Lanes<S> {
    let (lanes, mut own, mut values) = (Lanes::<S>::COUNT, [0; MAX_LANES], [0.0; MAX_LANES]);
    match row.get(at..at + lanes) {
        Some(whole) => own[..lanes].copy_from_slice(whole),
        None => own = last_bytes(row, at),
    }
    for lane in 0..lanes {
        values[lane] = f32::from(own[lane]);
    }
    Lanes::load(simd, &values, 0)
}

#[cold]
fn last_bytes(row: &[u8], at: usize) -> [u8; MAX_LANES] {
    std::array::from_fn(|lane| row.get(at + lane).copied().unwrap_or(0))
}
