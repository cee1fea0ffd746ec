//! `dorf._core.ridge`: the large steps of ridge regression. Rows are (row, block, feature), and means (block, feature).

use dorf_core::ridge::{self, Centred};
use ndarray::{ArrayView2, ArrayView3, Axis};
use numpy::{IntoPyArray, PyArray1, PyArray2, PyArray3, PyReadonlyArray2, PyReadonlyArray3};
use pyo3::prelude::*;

use crate::arrays::{owned, values};
use crate::run::{sized, to_python};

fn blocks<'a>(rows: &'a PyReadonlyArray3<u8>, mean: &'a PyReadonlyArray2<u8>) -> PyResult<Vec<Centred<'a>>> {
    values(rows).and(values(mean))?;
    let (rows, mean): (ArrayView3<u8>, ArrayView2<u8>) = (rows.as_array(), mean.as_array());
    if rows.shape()[1..] != *mean.shape() || rows.is_empty() {
        return Err(to_python("the rows do not fit their mean"));
    }
    let block =
        |at| Centred { rows: rows.index_axis_move(Axis(1), at), mean: mean.index_axis_move(Axis(0), at) };
    Ok((0..mean.nrows()).map(block).collect())
}

type Moments<'py> = (Bound<'py, PyArray1<u8>>, Bound<'py, PyArray1<f32>>);

/// The rounded mean of each column, and its mean square about that.
#[pyfunction]
fn moments<'py>(py: Python<'py>, rows: PyReadonlyArray2<u8>) -> PyResult<Moments<'py>> {
    let rows = values(&rows).map(|_| rows.as_array())?;
    let (mean, spread) = py.detach(|| ridge::moments(rows));
    Ok((mean.into_pyarray(py), spread.into_pyarray(py)))
}

#[pyfunction]
fn grams<'py>(
    py: Python<'py>,
    rows: PyReadonlyArray3<u8>,
    mean: PyReadonlyArray2<u8>,
    mixes: PyReadonlyArray2<f32>,
) -> PyResult<Bound<'py, PyArray3<f32>>> {
    let (blocks, mixes) = (blocks(&rows, &mean)?, mixes.as_array());
    Ok(sized(py, rows.as_array().len(), || ridge::grams(&blocks, mixes))?.into_pyarray(py))
}

#[pyfunction]
fn duals<'py>(
    py: Python<'py>,
    rows: PyReadonlyArray3<u8>,
    mean: PyReadonlyArray2<u8>,
    mixes: PyReadonlyArray2<f32>,
    targets: PyReadonlyArray2<f32>,
    penalties: Vec<f32>,
) -> PyResult<Bound<'py, PyArray3<f32>>> {
    let (blocks, mixes, targets) = (blocks(&rows, &mean)?, mixes.as_array(), targets.as_array());
    let duals = sized(py, rows.as_array().len(), || ridge::duals(&blocks, mixes, targets, &penalties))?;
    Ok(duals.into_pyarray(py))
}

#[pyfunction]
fn solve<'py>(
    py: Python<'py>,
    gram: PyReadonlyArray2<f32>,
    targets: PyReadonlyArray2<f32>,
    penalty: f32,
) -> PyResult<Bound<'py, PyArray2<f32>>> {
    let (mut gram, mut duals) = (owned(&gram), owned(&targets));
    sized(py, gram.len(), || ridge::solve(gram.view_mut(), penalty, duals.view_mut()))?;
    Ok(duals.into_pyarray(py))
}

/// One block times (feature, column) `weights`.
#[pyfunction]
fn times<'py>(
    py: Python<'py>,
    rows: PyReadonlyArray3<u8>,
    mean: PyReadonlyArray2<u8>,
    block: usize,
    weights: PyReadonlyArray2<f32>,
) -> PyResult<Bound<'py, PyArray2<f32>>> {
    let (block, weights) = (blocks(&rows, &mean)?[block], weights.as_array());
    Ok(sized(py, block.rows.len(), || block.times(weights))?.into_pyarray(py))
}

/// Shaped (column, feature): one block's rows, summed with each column of `shares`.
#[pyfunction]
fn combined<'py>(
    py: Python<'py>,
    rows: PyReadonlyArray3<u8>,
    mean: PyReadonlyArray2<u8>,
    block: usize,
    shares: PyReadonlyArray2<f32>,
) -> PyResult<Bound<'py, PyArray2<f32>>> {
    let (block, shares) = (blocks(&rows, &mean)?[block], shares.as_array());
    Ok(sized(py, block.rows.len(), || block.combined(shares))?.into_pyarray(py))
}

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_function(wrap_pyfunction!(moments, module)?)?;
    module.add_function(wrap_pyfunction!(grams, module)?)?;
    module.add_function(wrap_pyfunction!(duals, module)?)?;
    module.add_function(wrap_pyfunction!(solve, module)?)?;
    module.add_function(wrap_pyfunction!(times, module)?)?;
    module.add_function(wrap_pyfunction!(combined, module)?)
}
