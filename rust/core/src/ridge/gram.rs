//! The products of all pairs of rows, in whole numbers.
//!
//! `(a - m) . (b - m) = a . (b - SHIFT) + a . (SHIFT - m) + m . (m - b)`, of which only the first term depends on the pair.

use ndarray::{Array2, Array3, ArrayView2, ArrayViewMut2, Axis, s};
use rayon::prelude::*;

use super::words::{SHIFT, Words};
use super::{Centred, bytes};
use crate::Result;
use crate::extract::zeros;
use crate::support::matrix::{Operands, mirror, transposed};
use crate::support::pool;
use crate::support::simd::kernel;

/// The result is worked out in tiles of this many rows and columns.
const STRIP: usize = 3 * PANEL;
const PANEL: usize = 64;
/// More features could overflow a sum.
const MOST_FEATURES: usize = 1 << 15;

/// Shaped (mix, row, row): the sum of the blocks' Gram matrices, times their factors in each row of `mixes`.
pub fn grams(blocks: &[Centred], mixes: ArrayView2<f32>) -> Result<Array3<f32>> {
    let mut grams = upper_grams(blocks, mixes)?;
    grams.outer_iter_mut().into_par_iter().for_each(mirror);
    Ok(grams)
}

/// The same, but only right on and above the diagonal.
pub fn upper_grams(blocks: &[Centred], mixes: ArrayView2<f32>) -> Result<Array3<f32>> {
    let (count, words) = (blocks[0].rows.nrows(), Words::best());
    let mut grams = zeros((mixes.nrows(), count, count))?;
    for (block, factors) in blocks.iter().zip(mixes.columns()).filter(|(_, factors)| factors.sum() != 0.0) {
        assert!(block.rows.ncols() <= MOST_FEATURES, "a family has at most 20,000 features");
        let panels = block.rows.axis_chunks_iter(Axis(0), PANEL).into_par_iter();
        let panels: Vec<_> = panels
            .map(|rows| (transposed(packed(rows, SHIFT, words).view()), own_terms(rows, bytes(block.mean))))
            .collect();
        let strips = grams.axis_chunks_iter_mut(Axis(1), STRIP).into_par_iter();
        let strips = strips.zip(block.rows.axis_chunks_iter(Axis(0), STRIP)).enumerate().with_max_len(1);
        strips.try_for_each(|(strip, (mut grams, rows))| {
            let (left, first) = (packed(rows, 0, words), strip * STRIP / PANEL);
            let terms: Vec<_> =
                panels[first..].iter().flat_map(|panel| &panel.1).take(rows.nrows()).collect();
            let mut sums = Array2::zeros((rows.nrows(), PANEL));
            for (panel, (right, others)) in panels.iter().enumerate().skip(first) {
                // The first panels lie below the diagonal for the later rows.
                let height = rows.nrows().min((panel + 1 - first) * PANEL);
                let mut sums = sums.slice_mut(s![..height, ..others.len()]);
                for (row, [own, _]) in sums.outer_iter_mut().zip(terms.iter().copied()) {
                    let slots = row.into_slice().expect("a contiguous row").iter_mut().zip(others);
                    slots.for_each(|(slot, [_, other])| *slot = bytemuck::cast(own.wrapping_add(*other)));
                }
                words.add_product(Operands(left.slice(s![..height, ..]), right.view(), sums.view_mut()));
                for (mut gram, &factor) in
                    grams.outer_iter_mut().zip(factors).filter(|(_, factor)| **factor != 0.0)
                {
                    let columns = panel * PANEL..panel * PANEL + others.len();
                    add_scaled(sums.view(), factor, gram.slice_mut(s![..height, columns]));
                }
            }
            pool::checkpoint()
        })?;
    }
    Ok(grams)
}

fn packed(rows: ArrayView2<u8>, shift: u8, words: Words) -> Array2<f32> {
    let mut packed = Array2::zeros((rows.nrows(), rows.ncols().div_ceil(words.features())));
    for (out, row) in packed.outer_iter_mut().zip(rows.outer_iter()) {
        words.pack(bytes(row), shift, out.into_slice().expect("a new row"));
    }
    packed
}

kernel! {
    /// What each row adds to a product as its left factor, and as its right one.
    fn own_terms<'a>(_simd: S, rows: ArrayView2<'a, u8>, mean: &'a [u8]) -> Vec<[i32; 2]> {
        let square: i32 = mean.iter().map(|&mean| i32::from(mean).pow(2)).sum();
        let mut terms = Vec::with_capacity(rows.nrows());
        for row in rows.outer_iter() {
            let (mut sum, mut along) = (0, 0);
            for (&value, &mean) in bytes(row).iter().zip(mean) {
                sum += i32::from(value);
                along += i32::from(value) * i32::from(mean);
            }
            terms.push([i32::from(SHIFT) * sum - along, square - along]);
        }
        terms
    }
}

kernel! {
    fn add_scaled<'a>(_simd: S, sums: ArrayView2<'a, f32>, factor: f32, out: ArrayViewMut2<'a, f32>) {
        for (out, sums) in out.into_outer_iter_mut().zip(sums.outer_iter()) {
            let pairs = out.into_slice().expect("a contiguous row").iter_mut().zip(sums.to_slice().expect("a contiguous row"));
            pairs.for_each(|(out, sum)| *out += factor * sum.to_bits().cast_signed() as f32);
        }
    }
}
