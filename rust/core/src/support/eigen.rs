//! The leading eigenvectors of a small Hermitian matrix.
//!
//! Householder reflections make the matrix [`Tridiagonal`]. They are recorded, and then undone on the wanted vectors
//! alone, which lie in the SIMD lanes.
//!
//! This is not left to a library because every recording needs it several times. With nalgebra's `symmetric_eigen`
//! in its place, the default method's features take 1.2 times as long for 6 links and 1.4 times for 16, and
//! `dorf evaluate` on 6 links takes 1.08 times as long (measured with AVX2).

use std::ops::{Add, Sub};

use ndarray::Array2;

use super::simd::{ComplexLanes, Lanes, MAX_LANES, Simd, dot, kernel, padded};
use super::statistics::reciprocal;
use super::tridiagonal::Tridiagonal;
use crate::Complex32;

/// The `count` largest eigenvalues of the positive semidefinite matrix with these entries, largest first, and
/// their vectors, shaped (vector, entry). A matrix that `is_real` takes a third of the time.
pub fn leading(
    size: usize,
    count: usize,
    is_real: bool,
    entry: impl Fn(usize, usize) -> Complex32,
) -> (Vec<f32>, Array2<Complex32>) {
    let (width, count) = (padded(size), count.min(size));
    let largest = (0..size).map(|at| entry(at, at).re).fold(0.0, f32::max);
    let (mut matrix, scale) = (vec![0.0; size * 2 * width], reciprocal(largest));
    for (row, values) in matrix.chunks_exact_mut(2 * width).enumerate() {
        for column in 0..size {
            Complex32 { re: values[column], im: values[width + column] } = entry(row, column) * scale;
        }
    }
    let (diagonal, below) = tridiagonalise(&mut matrix, size, is_real);
    let tridiagonal = Tridiagonal::new(diagonal, below.iter().map(|value| value.norm_sqr().sqrt().into()));
    let (mut values, mut vectors) = (Vec::with_capacity(count), Vec::with_capacity(count * size));
    for skipped in (0..count).step_by(MAX_LANES) {
        let (found, entries) = tridiagonal.eigen(skipped);
        let mut entries: Vec<Entries> = entries
            .iter()
            .map(|entry| [std::array::from_fn(|lane| entry[lane] as f32), [0.0; MAX_LANES]])
            .collect();
        reflect_back(&below, &matrix, &mut entries, is_real);
        for (lane, value) in found.into_iter().take(count - skipped).enumerate() {
            values.push(value.max(0.0) as f32 * largest);
            vectors.extend(entries.iter().map(|[re, im]| Complex32::new(re[lane], im[lane])));
        }
    }
    (values, Array2::from_shape_vec((count, size), vectors).expect("whole vectors"))
}

/// The real and the imaginary parts of one entry of several vectors.
type Entries = [[f32; MAX_LANES]; 2];

/// Real or complex lanes, in rows that hold all their real parts and then all their imaginary parts.
trait Numbers<S: Simd>: Copy + Add<Output = Self> + Sub<Output = Self> {
    fn of(lanes: ComplexLanes<S>) -> Self;
    fn put(self, row: &mut [f32], at: usize);
    fn times(self, other: Self) -> Self;
    fn times_conjugate(self, other: Self) -> Self;

    #[inline(always)]
    fn all(simd: S, value: Complex32) -> Self {
        Self::of(ComplexLanes::splat(simd, value))
    }

    #[inline(always)]
    fn at(simd: S, row: &[f32], at: usize) -> Self {
        Self::of(ComplexLanes::load(simd, row, at))
    }
}

impl<S: Simd> Numbers<S> for Lanes<S> {
    #[inline(always)]
    fn of(lanes: ComplexLanes<S>) -> Self {
        lanes.re
    }
    #[inline(always)]
    fn put(self, row: &mut [f32], at: usize) {
        self.store(row, at);
    }
    #[inline(always)]
    fn times(self, other: Self) -> Self {
        self * other
    }
    #[inline(always)]
    fn times_conjugate(self, other: Self) -> Self {
        self * other
    }
}

impl<S: Simd> Numbers<S> for ComplexLanes<S> {
    #[inline(always)]
    fn of(lanes: Self) -> Self {
        lanes
    }
    #[inline(always)]
    fn put(self, row: &mut [f32], at: usize) {
        self.store(row, at);
    }
    #[inline(always)]
    fn times(self, other: Self) -> Self {
        self.mul_conj(Self { re: other.re, im: -other.im })
    }
    #[inline(always)]
    fn times_conjugate(self, other: Self) -> Self {
        self.mul_conj(other)
    }
}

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
    fn tridiagonalise<'a>(simd: S, matrix: &'a mut [f32], size: usize, is_real: bool) -> (Vec<f64>, Vec<Complex32>) {
        let width = padded(size);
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
            if is_real {
                reflect::<S, Lanes<S>>(simd, v, step + 1, rest, &mut image);
            } else {
                reflect::<S, ComplexLanes<S>>(simd, v, step + 1, rest, &mut image);
            }
        }
        (diagonal, below)
    }
}

