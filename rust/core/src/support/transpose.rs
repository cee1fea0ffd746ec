//! Swapping the rows and the columns of a matrix, a square of SIMD lanes at a time.

use std::slice::{from_raw_parts, from_raw_parts_mut};

use ndarray::{Array2, ArrayView2, ArrayViewMut2, Axis};

use super::simd::{Lanes, MAX_LANES, Simd, kernel};

/// `matrix` transposed, with its new rows contiguous.
pub fn transposed(matrix: ArrayView2<f32>) -> Array2<f32> {
    if !has_contiguous_rows(&matrix) || matrix.nrows() == 1 {
        return matrix.t().as_standard_layout().into_owned();
    }
    let mut out = Array2::zeros((matrix.ncols(), matrix.nrows()));
    transpose_into(matrix.reborrow(), out.view_mut());
    out
}

kernel! {
    /// Both have contiguous rows.
    pub fn transpose_into<'a>(simd: S, matrix: ArrayView2<'a, f32>, out: ArrayViewMut2<'a, f32>) {
        let (mut out, (height, width), lanes) = (out, matrix.dim(), Lanes::<S>::COUNT);
        assert!(out.dim() == (width, height) && has_contiguous_rows(&matrix) && has_contiguous_rows(&out));
        let (from, to) = ((matrix.as_ptr(), matrix.strides()[0]), (out.as_mut_ptr(), out.strides()[0]));
        for top in (0..height).step_by(lanes) {
            for left in (0..width).step_by(lanes) {
                let (rows, columns) = (lanes.min(height - top), lanes.min(width - left));
                let (mut square, mut start) = ([Lanes::splat(simd, 0.0); MAX_LANES], top as isize * from.1);
                for (row, vector) in square[..lanes].iter_mut().enumerate() {
                    // SAFETY: these are `columns` values from `left` on, in a row of `matrix`.
                    *vector = Lanes::load_partial(simd, unsafe { from_raw_parts(from.0.offset(start).add(left), columns) });
                    start += if row + 1 < rows { from.1 } else { 0 };
                }
                let square = transpose(square);
                for (column, vector) in square[..lanes].iter().enumerate() {
                    if column < columns {
                        let start = (left + column) as isize * to.1;
                        // SAFETY: these are `rows` values from `top` on, in a row of `out`.
                        vector.store_partial(unsafe { from_raw_parts_mut(to.0.offset(start).add(top), rows) });
                    }
                }
            }
        }
    }
}

pub(super) fn has_contiguous_rows(matrix: &ndarray::ArrayRef2<f32>) -> bool {
    matrix.is_empty() || matrix.ncols() == 1 || matrix.stride_of(Axis(1)) == 1
}

/// Swaps the rows and the lanes of the first [`Lanes::COUNT`] vectors.
#[inline(always)]
fn transpose<S: Simd>(square: [Lanes<S>; MAX_LANES]) -> [Lanes<S>; MAX_LANES] {
    // Unrolled by hand, since in a loop the vectors would not stay in registers.
    shuffle::<S, 16>(shuffle::<S, 8>(shuffle::<S, 4>(shuffle::<S, 2>(square))))
}

/// Interleaves the two halves of a square that has at least `SIDE` lanes.
#[inline(always)]
fn shuffle<S: Simd, const SIDE: usize>(square: [Lanes<S>; MAX_LANES]) -> [Lanes<S>; MAX_LANES] {
    let (half, mut out) = (Lanes::<S>::COUNT / 2, square);
    macro_rules! pairs {
        ($($pair:literal)*) => { $(if $pair < half && SIDE <= 2 * half {
            [out[2 * $pair], out[2 * $pair + 1]] = square[$pair].interleaved(square[$pair + half]);
        })* };
    }
    pairs!(0 1 2 3 4 5 6 7);
    out
}

/// The sum of each of [`Lanes::COUNT`] vectors, in a lane each. Overwrites them.
#[inline(always)]
pub fn sums<S: Simd>(vectors: &mut [Lanes<S>]) -> Lanes<S> {
    for half in (0..Lanes::<S>::COUNT.ilog2()).rev().map(|level| 1 << level) {
        for at in 0..half {
            let [low, high] = vectors[at].interleaved(vectors[at + half]);
            vectors[at] = low + high;
        }
    }
    vectors[0]
}
