//! The timing offset and phase at which a packet best matches a reference channel, on all links of a group.

use std::f32::consts::TAU;

use super::{Correction, Tones, untwisted};
use crate::Complex32;
use crate::delay::DelayTransform;
use crate::packets::{Packets, tones_of};
use crate::support::simd::{ComplexLanes, Lanes, Simd, dot, kernel};
use crate::support::statistics::{peak, reciprocal};
use crate::support::trig;

const UNDO_QUARTERS: [Complex32; 4] =
    [Complex32::ONE, Complex32::new(0.0, -1.0), Complex32::new(-1.0, 0.0), Complex32::I];

/// How one packet of one link relates to the reference.
#[derive(Clone, Copy, Default)]
pub(super) struct Match {
    pub correction: Correction,
    /// The packet's Euclidean norm.
    pub norm: f32,
    /// The share of the packet's power that the reference does not explain.
    pub misfit: f32,
}

/// One link's static channel.
pub(super) struct Reference {
    /// A row of [`Packets`] with unit norm.
    pub packet: Vec<f32>,
    /// The mean tone position and its mean square, weighted by power.
    moments: [f32; 2],
}

impl Reference {
    pub fn new(mut packet: Vec<f32>, tones: &Tones) -> Self {
        normalise(&mut packet);
        let powers = || tones_of(&packet).map(|tone| tone.norm_sqr()).zip(&tones.positions);
        let moments =
            [1, 2].map(|order| powers().map(|(power, position)| power * position.powi(order)).sum());
        Self { packet, moments }
    }
}

kernel! {
    /// Scales a packet to unit norm, and returns the norm it had.
    pub(super) fn normalise<'a>(simd: S, packet: &'a mut [f32]) -> f32 {
        to_unit_norm(simd, packet)
    }
}

/// [`normalise`], within a kernel.
#[inline(always)]
pub(super) fn to_unit_norm<S: Simd>(simd: S, packet: &mut [f32]) -> f32 {
    let (mut power, mut unit) = (dot(simd, packet, packet), 1.0);
    // Squares of raw values may overflow or vanish.
    if !(1e-24..1e30).contains(&power) {
        // A power of two, which rounds nothing.
        unit = f32::from_bits(peak(packet).to_bits() & 0x7f80_0000);
        scale(simd, packet, reciprocal(unit));
        power = dot(simd, packet, packet);
    }
    scale(simd, packet, reciprocal(power.sqrt()));
    unit * power.sqrt()
}

#[inline(always)]
fn scale<S: Simd>(simd: S, packet: &mut [f32], factor: f32) {
    for values in packet.chunks_exact_mut(Lanes::<S>::COUNT) {
        (Lanes::load(simd, values, 0) * factor).store(values, 0);
    }
}

/// The sum over the tones of `packet` times the conjugate of `other`.
#[inline(always)]
pub(super) fn overlap<S: Simd>(simd: S, packet: &[f32], other: &[f32]) -> Complex32 {
    let mut sum = ComplexLanes::splat(simd, Complex32::ZERO);
    for at in (0..packet.len() / 2).step_by(Lanes::<S>::COUNT) {
        sum = sum + ComplexLanes::load(simd, packet, at).mul_conj(ComplexLanes::load(simd, other, at));
    }
    sum.sum()
}

/// What packets are matched against.
#[derive(Clone, Copy)]
pub(super) struct Matcher<'a> {
    /// One for each link of the group.
    pub references: &'a [Reference],
    pub tones: &'a Tones,
    /// The delay transform of `tones`.
    pub search: &'a DelayTransform,
}

