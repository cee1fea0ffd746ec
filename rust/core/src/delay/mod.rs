//! The delay profile, equation 3: `h[b] = 1/N sum_n H[n] exp(2 pi j k[n] b / size)`.
//!
//! Tones `k` ascend in frequency, so a later path falls in a later bin.

use std::cell::RefCell;
use std::sync::Arc;

use ndarray::{ArrayView3, ArrayViewMut3, Axis};
use rayon::prelude::*;
use rustfft::{Fft, FftDirection, FftPlanner};

use crate::packets::{ComplexSeries, TILE};
use crate::support::pool;
use crate::support::statistics::{argmax, vertex};
use crate::{Complex32, Result};

/// A peak between two bins shows 0.4 of its power, so an alias that falls on a bin must count for less than that.
const ALIAS_WEIGHT: f32 = 0.35;

/// An FFT plan, shared between calls.
pub(crate) fn plan(size: usize, direction: FftDirection) -> Arc<dyn Fft<f32>> {
    thread_local!(static PLANNER: RefCell<FftPlanner<f32>> = RefCell::new(FftPlanner::new()));
    PLANNER.with_borrow_mut(|planner| planner.plan_fft(size, direction))
}

/// The widest spacing that all of `tones` keep: 1 unless the hardware reports every few tones.
pub(crate) fn stride(tones: &[i32]) -> i32 {
    let gcd = |mut a: i32, mut b: i32| {
        while b != 0 {
            (a, b) = (b, a % b);
        }
        a
    };
    tones.windows(2).fold(0, |stride, pair| gcd(stride, pair[1] - pair[0])).max(1)
}

/// A planned transform from tones to delay bins.
pub struct DelayTransform {
    /// Where each tone goes in the FFT's input.
    slots: Vec<usize>,
    fft: Arc<dyn Fft<f32>>,
    distinct_bins: usize,
}

impl DelayTransform {
    /// The paper's N-point IDFT, which takes the tones as evenly spaced.
    pub fn plain(tones: usize) -> Self {
        Self { slots: (0..tones).collect(), fft: plan(tones, FftDirection::Inverse), distinct_bins: tones }
    }

    /// The IDFT on true tone numbers, over the channel's FFT size times `oversampling`.
    pub fn on_tones(tones: &[i32], oversampling: usize) -> Self {
        let span = (tones[tones.len() - 1] - tones[0] + 1) as usize;
        let size = span.next_power_of_two() * oversampling;
        // Reports of every second or fourth tone alias beyond that fraction of the delays.
        let grouping = 1 << ((span + span / 8) / tones.len()).ilog2();
        Self {
            slots: tones.iter().map(|tone| tone.rem_euclid(size as i32) as usize).collect(),
            fft: plan(size, FftDirection::Inverse),
            distinct_bins: size / grouping,
        }
    }

    /// The length of the transform. Bin `b` is bin `b - size` too.
    pub fn size(&self) -> usize {
        self.fft.len()
    }

    /// The bins that the tones can tell apart, as places in the output: from 0 up, then the negative ones.
    pub fn bins(&self) -> Vec<usize> {
        let (size, count) = (self.size(), self.distinct_bins);
        (0..count).map(|bin| if bin < count - count / 4 { bin } else { size - count + bin }).collect()
    }

    /// The delay at which the output's `powers` peak, in turns per tone from -0.5 to 0.5. Overwrites `powers`.
    #[inline(always)]
    pub fn peak(&self, powers: &mut [f32]) -> f32 {
        let size = powers.len();
        let aliases = self.distinct_bins / 2..size - self.distinct_bins.div_ceil(2);
        powers[aliases.clone()].iter_mut().for_each(|power| *power *= ALIAS_WEIGHT);
        let top = argmax(powers);
        let [before, at, after] = [top + size - 1, top, top + 1].map(|bin| {
            let bin = bin & (size - 1);
            (powers[bin] / if aliases.contains(&bin) { ALIAS_WEIGHT } else { 1.0 }).sqrt()
        });
        let delay = (top as f32 + vertex(before, at, after)) / size as f32;
        if delay > 0.5 { delay - 1.0 } else { delay }
    }

    /// Writes one packet's tones, scaled by `1/N`, into a zeroed row of the transform's input.
    #[inline(always)]
    pub fn place(&self, tones: impl Iterator<Item = Complex32>, row: &mut [Complex32]) {
        let scale = 1.0 / self.slots.len() as f32;
        for (&slot, value) in self.slots.iter().zip(tones) {
            row[slot] = value * scale;
        }
    }

    /// Transforms placed rows in place. `scratch` is any vector, kept between calls.
    pub fn run(&self, rows: &mut [Complex32], scratch: &mut Vec<Complex32>) {
        scratch.resize(self.fft.get_inplace_scratch_len(), Complex32::ZERO);
        self.fft.process_with_scratch(rows, scratch);
    }

    /// Transforms (link, tone, time) into (link, bin, time), keeping the places `bins` of the output.
    pub fn apply(
        &self,
        csi: ArrayView3<Complex32>,
        bins: &[usize],
        mut out: ArrayViewMut3<Complex32>,
    ) -> Result<()> {
        let (size, scale) = (self.size(), 1.0 / self.slots.len() as f32);
        out.outer_iter_mut().into_par_iter().zip(csi.outer_iter()).try_for_each(|(mut profile, link)| {
            let tiles = profile.axis_chunks_iter_mut(Axis(1), TILE).into_par_iter();
            let tiles = tiles.zip(link.axis_chunks_iter(Axis(1), TILE)).with_min_len(8);
            let buffers = || (ComplexSeries::zeros(TILE, size), Vec::new());
            tiles.try_for_each_init(buffers, |(frames, scratch), (mut profile, tile)| {
                let rows = &mut frames.values[..tile.ncols() * size];
                if self.slots.len() < size {
                    rows.fill(Complex32::ZERO);
                }
                for (series, &slot) in tile.rows().into_iter().zip(&self.slots) {
                    let series = series.to_slice().expect("time is the contiguous axis");
                    rows.chunks_exact_mut(size).zip(series).for_each(|(row, value)| row[slot] = *value);
                }
                self.run(rows, scratch);
                for (series, &bin) in profile.rows_mut().into_iter().zip(bins) {
                    let series = series.into_slice().expect("time is the contiguous axis");
                    series
                        .iter_mut()
                        .zip(rows.chunks_exact(size))
                        .for_each(|(value, row)| *value = row[bin] * scale);
                }
                pool::checkpoint()
            })
        })
    }
}
