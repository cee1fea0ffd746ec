//! What is too slow for the spectrogram's window: the log spectrogram's rows below 2 Hz, the posture and the received
//! level.
//!
//! With `x'` and `x''` the Gaussian derivatives of the components at each of [`SCALES_S`], in units of their noise:
//!
//! - `ln(1 + |x'|^2)` and `ln(1 + |x''|^2)`;
//! - which way the paths turn, `Im(conj(x') x'') / (1 + |x'| |x''|)`;
//! - `ln(d^2 + NEAR)` for the distance `d` from the first frames, the last frames and the mean, as a share of the
//!   channel: someone who has sat down leaves another room behind than someone who has jumped;
//! - the received level `l`, as `asinh(LEVEL_SCALE l)`, and the power of its change.

use std::f32::consts::PI;

use ndarray::{Axis, s};

use super::{MotionContext, RATE_HZ, smoothed};
use crate::series::{self, Rows};
use crate::smooth::Gaussian;

const SCALES_S: [f64; 4] = [0.4, 0.2, 0.1, 0.05];
pub const ROWS: usize = 3 * SCALES_S.len() + 6;

const POWER_FRAMES: f64 = 1.0;
const POWER_OFFSET: f32 = 3.0;
const TURNING_SCALE: f32 = 6.0;
const POSTURE_FRAMES: f64 = 2.0;
const REST_FRAMES: usize = 8;
const NEAR: f32 = 2e-4;
const DISTANCE_OFFSET: f32 = -6.0;
const NOISE_OFFSET: f32 = -9.0;
const LEVEL_SCALE: f32 = 20.0;

pub fn channels(context: &MotionContext) -> Rows {
    let paths = context.paths;
    let [components, signed] = [&paths.components, &paths.signed].map(|rows| context.slow(rows));
    // The whitened noise has about unit power in each component, and slowing averages it.
    let noise = (components.nrows() / 2) as f32 * (RATE_HZ / paths.rate_hz).min(1.0) as f32;
    let total =
        |rows: Rows| smoothed(rows.sum_axis(Axis(0)).insert_axis(Axis(0)).view(), POWER_FRAMES) / noise;
    let power = |rows: &Rows| total(rows.pow2()).mapv_into(|power| power.max(0.0));
    let (mut speeds, mut bends, mut turnings) = (Vec::new(), Vec::new(), Vec::new());
    for scale_s in SCALES_S {
        let [first, second] = derivatives(&components, scale_s);
        speeds.push(power(&first).mapv_into(f32::ln_1p) - POWER_OFFSET);
        bends.push(power(&second).mapv_into(f32::ln_1p) - POWER_OFFSET);
        let [first, second] = derivatives(&signed, scale_s);
        let (re, im) = (s![0..;2, ..], s![1..;2, ..]);
        let turning = total(&first.slice(re) * &second.slice(im) - &first.slice(im) * &second.slice(re));
        turnings.push(TURNING_SCALE * turning_share(turning, &(power(&first) * power(&second)).sqrt()));
    }

    let (places, frames) = (smoothed(components.view(), POSTURE_FRAMES), components.ncols());
    let rest = REST_FRAMES.min(frames);
    let distances = [0..rest, frames - rest..frames, 0..frames].map(|stretch| {
        let centre = places.slice(s![.., stretch]).mean_axis(Axis(1)).expect("there are frames");
        let squares = series::power((&places - series::column(centre)).view()).insert_axis(Axis(0));
        (squares * paths.share + NEAR).ln() - DISTANCE_OFFSET
    });
    let floor =
        Rows::from_elem((1, frames), ((paths.share + series::TINY).ln() - NOISE_OFFSET).clamp(-4.0, 4.0));

    let level = LEVEL_SCALE * context.slow(&paths.level);
    let [change, _] = derivatives(&level, SCALES_S[2]);
    let level = [level.mapv(f32::asinh), smoothed(change.pow2().view(), POSTURE_FRAMES).abs().ln_1p()];
    series::joined([speeds, bends, turnings, distances.into(), vec![floor], level.into()].concat())
}

/// `turning / (1 + size)`, which lies between -1 and 1.
///
/// In exact arithmetic `|turning| <= size`. But where gaps or frozen frames hide the noise, powers span more digits
/// than a float holds, and in the still stretches both are only rounding errors. So the bound has to be imposed.
fn turning_share(mut turning: Rows, size: &Rows) -> Rows {
    turning.zip_mut_with(size, |turning, &size| *turning = turning.max(-size).min(size) / (size + 1.0));
    turning
}

/// The first and the second derivative, each scaled so that white noise keeps its power.
fn derivatives(rows: &Rows, scale_s: f64) -> [Rows; 2] {
    let sigma = scale_s * RATE_HZ;
    [(1, 4.0), (2, 8.0 / 3.0)].map(|(order, factor)| {
        let gain = (factor * PI.sqrt() * (sigma as f32).powi(2 * order + 1)).sqrt();
        series::filtered(rows.view(), &Gaussian::new(sigma, order as usize)) * gain
    })
}
