//! Doppler shifts of delay bins, equations 6 to 8.
//!
//! The PSD is the transform of a window's biased autocorrelation, which equals its periodogram. Frequencies are in
//! cycles per frame, and a path that shortens has a positive one. The window of frame `t` starts at
//! `t - window / 2`.

mod highest;
mod peaks;
mod refine;
mod ridge;
mod sliding;
mod spectrum;
mod track;

pub use peaks::peaks;
pub use spectrum::{Periodogram, hann, spectra};
pub use track::Tracker;

use crate::{Error, Result};

/// The presets search no faster shift: this is 10 m/s of path at 6 GHz, beyond any person.
pub const HIGHEST_HZ: f64 = 200.0;
/// The paper's window.
pub const WINDOW_S: f64 = 0.32;
const MIN_WINDOW: usize = 4;
const MAX_WINDOW: usize = 8192;
/// At low rates the default preset widens its window to this many frames: a taper leaves little of fewer.
pub const MIN_DEFAULT_WINDOW: usize = 8;

pub fn window_frames(window_s: f64, rate_hz: f64) -> usize {
    (window_s * rate_hz).round() as usize
}

/// Checks that a window of `window` frames is usable on a series of `frames`.
pub fn check_window(window: usize, frames: usize) -> Result<()> {
    if !(MIN_WINDOW..=MAX_WINDOW).contains(&window) {
        return Err(Error::WindowSize { frames: window, least: MIN_WINDOW, most: MAX_WINDOW });
    }
    if frames < window {
        return Err(Error::TooShort { frames, needed: window });
    }
    Ok(())
}

/// The frame that `frame - window / 2` is when the series is mirrored at its ends.
#[inline(always)]
pub(crate) fn mirrored(frame: usize, window: usize, frames: usize) -> usize {
    let inside = frame.abs_diff(window / 2);
    (frames - 1) - inside.abs_diff(frames - 1).min(frames - 1)
}
