//! The default sanitiser: align each packet to the static channel.
//!
//! A line fitted per antenna also removes motion, and unwrapping fails at deep fades. Here all links that share an
//! oscillator (see [`super::tie`]) are matched to their mean channel with one offset and one phase per packet.

use std::ops::Range;

use ndarray::Axis;
use rayon::prelude::*;

use super::matching::{Match, Matcher, Reference, match_packets, normalise};
use super::tie::{self, Group};
use super::{Channel, Correction, Tones, correct, per_packet};
use crate::delay::DelayTransform;
use crate::packets::{Packets, tones_of};
use crate::support::statistics::{argmax, reciprocal};
use crate::{Complex32, Result};

/// The most packets that share a static channel. Each block starts from the one before, to follow a drift.
const BLOCK: usize = 8192;
/// How many packets of a block are averaged into its static channel.
const SAMPLE: usize = 96;
/// How many packets compete to be the first reference.
const SEEDS: usize = 9;

/// Per link, then per packet.
pub(super) fn align(channel: Channel, tones: &Tones, frames: &[usize]) -> Result<Vec<Vec<Match>>> {
    let search = DelayTransform::on_tones(&tones.numbers, 1);
    let groups = tie::groups(channel, frames)?;
    let aligners = groups.par_iter().map(|group| Aligner { channel, tones, search: &search, frames, group });
    let found: Vec<Vec<Vec<Match>>> = aligners.map(|aligner| aligner.run()).collect::<Result<_>>()?;
    let links = groups.iter().flat_map(|group| &group.links);
    let mut by_link: Vec<_> = links.zip(found.into_iter().flatten()).collect();
    by_link.sort_by_key(|(link, _)| **link);
    Ok(by_link.into_iter().map(|(_, matches)| matches).collect())
}

/// Aligns one group. Packets are counted by their position in `frames`.
struct Aligner<'a, 'c> {
    channel: Channel<'c>,
    tones: &'a Tones,
    search: &'a DelayTransform,
    frames: &'a [usize],
    group: &'a Group,
}

impl Aligner<'_, '_> {
    fn run(&self) -> Result<Vec<Vec<Match>>> {
        let (links, count) = (&self.group.links, self.frames.len());
        let length = count.div_ceil(count.div_ceil(BLOCK));
        let mut matches: Vec<Vec<Match>> = links.iter().map(|_| Vec::with_capacity(count)).collect();
        let (mut references, mut delay) = (self.seeds(0..length), 0.0);
        for block in (0..count).step_by(length).map(|start| start..count.min(start + length)) {
            references = self.mean_channel(&scattered(block.clone(), SAMPLE), &references);
            if block.start == 0 {
                delay = strongest_delay(&references, self.tones);
            }
            let found =
                per_packet(self.channel, links, &self.frames[block.clone()], |packets, first, found| {
                    let quarters: Vec<&[u8]> =
                        self.group.quarters.iter().map(|link| &link[block.start + first..]).collect();
                    match_packets(self.matcher(&references), packets, &quarters, found);
                })?;
            for (link, matches) in matches.iter_mut().enumerate() {
                matches.extend(found.iter().skip(link).step_by(links.len()));
            }
        }
        matches.iter_mut().flatten().for_each(|found| found.correction.slope -= delay);
        Ok(matches)
    }

    fn matcher<'a>(&'a self, references: &'a [Reference]) -> Matcher<'a> {
        Matcher { references, tones: self.tones, search: self.search }
    }

    fn gather(&self, packets: &[usize]) -> Vec<Packets> {
        let frames: Vec<usize> = packets.iter().map(|&packet| self.frames[packet]).collect();
        self.group
            .links
            .iter()
            .map(|&link| Packets::of(self.channel.csi.index_axis(Axis(0), link), &frames))
            .collect()
    }

