//! Power in frequency bands through time.
//!
//! A band is a Gaussian in log frequency on one side of zero, so it tells a path that shortens from one that
//! lengthens. Every band passes white noise with gain 1: its power is a spectral density, whatever the rate.

use ndarray::{Array2, ArrayView2, Axis};
use num_complex::Complex32;
use rayon::prelude::*;
use rustfft::FftPlanner;

use super::Error;

/// The power of (channel, time) `series` in each band, summed over the channels: (band, time).
///
/// `centres` are signed, in cycles per sample. `width` is the deviation in the logarithm of frequency.
pub fn band_powers(series: ArrayView2<Complex32>, centres: &[f32], width: f32) -> Result<Array2<f32>, Error> {
    let frames = series.ncols();
    if series.nrows() == 0 || frames < 2 {
        let given = series.shape().to_vec();
        return Err(Error::Shape { name: "series", needed: "(channel, 2 or more frames)", given });
    }
    let size = fft_size(2 * frames);
    let mut planner = FftPlanner::new();
    let (forward, inverse) = (planner.plan_fft_forward(size), planner.plan_fft_inverse(size));

    let mut spectra = vec![Complex32::ZERO; series.nrows() * size];
    for (channel, spectrum) in series.outer_iter().zip(spectra.chunks_mut(size)) {
        // Mirrored at both ends, so that the seam lies as far from the recording as it can.
        let seam = (frames + size) / 2;
        for (at, value) in spectrum.iter_mut().enumerate() {
            let mirrored = if at < frames {
                at
            } else if at < seam {
                (2 * frames - 1).saturating_sub(at)
            } else {
                (size - 1 - at).min(frames - 1)
            };
            *value = channel[mirrored];
        }
    }
    forward.process(&mut spectra);

    let mut powers = Array2::zeros((centres.len(), frames));
    powers.axis_iter_mut(Axis(0)).into_par_iter().zip(centres).for_each(|(mut power, &centre)| {
        let power = power.as_slice_mut().expect("a row of a new array is contiguous");
        let gains = response(centre, width, size);
        let mut filtered = vec![Complex32::ZERO; size];
        let mut scratch = vec![Complex32::ZERO; inverse.get_inplace_scratch_len()];
        for spectrum in spectra.chunks(size) {
            for at in 0..size {
                filtered[at] = spectrum[at] * gains[at];
            }
            inverse.process_with_scratch(&mut filtered, &mut scratch);
            for at in 0..frames {
                power[at] += filtered[at].norm_sqr();
            }
        }
    });
    Ok(powers)
}

/// The least of 4, 5, 6 or 7 times a power of two that holds `frames`.
fn fft_size(frames: usize) -> usize {
    frames.next_multiple_of((frames.next_power_of_two() / 8).max(1))
}

/// A band's gain at each frequency of the FFT, with the inverse transform's scale folded in.
fn response(centre: f32, width: f32, size: usize) -> Vec<f32> {
    let mut gains = vec![0.0; size];
    for step in 1..size.div_ceil(2) {
        let distance = (step as f64 / size as f64 / f64::from(centre.abs())).ln() / f64::from(width);
        gains[if centre > 0.0 { step } else { size - step }] = (-0.5 * distance * distance).exp();
    }
    let norm = (gains.iter().map(|gain| gain * gain).sum::<f64>() * size as f64).sqrt();
    gains.iter().map(|gain| (gain / norm.max(f64::MIN_POSITIVE)) as f32).collect()
}
