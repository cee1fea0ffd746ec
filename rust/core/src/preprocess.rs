//! Where every front end starts: a capture's sanitised packets, and the even clock that they are resampled to.

use std::ops::Range;

use ndarray::{Array1, Array2, ArrayViewMut3};

use crate::clock::Clock;
use crate::doppler::{MIN_DEFAULT_WINDOW, check_window, window_frames};
use crate::packets::ComplexSeries;
use crate::resample::{EvenClock, Resampler};
use crate::sanitize::{Channel, Sanitizer, write_blocks};
use crate::{Complex32, Preset, Result};

pub struct Preprocessed<'a> {
    pub sanitizer: Sanitizer<'a>,
    pub even: EvenClock,
    /// Per unbroken run: its packets on the sanitiser's clock, and its instants on the even clock.
    pub(crate) runs: Vec<(Range<usize>, Range<usize>)>,
}

/// The window in frames, if `clock` is dense and long enough for it; and the rate of the even clock.
pub fn check_clock(
    clock: &Clock,
    preset: Preset,
    window_s: f64,
    rate_hz: Option<f64>,
) -> Result<(usize, EvenClock)> {
    let own_rate_hz = clock.sensing_rate_hz()?;
    let even = EvenClock::over(clock, own_rate_hz, rate_hz.unwrap_or(own_rate_hz))?;
    let least = if preset == Preset::Default { MIN_DEFAULT_WINDOW } else { 0 };
    let window = window_frames(window_s, even.rate_hz).max(least);
    let longest = runs(clock, &even, preset, own_rate_hz).iter().map(|run| run.1.len()).max();
    check_window(window, longest.unwrap_or(0))?;
    Ok((window, even))
}

fn runs(
    clock: &Clock,
    even: &EvenClock,
    preset: Preset,
    own_rate_hz: f64,
) -> Vec<(Range<usize>, Range<usize>)> {
    if preset == Preset::Paper {
        return vec![(0..clock.times.len(), 0..even.frames)];
    }
    let runs = clock.runs(own_rate_hz).into_iter();
    runs.map(|run| (run.clone(), even.within(clock.times[run.start], clock.times[run.end - 1]))).collect()
}

impl<'a> Preprocessed<'a> {
    pub fn new(channel: Channel<'a>, clock: Clock, even: EvenClock, preset: Preset) -> Result<Self> {
        let own_rate_hz = clock.rate_hz()?;
        let sanitizer = Sanitizer::new(channel, clock, preset, own_rate_hz)?;
        let runs = runs(&sanitizer.clock, &even, preset, own_rate_hz);
        Ok(Self { sanitizer, even, runs })
    }

    /// Writes the sanitised CSI on the even clock into (link, tone, time). A straight line bridges each gap.
    pub fn write_to(&self, out: ArrayViewMut3<Complex32>) -> Result<()> {
        write_blocks(out, |link, instants| self.tones(link, &self.resampler(instants)))
    }

    pub fn resampler(&self, instants: Range<usize>) -> Resampler {
        Resampler::new(&self.sanitizer.clock.times, &self.even, instants)
    }

    /// A link's sanitised tones at the instants of `resampler`.
    pub fn tones(&self, link: usize, resampler: &Resampler) -> ComplexSeries {
        resampler.frames(self.sanitizer.tone_frames(link, resampler.sources.clone()))
    }

    /// The gain that cleaning took out of each link, shaped (link, time).
    pub fn even_gain(&self) -> Array2<f32> {
        let links = self.sanitizer.links();
        let gains = Array1::from_iter((0..links).flat_map(|link| self.sanitizer.removed_gain(link)));
        let gains = gains.to_shape((links, gains.len() / links)).expect("a value for each link and packet");
        self.resampler(0..self.even.frames).rows(gains.view())
    }

    /// The stretches of the even clock between the gaps.
    pub fn runs(&self) -> impl Iterator<Item = Range<usize>> {
        self.runs.iter().map(|run| run.1.clone())
    }
}
