//! Levels the steps of the receiver's gain control, which would look like motion.
//!
//! Levelling also takes out the part of the motion that changes the power. That part is smaller the more links
//! share a gain, so chains are levelled one by one only if they must be.

use std::collections::BTreeSet;

use super::matching::Match;
use super::{Channel, Coupling};
use crate::support::statistics::{quantile, reciprocal};

/// A step between two packets is the gain control's if it is this many times the noise in a chain's level, and
/// [`SUDDEN`] times the steps around it.
const NOTICEABLE: f32 = 7.0;
const SUDDEN: f32 = 4.0;
/// So is a level that never rests: even the lower quartile of its steps is this many times the noise.
const RESTLESS: f32 = 2.0;

/// Holds the links under each gain control at their median power. `matches` is per link, then per packet.
pub(super) fn level(channel: Channel, matches: &mut [Vec<Match>]) {
    let all: Vec<usize> = (0..matches.len()).collect();
    let links_of =
        |chain: &usize| all.iter().copied().filter(|&link| channel.chains[link] == *chain).collect();
    let chains: Vec<Vec<usize>> = BTreeSet::from_iter(channel.chains).into_iter().map(links_of).collect();
    let is_separate = match channel.coupling {
        Coupling::Shared => false,
        Coupling::Separate => true,
        Coupling::Unknown => {
            let total = norms(matches, &all);
            chains.iter().any(|links| has_own_steps(matches, links, &total, channel.tones.len()))
        }
    };
    for links in if is_separate { chains } else { vec![all] } {
        let norms = norms(matches, &links);
        let mut heard: Vec<f32> = norms.iter().copied().filter(|&norm| norm > 0.0).collect();
        let typical = quantile(&mut heard, 0.5);
        for link in links {
            for (found, &norm) in matches[link].iter_mut().zip(&norms) {
                found.correction.gain = (typical * reciprocal(norm)).min(f32::MAX);
            }
        }
    }
}

/// Each packet's norm over `links`.
pub(super) fn norms(matches: &[Vec<Match>], links: &[usize]) -> Vec<f32> {
    let power =
        |packet: usize| links.iter().map(|&link| f64::from(matches[link][packet].norm).powi(2)).sum::<f64>();
    (0..matches[0].len()).map(|packet| power(packet).sqrt() as f32).collect()
}

/// Whether a chain's share of the `total` norm moves in a way that motion and noise do not.
fn has_own_steps(matches: &[Vec<Match>], links: &[usize], total: &[f32], tones: usize) -> bool {
    let shares: Vec<f32> =
        norms(matches, links).iter().zip(total).map(|(own, &all)| own * reciprocal(all)).collect();
    let mut steps: Vec<f32> =
        shares.windows(2).map(|pair| (pair[1] - pair[0]).abs() * reciprocal(pair[0])).collect();
    let quiet_misfit = |link: &Vec<Match>| {
        quantile(&mut link.iter().step_by(7).map(|found| found.misfit).collect::<Vec<_>>(), 0.25)
    };
    let misfit = links.iter().map(|&link| quiet_misfit(&matches[link])).fold(1e-6, f32::max);
    let noise = (misfit / (2 * tones) as f32).sqrt();
    let is_step = |near: &[f32]| {
        near[2] > NOTICEABLE * noise && [0, 1, 3, 4].iter().all(|&other| near[2] > SUDDEN * near[other])
    };
    steps.windows(5).any(is_step) || quantile(&mut steps, 0.25) > RESTLESS * noise
}
