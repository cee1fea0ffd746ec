//! A sliding DFT on a grid of [`OVERSAMPLING`] steps per bin, with one series in each SIMD lane.

use std::f64::consts::TAU;

use bytemuck::cast_slice;
use num_complex::Complex64;

use super::highest::TwoHighest;
use super::refine::{OVERSAMPLING, REACH};
use crate::Complex32;
use crate::support::simd::{ComplexLanes, Simd};

/// Frames per pass over the grid.
pub(super) const FRAMES: usize = 2;

pub(super) struct Grid {
    pub window: usize,
    /// The highest step to search, each way.
    pub highest: usize,
    /// The frames from one search to the next: 1, or whole passes.
    pub hop: usize,
    /// `exp(2 pi j k / points)` for `k` from `-highest - REACH` up.
    twiddles: Vec<Complex32>,
}

impl Grid {
    /// `highest` is in cycles per frame.
    pub fn new(window: usize, highest: f64, hop: usize) -> Self {
        let points = OVERSAMPLING * window;
        let highest = ((highest * points as f64) as usize).clamp(OVERSAMPLING, points / 2);
        let highest = highest.next_multiple_of(OVERSAMPLING);
        let edge = (highest + REACH) as i64;
        let twiddle = |step: i64| Complex64::cis(TAU * step as f64 / points as f64);
        let twiddles = (-edge..edge + OVERSAMPLING as i64).map(twiddle);
        Self {
            window,
            highest,
            hop: (hop - hop % FRAMES).max(1),
            twiddles: twiddles.map(|z| Complex32::new(z.re as f32, z.im as f32)).collect(),
        }
    }
}

/// The periodograms of the windows that end at [`FRAMES`] samples in a row.
pub(super) struct SlidingDft<'a, S: Simd> {
    window: usize,
    twiddles: &'a [Complex32],
    sums: Vec<ComplexLanes<S>>,
    powers: [Vec<S::f32s>; FRAMES],
    /// How many steps on each side are copies from the other end, because the search goes full circle.
    wrapped: usize,
}

impl<'a, S: Simd> SlidingDft<'a, S> {
    #[inline(always)]
    pub fn new(simd: S, grid: &'a Grid, highest: usize) -> Self {
        let (points, nothing) = (OVERSAMPLING * grid.window, ComplexLanes::splat(simd, Complex32::ZERO));
        let searched = points.min(2 * highest + OVERSAMPLING);
        let wrapped = if searched == points { REACH } else { 0 };
        let twiddles = &grid.twiddles[grid.highest - highest..][wrapped..searched + 2 * REACH - wrapped];
        let powers = std::array::from_fn(|_| vec![simd.splat_f32s(0.0); searched + 2 * REACH]);
        Self { window: grid.window, twiddles, sums: vec![nothing; twiddles.len()], powers, wrapped }
    }

    /// Per frame, shaped (step, lane): the searched steps of the grid, with [`REACH`] more on each side.
    #[inline(always)]
    pub fn powers(&self) -> [&[f32]; FRAMES] {
        self.powers.each_ref().map(|powers| cast_slice(powers))
    }

    /// Takes in the samples from `step` on. Those outside `samples` are zero. Only `WHOLE` windows give powers,
    /// which are searched as they come: comparing uses other units of the processor than multiplying does.
    #[inline(always)]
    pub fn advance<const WHOLE: bool>(
        &mut self,
        simd: S,
        samples: &[ComplexLanes<S>],
        step: usize,
    ) -> [TwoHighest<S>; FRAMES] {
        let nothing = ComplexLanes::splat(simd, Complex32::ZERO);
        let third_turn = ComplexLanes::splat(simd, Complex32::new(-0.5, -(0.75f32.sqrt())));
        // A window's length turns grid step k by k thirds of a turn, so there are only three different updates.
        let mut changes = [[nothing; OVERSAMPLING]; FRAMES];
        for (frame, changes) in changes.iter_mut().enumerate() {
            let newest = *samples.get(step.wrapping_add(frame)).unwrap_or(&nothing);
            let oldest = *samples.get(step.wrapping_add(frame).wrapping_sub(self.window)).unwrap_or(&nothing);
            let turned = oldest.mul_conj(third_turn);
            *changes = [newest - oldest, newest - turned, newest + oldest + turned];
        }
        const MARGIN: usize = REACH / OVERSAMPLING;
        let bins = self.powers[0].len() / OVERSAMPLING - 2 * MARGIN;
        let mut found = [TwoHighest::among(simd, bins); FRAMES];
        // The bin before this one, and the step before that.
        let (mut last, mut before) = ([[nothing.re; OVERSAMPLING]; FRAMES], [nothing.re; FRAMES]);
        let sums = self
            .sums
            .as_chunks_mut::<OVERSAMPLING>()
            .0
            .iter_mut()
            .zip(self.twiddles.as_chunks::<OVERSAMPLING>().0);
        let [first, second] = &mut self.powers;
        let outs = first[self.wrapped..]
            .as_chunks_mut::<OVERSAMPLING>()
            .0
            .iter_mut()
            .zip(second[self.wrapped..].as_chunks_mut::<OVERSAMPLING>().0);
        for (chunk, ((sums, twiddles), outs)) in (self.wrapped / OVERSAMPLING..).zip(sums.zip(outs)) {
            let mut powers = last;
            for (third, sum) in sums.iter_mut().enumerate() {
                let twiddle = ComplexLanes::splat(simd, twiddles[third]);
                for (powers, changes) in powers.iter_mut().zip(&changes) {
                    *sum = sum.mul_add(twiddle, changes[third]);
                    powers[third] = sum.power();
                }
            }
            if !WHOLE {
                continue;
            }
            for (outs, powers) in [outs.0, outs.1].into_iter().zip(&powers) {
                for (out, power) in outs.iter_mut().zip(powers) {
                    *out = power.to_bits();
                }
            }
            let bin = chunk.wrapping_sub(MARGIN + 1);
            for frame in 0..FRAMES {
                if (1..bins - 1).contains(&bin) {
                    found[frame].add(bin, before[frame], last[frame], powers[frame][0]);
                }
                (before[frame], last[frame]) = (last[frame][OVERSAMPLING - 1], powers[frame]);
            }
        }
        if WHOLE {
            for (powers, found) in self.powers.iter_mut().zip(&mut found) {
                let searched = bins * OVERSAMPLING;
                if self.wrapped > 0 {
                    powers.copy_within(searched..searched + REACH, 0);
                    powers.copy_within(REACH..2 * REACH, searched + REACH);
                }
                // The outer bins have a neighbour from the other end.
                for bin in [0, bins - 1] {
                    let (near, any) = (&powers[REACH + bin * OVERSAMPLING - 1..], nothing.re);
                    let steps = [any.with_bits(near[1]), any.with_bits(near[2]), any.with_bits(near[3])];
                    found.add(bin, any.with_bits(near[0]), steps, any.with_bits(near[4]));
                }
            }
        }
        found
    }
}