/// Reflects `rows`, which are the matrix from row `first` on, from both sides.
#[inline(always)]
fn reflect<S: Simd, N: Numbers<S>>(simd: S, v: &[f32], first: usize, rows: &mut [f32], image: &mut [f32]) {
    let (width, lanes) = (v.len() / 2, Lanes::<S>::COUNT);
    let vectors = (first / lanes * lanes..width).step_by(lanes);
    let parts = |row| {
        let (re, im) = <[f32]>::split_at(row, width);
        re[first..].iter().zip(&im[first..]).map(|(&re, &im)| Complex32::new(re, im))
    };
    for at in vectors.clone() {
        let mut sum = N::all(simd, Complex32::ZERO);
        for (own, values) in parts(v).zip(rows.chunks_exact(2 * width)) {
            sum = sum + N::all(simd, own).times_conjugate(N::at(simd, values, at));
        }
        sum.put(image, at);
    }
    let along = 0.5 * dot(simd, v, image);
    image.iter_mut().zip(v).for_each(|(image, v)| *image -= along * v);
    for at in vectors {
        let (v_there, image_there) = (N::at(simd, v, at), N::at(simd, image, at));
        for ((own, own_image), values) in parts(v).zip(parts(image)).zip(rows.chunks_exact_mut(2 * width)) {
            let change = N::all(simd, own).times_conjugate(image_there)
                + N::all(simd, own_image).times_conjugate(v_there);
            (N::at(simd, values, at) - change).put(values, at);
        }
    }
}

kernel! {
    /// Takes `vectors` from the axes of the real tridiagonal matrix back to those of the first one.
    fn reflect_back<'a>(simd: S, below: &'a [Complex32], reflections: &'a [f32], vectors: &'a mut [Entries], is_real: bool) {
        let mut turn = Complex32::ONE;
        for ([re, im], &below) in vectors.iter_mut().zip(below) {
            re.iter_mut().zip(im).for_each(|(re, im)| (*re, *im) = (*re * turn.re, *re * turn.im));
            turn = phase(turn * phase(below));
        }
        for (step, v) in reflections.chunks_exact(2 * padded(below.len())).enumerate().rev() {
            let (re, im) = v.split_at(v.len() / 2);
            let (v, rest) = ([&re[step + 1..], &im[step + 1..]], &mut vectors[step + 1..]);
            if is_real {
                reflect_vectors::<S, Lanes<S>>(simd, v, rest);
            } else {
                reflect_vectors::<S, ComplexLanes<S>>(simd, v, rest);
            }
        }
    }
}

#[inline(always)]
fn reflect_vectors<S: Simd, N: Numbers<S>>(simd: S, [re, im]: [&[f32]; 2], vectors: &mut [Entries]) {
    let v = re.iter().zip(im).map(|(&re, &im)| Complex32::new(re, im));
    for at in (0..MAX_LANES).step_by(Lanes::<S>::COUNT) {
        let mut along = N::all(simd, Complex32::ZERO);
        for (own, entries) in v.clone().zip(&*vectors) {
            along = along + N::at(simd, entries.as_flattened(), at).times_conjugate(N::all(simd, own));
        }
        for (own, entries) in v.clone().zip(&mut *vectors) {
            let entries = entries.as_flattened_mut();
            (N::at(simd, entries, at) - along.times(N::all(simd, own))).put(entries, at);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn check(matrix: &Array2<Complex32>, is_real: bool) {
        let size = matrix.nrows();
        let (values, vectors) = leading(size, size, is_real, |row, column| matrix[(row, column)]);
        assert!(values.is_sorted_by(|a, b| a >= b));
        let products = vectors.dot(&vectors.t().mapv(|value| value.conj()));
        for ((row, column), value) in matrix.indexed_iter() {
            let terms = (0..size).map(|at| vectors[(at, row)] * vectors[(at, column)].conj() * values[at]);
            assert!((terms.sum::<Complex32>() - value).norm() < 1e-3, "{size} x {size}");
            assert!((products[(row, column)] - f32::from(row == column)).norm() < 1e-3, "{size} x {size}");
        }
    }

    #[test]
    fn orthogonal_vectors_rebuild_the_matrix_at_any_rank() {
        for (size, rank) in [(1, 1), (2, 2), (5, 0), (17, 3), (48, 60), (96, 1), (96, 40)] {
            let angle = |(row, column): (usize, usize)| ((row + 1) * (column + 2)).pow(2) as f32;
            let factor = Array2::from_shape_fn((size, rank), |at| Complex32::cis(angle(at)));
            let matrix = factor.dot(&factor.t().mapv(|value| value.conj()));
            check(&matrix, false);
            check(&matrix.mapv(|value| value.re.into()), true);
        }
    }

    #[test]
    fn equal_values_get_different_vectors() {
        check(&Array2::eye(40), true);
        check(
            &Array2::from_shape_fn((36, 36), |(row, column)| f32::from(row / 3 == column / 3).into()),
            false,
        );
        check(
            &Array2::from_shape_fn((36, 36), |(row, column)| f32::from(row % 3 == column % 3).into()),
            true,
        );
    }
}
