//! How much is moving in one window of frames, in decibels above the noise.
//!
//! Each radio spoils some cues, so there are several:
//!
//! | Cue | The power of | Over |
//! |---|---|---|
//! | [`SLOPE`], [`BEND`] | the first and second derivative of the whitened echoes | their jitter |
//! | [`ECHO`] | the echoes' second derivative | the same where no echo lies |
//! | [`FLICKER`] | the echoes' change from frame to frame | the same where no echo lies |
//! | [`LEVEL`] | the steady rise or fall of a lone antenna's received level | its jitter |
//!
//! A receiver's errors are new in every packet, so the first two are about 0 dB in a still room on any radio. The
//! next two also see motion that is too fast for the packet rate.

use std::ops::Range;

use ndarray::{Array1, Axis};

use super::directions::Directions;
use super::filters::{BANDS, Band, Filters};
use super::{WINDOW_S, screening, seconds};
use crate::clock::Clock;
use crate::packets::ComplexSeries;
use crate::paths::{self, level, noise};
use crate::sanitize::{Channel, Sanitizer};
use crate::series::{Parts, TINY};
use crate::support::statistics::quantile;
use crate::{Error, Preset, Result};

pub const CUES: usize = 5;
pub const SLOPE: usize = 0;
pub const BEND: usize = 1;
pub const ECHO: usize = 2;
pub const FLICKER: usize = 3;
pub const LEVEL: usize = 4;
/// One tick's level of each cue.
pub type Levels = [f32; CUES];

const LEAST_FRAMES: usize = 6;
/// A router's beacons come 9.8 times a second, and a few are lost.
const LEAST_RATE_HZ: f64 = 8.5;
/// Faster streams are thinned to between this rate and twice that.
const THINNED_HZ: f64 = 90.0;
/// The weights of the average over ticks: a Gaussian of 35 ms.
const AVERAGE: [f32; 7] = [0.23, 0.52, 0.85, 1.0, 0.85, 0.52, 0.23];
const MARGIN: usize = AVERAGE.len() / 2;
/// The received level's slope is this quantile of its steps, taken from the side nearer to zero, so that a few large
/// steps of the gain control add nothing.
const TRIM_QUANTILE: f32 = 0.3;
/// That quantile is far less noisy than a single step, so its power is scaled up by this factor.
const AGREED_GAIN: f32 = 6.0;
/// The rounding in single-precision CSI, as a power.
const RESOLUTION: f32 = 1e-9;

pub struct Measured {
    /// `None` where frames are missing.
    pub levels: Vec<Option<Levels>>,
    /// The power of a tone over that of its noise.
    pub snr_db: f32,
    /// When the frames switched between channels, during the ticks.
    pub switches: Vec<f64>,
}

