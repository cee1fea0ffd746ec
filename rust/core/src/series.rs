//! Series on one even clock, as the rows of a matrix. A complex series takes two rows: real, then imaginary.

use ndarray::{Array1, Array2, ArrayView2, Axis};

use crate::Complex32;
use crate::smooth::Gaussian;
use crate::support::eigen;
pub use crate::support::matrix::{gram, product};
use crate::support::simd::{Lanes, kernel};
pub use crate::support::transpose::transposed;

/// Shaped (row, time), with time contiguous.
pub type Rows = Array2<f32>;

/// Keeps a quotient finite where nothing moves.
pub const TINY: f32 = 1e-12;
/// A narrower derivative filter than this many frames would be sampled too coarsely.
const MIN_SMOOTHING: f64 = 0.7;

/// How many rows a series takes.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Parts {
    Real = 1,
    Complex = 2,
}

/// A value for each row, shaped to apply to all its instants.
pub fn column(values: Array1<f32>) -> Rows {
    values.insert_axis(Axis(1))
}

/// Each row through `filter`.
pub fn filtered(rows: ArrayView2<f32>, filter: &Gaussian) -> Rows {
    let mut out = Rows::zeros(rows.raw_dim());
    let mut scratch = Vec::new();
    for (row, out) in rows.into_outer_iter().zip(out.outer_iter_mut()) {
        let (row, out) = (row.to_slice().expect("time is contiguous"), out.into_slice().expect("a new row"));
        filter.apply_with(row, out, &mut scratch);
    }
    out
}

/// The filter that gives the change from frame to frame, smoothed over `smoothing_s`.
pub fn derivative(smoothing_s: f64, rate_hz: f64) -> Gaussian {
    Gaussian::new((smoothing_s * rate_hz).max(MIN_SMOOTHING), 1)
}

kernel! {
    /// Takes its mean from each row.
    pub fn centre<'a>(simd: S, rows: &'a mut Rows) {
        for row in rows.outer_iter_mut() {
            let (row, mut total) = (row.into_slice().expect("time is contiguous"), Lanes::splat(simd, 0.0));
            // Counting from the first value keeps a weak motion clear of the rounding in a strong static path.
            let first = row[0];
            row.iter_mut().for_each(|value| *value -= first);
            for values in row.chunks(Lanes::<S>::COUNT) {
                total += Lanes::load_partial(simd, values);
            }
            let mean = total.sum() / row.len() as f32;
            row.iter_mut().for_each(|value| *value -= mean);
        }
    }
}

kernel! {
    /// The power of all rows together at each instant.
    pub fn power<'a>(_simd: S, rows: ArrayView2<'a, f32>) -> Array1<f32> {
        let mut total = vec![0.0; rows.ncols()];
        for row in rows.outer_iter() {
            let row = row.to_slice().expect("time is contiguous");
            total.iter_mut().zip(row).for_each(|(total, value)| *total += value * value);
        }
        total.into()
    }
}

/// The rows of several receivers, one below the other. One that stopped early holds its last value.
pub fn joined(mut receivers: Vec<Rows>) -> Rows {
    if receivers.len() == 1 {
        return receivers.remove(0);
    }
    let frames = receivers.iter().map(Rows::ncols).max().unwrap_or(0);
    let count = receivers.iter().map(Rows::nrows).sum();
    let mut all = Vec::with_capacity(count * frames);
    for row in receivers.iter().flat_map(|rows| rows.outer_iter()) {
        let end = all.len() + frames;
        match row.to_slice() {
            Some(values) => all.extend_from_slice(values),
            None => all.extend(row),
        }
        all.resize(end, row[row.len() - 1]);
    }
    Rows::from_shape_vec((count, frames), all).expect("whole rows")
}

/// The leading eigenvalues of a covariance of series, and the matrix that takes rows to their components.
///
/// `products` holds the product of each pair of rows.
pub fn principal_axes(products: &Rows, parts: Parts, count: usize) -> (Vec<f32>, Rows) {
    if parts == Parts::Real {
        let (values, axes) = eigen::leading(products.nrows(), count, true, |a, b| products[(a, b)].into());
        return (values, axes.mapv(|entry| entry.re));
    }
    let (values, axes) = eigen::leading(products.nrows() / 2, count, false, |a, b| {
        let at = |first, second| products[(2 * a + first, 2 * b + second)];
        Complex32::new(at(0, 0) + at(1, 1), at(1, 0) - at(0, 1))
    });
    (values, projector(&axes))
}

/// The matrix that takes complex rows to their products with the conjugates of (axis, entry) `axes`.
pub fn projector(axes: &Array2<Complex32>) -> Rows {
    Rows::from_shape_fn((2 * axes.nrows(), 2 * axes.ncols()), |(row, column)| {
        let Complex32 { re, im } = axes[(row / 2, column / 2)];
        [[re, im], [-im, re]][row % 2][column % 2]
    })
}

/// `rows` along the `count` axes on which `judged` is strongest, the strongest first.
pub fn principal_components(rows: &Rows, judged: &Rows, parts: Parts, count: usize) -> Rows {
    product(principal_axes(&gram(judged.view()), parts, count).1.view(), rows.view())
}
