//! Feature channels: slow series that describe a motion, in families. Each has about zero mean and unit spread.
//!
//! In their formulas `<x>` is the mean over time weighted by the activity, so stillness around a motion changes little.

mod amplitude;
mod bearing;
mod doppler;
mod energy;
mod field;
mod level;
mod ripples;
pub(super) mod slow;
mod strength;
mod tones;

use std::ops::Range;
use std::sync::OnceLock;

use ndarray::{Array1, ArrayView1, ArrayView2, Axis};

use super::bands::Bands;
use super::ppv::WINDOWS;
use crate::Result;
use crate::clock::Clock;
use crate::paths::moving::{CHANGE_S, MovingPaths};
use crate::paths::noise::quiet;
use crate::resample::{EvenClock, Resampler};
use crate::series::{self, Rows, TINY, column};
use crate::smooth::Gaussian;

/// The feature channels' frame rate.
pub const RATE_HZ: f64 = 25.0;
/// The centres of the Doppler bands. None lies above [`HIGHEST_BAND`] cycles per frame.
const BANDS_HZ: [f32; 6] = [0.7, 1.4, 2.8, 5.6, 11.0, 22.0];
const HIGHEST_BAND: f64 = 0.45;

/// The activity is `max(e - ACTIVITY_MARGIN quiet(e), LEAST_ACTIVITY e)^ACTIVITY_POWER`, for the power `e` of the
/// components' change, smoothed over [`ACTIVITY_FRAMES`].
const ACTIVITY_MARGIN: f32 = 2.0;
const LEAST_ACTIVITY: f32 = 1e-4;
const ACTIVITY_POWER: f32 = 0.75;
const ACTIVITY_FRAMES: f64 = 3.0;
/// The last window is half open at this share of the most activity, and smoothed over [`WHOLE_FRAMES`].
const WEAK_ACTIVITY: f32 = 0.05;
const WHOLE_FRAMES: f64 = 5.0;
/// The motion is all but this share of the activity at each end, and a margin.
const TAIL: f32 = 0.005;
const MARGIN_S: f64 = 0.3;
/// A level in logarithms goes no lower than this share of the mean.
const LEAST_LEVEL: f32 = 0.02;

/// A way to make feature channels.
#[derive(Clone, Copy)]
pub struct Family {
    pub channels: fn(&MotionContext) -> Rows,
    /// Whether each link has rows of its own.
    pub is_per_link: bool,
    /// Whether a lone antenna is to have its received level back.
    pub needs_level: bool,
}

impl Family {
    pub fn named(name: &str) -> Option<Self> {
        let (channels, is_per_link): (fn(&MotionContext) -> Rows, _) = match name {
            "field" => (field::channels, false),
            "doppler" => (doppler::channels, false),
            "energy" => (energy::channels, false),
            "strength" => (strength::channels, false),
            "ripples" => (ripples::channels, true),
            "amplitude" => (amplitude::channels, true),
            "level" => (level::channels, false),
            "bearing" => (bearing::channels, true),
            "tones" => (tones::channels, true),
            _ => return None,
        };
        Some(Self { channels, is_per_link, needs_level: name == "level" })
    }
}

/// The moving paths of one recording, and the intermediate results that several families share.
pub struct MotionContext<'a> {
    pub paths: &'a MovingPaths,
    slower: Resampler,
    bands: Bands,
    bands_hz: Array1<f32>,
    /// How much moves at each instant, with sum 1.
    pub(super) activity: Array1<f32>,
    above_noise: OnceLock<[Rows; 2]>,
    field: OnceLock<Rows>,
    doppler: OnceLock<Rows>,
    ripples: OnceLock<Rows>,
    ripple_changes: OnceLock<Rows>,
}

