//! The default Doppler estimate: a tapered spectrogram's ridge, and zero where it does not stand above the noise.

use std::ops::Range;

use super::Periodogram;
use super::ridge::{larger, ridges};
use crate::Complex32;
use crate::support::simd::{MAX_LANES, Step, kernel};
use crate::support::statistics::{peak, quantile, vertex};

/// Spectra per window length. Peaks are interpolated between them.
const HOPS_PER_WINDOW: usize = 8;
/// A peak counts while it is above `WEAK` times the noise, provided that it reaches `STRONG` times at some point.
/// A noise peak passes `STRONG` about once in 10^10 spectra.
const WEAK: f32 = 8.0;
const STRONG: f32 = 30.0;
/// A ridge that never reaches this many cycles per window is the room's drift.
const DRIFT: f32 = 0.25;
/// Gain steps, glitches and the sanitiser's own losses show alike at both signs of a frequency, and a moving path
/// at one. So this share of the opposite frequency's power counts against a peak.
const MIRROR: f32 = 0.9;
/// A peak counts for what it has beyond two impostors. Mains hum is as strong at the opposite frequency, so that
/// power goes, with a margin for noise in a single bin. A click is as strong everywhere, so the mean goes too.
const HUM: f32 = 1.25;
const CLICK: f32 = 1.5;
/// What a jump of one cycle per window costs a ridge, where a spectrum's best peak earns 1.
const JUMP_COST: f32 = 0.3;

pub struct Tracker {
    periodogram: Periodogram,
    hop: usize,
    /// The positions of a spectrum that are searched. Zero frequency is the middle one.
    band: Range<usize>,
}

/// A Doppler shift per frame, in cycles per frame.
pub struct Track {
    pub shifts: Vec<f32>,
    /// The power at the peak, summed over the frames where it counts.
    pub energy: f32,
}

/// The spectra of one bin, or the sum of several.
struct Spectrogram {
    /// Shaped (spectrum, position in the band).
    powers: Vec<f32>,
    noise: f32,
    /// The standard deviation of the noise's spectrum, which a sum evens out.
    ripple: f32,
    hum: f32,
}

impl Spectrogram {
    /// The power that is as rare in its noise as `times` the mean is in a single bin's.
    fn level(&self, times: f32) -> f32 {
        self.noise + (times - 1.0) * self.ripple
    }

    fn add(&mut self, other: &Self) {
        self.powers.iter_mut().zip(&other.powers).for_each(|(sum, power)| *sum += power);
        self.noise += other.noise;
        self.ripple = self.ripple.hypot(other.ripple);
    }
}

impl Tracker {
    /// Searches up to `highest` cycles per frame.
    pub fn new(window: usize, highest: f64) -> Self {
        let points = (2 * window).next_power_of_two();
        let reach = ((highest * points as f64).ceil() as usize).clamp(2, points / 2 - 1);
        Self {
            periodogram: Periodogram::hann(window, points),
            hop: (window / HOPS_PER_WINDOW).max(1),
            band: points / 2 - reach..points / 2 + reach + 1,
        }
    }

    /// The track of each bin of `moving` that has one, if `each_bin`; and that of all bins together.
    ///
    /// `noises` are the bins' least noise variances. `spans` says per frame over how many frames it was interpolated.
    pub fn track(
        &self,
        moving: &[Vec<Complex32>],
        noises: &[f32],
        spans: &[f32],
        each_bin: bool,
    ) -> (Vec<(usize, Track)>, Track) {
        let count = (spans.len() - 1).div_ceil(self.hop) + 1;
        let mut total =
            Spectrogram { powers: vec![0.0; count * self.band.len()], noise: 0.0, ripple: 0.0, hum: 1.0 };
        let (mut bins, mut spectrograms) = (Vec::new(), Vec::new());
        for (bin, (series, &noise)) in moving.iter().zip(noises).enumerate() {
            let spectrogram = self.spectrogram(series, noise, count);
            total.add(&spectrogram);
            if each_bin && peak(&spectrogram.powers) > spectrogram.level(STRONG) {
                bins.push(bin);
                spectrograms.push(spectrogram);
            }
        }
        spectrograms.push(total);

        let roughness = self.roughness(spans, count);
        let jump_cost = JUMP_COST * self.periodogram.window() as f32 / self.periodogram.points() as f32;
        let mut tracks = Vec::with_capacity(spectrograms.len());
        for group in spectrograms.chunks(MAX_LANES) {
            let paths = ridges(&mut scores(group, self.band.len()), self.band.len(), jump_cost);
            tracks.extend(group.iter().enumerate().map(|(lane, spectrogram)| {
                self.follow(
                    spectrogram,
                    paths.iter().map(|step| step[lane] as usize),
                    &roughness,
                    spans.len(),
                )
            }));
        }
        let total = tracks.pop().expect("the sum has a track");
        (bins.into_iter().zip(tracks).collect(), total)
    }

