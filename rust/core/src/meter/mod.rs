//! The motion meter: whether anything moves in a stream, and where each movement starts and ends.
//!
//! About four times a second it gives an update. The latest frames pass a [`screening`], are cleaned, and give the
//! [`levels`] of some ticks of 20 ms. These are compared with the [`still_room`], and endpointing joins them into
//! [`movements`]. Each update is due at a time of the stream and reads only the frames before it, so the result does
//! not depend on how the frames were grouped on arrival.
//!
//! A reading says that someone is moving if its own level is high, a movement is under way, or motion is [`sustained`].

mod directions;
mod filters;
mod levels;
mod movements;
mod screening;
mod still_room;
mod sustained;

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
use sustained::SustainedMotion;

const TICK_S: f64 = 0.02;
const UPDATE_TICKS: i64 = 12;
/// An update waits for this long after its last tick. An early endpoint check waits less.
const LOOK_AHEAD_S: f64 = 0.1;
const EARLY_LOOK_AHEAD_S: f64 = 0.01;
/// An update reads the frames of this time, or more up to `LONGEST_WINDOW_S` to have `WINDOW_FRAMES`.
pub const WINDOW_S: f64 = 0.72;
pub const WINDOW_FRAMES: usize = 22;
pub const LONGEST_WINDOW_S: f64 = 2.0;
const FIRST_WINDOW_S: f64 = 0.56;
/// The packet rate is that of this many updates.
const RATE_UPDATES: usize = 8;
/// The frames come from several channels if they switch this often within this time. One switch can be a door.
const MIXED_SWITCHES: usize = 8;
const MIXED_S: f64 = 20.0;

/// A receiver's recent frames.
#[derive(Clone, Copy)]
pub struct ReceiverFrames<'a> {
    pub channel: Channel<'a>,
    /// Seconds, never descending.
    pub times: &'a [f64],
    pub spacing_hz: f64,
}

#[derive(Clone, Default)]
pub struct MeterUpdate {
    pub time_s: f64,
    /// The movements that have just ended.
    pub ended: Vec<Movement>,
    pub under_way: Option<Movement>,
    /// No movement that is still to end starts before this time.
    pub settled_s: f64,
    /// `None` for an early endpoint check.
    pub reading: Option<MeterReading>,
}

/// Of several receivers, the most motion and the worst signal.
#[derive(Clone, Default)]
pub struct MeterReading {
    pub is_moving: bool,
    /// Above the still room.
    pub level_db: f32,
    pub rate_hz: f64,
    /// The longest time between two frames.
    pub gap_s: f64,
    pub snr_db: Option<f32>,
    /// Why the frames were not fit to measure.
    pub failure: Option<String>,
    /// Whether the frames keep switching between channels, of which only the commonest is measured.
    pub is_mixed: bool,
}

#[derive(Default)]
struct Receiver {
    directions: Option<Directions>,
    room: StillRoom,
    /// Each receiver has its own, since the highest of several still rooms' levels would look like weak motion.
    sustained: SustainedMotion,
    /// The latest updates' counts of frames, and the times that those took.
    counts: VecDeque<(usize, f64)>,
    last_frame_s: Option<f64>,
    /// The times of the latest switches between channels.
    switches: VecDeque<f64>,
}

/// What each receiver measured; `None` if it had no frames.
type Measures = Vec<Option<Result<Measured>>>;

