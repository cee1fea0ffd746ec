//! Resampling to an even clock: linear interpolation, or a triangular average when the new clock is slower.

use std::ops::{Add, Mul, Range};

use ndarray::{Array2, ArrayView2, ArrayViewMut2, Axis, s};
use rayon::prelude::*;

use crate::clock::Clock;
use crate::packets::ComplexSeries;
use crate::support::pool;
use crate::support::simd::{Lanes, kernel};
use crate::support::transpose::transposed;
use crate::{Error, Result};

/// The longest even clock: more than a day at 1 kHz.
pub const MAX_FRAMES: usize = 100_000_000;
/// A new clock this many times slower than the old one averages, so that noise does not alias.
const THINNING: f64 = 1.5;
/// Rounding in a timestamp, in steps, that still counts as on time.
const SLACK: f64 = 1e-4;

/// How many series are read side by side, to share the work of finding a frame.
const ROWS: usize = 4;

/// Evenly spaced instants.
#[derive(Clone, Copy)]
pub struct EvenClock {
    pub start_s: f64,
    pub rate_hz: f64,
    pub frames: usize,
    thins: bool,
}

impl EvenClock {
    /// The instants at `rate_hz` within `clock`, whose own rate is `source_rate_hz`.
    pub fn over(clock: &Clock, source_rate_hz: f64, rate_hz: f64) -> Result<Self> {
        let frames = (clock.duration_s() * rate_hz + SLACK).floor() + 1.0;
        if frames > MAX_FRAMES as f64 {
            return Err(Error::TooManyFrames { frames, rate_hz, limit: MAX_FRAMES });
        }
        let thins = source_rate_hz > THINNING * rate_hz;
        Ok(Self { start_s: clock.times[0], rate_hz, frames: frames as usize, thins })
    }

    /// The instants from `first_s` to `last_s`.
    pub fn within(&self, first_s: f64, last_s: f64) -> Range<usize> {
        let start = (self.position(first_s) - SLACK).ceil() as usize;
        start..((self.position(last_s) + SLACK) as usize + 1).clamp(start, self.frames.max(start))
    }

    fn position(&self, time_s: f64) -> f64 {
        (time_s - self.start_s) * self.rate_hz
    }
}

type Pair = ([usize; 2], [f32; 2]);

/// The weights that make some instants of an even clock out of uneven samples.
pub struct Resampler {
    /// The samples that it reads.
    pub sources: Range<usize>,
    /// Per instant: its first sample, counted within `sources`, and its part of `weights`.
    taps: Vec<(usize, Range<usize>)>,
    weights: Vec<f32>,
    is_copy: bool,
}

impl Resampler {
    /// Beyond the ends of `times`, the nearest sample holds.
    pub fn new(times: &[f64], clock: &EvenClock, instants: Range<usize>) -> Self {
        let position = |sample: usize| clock.position(times[sample]);
        let (first, last) = (position(0), position(times.len() - 1));
        let mut taps = Vec::with_capacity(instants.len());
        let mut weights = Vec::with_capacity(2 * instants.len());
        let mut next = times.partition_point(|&time| clock.position(time) <= instants.start as f64);
        for instant in instants.map(|instant| instant as f64) {
            while next < times.len() && position(next) <= instant + SLACK {
                next += 1;
            }
            let used = weights.len();
            let reach = if clock.thins { (instant - first).min(last - instant).min(1.0) } else { 0.0 };
            let closeness = |sample: usize| reach - (position(sample) - instant).abs();
            let before = (0..next).rev().take_while(|&sample| closeness(sample) > 0.0).count();
            let after = (next..times.len()).take_while(|&sample| closeness(sample) > 0.0).count();
            let start = if before > 0 && after > 0 {
                let near = next - before..next + after;
                let total: f64 = near.clone().map(closeness).sum();
                weights.extend(near.map(|sample| (closeness(sample) / total) as f32));
                next - before
            } else if next == 0 || next == times.len() || instant - position(next - 1) <= SLACK {
                weights.push(1.0);
                next.saturating_sub(1)
            } else {
                let share = (instant - position(next - 1)) / (position(next) - position(next - 1));
                weights.extend([1.0 - share as f32, share as f32]);
                next - 1
            };
            taps.push((start, used..weights.len()));
        }
        let start = taps.iter().map(|tap| tap.0).min().unwrap_or(0);
        let end = taps.iter().map(|tap| tap.0 + tap.1.len()).max().unwrap_or(0);
        taps.iter_mut().for_each(|tap| tap.0 -= start);
        let is_copy = taps.iter().enumerate().all(|(instant, tap)| tap.0 == instant && tap.1.len() == 1);
        Self { sources: start..end, taps, weights, is_copy }
    }

    /// Resamples the frames of `sources`.
    pub fn frames(&self, frames: ComplexSeries) -> ComplexSeries {
        if self.is_copy {
            return frames;
        }
        let mut even = ComplexSeries::zeros(self.taps.len(), frames.channels);
        let (input, output) =
            (bytemuck::cast_slice(&frames.values), bytemuck::cast_slice_mut(&mut even.values));
        mix_rows(self, input, 2 * frames.channels, output);
        even
    }

    /// Resamples (row, time) values, with a column for each sample of the clock.
    pub fn rows(&self, rows: ArrayView2<f32>) -> Array2<f32> {
        let frames = transposed(rows.slice(s![.., self.sources.clone()]));
        let mut even = Array2::zeros((self.taps.len(), rows.nrows()));
        let (input, output) =
            (frames.as_slice().expect("a new array"), even.as_slice_mut().expect("a new array"));
        mix_rows(self, input, rows.nrows(), output);
        transposed(even.view())
    }

