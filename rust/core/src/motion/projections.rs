//! The passes over the projections that the fit needs. Everything else in it is 3 x 3.

use std::ops::Range;

use rayon::prelude::*;

use super::{Matrix, Vector};
use crate::Result;
use crate::dtw::{Band, interleave};
use crate::support::pool;
use crate::support::simd::{Lanes, MAX_LANES, Simd, Step, kernel};
use crate::support::statistics::rms;

/// Frames per block: the velocity of a block is correlated with the bins while they are still in the cache.
const BLOCK: usize = 1024;

/// Weighted bins, seen as if scaled to unit RMS.
pub(super) struct Projections<'a> {
    bins: Vec<&'a [f32]>,
    /// With mean 1.
    weights: Vec<f64>,
    rms: f32,
}

/// A velocity that is a mix of the bins, with its products.
pub(super) struct Sweep {
    axes: [Vec<f32>; 3],
    /// `V V'`.
    pub gram: Matrix,
    /// `V y` for each bin `y`.
    pub correlations: Vec<Vector>,
}

impl<'a> Projections<'a> {
    /// `None` if nothing moves.
    pub fn new(bins: impl Iterator<Item = (&'a [f32], f32)>) -> Option<Self> {
        let (bins, mut weights): (Vec<_>, Vec<_>) =
            bins.map(|(bin, weight)| (bin, f64::from(weight))).unzip();
        let mean = weights.iter().sum::<f64>() / weights.len() as f64;
        weights.iter_mut().for_each(|weight| *weight /= mean);
        let power: f64 =
            bins.iter().zip(&weights).map(|(bin, weight)| weight * f64::from(rms(bin)).powi(2)).sum();
        let rms = (power / bins.len() as f64).sqrt() as f32;
        (rms > 1e-30).then_some(Self { bins, weights, rms })
    }

    pub fn frames(&self) -> usize {
        self.bins[0].len()
    }

    pub fn weights(&self) -> &[f64] {
        &self.weights
    }

    pub fn rms(&self) -> f32 {
        self.rms
    }

    /// The velocity that adds up `mix[i]` times bin `i`.
    pub(super) fn sweep(&self, mix: &[Vector]) -> Result<Sweep> {
        let scale = 1.0 / f64::from(self.rms);
        let mix: Vec<[f32; 3]> = mix.iter().map(|mix| (mix * scale).cast().into()).collect();
        let axes = std::array::from_fn(|_| vec![0.0; self.frames()]);
        let mut sweep = Sweep { axes, gram: Matrix::zeros(), correlations: vec![Vector::zeros(); mix.len()] };
        for start in (0..self.frames()).step_by(BLOCK) {
            pool::checkpoint()?;
            sweep_block(&self.bins, &mix, start..self.frames().min(start + BLOCK), &mut sweep);
        }
        sweep.correlations.iter_mut().for_each(|correlation| *correlation *= scale);
        Ok(sweep)
    }

    /// The share of the weighted energy that the prediction misses.
    pub(super) fn residual(&self, sweep: &Sweep, directions: &[Vector]) -> f64 {
        let bins = directions.iter().zip(&sweep.correlations).zip(&self.weights);
        let explained: f64 = bins
            .map(|((r, correlation), weight)| weight * r.dot(&(2.0 * correlation - sweep.gram * r)))
            .sum();
        (1.0 - explained / (self.bins.len() * self.frames()) as f64).max(0.0)
    }

    /// The DTW loss of the prediction, if it is below `limit`. A limit needs equal weights.
    pub(super) fn loss_below(
        &self,
        sweep: &Sweep,
        directions: &[Vector],
        band: usize,
        limit: f64,
    ) -> Result<Option<f64>> {
        let band = Band::new(self.frames(), self.frames(), band);
        let size = (self.bins.len() * self.frames()) as f64 * f64::from(self.rms);
        let groups =
            self.bins.chunks(MAX_LANES).zip(directions.chunks(MAX_LANES)).zip(self.weights.chunks(MAX_LANES));
        let groups: Vec<_> = groups.collect();
        let cost = |group: usize, budget: f64| -> Result<f64> {
            let ((bins, directions), weights) = groups[group];
            let part =
                |axis: usize, lane: usize| directions.get(lane).map_or(0.0, |r| r[axis] as f32 * self.rms);
            let mix: [Step; 3] = std::array::from_fn(|axis| std::array::from_fn(|lane| part(axis, lane)));
            let observed = |frames, steps: &mut [Step]| interleave(bins.iter().copied(), frames, steps);
            let predicted = |frames, steps: &mut [Step]| predict(&sweep.axes, &mix, frames, steps);
            let weighted =
                |costs: [f64; MAX_LANES]| costs.iter().zip(weights).map(|(cost, weight)| cost * weight).sum();
            Ok(band.costs(observed, predicted, budget)?.map_or(f64::INFINITY, weighted))
        };
        let mut total = 0.0;
        if limit.is_finite() {
            // The first group alone usually exceeds the limit, which ends the work early.
            for group in 0..groups.len() {
                total += cost(group, limit * size - total)?;
                if total.is_infinite() {
                    break;
                }
            }
        } else {
            let costs = (0..groups.len()).into_par_iter().map(|group| cost(group, limit));
            total = costs.collect::<Result<Vec<_>>>()?.iter().sum();
        }
        Ok(total.is_finite().then_some(total / size))
    }
}

impl Sweep {
    pub fn velocity(&self, frame: usize) -> [f32; 3] {
        self.axes.each_ref().map(|axis| axis[frame])
    }

