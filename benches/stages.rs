//! Each stage of the core on one trial of the paper's size, 3 x 52 x 500.

use criterion::{Criterion, criterion_group, criterion_main};
use dorf_core::clock::Clock;
use dorf_core::delay::DelayTransform;
use dorf_core::extract::{self, Kind};
use dorf_core::features::rocket;
use dorf_core::resample::{EvenClock, resample};
use dorf_core::sanitize::{Channel, Coupling, Sanitizer};
use dorf_core::smooth::Gaussian;
use dorf_core::support::pool;
use dorf_core::{Complex32, Preset, doppler, dtw, motion, sphere};
use ndarray::Array3;
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;

const SHAPE: (usize, usize, usize) = (3, 52, FRAMES);
const FRAMES: usize = 500;
const ROWS: usize = SHAPE.0 * SHAPE.1;

fn time(criterion: &mut Criterion, name: &str, mut work: impl FnMut() -> dorf_core::Result<()> + Send) {
    criterion.bench_function(name, |bencher| {
        bencher.iter(|| pool::install(&mut work).expect("the input is sound"))
    });
}

/// A static path, a later one that swings to and fro, and noise.
fn csi() -> Array3<Complex32> {
    let mut random = ChaCha8Rng::seed_from_u64(0);
    Array3::from_shape_fn(SHAPE, |(link, tone, frame)| {
        let phase = 12.0 * (frame as f32 / 40.0 + link as f32).sin() - 0.3 * tone as f32;
        Complex32::from_polar(0.1, phase) + Complex32::new(random.random(), random.random()) * 0.05 + 1.0
    })
}

fn channel_stages(criterion: &mut Criterion) {
    let (csi, mut out) = (csi(), Array3::zeros(SHAPE));
    let tones: Vec<i32> = (-26..=26).filter(|&tone| tone != 0).collect();
    let channel = Channel {
        csi: csi.view(),
        tones: &tones,
        chains: &[0, 1, 2],
        coupling: Coupling::Unknown,
        has_phase: true,
    };
    let clock = Clock::even(FRAMES, 100.0);
    for preset in [Preset::Paper, Preset::Default] {
        time(criterion, &format!("sanitize/{preset:?}"), || {
            Sanitizer::phase(channel, clock.clone(), preset)?.write_to(out.view_mut())
        });
        let fit = motion::Settings::of(preset);
        let settings =
            extract::Settings { kind: Kind::Doppler, window_s: 0.32, search_hz: None, rate_hz: None, fit };
        time(criterion, &format!("extract/{preset:?}"), || {
            extract::extract(channel, clock.clone(), &settings, |rate_hz| rate_hz).map(drop)
        });
    }

    let rows = csi.to_shape((ROWS, FRAMES)).expect("the sizes agree");
    let even = EvenClock::over(&clock, 100.0, 97.0).expect("the clock is short");
    let mut resampled = ndarray::Array2::zeros((ROWS, even.frames));
    time(criterion, "resample", || resample(rows.view(), &clock, &even, resampled.view_mut()));

    let transform = DelayTransform::plain(SHAPE.1);
    time(criterion, "delay", || transform.apply(csi.view(), &transform.bins(), out.view_mut()));

    transform.apply(csi.view(), &transform.bins(), out.view_mut()).expect("nothing interrupts");
    let profile = out.as_slice().expect("a new array is contiguous");
    let (plan, mut spectra) = (doppler::Periodogram::untapered(32, 64), vec![0.0; profile.len() * 64]);
    time(criterion, "doppler/spectra", || doppler::spectra(profile, FRAMES, &plan, &mut spectra));
    let mut peaks = vec![0.0; profile.len()];
    time(criterion, "doppler/peaks", || {
        doppler::peaks(profile.chunks(FRAMES).zip(peaks.chunks_mut(FRAMES)), 0, 32, 0.5, 1, 100.0)
    });
}

fn motion_stages(criterion: &mut Criterion) {
    let series: Vec<f32> = csi().iter().map(|value| 10.0 * value.im).collect();
    let bins: Vec<&[f32]> = series.chunks(FRAMES).take(SHAPE.1).collect();
    for preset in [Preset::Paper, Preset::Default] {
        let settings = motion::Settings::of(preset);
        time(criterion, &format!("fit/{preset:?}"), || {
            motion::fit(&bins, &[1.0; SHAPE.1], None, &settings).map(drop)
        });
    }
    let (reversed, mut costs) = (series.iter().rev().copied().collect::<Vec<_>>(), [0.0; ROWS]);
    time(criterion, "dtw", || dtw::dtw(&series, &reversed, 8, &mut costs));

    let (filter, mut smoothed) = (Gaussian::new(6.0, 0), vec![0.0; series.len()]);
    criterion.bench_function("smooth", |bencher| bencher.iter(|| filter.apply(&series, &mut smoothed)));

    let velocity: Vec<[f32; 3]> =
        (0..3 * FRAMES).map(|step| [0, 1, 2].map(|axis| series[step + 10 * axis * FRAMES])).collect();
    let mut field = vec![0.0; velocity.len() * 128];
    time(criterion, "sphere", || sphere::project(&velocity, 8, &mut field));

    let (kernels, mut features) = (rocket::draw(1000, FRAMES, 0), vec![[0.0; 2]; 1000]);
    time(criterion, "kernels/field", || {
        rocket::field_features(&velocity, FRAMES, &kernels, 8, &mut features)
    });
    time(criterion, "kernels/series", || rocket::series_features(bins[0], FRAMES, &kernels, &mut features));
}

criterion_group!(benches, channel_stages, motion_stages);
criterion_main!(benches);
