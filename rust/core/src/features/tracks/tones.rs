//! Which tones the motion moves, and which together. That depends on where in the room it is, also with one antenna.
//!
//! With `a` the change of the amplitude of each of a link's sub-bands, and `P` the mean of `a^2` over them, the
//! tracks are `a_i a_j / (P + FAINT <P>)` for each pair of sub-bands.

use ndarray::Axis;

use super::{Tracks, ripples, smoothed};
use crate::paths::moving::SUB_BANDS;
use crate::series::{self, Rows, TINY};

const SMOOTHING_FRAMES: f64 = 3.0;
const FAINT: f32 = 0.3;
const SCALE: f32 = 2.0;

pub(super) fn tracks(tracks: &Tracks) -> Rows {
    let links = ripples::changes(tracks).axis_chunks_iter(Axis(0), SUB_BANDS).step_by(2).map(|changes| {
        let pairs =
            (0..SUB_BANDS).map(|band| &changes.slice_axis(Axis(0), (band..).into()) * &changes.row(band));
        let products = smoothed(series::joined(pairs.collect()).view(), SMOOTHING_FRAMES);
        let power = series::power(changes).insert_axis(Axis(0)) / SUB_BANDS as f32;
        let power = smoothed(power.view(), SMOOTHING_FRAMES);
        SCALE * products / (&power + (FAINT * tracks.mean(&power)[0] + TINY))
    });
    series::joined(links.collect())
}
