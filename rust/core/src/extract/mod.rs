//! From CSI to motion: the stages arranged into the two presets.
//!
//! A link is worked through in segments, each from the raw packets to its projections, so the memory in use beside
//! the input and the result does not grow with a capture's length.

mod moving;
mod paper;

use std::ops::Range;

use ndarray::{Array3, ArrayViewMut2, Axis};
use rayon::prelude::*;

use crate::clock::Clock;
use crate::delay::DelayTransform;
use crate::packets::{ComplexSeries, tones_of};
use crate::preprocess::{Preprocessed, check_clock};
use crate::resample::{EvenClock, Resampler};
use crate::sanitize::Channel;
use crate::support::pages::zeros;
use crate::support::pool;
use crate::{Error, Preset, Result, motion};

/// The most instants in a segment, unless its margins call for more.
const SEGMENT: usize = 2048;

/// What is projected.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Kind {
    /// The Doppler shift of each delay bin.
    Doppler,
    /// The real and the imaginary part of each bin's rate of change, smoothed over this many seconds.
    Change { smoothing_s: f64 },
}

#[derive(Clone)]
pub struct Settings {
    pub kind: Kind,
    pub window_s: f64,
    /// The rate of the even clock; `None` for the capture's own.
    pub rate_hz: Option<f64>,
    /// How often the paper's preset searches for a peak; `None` for every frame.
    pub search_hz: Option<f64>,
    pub fit: motion::Settings,
}

/// Doppler projections and velocities are in cycles per frame, times the scale asked for.
pub struct Motion {
    /// Shaped (link, bin, time).
    pub projections: Array3<f32>,
    pub links: Vec<LinkMotion>,
    pub clock: EvenClock,
}

pub struct LinkMotion {
    /// With sum 1, or all zero if nothing moves.
    pub weights: Vec<f32>,
    pub radial: Vec<f32>,
    /// The power of the moving paths, as a share of the channel's.
    pub energy: Vec<f32>,
    pub fit: motion::Fit,
}

impl Preprocessed<'_> {
    /// A link's delay profile at the packets that `resampler` reads, which are counted from `first_packet`.
    fn profile(
        &self,
        link: usize,
        transform: &DelayTransform,
        first_packet: usize,
        resampler: &Resampler,
    ) -> ComplexSeries {
        let packets = first_packet + resampler.sources.start..first_packet + resampler.sources.end;
        self.sanitizer.frames(link, packets, transform.size(), |packets, rows| {
            for (packet, row) in packets.rows().zip(rows.chunks_exact_mut(transform.size())) {
                transform.place(tones_of(packet), row);
            }
            transform.run(rows, &mut Vec::new());
        })
    }

    /// Cuts the runs of at least `shortest` instants into segments with `margin` on each side.
    fn segments(&self, shortest: usize, margin: usize) -> Vec<Segment> {
        let mut segments = Vec::new();
        for (packets, instants) in self.runs.iter().filter(|run| run.1.len() >= shortest) {
            let length = instants.len().div_ceil(instants.len().div_ceil(SEGMENT.max(16 * margin)));
            segments.extend(instants.clone().step_by(length).map(|start| {
                let end = instants.end.min(start + length);
                let seen = start.saturating_sub(margin).max(instants.start)..instants.end.min(end + margin);
                Segment { packets: packets.clone(), own: start..end, seen }
            }));
        }
        segments
    }
}

/// A stretch of the even clock.
struct Segment {
    /// The packets of its run.
    packets: Range<usize>,
    /// The instants that it gives results for, and those with its margins.
    own: Range<usize>,
    seen: Range<usize>,
}

impl Segment {
    /// Where its own instants lie among those it sees.
    fn inner(&self) -> Range<usize> {
        self.own.start - self.seen.start..self.own.end - self.seen.start
    }
}

/// A segment's part of a link's results.
struct Sink<'a> {
    projections: ArrayViewMut2<'a, f32>,
    radial: &'a mut [f32],
    energy: &'a mut [f32],
}

