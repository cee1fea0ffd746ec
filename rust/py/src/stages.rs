//! `dorf._core.stages`: one function per stage. `dorf.fast` checks the arguments and flattens leading axes.

use std::convert::Infallible;

use dorf_core::clock::Clock;
use dorf_core::delay::DelayTransform;
use dorf_core::features::rocket::{self, Kernel, MAX_TAPS};
use dorf_core::resample::EvenClock;
use dorf_core::smooth::Gaussian;
use dorf_core::support::{pool, statistics};
use dorf_core::{Complex32, doppler, dtw, resample, sphere};
use ndarray::{Array2, ArrayView2};
use numpy::{
    IntoPyArray, PyArray1, PyArray2, PyArray3, PyReadonlyArray1, PyReadonlyArray2, PyReadonlyArray3,
    PyUntypedArrayMethods,
};
use pyo3::prelude::*;
use rayon::prelude::*;

use crate::arrays::{filled, flat, values};
use crate::run::{sized, to_python};
use crate::trial::clock;

#[derive(FromPyObject)]
enum Series<'py> {
    Real(PyReadonlyArray2<'py, f32>),
    Complex(PyReadonlyArray2<'py, Complex32>),
}

#[pyfunction(name = "resample")]
fn resample_series<'py>(
    py: Python<'py>,
    series: Series<'py>,
    times: PyReadonlyArray1<f64>,
    rate_hz: f64,
) -> PyResult<Bound<'py, PyAny>> {
    let clock = clock(&times)?;
    let even = clock.rate_hz().and_then(|own| EvenClock::over(&clock, own, rate_hz)).map_err(to_python)?;
    match series {
        Series::Real(series) => resampled(py, series.as_array(), &clock, &even),
        Series::Complex(series) => resampled(py, series.as_array(), &clock, &even),
    }
}

fn resampled<'py, T: resample::Sample + numpy::Element>(
    py: Python<'py>,
    series: ArrayView2<T>,
    clock: &Clock,
    even: &EvenClock,
) -> PyResult<Bound<'py, PyAny>> {
    let (shape, effort) = ((series.nrows(), even.frames), 2 + clock.times.len() / even.frames);
    Ok(filled(py, shape, effort, |out| resample::resample(series, clock, even, out))?.into_any())
}

#[pyfunction]
fn delay_profile<'py>(
    py: Python<'py>,
    csi: PyReadonlyArray3<Complex32>,
    tones: Option<Vec<i32>>,
    bins: Option<Vec<i64>>,
) -> PyResult<Bound<'py, PyArray3<Complex32>>> {
    let csi = csi.as_array();
    let transform =
        tones.map_or_else(|| DelayTransform::plain(csi.dim().1), |tones| DelayTransform::on_tones(&tones, 1));
    let place = |bin: &i64| bin.rem_euclid(transform.size() as i64) as usize;
    let bins = bins.map_or_else(|| transform.bins(), |bins| bins.iter().map(place).collect());
    filled(py, (csi.dim().0, bins.len(), csi.dim().2), 2 + csi.dim().1 / bins.len(), |out| {
        transform.apply(csi, &bins, out)
    })
}

#[pyfunction]
fn window_frames(window_s: f64, rate_hz: f64, frames: usize) -> PyResult<usize> {
    let window = doppler::window_frames(window_s, rate_hz);
    doppler::check_window(window, frames).map(|()| window).map_err(to_python)
}

#[pyfunction]
fn doppler_spectrum<'py>(
    py: Python<'py>,
    profile: PyReadonlyArray2<Complex32>,
    window: usize,
    points: usize,
    taper: bool,
) -> PyResult<Bound<'py, PyArray3<f32>>> {
    let ((rows, frames), profile) = (profile.as_array().dim(), values(&profile)?);
    let plan = if taper {
        doppler::Periodogram::hann(window, points)
    } else {
        doppler::Periodogram::untapered(window, points)
    };
    filled(py, (rows, frames, points), 8, |out| doppler::spectra(profile, frames, &plan, flat(out)))
}

#[pyfunction]
fn doppler_peaks<'py>(
    py: Python<'py>,
    profile: PyReadonlyArray2<Complex32>,
    window: usize,
    rate_hz: f32,
) -> PyResult<Bound<'py, PyArray2<f32>>> {
    let ((rows, frames), profile) = (profile.as_array().dim(), values(&profile)?);
    filled(py, (rows, frames), 2 * window, |out| {
        doppler::peaks(profile.chunks(frames).zip(flat(out).chunks_mut(frames)), 0, window, 0.5, 1, rate_hz)
    })
}

#[pyfunction]
fn smooth<'py>(
    py: Python<'py>,
    series: PyReadonlyArray2<f32>,
    sigma: f64,
    order: usize,
) -> PyResult<Bound<'py, PyArray2<f32>>> {
    let ((rows, frames), series) = (series.as_array().dim(), values(&series)?);
    let filter = Gaussian::new(sigma, order);
    filled(py, (rows, frames), 2 + sigma as usize, |out| {
        flat(out).par_chunks_mut(frames).zip(series.par_chunks(frames)).with_min_len(8).try_for_each(
            |(out, series)| {
                filter.apply(series, out);
                pool::checkpoint()
            },
        )
    })
}

#[pyfunction(name = "dtw")]
fn warp<'py>(
    py: Python<'py>,
    first: PyReadonlyArray2<f32>,
    second: PyReadonlyArray2<f32>,
    band: usize,
) -> PyResult<Bound<'py, PyArray1<f64>>> {
    let (pairs, first, second) = (first.shape()[0], values(&first)?, values(&second)?);
    filled(
        py,
        pairs,
        ((first.len() + second.len()) / pairs.max(1)).saturating_mul(band.saturating_add(1)),
        |out| dtw::dtw(first, second, band, flat(out)),
    )
}

