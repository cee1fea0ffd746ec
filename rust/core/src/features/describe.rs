//! The default recogniser's features: each family's random kernels, on a trial and on an augmented copy.

use std::ops::Range;

use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;
use rayon::prelude::*;

use super::picture::{self, COLUMNS};
use super::ppv::{Kernel, WINDOWS, Windows, ppv};
use super::tracks::{Family, Tracks};
use crate::Result;
use crate::network::Convolution;
use crate::paths::Recording;
use crate::paths::moving::MovingPaths;
use crate::series::{self, Rows};
use crate::support::pool;

/// A copy runs at this speed, or at its inverse.
const SLOWER: f64 = 0.75;
const WHOLE: Range<f64> = 0.0..f64::INFINITY;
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

/// A seed to `augment` with adds a copy: by even chances a slower one, or a faster one that is cut to its motion, as it
/// would be from a stream. On average over real sets, both together teach no more.
///
/// There are pictures if a family reads them.
pub fn describe(
    mut recording: Recording,
    families: &[&Kernels],
    augment: Option<u64>,
) -> Result<Vec<Description>> {
    let is_pictured = families.iter().any(|kernels| matches!(kernels, Kernels::Picture(_)));
    // Both sides read them, and a thread that waits for them may be the one that was to give them.
    recording.moving_bins();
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

    let describe = |versions: &[Tracks], seconds: Range<f64>, speed| {
        let spectrogram = || spectrogram.as_ref().expect("it is pictured");
        description(
            versions,
            || picture::picture(spectrogram(), &versions[0], seconds.clone(), speed),
            families,
        )
    };
    let own = tracks_of(&versions)?;
    let augmented = |mut random: ChaCha8Rng| {
        let motions = own.iter().map(Tracks::motion_s);
        let shortest = motions.min_by(|a, b| (a.end - a.start).total_cmp(&(b.end - b.start)));
        let (seconds, speed) =
            if random.random() { (WHOLE, SLOWER) } else { (shortest.expect("a version"), 1.0 / SLOWER) };
        let copy = versions.iter().map(|paths| paths.within(seconds.clone()).augmented(speed, &mut random));
        describe(&tracks_of(&copy.collect::<Vec<_>>())?, seconds, speed)
    };
    let (first, copy) =
        rayon::join(|| describe(&own, WHOLE, 1.0), || augment.map(ChaCha8Rng::seed_from_u64).map(augmented));
    [first].into_iter().chain(copy).collect()
}

fn tracks_of(versions: &[MovingPaths]) -> Result<Vec<Tracks<'_>>> {
    versions.iter().map(Tracks::new).collect()
}

/// The last of `versions` has the received level.
fn description(
    versions: &[Tracks],
    draw: impl Fn() -> Rows + Sync,
    families: &[&Kernels],
) -> Result<Description> {
    let windows: Vec<_> = versions.iter().map(|tracks| Windows::new(&tracks.windows())).collect();
    let parts = families.par_iter().with_max_len(1).map(|kernels| {
        pool::checkpoint()?;
        Ok(match kernels {
            Kernels::Tracks(family, kernels) => {
                let version = if family.needs_level { versions.len() - 1 } else { 0 };
                let tracks = &versions[version];
                let antennas = family.is_per_link.then_some(&tracks.paths.antennas[..]);
                let features = ppv(kernels, &(family.tracks)(tracks), antennas, &windows[version]);
                Description { features, picture: None }
            }
            Kernels::Picture(layers) => {
                let picture = draw();
                Description { features: pooled(layers, &picture), picture: Some(picture) }
            }
        })
    });
    let (features, pictures): (Vec<_>, Vec<_>) = parts
        .collect::<Result<Vec<Description>>>()?
        .into_iter()
        .map(|part| (part.features, part.picture))
        .unzip();
    Ok(Description { features: features.concat(), picture: pictures.into_iter().flatten().next() })
}

fn pooled(layers: &[Convolution], picture: &Rows) -> Vec<u8> {
    let mut windows = Rows::from_shape_fn((WINDOWS, COLUMNS), |(window, column)| {
        let progress = (column as f32 + 0.5) * WINDOWS as f32 / COLUMNS as f32;
        (-2.0 * (progress - window as f32 - 0.5).powi(2)).exp()
    });
    windows.outer_iter_mut().for_each(|mut window| window /= window.sum());
    let means = |layer: &Convolution| series::product(windows.view(), layer.apply(picture.view()).view());
    let roots = layers
        .iter()
        .flat_map(|layer| series::transposed(means(layer).sqrt().view()).into_raw_vec_and_offset().0);
    roots.map(|root| (UNIT_OUTPUT * root + 0.5) as u8).collect()
}
