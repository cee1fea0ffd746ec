//! The decisions about a table's values and clock, for arrays that Python has loaded.

use std::collections::BTreeMap;
use std::ops::Range;

use dorf_core::capture::rows::{self, Answers, Clock, Description, Name, Quantity, Rows, Series, Unit};
use numpy::{Complex32, PyArray1, PyReadonlyArray1, PyReadonlyArray2, PyReadwriteArray3};
use pyo3::prelude::*;

use super::to_python;
use crate::arrays::values;

/// The readings from which a clock and its unit are found.
const CLOCK_SAMPLE: usize = 4096;

type Seconds<'py> = Bound<'py, PyArray1<f64>>;

#[pyclass(module = "dorf._core.captures")]
struct Decision(rows::Decision);

#[pymethods]
impl Decision {
    #[new]
    fn new(given: Answers, usual: BTreeMap<String, Answers>, form: String) -> Self {
        Self(rows::Decision::new(&Description { given, usual }, form))
    }

    /// How to read the frames in `sample`, of an array of this `shape` whose last axis holds a value's numbers.
    /// It has two `names` if two arrays were joined, and none if it is complex.
    fn reading(
        &mut self,
        sample: PyReadonlyArray2<'_, f32>,
        shape: Vec<usize>,
        time: usize,
        names: Vec<String>,
        has_margins: bool,
    ) -> PyResult<Reading> {
        let names: Vec<Name> = names.iter().map(|name| Name::new(name)).collect();
        names.first().into_iter().for_each(|first| first.hint(names.get(1), &mut self.0));
        let width = shape[shape.len() - 1];
        let option = |window: &Range<usize>| format!("{}..{}", window.start / width + 1, window.end / width);
        let rows = Rows {
            numbers: &values(&sample)?.chunks(sample.as_array().ncols()).collect::<Vec<_>>(),
            is_complex: names.is_empty(),
            apart: (names.len() == 2).then_some(1),
            margins: has_margins.then_some((0.0, &option)),
            dimensions: Some((&shape, time)),
            count: None,
        };
        rows::Reading::find(&rows, &mut self.0).map(Reading).map_err(to_python)
    }

    /// The seconds of the clock among `vectors`, and what it is in words. Each has a label and a name, and says
    /// whether it is known to be in seconds.
    fn clock<'py>(
        &mut self,
        py: Python<'py>,
        vectors: Vec<(String, String, PyReadonlyArray1<'py, f64>, bool)>,
    ) -> PyResult<Option<(Seconds<'py>, String)>> {
        let readings = vectors.iter().map(|vector| vector.2.as_slice()).collect::<Result<Vec<_>, _>>()?;
        let series = vectors.iter().zip(&readings).map(|((label, name, _, is_seconds), readings)| Series {
            label: label.clone(),
            name: Name::new(name),
            readings: readings.iter().copied().take(CLOCK_SAMPLE).collect(),
            unit: is_seconds.then_some(Unit::Seconds),
        });
        let Some(mut clock) = Clock::find(&series.collect::<Vec<_>>(), &mut self.0).map_err(to_python)?
        else {
            return Ok(None);
        };
        let said = clock.describe(|series| format!("'{}'", vectors[series].0));
        let seconds = (0..readings[0].len())
            .map(|frame| clock.seconds(|series| Some(readings[series][frame])).unwrap_or(f64::NAN));
        Ok(Some((PyArray1::from_iter(py, seconds), said)))
    }

    fn axes(&self) -> Option<&String> {
        self.0.answers.get("axes")
    }

    fn rate_hz(&self) -> Option<f64> {
        self.0.rate_hz()
    }

    /// The form of the array, and the options that describe it.
    fn finish(&self) -> PyResult<BTreeMap<String, Answers>> {
        Ok(BTreeMap::from([(self.0.form.clone(), self.0.finish().map_err(to_python)?)]))
    }
}

#[pyclass(module = "dorf._core.captures", frozen)]
struct Reading(rows::Reading);

#[pymethods]
impl Reading {
    fn facts<'py>(&self, py: Python<'py>) -> PyResult<super::Dict<'py>> {
        let reading = &self.0;
        Ok(dict!(py,
            score: reading.score,
            window: (reading.window.start, reading.window.end),
            links: reading.links(),
            tones: reading.tones(),
            spacing_hz: reading.spacing_hz(),
            has_phase: reading.has_phase(),
            imaginary_first: reading.imaginary_first,
            description: &reading.description,
        ))
    }

    /// Writes contiguous `rows`, as long as the sample's, to `out`: (link, tone, row).
    fn unpack(
        &self,
        py: Python<'_>,
        rows: PyReadonlyArray2<'_, f32>,
        mut out: PyReadwriteArray3<'_, Complex32>,
    ) {
        let (rows, out) = (rows.as_array(), out.as_array_mut());
        py.detach(|| self.0.unpack(rows, out));
    }
}

/// What an array of this name holds, if the name says.
#[pyfunction]
fn role_of(name: &str) -> Option<&'static str> {
    let name = Name::new(name);
    Some(match name.quantity() {
        _ if name.is_time() => "time",
        _ if name.is_rssi() => "rssi",
        Some(Quantity::Real) => "real",
        Some(Quantity::Imaginary) => "imaginary",
        Some(Quantity::Amplitude) => "amplitude",
        Some(Quantity::Phase) => "phase",
        None => name.is_csi().then_some("csi")?,
    })
}

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add("CLEAR", rows::CLEAR)?;
    module.add("FEWEST_NUMBERS", rows::FEWEST_NUMBERS)?;
    module.add("MOST_LINKS", rows::MOST_LINKS)?;
    module.add_function(wrap_pyfunction!(role_of, module)?)?;
    module.add_class::<Decision>()?;
    module.add_class::<Reading>()
}
