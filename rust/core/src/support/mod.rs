//! What every stage builds on: vector instructions, threads, and small numerics.

pub(crate) mod cubics;
pub(crate) mod eigen;
pub(crate) mod matrix;
pub mod pages;
pub mod pool;
pub mod simd;
pub mod statistics;
pub(crate) mod transpose;
mod tridiagonal;
pub(crate) mod trig;
