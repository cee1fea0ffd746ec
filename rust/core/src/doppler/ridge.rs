//! The ridge of a spectrogram: the path of strong peaks that jumps least, by Viterbi's algorithm.
//!
//! Up to [`MAX_LANES`] spectrograms go through side by side, one in each lane.

use crate::support::simd::{MAX_LANES, Step, kernel};

kernel! {
    /// Per spectrum, the position of each lane's best path. `scores` is shaped (spectrum, position) and is used up.
    /// A path collects the scores that it passes, and pays `jump_cost` per position that it moves.
    pub(super) fn ridges<'a>(_simd: S, scores: &'a mut [Step], width: usize, jump_cost: f32) -> Vec<Step> {
        let mut best = vec![[0.0; MAX_LANES]; width];
        for row in scores.chunks_exact_mut(width) {
            let mut reach = [f32::MIN; MAX_LANES];
            for (score, best) in row.iter_mut().zip(&mut best) {
                *score = std::array::from_fn(|lane| score[lane] + best[lane]);
                reach = step_on(reach, score, jump_cost);
                *best = reach;
            }
            for best in best.iter_mut().rev() {
                reach = step_on(reach, best, jump_cost);
                *best = reach;
            }
        }

        let mut path: Vec<Step> = Vec::with_capacity(scores.len() / width);
        for row in scores.chunks_exact(width).rev() {
            let (next, cost) = path.last().map_or(([0.0; MAX_LANES], 0.0), |&next| (next, jump_cost));
            let (mut top, mut chosen) = ([f32::MIN; MAX_LANES], [0.0; MAX_LANES]);
            for (position, score) in row.iter().enumerate() {
                let position = position as u32 as f32;
                for lane in 0..MAX_LANES {
                    let total = score[lane] - cost * (next[lane] - position).abs();
                    chosen[lane] = if total > top[lane] { position } else { chosen[lane] };
                    top[lane] = larger(total, top[lane]);
                }
            }
            path.push(chosen);
        }
        path.reverse();
        path
    }
}

/// The best of staying at `here`, and of coming from one position away.
#[inline(always)]
fn step_on(from: Step, here: &Step, jump_cost: f32) -> Step {
    std::array::from_fn(|lane| larger(from[lane] - jump_cost, here[lane]))
}

/// `f32::max` spends instructions on NaN.
#[inline(always)]
pub(super) fn larger(a: f32, b: f32) -> f32 {
    if a > b { a } else { b }
}
