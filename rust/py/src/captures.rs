//! `dorf._core.captures`. Descriptions cross as dictionaries keyed by the fields of the Python classes.

use std::collections::BTreeMap;

use dorf_core::capture::rows::{Answers, Description};
use dorf_core::capture::{self, Chip, Choice, Format, Frame, Group, Log, Mac, Overrides, View};
use ndarray::{Axis, Ix3};
use numpy::{Complex32, PyArray, PyArray1, PyArray3, PyArrayMethods};
use pyo3::prelude::*;
use pyo3::pybacked::PyBackedBytes;
use pyo3::types::{PyDict, PyTuple};

pyo3::import_exception!(dorf.errors, AmbiguousError);

/// The most groups and transmitters that are listed. A damaged file can have as many as frames.
const MOST_LISTED: usize = 1000;

macro_rules! dict {
    ($py:expr, $($key:ident: $value:expr),* $(,)?) => {{
        let dict = pyo3::types::PyDict::new($py);
        $(dict.set_item(pyo3::intern!($py, stringify!($key)), $value)?;)*
        dict
    }};
}

mod rows;

type Dict<'py> = Bound<'py, PyDict>;

/// The chip, the options that the user gave, and how other files were read.
type Known = (Option<String>, Answers, BTreeMap<String, Answers>);

fn overrides((chip, given, usual): Known) -> Overrides {
    let chip = Chip::NEXMON.into_iter().find(|known| Some(known.name()) == chip.as_deref());
    Overrides { chip, description: Description { given, usual } }
}

fn to_python(error: capture::Error) -> PyErr {
    match error {
        capture::Error::Ambiguous(_) => AmbiguousError::new_err(error.to_string()),
        _ => crate::run::to_python(error),
    }
}

fn links<'py>(py: Python<'py>, links: impl Iterator<Item = capture::Link>) -> PyResult<Bound<'py, PyTuple>> {
    PyTuple::new(py, links.map(|link| (link.rx, link.tx)).collect::<Vec<_>>())
}

fn carrier_hz(shape: &capture::Shape) -> Option<f64> {
    shape.carrier_khz.map(|khz| f64::from(khz) * 1e3)
}

/// The values of `frames` as a (link, tone, time) array. Ctrl-C is heard between its parts.
fn unpack<'py>(
    py: Python<'py>,
    log: &Log,
    frames: &[&Frame],
    view: &View,
) -> PyResult<Bound<'py, PyArray3<Complex32>>> {
    const VALUES_PER_PART: usize = 1 << 24;
    let shape = (view.links.len(), view.tones.len(), frames.len());
    // NumPy's own call raises MemoryError where the crate's constructors would panic.
    let array = py.import("numpy")?.call_method1("empty", (shape, numpy::dtype::<Complex32>(py)))?;
    let array = array.cast_into::<PyArray<Complex32, Ix3>>()?;
    let mut values = array.readwrite();
    let step = VALUES_PER_PART / (shape.0 * shape.1);
    for (out, frames) in values.as_array_mut().axis_chunks_iter_mut(Axis(2), step).zip(frames.chunks(step)) {
        py.detach(|| capture::unpack(log, frames, view, out));
        py.check_signals()?;
    }
    Ok(array)
}

/// The arrays of a `Capture`.
fn arrays<'py>(
    py: Python<'py>,
    log: &Log,
    frames: &[&Frame],
    view: &View,
    origin: f64,
) -> PyResult<Dict<'py>> {
    let has_rssi = frames.iter().any(|frame| !frame.rssi_dbm.is_nan());
    // The largest array comes last: when memory runs out, only its failure is an exception.
    Ok(dict!(py,
        times: log.has_clock.then(|| PyArray1::from_iter(py, frames.iter().map(|frame| frame.time - origin))),
        missed: PyArray1::from_iter(py, frames.iter().map(|frame| frame.missed)),
        rssi_dbm: has_rssi.then(|| PyArray1::from_iter(py, frames.iter().map(|frame| frame.rssi_dbm))),
        csi: unpack(py, log, frames, view)?,
    ))
}

/// What `CaptureInfo` and `Frame` both say of the radio.
fn radio<'py>(py: Python<'py>, frame: &Frame, view: &View) -> PyResult<Dict<'py>> {
    let shape = &frame.shape;
    Ok(dict!(py,
        chip: shape.chip.map(Chip::name),
        transmitter: frame.transmitter.map(|mac| mac.to_string()),
        bandwidth_hz: f64::from(shape.plan.width_mhz()) * 1e6,
        carrier_hz: carrier_hz(shape),
        spacing_hz: shape.plan.spacing_hz(),
        subcarriers: PyArray1::from_iter(py, view.tones.iter().map(|&tone| i32::from(tone + shape.shift))),
        links: links(py, view.links.iter().copied())?,
        iq_order: shape.has_phase.then_some(if frame.storage.imaginary_first { "imaginary-first" } else { "real-first" }),
    ))
}

