//! Which column of numbers is the clock, and in what unit.

use super::decision::{CLEAR, Candidate, Decision};
use super::names::Name;
use crate::capture::error::Error;
use crate::capture::wrapping_clock::WrappingClock;

/// The frame rates that people record at. Rates beyond them grow unlikely, fast ones more quickly than slow ones.
const RATES_HZ: (f64, f64) = (5.0, 2000.0);
/// Seconds since 1970, from 2001 to 2096.
const DATES: std::ops::Range<f64> = 1e9..4e9;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Unit {
    Seconds,
    Milliseconds,
    Microseconds,
    Nanoseconds,
    /// Seconds that start again after this many, as the time of day does.
    OfCycle(u32),
}

impl Unit {
    /// Each with the words that name it. The first is its value of the option `time_unit`.
    const ALL: [(Self, &[&str]); 4] = [
        (Self::Nanoseconds, &["ns", "nsec", "nanos", "nanoseconds"]),
        (Self::Microseconds, &["us", "µs", "μs", "usec", "micros", "microseconds", "tsf", "low"]),
        (Self::Milliseconds, &["ms", "msec", "millis", "milliseconds"]),
        (Self::Seconds, &["s", "sec", "secs", "seconds"]),
    ];

    fn per_second(self) -> f64 {
        match self {
            Self::Seconds | Self::OfCycle(_) => 1.0,
            Self::Milliseconds => 1e3,
            Self::Microseconds => 1e6,
            Self::Nanoseconds => 1e9,
        }
    }

    fn describe(self) -> &'static str {
        match self {
            Self::Seconds => "in seconds",
            Self::Milliseconds => "in milliseconds",
            Self::Microseconds => "in microseconds",
            Self::Nanoseconds => "in nanoseconds",
            Self::OfCycle(_) => "as the time of day",
        }
    }

    fn named(name: &Name) -> Option<Self> {
        Self::ALL.into_iter().find(|(_, words)| name.is_time() && name.has(words)).map(|(unit, _)| unit)
    }
}

/// What makes one clock better than another, the weightiest first.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Rank {
    has_fraction: bool,
    runs: bool,
    has_clear_unit: bool,
    is_the_radios: bool,
    ticks: usize,
    is_named: bool,
}

/// A column that may be a clock.
pub struct Series {
    /// The value of the option `clock` that selects it, as its name does too.
    pub label: String,
    pub name: Name,
    pub readings: Vec<f64>,
    /// Known for dates and times of day.
    pub unit: Option<Unit>,
}

impl Series {
    /// The usual step between the readings, if they run forward as a clock does. Pauses do not count.
    fn step(&self) -> Option<f64> {
        let mut steps: Vec<f64> = self.readings.windows(2).map(|pair| pair[1] - pair[0]).collect();
        let all = steps.len();
        steps.retain(|step| (0.0..f64::INFINITY).contains(step));
        steps.sort_by(f64::total_cmp);
        // A coarse clock stands still between its ticks, which are no pauses.
        let kept = steps.len() - if *steps.get(steps.len() / 2)? == 0.0 { 0 } else { (steps.len() + 6) / 12 };
        (10 * steps.len() >= 8 * all).then(|| steps[..kept].iter().sum::<f64>() / kept as f64)
    }

    fn steps_where(&self, is_meant: fn(f64) -> bool) -> usize {
        self.readings.windows(2).filter(|pair| is_meant(pair[1] - pair[0])).count()
    }

    fn is_whole(&self) -> bool {
        self.readings.iter().all(|reading| reading.fract() == 0.0)
    }

    /// The log-odds of each unit, from the name, the date that the readings would be, and the rate.
    fn units(&self) -> Vec<Candidate<Unit>> {
        if let Some(unit) = self.unit {
            return vec![Candidate { value: unit, score: 0.0, options: Vec::new() }];
        }
        let scored = |(unit, words): (Unit, &[&str])| {
            let rate_hz = unit.per_second() / self.step().unwrap_or(f64::NAN);
            let unlikely = 3.2 * (RATES_HZ.0 / rate_hz).log10().max(0.0)
                + 10.0 * (rate_hz / RATES_HZ.1).log10().max(0.0);
            let is_date = rate_hz > 0.01
                && self.readings.first().is_some_and(|first| DATES.contains(&(first / unit.per_second())));
            let prior = match unit {
                _ if Unit::named(&self.name) == Some(unit) => 80.0,
                _ if is_date => 12.0,
                Unit::Seconds if !self.is_whole() => 2.0,
                Unit::Microseconds if self.name.is_radio_time() => 3.5,
                Unit::Nanoseconds => -2.0,
                _ => 0.0,
            };
            Candidate::new(unit, prior - unlikely.min(40.0) as f32, "time_unit", words[0])
        };
        Unit::ALL.into_iter().map(scored).collect()
    }

