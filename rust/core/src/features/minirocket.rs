//! MiniRocket (Dempster, Schmidt and Webb, arXiv 2012.08791).
//!
//! Each of its 84 kernels has nine taps: 2 at three of them and -1 at the rest. A *filter* is one kernel at one
//! dilation, applied to the sum of a few channels with zeros beyond the ends. A feature is the share of a
//! filter's outputs that lie above a bias.

use std::ops::Range;

use ndarray::ArrayView2;
use rayon::prelude::*;

use crate::support::simd::{Lanes, MAX_LANES, Simd, kernel, padded};

const TAPS: usize = 9;
const KERNELS: usize = 84;

/// Where each kernel has its 2s: all triples of taps, in lexicographic order.
const TRIPLES: [[usize; 3]; KERNELS] = {
    let mut triples = [[0, 1, 2]; KERNELS];
    let mut next = 1;
    while next < KERNELS {
        triples[next] = match triples[next - 1] {
            [a, 7, 8] => [a + 1, a + 2, a + 3],
            [a, b, 8] => [a, b + 1, b + 2],
            [a, b, c] => [a, b, c + 1],
        };
        next += 1;
    }
    triples
};

#[derive(Debug, thiserror::Error)]
#[error("the MiniRocket parameters do not fit together, or do not fit a series shaped {0:?}")]
pub struct Mismatch((usize, usize));

/// Filters in *banks* of 84, one for each kernel in order.
#[derive(Clone, Copy)]
pub struct Filters<'a> {
    /// Per bank: its dilation.
    pub dilations: &'a [i32],
    /// Per bank: the features that each of its filters gives.
    pub counts: &'a [i32],
    /// Per filter: whether its features leave out the outputs that reach past the ends.
    pub trimmed: &'a [bool],
    /// Per filter: nine channels to sum, where a negative one stands for none.
    pub channels: &'a [i32],
}

impl Filters<'_> {
    /// The features of a (channel, time) series, with one bias each.
    pub fn features(self, series: ArrayView2<f32>, biases: &[f32]) -> Result<Vec<f32>, Mismatch> {
        let spans = self.spans(series, biases.len())?;
        let (length, series) = (series.ncols(), series.as_standard_layout());
        let series = series.as_slice().expect("the layout is standard");
        let mut features = vec![0.0; biases.len()];
        let mut rest = features.as_mut_slice();
        let banks: Vec<_> =
            spans.iter().map(|span| rest.split_off_mut(..span.len()).expect("the spans fit")).collect();
        banks.into_par_iter().zip(spans).enumerate().for_each(|(bank, (features, span))| {
            let mut convolver = Convolver::new(length, self.dilations[bank]);
            bank_features(self, bank, series, &mut convolver, &biases[span], features);
        });
        Ok(features)
    }

    /// For each feature of the `chosen` filters, writes the quantile of the filter's whole output at its level.
    pub fn fit_biases(
        self,
        series: ArrayView2<f32>,
        chosen: &[usize],
        levels: &[f32],
        biases: &mut [f32],
    ) -> Result<(), Mismatch> {
        let spans = self.spans(series, biases.len())?;
        if levels.len() != biases.len() || chosen.iter().any(|&filter| filter >= self.trimmed.len()) {
            return Err(Mismatch(series.dim()));
        }
        let (length, series) = (series.ncols(), series.as_standard_layout());
        let series = series.as_slice().expect("the layout is standard");
        for &filter in chosen {
            let bank = filter / KERNELS;
            let mut convolver = Convolver::new(length, self.dilations[bank]);
            whole_output(self, filter, series, &mut convolver);
            let sorted = &mut convolver.output[..length];
            sorted.sort_unstable_by(f32::total_cmp);
            let count = self.counts[bank] as usize;
            let first = spans[bank].start + filter % KERNELS * count;
            for feature in first..first + count {
                biases[feature] = quantile(sorted, levels[feature]);
            }
        }
        Ok(())
    }

    /// Each bank's features, once everything is checked.
    fn spans(self, series: ArrayView2<f32>, features: usize) -> Result<Vec<Range<usize>>, Mismatch> {
        let filters = self.dilations.len() * KERNELS;
        let sound = !series.is_empty()
            && (self.counts.len() * KERNELS, self.trimmed.len()) == (filters, filters)
            && self.channels.len() == filters * TAPS
            && self.dilations.iter().chain(self.counts).all(|&value| value > 0)
            && self.channels.iter().fold(0, |most, &channel| most.max(channel)) < series.nrows() as i32
            && self.counts.iter().map(|&count| count as usize * KERNELS).sum::<usize>() == features;
        let spans = self.counts.iter().scan(0, |end, &count| {
            let start = std::mem::replace(end, *end + count as usize * KERNELS);
            Some(start..*end)
        });
        sound.then(|| spans.collect()).ok_or(Mismatch(series.dim()))
    }

    #[inline(always)]
    fn channels_of(&self, filter: usize) -> &[i32] {
        &self.channels[filter * TAPS..][..TAPS]
    }
}

fn quantile(sorted: &[f32], level: f32) -> f32 {
    let position = f64::from(level.clamp(0.0, 1.0)) * (sorted.len() - 1) as f64;
    let (below, above) = (sorted[position as usize], sorted[position.ceil() as usize]);
    below + (above - below) * position.fract() as f32
}

/// Applies filters of one dilation to series of one length.
struct Convolver {
    length: usize,
    dilation: usize,
    /// The sum of the selected channels, with four dilations of zeros at each end.
    summed: Vec<f32>,
    /// The sum of all nine taps, which every kernel subtracts from three times its own three.
    taps: Vec<f32>,
    output: Vec<f32>,
}

