//! A fully connected layer with its AdamW update, for small batches.
//!
//! Behind a ReLU about half of the slopes are zero, and the update skips them. Each gradient goes from the
//! registers straight into its weight. Weights lie in square tiles in the order of use, filled out with zeros
//! that stay zero.

use std::slice::from_ref;

use ndarray::{Array1, Array2, ArrayView1, ArrayView2, ArrayViewMut2, Axis, s};
use rayon::prelude::*;

use crate::support::simd::{Lanes, Simd, kernel};

const SIDE: usize = 64;
/// A batch fills one side of a tile.
pub const MAX_TRIALS: usize = SIDE;
const MEAN_DECAY: f64 = 0.9;
const SQUARE_DECAY: f64 = 0.999;
const EPSILON: f32 = 1e-8;
/// A silent unit's mean gradient is cut off here, before it decays into the slow subnormal numbers.
const NEGLIGIBLE: f32 = 1e-30;

type Row = [f32; SIDE];

#[derive(Clone)]
#[repr(align(64))]
struct Tile([Row; SIDE]);

const ZEROS: Tile = Tile([[0.0; SIDE]; SIDE]);

/// The settings that differ between uses. The others are PyTorch's defaults.
#[derive(Clone, Copy)]
pub struct AdamW {
    pub rate: f64,
    pub weight_decay: f64,
}

/// An affine map from features to units.
pub struct Dense {
    units: usize,
    features: usize,
    steps: i32,
    blocks: Vec<Block>,
}

/// As many units as a tile has rows.
struct Block {
    /// Tiles along the features.
    weights: Vec<Tile>,
    /// The running mean and mean square of each tile's gradient.
    moments: Vec<[Tile; 2]>,
    /// The biases, and the same two moments.
    biases: [Row; 3],
}

impl Dense {
    /// From weights shaped (unit, feature), and a bias for each unit.
    pub fn new(weights: ArrayView2<f32>, biases: ArrayView1<f32>) -> Self {
        let (units, features) = weights.dim();
        let blocks = weights.axis_chunks_iter(Axis(0), SIDE).zip(biases.axis_chunks_iter(Axis(0), SIDE));
        let blocks = blocks.map(|(weights, biases)| {
            let (weights, biases) = (tiles_of(weights), tile_of(biases.insert_axis(Axis(0))).0[0]);
            let moments = vec![[ZEROS, ZEROS]; weights.len()];
            Block { weights, moments, biases: [biases, [0.0; SIDE], [0.0; SIDE]] }
        });
        Self { units, features, steps: 0, blocks: blocks.collect() }
    }

    /// The units and the features.
    pub fn dim(&self) -> (usize, usize) {
        (self.units, self.features)
    }

    /// The present weights and biases.
    pub fn parameters(&self) -> (Array2<f32>, Array1<f32>) {
        let mut weights = Array2::zeros(self.dim());
        for (mut rows, block) in weights.axis_chunks_iter_mut(Axis(0), SIDE).zip(&self.blocks) {
            for (part, tile) in rows.axis_chunks_iter_mut(Axis(1), SIDE).zip(&block.weights) {
                write(tile, part);
            }
        }
        (weights, self.blocks.iter().flat_map(|block| block.biases[0]).take(self.units).collect())
    }

    /// From (trial, feature) to (trial, unit).
    pub(super) fn forward(&self, inputs: ArrayView2<f32>) -> Array2<f32> {
        let trials = inputs.nrows();
        let columns: Vec<_> =
            inputs.axis_chunks_iter(Axis(1), SIDE).into_par_iter().map(|part| tile_of(part.t())).collect();
        let mut outputs = Array2::zeros((self.units, trials));
        let parts = outputs.axis_chunks_iter_mut(Axis(0), SIDE).into_par_iter();
        parts.zip(&self.blocks).for_each(|(part, block)| {
            let mut sums = Tile(block.biases[0].map(|bias| [bias; SIDE]));
            multiply(&block.weights, &columns, trials, &mut sums);
            write(&sums, part);
        });
        outputs.reversed_axes()
    }

    /// From the loss's slopes at the (trial, unit) outputs to those at the (trial, feature) inputs.
    pub(super) fn backward(&self, slopes: ArrayView2<f32>) -> Array2<f32> {
        let (mut earlier, slopes) = (Array2::zeros((slopes.nrows(), self.features)), tiles_of(slopes));
        earlier.axis_chunks_iter_mut(Axis(1), SIDE).into_par_iter().enumerate().for_each(|(tile, part)| {
            let mut sums = ZEROS;
            for (slopes, block) in slopes.iter().zip(&self.blocks) {
                multiply(from_ref(slopes), from_ref(&block.weights[tile]), SIDE, &mut sums);
            }
            write(&sums, part);
        });
        earlier
    }

    /// One step, from a batch's inputs and the slopes of its loss at the outputs.
    pub(super) fn update(&mut self, inputs: ArrayView2<f32>, slopes: ArrayView2<f32>, optimiser: AdamW) {
        self.steps = self.steps.saturating_add(1);
        let step = Step {
            kept: (1.0 - optimiser.rate * optimiser.weight_decay) as f32,
            size: (optimiser.rate / (1.0 - MEAN_DECAY.powi(self.steps))) as f32,
            unbias: (1.0 - SQUARE_DECAY.powi(self.steps)).sqrt().recip() as f32,
        };
        let inputs = tiles_of(inputs);
        self.blocks.par_iter_mut().zip(slopes.axis_chunks_iter(Axis(1), SIDE)).for_each(|(block, slopes)| {
            let active: Vec<_> = slopes.columns().into_iter().map(Active::of).collect();
            let totals = std::array::from_fn(|unit| active.get(unit).map_or(0.0, |active| active.total));
            descend(block, &inputs, &active, &totals, step);
        });
    }
}