/// The levels at `ticks`, from the frames on `clock`.
pub fn measure(
    channel: Channel,
    clock: &Clock,
    directions: &Directions,
    ticks: Range<i64>,
) -> Result<Measured> {
    let distinct = screening::without_repeats(channel.csi, clock);
    if distinct.times.len() == 1 && clock.times.len() >= LEAST_FRAMES {
        return Err(Error::Frozen);
    }
    distinct.rate_hz_from(LEAST_RATE_HZ)?;
    let every =
        ((distinct.times.len() as f64 / distinct.duration_s().max(WINDOW_S) / THINNED_HZ) as usize).max(1);
    let kept: Vec<bool> = (0..distinct.times.len()).rev().map(|age| age % every == 0).collect();
    let (clock, mut switches) = screening::one_channel(channel.csi, &distinct.filtered(&kept));
    switches.retain(|time| (seconds(ticks.start)..seconds(ticks.end)).contains(time));
    // The frames keep their own times: interpolating would smooth the jitter that the noise is judged by.
    let rate_hz = clock.rate_hz()?;
    let sanitizer = Sanitizer::new(channel, clock, Preset::Default, rate_hz)?;
    let times = &sanitizer.clock.times;
    if times.len() < LEAST_FRAMES {
        return Err(Error::TooShort { frames: times.len(), needed: LEAST_FRAMES });
    }
    let mut links: Vec<ComplexSeries> =
        (0..channel.chains.len()).map(|link| sanitizer.tone_frames(link, 0..times.len())).collect();
    level::normalise(&mut links);

    let points = ticks.start - MARGIN as i64..ticks.end + MARGIN as i64;
    let filters = Filters::new(points.map(seconds).collect(), times, rate_hz);
    let (count, is_received) = (filters.is_covered.len(), vec![true; times.len()]);
    let [mut white, mut near, mut far] = [(); 3].map(|()| Array1::<f32>::zeros(BANDS * count));
    let mut far_floor = 0.0;
    for link in &links {
        let (echoes, rest) = directions.split(link);
        near += &filters.powers(&echoes);
        if !rest.is_empty() {
            far += &filters.powers(&rest);
            far_floor += noise::floor(rest.view(), &is_received) / rest.nrows() as f32;
        }
        let whitened = noise::whitened(echoes, Parts::Complex, TINY);
        let floor = noise::floor(whitened.view(), &is_received) / whitened.nrows() as f32;
        white.scaled_add((links.len() as f32 * (floor + RESOLUTION)).recip(), &filters.powers(&whitened));
    }
    let is_lone = paths::antennas(&channel).len() == 1;
    let received =
        if is_lone { steady_change(&sanitizer, &filters.close, &is_received) } else { Array1::ones(count) };

    let levels_at = |tick: usize| {
        let covered = || (tick..).zip(AVERAGE).filter(|&(point, _)| filters.is_covered[point]);
        let total: f32 = covered().map(|(_, weight)| weight).sum();
        let mean = |powers: &Array1<f32>, band: Band| {
            covered().map(|(point, weight)| weight * powers[band as usize * count + point]).sum::<f32>()
                / total
        };
        // A burst of interference raises the far directions as much as the near ones.
        let over_far = |band| mean(&near, band) / (mean(&far, band).max(far_floor) + RESOLUTION);
        let mut powers = [0.0; CUES];
        (powers[SLOPE], powers[BEND]) = (mean(&white, Band::Slope), mean(&white, Band::Bend));
        (powers[ECHO], powers[FLICKER]) = (over_far(Band::Bend), over_far(Band::Flicker));
        powers[LEVEL] = mean(&received, Band::Slope);
        powers.map(decibels)
    };
    let levels =
        (0..count - 2 * MARGIN).map(|tick| filters.is_covered[tick + MARGIN].then(|| levels_at(tick)));
    Ok(Measured {
        levels: levels.collect(),
        snr_db: -decibels(2.0 * far_floor / links.len() as f32),
        switches,
    })
}

/// How steadily the received level rises or falls over each of `stretches`. In a narrow band, that is most of what
/// a hand does to one antenna. Gain control moves the level too, but in steps, on which few frames agree.
fn steady_change(sanitizer: &Sanitizer, stretches: &[Range<usize>], is_received: &[bool]) -> Array1<f32> {
    let levels: Array1<f32> = sanitizer.removed_gain(0).map(|gain| (gain + RESOLUTION).ln()).collect();
    let floor = noise::floor(levels.view().insert_axis(Axis(0)), is_received) + RESOLUTION;
    let power = |frames: &Range<usize>| {
        let mut changes: Vec<f32> = frames.clone().skip(1).map(|at| levels[at] - levels[at - 1]).collect();
        let agreed = quantile(&mut changes, TRIM_QUANTILE).max(0.0)
            + quantile(&mut changes, 1.0 - TRIM_QUANTILE).min(0.0);
        1.0 + AGREED_GAIN * agreed * agreed * changes.len() as f32 / floor
    };
    stretches.iter().map(power).collect()
}

fn decibels(power: f32) -> f32 {
    10.0 * (power + RESOLUTION).log10()
}
