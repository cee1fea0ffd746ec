//! A motion as one small log spectrogram of fixed size, whatever the radio, the rate and the length.
//!
//! Its rows are the spectrogram in [`BANDS`] bands, as `ln(1 + power / noise)`: that of the amplitudes, that of the
//! signed channels, and the difference between their two signs. The rows of [`slow`] follow, and a last one has the
//! logarithm of each column's length. Columns are shorter where more moves, so that a brief motion in a long
//! recording keeps its detail, while the stillness around it, which shows the posture, keeps its place.

use std::ops::Range;

use ndarray::{Array1, ArrayView2, ArrayView3, ArrayViewMut2, Axis, Slice, s};

use super::channels::{MotionContext, RATE_HZ, slow};
use crate::Result;
use crate::paths::Recording;
use crate::series::{self, Rows};
use crate::smooth::Gaussian;
use crate::spectrogram::{self, Settings, Spectrogram};
use crate::support::matrix::add_product;

pub const BANDS: usize = 12;
pub const ROWS: usize = 3 * BANDS + slow::ROWS + 1;
pub const COLUMNS: usize = 48;

const WINDOW_S: f64 = 0.5;
const STATIC_S: f64 = 0.25;
/// The spectrogram has a bin for each Hz up to here. The square roots of the bands' centres are evenly spaced.
const TOP_HZ: usize = 30;
/// Subtracted from the first and the last band, and linearly in between, to give each about zero mean.
const LEVEL_OFFSETS: [f32; 2] = [3.0, 0.8];
/// The motion's power is that of these bands, averaged with itself as the weight.
const MOTION_BANDS: Range<usize> = 1..6;
const MOTION_LEVEL: f32 = 4.0;
/// Noise is not stretched to look like a motion.
const LEAST_MOTION_LEVEL: f32 = 2.0;
const SIGN_SCALE: f32 = 1.5;
/// This share of the columns is spread as the square root of the motion's power is, and the rest evenly.
const FOCUS: f32 = 0.5;
const FOCUS_POWER: f32 = 2.0 / 3.0;
const FOCUS_FRAMES: f64 = 6.0;
const REFERENCE_COLUMN_S: f32 = 0.12;
const LENGTH_SCALE: f32 = 2.0;

/// The power spectrogram, which a recording and its augmented copy share.
pub fn spectrogram(recording: &Recording) -> Result<Spectrogram> {
    let frames = recording.receivers.iter().map(|receiver| receiver.level.len()).max().unwrap_or(0);
    let settings = Settings {
        window_s: WINDOW_S.min((frames - 1) as f64 / recording.rate_hz),
        hop_s: 1.0 / RATE_HZ,
        columns: None,
        top_hz: Some(TOP_HZ as f64),
        bins: TOP_HZ,
        static_s: Some(STATIC_S),
        signed: None,
        link: None,
    };
    spectrogram::of_bins(recording, &settings, || recording.moving_bins().to_vec())
}

/// Shaped (column, row). `context` is that of the recording's `seconds`, played at `speed`.
pub fn log_spectrogram(
    spectrogram: &Spectrogram,
    context: &MotionContext,
    seconds: Range<f64>,
    speed: f64,
) -> Rows {
    let times = &spectrogram.times_s;
    let first = times.partition_point(|&time| time < seconds.start).min(times.len() - 1);
    let last = times.partition_point(|&time| time < seconds.end).max(first + 1);
    let top_hz = ((context.paths.rate_hz / speed / 2.0 + 1e-6) as usize).min(TOP_HZ) as f32;
    let bands = bands(spectrogram.power.slice(s![.., .., first..last]), top_hz, speed as f32);

    let (edges, slow) = (edges(context), slow::channels(context));
    let seconds = slow.ncols() as f32 / RATE_HZ as f32;
    let lengths = Array1::from_shape_fn(COLUMNS, |at| {
        LENGTH_SCALE * ((edges[at + 1] - edges[at]) * seconds / REFERENCE_COLUMN_S).ln()
    });
    let mut log_spectrogram = Rows::zeros((COLUMNS, ROWS));
    average(bands.view(), &edges, log_spectrogram.slice_mut(s![.., ..3 * BANDS]));
    average(slow.view(), &edges, log_spectrogram.slice_mut(s![.., 3 * BANDS..ROWS - 1]));
    log_spectrogram.column_mut(ROWS - 1).assign(&lengths);
    log_spectrogram
}

