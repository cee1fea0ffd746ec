//! `dorf._core.meter`: the motion meter.

use dorf_core::meter::{self, Heard, Look, Movement, Reading};
use pyo3::prelude::*;

use crate::arrays::values;
use crate::run::sized;
use crate::trial::Trial;

/// The fields of `dorf.fast.meter.Movement`, `Reading` and `Look`.
type MovementFields = (f64, f64, f32);
type ReadingFields = (bool, f32, f64, f64, Option<f32>, Option<String>);
type LookFields = (f64, Vec<MovementFields>, Option<MovementFields>, f64, Option<ReadingFields>);

/// About how many operations a look does on each value of the frames that are new to it.
const EFFORT: usize = 8;

#[pyclass(module = "dorf._core.meter")]
struct Meter(meter::Meter);

#[pymethods]
impl Meter {
    #[new]
    fn new(receivers: usize, start_s: f64, pause_s: f64) -> Self {
        Self(meter::Meter::new(receivers, start_s, pause_s))
    }

    #[getter]
    fn due_s(&self) -> f64 {
        self.0.due_s()
    }

    /// Each receiver has its frames and their tones' spacing, or `None`.
    fn advance(
        &mut self,
        py: Python<'_>,
        receivers: Vec<Option<(Trial, f64)>>,
        until_s: f64,
        is_last: bool,
    ) -> PyResult<Vec<LookFields>> {
        let heard = receivers.iter().map(|receiver| {
            let Some((trial, spacing_hz)) = receiver else { return Ok(None) };
            Ok(Some(Heard {
                channel: trial.channel(),
                times: values(&trial.times)?,
                spacing_hz: *spacing_hz,
            }))
        });
        let heard: Vec<Option<Heard>> = heard.collect::<PyResult<_>>()?;
        let size = EFFORT * heard.iter().flatten().map(|each| each.channel.csi.len()).sum::<usize>();
        let looks = sized(py, size, || self.0.advance(&heard, until_s, is_last))?;
        Ok(looks.into_iter().map(look_fields).collect())
    }
}

fn look_fields(Look { time_s, ended, under_way, settled_s, reading }: Look) -> LookFields {
    let movement = |Movement { start_s, end_s, strength }| (start_s, end_s, strength);
    let reading = reading.map(|Reading { is_moving, level_db, rate_hz, gap_s, snr_db, failure }| {
        (is_moving, level_db, rate_hz, gap_s, snr_db, failure)
    });
    (time_s, ended.into_iter().map(movement).collect(), under_way.map(movement), settled_s, reading)
}

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add("WINDOW_S", meter::WINDOW_S)?;
    module.add("WINDOW_FRAMES", meter::WINDOW_FRAMES)?;
    module.add("LONGEST_WINDOW_S", meter::LONGEST_WINDOW_S)?;
    module.add_class::<Meter>()
}
