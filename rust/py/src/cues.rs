//! `dorf._core.cues`.

use dorf_core::features::{bands, ppv::Kernels};
use numpy::{Complex32, IntoPyArray, PyArray2, PyReadonlyArray1, PyReadonlyArray2, PyReadonlyArray3};
use pyo3::prelude::*;

use crate::run::{sized, to_python};

#[pyfunction]
fn band_powers<'py>(
    series: PyReadonlyArray2<'py, Complex32>,
    centres: Vec<f32>,
    width: f32,
) -> PyResult<Bound<'py, PyArray2<f32>>> {
    let (py, series) = (series.py(), series.as_array());
    Ok(sized(py, series.len() * centres.len(), || bands::band_powers(series, &centres, width))?
        .into_pyarray(py))
}

#[pyfunction]
fn shares<'py>(
    series: PyReadonlyArray2<'py, f32>,
    windows: PyReadonlyArray2<'py, f32>,
    taps: PyReadonlyArray3<'py, f32>,
    tracks: PyReadonlyArray2<'py, u32>,
    dilations: PyReadonlyArray1<'py, u8>,
    biases: PyReadonlyArray1<'py, f32>,
) -> PyResult<Bound<'py, PyArray2<f32>>> {
    let kernels = Kernels {
        taps: taps.as_array(),
        tracks: tracks.as_array(),
        dilations: dilations.as_array(),
        biases: biases.as_array(),
    };
    let (py, series, windows) = (series.py(), series.as_array(), windows.as_array());
    Ok(py.detach(|| kernels.shares(series, windows)).map_err(to_python)?.into_pyarray(py))
}

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_function(wrap_pyfunction!(band_powers, module)?)?;
    module.add_function(wrap_pyfunction!(shares, module)?)
}
