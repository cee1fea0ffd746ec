//! Running a trained network: convolutions along time, the mean and the maximum of each channel, a linear head.
//!
//! Series are shaped (time, channel) here, so that a convolution is one matrix product.

use ndarray::{Array1, Array2, ArrayView2, Axis};

use crate::support::matrix::add_product;

/// A convolution with a bias and a ReLU. A series keeps its end values beyond its ends.
pub struct Convolution {
    /// Shaped (tap and input channel, output channel), with contiguous rows.
    pub weights: Array2<f32>,
    pub biases: Array1<f32>,
    pub stride: usize,
    pub dilation: usize,
}

impl Convolution {
    /// Whether it can read this many channels.
    pub fn reads(&self, channels: usize) -> bool {
        let (inputs, outputs) = self.weights.dim();
        channels > 0
            && inputs > 0
            && inputs % channels == 0
            && outputs == self.biases.len()
            && self.stride > 0
    }

    pub fn apply(&self, series: ArrayView2<f32>) -> Array2<f32> {
        let ((frames, channels), series) = (series.dim(), series.as_standard_layout());
        let (taps, steps) = (self.weights.nrows() / channels, frames.div_ceil(self.stride));
        let values = series.as_slice().expect("standard layout");
        let mut windows = Vec::with_capacity(steps * taps * channels);
        for centre in (0..frames).step_by(self.stride) {
            for tap in 0..taps {
                let frame = (centre + tap * self.dilation).saturating_sub(taps / 2 * self.dilation);
                windows.extend_from_slice(&values[frame.min(frames - 1) * channels..][..channels]);
            }
        }
        let windows = ArrayView2::from_shape((steps, taps * channels), &windows).expect("whole windows");
        let mut out = Array2::zeros((steps, self.biases.len()));
        out.outer_iter_mut().for_each(|mut row| row.assign(&self.biases));
        add_product(windows, self.weights.view(), out.view_mut());
        out.mapv_into(|value| value.max(0.0))
    }
}

pub struct Network {
    layers: Vec<Convolution>,
    /// Shaped (mean and maximum of each channel, class).
    head: Array2<f32>,
    biases: Array1<f32>,
}

impl Network {
    /// `None` unless each part reads what the one before it gives.
    pub fn new(
        mut channels: usize,
        layers: Vec<Convolution>,
        head: Array2<f32>,
        biases: Array1<f32>,
    ) -> Option<Self> {
        for layer in &layers {
            channels = layer.reads(channels).then_some(layer.biases.len())?;
        }
        (head.dim() == (2 * channels, biases.len())).then_some(Self { layers, head, biases })
    }

    pub fn classes(&self) -> usize {
        self.biases.len()
    }

    pub fn logits(&self, series: ArrayView2<f32>) -> Array1<f32> {
        let hidden = self.layers.iter().fold(series.to_owned(), |hidden, layer| layer.apply(hidden.view()));
        let means = hidden.sum_axis(Axis(0)) / hidden.nrows() as f32;
        let maxima = hidden.fold_axis(Axis(0), 0.0, |most, value| value.max(*most));
        let mut logits = self.biases.clone();
        for (&pooled, weights) in means.iter().chain(&maxima).zip(self.head.outer_iter()) {
            logits.scaled_add(pooled, &weights);
        }
        logits
    }
}
