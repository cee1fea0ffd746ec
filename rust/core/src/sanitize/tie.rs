//! Finds the links that share one timing offset and one phase per packet, and the quarter turns between them.
//!
//! Links that share an oscillator share their faults, so whatever differs between them is motion and must stay.
//! The packets show which receive chains those are: a chain times the conjugate of another changes little from
//! one packet to the next, but for whole quarter turns where the hardware makes them.

use std::collections::BTreeSet;
use std::f32::consts::TAU;

use ndarray::Axis;
use rayon::prelude::*;

use super::matching::{normalise, overlap, to_unit_norm};
use super::{Channel, Coupling};
use crate::packets::{Packets, TILE};
use crate::support::pool;
use crate::support::simd::{ComplexLanes, Lanes, kernel, padded};
use crate::support::statistics::quantile;
use crate::{Complex32, Result};

/// A step is clean if it keeps this share of the power, and is within [`AGREEMENT`] turns of whole quarters.
const COHERENCE: f32 = 0.8;
const AGREEMENT: f32 = 1.0 / 32.0;
/// Two chains keep step if this share of their steps is clean. Unrelated ones manage a quarter at most.
const IN_STEP: f32 = 0.4;
/// If this share of the steps are clean jumps, the hardware jumps often, and fast motion will hide further jumps.
const RESTLESS: f32 = 0.15;

/// Links with one oscillator.
pub(super) struct Group {
    pub links: Vec<usize>,
    /// Per link, then per packet: the quarter turns that the hardware added.
    pub quarters: Vec<Vec<u8>>,
}

/// How a packet of a chain differs from an earlier one, seen against the anchor link.
struct Step {
    from: usize,
    /// With a magnitude of 1 if only the phase differs.
    change: Complex32,
}

impl Step {
    fn quarters(&self) -> u8 {
        let Complex32 { re, im } = self.change;
        match (re.abs() >= im.abs(), re + im >= 0.0) {
            (true, true) => 0,
            (false, true) => 1,
            (true, false) => 2,
            (false, false) => 3,
        }
    }

    /// The share of the power that a change of shape took.
    fn lost(&self) -> f32 {
        1.0 - self.change.norm_sqr()
    }

    fn is_clean(&self) -> bool {
        let (re, im) = (self.change.re.abs(), self.change.im.abs());
        self.change.norm_sqr() > COHERENCE && re.min(im) < (TAU * AGREEMENT).tan() * re.max(im)
    }
}

pub(super) fn groups(channel: Channel, frames: &[usize]) -> Result<Vec<Group>> {
    let mut loose: Vec<usize> = (0..channel.chains.len()).collect();
    let strengths: Vec<f32> = loose.iter().map(|&link| strength(channel, link, frames)).collect();
    let mut groups = Vec::new();
    while let Some(&anchor) = loose.iter().max_by(|&&a, &&b| strengths[a].total_cmp(&strengths[b])) {
        let chains: BTreeSet<usize> = loose.iter().map(|&link| channel.chains[link]).collect();
        let members = Vec::from_iter(chains).into_par_iter().map(|chain| {
            let links: Vec<usize> =
                loose.iter().copied().filter(|&link| channel.chains[link] == chain).collect();
            if chain == channel.chains[anchor] {
                return Ok(Some((links, vec![0; frames.len()])));
            } else if channel.coupling == Coupling::Separate {
                return Ok(None);
            }
            let steps = steps(channel, anchor, &links, frames)?;
            let keeps_step = channel.coupling == Coupling::Shared || share(&steps, Step::is_clean) >= IN_STEP;
            Ok(keeps_step.then(|| (links, quarter_turns(&steps))))
        });
        let members: Vec<_> = members.collect::<Result<_>>()?;
        let by_link =
            |(links, quarters): (Vec<usize>, Vec<u8>)| links.into_iter().zip(std::iter::repeat(quarters));
        let (links, quarters): (Vec<usize>, _) = members.into_iter().flatten().flat_map(by_link).unzip();
        loose.retain(|link| !links.contains(link));
        groups.push(Group { links, quarters });
    }
    Ok(groups)
}

/// A link's usual norm.
fn strength(channel: Channel, link: usize, frames: &[usize]) -> f32 {
    let some: Vec<usize> = frames.iter().copied().step_by(frames.len().div_ceil(7)).collect();
    let mut packets = Packets::of(channel.csi.index_axis(Axis(0), link), &some);
    quantile(&mut packets.rows_mut().map(normalise).collect::<Vec<_>>(), 0.5)
}

