//! `dorf._core.survey`: what an evaluation wants to know of each capture.

use dorf_core::Complex32;
use dorf_core::survey::{Signature, Stillness};
use ndarray::{Array2, ArrayView3};
use numpy::{IntoPyArray, PyArray1, PyArray2, PyArray3, PyReadonlyArray3};
use pyo3::prelude::*;

use crate::arrays::values;
use crate::run::to_python;

fn checked<'a>(csi: &'a PyReadonlyArray3<Complex32>) -> PyResult<ArrayView3<'a, Complex32>> {
    if values(csi)?.is_empty() { Err(to_python("the capture is empty")) } else { Ok(csi.as_array()) }
}

type Signed<'py> = (Bound<'py, PyArray1<u64>>, Bound<'py, PyArray2<i32>>, Bound<'py, PyArray3<f32>>);

#[pyfunction]
fn signature<'py>(py: Python<'py>, csi: PyReadonlyArray3<Complex32>) -> PyResult<Signed<'py>> {
    let Signature { hashes, places, traces } = Signature::of(checked(&csi)?);
    Ok((hashes.into_pyarray(py), Array2::from(places).into_pyarray(py), traces.into_pyarray(py)))
}

/// The channel, the noise and the level.
#[pyfunction]
fn stillness<'py>(
    py: Python<'py>,
    csi: PyReadonlyArray3<Complex32>,
) -> PyResult<(Bound<'py, PyArray2<f32>>, f32, f32)> {
    let Stillness { channel, noise, level } = Stillness::of(checked(&csi)?);
    Ok((channel.into_pyarray(py), noise, level))
}

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_function(wrap_pyfunction!(signature, module)?)?;
    module.add_function(wrap_pyfunction!(stillness, module)?)
}