    /// The rotation that sorts the axes by falling energy, and turns each so that its fastest motion is forwards.
    pub fn principal_axes(&self) -> Matrix {
        let mut axes = self.gram.svd(false, true).v_t.unwrap_or_else(Matrix::identity);
        for mut axis in axes.row_iter_mut() {
            let along =
                |frame| axis.iter().zip(self.velocity(frame)).map(|(a, v)| a * f64::from(v)).sum::<f64>();
            if (0..self.axes[0].len()).map(|frame| along(frame).powi(3)).sum::<f64>() < 0.0 {
                axis.neg_mut();
            }
        }
        axes
    }
}

kernel! {
    fn sweep_block<'a>(simd: S, bins: &'a [&'a [f32]], mix: &'a [[f32; 3]], frames: Range<usize>, sweep: &'a mut Sweep) {
        let lanes = Lanes::<S>::COUNT;
        let mut at = frames.start;
        while at + 4 * lanes <= frames.end {
            let mut sums = [[Lanes::splat(simd, 0.0); 4]; 3];
            for (bin, mix) in bins.iter().zip(mix) {
                let values = &bin[at..at + 4 * lanes];
                for part in 0..4 {
                    let value = Lanes::load(simd, values, part * lanes);
                    for (sums, &share) in sums.iter_mut().zip(mix) {
                        sums[part] = value.mul_add(value.like(share), sums[part]);
                    }
                }
            }
            for (axis, sums) in sweep.axes.iter_mut().zip(sums) {
                for (part, sum) in sums.into_iter().enumerate() {
                    sum.store(axis, at + part * lanes);
                }
            }
            at += 4 * lanes;
        }
        for at in (at..frames.end).step_by(lanes) {
            let mut sums = [Lanes::splat(simd, 0.0); 3];
            for (bin, mix) in bins.iter().zip(mix) {
                let value = Lanes::load_partial(simd, &bin[at..frames.end]);
                for (sum, &share) in sums.iter_mut().zip(mix) {
                    *sum = value.mul_add(value.like(share), *sum);
                }
            }
            for (axis, sum) in sweep.axes.iter_mut().zip(sums) {
                sum.store_partial(&mut axis[at..frames.end]);
            }
        }

        let axes = sweep.axes.each_ref().map(|axis| &axis[frames.clone()]);
        for (mut column, products) in sweep.gram.column_iter_mut().zip(correlate(simd, axes, axes)) {
            column += products;
        }
        for (correlations, bins) in sweep.correlations.chunks_mut(3).zip(bins.chunks(3)) {
            let series = std::array::from_fn(|bin| &bins[bin.min(bins.len() - 1)][frames.clone()]);
            for (correlation, products) in correlations.iter_mut().zip(correlate(simd, axes, series)) {
                *correlation += products;
            }
        }
    }
}

/// The products of each of `series` with the three axes.
#[inline(always)]
fn correlate<S: Simd>(simd: S, axes: [&[f32]; 3], series: [&[f32]; 3]) -> [Vector; 3] {
    let lanes = Lanes::<S>::COUNT;
    let whole = axes[0].len() / lanes * lanes;
    let mut sums = [[Lanes::splat(simd, 0.0); 3]; 3];
    for (sums, series) in sums.iter_mut().zip(series) {
        for (sum, axis) in sums.iter_mut().zip(axes) {
            *sum = Lanes::load_partial(simd, &series[whole..]) * Lanes::load_partial(simd, &axis[whole..]);
        }
    }
    let ([x, y, z], [a, b, c]) =
        (axes.map(|axis| axis.chunks_exact(lanes)), series.map(|one| one.chunks_exact(lanes)));
    for (((x, y), z), ((a, b), c)) in x.zip(y).zip(z).zip(a.zip(b).zip(c)) {
        for (sums, values) in sums.iter_mut().zip([a, b, c]) {
            for (sum, axis) in sums.iter_mut().zip([x, y, z]) {
                *sum = Lanes::load(simd, values, 0).mul_add(Lanes::load(simd, axis, 0), *sum);
            }
        }
    }
    let mut products = [Vector::zeros(); 3];
    for (products, sums) in products.iter_mut().zip(sums) {
        *products = Vector::new(sums[0].sum().into(), sums[1].sum().into(), sums[2].sum().into());
    }
    products
}

kernel! {
    fn predict<'a>(_simd: S, axes: &'a [Vec<f32>; 3], mix: &'a [Step; 3], frames: Range<usize>, steps: &'a mut [Step]) {
        for (step, frame) in steps.iter_mut().zip(frames) {
            let (x, y, z) = (axes[0][frame], axes[1][frame], axes[2][frame]);
            *step = std::array::from_fn(|lane| x * mix[0][lane] + y * mix[1][lane] + z * mix[2][lane]);
        }
    }
}
