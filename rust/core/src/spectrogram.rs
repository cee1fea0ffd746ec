//! The Doppler spectrogram of what moves in a recording, in units of the noise floor.
//!
//! The moving parts of all links are whitened, and reduced to their principal components. A channel is the summed
//! short-time spectrum of a group of components `x`, under a Hann window `w` of unit power, over that group's noise:
//!
//! `P(f, t) = sum_x |sum_n w[n] x[t + n] exp(-2 pi j f n)|^2 / noise`

use std::f64::consts::TAU;

use ndarray::{Array2, Array3, ArrayView2, ArrayViewMut2, Axis, Zip, s};
use rayon::prelude::*;

use crate::Result;
use crate::doppler::{self, MIN_DEFAULT_WINDOW, mirrored};
use crate::paths::bins::Spread;
use crate::paths::{MOST_SERIES, Recording, TOP_RATE_HZ, noise};
use crate::series::{self, Parts, Rows};
use crate::smooth::Gaussian;
use crate::support::pages::zeros;
use crate::support::pool;
use crate::support::simd::{Lanes, kernel};

/// The components of each channel end here: the strongest 3, then the next 9.
const GROUPS: [usize; 2] = [3, 12];
/// The least noise, as a share of the channel's power: no radio is cleaner than -70 dB.
const LEAST_NOISE: f32 = 1e-7;
/// Whitening leaves more noise than this in every row, unless there was none.
const LEAST_WHITENED: f32 = 0.02;
/// Each link's amplitudes are averaged in at most this many parts of the band.
const MOST_SUB_BANDS: usize = 16;
/// Columns that are worked out at once.
const BLOCK: usize = 256;

pub struct Settings {
    pub window_s: f64,
    pub hop_s: f64,
    /// A count of columns that span the recording, in place of `hop_s`.
    pub columns: Option<usize>,
    /// `None` for the highest frequency that the recording holds.
    pub top_hz: Option<f64>,
    /// The frequencies above zero.
    pub bins: usize,
    /// The static channel is what a Gaussian of this many seconds keeps; `None` for the mean.
    pub static_s: Option<f64>,
    /// Whether to add the signed channels; `None` where the radio allows.
    pub signed: Option<bool>,
    /// One link, in place of all.
    pub link: Option<usize>,
}

impl Settings {
    /// The highest frame rate that the spectrogram needs.
    pub fn top_rate_hz(&self) -> f64 {
        TOP_RATE_HZ.max(2.0 * self.top_hz.unwrap_or(0.0))
    }
}

pub struct Spectrogram {
    /// Shaped (channel, frequency, time): any signed channels, then those of the amplitudes.
    pub power: Array3<f32>,
    pub frequencies_hz: Vec<f64>,
    pub times_s: Vec<f64>,
}

pub fn spectrogram(recording: &Recording, settings: &Settings) -> Result<Spectrogram> {
    // Judged where they move most, so that a long stillness does not drown a brief motion.
    let block = 2 * doppler::window_frames(doppler::WINDOW_S, recording.rate_hz).max(MIN_DEFAULT_WINDOW);
    of_bins(recording, settings, || recording.bins_by(|profile| Spread::of(profile, block).peaks))
}

