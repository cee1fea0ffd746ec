//! Matrix products that read their factors where they lie.
//!
//! Most matrices here have a few dozen rows, and a BLAS spends half its time on packing those.

use std::slice::{from_raw_parts, from_raw_parts_mut};

use ndarray::{Array2, ArrayView2, ArrayViewMut2, Axis, s};

use super::simd::{Lanes, Simd, kernel};
use super::transpose::{has_contiguous_rows, transposed};

/// Rows of the result that are summed at once.
const TILE_ROWS: usize = 6;
/// Terms that are summed at once, so that their part of the right factor stays in the cache.
const TERMS: usize = 160;
/// Instants of [`gram`]'s rows that are transposed at once.
const STRETCH: usize = 2 * TERMS;

/// The product of two matrices.
pub fn product(left: ArrayView2<f32>, right: ArrayView2<f32>) -> Array2<f32> {
    let mut out = Array2::zeros((left.nrows(), right.ncols()));
    if has_contiguous_rows(&right) {
        add_product(left, right, out.view_mut());
    } else {
        add_product(left, transposed(right.t()).view(), out.view_mut());
    }
    out
}

/// The product of each pair of `rows`.
pub fn gram(rows: ArrayView2<f32>) -> Array2<f32> {
    const STRIP: usize = 4 * TILE_ROWS;
    let mut out = Array2::zeros((rows.nrows(), rows.nrows()));
    for stretch in rows.axis_chunks_iter(Axis(1), STRETCH) {
        let columns = transposed(stretch);
        for (index, strip) in stretch.axis_chunks_iter(Axis(0), STRIP).enumerate() {
            let first = index * STRIP;
            let out = out.slice_mut(s![first..first + strip.nrows(), first..]);
            add_product(strip, columns.slice(s![.., first..]), out);
        }
    }
    mirror(out.view_mut());
    out
}

/// Copies the upper triangle of a square matrix to the lower one.
fn mirror(mut square: ArrayViewMut2<f32>) {
    let size = square.nrows();
    let values = square.as_slice_mut().expect("a new array");
    for row in 1..size {
        let (above, rest) = values.split_at_mut(row * size);
        rest.iter_mut().zip(above.chunks_exact(size)).for_each(|(slot, other)| *slot = other[row]);
    }
}

/// The left and the right factor, and the sums that their product is added to. The last two have contiguous rows.
struct Operands<'a>(ArrayView2<'a, f32>, ArrayView2<'a, f32>, ArrayViewMut2<'a, f32>);

pub fn add_product(left: ArrayView2<f32>, right: ArrayView2<f32>, out: ArrayViewMut2<f32>) {
    kernel! {
        fn add<'a>(simd: S, operands: Operands<'a>) { accumulate(simd, operands) }
    }
    add(Operands(left.reborrow(), right.reborrow(), out.reborrow()));
}

/// Adds each term of the product to its sum, in the order of the terms.
#[inline(always)]
fn accumulate<S: Simd>(simd: S, mut operands: Operands) {
    let Operands(left, right, out) = &operands;
    let ((height, terms), width, lanes) = (left.dim(), right.ncols(), Lanes::<S>::COUNT);
    assert!(right.nrows() == terms && out.dim() == (height, width), "the shapes do not fit");
    assert!(has_contiguous_rows(right) && has_contiguous_rows(out), "the rows are not contiguous");
    let widest = if S::REGISTER_COUNT >= 32 { 4 } else { 2 };
    for first in (0..terms).step_by(TERMS) {
        let terms = first..terms.min(first + TERMS);
        let mut column = 0;
        while column < width {
            let vectors = match (width - column).div_ceil(lanes) {
                // A tile that is one vector wide stalls on the latency of its sums.
                5 if widest == 4 => 3,
                vectors => vectors.min(widest),
            };
            for row in (0..height).step_by(TILE_ROWS) {
                let (operands, corner, terms) = (&mut operands, (row, column), terms.clone());
                // SAFETY: the shapes and the strides are checked above, and each of the vectors starts within a row.
                unsafe {
                    match vectors {
                        4 if widest == 4 => tile::<S, 4>(simd, operands, corner, terms),
                        3 if widest == 4 => tile::<S, 3>(simd, operands, corner, terms),
                        2 => tile::<S, 2>(simd, operands, corner, terms),
                        _ => tile::<S, 1>(simd, operands, corner, terms),
                    }
                }
            }
            column += vectors * lanes;
        }
    }
}

