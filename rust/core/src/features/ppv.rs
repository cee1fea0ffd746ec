//! Random dilated kernels on pairs of feature channels, pooled as the proportion of positive values (PPV).
//!
//! This is ROCKET's feature (Dempster et al., 2020), counted under windows that follow the motion. A feature channel
//! keeps its end values beyond its ends.

use crate::series::Rows;
use crate::support::simd::{Lanes, MAX_LANES, Simd, kernel, lanes, padded};
use crate::support::transpose::sums;

pub const TERMS: usize = 2;
pub const TAPS: usize = 7;
pub const WINDOWS: usize = 4;

/// A bias plus a sum of terms, each of which filters one feature channel.
pub struct Kernel {
    pub taps: [[f32; TAPS]; TERMS],
    pub dilation: usize,
    pub bias: f32,
    /// Large numbers whose remainders choose each term's feature channel, antenna and stream, however many there are.
    pub picks: [[u32; 3]; TERMS],
}

/// Weights over time for each window, shaped (vector, window, lane).
pub struct Windows(Vec<f32>);

impl Windows {
    pub fn new(rows: &Rows) -> Self {
        let lanes = lanes();
        let mut weights = vec![0.0; padded(rows.ncols()) * WINDOWS];
        for ((window, frame), &weight) in rows.indexed_iter() {
            weights[(frame / lanes * WINDOWS + window) * lanes + frame % lanes] = weight;
        }
        Self(weights)
    }
}

/// Each kernel's PPV under each of `windows`, in 255ths. With `antennas`, each link has feature channels of its own.
pub fn ppv(
    kernels: &[Kernel],
    channels: &Rows,
    antennas: Option<&[Vec<usize>]>,
    windows: &Windows,
) -> Vec<u8> {
    let (frames, width) = (channels.ncols(), padded(channels.ncols()));
    let reach = TAPS / 2 * kernels.iter().map(|kernel| kernel.dilation).max().unwrap_or(0);
    let stride = width + 2 * reach;
    let mut extended = Vec::with_capacity(channels.nrows() * stride);
    for channel in channels.outer_iter() {
        extended.resize(extended.len() + reach, channel[0]);
        extended.extend_from_slice(channel.as_slice().expect("time is contiguous"));
        extended.resize(extended.len() + stride - reach - frames, channel[frames - 1]);
    }

    let per_link = channels.nrows() / antennas.map_or(1, |antennas| antennas.iter().map(Vec::len).sum());
    let pick = |number: u32, count: usize| (number % count as u32) as usize;
    let mut starts = vec![[0; TERMS]; kernels.len()];
    for (starts, kernel) in starts.iter_mut().zip(kernels) {
        for (start, &[channel, antenna, stream]) in starts.iter_mut().zip(&kernel.picks) {
            let links = antennas.map(|antennas| &antennas[pick(antenna, antennas.len())]);
            let link = links.map_or(0, |links| links[pick(stream, links.len())]);
            *start =
                (link * per_link + pick(channel, per_link)) * stride + reach - TAPS / 2 * kernel.dilation;
        }
    }
    pool(kernels, &starts, &extended, &windows.0, frames)
}

kernel! {
    /// `starts` says where in `channels` each term's first tap reads at the first frame.
    fn pool<'a>(
        simd: S,
        kernels: &'a [Kernel],
        starts: &'a [[usize; TERMS]],
        channels: &'a [f32],
        windows: &'a [f32],
        frames: usize,
    ) -> Vec<u8> {
        const TOGETHER: usize = MAX_LANES / WINDOWS;
        let (lanes, zero) = (Lanes::<S>::COUNT, Lanes::splat(simd, 0.0));
        let mut out = Vec::with_capacity(kernels.len() * WINDOWS + MAX_LANES);
        for (kernels, starts) in kernels.chunks(TOGETHER).zip(starts.chunks(TOGETHER)) {
            let mut all = [[zero; WINDOWS]; TOGETHER];
            for ((kernel, starts), kept) in kernels.iter().zip(starts).zip(&mut all) {
                let (mut totals, mut at) = ([zero; WINDOWS], 0);
                while at < frames {
                    let rest = (&channels[at..], &windows[at * WINDOWS..]);
                    at += match (frames - at).div_ceil(lanes) {
                        1 => count::<S, 1>(simd, kernel, starts, rest, &mut totals),
                        2 => count::<S, 2>(simd, kernel, starts, rest, &mut totals),
                        3 | 6 => count::<S, 3>(simd, kernel, starts, rest, &mut totals),
                        4 | 7 => count::<S, 4>(simd, kernel, starts, rest, &mut totals),
                        5 => count::<S, 5>(simd, kernel, starts, rest, &mut totals),
                        _ => count::<S, 8>(simd, kernel, starts, rest, &mut totals),
                    };
                }
                *kept = totals;
            }
            let mut found = [0; MAX_LANES];
            for (found, totals) in found.chunks_exact_mut(lanes).zip(all.as_flattened_mut().chunks_exact_mut(lanes)) {
                let whole = (sums(totals) * 255.0).to_indices();
                found.iter_mut().zip(whole).for_each(|(byte, whole)| *byte = whole as u8);
            }
            out.extend(found);
        }
        out.truncate(kernels.len() * WINDOWS);
        out
    }
}

/// Adds the weights of the next `VECTORS` vectors of frames where the output is positive, and returns their count.
#[inline(always)]
fn count<S: Simd, const VECTORS: usize>(
    simd: S,
    kernel: &Kernel,
    starts: &[usize; TERMS],
    (channels, windows): (&[f32], &[f32]),
    totals: &mut [Lanes<S>; WINDOWS],
) -> usize {
    let (lanes, zero) = (Lanes::<S>::COUNT, Lanes::splat(simd, 0.0));
    let mut sums = [zero.like(kernel.bias); VECTORS];
    for (start, taps) in starts.iter().zip(&kernel.taps) {
        for (tap, &weight) in taps.iter().enumerate() {
            let values = &channels[start + tap * kernel.dilation..][..VECTORS * lanes];
            for (vector, sum) in sums.iter_mut().enumerate() {
                *sum = Lanes::load(simd, values, vector * lanes).mul_add(zero.like(weight), *sum);
            }
        }
    }
    let windows = &windows[..VECTORS * WINDOWS * lanes];
    for (vector, sum) in sums.into_iter().enumerate() {
        for (window, total) in totals.iter_mut().enumerate() {
            let weights = Lanes::load(simd, windows, (vector * WINDOWS + window) * lanes);
            *total = (*total + weights).if_else(sum.above(zero), *total);
        }
    }
    VECTORS * lanes
}
