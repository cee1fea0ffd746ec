//! The SIMD kernels against plain loops and planted truths. These run on every instruction set, Python or not.

use std::f32::consts::TAU;

use dorf_core::clock::Clock;
use dorf_core::delay::DelayTransform;
use dorf_core::extract::{self, Kind};
use dorf_core::features::rocket;
use dorf_core::sanitize::{Channel, Coupling, Sanitizer};
use dorf_core::smooth::Gaussian;
use dorf_core::{Complex32, Preset, doppler, dtw, motion, sphere};
use ndarray::Array3;
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;

fn noise(count: usize, seed: u64) -> Vec<f32> {
    let mut random = ChaCha8Rng::seed_from_u64(seed);
    (0..count).map(|_| random.random_range(-1.0..1.0)).collect()
}

#[track_caller]
fn assert_near(found: f32, expected: f32, tolerance: f32) {
    assert!((found - expected).abs() <= tolerance, "{found} is not within {tolerance} of {expected}");
}

fn tones() -> Vec<i32> {
    (-26..=26).filter(|&tone| tone != 0).collect()
}

fn channel<'a>(csi: &'a Array3<Complex32>, tones: &'a [i32]) -> Channel<'a> {
    Channel { csi: csi.view(), tones, chains: &[0, 1], coupling: Coupling::Unknown, has_phase: true }
}

/// Two links with a static path, a path of `strength` in bin 5 that turns by `shift` a frame, and each packet's faults.
fn received(strength: f32, shift: f32) -> Array3<Complex32> {
    let (tones, faults) = (tones(), noise(2 * 203, 0));
    Array3::from_shape_fn((2, 52, 203), |(link, tone, frame)| {
        let tone = tones[tone] as f32;
        let path =
            Complex32::from_polar(strength, TAU * (shift * frame as f32 - 5.0 * tone / 64.0) + link as f32);
        (path + 1.0) * Complex32::cis(3.0 * faults[2 * frame] + 0.2 * faults[2 * frame + 1] * tone)
    })
}

#[test]
fn both_sanitisers_remove_the_faults_of_a_still_channel() {
    let (csi, tones) = (received(0.3, 0.0), tones());
    for preset in [Preset::Paper, Preset::Default] {
        let mut clean = Array3::zeros(csi.dim());
        let sanitizer = Sanitizer::phase(channel(&csi, &tones), Clock::even(203, 100.0), preset).unwrap();
        sanitizer.write_to(clean.view_mut()).unwrap();
        for ((link, tone, frame), value) in clean.indexed_iter() {
            assert_near((value - clean[(link, tone, 0)]).norm(), 0.0, 1e-3);
            assert_near(value.norm(), csi[(link, tone, frame)].norm(), 1e-4);
        }
    }
}

#[test]
fn both_presets_find_a_moving_path() {
    let (csi, tones) = (received(0.1, -0.113), tones());
    for preset in [Preset::Paper, Preset::Default] {
        let fit = motion::Settings::of(preset);
        let settings =
            extract::Settings { kind: Kind::Doppler, window_s: 0.32, search_hz: None, rate_hz: None, fit };
        let motion =
            extract::extract(channel(&csi, &tones), Clock::even(203, 100.0), &settings, |rate| rate).unwrap();
        for link in motion.links {
            link.radial[30..170].iter().for_each(|&shift| assert_near(shift, -11.3, 0.3));
        }
    }
}

#[test]
fn peaks_find_the_tone_of_every_series() {
    let shifts: Vec<f32> = noise(19, 1).iter().map(|value| 0.45 * value).collect();
    let series = |&shift: &f32| (0..90).map(move |frame| Complex32::cis(TAU * shift * frame as f32));
    let (profile, mut found): (Vec<_>, _) = (shifts.iter().flat_map(series).collect(), vec![0.0; 19 * 90]);
    doppler::peaks(profile.chunks(90).zip(found.chunks_mut(90)), 0, 21, 0.5, 1, 1.0).unwrap();
    for (found, &shift) in found.chunks(90).zip(&shifts) {
        found[11..79].iter().for_each(|&found| assert_near(found, shift, 1e-4));
    }
}

#[test]
fn peaks_choose_the_higher_of_two_rivals() {
    // The stronger tone lies between two steps of the coarse grid, where it looks the weaker.
    let tone = |step: f32, frame: usize| Complex32::cis(TAU * step * frame as f32 / 96.0);
    let steps = |row: usize| if row.is_multiple_of(3) { (24.0, -23.5) } else { (-23.5, 24.0) };
    let sample = |at: usize| tone(steps(at / 99).0, at % 99) * 1.03 + tone(steps(at / 99).1, at % 99);
    let series: Vec<Complex32> = (0..21 * 99).map(sample).collect();
    let mut found = vec![0.0; series.len()];
    doppler::peaks(series.chunks(99).zip(found.chunks_mut(99)), 0, 32, 0.5, 1, 96.0).unwrap();
    for (row, found) in found.chunks(99).enumerate() {
        found[16..83].iter().for_each(|&step| assert_near(step, steps(row).0, 0.2));
    }
}

