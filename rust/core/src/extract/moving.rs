//! The default front end: the bins that carry motion, without their static paths.

use ndarray::ArrayViewMut2;

use super::{FrontEnd, Kind, Preprocessed, Segment, Sink};
use crate::delay::DelayTransform;
use crate::doppler::{HIGHEST_HZ, Tracker};
use crate::packets::ComplexSeries;
use crate::paths::{bins, noise};
use crate::resample::Resampler;
use crate::series;
use crate::smooth::Gaussian;
use crate::support::statistics;
use crate::{Complex32, Result};

/// The static path is what a Gaussian of this many seconds keeps.
const STATIC_S: f64 = 0.25;
/// The least noise per frame of the window, as a share of the channel's power. No path below -55 dB is tracked.
const NOISE_FLOOR: f32 = 7e-8;

pub(super) struct MovingPaths {
    transform: DelayTransform,
    bins: Vec<usize>,
    statics: Gaussian,
    /// For projections of the rate of change.
    derivative: Option<Gaussian>,
    tracker: Tracker,
    window: usize,
    rate_hz: f32,
    scale: f32,
}

impl MovingPaths {
    pub fn new(tones: &[i32], kind: Kind, window: usize, rate_hz: f64, scale: f32) -> Self {
        let transform = DelayTransform::on_tones(tones, 1);
        let derivative = match kind {
            Kind::Doppler => None,
            Kind::Change { smoothing_s } => Some(series::derivative(smoothing_s, rate_hz)),
        };
        let statics = Gaussian::new(STATIC_S * rate_hz, 0);
        Self {
            bins: transform.bins(),
            transform,
            statics,
            derivative,
            tracker: Tracker::new(window, HIGHEST_HZ / rate_hz),
            window,
            rate_hz: rate_hz as f32,
            scale,
        }
    }

    /// At 20 MHz a bin is 15 m of path, so a room fits in a few. Wider channels resolve more.
    fn most_bins(&self) -> usize {
        (self.bins.len() / 5).clamp(8, 32)
    }
}

impl FrontEnd for MovingPaths {
    fn bins(&self) -> usize {
        self.bins.len() * if self.derivative.is_some() { 2 } else { 1 }
    }

    fn margin(&self) -> usize {
        self.statics.reach().max(self.derivative.as_ref().map_or(0, Gaussian::reach)) + 2 * self.window
    }

    fn project(
        &self,
        preprocessed: &Preprocessed,
        link: usize,
        segment: &Segment,
        mut sink: Sink,
    ) -> Result<Vec<f64>> {
        let times = &preprocessed.sanitizer.clock.times[segment.packets.clone()];
        let resampler = Resampler::new(times, &preprocessed.even, segment.seen.clone());
        let profile = preprocessed.profile(link, &self.transform, segment.packets.start, &resampler);
        let spread = bins::Spread::of(&profile, 2 * self.window);
        let chosen = spread.moving_bins(&self.bins, self.most_bins());
        let values =
            profile.rows().flat_map(|row| chosen.iter().map(|&bin| row[self.bins[bin]] * spread.scale));
        let packets = ComplexSeries { channels: chosen.len(), values: values.collect() };
        drop(profile);
        let noise = |bin: usize| {
            noise::floor_under_motion(&packets.series(bin).collect::<Vec<_>>())
                .max(NOISE_FLOOR * self.window as f32)
        };
        let noises: Vec<f32> = (0..chosen.len()).map(noise).collect();
        let even = resampler.frames(packets);

        let inner = segment.inner();
        let mut weights = vec![0.0; self.bins()];
        let mut moving = Vec::with_capacity(chosen.len());
        let mut filtered = vec![0.0; segment.seen.len()];
        for (channel, &bin) in chosen.iter().enumerate() {
            let mut parts: [Vec<f32>; 2] =
                even.series(channel).map(|value| (value.re, value.im)).unzip::<_, _, Vec<_>, Vec<_>>().into();
            for (side, part) in parts.iter_mut().enumerate() {
                if let Some(derivative) = &self.derivative {
                    derivative.apply(part, &mut filtered);
                    let change = &filtered[inner.clone()];
                    sink.projections
                        .row_mut(2 * bin + side)
                        .iter_mut()
                        .zip(change)
                        .for_each(|(out, step)| *out = step * self.rate_hz);
                    weights[2 * bin + side] =
                        f64::from(statistics::rms(change)).powi(2) * change.len() as f64;
                }
                self.statics.apply(part, &mut filtered);
                part.iter_mut().zip(&filtered).for_each(|(value, still)| *value -= still);
                sink.energy
                    .iter_mut()
                    .zip(&part[inner.clone()])
                    .for_each(|(energy, value)| *energy += value * value);
            }
            moving.push(parts[0].iter().zip(&parts[1]).map(|(&re, &im)| Complex32::new(re, im)).collect());
        }

        let spans: Vec<f32> = resampler.spans(times, &preprocessed.even).collect();
        let (tracks, radial) = self.tracker.track(&moving, &noises, &spans, self.derivative.is_none());
        let write = |out: &mut [f32], shifts: &[f32]| {
            out.iter_mut().zip(&shifts[inner.clone()]).for_each(|(out, shift)| *out = shift * self.scale);
        };
        write(sink.radial, &radial.shifts);
        for (channel, track) in tracks {
            let row = sink.projections.row_mut(chosen[channel]);
            write(row.into_slice().expect("time is the contiguous axis"), &track.shifts);
            weights[chosen[channel]] = f64::from(track.energy);
        }
        Ok(weights)
    }

    /// A rate of change grows with its path's strength, which a unit direction cannot express. So all bins are
    /// brought to the size of their total, and their strength goes into the weights alone.
    fn finish(&self, mut projections: ArrayViewMut2<f32>, weights: &mut [f32]) {
        if self.derivative.is_some() {
            for (mut bin, &weight) in
                projections.rows_mut().into_iter().zip(&*weights).filter(|bin| *bin.1 > 0.0)
            {
                bin *= weight.sqrt().recip();
            }
        }
    }
}
