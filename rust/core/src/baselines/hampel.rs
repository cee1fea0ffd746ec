//! The Hampel filter: a sample more than three robust standard deviations (1.4826 times the median absolute
//! deviation) from the median of its window is replaced by that median.

use ndarray::{Array2, ArrayView2};
use rayon::prelude::*;

use crate::support::simd::{Lanes, Simd, kernel, padded};

const WINDOW: usize = 9;
const REACH: usize = WINDOW / 2;
const LIMIT: f32 = 3.0 * 1.4826;

/// Filters each row of `series`. Windows are centred, and the ends are mirrored.
pub fn hampel(series: ArrayView2<f32>) -> Array2<f32> {
    let length = series.ncols();
    let mut filtered = series.as_standard_layout().into_owned();
    let rows = filtered.as_slice_mut().expect("the layout is standard").par_chunks_mut(length.max(1));
    rows.for_each_init(
        || vec![0.0; padded(length) + 2 * REACH],
        |extended, row| {
            extended[REACH..REACH + length].copy_from_slice(row);
            for step in 1..=REACH {
                let inward = step.min(length - 1);
                extended[REACH - step] = row[inward];
                extended[REACH + length - 1 + step] = row[length - 1 - inward];
            }
            filter_row(extended, row);
        },
    );
    filtered
}

kernel! {
    fn filter_row<'a>(simd: S, extended: &'a [f32], row: &'a mut [f32]) {
        for (block, filtered) in row.chunks_mut(Lanes::<S>::COUNT).enumerate() {
            let mut window = [Lanes::splat(simd, 0.0); WINDOW];
            for (offset, sample) in window.iter_mut().enumerate() {
                *sample = Lanes::load(simd, extended, block * Lanes::<S>::COUNT + offset);
            }
            let (sample, middle) = (window[REACH], median(window));
            for value in &mut window {
                *value = (*value - middle).abs();
            }
            middle.if_else(window[REACH].above(median(window) * LIMIT), sample).store_partial(filtered);
        }
    }
}

/// Bubbles the smaller half to the front, with no branches.
#[inline(always)]
fn median<S: Simd>(mut values: [Lanes<S>; WINDOW]) -> Lanes<S> {
    for settled in 0..=REACH {
        for i in (settled..WINDOW - 1).rev() {
            (values[i], values[i + 1]) = (values[i].min(values[i + 1]), values[i].max(values[i + 1]));
        }
    }
    values[REACH]
}
