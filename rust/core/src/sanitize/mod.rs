//! Phase sanitisation, section 3.1: removing the phase and the timing offset that a receiver adds to each packet.
//!
//! Both methods only estimate a [`Correction`] per packet and link. [`Sanitizer`] applies them to whichever
//! packets a later stage asks for, so no sanitised copy of a long capture has to exist.

mod align;
mod gain;
mod glitch;
mod line;
mod matching;
mod tie;

use ndarray::{ArrayView3, ArrayViewMut3, Axis};
use rayon::prelude::*;

use crate::clock::Clock;
use crate::packets::{ComplexSeries, Packets, TILE, tones_of};
use crate::support::simd::{ComplexLanes, Lanes, Simd, kernel, padded};
use crate::support::statistics::reciprocal;
use crate::support::{pool, trig};
use crate::{Complex32, Error, Preset, Result, delay};

const MIN_TONES: usize = 3;

/// CSI and what is known of the radio that took it.
#[derive(Clone, Copy)]
pub struct Channel<'a> {
    /// Shaped (link, tone, time), with time contiguous.
    pub csi: ArrayView3<'a, Complex32>,
    /// Signed tone numbers, ascending.
    pub tones: &'a [i32],
    /// The receive chain of each link.
    pub chains: &'a [usize],
    pub coupling: Coupling,
    /// Amplitudes alone have none.
    pub has_phase: bool,
}

/// What is known of how a radio's receive chains relate.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Coupling {
    /// They share one oscillator and one gain.
    Shared,
    /// Each has a gain of its own, whose steps also move its phase.
    Separate,
    /// The packets show what they share.
    Unknown,
}

/// Multiplies a packet by `gain * exp(-2 pi j (phase + slope * position))`, for the positions of [`Tones`].
#[derive(Clone, Copy, Default)]
struct Correction {
    slope: f32,
    phase: f32,
    gain: f32,
}

/// Tone numbers counted from the middle tone, in the hardware's stride: slopes then repeat with period 1.
struct Tones {
    numbers: Vec<i32>,
    /// The same, padded for SIMD.
    positions: Vec<f32>,
}

impl Tones {
    fn new(tones: &[i32]) -> Self {
        let (middle, stride) = (tones[tones.len() / 2], delay::stride(tones));
        let numbers: Vec<i32> = tones.iter().map(|tone| (tone - middle) / stride).collect();
        let mut positions: Vec<f32> = numbers.iter().map(|&number| number as f32).collect();
        positions.resize(padded(tones.len()), 0.0);
        Self { numbers, positions }
    }
}

/// A channel with its corrections.
pub struct Sanitizer<'a> {
    channel: Channel<'a>,
    tones: Tones,
    /// The packets that it holds corrections for.
    pub clock: Clock,
    /// Per link, then per position on the clock.
    corrections: Vec<Vec<Correction>>,
    /// The norm over all links that each packet came with, glitches too; empty if the gain is not levelled.
    pub received: Vec<f32>,
}

impl<'a> Sanitizer<'a> {
    /// Corrects the phase alone: by a line per packet and link for the paper, else by alignment.
    pub fn phase(channel: Channel<'a>, clock: Clock, preset: Preset) -> Result<Self> {
        let tones = Self::checked_tones(channel)?;
        let corrections = match preset {
            Preset::Paper => line::fit(channel, &tones, &clock.frames)?,
            Preset::Default => corrections_of(channel, align::align(channel, &tones, &clock.frames)?),
        };
        Ok(Self { channel, tones, clock, corrections, received: Vec::new() })
    }

    /// All that the preset does to packets. The default also levels the gain and drops glitches.
    pub fn new(channel: Channel<'a>, clock: Clock, preset: Preset, rate_hz: f64) -> Result<Self> {
        if preset == Preset::Paper {
            return Self::phase(channel, clock, preset);
        }
        let tones = Self::checked_tones(channel)?;
        let mut matches = align::align(channel, &tones, &clock.frames)?;
        let received = gain::norms(&matches, &Vec::from_iter(0..matches.len()));
        let sound = glitch::sound_packets(&matches, rate_hz);
        for link in &mut matches {
            let mut sound = sound.iter();
            link.retain(|_| sound.next() == Some(&true));
        }
        gain::level(channel, &mut matches);
        let corrections = corrections_of(channel, matches);
        Ok(Self { channel, tones, clock: clock.filtered(&sound), corrections, received })
    }

    pub fn links(&self) -> usize {
        self.corrections.len()
    }

    /// The factor that levelling divided each of a link's packets by; 0 for a silent one.
    pub fn removed_gain(&self, link: usize) -> impl Iterator<Item = f32> {
        self.corrections[link].iter().map(|correction| reciprocal(correction.gain))
    }

    fn checked_tones(channel: Channel) -> Result<Tones> {
        match channel.tones.len() {
            tones @ ..MIN_TONES => Err(Error::TooFewTones { tones, needed: MIN_TONES }),
            _ => Ok(Tones::new(channel.tones)),
        }
    }

