//! Power in frequency bands through time.
//!
//! A band is a Gaussian in log frequency on one side of zero, so it tells a path that shortens from one that
//! lengthens. Every band passes white noise with gain 1: its power is a spectral density, whatever the rate.

use std::slice::ChunksExact;
use std::sync::Arc;

use ndarray::{ArrayView2, Axis};
use rustfft::{Fft, FftDirection};

use crate::series::Rows;
use crate::support::cubics::Cubics;
use crate::support::simd::kernel;
use crate::{Complex32, delay};

/// A band's deviation in the logarithm of frequency.
const WIDTH: f32 = 0.4;
/// Beyond this many deviations its gain is lost in the rounding.
const REACH: f32 = 5.5;

/// A band's power changes no faster than its width, so it is worked out at this many points per cycle of its centre.
const POINTS_PER_CYCLE: f32 = 12.0;

/// Bands planned for series of one length.
pub struct Bands {
    frames: usize,
    forward: Arc<dyn Fft<f32>>,
    bands: Vec<Band>,
}

struct Band {
    /// At the FFT's frequencies above zero, with the inverse transform's scale folded in.
    gains: Vec<f32>,
    /// It gives one of every few frames, which `cubics` join.
    inverse: Arc<dyn Fft<f32>>,
    cubics: Cubics,
}

impl Bands {
    /// `centres` are in cycles per frame.
    pub fn new(centres: &[f32], frames: usize) -> Self {
        // The least of 4, 5, 6 or 7 times a power of two that holds a series and its mirror image.
        let unit = ((2 * frames).next_power_of_two() / 8).max(1);
        let size = (2 * frames).next_multiple_of(unit);
        let logs: Vec<f32> = (1..size.div_ceil(2)).map(|step| (step as f32 / size as f32).ln()).collect();
        let response = |centre: f32| {
            let distances = logs.iter().map(|log| (log - centre) / WIDTH).enumerate();
            let near = distances.take_while(|&(step, distance)| step == 0 || distance < REACH);
            let gains: Vec<f64> =
                near.map(|(_, distance)| (-0.5 * distance * distance).exp().into()).collect();
            let norm = (gains.iter().map(|gain| gain * gain).sum::<f64>() * size as f64).sqrt();
            gains.iter().map(|gain| (gain / norm.max(f64::MIN_POSITIVE)) as f32).collect()
        };
        let band = |centre: &f32| {
            let stride = (1 << ((POINTS_PER_CYCLE * centre).recip() as usize).max(1).ilog2()).min(unit);
            let inverse = delay::plan(size / stride, FftDirection::Inverse);
            Band { gains: response(centre.ln()), inverse, cubics: Cubics::new(stride) }
        };
        Self {
            frames,
            forward: delay::plan(size, FftDirection::Forward),
            bands: centres.iter().map(band).collect(),
        }
    }

    /// The summed power of complex `rows` in each band above zero, and then in each below. An odd last row is real.
    pub fn powers(&self, rows: ArrayView2<f32>) -> Rows {
        let (frames, size) = (self.frames, self.forward.len());
        let mut spectra = vec![Complex32::ZERO; rows.nrows().div_ceil(2) * size];
        for (spectrum, parts) in spectra.chunks_exact_mut(size).zip(rows.axis_chunks_iter(Axis(0), 2)) {
            let part = |row| parts.index_axis_move(Axis(0), row).to_slice().expect("time is contiguous");
            if parts.nrows() == 2 {
                let values = part(0).iter().zip(part(1));
                spectrum
                    .iter_mut()
                    .zip(values)
                    .for_each(|(value, (&re, &im))| *value = Complex32::new(re, im));
            } else {
                spectrum.iter_mut().zip(part(0)).for_each(|(value, &re)| *value = re.into());
            }
            // Mirrored at both ends, so that the seam lies as far from the recording as it can.
            let (own, mirror) = spectrum.split_at_mut(frames);
            let (after, before) = mirror.split_at_mut((size - frames) / 2);
            after.iter_mut().zip(own.iter().rev()).for_each(|(slot, value)| *slot = *value);
            before.iter_mut().rev().zip(&*own).for_each(|(slot, value)| *slot = *value);
        }
        let scratches = self.bands.iter().map(|band| band.inverse.get_outofplace_scratch_len());
        let mut work = vec![
            Complex32::ZERO;
            2 * size + scratches.fold(self.forward.get_inplace_scratch_len(), usize::max)
        ];
        self.forward.process_with_scratch(&mut spectra, &mut work);
        let mut powers = Rows::zeros((2 * self.bands.len(), frames));
        for (index, (out, band)) in powers.outer_iter_mut().zip(self.bands.iter().cycle()).enumerate() {
            let out = out.into_slice().expect("a new row");
            write_power(band, index < self.bands.len(), spectra.chunks_exact(size), &mut work, out);
        }
        powers
    }
}

kernel! {
    fn write_power<'a>(
        simd: S,
        band: &'a Band,
        is_above: bool,
        spectra: ChunksExact<'a, Complex32>,
        work: &'a mut [Complex32],
        out: &'a mut [f32],
    ) {
        let (size, stride) = (band.inverse.len(), band.cubics.stride());
        let (passed, work) = work.split_at_mut(size);
        let (series, scratch) = work.split_at_mut(size);
        // From one stride before the first frame.
        let mut points = vec![0.0; out.len().div_ceil(stride) + 3];
        // What lies a whole cycle per stride away from the centre is too weak to count.
        let gains = &band.gains[..band.gains.len().min(size - 1)];
        for spectrum in spectra {
            passed.fill(Complex32::ZERO);
            if is_above {
                passed[1..].iter_mut().zip(&spectrum[1..]).zip(gains).for_each(|((out, value), gain)| *out = value * gain);
            } else {
                let pairs = passed[size - gains.len()..].iter_mut().zip(&spectrum[spectrum.len() - gains.len()..]);
                pairs.zip(gains.iter().rev()).for_each(|((out, value), gain)| *out = value * gain);
            }
            band.inverse.process_outofplace_with_scratch(passed, series, scratch);
            points[0] += series[size - 1].norm_sqr();
            points[1..].iter_mut().zip(&*series).for_each(|(power, value)| *power += value.norm_sqr());
        }
        if stride == 1 {
            return out.copy_from_slice(&points[1..=out.len()]);
        }
        band.cubics.join(simd, &points, 0.0, out);
        out.iter_mut().for_each(|power| *power = power.max(0.0));
    }
}