/// The three blocks of bands. A band above `top_hz`, the most that the rate can hold, repeats the one there.
fn bands(power: ArrayView3<f32>, top_hz: f32, speed: f32) -> Rows {
    let (channels, zero) = (power.len_of(Axis(0)), power.len_of(Axis(1)) - 1 - TOP_HZ);
    let step = ((TOP_HZ as f32).sqrt() - 1.0) / (BANDS - 1) as f32;
    let mut filters = Rows::from_shape_fn((BANDS, TOP_HZ), |(band, bin)| {
        let (hz, centre) = ((bin + 1) as f32, (1.0 + band as f32 * step) / speed.sqrt());
        let apart = hz.sqrt() - centre.clamp(1.0, top_hz.sqrt());
        if hz <= top_hz { (1.0 - apart.abs() / step).max(0.0) } else { 0.0 }
    });
    // The strongest components and the weaker ones count alike.
    filters.outer_iter_mut().for_each(|mut filter| filter /= 2.0 * filter.sum());
    let powers = |channel: usize, side: Slice| {
        let mut bands = Rows::zeros((BANDS, power.len_of(Axis(2))));
        for group in channel..channel + 2 {
            add_product(filters.view(), power.slice(s![group, side, ..]), bands.view_mut());
        }
        bands
    };
    let (above, below) = (Slice::from(zero + 1..), Slice::from(..zero).step_by(-1));
    let offsets = series::column(Array1::linspace(LEVEL_OFFSETS[0], LEVEL_OFFSETS[1], BANDS));
    let [amplitudes] = levels([powers(channels - 2, above)]);
    let amplitudes = amplitudes - &offsets;
    if zero == 0 {
        return series::joined(vec![
            amplitudes.clone(),
            amplitudes,
            Rows::zeros((BANDS, power.len_of(Axis(2)))),
        ]);
    }
    let [shortening, lengthening] = levels([powers(0, above), powers(0, below)]);
    let signs = SIGN_SCALE * (&shortening - &lengthening);
    series::joined(vec![amplitudes, (shortening + lengthening) / 2.0 - &offsets, signs])
}

/// `ln(1 + power)`, stretched so that the motion has the same level however far above the noise it is.
fn levels<const SIDES: usize>(sides: [Rows; SIDES]) -> [Rows; SIDES] {
    let peaks = sides.iter().map(|side| {
        let power = side.slice(s![MOTION_BANDS, ..]).mean_axis(Axis(0)).expect("there are bands");
        power.dot(&power) / (power.sum() + series::TINY)
    });
    let stretch = MOTION_LEVEL / (peaks.sum::<f32>() / SIDES as f32).ln_1p().max(LEAST_MOTION_LEVEL);
    sides.map(|side| side.mapv_into(|power| stretch * (1.0 + power).ln()))
}

/// Where the columns begin and end, as shares of the time.
fn edges(context: &MotionContext) -> Vec<f32> {
    let activity = context.activity.powf(FOCUS_POWER).insert_axis(Axis(0));
    let focus = series::filtered(activity.view(), &Gaussian::new(FOCUS_FRAMES, 0));
    let (total, frames) = (focus.sum(), focus.len() as f32);
    let (mut edges, mut done) = (vec![0.0], 0.0);
    for (frame, focus) in focus.iter().enumerate() {
        let columns = COLUMNS as f32 * (FOCUS * focus / total + (1.0 - FOCUS) / frames);
        while edges.len() < COLUMNS && done + columns >= edges.len() as f32 {
            edges.push((frame as f32 + (edges.len() as f32 - done) / columns) / frames);
        }
        done += columns;
    }
    edges.resize(COLUMNS + 1, 1.0);
    edges
}

/// Adds the mean of each row between each pair of `edges` to `out`, which is shaped (column, row).
fn average(rows: ArrayView2<f32>, edges: &[f32], out: ArrayViewMut2<f32>) {
    let (frames, mut weights) = (rows.ncols(), Rows::zeros((COLUMNS, rows.ncols())));
    for (mut weights, pair) in weights.outer_iter_mut().zip(edges.windows(2)) {
        let [start, end] = [pair[0], pair[1]].map(|edge| edge * frames as f32);
        for frame in start as usize..frames.min(end.ceil() as usize) {
            weights[frame] = (end.min(frame as f32 + 1.0) - start.max(frame as f32)) / (end - start);
        }
    }
    add_product(weights.view(), series::transposed(rows).view(), out);
}
