//! The paper's front end: the N-point IDFT, and the plain PSD peak of every bin.

use ndarray::Array2;

use super::{FrontEnd, Preprocessed, Segment, Sink};
use crate::delay::DelayTransform;
use crate::paths::bins;
use crate::resample::Resampler;
use crate::{Result, doppler};

pub(super) struct PlainPeaks {
    transform: DelayTransform,
    window: usize,
    highest: f64,
    hop: usize,
    scale: f32,
}

impl PlainPeaks {
    pub fn new(tones: &[i32], window: usize, rate_hz: f64, search_hz: Option<f64>, scale: f32) -> Self {
        Self {
            transform: DelayTransform::plain(tones.len()),
            window,
            highest: doppler::HIGHEST_HZ / rate_hz,
            hop: search_hz.map_or(1, |search_hz| ((rate_hz / search_hz + 0.1) as usize).min(window / 4)),
            scale,
        }
    }
}

impl FrontEnd for PlainPeaks {
    fn bins(&self) -> usize {
        self.transform.size()
    }

    fn margin(&self) -> usize {
        self.window
    }

    fn project(
        &self,
        preprocessed: &Preprocessed,
        link: usize,
        segment: &Segment,
        mut sink: Sink,
    ) -> Result<Vec<f64>> {
        let resampler =
            Resampler::new(&preprocessed.sanitizer.clock.times, &preprocessed.even, segment.seen.clone());
        let frames = resampler.frames(preprocessed.profile(link, &self.transform, 0, &resampler));
        let search = || {
            let mut profile = Array2::zeros((self.bins(), segment.seen.len()));
            frames.write_to(profile.view_mut());
            let series = profile.rows().into_iter().map(|series| series.to_slice().expect("a new row"));
            let outs = sink
                .projections
                .rows_mut()
                .into_iter()
                .map(|out| out.into_slice().expect("time is contiguous"));
            doppler::peaks(
                series.zip(outs),
                segment.inner().start,
                self.window,
                self.highest,
                self.hop,
                self.scale,
            )
        };
        let (searched, spread) = rayon::join(search, || bins::Spread::of(&frames, self.window));
        searched?;
        let strongest = crate::support::statistics::argmax(&spread.bins);
        sink.radial
            .iter_mut()
            .zip(sink.projections.row(strongest))
            .for_each(|(radial, shift)| *radial = *shift);
        sink.energy.copy_from_slice(&spread.frames[segment.inner()]);
        Ok(vec![1.0; self.bins()])
    }
}
