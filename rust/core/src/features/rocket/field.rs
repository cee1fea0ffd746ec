//! The features of a whole field, max-pooled over its directions, without building the field.
//!
//! Convolution is linear, so a direction's output is that direction's mix of the three filtered axes `(x, y, z)`:
//! `sin(polar) * level + cos(polar) * z`, where `level = x cos(azimuth) + y sin(azimuth)`. Three facts remove the
//! rest of the work:
//!
//! - The grid is symmetric in the sign of each axis, so the largest output lies in one octant.
//! - A direction's output passes a threshold when its column's level passes a limit set by its row: one comparison.
//! - Where even the largest output stays within the bias, all directions agree, and nothing need be counted.

use rayon::prelude::*;

use super::{Kernel, Padded, UNROLL, first_lanes, kernels_per_task};
use crate::support::pool;
use crate::support::simd::{Counts, Lanes, Simd, kernel};
use crate::{Result, sphere};

/// Vectors of time whose levels and limits are kept at once, few enough for the first-level cache.
const HELD: usize = 40;
/// Directions are counted in tiles of this many rows, by two columns and their opposites.
const ROWS: usize = 2;

struct Grid {
    /// The sine and cosine of each row's polar angle, which are also those of the first half of the azimuths.
    angles: Vec<(f32, f32)>,
    /// `1 / sin` and `cos / sin` of each row.
    row_factors: Vec<(f32, f32)>,
    /// The angles up to a quarter turn.
    octant: usize,
}

impl Grid {
    fn new(grid: usize) -> Self {
        // Repeating the last angle fills the tiles, and changes no maximum.
        let angles =
            || (0..grid.next_multiple_of(ROWS)).map(|index| sphere::angle(index.min(grid - 1), grid));
        Self {
            angles: angles().map(|(sin, cos)| (sin as f32, cos as f32)).collect(),
            row_factors: angles().map(|(sin, cos)| ((1.0 / sin) as f32, (cos / sin) as f32)).collect(),
            octant: grid.div_ceil(2),
        }
    }
}

/// The features of `velocity` (trial, link, frame), pooled over links and directions. `out` is (trial, kernel).
pub fn field_features(
    velocity: &[[f32; 3]],
    frames: usize,
    kernels: &[Kernel],
    grid: usize,
    out: &mut [[f32; 2]],
) -> Result<()> {
    let (grid, margin) = (Grid::new(grid), Padded::margin_for(kernels, frames));
    let trial_size = velocity.len() / (out.len() / kernels.len());
    let chunk = kernels_per_task(trial_size * grid.octant);
    out.par_chunks_mut(kernels.len()).zip(velocity.par_chunks(trial_size)).try_for_each(|(out, trial)| {
        let axes =
            |link: &[[f32; 3]]| [0, 1, 2].map(|axis| Padded::new(link.iter().map(|v| v[axis]), margin));
        let links: Vec<[Padded; 3]> = trial.chunks(frames).map(axes).collect();
        out.par_chunks_mut(chunk).zip(kernels.par_chunks(chunk)).try_for_each(|(out, kernels)| {
            pool_field(&links, kernels, &grid, out);
            pool::checkpoint()
        })
    })
}

kernel! {
    fn pool_field<'a>(simd: S, links: &'a [[Padded; 3]], kernels: &'a [Kernel], grid: &'a Grid, out: &'a mut [[f32; 2]]) {
        let mut counter = Counter::new(simd, grid);
        for (kernel, features) in kernels.iter().zip(out) {
            let outputs = kernel.outputs(links[0][0].frames);
            let (mut positives, mut top) = (0, Lanes::splat(simd, 0.0));
            for link in links {
                for at in (0..outputs).step_by(UNROLL * Lanes::<S>::COUNT) {
                    let [x, y, z] = [link[0].filtered(simd, kernel, at), link[1].filtered(simd, kernel, at), link[2].filtered(simd, kernel, at)];
                    for part in 0..UNROLL {
                        let mut axes = [x[part], y[part], z[part]];
                        let remaining = (outputs - at).saturating_sub(part * Lanes::<S>::COUNT);
                        if remaining < Lanes::<S>::COUNT {
                            for axis in &mut axes {
                                *axis = first_lanes(simd, *axis, remaining, 0.0);
                            }
                        }
                        let largest = largest_output(grid, axes);
                        top = top.max(largest);
                        if positives < outputs && largest.above(largest.like(kernel.bias.abs())).any(simd) {
                            counter.hold(axes, kernel.bias.abs());
                        }
                    }
                }
                // With a positive bias an output is positive unless the opposite direction's exceeds the bias.
                let (fewest, most) = counter.finish();
                positives = positives.max(if kernel.bias > 0.0 { outputs - fewest } else { most });
            }
            *features = [positives as f32 / outputs as f32, top.largest() + kernel.bias];
        }
    }
}