    /// Fills `out` from the columns `frames` of `series`. `pairs` are those of the same frames.
    fn apply<T: Sample>(
        &self,
        frames: &[usize],
        pairs: Option<&[Pair]>,
        series: ArrayView2<T>,
        mut out: ArrayViewMut2<T>,
    ) {
        for (mut even, uneven) in
            out.axis_chunks_iter_mut(Axis(0), ROWS).zip(series.axis_chunks_iter(Axis(0), ROWS))
        {
            let mut even: Vec<&mut [T]> =
                even.rows_mut().into_iter().flat_map(|row| row.into_slice()).collect();
            let uneven = rows_of(&uneven);
            if let Some((pairs, even)) = pairs.zip(even.first_chunk_mut()) {
                interpolate(pairs, uneven, even);
                continue;
            }
            for (instant, (start, weights)) in self.taps.iter().enumerate() {
                let mut sums = [T::default(); ROWS];
                for (&frame, &weight) in frames[*start..].iter().zip(&self.weights[weights.clone()]) {
                    sums = std::array::from_fn(|row| sums[row] + uneven[row][frame] * weight);
                }
                even.iter_mut().zip(sums).for_each(|(row, sum)| row[instant] = sum);
            }
        }
    }

    /// Per instant, its two `frames` and their weights; `None` if an instant averages more.
    fn pairs(&self, frames: &[usize]) -> Option<Vec<Pair>> {
        let pair = |(start, weights): &(usize, Range<usize>)| match self.weights[weights.clone()] {
            [only] => Some(([frames[*start]; 2], [only, 0.0])),
            [first, second] => Some(([frames[*start], frames[start + 1]], [first, second])),
            _ => None,
        };
        self.taps.iter().map(pair).collect()
    }

    /// How many instants each instant's samples span: above 1 where frames are missing.
    pub fn spans<'a>(&'a self, times: &'a [f64], clock: &'a EvenClock) -> impl Iterator<Item = f32> + 'a {
        let times = &times[self.sources.clone()];
        self.taps.iter().map(move |(start, weights)| {
            ((times[start + weights.len() - 1] - times[*start]) * clock.rate_hz) as f32
        })
    }
}

kernel! {
    fn mix_rows<'a>(simd: S, resampler: &'a Resampler, input: &'a [f32], width: usize, output: &'a mut [f32]) {
        for (instant, (start, weights)) in resampler.taps.iter().enumerate() {
            // What a vector writes past its row, the next row overwrites.
            for at in (0..width).step_by(Lanes::<S>::COUNT) {
                let mut sum = Lanes::splat(simd, 0.0);
                for (row, &weight) in (*start..).zip(&resampler.weights[weights.clone()]) {
                    sum = Lanes::load_partial(simd, &input[row * width + at..]).mul_add(sum.like(weight), sum);
                }
                sum.store_partial(&mut output[instant * width + at..]);
            }
        }
    }
}

/// A real or a complex number.
pub trait Sample: Copy + Default + Send + Sync + Add<Output = Self> + Mul<f32, Output = Self> {}
impl Sample for f32 {}
impl Sample for crate::Complex32 {}

/// The up to [`ROWS`] series of a (series, time) block, with the last one repeated.
#[inline(always)]
fn rows_of<'a, T>(block: &ArrayView2<'a, T>) -> [&'a [T]; ROWS] {
    std::array::from_fn(|row| {
        let series = block.index_axis_move(Axis(0), row.min(block.nrows() - 1));
        &series.to_slice().expect("time is the contiguous axis")[..block.ncols()]
    })
}

fn interpolate<T: Sample>(pairs: &[Pair], uneven: [&[T]; ROWS], even: &mut [&mut [T]; ROWS]) {
    // Equal lengths let the rows share their bounds checks.
    let uneven = uneven.map(|row| &row[..uneven[0].len()]);
    let mut even = even.each_mut().map(|row| &mut row[..pairs.len()]);
    for (instant, &(frames, weights)) in pairs.iter().enumerate() {
        for (even, uneven) in even.iter_mut().zip(uneven) {
            even[instant] = uneven[frames[0]] * weights[0] + uneven[frames[1]] * weights[1];
        }
    }
}

/// Resamples each row of `series`, real or complex, into the same row of `out`.
pub fn resample<T: Sample>(
    series: ArrayView2<T>,
    clock: &Clock,
    even: &EvenClock,
    mut out: ArrayViewMut2<T>,
) -> Result<()> {
    const BLOCK: usize = 1 << 14;
    for (index, mut block) in out.axis_chunks_iter_mut(Axis(1), BLOCK).enumerate() {
        let resampler = Resampler::new(&clock.times, even, index * BLOCK..index * BLOCK + block.ncols());
        let frames = &clock.frames[resampler.sources.clone()];
        let pairs = resampler.pairs(frames);
        let groups = block.axis_chunks_iter_mut(Axis(0), 8 * ROWS).into_par_iter();
        groups.zip(series.axis_chunks_iter(Axis(0), 8 * ROWS)).try_for_each(|(even, uneven)| {
            resampler.apply(frames, pairs.as_deref(), uneven, even);
            pool::checkpoint()
        })?;
    }
    Ok(())
}
