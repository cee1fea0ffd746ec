//! A capture as Python hands it over.

use dorf_core::Complex32;
use dorf_core::clock::Clock;
use dorf_core::sanitize::{Channel, Coupling};
use ndarray::ArrayView3;
use numpy::{PyReadonlyArray1, PyReadonlyArray3};
use pyo3::prelude::*;

use crate::arrays::values;
use crate::run::to_python;

/// `dorf.fast._trial.Hardware`.
#[derive(FromPyObject)]
pub struct Hardware {
    tones: Vec<i32>,
    chains: Vec<usize>,
    /// `None` if it is unknown.
    is_coupled: Option<bool>,
    has_phase: bool,
}

impl Hardware {
    pub fn channel<'a>(&'a self, csi: ArrayView3<'a, Complex32>) -> Channel<'a> {
        let coupling = match self.is_coupled {
            Some(true) => Coupling::Shared,
            Some(false) => Coupling::Separate,
            None => Coupling::Unknown,
        };
        Channel { csi, tones: &self.tones, chains: &self.chains, coupling, has_phase: self.has_phase }
    }
}

/// `dorf.fast._trial.CoreCapture`.
#[derive(FromPyObject)]
pub struct CoreCapture<'py> {
    csi: PyReadonlyArray3<'py, Complex32>,
    pub times: PyReadonlyArray1<'py, f64>,
    radio: Hardware,
    /// The length of one cycle of Doppler shift, in the result's unit; `None` for cycles per frame.
    pub wavelength: Option<f64>,
}

impl CoreCapture<'_> {
    pub fn channel(&self) -> Channel<'_> {
        self.radio.channel(self.csi.as_array())
    }
}

pub fn clock(times: &PyReadonlyArray1<f64>) -> PyResult<Clock> {
    Clock::repaired(values(times)?).map_err(to_python)
}