    /// A first reference for every link: the packet whose amplitudes are most like the others', so never a glitch.
    fn seeds(&self, block: Range<usize>) -> Vec<Reference> {
        let candidates = scattered(block, SEEDS);
        let mut similarity = vec![0.0; candidates.len()];
        for packets in &mut self.gather(&candidates) {
            let amplitudes = packets.rows_mut().map(|packet| {
                normalise(packet);
                tones_of(packet).map(|tone| tone.norm_sqr().sqrt()).collect()
            });
            let amplitudes: Vec<Vec<f32>> = amplitudes.collect();
            let total: Vec<f32> =
                (0..amplitudes[0].len()).map(|tone| amplitudes.iter().map(|one| one[tone]).sum()).collect();
            for (score, own) in similarity.iter_mut().zip(&amplitudes) {
                *score += own.iter().zip(&total).map(|(a, b)| a * b).sum::<f32>();
            }
        }
        let best = candidates[argmax(&similarity)];
        let seeds = self.gather(&[best]).into_iter().zip(&self.group.quarters).map(|(mut seed, quarters)| {
            let unturn = Correction { slope: 0.0, phase: 0.25 * f32::from(quarters[best]), gain: 1.0 };
            correct(&mut seed, &self.tones.positions, &[unturn]);
            Reference::new(seed.row(0).to_vec(), self.tones)
        });
        seeds.collect()
    }

    /// The mean of the packets `sample`, each aligned to `references` and weighted by how well it matches.
    fn mean_channel(&self, sample: &[usize], references: &[Reference]) -> Vec<Reference> {
        let mut packets = self.gather(sample);
        let pick = |quarters: &Vec<u8>| sample.iter().map(|&packet| quarters[packet]).collect();
        let quarters: Vec<Vec<u8>> = self.group.quarters.iter().map(pick).collect();
        let quarters: Vec<&[u8]> = quarters.iter().map(Vec::as_slice).collect();
        let mut matches = vec![Match::default(); sample.len() * references.len()];
        match_packets(self.matcher(references), &mut packets.clone(), &quarters, &mut matches);

        let found = || matches.chunks_exact(references.len());
        // A minimum weight lets the mean form even if the first reference is all zeros.
        let fits: Vec<f32> =
            found().map(|links| links.iter().map(|found| 1.000_001 - found.misfit).sum()).collect();
        let means = packets.iter_mut().enumerate().map(|(link, packets)| {
            let weighted = |(links, fit): (&[Match], &f32)| Correction {
                gain: fit * reciprocal(links[link].norm),
                ..links[link].correction
            };
            correct(packets, &self.tones.positions, &found().zip(&fits).map(weighted).collect::<Vec<_>>());
            let mut sum = vec![0.0; packets.row(0).len()];
            for packet in packets.rows() {
                sum.iter_mut().zip(packet).for_each(|(sum, value)| *sum += value);
            }
            Reference::new(sum, self.tones)
        });
        means.collect()
    }
}

/// `count` of `packets`, spread unevenly so that no steady Doppler shift aliases to a standstill.
fn scattered(packets: Range<usize>, count: usize) -> Vec<usize> {
    if packets.len() <= count {
        return packets.collect();
    }
    let offset = |index: usize| ((index * index) as f64 * 0.618_033_988_749_895).fract();
    let place = |index: usize| (index as f64 + offset(index)) * packets.len() as f64 / count as f64;
    (0..count).map(|index| packets.start + place(index) as usize).collect()
}

/// The delay of the strongest static path, in turns per tone. Alignment moves that path to delay 0.
fn strongest_delay(references: &[Reference], tones: &Tones) -> f32 {
    let transform = DelayTransform::on_tones(&tones.numbers, 8);
    let mut powers = vec![0.0; transform.size()];
    for reference in references {
        let mut profile = vec![Complex32::ZERO; transform.size()];
        transform.place(tones_of(&reference.packet), &mut profile);
        transform.run(&mut profile, &mut Vec::new());
        powers.iter_mut().zip(&profile).for_each(|(power, value)| *power += value.norm_sqr());
    }
    transform.peak(&mut powers)
}