kernel! {
    /// Matches each link's `packets`, and overwrites them. `quarters` is per link, and `matches` (packet, link).
    ///
    /// The product of a packet and the conjugate reference is nearly a pure ramp of phase, the same on all links.
    /// An FFT finds the slope of their sum whatever paths are moving, and Newton's method refines it.
    pub(super) fn match_packets<'a>(
        simd: S,
        matcher: Matcher<'a>,
        packets: &'a mut [Packets],
        quarters: &'a [&'a [u8]],
        matches: &'a mut [Match],
    ) {
        let Matcher { references, tones, search } = matcher;
        let (positions, size, lanes) = (&tones.positions[..], search.size(), Lanes::<S>::COUNT);
        let (links, count) = (references.len(), matches.len() / references.len());
        let mut sums = Packets::zeros(tones.numbers.len(), count);
        let mut moments = vec![[0.0; 2]; count];
        let mut delays = vec![Complex32::ZERO; count * size];
        // A separate pass lets the processor overlap the square roots and divisions of successive packets.
        for (link, packets) in packets.iter_mut().enumerate() {
            for (packet, found) in packets.rows_mut().zip(matches.chunks_exact_mut(links)) {
                found[link].norm = to_unit_norm(simd, packet);
            }
        }
        for (index, (sum, found)) in sums.rows_mut().zip(matches.chunks_exact_mut(links)).enumerate() {
            let scale = reciprocal(found.iter().fold(0.0, |top, found| found.norm.max(top)));
            let per_power = reciprocal(found.iter().map(|found| (found.norm * scale).powi(2)).sum());
            for (link, reference) in references.iter().enumerate() {
                let (packet, share) = (packets[link].row_mut(index), (found[link].norm * scale).powi(2) * per_power);
                let weight = ComplexLanes::splat(simd, UNDO_QUARTERS[usize::from(quarters[link][index])].conj() * share);
                for at in (0..positions.len()).step_by(lanes) {
                    let product = ComplexLanes::load(simd, packet, at).mul_conj(ComplexLanes::load(simd, &reference.packet, at));
                    product.store(packet, at);
                    (ComplexLanes::load(simd, sum, at) + product.mul_conj(weight)).store(sum, at);
                }
                moments[index] = [0, 1].map(|order| moments[index][order] + share * reference.moments[order]);
            }
            search.place(tones_of(sum), &mut delays[index * size..][..size]);
        }
        search.run(&mut delays, &mut Vec::new());

        let mut powers = vec![0.0; size];
        let mut slopes = Vec::with_capacity(count);
        for delays in delays.chunks_exact(size) {
            powers.iter_mut().zip(delays).for_each(|(power, value)| *power = value.norm_sqr());
            slopes.push(-search.peak(&mut powers));
        }
        let (mut gains_re, mut gains_im) = (vec![0.0; count], vec![0.0; count]);
        let mut ramp = vec![0.0; 2 * positions.len()];
        for (index, (sum, found)) in sums.rows().zip(matches.chunks_exact_mut(links)).enumerate() {
            let slope = refined_slope(simd, sum, positions, slopes[index], moments[index], 0.5 / size as f32);
            for at in (0..positions.len()).step_by(lanes) {
                trig::phasor(Lanes::load(simd, positions, at) * slope).store(&mut ramp, at);
            }
            Complex32 { re: gains_re[index], im: gains_im[index] } = overlap(simd, sum, &ramp);
            for (link, found) in found.iter_mut().enumerate() {
                found.correction = Correction { slope, phase: 0.25 * f32::from(quarters[link][index]), gain: 1.0 };
                found.misfit = (1.0 - overlap(simd, packets[link].row(index), &ramp).norm_sqr()).max(0.0);
            }
        }
        for (index, found) in matches.chunks_mut(lanes * links).enumerate() {
            let (re, im) = (&gains_re[index * lanes..], &gains_im[index * lanes..]);
            let phases = trig::angle(ComplexLanes { re: Lanes::load_partial(simd, re), im: Lanes::load_partial(simd, im) });
            for (found, phase) in found.chunks_exact_mut(links).zip(phases.to_array()) {
                found.iter_mut().for_each(|found| found.correction.phase += phase);
            }
        }
    }
}

/// Two Newton steps of at most `furthest`, towards the slope that flattens `product`.
#[inline(always)]
fn refined_slope<S: Simd>(
    simd: S,
    product: &[f32],
    positions: &[f32],
    mut slope: f32,
    [centre, square]: [f32; 2],
    furthest: f32,
) -> f32 {
    let zero = ComplexLanes::splat(simd, Complex32::ZERO);
    for _ in 0..2 {
        let (mut sum, mut moment) = (zero, zero);
        for at in (0..positions.len()).step_by(Lanes::<S>::COUNT) {
            let flat = untwisted(simd, product, positions, at, Correction { slope, phase: 0.0, gain: 1.0 });
            sum = sum + flat;
            moment = flat.scale_add(Lanes::load(simd, positions, at) - centre, moment);
        }
        let gain = sum.sum();
        let bend = TAU * (square - centre * centre) * gain.norm_sqr();
        slope += ((moment.sum() * gain.conj()).im * reciprocal(bend)).clamp(-furthest, furthest);
    }
    slope
}
