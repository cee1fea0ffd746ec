//! The motion meter: whether anything moves in a stream, and where each movement starts and ends.
//!
//! About four times a second it takes a look: the latest frames are cleaned and give the [`levels`] of some ticks,
//! which are held against the [`still_room`] and joined into [`movements`]. Each look is due at a time of the stream
//! and reads only the frames before it, so the result does not depend on how the frames were grouped on arrival.

mod directions;
mod filters;
mod levels;
mod movements;
mod still_room;

use std::collections::VecDeque;
use std::ops::Range;

use rayon::prelude::*;

use crate::clock::Clock;
use crate::sanitize::Channel;
use crate::support::pool;
use crate::{Error, Result};
use directions::Directions;
use levels::Measured;
use movements::Finder;
pub use movements::Movement;
use still_room::{StillRoom, Stretch};

const TICK_S: f64 = 0.02;
const LOOK_TICKS: i64 = 12;
/// A look waits for this much after its last tick. The extra one that may end a movement waits less.
const LOOK_AHEAD_S: f64 = 0.1;
const GLANCE_AHEAD_S: f64 = 0.01;
/// A look reads the frames of this time, or more up to `LONGEST_WINDOW_S` to have `WINDOW_FRAMES`.
pub const WINDOW_S: f64 = 0.72;
pub const WINDOW_FRAMES: usize = 22;
pub const LONGEST_WINDOW_S: f64 = 2.0;
const FIRST_WINDOW_S: f64 = 0.56;
/// Faster streams are thinned to between this rate and twice that.
const THINNED_HZ: f64 = 90.0;
/// The packet rate is that of this many looks.
const RATE_LOOKS: usize = 8;

/// A receiver's recent frames.
#[derive(Clone, Copy)]
pub struct Heard<'a> {
    pub channel: Channel<'a>,
    /// Seconds, never descending.
    pub times: &'a [f64],
    pub spacing_hz: f64,
}

#[derive(Clone, Default)]
pub struct Look {
    pub time_s: f64,
    /// The movements that have just ended.
    pub ended: Vec<Movement>,
    pub under_way: Option<Movement>,
    /// No movement that is still to end starts before this time.
    pub settled_s: f64,
    /// `None` for a look that was taken only to end a movement.
    pub reading: Option<Reading>,
}

/// Of several receivers, the most motion and the worst signal.
#[derive(Clone, Default)]
pub struct Reading {
    pub is_moving: bool,
    /// Above the still room.
    pub level_db: f32,
    pub rate_hz: f64,
    /// The longest time between two frames.
    pub gap_s: f64,
    pub snr_db: Option<f32>,
    /// Why the frames were not fit to measure.
    pub failure: Option<String>,
}

#[derive(Default)]
struct Receiver {
    directions: Option<Directions>,
    room: StillRoom,
    /// The latest looks' counts of frames, and the times that those took.
    counts: VecDeque<(usize, f64)>,
    last_frame_s: Option<f64>,
}

/// What each receiver measured; `None` if it had no frames.
type Measures = Vec<Option<Result<Measured>>>;

pub struct Meter {
    receivers: Vec<Receiver>,
    finder: Finder,
    start_s: f64,
    /// The first tick of the next look.
    tick: i64,
    time_s: f64,
    has_glanced: bool,
    is_moving: bool,
}

impl Meter {
    /// For a stream whose first frame comes at `start_s`. A movement ends with `pause_s` of stillness.
    pub fn new(receivers: usize, start_s: f64, pause_s: f64) -> Self {
        Self {
            receivers: (0..receivers).map(|_| Receiver::default()).collect(),
            finder: Finder::new(pause_s),
            start_s,
            tick: (start_s / TICK_S).floor() as i64,
            time_s: start_s,
            has_glanced: false,
            is_moving: false,
        }
    }

    /// The time of the next look.
    pub fn due_s(&self) -> f64 {
        self.glance().map_or_else(|| self.look_s(self.tick), |(_, time_s)| time_s)
    }

