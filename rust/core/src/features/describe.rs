//! The default recogniser's features: random kernels on each family of tracks, for a trial and its augmented copies.

use rand::SeedableRng;
use rand_chacha::ChaCha8Rng;
use rayon::prelude::*;

use super::ppv::{Kernel, ppv};
use super::tracks::{Family, Tracks};
use crate::Result;
use crate::paths::moving::MovingPaths;
use crate::support::pool;

/// One copy runs at this speed, and one at its inverse.
const SLOWER: f64 = 0.75;

/// The features by copy, family, kernel and window. A seed to `augment` with adds a slower copy, and a faster one
/// that is cut to its motion, as it would be from a stream.
pub fn describe(
    paths: &MovingPaths,
    families: &[(Family, &[Kernel])],
    augment: Option<u64>,
) -> Result<Vec<u8>> {
    let own = Tracks::new(paths)?;
    let mut copies = Vec::new();
    if let Some(mut random) = augment.map(ChaCha8Rng::seed_from_u64) {
        copies.push(paths.clone().augmented(SLOWER, &mut random));
        copies.push(paths.within(own.motion_s()).augmented(1.0 / SLOWER, &mut random));
    }
    let others =
        || copies.par_iter().map(|copy| features(&Tracks::new(copy)?, families)).collect::<Result<Vec<_>>>();
    let (own, others) = rayon::join(|| features(&own, families), others);
    Ok([own?, others?.concat()].concat())
}

fn features(tracks: &Tracks, families: &[(Family, &[Kernel])]) -> Result<Vec<u8>> {
    let (windows, mut out) = (tracks.windows(), Vec::new());
    for (family, kernels) in families {
        pool::checkpoint()?;
        let antennas = family.is_per_link.then_some(&tracks.paths.antennas[..]);
        ppv(kernels, &(family.tracks)(tracks), antennas, &windows, &mut out);
    }
    Ok(out)
}
