//! MUSIC with one source, on sliding windows of 32 samples with eight neighbouring tones as the snapshots.
//!
//! With one source, the pseudo-spectrum peaks where the spectrum of the covariance's principal eigenvector does.
//! If `X` is the 32 x 8 window, that vector is `X v`, with `v` the principal eigenvector of the small `X^H X`.
//! Successive windows fill the SIMD lanes.

use std::f32::consts::TAU;

use ndarray::{Array2, ArrayView2, Axis};
use rayon::prelude::*;

use crate::Complex32;
use crate::support::simd::{ComplexLanes, Lanes, MAX_LANES, Simd, kernel};

const WINDOW: usize = 32;
const SNAPSHOTS: usize = 8;
/// Frequencies of the coarse search: twice the window, which starts Newton's method on the main lobe's cap.
const GRID: usize = 64;
const MAX_POWER_STEPS: usize = 64;
const NEWTON_STEPS: usize = 3;

#[derive(Debug, thiserror::Error)]
#[error("MUSIC needs {SNAPSHOTS} tones and {WINDOW} samples, got {0} and {1}")]
pub struct TooSmall(usize, usize);

/// The frequency of `exp(i phase)` in cycles per sample, from a (tone, time) `phase`.
///
/// The result has a row for each run of eight tones, and a column for each whole window.
pub fn music(phase: ArrayView2<f32>) -> Result<Array2<f32>, TooSmall> {
    let (tones, samples) = phase.dim();
    if tones < SNAPSHOTS || samples < WINDOW {
        return Err(TooSmall(tones, samples));
    }
    let stride = samples + MAX_LANES;
    let (mut re, mut im) = (vec![1.0; tones * stride], vec![0.0; tones * stride]);
    for ((tone, time), angle) in phase.indexed_iter() {
        (im[tone * stride + time], re[tone * stride + time]) = angle.sin_cos();
    }
    let turns: [(f32, f32); GRID] = std::array::from_fn(|step| (TAU * step as f32 / GRID as f32).sin_cos());
    let mut frequencies = Array2::zeros((tones - SNAPSHOTS + 1, samples - WINDOW + 1));
    frequencies.axis_iter_mut(Axis(0)).into_par_iter().enumerate().for_each(|(first, mut row)| {
        let row = row.as_slice_mut().expect("rows are contiguous");
        track(&re[first * stride..], &im[first * stride..], stride, &turns, row);
    });
    Ok(frequencies)
}

kernel! {
    fn track<'a>(
        simd: S,
        re: &'a [f32],
        im: &'a [f32],
        stride: usize,
        turns: &'a [(f32, f32); GRID],
        frequencies: &'a mut [f32],
    ) {
        let zero = ComplexLanes::splat(simd, Complex32::ZERO);
        let mut window = [[zero; SNAPSHOTS]; WINDOW];
        for (block, found) in frequencies.chunks_mut(Lanes::<S>::COUNT).enumerate() {
            for (sample, snapshots) in window.iter_mut().enumerate() {
                for (tone, value) in snapshots.iter_mut().enumerate() {
                    let at = tone * stride + block * Lanes::<S>::COUNT + sample;
                    *value = ComplexLanes { re: Lanes::load(simd, re, at), im: Lanes::load(simd, im, at) };
                }
            }
            let mix = principal_vector(simd, &gram(simd, &window));
            let mut source = [zero; WINDOW];
            for (value, snapshots) in source.iter_mut().zip(&window) {
                *value = dot(simd, snapshots, &mix);
            }
            peak(simd, &source, turns).store_partial(found);
        }
    }
}

type Vector<S> = [ComplexLanes<S>; SNAPSHOTS];

#[inline(always)]
fn gram<S: Simd>(simd: S, window: &[Vector<S>; WINDOW]) -> [Vector<S>; SNAPSHOTS] {
    let mut gram = [[ComplexLanes::splat(simd, Complex32::ZERO); SNAPSHOTS]; SNAPSHOTS];
    for row in 0..SNAPSHOTS {
        for column in row..SNAPSHOTS {
            let mut sum = ComplexLanes::splat(simd, Complex32::ZERO);
            for snapshots in window {
                sum = snapshots[column].mul_add(conj(snapshots[row]), sum);
            }
            (gram[column][row], gram[row][column]) = (conj(sum), sum);
        }
    }
    gram
}

