//! The leading eigenvectors of a small Hermitian matrix.
//!
//! Householder reflections make the matrix tridiagonal, and implicit QL rotations make it diagonal. Both are
//! recorded, and then replayed on the wanted vectors alone, which lie in the SIMD lanes.

use ndarray::Array2;

use super::simd::{ComplexLanes, Lanes, dot, kernel, padded};
use super::statistics::reciprocal;
use crate::Complex32;

/// An off-diagonal value below this share of the largest diagonal one is rounding noise.
const NEGLIGIBLE: f64 = 1e-8;
const MAX_SWEEPS: usize = 40;

/// The `count` largest eigenvalues of the positive semidefinite matrix with these entries, largest first, and
/// their vectors, shaped (vector, entry).
pub fn leading(
    size: usize,
    count: usize,
    entry: impl Fn(usize, usize) -> Complex32,
) -> (Vec<f32>, Array2<Complex32>) {
    let (width, count) = (padded(size), count.min(size));
    let largest = (0..size).map(|at| entry(at, at).re).fold(0.0, f32::max);
    let mut matrix = vec![0.0; size * 2 * width];
    for (row, values) in matrix.chunks_exact_mut(2 * width).enumerate() {
        for column in 0..size {
            Complex32 { re: values[column], im: values[width + column] } =
                entry(row, column) * reciprocal(largest);
        }
    }
    let (mut diagonal, below) = tridiagonalise(&mut matrix, size);
    let rotations = diagonalise(&mut diagonal, below.iter().map(|value| value.norm().into()).collect());
    let mut order: Vec<usize> = (0..size).collect();
    order.sort_by(|&a, &b| diagonal[b].total_cmp(&diagonal[a]));
    order.truncate(count);

    let lanes = padded(count);
    let mut vectors = vec![0.0; size * 2 * lanes];
    order.iter().enumerate().for_each(|(lane, row)| vectors[row * 2 * lanes + lane] = 1.0);
    replay(&rotations, &below, &matrix, &mut vectors);
    let value =
        |(lane, row)| Complex32::new(vectors[row * 2 * lanes + lane], vectors[(row * 2 + 1) * lanes + lane]);
    let values = order.iter().map(|&at| diagonal[at].max(0.0) as f32 * largest).collect();
    (values, Array2::from_shape_fn((count, size), value))
}

/// An entry of a row that holds all its real parts, then all its imaginary parts.
#[inline(always)]
fn entry(row: &[f32], at: usize) -> Complex32 {
    Complex32::new(row[at], row[row.len() / 2 + at])
}

#[inline(always)]
fn phase(value: Complex32) -> Complex32 {
    if value.norm_sqr() > 1e-30 { value / value.norm_sqr().sqrt() } else { Complex32::ONE }
}

kernel! {
    /// The diagonal and the values below it. Row `k` is left holding the `v` of reflection `I - v v'`.
    fn tridiagonalise<'a>(simd: S, matrix: &'a mut [f32], size: usize) -> (Vec<f64>, Vec<Complex32>) {
        let (width, lanes) = (padded(size), Lanes::<S>::COUNT);
        let (mut diagonal, mut below) = (vec![0.0; size], vec![Complex32::ZERO; size]);
        let mut image = vec![0.0; 2 * width];
        for step in 0..size {
            let (v, rest) = matrix[step * 2 * width..].split_at_mut(2 * width);
            diagonal[step] = v[step].into();
            v[..=step].fill(0.0);
            v[width..=width + step].fill(0.0);
            let norm = dot(simd, v, v).sqrt();
            if norm < 1e-12 {
                v.fill(0.0);
                continue;
            }
            v[width..].iter_mut().for_each(|value| *value = -*value);
            let first = entry(v, step + 1);
            below[step] = -phase(first) * norm;
            Complex32 { re: v[step + 1], im: v[width + step + 1] } = first - below[step];
            let scale = (norm * (norm + first.norm_sqr().sqrt())).sqrt().recip();
            v.iter_mut().for_each(|value| *value *= scale);

            let start = (step + 1) / lanes * lanes;
            for at in (start..width).step_by(lanes) {
                let mut sum = ComplexLanes::splat(simd, Complex32::ZERO);
                for (row, values) in (step + 1..).zip(rest.chunks_exact(2 * width)) {
                    sum = sum + ComplexLanes::splat(simd, entry(v, row)).mul_conj(ComplexLanes::load(simd, values, at));
                }
                sum.store(&mut image, at);
            }
            let along = 0.5 * dot(simd, v, &image);
            image.iter_mut().zip(&*v).for_each(|(image, v)| *image -= along * v);
            for at in (start..width).step_by(lanes) {
                let (v_there, image_there) = (ComplexLanes::load(simd, v, at), ComplexLanes::load(simd, &image, at));
                for (row, values) in (step + 1..).zip(rest.chunks_exact_mut(2 * width)) {
                    let change = ComplexLanes::splat(simd, entry(v, row)).mul_conj(image_there)
                        + ComplexLanes::splat(simd, entry(&image, row)).mul_conj(v_there);
                    (ComplexLanes::load(simd, values, at) - change).store(values, at);
                }
            }
        }
        (diagonal, below)
    }
}

