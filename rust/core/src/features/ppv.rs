//! Random dilated kernels over several tracks, pooled as the weighted share of positive outputs.
//!
//! This is ROCKET's "proportion of positive values" (Dempster et al., 2020), counted under windows that follow
//! the motion. A track keeps its end values beyond its ends.

use ndarray::{Array2, ArrayView1, ArrayView2, ArrayView3};

use super::Error;
use crate::support::simd::{Lanes, kernel, padded};

/// Each kernel is a bias plus a sum of terms, and each term filters one track.
pub struct Kernels<'a> {
    /// (kernel, term, tap)
    pub taps: ArrayView3<'a, f32>,
    /// (kernel, term)
    pub tracks: ArrayView2<'a, u32>,
    pub dilations: ArrayView1<'a, u8>,
    pub biases: ArrayView1<'a, f32>,
}

impl Kernels<'_> {
    /// For each kernel and each of the (window, time) `windows`, the weight of the frames where its output on
    /// (track, time) `tracks` is positive.
    pub fn shares(&self, tracks: ArrayView2<f32>, windows: ArrayView2<f32>) -> Result<Array2<f32>, Error> {
        self.check(tracks, windows)?;
        let (count, _, taps) = self.taps.dim();
        let frames = tracks.ncols();
        let width = padded(frames);
        let reach = taps / 2 * usize::from(self.dilations.fold(0, |most, &dilation| dilation.max(most)));
        let stride = width + 2 * reach;
        let extended = Array2::from_shape_fn((tracks.nrows(), stride), |(track, at)| {
            tracks[[track, at.saturating_sub(reach).min(frames - 1)]]
        });
        let weights = Array2::from_shape_fn((windows.nrows(), width), |at| *windows.get(at).unwrap_or(&0.0));
        let (extended, weights) = (extended.into_raw_vec_and_offset().0, weights.into_raw_vec_and_offset().0);

        let mut shares = Array2::zeros((count, windows.nrows()));
        let (mut reads, mut output) = (Vec::new(), vec![0.0; width]);
        for (kernel, mut row) in shares.outer_iter_mut().enumerate() {
            let dilation = usize::from(self.dilations[kernel]);
            reads.clear();
            for (term, &track) in self.tracks.row(kernel).iter().enumerate() {
                let first = track as usize * stride + reach - taps / 2 * dilation;
                for tap in 0..taps {
                    reads.push((first + tap * dilation, self.taps[[kernel, term, tap]]));
                }
            }
            let row = row.as_slice_mut().expect("a row of a new array is contiguous");
            pool(&extended, &reads, self.biases[kernel], &weights, &mut output, row);
        }
        Ok(shares)
    }

    fn check(&self, tracks: ArrayView2<f32>, windows: ArrayView2<f32>) -> Result<(), Error> {
        let (count, terms, _) = self.taps.dim();
        if self.tracks.dim() != (count, terms) || self.dilations.len() != count || self.biases.len() != count
        {
            let (needed, given) = ("like their tracks, dilations and biases", self.taps.shape().to_vec());
            return Err(Error::Shape { name: "taps", needed, given });
        }
        if windows.is_empty() || windows.ncols() != tracks.ncols() {
            let (needed, given) = ("(window, the tracks' frames)", windows.shape().to_vec());
            return Err(Error::Shape { name: "windows", needed, given });
        }
        match self.tracks.iter().find(|&&track| track as usize >= tracks.nrows()) {
            Some(&track) => Err(Error::Track { track: track as usize, tracks: tracks.nrows() }),
            None => Ok(()),
        }
    }
}

kernel! {
    /// One kernel, whose `reads` are offsets into `tracks` with their weights.
    fn pool<'a>(
        simd: S,
        tracks: &'a [f32],
        reads: &'a [(usize, f32)],
        bias: f32,
        windows: &'a [f32],
        output: &'a mut [f32],
        shares: &'a mut [f32],
    ) {
        let (width, zero) = (output.len(), Lanes::splat(simd, 0.0));
        for at in (0..width).step_by(Lanes::<S>::COUNT) {
            let mut sum = zero.like(bias);
            for &(offset, weight) in reads {
                sum = Lanes::load(simd, tracks, offset + at).mul_add(zero.like(weight), sum);
            }
            sum.store(output, at);
        }
        for (window, share) in shares.iter_mut().enumerate() {
            let mut total = zero;
            for at in (0..width).step_by(Lanes::<S>::COUNT) {
                let positive = Lanes::load(simd, output, at).above(zero);
                total += Lanes::load(simd, windows, window * width + at).if_else(positive, zero);
            }
            *share = total.sum();
        }
    }
}
