//! Which tones the motion moves, and which together. That depends on where in the room it is, also with one antenna.
//!
//! With `a` the change of the amplitude of each of a link's sub-bands, and `P` the mean of `a^2` over them, the
//! feature channels are `a_i a_j / (P + FAINT <P>)` for each pair of sub-bands.

use ndarray::{Axis, Zip};

use super::{MotionContext, ripples, smoothed};
use crate::paths::moving::SUB_BANDS;
use crate::series::{self, Rows, TINY};

const SMOOTHING_FRAMES: f64 = 3.0;
const FAINT: f32 = 0.3;
const SCALE: f32 = 2.0;

pub(super) fn channels(context: &MotionContext) -> Rows {
    let links = ripples::changes(context).axis_chunks_iter(Axis(0), SUB_BANDS).step_by(2).map(|changes| {
        let pairs = (0..SUB_BANDS).flat_map(|band| (band..SUB_BANDS).map(move |other| (band, other)));
        let mut products = Rows::zeros((SUB_BANDS * (SUB_BANDS + 1) / 2, changes.ncols()));
        for (product, (band, other)) in products.outer_iter_mut().zip(pairs) {
            Zip::from(product)
                .and(changes.row(band))
                .and(changes.row(other))
                .for_each(|product, a, b| *product = a * b);
        }
        let products = smoothed(products.view(), SMOOTHING_FRAMES);
        let power = series::power(changes).insert_axis(Axis(0)) / SUB_BANDS as f32;
        let power = smoothed(power.view(), SMOOTHING_FRAMES);
        products * (SCALE / (&power + (FAINT * context.mean(&power)[0] + TINY)))
    });
    series::joined(links.collect())
}
