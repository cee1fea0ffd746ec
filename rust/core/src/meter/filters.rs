//! Filters that give a series' slope and bend at chosen times, from frames that come unevenly.
//!
//! They are orthogonal polynomials under a Gaussian weight, so they hold up to an edge or a gap. Each passes white
//! noise at its own power.

use std::ops::Range;

use ndarray::{Array1, Array2, s};

use super::before;
use crate::series::{self, Rows};

#[derive(Clone, Copy)]
pub enum Band {
    /// Strongest near 4 Hz.
    Slope,
    /// Strongest near 6 Hz, and deaf to a slow sway.
    Bend,
    /// The bend over the fewest frames.
    Flicker,
}
pub const BANDS: usize = 3;

/// The Gaussian's standard deviation.
const SMOOTHING_S: f64 = 0.04;
/// None is narrower than this many frames.
const NARROWEST: f64 = 0.8;
/// A filter reaches this many standard deviations each way.
const REACH: f64 = 3.0;

pub struct Filters {
    /// Shaped (band and then place, frame from `first`).
    taps: Array2<f32>,
    first: usize,
    /// Whether each place has frames enough around it.
    pub is_covered: Vec<bool>,
    /// The few frames that lie closest to each place.
    pub close: Vec<Range<usize>>,
}

impl Filters {
    /// `places` and `times` are seconds, ascending.
    pub fn new(places: Vec<f64>, times: &[f64], rate_hz: f64) -> Self {
        let (wide, narrow) = (SMOOTHING_S.max(NARROWEST / rate_hz), NARROWEST / rate_hz);
        let around = |place: f64, reach: f64| before(times, place - reach)..before(times, place + reach);
        let (first, stop) =
            (around(places[0], REACH * wide).start, around(places[places.len() - 1], REACH * wide).end);
        let mut taps = Array2::zeros((BANDS * places.len(), stop - first));
        for (point, &place) in places.iter().enumerate() {
            for (sigma, bands) in
                [(wide, [Some(Band::Slope), Some(Band::Bend)]), (narrow, [None, Some(Band::Flicker)])]
            {
                let frames = around(place, REACH * sigma);
                let offsets = times[frames.clone()].iter().map(|time| ((time - place) / sigma) as f32);
                for (band, filter) in bands.into_iter().zip(slope_and_bend(offsets.collect())) {
                    let size = filter.iter().map(|tap| tap * tap).sum::<f32>().sqrt();
                    if let Some(band) = band.filter(|_| size > 1e-3) {
                        let row = band as usize * places.len() + point;
                        let slots = taps.slice_mut(s![row, frames.start - first..frames.end - first]);
                        slots.into_iter().zip(filter).for_each(|(slot, tap)| *slot = tap / size);
                    }
                }
            }
        }
        let is_covered =
            |&place: &f64| around(place, 2.0 * wide).len() > 1 && around(place, REACH * wide).len() > 2;
        Self {
            taps,
            first,
            is_covered: places.iter().map(is_covered).collect(),
            close: places.iter().map(|&place| around(place, (1.25 * wide).max(3.0 / rate_hz))).collect(),
        }
    }

    /// The mean power of `rows` through each filter.
    pub fn powers(&self, rows: &Rows) -> Array1<f32> {
        let read = rows.slice(s![.., self.first..self.first + self.taps.ncols()]);
        series::power(series::product(read, self.taps.t()).view()) / rows.nrows() as f32
    }
}

/// The weighted polynomials of degree 1 and 2 that are orthogonal to those of lower degree.
fn slope_and_bend(offsets: Vec<f32>) -> [Vec<f32>; 2] {
    let weights: Vec<f32> = offsets.iter().map(|offset| (-0.5 * offset * offset).exp()).collect();
    let moment = |centre: f32, order: i32| {
        weights
            .iter()
            .zip(&offsets)
            .map(|(weight, offset)| weight * (offset - centre).powi(order))
            .sum::<f32>()
    };
    let centre = moment(0.0, 1) / moment(0.0, 0);
    let (variance, skew) = (moment(centre, 2) / moment(centre, 0), moment(centre, 3) / moment(centre, 2));
    let weighted = |polynomial: &dyn Fn(f32) -> f32| {
        weights.iter().zip(&offsets).map(|(weight, offset)| weight * polynomial(offset - centre)).collect()
    };
    [weighted(&|at| at), weighted(&|at| at * (at - skew) - variance)]
}
