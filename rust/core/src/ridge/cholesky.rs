//! Solving a positive definite system by its factors `U' U`. Halving it again and again leaves only matrix products.

use ndarray::{ArrayView2, ArrayViewMut2, Axis, s};
use rayon::prelude::*;

use crate::Result;
use crate::support::matrix::{TILE_ROWS, subtract_product};
use crate::support::pool;
use crate::support::simd::kernel;

/// Rows that one thread updates at once.
const STRIP: usize = 16 * TILE_ROWS;

/// Replaces `targets` by `(gram + penalty)^-1 targets`. It reads the upper triangle of `gram`, and overwrites it.
pub fn solve(mut gram: ArrayViewMut2<f32>, penalty: f32, mut targets: ArrayViewMut2<f32>) -> Result<()> {
    gram.diag_mut().map_inplace(|value| *value += penalty);
    factor(gram.view_mut(), targets.view_mut())?;
    substitute_back(gram.view(), targets)
}

/// Where `rows` are halved: into whole tiles, if there are several.
fn half(rows: usize) -> usize {
    if rows > TILE_ROWS { (rows / 2).next_multiple_of(TILE_ROWS) } else { rows / 2 }
}

/// Turns some `rows`, from the diagonal on, into those of `U`, and their `targets` into `U'^-1 targets`.
fn factor(mut rows: ArrayViewMut2<f32>, mut targets: ArrayViewMut2<f32>) -> Result<()> {
    if rows.nrows() == 1 {
        let scale = rows[(0, 0)].sqrt().recip();
        scale_row(rows.view_mut(), scale);
        scale_row(targets.view_mut(), scale);
        return Ok(());
    }
    let middle = half(rows.nrows());
    let ((mut top, rest), (mut known, mut targets)) =
        (rows.split_at(Axis(0), middle), targets.split_at(Axis(0), middle));
    factor(top.view_mut(), known.view_mut())?;
    let (top, known, mut rest) =
        (top.slice(s![.., middle..]), known.view(), rest.slice_move(s![.., middle..]));
    let update = |(index, (mut strip, targets)): (usize, (ArrayViewMut2<f32>, ArrayViewMut2<f32>))| {
        let top = top.slice(s![.., index * STRIP..]);
        let own = top.slice(s![.., ..strip.nrows()]).reversed_axes();
        subtract_product(own, top, strip.slice_mut(s![.., index * STRIP..]));
        subtract_product(own, known, targets);
        pool::checkpoint()
    };
    let strips = rest.axis_chunks_iter_mut(Axis(0), STRIP).into_par_iter();
    strips
        .zip(targets.axis_chunks_iter_mut(Axis(0), STRIP))
        .enumerate()
        .with_max_len(1)
        .try_for_each(update)?;
    factor(rest, targets)
}

fn substitute_back(factor: ArrayView2<f32>, targets: ArrayViewMut2<f32>) -> Result<()> {
    if factor.nrows() == 1 {
        scale_row(targets, factor[(0, 0)].recip());
        return Ok(());
    }
    let middle = half(factor.nrows());
    let (mut top, mut rest) = targets.split_at(Axis(0), middle);
    substitute_back(factor.slice(s![middle.., middle..]), rest.view_mut())?;
    let (corner, known) = (factor.slice(s![..middle, middle..]), rest.view());
    let strips = top.axis_chunks_iter_mut(Axis(0), STRIP).into_par_iter();
    strips.zip(corner.axis_chunks_iter(Axis(0), STRIP)).try_for_each(|(strip, rows)| {
        subtract_product(rows, known, strip);
        pool::checkpoint()
    })?;
    substitute_back(factor.slice(s![..middle, ..middle]), top)
}

kernel! {
    fn scale_row<'a>(_simd: S, row: ArrayViewMut2<'a, f32>, scale: f32) {
        row.into_slice().expect("the row is contiguous").iter_mut().for_each(|value| *value *= scale);
    }
}
