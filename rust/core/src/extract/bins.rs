//! Which delay bins carry motion, and how noisy they are.

use crate::Complex32;
use crate::packets::Frames;
use crate::support::simd::{dot, kernel};
use crate::support::statistics::{peak, quantile, reciprocal};

/// A bin is used if its motion has this share of the strongest bin's, above the floor of all bins.
const LEAST_SHARE: f32 = 0.01;
/// Packets per estimate of the noise.
const NOISE_BLOCK: usize = 16;

/// How far a delay profile strays from its local mean, as shares of its mean power.
pub(super) struct Spread {
    /// Per bin, averaged over time.
    pub bins: Vec<f32>,
    /// Per frame, summed over bins.
    pub frames: Vec<f32>,
    /// The factor that gives the profile a mean power of 1, summed over bins.
    pub scale: f32,
}

impl Spread {
    /// The local mean is that of blocks of about `block` frames.
    pub fn of(profile: &Frames, block: usize) -> Self {
        spread(profile, block)
    }

    /// Up to `most` of `candidates` (as positions in it), strongest motion first.
    pub fn moving_bins(&self, candidates: &[usize], most: usize) -> Vec<usize> {
        let mut spreads: Vec<f32> = candidates.iter().map(|&bin| self.bins[bin]).collect();
        let mut order: Vec<usize> = (0..spreads.len()).collect();
        order.sort_by(|&a, &b| spreads[b].total_cmp(&spreads[a]));
        let (strongest, floor) = (spreads[order[0]], quantile(&mut spreads, 0.25));
        order.truncate(most);
        order.retain(|&bin| self.bins[candidates[bin]] - floor >= LEAST_SHARE * (strongest - floor));
        order
    }
}

kernel! {
    fn spread<'a>(simd: S, profile: &'a Frames, block: usize) -> Spread {
        let parts: &[f32] = bytemuck::cast_slice(&profile.values);
        let (width, count) = (2 * profile.channels, profile.count());
        let shrink = reciprocal(peak(parts));
        let (mut mean, mut change, mut squares) = (vec![0.0; width], vec![0.0; width], vec![0.0; width]);
        let (mut frames, mut power) = (Vec::with_capacity(count), 0.0);
        for rows in parts.chunks(width * count.div_ceil(count.div_ceil(block))) {
            let share = shrink / (rows.len() / width) as f32;
            mean.fill(0.0);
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
        }
        let per_power = reciprocal((power + frames.iter().sum::<f32>()) / count as f32);
        frames.iter_mut().for_each(|frame| *frame *= per_power);
        let bins = squares.chunks(2).map(|parts| (parts[0] + parts[1]) * per_power / count as f32).collect();
        Spread { bins, frames, scale: shrink * per_power.sqrt() }
    }
}

/// The variance of the white noise in a bin's packets.
///
/// Over a few packets a moving path turns steadily, so the steps between packets repeat but for a rotation. What does
/// not repeat is noise. The quietest blocks give the estimate.
pub(super) fn noise(packets: &[Complex32]) -> f32 {
    let unsteady = |block: &[Complex32]| {
        let (mut power, mut lagged) = (0.0, Complex32::ZERO);
        let mean = block.iter().sum::<Complex32>() / block.len() as f32;
        for pair in block.windows(2) {
            let (before, after) = (pair[0] - mean, pair[1] - mean);
            power += 0.5 * (before.norm_sqr() + after.norm_sqr());
            lagged += after * before.conj();
        }
        (power - lagged.norm_sqr().sqrt()) / (block.len() - 1) as f32
    };
    let block = NOISE_BLOCK.min(packets.len()).max(2);
    let mut blocks: Vec<f32> = packets.chunks_exact(block).map(unsteady).collect();
    // On pure noise the lower quartile of the blocks is this share of the variance.
    quantile(&mut blocks, 0.25) / 0.58
}
