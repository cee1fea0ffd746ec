//! A channel changes little from one tone to the next, and its magnitudes change little from frame to frame.

use num_complex::Complex32;

use crate::support::statistics::quantile;

/// Of two middle values, the upper; 0 if there are none.
pub fn median(values: impl Iterator<Item = f32>) -> f32 {
    quantile(&mut values.collect::<Vec<_>>(), 0.5)
}

/// 0 if there are no values.
pub fn mean(values: impl Iterator<Item = f32>) -> f32 {
    let (count, sum) = values.fold((0.0, 0.0), |(count, sum), value| (count + 1.0, sum + value));
    sum / f32::max(count, 1.0)
}

/// The mean and the variance.
pub fn moments(values: impl Iterator<Item = f32> + Clone) -> (f32, f32) {
    let centre = mean(values.clone());
    (centre, mean(values.map(|value| (value - centre).powi(2))))
}

/// The relative step from one magnitude to another, from -1 to 1. It is 0 between zeros, and beside what is not finite.
pub fn step(from: f32, to: f32) -> f32 {
    let step = (to - from) / (to + from);
    if step.is_nan() { 0.0 } else { step }
}

/// The mean square of the relative steps between two lists of magnitudes. Independent noise has about 0.14.
pub fn roughness(from: &[f32], to: &[f32]) -> f32 {
    from.iter().zip(to).map(|(&from, &to)| step(from, to).powi(2)).sum::<f32>() / to.len().max(1) as f32
}

/// How far apart neighbours in a series are, against items `far` apart: 1/4 or less for a smooth curve, 1 for noise.
pub fn near_to_far(series: &[f32], far: usize) -> f32 {
    let apart = |lag: usize| {
        let mut distances: Vec<f32> = series.windows(lag + 1).map(|run| (run[lag] - run[0]).abs()).collect();
        // The largest are the ends of links and the gaps in a sample.
        let most = quantile(&mut distances, 0.8);
        mean(distances.into_iter().map(|distance| distance.min(most)))
    };
    Some(apart(1) / apart(far)).filter(|ratio| ratio.is_finite()).map_or(1.0, |ratio| ratio.clamp(0.25, 1.0))
}

/// The sum of each value times the conjugate of the one `lag` before. Its angle is the phase step between them.
pub fn lagged(values: &[Complex32], lag: usize) -> Complex32 {
    values.iter().zip(values.iter().skip(lag)).map(|(before, after)| after * before.conj()).sum()
}

/// How well each of `values` predicts the next: near 1 for a channel, and near 0 for complex noise.
pub fn coherence(values: &[Complex32]) -> f32 {
    let power: f32 = values.windows(2).map(|pair| pair[0].norm_sqr() + pair[1].norm_sqr()).sum();
    let coherence = 2.0 * lagged(values, 1).norm() / power;
    if coherence.is_finite() { coherence } else { 0.0 }
}
