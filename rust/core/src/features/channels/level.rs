//! The feature channels of the first six families together, for a lone antenna that has its received level back.
//!
//! On a narrow-band radio whose gain is locked, a hand shows mostly as a change of that level. On other radios the
//! level is noise that costs up to 20 points. So only this family sees it, and training decides how much the family
//! counts.

use super::{MotionContext, amplitude, doppler, energy, field, ripples, strength};
use crate::paths::moving::SUB_BANDS;
use crate::series::{self, Rows};

pub(super) fn channels(context: &MotionContext) -> Rows {
    let of_first_link = |rows: Rows| rows.slice_move(ndarray::s![..SUB_BANDS, ..]);
    let motion = [field::channels, doppler::channels, energy::channels, strength::channels]
        .map(|family| family(context));
    let place = [ripples::channels, amplitude::channels].map(|family| of_first_link(family(context)));
    series::joined(motion.into_iter().chain(place).collect())
}
