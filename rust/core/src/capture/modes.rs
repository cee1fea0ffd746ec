//! One series from an ESP32 log whose transmitter changes between legacy, HT and STBC frames.
//!
//! Rate control changes the mode as the signal changes, and the frames of each mode have a shape of their own. All
//! of them hold the legacy long training field (LLTF), so that field gives a series without holes.

use super::error::Error;
use super::frame::{Frame, Shape};
use super::select::Group;
use super::tones::Plan;

/// A step longer than this many median steps is a hole in the series.
const LONGEST_STEPS: f64 = 2.5;
/// The commonest mode is read alone, with all its tones, if it covers this share of the time that all modes do.
/// Beacons between steady HT frames cover no more time, however many they are.
const ENOUGH_COVERAGE: f64 = 0.9;

/// `all` with each frame of `group`'s transmitter reduced to its LLTF, and the group that those frames form.
/// `None` if `group` alone is as good.
pub(super) fn merged(
    all: &[Frame],
    groups: &[(Group, usize)],
    group: Group,
) -> Result<Option<(Vec<Frame>, Group)>, Error> {
    if groups.iter().filter(|(other, _)| other.transmitter == group.transmitter).count() == 1 {
        return Ok(None);
    }
    let members = || all.iter().filter(|frame| group.rejects(frame).is_none());
    let Some(shape) = members().next().and_then(lltf_shape) else { return Ok(None) };
    let has_lltf = |frame: &Frame| {
        frame.transmitter == group.transmitter && !frame.blank && lltf_shape(frame) == Some(shape)
    };
    let (own_steps, mut all_steps) = (steps(members()), steps(all.iter().filter(|frame| has_lltf(frame))));
    all_steps.sort_unstable_by(f64::total_cmp);
    let Some(median_s) = all_steps.get(all_steps.len() / 2) else { return Ok(None) };
    let covered_s =
        |steps: &[f64]| steps.iter().filter(|&&step| step <= LONGEST_STEPS * median_s).sum::<f64>();
    if covered_s(&own_steps) >= ENOUGH_COVERAGE * covered_s(&all_steps) {
        return Ok(None);
    }
    let mut frames = Vec::new();
    frames.try_reserve_exact(all.len()).map_err(|_| Error::OutOfMemory)?;
    frames.extend(all.iter().map(|frame| frame.legacy().filter(|_| has_lltf(frame)).unwrap_or(*frame)));
    Ok(Some((frames, Group { shape, ..group })))
}

/// The shape of the LLTF, if `frame` is an ESP32's and holds one.
fn lltf_shape(frame: &Frame) -> Option<Shape> {
    let shape = frame.legacy().unwrap_or(*frame).shape;
    (frame.is_from_esp32() && shape.plan == Plan::Legacy).then_some(shape)
}

/// The seconds from each frame to the next, where the clock runs forwards.
fn steps<'a>(frames: impl Iterator<Item = &'a Frame> + Clone) -> Vec<f64> {
    let pairs = frames.clone().zip(frames.skip(1));
    pairs.map(|(before, after)| after.time - before.time).filter(|&step| step > 0.0).collect()
}
