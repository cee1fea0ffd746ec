//! What an evaluation wants to know of each capture besides its motion: its still channel, its noise, and a signature
//! that finds its copies. Only amplitudes are read, as they were stored.
//!
//! Noise makes each frame unique. Whether the ratio of two neighbouring tones' amplitudes rises or falls from one frame
//! to the next is a bit that no gain changes, and two such steps over [`TONES`] tones make a hash. A link keeps its
//! smallest hashes, so a cut copy keeps some of the same.

use ndarray::{Array2, Array3, ArrayView2, ArrayView3, Axis, s};

use crate::Complex32;
use crate::support::simd::kernel;

const TONES: usize = 25;
/// Whole numbers often give equal ratios, which a conversion's rounding must not tip.
const TIE: f32 = 1.001;
/// A hash with fewer ones comes from frozen or repeated frames.
const LEAST_BITS: u32 = 8;
const SCRAMBLE: u64 = 0x9E37_79B9_7F4A_7C15;
const LEAST_HASHES: usize = 16;
const FRAMES_PER_HASH: usize = 32;

const SAMPLED_FRAMES: usize = 32;
/// The noise is read from the quietest of the sampled frames, where motion adds least.
const QUIET_FRAMES: usize = 8;
const MOST_TONES: usize = 64;
/// The differences in time and across tones multiply white noise's power by 2 and 6.
const NOISE_GAIN: f32 = 12.0;
const TINY: f32 = 1e-12;

pub struct Signature {
    pub hashes: Vec<u64>,
    /// The link and the frame of each.
    pub places: Vec<[i32; 2]>,
    /// Shaped (link, frame, 2): a tilt across the tones, which follows the motion, and a bend, which follows the
    /// noise. Simulated trials may share one of the two.
    pub traces: Array3<f32>,
}

impl Signature {
    /// `csi` is shaped (link, tone, time), with time contiguous.
    pub fn of(csi: ArrayView3<Complex32>) -> Self {
        let (links, tones, frames) = csi.dim();
        // The central tones are the same whether or not a conversion kept the guard tones.
        let first = tones.saturating_sub(TONES) / 2;
        let mut found =
            Self { hashes: Vec::new(), places: Vec::new(), traces: Array3::zeros((links, frames, 2)) };
        for (link, mut traces) in found.traces.outer_iter_mut().enumerate() {
            let sizes = amplitudes(csi.slice(s![link, first..tones.min(first + TONES), ..]));
            let steps = steps(&sizes);
            let words = steps.windows(2).map(|pair| u64::from(pair[0]) << (TONES - 1) | u64::from(pair[1]));
            let words = words.zip(0..).filter(|(bits, _)| bits.count_ones() >= LEAST_BITS);
            let mut hashes: Vec<_> =
                words.map(|(bits, frame)| (bits.wrapping_mul(SCRAMBLE), frame)).collect();
            let most = LEAST_HASHES + frames / FRAMES_PER_HASH;
            if hashes.len() > most {
                hashes.select_nth_unstable(most);
            }
            for &(hash, frame) in hashes.iter().take(most) {
                found.hashes.push(hash);
                found.places.push([link as i32, frame]);
            }

            let count = sizes.nrows();
            let (low, high) = (sizes.row(count / 6), sizes.row(count - 1 - count / 6));
            let [left, middle, right] = [count - 1, 0, 1].map(|step| sizes.row((count / 3 + step) % count));
            traces.column_mut(0).assign(&(&low / (&low + &high)));
            traces.column_mut(1).assign(&(&middle / (&left + &middle + right)));
        }
        found
    }
}

/// In double precision, where no square overflows.
#[inline(always)]
fn amplitude(value: Complex32) -> f32 {
    (f64::from(value.re).powi(2) + f64::from(value.im).powi(2)).sqrt() as f32
}

kernel! {
    /// Never zero.
    fn amplitudes<'a>(_simd: S, link: ArrayView2<'a, Complex32>) -> Array2<f32> {
        let mut sizes = Array2::zeros(link.raw_dim());
        for (sizes, series) in sizes.outer_iter_mut().zip(link.outer_iter()) {
            let pairs = sizes.into_slice().expect("a new row").iter_mut().zip(series.to_slice().expect("time is contiguous"));
            pairs.for_each(|(size, &value)| *size = amplitude(value) + 1e-18);
        }
        sizes
    }
}

kernel! {
    /// For each frame but the last, a bit for each pair of tones.
    fn steps<'a>(_simd: S, sizes: &'a Array2<f32>) -> Vec<u32> {
        let (mut ratios, mut steps) = (vec![0.0; sizes.ncols()], vec![0; sizes.ncols() - 1]);
        let rows = sizes.as_slice().expect("a new array").chunks_exact(sizes.ncols());
        for (bit, (lower, upper)) in rows.clone().zip(rows.skip(1)).enumerate() {
            ratios.iter_mut().zip(lower).zip(upper).for_each(|((ratio, lower), upper)| *ratio = upper / lower);
            for ((step, before), after) in steps.iter_mut().zip(&ratios).zip(&ratios[1..]) {
                *step |= u32::from(*after > TIE * before) << bit;
            }
        }
        steps
    }
}

/// A capture apart from its motion, judged from a few pairs of adjacent frames.
pub struct Stillness {
    /// Shaped (link, tone): each mean amplitude, as a share of their mean.
    pub channel: Array2<f32>,
    /// The noise's power, as a share of the channel's.
    pub noise: f32,
    /// The mean amplitude.
    pub level: f32,
}

impl Stillness {
    pub fn of(csi: ArrayView3<Complex32>) -> Self {
        let csi = csi.slice(s![.., ..;csi.dim().1.div_ceil(MOST_TONES), ..]);
        let (links, tones, frames) = csi.dim();
        let (mut channel, mut roughness) = (Array2::zeros((links, tones)), [0.0; SAMPLED_FRAMES]);
        let mut shapes = [(); 2].map(|()| vec![0.0; tones]);
        for (mut channel, link) in channel.outer_iter_mut().zip(csi.outer_iter()) {
            let mut total = 0.0;
            for (sample, roughness) in roughness.iter_mut().enumerate() {
                // Without the gain control, which scales each frame.
                for (shape, frame) in shapes.iter_mut().zip(sample * (frames - 1) / SAMPLED_FRAMES..) {
                    let values = link.index_axis(Axis(1), frame.min(frames - 1));
                    shape.iter_mut().enumerate().for_each(|(tone, size)| *size = amplitude(values[tone]));
                    let level = shape.iter().sum::<f32>() / tones as f32 + TINY;
                    shape.iter_mut().for_each(|size| *size /= level);
                    total += level / (2 * SAMPLED_FRAMES) as f32;
                }
                let [before, changes] = &mut shapes;
                channel += &ndarray::aview1(before);
                changes.iter_mut().zip(before).for_each(|(after, before)| *after -= *before);
                // A moving path changes neighbouring tones alike, and noise does not.
                let bends = changes.windows(3).map(|near| (near[0] - 2.0 * near[1] + near[2]).powi(2));
                *roughness += bends.sum::<f32>() / (links * tones.saturating_sub(2).max(1)) as f32;
            }
            channel *= total / SAMPLED_FRAMES as f32;
        }
        roughness.sort_by(f32::total_cmp);
        let noise = roughness[..QUIET_FRAMES].iter().sum::<f32>() / (QUIET_FRAMES as f32 * NOISE_GAIN);
        let level = channel.sum() / channel.len() as f32 + TINY;
        Self { channel: channel / level, noise, level }
    }
}
