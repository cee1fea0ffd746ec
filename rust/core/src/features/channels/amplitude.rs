//! Each link's amplitude ripples `r` at their true size. A link with noise alone gives zero.
//!
//! A feature channel is `SCALE r sqrt(max(1 - NOISE_MARGIN noise / size(r)^2, 0))`, where the noise is the quiet
//! level of the squared steps of `r`.

use ndarray::{Axis, s};

use super::{MotionContext, ripples, smoothed};
use crate::paths::moving::SUB_BANDS;
use crate::paths::noise::quiet;
use crate::series::{self, Rows};

const SCALE: f32 = 12.0;
const NOISE_MARGIN: f32 = 2.0;
const NOISE_FRAMES: f64 = 8.0;
/// Larger steps than this are a motion that never rests.
const MOST_NOISE: f32 = 1e-3;

pub(super) fn channels(context: &MotionContext) -> Rows {
    let links = ripples::centred(context).axis_chunks_iter(Axis(0), SUB_BANDS).step_by(2).map(|amplitudes| {
        let changes = &amplitudes.slice(s![.., 1..]) - &amplitudes.slice(s![.., ..-1]);
        let mut steps = Rows::zeros((1, amplitudes.ncols()));
        steps.slice_mut(s![0, 1..]).assign(&(series::power(changes.view()) / SUB_BANDS as f32));
        let noise = quiet(smoothed(steps.view(), NOISE_FRAMES).row(0)).min(MOST_NOISE);
        let moving = 1.0 - NOISE_MARGIN * noise / ripples::size(context, amplitudes).powi(2);
        &amplitudes * (SCALE * moving.max(0.0).sqrt())
    });
    series::joined(links.collect())
}
