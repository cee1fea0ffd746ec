//! A column of numbers as a clock: whether it is one, and in what unit.

use super::names::Name;
use crate::capture::wrapping_clock::WrappingClock;

/// Frame rates that people record at. They span over three decades, so two units can fit.
const RATES_HZ: std::ops::RangeInclusive<f64> = 0.8..=2500.0;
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
    const ALL: [Self; 4] = [Self::Seconds, Self::Milliseconds, Self::Microseconds, Self::Nanoseconds];

    fn per_second(self) -> f64 {
        match self {
            Self::Seconds | Self::OfCycle(_) => 1.0,
            Self::Milliseconds => 1e3,
            Self::Microseconds => 1e6,
            Self::Nanoseconds => 1e9,
        }
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Seconds => "seconds",
            Self::Milliseconds => "milliseconds",
            Self::Microseconds => "microseconds",
            Self::Nanoseconds => "nanoseconds",
            Self::OfCycle(_) => "the time of day",
        }
    }

    /// What to say of a `clock` that these `units` all fit.
    pub fn doubt(clock: &str, units: &[Self]) -> String {
        let units: Vec<&str> = units.iter().map(|unit| unit.name()).collect();
        format!(
            "{clock} can be a clock in {}, so it is not used: give rate_hz= (--rate), or name it with its unit, as in time_ms",
            units.join(" or ")
        )
    }

    fn named(name: &Name) -> Option<Self> {
        let units: [(&[&str], Self); 4] = [
            (&["ns", "nanos", "nanoseconds"], Self::Nanoseconds),
            (&["us", "µs", "μs", "usec", "micros", "microseconds", "tsf", "low"], Self::Microseconds),
            (&["ms", "msec", "millis", "milliseconds"], Self::Milliseconds),
            (&["s", "sec", "secs", "seconds"], Self::Seconds),
        ];
        units.into_iter().find(|(words, _)| name.has(words)).map(|(_, unit)| unit)
    }

    /// The usual step between `readings`, if they run forward as a clock does. Pauses do not count.
    pub fn step(readings: &[f64]) -> Option<f64> {
        let mut steps: Vec<f64> = readings.windows(2).map(|pair| pair[1] - pair[0]).collect();
        let all = steps.len();
        steps.retain(|step| (0.0..f64::INFINITY).contains(step));
        if steps.is_empty() || 10 * steps.len() < 8 * all {
            return None;
        }
        steps.sort_by(f64::total_cmp);
        // A coarse clock stands still between its ticks, which are no pauses.
        let kept =
            if steps[steps.len() / 2] == 0.0 { steps.len() } else { steps.len() - (steps.len() + 16) / 32 };
        Some(steps[..kept].iter().sum::<f64>() / kept as f64)
    }

    /// The units that fit a clock of this `name`: none if it is no clock, and two if its steps leave it open.
    pub fn fitting(name: &Name, readings: &[f64]) -> Vec<Self> {
        let Some(step) = Self::step(readings) else { return Vec::new() };
        if let Some(unit) = Self::named(name).filter(|_| name.is_time()) {
            return vec![unit];
        }
        let are_whole = readings.iter().all(|reading| reading.fract() == 0.0);
        let is_date = |unit: &Self| {
            DATES.contains(&(readings[0] / unit.per_second())) && step / unit.per_second() < 60.0
        };
        if let Some(unit) = Self::ALL.into_iter().find(is_date) {
            return vec![unit];
        }
        let steps_of_one = readings.windows(2).filter(|pair| pair[1] - pair[0] == 1.0).count();
        let is_counter = are_whole && 2 * steps_of_one >= readings.len() - 1;
        if is_counter || (are_whole && step < 1.0 && !name.is_time()) {
            return Vec::new();
        }
        let mut units = Self::ALL.to_vec();
        units.retain(|unit| RATES_HZ.contains(&(unit.per_second() / step)));
        match units[..] {
            [] if !are_whole && name.is_time() && step < 60.0 => vec![Self::Seconds],
            [Self::Seconds, _] => vec![if are_whole { Self::Milliseconds } else { Self::Seconds }],
            [.., Self::Microseconds] | [Self::Microseconds, ..] if name.is_radio_time() => {
                vec![Self::Microseconds]
            }
            _ => units,
        }
    }
}

/// Turns the readings of a clock into seconds since the first, and undoes its wraps.
pub struct Clock {
    unit: Unit,
    /// For whole microseconds that fit 32 bits, as a radio counts them.
    wrapping: Option<WrappingClock>,
    /// The reading that counts as zero, and the latest one.
    span: Option<(f64, f64)>,
}

impl Clock {
    pub fn new(unit: Unit, sample: &[f64]) -> Self {
        let fits = |reading: &f64| {
            reading.fract() == 0.0 && (f64::from(i32::MIN)..=f64::from(u32::MAX)).contains(reading)
        };
        let wraps = unit == Unit::Microseconds && sample.iter().all(fits);
        Self { unit, wrapping: wraps.then(WrappingClock::default), span: None }
    }

    pub fn seconds(&mut self, reading: f64) -> f64 {
        if let Some(clock) = &mut self.wrapping {
            return clock.seconds(reading as i64 as u32);
        }
        let (mut origin, last) = self.span.unwrap_or((reading, reading));
        if let Unit::OfCycle(period) = self.unit {
            let period = f64::from(period);
            origin += period * ((reading - last) / period).round();
        }
        self.span = Some((origin, reading));
        (reading - origin) / self.unit.per_second()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn fitting(name: &str, start: f64, step: f64) -> Vec<Unit> {
        let readings: Vec<f64> = (0..32).map(|index| start + step * f64::from(index)).collect();
        Unit::fitting(&Name::new(name), &readings)
    }

    #[test]
    fn the_unit_follows_from_the_name_the_date_or_the_step() {
        assert_eq!(fitting("time_ms", 0.0, 1.0), [Unit::Milliseconds]);
        assert_eq!(fitting("", 1.7e12, 1000.0), [Unit::Milliseconds]);
        assert_eq!(fitting("", 1.7e9, 0.01), [Unit::Seconds]);
        assert_eq!(fitting("", 1.7e9, 10_000.0), [Unit::Microseconds]);
        assert_eq!(fitting("timestamp", 5000.0, 20.0), [Unit::Milliseconds]);
        assert_eq!(fitting("timestamp", 0.0, 1000.0), [Unit::Milliseconds, Unit::Microseconds]);
        assert_eq!(fitting("", 7.0, 1.0), []);
        assert_eq!(fitting("time", 900.0, -10.0), []);
    }

    #[test]
    fn midnight_and_the_wrap_of_32_bits_are_undone() {
        let mut day = Clock::new(Unit::OfCycle(86_400), &[]);
        assert_eq!([86_399.5, 0.0, 0.5].map(|reading| day.seconds(reading)), [0.0, 0.5, 1.0]);
        let readings = [4_294_467_296.0, 0.0, 500_000.0];
        let mut radio = Clock::new(Unit::Microseconds, &readings);
        assert_eq!(readings.map(|reading| radio.seconds(reading)), [0.0, 0.5, 1.0]);
    }
}
