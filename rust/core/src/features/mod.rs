//! What a classifier reads: three kinds of random kernel, and power in Doppler bands.

pub mod bands;
pub mod minirocket;
pub mod ppv;
pub mod rocket;

/// Arguments that do not fit together.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("{name} must be shaped {needed}, got {given:?}")]
    Shape { name: &'static str, needed: &'static str, given: Vec<usize> },
    #[error("a kernel reads track {track}, but there are {tracks} tracks")]
    Track { track: usize, tracks: usize },
}
