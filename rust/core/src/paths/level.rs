//! The received level. Cleaning removes it, and this module recovers it without the gain control's steps.

use crate::Complex32;
use crate::packets::ComplexSeries;
use crate::preprocess::Preprocessed;
use crate::resample::Resampler;
use crate::series::TINY;
use crate::support::simd::kernel;
use crate::support::statistics::{median, reciprocal, rms};

/// A change is a step if it is off the changes around it by this many median second differences.
const STEP: f32 = 3.5;
/// If more frames than this share hold a step, the level is mostly the gain control's, and is not used.
const MOST_STEPS: f32 = 0.1;
/// No motion moves the logarithm of the amplitude further.
const FURTHEST: f32 = 5.0;

/// `levels` counted from their first value and without steps, and the number of steps.
///
/// A step is a change that differs by more than `least` from the median of the five around it.
pub fn without_steps(levels: &[f32], least: f32) -> (Vec<f32>, usize) {
    let mut changes = vec![0.0; 3];
    changes.extend(levels.windows(2).map(|pair| pair[1] - pair[0]).chain([0.0; 2]));
    let (mut level, mut steps) = (0.0, 0);
    let steady = changes.windows(5).map(|near| {
        let (low, high) =
            (near[0].min(near[1]).max(near[3].min(near[4])), near[0].max(near[1]).min(near[3].max(near[4])));
        let local_median = near[2].max(low.min(high)).min(low.max(high));
        let is_step = (near[2] - local_median).abs() > least;
        steps += usize::from(is_step);
        level += f64::from(if is_step { local_median } else { near[2] });
        level as f32
    });
    (steady.collect(), steps)
}

/// The amplitude that was received at each instant of `preprocessed`, without the gain control's steps.
///
/// `times` are those of all its packets.
pub(super) fn received(preprocessed: &Preprocessed, times: &[f64]) -> Vec<f32> {
    let norms = &preprocessed.sanitizer.received;
    let unit = reciprocal(rms(norms));
    let levels: Vec<f32> = norms.iter().map(|norm| ((norm * unit).powi(2) + TINY).ln() / 2.0).collect();
    let bend = |at: usize| (levels[at + 1] - 2.0 * levels[at] + levels[at.saturating_sub(1)]).abs();
    let (mut steady, steps) =
        without_steps(&levels, STEP * median((0..levels.len() - 1).map(bend).collect()));
    let furthest = if steps as f32 > MOST_STEPS * levels.len() as f32 { 0.0 } else { FURTHEST };
    steady.iter_mut().for_each(|level| *level = level.clamp(-furthest, furthest));
    let resampler = Resampler::new(times, &preprocessed.even, 0..preprocessed.even.frames);
    let even = resampler.rows(ndarray::aview1(&steady).insert_axis(ndarray::Axis(0)));
    let mean = even.iter().sum::<f32>() / even.len() as f32;
    even.iter().map(|level| (level - mean).exp()).collect()
}

/// Brings `links` to a mean power of 1.
pub(crate) fn normalise(links: &mut [ComplexSeries]) {
    let sizes = links.iter().map(|link| f64::from(rms(bytemuck::cast_slice(&link.values))).powi(2));
    let unit = reciprocal((2.0 * sizes.sum::<f64>() / links.len() as f64).sqrt() as f32);
    links.iter_mut().for_each(|link| scale(&mut link.values, &[unit]));
}

kernel! {
    /// Multiplies equal parts of `values` by a gain each.
    pub(super) fn scale<'a>(_simd: S, values: &'a mut [Complex32], gains: &'a [f32]) {
        let length = values.len() / gains.len();
        for (part, gain) in values.chunks_exact_mut(length).zip(gains) {
            bytemuck::cast_slice_mut::<_, f32>(part).iter_mut().for_each(|value| *value *= gain);
        }
    }
}
