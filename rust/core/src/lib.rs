//! The numerics and the capture parsers of dorf. Nothing here knows of Python.
//!
//! One stage per module: [`capture`] -> [`sanitize`] -> [`resample`] -> [`delay`] -> [`doppler`] -> [`motion`]
//! -> [`sphere`] -> [`features`]. [`extract`] arranges them into the two presets, and [`paths`] into the front end
//! of the recogniser and of the [`spectrogram`]. Equation numbers are those of
//! the DoRF paper, arXiv 2507.12132.

pub mod baselines;
pub mod capture;
pub mod clock;
pub mod delay;
pub mod doppler;
pub mod dtw;
mod error;
pub mod extract;
pub mod features;
pub mod meter;
pub mod motion;
pub mod network;
pub mod packets;
pub mod paths;
pub mod preprocess;
pub mod resample;
pub mod sanitize;
pub mod series;
pub mod smooth;
pub mod spectrogram;
pub mod sphere;
pub mod support;
pub mod survey;

pub use error::{Error, Result};
pub use num_complex::Complex32;

/// Which recipe a stage follows.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Preset {
    /// What works on real recordings.
    Default,
    /// The paper, read literally.
    Paper,
}
