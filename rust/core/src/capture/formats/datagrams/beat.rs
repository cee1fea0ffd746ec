//! Timing frames that carry a counter and no clock.
//!
//! The network delays each datagram by a different time, and often hands over several at once. It never makes one
//! early. So a frame that was followed n beats later by one that arrived at t was captured by t - n beats:
//!
//! ```text
//! time(k) = min over j >= k of arrival(j) - (count(j) - count(k)) beat
//! ```
//!
//! Only the frames that arrive soon after k are consulted, so an uneven sender's frames are hardly moved.

use std::collections::VecDeque;

/// How long a frame waits for later ones. It adds to the delay of every event.
const HOLD_S: f64 = 0.05;
/// The first frames wait this long at most for the beat to show.
const FIRST_HOLD_S: f64 = 1.0;
/// A flood is passed on when this many frames wait.
const MOST_HELD: usize = 512;
/// Datagrams that are closer together than this came in one burst, of which the last was delayed least.
const BURST_S: f64 = 0.002;
/// The beat is measured across this many bursts, and among the latest `KEPT_BURSTS`.
const SPAN_BURSTS: usize = 8;
const KEPT_BURSTS: usize = 64;
/// A counter that steps further, or back, has restarted or belongs to a datagram that was overtaken.
const LONGEST_STEP: u8 = 64;

#[derive(Clone, Copy)]
struct Tick {
    count: f64,
    time: f64,
}

/// Holds items of one board, and gives them back in order with their times.
pub struct Beat<T> {
    held: VecDeque<(Tick, T)>,
    /// The latest arrival, with the lowest byte of its counter.
    arrived: Option<(Tick, u8)>,
    /// The last arrival of each burst.
    burst_ends: VecDeque<Tick>,
    given: Option<Tick>,
}

impl<T> Default for Beat<T> {
    fn default() -> Self {
        Self { held: VecDeque::new(), arrived: None, burst_ends: VecDeque::new(), given: None }
    }
}

impl<T> Beat<T> {
    pub fn push(&mut self, counter: u8, time: f64, item: T) {
        let mut tick = Tick { count: 0.0, time };
        if let Some((last, last_counter)) = self.arrived {
            let step =
                Some(counter.wrapping_sub(last_counter)).filter(|step| (1..=LONGEST_STEP).contains(step));
            tick.count = last.count + f64::from(step.unwrap_or(1));
            if time - last.time > BURST_S {
                self.burst_ends.push_back(last);
                self.burst_ends.drain(..self.burst_ends.len().saturating_sub(KEPT_BURSTS));
            }
        }
        self.arrived = Some((tick, counter));
        self.held.push_back((tick, item));
    }

    /// The oldest item, once it has waited long enough. With `hurry` none waits.
    pub fn pop(&mut self, hurry: bool) -> Option<(f64, T)> {
        let (first, latest) = (self.held.front()?.0, self.held.back()?.0);
        let hold_s = if self.burst_ends.len() > SPAN_BURSTS { HOLD_S } else { FIRST_HOLD_S };
        if !hurry && (0.0..=hold_s).contains(&(latest.time - first.time)) && self.held.len() < MOST_HELD {
            return None;
        }
        let beat_s = self.beat_s();
        // A pcap file's clock can step back.
        let given = self.given.filter(|given| given.time <= first.time);
        let bound = |later: &Tick| {
            // The frames in between must still come after the one that was given last.
            let room_s =
                given.map_or(beat_s, |given| (later.time - given.time) / (later.count - given.count));
            later.time - (later.count - first.count) * beat_s.min(room_s)
        };
        let soon = self.held.iter().map(|(tick, _)| tick);
        let soon = soon.take_while(|tick| (0.0..=HOLD_S).contains(&(tick.time - first.time)));
        let time = soon.map(bound).fold(first.time, f64::min);
        self.given = Some(Tick { time, ..first });
        self.held.pop_front().map(|(_, item)| (time, item))
    }

    /// The lower quartile of the measured beats, since pauses lengthen them. It is 0 before any is measured.
    fn beat_s(&self) -> f64 {
        let span = SPAN_BURSTS.min(self.burst_ends.len() / 2).max(1);
        let pairs = self.burst_ends.iter().zip(self.burst_ends.iter().skip(span));
        let mut beats: Vec<f64> =
            pairs.map(|(from, to)| (to.time - from.time) / (to.count - from.count)).collect();
        if beats.is_empty() {
            return 0.0;
        }
        let quartile = beats.len() / 4;
        beats.select_nth_unstable_by(quartile, f64::total_cmp).1.max(0.0)
    }
}
