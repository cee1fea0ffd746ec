//! Size and sign in each Doppler band, of the strong paths and above the noise.
//!
//! A band at `f` has the power `P = f^TILT max(power - NOISE_MARGIN noise, 0)`, and its size is `sqrt(relative(P))`.

use super::MotionContext;
use crate::paths::noise::quiet;
use crate::series::{self, Rows, column};

const TILT: f32 = 1.5;
const NOISE_MARGIN: f32 = 1.5;
/// Noise is about white. Where little is still the slow bands are never quiet, so no band's noise counts as more
/// than this many times the quietest band's.
const NOISE_SPREAD: f32 = 4.0;
const SIZE_OFFSET: f32 = 0.8;
const SIZE_SCALE: f32 = 2.0;
const SIGN_DAMPING: f32 = 0.5;
const SIGN_SCALE: f32 = 3.0;

pub(super) fn channels(context: &MotionContext) -> Rows {
    let bands = above_noise(context);
    let sizes = context.relative(&bands[0] + &bands[1]).sqrt();
    series::joined(vec![SIZE_SCALE * (sizes - SIZE_OFFSET), SIGN_SCALE * context.signs(bands, SIGN_DAMPING)])
}

/// `P`, where paths shorten and where they lengthen.
pub(super) fn above_noise<'a>(context: &'a MotionContext) -> &'a [Rows; 2] {
    context.above_noise.get_or_init(|| {
        let bands = context.band_powers(&context.paths.components);
        let noises = bands.each_ref().map(|side| column(side.outer_iter().map(quiet).collect()));
        let most = NOISE_SPREAD * noises.iter().flatten().copied().fold(f32::INFINITY, f32::min);
        [0, 1].map(|side| {
            let noise = noises[side].mapv(|noise| NOISE_MARGIN * noise.min(most));
            (&bands[side] - noise).mapv_into(|power| power.max(0.0)) * context.tilt(TILT)
        })
    })
}