/// Rows past the last repeat it, and the last vector ends with the row.
#[inline(always)]
unsafe fn tile<S: Simd, const VECTORS: usize>(
    simd: S,
    Operands(left, right, out): &mut Operands,
    (top, column): (usize, usize),
    terms: std::ops::Range<usize>,
) {
    let (lanes, zero) = (Lanes::<S>::COUNT, Lanes::splat(simd, 0.0));
    let width = (out.ncols() - column).min(VECTORS * lanes);
    let (mut lefts, mut outs) = ([left.as_ptr(); TILE_ROWS], [out.as_mut_ptr(); TILE_ROWS]);
    let mut sums = [[zero; VECTORS]; TILE_ROWS];
    // SAFETY: the caller vouches for `top`, `column` and `terms`, and no index passes the last row or `width`.
    unsafe {
        for row in 0..TILE_ROWS {
            let at = (top + row).min(out.nrows() - 1) as isize;
            lefts[row] = lefts[row].offset(at * left.strides()[0]);
            outs[row] = outs[row].offset(at * out.strides()[0]).add(column);
            sums[row] = vectors(simd, outs[row], width);
        }
        let (step, rights, stride) = (left.strides()[1], right.as_ptr().add(column), right.strides()[0]);
        for at in terms.start as isize..terms.end as isize {
            let values = vectors::<S, VECTORS>(simd, rights.offset(at * stride), width);
            for (sums, left) in sums.iter_mut().zip(lefts) {
                let factor = zero.like(*left.offset(at * step));
                for (sum, value) in sums.iter_mut().zip(values) {
                    *sum = factor.mul_add(value, *sum);
                }
            }
        }
        for (sums, out) in sums.into_iter().zip(outs) {
            for (vector, sum) in sums.into_iter().enumerate() {
                let length = if vector + 1 < VECTORS { lanes } else { width - vector * lanes };
                sum.store_partial(from_raw_parts_mut(out.add(vector * lanes), length));
            }
        }
    }
}

/// The `width` values from `start`, of which only the last vector may be short.
#[inline(always)]
unsafe fn vectors<S: Simd, const VECTORS: usize>(
    simd: S,
    start: *const f32,
    width: usize,
) -> [Lanes<S>; VECTORS] {
    let (lanes, mut values) = (Lanes::<S>::COUNT, [Lanes::splat(simd, 0.0); VECTORS]);
    for (vector, value) in values.iter_mut().enumerate() {
        let length = if vector + 1 < VECTORS { lanes } else { width - vector * lanes };
        // SAFETY: the caller vouches for `width` values.
        *value = Lanes::load_partial(simd, unsafe { from_raw_parts(start.add(vector * lanes), length) });
    }
    values
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn products_agree_with_ndarray_at_any_shape_and_order() {
        let filled = |shape| Array2::from_shape_fn(shape, |(a, b)| ((a * 31 + b * b) % 17) as f32 - 8.0);
        for (height, terms, width) in [(1, 1, 1), (5, 0, 3), (7, 3, 17), (30, 333, 70), (13, 9, 131)] {
            let (left, right) = (filled((height, terms)), filled((terms, width)));
            let expected = left.dot(&right);
            assert_eq!(product(left.view(), right.view()), expected);
            assert_eq!(product(right.t(), left.t()), expected.t());
            assert_eq!(gram(left.view()), left.dot(&left.t()));
        }
    }
}
