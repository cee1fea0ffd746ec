//! The tracks of the first six families together, for a lone antenna that has its received level back.
//!
//! Where the gain control rests, that level is most of what a hand does in a narrow band. Elsewhere it is noise
//! that costs up to 20 points, so the other families go without it, and training weighs this one against them.

use super::{Tracks, amplitude, doppler, energy, field, ripples, strength};
use crate::paths::moving::SUB_BANDS;
use crate::series::{self, Rows};

pub(super) fn tracks(tracks: &Tracks) -> Rows {
    let of_first_link = |rows: Rows| rows.slice_move(ndarray::s![..SUB_BANDS, ..]);
    let motion =
        [field::tracks, doppler::tracks, energy::tracks, strength::tracks].map(|family| family(tracks));
    let place = [ripples::tracks, amplitude::tracks].map(|family| of_first_link(family(tracks)));
    series::joined(motion.into_iter().chain(place).collect())
}
