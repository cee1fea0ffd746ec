//! Periodograms by FFT.

use std::sync::Arc;

use rayon::prelude::*;
use rustfft::{Fft, FftDirection};

use super::{check_window, mirrored};
use crate::support::pool;
use crate::support::simd::kernel;
use crate::{Complex32, Result, delay};

/// A planned periodogram, scaled so that white noise of variance 1 has a PSD of 1.
pub struct Periodogram {
    /// The taper, once for each of a sample's two parts.
    taper: Vec<f32>,
    fft: Arc<dyn Fft<f32>>,
}

/// A Hann window of unit power, centred on sample `window / 2`.
pub fn hann(window: usize) -> Vec<f32> {
    let offset = |sample: usize| (sample as f32 - (window / 2) as f32) / (window + 1) as f32;
    let taper: Vec<f32> =
        (0..window).map(|sample| (std::f32::consts::PI * offset(sample)).cos().powi(2)).collect();
    let norm = taper.iter().map(|weight| weight * weight).sum::<f32>().sqrt();
    taper.iter().map(|weight| weight / norm).collect()
}

impl Periodogram {
    pub fn untapered(window: usize, points: usize) -> Self {
        Self::new(vec![(window as f32).sqrt().recip(); window], points)
    }

    pub fn hann(window: usize, points: usize) -> Self {
        Self::new(hann(window), points)
    }

    fn new(taper: Vec<f32>, points: usize) -> Self {
        let taper = taper.iter().flat_map(|&weight| [weight; 2]).collect();
        Self { taper, fft: delay::plan(points, FftDirection::Forward) }
    }

    pub fn window(&self) -> usize {
        self.taper.len() / 2
    }

    pub fn points(&self) -> usize {
        self.fft.len()
    }

    /// The frequency at `position` in a spectrum. Spectra ascend, with zero at `points / 2`.
    pub fn frequency(&self, position: f32) -> f32 {
        (position - (self.points() / 2) as f32) / self.points() as f32
    }

    /// Fills `out` with the spectra of the windows that start every `hop` samples.
    pub fn compute(&self, samples: &[Complex32], hop: usize, out: &mut [f32]) {
        periodograms(self, samples, hop, out);
    }
}

kernel! {
    fn periodograms<'a>(_simd: S, plan: &'a Periodogram, samples: &'a [Complex32], hop: usize, out: &'a mut [f32]) {
        let points = plan.points();
        let batch = (2048 / points).max(1);
        let mut buffer = vec![Complex32::ZERO; (batch * points).min(out.len())];
        let mut scratch = vec![Complex32::ZERO; plan.fft.get_inplace_scratch_len()];
        let mut windows = samples.windows(plan.window()).step_by(hop);
        for spectra in out.chunks_mut(batch * points) {
            let buffer = &mut buffer[..spectra.len()];
            buffer.fill(Complex32::ZERO);
            for (row, window) in buffer.chunks_exact_mut(points).zip(&mut windows) {
                let (row, window): (&mut [f32], &[f32]) = (bytemuck::cast_slice_mut(row), bytemuck::cast_slice(window));
                for ((slot, part), weight) in row.iter_mut().zip(window).zip(&plan.taper) {
                    *slot = part * weight;
                }
            }
            plan.fft.process_with_scratch(buffer, &mut scratch);
            for (spectrum, row) in spectra.chunks_exact_mut(points).zip(buffer.chunks_exact(points)) {
                let (negative, positive) = spectrum.split_at_mut(points / 2);
                for (powers, values) in [(negative, &row[points - points / 2..]), (positive, row)] {
                    for (power, value) in powers.iter_mut().zip(values) {
                        *power = value.norm_sqr();
                    }
                }
            }
        }
    }
}

/// The spectrum at every frame of the series of `frames` laid end to end in `profile`, with mirrored edges.
/// `out` is shaped (series, frame, frequency).
pub fn spectra(profile: &[Complex32], frames: usize, plan: &Periodogram, out: &mut [f32]) -> Result<()> {
    const BLOCK: usize = 1024;
    let (window, points) = (plan.window(), plan.points());
    check_window(window, frames)?;
    out.par_chunks_mut(frames * points).zip(profile.par_chunks(frames)).try_for_each(|(out, series)| {
        out.par_chunks_mut(BLOCK * points).enumerate().try_for_each(|(index, out)| {
            let reach = index * BLOCK..index * BLOCK + out.len() / points + window - 1;
            let samples: Vec<Complex32> =
                reach.map(|frame| series[mirrored(frame, window, frames)]).collect();
            plan.compute(&samples, 1, out);
            pool::checkpoint()
        })
    })
}
