//! A channel changes little from one tone to the next. These measures say how far an order of values does.

use num_complex::Complex32;

use super::layout::Layout;

/// How unlike two magnitudes are: 0 if equal, and 1 if either is zero.
pub fn contrast(a: f32, b: f32) -> f32 {
    let ratio = a.min(b) / a.max(b);
    if ratio > 0.0 { (1.0 - ratio).powi(2) / (1.0 + ratio * ratio) } else { 1.0 }
}

/// The sum of each value times the conjugate of the one before. Its angle is the phase step between tones.
fn lagged(values: &[Complex32]) -> Complex32 {
    values.windows(2).map(|pair| pair[1] * pair[0].conj()).sum()
}

/// How well each of `values` predicts the next: near 1 for a channel, and near 0 for complex noise.
pub fn coherence(values: &[Complex32]) -> f32 {
    let power: f32 = values.windows(2).map(|pair| pair[0].norm_sqr() + pair[1].norm_sqr()).sum();
    let coherence = 2.0 * lagged(values).norm() / power;
    if coherence.is_finite() { coherence } else { 0.0 }
}

/// The evidence for the order of a field that has no nulls. Its two halves meet smoothly at the carrier: in the
/// middle of the field if the tones ascend, and between its end and its start in FFT order.
#[derive(Clone, Copy, Default)]
pub struct Seams {
    middle: f32,
    ends: f32,
    /// The roughness between neighbours within a half.
    usual: f32,
    pub rows: usize,
}

impl Seams {
    /// How many times rougher the wrong seam must be for the order to be certain.
    const CLEAR: f32 = 4.0;

    pub fn add(&mut self, layout: &Layout, row: &[Complex32]) {
        let (size, half) = (layout.size(), layout.size() / 2);
        for link in 0..layout.links.into() {
            // Wide frames turn the phase of each 20 MHz, so only magnitudes join up.
            let value = |place| match row[layout.position(link, place)] {
                value if layout.plan.width_mhz() > 20 => value.norm().into(),
                value => value,
            };
            let field: Vec<Complex32> = (0..size).map(value).collect();
            let step = Complex32::cis((lagged(&field[..half]) + lagged(&field[half..])).arg());
            let roughness = |before: usize, after: usize, turn: Complex32| {
                let (before, after) = (field[before], field[after]);
                let roughness = (before * turn - after).norm_sqr() / (before.norm_sqr() + after.norm_sqr());
                if roughness.is_finite() { roughness } else { 0.0 }
            };
            // An ESP32's first value can be junk, so each seam is also judged one tone further on.
            let seam = |before, after| {
                roughness(before, after, step.powi(2)).min(roughness(before, after + 1, step.powi(3)))
            };
            self.middle += seam(half - 1, half);
            self.ends += seam(size - 1, 0);
            let within =
                (2..size).filter(|&place| place != half).map(|place| roughness(place - 1, place, step));
            self.usual += within.sum::<f32>() / size as f32;
        }
        self.rows += 1;
    }

    /// Whether the upper half comes first, if the seams tell.
    pub fn upper_first(&self) -> Option<bool> {
        let is_break = |seam: f32, other: f32| seam > Self::CLEAR * (other + self.usual);
        (is_break(self.middle, self.ends) || is_break(self.ends, self.middle))
            .then_some(self.middle > self.ends)
    }
}