#[inline(always)]
fn largest_output<S: Simd>(grid: &Grid, [x, y, z]: [Lanes<S>; 3]) -> Lanes<S> {
    let (x, y, z) = (x.abs(), y.abs(), z.abs());
    let (mut level, mut output) = (x.like(0.0), x.like(0.0));
    for &(sin, cos) in &grid.angles[..grid.octant] {
        level = level.max(x.mul_add(x.like(cos), y * sin));
    }
    for &(sin, cos) in &grid.angles[..grid.octant] {
        output = output.max(z.mul_add(z.like(cos), level * sin));
    }
    output
}

/// Counts, for every direction, the outputs above a threshold.
struct Counter<'a, S: Simd> {
    simd: S,
    grid: &'a Grid,
    /// Per held vector: the level of each column of the first half, then the limit of each row.
    held: Vec<Lanes<S>>,
    count: usize,
    totals: Vec<u32>,
}

impl<'a, S: Simd> Counter<'a, S> {
    #[inline(always)]
    fn new(simd: S, grid: &'a Grid) -> Self {
        let size = grid.angles.len();
        Self {
            simd,
            grid,
            held: vec![Lanes::splat(simd, 0.0); HELD * 2 * size],
            count: 0,
            totals: vec![0; 2 * size * size],
        }
    }

    #[inline(always)]
    fn hold(&mut self, [x, y, z]: [Lanes<S>; 3], threshold: f32) {
        let size = self.grid.angles.len();
        let (levels, limits) = self.held[self.count * 2 * size..][..2 * size].split_at_mut(size);
        for (level, &(sin, cos)) in levels.iter_mut().zip(&self.grid.angles) {
            *level = x.mul_add(x.like(cos), y * sin);
        }
        for (limit, &(cosecant, cotangent)) in limits.iter_mut().zip(&self.grid.row_factors) {
            *limit = z.mul_sub_from(z.like(cotangent), z.like(threshold * cosecant));
        }
        self.count += 1;
        if self.count == HELD {
            self.flush();
        }
    }

    #[inline(always)]
    fn flush(&mut self) {
        let size = self.grid.angles.len();
        let held = &self.held[..self.count * 2 * size];
        for (tile, totals) in self.totals.as_chunks_mut::<{ 4 * ROWS }>().0.iter_mut().enumerate() {
            let (row, column) = (tile / (size / 2) * ROWS, tile % (size / 2) * 2);
            let mut counts = [[Counts::zero(self.simd); 4]; ROWS];
            for vector in held.chunks_exact(2 * size) {
                let levels = [vector[column], vector[column + 1], -vector[column], -vector[column + 1]];
                for (counts, &limit) in counts.iter_mut().zip(&vector[size + row..size + row + ROWS]) {
                    for (count, level) in counts.iter_mut().zip(levels) {
                        count.add(level.above(limit));
                    }
                }
            }
            for (totals, counts) in totals.as_chunks_mut::<4>().0.iter_mut().zip(counts) {
                for (total, count) in totals.iter_mut().zip(Counts::small_totals(counts)) {
                    *total += count;
                }
            }
        }
        self.count = 0;
    }

    /// The lowest and the highest count of any direction. Starts the count again.
    #[inline(always)]
    fn finish(&mut self) -> (usize, usize) {
        if self.count > 0 {
            self.flush();
        }
        let (fewest, most) =
            self.totals.iter().fold((u32::MAX, 0), |(low, high), &total| (low.min(total), high.max(total)));
        self.totals.fill(0);
        (fewest as usize, most as usize)
    }
}
