//! The stages of `dorf._core.stages` that start from one cleaning of a recording.

use dorf_core::clock::Clock;
use dorf_core::paths::Recording;
use dorf_core::sanitize::Channel;
use dorf_core::series;
use dorf_core::spectrogram::{self, Spectrogram};
use numpy::{IntoPyArray, PyArray1, PyArray2, PyArray3, PyReadonlyArray2};
use pyo3::prelude::*;
use rayon::prelude::*;

use crate::arrays::values;
use crate::run::sized;
use crate::trial::CoreCapture;

/// `dorf.fast.SpectrogramSettings`.
#[derive(FromPyObject)]
pub struct SpectrogramSettings {
    window_s: f64,
    hop_s: f64,
    columns: Option<usize>,
    top_hz: Option<f64>,
    bins: usize,
    static_s: Option<f64>,
    signed: Option<bool>,
    link: Option<usize>,
}

impl From<SpectrogramSettings> for spectrogram::Settings {
    fn from(given: SpectrogramSettings) -> Self {
        let SpectrogramSettings { window_s, hop_s, columns, top_hz, bins, static_s, signed, link } = given;
        Self { window_s, hop_s, columns, top_hz, bins, static_s, signed, link }
    }
}

pub type Captures<'a> = Vec<(Channel<'a>, &'a [f64])>;

pub fn captures<'a>(recording: &'a [CoreCapture]) -> PyResult<Captures<'a>> {
    recording.iter().map(|trial| Ok((trial.channel(), values(&trial.times)?))).collect()
}

pub fn size(captures: &Captures) -> usize {
    captures.iter().map(|(channel, _)| channel.csi.len()).sum()
}

pub fn cleaned(captures: Captures<'_>, top_rate_hz: f64) -> dorf_core::Result<Recording<'_>> {
    let clocks = captures.into_iter().map(|(channel, times)| Ok((channel, Clock::repaired(times)?)));
    Recording::new(clocks.collect::<dorf_core::Result<_>>()?, top_rate_hz)
}

/// The power, the frequencies and the times.
pub type SpectrogramArrays<'py> =
    (Bound<'py, PyArray3<f32>>, Bound<'py, PyArray1<f64>>, Bound<'py, PyArray1<f64>>);

pub fn arrays(py: Python<'_>, found: Spectrogram) -> SpectrogramArrays<'_> {
    (found.power.into_pyarray(py), found.frequencies_hz.into_pyarray(py), found.times_s.into_pyarray(py))
}

#[pyfunction]
fn spectrograms<'py>(
    py: Python<'py>,
    recordings: Vec<Vec<CoreCapture>>,
    settings: SpectrogramSettings,
) -> PyResult<Vec<SpectrogramArrays<'py>>> {
    let settings = spectrogram::Settings::from(settings);
    let recordings: Vec<Captures> = recordings.iter().map(|each| captures(each)).collect::<PyResult<_>>()?;
    let found: Vec<Spectrogram> = sized(py, recordings.iter().map(size).sum(), || {
        let draw = |each| spectrogram::spectrogram(&cleaned(each, settings.top_rate_hz())?, &settings);
        recordings.into_par_iter().map(draw).collect::<dorf_core::Result<_>>()
    })?;
    Ok(found.into_iter().map(|each| arrays(py, each)).collect())
}

#[pyfunction]
fn join_receivers<'py>(py: Python<'py>, receivers: Vec<PyReadonlyArray2<f32>>) -> Bound<'py, PyArray2<f32>> {
    series::joined(receivers.iter().map(|rows| rows.as_array().to_owned()).collect()).into_pyarray(py)
}

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_function(wrap_pyfunction!(spectrograms, module)?)?;
    module.add_function(wrap_pyfunction!(join_receivers, module)?)
}
