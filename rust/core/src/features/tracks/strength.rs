//! The power in each Doppler band as a share of the channel's, which tells a hand from a body.
//!
//! A track is `log(density + FAINTEST) / 2 - USUAL_LEVEL`, for the energy family's `P` as such a share per Hz.

use super::{Tracks, energy};
use crate::series::Rows;

const FAINTEST: f32 = 1e-5;
const USUAL_LEVEL: f32 = -3.7;

pub(super) fn tracks(tracks: &Tracks) -> Rows {
    let [shortening, lengthening] = energy::above_noise(tracks);
    let per_hz = tracks.paths.share / tracks.paths.rate_hz as f32;
    (shortening + lengthening).mapv_into(|power| (power * per_hz + FAINTEST).ln() / 2.0 - USUAL_LEVEL)
}
