//! One link's packets in the layout that the per-packet stages work on: tones in the SIMD lanes.

use ndarray::{ArrayView2, ArrayViewMut2, Axis, ShapeBuilder};

use crate::Complex32;
use crate::support::simd::padded;
use crate::support::transpose::transpose_into;

/// How many packets to gather at once, so that they stay in the cache.
pub const TILE: usize = 32;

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
        let shape = (2 * frames.len(), padded(self.tones));
        let mut rows = ArrayViewMut2::from_shape(shape, &mut self.values).expect("a row for each part");
        rows.slice_axis_inplace(Axis(1), (..self.tones).into());
        for run in frames.chunk_by(|frame, next| frame + 1 == *next) {
            let own;
            (own, rows) = rows.split_at(Axis(0), 2 * run.len());
            transpose_into(parts(link.slice_axis(Axis(1), (run[0]..run[0] + run.len()).into())), own);
        }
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

/// Contiguous rows of complex numbers as rows of their parts.
fn parts(rows: ArrayView2<'_, Complex32>) -> ArrayView2<'_, f32> {
    let stride = usize::try_from(rows.stride_of(Axis(0))).expect("the rows ascend");
    assert!(rows.ncols() == 1 || rows.stride_of(Axis(1)) == 1, "time is the contiguous axis");
    // SAFETY: a complex number is two floats, so these are the very bytes of `rows`.
    unsafe {
        ArrayView2::from_shape_ptr(
            (rows.nrows(), 2 * rows.ncols()).strides((2 * stride, 1)),
            rows.as_ptr().cast(),
        )
    }
}

/// The tones of a row of [`Packets`], padding included.
#[inline(always)]
pub fn tones_of(row: &[f32]) -> impl Iterator<Item = Complex32> {
    let (re, im) = row.split_at(row.len() / 2);
    re.iter().zip(im).map(|(&re, &im)| Complex32::new(re, im))
}

/// Complex values shaped (time, channel): the layout between the phase stage and the Doppler stage.
pub struct ComplexSeries {
    pub channels: usize,
    pub values: Vec<Complex32>,
}

impl ComplexSeries {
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
    pub fn write_to(&self, mut out: ArrayViewMut2<Complex32>) {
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
