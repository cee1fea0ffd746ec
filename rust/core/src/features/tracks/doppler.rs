//! Level and sign in each Doppler band, with the weak paths raised: they show the smaller limbs.
//!
//! Each signed component `x` is divided by `<|change of x|^2>^EVENING`, and a band at `f` is weighted by `f^TILT`.

use ndarray::Axis;

use super::{Tracks, changes};
use crate::series::{self, Rows, TINY};

const EVENING: f32 = 0.25;
const TILT: f32 = 1.75;
const SIGN_DAMPING: f32 = 0.2;
const SIGN_SCALE: f32 = 2.0;

pub(super) fn tracks(tracks: &Tracks) -> Rows {
    tracks.doppler.get_or_init(|| computed(tracks)).clone()
}

fn computed(tracks: &Tracks) -> Rows {
    let mut evened = tracks.paths.signed.clone();
    let powers = tracks.mean(&tracks.slow(&changes(&evened, tracks.paths.rate_hz).pow2()));
    for (mut component, parts) in evened.axis_chunks_iter_mut(Axis(0), 2).zip(powers.exact_chunks(2)) {
        component *= (parts.sum() + TINY).powf(-EVENING);
    }
    let bands = tracks.band_powers(&evened).map(|side| side * tracks.tilt(TILT));
    series::joined(vec![
        tracks.levels(&bands[0] + &bands[1]),
        SIGN_SCALE * tracks.signs(&bands, SIGN_DAMPING),
    ])
}