fn share(steps: &[Step], counts: impl Fn(&Step) -> bool) -> f32 {
    steps.iter().filter(|step| counts(step)).count() as f32 / steps.len() as f32
}

/// Adds up the jumps. Motion may take a chain any distance from its mean, but only a little way per packet.
fn quarter_turns(steps: &[Step]) -> Vec<u8> {
    let is_restless = share(steps, |step| step.quarters() > 0 && step.is_clean()) > RESTLESS;
    let mut quarters = vec![0; steps.len()];
    for (packet, step) in steps.iter().enumerate() {
        let before = &steps[step.from];
        let both = Step { from: before.from, change: step.change * before.change };
        // Motion that turns a chain by a quarter per packet does not start and stop within one, and it
        // changes the shape too.
        let is_jump = || {
            let near = &steps[packet.saturating_sub(2)..steps.len().min(packet + 3)];
            let least_lost = near.iter().map(Step::lost).fold(1.0, f32::min);
            step.is_clean() && share(near, Step::is_clean) > 0.7 && step.lost() < 2.0 * least_lost + 0.02
        };
        quarters[packet] = if step.quarters() == 0 && before.quarters() == 0 {
            quarters[step.from]
        } else if !is_restless && both.quarters() == 0 {
            // The steps into and out of a glitch must cancel, or all later packets would be turned.
            quarters[both.from]
        } else {
            (quarters[step.from] + if is_restless || is_jump() { step.quarters() } else { 0 }) % 4
        };
    }
    quarters
}

fn steps(channel: Channel, anchor: usize, links: &[usize], frames: &[usize]) -> Result<Vec<Step>> {
    let tones = channel.tones.len();
    let mut tiles = vec![Packets::zeros(tones, 0); 1 + links.len()];
    let product = vec![0.0; 2 * padded(tones) * links.len()];
    let mut walk = Walk { steps: Vec::new(), trusted: (0, product.clone()), last: product.clone(), product };
    for tile in frames.chunks(TILE) {
        pool::checkpoint()?;
        for (packets, &link) in tiles.iter_mut().zip([anchor].iter().chain(links)) {
            packets.gather(channel.csi.index_axis(Axis(0), link), tile);
        }
        walk_on(&mut walk, &mut tiles);
    }
    Ok(walk.steps)
}

/// Products hold the real parts of all of a chain's links, then the imaginary parts, at unit norm.
struct Walk {
    steps: Vec<Step>,
    product: Vec<f32>,
    last: Vec<f32>,
    /// The newest packet that was like an earlier one, if that is not the last. It bridges glitches.
    trusted: (usize, Vec<f32>),
}

kernel! {
    /// Adds the steps of a tile. The first of `tiles` is the anchor link.
    fn walk_on<'a>(simd: S, walk: &'a mut Walk, tiles: &'a mut [Packets]) {
        let (anchors, links) = tiles.split_first_mut().expect("there is an anchor");
        // With one factor at most 1, a product cannot overflow.
        for anchor in anchors.rows_mut() {
            to_unit_norm(simd, anchor);
        }
        for (index, anchor) in anchors.rows().enumerate() {
            let width = anchor.len() / 2;
            for (link, packets) in links.iter().enumerate() {
                for at in (0..width).step_by(Lanes::<S>::COUNT) {
                    let own = ComplexLanes::load(simd, packets.row(index), at);
                    own.mul_conj(ComplexLanes::load(simd, anchor, at)).store(&mut walk.product, link * width + at);
                }
            }
            to_unit_norm(simd, &mut walk.product);

            let before = walk.steps.len().saturating_sub(1);
            let was_trusted = walk.steps.last().is_some_and(|step| step.change.norm_sqr() > COHERENCE);
            let mut step = Step { from: before, change: overlap(simd, &walk.product, &walk.last) };
            if was_trusted {
                walk.trusted.0 = before;
                std::mem::swap(&mut walk.trusted.1, &mut walk.last);
            } else {
                let change = overlap(simd, &walk.product, &walk.trusted.1);
                if change.norm_sqr() > step.change.norm_sqr() {
                    step = Step { from: walk.trusted.0, change };
                }
            }
            walk.steps.push(step);
            std::mem::swap(&mut walk.last, &mut walk.product);
        }
    }
}
