//! The paper's Doppler estimate: the plain peak of the untapered PSD at every frame, static path included.
//!
//! Each SIMD lane takes one stretch of one series through a sliding DFT on a coarse grid. The two highest local
//! maxima are then refined, and the higher one wins.

use ndarray::ArrayView2;
use rayon::prelude::*;

use super::refine::{BLOCK, Maxima, OVERSAMPLING};
use super::sliding::{FRAMES, Grid, SlidingDft};
use super::{check_window, mirrored};
use crate::support::pool;
use crate::support::simd::{ComplexLanes, Lanes, MAX_LANES, Simd, dot, kernel, lanes};
use crate::support::statistics::{peak, reciprocal};
use crate::support::transpose::transposed;
use crate::{Complex32, Result};

/// A sliding DFT gathers rounding errors, so it starts afresh after this many frames, or four windows.
const STRETCH: usize = 256;
/// If a window's mean holds this share of its power, no other frequency can beat the main lobe around zero.
const STATIC_SHARE: f32 = 0.67;
/// A grid value is at most 9% below its peak, so a lower maximum than this cannot win.
const CANDIDATE_RATIO: f32 = 0.9;
/// Powers this far below a stretch's largest possible one are rounding errors.
const SILENCE: f32 = 1e-10;

/// The frames `start..start + out.len()` of one series.
struct Stretch<'a> {
    series: &'a [Complex32],
    start: usize,
    out: &'a mut [f32],
}

/// Writes into `out` the peak frequency of frames of each series, from `start` on, times `scale`. Only frequencies up
/// to `highest` are searched, and only at about every `hop`th frame; those between are interpolated.
pub fn peaks<'a>(
    series: impl Iterator<Item = (&'a [Complex32], &'a mut [f32])>,
    start: usize,
    window: usize,
    highest: f64,
    hop: usize,
    scale: f32,
) -> Result<()> {
    let mut stretches = Vec::new();
    for (series, out) in series {
        check_window(window, series.len())?;
        let length = out.len().div_ceil(out.len().div_ceil(STRETCH.max(4 * window)));
        let parts = out.chunks_mut(length).enumerate();
        stretches.extend(parts.map(|(index, out)| Stretch { series, start: start + index * length, out }));
    }
    // Lanes that are all static skip most of the grid, so they are put together.
    stretches.par_chunks_mut(64 * MAX_LANES).for_each(|stretches| {
        stretches.sort_by_cached_key(|stretch| {
            static_share(&stretch.series[stretch.start..][..stretch.out.len()]).to_bits()
        });
    });

    let grid = Grid::new(window, highest, hop);
    let vectors = stretches.into_par_iter().chunks(lanes()).with_max_len(1);
    vectors.try_for_each(|stretches| search(stretches, &grid, scale))
}

kernel! {
    fn search<'a>(simd: S, stretches: Vec<Stretch<'a>>, grid: &'a Grid, scale: f32) -> Result<()> {
        slide(simd, &mut { stretches }, grid, scale)
    }
}

kernel! {
    fn static_share<'a>(simd: S, series: &'a [Complex32]) -> f32 {
        let parts: &[f32] = bytemuck::cast_slice(series);
        let mut sums = [0.0; MAX_LANES];
        for chunk in parts.as_chunks::<MAX_LANES>().0 {
            sums.iter_mut().zip(chunk).for_each(|(sum, part)| *sum += part);
        }
        let sum: Complex32 = sums.chunks(2).map(|pair| Complex32::new(pair[0], pair[1])).sum();
        sum.norm_sqr() * reciprocal(dot(simd, parts, parts) * series.len() as f32)
    }
}

/// The samples under the stretches' windows, a lane each, scaled to at most 1.
#[inline(always)]
fn gather<S: Simd>(simd: S, stretches: &[Stretch], window: usize) -> Vec<ComplexLanes<S>> {
    let lanes = Lanes::<S>::COUNT;
    let count = stretches.iter().map(|stretch| stretch.out.len()).max().unwrap_or(0) + window - 1;
    let mut rows = Vec::with_capacity(lanes * count);
    let mut scales = [0.0; MAX_LANES];
    for (lane, scale) in scales[..lanes].iter_mut().enumerate() {
        let Stretch { series, start, .. } = stretches[lane.min(stretches.len() - 1)];
        let inside = &series[start.saturating_sub(window / 2)..series.len().min(start + count - window / 2)];
        *scale = reciprocal(peak(bytemuck::cast_slice(inside)));
        let (before, beyond) =
            ((window / 2).saturating_sub(start), |step| series[mirrored(start + step, window, series.len())]);
        rows.extend((0..before).map(beyond));
        rows.extend_from_slice(inside);
        rows.extend((before + inside.len()..count).map(beyond));
    }
    let parts = transposed(
        ArrayView2::from_shape((lanes, 2 * count), bytemuck::cast_slice(&rows)).expect("whole rows"),
    );
    let scale = Lanes::load(simd, &scales, 0);
    let mut samples = Vec::with_capacity(count);
    for row in parts.as_slice().expect("a new array").chunks_exact(2 * lanes) {
        let sample = ComplexLanes::load(simd, row, 0);
        samples.push(ComplexLanes { re: sample.re * scale, im: sample.im * scale });
    }
    samples
}

