//! Random dilated kernels on pairs of tracks, pooled as the proportion of positive values (PPV).
//!
//! This is ROCKET's feature (Dempster et al., 2020), counted under windows that follow the motion. A track keeps
//! its end values beyond its ends.

use crate::series::Rows;
use crate::support::simd::{Lanes, kernel, padded};

pub const TERMS: usize = 2;
pub const TAPS: usize = 7;
pub const WINDOWS: usize = 4;

/// A bias plus a sum of terms, each of which filters one track.
pub struct Kernel {
    pub taps: [[f32; TAPS]; TERMS],
    pub dilation: usize,
    pub bias: f32,
    /// Large numbers whose remainders choose each term's track, antenna and stream, however many there are.
    pub picks: [[u32; 3]; TERMS],
}

/// Appends each kernel's PPV under each of `windows`, in 255ths. With `antennas`, each link has tracks of its own.
pub fn ppv(
    kernels: &[Kernel],
    tracks: &Rows,
    antennas: Option<&[Vec<usize>]>,
    windows: &Rows,
    out: &mut Vec<u8>,
) {
    let (frames, width) = (tracks.ncols(), padded(tracks.ncols()));
    let reach = TAPS / 2 * kernels.iter().map(|kernel| kernel.dilation).max().unwrap_or(0);
    let stride = width + 2 * reach;
    let mut extended = Vec::with_capacity(tracks.nrows() * stride);
    for track in tracks.outer_iter() {
        extended.resize(extended.len() + reach, track[0]);
        extended.extend_from_slice(track.as_slice().expect("time is contiguous"));
        extended.resize(extended.len() + stride - reach - frames, track[frames - 1]);
    }
    let weights = Rows::from_shape_fn((WINDOWS, width), |at| *windows.get(at).unwrap_or(&0.0));

    let per_link = tracks.nrows() / antennas.map_or(1, |antennas| antennas.iter().map(Vec::len).sum());
    let pick = |number: u32, count: usize| (number % count as u32) as usize;
    let start = |kernel: &Kernel| {
        kernel.picks.map(|[track, antenna, stream]| {
            let links = antennas.map(|antennas| &antennas[pick(antenna, antennas.len())]);
            let link = links.map_or(0, |links| links[pick(stream, links.len())]);
            (link * per_link + pick(track, per_link)) * stride + reach - TAPS / 2 * kernel.dilation
        })
    };
    let starts: Vec<_> = kernels.iter().map(start).collect();
    pool(kernels, &starts, &extended, weights.as_slice().expect("a new array"), out);
}

kernel! {
    /// `starts` says where in `tracks` each term's first tap reads at the first frame.
    fn pool<'a>(
        simd: S,
        kernels: &'a [Kernel],
        starts: &'a [[usize; TERMS]],
        tracks: &'a [f32],
        windows: &'a [f32],
        out: &'a mut Vec<u8>,
    ) {
        let (width, zero) = (windows.len() / WINDOWS, Lanes::splat(simd, 0.0));
        for (kernel, starts) in kernels.iter().zip(starts) {
            let mut reads = [[(zero, tracks); TAPS]; TERMS];
            for (term, reads) in reads.iter_mut().enumerate() {
                for (tap, read) in reads.iter_mut().enumerate() {
                    *read = (zero.like(kernel.taps[term][tap]), &tracks[starts[term] + tap * kernel.dilation..][..width]);
                }
            }
            let mut totals = [zero; WINDOWS];
            for at in (0..width).step_by(Lanes::<S>::COUNT) {
                let mut sums = [zero.like(kernel.bias), zero];
                for (sum, reads) in sums.iter_mut().zip(&reads) {
                    for &(weight, values) in reads {
                        *sum = Lanes::load(simd, values, at).mul_add(weight, *sum);
                    }
                }
                let is_positive = (sums[0] + sums[1]).above(zero);
                for (window, total) in totals.iter_mut().enumerate() {
                    *total += Lanes::load(simd, &windows[window * width..][..width], at).if_else(is_positive, zero);
                }
            }
            let mut found = [0; WINDOWS];
            for (found, total) in found.iter_mut().zip(totals) {
                *found = (255.0 * total.sum()).round_ties_even() as u8;
            }
            out.extend(found);
        }
    }
}
