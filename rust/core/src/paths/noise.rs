//! The receiver's noise: what jitters from frame to frame, as no motion does.
//!
//! The jitter of a series is its second difference, `x[t-1] - 2 x[t] + x[t+1]`. White noise of variance `v` has a
//! jitter of power `6 v`.

use ndarray::{Array1, ArrayView1, ArrayView2, s};

use crate::series::{self, Parts, Rows, TINY};
use crate::support::statistics::{median, quantile};

const JITTER_GAIN: f32 = 6.0;
/// Whitening adds this share of the mean noise to every direction, so that none is raised without bound.
const SHRINKAGE: f32 = 0.3;

fn jitter(rows: ArrayView2<f32>) -> Rows {
    let (before, at, after) = (rows.slice(s![.., ..-2]), rows.slice(s![.., 1..-1]), rows.slice(s![.., 2..]));
    ndarray::Zip::from(before)
        .and(at)
        .and(after)
        .map_collect(|before, at, after| (after - at) - (at - before))
}

/// The variance of the white noise in all of `rows` together, from the frames where `is_heard`.
pub fn floor(rows: ArrayView2<f32>, is_heard: &[bool]) -> f32 {
    let powers = series::power(jitter(rows).view());
    let heard = powers.iter().zip(&is_heard[1..]).filter_map(|(&power, &is_heard)| is_heard.then_some(power));
    // Wilson and Hilferty's ratio of a chi-squared variable's median to its mean.
    let bias = (1.0 - 2.0 / (9 * rows.nrows()) as f32).powi(3);
    median(heard.collect()) / (JITTER_GAIN * bias)
}

/// The level of a power during the quietest sixth of the time.
pub fn quiet(power: ArrayView1<f32>) -> f32 {
    quantile(&mut power.to_vec(), 1.0 / 6.0)
}

/// `rows` less their means, times `(N + SHRINKAGE mean(eig N) + least)^(-1/2)` for their noise covariance `N`.
pub fn whitened(rows: Rows, parts: Parts, least: f32) -> Rows {
    let rows = series::centred(rows);
    let mut jitter = jitter(rows.view());
    let powers = series::power(jitter.view());
    // Fast motion must not count as noise, so no frame weighs more than the median one.
    let (usual, scale) = (median(powers.to_vec()), JITTER_GAIN * powers.len() as f32);
    jitter *= &powers.mapv(|power| ((usual / (power + TINY)).min(1.0) / scale).sqrt());
    let (noises, axes) =
        series::principal_axes(&series::product(jitter.view(), jitter.t()), parts, usize::MAX);
    let least = SHRINKAGE * noises.iter().sum::<f32>() / noises.len() as f32 + least;
    let gains =
        Array1::from_shape_fn(axes.nrows(), |row| (noises[row / parts as usize] + least).sqrt().recip());
    let whitener = series::product(axes.t(), (&axes * series::column(gains)).view());
    series::product(whitener.view(), rows.view())
}
