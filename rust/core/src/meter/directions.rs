//! Splitting a packet into what echoes can cause and what only noise can.
//!
//! Echoes arrive within a few hundred nanoseconds of the strongest path, while noise spreads over all delays.

use std::f64::consts::TAU;
use std::ops::RangeInclusive;

use ndarray::{Array2, ArrayView2, s};
use num_complex::Complex64;

use crate::packets::ComplexSeries;
use crate::series::{self, Rows};

/// The delays of the echoes that carry most motion, counted from the strongest path.
const NEAR_S: RangeInclusive<f64> = -40e-9..=120e-9;
/// The delays of all echoes.
const ANY_S: RangeInclusive<f64> = -120e-9..=300e-9;
/// A span is complete when no path within it has more than this share of its amplitude outside.
const NEAR_LEAK: f64 = 0.15;
const ANY_LEAK: f64 = 0.005;
const DELAYS: usize = 96;
const NOISE_DIRECTIONS: usize = 12;

type Vector = Vec<Complex64>;

/// Orthonormal directions over the tones: some that span the near echoes, then some that miss all echoes.
pub struct Directions {
    /// The tones, their spacing, and whether they have phase.
    radio: (Vec<i32>, f64, bool),
    /// From the right, it takes a packet's (real, imaginary) pairs to the pairs along each direction.
    matrix: Array2<f32>,
    near: usize,
}

impl Directions {
    pub fn new(tones: &[i32], spacing_hz: f64, has_phase: bool) -> Self {
        let paths = |delays_s: RangeInclusive<f64>| {
            // Amplitudes show each echo at its delay and at the opposite one.
            let (first, last) =
                (if has_phase { *delays_s.start() } else { -delays_s.end() }, *delays_s.end());
            let delay_s = move |step: usize| first + (last - first) * step as f64 / (DELAYS - 1) as f64;
            (0..DELAYS).map(|step| turning(tones, |tone| -tone * spacing_hz * delay_s(step))).collect()
        };
        let mut basis = Vec::new();
        extend(&mut basis, paths(NEAR_S), NEAR_LEAK, (tones.len() / 2).max(1));
        let near = basis.len();
        extend(&mut basis, paths(ANY_S), ANY_LEAK, (tones.len() * 3 / 4).max(near));
        let echoes = basis.len();
        // Chirps have all delays, as noise does.
        let chirp = |rate: usize| turning(tones, |tone| (tone + 0.3).powi(2) * (rate as f64 + 2.5).sqrt());
        let most = tones.len().min(echoes + NOISE_DIRECTIONS);
        extend(&mut basis, (0..2 * NOISE_DIRECTIONS).map(chirp).collect(), ANY_LEAK, most);
        basis.drain(near..echoes);
        let matrix = Array2::from_shape_fn((2 * tones.len(), 2 * basis.len()), |(column, row)| {
            let Complex64 { re, im } = basis[row / 2][column / 2];
            [[re, im], [-im, re]][row % 2][column % 2] as f32
        });
        Self { radio: (tones.to_vec(), spacing_hz, has_phase), matrix, near }
    }

    /// Whether [`Directions::new`] would give the same.
    pub fn suit(&self, tones: &[i32], spacing_hz: f64, has_phase: bool) -> bool {
        (&self.radio.0[..], self.radio.1, self.radio.2) == (tones, spacing_hz, has_phase)
    }

    /// A link's complex series along the near directions, and along the others, less their means.
    pub fn split(&self, link: &ComplexSeries) -> (Rows, Rows) {
        let packets =
            ArrayView2::from_shape((link.count(), 2 * link.channels), bytemuck::cast_slice(&link.values));
        let along = series::product(packets.expect("whole frames"), self.matrix.view());
        let mut rows = series::transposed(along.view());
        series::centre(&mut rows);
        (rows.slice(s![..2 * self.near, ..]).to_owned(), rows.slice(s![2 * self.near.., ..]).to_owned())
    }
}

/// The unit vector whose phase at each tone is `turns`.
fn turning(tones: &[i32], turns: impl Fn(f64) -> f64) -> Vector {
    let size = (tones.len() as f64).sqrt().recip();
    tones.iter().map(|&tone| Complex64::from_polar(size, TAU * turns(f64::from(tone)))).collect()
}

/// Gram-Schmidt with pivoting: adds what is left of the `candidates` to `basis`, the longest first.
fn extend(basis: &mut Vec<Vector>, mut candidates: Vec<Vector>, shortest: f64, most: usize) {
    let length = |vector: &Vector| vector.iter().map(Complex64::norm_sqr).sum::<f64>().sqrt();
    let mut removed = 0;
    while basis.len() < most {
        for direction in &basis[removed..] {
            for candidate in &mut candidates {
                let along: Complex64 = direction.iter().zip(&*candidate).map(|(a, b)| a.conj() * b).sum();
                candidate.iter_mut().zip(direction).for_each(|(value, part)| *value -= along * part);
            }
        }
        removed = basis.len();
        let longest = candidates.iter().map(|each| (length(each), each)).max_by(|a, b| a.0.total_cmp(&b.0));
        let Some((size, rest)) = longest.filter(|(size, _)| *size > shortest) else { return };
        basis.push(rest.iter().map(|value| value / size).collect());
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_same_tone_numbers_at_another_spacing_need_new_directions() {
        let tones = Vec::from_iter(-26..=26);
        let directions = Directions::new(&tones, 312_500.0, true);
        assert!(directions.suit(&tones, 312_500.0, true));
        assert!(!directions.suit(&tones, 78_125.0, true) && !directions.suit(&tones, 312_500.0, false));
    }
}
