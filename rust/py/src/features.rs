//! `dorf._core.features`: the default recogniser's features, and its networks.

use dorf_core::features::channels::{Family, MotionContext};
use dorf_core::features::ppv::{self, TAPS, TERMS};
use dorf_core::features::{self, log_spectrogram};
use dorf_core::network::{self, Convolution};
use dorf_core::paths::TOP_RATE_HZ;
use dorf_core::paths::moving::MovingPaths;
use ndarray::{Array2, Axis, parallel::prelude::*};
use numpy::{IntoPyArray, PyArray1, PyArray2, PyReadonlyArray1, PyReadonlyArray2, PyReadonlyArray3};
use pyo3::prelude::*;

use crate::arrays::owned;
use crate::front::{captures, cleaned, size};
use crate::run::{awaited, sized, to_python};
use crate::trial::CoreCapture;

fn family(name: &str) -> PyResult<Family> {
    Family::named(name).ok_or_else(|| to_python(format!("there is no family {name:?}")))
}

/// The taps, the dilation, the bias and the picks.
type Kernel = ([[f32; TAPS]; TERMS], u8, f32, [[u32; 3]; TERMS]);
/// The weights, the biases, the stride and the dilation.
type Layer<'py> = (PyReadonlyArray2<'py, f32>, PyReadonlyArray1<'py, f32>, u8, u8);

fn convolution((weights, biases, stride, dilation): &Layer) -> Convolution {
    Convolution {
        weights: owned(weights),
        biases: biases.as_array().to_owned(),
        stride: (*stride).into(),
        dilation: (*dilation).into(),
    }
}

/// A family's kernels.
#[pyclass(frozen, module = "dorf._core.features")]
struct FamilyKernels(features::FamilyKernels);

#[pymethods]
impl FamilyKernels {
    #[staticmethod]
    fn on_channels(name: &str, kernels: Vec<Kernel>) -> PyResult<Self> {
        let kernel = |(taps, dilation, bias, picks): Kernel| ppv::Kernel {
            taps,
            dilation: dilation.into(),
            bias,
            picks,
        };
        Ok(Self(features::FamilyKernels::Channels(family(name)?, kernels.into_iter().map(kernel).collect())))
    }

    #[staticmethod]
    fn on_log_spectrogram(layers: Vec<Layer>) -> PyResult<Self> {
        let layers: Vec<_> = layers.iter().map(convolution).collect();
        if !layers.iter().all(|layer| layer.reads(log_spectrogram::ROWS) && layer.stride == 1) {
            return Err(to_python("the kernels do not fit the log spectrogram"));
        }
        Ok(Self(features::FamilyKernels::LogSpectrogram(layers)))
    }
}

/// A network on log spectrograms.
#[pyclass(frozen, module = "dorf._core.features")]
struct Network(network::Network);

#[pymethods]
impl Network {
    #[new]
    fn new(layers: Vec<Layer>, head: PyReadonlyArray2<f32>, biases: PyReadonlyArray1<f32>) -> PyResult<Self> {
        let (head, biases) = (head.as_array().to_owned(), biases.as_array().to_owned());
        let network = network::Network::new(
            log_spectrogram::ROWS,
            layers.iter().map(convolution).collect(),
            head,
            biases,
        );
        network.map(Self).ok_or_else(|| to_python("the network's layers do not fit together"))
    }

    /// From (trial, column, row) to (trial, class).
    fn logits<'py>(
        &self,
        py: Python<'py>,
        log_spectrograms: PyReadonlyArray3<f32>,
    ) -> PyResult<Bound<'py, PyArray2<f32>>> {
        let log_spectrograms = log_spectrograms.as_array();
        if log_spectrograms.shape()[1..] != [log_spectrogram::COLUMNS, log_spectrogram::ROWS] {
            return Err(to_python(format!(
                "{:?} is not the shape of log spectrograms",
                log_spectrograms.shape()
            )));
        }
        let mut logits = Array2::zeros((log_spectrograms.len_of(Axis(0)), self.0.classes()));
        sized(py, 50 * log_spectrograms.len(), || {
            let pairs = logits.outer_iter_mut().into_par_iter().zip(log_spectrograms.outer_iter());
            pairs.for_each(|(mut logits, log_spectrogram)| logits.assign(&self.0.logits(log_spectrogram)));
            dorf_core::support::pool::checkpoint()
        })?;
        Ok(logits.into_pyarray(py))
    }
}

type Description<'py> = (Bound<'py, PyArray1<u8>>, Option<Bound<'py, PyArray2<f32>>>);

/// The features and the log spectrogram of a recording, and of its augmented copy.
#[pyfunction]
fn describe<'py>(
    py: Python<'py>,
    recording: Vec<CoreCapture>,
    families: Vec<Bound<FamilyKernels>>,
    augment: Option<u64>,
    restore_level: bool,
) -> PyResult<Vec<Description<'py>>> {
    let families: Vec<_> = families.iter().map(|kernels| &kernels.get().0).collect();
    let captures = captures(&recording)?;
    let copies = awaited(py, size(&captures), || {
        let mut recording = cleaned(captures, TOP_RATE_HZ)?;
        if restore_level {
            recording.restore_level();
        }
        features::describe(recording, &families, augment)
    })?;
    let convert = |features::Description { features, log_spectrogram }| {
        (features.into_pyarray(py), log_spectrogram.map(|log_spectrogram| log_spectrogram.into_pyarray(py)))
    };
    Ok(copies.into_iter().map(convert).collect())
}

/// The (feature channel, time) series that a family's kernels read.
#[pyfunction]
fn channels<'py>(
    py: Python<'py>,
    recording: Vec<CoreCapture>,
    name: &str,
) -> PyResult<Bound<'py, PyArray2<f32>>> {
    let (family, captures) = (family(name)?, captures(&recording)?);
    let rows = sized(py, size(&captures), || {
        let paths = MovingPaths::of(&cleaned(captures, TOP_RATE_HZ)?)?;
        MotionContext::new(&paths).map(|context| (family.channels)(&context))
    });
    Ok(rows?.into_pyarray(py))
}

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add("LOG_SPECTROGRAM_BANDS", log_spectrogram::BANDS)?;
    module.add("LOG_SPECTROGRAM_ROWS", log_spectrogram::ROWS)?;
    module.add_class::<FamilyKernels>()?;
    module.add_class::<Network>()?;
    module.add_function(wrap_pyfunction!(describe, module)?)?;
    module.add_function(wrap_pyfunction!(channels, module)?)
}