/// Power iteration. A lane stops when it has settled, so that its result does not depend on its neighbours.
#[inline(always)]
fn principal_vector<S: Simd>(simd: S, gram: &[Vector<S>; SNAPSHOTS]) -> Vector<S> {
    let (zero, settled) = (Lanes::splat(simd, 0.0), 1e-9);
    let mut vector = [ComplexLanes::splat(simd, Complex32::ZERO); SNAPSHOTS];
    vector[SNAPSHOTS / 2] = ComplexLanes::splat(simd, Complex32::ONE);
    let mut change = zero + 1.0;
    for _ in 0..MAX_POWER_STEPS {
        let (mut next, mut power) = (vector, zero);
        for (value, row) in next.iter_mut().zip(gram) {
            *value = dot(simd, row, &vector);
            power += value.power();
        }
        let (moving, shrink) = (change.above(zero + settled), power.like(1.0) / power.sqrt());
        change = zero;
        for (value, next) in vector.iter_mut().zip(next) {
            let (re, im) =
                ((next.re * shrink).if_else(moving, value.re), (next.im * shrink).if_else(moving, value.im));
            change += ComplexLanes { re: re - value.re, im: im - value.im }.power();
            *value = ComplexLanes { re, im };
        }
        if change.largest() <= settled {
            break;
        }
    }
    vector
}

/// The peak of the spectrum of `source`, in cycles per sample.
#[inline(always)]
fn peak<S: Simd>(simd: S, source: &[ComplexLanes<S>; WINDOW], turns: &[(f32, f32); GRID]) -> Lanes<S> {
    let zero = Lanes::splat(simd, 0.0);
    let (mut highest, mut angle, mut undo) = (zero - 1.0, zero, ComplexLanes::splat(simd, Complex32::ONE));
    for step in 0..=GRID / 2 {
        // A frequency and its negative share these four sums.
        let (mut even, mut odd) =
            (ComplexLanes::splat(simd, Complex32::ZERO), ComplexLanes::splat(simd, Complex32::ZERO));
        for (sample, value) in source.iter().enumerate() {
            let (sin, cos) = turns[step * sample % GRID];
            (even, odd) = (value.scale_add(zero.like(cos), even), value.scale_add(zero.like(sin), odd));
        }
        for sign in [1.0, -1.0] {
            let power = ComplexLanes { re: even.re + odd.im * sign, im: even.im - odd.re * sign }.power();
            let (higher, (sin, cos)) = (power.above(highest), turns[step]);
            highest = power.max(highest);
            angle = zero.like(sign * TAU * step as f32 / GRID as f32).if_else(higher, angle);
            undo.re = zero.like(cos).if_else(higher, undo.re);
            undo.im = zero.like(-sign * sin).if_else(higher, undo.im);
        }
    }
    for _ in 0..NEWTON_STEPS {
        let step = newton_step(simd, source, undo);
        let square = step * step;
        let turn = ComplexLanes {
            re: square * (square * (1.0 / 24.0) - 0.5) + 1.0,
            im: step * (square / 6.0 - 1.0),
        };
        (angle, undo) = (angle + step, turn.mul_add(undo, ComplexLanes::splat(simd, Complex32::ZERO)));
    }
    angle / TAU
}

/// The step in angle towards the spectrum's peak, from the angle that `undo` turns back at each sample.
#[inline(always)]
fn newton_step<S: Simd>(simd: S, source: &[ComplexLanes<S>; WINDOW], undo: ComplexLanes<S>) -> Lanes<S> {
    let zero = ComplexLanes::splat(simd, Complex32::ZERO);
    let (mut phasor, mut sum, mut first, mut second) =
        (ComplexLanes::splat(simd, Complex32::ONE), zero, zero, zero);
    for (sample, value) in source.iter().enumerate() {
        let (term, offset) = (phasor.mul_add(*value, zero), sample as f32 - (WINDOW / 2) as f32);
        sum = sum + term;
        first = term.scale_add(term.re.like(offset), first);
        second = term.scale_add(term.re.like(offset * offset), second);
        phasor = undo.mul_add(phasor, zero);
    }
    let slope = sum.re * first.im - sum.im * first.re;
    let bend = sum.re * second.re + sum.im * second.im - first.power();
    let most = slope.like(TAU / (2 * GRID) as f32);
    (slope / bend.max(slope.like(1e-12))).min(most).max(-most)
}

#[inline(always)]
fn dot<S: Simd>(simd: S, left: &Vector<S>, right: &Vector<S>) -> ComplexLanes<S> {
    let mut sum = ComplexLanes::splat(simd, Complex32::ZERO);
    for tone in 0..SNAPSHOTS {
        sum = right[tone].mul_add(left[tone], sum);
    }
    sum
}

#[inline(always)]
fn conj<S: Simd>(value: ComplexLanes<S>) -> ComplexLanes<S> {
    ComplexLanes { re: value.re, im: -value.im }
}