#[test]
fn the_delay_profile_equals_the_plain_sum() {
    for (count, frames) in [(30, 77), (52, 131), (27, 5), (400, 40)] {
        let parts = noise(2 * count * frames, 0);
        let values = parts.chunks(2).map(|part| Complex32::new(part[0], part[1])).collect();
        let csi = Array3::from_shape_vec((1, count, frames), values).unwrap();
        let (transform, mut profile) = (DelayTransform::plain(count), csi.clone());
        transform.apply(csi.view(), &transform.bins(), profile.view_mut()).unwrap();
        for ((_, bin, frame), found) in profile.indexed_iter() {
            let turn = |tone: usize| Complex32::cis(TAU * (tone * bin % count) as f32 / count as f32);
            let sum: Complex32 = (0..count).map(|tone| csi[(0, tone, frame)] * turn(tone)).sum();
            assert_near((found - sum / count as f32).norm(), 0.0, 1e-5);
        }
    }
}

#[test]
fn dtw_equals_the_plain_recurrence() {
    let (first, second, mut costs) = (noise(19 * 70, 2), noise(19 * 70, 3), [0.0; 19]);
    dtw::dtw(&first, &second, 5, &mut costs).unwrap();
    for ((a, b), cost) in first.chunks(70).zip(second.chunks(70)).zip(costs) {
        let mut cells = [[f32::INFINITY; 71]; 71];
        cells[0][0] = 0.0;
        for i in 0..70usize {
            for j in i.saturating_sub(5)..70.min(i + 6) {
                cells[i + 1][j + 1] =
                    (a[i] - b[j]).abs() + cells[i][j].min(cells[i][j + 1]).min(cells[i + 1][j]);
            }
        }
        assert_near(cost as f32, cells[70][70], 1e-3);
    }
}

#[test]
fn the_fit_explains_projections_of_rank_three() {
    let (velocity, directions) = (noise(3 * 131, 4), sphere::directions(3));
    let dot = |a: &[f32], b: &[f32; 3]| a.iter().zip(b).map(|(a, b)| a * b).sum::<f32>();
    let bins: Vec<Vec<f32>> =
        directions.iter().map(|r| velocity.chunks(3).map(|v| dot(v, r)).collect()).collect();
    let bins: Vec<&[f32]> = bins.iter().map(Vec::as_slice).collect();
    let fit = motion::fit(&bins, &[1.0; 18], None, &motion::Settings::of(Preset::Default)).unwrap();
    for (bin, direction) in bins.iter().zip(&fit.directions) {
        bin.iter().zip(&fit.velocity).for_each(|(&seen, v)| assert_near(dot(v, direction), seen, 1e-2));
    }
}

#[test]
fn smoothing_keeps_a_ramp_and_its_derivative_is_the_slope() {
    let (ramp, mut out) = ((0..500).map(|step| 0.5 * step as f32).collect::<Vec<_>>(), [0.0; 500]);
    for sigma in [2.5, 40.0] {
        Gaussian::new(sigma, 0).apply(&ramp, &mut out);
        (170..330).for_each(|step| assert_near(out[step], ramp[step], 1e-2));
        Gaussian::new(sigma, 1).apply(&ramp, &mut out);
        (170..330).for_each(|step| assert_near(out[step], 0.5, 1e-2));
    }
}

fn plain_features(series: &[f32], kernel: &rocket::Kernel) -> [f32; 2] {
    let count = series.len() + 2 * kernel.padding - (kernel.length - 1) * kernel.dilation;
    let sample = |at: usize| series.get(at.wrapping_sub(kernel.padding)).copied().unwrap_or(0.0);
    let output = |at: usize| {
        (0..kernel.length).map(|tap| kernel.weights[tap] * sample(at + tap * kernel.dilation)).sum::<f32>()
    };
    let outputs = || (0..count).map(|at| output(at) + kernel.bias);
    [
        outputs().filter(|&output| output > 0.0).count() as f32 / count as f32,
        outputs().fold(f32::MIN, f32::max),
    ]
}

#[test]
fn kernel_features_equal_plain_convolutions_of_the_field() {
    let (values, kernels) = (noise(3 * 101, 5), rocket::draw(25, 101, 0));
    let (velocity, mut field) = (values.as_chunks().0, vec![0.0; 101 * 50]);
    sphere::project(velocity, 5, &mut field).unwrap();
    let series: Vec<f32> =
        (0..50).flat_map(|direction| field[direction..].iter().copied().step_by(50)).collect();
    let (mut pooled, mut each) = ([[0.0; 2]; 25], [[0.0; 2]; 50 * 25]);
    rocket::field_features(velocity, 101, &kernels, 5, &mut pooled).unwrap();
    rocket::series_features(&series, 101, &kernels, &mut each).unwrap();
    for (index, kernel) in kernels.iter().enumerate() {
        let plain: Vec<[f32; 2]> = series.chunks(101).map(|series| plain_features(series, kernel)).collect();
        for part in 0..2 {
            assert_near(
                pooled[index][part],
                plain.iter().map(|one| one[part]).fold(f32::MIN, f32::max),
                1e-4,
            );
            plain
                .iter()
                .zip(each.chunks(25))
                .for_each(|(plain, found)| assert_near(found[index][part], plain[part], 1e-4));
        }
    }
}