/// What `CaptureInfo` says of a series of frames.
fn series<'py>(py: Python<'py>, log: &Log, frames: &[&Frame], view: &View) -> PyResult<Dict<'py>> {
    let middle = frames[frames.len() / 2];
    // Release 0.1.0 kept an ESP32's tones that are always zero. The junk in its first word takes two at most.
    let has_lost_zeros = middle.is_from_esp32() && view.tones.len() + 2 < middle.shape.plan.count();
    let series = dict!(py,
        has_phase: frames[0].shape.has_phase,
        was_misread: middle.was_misread || has_lost_zeros,
        layout: PyTuple::new(py, &log.layout)?,
        reading: BTreeMap::from_iter(Some((&log.form, &log.answers)).filter(|_| !log.form.is_empty())),
    );
    series.update(radio(py, frames[0], view)?.as_mapping())?;
    Ok(series)
}

fn source<'py>(py: Python<'py>, format: Option<Format>, log: &Log) -> PyResult<Dict<'py>> {
    Ok(dict!(py, format: format.map(Format::name), container: log.container, dialect: log.dialect))
}

fn listed_groups<'py>(py: Python<'py>, groups: &[(Group, usize)]) -> PyResult<Vec<Dict<'py>>> {
    let describe = |(Group { transmitter, shape }, frames): &(Group, usize)| {
        Ok(dict!(py,
            frames: frames,
            transmitter: transmitter.map(|mac| mac.to_string()),
            links: links(py, shape.links.iter())?,
            occupied_hz: f64::from(shape.occupied_mhz()) * 1e6,
            carrier_hz: carrier_hz(shape),
            receiver: shape.receiver,
            tones: shape.plan.count(),
        ))
    };
    groups.iter().take(MOST_LISTED).map(describe).collect()
}

/// Reads a whole recording.
#[pyclass(module = "dorf._core.captures")]
struct Parser(capture::Parser);

#[pymethods]
impl Parser {
    #[new]
    fn new(known: Known, size: usize) -> Self {
        Self(capture::Parser::new(overrides(known), size))
    }

    fn feed(&mut self, py: Python<'_>, data: &[u8]) -> PyResult<()> {
        py.detach(|| self.0.feed(data)).map_err(to_python)
    }

    fn finish(&mut self, py: Python<'_>) -> PyResult<()> {
        py.detach(|| self.0.finish()).map_err(to_python)
    }

    fn format(&self) -> Option<&'static str> {
        self.0.format().map(Format::name)
    }

    /// What is known of the recording as a whole.
    fn summary<'py>(&self, py: Python<'py>) -> PyResult<Dict<'py>> {
        let transmitters = PyDict::new(py);
        for (mac, frames) in capture::transmitters(&self.0.log.frames).into_iter().take(MOST_LISTED) {
            transmitters.set_item(mac.to_string(), frames)?;
        }
        let summary = dict!(py, transmitters: transmitters, skipped: &self.0.log.skipped, trailing_bytes: self.0.trailing_bytes());
        summary.update(source(py, self.0.format(), &self.0.log)?.as_mapping())?;
        Ok(summary)
    }

    /// The arrays, the radio, the groups and the frames left out, for one transmitter and shape.
    fn capture<'py>(
        &self,
        py: Python<'py>,
        transmitter: Option<[u8; 6]>,
        antennas: Option<(usize, usize)>,
        group: Option<usize>,
    ) -> PyResult<(Dict<'py>, Dict<'py>, Vec<Dict<'py>>, capture::Tally)> {
        let (log, choice) =
            (&self.0.log, Choice { transmitter: transmitter.map(Mac), preferred: None, antennas, group });
        let selection = py.detach(|| capture::select(&log.frames, &choice)).map_err(to_python)?;
        let frames = selection.frames();
        let view = capture::usable(log, &frames);
        let arrays = arrays(py, log, &frames, &view, frames[0].time)?;
        let series = series(py, log, &frames, &view)?;
        series.set_item("unreadable_share", self.0.unreadable_share())?;
        Ok((arrays, series, listed_groups(py, &selection.groups)?, selection.left_out))
    }

    fn times<'py>(&self, py: Python<'py>) -> Option<Bound<'py, PyArray1<f64>>> {
        let Log { frames, has_clock, .. } = &self.0.log;
        has_clock.then(|| PyArray1::from_iter(py, frames.iter().map(|frame| frame.time - frames[0].time)))
    }

    fn __len__(&self) -> usize {
        self.0.log.frames.len()
    }

    /// The stored fields of one frame: one, or for an ESP32's HT frame the legacy field and then the others.
    fn fields<'py>(&self, py: Python<'py>, index: usize) -> PyResult<Vec<Dict<'py>>> {
        let log = &self.0.log;
        let frame = log.frames.get(index).ok_or_else(|| pyo3::exceptions::PyIndexError::new_err(index))?;
        let describe = |field: Frame| {
            let (view, valid) = (View::whole(&field), field.valid_tones());
            let stored = dict!(py,
                csi: unpack(py, log, &[&field], &view)?,
                valid: PyArray1::from_iter(py, view.tones.iter().map(|tone| valid.binary_search(tone).is_ok())),
                rssi_dbm: Some(field.rssi_dbm).filter(|rssi| !rssi.is_nan()),
            );
            stored.update(radio(py, &field, &view)?.as_mapping())?;
            Ok(stored)
        };
        frame.legacy().into_iter().chain([*frame]).map(describe).collect()
    }
}

