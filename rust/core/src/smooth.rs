//! Gaussian smoothing and its derivatives along time. A series is reflected at its ends.

use crate::support::simd::{Lanes, MAX_LANES, dot, kernel};

/// The filter reaches this many standard deviations each way.
const REACH: f64 = 4.0;
/// A wide filter's output changes slowly, so it is computed at this many points per standard deviation and
/// interpolated, which errs by about 0.1%. The cost per sample then does not grow with the width.
const POINTS_PER_SIGMA: f64 = 12.0;
const MIN_STRIDE: usize = 3;

pub struct Gaussian {
    taps: Vec<f32>,
    stride: usize,
    is_derivative: bool,
}

impl Gaussian {
    /// `sigma` is in samples, and `order` is that of the derivative: 0, 1 or 2.
    pub fn new(sigma: f64, order: usize) -> Self {
        let reach = ((REACH * sigma + 0.5) as i64).max(1);
        let offsets = || (-reach..=reach).map(|offset| offset as f64);
        let bell = |offset: f64| (-0.5 * (offset / sigma).powi(2)).exp();
        let total: f64 = offsets().map(bell).sum();
        let variance = offsets().map(|offset| offset * offset * bell(offset)).sum::<f64>() / total;
        let factor = |offset: f64| match order {
            0 => 1.0,
            1 => offset / sigma.powi(2),
            // The sampled variance makes the taps sum to zero, so a static channel does not leak.
            _ => (offset * offset - variance) / sigma.powi(4),
        };
        let stride = (sigma / POINTS_PER_SIGMA) as usize;
        Self {
            taps: offsets().map(|offset| (factor(offset) * bell(offset) / total) as f32).collect(),
            stride: if stride < MIN_STRIDE { 1 } else { stride },
            is_derivative: order > 0,
        }
    }

    /// How many samples it reads on each side.
    pub fn reach(&self) -> usize {
        self.taps.len() / 2 + self.stride
    }

    pub fn apply(&self, series: &[f32], out: &mut [f32]) {
        // Filtering the change from the first value keeps a constant series exact.
        let first = series[0];
        let mut extended = Vec::with_capacity(series.len() + 2 * self.reach() + 4 * MAX_LANES);
        extended.extend(series.iter().chain(series.iter().rev()).cycle().take(self.taps.len() / 2));
        extended.reverse();
        extended.extend_from_slice(series);
        extended.extend(series.iter().rev().chain(series).cycle().take(self.reach()));
        extended.iter_mut().for_each(|value| *value -= first);
        extended.resize(extended.len() + 4 * MAX_LANES, 0.0);
        convolve(&extended, &self.taps, self.stride, out);
        if !self.is_derivative {
            out.iter_mut().for_each(|value| *value += first);
        }
    }
}

kernel! {
    fn convolve<'a>(simd: S, extended: &'a [f32], taps: &'a [f32], stride: usize, out: &'a mut [f32]) {
        let lanes = Lanes::<S>::COUNT;
        if stride > 1 {
            let mut before = dot(simd, taps, &extended[..taps.len()]);
            for (index, block) in out.chunks_mut(stride).enumerate() {
                let after = dot(simd, taps, &extended[(index + 1) * stride..][..taps.len()]);
                for (offset, value) in block.iter_mut().enumerate() {
                    *value = before + (after - before) * offset as f32 / stride as f32;
                }
                before = after;
            }
            return;
        }
        for (index, block) in out.chunks_mut(4 * lanes).enumerate() {
            let mut sums = [Lanes::splat(simd, 0.0); 4];
            for (window, &tap) in extended[index * 4 * lanes..].windows(4 * lanes).zip(taps) {
                for (part, sum) in sums.iter_mut().enumerate() {
                    *sum = Lanes::load(simd, window, part * lanes).mul_add(sum.like(tap), *sum);
                }
            }
            for (part, sum) in block.chunks_mut(lanes).zip(sums) {
                sum.store_partial(part);
            }
        }
    }
}
