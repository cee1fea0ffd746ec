//! The paper's sanitiser: unwrap each packet's phase across tones, and subtract its least-squares line.

use rayon::prelude::*;

use super::{Channel, Correction, Tones, per_packet};
use crate::Result;
use crate::packets::Packets;
use crate::support::simd::{ComplexLanes, Lanes, MAX_LANES, kernel};
use crate::support::trig;

/// An unwrapped phase is the first phase plus the wrapped steps before it. So the line's slope and intercept
/// are weighted sums of those steps, and nothing needs to be unwrapped.
struct StepWeights {
    slope: Vec<f32>,
    intercept: Vec<f32>,
}

impl StepWeights {
    fn new(tones: &Tones) -> Self {
        let count = tones.numbers.len();
        let mean = tones.numbers.iter().map(|&tone| f64::from(tone)).sum::<f64>() / count as f64;
        let spread: f64 = tones.numbers.iter().map(|&tone| (f64::from(tone) - mean).powi(2)).sum();
        let mut weights =
            Self { slope: vec![0.0; tones.positions.len()], intercept: vec![0.0; tones.positions.len()] };
        let mut slope = 0.0;
        for step in (0..count - 1).rev() {
            slope += (f64::from(tones.numbers[step + 1]) - mean) / spread;
            weights.slope[step] = slope as f32;
            weights.intercept[step] = ((count - 1 - step) as f64 / count as f64 - slope * mean) as f32;
        }
        weights
    }
}

pub(super) fn fit(channel: Channel, tones: &Tones, frames: &[usize]) -> Result<Vec<Vec<Correction>>> {
    let weights = StepWeights::new(tones);
    let fit = |link| {
        per_packet(channel, &[link], frames, |packets, _, lines| fit_lines(&packets[0], &weights, lines))
    };
    (0..channel.chains.len()).into_par_iter().map(fit).collect()
}

kernel! {
    fn fit_lines<'a>(simd: S, packets: &'a Packets, weights: &'a StepWeights, lines: &'a mut [Correction]) {
        let (width, lanes) = (weights.slope.len(), Lanes::<S>::COUNT);
        let mut phases = vec![0.0; lines.len() * width + MAX_LANES];
        for (packet, phases) in packets.rows().zip(phases.chunks_exact_mut(width)) {
            for at in (0..width).step_by(lanes) {
                trig::angle(ComplexLanes::load(simd, packet, at)).store(phases, at);
            }
        }
        for (index, line) in lines.iter_mut().enumerate() {
            let phases = &phases[index * width..];
            let (mut slope, mut intercept) = (Lanes::splat(simd, 0.0), Lanes::splat(simd, 0.0));
            for at in (0..width).step_by(lanes) {
                let step = trig::wrap(Lanes::load(simd, phases, at + 1) - Lanes::load(simd, phases, at));
                slope = step.mul_add(Lanes::load(simd, &weights.slope, at), slope);
                intercept = step.mul_add(Lanes::load(simd, &weights.intercept, at), intercept);
            }
            *line = Correction { slope: slope.sum(), phase: phases[0] + intercept.sum(), gain: 1.0 };
        }
    }
}