/// A turn of one row and the next, by its cosine and sine.
type Rotation = (u32, f32, f32);

/// Turns the `diagonal` of a real tridiagonal matrix into its eigenvalues.
fn diagonalise(diagonal: &mut [f64], mut beside: Vec<f64>) -> Vec<Rotation> {
    let size = diagonal.len();
    let mut rotations = Vec::with_capacity(size * size);
    for first in 0..size {
        for _ in 0..MAX_SWEEPS {
            let last = (first..size - 1).find(|&at| beside[at].abs() <= NEGLIGIBLE).unwrap_or(size - 1);
            if last == first {
                break;
            }
            let ratio = (diagonal[first + 1] - diagonal[first]) / (2.0 * beside[first]);
            let shift =
                diagonal[first] - beside[first] / (ratio + (ratio * ratio + 1.0).sqrt().copysign(ratio));
            let (mut cosine, mut sine, mut carry, mut pivot) = (1.0, 1.0, 0.0, diagonal[last] - shift);
            for at in (first..last).rev() {
                let (bulge, kept) = (sine * beside[at], cosine * beside[at]);
                let length = (bulge * bulge + pivot * pivot).sqrt();
                beside[at + 1] = length;
                (cosine, sine) = if length > 0.0 { (pivot / length, bulge / length) } else { (1.0, 0.0) };
                let lower = diagonal[at + 1] - carry;
                let mixed = (diagonal[at] - lower) * sine + 2.0 * cosine * kept;
                (carry, pivot) = (sine * mixed, cosine * mixed - kept);
                diagonal[at + 1] = lower + carry;
                rotations.push((at as u32, cosine as f32, sine as f32));
            }
            diagonal[first] -= carry;
            (beside[first], beside[last]) = (pivot, 0.0);
        }
    }
    rotations
}

kernel! {
    /// Takes (entry, vector) `vectors` from the diagonal matrix's axes back to the first one's.
    fn replay<'a>(simd: S, rotations: &'a [Rotation], below: &'a [Complex32], reflections: &'a [f32], vectors: &'a mut [f32]) {
        let (size, lanes) = (below.len(), Lanes::<S>::COUNT);
        let stride = vectors.len() / size;
        for &(row, cosine, sine) in rotations.iter().rev() {
            let (upper, lower) = vectors[row as usize * stride..].split_at_mut(stride);
            for at in (0..stride / 2).step_by(lanes) {
                let (a, b) = (Lanes::load(simd, upper, at), Lanes::load(simd, lower, at));
                (a * cosine + b * sine).store(upper, at);
                (b * cosine - a * sine).store(lower, at);
            }
        }
        for at in (0..stride / 2).step_by(lanes) {
            let (zero, mut turn) = (ComplexLanes::splat(simd, Complex32::ZERO), Complex32::ONE);
            for (values, &below) in vectors.chunks_exact_mut(stride).zip(below) {
                ComplexLanes::load(simd, values, at).mul_add(ComplexLanes::splat(simd, turn), zero).store(values, at);
                turn = phase(turn * phase(below));
            }
            for (step, v) in reflections.chunks_exact(2 * padded(size)).enumerate().rev() {
                let (rest, mut along) = (&mut vectors[(step + 1) * stride..], zero);
                for (row, values) in (step + 1..).zip(rest.chunks_exact(stride)) {
                    along = along - ComplexLanes::load(simd, values, at).mul_conj(ComplexLanes::splat(simd, entry(v, row)));
                }
                for (row, values) in (step + 1..).zip(rest.chunks_exact_mut(stride)) {
                    along.mul_add(ComplexLanes::splat(simd, entry(v, row)), ComplexLanes::load(simd, values, at)).store(values, at);
                }
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_vectors_rebuild_the_matrix_at_any_rank() {
        for (size, rank) in [(1, 1), (2, 2), (5, 0), (17, 3), (48, 60)] {
            let angle = |(row, column): (usize, usize)| ((row + 1) * (column + 2)).pow(2) as f32;
            let factor = Array2::from_shape_fn((size, rank), |at| Complex32::cis(angle(at)));
            let matrix = factor.dot(&factor.t().mapv(|value| value.conj()));
            let (values, vectors) = leading(size, size, |row, column| matrix[(row, column)]);
            assert!(values.is_sorted_by(|a, b| a >= b));
            for ((row, column), value) in matrix.indexed_iter() {
                let terms =
                    (0..size).map(|at| vectors[(at, row)] * vectors[(at, column)].conj() * values[at]);
                assert!((terms.sum::<Complex32>() - value).norm() < 1e-3, "{size} x {size}");
            }
        }
    }
}
