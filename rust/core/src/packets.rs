//! One link's packets in the layout that the per-packet stages work on: tones in the SIMD lanes.

use ndarray::{ArrayView2, Axis};

use crate::Complex32;
use crate::support::simd::padded;

/// How many packets to gather at once, so that they stay in the cache.
pub const TILE: usize = 32;

/// How many series are read side by side, to share the work of finding a frame.
pub const ROWS: usize = 4;

/// The up to [`ROWS`] series of a (series, time) block, with the last one repeated.
#[inline(always)]
pub fn rows_of<'a, T>(block: &ArrayView2<'a, T>) -> [&'a [T]; ROWS] {
    std::array::from_fn(|row| {
        let series = block.index_axis_move(Axis(0), row.min(block.nrows() - 1));
        &series.to_slice().expect("time is the contiguous axis")[..block.ncols()]
    })
}

/// Packets in rows. A row holds the real parts of all tones, then the imaginary parts, each padded with zeros.
#[derive(Clone)]
pub struct Packets {
    tones: usize,
    values: Vec<f32>,
}

impl Packets {
    pub fn zeros(tones: usize, count: usize) -> Self {
        Self { tones, values: vec![0.0; 2 * padded(tones) * count] }
    }

    /// The columns `frames` of a (tone, time) array whose rows are contiguous.
    pub fn of(link: ArrayView2<Complex32>, frames: &[usize]) -> Self {
        let mut packets = Self::zeros(link.nrows(), 0);
        packets.gather(link, frames);
        packets
    }

    /// Replaces the packets, as [`Packets::of`] but reusing the memory.
    pub fn gather(&mut self, link: ArrayView2<Complex32>, frames: &[usize]) {
        self.values.resize(2 * padded(self.tones) * frames.len(), 0.0);
        gather(link, frames, &mut self.values);
    }

    #[inline(always)]
    pub fn row(&self, index: usize) -> &[f32] {
        &self.values[index * 2 * padded(self.tones)..][..2 * padded(self.tones)]
    }

    #[inline(always)]
    pub fn row_mut(&mut self, index: usize) -> &mut [f32] {
        &mut self.values[index * 2 * padded(self.tones)..][..2 * padded(self.tones)]
    }

    pub fn rows(&self) -> std::slice::ChunksExact<'_, f32> {
        self.values.chunks_exact(2 * padded(self.tones))
    }

    pub fn rows_mut(&mut self) -> std::slice::ChunksExactMut<'_, f32> {
        self.values.chunks_exact_mut(2 * padded(self.tones))
    }
}

fn gather(link: ArrayView2<Complex32>, frames: &[usize], rows: &mut [f32]) {
    let width = padded(link.nrows());
    for (index, block) in link.axis_chunks_iter(Axis(0), ROWS).enumerate() {
        let series = rows_of(&block);
        // The repeats in a short last block become the padding's zeros.
        let kept: [u32; ROWS] = std::array::from_fn(|row| if row < block.nrows() { !0 } else { 0 });
        for (row, &frame) in rows.chunks_exact_mut(2 * width).zip(frames) {
            let values: [u64; ROWS] = std::array::from_fn(|tone| bytemuck::cast(series[tone][frame]));
            let parts: [u32; 2 * ROWS] = bytemuck::cast(values);
            let (re, im) = row.split_at_mut(width);
            for (part, half) in [re, im].into_iter().enumerate() {
                half.as_chunks_mut::<ROWS>().0[index] =
                    std::array::from_fn(|tone| f32::from_bits(parts[2 * tone + part] & kept[tone]));
            }
        }
    }
}

/// The tones of a row of [`Packets`], padding included.
#[inline(always)]
pub fn tones_of(row: &[f32]) -> impl Iterator<Item = Complex32> {
    let (re, im) = row.split_at(row.len() / 2);
    re.iter().zip(im).map(|(&re, &im)| Complex32::new(re, im))
}

/// Complex values shaped (time, channel): the layout between the phase stage and the Doppler stage.
pub struct Frames {
    pub channels: usize,
    pub values: Vec<Complex32>,
}

impl Frames {
    pub fn zeros(count: usize, channels: usize) -> Self {
        Self { channels, values: vec![Complex32::ZERO; count * channels] }
    }

    pub fn count(&self) -> usize {
        self.values.len() / self.channels
    }

    pub fn rows(&self) -> std::slice::ChunksExact<'_, Complex32> {
        self.values.chunks_exact(self.channels)
    }

    /// One channel over time.
    pub fn series(&self, channel: usize) -> impl Iterator<Item = Complex32> {
        self.rows().map(move |row| row[channel])
    }

    /// Copies the frames into a (channel, time) array.
    pub fn write_to(&self, mut out: ndarray::ArrayViewMut2<Complex32>) {
        for (index, tile) in self.values.chunks(TILE * self.channels).enumerate() {
            for (channel, series) in out.rows_mut().into_iter().enumerate() {
                let series = &mut series.into_slice().expect("time is the contiguous axis")[index * TILE..];
                for (value, row) in series.iter_mut().zip(tile.chunks_exact(self.channels)) {
                    *value = row[channel];
                }
            }
        }
    }
}