/// The same, with the signed channels made of each receiver's `bins`.
pub fn of_bins(
    recording: &Recording,
    settings: &Settings,
    bins: impl FnOnce() -> Vec<Rows>,
) -> Result<Spectrogram> {
    let (rate_hz, is_signed) = (recording.rate_hz, settings.signed.unwrap_or_else(|| recording.is_signed()));
    let sub_bands = (MOST_SERIES / recording.links()).clamp(2, MOST_SUB_BANDS);
    let count = recording.receivers.iter().map(|each| each.channel.tones.len()).fold(sub_bands, usize::min);
    let amplitudes = recording
        .receivers
        .iter()
        .flat_map(|each| (0..each.links.len()).map(move |link| each.amplitudes(link, count)));
    let mut inputs = vec![(series::joined(amplitudes.collect()), Parts::Real)];
    if is_signed {
        inputs.insert(0, (series::joined(bins()), Parts::Complex));
    }
    let frames = inputs[0].0.ncols();
    let mut is_received = vec![false; frames];
    recording
        .receivers
        .iter()
        .flat_map(|each| &each.runs)
        .for_each(|run| is_received[run.clone()].fill(true));

    let (bins, hop) = (settings.bins as i64, (settings.hop_s * rate_hz).round().max(1.0));
    let step_hz = settings.top_hz.unwrap_or(rate_hz / 2.0) / bins as f64;
    let frequencies_hz: Vec<f64> =
        (if is_signed { -bins } else { 0 }..=bins).map(|bin| bin as f64 * step_hz).collect();
    let centres: Vec<usize> = match settings.columns {
        Some(columns) => (0..columns).map(|column| (2 * column + 1) * frames / (2 * columns)).collect(),
        None => (0..frames).step_by(hop as usize).collect(),
    };
    let shape = (GROUPS.len() * inputs.len(), frequencies_hz.len(), centres.len());
    let window = doppler::window_frames(settings.window_s, rate_hz).max(MIN_DEFAULT_WINDOW);
    doppler::check_window(window, frames)?;
    let transform = Transform::new(window, step_hz / rate_hz, settings.bins);

    let heard: Vec<usize> = (0..frames).filter(|&frame| is_received[frame]).collect();
    let mut power = zeros(shape)?;
    power.fill(1.0);
    let outputs = power.axis_chunks_iter_mut(Axis(0), GROUPS.len()).into_par_iter();
    outputs.zip(inputs).try_for_each(|(mut channels, (rows, parts))| {
        let components = components(&rows, parts, &heard, recording, settings);
        let mut first = 0;
        for (mut channel, last) in channels.outer_iter_mut().zip(GROUPS) {
            let group = components.slice(s![first..components.nrows().min(last * parts as usize), ..]);
            first += group.nrows();
            if group.nrows() > 0 {
                let floor = noise::floor(group, &is_received).max(LEAST_WHITENED * group.nrows() as f32);
                let blocks = channel.axis_chunks_iter_mut(Axis(1), BLOCK).into_par_iter();
                blocks.zip(centres.par_chunks(BLOCK)).try_for_each(|(out, centres)| {
                    transform.write(group, parts, centres, floor, out);
                    pool::checkpoint()
                })?;
            }
        }
        Ok(())
    })?;
    for (mut column, _) in power.axis_iter_mut(Axis(2)).zip(&centres).filter(|(_, at)| !is_received[**at]) {
        column.fill(1.0);
    }
    let times_s = centres.iter().map(|&centre| centre as f64 / rate_hz).collect();
    Ok(Spectrogram { power, frequencies_hz, times_s })
}

/// The principal components of what moves in `rows`, judged on the `heard` frames.
fn components(
    rows: &Rows,
    parts: Parts,
    heard: &[usize],
    recording: &Recording,
    settings: &Settings,
) -> Rows {
    let statics = settings.static_s.map(|seconds| Gaussian::new(seconds * recording.rate_hz, 0));
    // Link by link: a short trial has too few frames to tell the noise of all rows together.
    let links = rows.axis_chunks_iter(Axis(0), rows.nrows() / recording.links()).enumerate();
    let links = links
        .filter(|(number, _)| settings.link.is_none_or(|link| link % recording.links() == *number))
        .map(|(_, link)| {
            let moving = statics
                .as_ref()
                .map_or_else(|| link.to_owned(), |filter| &link - series::filtered(link, filter));
            noise::whitened(moving, parts, LEAST_NOISE)
        });
    let mut moving = series::joined(links.collect());
    if heard.len() == moving.ncols() {
        return series::principal_components(&moving, &moving, parts, GROUPS[1]);
    }
    let judged = Rows::from_shape_fn((moving.nrows(), heard.len()), |(row, at)| moving[(row, heard[at])]);
    let means = series::column(judged.sum_axis(Axis(1)) / heard.len().max(1) as f32);
    moving -= &means;
    series::principal_components(&moving, &(judged - means), parts, GROUPS[1])
}

/// A windowed DFT as a matrix, so that its frequencies need not depend on the frame rate.
struct Transform {
    /// A row for each frame: the cosines of the frequencies that the rate can hold, then their sines.
    waves: Array2<f32>,
    bins: usize,
}

