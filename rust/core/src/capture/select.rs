//! Choosing the frames that form one time series: one transmitter and one shape.

use std::borrow::Cow;
use std::cmp::Reverse;
use std::collections::HashMap;
use std::fmt;
use std::hash::Hash;

use super::error::{Error, Reason, Tally};
use super::frame::{Frame, Mac, Shape};
use super::modes;
use super::tones::Plan;
use crate::clock::strays;

/// Frames of one transmitter and one shape.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Group {
    pub transmitter: Option<Mac>,
    pub shape: Shape,
}

impl Group {
    pub fn of(frame: &Frame) -> Self {
        Self { transmitter: frame.transmitter, shape: frame.shape }
    }

    /// Why `frame` does not belong, if it does not.
    pub(super) fn rejects(&self, frame: &Frame) -> Option<Reason> {
        if frame.transmitter != self.transmitter {
            Some("from other transmitters")
        } else if frame.shape.receiver != self.shape.receiver {
            Some("from other receivers")
        } else if frame.shape != self.shape {
            Some("of another shape or channel")
        } else {
            frame.blank.then_some(BLANK)
        }
    }
}

impl fmt::Display for Group {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (rx, tx) = self.shape.links.extent();
        let sender = self.transmitter.map_or("an unrecorded transmitter".to_owned(), |mac| mac.to_string());
        write!(out, "of shape {rx}x{tx} at {} MHz from {sender}", self.shape.occupied_mhz())
    }
}

/// A damaged file can have as many transmitters as frames.
const MOST_KEYS: usize = 1 << 16;

const BLANK: Reason = "all zero";
pub(super) const STRAY_TIME: Reason = "with a stray timestamp";

/// What the caller asks for. Whatever is left open goes to the commonest.
#[derive(Clone, Copy, Default)]
pub struct Choice {
    pub transmitter: Option<Mac>,
    /// The transmitter to take where it is heard, if none is asked for.
    pub preferred: Option<Mac>,
    /// The numbers of receive antennas and of streams.
    pub antennas: Option<(usize, usize)>,
    /// A place in the list of groups.
    pub group: Option<usize>,
}

/// Totals by key, the largest first and ties in order of appearance. Keys after the first [`MOST_KEYS`] get none.
fn totals<K: Copy + Eq + Hash>(items: impl Iterator<Item = (K, usize)>) -> Vec<(K, usize)> {
    let (mut totals, mut places, mut place) = (Vec::<(K, usize)>::new(), HashMap::new(), 0);
    for (key, count) in items {
        if totals.get(place).is_none_or(|(last, _)| *last != key) {
            if totals.len() == MOST_KEYS && !places.contains_key(&key) {
                continue;
            }
            place = *places.entry(key).or_insert_with(|| {
                totals.push((key, 0));
                totals.len() - 1
            });
        }
        totals[place].1 += count;
    }
    totals.sort_by_key(|&(_, count)| Reverse(count));
    totals
}

/// Each group with its number of frames, the commonest first.
pub fn groups(frames: &[Frame]) -> Vec<(Group, usize)> {
    totals(frames.iter().filter(|frame| !frame.blank).map(|frame| (Group::of(frame), 1)))
}

/// Each transmitter with its number of frames, the commonest first.
pub fn transmitters(frames: &[Frame]) -> Vec<(Mac, usize)> {
    totals(frames.iter().filter_map(|frame| Some((frame.transmitter?, 1))))
}

impl Choice {
    /// The commonest shape of the commonest transmitter, among those asked for.
    fn pick(&self, groups: &[(Group, usize)]) -> Result<Group, Error> {
        let allowed = groups.iter().enumerate().filter(|(place, (group, _))| {
            self.transmitter.is_none_or(|mac| group.transmitter == Some(mac))
                && self.antennas.is_none_or(|antennas| group.shape.links.extent() == antennas)
                && self.group.is_none_or(|wanted| *place == wanted)
        });
        let senders = totals(allowed.clone().map(|(_, (group, count))| (group.transmitter, *count)));
        let commonest_of =
            |sender| allowed.clone().map(|(_, (group, _))| *group).find(|group| group.transmitter == sender);
        let commonest = self
            .preferred
            .and_then(|mac| commonest_of(Some(mac)))
            .or_else(|| commonest_of(senders.first()?.0));
        commonest.ok_or_else(|| Error::NoSuchFrames { wanted: self.describe(), present: describe(groups) })
    }

