//! Unpacking stored values into a (link, tone, time) array.
//!
//! In every encoding a value lies at `frame start + link offset + position x stride`, counted in bits. So one
//! loop unpacks and transposes them all, a tile of frames at a time.

use ndarray::{ArrayViewMut3, Axis, s};
use num_complex::Complex32;
use rayon::prelude::*;

use super::bytes::u32_at;
use super::encoding::{Encoding, floats, integers};
use super::frame::{Frame, Link};
use super::log::Log;
use super::tones::Order;
use crate::support::pool;
use crate::support::simd::kernel;

/// The links and tones to unpack. Every frame must have them all.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct View {
    pub links: Vec<Link>,
    pub tones: Vec<i16>,
}

impl View {
    /// Everything that `frame` stores.
    pub fn whole(frame: &Frame) -> Self {
        Self { links: frame.shape.links.iter().collect(), tones: frame.stored_tones() }
    }
}

/// The bit at which the first tone of `link` starts.
#[inline]
fn link_start(frame: &Frame, link: Link) -> usize {
    let (rx, tx) = (usize::from(link.rx), usize::from(link.tx));
    8 * frame.offset
        + match frame.storage.encoding {
            Encoding::Intel5300 { rows, streams } => {
                3 + 16 * (usize::from(rows >> (2 * rx) & 3) * usize::from(streams) + tx)
            }
            Encoding::Atheros { antennas } => 20 * (tx * usize::from(antennas) + rx),
            _ => stride(frame) * usize::from(frame.storage.tones) * frame.shape.links.rank(link),
        }
}

/// Bits from one tone of a link to the next.
fn stride(frame: &Frame) -> usize {
    match frame.storage.encoding {
        Encoding::Intel5300 { .. } => 3 + 16 * frame.shape.links.count(),
        Encoding::Atheros { .. } => 20 * frame.shape.links.count(),
        Encoding::Pair32 => 64,
        _ => 32,
    }
}

const TILE: usize = 256;
const VALUES_PER_TASK: usize = 1 << 20;

/// Unpacks `frames`, which share one shape, into `out`: (link, tone, frame) with the last axis contiguous.
pub fn unpack(log: &Log, frames: &[&Frame], view: &View, mut out: ArrayViewMut3<'_, Complex32>) {
    if out.len() <= VALUES_PER_TASK {
        return unpack_serially(log, frames, view, out);
    }
    let step = (VALUES_PER_TASK / (view.links.len() * view.tones.len())).max(1).next_multiple_of(TILE);
    let tasks = out.axis_chunks_iter_mut(Axis(2), step).into_par_iter().zip(frames.par_chunks(step));
    pool::install(|| tasks.for_each(|(out, frames)| unpack_serially(log, frames, view, out)));
}

fn unpack_serially(log: &Log, frames: &[&Frame], view: &View, mut out: ArrayViewMut3<'_, Complex32>) {
    let style = |frame: &Frame| {
        (std::mem::discriminant(&frame.storage.encoding), frame.storage.order, frame.storage.imaginary_first)
    };
    let mut known: Option<(Order, Vec<usize>)> = None;
    let mut done = 0;
    for tile in frames.chunk_by(|a, b| style(a) == style(b)).flat_map(|run| run.chunks(TILE)) {
        let (first, order) = (tile[0], tile[0].storage.order);
        known.take_if(|(other, _)| *other != order);
        let (_, positions) =
            known.get_or_insert_with(|| (order, order.positions(first.shape.plan, &view.tones)));
        let out = out.slice_mut(s![.., .., done..done + tile.len()]);
        unpack_tile(Tile { packed: &log.packed, frames: tile, links: &view.links, positions }, out);
        done += tile.len();
    }
}

/// Up to [`TILE`] frames that are packed alike.
struct Tile<'a> {
    packed: &'a [u8],
    frames: &'a [&'a Frame],
    links: &'a [Link],
    positions: &'a [usize],
}

kernel! {
    fn unpack_tile<'a>(_simd: S, tile: Tile<'a>, out: ArrayViewMut3<'a, Complex32>) {
        match tile.frames[0].storage.encoding {
            Encoding::Intel5300 { .. } => tile.unpack(out, integers::<8>),
            Encoding::Atheros { .. } => tile.unpack(out, integers::<10>),
            Encoding::Int16 => tile.unpack(out, integers::<16>),
            Encoding::Float8 => tile.unpack(out, floats::<8, 5>),
            Encoding::Float11 => tile.unpack(out, floats::<11, 6>),
            Encoding::Real32 => tile.unpack(out, |word| (f32::from_bits(word), 0.0)),
            Encoding::Pair32 => tile.unpack_pairs(out),
        }
    }
}

impl Tile<'_> {
    /// For values that take two words.
    #[inline(always)]
    fn unpack_pairs(&self, mut out: ArrayViewMut3<'_, Complex32>) {
        let (re, im) = if self.frames[0].storage.imaginary_first { (4, 0) } else { (0, 4) };
        for (&link, mut rows) in self.links.iter().zip(out.outer_iter_mut()) {
            let starts: Vec<usize> = self.frames.iter().map(|frame| link_start(frame, link) / 8).collect();
            for (position, mut row) in self.positions.iter().zip(rows.outer_iter_mut()) {
                for (value, start) in row.iter_mut().zip(&starts) {
                    let part = |at| f32::from_bits(u32_at(self.packed, start + 8 * position + at));
                    *value = Complex32::new(part(re), part(im));
                }
            }
        }
    }

    #[inline(always)]
    fn unpack(&self, mut out: ArrayViewMut3<'_, Complex32>, parts: impl Fn(u32) -> (f32, f32)) {
        let (stride, imaginary_first) = (stride(self.frames[0]), self.frames[0].storage.imaginary_first);
        let (mut starts, mut words) = ([0; TILE], [0; TILE]);
        let starts = &mut starts[..self.frames.len()];
        for (&link, mut rows) in self.links.iter().zip(out.outer_iter_mut()) {
            for (start, frame) in starts.iter_mut().zip(self.frames) {
                *start = link_start(frame, link) / 8;
            }
            // Frames of one shape differ only by whole bytes in where a link starts.
            let first_bit = link_start(self.frames[0], link) % 8;
            let furthest = starts.iter().copied().max().unwrap_or(0);
            for (position, row) in self.positions.iter().zip(rows.outer_iter_mut()) {
                let row = row.into_slice().expect("the time axis is contiguous");
                let bit = first_bit + position * stride;
                let bytes = &self.packed[bit / 8..][..furthest + 4];
                // Loading comes apart from converting so that the converting is vectorised.
                for (word, &start) in words.iter_mut().zip(starts.iter()) {
                    // SAFETY: no start lies beyond `furthest`, and `bytes` has four bytes from there.
                    *word = unsafe { bytes.as_ptr().add(start).cast::<u32>().read_unaligned() };
                }
                let values = words.iter().map(|&word| parts(u32::from_le(word) >> (bit % 8)));
                if imaginary_first {
                    for (value, (im, re)) in row.iter_mut().zip(values) {
                        *value = Complex32::new(re, im);
                    }
                } else {
                    for (value, (re, im)) in row.iter_mut().zip(values) {
                        *value = Complex32::new(re, im);
                    }
                }
            }
        }
    }
}
