//! The default recogniser's features: each family's random kernels, on a trial and on its augmented copies.

use rand::SeedableRng;
use rand_chacha::ChaCha8Rng;
use rayon::prelude::*;

use super::picture::{self, COLUMNS};
use super::ppv::{Kernel, WINDOWS, ppv};
use super::tracks::{Family, Tracks};
use crate::Result;
use crate::network::Convolution;
use crate::paths::Recording;
use crate::paths::moving::MovingPaths;
use crate::series::{self, Rows};
use crate::support::pool;

/// One copy runs at this speed, and one at its inverse.
const SLOWER: f64 = 0.75;
/// The byte that stands for a mean output of 1 from a kernel on the picture.
const UNIT_OUTPUT: f32 = 64.0;

/// A family's random kernels.
pub enum Kernels {
    Tracks(Family, Vec<Kernel>),
    /// Each reads all rows of the picture. Its features are the roots of its mean output in equal parts of the columns.
    Picture(Vec<Convolution>),
}

/// A recording, or an augmented copy of it.
pub struct Description {
    /// By family, kernel and window.
    pub features: Vec<u8>,
    pub picture: Option<Rows>,
}

/// A seed to `augment` with adds a slower copy, and a faster one that is cut to its motion, as it would be from a
/// stream. There are pictures if a family reads them.
pub fn describe(
    mut recording: Recording,
    families: &[&Kernels],
    augment: Option<u64>,
) -> Result<Vec<Description>> {
    let is_pictured = families.iter().any(|kernels| matches!(kernels, Kernels::Picture(_)));
    let (paths, spectrogram) = rayon::join(
        || MovingPaths::of(&recording),
        || is_pictured.then(|| picture::spectrogram(&recording)).transpose(),
    );
    let (mut versions, spectrogram) = (vec![paths?], spectrogram?);
    let needs_level =
        |kernels: &&Kernels| matches!(kernels, Kernels::Tracks(family, _) if family.needs_level);
    if families.iter().any(needs_level) && recording.restore_level() {
        versions.push(MovingPaths::of(&recording)?);
    }

    let (own, whole) = (tracks_of(&versions)?, 0.0..f64::INFINITY);
    let mut copies = Vec::new();
    if let Some(mut random) = augment.map(ChaCha8Rng::seed_from_u64) {
        let motion =
            own.iter().map(Tracks::motion_s).min_by(|a, b| (a.end - a.start).total_cmp(&(b.end - b.start)));
        for (seconds, speed) in [(whole.clone(), SLOWER), (motion.expect("a version"), 1.0 / SLOWER)] {
            let copy =
                versions.iter().map(|paths| paths.within(seconds.clone()).augmented(speed, &mut random));
            copies.push((copy.collect::<Vec<_>>(), seconds, speed));
        }
    }
    let one = |versions: &[Tracks], seconds, speed| {
        let picture = spectrogram.as_ref().map(|each| picture::picture(each, &versions[0], seconds, speed));
        features(versions, picture.as_ref(), families).map(|features| Description { features, picture })
    };
    let others = copies.into_par_iter().map(|(copy, seconds, speed)| one(&tracks_of(&copy)?, seconds, speed));
    rayon::iter::once(()).map(|()| one(&own, whole.clone(), 1.0)).chain(others).collect()
}

fn tracks_of(versions: &[MovingPaths]) -> Result<Vec<Tracks<'_>>> {
    versions.iter().map(Tracks::new).collect()
}

/// The last of `versions` has the received level.
fn features(versions: &[Tracks], picture: Option<&Rows>, families: &[&Kernels]) -> Result<Vec<u8>> {
    let (windows, mut features): (Vec<_>, _) = (versions.iter().map(Tracks::windows).collect(), Vec::new());
    for kernels in families {
        pool::checkpoint()?;
        match kernels {
            Kernels::Tracks(family, kernels) => {
                let version = if family.needs_level { versions.len() - 1 } else { 0 };
                let tracks = &versions[version];
                let antennas = family.is_per_link.then_some(&tracks.paths.antennas[..]);
                ppv(kernels, &(family.tracks)(tracks), antennas, &windows[version], &mut features);
            }
            Kernels::Picture(layers) => {
                for layer in layers {
                    pool_outputs(&layer.apply(picture.expect("it was drawn").view()), &mut features);
                }
            }
        }
    }
    Ok(features)
}

fn pool_outputs(outputs: &Rows, features: &mut Vec<u8>) {
    let mut windows = Rows::from_shape_fn((WINDOWS, COLUMNS), |(window, column)| {
        let progress = (column as f32 + 0.5) * WINDOWS as f32 / COLUMNS as f32;
        (-2.0 * (progress - window as f32 - 0.5).powi(2)).exp()
    });
    windows.outer_iter_mut().for_each(|mut window| window /= window.sum());
    let means = series::product(outputs.t(), windows.t());
    features.extend(means.iter().map(|mean| (UNIT_OUTPUT * mean.sqrt() + 0.5) as u8));
}