/// The arrays of new frames, and their places in the input, and their radio if it is not that of the frames before.
type Arrivals<'py> = Option<(Dict<'py>, Bound<'py, PyArray1<i64>>, Option<Dict<'py>>)>;

/// Reads a live source.
#[pyclass(module = "dorf._core.captures")]
struct Stream {
    stream: capture::Stream,
    /// The choice of group that Python was last told of.
    described: u64,
}

impl Stream {
    fn take<'py>(&mut self, py: Python<'py>, hurry: bool) -> PyResult<Arrivals<'py>> {
        let Some(batch) = self.stream.take(hurry) else { return Ok(None) };
        let is_new = std::mem::replace(&mut self.described, batch.choice) != batch.choice;
        let radio = is_new.then(|| series(py, batch.log, &batch.frames, batch.view)).transpose()?;
        let positions =
            PyArray1::from_iter(py, batch.frames.iter().map(|frame| frame.position.cast_signed()));
        Ok(Some((arrays(py, batch.log, &batch.frames, batch.view, batch.origin)?, positions, radio)))
    }
}

#[pymethods]
impl Stream {
    #[new]
    fn new(
        known: Known,
        transmitter: Option<[u8; 6]>,
        preferred: Option<[u8; 6]>,
        antennas: Option<(usize, usize)>,
    ) -> Self {
        let choice = Choice {
            transmitter: transmitter.map(Mac),
            preferred: preferred.map(Mac),
            antennas,
            group: None,
        };
        Self { stream: capture::Stream::new(overrides(known), choice), described: 0 }
    }

    fn feed<'py>(&mut self, py: Python<'py>, data: &[u8]) -> PyResult<Arrivals<'py>> {
        py.detach(|| self.stream.feed(data)).map_err(to_python)?;
        self.take(py, false)
    }

    fn feed_datagrams<'py>(
        &mut self,
        py: Python<'py>,
        datagrams: Vec<(f64, PyBackedBytes)>,
    ) -> PyResult<Arrivals<'py>> {
        datagrams.iter().for_each(|(time, payload)| self.stream.feed_datagram(*time, payload));
        self.take(py, false)
    }

    fn instead(&self) -> Option<String> {
        self.stream.instead()
    }

    fn flush<'py>(&mut self, py: Python<'py>) -> PyResult<Arrivals<'py>> {
        self.stream.flush().map_err(to_python)?;
        self.take(py, true)
    }

    fn check(&mut self) -> PyResult<()> {
        self.stream.check().map_err(to_python)
    }

    fn source<'py>(&self, py: Python<'py>) -> PyResult<Dict<'py>> {
        source(py, self.stream.format(), self.stream.log())
    }

    fn header(&self) -> &[u8] {
        &self.stream.log().header
    }

    fn skipped(&self) -> capture::Tally {
        self.stream.log().skipped.clone()
    }

    fn left_out(&self) -> capture::Tally {
        self.stream.left_out.clone()
    }
}

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add("NEXMON_CHIPS", Chip::NEXMON.map(Chip::name))?;
    rows::register(module)?;
    module.add_class::<Parser>()?;
    module.add_class::<Stream>()
}
