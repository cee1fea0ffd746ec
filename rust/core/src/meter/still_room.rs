//! What the cues read when nothing moves.
//!
//! This is a noise floor estimate. At first the meter assumes the noisiest known radio, so a stream need not start
//! with stillness. It then learns only from stretches whose changes are uncorrelated from frame to frame, which is
//! true of noise and never of a person's motion.

use std::collections::VecDeque;

use super::levels::{BEND, CUES, ECHO, Levels, SLOPE};
use crate::support::statistics::quantile;

/// The limits that the still rooms of all known radios stay below.
const ASSUMED: Levels = [11.0, 7.0, 15.0, 15.0, 3.0];
/// Those of thermal noise.
const LOWEST: Levels = [2.0, 2.0, 1.5, 1.5, 1.0];
/// The slope follows a hand into a turn, but it also sees a standing person sway.
const SWAY_DB: f32 = 1.5;
/// A stretch whose bend is below this may be still.
const NOISE_LIKE_DB: f32 = 5.0;
/// A stretch is one update long, so this is 30 s.
const MEMORY: usize = 125;
/// With this many, the room is known well enough to pass [`ASSUMED`].
const KNOWN: usize = 60;
const STILL_WITHIN_DB: f32 = 3.0;
/// A machine, such as a fan, keeps the bend within `STEADY_DB` for this many stretches: three minutes.
const MACHINE: usize = 750;
const STEADY_DB: f32 = 3.0;
const STEADY_OVER: usize = 8;

/// Someone is moving when the mean of these cues is this far above the still room, or above what any is known to
/// reach, and until it has fallen by `RELEASE_DB`.
const PRESENCE_CUES: [usize; 3] = [SLOPE, BEND, ECHO];
const PRESENCE_DB: f32 = 8.0;
const LOUDEST_STILL_DB: f32 = 10.7;
const RELEASE_DB: f32 = 3.5;

/// The mean and the mean square of each cue.
#[derive(Clone, Copy)]
pub struct Stretch(Levels, Levels);

impl Stretch {
    /// `None` if most of it is missing.
    pub fn of(ticks: &[Option<Levels>]) -> Option<Self> {
        let count = ticks.iter().flatten().count();
        let mean = |order: i32| {
            std::array::from_fn(|cue| {
                ticks.iter().flatten().map(|tick| tick[cue].powi(order)).sum::<f32>() / count as f32
            })
        };
        (2 * count >= ticks.len().max(1)).then(|| Self(mean(1), mean(2)))
    }
}

pub struct StillRoom {
    stretches: VecDeque<Stretch>,
    /// The stretches since the last one that could be still.
    busy: VecDeque<Stretch>,
    means: Levels,
    limits: Levels,
}

impl Default for StillRoom {
    fn default() -> Self {
        Self {
            stretches: VecDeque::new(),
            busy: VecDeque::new(),
            means: ASSUMED.map(|limit| limit - 4.0),
            limits: ASSUMED,
        }
    }
}

impl StillRoom {
    pub fn hear(&mut self, stretch: Stretch) {
        // Once a steady machine counts as background, so does everything weaker than it.
        let has_machine = self.stretches.len() >= KNOWN && self.means[BEND] > NOISE_LIKE_DB;
        if stretch.0[BEND] < if has_machine { self.limits[BEND] } else { NOISE_LIKE_DB } {
            self.busy.clear();
            self.stretches.push_back(stretch);
        } else {
            self.busy.push_back(stretch);
            if self.busy.len() < MACHINE {
                return;
            }
            if !is_steady(self.busy.make_contiguous()) {
                self.busy.drain(..MEMORY);
                return;
            }
            self.stretches = std::mem::take(&mut self.busy);
        }
        self.stretches.drain(..self.stretches.len().saturating_sub(MEMORY));
        (0..CUES).for_each(|cue| self.learn(cue));
    }

    /// A cue's limit is the mean plus two standard deviations of its stillest stretches.
    fn learn(&mut self, cue: usize) {
        let mut means: Vec<f32> = self.stretches.iter().map(|stretch| stretch.0[cue]).collect();
        // The very lowest can be a burst of interference, which drowns every cue.
        let lowest = quantile(&mut means, 1.0 / 24.0).max(-1.0);
        let highest = (lowest + STILL_WITHIN_DB).min(quantile(&mut means, 0.5));
        let still = self.stretches.iter().filter(|stretch| stretch.0[cue] <= highest);
        let [count, sum, squares] = still.fold([0.0; 3], |[count, sum, squares], each| {
            [count + 1.0, sum + each.0[cue], squares + each.1[cue]]
        });
        let mean = sum / count;
        let limit = (mean + 2.0 * (squares / count - mean * mean).max(0.0).sqrt()).max(LOWEST[cue]);
        let limit = limit + (ASSUMED[cue] - limit) / (1 + means.len()) as f32;
        self.limits[cue] = if means.len() < KNOWN { limit.min(ASSUMED[cue]) } else { limit };
        self.means[cue] = mean.max(0.0).min(self.limits[cue]);
    }

    /// How far the strongest cue stands above its limit.
    pub fn excess(&self, levels: &Levels) -> f32 {
        let above = |cue: usize| levels[cue] - self.limits[cue] - if cue == SLOPE { SWAY_DB } else { 0.0 };
        (0..CUES).map(above).fold(f32::MIN, f32::max)
    }

    /// How far `stretch` stands above the still room, and whether someone is moving in it.
    pub fn presence(&self, stretch: Stretch, was_moving: bool) -> (f32, bool) {
        let mean = |levels: Levels| {
            PRESENCE_CUES.map(|cue| levels[cue]).iter().sum::<f32>() / PRESENCE_CUES.len() as f32
        };
        let (level, still) = (mean(stretch.0), mean(self.means));
        let is_known = self.stretches.len() >= KNOWN;
        let loudest =
            if is_known { LOUDEST_STILL_DB.max(still + 2.0 * RELEASE_DB) } else { LOUDEST_STILL_DB };
        let onset = loudest.min(still + PRESENCE_DB);
        ((level - still).max(0.0), level > if was_moving { onset - RELEASE_DB } else { onset })
    }
}

fn is_steady(stretches: &[Stretch]) -> bool {
    let mean = |part: &[Stretch]| part.iter().map(|stretch| stretch.0[BEND]).sum::<f32>() / part.len() as f32;
    let whole = mean(stretches);
    stretches.chunks_exact(STEADY_OVER).all(|part| (mean(part) - whole).abs() < STEADY_DB)
}
