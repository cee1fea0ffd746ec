//! Leaving out the frames that would look like motion and are not.
//!
//! - A logger that writes its latest frame again hides the noise between frames, by which the meter judges change.
//! - Interference adds spikes to a few tones, while a moving body changes neighbouring tones alike.
//! - A router that switches antennas, or a board that hears several transmitters, jumps between channels from one
//!   frame to the next. A moving body passes through the values in between.

use ndarray::{Array2, ArrayView3, Axis};

use crate::Complex32;
use crate::clock::Clock;
use crate::series::TINY;
use crate::support::statistics::quantile;

// The first four were chosen on real still rooms, with and without the simulated switching of `benches/presence.py`,
// and on real motion. Lower values leave out frames of that motion too.

/// A frame has spikes if it is this many times as rough over its tones as the median frame.
const SPIKE: f32 = 5.0;
/// A step between two profiles is a jump if each has a look-alike that is this many times nearer, in squared
/// distance, and if they differ by a tenth or more.
const JUMP: f32 = 40.0;
const LEAST_JUMP: f32 = 0.01;
/// A frame stays on the channel of the one before unless another is this many times nearer. Otherwise motion would
/// flit between two channels that are much alike.
const STAY: f32 = 4.0;
/// A frame's profile is its mean amplitude in this many parts of the band, on each link.
const BANDS: usize = 8;
/// A switch counts between channels that each have this share of the frames. Rarer ones may be glitches.
const LEAST_SHARE: f64 = 0.15;

/// `clock` without the frames that equal the one before.
pub fn without_repeats(csi: ArrayView3<Complex32>, clock: &Clock) -> Clock {
    let is_new = |pair: &[usize]| csi.index_axis(Axis(2), pair[0]) != csi.index_axis(Axis(2), pair[1]);
    clock.filtered(&std::iter::once(true).chain(clock.frames.windows(2).map(is_new)).collect::<Vec<_>>())
}

/// The frames of the commonest channel that have no spikes, and the times at which the channel switched.
pub fn one_channel(csi: ArrayView3<Complex32>, clock: &Clock) -> (Clock, Vec<f64>) {
    let (profiles, mut roughness) = amplitudes(csi, &clock.frames);
    let channels = channels_of(&profiles);
    let mut sizes = vec![0; channels.len()];
    channels.iter().for_each(|&channel| sizes[channel] += 1);
    let commonest = (0..sizes.len()).max_by_key(|&channel| sizes[channel]);
    let are_own: Vec<bool> = channels.iter().map(|&channel| Some(channel) == commonest).collect();
    let is_common = |frame: usize| sizes[channels[frame]] as f64 >= LEAST_SHARE * channels.len() as f64;
    let is_switch =
        |&frame: &usize| channels[frame - 1] != channels[frame] && is_common(frame - 1) && is_common(frame);
    let switches = (1..channels.len()).filter(is_switch).map(|frame| clock.times[frame]);

    let mut are_own_frames = are_own.iter();
    roughness.retain(|_| are_own_frames.next() == Some(&true));
    let limit = SPIKE * quantile(&mut roughness.clone(), 0.5);
    let are_smooth: Vec<bool> = roughness.iter().map(|&rough| rough <= limit).collect();
    (clock.filtered(&are_own).filtered(&are_smooth), switches.collect())
}

/// Each frame's profile as a row, and the power of its amplitudes' second difference over the tones. Each link is
/// scaled to a mean of 1 in each frame, so that gain control changes neither.
fn amplitudes(csi: ArrayView3<Complex32>, frames: &[usize]) -> (Array2<f32>, Vec<f32>) {
    let (links, tones, count) = (csi.len_of(Axis(0)), csi.len_of(Axis(1)), frames.len());
    let bands = BANDS.min(tones);
    let (mut profiles, mut roughness) = (Array2::zeros((count, links * bands)), vec![0.0; count]);
    let mut sizes = Array2::<f32>::zeros((tones, count));
    for (link, values) in csi.outer_iter().enumerate() {
        for (mut row, series) in sizes.outer_iter_mut().zip(values.outer_iter()) {
            let (row, series) =
                (row.as_slice_mut().expect("it is new"), series.to_slice().expect("time is contiguous"));
            row.iter_mut().zip(frames).for_each(|(size, &frame)| *size = series[frame].norm_sqr());
            row.iter_mut().for_each(|size| *size = size.sqrt());
        }
        sizes *= &sizes.sum_axis(Axis(0)).mapv(|total| tones as f32 / (total + TINY));
        for band in 0..bands {
            let part = sizes.slice_axis(Axis(0), (band * tones / bands..(band + 1) * tones / bands).into());
            profiles.column_mut(link * bands + band).assign(&(part.sum_axis(Axis(0)) / part.nrows() as f32));
        }
        let rows: Vec<&[f32]> = sizes.as_slice().expect("it is new").chunks_exact(count).collect();
        for three in rows.windows(3) {
            for (((sum, low), middle), high) in roughness.iter_mut().zip(three[0]).zip(three[1]).zip(three[2])
            {
                *sum += (low - 2.0 * middle + high).powi(2);
            }
        }
    }
    (profiles, roughness)
}

/// The number of each frame's channel. A frame continues the nearest channel that it does not jump from.
fn channels_of(profiles: &Array2<f32>) -> Vec<usize> {
    let rows: Vec<&[f32]> = profiles.as_slice().expect("it is new").chunks_exact(profiles.ncols()).collect();
    let count = rows.len();
    let distance = |first: usize, second: usize| mean_square(rows[first], rows[second]);
    if (1..count).all(|frame| distance(frame - 1, frame) < LEAST_JUMP) {
        return vec![0; count];
    }
    let mut nearest = vec![f32::INFINITY; count];
    for (first, second) in (0..count).flat_map(|first| (0..first).map(move |second| (first, second))) {
        let apart = distance(first, second);
        (nearest[first], nearest[second]) = (nearest[first].min(apart), nearest[second].min(apart));
    }
    let mut latest: Vec<usize> = Vec::new();
    let channel_of = |frame: usize| {
        let cost = |last: usize| distance(last, frame) / if last + 1 == frame { STAY } else { 1.0 };
        let is_smooth =
            |last: usize| distance(last, frame) < LEAST_JUMP.max(JUMP * nearest[last].max(nearest[frame]));
        let continued = (0..latest.len()).filter(|&channel| is_smooth(latest[channel]));
        let channel =
            continued.min_by(|&a, &b| cost(latest[a]).total_cmp(&cost(latest[b]))).unwrap_or(latest.len());
        latest.resize(latest.len().max(channel + 1), frame);
        latest[channel] = frame;
        channel
    };
    (0..count).map(channel_of).collect()
}

fn mean_square(first: &[f32], second: &[f32]) -> f32 {
    first.iter().zip(second).map(|(a, b)| (a - b) * (a - b)).sum::<f32>() / first.len() as f32
}