    /// The group to read among `frames`, which form `groups`. It may be that of an ESP32's merged modes.
    pub(super) fn pick_merged(&self, frames: &[Frame], groups: &[(Group, usize)]) -> Result<Group, Error> {
        let group = self.pick(groups)?;
        Ok(if self.has_modes_to_merge(group, groups) { modes::merged(frames, group) } else { group })
    }

    fn has_modes_to_merge(&self, group: Group, groups: &[(Group, usize)]) -> bool {
        self.is_shape_open()
            && groups.iter().filter(|(other, _)| other.transmitter == group.transmitter).count() > 1
    }

    pub(super) fn is_shape_open(&self) -> bool {
        self.group.is_none() && self.antennas.is_none()
    }

    /// The LLTF of `frame` if that belongs to `group`, and otherwise `frame`.
    pub(super) fn reduced(&self, frame: &Frame, group: Group) -> Frame {
        frame.legacy().filter(|lltf| self.is_shape_open() && Group::of(lltf) == group).unwrap_or(*frame)
    }

    fn describe(&self) -> String {
        let parts = [
            self.transmitter.map(|mac| format!("from {mac}")),
            self.antennas.map(|(rx, tx)| format!("of shape {rx}x{tx}")),
            self.group.map(|place| format!("in group {place}")),
        ];
        parts.into_iter().flatten().collect::<Vec<_>>().join(" ")
    }
}

fn describe(groups: &[(Group, usize)]) -> String {
    const SHOWN: usize = 8;
    let one = |(group, count): &(Group, usize)| format!("{count} {group}");
    let more = (groups.len() > SHOWN).then(|| format!("{} more groups", groups.len() - SHOWN));
    groups.iter().take(SHOWN).map(one).chain(more).collect::<Vec<_>>().join(", ")
}

/// The frames chosen from a whole recording.
pub struct Selection<'a> {
    /// All frames of the recording. They are copies where an ESP32's modes were merged.
    all: Cow<'a, [Frame]>,
    /// The places of the chosen ones among them.
    places: Vec<usize>,
    pub groups: Vec<(Group, usize)>,
    pub left_out: Tally,
}

impl Selection<'_> {
    /// Never empty.
    pub fn frames(&self) -> Vec<&Frame> {
        self.places.iter().map(|&place| &self.all[place]).collect()
    }
}

pub fn select<'a>(all: &'a [Frame], choice: &Choice) -> Result<Selection<'a>, Error> {
    let groups = groups(all);
    if groups.is_empty() {
        return Err(Error::NoFrames(Tally::from([(BLANK, all.len() as u64)])));
    }
    let group = choice.pick_merged(all, &groups)?;
    let all = if group.shape.plan == Plan::Legacy && choice.has_modes_to_merge(group, &groups) {
        let mut frames = Vec::new();
        frames.try_reserve_exact(all.len()).map_err(|_| Error::OutOfMemory)?;
        frames.extend(all.iter().map(|frame| choice.reduced(frame, group)));
        Cow::Owned(frames)
    } else {
        Cow::Borrowed(all)
    };
    let (mut places, mut left_out) = (Vec::new(), Tally::new());
    places.try_reserve_exact(all.len()).map_err(|_| Error::OutOfMemory)?;
    for (place, frame) in all.iter().enumerate() {
        match group.rejects(frame) {
            Some(reason) => *left_out.entry(reason).or_default() += 1,
            None => places.push(place),
        }
    }
    let times: Vec<f64> = places.iter().map(|&place| all[place].time).collect();
    let mut is_stray = strays(&times).into_iter();
    places.retain(|_| is_stray.next() == Some(false));
    if places.len() < times.len() {
        left_out.insert(STRAY_TIME, (times.len() - places.len()) as u64);
    }
    Ok(Selection { all, places, groups, left_out })
}