/// Whether the static path holds the peak in every window of every lane.
#[inline(always)]
fn is_static<S: Simd>(simd: S, samples: &[ComplexLanes<S>], window: usize) -> bool {
    let mut sum = ComplexLanes::splat(simd, Complex32::ZERO);
    let (mut power, mut shortfall) = (sum.re, sum.re);
    for (step, &sample) in samples.iter().enumerate() {
        (sum, power) = (sum + sample, power + sample.power());
        if let Some(oldest) = (step + 1).checked_sub(window) {
            shortfall = shortfall.max(power * (STATIC_SHARE * window as f32) - sum.power());
            (sum, power) = (sum - samples[oldest], power - samples[oldest].power());
        }
    }
    shortfall.largest() <= 0.0
}

#[inline(always)]
fn slide<S: Simd>(simd: S, stretches: &mut [Stretch], grid: &Grid, scale: f32) -> Result<()> {
    let (window, lanes, zero) = (grid.window, Lanes::<S>::COUNT, Lanes::splat(simd, 0.0));
    let samples = gather(simd, stretches, window);
    let highest = if is_static(simd, &samples, window) { OVERSAMPLING } else { grid.highest };
    let mut dft = SlidingDft::new(simd, grid, highest);
    let mut maxima = Maxima::new(simd);
    // The first window is complete at the start of a pass.
    let lead = (FRAMES - (window - 1) % FRAMES) % FRAMES;
    for step in (0..window - 1 + lead).step_by(FRAMES) {
        dft.advance::<false>(simd, &samples, step.wrapping_sub(lead));
        pool::checkpoint()?;
    }
    let (frames, hop) = (samples.len() - (window - 1), grid.hop);
    for start in (0..frames).step_by(BLOCK * hop) {
        pool::checkpoint()?;
        let end = frames.min(start + BLOCK * hop);
        let count = (end - start).div_ceil(hop);
        for frame in (start..end).step_by(FRAMES) {
            if hop > 1 && frame % hop > 0 {
                dft.advance::<false>(simd, &samples, frame + window - 1);
                continue;
            }
            let found = dft.advance::<true>(simd, &samples, frame + window - 1);
            for (powers, found) in dft.powers().into_iter().zip(found).take(FRAMES.div_ceil(hop)) {
                maxima.add(powers, found.places(), found.tops[1].above(found.tops[0] * CANDIDATE_RATIO));
            }
        }
        let (places, heights) = maxima.refined();
        for at in (0..count * lanes).step_by(lanes) {
            let steps = Lanes::load(simd, places, at) - highest as f32;
            let steps = steps.if_else(steps.abs().above(zero.like(1e-4)), zero);
            let is_received =
                Lanes::load(simd, heights, at).above(zero.like(SILENCE * (window * window) as f32));
            let turns = steps.if_else(is_received, zero) * (1.0 / (OVERSAMPLING * window) as f32);
            (crate::support::trig::wrap(turns) * scale).store(places, at);
        }
        for (lane, stretch) in stretches.iter_mut().enumerate() {
            let outs = stretch.out.get_mut(start..).unwrap_or_default();
            let searched = outs.iter_mut().step_by(hop);
            searched.zip(places.chunks_exact(lanes)).for_each(|(out, shifts)| *out = shifts[lane]);
        }
    }
    if hop > 1 {
        stretches.iter_mut().for_each(|stretch| fill_between(stretch.out, hop, scale.abs() / window as f32));
    }
    Ok(())
}

/// Fills in between every `hop`th of `shifts`: by a line, or by the nearer one where they jump by more than `bin`.
fn fill_between(shifts: &mut [f32], hop: usize, bin: f32) {
    for start in (0..shifts.len()).step_by(hop) {
        let first = shifts[start];
        let step = shifts.get(start + hop).map_or(0.0, |next| next - first);
        for (offset, shift) in shifts[start..].iter_mut().take(hop).enumerate() {
            let share = offset as f32 / hop as f32;
            *shift = first + step * if step.abs() > bin { share.round() } else { share };
        }
    }
}