impl Convolver {
    fn new(length: usize, dilation: i32) -> Self {
        // A longer step also lands every outer tap on the zeros.
        let dilation = (dilation as usize).min(length);
        let room = padded(length) + MAX_LANES;
        Self {
            length,
            dilation,
            summed: vec![0.0; room + (TAPS - 1) * dilation],
            taps: vec![0.0; room],
            output: vec![0.0; room],
        }
    }

    #[inline(always)]
    fn select<S: Simd>(&mut self, simd: S, series: &[f32], channels: &[i32]) {
        let (length, step) = (self.length, self.dilation);
        let whole = length - length % Lanes::<S>::COUNT;
        let summed = &mut self.summed[TAPS / 2 * step..];
        summed[..length].fill(0.0);
        for &channel in channels {
            let Ok(channel) = usize::try_from(channel) else { continue };
            let values = &series[channel * length..][..length];
            for block in 0..whole / Lanes::<S>::COUNT {
                let at = block * Lanes::<S>::COUNT;
                (Lanes::load(simd, summed, at) + Lanes::load(simd, values, at)).store(summed, at);
            }
            (Lanes::load(simd, summed, whole) + Lanes::load_partial(simd, &values[whole..]))
                .store(summed, whole);
        }
        let span = length.next_multiple_of(Lanes::<S>::COUNT);
        let (summed, taps) = (self.summed.as_slice(), &mut self.taps[..span]);
        for block in 0..span / Lanes::<S>::COUNT {
            let at = block * Lanes::<S>::COUNT;
            let mut total = Lanes::load(simd, summed, at);
            for tap in 1..TAPS {
                total += Lanes::load(simd, &summed[tap * step..][..span], at);
            }
            total.store(taps, at);
        }
    }

    /// The outputs at `times` on the selected channels, then -inf up to a whole vector.
    #[inline(always)]
    fn convolve<S: Simd>(&mut self, simd: S, kernel: usize, times: Range<usize>) -> &[f32] {
        let span = times.len().next_multiple_of(Lanes::<S>::COUNT);
        let [a, b, c] = TRIPLES[kernel];
        let (summed, taps) = (&self.summed[times.start..], &self.taps[times.start..][..span]);
        let step = self.dilation;
        let (a, b, c) =
            (&summed[a * step..][..span], &summed[b * step..][..span], &summed[c * step..][..span]);
        let output = &mut self.output[..span];
        for block in 0..span / Lanes::<S>::COUNT {
            let at = block * Lanes::<S>::COUNT;
            let own = Lanes::load(simd, a, at) + Lanes::load(simd, b, at) + Lanes::load(simd, c, at);
            (own * 3.0 - Lanes::load(simd, taps, at)).store(output, at);
        }
        Lanes::splat(simd, f32::NEG_INFINITY).store(&mut self.output, times.len());
        &self.output[..span]
    }
}

kernel! {
    fn whole_output<'a>(simd: S, filters: Filters<'a>, filter: usize, series: &'a [f32], convolver: &'a mut Convolver) {
        convolver.select(simd, series, filters.channels_of(filter));
        convolver.convolve(simd, filter % KERNELS, 0..convolver.length);
    }
}

kernel! {
    fn bank_features<'a>(
        simd: S,
        filters: Filters<'a>,
        bank: usize,
        series: &'a [f32],
        convolver: &'a mut Convolver,
        biases: &'a [f32],
        features: &'a mut [f32],
    ) {
        let (count, length) = (biases.len() / KERNELS, convolver.length);
        // A series too short to trim keeps all its outputs.
        let margin = Some(TAPS / 2 * convolver.dilation).filter(|margin| 2 * margin < length).unwrap_or(0);
        for kernel in 0..KERNELS {
            let filter = bank * KERNELS + kernel;
            if kernel == 0 || filters.channels_of(filter) != filters.channels_of(filter - 1) {
                convolver.select(simd, series, filters.channels_of(filter));
            }
            let times = if filters.trimmed[filter] { margin..length - margin } else { 0..length };
            let outputs = times.len() as f32;
            let output = convolver.convolve(simd, kernel, times);
            let (mut first, end) = (kernel * count, (kernel + 1) * count);
            while first < end {
                let (biases, proportions) = (&biases[first..], &mut features[first..]);
                first += match end - first {
                    1 => proportions_above::<S, 1>(simd, output, outputs, biases, proportions),
                    2 => proportions_above::<S, 2>(simd, output, outputs, biases, proportions),
                    3 => proportions_above::<S, 3>(simd, output, outputs, biases, proportions),
                    _ => proportions_above::<S, 4>(simd, output, outputs, biases, proportions),
                };
            }
        }
    }
}

/// Writes the share of `values` above each of the first `N` biases, and returns `N`. Sums that run side by side
/// hide each other's latency.
#[inline(always)]
#[allow(clippy::needless_range_loop)]
fn proportions_above<S: Simd, const N: usize>(
    simd: S,
    values: &[f32],
    total: f32,
    biases: &[f32],
    proportions: &mut [f32],
) -> usize {
    let (biases, proportions) = (&biases[..N], &mut proportions[..N]);
    let mut counts = [Lanes::splat(simd, 0.0); N];
    for block in 0..values.len() / Lanes::<S>::COUNT {
        let value = Lanes::load(simd, values, block * Lanes::<S>::COUNT);
        for i in 0..N {
            counts[i] = (counts[i] + 1.0).if_else(value.above(value.like(biases[i])), counts[i]);
        }
    }
    for i in 0..N {
        proportions[i] = counts[i].sum() / total;
    }
    N
}
