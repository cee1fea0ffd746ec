//! The amplitude and the phase of each link's sub-bands at unit size: where the motion is.
//!
//! A feature channel is `r / sqrt(<mean of r^2 over the sub-bands>)`, for the ripple `r = x - <x>` of a sub-band `x`.

use ndarray::{ArrayView2, Axis};

use super::{MotionContext, RATE_HZ};
use crate::paths::moving::{CHANGE_S, SUB_BANDS};
use crate::series::{self, Rows, column};

pub(super) fn channels(context: &MotionContext) -> Rows {
    let mut ripples = centred(context).clone();
    for mut sub_bands in ripples.axis_chunks_iter_mut(Axis(0), SUB_BANDS) {
        sub_bands /= size(context, sub_bands.view());
    }
    ripples
}

/// `r`: for each link the amplitudes, and then the phases.
pub(super) fn centred<'a>(context: &'a MotionContext) -> &'a Rows {
    context.ripples.get_or_init(|| {
        let ripples = context.slow(&context.paths.ripples);
        &ripples - column(context.mean(&ripples))
    })
}

/// The change of the same rows.
pub(super) fn changes<'a>(context: &'a MotionContext) -> &'a Rows {
    context
        .ripple_changes
        .get_or_init(|| series::filtered(centred(context).view(), &series::derivative(CHANGE_S, RATE_HZ)))
}

pub(super) fn size(context: &MotionContext, sub_bands: ArrayView2<f32>) -> f32 {
    context.size((series::power(sub_bands) / SUB_BANDS as f32).view())
}
