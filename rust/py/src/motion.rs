//! The stages of `dorf._core.stages` that take a whole capture or give a fit.

use dorf_core::clock::Clock;
use dorf_core::extract::{self, Kind, LinkMotion};
use dorf_core::preprocess::{self, Preprocessed};
use dorf_core::resample::EvenClock;
use dorf_core::sanitize::Sanitizer;
use dorf_core::{Complex32, Preset, motion};
use ndarray::{Array2, Axis};
use numpy::{
    IntoPyArray, PyArray2, PyArray3, PyArray4, PyReadonlyArray1, PyReadonlyArray2, PyReadonlyArray3,
    PyReadonlyArray4,
};
use pyo3::prelude::*;
use pyo3::types::PyDict;
use rayon::prelude::*;

use crate::arrays::{filled, values};
use crate::run::{detached, sized, to_python};
use crate::trial::{CoreCapture, Hardware, clock};

fn preset(paper: bool) -> Preset {
    if paper { Preset::Paper } else { Preset::Default }
}

/// `dorf.fast.fit.FitSettings`. `None` leaves a setting to the preset.
#[derive(FromPyObject)]
struct FitSettings {
    paper: bool,
    rounds: Option<usize>,
    epsilon: Option<f64>,
    seed: u64,
}

impl From<FitSettings> for motion::Settings {
    fn from(given: FitSettings) -> Self {
        let preset = Self::of(preset(given.paper));
        let (rounds, epsilon) =
            (given.rounds.unwrap_or(preset.rounds), given.epsilon.unwrap_or(preset.epsilon));
        Self { rounds, epsilon, seed: given.seed, ..preset }
    }
}

#[pyfunction]
fn frame_rate(times: PyReadonlyArray1<f64>) -> PyResult<f64> {
    clock(&times)?.rate_hz().map_err(to_python)
}

/// The fields of `dorf.fast.Timing`.
#[pyfunction]
fn timing<'py>(py: Python<'py>, times: PyReadonlyArray1<f64>) -> PyResult<Bound<'py, PyDict>> {
    let clock = clock(&times)?;
    let (rate_hz, fields) = (clock.rate_hz().map_err(to_python)?, PyDict::new(py));
    let ends = |run: std::ops::Range<usize>| [run.start, run.end - 1].map(|at| clock.times[at]);
    let runs: Vec<[f64; 2]> = clock.runs(rate_hz).into_iter().map(ends).collect();
    fields.set_item("rate_hz", rate_hz)?;
    fields.set_item("gap_s", dorf_core::clock::gap_s(rate_hz))?;
    fields.set_item("runs", Array2::from(runs).into_pyarray(py))?;
    fields.set_item("burst_s", clock.burst_s)?;
    fields.set_item("restarts", clock.restarts)?;
    fields.set_item("dropped", times.len()? - clock.frames.len())?;
    fields.set_item("frames", Vec::from_iter(clock.frames.iter().map(|&at| at as isize)).into_pyarray(py))?;
    fields.set_item("times", clock.times.into_pyarray(py))?;
    Ok(fields)
}

#[pyfunction]
fn check_clock(times: PyReadonlyArray1<f64>, window_s: f64) -> PyResult<()> {
    let clock = clock(&times)?;
    preprocess::check_clock(&clock, Preset::Default, window_s, None).map(drop).map_err(to_python)
}

#[pyfunction]
fn sanitize_phase<'py>(
    py: Python<'py>,
    csi: PyReadonlyArray4<Complex32>,
    radio: Hardware,
    paper: bool,
) -> PyResult<Bound<'py, PyArray4<Complex32>>> {
    let csi = csi.as_array();
    filled(py, csi.dim(), 8, |mut out| {
        out.outer_iter_mut().into_par_iter().zip(csi.outer_iter()).try_for_each(|(out, trial)| {
            let clock = Clock::even(trial.len_of(Axis(2)), 1.0);
            Sanitizer::phase(radio.channel(trial), clock, preset(paper))?.write_to(out)
        })
    })
}

/// The CSI, the gain that was taken out of each link, and their rate.
type Cleaned<'py> = (Bound<'py, PyArray3<Complex32>>, Bound<'py, PyArray2<f32>>, f64);

#[pyfunction]
fn clean<'py>(
    py: Python<'py>,
    trial: CoreCapture,
    paper: bool,
    rate_hz: Option<f64>,
) -> PyResult<Cleaned<'py>> {
    let channel = trial.channel();
    let clock = clock(&trial.times)?;
    let even = clock
        .sensing_rate_hz()
        .and_then(|own| EvenClock::over(&clock, own, rate_hz.unwrap_or(own)))
        .map_err(to_python)?;
    let (links, tones, _) = channel.csi.dim();
    let mut gain = Array2::zeros((0, 0));
    let csi = filled(py, (links, tones, even.frames), 8 * (1 + clock.times.len() / even.frames), |out| {
        let preprocessed = Preprocessed::new(channel, clock, even, preset(paper))?;
        gain = preprocessed.even_gain();
        preprocessed.write_to(out)
    })?;
    Ok((csi, gain.into_pyarray(py), even.rate_hz))
}

