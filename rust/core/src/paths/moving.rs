//! What moves in a recording, in units of the receiver's noise: the series that the recogniser's feature channels are
//! made of.

use std::ops::Range;

use ndarray::{ArrayView2, Axis, s};
use rand::{Rng, RngExt};
use rand_distr::StandardNormal;

use super::{Receiver, Recording, antennas, noise};
use crate::sanitize::Coupling;
use crate::series::{self, Parts, Rows, TINY};
use crate::support::statistics::median;
use crate::{Complex32, Preset, Result, motion};

const COMPONENTS: usize = 8;
/// Each link's band is averaged in this many parts.
pub const SUB_BANDS: usize = 6;
/// Changes are smoothed over this many seconds.
pub const CHANGE_S: f64 = 0.04;
/// An augmented copy gets up to this many times the usual change per frame as noise.
const MOST_ADDED_NOISE: f32 = 1.2;
/// The deviation of the logarithm of each of its components' gains.
const GAIN_SPREAD: f32 = 0.6;

/// Series on one even clock.
#[derive(Clone)]
pub struct MovingPaths {
    pub rate_hz: f64,
    /// The principal components of all links' whitened bins, strongest first. Complex.
    pub components: Rows,
    /// What turns their power into a share of the channel's.
    pub share: f32,
    /// The same, of the part whose direction of turning is known.
    pub signed: Rows,
    /// Three rows for each link: the fit to its rate of change.
    pub velocity: Rows,
    /// For each link, the amplitude of each sub-band and then its phase.
    pub ripples: Rows,
    /// One row: the logarithm of the received amplitude, which levelling took out.
    pub level: Rows,
    /// The links of each receive antenna.
    pub antennas: Vec<Vec<usize>>,
}

impl MovingPaths {
    pub fn of(recording: &Recording) -> Result<Self> {
        let (rate_hz, receivers, bins) = (recording.rate_hz, &recording.receivers, recording.moving_bins());
        let changes = |rows: &Rows| series::filtered(rows.view(), &series::derivative(CHANGE_S, rate_hz));
        let whiten = |rows| noise::whitened(rows, Parts::Complex, TINY);
        let whitened = series::joined(bins.iter().cloned().map(whiten).collect());
        let change = changes(&whitened);
        let components = series::principal_components(&whitened, &change, Parts::Complex, COMPONENTS);
        let signed = if receivers.iter().all(|each| each.channel.coupling == Coupling::Shared) {
            components.clone()
        } else {
            let parts = bins.iter().zip(receivers).map(|(bins, each)| whiten(across_static(bins, each)));
            let rest = series::joined(parts.collect());
            series::principal_components(&rest, &changes(&rest), Parts::Complex, COMPONENTS)
        };
        let [moving, heard] =
            [&changes(&series::joined(bins.to_vec())), &change].map(|rows| series::power(rows.view()).sum());

        let steps = series::filtered(whitened.view(), &series::derivative(0.0, rate_hz));
        let links = steps.axis_chunks_iter(Axis(0), steps.nrows() / recording.links());
        let (mut ripples, mut all_antennas, mut first) = (Vec::new(), Vec::new(), 0);
        for receiver in receivers {
            for link in 0..receiver.links.len() {
                ripples.extend([receiver.amplitudes(link, SUB_BANDS), receiver.quadratures(link, SUB_BANDS)]);
            }
            let renumbered = |links: Vec<usize>| links.iter().map(|link| first + link).collect();
            all_antennas.extend(antennas(&receiver.channel).into_iter().map(renumbered));
            first += receiver.links.len();
        }
        let levels = receivers.iter().map(|each| ndarray::aview1(&each.level).ln().insert_axis(Axis(0)));
        Ok(Self {
            rate_hz,
            components,
            share: moving / recording.links() as f32 / (heard + TINY),
            signed,
            velocity: series::joined(links.map(velocity).collect::<Result<_>>()?),
            ripples: series::joined(ripples),
            level: series::joined(levels.collect())
                .mean_axis(Axis(0))
                .expect("a receiver")
                .insert_axis(Axis(0)),
            antennas: all_antennas,
        })
    }

