//! Puts frames that were stamped in bursts back on their steady beat.
//!
//! A serial port, a socket or a coarse clock gives a buffer of frames almost one timestamp. Each burst then holds
//! about as many frames as beats have passed since the one before. Irregular traffic does not, and is left alone.

use super::gap_s;

/// Within a burst, steps are at most this share of the mean step, and at most [`QUICK_S`].
const QUICK: f64 = 0.25;
const QUICK_S: f64 = 0.0025;
/// A clock that counts whole seconds is the coarsest that can be repaired.
const LONGEST_S: f64 = 1.1;
const LEAST_BURSTS: usize = 3;
/// With fewer frames in the mean burst, they are repeats or jitter.
const LEAST_SIZE: f64 = 1.45;
/// The bursts' sizes may be off the beats before them by this share. Random arrivals are off by twice as much.
const MISFIT: f64 = 0.35;
/// Where the pauses would count as gaps, a burst may fill this share of its period. A longer one comes from a sender
/// that pauses.
const DUTY: f64 = 0.05;
/// A burst's time is judged with those of its neighbours this far each way, as none ends just on a beat.
const REACH_S: f64 = 0.4;
/// That moves it by at most this many beats.
const LEEWAY: f64 = 0.75;

struct Burst {
    /// The position after its last frame, and that frame's time.
    end: usize,
    time: f64,
    size: f64,
    span_s: f64,
    /// The time since the burst before.
    period_s: f64,
}

/// Spreads ascending `times` if they come in bursts on a steady beat, and then returns the bursts' usual period.
pub(super) fn spread(times: &mut [f64]) -> Option<f64> {
    let bursts = bursts_of(times)?;
    let period_s = middle(bursts[1..].iter().map(|burst| burst.period_s));
    // The recording's ends cut the first and the last burst short.
    let regular =
        || bursts[1..bursts.len() - 1].iter().filter(|burst| burst.period_s <= LONGEST_S.min(3.0 * period_s));
    let frames: f64 = regular().map(|burst| burst.size).sum();
    let beat_s = regular().map(|burst| burst.period_s).sum::<f64>() / frames;
    let misfit: f64 = regular().map(|burst| (burst.size - burst.period_s / beat_s).abs()).sum();
    let gap_s = gap_s(1.0 / beat_s);
    let rests = period_s > gap_s && middle(bursts.iter().map(|burst| burst.span_s)) > DUTY * period_s;
    if 3.0 * frames < times.len() as f64 || misfit > MISFIT * frames || rests {
        return None;
    }

    let (first, reach) = (times[0], ((REACH_S / period_s) as usize).clamp(2, 16));
    let is_unbroken = |_: &Burst, next: &Burst| next.period_s - period_s.max(next.size * beat_s) <= gap_s;
    let mut last = f64::NEG_INFINITY;
    for run in bursts.chunk_by(is_unbroken) {
        for (index, burst) in run.iter().enumerate() {
            let near = run[index.saturating_sub(reach)..run.len().min(index + reach + 1)].iter();
            let end_s = middle(near.map(|other| other.time + (burst.end as f64 - other.end as f64) * beat_s));
            // A larger offset means that frames were lost or late, so the recorded time is kept. The last burst of a
            // run may be
            // incomplete.
            let leeway_s = if index + 1 < run.len() { LEEWAY * beat_s } else { f64::INFINITY };
            let end_s = end_s.max(burst.time - leeway_s).min(burst.time + leeway_s);
            let start_s = if index == 0 { last.max(end_s - burst.size * beat_s) } else { last };
            let step_s = ((end_s - start_s) / burst.size).max(QUICK * beat_s);
            last = start_s;
            for time in &mut times[burst.end - burst.size as usize..burst.end] {
                last += step_s;
                *time = last;
            }
        }
    }
    let shift = first - times[0];
    times.iter_mut().for_each(|time| *time += shift);
    Some(period_s)
}

/// `None` if too few frames come in bursts.
fn bursts_of(times: &[f64]) -> Option<Vec<Burst>> {
    let steps = || times.windows(2).map(|pair| pair[1] - pair[0]);
    let quick_s =
        QUICK_S.min(QUICK * steps().map(|step| step.min(LONGEST_S)).sum::<f64>() / times.len() as f64);
    let count = 1 + steps().filter(|&step| step > quick_s).count();
    if count < LEAST_BURSTS || (times.len() as f64) < LEAST_SIZE * count as f64 {
        return None;
    }
    let (mut end, mut before) = (0, f64::NEG_INFINITY);
    let bursts = times.chunk_by(|before, after| after - before <= quick_s).map(|stamps| {
        let time = stamps[stamps.len() - 1];
        end += stamps.len();
        let period_s = time - std::mem::replace(&mut before, time);
        Burst { end, time, size: stamps.len() as f64, span_s: time - stamps[0], period_s }
    });
    Some(bursts.collect())
}

fn middle(values: impl Iterator<Item = f64>) -> f64 {
    let mut values: Vec<f64> = values.collect();
    let rank = (values.len() - 1) / 2;
    *values.select_nth_unstable_by(rank, f64::total_cmp).1
}
