//! ROCKET features (Dempster, Petitjean and Webb, 2020): random dilated convolutions, each summed up by the share
//! of its outputs that are positive and by their maximum.

mod field;

use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;
use rand_distr::StandardNormal;
use rayon::prelude::*;

use crate::Result;
use crate::support::pool;
use crate::support::simd::{Lanes, MAX_LANES, Simd, kernel};
pub use field::field_features;

pub const MAX_TAPS: usize = 11;
/// Vectors that are filtered at once, to hide the latency of the multiply-adds.
const UNROLL: usize = 4;

#[derive(Clone, Copy)]
pub struct Kernel {
    /// Zero past `length`.
    pub weights: [f32; MAX_TAPS],
    pub length: usize,
    pub dilation: usize,
    /// Zeros added at each end of a series.
    pub padding: usize,
    pub bias: f32,
}

/// `count` random kernels that reach over at most `frames`.
pub fn draw(count: usize, frames: usize, seed: u64) -> Vec<Kernel> {
    let mut random = ChaCha8Rng::seed_from_u64(seed);
    let mut kernel = || {
        let length = 7 + 2 * random.random_range(0..3u32) as usize;
        let mut weights = [0.0; MAX_TAPS];
        weights[..length].fill_with(|| random.sample::<f64, _>(StandardNormal) as f32);
        let mean = weights.iter().sum::<f32>() / length as f32;
        weights[..length].iter_mut().for_each(|weight| *weight -= mean);
        let widest = ((frames - 1) as f64 / (length - 1) as f64).max(1.0);
        let dilation = widest.powf(random.random()) as usize;
        let padding = if random.random() { (length - 1) * dilation / 2 } else { 0 };
        Kernel { weights, length, dilation, padding, bias: random.random_range(-1.0..1.0) }
    };
    (0..count).map(|_| kernel()).collect()
}

impl Kernel {
    fn span(&self) -> usize {
        (self.length - 1) * self.dilation
    }

    /// The padding on a series of `frames`. A series too short for the kernel is padded to keep its length.
    fn padding_on(&self, frames: usize) -> usize {
        if frames + 2 * self.padding > self.span() { self.padding } else { self.span().div_ceil(2) }
    }

    fn outputs(&self, frames: usize) -> usize {
        frames + 2 * self.padding_on(frames) - self.span()
    }
}

/// A series between enough zeros for any of a set of kernels.
struct Padded {
    values: Vec<f32>,
    margin: usize,
    frames: usize,
}

impl Padded {
    fn new(series: impl ExactSizeIterator<Item = f32>, margin: usize) -> Self {
        let frames = series.len();
        let mut values = Vec::with_capacity(frames + 2 * margin + UNROLL * MAX_LANES);
        values.resize(margin, 0.0);
        values.extend(series);
        values.resize(frames + 2 * margin + UNROLL * MAX_LANES, 0.0);
        Self { values, margin, frames }
    }

    fn margin_for(kernels: &[Kernel], frames: usize) -> usize {
        kernels.iter().map(|kernel| kernel.padding_on(frames)).max().unwrap_or(0)
    }

    /// The kernel's outputs from `at` on, without its bias. Those past the last are arbitrary.
    #[inline(always)]
    fn filtered<S: Simd>(&self, simd: S, kernel: &Kernel, at: usize) -> [Lanes<S>; UNROLL] {
        let lanes = Lanes::<S>::COUNT;
        let mut sums = [Lanes::splat(simd, 0.0); UNROLL];
        let mut start = self.margin - kernel.padding_on(self.frames) + at;
        for &weight in &kernel.weights[..kernel.length] {
            let values = &self.values[start..start + UNROLL * lanes];
            for (part, sum) in sums.iter_mut().enumerate() {
                *sum = Lanes::load(simd, values, part * lanes).mul_add(sum.like(weight), *sum);
            }
            start += kernel.dilation;
        }
        sums
    }
}

/// `values` in the first `count` lanes, and `filler` in the others.
#[inline(always)]
fn first_lanes<S: Simd>(simd: S, values: Lanes<S>, count: usize, filler: f32) -> Lanes<S> {
    values.if_else(values.like(count as f32).above(Lanes::numbers(simd)), values.like(filler))
}

/// How many kernels make a task worth handing to a thread, on `frames` samples.
fn kernels_per_task(frames: usize) -> usize {
    ((1 << 16) / frames).clamp(1, 512)
}

/// The features of each series of `frames` laid end to end in `series`. `out` is shaped (series, kernel).
pub fn series_features(
    series: &[f32],
    frames: usize,
    kernels: &[Kernel],
    out: &mut [[f32; 2]],
) -> Result<()> {
    let (margin, chunk) = (Padded::margin_for(kernels, frames), kernels_per_task(frames));
    out.par_chunks_mut(kernels.len()).zip(series.par_chunks(frames)).try_for_each(|(out, series)| {
        let series = Padded::new(series.iter().copied(), margin);
        out.par_chunks_mut(chunk).zip(kernels.par_chunks(chunk)).try_for_each(|(out, kernels)| {
            summarise(&series, kernels, out);
            pool::checkpoint()
        })
    })
}

kernel! {
    fn summarise<'a>(simd: S, series: &'a Padded, kernels: &'a [Kernel], out: &'a mut [[f32; 2]]) {
        let lanes = Lanes::<S>::COUNT;
        for (kernel, features) in kernels.iter().zip(out) {
            let outputs = kernel.outputs(series.frames);
            let (threshold, mut top) = (Lanes::splat(simd, -kernel.bias), Lanes::splat(simd, f32::MIN));
            let mut positives = crate::support::simd::Counts::zero(simd);
            for at in (0..outputs).step_by(UNROLL * lanes) {
                let mut filtered = series.filtered(simd, kernel, at);
                if at + UNROLL * lanes > outputs {
                    for (part, values) in filtered.iter_mut().enumerate() {
                        *values = first_lanes(simd, *values, (outputs - at).saturating_sub(part * lanes), f32::MIN);
                    }
                }
                for values in filtered {
                    top = top.max(values);
                    positives.add(values.above(threshold));
                }
            }
            *features = [positives.total() as f32 / outputs as f32, top.largest() + kernel.bias];
        }
    }
}
