//! The products of all pairs of rows, in whole numbers.
//!
//! `(a - m) . (b - m) = a . (b - SHIFT) + a . (SHIFT - m) + m . (m - b)`, of which only the first term depends on the pair.

use ndarray::{Array2, ArrayView2, ArrayViewMut2, Axis, Slice, s};
use rayon::prelude::*;

use super::words::{SHIFT, Words};
use super::{Centred, bytes};
use crate::Result;
use crate::support::matrix::Operands;
use crate::support::pages::zeros;
use crate::support::pool;
use crate::support::simd::kernel;
use crate::support::transpose::transposed;

/// The result is worked out in tiles of this many rows and columns.
const STRIP: usize = 3 * PANEL;
const PANEL: usize = 64;
/// More features could overflow a sum.
const MOST_FEATURES: usize = 1 << 15;

/// For each row of `mixes`, `finish` gets its number and the sum of the blocks' Gram matrices times its factors.
///
/// Only the upper triangle is right. A sum is held from its first block to its last, and its memory is used again.
pub fn each_gram(
    blocks: &[Centred],
    mixes: ArrayView2<f32>,
    mut finish: impl FnMut(usize, ArrayViewMut2<f32>) -> Result<()>,
) -> Result<()> {
    let count = blocks[0].rows.nrows();
    let (mut open, mut spare) = (Vec::<(usize, Array2<f32>)>::new(), Vec::new());
    for (at, block) in blocks.iter().enumerate() {
        let is_used =
            |mix: usize, blocks: Slice| mixes.slice(s![mix, blocks]).iter().any(|&factor| factor != 0.0);
        for mix in (0..mixes.nrows()).filter(|&mix| mixes[(mix, at)] != 0.0 && !is_used(mix, (..at).into())) {
            let fresh = || zeros((count, count));
            open.push((mix, spare.pop().map_or_else(fresh, |gram| Ok(cleared(gram)))?));
        }
        let grams = open.iter_mut().map(|(mix, gram)| (mixes[(*mix, at)], gram.view_mut()));
        add_gram(block, grams.filter(|(factor, _)| *factor != 0.0).collect())?;
        for (mix, mut gram) in open.extract_if(.., |(mix, _)| !is_used(*mix, (at + 1..).into())) {
            finish(mix, gram.view_mut())?;
            spare.push(gram);
        }
    }
    Ok(())
}

fn cleared(mut gram: Array2<f32>) -> Array2<f32> {
    gram.outer_iter_mut()
        .into_par_iter()
        .enumerate()
        .for_each(|(at, row)| row.slice_move(s![at..]).fill(0.0));
    gram
}

/// Adds a block's Gram matrix to each of `sums`, times its factor.
fn add_gram(block: &Centred, mut sums: Vec<(f32, ArrayViewMut2<f32>)>) -> Result<()> {
    if sums.is_empty() {
        return Ok(());
    }
    let words = Words::best();
    assert!(block.rows.ncols() <= MOST_FEATURES, "a block has too many features");
    let panels = block.rows.axis_chunks_iter(Axis(0), PANEL).into_par_iter();
    let panels: Vec<_> = panels
        .map(|rows| (transposed(packed(rows, SHIFT, words).view()), own_terms(rows, bytes(block.mean))))
        .collect();
    let mut strips: Vec<Vec<_>> = block.rows.axis_chunks_iter(Axis(0), STRIP).map(|_| Vec::new()).collect();
    for (factor, sum) in &mut sums {
        strips
            .iter_mut()
            .zip(sum.axis_chunks_iter_mut(Axis(0), STRIP))
            .for_each(|(strip, rows)| strip.push((*factor, rows)));
    }
    let strips =
        strips.into_par_iter().zip(block.rows.axis_chunks_iter(Axis(0), STRIP)).enumerate().with_max_len(1);
    strips.try_for_each(|(strip, (mut grams, rows))| {
        let (left, first) = (packed(rows, 0, words), strip * STRIP / PANEL);
        let terms: Vec<_> = panels[first..].iter().flat_map(|panel| &panel.1).take(rows.nrows()).collect();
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
            for (factor, gram) in &mut grams {
                let columns = panel * PANEL..panel * PANEL + others.len();
                add_scaled(sums.view(), *factor, gram.slice_mut(s![..height, columns]));
            }
        }
        pool::checkpoint()
    })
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
