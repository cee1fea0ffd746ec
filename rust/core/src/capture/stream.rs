//! A live source as one steady time series: one transmitter and shape, on one running clock.
//!
//! Each decision is taken at a frame, on the frames around it, so chunk sizes do not change the result.

use super::error::{Error, Tally};
use super::following::{Following, Home};
use super::formats::{Assembler, Board, Format};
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

pub struct Stream {
    parser: Parser,
    /// The reader for a source of datagrams, and how many it has taken.
    board: Board,
    datagrams: u64,
    choice: Choice,
    clock: RunningClock,
    /// The leading frames of the log that are on the running clock. Their time is NaN if they have none.
    timed: usize,
    /// The leading frames of the log that were handed over.
    taken: usize,
    following: Option<(Following, View)>,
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
            board: Board::new(Assembler::reordering(overrides.chip)),
            datagrams: 0,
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

    /// Takes one board's datagram, which arrived at `time`. The position of its frames is its number.
    pub fn feed_datagram(&mut self, time: f64, payload: &[u8]) {
        let log = &mut self.parser.log;
        log.position = self.datagrams;
        self.datagrams += 1;
        if let Err(reason) = self.board.add(payload, time, log) {
            log.skip(reason);
        }
    }

    /// What comes in place of the frames that are wanted, while none of those do.
    pub fn instead(&self) -> Option<String> {
        if let Some(Error::NoSuchFrames { wanted, present }) = &self.mismatch {
            return Some(format!("it was asked for frames {wanted}, and hears only {present}"));
        }
        let (Following { group, instead, .. }, _) = self.following.as_ref()?;
        let (other, rate_hz) = (*instead)?;
        Some(match (group.transmitter, other.transmitter) {
            (Some(own), Some(heard)) if own != heard => {
                format!("{own} is silent, and {heard} sends {rate_hz:.0} frames a second")
            }
            _ => format!("it now gives only frames {other}, {rate_hz:.0} a second"),
        })
    }

    /// Stops waiting for the rest of any frame.
    pub fn flush(&mut self) -> Result<(), Error> {
        self.board.flush(&mut self.parser.log);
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
            let Some((following, _)) =
                self.following.as_mut().filter(|(following, _)| following.successor.is_none())
            else {
                match self.warm_up(hurry) {
                    Some(count) if members.is_empty() => self.choose(count),
                    _ => break,
                }
                continue;
            };
            let frame = &mut self.parser.log.frames[self.taken];
            let reduced = self.choice.reduced(frame, following.group);
            let rejection =
                if frame.time.is_nan() { Some(STRAY_TIME) } else { following.group.rejects(&reduced) };
            match rejection {
                Some(reason) => *self.left_out.entry(reason).or_default() += 1,
                None => members.push(self.taken),
            }
            if !frame.time.is_nan() {
                following.watch(frame, rejection.is_none(), &self.choice);
            }
            *frame = reduced;
            self.taken += 1;
        }
        let log = &self.parser.log;
        let frames: Vec<&Frame> = members.into_iter().map(|place| &log.frames[place]).collect();
        let origin = *self.origin.get_or_insert(frames.first()?.time);
        Some(Batch { log, frames, view: &self.following.as_ref()?.1, origin, choice: self.choices })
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
        let members = |group: Group| {
            let choice = self.choice;
            held.iter()
                .map(move |frame| choice.reduced(frame, group))
                .filter(move |frame| group.rejects(frame).is_none())
        };
        let before = self.following.as_ref().map(|(following, _)| following);
        let successor =
            before.and_then(|before| before.successor).filter(|&group| members(group).next().is_some());
        match successor.map_or_else(|| self.choice.pick_merged(held, &groups), Ok) {
            Ok(group) => {
                let members: Vec<Frame> = members(group).collect();
                let view = usable(log, &members.iter().collect::<Vec<_>>());
                let preferred =
                    self.choice.preferred.map(|mac| Home { transmitter: Some(mac), rate_hz: 0.0 });
                let home = before.map_or(preferred, |before| before.home);
                (self.following, self.mismatch) = (Some((Following::new(group, home), view)), None);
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
