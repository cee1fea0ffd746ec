//! The true peak of a periodogram, from its values on a coarse grid.
//!
//! A periodogram is band-limited, since the autocorrelation ends at the window's length. Sampled
//! [`OVERSAMPLING`] times per bin, its values near a point therefore give its derivatives there, and Newton's method
//! on that Taylor series finds the peak to about a thousandth of a bin.

use std::f64::consts::TAU;
use std::sync::LazyLock;

use nalgebra::{DMatrix, DVector};

use crate::support::simd::{Lanes, MAX_LANES, Mask, Simd};

pub(super) const OVERSAMPLING: usize = 3;
/// How many grid values are used on each side.
pub(super) const REACH: usize = 6;
const TERMS: usize = 7;
/// Frames that are refined together.
pub(super) const BLOCK: usize = 16;
/// Vectors that are refined side by side, since each of Newton's steps waits for the last.
const INTERLEAVED: usize = 4;
/// One vector more than is needed keeps the rows from sharing a set of the cache.
const SLOTS: usize = (2 * BLOCK + 1) * MAX_LANES;

/// Row `p` gives the coefficient of `x^p` from the sums (even `p`) or differences (odd `p`) of opposite values.
type Filters<T> = [[T; REACH + 1]; TERMS];

/// Least squares over the lags, which a biased autocorrelation weights by a triangle.
static FILTERS: LazyLock<Filters<f32>> = LazyLock::new(|| {
    const LAGS: usize = 64;
    let speed = |lag: usize| (lag as f64 + 0.5) / LAGS as f64 * TAU / OVERSAMPLING as f64;
    let weight = |lag: usize| 1.05 - lag as f64 / LAGS as f64;
    std::array::from_fn(|power| {
        let wave = if power % 2 == 0 { f64::cos } else { f64::sin };
        let sign = if power % 4 < 2 { 1.0 } else { -1.0 };
        let factorial = (1..=power).product::<usize>() as f64;
        let responses =
            DMatrix::from_fn(LAGS, REACH + 1, |lag, tap| 2.0 * weight(lag) * wave(speed(lag) * tap as f64));
        let wanted =
            DVector::from_fn(LAGS, |lag, _| weight(lag) * sign * speed(lag).powi(power as i32) / factorial);
        let taps =
            responses.svd(true, true).solve(&wanted, 1e-9).expect("both sets of vectors were asked for");
        std::array::from_fn(|tap| taps[tap] as f32)
    })
});

/// The maxima of up to [`BLOCK`] frames, each with the grid's values around it.
///
/// Every lane has a highest maximum and a few have a rival, so the rivals are packed into vectors of their own.
#[repr(C, align(64))]
pub(super) struct Maxima<S: Simd> {
    /// Per neighbour, then per slot. The highest maxima come by frame and lane, and after them the rivals.
    values: [[f32; SLOTS]; 2 * REACH + 1],
    places: [f32; SLOTS],
    heights: [f32; SLOTS],
    filters: Filters<Lanes<S>>,
    masks: [Mask<S>; MAX_LANES],
    simd: S,
    frames: usize,
    /// The slot that each rival contends for.
    rivals: Vec<usize>,
}

impl<S: Simd> Maxima<S> {
    const FIRST_RIVAL: usize = BLOCK * Lanes::<S>::COUNT;

    #[inline(always)]
    pub fn new(simd: S) -> Self {
        let mut filters = [[Lanes::splat(simd, 0.0); REACH + 1]; TERMS];
        for (lanes, &tap) in filters.as_flattened_mut().iter_mut().zip(FILTERS.as_flattened()) {
            *lanes = Lanes::splat(simd, tap);
        }
        let mut masks = [Mask::of_lane(simd, 0); MAX_LANES];
        for (lane, mask) in masks.iter_mut().enumerate() {
            *mask = Mask::of_lane(simd, lane);
        }
        let (values, rivals) = ([[0.0; SLOTS]; 2 * REACH + 1], Vec::with_capacity(Self::FIRST_RIVAL));
        Self { simd, filters, masks, values, places: [0.0; SLOTS], heights: [0.0; SLOTS], frames: 0, rivals }
    }

