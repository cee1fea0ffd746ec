//! The delay transform as a plain sum, with time in the SIMD lanes.
//!
//! For few tones or few bins this beats an FFT, which must first turn the array round. Opposite tones share their
//! cosines and sines, and so do opposite bins. Half a transform away, only the odd tones change sign. That leaves an
//! eighth of the products.

use std::collections::BTreeMap;
use std::f64::consts::TAU;

use ndarray::{ArrayView2, ArrayViewMut2};

use crate::Complex32;
use crate::support::simd::{Lanes, MAX_LANES, Simd, kernel};

/// The sum is the faster while it has at most this many terms per point of the FFT.
const TERMS_PER_POINT: usize = 24;
/// Families of bins that are summed at once, each over [`VECTORS`] vectors of time.
const FAMILIES: usize = 3;
const VECTORS: usize = 4;
/// How many of those tiles of time are read from a row before the next, so that the prefetcher can follow.
const TILES: usize = 2;

/// A tone's place up to half the size, with the rows that lie there and opposite.
type Pair = (usize, [Option<usize>; 2]);
/// The rows of the bins `b`, `-b`, `size / 2 - b` and `size / 2 + b`.
type Family = [Vec<usize>; 4];
type Tile<S> = [Lanes<S>; VECTORS];

pub(super) struct DirectSum {
    /// The `evens` even places first.
    tones: Vec<Pair>,
    evens: usize,
    families: Vec<Family>,
    /// Per group of families, then per pair of tones: each family's cosine, and each one's sine.
    factors: Vec<[[f32; FAMILIES]; 2]>,
}

impl DirectSum {
    /// From the places `slots` to the places `bins` of a transform of `size`; `None` if an FFT is faster.
    pub fn new(slots: &[usize], bins: &[usize], size: usize) -> Option<Self> {
        let fold = |place: usize| (place.min(size - place), usize::from(2 * place > size));
        let mut tones: BTreeMap<usize, [Option<usize>; 2]> = BTreeMap::new();
        for (row, (place, side)) in slots.iter().copied().map(fold).enumerate() {
            tones.entry(place).or_default()[side] = Some(row);
        }
        let mut families: BTreeMap<usize, Family> = BTreeMap::new();
        for (row, (place, side)) in bins.iter().copied().map(fold).enumerate() {
            let is_far = size.is_multiple_of(2) && 4 * place > size;
            let (place, member) = if is_far { (size / 2 - place, 2 + side) } else { (place, side) };
            families.entry(place).or_default()[member].push(row);
        }
        if tones.len() * families.len() > TERMS_PER_POINT * size {
            return None;
        }
        let mut tones: Vec<Pair> = tones.into_iter().collect();
        tones.sort_by_key(|tone| tone.0 % 2);
        let (places, families): (Vec<usize>, Vec<Family>) = families.into_iter().unzip();

        let turn = |step: usize| (TAU * step as f64 / size as f64).sin_cos();
        let scaled = |(sin, cos): (f64, f64)| [cos, sin].map(|part| (part / slots.len() as f64) as f32);
        let circle: Vec<[f32; 2]> = (0..size).map(turn).map(scaled).collect();
        let mut factors = Vec::new();
        for group in places.chunks(FAMILIES) {
            factors.extend(tones.iter().map(|tone| {
                let turns: [_; FAMILIES] = std::array::from_fn(|at| {
                    group.get(at).map_or([0.0; 2], |bin| circle[tone.0 * bin % size])
                });
                [0, 1].map(|kind| turns.map(|turn| turn[kind]))
            }));
        }
        Some(Self { evens: tones.partition_point(|tone| tone.0 % 2 == 0), tones, families, factors })
    }

    /// Transforms (tone, time) into (bin, time).
    pub fn apply(&self, csi: ArrayView2<Complex32>, mut out: ArrayViewMut2<Complex32>) {
        let csi: Vec<&[Complex32]> = csi.rows().into_iter().flat_map(|series| series.to_slice()).collect();
        let mut out: Vec<&mut [Complex32]> =
            out.rows_mut().into_iter().flat_map(|series| series.into_slice()).collect();
        let out = out.iter_mut().map(|series| bytemuck::cast_slice_mut(series)).collect();
        sum(self, csi.into_iter().map(bytemuck::cast_slice).collect(), out);
    }
}