impl<'a> MotionContext<'a> {
    pub fn new(paths: &'a MovingPaths) -> Result<Self> {
        let (rate_hz, frames) = (paths.rate_hz, paths.components.ncols());
        let clock = Clock::even(frames, rate_hz);
        let even = EvenClock::over(&clock, rate_hz, RATE_HZ)?;
        let slower = Resampler::new(&clock.times, &even, 0..even.frames);
        let bands_hz = BANDS_HZ.map(|band| band.min((HIGHEST_BAND * rate_hz) as f32));

        let change = series::power(changes(&paths.components, rate_hz).view()).insert_axis(Axis(0));
        let energy = smoothed(slower.rows(change.view()).view(), ACTIVITY_FRAMES).remove_axis(Axis(0));
        let noise = ACTIVITY_MARGIN * quiet(energy.view());
        let activity = energy.mapv(|energy| {
            (energy - noise).max(LEAST_ACTIVITY * energy).max(0.0).powf(ACTIVITY_POWER) + TINY
        });
        Ok(Self {
            paths,
            slower,
            bands: Bands::new(&bands_hz.map(|band| band / rate_hz as f32), frames),
            bands_hz: bands_hz.into_iter().collect(),
            activity: &activity / activity.sum(),
            above_noise: OnceLock::new(),
            field: OnceLock::new(),
            doppler: OnceLock::new(),
            ripples: OnceLock::new(),
            ripple_changes: OnceLock::new(),
        })
    }

    /// Weights over time, a row each with sum 1: the phases of the motion, and then all of it with its weak parts.
    pub fn windows(&self) -> Rows {
        let (activity, phases) = (&self.activity, WINDOWS - 1);
        let progress = (self.progress() - activity / 2.0) * phases as f32;
        let closeness = |(phase, at)| (-2.0 * (progress[at] - phase as f32 - 0.5_f32).powi(2)).exp();
        let mut windows = Rows::from_shape_fn((phases, activity.len()), closeness) * activity;
        let whole = activity / (activity + WEAK_ACTIVITY * activity.fold(0.0, |most, value| value.max(most)));
        windows
            .append(Axis(0), smoothed(whole.insert_axis(Axis(0)).view(), WHOLE_FRAMES).view())
            .expect("one length");
        &windows / column(windows.sum_axis(Axis(1)))
    }

    /// The seconds that hold the motion.
    pub fn motion_s(&self) -> Range<f64> {
        let progress = self.progress();
        let reaching =
            |share: f32| progress.iter().take_while(|&&done| done < share).count() as f64 / RATE_HZ;
        reaching(TAIL) - MARGIN_S..reaching(1.0 - TAIL) + MARGIN_S
    }

    fn progress(&self) -> Array1<f32> {
        let mut progress = self.activity.clone();
        progress.accumulate_axis_inplace(Axis(0), |before, value| *value += before);
        progress
    }

    /// `rows` at the feature channels' rate.
    fn slow(&self, rows: &Rows) -> Rows {
        self.slower.rows(rows.view())
    }

    /// `<x>` of each row.
    fn mean(&self, rows: &Rows) -> Array1<f32> {
        rows.dot(&self.activity)
    }

    /// The root of `<x>` for a power `x`.
    fn size(&self, power: ArrayView1<f32>) -> f32 {
        power.dot(&self.activity).sqrt() + 1e-9
    }

    /// The power of complex `rows` in each band, where paths shorten and where they lengthen.
    fn band_powers(&self, rows: &Rows) -> [Rows; 2] {
        let powers = self.slow(&self.bands.powers(rows.view()));
        <[_; 2]>::from(powers.view().split_at(Axis(0), BANDS_HZ.len())).map(|side| side.to_owned())
    }

    /// Each band's centre in Hz to a power, as a column.
    fn tilt(&self, exponent: f32) -> Rows {
        column(self.bands_hz.powf(exponent))
    }

    /// `bands` over the mean of their `<x>`.
    fn relative(&self, bands: Rows) -> Rows {
        let mean = self.mean(&bands).mean().unwrap_or(0.0);
        bands / (mean + TINY)
    }

    /// `log(relative(x) + LEAST_LEVEL) + 1`.
    fn levels(&self, bands: Rows) -> Rows {
        self.relative(bands).mapv_into(|power| (power + LEAST_LEVEL).ln() + 1.0)
    }

    /// `(a - b) / (a + b + damping <a + b>)` for the two sides of each band.
    fn signs(&self, [shortening, lengthening]: &[Rows; 2], damping: f32) -> Rows {
        let total = shortening + lengthening;
        (shortening - lengthening) / (&total + column(damping * self.mean(&total) + TINY))
    }
}

fn changes(rows: &Rows, rate_hz: f64) -> Rows {
    series::filtered(rows.view(), &series::derivative(CHANGE_S, rate_hz))
}

fn smoothed(rows: ArrayView2<f32>, sigma: f64) -> Rows {
    series::filtered(rows, &Gaussian::new(sigma, 0))
}