    /// As another person might give it: at another `speed`, with other paths strong, and with more noise.
    pub fn augmented(mut self, speed: f64, random: &mut impl Rng) -> Self {
        let steps = &self.components.slice(s![.., 1..]) - &self.components.slice(s![.., ..-1]);
        let sizes = steps.axis_chunks_iter(Axis(0), 2).flat_map(series::power);
        let level = random.random_range(0.0..MOST_ADDED_NOISE) * median(sizes.collect()).sqrt();
        let both = self
            .components
            .axis_chunks_iter_mut(Axis(0), 2)
            .zip(self.signed.axis_chunks_iter_mut(Axis(0), 2));
        for (component, signed) in both {
            let gain = (GAIN_SPREAD * random.sample::<f32, _>(StandardNormal)).exp();
            ndarray::Zip::from(component).and(signed).for_each(|component, signed| {
                let noise = level * random.sample::<f32, _>(StandardNormal);
                (*component, *signed) = (gain * (*component + noise), gain * (*signed + noise));
            });
        }
        Self { rate_hz: self.rate_hz * speed, ..self }
    }

    /// A stretch of the time.
    pub fn within(&self, seconds: Range<f64>) -> Self {
        let frame = |time: f64| ((time * self.rate_hz).round() as usize).min(self.components.ncols());
        let [components, signed, velocity, ripples, level] =
            [&self.components, &self.signed, &self.velocity, &self.ripples, &self.level]
                .map(|rows| rows.slice(s![.., frame(seconds.start)..frame(seconds.end)]).to_owned());
        Self { components, signed, velocity, ripples, level, antennas: self.antennas.clone(), ..*self }
    }
}

/// A receiver's `bins` without what lies along each antenna's static channel.
///
/// Cleaning may leave only the phase or only the magnitude of that part. It is then a real series, whose Doppler
/// spectrum is symmetric and would hide the sign of the motion.
fn across_static(bins: &Rows, receiver: &Receiver) -> Rows {
    let (mut rest, per_link) = (bins.clone(), bins.nrows() / receiver.links.len());
    let means = bins.mean_axis(Axis(1)).expect("there are frames");
    for links in antennas(&receiver.channel) {
        let is_own = |bin: usize| f32::from(links.contains(&(2 * bin / per_link)));
        let still = ndarray::Array2::from_shape_fn((1, bins.nrows() / 2), |(_, bin)| {
            Complex32::new(means[2 * bin], means[2 * bin + 1]) * is_own(bin)
        });
        let power: f32 = still.iter().map(Complex32::norm_sqr).sum();
        let axis = series::projector(&still);
        rest.scaled_add(
            -1.0 / (power + TINY),
            &series::product(axis.t(), series::product(axis.view(), bins.view()).view()),
        );
    }
    rest
}

/// The 3D velocity behind the real and the imaginary parts of one link's changing bins.
fn velocity(steps: ArrayView2<f32>) -> Result<Rows> {
    let rows = || steps.outer_iter().step_by(2).chain(steps.outer_iter().skip(1).step_by(2));
    let weights: Vec<f32> = rows().map(|row| row.dot(&row) / row.len() as f32 + TINY).collect();
    let mean = weights.iter().sum::<f32>() / weights.len() as f32;
    // A direction has unit length, so a bin's strength goes into its weight.
    let scaled: Vec<_> = rows().zip(&weights).map(|(row, weight)| &row * (mean / weight).sqrt()).collect();
    let bins: Vec<&[f32]> = scaled.iter().flat_map(|row| row.as_slice()).collect();
    let settings = motion::Settings { needs_loss: false, ..motion::Settings::of(Preset::Default) };
    let fit = motion::fit(&bins, &weights, None, &settings)?;
    Ok(Rows::from_shape_fn((3, steps.ncols()), |(axis, frame)| fit.velocity[frame][axis]))
}
