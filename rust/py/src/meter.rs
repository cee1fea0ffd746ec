//! `dorf._core.meter`: the motion meter.

use dorf_core::meter::{self, MeterReading, MeterUpdate, Movement, ReceiverFrames};
use pyo3::prelude::*;

use crate::arrays::values;
use crate::run::sized;
use crate::trial::CoreCapture;

/// The fields of `dorf.fast.meter.Movement`, `MeterReading` and `MeterUpdate`.
type MovementFields = (f64, f64, f32);
type ReadingFields = (bool, f32, f64, f64, Option<f32>, Option<String>, bool);
type UpdateFields = (f64, Vec<MovementFields>, Option<MovementFields>, f64, Option<ReadingFields>);

/// About how many operations an update does on each value of the frames that are new to it.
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
        receivers: Vec<Option<(CoreCapture, f64)>>,
        until_s: f64,
        is_last: bool,
    ) -> PyResult<Vec<UpdateFields>> {
        let input = receivers.iter().map(|receiver| {
            let Some((trial, spacing_hz)) = receiver else { return Ok(None) };
            Ok(Some(ReceiverFrames {
                channel: trial.channel(),
                times: values(&trial.times)?,
                spacing_hz: *spacing_hz,
            }))
        });
        let input: Vec<Option<ReceiverFrames>> = input.collect::<PyResult<_>>()?;
        let size = EFFORT * input.iter().flatten().map(|each| each.channel.csi.len()).sum::<usize>();
        let updates = sized(py, size, || self.0.advance(&input, until_s, is_last))?;
        Ok(updates.into_iter().map(update_fields).collect())
    }
}

fn update_fields(MeterUpdate { time_s, ended, under_way, settled_s, reading }: MeterUpdate) -> UpdateFields {
    let movement = |Movement { start_s, end_s, strength }| (start_s, end_s, strength);
    let reading =
        reading.map(|MeterReading { is_moving, level_db, rate_hz, gap_s, snr_db, failure, is_mixed }| {
            (is_moving, level_db, rate_hz, gap_s, snr_db, failure, is_mixed)
        });
    (time_s, ended.into_iter().map(movement).collect(), under_way.map(movement), settled_s, reading)
}

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add("WINDOW_S", meter::WINDOW_S)?;
    module.add("WINDOW_FRAMES", meter::WINDOW_FRAMES)?;
    module.add("LONGEST_WINDOW_S", meter::LONGEST_WINDOW_S)?;
    module.add_class::<Meter>()
}
