//! When a stream leaves the frames that it follows for others: after a roam, a restart with new settings, or a
//! change of mode.

use super::frame::{Frame, Mac};
use super::modes;
use super::select::{Choice, Group, groups};

/// The choice is reviewed after this many seconds, or `MOST_REVIEWED` frames.
const REVIEW_S: f64 = 2.0;
const MOST_REVIEWED: usize = 8192;
/// It is also reviewed when only other frames have come for this long.
const SILENCE_S: f64 = 1.0;
/// A rival must have this many times the rate that the followed group has now.
const LEAD: f64 = 4.0;
/// It must also have a share of the best rate that the group ever had, so that beacons which go on while the sender
/// stalls do not take over. Another transmitter needs a larger share than another shape from the same one.
const OTHER_TRANSMITTER: f64 = 0.5;
const SAME_TRANSMITTER: f64 = 0.25;
/// This many frames in a row of another mode, at half the rate or more, show that rate control has changed the mode.
const OTHER_MODE_FRAMES: usize = 4;
/// One mode is read alone again, with all its tones, when it has been enough for this many reviews in a row.
const STEADY_REVIEWS: usize = 15;

/// A transmitter to go back to, with the best rate that it had.
#[derive(Clone, Copy)]
pub struct Home {
    pub transmitter: Option<Mac>,
    pub rate_hz: f64,
}

pub struct Following {
    pub group: Group,
    pub home: Option<Home>,
    /// The group that has taken over, if one has.
    pub successor: Option<Group>,
    /// The commonest group and its rate, if the latest review found none of the followed frames.
    pub instead: Option<(Group, f64)>,
    /// The source's frames since the last review.
    recent: Vec<Frame>,
    /// How many of them lie up to the latest followed frame, unless the silence after it has been reviewed.
    until_own: Option<usize>,
    /// The times of the latest followed frames, and of the transmitter's frames of other modes since then.
    own_times: [f64; OTHER_MODE_FRAMES],
    other_mode_times: Vec<f64>,
    best_rate_hz: f64,
    steady_reviews: usize,
}

impl Following {
    pub fn new(group: Group, home: Option<Home>) -> Self {
        Self {
            group,
            home: home.filter(|home| home.transmitter != group.transmitter),
            successor: None,
            instead: None,
            recent: Vec::new(),
            until_own: None,
            own_times: [f64::NAN; OTHER_MODE_FRAMES],
            other_mode_times: Vec::new(),
            best_rate_hz: 0.0,
            steady_reviews: 0,
        }
    }

    /// Notes any frame of the source that has a time.
    pub fn watch(&mut self, frame: &Frame, is_own: bool, choice: &Choice) {
        self.recent.push(*frame);
        if is_own {
            (self.until_own, self.instead) = (Some(self.recent.len()), None);
            self.own_times.rotate_left(1);
            self.own_times[OTHER_MODE_FRAMES - 1] = frame.time;
            self.other_mode_times.clear();
        } else if choice.is_shape_open() {
            self.watch_mode(frame);
        }
        let has_lasted = |first: &Frame, seconds: f64| frame.time - first.time >= seconds;
        let is_due = match self.until_own {
            Some(own) if !is_own => has_lasted(&self.recent[own], SILENCE_S),
            _ => has_lasted(&self.recent[0], REVIEW_S),
        };
        if !is_due && self.recent.len() < MOST_REVIEWED {
            return;
        }
        let mut recent = std::mem::take(&mut self.recent);
        if let Some(own @ 1..) = self.until_own.filter(|_| is_due && !is_own) {
            self.best_rate_hz = self.best_rate_hz.max(rate_hz(self.group, &recent[..own], choice));
            recent.drain(..own);
        }
        self.until_own = is_own.then_some(0);
        self.successor = self.successor.or_else(|| self.review(&recent, choice));
    }

    fn watch_mode(&mut self, frame: &Frame) {
        let Some(lltf) = modes::lltf_group(frame).filter(|&lltf| modes::holds_lltf(self.group, lltf)) else {
            return;
        };
        self.other_mode_times.push(frame.time);
        if let Some([first, .., last]) = self.other_mode_times.last_chunk::<OTHER_MODE_FRAMES>() {
            let [own_first, .., own_last] = self.own_times;
            self.successor = (last - first < 2.0 * (own_last - own_first)).then_some(lltf);
            self.other_mode_times.remove(0);
        }
    }

    /// The group that has taken over in `frames`, if one has.
    fn review(&mut self, frames: &[Frame], choice: &Choice) -> Option<Group> {
        let (groups, own_hz) = (groups(frames), rate_hz(self.group, frames, choice));
        self.best_rate_hz = self.best_rate_hz.max(own_hz);
        self.instead = groups
            .first()
            .filter(|_| own_hz == 0.0)
            .map(|&(group, _)| (group, rate_hz(group, frames, choice)));
        let best_of = |transmitter| {
            let groups: Vec<_> =
                groups.iter().copied().filter(|(group, _)| group.transmitter == transmitter).collect();
            choice.pick_merged(frames, &groups).ok()
        };
        if let Some(home) = self.home
            && let Some(group) = best_of(home.transmitter)
            && rate_hz(group, frames, choice) >= OTHER_TRANSMITTER * home.rate_hz
        {
            return Some(group);
        }
        let one_mode = best_of(self.group.transmitter).filter(|&group| modes::holds_lltf(group, self.group));
        self.steady_reviews = one_mode.map_or(0, |_| self.steady_reviews + 1);
        if self.steady_reviews == STEADY_REVIEWS {
            return one_mode;
        }
        let has_faded = LEAD * own_hz < self.best_rate_hz;
        let busiest = Choice { preferred: None, ..*choice }.pick_merged(frames, &groups).ok()?;
        let is_preferred = choice.preferred.is_some() && self.group.transmitter == choice.preferred;
        let rivals = [
            (best_of(self.group.transmitter), SAME_TRANSMITTER),
            (Some(busiest).filter(|_| has_faded || !is_preferred), OTHER_TRANSMITTER),
        ];
        let rival = rivals.into_iter().find_map(|(rival, share)| {
            rival.filter(|&rival| {
                rate_hz(rival, frames, choice) > (LEAD * own_hz).max(share * self.best_rate_hz)
            })
        })?;
        if has_faded && rival.transmitter != self.group.transmitter {
            self.home.get_or_insert(Home { transmitter: self.group.transmitter, rate_hz: self.best_rate_hz });
        }
        Some(rival)
    }
}

/// How many frames a second `group` has among `frames`, which are not empty. A short burst is not taken for a rate.
fn rate_hz(group: Group, frames: &[Frame], choice: &Choice) -> f64 {
    let count = frames.iter().filter(|frame| group.rejects(&choice.reduced(frame, group)).is_none()).count();
    count as f64 / (frames[frames.len() - 1].time - frames[0].time).max(SILENCE_S)
}
