//! Where movements start and end, from how far each tick stands above the still room.

use super::{TICK_S, seconds};

/// A movement lasts while its ticks stand this high, and within `BELOW_PEAK_DB` of its peak: the sway after a strong
/// movement is no part of it.
const HOLD_DB: f32 = 2.0;
const BELOW_PEAK_DB: f32 = 18.0;
/// The peak of a long movement is forgotten by this much each tick.
const PEAK_FALL_DB: f32 = 0.04;
/// The filters draw out the end of a strong movement, so a tick must also be this close to the last few.
const RINGING_DB: f32 = 10.0;
const RINGING_TICKS: usize = 8;
/// It counts once this many ticks stand this high, less `LAPSE` for each lower one between them. A jump of the
/// channel is briefer, and peaks of noise lie further apart.
const ONSET_DB: f32 = 4.0;
const ONSET_TICKS: f32 = 14.0;
const LAPSE: f32 = 0.3;
/// Below this rate a peak of noise lasts longer, so each tick counts for less. `benches/presence.py` set it.
const FULL_WEIGHT_HZ: f64 = 20.0;
/// Missing frames are no proof of stillness, so they count for less.
const MISSING_WEIGHT: f32 = 0.3;

#[derive(Clone, Copy)]
pub struct Movement {
    pub start_s: f64,
    pub end_s: f64,
    /// Its height above the still room, summed over its time, in decibel seconds.
    pub strength: f32,
}

#[derive(Clone, Copy)]
struct Open {
    movement: Movement,
    peak_db: f32,
    high_ticks: f32,
    still_ticks: f32,
}

#[derive(Clone)]
pub struct Finder {
    pause_ticks: f32,
    /// What a high tick counts towards the onset.
    weight: f32,
    open: Option<Open>,
    lately_db: [f32; RINGING_TICKS],
}

impl Finder {
    /// A movement ends with `pause_s` of stillness.
    pub fn new(pause_s: f64) -> Self {
        Self {
            pause_ticks: (pause_s / TICK_S).round().max(1.0) as f32,
            weight: 1.0,
            open: None,
            lately_db: [0.0; RINGING_TICKS],
        }
    }

    /// Takes the frame rate of the ticks to come, which is 0 if it is unknown.
    pub fn set_rate(&mut self, rate_hz: f64) {
        self.weight = if rate_hz > 0.0 { (rate_hz / FULL_WEIGHT_HZ).min(1.0) as f32 } else { 1.0 };
    }

    /// Takes the next tick, which is `None` if its frames are missing, and gives the movement that it completes.
    pub fn step(&mut self, tick: i64, excess_db: Option<f32>) -> Option<Movement> {
        let least_db = self.open.map_or(HOLD_DB, |open| HOLD_DB.max(open.peak_db - BELOW_PEAK_DB));
        let least_db = self.lately_db.iter().fold(least_db, |least, earlier| least.max(earlier - RINGING_DB));
        self.lately_db.rotate_left(1);
        self.lately_db[RINGING_TICKS - 1] = excess_db.unwrap_or(0.0);
        let Some(excess_db) = excess_db.filter(|&excess| excess > least_db) else {
            return self.rest(if excess_db.is_some() { 1.0 } else { MISSING_WEIGHT });
        };
        let start_s = seconds(tick);
        let movement = Movement { start_s, end_s: start_s, strength: 0.0 };
        let open =
            self.open.get_or_insert(Open { movement, peak_db: 0.0, high_ticks: 0.0, still_ticks: 0.0 });
        open.movement.end_s = start_s + TICK_S;
        open.movement.strength += excess_db * TICK_S as f32;
        open.peak_db = excess_db.max(open.peak_db - PEAK_FALL_DB);
        if open.high_ticks < ONSET_TICKS {
            let earlier = (open.high_ticks - LAPSE * open.still_ticks).max(0.0);
            open.high_ticks = earlier + if excess_db > ONSET_DB { self.weight } else { 0.0 };
        }
        open.still_ticks = 0.0;
        None
    }

    /// Passes over `ticks` without frames.
    pub fn skip(&mut self, ticks: i64) -> Option<Movement> {
        self.rest(ticks as f32 * MISSING_WEIGHT)
    }

    /// Ends the movement that is under way.
    pub fn close(&mut self) -> Option<Movement> {
        let movement = self.under_way();
        self.open = None;
        movement
    }

    pub fn under_way(&self) -> Option<Movement> {
        self.open.filter(|open| open.high_ticks >= ONSET_TICKS).map(|open| open.movement)
    }

    /// When something began that is a movement, or may yet become one.
    pub fn candidate_start_s(&self) -> Option<f64> {
        self.open.map(|open| open.movement.start_s)
    }

    /// How many more still ticks would end the movement that is under way.
    pub fn ticks_to_end(&self) -> Option<i64> {
        self.under_way().and(self.open).map(|open| (self.pause_ticks - open.still_ticks).ceil() as i64)
    }

    fn rest(&mut self, ticks: f32) -> Option<Movement> {
        let open = self.open.as_mut()?;
        open.still_ticks += ticks;
        if open.still_ticks >= self.pause_ticks { self.close() } else { None }
    }
}