    /// The looks that are due by `until_s`, up to which each receiver's frames are complete.
    ///
    /// With `is_last` the frames have broken off: all of them are looked at, and a movement under way ends.
    pub fn advance(&mut self, heard: &[Option<Heard>], until_s: f64, is_last: bool) -> Result<Vec<Look>> {
        for (receiver, heard) in self.receivers.iter_mut().zip(heard) {
            let is_new = |heard: &Heard| {
                receiver.directions.as_ref().is_none_or(|own| {
                    !own.suit(heard.channel.tones, heard.spacing_hz, heard.channel.has_phase)
                })
            };
            if let Some(Heard { channel, spacing_hz, .. }) = heard.filter(is_new) {
                receiver.directions = Some(Directions::new(channel.tones, spacing_hz, channel.has_phase));
            }
        }
        let firsts = self.planned(heard, until_s, is_last);
        let measured = firsts.par_iter().map(|&first| {
            pool::checkpoint()
                .map(|()| self.measure(heard, first..first + LOOK_TICKS, self.look_s(first).min(until_s)))
        });
        let measured: Vec<Measures> = measured.collect::<Result<_>>()?;
        let mut looks = Vec::with_capacity(firsts.len() + 2);
        for (first, measures) in firsts.into_iter().zip(measured) {
            looks.extend(self.take_glance(heard, until_s));
            looks.push(self.take_look(heard, first, measures, until_s));
        }
        looks.extend(self.take_glance(heard, until_s));
        if is_last {
            let ended = self.finder.close().into_iter().collect();
            self.is_moving = false;
            looks.push(Look { settled_s: f64::INFINITY, ..self.look(until_s, self.tick, ended) });
        }
        Ok(looks)
    }

    fn look_s(&self, first: i64) -> f64 {
        (seconds(first + LOOK_TICKS) + LOOK_AHEAD_S).max(self.start_s + FIRST_WINDOW_S)
    }

    /// The first ticks of the looks that are due and have frames.
    fn planned(&self, heard: &[Option<Heard>], until_s: f64, is_last: bool) -> Vec<i64> {
        let (mut firsts, mut tick) = (Vec::new(), self.tick);
        loop {
            let next = |heard: &Heard| heard.times.get(before(heard.times, seconds(tick))).copied();
            let Some(next_s) = heard.iter().flatten().filter_map(next).reduce(f64::min) else {
                return firsts;
            };
            tick += ((next_s - seconds(tick)) / seconds(LOOK_TICKS)) as i64 * LOOK_TICKS;
            if if is_last { seconds(tick) } else { self.look_s(tick) } > until_s {
                return firsts;
            }
            firsts.push(tick);
            tick += LOOK_TICKS;
        }
    }

    fn measure(&self, heard: &[Option<Heard>], ticks: Range<i64>, end_s: f64) -> Measures {
        let measure = |(receiver, heard): (&Receiver, &Option<Heard>)| {
            let (Heard { channel, times, .. }, directions) = (heard.as_ref()?, receiver.directions.as_ref()?);
            let stop = times.partition_point(|&time| time <= end_s);
            times[..stop].last().filter(|&&last| last >= seconds(ticks.start))?;
            let recent = before(times, end_s - WINDOW_S);
            let first =
                recent.min(stop.saturating_sub(WINDOW_FRAMES)).max(before(times, end_s - LONGEST_WINDOW_S));
            let every = (((stop - recent.min(stop)) as f64 / WINDOW_S / THINNED_HZ) as usize).max(1);
            Some(Clock::repaired(&times[first..stop]).and_then(|mut clock| {
                clock.frames.iter_mut().for_each(|frame| *frame += first);
                let kept: Vec<bool> = (0..clock.times.len()).rev().map(|age| age % every == 0).collect();
                levels::measure(*channel, clock.filtered(&kept), directions, ticks.clone())
            }))
        };
        self.receivers.iter().zip(heard).map(measure).collect()
    }

