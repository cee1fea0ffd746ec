//! A sliding DFT on a grid of [`OVERSAMPLING`] steps per bin, with one series in each SIMD lane.

use std::f64::consts::TAU;

use bytemuck::{cast_slice, cast_slice_mut};
use num_complex::Complex64;

use super::refine::{OVERSAMPLING, REACH};
use crate::Complex32;
use crate::support::simd::{ComplexLanes, Lanes, Simd};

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

    /// Takes in the samples from `step` on. Those outside `samples` are zero. Only `WHOLE` windows give powers.
    #[inline(always)]
    pub fn advance<const WHOLE: bool>(&mut self, simd: S, samples: &[ComplexLanes<S>], step: usize) {
        let (lanes, nothing) = (Lanes::<S>::COUNT, ComplexLanes::splat(simd, Complex32::ZERO));
        let third_turn = ComplexLanes::splat(simd, Complex32::new(-0.5, -(0.75f32.sqrt())));
        // A window's length turns grid step k by k thirds of a turn, so there are only three different updates.
        let mut changes = [[nothing; OVERSAMPLING]; FRAMES];
        for (frame, changes) in changes.iter_mut().enumerate() {
            let newest = *samples.get(step.wrapping_add(frame)).unwrap_or(&nothing);
            let oldest = *samples.get(step.wrapping_add(frame).wrapping_sub(self.window)).unwrap_or(&nothing);
            let turned = oldest.mul_conj(third_turn);
            *changes = [newest - oldest, newest - turned, newest + oldest + turned];
        }
        let sums = self.sums.as_chunks_mut::<OVERSAMPLING>().0;
        let twiddles = self.twiddles.as_chunks::<OVERSAMPLING>().0;
        for (third, changes) in changes[0].into_iter().zip(changes[1]).enumerate() {
            let [first, second] =
                self.powers.each_mut().map(|powers| powers[self.wrapped..].as_chunks_mut::<OVERSAMPLING>().0);
            for ((sums, twiddles), (first, second)) in
                sums.iter_mut().zip(twiddles).zip(first.iter_mut().zip(second))
            {
                let twiddle = ComplexLanes::splat(simd, twiddles[third]);
                let sum = sums[third].mul_add(twiddle, changes.0);
                let next = sum.mul_add(twiddle, changes.1);
                sums[third] = next;
                if WHOLE {
                    sum.power().store(cast_slice_mut(first), third * lanes);
                    next.power().store(cast_slice_mut(second), third * lanes);
                }
            }
        }
        if WHOLE && self.wrapped > 0 {
            for powers in &mut self.powers {
                let searched = powers.len() - 2 * REACH;
                powers.copy_within(searched..searched + REACH, 0);
                powers.copy_within(REACH..2 * REACH, searched + REACH);
            }
        }
    }
}
