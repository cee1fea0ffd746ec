//! The leading eigenvectors of a real symmetric tridiagonal matrix, one in each SIMD lane.
//!
//! Bisection finds the values from the signs of the leading minors (Sturm). A twisted factorisation then gives each
//! vector in one pass (Parlett and Dhillon, 1997). The entries have single precision, so in double precision the values
//! lie far enough apart for the vectors to come out orthogonal.

use super::simd::{MAX_LANES, kernel};

/// A value for each eigenvector.
pub type Values = [f64; MAX_LANES];

const BISECTIONS: usize = 48;
/// Minors are rescaled after this many rows, before they can vanish.
const RESCALING: usize = 16;
/// Each row gets this much more on its diagonal than the next, which parts values that are exactly equal.
const TILT: f64 = 1.7e-10;
/// Keeps the matrix in one piece, and a pivot from being zero.
const LEAST: f64 = 1e-13;

/// A positive semidefinite matrix whose entries are about 1 or less.
pub struct Tridiagonal {
    diagonal: Vec<f64>,
    /// Between each row and the next.
    beside: Vec<f64>,
}

impl Tridiagonal {
    pub fn new(mut diagonal: Vec<f64>, beside: impl Iterator<Item = f64>) -> Self {
        diagonal.iter_mut().rev().enumerate().for_each(|(row, value)| *value += TILT * row as f64);
        Self { diagonal, beside: beside.map(|value| value.max(LEAST)).collect() }
    }

    /// The eigenvalues after the `skipped` largest, and the entries of their vectors at unit length.
    pub fn eigen(&self, skipped: usize) -> (Values, Vec<Values>) {
        let values = bisect(self, skipped);
        (values, vectors(self, &values))
    }
}

#[inline(always)]
fn each(value: impl Fn(usize) -> f64) -> Values {
    let mut values = [0.0; MAX_LANES];
    for (lane, slot) in values.iter_mut().enumerate() {
        *slot = value(lane);
    }
    values
}

kernel! {
    fn bisect<'a>(_simd: S, matrix: &'a Tridiagonal, skipped: usize) -> Values {
        let Tridiagonal { diagonal, beside } = matrix;
        let largest = |values: &[f64]| values.iter().copied().fold(0.0, f64::max);
        let mut step = largest(diagonal) + 2.0 * largest(beside) + 1e-4;
        let mut low = [-1e-4; MAX_LANES];
        for _ in 0..BISECTIONS {
            step /= 2.0;
            let middle = each(|lane| low[lane] + step);
            let (mut before, mut minor) = ([0.0; MAX_LANES], [1.0; MAX_LANES]);
            // Each change of sign is a value above the middle.
            let (mut above, mut coupling) = ([0; MAX_LANES], 0.0);
            for (diagonal, beside) in diagonal.chunks(RESCALING).zip(beside.chunks(RESCALING)) {
                for (own, beside) in diagonal.iter().zip(beside) {
                    let next = each(|lane| (middle[lane] - own) * minor[lane] - coupling * before[lane]);
                    for lane in 0..MAX_LANES {
                        above[lane] += (next[lane].to_bits() ^ minor[lane].to_bits()) >> 63;
                    }
                    (before, minor, coupling) = (minor, next, beside * beside);
                }
                let scale = each(|lane| (minor[lane].abs() + before[lane].abs()).recip());
                (before, minor) = (each(|lane| before[lane] * scale[lane]), each(|lane| minor[lane] * scale[lane]));
            }
            low = each(|lane| if above[lane] > (skipped + lane) as u64 { middle[lane] } else { low[lane] });
        }
        low
    }
}

kernel! {
    fn vectors<'a>(_simd: S, matrix: &'a Tridiagonal, values: &'a Values) -> Vec<Values> {
        let (Tridiagonal { diagonal, beside }, size) = (matrix, matrix.diagonal.len());
        let ratio = |beside: f64, pivot: f64| beside / (pivot.abs() + LEAST * LEAST).copysign(pivot);
        // An entry over the next one, from the rows above; and over the one before, from the rows below.
        let (mut upward, mut downward) = (vec![[0.0; MAX_LANES]; size], vec![[0.0; MAX_LANES]; size + 1]);
        for row in (1..size).rev() {
            let pivot = each(|lane| values[lane] - diagonal[row] - beside[row] * downward[row + 1][lane]);
            downward[row] = each(|lane| ratio(beside[row - 1], pivot[lane]));
        }
        // The vector is built outwards from the row where both sides agree best, which has a large entry.
        let (mut from_above, mut least, mut twist) = ([0.0; MAX_LANES], [f64::MAX; MAX_LANES], [0.0; MAX_LANES]);
        for row in 0..size {
            let pivot = each(|lane| values[lane] - diagonal[row] - from_above[lane]);
            let misfit = each(|lane| (pivot[lane] - beside[row] * downward[row + 1][lane]).abs());
            twist = each(|lane| if misfit[lane] < least[lane] { row as f64 } else { twist[lane] });
            least = each(|lane| if misfit[lane] < least[lane] { misfit[lane] } else { least[lane] });
            upward[row] = each(|lane| ratio(beside[row], pivot[lane]));
            from_above = each(|lane| beside[row] * upward[row][lane]);
        }
        let (mut entry, mut squares) = ([0.0; MAX_LANES], [0.0; MAX_LANES]);
        for (row, slot) in upward.iter_mut().enumerate().rev() {
            entry = each(|lane| if twist[lane] == row as f64 { 1.0 } else { entry[lane] * slot[lane] });
            *slot = entry;
        }
        for (row, (slot, ratios)) in upward.iter_mut().zip(&downward).enumerate() {
            entry = each(|lane| if twist[lane] < row as f64 { entry[lane] * ratios[lane] } else { slot[lane] });
            (*slot, squares) = (entry, each(|lane| squares[lane] + entry[lane] * entry[lane]));
        }
        let scale = each(|lane| squares[lane].sqrt().recip());
        upward.iter_mut().for_each(|entry| *entry = each(|lane| entry[lane] * scale[lane]));
        upward
    }
}
