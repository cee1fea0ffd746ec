//! Kernels that only the published baseline methods use.

mod dense;
pub mod hampel;
pub mod moric;
pub mod music;
