//! A capture's timestamps: put in order and on their beat, and summed up as a rate, a duration and gaps.

mod bursts;
mod strays;

use std::ops::Range;

use crate::{Error, Result};
use strays::FEW;
pub use strays::strays;

/// Below this rate a 0.32 s window holds fewer than four frames.
const MIN_RATE_HZ: f64 = 12.0;
/// Half a window without a frame is a gap, unless that is only a few steps.
const GAP_S: f64 = 0.16;
const GAP_STEPS: f64 = 3.5;
/// No usable rate has longer steps, and no frame is overtaken by more.
const LONGEST_STEP_S: f64 = 0.25;
/// The least share of a capture that must lie outside gaps.
const MIN_COVERAGE: f64 = 0.2;

/// Frames further apart than this lie across a gap.
pub fn gap_s(rate_hz: f64) -> f64 {
    GAP_S.max(GAP_STEPS / rate_hz.max(MIN_RATE_HZ))
}

/// The frames to use, in time order.
#[derive(Clone, Default)]
pub struct Clock {
    /// Positions in the capture.
    pub frames: Vec<usize>,
    /// Seconds, ascending.
    pub times: Vec<f64>,
    /// How often the recorded clock started again.
    pub restarts: usize,
    /// The usual time between bursts, if the frames were stamped in bursts.
    pub burst_s: Option<f64>,
}

impl Clock {
    pub fn even(frames: usize, rate_hz: f64) -> Self {
        Self {
            frames: (0..frames).collect(),
            times: (0..frames).map(|frame| frame as f64 / rate_hz).collect(),
            ..Self::default()
        }
    }

    /// Sorts reordered frames, joins the parts of a clock that restarts, and spreads bursts over their beat.
    /// Frames with a stray or a repeated timestamp are dropped.
    pub fn repaired(times: &[f64]) -> Result<Self> {
        let mut kept: Vec<(f64, usize)> = Vec::with_capacity(times.len());
        let (mut shift, mut restarts) = (0.0, 0);
        for ((frame, &stamp), _) in
            times.iter().enumerate().zip(strays(times)).filter(|(_, is_stray)| !is_stray)
        {
            let last = kept.last().map_or(stamp, |&(time, _)| time);
            if stamp + shift < last - LONGEST_STEP_S {
                let ahead = kept.iter().rev().take(FEW + 1).take_while(|kept| kept.0 > stamp + shift).count();
                if times[frame..].iter().take(FEW + 1).any(|later| later + shift >= last) {
                    continue;
                } else if ahead <= FEW {
                    kept.truncate(kept.len() - ahead);
                } else {
                    shift = last + (last - kept[kept.len() - 2].0).abs() - stamp;
                    restarts += 1;
                }
            }
            kept.push((stamp + shift, frame));
        }
        let steps = times.windows(2).filter(|pair| pair[1] < pair[0]).count();
        if steps > FEW.max(times.len() * 2 / 5) || restarts > FEW.max(times.len() / 20) {
            return Err(Error::DisorderedClock { steps, frames: times.len() });
        }
        kept.sort_by(|a, b| a.0.total_cmp(&b.0));
        let mut stamps: Vec<f64> = kept.iter().map(|kept| kept.0).collect();
        let burst_s = bursts::spread(&mut stamps);
        kept.iter_mut().zip(stamps).for_each(|(kept, stamp)| kept.0 = stamp);
        kept.dedup_by_key(|kept| kept.0);
        if kept.len() == 1 && times.len() > 1 {
            return Err(Error::StuckClock { frames: times.len() });
        }
        let (times, frames) = kept.into_iter().unzip();
        Ok(Self { frames, times, restarts, burst_s })
    }

    /// The frames at the positions where `keep` holds.
    pub fn filtered(&self, keep: &[bool]) -> Self {
        let kept = self.frames.iter().zip(&self.times).zip(keep).filter(|(_, keep)| **keep);
        let (frames, times) = kept.map(|((&frame, &time), _)| (frame, time)).unzip();
        Self { frames, times, ..*self }
    }

    pub fn duration_s(&self) -> f64 {
        self.times.last().map_or(0.0, |last| last - self.times[0])
    }

    fn steps(&self) -> impl Iterator<Item = f64> {
        self.times.windows(2).map(|pair| pair[1] - pair[0])
    }

    /// The rate that holds for most of the time outside gaps. Lost frames do not move it.
    pub fn rate_hz(&self) -> Result<f64> {
        let frames = self.times.len();
        if frames < 2 {
            return Err(Error::TooShort { frames, needed: crate::doppler::MIN_DEFAULT_WINDOW });
        }
        let mean = self.duration_s() / (frames - 1) as f64;
        if self.steps().all(|step| (step - mean).abs() <= 1e-6 * mean) {
            return Ok(rounded(1.0 / mean, 9));
        }
        let mut steps: Vec<f64> = self.steps().filter(|&step| step <= LONGEST_STEP_S).collect();
        steps.sort_unstable_by(f64::total_cmp);
        let mut remaining = steps.iter().sum::<f64>() / 2.0;
        let Some(&middle) = steps.iter().find(|&&step| {
            remaining -= step;
            remaining <= 0.0
        }) else {
            return Ok(rounded(1.0 / mean, 3));
        };
        steps.retain(|step| (step - middle).abs() <= 0.4 * middle);
        Ok(rounded(steps.len() as f64 / steps.iter().sum::<f64>(), 3))
    }

    /// The rate, if the frames are dense enough for Doppler.
    pub fn sensing_rate_hz(&self) -> Result<f64> {
        self.rate_hz_from(MIN_RATE_HZ)
    }

    /// The rate, if it is at least `needed_hz` and most of the time has frames.
    pub fn rate_hz_from(&self, needed_hz: f64) -> Result<f64> {
        let (rate_hz, duration_s) = (self.rate_hz()?, self.duration_s());
        if rate_hz < needed_hz {
            return Err(Error::TooSparse { rate_hz, needed_hz });
        }
        let lost = self.steps().filter(|&step| step > gap_s(rate_hz)).sum::<f64>() / duration_s;
        if lost > 1.0 - MIN_COVERAGE {
            return Err(Error::MostlyGaps { percent: 100.0 * lost, duration_s });
        }
        Ok(rate_hz)
    }

    /// The positions of each stretch without a gap, for a clock of `rate_hz`.
    pub fn runs(&self, rate_hz: f64) -> Vec<Range<usize>> {
        let (gap_s, mut start) = (gap_s(rate_hz), 0);
        let lengths = self.times.chunk_by(|before, after| after - before <= gap_s).map(<[f64]>::len);
        lengths
            .map(|length| {
                start += length;
                start - length..start
            })
            .collect()
    }
}

fn rounded(value: f64, digits: i32) -> f64 {
    let scale = 10f64.powi(digits - 1 - value.log10().floor() as i32);
    (value * scale).round() / scale
}
