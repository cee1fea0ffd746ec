//! The front end that the recogniser and the spectrogram share: one cleaning of a recording, then what moves in it.

pub mod bins;
pub mod level;
pub mod moving;
pub mod noise;

use std::collections::BTreeSet;
use std::ops::Range;
use std::sync::OnceLock;

use ndarray::{Array2, ArrayView2};
use rayon::prelude::*;

use crate::clock::Clock;
use crate::delay::DelayTransform;
use crate::packets::ComplexSeries;
use crate::preprocess::{Preprocessed, check_clock};
use crate::sanitize::{Channel, Coupling};
use crate::series::{self, Rows, TINY};
use crate::support::pool;
use crate::support::simd::kernel;
use crate::{Preset, Result, doppler};

/// Faster recordings are averaged down to this rate, unless a higher frequency is asked for.
pub const TOP_RATE_HZ: f64 = 100.0;
/// Each link gives at most this many moving bins.
const MOST_BINS: usize = 8;
/// Many links give fewer series each, since whitening and principal components are cubic in their total.
pub const MOST_SERIES: usize = 96;

/// A cleaned recording: a capture from each receiver, at one rate.
pub struct Recording<'a> {
    pub rate_hz: f64,
    pub receivers: Vec<Receiver<'a>>,
    bins: OnceLock<Vec<Rows>>,
}

/// A cleaned capture with a mean power of 1.
pub struct Receiver<'a> {
    pub channel: Channel<'a>,
    /// The tones of each link.
    pub links: Vec<ComplexSeries>,
    /// The received amplitude that levelling took out, at each instant and without the gain control's steps.
    pub level: Vec<f32>,
    /// The instants that lie outside gaps.
    pub runs: Vec<Range<usize>>,
}

impl<'a> Recording<'a> {
    /// Cleans each capture, at the rate of the slowest or at `top_rate_hz`.
    pub fn new(captures: Vec<(Channel<'a>, Clock)>, top_rate_hz: f64) -> Result<Self> {
        let mut rate_hz = top_rate_hz;
        for (_, clock) in &captures {
            rate_hz = rate_hz.min(clock.sensing_rate_hz()?);
        }
        let receivers =
            captures.into_par_iter().map(|(channel, clock)| Receiver::new(channel, clock, rate_hz));
        Ok(Self { rate_hz, receivers: receivers.collect::<Result<_>>()?, bins: OnceLock::new() })
    }

    /// Gives each lone antenna its received level back, and tells whether there was one.
    pub fn restore_level(&mut self) -> bool {
        let mut is_changed = false;
        for Receiver { channel, links, level, .. } in &mut self.receivers {
            if antennas(channel).len() == 1 && channel.coupling != Coupling::Shared {
                links.iter_mut().for_each(|link| level::scale(&mut link.values, level));
                self.bins.take();
                is_changed = true;
            }
        }
        is_changed
    }

    pub fn links(&self) -> usize {
        self.receivers.iter().map(|receiver| receiver.links.len()).sum()
    }

    /// For each receiver, the delay bins of its links that change most: complex rows, by link and then by bin.
    pub fn moving_bins(&self) -> &[Rows] {
        self.bins.get_or_init(|| self.bins_by(|profile| bins::changes(profile, self.rate_hz)))
    }

    /// The same for other `scores` of a delay profile's bins.
    pub fn bins_by(&self, scores: impl Fn(&ComplexSeries) -> Vec<f32> + Sync) -> Vec<Rows> {
        let count = (MOST_SERIES / self.links()).clamp(2, MOST_BINS);
        let of = |receiver: &Receiver| {
            let transform = DelayTransform::on_tones(receiver.channel.tones, 1);
            series::joined(
                receiver
                    .links
                    .par_iter()
                    .map(|link| bins::moving(link, &transform, count, &scores))
                    .collect(),
            )
        };
        self.receivers.iter().map(of).collect()
    }

    /// Whether a path that shortens can be told from one that lengthens: antennas must share a phase for that.
    pub fn is_signed(&self) -> bool {
        self.receivers.iter().all(|Receiver { channel, .. }| {
            channel.has_phase && channel.coupling != Coupling::Separate && antennas(channel).len() > 1
        })
    }
}

/// The links of each receive antenna.
pub fn antennas(channel: &Channel) -> Vec<Vec<usize>> {
    let links =
        |chain: &usize| (0..channel.chains.len()).filter(|&link| channel.chains[link] == *chain).collect();
    BTreeSet::from_iter(channel.chains).into_iter().map(links).collect()
}

impl<'a> Receiver<'a> {
    fn new(channel: Channel<'a>, clock: Clock, rate_hz: f64) -> Result<Self> {
        let (_, even) = check_clock(&clock, Preset::Default, doppler::WINDOW_S, Some(rate_hz))?;
        let preprocessed = Preprocessed::new(channel, clock.clone(), even, Preset::Default)?;
        let resampler = preprocessed.resampler(0..even.frames);
        let links = (0..channel.chains.len())
            .into_par_iter()
            .map(|link| pool::checkpoint().map(|()| preprocessed.tones(link, &resampler)));
        let mut links: Vec<ComplexSeries> = links.collect::<Result<_>>()?;
        level::normalise(&mut links);
        let level = level::received(&preprocessed, &clock.times);
        Ok(Self { channel, links, level, runs: preprocessed.runs().collect() })
    }

    /// A link's amplitude in each of `count` equal parts of the band.
    pub fn amplitudes(&self, link: usize, count: usize) -> Rows {
        let link = &self.links[link];
        sub_bands(&magnitudes(link), link.channels, count)
    }

    /// The same of the part that stands at right angles to the static channel: its phase, while that is small.
    pub fn quadratures(&self, link: usize, count: usize) -> Rows {
        let link = &self.links[link];
        sub_bands(&across_mean(link), link.channels, count)
    }
}

/// The means of (time, tone) `values` over `count` equal parts of the band.
fn sub_bands(values: &[f32], tones: usize, count: usize) -> Rows {
    let values = ArrayView2::from_shape((values.len() / tones, tones), values).expect("whole frames");
    let width = tones as f64 / count as f64;
    let mut means = Array2::from_shape_fn((count, tones), |(band, tone)| {
        let centre = band as f64 * width + width / 2.0;
        f32::from((tone as f64 + 0.5 - centre).abs() <= (width / 2.0).max(0.5))
    });
    means.outer_iter_mut().for_each(|mut members| members /= members.sum().max(1.0));
    series::transposed(series::product(values, means.t()).view())
}

kernel! {
    fn magnitudes<'a>(_simd: S, link: &'a ComplexSeries) -> Vec<f32> {
        let mut sizes = vec![0.0; link.values.len()];
        sizes.iter_mut().zip(&link.values).for_each(|(size, value)| *size = value.norm_sqr().sqrt());
        sizes
    }
}

kernel! {
    fn across_mean<'a>(_simd: S, link: &'a ComplexSeries) -> Vec<f32> {
        let mut turns = vec![crate::Complex32::ZERO; link.channels];
        for row in link.rows() {
            turns.iter_mut().zip(row).for_each(|(sum, value)| *sum += value);
        }
        turns.iter_mut().for_each(|sum| *sum /= sum.norm() + TINY * link.count() as f32);
        let mut parts = vec![0.0; link.values.len()];
        for (parts, row) in parts.chunks_exact_mut(link.channels).zip(link.rows()) {
            for ((part, value), turn) in parts.iter_mut().zip(row).zip(&turns) {
                *part = value.im * turn.re - value.re * turn.im;
            }
        }
        parts
    }
}
