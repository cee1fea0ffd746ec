//! The default recogniser's features: each family's random kernels, on a trial and on an augmented copy.

use std::ops::Range;

use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;
use rayon::prelude::*;

use super::channels::{Family, MotionContext};
use super::log_spectrogram::{self, COLUMNS};
use super::ppv::{Kernel, WINDOWS, Windows, ppv};
use crate::Result;
use crate::network::Convolution;
use crate::paths::Recording;
use crate::paths::moving::MovingPaths;
use crate::series::{self, Rows};
use crate::support::pool;

/// A copy runs at this speed, or at its inverse.
const SLOWER: f64 = 0.75;
const WHOLE: Range<f64> = 0.0..f64::INFINITY;
/// The byte that stands for a mean output of 1 from a kernel on the log spectrogram.
const UNIT_OUTPUT: f32 = 64.0;

/// A family's random kernels.
pub enum FamilyKernels {
    Channels(Family, Vec<Kernel>),
    /// Each reads all rows of the log spectrogram. Its features are the roots of its mean output in equal parts of
    /// the columns.
    LogSpectrogram(Vec<Convolution>),
}

/// A recording, or an augmented copy of it.
pub struct Description {
    /// By family, kernel and window.
    pub features: Vec<u8>,
    pub log_spectrogram: Option<Rows>,
}

/// With a seed in `augment`, an augmented copy follows the recording itself. At random it is either slower, or faster
/// and cut to its motion, as it would be from a stream. Training on both copies was no more accurate on real sets.
///
/// There are log spectrograms if a family reads them.
pub fn describe(
    mut recording: Recording,
    families: &[&FamilyKernels],
    augment: Option<u64>,
) -> Result<Vec<Description>> {
    let needs_spectrogram =
        families.iter().any(|kernels| matches!(kernels, FamilyKernels::LogSpectrogram(_)));
    // Fill the OnceLock before `rayon::join`: both sides read it, and filling it inside can deadlock.
    recording.moving_bins();
    let (paths, spectrogram) = rayon::join(
        || MovingPaths::of(&recording),
        || needs_spectrogram.then(|| log_spectrogram::spectrogram(&recording)).transpose(),
    );
    let (mut versions, spectrogram) = (vec![paths?], spectrogram?);
    let needs_level = |kernels: &&FamilyKernels| matches!(kernels, FamilyKernels::Channels(family, _) if family.needs_level);
    if families.iter().any(needs_level) && recording.restore_level() {
        versions.push(MovingPaths::of(&recording)?);
    }

    let describe = |versions: &[MotionContext], seconds: Range<f64>, speed| {
        let spectrogram = || spectrogram.as_ref().expect("a family reads it");
        description(
            versions,
            || log_spectrogram::log_spectrogram(spectrogram(), &versions[0], seconds.clone(), speed),
            families,
        )
    };
    let own = contexts_of(&versions)?;
    let augmented = |mut random: ChaCha8Rng| {
        let motions = own.iter().map(MotionContext::motion_s);
        let shortest = motions.min_by(|a, b| (a.end - a.start).total_cmp(&(b.end - b.start)));
        let (seconds, speed) =
            if random.random() { (WHOLE, SLOWER) } else { (shortest.expect("a version"), 1.0 / SLOWER) };
        let copy = versions.iter().map(|paths| paths.within(seconds.clone()).augmented(speed, &mut random));
        describe(&contexts_of(&copy.collect::<Vec<_>>())?, seconds, speed)
    };
    let (first, copy) =
        rayon::join(|| describe(&own, WHOLE, 1.0), || augment.map(ChaCha8Rng::seed_from_u64).map(augmented));
    [first].into_iter().chain(copy).collect()
}

fn contexts_of(versions: &[MovingPaths]) -> Result<Vec<MotionContext<'_>>> {
    versions.iter().map(MotionContext::new).collect()
}

/// The last of `versions` has the received level.
fn description(
    versions: &[MotionContext],
    draw: impl Fn() -> Rows + Sync,
    families: &[&FamilyKernels],
) -> Result<Description> {
    let windows: Vec<_> = versions.iter().map(|context| Windows::new(&context.windows())).collect();
    let parts = families.par_iter().with_max_len(1).map(|kernels| {
        pool::checkpoint()?;
        Ok(match kernels {
            FamilyKernels::Channels(family, kernels) => {
                let version = if family.needs_level { versions.len() - 1 } else { 0 };
                let context = &versions[version];
                let antennas = family.is_per_link.then_some(&context.paths.antennas[..]);
                let features = ppv(kernels, &(family.channels)(context), antennas, &windows[version]);
                Description { features, log_spectrogram: None }
            }
            FamilyKernels::LogSpectrogram(layers) => {
                let log_spectrogram = draw();
                Description {
                    features: pooled(layers, &log_spectrogram),
                    log_spectrogram: Some(log_spectrogram),
                }
            }
        })
    });
    let (features, log_spectrograms): (Vec<_>, Vec<_>) = parts
        .collect::<Result<Vec<Description>>>()?
        .into_iter()
        .map(|part| (part.features, part.log_spectrogram))
        .unzip();
    Ok(Description {
        features: features.concat(),
        log_spectrogram: log_spectrograms.into_iter().flatten().next(),
    })
}

fn pooled(layers: &[Convolution], log_spectrogram: &Rows) -> Vec<u8> {
    let mut windows = Rows::from_shape_fn((WINDOWS, COLUMNS), |(window, column)| {
        let progress = (column as f32 + 0.5) * WINDOWS as f32 / COLUMNS as f32;
        (-2.0 * (progress - window as f32 - 0.5).powi(2)).exp()
    });
    windows.outer_iter_mut().for_each(|mut window| window /= window.sum());
    let means =
        |layer: &Convolution| series::product(windows.view(), layer.apply(log_spectrogram.view()).view());
    let roots = layers
        .iter()
        .flat_map(|layer| series::transposed(means(layer).sqrt().view()).into_raw_vec_and_offset().0);
    roots.map(|root| (UNIT_OUTPUT * root + 0.5) as u8).collect()
}
