//! The field on the sphere, equations 13 to 17: `P(s, m, n) = v(s) . d(m, n)` on an `M x 2M` grid.

use std::f64::consts::PI;

use rayon::prelude::*;

use crate::Result;
use crate::support::pool;
use crate::support::simd::kernel;

/// The sine and cosine of `(index + 1/2) pi / grid`: the polar angle of row `index`, and the azimuth of column
/// `index`.
pub fn angle(index: usize, grid: usize) -> (f64, f64) {
    ((index as f64 + 0.5) * PI / grid as f64).sin_cos()
}

/// The `2 grid^2` unit directions, row by row.
pub fn directions(grid: usize) -> Vec<[f32; 3]> {
    let direction = |row: usize, column: usize| {
        let ((sin_polar, cos_polar), (sin_azimuth, cos_azimuth)) = (angle(row, grid), angle(column, grid));
        [sin_polar * cos_azimuth, sin_polar * sin_azimuth, cos_polar].map(|part| part as f32)
    };
    (0..grid).flat_map(|row| (0..2 * grid).map(move |column| direction(row, column))).collect()
}

/// Projects each velocity on every direction. `field` holds `2 grid^2` values per velocity.
pub fn project(velocity: &[[f32; 3]], grid: usize, field: &mut [f32]) -> Result<()> {
    let directions = directions(grid);
    let axes: [Vec<f32>; 3] =
        std::array::from_fn(|axis| directions.iter().map(|direction| direction[axis]).collect());
    let steps = ((1 << 17) / directions.len()).max(1);
    field.par_chunks_mut(steps * directions.len()).zip(velocity.par_chunks(steps)).try_for_each(
        |(field, velocity)| {
            project_block(velocity, &axes, field);
            pool::checkpoint()
        },
    )
}

kernel! {
    fn project_block<'a>(_simd: S, velocity: &'a [[f32; 3]], axes: &'a [Vec<f32>; 3], field: &'a mut [f32]) {
        for (sphere, [vx, vy, vz]) in field.chunks_exact_mut(axes[0].len()).zip(velocity) {
            for (((value, x), y), z) in sphere.iter_mut().zip(&axes[0]).zip(&axes[1]).zip(&axes[2]) {
                *value = vx * x + vy * y + vz * z;
            }
        }
    }
}
