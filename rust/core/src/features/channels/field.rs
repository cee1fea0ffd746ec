//! The paper's field: products of each link's field with itself, averaged over the sphere and then over the links.
//!
//! Such an average is a dot product of velocities, so it needs no grid, nor the fit's unknown turn. With a link's
//! velocity `v` at unit size, its heading `h = v / sqrt(|v|^2 + SLOW)` and its centred path `p` at unit size:
//!
//! - the spectrum of `v`, as levels in the Doppler bands;
//! - turning, `h(t + lag) . h(t - lag)`, and chords, `|p(t + lag) - p(t - lag)|`, for each of [`LAGS`];
//! - reaches: how far `p` is from its start, from its end and from its centre.

use std::f32::consts::TAU;

use ndarray::{Array1, Axis};

use super::{MotionContext, smoothed};
use crate::series::{self, Rows, column};

const LAGS: [usize; 5] = [1, 2, 4, 8, 16];
const SMOOTHING_FRAMES: f64 = 0.7;
/// Below this squared speed a heading fades.
const SLOW: f32 = 0.1;
/// The velocity was smoothed by a Gaussian of this variance in frames, which the spectrum undoes.
const BLUR: f32 = 0.49;
const TILT: f32 = -0.25;
/// What gives each kind of feature channel zero mean and unit spread.
const TURNING_SCALE: f32 = 3.0;
const DISTANCE_SCALE: f32 = 2.0;
const CHORD_OFFSET: f32 = 0.9;
const REACH_OFFSET: f32 = 1.1;

pub(super) fn channels(context: &MotionContext) -> Rows {
    context.field.get_or_init(|| computed(context)).clone()
}

fn computed(context: &MotionContext) -> Rows {
    let mut fine = context.paths.velocity.clone();
    let mut velocity = smoothed(context.slow(&fine).view(), SMOOTHING_FRAMES);
    let sizes: Vec<f32> =
        velocity.axis_chunks_iter(Axis(0), 3).map(|link| context.size(series::power(link).view())).collect();
    let (frames, largest) = (velocity.ncols(), sizes.iter().copied().fold(0.0, f32::max));
    let [mut turning, mut chords, mut reaches] =
        [LAGS.len(), LAGS.len(), 3].map(|rows| Rows::zeros((rows, frames)));
    let links = velocity.axis_chunks_iter_mut(Axis(0), 3).zip(fine.axis_chunks_iter_mut(Axis(0), 3));
    for ((mut velocity, mut fine), size) in links.zip(&sizes) {
        fine /= (size / largest).sqrt();
        velocity /= *size;
        let headings = vectors(&(&velocity / (series::power(velocity.view()) + SLOW).sqrt()));
        let mut path = velocity.to_owned();
        path.accumulate_axis_inplace(Axis(1), |before, value| *value += before);
        path -= &column(context.mean(&path));
        let places = vectors(&(&path / context.size(series::power(path.view()).view())));
        for (row, lag) in LAGS.into_iter().enumerate() {
            for (at, (turning, chord)) in
                turning.row_mut(row).into_iter().zip(chords.row_mut(row)).enumerate()
            {
                let (before, after) = (at.saturating_sub(lag), (at + lag).min(frames - 1));
                *turning += headings[after].dot(&headings[before]);
                *chord += (places[after] - places[before]).norm();
            }
        }
        for (reach, rest) in reaches.outer_iter_mut().zip([places[0], places[frames - 1], Vector::zeros()]) {
            reach.into_iter().zip(&places).for_each(|(reach, place)| *reach += (place - rest).norm());
        }
    }
    let links = sizes.len() as f32;
    chords /= links;
    chords /= &column(chords.pow2().outer_iter().map(|power| context.size(power)).collect::<Array1<_>>());

    // Both signs together do not depend on which two axes are paired as a complex series.
    let [shortening, lengthening] = context.band_powers(&fine);
    let unblur =
        (context.tilt(1.0) * (TAU / context.paths.rate_hz as f32)).mapv(|turn| (BLUR * turn * turn).exp());
    series::joined(vec![
        context.levels((shortening + lengthening) * (unblur * context.tilt(TILT))),
        TURNING_SCALE / links * turning,
        DISTANCE_SCALE * (chords - CHORD_OFFSET),
        DISTANCE_SCALE * (reaches / links - REACH_OFFSET),
    ])
}

type Vector = nalgebra::Vector3<f32>;

fn vectors(axes: &Rows) -> Vec<Vector> {
    (0..axes.ncols()).map(|at| Vector::new(axes[(0, at)], axes[(1, at)], axes[(2, at)])).collect()
}
