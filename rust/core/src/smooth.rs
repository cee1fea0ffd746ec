//! Gaussian smoothing and its derivatives along time. A series is reflected at its ends.

use crate::support::cubics::Cubics;
use crate::support::simd::{Lanes, MAX_LANES, Simd, kernel};

/// The filter reaches this many standard deviations each way.
const REACH: f64 = 4.0;
/// A wide filter's output changes slowly, so it is computed at this many points per standard deviation, and one more
/// for each derivative. Cubics join them, which errs by about 0.1%. The cost per sample then does not grow with the
/// width.
const POINTS_PER_SIGMA: usize = 3;
const MIN_STRIDE: usize = 6;
/// Vectors or points that are summed side by side.
const INTERLEAVED: usize = 4;

pub struct Gaussian {
    taps: Vec<f32>,
    cubics: Cubics,
    is_derivative: bool,
}

impl Gaussian {
    /// `sigma` is in samples, and `order` is that of the derivative: 0, 1 or 2.
    pub fn new(sigma: f64, order: usize) -> Self {
        let reach = ((REACH * sigma + 0.5) as i64).max(1);
        let offsets = (-reach..=reach).map(|offset| offset as f64);
        let bell: Vec<_> = offsets.map(|offset| (offset, (-0.5 * (offset / sigma).powi(2)).exp())).collect();
        let total: f64 = bell.iter().map(|(_, height)| height).sum();
        let variance = bell.iter().map(|(offset, height)| offset * offset * height).sum::<f64>() / total;
        let factor = |offset: f64| match order {
            0 => 1.0,
            1 => offset / sigma.powi(2),
            // The sampled variance makes the taps sum to zero, so a static channel does not leak.
            _ => (offset * offset - variance) / sigma.powi(4),
        };
        let stride = sigma as usize / (POINTS_PER_SIGMA + order);
        Self {
            taps: bell.iter().map(|&(offset, height)| (factor(offset) * height / total) as f32).collect(),
            cubics: Cubics::new(if stride < MIN_STRIDE { 1 } else { stride }),
            is_derivative: order > 0,
        }
    }

    /// How many samples it reads on each side.
    pub fn reach(&self) -> usize {
        self.taps.len() / 2 + 2 * self.cubics.stride()
    }

    pub fn apply(&self, series: &[f32], out: &mut [f32]) {
        self.apply_with(series, out, &mut Vec::new());
    }

    /// `scratch` is any vector, kept between calls.
    pub fn apply_with(&self, series: &[f32], out: &mut [f32], scratch: &mut Vec<f32>) {
        filter(self, series, out, scratch);
    }
}

kernel! {
    fn filter<'a>(simd: S, gaussian: &'a Gaussian, series: &'a [f32], out: &'a mut [f32], scratch: &'a mut Vec<f32>) {
        let (taps, stride, reach, length) = (&gaussian.taps, gaussian.cubics.stride(), gaussian.reach(), series.len());
        let points = if stride > 1 { (length.div_ceil(stride) + 3).next_multiple_of(INTERLEAVED) } else { 0 };
        scratch.resize(length + 2 * reach + INTERLEAVED * (stride + MAX_LANES) + points, 0.0);
        let (points, extended) = scratch.split_at_mut(points);
        // Filtering the change from the first value keeps a constant series exact.
        let first = series[0];
        extended[length + 2 * reach..].fill(0.0);
        extended[reach..].iter_mut().zip(series).for_each(|(slot, value)| *slot = value - first);
        for done in (0..reach).step_by(length) {
            let (before, rest) = extended.split_at_mut(reach - done);
            let (known, after) = rest.split_at_mut(length + 2 * done);
            before.iter_mut().rev().zip(&known[..length]).for_each(|(slot, value)| *slot = *value);
            let mirrored = after[..length.min(reach - done)].iter_mut().zip(known.iter().rev());
            mirrored.for_each(|(slot, value)| *slot = *value);
        }
        let base = if gaussian.is_derivative { 0.0 } else { first };
        if stride == 1 {
            // The reach has two strides to spare, which only the cubics need.
            return convolve(simd, &extended[2 * stride..], taps, base, out);
        }
        for (index, points) in points.as_chunks_mut().0.iter_mut().enumerate() {
            *points = spaced(simd, &extended[(index * INTERLEAVED + 1) * stride..], taps, stride);
        }
        gaussian.cubics.join(simd, points, base, out);
    }
}

/// The filter's output at the start of `extended`, and at each `stride` from there.
#[inline(always)]
fn spaced<S: Simd>(simd: S, extended: &[f32], taps: &[f32], stride: usize) -> [f32; INTERLEAVED] {
    let (lanes, mut sums) = (Lanes::<S>::COUNT, [Lanes::splat(simd, 0.0); INTERLEAVED]);
    let reaches = extended.windows((INTERLEAVED - 1) * stride + lanes).step_by(lanes);
    for (taps, values) in taps.chunks(lanes).zip(reaches) {
        let taps = Lanes::load_partial(simd, taps);
        for (point, sum) in sums.iter_mut().enumerate() {
            *sum = Lanes::load(simd, values, point * stride).mul_add(taps, *sum);
        }
    }
    [sums[0].sum(), sums[1].sum(), sums[2].sum(), sums[3].sum()]
}

#[inline(always)]
fn convolve<S: Simd>(simd: S, extended: &[f32], taps: &[f32], base: f32, out: &mut [f32]) {
    let lanes = Lanes::<S>::COUNT;
    for (index, block) in out.chunks_mut(INTERLEAVED * lanes).enumerate() {
        let extended = &extended[index * INTERLEAVED * lanes..];
        match block.len().div_ceil(lanes) {
            1 => convolve_block::<S, 1>(simd, extended, taps, base, block),
            2 => convolve_block::<S, 2>(simd, extended, taps, base, block),
            _ => convolve_block::<S, INTERLEAVED>(simd, extended, taps, base, block),
        }
    }
}

#[inline(always)]
fn convolve_block<S: Simd, const VECTORS: usize>(
    simd: S,
    extended: &[f32],
    taps: &[f32],
    base: f32,
    out: &mut [f32],
) {
    let (lanes, mut sums) = (Lanes::<S>::COUNT, [Lanes::splat(simd, 0.0); VECTORS]);
    for (window, &tap) in extended.windows(VECTORS * lanes).zip(taps) {
        for (part, sum) in sums.iter_mut().enumerate() {
            *sum = Lanes::load(simd, window, part * lanes).mul_add(sum.like(tap), *sum);
        }
    }
    for (part, sum) in out.chunks_mut(lanes).zip(sums) {
        (sum + base).store_partial(part);
    }
}
