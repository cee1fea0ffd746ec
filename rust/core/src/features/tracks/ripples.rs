//! The amplitude and the phase of each link's sub-bands at unit size: where the motion is.
//!
//! A track is `r / sqrt(<mean of r^2 over the sub-bands>)`, for the ripple `r = x - <x>` of a sub-band `x`.

use ndarray::{ArrayView2, Axis};

use super::Tracks;
use crate::paths::moving::SUB_BANDS;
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

pub(super) fn size(tracks: &Tracks, sub_bands: ArrayView2<f32>) -> f32 {
    tracks.size((series::power(sub_bands) / SUB_BANDS as f32).view())
}
