//! Filling in a smooth series that is known only at one of every few samples.

use super::simd::{Lanes, Simd, padded};

/// Lagrange's cubics through the four points around each stride.
pub struct Cubics {
    stride: usize,
    /// What each of the four gives each sample of the stride.
    weights: [Vec<f32>; 4],
}

impl Cubics {
    pub fn new(stride: usize) -> Self {
        let weight = |point: i32, sample: usize| {
            let (others, at) = ((-1..3).filter(|&other| other != point), sample as f32 / stride as f32);
            others.map(|other| (at - other as f32) / (point - other) as f32).product()
        };
        let samples = if stride > 1 { padded(stride) } else { 0 };
        Self {
            stride,
            weights: [-1, 0, 1, 2].map(|point| (0..samples).map(|at| weight(point, at)).collect()),
        }
    }

    pub fn stride(&self) -> usize {
        self.stride
    }

    /// Writes `base` plus the series into `out`. `points` start one stride before it, and end two after its last.
    #[inline(always)]
    pub fn join<S: Simd>(&self, simd: S, points: &[f32], base: f32, out: &mut [f32]) {
        for (start, near) in (0..out.len()).step_by(self.stride).zip(points.windows(4)) {
            // What a vector writes past its stride, the next stride overwrites.
            for at in (0..(out.len() - start).min(self.stride)).step_by(Lanes::<S>::COUNT) {
                let mut sum = Lanes::splat(simd, 0.0);
                for (weights, &point) in self.weights.iter().zip(near) {
                    sum = Lanes::load(simd, weights, at).mul_add(sum.like(point), sum);
                }
                (sum + base).store_partial(&mut out[start + at..]);
            }
        }
    }
}