#[pyfunction]
fn sphere_directions(py: Python<'_>, grid: usize) -> Bound<'_, PyArray2<f32>> {
    Array2::from(sphere::directions(grid)).into_pyarray(py)
}

#[pyfunction]
fn project_sphere<'py>(
    py: Python<'py>,
    velocity: PyReadonlyArray2<f32>,
    grid: usize,
) -> PyResult<Bound<'py, PyArray3<f32>>> {
    let velocity = values(&velocity)?.as_chunks().0;
    filled(py, (velocity.len(), grid, 2 * grid), 1, |out| sphere::project(velocity, grid, flat(out)))
}

/// Kernels as Python holds them: per kernel its weights and its bias, and its length, dilation and padding.
type KernelArrays<'py> = (Bound<'py, PyArray2<f32>>, Bound<'py, PyArray2<u32>>);

#[pyfunction]
fn draw_kernels(py: Python<'_>, count: usize, frames: usize, seed: u64) -> KernelArrays<'_> {
    let kernels = rocket::draw(count, frames, seed);
    let number =
        |(row, column): (usize, usize)| *kernels[row].weights.get(column).unwrap_or(&kernels[row].bias);
    let sizes: Vec<[u32; 3]> =
        kernels.iter().map(|k| [k.length, k.dilation, k.padding].map(|size| size as u32)).collect();
    (
        Array2::from_shape_fn((count, MAX_TAPS + 1), number).into_pyarray(py),
        Array2::from(sizes).into_pyarray(py),
    )
}

fn kernels_from(numbers: ArrayView2<f32>, sizes: ArrayView2<u32>) -> Vec<Kernel> {
    let kernel = |row: usize| Kernel {
        weights: std::array::from_fn(|tap| numbers[(row, tap)]),
        bias: numbers[(row, MAX_TAPS)],
        length: sizes[(row, 0)] as usize,
        dilation: sizes[(row, 1)] as usize,
        padding: sizes[(row, 2)] as usize,
    };
    (0..numbers.nrows()).map(kernel).collect()
}

#[pyfunction]
fn series_features<'py>(
    py: Python<'py>,
    series: PyReadonlyArray2<f32>,
    numbers: PyReadonlyArray2<f32>,
    sizes: PyReadonlyArray2<u32>,
) -> PyResult<Bound<'py, PyArray2<f32>>> {
    let ((rows, frames), series) = (series.as_array().dim(), values(&series)?);
    let kernels = kernels_from(numbers.as_array(), sizes.as_array());
    filled(py, (rows, 2 * kernels.len()), frames, |out| {
        rocket::series_features(series, frames, &kernels, flat(out).as_chunks_mut().0)
    })
}

#[pyfunction]
fn field_features<'py>(
    py: Python<'py>,
    velocity: numpy::PyReadonlyArray4<f32>,
    numbers: PyReadonlyArray2<f32>,
    sizes: PyReadonlyArray2<u32>,
    grid: usize,
) -> PyResult<Bound<'py, PyArray2<f32>>> {
    let ((trials, _, frames, _), velocity) = (velocity.as_array().dim(), values(&velocity)?.as_chunks().0);
    let kernels = kernels_from(numbers.as_array(), sizes.as_array());
    filled(py, (trials, 2 * kernels.len()), velocity.len() / trials * grid, |out| {
        rocket::field_features(velocity, frames, &kernels, grid, flat(out).as_chunks_mut().0)
    })
}

#[pyfunction]
fn is_finite(py: Python<'_>, numbers: PyReadonlyArray1<f32>) -> PyResult<bool> {
    let numbers = values(&numbers)?;
    // Reading is so quick that threads pay off only on far more values than usual.
    sized(py, numbers.len() / 8, || {
        Ok::<_, Infallible>(numbers.par_chunks(1 << 18).all(statistics::is_finite))
    })
}

#[pyfunction]
fn set_threads(count: usize) {
    pool::set_threads(count);
}

#[pyfunction]
fn threads() -> usize {
    pool::threads()
}

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add("MAX_VALUES", dorf_core::support::pages::MAX_VALUES)?;
    module.add_function(wrap_pyfunction!(resample_series, module)?)?;
    module.add_function(wrap_pyfunction!(delay_profile, module)?)?;
    module.add_function(wrap_pyfunction!(window_frames, module)?)?;
    module.add_function(wrap_pyfunction!(doppler_spectrum, module)?)?;
    module.add_function(wrap_pyfunction!(doppler_peaks, module)?)?;
    module.add_function(wrap_pyfunction!(smooth, module)?)?;
    module.add_function(wrap_pyfunction!(warp, module)?)?;
    module.add_function(wrap_pyfunction!(sphere_directions, module)?)?;
    module.add_function(wrap_pyfunction!(project_sphere, module)?)?;
    module.add_function(wrap_pyfunction!(draw_kernels, module)?)?;
    module.add_function(wrap_pyfunction!(series_features, module)?)?;
    module.add_function(wrap_pyfunction!(field_features, module)?)?;
    module.add_function(wrap_pyfunction!(is_finite, module)?)?;
    module.add_function(wrap_pyfunction!(set_threads, module)?)?;
    module.add_function(wrap_pyfunction!(threads, module)?)?;
    crate::front::register(module)?;
    crate::motion::register(module)
}
