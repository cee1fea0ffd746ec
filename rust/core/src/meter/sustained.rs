//! Motion that is weak but goes on, such as a walk far from the link.
//!
//! This is a CUSUM of the level above the still room, kept between zero and its threshold. Motion begins when the sum
//! is full, and ends when it is empty.

// `benches/presence.py` set these three. Of the values tried, they find the most walking and running in `home` without
// more false motion in its empty rooms, or in the looped still rooms of `presence` at 50 and 100 Hz.

/// A level above this adds to the sum. A noisy radio's still room averages up to 2.6 dB, and would fill it in time.
const DRIFT_DB: f32 = 3.0;
/// A level counts as no higher than this. So the sum takes 2 s to fill, and a gesture or a glitch leaves no trail.
const CEILING_DB: f32 = 8.0;
const FULL_DB_S: f32 = 10.0;

#[derive(Default)]
pub struct SustainedMotion {
    sum_db_s: f32,
    is_on: bool,
}

impl SustainedMotion {
    pub fn hear(&mut self, level_db: f32, duration_s: f64) {
        let step = (level_db.min(CEILING_DB) - DRIFT_DB) * duration_s as f32;
        self.sum_db_s = (self.sum_db_s + step).clamp(0.0, FULL_DB_S);
        self.is_on = if self.is_on { self.sum_db_s > 0.0 } else { self.sum_db_s >= FULL_DB_S };
    }

    pub fn is_on(&self) -> bool {
        self.is_on
    }
}
