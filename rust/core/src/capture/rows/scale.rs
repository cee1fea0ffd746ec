//! Whether magnitudes are stored as they are, as their squares or in decibels.

use std::f32::consts::{LN_10, TAU};

use super::decision::Candidate;
use super::smoothness::{mean, moments};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Scale {
    Linear,
    Power,
    Decibels,
}

impl Scale {
    pub const OPTIONS: [(Self, &str); 3] =
        [(Self::Linear, "linear"), (Self::Decibels, "db"), (Self::Power, "power")];

    /// Filters leave a few magnitudes below zero, which count as zero. A NaN stays one.
    #[inline]
    pub fn amplitude(self, number: f32) -> f32 {
        match self {
            Self::Decibels => (number * (LN_10 / 20.0)).exp(),
            _ if number < 0.0 => 0.0,
            Self::Linear => number,
            Self::Power => number.sqrt(),
        }
    }

    pub fn describe(self) -> &'static str {
        match self {
            Self::Linear => "amplitudes",
            Self::Power => "powers",
            Self::Decibels => "amplitudes in decibels",
        }
    }

    /// The scales of stored numbers. `links` has a series of rows for each of their tones.
    pub(super) fn candidates(links: &[Vec<Vec<f32>>]) -> Vec<Candidate<Self>> {
        let numbers: Vec<f32> = links
            .iter()
            .flatten()
            .flat_map(|series| series.iter().copied().step_by(1 + series.len() / 6))
            .collect();
        let numbers: Vec<f32> = numbers.into_iter().filter(|number| number.is_finite()).collect();
        let are_rounded = numbers.iter().all(|number| (10.0 * number - (10.0 * number).round()).abs() < 1e-2);
        // A chip gives whole parts, so powers are whole numbers, and a sum of two squares is never 3 modulo 4.
        let lattice = |scale: Self| {
            let power =
                |&number: &f32| if scale == Self::Power { number } else { scale.amplitude(number).powi(2) };
            let most = if scale == Self::Power { 1e7 } else { 1e5 };
            let powers: Vec<f32> =
                numbers.iter().take(400).map(power).filter(|power| (4.0..most).contains(power)).collect();
            let closeness = mean(powers.iter().map(|power| (TAU * power.fract()).cos()));
            let impossible = mean(powers.iter().map(|power| f32::from(power.round() as u32 % 4 == 3)));
            // Amplitudes that were rounded have lost this, and their squares can be nearly whole by chance.
            let shows = powers.len() >= 20
                && moments(powers.iter().copied()).1 > 9.0
                && (scale == Self::Power || !are_rounded);
            if shows && closeness > 0.2 + 2.0 / (powers.len() as f32).sqrt() && impossible < 0.08 {
                14.0
            } else {
                0.0
            }
        };
        let priors = [0.0, -4.0 + decibel_odds(links, &numbers), -6.0];
        let scored = Self::OPTIONS.into_iter().zip(priors);
        scored
            .map(|((scale, name), prior)| Candidate::new(scale, prior + lattice(scale), "scale", name))
            .collect()
    }
}

/// Noise is about as large on a weak tone as on a strong one, but in decibels it grows as the level falls. And
/// decibels differ little from their mean.
fn decibel_odds(links: &[Vec<Vec<f32>>], numbers: &[f32]) -> f32 {
    /// The exponent of noise against level in real amplitudes, and its spread over recordings.
    const LINEAR: (f32, f32) = (0.15, 0.3);
    /// The same for the logarithm of their standard deviation over their mean.
    const VARIATION: (f32, f32) = (-1.4, 0.6);
    let log_level_and_noise = |three: &[Vec<f32>]| {
        let bends = (0..three[1].len()).map(|row| 2.0 * three[1][row] - three[0][row] - three[2][row]);
        let point = (mean(three[1].iter().copied()).ln(), moments(bends).1.ln() / 2.0);
        (point.0 + point.1).is_finite().then_some(point)
    };
    let points: Vec<(f32, f32)> =
        links.iter().flat_map(|tones| tones.windows(3).filter_map(log_level_and_noise)).collect();
    let (level, noise) =
        (moments(points.iter().map(|point| point.0)), moments(points.iter().map(|point| point.1)));
    // No chip gives numbers of more than 16 bits, which are 96 dB.
    if numbers.iter().any(|&number| number > 96.0) || points.len() < 8 || level.1 == 0.0 {
        return -10.0;
    }
    let exponent = mean(points.iter().map(|point| (point.0 - level.0) * (point.1 - noise.0))) / level.1;
    // Neighbouring tones share their numbers, so about one point in three is independent.
    let uncertainty = 3.0 * (noise.1 / level.1 - exponent.powi(2)).max(0.0) / points.len() as f32;
    let log_likelihood = |value: f32, expected: f32, variance: f32| {
        -((value - expected).powi(2) / variance + variance.ln()) / 2.0
    };
    let (centre, variance) = moments(numbers.iter().copied());
    let in_decibels = -0.1 * centre;
    let by_noise =
        log_likelihood(exponent, in_decibels, (LINEAR.1 - 0.3 * in_decibels).powi(2) + uncertainty)
            - log_likelihood(exponent, LINEAR.0, LINEAR.1.powi(2) + uncertainty);
    let of_variation =
        |unit: f32| log_likelihood((variance.sqrt() / unit).ln(), VARIATION.0, VARIATION.1.powi(2));
    let by_variation = of_variation(20.0 / LN_10) - of_variation(centre);
    // Other logarithms look the same, so this evidence can raise a doubt but not settle it.
    (by_noise.max(-4.0) + by_variation).min(5.0)
}