    /// One link's packets at `positions` on the clock, corrected, with each put in its row by `place`.
    pub fn frames(
        &self,
        link: usize,
        positions: std::ops::Range<usize>,
        channels: usize,
        place: impl Fn(&Packets, &mut [Complex32]) + Sync,
    ) -> ComplexSeries {
        let mut frames = ComplexSeries::zeros(positions.len(), channels);
        let tiles = self.clock.frames[positions.clone()].par_chunks(TILE);
        let tiles = tiles.zip(self.corrections[link][positions].par_chunks(TILE));
        tiles.zip(frames.values.par_chunks_mut(TILE * channels)).with_min_len(4).for_each_init(
            || Packets::zeros(self.channel.tones.len(), 0),
            |packets, ((tile, corrections), rows)| {
                packets.gather(self.channel.csi.index_axis(Axis(0), link), tile);
                correct(packets, &self.tones.positions, corrections);
                place(packets, rows);
            },
        );
        frames
    }

    /// [`Sanitizer::frames`] with the tones as channels.
    pub fn tone_frames(&self, link: usize, positions: std::ops::Range<usize>) -> ComplexSeries {
        let tones = self.channel.tones.len();
        self.frames(link, positions, tones, |packets, rows| {
            for (row, packet) in rows.chunks_exact_mut(tones).zip(packets.rows()) {
                row.iter_mut().zip(tones_of(packet)).for_each(|(slot, value)| *slot = value);
            }
        })
    }

    /// Writes every packet on the clock into (link, tone, time).
    pub fn write_to(&self, out: ArrayViewMut3<Complex32>) -> Result<()> {
        write_blocks(out, |link, positions| self.tone_frames(link, positions))
    }
}

/// Amplitudes are left real, without the rounding in their alignment.
fn corrections_of(channel: Channel, matches: Vec<Vec<matching::Match>>) -> Vec<Vec<Correction>> {
    let correction = |found: &matching::Match| match found.correction {
        Correction { gain, .. } if !channel.has_phase => Correction { gain, slope: 0.0, phase: 0.0 },
        whole => whole,
    };
    matches.into_iter().map(|link| link.iter().map(correction).collect()).collect()
}

/// Fills (link, channel, time) in parallel, from the frames that `make` gives for a link and a stretch of time.
pub(crate) fn write_blocks(
    mut out: ArrayViewMut3<Complex32>,
    make: impl Fn(usize, std::ops::Range<usize>) -> ComplexSeries + Sync,
) -> Result<()> {
    const BLOCK: usize = 4 * TILE;
    out.outer_iter_mut().into_par_iter().enumerate().try_for_each(|(link, mut series)| {
        series.axis_chunks_iter_mut(Axis(1), BLOCK).into_par_iter().enumerate().try_for_each(
            |(index, block)| {
                make(link, index * BLOCK..index * BLOCK + block.ncols()).write_to(block);
                pool::checkpoint()
            },
        )
    })
}

/// The tones from `at` of a packet, less a line of phase.
#[inline(always)]
fn untwisted<S: Simd>(
    simd: S,
    packet: &[f32],
    positions: &[f32],
    at: usize,
    line: Correction,
) -> ComplexLanes<S> {
    let position = Lanes::load(simd, positions, at);
    let turns = position.mul_add(position.like(line.slope), position.like(line.phase));
    ComplexLanes::load(simd, packet, at).mul_conj(trig::phasor(turns))
}

kernel! {
    fn correct<'a>(simd: S, packets: &'a mut Packets, positions: &'a [f32], corrections: &'a [Correction]) {
        for (packet, &correction) in packets.rows_mut().zip(corrections) {
            for at in (0..positions.len()).step_by(Lanes::<S>::COUNT) {
                let tones = untwisted(simd, packet, positions, at, correction);
                ComplexLanes { re: tones.re * correction.gain, im: tones.im * correction.gain }.store(packet, at);
            }
        }
    }
}

/// `estimate`'s result for the packets `frames` of `links`, shaped (packet, link) and worked out tile by tile in
/// parallel. It gets each link's tile, and the position of the tile in `frames`.
fn per_packet<T: Send + Clone + Default>(
    channel: Channel,
    links: &[usize],
    frames: &[usize],
    estimate: impl Fn(&mut [Packets], usize, &mut [T]) + Sync,
) -> Result<Vec<T>> {
    let mut results = vec![T::default(); frames.len() * links.len()];
    let tiles = results.par_chunks_mut(TILE * links.len()).zip(frames.par_chunks(TILE)).enumerate();
    tiles.with_min_len(4).try_for_each_init(
        || vec![Packets::zeros(channel.tones.len(), 0); links.len()],
        |packets, (index, (results, tile))| {
            for (packets, &link) in packets.iter_mut().zip(links) {
                packets.gather(channel.csi.index_axis(Axis(0), link), tile);
            }
            estimate(packets, index * TILE, results);
            pool::checkpoint()
        },
    )?;
    Ok(results)
}