    /// How good a clock it is, if it is one: by its name, or else by rising at a likely rate in nearly every row.
    fn rank(&self, has_unit: bool, has_fraction: bool) -> Option<Rank> {
        let mut odds: Vec<f32> = self.units().iter().map(|unit| unit.score).collect();
        odds.sort_by(|a, b| b.total_cmp(a));
        let (steps, ticks) = (self.readings.len().saturating_sub(1), self.steps_where(|step| step > 0.0));
        let is_dated = self.unit.is_some() || odds[0] > 6.0;
        let is_counter = self.is_whole() && 2 * self.steps_where(|step| step == 1.0) >= steps;
        let is_clock =
            match self.name.words.is_empty() || self.name.has_only(&["col", "column", "field", "v", "var"]) {
                _ if self.name.is_time() => is_dated || has_unit || (!is_counter && odds[0] > -10.0),
                _ if is_dated => ticks > 0 || self.unit.is_some(),
                true => !is_counter && steps >= 7 && 10 * ticks >= 9 * steps && odds[0] > -CLEAR,
                false => false,
            };
        let moves_forward = self.unit.is_some() || self.step().is_some() || steps == 0;
        (has_fraction || (is_clock && moves_forward)).then(|| Rank {
            has_fraction,
            runs: ticks > 0,
            has_clear_unit: odds.get(1).is_none_or(|second| odds[0] - second >= CLEAR),
            is_the_radios: self.name.is_radio_time(),
            ticks,
            is_named: self.name.is_time(),
        })
    }

    /// Whether it holds the parts of the whole seconds in `other`, as `ts_usec` does beside `ts_sec`.
    fn is_fraction_of(&self, other: &Self) -> bool {
        let unit = Unit::named(&self.name).map_or(1.0, Unit::per_second);
        let wraps = |(own, seconds): (&[f64], &[f64])| {
            (own[1] < own[0]) == (seconds[1] > seconds[0])
                || own[1] >= own[0] && seconds[1] > seconds[0] + 1.0
        };
        let in_step =
            self.readings.windows(2).zip(other.readings.windows(2)).filter(|&pair| !wraps(pair)).count() <= 1;
        let is_seconds =
            other.is_whole() && Unit::named(&other.name).is_none_or(|unit| unit == Unit::Seconds);
        unit > 1.0
            && is_seconds
            && other.name.is_time()
            && in_step
            && self.readings.iter().all(|part| (0.0..unit).contains(part))
    }
}

/// Turns the readings of a clock into seconds since the first, and undoes its wraps.
pub struct Clock {
    /// The place among the series of the readings, and of their fractions with their unit.
    series: usize,
    fraction: Option<(usize, Unit)>,
    unit: Unit,
    /// For whole microseconds that fit 32 bits, as a radio counts them.
    wrapping: Option<WrappingClock>,
    /// The reading that counts as zero, and the latest one.
    span: Option<(f64, f64)>,
    first_fraction: Option<f64>,
}

impl Clock {
    /// The clock among `all`. The radio's comes before the host's, and then the finest.
    pub fn find(all: &[Series], decision: &mut Decision) -> Result<Option<Self>, Error> {
        let is_named =
            |series: &Series, name: &str| series.label == name || series.name.text.eq_ignore_ascii_case(name);
        let fraction_of = |series: &Series| all.iter().position(|other| other.is_fraction_of(series));
        let has_unit = decision.known("time_unit").is_some();
        let ranked = |(place, series): (usize, &Series)| {
            let is_fraction = all.iter().any(|other| series.is_fraction_of(other));
            let rank = series.rank(has_unit, fraction_of(series).is_some());
            Some((rank.filter(|_| !is_fraction)?, std::cmp::Reverse(place)))
        };
        let place = match decision.known("clock") {
            _ if decision.rate_hz().is_some() => None,
            Some("none") => None,
            Some(name) => {
                Some(all.iter().position(|series| is_named(series, name)).ok_or_else(|| decision.misfit())?)
            }
            None => all.iter().enumerate().filter_map(ranked).max().map(|(_, place)| place.0),
        };
        decision.settle("clock", place.map_or("none", |place| &all[place].label));
        let Some(place) = place else { return Ok(None) };
        let fraction = fraction_of(&all[place]).and_then(|part| Some((part, Unit::named(&all[part].name)?)));
        let unit =
            if fraction.is_some() { Unit::Seconds } else { decision.choose(all[place].units())?.value };
        let fits = |reading: &f64| {
            reading.fract() == 0.0 && (f64::from(i32::MIN)..=f64::from(u32::MAX)).contains(reading)
        };
        let wraps = unit == Unit::Microseconds && all[place].readings.iter().all(fits);
        Ok(Some(Self {
            series: place,
            fraction,
            unit,
            wrapping: wraps.then(WrappingClock::default),
            span: None,
            first_fraction: None,
        }))
    }

    /// The clock in words. `name` gives that of a series.
    pub fn describe(&self, name: impl Fn(usize) -> String) -> String {
        let fraction =
            self.fraction.map(|(series, unit)| format!(", plus {} {}", name(series), unit.describe()));
        format!("{}, {}{}", name(self.series), self.unit.describe(), fraction.unwrap_or_default())
    }

    /// `reading` gives the frame's number in a series.
    pub fn seconds(&mut self, reading: impl Fn(usize) -> Option<f64>) -> Option<f64> {
        let fraction =
            self.fraction.map_or(Some(0.0), |(series, unit)| Some(reading(series)? / unit.per_second()))?;
        let reading = reading(self.series).filter(|reading| reading.abs() < 1e20)?;
        if let Some(clock) = &mut self.wrapping {
            return Some(clock.seconds(reading as i64 as u32));
        }
        let (mut origin, last) = self.span.unwrap_or((reading, reading));
        if let Unit::OfCycle(period) = self.unit {
            let period = f64::from(period);
            origin += period * ((reading - last) / period).round();
        }
        self.span = Some((origin, reading));
        Some(
            (reading - origin) / self.unit.per_second() + fraction
                - *self.first_fraction.get_or_insert(fraction),
        )
    }
}
