//! NumPy arrays in and out.

use ndarray::{Array2, Dimension};
use numpy::{Element, PyArray, PyArrayMethods, PyReadonlyArray, PyReadonlyArray2};
use pyo3::prelude::*;

use crate::run::{sized, to_python};

/// The values of a C-ordered array. NumPy's own `as_slice` would also take Fortran order, and misread it.
pub fn values<'a, T: Element, D: Dimension>(array: &'a PyReadonlyArray<T, D>) -> PyResult<&'a [T]> {
    array.as_array().to_slice().ok_or_else(|| to_python("the array must be C-contiguous"))
}

/// A copy in C order.
pub fn owned(array: &PyReadonlyArray2<f32>) -> Array2<f32> {
    array.as_array().as_standard_layout().into_owned()
}

/// A new array, of which `work` writes every value. NumPy allocates it, so a failure is a `MemoryError`.
///
/// `effort` is about how many values `work` handles for each that it writes.
pub fn filled<'py, T: Element, D: Dimension>(
    py: Python<'py>,
    shape: impl ndarray::IntoDimension<Dim = D>,
    effort: usize,
    work: impl FnOnce(ndarray::ArrayViewMut<T, D>) -> dorf_core::Result<()> + Send,
) -> PyResult<Bound<'py, PyArray<T, D>>> {
    let shape = shape.into_dimension().slice().to_vec();
    let array = py
        .import("numpy")?
        .call_method1("empty", (shape, numpy::dtype::<T>(py)))?
        .cast_into::<PyArray<T, D>>()?;
    let mut writer = array.readwrite();
    let view = writer.as_array_mut();
    sized(py, view.len().saturating_mul(effort), || work(view))?;
    drop(writer);
    Ok(array)
}

/// The values of an array from [`filled`].
pub fn flat<T, D: Dimension>(view: ndarray::ArrayViewMut<'_, T, D>) -> &mut [T] {
    view.into_slice().expect("a new array is contiguous")
}
