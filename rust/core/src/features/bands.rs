//! Power in frequency bands through time.
//!
//! A band is a Gaussian in log frequency on one side of zero, so it tells a path that shortens from one that
//! lengthens. Every band passes white noise with gain 1: its power is a spectral density, whatever the rate.

use std::sync::Arc;

use ndarray::{ArrayView2, Axis};
use rustfft::{Fft, FftDirection};

use crate::series::Rows;
use crate::support::simd::kernel;
use crate::{Complex32, delay};

/// A band's deviation in the logarithm of frequency.
const WIDTH: f32 = 0.4;
/// Beyond this many deviations its gain is lost in the rounding.
const REACH: f32 = 5.5;

/// Bands planned for series of one length.
pub struct Bands {
    frames: usize,
    forward: Arc<dyn Fft<f32>>,
    inverse: Arc<dyn Fft<f32>>,
    /// Each band's gain at the FFT's frequencies above zero, with the inverse transform's scale folded in.
    gains: Vec<Vec<f32>>,
}

impl Bands {
    /// `centres` are in cycles per frame.
    pub fn new(centres: &[f32], frames: usize) -> Self {
        // The least of 4, 5, 6 or 7 times a power of two that holds a series and its mirror image.
        let size = (2 * frames).next_multiple_of(((2 * frames).next_power_of_two() / 8).max(1));
        let logs: Vec<f32> = (1..size.div_ceil(2)).map(|step| (step as f32 / size as f32).ln()).collect();
        let response = |centre: f32| {
            let distances = logs.iter().map(|log| (log - centre) / WIDTH).enumerate();
            let near = distances.take_while(|&(step, distance)| step == 0 || distance < REACH);
            let gains: Vec<f64> =
                near.map(|(_, distance)| (-0.5 * distance * distance).exp().into()).collect();
            let norm = (gains.iter().map(|gain| gain * gain).sum::<f64>() * size as f64).sqrt();
            gains.iter().map(|gain| (gain / norm.max(f64::MIN_POSITIVE)) as f32).collect()
        };
        let [forward, inverse] =
            [FftDirection::Forward, FftDirection::Inverse].map(|way| delay::plan(size, way));
        Self { frames, forward, inverse, gains: centres.iter().map(|centre| response(centre.ln())).collect() }
    }

    /// The summed power of complex `rows` in each band above zero, and then in each below. An odd last row is real.
    pub fn powers(&self, rows: ArrayView2<f32>) -> Rows {
        let (frames, size) = (self.frames, self.forward.len());
        let mut powers = Rows::zeros((2 * self.gains.len(), frames));
        let mut spectrum = vec![Complex32::ZERO; size];
        let scratch = self.forward.get_inplace_scratch_len().max(self.inverse.get_outofplace_scratch_len());
        let mut work = vec![Complex32::ZERO; 2 * size + scratch];
        for parts in rows.axis_chunks_iter(Axis(0), 2) {
            spectrum.iter_mut().zip(parts.row(0)).for_each(|(value, &re)| *value = re.into());
            if parts.nrows() == 2 {
                spectrum.iter_mut().zip(parts.row(1)).for_each(|(value, &im)| value.im = im);
            }
            // Mirrored at both ends, so that the seam lies as far from the recording as it can.
            let (own, mirror) = spectrum.split_at_mut(frames);
            let (after, before) = mirror.split_at_mut((size - frames) / 2);
            after.iter_mut().zip(own.iter().rev()).for_each(|(slot, value)| *slot = *value);
            before.iter_mut().rev().zip(&*own).for_each(|(slot, value)| *slot = *value);
            self.forward.process_with_scratch(&mut spectrum, &mut work);
            add_powers(self, &spectrum, &mut work, powers.as_slice_mut().expect("a new array"));
        }
        powers
    }
}

kernel! {
    fn add_powers<'a>(_simd: S, bands: &'a Bands, spectrum: &'a [Complex32], work: &'a mut [Complex32], powers: &'a mut [f32]) {
        let (passed, work) = work.split_at_mut(spectrum.len());
        let (series, scratch) = work.split_at_mut(spectrum.len());
        for (row, (power, gains)) in powers.chunks_exact_mut(bands.frames).zip(bands.gains.iter().cycle()).enumerate() {
            passed.fill(Complex32::ZERO);
            if row < bands.gains.len() {
                passed[1..].iter_mut().zip(&spectrum[1..]).zip(gains).for_each(|((out, value), gain)| *out = value * gain);
            } else {
                let first = spectrum.len() - gains.len();
                let pairs = passed[first..].iter_mut().zip(&spectrum[first..]);
                pairs.zip(gains.iter().rev()).for_each(|((out, value), gain)| *out = value * gain);
            }
            bands.inverse.process_outofplace_with_scratch(passed, series, scratch);
            power.iter_mut().zip(&*series).for_each(|(power, value)| *power += value.norm_sqr());
        }
    }
}
