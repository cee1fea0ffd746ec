//! `dorf._core.features`: the default recogniser's.

use dorf_core::features::ppv::{self, TAPS, TERMS};
use dorf_core::features::tracks::{Family, Tracks};
use dorf_core::paths::TOP_RATE_HZ;
use dorf_core::paths::moving::MovingPaths;
use dorf_core::{features, spectrogram};
use numpy::{IntoPyArray, PyArray1, PyArray2};
use pyo3::prelude::*;

use crate::front::{Picture, SpectrogramSettings, captures, cleaned, picture, size};
use crate::motion::Trial;
use crate::run::{sized, to_python};

fn family(name: &str) -> PyResult<Family> {
    Family::named(name).ok_or_else(|| to_python(format!("there is no family {name:?}")))
}

/// A family and its kernels.
#[pyclass(frozen, module = "dorf._core.features")]
struct Kernels(Family, Vec<ppv::Kernel>);

/// The taps, the dilation, the bias and the picks.
type Kernel = ([[f32; TAPS]; TERMS], u8, f32, [[u32; 3]; TERMS]);

#[pymethods]
impl Kernels {
    #[new]
    fn new(name: &str, kernels: Vec<Kernel>) -> PyResult<Self> {
        let kernel = |(taps, dilation, bias, picks): Kernel| ppv::Kernel {
            taps,
            dilation: dilation.into(),
            bias,
            picks,
        };
        Ok(Self(family(name)?, kernels.into_iter().map(kernel).collect()))
    }
}

/// A recording's features and its spectrograms, from one cleaning.
#[pyfunction]
fn describe<'py>(
    py: Python<'py>,
    recording: Vec<Trial>,
    families: Vec<Bound<Kernels>>,
    augment: Option<u64>,
    pictures: Vec<SpectrogramSettings>,
    restore_level: bool,
) -> PyResult<(Bound<'py, PyArray1<u8>>, Vec<Picture<'py>>)> {
    let families: Vec<_> = families.iter().map(|kernels| (kernels.get().0, &kernels.get().1[..])).collect();
    let captures = captures(&recording)?;
    let (found, pictures): (_, Vec<_>) = sized(py, size(&captures), || {
        let mut recording = cleaned(captures, TOP_RATE_HZ)?;
        let pictures =
            pictures.into_iter().map(|settings| spectrogram::spectrogram(&recording, &settings.into()));
        let pictures = pictures.collect::<dorf_core::Result<_>>()?;
        if restore_level {
            recording.restore_level();
        }
        features::describe(&MovingPaths::of(&recording)?, &families, augment).map(|found| (found, pictures))
    })?;
    Ok((found.into_pyarray(py), pictures.into_iter().map(|each| picture(py, each)).collect()))
}

/// The (track, time) series that a family's kernels read.
#[pyfunction]
fn tracks<'py>(py: Python<'py>, recording: Vec<Trial>, name: &str) -> PyResult<Bound<'py, PyArray2<f32>>> {
    let (family, captures) = (family(name)?, captures(&recording)?);
    let rows = sized(py, size(&captures), || {
        let paths = MovingPaths::of(&cleaned(captures, TOP_RATE_HZ)?)?;
        Tracks::new(&paths).map(|tracks| (family.tracks)(&tracks))
    });
    Ok(rows?.into_pyarray(py))
}

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_class::<Kernels>()?;
    module.add_function(wrap_pyfunction!(describe, module)?)?;
    module.add_function(wrap_pyfunction!(tracks, module)?)
}
