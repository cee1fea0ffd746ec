//! Level and sign in each Doppler band, with the weak paths raised: they show the smaller limbs.
//!
//! Each signed component `x` is divided by `<|change of x|^2>^EQUALISATION_EXPONENT`, and a band at `f` is weighted
//! by `f^TILT`.

use ndarray::Axis;

use super::{MotionContext, changes};
use crate::series::{self, Rows, TINY};

const EQUALISATION_EXPONENT: f32 = 0.25;
const TILT: f32 = 1.75;
const SIGN_DAMPING: f32 = 0.2;
const SIGN_SCALE: f32 = 2.0;

pub(super) fn channels(context: &MotionContext) -> Rows {
    context.doppler.get_or_init(|| computed(context)).clone()
}

fn computed(context: &MotionContext) -> Rows {
    let mut equalised = context.paths.signed.clone();
    let powers = context.mean(&context.slow(&changes(&equalised, context.paths.rate_hz).pow2()));
    for (mut component, parts) in equalised.axis_chunks_iter_mut(Axis(0), 2).zip(powers.exact_chunks(2)) {
        component *= (parts.sum() + TINY).powf(-EQUALISATION_EXPONENT);
    }
    let bands = context.band_powers(&equalised).map(|side| side * context.tilt(TILT));
    series::joined(vec![
        context.levels(&bands[0] + &bands[1]),
        SIGN_SCALE * context.signs(&bands, SIGN_DAMPING),
    ])
}
