//! `dorf._core.baselines`.

use std::convert::Infallible;

use dorf_core::baselines;
use dorf_core::features::minirocket::Filters;
use numpy::{IntoPyArray, PyArray1, PyArray2, PyReadonlyArray1, PyReadonlyArray2, PyReadwriteArray1};
use pyo3::prelude::*;

use crate::run::{detached, to_python};

/// A `dorf.methods.baselines.minirocket.Filters`.
#[derive(FromPyObject)]
struct FilterArrays<'py> {
    dilations: PyReadonlyArray1<'py, i32>,
    counts: PyReadonlyArray1<'py, i32>,
    trimmed: PyReadonlyArray1<'py, bool>,
    channels: PyReadonlyArray1<'py, i32>,
}

impl FilterArrays<'_> {
    fn view(&self) -> PyResult<Filters<'_>> {
        Ok(Filters {
            dilations: self.dilations.as_slice()?,
            counts: self.counts.as_slice()?,
            trimmed: self.trimmed.as_slice()?,
            channels: self.channels.as_slice()?,
        })
    }
}

#[pyfunction]
fn minirocket_features<'py>(
    series: PyReadonlyArray2<'py, f32>,
    filters: FilterArrays<'py>,
    biases: PyReadonlyArray1<'py, f32>,
) -> PyResult<Bound<'py, PyArray1<f32>>> {
    let (py, series, filters, biases) = (series.py(), series.as_array(), filters.view()?, biases.as_slice()?);
    Ok(detached(py, || filters.features(series, biases))?.into_pyarray(py))
}

#[pyfunction]
fn minirocket_fit_biases<'py>(
    series: PyReadonlyArray2<'py, f32>,
    filters: FilterArrays<'py>,
    chosen: Vec<usize>,
    levels: PyReadonlyArray1<'py, f32>,
    mut biases: PyReadwriteArray1<'py, f32>,
) -> PyResult<()> {
    let (py, series, filters) = (series.py(), series.as_array(), filters.view()?);
    let (levels, biases) = (levels.as_slice()?, biases.as_slice_mut()?);
    py.detach(|| filters.fit_biases(series, &chosen, levels, biases)).map_err(to_python)
}

#[pyfunction]
fn hampel<'py>(series: PyReadonlyArray2<'py, f32>) -> PyResult<Bound<'py, PyArray2<f32>>> {
    let (py, series) = (series.py(), series.as_array());
    Ok(detached(py, || Ok::<_, Infallible>(baselines::hampel::hampel(series)))?.into_pyarray(py))
}

#[pyfunction]
fn music<'py>(phase: PyReadonlyArray2<'py, f32>) -> PyResult<Bound<'py, PyArray2<f32>>> {
    let (py, phase) = (phase.py(), phase.as_array());
    Ok(detached(py, || baselines::music::music(phase))?.into_pyarray(py))
}

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_function(wrap_pyfunction!(hampel, module)?)?;
    module.add_function(wrap_pyfunction!(minirocket_features, module)?)?;
    module.add_function(wrap_pyfunction!(minirocket_fit_biases, module)?)?;
    module.add_function(wrap_pyfunction!(music, module)?)
}
