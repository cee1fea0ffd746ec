//! Banded dynamic time warping with absolute cost, for many pairs of series at once: one pair per SIMD lane.

use std::ops::Range;

use crate::Result;
use crate::support::pool;
use crate::support::simd::{Lanes, MAX_LANES, Step, kernel};

/// How many steps are warped between looks at the budget.
const CHUNK: usize = 32;

/// The cells that a path may use: step `i` of the first series meets steps `i - behind` to `i + ahead`.
#[derive(Clone, Copy)]
pub struct Band {
    lengths: (usize, usize),
    behind: usize,
    ahead: usize,
}

impl Band {
    /// `band` steps each way, widened by the difference in length so that the ends can meet.
    pub fn new(first: usize, second: usize, band: usize) -> Self {
        Self {
            lengths: (first, second),
            behind: band.saturating_add(first.saturating_sub(second)).min(first - 1),
            ahead: band.saturating_add(second.saturating_sub(first)).min(second - 1),
        }
    }

    fn width(&self) -> usize {
        self.behind + self.ahead + 1
    }

    /// The least summed cost of each pair. `first` and `second` write the steps asked of them.
    ///
    /// Returns `None` as soon as the costs are sure to sum to `budget` or more.
    pub fn costs(
        &self,
        mut first: impl FnMut(Range<usize>, &mut [Step]),
        mut second: impl FnMut(Range<usize>, &mut [Step]),
        budget: f64,
    ) -> Result<Option<[f64; MAX_LANES]>> {
        let (rows, columns) = self.lengths;
        let outside = [f32::INFINITY; MAX_LANES];
        let mut cells = vec![outside; self.width() + 1];
        cells[self.behind] = [0.0; MAX_LANES];
        let mut own = [[0.0; MAX_LANES]; CHUNK];
        // `other[k]` is step `start + k - behind`. A step beyond the series is infinitely far from any value.
        let mut other = vec![outside; CHUNK + self.width() - 1];
        let mut written = 0;
        let mut costs = [0.0; MAX_LANES];
        for start in (0..rows).step_by(CHUNK) {
            pool::checkpoint()?;
            let end = rows.min(start + CHUNK);
            first(start..end, &mut own[..end - start]);
            let needed = columns.min(end + self.ahead);
            let fresh = &mut other[written + self.behind - start..];
            fresh[..needed - written].fill([0.0; MAX_LANES]);
            second(written..needed, &mut fresh[..needed - written]);
            fresh[needed - written..].fill(outside);
            written = needed;

            let least = advance(&own[..end - start], &other, &mut cells);
            costs.iter_mut().zip(least).for_each(|(cost, least)| *cost += f64::from(least));
            if costs.iter().sum::<f64>() >= budget {
                return Ok(None);
            }
            other.copy_within(CHUNK.., 0);
        }
        let last = cells[columns + self.behind - rows];
        costs.iter_mut().zip(last).for_each(|(cost, last)| *cost += f64::from(last));
        Ok((costs.iter().sum::<f64>() < budget).then_some(costs))
    }
}

kernel! {
    /// Moves the band's `cells` on by the steps `own`. Then takes each lane's least cell out of them, so that long
    /// series keep their precision, and returns it.
    fn advance<'a>(simd: S, own: &'a [Step], other: &'a [Step], cells: &'a mut [Step]) -> Step {
        let width = cells.len() - 1;
        let far = Lanes::splat(simd, f32::INFINITY);
        let mut taken = [0.0; MAX_LANES];
        let lanes = Lanes::<S>::COUNT;
        for (step, near) in own.iter().zip(other.windows(width)) {
            // Each cell waits for the one on its left, so all the vectors of a step go side by side.
            let (mut left, mut diagonal, mut values) = ([far; MAX_LANES], [far; MAX_LANES], [far; MAX_LANES]);
            for part in 0..MAX_LANES / lanes {
                (values[part], diagonal[part]) = (Lanes::load(simd, step, part * lanes), Lanes::load(simd, &cells[0], part * lanes));
            }
            for (offset, near) in near.iter().enumerate() {
                for part in 0..MAX_LANES / lanes {
                    let above = Lanes::load(simd, &cells[offset + 1], part * lanes);
                    let cost = (values[part] - Lanes::load(simd, near, part * lanes)).abs();
                    left[part] = cost + left[part].min(diagonal[part].ordered(above).1);
                    left[part].store(&mut cells[offset], part * lanes);
                    diagonal[part] = above;
                }
            }
        }
        for lane in (0..MAX_LANES).step_by(Lanes::<S>::COUNT) {
            let mut least = Lanes::splat(simd, f32::MAX);
            for cell in cells.iter() {
                least = least.min(Lanes::load(simd, cell, lane));
            }
            for cell in cells.iter_mut() {
                (Lanes::load(simd, cell, lane) - least).store(cell, lane);
            }
            least.store(&mut taken, lane);
        }
        taken
    }
}

/// Writes the steps `range` of up to [`MAX_LANES`] series.
pub fn interleave<'a>(series: impl Iterator<Item = &'a [f32]>, range: Range<usize>, steps: &mut [Step]) {
    for (lane, series) in series.enumerate() {
        steps.iter_mut().zip(&series[range.clone()]).for_each(|(step, value)| step[lane] = *value);
    }
}

/// The DTW cost between each of the series laid end to end in `first` and its partner in `second`.
pub fn dtw(first: &[f32], second: &[f32], band: usize, out: &mut [f64]) -> Result<()> {
    use rayon::prelude::*;

    let (rows, columns) = (first.len() / out.len(), second.len() / out.len());
    let band = Band::new(rows, columns, band);
    let pairs = first.par_chunks(MAX_LANES * rows).zip(second.par_chunks(MAX_LANES * columns));
    out.par_chunks_mut(MAX_LANES).zip(pairs).try_for_each(|(out, (first, second))| {
        let costs = band.costs(
            |range, steps| interleave(first.chunks(rows), range, steps),
            |range, steps| interleave(second.chunks(columns), range, steps),
            f64::INFINITY,
        )?;
        out.copy_from_slice(&costs.unwrap_or([f64::INFINITY; MAX_LANES])[..out.len()]);
        Ok(())
    })
}
