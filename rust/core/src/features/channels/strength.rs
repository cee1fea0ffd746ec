//! The power in each Doppler band as a share of the channel's, which tells a hand from a body.
//!
//! A feature channel is `log(density + FAINTEST) / 2 - LEVEL_OFFSET`, for the energy family's `P` as such a share per
//! Hz.

use super::{MotionContext, energy};
use crate::series::Rows;

const FAINTEST: f32 = 1e-5;
const LEVEL_OFFSET: f32 = -3.7;

pub(super) fn channels(context: &MotionContext) -> Rows {
    let [shortening, lengthening] = energy::above_noise(context);
    let per_hz = context.paths.share / context.paths.rate_hz as f32;
    (shortening + lengthening).mapv_into(|power| (power * per_hz + FAINTEST).ln() / 2.0 - LEVEL_OFFSET)
}