kernel! {
    /// The rows hold real and imaginary parts in turn.
    fn sum<'a>(simd: S, plan: &'a DirectSum, csi: Vec<&'a [f32]>, out: Vec<&'a mut [f32]>) {
        let (width, count, mut out) = (VECTORS * Lanes::<S>::COUNT, plan.tones.len(), out);
        // Per tile, then per pair of tones: their sum, and j times their difference.
        let mut folds = vec![[[Lanes::splat(simd, 0.0); VECTORS]; 2]; TILES * count];
        for start in (0..csi[0].len()).step_by(TILES * width) {
            let tiles = (start..csi[0].len().min(start + TILES * width)).step_by(width);
            for (pair, (_, rows)) in plan.tones.iter().enumerate() {
                for (tile, at) in tiles.clone().enumerate() {
                    let [here, opposite] = rows.map(|row| row.map_or(&[][..], |row| &csi[row][at..]));
                    let (here, opposite) = (load(simd, here), load(simd, opposite));
                    let (mut sum, mut difference) = (here, here);
                    for part in 0..VECTORS {
                        (sum[part], difference[part]) = (here[part] + opposite[part], here[part] - opposite[part]);
                    }
                    folds[tile * count + pair] = [sum, times_j(simd, &difference)];
                }
            }
            for (families, factors) in plan.families.chunks(FAMILIES).zip(plan.factors.chunks_exact(count)) {
                for (folds, at) in folds.chunks_exact(count).zip(tiles.clone()) {
                    let (folds, factors) = (folds.split_at(plan.evens), factors.split_at(plan.evens));
                    let cosines = [products(simd, folds.0, factors.0, 0), products(simd, folds.1, factors.1, 0)];
                    let sines = [products(simd, folds.0, factors.0, 1), products(simd, folds.1, factors.1, 1)];
                    for (index, family) in families.iter().enumerate() {
                        let mut members = [cosines[0][index]; 4];
                        for part in 0..VECTORS {
                            let (even, odd) = (cosines[0][index][part], cosines[1][index][part]);
                            let (near, far) = (even + odd, even - odd);
                            let (even, odd) = (sines[0][index][part], sines[1][index][part]);
                            let (near_sine, far_sine) = (even + odd, odd - even);
                            (members[0][part], members[1][part]) = (near + near_sine, near - near_sine);
                            (members[2][part], members[3][part]) = (far + far_sine, far - far_sine);
                        }
                        for (rows, tile) in family.iter().zip(&members) {
                            for &row in rows {
                                store(tile, &mut out[row][at..]);
                            }
                        }
                    }
                }
            }
        }
    }
}

#[inline(always)]
fn products<S: Simd>(
    simd: S,
    folds: &[[Tile<S>; 2]],
    factors: &[[[f32; FAMILIES]; 2]],
    kind: usize,
) -> [Tile<S>; FAMILIES] {
    let mut sums = [[Lanes::splat(simd, 0.0); VECTORS]; FAMILIES];
    for (fold, factors) in folds.iter().zip(factors) {
        for (part, value) in fold[kind].iter().enumerate() {
            for (sums, &factor) in sums.iter_mut().zip(&factors[kind]) {
                sums[part] = value.mul_add(value.like(factor), sums[part]);
            }
        }
    }
    sums
}

#[inline(always)]
fn times_j<S: Simd>(simd: S, tile: &Tile<S>) -> Tile<S> {
    let mut turned = *tile;
    if Lanes::<S>::COUNT == 1 {
        turned.as_chunks_mut().0.iter_mut().for_each(|value| *value = [-value[1], value[0]]);
    } else {
        let signs = Lanes::load(simd, [[-1.0, 1.0]; MAX_LANES / 2].as_flattened(), 0);
        for vector in &mut turned {
            *vector = vector.swap_pairs() * signs;
        }
    }
    turned
}

/// The start of `values`, with zeros past their end.
#[inline(always)]
fn load<S: Simd>(simd: S, values: &[f32]) -> Tile<S> {
    let (lanes, mut tile) = (Lanes::<S>::COUNT, [Lanes::splat(simd, 0.0); VECTORS]);
    let whole = values.get(..VECTORS * lanes);
    for (part, vector) in tile.iter_mut().enumerate() {
        if let Some(whole) = whole {
            *vector = Lanes::load(simd, whole, part * lanes);
        } else if part * lanes < values.len() {
            *vector = Lanes::load_partial(simd, &values[part * lanes..]);
        }
    }
    tile
}

#[inline(always)]
fn store<S: Simd>(tile: &Tile<S>, values: &mut [f32]) {
    let lanes = Lanes::<S>::COUNT;
    if let Some(whole) = values.get_mut(..VECTORS * lanes) {
        for (part, vector) in tile.iter().enumerate() {
            vector.store(whole, part * lanes);
        }
    } else {
        for (part, vector) in values.chunks_mut(lanes).zip(tile) {
            vector.store_partial(part);
        }
    }
}
