//! The amplitude and the phase of each link's sub-bands at unit size: where the motion is.
//!
//! A track is `r / sqrt(<mean of r^2 over the sub-bands>)`, for the ripple `r = x - <x>` of a sub-band `x`.

use ndarray::{ArrayView2, Axis};

use super::{RATE_HZ, Tracks};
use crate::paths::moving::{CHANGE_S, SUB_BANDS};
use crate::series::{self, Rows, column};

pub(super) fn tracks(tracks: &Tracks) -> Rows {
    let mut ripples = centred(tracks).clone();
    for mut sub_bands in ripples.axis_chunks_iter_mut(Axis(0), SUB_BANDS) {
        sub_bands /= size(tracks, sub_bands.view());
    }
    ripples
}

/// `r`: for each link the amplitudes, and then the phases.
pub(super) fn centred<'a>(tracks: &'a Tracks) -> &'a Rows {
    tracks.ripples.get_or_init(|| {
        let ripples = tracks.slow(&tracks.paths.ripples);
        &ripples - column(tracks.mean(&ripples))
    })
}

/// The change of the same rows.
pub(super) fn changes<'a>(tracks: &'a Tracks) -> &'a Rows {
    tracks
        .ripple_changes
        .get_or_init(|| series::filtered(centred(tracks).view(), &series::derivative(CHANGE_S, RATE_HZ)))
}

pub(super) fn size(tracks: &Tracks, sub_bands: ArrayView2<f32>) -> f32 {
    tracks.size((series::power(sub_bands) / SUB_BANDS as f32).view())
}