impl Transform {
    /// `step` is in cycles per frame.
    fn new(window: usize, step: f64, bins: usize) -> Self {
        let held = bins.min((0.5 / step + 1e-6) as usize) + 1;
        let offset = |frame: usize| frame as f64 - (window / 2) as f64;
        let mut waves = Array2::zeros((window, 2 * held));
        for (at, weight) in doppler::hann(window).into_iter().enumerate() {
            let (turn, mut wave) =
                (num_complex::Complex64::cis(TAU * step * offset(at)), f64::from(weight).into());
            for bin in 0..held {
                let num_complex::Complex64 { re, im } = wave;
                (waves[(at, bin)], waves[(at, held + bin)], wave) = (re as f32, im as f32, wave * turn);
            }
        }
        Self { waves, bins }
    }

    /// Writes the power of `rows` around `centres` into (frequency, time). Frequencies past the rate's are left.
    fn write(
        &self,
        rows: ArrayView2<f32>,
        parts: Parts,
        centres: &[usize],
        floor: f32,
        mut out: ArrayViewMut2<f32>,
    ) {
        let (held, window, frames) = (self.waves.ncols() / 2, self.waves.nrows(), rows.ncols());
        let (mut windows, mut sums) = (Vec::new(), Rows::zeros((centres.len(), 3 * held)));
        for series in rows.axis_chunks_iter(Axis(0), parts as usize) {
            windows.clear();
            for row in series.outer_iter() {
                let row = row.to_slice().expect("time is contiguous");
                for &centre in centres {
                    match centre.checked_sub(window / 2).and_then(|start| row.get(start..start + window)) {
                        Some(inside) => windows.extend_from_slice(inside),
                        None => windows
                            .extend((centre..centre + window).map(|at| row[mirrored(at, window, frames)])),
                    }
                }
            }
            let windows =
                ArrayView2::from_shape((windows.len() / window, window), &windows).expect("whole windows");
            add_powers(&series::product(windows, self.waves.view()), &mut sums);
        }
        // The power at f and at -f is `even + odd` and `even - odd`.
        let sums = series::transposed(sums.view());
        let even = &sums.slice(s![..held, ..]) + &sums.slice(s![held..2 * held, ..]);
        let odd = sums.slice(s![2 * held.., ..]);
        let zero = out.nrows() - 1 - self.bins;
        for (row, out) in out.outer_iter_mut().enumerate().filter(|(row, _)| row.abs_diff(zero) < held) {
            let (bin, sign) = (row.abs_diff(zero), if row < zero { -1.0 } else { 1.0 });
            let terms = Zip::from(out).and(even.row(bin)).and(odd.row(bin));
            terms.for_each(|out, even, odd| *out = ((even + sign * odd) / floor).max(series::TINY));
        }
    }
}

kernel! {
    /// Adds to each row of `sums` the squares of the real and the imaginary series' `spectra`, and then their cross
    /// term.
    fn add_powers<'a>(simd: S, spectra: &'a Rows, sums: &'a mut Rows) {
        let (held, lanes, columns) = (spectra.ncols() / 2, Lanes::<S>::COUNT, sums.nrows());
        let (re, im) = spectra.as_slice().expect("a new array").split_at(columns * 2 * held);
        let rows = sums.as_slice_mut().expect("a new array").chunks_exact_mut(3 * held).zip(re.chunks_exact(2 * held));
        for (column, (sums, re)) in rows.enumerate() {
            let (squares, cross) = sums.split_at_mut(2 * held);
            let im = im.get(column * 2 * held..(column + 1) * 2 * held);
            for part in [Some(re), im].into_iter().flatten() {
                for (squares, values) in squares.chunks_mut(lanes).zip(part.chunks(lanes)) {
                    let value = Lanes::load_partial(simd, values);
                    value.mul_add(value, Lanes::load_partial(simd, squares)).store_partial(squares);
                }
            }
            let Some(im) = im else { continue };
            for (at, cross) in (0..).step_by(lanes).zip(cross.chunks_mut(lanes)) {
                let (cos, sin) = (at..at + cross.len(), held + at..held + at + cross.len());
                let along = Lanes::load_partial(simd, &re[cos.clone()]) * Lanes::load_partial(simd, &im[sin.clone()]);
                let against = Lanes::load_partial(simd, &im[cos]) * Lanes::load_partial(simd, &re[sin]);
                ((along - against) * 2.0 + Lanes::load_partial(simd, cross)).store_partial(cross);
            }
        }
    }
}