/// How a preset gets from a segment's packets to its projections.
trait FrontEnd: Sync {
    fn bins(&self) -> usize;
    /// The instants that it must see on each side of a segment.
    fn margin(&self) -> usize;
    /// Fills `sink`, and returns each bin's weight in this segment.
    fn project(
        &self,
        preprocessed: &Preprocessed,
        link: usize,
        segment: &Segment,
        sink: Sink,
    ) -> Result<Vec<f64>>;
    /// Has the last word on a link's projections and weights.
    fn finish(&self, _projections: ArrayViewMut2<f32>, _weights: &mut [f32]) {}
}

/// `scale` turns the clock's rate into the unit of one cycle per frame.
pub fn extract(
    channel: Channel,
    clock: Clock,
    settings: &Settings,
    scale: impl Fn(f64) -> f64,
) -> Result<Motion> {
    let preset = settings.fit.preset;
    let (window, even) = check_clock(&clock, preset, settings.window_s, settings.rate_hz)?;
    let preprocessed = Preprocessed::new(channel, clock, even, preset)?;
    let scale = scale(even.rate_hz) as f32;
    let front_end: Box<dyn FrontEnd> = match (preset, settings.kind) {
        (Preset::Paper, Kind::Doppler) => {
            Box::new(paper::PlainPeaks::new(channel.tones, window, even.rate_hz, settings.search_hz, scale))
        }
        (_, kind) => Box::new(moving::MovingPaths::new(channel.tones, kind, window, even.rate_hz, scale)),
    };
    let segments = preprocessed.segments(window, front_end.margin());
    if segments.is_empty() {
        return Err(Error::TooShort {
            frames: preprocessed.runs.iter().map(|run| run.1.len()).max().unwrap_or(0),
            needed: window,
        });
    }
    let mut projections = zeros((channel.chains.len(), front_end.bins(), even.frames))?;
    let links = projections.outer_iter_mut().into_par_iter().enumerate();
    let links = links.map(|(link, projections)| {
        link_motion(&preprocessed, link, &*front_end, &segments, &settings.fit, projections)
    });
    Ok(Motion { links: links.collect::<Result<_>>()?, projections, clock: even })
}

fn link_motion(
    preprocessed: &Preprocessed,
    link: usize,
    front_end: &dyn FrontEnd,
    segments: &[Segment],
    fit: &motion::Settings,
    mut projections: ArrayViewMut2<f32>,
) -> Result<LinkMotion> {
    let frames = preprocessed.even.frames;
    let (mut radial, mut energy) = (vec![0.0; frames], vec![0.0; frames]);

    let mut rest = Sink { projections: projections.view_mut(), radial: &mut radial, energy: &mut energy };
    let mut sinks = Vec::with_capacity(segments.len());
    for segment in segments {
        let gap = segment.own.start - (frames - rest.radial.len());
        let sink;
        (sink, rest) = rest.split_at(gap).1.split_at(segment.own.len());
        sinks.push(sink);
    }
    let parts = segments.par_iter().zip(sinks).map(|(segment, sink)| {
        pool::checkpoint()?;
        front_end.project(preprocessed, link, segment, sink)
    });
    let parts: Vec<Vec<f64>> = parts.collect::<Result<_>>()?;

    let total = parts.iter().flatten().sum::<f64>().max(f64::MIN_POSITIVE);
    let share = |bin: usize| (parts.iter().map(|part| part[bin]).sum::<f64>() / total) as f32;
    let mut weights: Vec<f32> = (0..front_end.bins()).map(share).collect();
    front_end.finish(projections.view_mut(), &mut weights);
    let bins: Vec<&[f32]> =
        projections.as_slice().expect("a new array is contiguous").chunks(frames).collect();
    let fit = motion::fit(&bins, &weights, None, fit)?;
    Ok(LinkMotion { weights, radial, energy, fit })
}

impl Sink<'_> {
    fn split_at(self, instant: usize) -> (Self, Self) {
        let projections = self.projections.split_at(Axis(1), instant);
        let (radial, energy) = (self.radial.split_at_mut(instant), self.energy.split_at_mut(instant));
        (
            Self { projections: projections.0, radial: radial.0, energy: energy.0 },
            Self { projections: projections.1, radial: radial.1, energy: energy.1 },
        )
    }
}