/// Fills `out` from the tile's first rows and columns.
fn write(tile: &Tile, mut out: ArrayViewMut2<f32>) {
    let (rows, columns) = out.dim();
    out.assign(&ArrayView2::from(&tile.0).slice(s![..rows, ..columns]));
}

fn tiles_of(rows: ArrayView2<f32>) -> Vec<Tile> {
    rows.axis_chunks_iter(Axis(1), SIDE).map(tile_of).collect()
}

fn tile_of(values: ArrayView2<f32>) -> Tile {
    let mut tile = ZEROS;
    ArrayViewMut2::from(&mut tile.0).slice_mut(s![..values.nrows(), ..values.ncols()]).assign(&values);
    tile
}

/// The trials at which one unit's slope is not zero.
struct Active {
    count: usize,
    total: f32,
    slopes: [(u32, f32); SIDE],
}

impl Active {
    fn of<'a>(slopes: impl IntoIterator<Item = &'a f32>) -> Self {
        let mut active = Self { count: 0, total: 0.0, slopes: [(0, 0.0); SIDE] };
        for (trial, &slope) in (0..).zip(slopes) {
            active.slopes[active.count] = (trial, slope);
            active.total += slope;
            active.count += usize::from(slope != 0.0);
        }
        active
    }
}

#[derive(Clone, Copy)]
struct Step {
    kept: f32,
    size: f32,
    unbias: f32,
}

kernel! {
    /// Adds the products of pairs of tiles to the first `width` columns of `sums`.
    #[allow(clippy::needless_range_loop)]
    fn multiply<'a>(simd: S, rows: &'a [Tile], columns: &'a [Tile], width: usize, sums: &'a mut Tile) {
        const ROWS: usize = 4;
        let lanes = Lanes::<S>::COUNT;
        for (rows, columns) in rows.iter().zip(columns) {
            for group in 0..SIDE / ROWS {
                for strip in 0..width.min(SIDE).div_ceil(2 * lanes) {
                    let (first, at) = (group * ROWS, strip * 2 * lanes % SIDE);
                    let mut totals = [[Lanes::splat(simd, 0.0); 2]; ROWS];
                    for k in 0..SIDE {
                        let left = Lanes::load(simd, &columns.0[k], at);
                        let right = Lanes::load(simd, &columns.0[k], at + lanes);
                        for i in 0..ROWS {
                            let factor = left.like(rows.0[first + i][k]);
                            totals[i][0] = left.mul_add(factor, totals[i][0]);
                            totals[i][1] = right.mul_add(factor, totals[i][1]);
                        }
                    }
                    for i in 0..ROWS {
                        for half in 0..2 {
                            let (row, at) = (&mut sums.0[first + i], at + half * lanes);
                            (Lanes::load(simd, row, at) + totals[i][half]).store(row, at);
                        }
                    }
                }
            }
        }
    }
}

kernel! {
    /// Updates one block of units from (trial, feature) tiles.
    #[allow(clippy::needless_range_loop)]
    fn descend<'a>(
        simd: S,
        block: &'a mut Block,
        inputs: &'a [Tile],
        active: &'a [Active],
        bias_gradients: &'a Row,
        step: Step,
    ) {
        let Block { weights, moments, biases } = block;
        for vector in 0..SIDE / Lanes::<S>::COUNT {
            let at = vector * Lanes::<S>::COUNT;
            adamw(simd, Lanes::load(simd, bias_gradients, at), biases.each_mut(), at, step);
        }
        const MOST_VECTORS: usize = 8;
        let (lanes, zero) = (Lanes::<S>::COUNT, Lanes::splat(simd, 0.0));
        let vectors = MOST_VECTORS.min(SIDE / lanes);
        for ((weights, [means, squares]), inputs) in weights.iter_mut().zip(moments).zip(inputs) {
            for unit in 0..active.len().min(SIDE) {
                for strip in 0..SIDE / (vectors * lanes) {
                    let mut gradients = [zero; MOST_VECTORS];
                    for &(trial, slope) in &active[unit].slopes[..active[unit].count] {
                        let row = &inputs.0[trial as usize % SIDE];
                        for vector in 0..vectors {
                            let input = Lanes::load(simd, row, (strip * vectors + vector) * lanes);
                            gradients[vector] = input.mul_add(zero.like(slope), gradients[vector]);
                        }
                    }
                    for vector in 0..vectors {
                        let rows = [&mut weights.0[unit], &mut means.0[unit], &mut squares.0[unit]];
                        adamw(simd, gradients[vector], rows, (strip * vectors + vector) * lanes, step);
                    }
                }
            }
        }
    }
}

#[inline(always)]
fn adamw<S: Simd>(
    simd: S,
    gradient: Lanes<S>,
    [weights, means, squares]: [&mut Row; 3],
    at: usize,
    step: Step,
) {
    let zero = Lanes::splat(simd, 0.0);
    let mean = blend(Lanes::load(simd, means, at), gradient, MEAN_DECAY);
    let square = blend(Lanes::load(simd, squares, at), gradient * gradient, SQUARE_DECAY);
    let direction = mean / square.sqrt().mul_add(zero.like(step.unbias), zero.like(EPSILON));
    direction
        .mul_sub_from(zero.like(step.size), Lanes::load(simd, weights, at) * step.kept)
        .store(weights, at);
    mean.if_else(mean.abs().above(zero.like(NEGLIGIBLE)), zero).store(means, at);
    square.store(squares, at);
}

#[inline(always)]
fn blend<S: Simd>(old: Lanes<S>, new: Lanes<S>, decay: f64) -> Lanes<S> {
    (new - old).mul_add(old.like((1.0 - decay) as f32), old)
}