pub struct Meter {
    receivers: Vec<Receiver>,
    finder: Finder,
    start_s: f64,
    /// The first tick of the next update.
    tick: i64,
    time_s: f64,
    has_checked_early: bool,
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
            has_checked_early: false,
            is_moving: false,
        }
    }

    /// The time of the next update.
    pub fn due_s(&self) -> f64 {
        self.early_endpoint_check().map_or_else(|| self.update_s(self.tick), |(_, time_s)| time_s)
    }

    /// The updates that are due by `until_s`, up to which each receiver's frames are complete.
    ///
    /// With `is_last` the frames have broken off: all of them are measured, and a movement under way ends.
    pub fn advance(
        &mut self,
        input: &[Option<ReceiverFrames>],
        until_s: f64,
        is_last: bool,
    ) -> Result<Vec<MeterUpdate>> {
        for (receiver, input) in self.receivers.iter_mut().zip(input) {
            let is_new = |input: &ReceiverFrames| {
                receiver.directions.as_ref().is_none_or(|own| {
                    !own.suit(input.channel.tones, input.spacing_hz, input.channel.has_phase)
                })
            };
            if let Some(ReceiverFrames { channel, spacing_hz, .. }) = input.filter(is_new) {
                receiver.directions = Some(Directions::new(channel.tones, spacing_hz, channel.has_phase));
            }
        }
        let firsts = self.planned(input, until_s, is_last);
        let measured = firsts.par_iter().map(|&first| {
            pool::checkpoint()
                .map(|()| self.measure(input, first..first + UPDATE_TICKS, self.update_s(first).min(until_s)))
        });
        let measured: Vec<Measures> = measured.collect::<Result<_>>()?;
        let mut updates = Vec::with_capacity(firsts.len() + 2);
        for (first, measures) in firsts.into_iter().zip(measured) {
            updates.extend(self.check_endpoint_early(input, until_s));
            updates.push(self.next_update(input, first, measures, until_s));
        }
        updates.extend(self.check_endpoint_early(input, until_s));
        if is_last {
            let ended = self.finder.close().into_iter().collect();
            self.is_moving = false;
            for receiver in &mut self.receivers {
                // The break is no part of the rate of the frames that follow it.
                (receiver.sustained, receiver.last_frame_s) = (SustainedMotion::default(), None);
            }
            updates.push(MeterUpdate { settled_s: f64::INFINITY, ..self.update(until_s, self.tick, ended) });
        }
        Ok(updates)
    }

    fn update_s(&self, first: i64) -> f64 {
        (seconds(first + UPDATE_TICKS) + LOOK_AHEAD_S).max(self.start_s + FIRST_WINDOW_S)
    }

    /// The first ticks of the updates that are due and have frames.
    fn planned(&self, input: &[Option<ReceiverFrames>], until_s: f64, is_last: bool) -> Vec<i64> {
        let (mut firsts, mut tick) = (Vec::new(), self.tick);
        loop {
            let next = |input: &ReceiverFrames| input.times.get(before(input.times, seconds(tick))).copied();
            let Some(next_s) = input.iter().flatten().filter_map(next).reduce(f64::min) else {
                return firsts;
            };
            tick += ((next_s - seconds(tick)) / seconds(UPDATE_TICKS)) as i64 * UPDATE_TICKS;
            if if is_last { seconds(tick) } else { self.update_s(tick) } > until_s {
                return firsts;
            }
            firsts.push(tick);
            tick += UPDATE_TICKS;
        }
    }

    fn measure(&self, input: &[Option<ReceiverFrames>], ticks: Range<i64>, end_s: f64) -> Measures {
        let measure = |(receiver, input): (&Receiver, &Option<ReceiverFrames>)| {
            let (ReceiverFrames { channel, times, .. }, directions) =
                (input.as_ref()?, receiver.directions.as_ref()?);
            let stop = times.partition_point(|&time| time <= end_s);
            times[..stop].last().filter(|&&last| last >= seconds(ticks.start))?;
            let recent = before(times, end_s - WINDOW_S);
            let first =
                recent.min(stop.saturating_sub(WINDOW_FRAMES)).max(before(times, end_s - LONGEST_WINDOW_S));
            Some(Clock::repaired(&times[first..stop]).and_then(|mut clock| {
                clock.frames.iter_mut().for_each(|frame| *frame += first);
                levels::measure(*channel, &clock, directions, ticks.clone())
            }))
        };
        self.receivers.iter().zip(input).map(measure).collect()
    }

    fn next_update(
        &mut self,
        input: &[Option<ReceiverFrames>],
        first: i64,
        measures: Measures,
        until_s: f64,
    ) -> MeterUpdate {
        let skipped = first - self.tick;
        let mut ended = Vec::from_iter(self.finder.skip(skipped));
        (self.tick, self.has_checked_early) = (first + UPDATE_TICKS, false);
        let mut reading = MeterReading { rate_hz: f64::INFINITY, ..MeterReading::default() };
        let mut is_moving = None;
        for ((receiver, input), measured) in self.receivers.iter_mut().zip(input).zip(&measures) {
            let times = input.map_or(&[][..], |input| input.times);
            receiver.count(
                &times[before(times, seconds(first))..before(times, seconds(self.tick))],
                &mut reading,
            );
            let mut heard_db = 0.0;
            match measured {
                Some(Ok(Measured { levels, snr_db, switches })) => {
                    reading.snr_db = Some(reading.snr_db.map_or(*snr_db, |other| other.min(*snr_db)));
                    if let Some(stretch) = Stretch::of(levels) {
                        receiver.room.hear(stretch);
                        let (level_db, moves) = receiver.room.presence(stretch, self.is_moving);
                        (reading.level_db, is_moving) =
                            (reading.level_db.max(level_db), is_moving.max(Some(moves)));
                        heard_db = level_db;
                        // Quick motion can look like a switch too.
                        receiver.switches.extend(switches.iter().filter(|_| !moves));
                    }
                }
                Some(Err(Error::Interrupted)) | None => {}
                Some(Err(error)) => reading.failure = Some(error.to_string()),
            }
            receiver.switches.retain(|&time| time > seconds(self.tick) - MIXED_S);
            reading.is_mixed |= receiver.switches.len() >= MIXED_SWITCHES;
            // Time that was not measured counts as still, so that a silent receiver cannot hold the motion on.
            receiver.sustained.hear(0.0, seconds(skipped));
            receiver.sustained.hear(heard_db, seconds(UPDATE_TICKS));
        }
        self.is_moving = is_moving.unwrap_or(self.is_moving && reading.failure.is_none());
        self.finder.set_rate(reading.rate_hz);
        for (tick, excess) in (first..).zip(self.excess(&measures, UPDATE_TICKS)) {
            ended.extend(self.finder.step(tick, excess));
        }
        // A faint movement can show in a single cue, which the endpointing sees and the mean of the cues does not.
        let goes_on = |movement: Movement| movement.end_s > seconds(first + UPDATE_TICKS / 2);
        reading.is_moving = self.is_moving
            || self.finder.under_way().is_some_and(goes_on)
            || self.receivers.iter().any(|receiver| receiver.sustained.is_on());
        MeterUpdate {
            reading: Some(reading),
            ..self.update(self.update_s(first).min(until_s), self.tick, ended)
        }
    }

    /// The ticks and the time of an extra measurement, if stillness would end a movement before the next update is due.
    fn early_endpoint_check(&self) -> Option<(Range<i64>, f64)> {
        let stop = self.tick + self.finder.ticks_to_end().filter(|_| !self.has_checked_early)?;
        let time_s = (seconds(stop) + EARLY_LOOK_AHEAD_S).max(self.time_s);
        (time_s < self.update_s(self.tick)).then_some((self.tick..stop, time_s))
    }

    fn check_endpoint_early(
        &mut self,
        input: &[Option<ReceiverFrames>],
        until_s: f64,
    ) -> Option<MeterUpdate> {
        let (ticks, time_s) = self.early_endpoint_check().filter(|&(_, time_s)| time_s <= until_s)?;
        self.has_checked_early = true;
        let excess = self.excess(&self.measure(input, ticks.clone(), time_s), ticks.end - ticks.start);
        // The next update measures these ticks again, with more frames after them.
        let mut finder = self.finder.clone();
        let ended = ticks.clone().zip(excess).find_map(|(tick, excess)| finder.step(tick, excess))?;
        self.finder = finder;
        Some(self.update(time_s, ticks.end, vec![ended]))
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

    fn update(&mut self, time_s: f64, measured: i64, ended: Vec<Movement>) -> MeterUpdate {
        self.time_s = time_s;
        let settled_s = self.finder.candidate_start_s().unwrap_or(seconds(measured));
        MeterUpdate { time_s, ended, under_way: self.finder.under_way(), settled_s, reading: None }
    }
}

impl Receiver {
    /// Adds the frames of an update to the packet rate.
    fn count(&mut self, times: &[f64], reading: &mut MeterReading) {
        let Some(&last_s) = times.last() else {
            reading.rate_hz = 0.0;
            return;
        };
        let since_s = self.last_frame_s.replace(last_s);
        let steps = since_s.iter().chain(times).zip(&times[usize::from(since_s.is_none())..]);
        reading.gap_s = steps.map(|(before, after)| after - before).fold(reading.gap_s, f64::max);
        self.counts
            .push_back((times.len() - usize::from(since_s.is_none()), last_s - since_s.unwrap_or(times[0])));
        self.counts.drain(..self.counts.len().saturating_sub(RATE_UPDATES));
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
