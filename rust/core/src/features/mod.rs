//! What a classifier reads: three kinds of random kernel, and the tracks that the default recogniser's run on.

mod bands;
mod describe;
pub mod minirocket;
pub mod picture;
pub mod ppv;
pub mod rocket;
pub mod tracks;

pub use describe::{Description, Kernels, describe};
