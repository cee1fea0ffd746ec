//! The directions that the fit starts from.

use nalgebra::{Matrix6, Vector6};
use rand::SeedableRng;
use rand_chacha::ChaCha8Rng;
use rand_distr::{Distribution, UnitSphere};

use super::{Matrix, Projections, Vector, outer_sum, unit};
use crate::Result;

const MAX_ITERATIONS: usize = 40;
/// An axis with less than this share of the strongest one's energy is rounding noise.
const NEGLIGIBLE: f64 = 1e-6;

/// Random unit vectors, as in the paper.
pub(super) fn random(count: usize, seed: u64) -> Vec<Vector> {
    let points = UnitSphere.sample_iter(ChaCha8Rng::seed_from_u64(seed));
    points.take(count).map(|point: [f64; 3]| Vector::from(point)).collect()
}

/// The rank-3 SVD, stretched so that its rows have unit length: Tomasi and Kanade's metric upgrade.
///
/// An SVD fixes the directions only up to a linear map. Unit length fixes that map up to a rotation.
pub(super) fn from_svd(projections: &Projections) -> Result<Vec<Vector>> {
    let weights = projections.weights();
    let size = (weights.len() * projections.frames()) as f64;
    let mut rows = orthonormal(&random(weights.len(), 0), weights);
    let (mut explained, mut energies) = (0.0, Matrix::identity());
    for _ in 0..MAX_ITERATIONS {
        let mix: Vec<Vector> = rows.iter().zip(weights).map(|(row, &weight)| row * weight).collect();
        let sweep = projections.sweep(&mix)?;
        // Each product squares the singular values. Undoing that first keeps a weak axis above the rounding.
        let balance = power(sweep.gram, -1.0);
        rows = orthonormal(&sweep.correlations.iter().map(|row| balance * row).collect::<Vec<_>>(), weights);
        energies = sweep.gram;
        let before = std::mem::replace(&mut explained, energies.trace() / size);
        if explained - before <= 1e-3 * (1.0 - explained).max(1e-4) {
            break;
        }
    }
    // Of all the maps that give a mean length of 1, this one asks for the least velocity.
    let slowest = power(energies, 0.25);
    let slowest = slowest * (weights.len() as f64).sqrt() / slowest.norm();
    rows.iter_mut().for_each(|row| *row = slowest * *row);
    let stretch = power(metric(&rows, weights, (1.0 - explained).max(0.0).sqrt()), 0.5);
    Ok(rows.iter().map(|row| unit(stretch * row, &Vector::x())).collect())
}

/// The symmetric `Q` that brings `row' Q row` closest to 1. `noise` is the RMS that rank 3 leaves unexplained.
fn metric(rows: &[Vector], weights: &[f64], noise: f64) -> Matrix {
    let terms = |r: &Vector| {
        Vector6::new(r.x * r.x, r.y * r.y, r.z * r.z, 2.0 * r.x * r.y, 2.0 * r.x * r.z, 2.0 * r.y * r.z)
    };
    let equations = || rows.iter().zip(weights).map(|(row, weight)| (terms(row), weight / rows.len() as f64));
    // Fewer than six independent bins leave Q underdetermined, so it is regularised towards the rows as they are.
    let pull = 1e-6 + noise * noise;
    let identity = Vector6::new(1.0, 1.0, 1.0, 0.0, 0.0, 0.0);
    let normal: Matrix6<f64> = equations().map(|(terms, weight)| terms * terms.transpose() * weight).sum();
    let target: Vector6<f64> = equations().map(|(terms, weight)| terms * weight).sum();
    let q = (normal + Matrix6::from_diagonal_element(pull))
        .cholesky()
        .map_or(identity, |factor| factor.solve(&(target + identity * pull)));

    // The velocity along an axis grows as Q shrinks there, so Q's least eigenvalue is bounded by the noise.
    // Too few bins always fit exactly, so their residual says nothing of the noise.
    let misfit =
        equations().map(|(terms, weight)| weight * (terms.dot(&q) - 1.0).powi(2)).sum::<f64>().sqrt();
    let mut eigen = Matrix::new(q[0], q[3], q[4], q[3], q[1], q[5], q[4], q[5], q[2]).symmetric_eigen();
    let thinnest = if rows.len() < 6 { 0.3 } else { 1e-3 };
    let floor = eigen.eigenvalues.max() * (noise + misfit).clamp(thinnest, 1.0);
    eigen.eigenvalues.apply(|value| *value = value.max(floor));
    eigen.recompose()
}

/// `rows` mapped so that their weighted Gram matrix is the identity, on the axes that they span.
fn orthonormal(rows: &[Vector], weights: &[f64]) -> Vec<Vector> {
    let whiten = power(outer_sum(rows.iter().zip(weights).map(|(row, &weight)| row * weight), rows), -0.5);
    rows.iter().map(|row| whiten * row).collect()
}

/// A symmetric matrix to a power, with its negligible axes left at zero.
fn power(matrix: Matrix, exponent: f64) -> Matrix {
    let mut eigen = matrix.symmetric_eigen();
    let floor = NEGLIGIBLE * eigen.eigenvalues.max().max(0.0);
    eigen.eigenvalues.apply(|value| *value = if *value > floor { value.powf(exponent) } else { 0.0 });
    eigen.recompose()
}
