//! The receiver's noise: what jitters from frame to frame, as no motion does.
//!
//! The jitter of a series is its second difference, `x[t-1] - 2 x[t] + x[t+1]`. White noise of variance `v` has a
//! jitter of power `6 v`.

use ndarray::{Array1, ArrayView1, ArrayView2};

use crate::Complex32;
use crate::series::{self, Parts, Rows, TINY};
use crate::support::simd::kernel;
use crate::support::statistics::{median, quantile};

const JITTER_GAIN: f32 = 6.0;
/// Packets per estimate of the noise under a motion.
const NOISE_BLOCK: usize = 16;
/// Whitening adds this share of the mean noise to every direction, so that none is raised without bound.
const SHRINKAGE: f32 = 0.3;

kernel! {
    fn jitter<'a>(_simd: S, rows: ArrayView2<'a, f32>) -> Rows {
        let mut out = Rows::zeros((rows.nrows(), rows.ncols() - 2));
        for (out, row) in out.outer_iter_mut().zip(rows.outer_iter()) {
            let (out, row) = (out.into_slice().expect("a new row"), row.to_slice().expect("time is contiguous"));
            for (((out, before), at), after) in out.iter_mut().zip(row).zip(&row[1..]).zip(&row[2..]) {
                *out = (after - at) - (at - before);
            }
        }
        out
    }
}

/// The variance of the white noise in all of `rows` together, from the frames where `is_received`.
pub fn floor(rows: ArrayView2<f32>, is_received: &[bool]) -> f32 {
    let powers = series::power(jitter(rows).view());
    let heard = powers
        .iter()
        .zip(&is_received[1..])
        .filter_map(|(&power, &is_received)| is_received.then_some(power));
    // Wilson and Hilferty's ratio of a chi-squared variable's median to its mean.
    let bias = (1.0 - 2.0 / (9 * rows.nrows()) as f32).powi(3);
    median(heard.collect()) / (JITTER_GAIN * bias)
}

/// The variance of the white noise in one complex series that may turn quickly all the time, which jitters too.
///
/// Over a few packets a moving path turns steadily, so the steps between packets repeat but for a rotation. What does
/// not repeat is noise. The quietest blocks give the estimate.
pub fn floor_under_motion(packets: &[Complex32]) -> f32 {
    let unsteady = |block: &[Complex32]| {
        let (mut power, mut lagged) = (0.0, Complex32::ZERO);
        let mean = block.iter().sum::<Complex32>() / block.len() as f32;
        for pair in block.windows(2) {
            let (before, after) = (pair[0] - mean, pair[1] - mean);
            power += 0.5 * (before.norm_sqr() + after.norm_sqr());
            lagged += after * before.conj();
        }
        (power - lagged.norm_sqr().sqrt()) / (block.len() - 1) as f32
    };
    let block = NOISE_BLOCK.min(packets.len()).max(2);
    let mut blocks: Vec<f32> = packets.chunks_exact(block).map(unsteady).collect();
    // On pure noise the lower quartile of the blocks is this share of the variance.
    quantile(&mut blocks, 0.25) / 0.58
}

/// The level of a power during the quietest sixth of the time.
pub fn quiet(power: ArrayView1<f32>) -> f32 {
    quantile(&mut power.to_vec(), 1.0 / 6.0)
}

/// `rows` less their means, times `(N + SHRINKAGE mean(eig N) + least)^(-1/2)` for their noise covariance `N`.
pub fn whitened(mut rows: Rows, parts: Parts, least: f32) -> Rows {
    series::centre(&mut rows);
    let mut jitter = jitter(rows.view());
    let powers = series::power(jitter.view());
    // Fast motion must not count as noise, so no frame weighs more than the median one.
    let (median_power, scale) = (median(powers.to_vec()), JITTER_GAIN * powers.len() as f32);
    jitter *= &powers.mapv(|power| ((median_power / (power + TINY)).min(1.0) / scale).sqrt());
    let (noises, axes) = series::principal_axes(&series::gram(jitter.view()), parts, usize::MAX);
    let least = SHRINKAGE * noises.iter().sum::<f32>() / noises.len() as f32 + least;
    let gains =
        Array1::from_shape_fn(axes.nrows(), |row| (noises[row / parts as usize] + least).sqrt().recip());
    let whitener = series::product(axes.t(), (&axes * series::column(gains)).view());
    series::product(whitener.view(), rows.view())
}
