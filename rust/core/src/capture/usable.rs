//! Which links and tones of a group of frames hold the channel.
//!
//! Nexmon stores what the receiver was set to, whatever arrived: the whole band for a narrow frame, and copies
//! of a stream for streams that were not sent. Only the values show what did arrive.

use std::cmp::min_by_key;

use ndarray::Array3;
use num_complex::Complex32;

use super::frame::{Blocks, Frame, Link};
use super::log::Log;
use super::occupancy::BLOCK_TONES;
use super::tones::Plan;
use super::unpack::{View, unpack};

/// The view of `frames`, one group and not empty, that leaves out nulls, junk and copies.
pub fn usable(log: &Log, frames: &[&Frame]) -> View {
    let shape = frames[0].shape;
    let mut view = match shape.occupied {
        Some(blocks) => received(log, frames, blocks),
        None => View { links: shape.links.iter().collect(), tones: shape.plan.used() },
    };
    let mut seen = Vec::new();
    for frame in frames {
        let kind = (frame.storage.junk, frame.storage.order);
        if !seen.contains(&kind) {
            seen.push(kind);
            let junk = frame.junk_tones();
            view.tones.retain(|tone| !junk.contains(tone));
        }
    }
    let is_table = frames[0].is_from_table();
    // In only a few frames of an ESP32, zeros can be a fade.
    if is_table || (frames[0].is_from_esp32() && frames.len() >= 8) {
        Sample::of(log, frames).drop_zeros(&mut view, is_table);
    }
    view
}

/// What arrived in `blocks`.
fn received(log: &Log, frames: &[&Frame], blocks: Blocks) -> View {
    let plan = Plan::of_blocks(blocks.count.into());
    let size = frames[0].storage.tones as i16;
    let centre = -size / 2 + (2 * i16::from(blocks.first) + i16::from(blocks.count)) * BLOCK_TONES as i16 / 2;
    let moved = |tones: Vec<i16>| tones.into_iter().map(|tone| tone + centre).collect::<Vec<_>>();
    let (mut tones, pilots) = (moved(plan.used()), moved(plan.pilots()));
    let sample = Sample::of(log, frames);
    let links = sample.links_without_copies(&tones);

    // A legacy frame, alone or repeated in each block, leaves the middle and the edges of the block empty.
    let beyond_legacy = |tone: i16| !matches!(((tone + size / 2) % BLOCK_TONES as i16 - 32).abs(), 1..=26);
    if sample.are_hollow(&tones, beyond_legacy, 10.0) {
        tones.retain(|&tone| !beyond_legacy(tone));
    }
    // Pilots hold no estimate in frames of several streams, even where only one stream is logged.
    let is_pilot = |tone: i16| pilots.contains(&tone);
    if links.iter().any(|link| link.tx > 0) || sample.are_hollow(&tones, is_pilot, 4.0) {
        tones.retain(|&tone| !is_pilot(tone));
    }
    View { links, tones }
}

/// A few frames, spread over a group.
struct Sample<'a> {
    log: &'a Log,
    frames: Vec<&'a Frame>,
    links: Vec<Link>,
}

impl<'a> Sample<'a> {
    fn of(log: &'a Log, frames: &[&'a Frame]) -> Self {
        const MOST_FRAMES: usize = 24;
        let links = frames[0].shape.links.iter().collect();
        Self {
            log,
            links,
            frames: frames.iter().copied().step_by(frames.len().div_ceil(MOST_FRAMES)).collect(),
        }
    }

    /// The values at `tones`, in the order (link, tone, frame).
    fn values(&self, tones: Vec<i16>) -> Vec<Complex32> {
        let mut csi = Array3::zeros((self.links.len(), tones.len(), self.frames.len()));
        unpack(self.log, &self.frames, &View { links: self.links.clone(), tones }, csi.view_mut());
        csi.into_raw_vec_and_offset().0
    }

    /// Leaves out the links and tones that are always zero, or in a table the tones that often are.
    fn drop_zeros(&self, view: &mut View, is_table: bool) {
        const FEWEST_TONES: usize = 3;
        let (frames, values) = (self.frames.len(), self.values(view.tones.clone()));
        let links = self.links.iter().zip(values.chunks_exact(frames * view.tones.len()));
        let (links, live): (Vec<Link>, Vec<_>) =
            links.filter(|(_, values)| values.iter().any(|&value| value != Complex32::ZERO)).unzip();
        let is_live = |place: usize| {
            let zeros = (0..frames)
                .filter(|frame| live.iter().all(|link| link[place * frames + frame] == Complex32::ZERO))
                .count();
            if is_table && frames >= 8 { 3 * zeros < frames } else { zeros < frames }
        };
        let tones: Vec<i16> = view
            .tones
            .iter()
            .enumerate()
            .filter(|&(place, _)| is_live(place))
            .map(|(_, &tone)| tone)
            .collect();
        if tones.len() >= FEWEST_TONES {
            *view = View { links, tones };
        }
    }

    fn links_without_copies(&self, tones: &[i16]) -> Vec<Link> {
        const PROBES: usize = 12;
        if self.links.iter().all(|link| link.tx == 0) {
            return self.links.clone();
        }
        let values = self.values(tones.iter().copied().step_by(tones.len() / PROBES).collect());
        let links = || self.links.iter().zip(values.chunks_exact(values.len() / self.links.len()));
        let is_copy = |link: &Link, own: &[Complex32]| {
            let mut earlier = links().filter(|(other, _)| other.rx == link.rx && other.tx < link.tx);
            earlier.any(|(_, other)| 2 * own.iter().zip(other).filter(|(a, b)| a == b).count() > own.len())
        };
        links().filter(|(link, own)| !is_copy(link, own)).map(|(link, _)| *link).collect()
    }

    /// Whether the suspects among `tones` lie `ratio` below the nearest others in over a tenth of the frames.
    fn are_hollow(&self, tones: &[i16], is_suspect: impl Fn(i16) -> bool, ratio: f32) -> bool {
        let (suspects, others): (Vec<i16>, Vec<i16>) = tones.iter().partition(|&&tone| is_suspect(tone));
        let nearest = |tone: i16| {
            let above = others.partition_point(|&other| other < tone).clamp(1, others.len() - 1);
            min_by_key(others[above - 1], others[above], |other| other.abs_diff(tone))
        };
        let values = self.values(suspects.iter().flat_map(|&tone| [tone, nearest(tone)]).collect());
        let frames = self.frames.len();
        let mut power = vec![0.0; values.len() / self.links.len()];
        for link in values.chunks_exact(power.len()) {
            power.iter_mut().zip(link).for_each(|(sum, value)| *sum += value.norm_sqr());
        }
        let is_hollow = |&frame: &usize| {
            // Half of the suspects are enough, since at the edge of the band the rest may hold junk.
            let pairs = power.chunks_exact(2 * frames);
            2 * pairs.filter(|pair| pair[frame] * ratio < pair[frames + frame]).count() >= suspects.len()
        };
        10 * (0..frames).filter(is_hollow).count() > frames
    }
}
