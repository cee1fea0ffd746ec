//! Kernels that only the published baseline methods use.

pub mod hampel;
pub mod music;
