//! A live source as one steady time series: one transmitter and shape, on one running clock.
//!
//! Each decision is taken at a frame, on the frames around it, so chunk sizes do not change the result.

use super::error::{Error, Tally};
use super::formats::Format;
use super::frame::Frame;
use super::log::{Log, Overrides};
use super::parser::Parser;
use super::running_clock::{RunningClock, Verdict};
use super::select::{Choice, Group, STRAY_TIME, groups};
use super::unpack::View;
use super::usable::usable;

/// The first choice of a group waits for this many frames and seconds, or for `MOST_HELD` frames.
const WARM_UP: (usize, f64) = (12, 0.25);
const MOST_HELD: usize = 512;
/// The choice is reviewed after this many seconds, or `MOST_REVIEWED` frames.
const REVIEW_S: f64 = 2.0;
const MOST_REVIEWED: usize = 8192;

/// The group that the stream follows.
struct Following {
    group: Group,
    view: View,
    /// The source's frames since the last review.
    recent: Vec<Frame>,
    /// The highest frame rate that a review has found it to have.
    best_rate_hz: f64,
    /// Whether a review has found that another group took over.
    replaced: bool,
}

pub struct Stream {
    parser: Parser,
    choice: Choice,
    clock: RunningClock,
    /// The leading frames of the log that are on the running clock. Their time is NaN if they have none.
    timed: usize,
    /// The leading frames of the log that were handed over.
    taken: usize,
    following: Option<Following>,
    /// How often a group was chosen.
    choices: u64,
    /// The time of the first frame that was handed over.
    origin: Option<f64>,
    pub left_out: Tally,
    /// Why the frames seen last were not followed.
    mismatch: Option<Error>,
}

/// New frames, at least one.
pub struct Batch<'a> {
    pub log: &'a Log,
    pub frames: Vec<&'a Frame>,
    pub view: &'a View,
    /// The time that counts as zero.
    pub origin: f64,
    /// Counts up from 1 whenever the stream turns to another group.
    pub choice: u64,
}

impl Stream {
    pub fn new(overrides: Overrides, choice: Choice) -> Self {
        Self {
            parser: Parser::live(overrides),
            choice,
            clock: RunningClock::default(),
            timed: 0,
            taken: 0,
            following: None,
            choices: 0,
            origin: None,
            left_out: Tally::new(),
            mismatch: None,
        }
    }

    pub fn log(&self) -> &Log {
        &self.parser.log
    }

    pub fn format(&self) -> Option<Format> {
        self.parser.format()
    }

    pub fn feed(&mut self, bytes: &[u8]) -> Result<(), Error> {
        self.parser.feed(bytes)
    }

    /// Stops waiting for the rest of any frame.
    pub fn flush(&mut self) -> Result<(), Error> {
        self.parser.flush()
    }

    /// Fails with the reason if the stream has never given a frame.
    pub fn check(&mut self) -> Result<(), Error> {
        match self.mismatch.clone() {
            _ if self.origin.is_some() => Ok(()),
            Some(mismatch) => Err(mismatch),
            None => self.parser.finish().and(Err(Error::NoFrames(self.left_out.clone()))),
        }
    }

    /// The frames that have become ready, up to the next change of group. With `hurry`, none is held back to
    /// see what follows it.
    pub fn take(&mut self, hurry: bool) -> Option<Batch<'_>> {
        if self.taken > 0 {
            self.parser.log.forget(self.taken);
            (self.timed, self.taken) = (self.timed - self.taken, 0);
        }
        self.set_times(hurry);
        let mut members = Vec::new();
        while self.taken < self.timed {
            let Some(following) = self.following.as_mut().filter(|following| !following.replaced) else {
                match self.warm_up(hurry) {
                    Some(count) if members.is_empty() => self.choose(count),
                    _ => break,
                }
                continue;
            };
            let frame = &self.parser.log.frames[self.taken];
            match if frame.time.is_nan() { Some(STRAY_TIME) } else { following.group.rejects(frame) } {
                Some(reason) => *self.left_out.entry(reason).or_default() += 1,
                None => members.push(self.taken),
            }
            following.watch(frame, &self.choice);
            self.taken += 1;
        }
        let log = &self.parser.log;
        let frames: Vec<&Frame> = members.into_iter().map(|place| &log.frames[place]).collect();
        let origin = *self.origin.get_or_insert(frames.first()?.time);
        Some(Batch { log, frames, view: &self.following.as_ref()?.view, origin, choice: self.choices })
    }

    fn set_times(&mut self, hurry: bool) {
        while let Some((frame, later)) = self.parser.log.frames[self.timed..].split_first_mut() {
            frame.time = match self.clock.place(frame.time, later.iter().map(|frame| frame.time), hurry) {
                Verdict::At(time) => time,
                Verdict::Stray => f64::NAN,
                Verdict::Wait => return,
            };
            self.timed += 1;
        }
    }

    /// How many of the waiting frames the next choice rests on, once they have come.
    fn warm_up(&self, hurry: bool) -> Option<usize> {
        let held = &self.parser.log.frames[self.taken..self.timed];
        let start = held.iter().map(|frame| frame.time).find(|time| !time.is_nan()).unwrap_or(f64::NAN);
        let is_warm = |&count: &usize| count == MOST_HELD || held[count - 1].time - start >= WARM_UP.1;
        (WARM_UP.0..=held.len()).find(is_warm).or(hurry.then_some(held.len()))
    }

    /// Chooses a group among the next `count` frames, or else leaves them out.
    fn choose(&mut self, count: usize) {
        let log = &self.parser.log;
        let held = &log.frames[self.taken..][..count];
        let groups = groups(held);
        match self.choice.pick(&groups) {
            Ok(group) => {
                let members: Vec<&Frame> =
                    held.iter().filter(|frame| group.rejects(frame).is_none()).collect();
                let view = usable(log, &members);
                self.following =
                    Some(Following { group, view, recent: Vec::new(), best_rate_hz: 0.0, replaced: false });
                self.choices += 1;
            }
            Err(mismatch) => {
                self.mismatch = (!groups.is_empty()).then_some(mismatch);
                *self.left_out.entry("that were not asked for or all zero").or_default() += count as u64;
                self.taken += count;
            }
        }
    }
}

impl Following {
    /// Notes any frame of the source, to learn when another group has clearly replaced this one, as when the
    /// source restarts with new settings.
    fn watch(&mut self, frame: &Frame, choice: &Choice) {
        if frame.time.is_nan() {
            return;
        }
        self.recent.push(*frame);
        let span = frame.time - self.recent[0].time;
        if span < REVIEW_S && self.recent.len() < MOST_REVIEWED {
            return;
        }
        let groups = groups(&self.recent);
        self.recent.clear();
        let rate_hz = |wanted: Group| {
            groups
                .iter()
                .find(|(group, _)| *group == wanted)
                .map_or(0.0, |(_, count)| *count as f64 / span.max(REVIEW_S))
        };
        self.best_rate_hz = self.best_rate_hz.max(rate_hz(self.group));
        let Ok(rival) = choice.pick(&groups) else { return };
        // Beacons that go on while the source stalls must not take over, least of all a neighbour's.
        let needed = if rival.transmitter == self.group.transmitter { 0.25 } else { 2.0 };
        self.replaced = rate_hz(rival) > (4.0 * rate_hz(self.group)).max(needed * self.best_rate_hz);
    }
}
