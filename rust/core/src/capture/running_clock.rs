//! One clock that never runs backwards, over a source that restarts, reorders frames and garbles timestamps.

/// A step back of less than this is a late frame, never a restart.
const LATE_S: f64 = 0.05;
/// A step forward of more than this is believed only if the next frames agree.
const SUSPECT_S: f64 = 1.0;
/// How many following frames are consulted for that.
const LOOKAHEAD: usize = 3;
/// A step forward of more than this is a new clock, not a stall.
const LONGEST_STALL_S: f64 = 300.0;
/// The gap left at a restart, so that the two sides are not taken for one motion.
const RESTART_GAP_S: f64 = 1.0;

pub enum Verdict {
    At(f64),
    Stray,
    /// The following frames must decide.
    Wait,
}

#[derive(Default)]
pub struct RunningClock {
    /// The source's time of the last frame that was placed.
    last: Option<f64>,
    /// Running time minus the source's time.
    offset: f64,
}

impl RunningClock {
    /// Places a frame stamped `time`, before frames stamped `later`. With `hurry` it never waits.
    pub fn place(&mut self, time: f64, later: impl ExactSizeIterator<Item = f64>, hurry: bool) -> Verdict {
        let last = self.last.unwrap_or(time);
        let step = time - last;
        if (-LATE_S..0.0).contains(&step) {
            return Verdict::Stray;
        }
        if !(0.0..=SUSPECT_S).contains(&step) {
            let enough = later.len() >= LOOKAHEAD;
            let sides_with_last =
                |next: f64| next >= last && next - last < (next - time).abs().min(SUSPECT_S);
            if later.take(LOOKAHEAD).any(sides_with_last) {
                return Verdict::Stray;
            }
            if !enough && !hurry {
                return Verdict::Wait;
            }
            if !(0.0..=LONGEST_STALL_S).contains(&step) {
                self.offset += RESTART_GAP_S - step;
            }
        }
        self.last = Some(time);
        Verdict::At(time + self.offset)
    }
}