    fn take_look(&mut self, heard: &[Option<Heard>], first: i64, measures: Measures, until_s: f64) -> Look {
        let mut ended = Vec::from_iter(self.finder.skip(first - self.tick));
        (self.tick, self.has_glanced) = (first + LOOK_TICKS, false);
        let mut reading = Reading { rate_hz: f64::INFINITY, ..Reading::default() };
        let mut is_moving = None;
        for ((receiver, heard), measured) in self.receivers.iter_mut().zip(heard).zip(&measures) {
            let times = heard.map_or(&[][..], |heard| heard.times);
            receiver.count(
                &times[before(times, seconds(first))..before(times, seconds(self.tick))],
                &mut reading,
            );
            match measured {
                Some(Ok(Measured { levels, snr_db })) => {
                    reading.snr_db = Some(reading.snr_db.map_or(*snr_db, |other| other.min(*snr_db)));
                    let Some(stretch) = Stretch::of(levels) else { continue };
                    receiver.room.hear(stretch);
                    let (level_db, moves) = receiver.room.presence(stretch, self.is_moving);
                    (reading.level_db, is_moving) =
                        (reading.level_db.max(level_db), is_moving.max(Some(moves)));
                }
                Some(Err(Error::Interrupted)) | None => {}
                Some(Err(error)) => reading.failure = Some(error.to_string()),
            }
        }
        self.is_moving = is_moving.unwrap_or(self.is_moving && reading.failure.is_none());
        for (tick, excess) in (first..).zip(self.excess(&measures, LOOK_TICKS)) {
            ended.extend(self.finder.step(tick, excess));
        }
        // A faint hand may show in one cue alone.
        let goes_on = |movement: Movement| movement.end_s > seconds(first + LOOK_TICKS / 2);
        reading.is_moving = self.is_moving || self.finder.under_way().is_some_and(goes_on);
        Look { reading: Some(reading), ..self.look(self.look_s(first).min(until_s), self.tick, ended) }
    }

    /// The ticks and the time of an extra look, if stillness would end a movement before the next look is due.
    fn glance(&self) -> Option<(Range<i64>, f64)> {
        let stop = self.tick + self.finder.ticks_to_end().filter(|_| !self.has_glanced)?;
        let time_s = (seconds(stop) + GLANCE_AHEAD_S).max(self.time_s);
        (time_s < self.look_s(self.tick)).then_some((self.tick..stop, time_s))
    }

    fn take_glance(&mut self, heard: &[Option<Heard>], until_s: f64) -> Option<Look> {
        let (ticks, time_s) = self.glance().filter(|&(_, time_s)| time_s <= until_s)?;
        self.has_glanced = true;
        let excess = self.excess(&self.measure(heard, ticks.clone(), time_s), ticks.end - ticks.start);
        // The next look measures these ticks again, with more frames after them.
        let mut finder = self.finder.clone();
        let ended = ticks.clone().zip(excess).find_map(|(tick, excess)| finder.step(tick, excess))?;
        self.finder = finder;
        Some(self.look(time_s, ticks.end, vec![ended]))
    }

    /// How far each tick stands above the still room, on the receiver where that is furthest.
    fn excess(&self, measures: &Measures, ticks: i64) -> Vec<Option<f32>> {
        let at = |tick: usize| {
            let above = |(receiver, measured): (&Receiver, &Option<Result<Measured>>)| {
                Some(receiver.room.excess(&measured.as_ref()?.as_ref().ok()?.levels[tick]?))
            };
            self.receivers.iter().zip(measures).filter_map(above).reduce(f32::max)
        };
        (0..ticks as usize).map(at).collect()
    }

    fn look(&mut self, time_s: f64, measured: i64, ended: Vec<Movement>) -> Look {
        self.time_s = time_s;
        let settled_s = self.finder.stirring_since_s().unwrap_or(seconds(measured));
        Look { time_s, ended, under_way: self.finder.under_way(), settled_s, reading: None }
    }
}

impl Receiver {
    /// Adds the frames of a look to the packet rate.
    fn count(&mut self, times: &[f64], reading: &mut Reading) {
        let Some(&last_s) = times.last() else {
            reading.rate_hz = 0.0;
            return;
        };
        let since_s = self.last_frame_s.replace(last_s);
        let steps = since_s.iter().chain(times).zip(&times[usize::from(since_s.is_none())..]);
        reading.gap_s = steps.map(|(before, after)| after - before).fold(reading.gap_s, f64::max);
        self.counts
            .push_back((times.len() - usize::from(since_s.is_none()), last_s - since_s.unwrap_or(times[0])));
        self.counts.drain(..self.counts.len().saturating_sub(RATE_LOOKS));
        let (frames, span_s) =
            self.counts.iter().fold((0, 0.0), |sum, each| (sum.0 + each.0, sum.1 + each.1));
        reading.rate_hz = reading.rate_hz.min(frames as f64 / span_s.max(TICK_S));
    }
}

fn seconds(ticks: i64) -> f64 {
    ticks as f64 * TICK_S
}

/// How many of `times` lie before `time_s`.
fn before(times: &[f64], time_s: f64) -> usize {
    times.partition_point(|&time| time < time_s)
}