fn fit_to_python(py: Python<'_>, fit: motion::Fit) -> PyResult<Bound<'_, PyDict>> {
    let fields = PyDict::new(py);
    fields.set_item("velocity", Array2::from(fit.velocity).into_pyarray(py))?;
    fields.set_item("directions", Array2::from(fit.directions).into_pyarray(py))?;
    fields.set_item("loss", fit.loss)?;
    fields.set_item("rounds", fit.rounds)?;
    Ok(fields)
}

#[pyfunction]
fn fit_motion<'py>(
    py: Python<'py>,
    projections: PyReadonlyArray3<f32>,
    weights: PyReadonlyArray2<f32>,
    start: Option<PyReadonlyArray2<f32>>,
    settings: FitSettings,
) -> PyResult<Vec<Bound<'py, PyDict>>> {
    let ((_, bins, frames), settings) = (projections.as_array().dim(), motion::Settings::from(settings));
    let size = projections.as_array().len().saturating_mul(settings.rounds / 3 + 1);
    let start = start.as_ref().map(values).transpose()?.map(|start| start.as_chunks().0);
    let sets = values(&projections)?.par_chunks(bins * frames).zip(values(&weights)?.par_chunks(bins));
    let fit = |(set, weights): (&[f32], &[f32])| {
        motion::fit(&set.chunks(frames).collect::<Vec<_>>(), weights, start, &settings)
    };
    let fits: Vec<motion::Fit> = sized(py, size, || sets.map(fit).collect::<dorf_core::Result<_>>())?;
    fits.into_iter().map(|fit| fit_to_python(py, fit)).collect()
}

fn link_to_python(py: Python<'_>, link: LinkMotion) -> PyResult<Bound<'_, PyDict>> {
    let fields = fit_to_python(py, link.fit)?;
    fields.set_item("weights", link.weights.into_pyarray(py))?;
    fields.set_item("radial_velocity", link.radial.into_pyarray(py))?;
    fields.set_item("energy", link.energy.into_pyarray(py))?;
    Ok(fields)
}

/// The projections, the other results of each link, and the rate of their clock.
type Extracted<'py> = (Bound<'py, PyArray3<f32>>, Vec<Bound<'py, PyDict>>, f64);

/// `smoothing_s` asks for projections of change.
#[pyfunction]
fn extract_dorf<'py>(
    py: Python<'py>,
    trials: Vec<CoreCapture>,
    window_s: f64,
    smoothing_s: Option<f64>,
    rate_hz: Option<f64>,
    search_hz: Option<f64>,
    fit: FitSettings,
) -> PyResult<Vec<Extracted<'py>>> {
    let kind = smoothing_s.map_or(Kind::Doppler, |smoothing_s| Kind::Change { smoothing_s });
    let settings = extract::Settings { kind, window_s, rate_hz, search_hz, fit: fit.into() };
    let inputs = trials.iter().map(|trial| Ok((trial.channel(), values(&trial.times)?, trial.wavelength)));
    let inputs: Vec<_> = inputs.collect::<PyResult<_>>()?;
    let motions = inputs.into_par_iter().map(|(channel, times, wavelength)| {
        extract::extract(channel, Clock::repaired(times)?, &settings, |rate_hz| {
            wavelength.map_or(1.0, |length| length * rate_hz)
        })
    });
    let motions: Vec<_> = detached(py, || motions.collect::<dorf_core::Result<_>>())?;
    let convert = |motion: extract::Motion| {
        let links = motion.links.into_iter().map(|link| link_to_python(py, link)).collect::<PyResult<_>>()?;
        Ok((motion.projections.into_pyarray(py), links, motion.clock.rate_hz))
    };
    motions.into_iter().map(convert).collect()
}

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_function(wrap_pyfunction!(frame_rate, module)?)?;
    module.add_function(wrap_pyfunction!(timing, module)?)?;
    module.add_function(wrap_pyfunction!(check_clock, module)?)?;
    module.add_function(wrap_pyfunction!(sanitize_phase, module)?)?;
    module.add_function(wrap_pyfunction!(clean, module)?)?;
    module.add_function(wrap_pyfunction!(fit_motion, module)?)?;
    module.add_function(wrap_pyfunction!(extract_dorf, module)?)
}
