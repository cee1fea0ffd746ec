//! A radio's 32-bit microsecond clock, which wraps every 72 minutes.

/// A reading this near to the last but one is counted from that one, in case the last was garbled.
const NEAR_US: i32 = 10_000_000;

/// Undoes the wraps.
#[derive(Default)]
pub struct WrappingClock {
    /// The last two readings, each with the microseconds since the first.
    recent: Option<[(u32, i64); 2]>,
}

impl WrappingClock {
    /// Seconds since the first reading. Each step counts as signed, since such clocks also step back.
    pub fn seconds(&mut self, microseconds: u32) -> f64 {
        let [before, last] = self.recent.unwrap_or([(microseconds, 0); 2]);
        let step = |from: (u32, i64)| microseconds.wrapping_sub(from.0).cast_signed();
        // The steps to a garbled reading and back could add up to a whole wrap.
        let from = if (-NEAR_US..NEAR_US).contains(&step(before)) { before } else { last };
        let elapsed = from.1 + i64::from(step(from));
        self.recent = Some([last, (microseconds, elapsed)]);
        elapsed as f64 / 1e6
    }
}