    fn spectrogram(&self, series: &[Complex32], least_noise: f32, count: usize) -> Spectrogram {
        let (window, points, width) = (self.periodogram.window(), self.periodogram.points(), self.band.len());
        let mut samples = vec![Complex32::ZERO; window / 2];
        samples.extend(series);
        samples.resize((count - 1) * self.hop + window, Complex32::ZERO);
        let mut powers = vec![0.0; count * points];
        self.periodogram.compute(&samples, self.hop, &mut powers);
        for spectrum in 0..count {
            powers.copy_within(
                spectrum * points + self.band.start..spectrum * points + self.band.end,
                spectrum * width,
            );
        }
        powers.truncate(count * width);
        // A quarter of a noise spectrum lies below 0.288 of its mean.
        let floor = quantile(&mut powers.iter().copied().step_by(11).collect::<Vec<_>>(), 0.25) / 0.288;
        let noise = least_noise.max(floor);
        Spectrogram { powers, noise, ripple: noise, hum: HUM }
    }

    /// Per spectrum, how much stronger its slow noise is because a few packets stand in for many frames.
    fn roughness(&self, spans: &[f32], count: usize) -> Vec<f32> {
        let half = self.periodogram.window() / 2;
        let near = |centre: usize| &spans[centre.saturating_sub(half)..spans.len().min(centre + half)];
        let mean = |spans: &[f32]| spans.iter().map(|span| span.max(1.0)).sum::<f32>() / spans.len() as f32;
        (0..count).map(|spectrum| mean(near(spectrum * self.hop))).collect()
    }

    fn follow(
        &self,
        spectrogram: &Spectrogram,
        path: impl Iterator<Item = usize>,
        roughness: &[f32],
        frames: usize,
    ) -> Track {
        let window = self.periodogram.window() as f32;
        let spectra = spectrogram.powers.chunks_exact(self.band.len()).zip(path).zip(roughness);
        let mut peaks: Vec<(f32, f32)> = spectra
            .map(|((spectrum, position), roughness)| {
                let (top, offset) = nearest_peak(spectrum, position);
                let shift = self.periodogram.frequency((self.band.start + top) as f32 + offset);
                // Within the taper's main lobe a peak overlaps its own opposite.
                let hum = if shift.abs() * window > 2.0 { spectrogram.hum } else { 0.0 };
                let mean = spectrum.iter().step_by(4).sum::<f32>() / spectrum.len().div_ceil(4) as f32;
                let impostor =
                    (hum * spectrum[spectrum.len() - 1 - top]).max(CLICK * (mean - spectrogram.noise));
                (shift, (spectrum[top] - impostor) / roughness)
            })
            .collect();
        let (weak, strong) = (spectrogram.level(WEAK), spectrogram.level(STRONG));
        for run in peaks.chunk_by_mut(|a, b| (a.1 > weak) == (b.1 > weak)) {
            if !run.iter().any(|&(shift, power)| power > strong && shift.abs() * window > DRIFT) {
                run.fill((0.0, 0.0));
            }
        }
        let mut shifts = Vec::with_capacity(frames + self.hop);
        for (index, &(shift, _)) in peaks.iter().enumerate() {
            let slope = peaks.get(index + 1).map_or(0.0, |next| next.0 - shift) / self.hop as f32;
            shifts.extend((0..self.hop as u32).map(|step| shift + slope * step as f32));
        }
        shifts.truncate(frames);
        Track { shifts, energy: peaks.iter().map(|peak| peak.1).sum::<f32>() * self.hop as f32 }
    }
}

kernel! {
    /// What each position earns a ridge, from 0 to 1, with one spectrogram per lane.
    fn scores<'a>(_simd: S, group: &'a [Spectrogram], width: usize) -> Vec<Step> {
        let floors: Step = std::array::from_fn(|lane| group.get(lane).map_or(1.0, |one| WEAK * one.noise));
        let mut scores = vec![[0.0; MAX_LANES]; group[0].powers.len()];
        let mut powers = vec![[0.0; MAX_LANES]; width];
        for (start, row) in (0..).step_by(width).zip(scores.chunks_exact_mut(width)) {
            for (lane, spectrogram) in group.iter().enumerate() {
                powers.iter_mut().zip(&spectrogram.powers[start..]).for_each(|(step, &power)| step[lane] = power);
            }
            let mut top = [0.0; MAX_LANES];
            for ((own, opposite), score) in powers.iter().zip(powers.iter().rev()).zip(&mut *row) {
                *score = std::array::from_fn(|lane| larger(own[lane] - MIRROR * opposite[lane], 0.0));
                top = std::array::from_fn(|lane| larger(score[lane], top[lane]));
            }
            let scale: Step = std::array::from_fn(|lane| 1.0 / (top[lane] + floors[lane]));
            for score in row {
                *score = std::array::from_fn(|lane| score[lane] * scale[lane]);
            }
        }
        scores
    }
}

/// The peak that is up to two steps uphill of `position`, and how far from there its vertex lies.
fn nearest_peak(spectrum: &[f32], mut position: usize) -> (usize, f32) {
    let around = |at: usize| [at.saturating_sub(1), at, (at + 1).min(spectrum.len() - 1)];
    for _ in 0..2 {
        let higher = |best: usize, at: usize| if spectrum[at] > spectrum[best] { at } else { best };
        position = around(position).into_iter().fold(position, higher);
    }
    // The fourth root of a Hann window's peak is close to a parabola.
    let [before, at, after] = around(position).map(|at| spectrum[at].sqrt().sqrt());
    (position, vertex(before, at, after))
}
