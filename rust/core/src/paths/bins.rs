//! Which delay bins carry motion.

use ndarray::ArrayView2;

use crate::Complex32;
use crate::delay::DelayTransform;
use crate::packets::ComplexSeries;
use crate::series::{Rows, transposed};
use crate::support::simd::{dot, kernel};
use crate::support::statistics::{peak, quantile, reciprocal};

/// Long enough for a slow hand to turn a path, and too short for a room to drift.
const LAG_S: f64 = 0.08;
/// The presets use a bin if its motion has this share of the strongest bin's, above the floor of all bins.
const LEAST_SHARE: f32 = 0.01;

/// The `count` bins of a link's `tones` with the highest `scores`, as complex rows. A profile with fewer repeats some.
pub fn moving(
    tones: &ComplexSeries,
    transform: &DelayTransform,
    count: usize,
    scores: impl Fn(&ComplexSeries) -> Vec<f32>,
) -> Rows {
    let mut profile = ComplexSeries::zeros(tones.count(), transform.size());
    for (packet, row) in tones.rows().zip(profile.values.chunks_exact_mut(transform.size())) {
        transform.place(packet.iter().copied(), row);
    }
    transform.run(&mut profile.values, &mut Vec::new());
    let bins = transform.bins();
    let order = ranked(&bins, &scores(&profile));
    let chosen: Vec<usize> = (0..count).map(|index| bins[order[index % order.len()]]).collect();
    let mut values = vec![Complex32::ZERO; tones.count() * count];
    for (values, row) in values.chunks_exact_mut(count).zip(profile.rows()) {
        values.iter_mut().zip(&chosen).for_each(|(value, &bin)| *value = row[bin]);
    }
    transposed(
        ArrayView2::from_shape((tones.count(), 2 * count), bytemuck::cast_slice(&values))
            .expect("whole frames"),
    )
}

kernel! {
    /// The power of each bin's change over [`LAG_S`]: the recogniser's measure, which its stored models fix.
    pub fn changes<'a>(_simd: S, profile: &'a ComplexSeries, rate_hz: f64) -> Vec<f32> {
        let rows = bytemuck::cast_slice::<_, f32>(&profile.values).chunks_exact(2 * profile.channels);
        let mut squares = vec![0.0; 2 * profile.channels];
        for (before, after) in rows.clone().zip(rows.skip(((LAG_S * rate_hz).round_ties_even() as usize).max(1))) {
            for ((square, before), after) in squares.iter_mut().zip(before).zip(after) {
                *square += (after - before) * (after - before);
            }
        }
        squares.chunks(2).map(|parts| parts[0] + parts[1]).collect()
    }
}

/// The positions of `candidates`, from the highest of their `scores` down.
fn ranked(candidates: &[usize], scores: &[f32]) -> Vec<usize> {
    let mut order: Vec<usize> = (0..candidates.len()).collect();
    order.sort_by(|&a, &b| scores[candidates[b]].total_cmp(&scores[candidates[a]]));
    order
}

/// How far a delay profile strays from its local mean, as shares of its mean power.
pub struct Spread {
    /// Per bin, averaged over time.
    pub bins: Vec<f32>,
    /// Per bin and in a unit of its own, in the block where it is largest. A long stillness does not drown that.
    pub peaks: Vec<f32>,
    /// Per frame, summed over bins.
    pub frames: Vec<f32>,
    /// The factor that gives the profile a mean power of 1, summed over bins.
    pub scale: f32,
}

impl Spread {
    /// The local mean is that of blocks of about `block` frames.
    pub fn of(profile: &ComplexSeries, block: usize) -> Self {
        spread(profile, block)
    }

    /// Up to `most` of `candidates` (as positions in it), strongest motion first.
    pub fn moving_bins(&self, candidates: &[usize], most: usize) -> Vec<usize> {
        let mut spreads: Vec<f32> = candidates.iter().map(|&bin| self.bins[bin]).collect();
        let mut order = ranked(candidates, &self.bins);
        let (strongest, floor) = (spreads[order[0]], quantile(&mut spreads, 0.25));
        order.truncate(most);
        order.retain(|&bin| self.bins[candidates[bin]] - floor >= LEAST_SHARE * (strongest - floor));
        order
    }
}

kernel! {
    fn spread<'a>(simd: S, profile: &'a ComplexSeries, block: usize) -> Spread {
        let parts: &[f32] = bytemuck::cast_slice(&profile.values);
        let (width, count) = (2 * profile.channels, profile.count());
        let shrink = reciprocal(peak(parts));
        let (mut mean, mut change, mut squares) = (vec![0.0; width], vec![0.0; width], vec![0.0; width]);
        let (mut frames, mut power) = (Vec::with_capacity(count), 0.0);
        let (mut bins, mut peaks) = (vec![0.0; width / 2], vec![0.0_f32; width / 2]);
        for rows in parts.chunks(width * count.div_ceil(count.div_ceil(block))) {
            let share = shrink / (rows.len() / width) as f32;
            mean.fill(0.0);
            squares.fill(0.0);
            for row in rows.chunks_exact(width) {
                mean.iter_mut().zip(row).for_each(|(mean, part)| *mean += part * share);
            }
            power += dot(simd, &mean, &mean) * (rows.len() / width) as f32;
            for row in rows.chunks_exact(width) {
                for (((change, square), part), mean) in change.iter_mut().zip(&mut squares).zip(row).zip(&mean) {
                    *change = part * shrink - mean;
                    *square += *change * *change;
                }
                frames.push(dot(simd, &change, &change));
            }
            for ((total, peak), [re, im]) in bins.iter_mut().zip(&mut peaks).zip(squares.as_chunks().0) {
                (*total, *peak) = (*total + re + im, peak.max(re + im));
            }
        }
        let per_power = reciprocal((power + frames.iter().sum::<f32>()) / count as f32);
        frames.iter_mut().for_each(|frame| *frame *= per_power);
        bins.iter_mut().for_each(|bin| *bin *= per_power / count as f32);
        Spread { bins, peaks, frames, scale: shrink * per_power.sqrt() }
    }
}
