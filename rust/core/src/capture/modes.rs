//! One series from an ESP32 whose transmitter changes between legacy, HT and STBC frames.
//!
//! Rate control changes the mode as the signal changes, and the frames of each mode have a shape of their own. All
//! of them hold the legacy long training field (LLTF), so that field gives a series without holes.

use super::frame::Frame;
use super::select::Group;
use super::tones::Plan;

/// A step longer than this many median steps is a hole in the series.
const LONGEST_STEPS: f64 = 2.5;
/// The commonest mode is read alone, with all its tones, if it covers this share of the time that all modes do.
/// Beacons between steady HT frames cover no more time, however many they are.
const ENOUGH_COVERAGE: f64 = 0.9;

/// The group of the LLTFs that `group`'s transmitter sends among `all`, or `group` if that alone is as good.
pub(super) fn merged(all: &[Frame], group: Group) -> Group {
    let members = || all.iter().filter(|frame| group.rejects(frame).is_none());
    let Some(lltf) = members().next().and_then(lltf_group).filter(|&lltf| lltf != group) else {
        return group;
    };
    let mut all_steps = steps(all.iter().filter(|frame| lltf_group(frame) == Some(lltf)));
    all_steps.sort_unstable_by(f64::total_cmp);
    let Some(median_s) = all_steps.get(all_steps.len() / 2) else { return group };
    let covered_s =
        |steps: &[f64]| steps.iter().filter(|&&step| step <= LONGEST_STEPS * median_s).sum::<f64>();
    if covered_s(&steps(members())) >= ENOUGH_COVERAGE * covered_s(&all_steps) { group } else { lltf }
}

/// The group of `frame`'s LLTF, if it is an ESP32's and holds one.
pub(super) fn lltf_group(frame: &Frame) -> Option<Group> {
    let group = Group::of(&frame.legacy().unwrap_or(*frame));
    (frame.is_from_esp32() && !frame.blank && group.shape.plan == Plan::Legacy).then_some(group)
}

/// Whether `ht` is a mode of the transmitter, receiver and channel whose LLTFs form `lltf`.
pub(super) fn holds_lltf(ht: Group, lltf: Group) -> bool {
    /// The carrier of a 40 MHz frame lies this far from the LLTF's.
    const FURTHEST_KHZ: u32 = 10_000;
    let apart_khz = ht.shape.carrier_khz.unwrap_or(0).abs_diff(lltf.shape.carrier_khz.unwrap_or(0));
    (ht.transmitter, ht.shape.receiver) == (lltf.transmitter, lltf.shape.receiver)
        && (ht.shape.plan != Plan::Legacy && lltf.shape.plan == Plan::Legacy)
        && apart_khz <= FURTHEST_KHZ
}

/// The seconds from each frame to the next, where the clock runs forwards.
fn steps<'a>(frames: impl Iterator<Item = &'a Frame> + Clone) -> Vec<f64> {
    let pairs = frames.clone().zip(frames.skip(1));
    pairs.map(|(before, after)| after.time - before.time).filter(|&step| step > 0.0).collect()
}
