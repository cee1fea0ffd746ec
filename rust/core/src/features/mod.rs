//! What a classifier reads: three kinds of random kernel, and the feature channels that the default recogniser's run
//! on.

mod bands;
pub mod channels;
mod describe;
pub mod log_spectrogram;
pub mod minirocket;
pub mod ppv;
pub mod rocket;

pub use describe::{Description, FamilyKernels, describe};