    /// Takes the next frame's `powers`, shaped (step, lane), at its first `places`, and at the second where
    /// `has_rival`.
    #[inline(always)]
    pub fn add(&mut self, powers: &[f32], places: [Lanes<S>; 2], has_rival: Mask<S>) {
        let (lanes, frame) = (Lanes::<S>::COUNT, self.frames);
        places[0].store(&mut self.places, frame * lanes);
        let mut values = [places[0]; 2 * REACH + 1];
        for (&place, &is_lane) in places[0].to_indices()[..lanes].iter().zip(&self.masks) {
            let near = &powers[place as usize * lanes..][..(2 * REACH + 1) * lanes];
            for (step, value) in values.iter_mut().enumerate() {
                *value = Lanes::load(self.simd, near, step * lanes).if_else(is_lane, *value);
            }
        }
        for (row, value) in self.values.iter_mut().zip(values) {
            value.store(row, frame * lanes);
        }
        self.frames += 1;

        let (mut rivals, places) = (has_rival.bits(self.simd), places[1].to_indices());
        while rivals != 0 {
            let (lane, slot) = (rivals.trailing_zeros() as usize, Self::FIRST_RIVAL + self.rivals.len());
            let near = &powers[places[lane] as usize * lanes + lane..][..2 * REACH * lanes + 1];
            for (step, row) in self.values.iter_mut().enumerate() {
                row[slot] = near[step * lanes];
            }
            self.places[slot] = places[lane] as f32;
            self.rivals.push(frame * lanes + lane);
            rivals &= rivals - 1;
        }
    }

    /// The place and the height of each true peak, shaped (frame, lane). Starts a new block.
    #[inline(always)]
    pub fn refined(&mut self) -> (&mut [f32], &[f32]) {
        let (simd, lanes, frames) = (self.simd, Lanes::<S>::COUNT, std::mem::take(&mut self.frames));
        for slots in [0..frames * lanes, Self::FIRST_RIVAL..Self::FIRST_RIVAL + self.rivals.len()] {
            for start in slots.step_by(INTERLEAVED * lanes) {
                let mut terms = [[Lanes::splat(simd, 0.0); TERMS]; INTERLEAVED];
                for (at, terms) in (start..).step_by(lanes).zip(&mut terms) {
                    let mut values = [terms[0]; 2 * REACH + 1];
                    for (value, row) in values.iter_mut().zip(&self.values) {
                        *value = Lanes::load(simd, row, at);
                    }
                    *terms = series(&values, &self.filters);
                }
                for (at, (offset, height)) in (start..).step_by(lanes).zip(summits(&terms)) {
                    (Lanes::load(simd, &self.places, at) + offset).store(&mut self.places, at);
                    height.store(&mut self.heights, at);
                }
            }
        }
        for (rival, slot) in (Self::FIRST_RIVAL..).zip(self.rivals.drain(..)) {
            let higher = if self.heights[rival] > self.heights[slot] { rival } else { slot };
            (self.places[slot], self.heights[slot]) = (self.places[higher], self.heights[higher]);
        }
        (&mut self.places[..frames * lanes], &self.heights)
    }
}

/// The Taylor series of a periodogram round the middle of `values`, in grid steps.
#[inline(always)]
fn series<S: Simd>(values: &[Lanes<S>; 2 * REACH + 1], filters: &Filters<Lanes<S>>) -> [Lanes<S>; TERMS] {
    let zero = values[0].like(0.0);
    let mut terms = [zero; TERMS];
    for tap in 0..=REACH {
        let (after, before) = (values[REACH + tap], values[REACH - tap]);
        let pairs = [after + before, after - before];
        for (power, term) in terms.iter_mut().enumerate().skip(1) {
            *term = pairs[power % 2].mul_add(filters[power][tap], *term);
        }
    }
    terms[0] = values[REACH];
    terms
}

/// The offset and the height of each series' peak.
#[inline(always)]
fn summits<S: Simd, const N: usize>(series: &[[Lanes<S>; TERMS]; N]) -> [(Lanes<S>, Lanes<S>); N] {
    let zero = series[0][0].like(0.0);
    let mut summits = [(zero, zero); N];
    for (summit, terms) in summits.iter_mut().zip(series) {
        summit.0 = newton_step(zero, terms[0], terms[1], terms[2]);
    }
    for _ in 0..2 {
        for ((offset, height), terms) in summits.iter_mut().zip(series) {
            // Horner's rule for the value, the slope and half the bend.
            let (mut slope, mut bend) = (terms[TERMS - 1], zero);
            *height = slope.mul_add(*offset, terms[TERMS - 2]);
            for &term in terms[..TERMS - 2].iter().rev() {
                bend = bend.mul_add(*offset, slope);
                slope = slope.mul_add(*offset, *height);
                *height = height.mul_add(*offset, term);
            }
            *offset = newton_step(*offset, terms[0], slope, bend);
        }
    }
    summits
}

#[inline(always)]
fn newton_step<S: Simd>(
    offset: Lanes<S>,
    height: Lanes<S>,
    slope: Lanes<S>,
    half_bend: Lanes<S>,
) -> Lanes<S> {
    let (flattest, furthest) = (height.mul_add(height.like(-1e-3), height.like(-1e-30)), height.like(0.75));
    (offset - slope / (half_bend + half_bend).min(flattest)).min(furthest).max(-furthest)
}
