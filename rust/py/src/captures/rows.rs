//! The logic that finds tones and clocks in tables, for arrays that Python has loaded.

use dorf_core::capture::rows::{self, Clock, Form, Name, Parts, Quantity, Unit};
use numpy::{Complex32, PyArray1, PyReadonlyArray1, PyReadonlyArray2, PyReadwriteArray3};
use pyo3::prelude::*;

use crate::arrays::values;
use crate::run::to_python;

/// What a reading found.
#[pyclass(module = "dorf._core.captures", frozen, get_all)]
struct Findings {
    evidence: u8,
    coherence: f32,
    is_plausible: bool,
    doubts: Vec<String>,
    links: usize,
    tones: Vec<i16>,
    spacing_hz: f64,
    has_phase: bool,
    imaginary_first: bool,
    parts: &'static str,
    layout: String,
}

#[pyclass(module = "dorf._core.captures", frozen)]
struct Reading(rows::Reading);

#[pymethods]
impl Reading {
    #[new]
    fn new(
        sample: PyReadonlyArray2<'_, f32>,
        parts: Option<&str>,
        upper_first: Option<bool>,
    ) -> PyResult<Self> {
        let parts = parts.map(|parts| match parts {
            "complex" => Parts::COMPLEX,
            "polar" => Parts::Pairs { form: Form::Radians, halves: false },
            _ => Parts::Decibels,
        });
        let rows: Vec<&[f32]> = values(&sample)?.chunks(sample.as_array().ncols().max(1)).collect();
        rows::Reading::of(&rows, parts, upper_first)
            .map(Self)
            .map_err(|reason| to_python(format!("it has {reason}")))
    }

    fn findings(&self, are_parts_named: bool) -> Findings {
        let reading = &self.0;
        Findings {
            evidence: reading.evidence as u8,
            coherence: reading.coherence,
            is_plausible: reading.is_plausible(),
            doubts: reading.doubts(are_parts_named),
            links: reading.links(),
            tones: reading.tones(),
            spacing_hz: reading.spacing_hz(),
            has_phase: reading.parts.has_phase(),
            imaginary_first: reading.parts.is_imaginary_first(),
            parts: reading.parts.describe(),
            layout: reading.describe(),
        }
    }

    /// Writes `rows`, as long as the sample's, to `out`: (link, tone, row).
    fn unpack(
        &self,
        py: Python<'_>,
        rows: PyReadonlyArray2<'_, f32>,
        imaginary_first: bool,
        mut out: PyReadwriteArray3<'_, Complex32>,
    ) {
        let (rows, out) = (rows.as_array(), out.as_array_mut());
        py.detach(|| self.0.unpack(rows, imaginary_first, out));
    }
}

/// What an array of this name holds, if the name says.
#[pyfunction]
fn role_of(name: &str) -> Option<&'static str> {
    let name = Name::new(name);
    Some(match name.quantity() {
        _ if name.is_radio_time() => "radio time",
        _ if name.is_time() => "time",
        _ if name.is_rssi() => "rssi",
        Some(Quantity::Real) => "real",
        Some(Quantity::Imaginary) => "imaginary",
        Some(Quantity::Amplitude) => "amplitude",
        Some(Quantity::Decibels) => "decibels",
        Some(Quantity::Phase) => "phase",
        None => name.is_csi().then_some("csi")?,
    })
}

type Seconds<'py> = Option<Bound<'py, PyArray1<f64>>>;

/// If the readings are a clock: its seconds and its unit, or else no seconds and why its unit is open.
#[pyfunction]
fn read_clock<'py>(
    py: Python<'py>,
    name: &str,
    readings: PyReadonlyArray1<'py, f64>,
) -> PyResult<Option<(Seconds<'py>, String)>> {
    let readings = readings.as_slice()?;
    Ok(match &Unit::fitting(&Name::new(name), readings)[..] {
        [] => None,
        [unit] => {
            let mut clock = Clock::new(*unit, readings);
            let seconds = PyArray1::from_iter(py, readings.iter().map(|&reading| clock.seconds(reading)));
            Some((Some(seconds), unit.name().to_owned()))
        }
        units => Some((None, Unit::doubt(&format!("{name:?}"), units))),
    })
}

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add("SAMPLE_ROWS", rows::SAMPLE_ROWS)?;
    module.add("FEWEST_NUMBERS", rows::FEWEST_NUMBERS)?;
    module.add("MOST_NUMBERS", rows::MOST_NUMBERS)?;
    module.add_function(wrap_pyfunction!(role_of, module)?)?;
    module.add_function(wrap_pyfunction!(read_clock, module)?)?;
    module.add_class::<Findings>()?;
    module.add_class::<Reading>()
}
